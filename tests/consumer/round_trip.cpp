// SPDX-License-Identifier: Apache-2.0
// The main job, as a consumer would write it. A program that links several builds of this file
// gives each its own ROUND_TRIP.
#include <cstddef>
#include <cstdint>
#include <shardmath/shardmath.hpp>
#include <vector>

#ifndef ROUND_TRIP
#define ROUND_TRIP round_trip
#endif

namespace sm = shardmath;

namespace {

// Uneven, with runs short enough for the vector kernels.
constexpr std::int64_t kRows = 301;
constexpr std::int64_t kColumns = 11;

// Element i of the tensor is i + 1, and padding is 0.
bool holds_its_box(const sm::Shard& shard, const std::int32_t* buffer) {
  for (std::int64_t row = 0; row < shard.buffer_shape[0]; ++row) {
    for (std::int64_t column = 0; column < shard.buffer_shape[1]; ++column) {
      const bool is_data = row < shard.box.extent[0] && column < shard.box.extent[1];
      const std::int64_t i = (shard.box.offset[0] + row) * kColumns + shard.box.offset[1] + column;
      if (*buffer++ != (is_data ? i + 1 : 0)) return false;
    }
  }
  return true;
}

}  // namespace

// Scatters a tensor and gathers it back. Gives the name of the kernels used, or null on failure.
const char* ROUND_TRIP() {
  const auto sharding =
      sm::parse_hlo_sharding("{devices=[2,4,2]<=[16] last_tile_dim_replicate}").value();
  const auto layout = sm::make_layout(sharding, {kRows, kColumns}, /*device_count=*/16).value();
  const auto scatter = sm::plan_scatter(layout, sm::DType::kS32).value();
  const auto gather = sm::plan_gather(layout, sm::DType::kS32).value();

  static std::int32_t tensor[kRows * kColumns];
  static std::int32_t gathered[kRows * kColumns];
  static std::int32_t buffers[16][151 * 3];
  std::int32_t next = 0;
  for (std::int32_t& value : tensor) value = ++next;
  std::vector<sm::Bytes> shards;
  for (auto& buffer : buffers) {
    for (std::int32_t& value : buffer) value = -1;
    shards.emplace_back(buffer, sizeof buffer);
  }

  scatter.run({tensor, sizeof tensor}, shards).value();
  for (std::size_t i = 0; i < shards.size(); ++i) {
    if (!holds_its_box(layout.shards()[i], buffers[i])) return nullptr;
  }
  gather.run(shards, {gathered, sizeof gathered}).value();
  next = 0;
  for (const std::int32_t value : gathered) {
    if (value != ++next) return nullptr;
  }

  for (const auto set : {sm::InstructionSet::kAvx2, sm::InstructionSet::kNeon}) {
    if (sm::is_supported(set)) return sm::to_string(set);
  }
  return sm::to_string(sm::InstructionSet::kPortable);
}
