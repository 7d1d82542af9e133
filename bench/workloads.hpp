// SPDX-License-Identifier: Apache-2.0
// The tensors that the benchmarks move.
#pragma once

#include <cstdint>
#include <cstdio>
#include <cstdlib>
#include <string>
#include <vector>

#include "shardmath/plans.hpp"
#include "shardmath/xla.hpp"

namespace sm = shardmath;

namespace bench {

inline constexpr std::int64_t kKiB = 1024;
inline constexpr std::int64_t kMiB = 1024 * kKiB;
inline constexpr std::int64_t kFullBytes = 256 * kMiB;

// A benchmark with a wrong result has no figure worth printing.
inline void require(bool holds, const std::string& message) {
  if (holds) return;
  std::fprintf(stderr, "benchmark failed: %s\n", message.c_str());
  std::exit(1);
}

// A tensor tiled as XLA does it: the last tile of each dim is padded.
struct Workload {
  std::string name;
  std::vector<std::int64_t> shape;
  std::vector<std::int64_t> tiles;
  sm::Element element = sm::Element::of<float>();
  bool has_column_major_shards = false;

  std::int64_t payload_bytes() const {
    std::int64_t count = 1;
    for (const std::int64_t size : shape) count *= size;
    return element.bytes_for(count);
  }

  sm::Layout layout() const {
    std::string grid;
    std::int64_t count = 1;
    for (const std::int64_t size : tiles) {
      grid += (grid.empty() ? "" : ",") + std::to_string(size);
      count *= size;
    }
    const std::string text = "{devices=[" + grid + "]<=[" + std::to_string(count) + "]}";
    return sm::make_layout(sm::parse_hlo_sharding(text).value(), shape, count).value();
  }

  sm::HostOptions options() const {
    sm::HostOptions host_options;
    if (has_column_major_shards) host_options.shards.formats = {{{}, {0, 1}}};
    return host_options;
  }
};

// The nine standard workloads. `size_bytes` is 256 MiB, or that divided by a power of four.
inline std::vector<Workload> workloads(std::int64_t size_bytes = kFullBytes) {
  const std::int64_t divisor = kFullBytes / size_bytes;
  std::int64_t side = 8192;
  while (side * side * 4 > size_bytes) side /= 2;
  const std::int64_t layers = size_bytes >= kMiB * 4 ? 32 : 2;
  const std::int64_t tokens = size_bytes / (layers * 2048);
  return {
      {"rows", {side, side}, {8, 1}},
      {"grid", {side, side}, {2, 4}},
      {"uneven", {side - 1, side - 3}, {2, 4}},
      {"kv_heads", {layers, tokens, 8, 128}, {1, 1, 8, 1}, sm::Element::bytes(2)},
      {"cw64", {524288 / divisor, 128}, {1, 8}},
      {"cw_ragged", {1000000 / divisor + 3, 67}, {1, 8}},
      {"cw16", {2097152 / divisor, 32}, {1, 8}},
      {"interleave", {8388608 / divisor, 8}, {1, 8}},
      {"transposed", {side, side}, {2, 4}, sm::Element::of<float>(), true},
  };
}

}  // namespace bench
