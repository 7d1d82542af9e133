// SPDX-License-Identifier: Apache-2.0
// What runs cost with default options, in calls and bytes. No data moves, so the tensors are large.
#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "device/fixture.hpp"
#include "device/heap.hpp"

namespace {

using sm::Reach;
using test::grid;
using test::kFloat;

constexpr std::int64_t kMebibyte = 1 << 20;

sm::Layout cut_along(std::size_t dim, std::int64_t count, sm::DimsView shape) {
  std::string grid_text;
  for (std::size_t i = 0; i < shape.size(); ++i) {
    grid_text += (i > 0 ? "," : "") + std::to_string(i == dim ? count : 1);
  }
  return test::hlo("{devices=[" + grid_text + "]<=[" + std::to_string(count) + "]}", shape, count);
}

void check_at_most_twice(const sm::RunCost& cost, std::int64_t needed_bytes) {
  CHECK(cost.read_bytes >= needed_bytes);
  CHECK(cost.read_bytes <= 2 * needed_bytes);
  CHECK(cost.staging_bytes <= 16 * kMebibyte);
}

sm::RunCost cost_of_window(const sm::Layout& layout, const sm::Box& window,
                           const sm::DeviceOptions& options = {}, Reach reach = Reach::kBlocking) {
  const sm::GatherPlan plan = sm::plan_gather(layout, kFloat, {test::in_window(window)}).value();
  return plan.prepare(reach, options).value().cost();
}

sm::Layout strided_shards(std::int64_t split_factor) {
  const sm::DTensorSharding sharding({8}, {sm::DTensorPlacement::strided_shard(1, split_factor)});
  return sm::make_layout(sharding, {16, 8 * split_factor}).value();
}

}  // namespace

TEST_CASE("one rank's part of a reshard reads at most twice what it needs") {
  struct Case {
    std::int64_t ranks, rows, columns;
  };
  for (const Case c : {Case{64, 8192, 4096}, {16, 4099, 1000}, {8, 2048, 1024}, {32, 512, 65536}}) {
    for (const Reach targets : {Reach::kBlocking, Reach::kAsynchronous, Reach::kMemory}) {
      INFO(c.ranks << " ranks, " << c.rows << "x" << c.columns);
      const sm::Dims shape{c.rows, c.columns};
      const sm::ReshardPlan plan =
          sm::plan_reshard(grid(c.ranks, 1, shape), grid(1, c.ranks, shape), kFloat,
                           test::part_of(3))
              .value();
      const sm::RunCost cost = plan.prepare(Reach::kBlocking, targets).value().cost();
      // Gaps of up to 4 KiB cost less than a call, and are crossed.
      if (c.columns > 1024) {
        check_at_most_twice(cost, plan.target_bytes(3));
        CHECK(cost.read_calls == c.rows);
      } else {
        CHECK(cost.read_calls <= 16 * c.ranks);
      }
      CHECK(cost.write_bytes == (targets == Reach::kMemory ? 0 : plan.target_bytes(3)));
    }
  }
}

TEST_CASE("a few columns of a wide table are read with nothing else") {
  for (const std::int64_t columns : {16384, 1100, 100000}) {
    for (const std::int64_t width : {1, 33}) {
      const sm::RunCost cost =
          cost_of_window(grid(8, 1, {20000, columns}), {{0, 7}, {20000, width}});
      check_at_most_twice(cost, 20000 * width * 4);
      CHECK(cost.read_bytes == 20000 * width * 4);
      CHECK(cost.read_calls == 20000);
    }
  }
}

TEST_CASE("a reshard into another order of dims reads at most twice what it needs") {
  const std::vector<std::int64_t> orders[] = {{2, 0, 1}, {0, 1, 2}, {1, 2, 0}};
  const std::int64_t source_count = GENERATE(4, 7);
  for (const sm::Dims& shape :
       {sm::Dims{64, 1024, 128}, {50, 3001, 96}, {1024, 48, 256}, {9, 5000, 330}}) {
    for (const std::vector<std::int64_t>& order : orders) {
      INFO(sm::to_string(shape) << " to order " << sm::to_string(order));
      sm::ReshardOptions options;
      options.target.formats = {{{}, order}};
      const sm::ReshardPlan plan =
          sm::plan_reshard(cut_along(2, source_count, shape), cut_along(2, 2, shape),
                           sm::Element::bytes(2), options)
              .value();
      const sm::RunCost cost =
          plan.prepare(Reach::kAsynchronous, Reach::kAsynchronous).value().cost();
      check_at_most_twice(cost, 2 * sm::element_count(shape));
      CHECK(cost.write_bytes == 2 * sm::element_count(shape));
      CHECK(cost.read_calls + cost.write_calls <= cost.write_bytes / 512);
    }
  }
}

