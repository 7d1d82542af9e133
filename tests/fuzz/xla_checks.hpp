// SPDX-License-Identifier: Apache-2.0
// What must hold for any input that a parser of the XLA family accepts or refuses.
#pragma once

#include <cstddef>
#include <cstdint>
#include <cstdio>
#include <cstdlib>
#include <string>
#include <vector>

#include "shardmath/tiling.hpp"
#include "shardmath/xla.hpp"

namespace fuzz {

namespace sm = shardmath;

// Larger layouts would only slow the search.
inline constexpr std::int64_t kMaxDevices = 2048;

inline void require(bool condition, const char* claim) {
  if (condition) return;
  std::fprintf(stderr, "does not hold: %s\n", claim);
  std::abort();
}

inline void check_refusal(const sm::Error& error, std::size_t input_bytes) {
  const std::string prefix = "position ";
  require(error.message().rfind(prefix, 0) == 0, "an error starts with a position");
  require(std::stoull(error.message().substr(prefix.size())) <= input_bytes,
          "the position lies in the input");
}

// Small and uneven, with a zero now and then.
inline sm::Dims some_shape(std::size_t rank, std::size_t seed) {
  sm::Dims shape;
  for (std::size_t dim = 0; dim < rank; ++dim) {
    shape.push_back(static_cast<std::int64_t>((seed + 3 * dim) % 11));
  }
  return shape;
}

// The calls that do without the whole layout must agree with it.
inline void check_local_calls(const sm::Sharding& sharding, const sm::Layout& layout,
                              std::size_t seed) {
  const sm::Span<sm::Shard> shards = layout.shards();
  std::vector<std::int64_t> devices;
  for (std::size_t i = 0; i < shards.size() && i < 4; ++i) {
    devices.push_back(shards[(seed + shards.size() - i) % shards.size()].device);
  }
  const auto mine = layout.on_devices(devices);
  const auto local = sm::make_layout(sharding, layout.shape(), sm::HloLayoutOptions{devices});
  require(mine.ok() && local.ok() && *mine == *local, "local_devices are on_devices");
  require(layout.shards_on(devices[0]) == std::vector<std::size_t>{seed % shards.size()},
          "a device's shard is found");

  const auto any = static_cast<std::int64_t>(seed % 3);
  const sm::HloLayoutOptions only_one{std::vector<std::int64_t>{any}};
  require(sm::make_layout(sharding, layout.shape(), only_one).ok() != layout.shards_on(any).empty(),
          "only a device that holds a shard may be local");

  sm::HloLayoutOptions short_grid;
  short_grid.allow_short_grid = true;
  sm::Dims longer = layout.shape();
  sm::Dims padded = shards[0].buffer_shape;
  if (longer.size() < sm::kMaxRank) {
    longer.push_back(1);
    padded.push_back(1);
  }
  const auto shard_shape = sm::shard_shape(sharding, longer, short_grid);
  require(shard_shape.ok() && *shard_shape == padded, "a shard's shape is its buffer's");
}

inline void check_found_sharding(const sm::Layout& layout) {
  const auto found = sm::to_hlo_sharding(layout);
  require(found.ok() == (layout.values() == sm::ShardValues::kReplicas),
          "a layout of replicas has a sharding");
  if (!found.ok()) return;
  const auto shard_count = static_cast<std::int64_t>(layout.shards().size());
  const auto again = sm::make_layout(*found, layout.shape(),
                                     found->device_count() > 0 ? kMaxDevices : shard_count);
  require(again.ok() && *again == layout, "the sharding of a layout gives that layout");
}

// Holds each device's box against the constexpr arithmetic, which finds it by division.
inline void check_layout(const sm::Sharding& sharding, std::size_t seed) {
  if (sharding.device_count() > kMaxDevices) return;
  const bool is_tiled = sharding.kind() == sm::ShardingKind::kTiled;
  const sm::Dims shape = some_shape(is_tiled ? sharding.tiles_per_dim().size() : 2, seed);
  const auto layout =
      sm::make_layout(sharding, shape, sharding.device_count() > 0 ? kMaxDevices : 3);

  bool must_fail = sharding.kind() == sm::ShardingKind::kTuple;
  for (std::int64_t position = 0; position < sharding.device_count(); ++position) {
    must_fail = must_fail || sharding.device_at(position) >= kMaxDevices;
  }
  require(layout.ok() != must_fail, "only a tuple or a device out of range has no layout");
  if (must_fail) return;
  check_local_calls(sharding, *layout, seed);
  check_found_sharding(*layout);
  if (!is_tiled) return;

  const sm::TileGrid<sm::CeilSplit> grid(shape, sharding.tiles_per_dim());
  const std::int64_t copies = sharding.device_count() / grid.tile_count();
  const sm::Shard* shard_on[kMaxDevices] = {};
  for (const sm::Shard& shard : layout->shards()) shard_on[shard.device] = &shard;
  for (std::int64_t position = 0; position < sharding.device_count(); ++position) {
    const sm::Shard* shard = shard_on[sharding.device_at(position)];
    require(shard != nullptr && shard->box == grid.box(position / copies),
            "a device holds its tile");
  }
}

// As in XLA, a lone unreduced subgroup over uncut data becomes {unreduced} when it is read again.
inline bool shortens_when_reread(const sm::Sharding& sharding) {
  for (const sm::Sharding& element : sharding.elements()) {
    if (shortens_when_reread(element)) return true;
  }
  return sharding.subgroups().size() == 1 && sm::element_count(sharding.tiles_per_dim()) == 1;
}

inline void check_sharding(const sm::Sharding& sharding, std::size_t seed) {
  check_layout(sharding, seed);
  for (const sm::Sharding& element : sharding.elements()) check_layout(element, seed);

  const std::string text = sm::to_string(sharding);
  const std::string bytes = sm::to_op_sharding(sharding);
  const auto from_text = sm::parse_hlo_sharding(text);
  const auto from_bytes = sm::parse_op_sharding(bytes);
  require(from_text.ok() && from_bytes.ok(), "what is written can be read");
  require(*from_text == *from_bytes, "text and bytes mean the same");
  if (shortens_when_reread(sharding)) return;
  require(*from_text == sharding && from_text->hash() == sharding.hash(), "text round trip");
  require(sm::to_string(*from_bytes) == text && sm::to_op_sharding(*from_text) == bytes,
          "the spelling survives a round trip");
}

}  // namespace fuzz
