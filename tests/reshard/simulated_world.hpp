// SPDX-License-Identifier: Apache-2.0
// Runs an all-to-all with every rank in this process, and memcpy as the transport.
#pragma once

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <vector>

#include "reshard/cases.hpp"

namespace test {

class SimulatedWorld {
 public:
  SimulatedWorld(const std::vector<sm::TensorMove>& moves, std::int64_t world_size, Random& random,
                 const sm::AllToAllOptions& options = {})
      : messages_(static_cast<std::size_t>(world_size * world_size)) {
    tensors.reserve(moves.size());
    for (const sm::TensorMove& move : moves) {
      if (has_pages(move.source_formats) || has_pages(move.target_formats)) continue;
      const ReshardBuffers& buffers = tensors.emplace_back(move, random);
      sources_.push_back(buffers.sources);
      targets_.push_back(buffers.targets);
    }
    for (std::int64_t rank = 0; rank < world_size; ++rank) {
      const sm::AllToAllPlan& plan =
          plans.emplace_back(sm::plan_all_to_all(moves, rank, world_size, options).value());
      REQUIRE(plan.rounds().size() == plans[0].rounds().size());
      REQUIRE(std::max(plan.send_buffer_bytes(), plan.receive_buffer_bytes()) <=
              options.max_buffer_bytes);
      sends_.emplace_back(static_cast<std::size_t>(plan.send_buffer_bytes()), random);
      receives_.emplace_back(static_cast<std::size_t>(plan.receive_buffer_bytes()), random);
    }
  }

  // For one tensor with pages, whose buffers the caller makes and checks.
  void exchange(const std::vector<sm::Bytes>& sources, const std::vector<sm::Bytes>& targets) {
    sources_ = {sources};
    targets_ = {targets};
    run();
  }

  // Exchanges, and compares every target with the reference.
  void run(const sm::RunOptions& options = {}) {
    std::vector<sm::BoundAllToAll> ranks;
    ranks.reserve(plans.size());
    for (std::size_t rank = 0; rank < plans.size(); ++rank) {
      ranks.push_back(plans[rank]
                          .bind(local(plans[rank].sources(), sources_),
                                local(plans[rank].targets(), targets_), sends_[rank].bytes(),
                                receives_[rank].bytes())
                          .value());
    }
    for (std::size_t round = 0; round < plans[0].rounds().size(); ++round) {
      for (const sm::BoundAllToAll& rank : ranks) rank.pack(round, options);
      for (std::size_t pair = 0; pair < messages_.size(); ++pair) {
        deliver(round, pair / plans.size(), pair % plans.size());
      }
      for (const sm::BoundAllToAll& rank : ranks) rank.unpack(round, options);
    }
    for (ReshardBuffers& tensor : tensors) tensor.verify_resharded();
    for (std::vector<GuardedBuffer>* wires : {&sends_, &receives_}) {
      for (GuardedBuffer& wire : *wires) {
        std::copy_n(wire.bytes().data(), wire.bytes().size(), wire.expected().data());
        wire.check().value();
      }
    }
  }

  // All that one rank sent to another, round after round.
  const std::vector<std::byte>& message(std::size_t from, std::size_t to) const {
    return messages_[from * plans.size() + to];
  }

  std::vector<ReshardBuffers> tensors;
  std::vector<sm::AllToAllPlan> plans;

 private:
  using BuffersByTensor = std::vector<std::vector<sm::Bytes>>;

  static bool has_pages(const sm::ShardFormats& shards) {
    return !shards.formats.empty() && shards.formats[0].paging.has_value();
  }

  static std::vector<sm::Bytes> local(sm::Span<sm::LocalShard> shards,
                                      const BuffersByTensor& side) {
    std::vector<sm::Bytes> buffers;
    for (const sm::LocalShard& shard : shards) {
      buffers.push_back(side[shard.tensor][shard.shard]);
      REQUIRE(static_cast<std::int64_t>(buffers.back().size()) == shard.size_bytes);
    }
    return buffers;
  }

  void deliver(std::size_t round, std::size_t from, std::size_t to) {
    const sm::Round& sender = plans[from].rounds()[round];
    const sm::Round& receiver = plans[to].rounds()[round];
    if (sender.send_counts[to] != receiver.receive_counts[from]) {
      FAIL("ranks " << from << " and " << to << " disagree in round " << round);
    }
    const std::int64_t unit = plans[from].unit_bytes();
    const std::byte* const first = sends_[from].bytes().data() + sender.send_offsets[to] * unit;
    const std::byte* const last = first + sender.send_counts[to] * unit;
    std::copy(first, last, receives_[to].bytes().data() + receiver.receive_offsets[from] * unit);
    std::vector<std::byte>& log = messages_[from * plans.size() + to];
    log.insert(log.end(), first, last);
  }

  BuffersByTensor sources_;
  BuffersByTensor targets_;
  std::vector<GuardedBuffer> sends_;
  std::vector<GuardedBuffer> receives_;
  std::vector<std::vector<std::byte>> messages_;
};

}  // namespace test
