find_package(Python 3.11 REQUIRED COMPONENTS Interpreter Development.Module)
execute_process(COMMAND "${Python_EXECUTABLE}" -m nanobind --cmake_dir
                OUTPUT_VARIABLE nanobind_ROOT OUTPUT_STRIP_TRAILING_WHITESPACE)
find_package(nanobind CONFIG REQUIRED)

# NOMINSIZE: a warm call spends its time in this code, so build it for speed.
nanobind_add_module(_core NOMINSIZE NB_SUPPRESS_WARNINGS)
add_units(_core python/bindings/*.cpp)
target_link_libraries(_core PRIVATE anystride ${CMAKE_DL_LIBS})

if(SKBUILD)
  install(TARGETS _core LIBRARY DESTINATION anystride)
endif()
