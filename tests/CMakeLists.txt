find_package(GTest REQUIRED)

# One program for each folder, which mirrors a folder of src/.
foreach(folder api cpu expr gpu kernels layout plan)
  file(GLOB test_sources CONFIGURE_DEPENDS ${folder}/*_test.cpp)
  if(test_sources)
    add_executable(${folder}_test ${test_sources})
    target_compile_options(${folder}_test PRIVATE -O1 -ffp-contract=off)
    target_include_directories(${folder}_test PRIVATE . ../src)
    target_link_libraries(${folder}_test PRIVATE anystride GTest::gmock GTest::gtest_main)
    add_test(NAME ${folder} COMMAND ${folder}_test)
  endif()
endforeach()

add_library(fake_cuda MODULE gpu/fake_cuda.cpp)
target_compile_features(fake_cuda PRIVATE cxx_std_20)
target_include_directories(fake_cuda PRIVATE . ../include ../src)
add_dependencies(gpu_test fake_cuda)
set_source_files_properties(gpu/driver_test.cpp PROPERTIES
  COMPILE_DEFINITIONS "FAKE_CUDA_LIBRARY=\"$<TARGET_FILE:fake_cuda>\"")
