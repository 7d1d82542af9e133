// SPDX-License-Identifier: Apache-2.0
// Resharding in memory beside memcpy, the cost of one rank's plan, and how planning scales.

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <cstring>
#include <functional>
#include <random>
#include <string>
#include <vector>

#include "harness.hpp"
#include "shardmath/all_to_all.hpp"

namespace bench {
namespace {

constexpr sm::Element kFloat = sm::Element::of<float>();

Workload retiled(Workload workload, const std::vector<std::int64_t>& tiles) {
  workload.tiles = tiles;
  return workload;
}

void time_reshard(benchmark::State& state, const Workload& from, const Workload& to) {
  Tensor source(from, Direction::kGather);
  Tensor target(to, Direction::kGather);
  const sm::ReshardPlan plan = sm::plan_reshard(source.layout, target.layout, from.element).value();
  for (const sm::Bytes shard : target.shards) std::memset(shard.data(), 0, shard.size());
  const Work reshard = [&] { plan.run(source.shards, target.shards).value(); };
  reshard();
  source.run_row_loop();
  target.host.swap(source.host);
  target.verify();
  compare(state, from.payload_bytes(), reshard,
          {FlatCopy(source.shard_memory, target.shard_memory, from.payload_bytes()).by_memcpy()});
}

void add_both_ways(const std::string& there, const std::string& back, const Workload& from,
                   const std::vector<std::int64_t>& tiles) {
  const Workload to = retiled(from, tiles);
  add(there + "/" + from.name, [=](benchmark::State& state) { time_reshard(state, from, to); });
  add(back + "/" + from.name, [=](benchmark::State& state) { time_reshard(state, to, from); });
}

// The most that a rank can have to do: it exchanges with every other.
void time_one_rank(benchmark::State& state, bool to_columns, bool is_all_to_all) {
  const Workload rows{"", {1 << 20, 1 << 16}, {4096, 1}};
  const sm::Layout source = (to_columns ? rows : retiled(rows, {1, 4096})).layout();
  const sm::Layout target = (to_columns ? retiled(rows, {1, 4096}) : rows).layout();
  sm::ReshardOptions options;
  options.rank = 1234;
  const auto plan = [&] {
    const sm::RankTraffic traffic =
        is_all_to_all
            ? sm::plan_all_to_all({{source, target, kFloat}}, 1234, 4096).value().traffic()
            : sm::plan_reshard(source, target, kFloat, options).value().traffic()[0];
    constexpr std::int64_t kBlockBytes = 256 * 16 * 4;
    if (traffic == sm::RankTraffic{1234, 4095 * kBlockBytes, 4095 * kBlockBytes, kBlockBytes})
      return;
    require(false, "one rank's traffic is wrong");
  };
  compare(state, 0, plan, {FlatCopy(16 * kMiB).by_memcpy()});
}

// A wall of bricks, which is no grid, listed in random order. Each course is shifted by its own
// amount, and `phase` changes the amounts.
struct Wall {
  Wall(std::int64_t count, std::int64_t phase) {
    constexpr std::int64_t kWidth = 16;
    const std::int64_t per_course = count >= 100000 ? 400 : count >= 10000 ? 100 : 40;
    shape = {count / per_course * 4, per_course * kWidth};
    for (std::int64_t i = 0; i < count; ++i) {
      const std::int64_t course = i / per_course;
      const auto joint = [&](std::int64_t k) {
        return k % per_course == 0 ? k * kWidth : k * kWidth + (course * 5 + phase) % kWidth;
      };
      const std::int64_t left = joint(i % per_course);
      bricks.emplace_back(i, sm::Box({course * 4, left}, {4, joint(i % per_course + 1) - left}));
    }
    std::shuffle(bricks.begin(), bricks.end(), std::mt19937(static_cast<unsigned>(phase)));
  }

  sm::Layout layout() const { return sm::layout_from_boxes(shape, bricks).value(); }

