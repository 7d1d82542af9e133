# Sourced by .ci/frameworks. Builds examples/pjrt/ against the header in XLA's wheel, and runs
# clang-tidy on it, which .ci/lint cannot do without that header.
need_packages cmake ninja-build g++ clang-tidy-22
need_environment pjrt
pjrt_header=$(find "$environments/pjrt/lib" -name pjrt_c_api.h)

export SHARDMATH_PJRT_BUILD=build-pjrt/examples/pjrt
cmake -S . -B build-pjrt -G Ninja -DSHARDMATH_PJRT_INCLUDE_DIR="${pjrt_header%/*}" \
  -DSHARDMATH_BUILD_TESTS=OFF -DSHARDMATH_BUILD_BENCHMARKS=OFF >/dev/null
cmake --build build-pjrt --target tiled_pjrt_plugin pjrt_client
clang-tidy-22 --quiet --header-filter=examples/pjrt/ examples/pjrt/*/*.cpp -- \
  -std=c++17 -Iinclude -isystem "${pjrt_header%/*}"
