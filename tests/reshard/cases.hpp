// SPDX-License-Identifier: Apache-2.0
// Layouts and buffers for the tests of resharding, with the result from the naive reference.
#pragma once

#include <cstddef>
#include <cstdint>
#include <string>
#include <utility>
#include <vector>

#include "shardmath/shardmath.hpp"
#include "support/plan_checks.hpp"

namespace test {

using Integers = std::vector<std::int64_t>;

inline constexpr sm::Element kByte = sm::Element::bytes(1);
inline constexpr sm::Element kFloat = sm::Element::of<float>();

inline sm::Layout hlo(const std::string& text, sm::DimsView shape, std::int64_t device_count) {
  return sm::make_layout(sm::parse_hlo_sharding(text).value(), shape, device_count).value();
}

inline sm::Layout grid(std::int64_t rows, std::int64_t columns, sm::DimsView shape) {
  return hlo("{devices=[" + std::to_string(rows) + "," + std::to_string(columns) + "]<=[" +
                 std::to_string(rows * columns) + "]}",
             shape, rows * columns);
}

inline sm::Layout table(const sm::EmbeddingSharding& sharding, sm::DimsView shape) {
  return sm::make_layout(sharding, shape).value();
}

inline sm::Layout on_ranks(const sm::Layout& layout, const Integers& ranks) {
  std::vector<sm::Placement> placements;
  for (const std::int64_t rank : ranks) placements.push_back({rank});
  return layout.with_placements(placements).value();
}

inline sm::ReshardOptions part_of(std::int64_t rank) {
  sm::ReshardOptions options;
  options.rank = rank;
  return options;
}

inline sm::ElementOrConversion types_of(const sm::TensorMove& move) {
  if (move.conversion) return *move.conversion;
  return move.element;
}

inline sm::TensorMove move_of(const sm::Layout& source, const sm::Layout& target,
                              const sm::ElementOrConversion& types) {
  sm::TensorMove move{source, target, types.source_element()};
  move.conversion = types.conversion();
  return move;
}

// Sources that hold a random tensor, with noise for padding, and targets full of noise.
class ReshardBuffers {
 public:
  ReshardBuffers(const sm::TensorMove& move, Random& random)
      : move_(move),
        types_(types_of(move)),
        guarded_sources_(move.source, types_.source_element(), move.source_formats, random),
        guarded_targets_(move.target, types_.target_element(), move.target_formats, random) {
    guarded_sources_.hold_random_tensor(move.source, types_, move.source_formats, random);
    sources = guarded_sources_.shard_bytes;
    targets = guarded_targets_.shard_bytes;
  }

  // The targets must be what a gather and then a scatter give, and nothing else have changed.
  void verify_resharded() {
    const sm::Element element = types_.source_element();
    std::vector<std::byte> whole(kit::reference_host_bytes(move_.source, element));
    sm::GatherOptions gather;
    gather.shards = move_.source_formats;
    kit::reference_gather(move_.source, element, sources, whole, gather);
    sm::ScatterOptions scatter;
    scatter.shards = move_.target_formats;
    scatter.padding = move_.padding;
    kit::reference_scatter(move_.target, types_, whole, guarded_targets_.expected_shard_bytes,
                           scatter);
    verify_untouched();
  }

  void verify_untouched() const {
    for (const GuardedBuffer& buffer : guarded_sources_.shards) buffer.check().value();
    for (std::size_t i = 0; i < guarded_targets_.shards.size(); ++i) {
      INFO("target shard " << i);
      guarded_targets_.shards[i].check().value();
    }
  }

  std::vector<sm::Bytes> sources;
  std::vector<sm::Bytes> targets;

 private:
  sm::TensorMove move_;
  sm::ElementOrConversion types_;
  ShardBuffers guarded_sources_;
  ShardBuffers guarded_targets_;
};

inline sm::ReshardOptions options_of(const sm::TensorMove& move) {
  return {move.source_formats, move.target_formats, move.padding, {}, {}};
}

inline sm::ReshardPlan plan_of(const sm::TensorMove& move, const sm::ReshardOptions& options) {
  return reshard_plan(move.source, move.target, types_of(move), options).value();
}

inline void check_reshard(const sm::TensorMove& move, Random& random,
                          const sm::CopyOptions& copy = {}, const sm::RunOptions& run = {}) {
  sm::ReshardOptions options = options_of(move);
  options.copy = copy;
  const sm::ReshardPlan plan = plan_of(move, options);
  ReshardBuffers buffers(move, random);
  plan.run(buffers.sources, buffers.targets, run).value();
  buffers.verify_resharded();
}

}  // namespace test
