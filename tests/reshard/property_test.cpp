// SPDX-License-Identifier: Apache-2.0
// Random pairs of layouts from every notation, with random types, formats and padding.

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <map>
#include <set>
#include <string>
#include <vector>

#include "reshard/simulated_world.hpp"
#include "shardmath/testing.hpp"
#include "support/byte_runs.hpp"
#include "support/paged_properties.hpp"
#include "support/property.hpp"
#include "support/random_plans.hpp"

namespace test {
namespace {

using sm::testing::Choices;

// Several devices to a process.
sm::Layout in_world(const sm::Layout& layout, std::int64_t world_size) {
  Integers ranks;
  for (const sm::Shard& shard : layout.shards()) ranks.push_back(shard.device % world_size);
  return on_ranks(layout, ranks);
}

sm::TensorMove random_move(Choices& choices, std::int64_t world_size) {
  sm::testing::RandomOptions options = all_layout_kinds();
  options.max_elements = 512;
  const auto [source, target] = sm::testing::random_layout_pair(choices, options);
  const sm::testing::ElementOrConversion types = kit::random_types(choices);
  sm::TensorMove move = move_of(in_world(source, world_size), in_world(target, world_size), types);
  move.source_formats = kit::random_shard_formats(choices, source, types.source_element());
  move.target_formats = kit::random_shard_formats(choices, target, types.target_element());
  move.padding = kit::random_padding(choices, types.target_element());
  return move;
}

// The narrower type travels.
std::int64_t travelling_bytes(const sm::TensorMove& move, std::int64_t element_count) {
  return std::min(types_of(move).source_element().bytes_for(element_count),
                  types_of(move).target_element().bytes_for(element_count));
}

// Adds to the count of each element of a box, given in the indices of the shard's buffer.
void add_to_counts(std::vector<int>& counts, const sm::Shard& shard, sm::BoxView box, int change) {
  for (std::int64_t i = 0; i < sm::element_count(box.extent); ++i) {
    sm::Dims index = sm::unflatten_index(i, box.extent);
    for (std::size_t dim = 0; dim < index.size(); ++dim) index[dim] += box.offset[dim];
    counts.at(static_cast<std::size_t>(sm::flatten_index(index, shard.data_shape()))) += change;
  }
}

struct RandomCase {
  explicit RandomCase(std::uint64_t seed)
      : choices(seed),
        random(seed),
        world_size(random.pick<std::int64_t>({1, 2, 3, 5, 16, 16})),
        move(random_move(choices, world_size)),
        plan(plan_of(move, options_of(move))) {}

  std::int64_t sender(const sm::Transfer& transfer) const {
    return move.source.shards()[transfer.source_shard].placement.rank;
  }
  std::int64_t receiver(const sm::Transfer& transfer) const {
    return move.target.shards()[transfer.target_shard].placement.rank;
  }