  std::vector<std::int64_t> shape;
  std::vector<sm::ShardSpec> bricks;
};

Work validating(std::int64_t count) {
  return [wall = Wall(count, 0), count] {
    require(wall.layout().shards().size() == static_cast<std::size_t>(count), "a shard was lost");
  };
}

// Long rows and long columns in turn, each cut from the edge of what is left.
Work validating_stairs(std::int64_t count) {
  const std::int64_t side = count / 2;
  std::vector<sm::ShardSpec> steps;
  for (std::int64_t i = 0; i < side; ++i) {
    steps.emplace_back(2 * i, sm::Box({i, i}, {1, side - i}));
    steps.emplace_back(2 * i + 1, sm::Box({i + 1, i}, {side - i, 1}));
  }
  return [=] { sm::layout_from_boxes({side + 1, side}, steps).value(); };
}

Work planning(const sm::Layout& source, const sm::Layout& target, std::int64_t least_transfers) {
  return [=] {
    const std::size_t count = sm::plan_reshard(source, target, kFloat).value().transfers().size();
    require(count >= static_cast<std::size_t>(least_transfers), "a transfer was lost");
  };
}

Work planning_walls(std::int64_t count) {
  return planning(Wall(count, 0).layout(), Wall(count, 7).layout(), count * 19 / 10);
}

Work planning_grids(std::int64_t count) {
  const Workload tall{"", {count, 160}, {count / 20, 20}};
  return planning(tall.layout(), retiled(tall, {count / 10, 10}).layout(), count * 2);
}

// Every shard is a replica, and half of the targets are on new ranks.
Work planning_replicas(std::int64_t count) {
  const sm::Layout copies =
      sm::make_layout(sm::parse_hlo_sharding("{replicated}").value(), {64, 64}, count).value();
  std::vector<sm::Placement> shifted;
  shifted.reserve(static_cast<std::size_t>(count));
  for (std::int64_t i = 0; i < count; ++i) shifted.push_back({i + count / 2});
  return planning(copies, copies.with_placements(shifted).value(), count);
}

// x_linear is 1 if the time for each shard is the same as at 1,000 shards.
void add_scaling(const std::string& name, Work (*make_work)(std::int64_t)) {
  for (const std::int64_t count : {1000, 10000, 100000}) {
    add("scaling/" + name + "/" + std::to_string(count), [=](benchmark::State& state) {
      const auto small_ones = [small = make_work(1000), count] {
        for (std::int64_t done = 0; done < count; done += 1000) small();
      };
      compare(state, 0, make_work(count), {{"linear", small_ones}});
    });
  }
}

[[maybe_unused]] const bool kIsRegistered = [] {
  for (const Workload& table :
       {Workload{"4096B", {8192, 8192}, {8, 1}}, Workload{"256B", {131072, 512}, {8, 1}},
        Workload{"64B", {524288, 128}, {8, 1}}, Workload{"16B", {2097152, 32}, {8, 1}}}) {
    add_both_ways("rows_to_columns", "columns_to_rows", table, {1, 8});
  }
  add_both_ways("tp8_to_tp2", "tp2_to_tp8",
                {"kv_heads", {32, 4096, 8, 128}, {1, 1, 8, 1}, sm::Element::bytes(2)},
                {1, 1, 2, 1});
  for (const bool is_all_to_all : {false, true}) {
    for (const bool to_columns : {true, false}) {
      add(
          std::string(is_all_to_all ? "one_rank_all_to_all" : "one_rank") +
              (to_columns ? "/rows_to_columns" : "/columns_to_rows"),
          [=](benchmark::State& state) { time_one_rank(state, to_columns, is_all_to_all); }, 15);
    }
  }
  add_scaling("validate_boxes", validating);
  add_scaling("validate_stairs", validating_stairs);
  add_scaling("plan_boxes", planning_walls);
  add_scaling("plan_grids", planning_grids);
  add_scaling("plan_replicas", planning_replicas);
  return true;
}();

}  // namespace
}  // namespace bench
