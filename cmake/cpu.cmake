# The CPU back end. The inner loops in src/cpu/simd are built once for each instruction set, and
# src/cpu/instruction_set.cpp chooses among them at run time.

include(CheckLibraryExists)
find_package(OpenMP REQUIRED COMPONENTS CXX)

file(GLOB simd_sources CONFIGURE_DEPENDS src/cpu/simd/*.cpp)
add_units(anystride src/cpu/*.cpp)
target_link_libraries(anystride PRIVATE OpenMP::OpenMP_CXX)

if(CMAKE_SYSTEM_PROCESSOR MATCHES "^(x86_64|AMD64)$")
  set(instruction_sets sse2 avx2 avx512)
  set(avx2_options -mavx2 -mfma -mf16c)
  set(avx512_options ${avx2_options} -mavx512f -mavx512bw -mavx512dq -mavx512vl
                     -mprefer-vector-width=512)
  if(CMAKE_CXX_COMPILER_ID STREQUAL "GNU")
    # The last of the functions in src/cpu/simd/libmvec.h came with glibc 2.35, as this one did.
    check_library_exists(mvec _ZGVbN4v_erff "" ANYSTRIDE_LIBMVEC)
  endif()
elseif(CMAKE_SYSTEM_PROCESSOR MATCHES "^(aarch64|arm64)$")
  set(instruction_sets neon)
else()
  set(instruction_sets portable)
endif()

if(ANYSTRIDE_LIBMVEC)
  target_link_libraries(anystride PRIVATE mvec)
endif()

if(CMAKE_CXX_COMPILER_ID STREQUAL "GNU")
  # Left to itself, g++ specialises the code after a selection for each of its sides, and moves
  # calls of math functions into them. Vectors then have to compute both, or cannot be used at all.
  set(gnu_options -fno-tree-sink -fno-tree-pre -fno-thread-jumps)
  set_source_files_properties(src/cpu/simd/moves.cpp PROPERTIES COMPILE_OPTIONS
    "-funroll-loops;--param=max-unroll-times=4;--param=max-unrolled-insns=80")
  # A loop over a piece is unrolled once it is one over vectors, and not before. Scheduling then
  # interleaves the vectors' steps.
  set(piece_options --param=max-completely-peel-times=4 --param=max-completely-peeled-insns=400
                    -fno-unswitch-loops -fschedule-insns -fsched-pressure)
  set_source_files_properties(src/cpu/simd/ops.cpp src/cpu/simd/casts.cpp src/cpu/simd/chain.cpp
                              PROPERTIES COMPILE_OPTIONS "${piece_options}")
endif()

# Reading two fields as one vector, just after writing them, waits for all the stores before them.
set_source_files_properties(src/cpu/block_runner.cpp src/cpu/worker.cpp src/cpu/tile_copy.cpp
                            PROPERTIES COMPILE_OPTIONS -fno-tree-slp-vectorize)
set_source_files_properties(src/cpu/simd/correlate.cpp PROPERTIES COMPILE_OPTIONS -ffp-contract=fast)

foreach(isa IN LISTS instruction_sets)
  add_library(anystride_${isa} OBJECT ${simd_sources})
  target_compile_features(anystride_${isa} PRIVATE cxx_std_23)
  target_include_directories(anystride_${isa} PRIVATE include src)
  target_compile_definitions(anystride_${isa} PRIVATE
    ANYSTRIDE_ISA=${isa} $<$<BOOL:${ANYSTRIDE_LIBMVEC}>:ANYSTRIDE_LIBMVEC>)
  target_compile_options(anystride_${isa} PRIVATE
    ${${isa}_options} -O3 -ffp-contract=off -fno-math-errno -fno-trapping-math
    ${gnu_options})
  target_sources(anystride PRIVATE $<TARGET_OBJECTS:anystride_${isa}>)
endforeach()
