#!/usr/bin/env bash
# Cross-compiles the scalar and CPU tests for 64-bit Arm, and runs them under QEMU. It needs
# micromamba, which installs the compiler, and Debian's qemu-user and googletest.
set -euo pipefail
cd "$(dirname "$0")/../.."
build=$(realpath -m "${1:-build/arm}")

target=aarch64-conda-linux-gnu
tools=$build/tools
[[ -d $tools ]] || micromamba create -y -q -p "$tools" -c conda-forge 'gxx_impl_linux-aarch64>=15'
cross=(-G Ninja -DCMAKE_BUILD_TYPE=Release -DCMAKE_SYSTEM_NAME=Linux
       -DCMAKE_SYSTEM_PROCESSOR=aarch64 -DCMAKE_C_COMPILER="$tools/bin/$target-gcc"
       -DCMAKE_CXX_COMPILER="$tools/bin/$target-g++")

cmake -S /usr/src/googletest -B "$build/googletest" "${cross[@]}" \
      -DCMAKE_INSTALL_PREFIX="$build/prefix"
cmake --build "$build/googletest" --target install

cmake -S . -B "$build/anystride" "${cross[@]}" -DANYSTRIDE_TESTS=ON \
      -DCMAKE_PREFIX_PATH="$build/prefix"
cmake --build "$build/anystride" --target cpu_test kernels_test
for test in cpu_test kernels_test; do
  qemu-aarch64 -L "$tools/$target/sysroot" -E LD_LIBRARY_PATH="$(echo "$tools/lib/gcc/$target"/*)" \
    "$build/anystride/tests/$test" --gtest_brief=1
done
