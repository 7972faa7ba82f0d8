cmake_minimum_required(VERSION 4.4)
project(swiglu LANGUAGES CXX)

find_package(anystride 0.1 REQUIRED)

add_executable(swiglu swiglu.cpp)
target_link_libraries(swiglu PRIVATE anystride::anystride)
