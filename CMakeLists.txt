cmake_minimum_required(VERSION 4.4)
project(anystride VERSION 0.1.0 LANGUAGES CXX)

# Cross compilers lag a release behind, and `make test-arm` needs one.
if(CMAKE_CXX_COMPILER_ID STREQUAL "GNU" AND CMAKE_CXX_COMPILER_VERSION VERSION_LESS 16
   AND NOT CMAKE_CROSSCOMPILING)
  message(FATAL_ERROR "anystride needs GCC 16 or later, but ${CMAKE_CXX_COMPILER} is "
                      "${CMAKE_CXX_COMPILER_VERSION}. Set CXX to a newer one.")
endif()

option(ANYSTRIDE_PYTHON "Build the Python module" OFF)
option(ANYSTRIDE_TESTS "Build the C++ tests" OFF)

if(PROJECT_IS_TOP_LEVEL AND NOT CMAKE_BUILD_TYPE)
  set(CMAKE_BUILD_TYPE Release)
endif()
set(CMAKE_CXX_EXTENSIONS OFF)
set(CMAKE_CXX_SCAN_FOR_MODULES OFF)
set(CMAKE_CXX_VISIBILITY_PRESET hidden)
set(CMAKE_EXPORT_COMPILE_COMMANDS ON)
set(CMAKE_POSITION_INDEPENDENT_CODE ON)
add_compile_options(-Wall -Wextra)
add_compile_definitions(ANYSTRIDE_VERSION="${PROJECT_VERSION}")

include(GNUInstallDirs)

include(cmake/units.cmake)

add_library(anystride STATIC)
add_units(anystride src/api/*.cpp src/conv/*.cpp src/expr/*.cpp src/gpu/*.cpp src/gpu/*/*.cpp
          src/layout/*.cpp src/plan/*.cpp)
add_library(anystride::anystride ALIAS anystride)
target_compile_features(anystride PUBLIC cxx_std_23)
target_include_directories(anystride
  PUBLIC $<BUILD_INTERFACE:${PROJECT_SOURCE_DIR}/include>
         $<INSTALL_INTERFACE:${CMAKE_INSTALL_INCLUDEDIR}>
  PRIVATE src)
target_link_libraries(anystride PRIVATE ${CMAKE_DL_LIBS})

include(cmake/cpu.cmake)
include(cmake/embed_kernels.cmake)

if(ANYSTRIDE_PYTHON)
  add_subdirectory(python)
endif()
if(NOT SKBUILD)
  include(cmake/package.cmake)
endif()
if(ANYSTRIDE_TESTS)
  enable_testing()
  add_subdirectory(tests)
endif()
