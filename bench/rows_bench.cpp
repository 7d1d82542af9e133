// SPDX-License-Identifier: Apache-2.0
// Gathers and scatters random rows of a large table, beside the loop that a caller would write.

#include <cstddef>
#include <cstdint>
#include <cstring>
#include <random>
#include <string>
#include <vector>

#include "harness.hpp"
#include "shardmath/torch.hpp"

namespace bench {
namespace {

constexpr std::size_t kRowCount = 2'000'000;
constexpr std::size_t kIdCount = 200'000;
constexpr std::size_t kShardCount = 4;

struct Table {
  Table(std::size_t bytes_per_row, bool is_cut_by_rows)
      : row_bytes(bytes_per_row), cuts_rows(is_cut_by_rows), host(kIdCount * row_bytes) {
    std::mt19937_64 engine(1);
    for (std::int64_t& id : ids) id = static_cast<std::int64_t>(engine() % kRowCount);
    for (std::size_t i = 0; i < kShardCount; ++i) {
      shards.emplace_back(memory.data() + i * (memory.size() / kShardCount),
                          memory.size() / kShardCount);
    }
  }

  sm::RowPlan plan() const {
    const std::string grid = cuts_rows ? "4,1" : "1,4";
    const auto sharding = sm::parse_hlo_sharding("{devices=[" + grid + "]<=[4]}").value();
    const std::vector<std::size_t> shape = {kRowCount, row_bytes};
    return sm::plan_rows(sm::make_layout(sharding, shape, 4).value(), sm::Element::bytes(1))
        .value();
  }

  // Calls move(in_host, in_shard, size_bytes) for each run of each id.
  template <class Move>
  void loop(Move move) {
    constexpr std::size_t kShardRows = kRowCount / kShardCount;
    const std::size_t run_bytes = row_bytes / kShardCount;
    std::byte* row = host.data();
    for (const std::int64_t given : ids) {
      const auto id = static_cast<std::size_t>(given);
      if (cuts_rows) {
        move(row, shards[id / kShardRows].data() + id % kShardRows * row_bytes, row_bytes);
      } else {
        for (std::size_t i = 0; i < kShardCount; ++i)
          move(row + i * run_bytes, shards[i].data() + id * run_bytes, run_bytes);
      }
      row += row_bytes;
    }
  }

  std::size_t row_bytes;
  bool cuts_rows;
  Buffer host;
  Buffer memory = patterned_buffer(static_cast<std::int64_t>(kRowCount * row_bytes));
  std::vector<sm::Bytes> shards;
  std::vector<std::int64_t> ids = std::vector<std::int64_t>(kIdCount);
};

void time_gather(benchmark::State& state, Table table) {
  const sm::RowPlan plan = table.plan();
  const Work by_plan = [&] { plan.gather(table.ids, table.shards, table.host).value(); };
  const Work by_loop = [&] {
    table.loop([](std::byte* in_host, std::byte* in_shard, std::size_t size_bytes) {
      std::memcpy(in_host, in_shard, size_bytes);
    });
  };
  by_plan();
  const Buffer ours = table.host;
  by_loop();
  require(table.host == ours, "the plan and the loop gather different rows");
  compare(state, static_cast<std::int64_t>(table.host.size()), by_plan, {{"row_loop", by_loop}});
}

void time_scatter(benchmark::State& state, Table table) {
  const sm::RowPlan plan = table.plan();
  table.host = patterned_buffer(static_cast<std::int64_t>(table.host.size()));
  const Work by_plan = [&] { plan.scatter(table.ids, table.host, table.shards).value(); };
  const Work by_loop = [&] {
    table.loop([](std::byte* in_host, std::byte* in_shard, std::size_t size_bytes) {
      std::memcpy(in_shard, in_host, size_bytes);
    });
  };
  by_plan();
  const Buffer ours = table.memory;
  by_loop();
  require(table.memory == ours, "the plan and the loop scatter different rows");
  compare(state, static_cast<std::int64_t>(table.host.size()), by_plan, {{"row_loop", by_loop}});
}

[[maybe_unused]] const bool kIsRegistered = [] {
  constexpr int kTurns = 11;
  for (const bool cuts_rows : {true, false}) {
    for (const std::size_t row_bytes : {68U, 128U, 256U, 512U}) {
      const std::string name = std::string("rows/") + (cuts_rows ? "by_rows/" : "by_columns/") +
                               std::to_string(row_bytes) + "B/";
      add(
          name + "gather",
          [=](benchmark::State& state) { time_gather(state, Table(row_bytes, cuts_rows)); },
          kTurns);
      add(
          name + "scatter",
          [=](benchmark::State& state) { time_scatter(state, Table(row_bytes, cuts_rows)); },
          kTurns);
    }
  }
  return true;
}();

}  // namespace
}  // namespace bench