  Choices choices;
  Random random;
  std::int64_t world_size;
  sm::TensorMove move;
  sm::ReshardPlan plan;
};

bool holds_box(const sm::Shard& shard, sm::BoxView box) {
  for (std::size_t i = 0; i < shard.piece_count(); ++i) {
    if (sm::overlaps(shard.piece(i).box, box)) return true;
  }
  return false;
}

std::string text_of(const sm::Transfer& transfer) {
  return std::to_string(transfer.source_shard) + to_string(transfer.source_offset) +
         std::to_string(transfer.target_shard) + to_string(transfer.target_offset) +
         to_string(transfer.box);
}

TEST_CASE("resharding equals gather then scatter") {
  const std::vector<sm::CopyOptions> copies = all_copy_options();
  for_each_seed(600, [&](std::uint64_t seed) {
    RandomCase test(seed);
    INFO(test.choices.description());
    check_reshard(test.move, test.random, test.random.pick(copies));
  });
}

TEST_CASE("every target element is written once, from its own rank if that holds it") {
  for_each_seed(600, [](std::uint64_t seed) {
    const RandomCase test(seed);
    INFO(test.choices.description());
    std::vector<std::vector<int>> writes_due;
    for (const sm::Shard& shard : test.move.target.shards()) {
      writes_due.emplace_back(static_cast<std::size_t>(sm::element_count(shard.data_shape())));
      for (std::size_t i = 0; i < shard.piece_count(); ++i) {
        const sm::Piece piece = shard.piece(i);
        add_to_counts(writes_due.back(), shard, {piece.buffer_offset, piece.box.extent}, 1);
      }
    }
    std::map<std::int64_t, sm::RankTraffic> traffic;
    bool travels_needlessly = false;
    for (const sm::Transfer transfer : test.plan.transfers()) {
      const sm::Shard& target = test.move.target.shards()[transfer.target_shard];
      const std::int64_t count = sm::element_count(transfer.box.extent);
      if (count == 0) FAIL("an empty transfer");
      add_to_counts(writes_due[transfer.target_shard], target,
                    {transfer.target_offset, transfer.box.extent}, -1);

      const std::int64_t from = test.sender(transfer);
      const std::int64_t to = test.receiver(transfer);
      const std::int64_t bytes = travelling_bytes(test.move, count);
      (from == to ? traffic[to].kept_bytes : traffic[to].received_bytes) += bytes;
      traffic[from].sent_bytes += from == to ? 0 : bytes;
      const std::int64_t device = test.move.source.shards()[transfer.source_shard].device;
      for (const sm::Shard& other : test.move.source.shards()) {
        const bool is_nearer = (other.placement.rank == to && from != to) ||
                               (other.device == target.device && device != target.device);
        travels_needlessly |= is_nearer && holds_box(other, transfer.box);
      }
    }
    CHECK_FALSE(travels_needlessly);
    for (const std::vector<int>& due : writes_due) REQUIRE(due == std::vector(due.size(), 0));
    for (const sm::RankTraffic& reported : test.plan.traffic()) {
      traffic[reported.rank].rank = reported.rank;
      REQUIRE(reported == traffic[reported.rank]);
    }
    CHECK(traffic.size() == test.plan.traffic().size());
  });
}

TEST_CASE("each rank's part is its share of the whole plan, and the parts fill every target") {
  for_each_seed(300, [](std::uint64_t seed) {
    RandomCase test(seed);
    INFO(test.choices.description());
    ReshardBuffers buffers(test.move, test.random);
    for (const sm::RankTraffic& traffic : test.plan.traffic()) {
      sm::ReshardOptions options = options_of(test.move);
      options.rank = traffic.rank;
      const sm::ReshardPlan part = plan_of(test.move, options);
      std::multiset<std::string> share;
      std::multiset<std::string> planned;
      for (const sm::Transfer transfer : test.plan.transfers()) {
        if (test.sender(transfer) == traffic.rank || test.receiver(transfer) == traffic.rank) {
          share.insert(text_of(transfer));
        }
      }
      for (const sm::Transfer transfer : part.transfers()) planned.insert(text_of(transfer));
      REQUIRE(planned == share);
      REQUIRE(part.traffic()[0] == traffic);

      std::vector<sm::Bytes> own = buffers.targets;
      for (std::size_t i = 0; i < own.size(); ++i) {
        if (test.move.target.shards()[i].placement.rank != traffic.rank) own[i] = {};
      }
      part.run(buffers.sources, own).value();
    }
    buffers.verify_resharded();
  });
}

TEST_CASE("copying each transfer's descriptors by hand equals gather then scatter") {
  for_each_seed(300, [](std::uint64_t seed) {
    RandomCase test(seed);
    INFO(test.choices.description());
    if (test.move.element.is_packed() || test.move.conversion) return;
    test.move.padding = sm::Padding::keep();
    ReshardBuffers buffers(test.move, test.random);
    for (const sm::Transfer transfer : test.plan.transfers()) {
      for (const ByteRun run : runs_of(test.plan, transfer)) {
        std::copy_n(buffers.sources[transfer.source_shard].data() + run.source_offset_bytes,
                    run.size_bytes,
                    buffers.targets[transfer.target_shard].data() + run.target_offset_bytes);
      }
    }
    buffers.verify_resharded();
  });
}

TEST_CASE("an all-to-all of several tensors equals gather then scatter, under any cap") {
  const std::vector<sm::CopyOptions> copies = all_copy_options();
  for_each_seed(200, [&](std::uint64_t seed) {
    Choices choices(seed);
    Random random(seed);
    const std::int64_t world_size = random.between(1, 6);
    std::vector<sm::TensorMove> moves;
    std::int64_t largest_element = 1;
    for (std::int64_t count = random.between(1, 4); count > 0; --count) {
      moves.push_back(random_move(choices, world_size));
      largest_element = std::max(largest_element, travelling_bytes(moves.back(), 1));
    }
    INFO(choices.description());
    const std::int64_t cap = 2 * world_size * largest_element + (1 << random.between(0, 12)) - 1;
    SimulatedWorld(moves, world_size, random, {cap, sm::WireOrder::kRowMajor, random.pick(copies)})
        .run();
  });
}

TEST_CASE("an all-to-all between pools moves the pages that a paged reshard does") {
  must_hold(300, [](Choices& choices) {
    kit::RandomOptions bounds = all_layout_kinds();
    bounds.max_elements = 512;
    const kit::PagedTensor paged = kit::random_paged_tensor(choices, bounds);
    kit::ReferencePages pages = kit::random_request(choices, paged);
    if (pages.extent != paged.shape[paged.dim]) return sm::Result<void>();
    const std::int64_t world_size = choices.integer(1, 3);
    const auto random_layout = [&] {
      return in_world(kit::random_pageable_layout(choices, paged.shape, paged.dim, bounds),
                      world_size);
    };
    const sm::Layout source = random_layout();
    const sm::ElementOrConversion types = kit::random_types(choices);
    sm::TensorMove move = move_of(source, random_layout(), types);
    move.source_formats =
        kit::random_pool_formats(choices, source, types.source_element(), paged.source);
    move.target_formats =
        kit::random_pool_formats(choices, move.target, types.target_element(), paged.target);
    move.source_pages = pages.source_table;
    move.target_pages = pages.target_table;
    move.skip = pages.skip;
    sm::AllToAllOptions options;
    options.max_buffer_bytes = choices.pick({1 << 20, 200});

    Random random = buffer_randomness(choices);
    return compare_reshard(move.source, move.target, types, random, options_of(move), pages,
                           [&](const PlanRun& run) {
                             SimulatedWorld({move}, world_size, random, options)
                                 .exchange({run.sources.begin(), run.sources.end()},
                                           {run.targets.begin(), run.targets.end()});
                             return sm::Result<void>();
                           });
  });
}

TEST_CASE(
    "an all-to-all of column-wise tables in TorchRec's wire order equals gather then scatter") {
  for_each_seed(100, [](std::uint64_t seed) {
    Choices choices(seed);
    Random random(seed);
    const std::int64_t world_size = random.between(1, 4);
    const std::int64_t rows = random.between(0, 40);
    std::vector<sm::TensorMove> moves;
    for (std::int64_t count = random.between(1, 3); count > 0; --count) {
      const sm::Dims shape = {rows, random.between(1, 40)};
      const sm::Layout source = in_world(grid(1, random.between(1, 6), shape), world_size);
      const sm::Layout target = in_world(grid(1, random.between(1, 6), shape), world_size);
      moves.push_back({source, target, kFloat, kit::random_shard_formats(choices, source, kFloat),
                       kit::random_shard_formats(choices, target, kFloat)});
    }
    const std::int64_t cap = 8 * world_size * rows + (1 << random.between(0, 14));
    SimulatedWorld(moves, world_size, random, {cap, sm::WireOrder::kTorchRec, {}}).run();
  });
}

}  // namespace
}  // namespace test
