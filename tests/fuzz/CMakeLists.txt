# The planner again, with coverage, UBSan and bounds checks. The rest comes from the library.
file(GLOB libfuzzer /usr/lib/llvm-*/lib/libFuzzer.a)
if(NOT libfuzzer OR NOT CMAKE_CXX_COMPILER_ID STREQUAL "GNU")
  message(STATUS "No fuzzer: it needs g++ and libFuzzer.a")
  return()
endif()
list(GET libfuzzer -1 libfuzzer)

add_library(fuzzed OBJECT graphs.cpp)
add_units(fuzzed src/api/*.cpp src/expr/*.cpp src/layout/*.cpp src/plan/*.cpp)
target_compile_options(fuzzed PRIVATE -O1 -fsanitize=undefined -fno-sanitize-recover=all
                       -fsanitize-coverage=trace-pc)
target_compile_definitions(fuzzed PRIVATE _GLIBCXX_ASSERTIONS)
target_include_directories(fuzzed PUBLIC ${PROJECT_SOURCE_DIR}/src)
target_link_libraries(fuzzed PUBLIC anystride)
# Or clang-tidy would check these files twice.
set_target_properties(fuzzed PROPERTIES EXPORT_COMPILE_COMMANDS OFF)

add_executable(fuzz_graphs coverage.cpp)
target_link_libraries(fuzz_graphs PRIVATE fuzzed ${libfuzzer})
target_link_options(fuzz_graphs PRIVATE -fsanitize=undefined LINKER:--wrap=__sanitizer_cov_trace_pc)
add_test(NAME fuzz COMMAND fuzz_graphs -seed=1 -runs=10000 -len_control=0 -max_len=256)
set_tests_properties(fuzz PROPERTIES ENVIRONMENT OMP_NUM_THREADS=1)
