# The code that keeps state between calls, again, under ThreadSanitizer. The planner, which is pure
# functions, and the inner loops come from the library.
add_library(watched OBJECT)
add_units(watched src/api/*.cpp src/conv/*.cpp src/cpu/*.cpp)
target_compile_options(watched PUBLIC -O0 -g1 -fsanitize=thread)
target_link_options(watched PUBLIC -fsanitize=thread)
target_include_directories(watched PUBLIC ${PROJECT_SOURCE_DIR}/src)
target_link_libraries(watched PUBLIC anystride OpenMP::OpenMP_CXX)
# Or clang-tidy would check these files twice.
set_target_properties(watched PROPERTIES EXPORT_COMPILE_COMMANDS OFF)

add_executable(races races.cpp)
target_link_libraries(races PRIVATE watched)
# ThreadSanitizer cannot see libgomp's barriers, so each call stays on its caller's thread.
add_test(NAME races COMMAND races)
set_tests_properties(races PROPERTIES ENVIRONMENT OMP_NUM_THREADS=1)

# The fuzzer's copy of the planner reports each basic block that it runs.
if(TARGET fuzzed)
  add_executable(growth growth.cpp)
  target_compile_options(growth PRIVATE -O0)
  target_link_libraries(growth PRIVATE fuzzed)
  target_link_options(growth PRIVATE -fsanitize=undefined LINKER:--wrap=__sanitizer_cov_trace_pc)
  add_test(NAME growth COMMAND growth)
endif()
