# SPDX-License-Identifier: Apache-2.0
# Sourced by .ci/frameworks. Builds examples/pjrt/ against an old and a new pjrt_c_api.h, each from
# a wheel, and runs clang-tidy on it, which .ci/lint cannot do without that header.
need_packages cmake ninja-build g++ clang-tidy-22

export SHARDMATH_PJRT_BUILD=
for pjrt_environment in pjrt pjrt_newest; do
  need_environment $pjrt_environment
  pjrt_header=$(find "$environments/$pjrt_environment/lib" -name pjrt_c_api.h -print -quit)
  pjrt_build=build-$pjrt_environment
  cmake -S . -B $pjrt_build -G Ninja -DSHARDMATH_PJRT_INCLUDE_DIR="${pjrt_header%/*}" \
    -DSHARDMATH_BUILD_TESTS=OFF -DSHARDMATH_BUILD_BENCHMARKS=OFF >/dev/null
  cmake --build $pjrt_build --target tiled_pjrt_plugin pjrt_client
  clang-tidy-22 --quiet --header-filter=examples/pjrt/ examples/pjrt/*/*.cpp -- \
    -std=c++17 -Iinclude -isystem "${pjrt_header%/*}"
  SHARDMATH_PJRT_BUILD+=${SHARDMATH_PJRT_BUILD:+:}$pjrt_build/examples/pjrt
done