TEST_CASE("many row shards become many column shards, and back, in few calls", "[slow]") {
  const std::int64_t count = GENERATE(1024, 150);
  const bool to_columns = GENERATE(true, false);
  const sm::Dims shape = count == 1024 ? sm::Dims{8192, 4096} : sm::Dims{9000, 4500};
  const sm::Layout rows = grid(count, 1, shape);
  const sm::Layout columns = grid(1, count, shape);
  const sm::ReshardPlan plan =
      sm::plan_reshard(to_columns ? rows : columns, to_columns ? columns : rows, kFloat).value();
  const sm::RunCost cost = plan.prepare(Reach::kAsynchronous, Reach::kAsynchronous).value().cost();
  check_at_most_twice(cost, 4 * sm::element_count(shape));
  CHECK(cost.write_bytes == 4 * sm::element_count(shape));
  CHECK(cost.read_calls + cost.write_calls <= 65536);
}

TEST_CASE("a gather of finely strided shards takes memory and work in proportion to its pieces") {
  // With ranges of bytes, such fine pieces are staged whole. Pitched reads take the schedule.
  sm::DeviceOptions options;
  options.reads = GENERATE(sm::RequestKind::kByteRange, sm::RequestKind::kPitched);
  const auto measure = [&](std::int64_t split_factor, Reach reach) {
    const sm::GatherPlan plan = sm::plan_gather(strided_shards(split_factor), kFloat).value();
    std::vector<std::byte> host(static_cast<std::size_t>(plan.host_bytes()));
    sm::RunCost cost;
    const auto count = [&](const sm::ReadRequest& r) {
      ++cost.read_calls;
      cost.read_bytes += r.rows * r.row_bytes;
      return sm::Result<void>();
    };
    const auto wait = [](const sm::ReadRequest&) { return sm::Result<void>(); };
    const test::HeapWatch watch;
    plan.run(reach == Reach::kBlocking ? sm::DeviceReader(count) : sm::DeviceReader(count, wait),
             host, options)
        .value();
    check_at_most_twice(cost, plan.host_bytes());
    CHECK(cost.read_calls <= 16 * 8);
    CHECK(watch.peak_bytes() <= 24 * kMebibyte);
    return watch.total_bytes();
  };
  // Each clip of a transfer takes heap, so steps that cut them again and again would show here.
  for (const Reach reach : {Reach::kBlocking, Reach::kAsynchronous}) {
    CHECK(measure(4000, reach) <= 6 * measure(1000, reach));
  }
}

TEST_CASE("a gap of over 4 KiB is crossed only while a read is at least half data") {
  constexpr std::int64_t kRows = 6;
  const auto crosses = [](std::int64_t width_bytes, std::int64_t gap_bytes,
                          const sm::DeviceOptions& options = {}) {
    const sm::RunCost cost = cost_of_window(grid(1, 1, {kRows, (width_bytes + gap_bytes) / 4}),
                                            {{0, 0}, {kRows, width_bytes / 4}}, options);
    CHECK(cost.read_bytes == kRows * width_bytes + (kRows - cost.read_calls) * gap_bytes);
    return cost.read_calls < kRows;
  };
  CHECK(crosses(4, 4096));
  CHECK_FALSE(crosses(4, 4100));
  CHECK(crosses(8000, 8000));
  CHECK_FALSE(crosses(8000, 9700));

  sm::DeviceOptions options = test::with_requests_of(kMebibyte);
  CHECK(crosses(70000, 65536, options));
  CHECK_FALSE(crosses(70000, 65540, options));
  options.max_gap_bytes = 100;
  CHECK(crosses(4, 100, options));
  CHECK_FALSE(crosses(4, 104, options));
  options.max_gap_bytes = kMebibyte;
  CHECK(crosses(4, 100000, options));
}

