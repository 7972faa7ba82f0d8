find_package(GTest REQUIRED)

# One program for each folder, which mirrors a folder of src/.
foreach(folder api cpu gpu kernels layout)
  add_executable(${folder}_test)
  add_units(${folder}_test tests/${folder}/*_test.cpp)
  target_compile_options(${folder}_test PRIVATE -O1 -ffp-contract=off)
  target_include_directories(${folder}_test PRIVATE . ../src)
  target_link_libraries(${folder}_test PRIVATE anystride GTest::gmock GTest::gtest_main)
  add_test(NAME ${folder} COMMAND ${folder}_test)
endforeach()

# Test doubles of the vendors' libraries.
foreach(vendor cuda hip)
  add_library(fake_${vendor} MODULE gpu/fake_${vendor}.cpp)
  target_compile_features(fake_${vendor} PRIVATE cxx_std_23)
  target_include_directories(fake_${vendor} PRIVATE . ../include ../src)
  add_dependencies(gpu_test fake_${vendor})
  string(TOUPPER FAKE_${vendor} macro)
  target_compile_definitions(gpu_test PRIVATE "${macro}=\"$<TARGET_FILE:fake_${vendor}>\"")
endforeach()

# A separate project builds against the installed package.
if(NOT SKBUILD)
  set(prefix "${CMAKE_CURRENT_BINARY_DIR}/installed")
  add_test(NAME install
           COMMAND ${CMAKE_COMMAND} --install ${PROJECT_BINARY_DIR} --prefix ${prefix} --component cpp)
  add_test(NAME package
           COMMAND ${CMAKE_CTEST_COMMAND}
                   --build-and-test ${PROJECT_SOURCE_DIR}/examples/cpp ${CMAKE_CURRENT_BINARY_DIR}/example
                   --build-generator ${CMAKE_GENERATOR}
                   --build-options -DCMAKE_PREFIX_PATH=${prefix} -DCMAKE_CXX_COMPILER=${CMAKE_CXX_COMPILER}
                   --test-command swiglu)
  set_tests_properties(install PROPERTIES FIXTURES_SETUP installed)
  set_tests_properties(package PROPERTIES FIXTURES_REQUIRED installed)
endif()

# GPU kernel source, built for the host as the tests ask for it, in the GPU compilers' standard.
set(sanitizers -fsanitize=address,undefined -fno-sanitize-recover=all)
set(shim_compile ${CMAKE_CXX_COMPILER} -std=c++20 -shared -fPIC -fvisibility=hidden
    -ffp-contract=off ${sanitizers} -I'${PROJECT_SOURCE_DIR}/src' -I'${CMAKE_CURRENT_SOURCE_DIR}')
list(JOIN shim_compile " " shim_compile)
add_executable(shim_test shim/launcher.cpp)
add_units(shim_test tests/shim/*_test.cpp)
target_compile_definitions(shim_test PRIVATE "ANYSTRIDE_SHIM_COMPILE=\"${shim_compile}\"")
target_compile_options(shim_test PRIVATE -O1)
target_include_directories(shim_test PRIVATE . ../src)
target_link_libraries(shim_test PRIVATE anystride GTest::gmock GTest::gtest_main ${CMAKE_DL_LIBS})
target_link_options(shim_test PRIVATE ${sanitizers})
add_test(NAME shim_stream COMMAND shim_test --gtest_filter=-TileKernel.*:ConvKernel.*)
add_test(NAME shim_conv COMMAND shim_test --gtest_filter=ConvKernel.*)
add_test(NAME shim_tile COMMAND shim_test --gtest_filter=TileKernel.*)
# AMD's vendor layer: everything at both wave sizes, and elsewhere the instructions that differ.
foreach(arch gfx908 gfx90a gfx942 gfx950 gfx1030 gfx1100 gfx1201)
  if(arch MATCHES "gfx942|gfx1100")
    set(filter "-StreamKernel.*")
  else()
    set(filter "*.MultipliesEachDtype:*.ConvertsNarrowFloats")
  endif()
  add_test(NAME shim_${arch} COMMAND shim_test --gtest_filter=${filter})
  set_tests_properties(shim_${arch} PROPERTIES ENVIRONMENT ANYSTRIDE_SHIM_ARCH=${arch})
endforeach()

add_subdirectory(fuzz)
add_subdirectory(faults)
