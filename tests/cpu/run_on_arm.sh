#!/usr/bin/env bash
# Cross-compiles the scalar and CPU tests for 64-bit Arm, and runs them under QEMU.
# On Debian: apt-get install g++-aarch64-linux-gnu qemu-user googletest cmake ninja-build
set -euo pipefail
cd "$(dirname "$0")/../.."
build=$(realpath -m "${1:-build/arm}")

cross=(-G Ninja -DCMAKE_BUILD_TYPE=Release -DCMAKE_SYSTEM_NAME=Linux
       -DCMAKE_SYSTEM_PROCESSOR=aarch64 -DCMAKE_C_COMPILER=aarch64-linux-gnu-gcc
       -DCMAKE_CXX_COMPILER=aarch64-linux-gnu-g++)

cmake -S /usr/src/googletest -B "$build/googletest" "${cross[@]}" \
      -DCMAKE_INSTALL_PREFIX="$build/prefix"
cmake --build "$build/googletest" --target install

cmake -S . -B "$build/anystride" "${cross[@]}" -DANYSTRIDE_TESTS=ON \
      -DCMAKE_PREFIX_PATH="$build/prefix"
cmake --build "$build/anystride" --target cpu_test kernels_test
for test in cpu_test kernels_test; do
  qemu-aarch64 -L /usr/aarch64-linux-gnu "$build/anystride/tests/$test" --gtest_brief=1
done