TEST_CASE("staging must hold one outermost tile of a target, and none of a source") {
  sm::HostOptions tiled;
  tiled.shards.formats.emplace_back().tiles = {{8, 128}};
  const sm::Layout layout = grid(1, 1, {16, 256});
  sm::DeviceOptions options;
  options.max_staging_bytes = 4095;
  const sm::ScatterPlan scatter = sm::plan_scatter(layout, kFloat, {tiled, {}}).value();
  test::must_fail(scatter.prepare(Reach::kBlocking, options), sm::ErrorCode::kLimitExceeded,
                  {"needs 4096 bytes", "one tile or page", "is 4095"});
  options.max_staging_bytes = 4096;
  CHECK(scatter.prepare(Reach::kBlocking, options).value().cost().write_calls == 4);

  options.max_staging_bytes = 256;
  sm::ReshardOptions untile;
  untile.source = tiled.shards;
  const sm::ReshardPlan reshard = sm::plan_reshard(layout, layout, kFloat, untile).value();
  CHECK(reshard.prepare(Reach::kBlocking, Reach::kBlocking, options).value().cost().write_bytes ==
        16 * 256 * 4);
}

TEST_CASE("slots are never so many that each has room for only a few aligned elements") {
  const sm::ReshardPlan plan =
      sm::plan_reshard(grid(2, 1, {32, 32}), grid(1, 2, {32, 32}), kFloat).value();
  sm::DeviceOptions options;
  options.alignment_bytes = 2 * kMebibyte;
  const sm::RunCost cost =
      plan.prepare(Reach::kAsynchronous, Reach::kAsynchronous, options).value().cost();
  CHECK(cost.read_calls + cost.write_calls <= 8);
}

TEST_CASE("every cap from the least that works on is enough, at any alignment") {
  sm::ReshardOptions tiled;
  tiled.target.formats.emplace_back().tiles = {{10, 25}};
  const sm::Layout layout = grid(1, 1, {20, 50});
  const sm::ReshardPlan plan = sm::plan_reshard(layout, layout, kFloat, tiled).value();
  sm::DeviceOptions options;
  for (options.max_staging_bytes = 1088; options.max_staging_bytes < 2100;
       options.max_staging_bytes += 13) {
    CHECK(plan.prepare(Reach::kBlocking, Reach::kBlocking, options).ok());
  }

  const sm::Layout row = grid(1, 1, {1, 53760});
  const sm::ReshardPlan widens =
      sm::plan_reshard(row, row, {sm::DType::kU8, sm::DType::kU64}).value();
  const auto ignore = [](const sm::DeviceRequest&) { return sm::Result<void>(); };
  options = test::with_requests_of(kMebibyte);
  options.alignment_bytes = 16384;
  for (options.max_staging_bytes = 32768; options.max_staging_bytes < 200000;
       options.max_staging_bytes += 10000) {
    CHECK(widens.run(ignore, ignore, options).ok());
  }
}

TEST_CASE("a cost past 2^62 bytes stops there") {
  const sm::GatherPlan plan =
      sm::plan_gather(grid(1, 1, {1, std::int64_t{1} << 61}), test::kByte).value();
  sm::DeviceOptions options;
  options.reads = sm::RequestKind::kWholeBuffer;
  const sm::BatchPlan batch = sm::plan_batch({{plan, 4}}).value();
  CHECK(batch.prepare(Reach::kBlocking, Reach::kMemory, options).value().cost().read_bytes ==
        sm::kMaxBytes);
}

TEST_CASE("too many steps or loop nests are refused before they take memory") {
  const sm::BatchPlan batch =
      sm::plan_batch({{sm::plan_copy({3}, kFloat, {}, {}).value(), 60000000}}).value();
  const sm::Layout layout = grid(1000, 1, {1000 * 16256, 16256});
  sm::ReshardOptions options;
  options.source.formats.emplace_back().tiles = {{127, 127}};
  options.target.formats.emplace_back().tiles = {{128, 128}};
  const test::HeapWatch watch;
  test::must_fail(batch.prepare(Reach::kBlocking, Reach::kMemory), sm::ErrorCode::kLimitExceeded,
                  {"at least 60000000 steps"});
  test::must_fail(sm::plan_reshard(layout, layout, kFloat, options), sm::ErrorCode::kLimitExceeded,
                  {"loop nests"});
  CHECK(watch.peak_bytes() <= 64 * kMebibyte);
}
