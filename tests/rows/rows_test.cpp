// SPDX-License-Identifier: Apache-2.0
// Rows by id.

#include <array>
#include <cstdint>
#include <numeric>
#include <shardmath/thread_executor.hpp>
#include <vector>

#include "reshard/cases.hpp"
#include "shardmath/detail/engine/make_engine.hpp"
#include "shardmath/detail/rows/make_row_plan.hpp"
#include "support/plan_checks.hpp"
#include "support/row_checks.hpp"

namespace {

using Integers = std::vector<std::int32_t>;
using Ids = std::vector<std::int64_t>;
using ByteRow = std::vector<std::uint8_t>;
using sm::ErrorCode;

sm::RowPlan plan_of(const sm::Layout& layout) {
  return sm::plan_rows(layout, sm::DType::kS32).value();
}

// Each set of kernels under each processor's tuning, with tasks of a few hundred rows.
std::vector<sm::detail::Engine> all_engines() {
  std::vector<sm::detail::Engine> engines;
  for (const sm::InstructionSet set : {sm::InstructionSet::kPortable, sm::InstructionSet::kBest}) {
    for (const sm::TuningRow& row : sm::tuning_rows()) {
      sm::Tuning tuning = row.tuning;
      tuning.task_bytes = 90'000;
      engines.push_back(sm::detail::make_engine({set, sm::Streaming::kBySize, tuning}).value());
    }
  }
  return engines;
}

TEST_CASE("rows of any layout are those of the reference's whole tensor") {
  test::for_each_seed(600, [](std::uint64_t seed) {
    sm::testing::Choices choices(seed);
    const test::RowCase drawn(choices);
    INFO(choices.description());
    CHECK(drawn.find_fault().empty());
  });
}

TEST_CASE("rows are gathered from column shards, and the last of equal ids is scattered") {
  const sm::RowPlan plan = plan_of(test::grid(1, 2, {3, 3}));
  Integers left = {0, 1, 10, 11, 20, 21};
  Integers right = {2, -1, 12, -1, 22, -1};
  Integers host(6);
  plan.gather({2, 0}, {left, right}, host).value();
  CHECK(host == Integers{20, 21, 22, 0, 1, 2});
  CHECK(plan.row_bytes() == 12);
  CHECK(plan.shard_bytes(1) == 24);

  plan.scatter(Integers{1, 1}, host, {left, right}).value();
  CHECK(left == Integers{0, 1, 0, 1, 20, 21});
  CHECK(right == Integers{2, -1, 2, -1, 22, -1});
}

TEST_CASE("many ids move whole rows, whatever the size and the count of their slices") {
  constexpr std::size_t kRowCount = 50;
  test::Random random(1);
  const auto random_bytes = [&](std::size_t size) {
    ByteRow bytes(size);
    for (std::uint8_t& byte : bytes) byte = static_cast<std::uint8_t>(random.between(0, 255));
    return bytes;
  };
  Integers ids(700);
  for (std::int32_t& id : ids) id = static_cast<std::int32_t>(random.between(0, kRowCount - 1));
  // Shards, the bytes of each slice, and those that the last lacks. A row of 400 outgrows a batch.
  std::vector<std::array<std::size_t, 3>> cases = {{400, 1, 0}, {3, 17, 1}};
  for (const std::size_t edge : {7U, 16U, 32U, 64U, 96U, 128U, 256U}) {
    cases.push_back({1, edge, 0});
    cases.push_back({3, edge + 1, 0});
  }
  for (const auto& [shard_count, width, lacking] : cases) {
    const std::size_t row_bytes = shard_count * width - lacking;
    const sm::Layout layout = test::grid(1, static_cast<std::int64_t>(shard_count),
                                         {kRowCount, static_cast<std::int64_t>(row_bytes)});
    std::vector<ByteRow> expected_shards(shard_count, ByteRow(kRowCount * width));
    const ByteRow host = random_bytes(ids.size() * row_bytes);
    ByteRow expected_host(host.size());
    const auto cell = [&, step = width](std::size_t at) -> std::uint8_t& {
      const std::size_t column = at % row_bytes;
      const auto row = static_cast<std::size_t>(ids[at / row_bytes]);
      return expected_shards[column / step][row * step + column % step];
    };
    for (std::size_t at = 0; at < host.size(); ++at) cell(at) = host[at];
    for (std::size_t at = 0; at < host.size(); ++at) expected_host[at] = cell(at);

    for (const sm::detail::Engine& engine : all_engines()) {
      const sm::RowPlan plan =
          sm::detail::make_row_plan(layout, sm::Element::bytes(1), {}, engine).value();
      std::vector<ByteRow> shards(shard_count, ByteRow(kRowCount * width));
      const std::vector<sm::Bytes> buffers(shards.begin(), shards.end());
      test::BackwardsExecutor executor;
      const sm::RunOptions run{random.one_in(2) ? &executor : nullptr};
      plan.scatter(ids, host, buffers, run).value();
      CHECK(shards == expected_shards);
      ByteRow gathered(host.size());
      plan.gather(Ids(ids.begin(), ids.end()), buffers, gathered, run).value();
      CHECK(gathered == expected_host);
    }
  }
}

TEST_CASE("threads give the same rows, and the last of equal ids still wins") {
  constexpr std::int64_t kRowCount = 1000;
  const sm::RowPlan plan = plan_of(test::grid(2, 1, {kRowCount, 1}));
  Ids ids(30000);
  Integers host(ids.size());
  Integers expected(kRowCount);
  for (std::size_t i = 0; i < ids.size(); ++i) {
    ids[i] = static_cast<std::int64_t>(i * i % 997);
    host[i] = expected[static_cast<std::size_t>(ids[i])] = static_cast<std::int32_t>(i);
  }
  sm::ThreadExecutor threads(3);
  test::BackwardsExecutor backwards;
  for (sm::Executor* const executor : std::vector<sm::Executor*>{&threads, &backwards}) {
    Integers table(kRowCount);
    const std::vector<sm::Bytes> shards = {{table.data(), 2000}, {table.data() + 500, 2000}};
    plan.scatter(ids, host, shards, {executor}).value();
    CHECK(table == expected);

    Integers gathered(ids.size(), -1);
    plan.gather(ids, shards, gathered, {executor}).value();
    std::size_t wrong_count = 0;
    for (std::size_t i = 0; i < ids.size(); ++i) {
      if (gathered[i] != expected[static_cast<std::size_t>(ids[i])]) ++wrong_count;
    }
    CHECK(wrong_count == 0);
  }
}

TEST_CASE("threads share a few long rows, though some of their parts are empty") {
  constexpr std::size_t kRowBytes = 256 << 10;
  const sm::RowPlan plan = sm::plan_rows(test::grid(1, 1, {2, kRowBytes}), sm::DType::kU8).value();
  ByteRow table(2 * kRowBytes, 7);
  sm::ThreadExecutor threads(2);
  // The ids and the rows past the ninth are not the run's.
  const Ids ids(32, 1);
  ByteRow host(ids.size() * kRowBytes);
  plan.gather(sm::Span<std::int64_t>(ids.data(), 9), {table}, {host.data(), 9 * kRowBytes},
              {&threads})
      .value();
  ByteRow expected(9 * kRowBytes, 7);
  expected.resize(host.size());
  CHECK(host == expected);
}

TEST_CASE("an id outside the table is refused with its position, before anything is written") {
  const sm::RowPlan plan = plan_of(test::grid(2, 1, {4, 1}));
  Integers top = {1, 2};
  Integers bottom = {3, 4};
  Integers host = {7, 7};
  for (const std::int32_t id : {4, -1, INT32_MIN}) {
    const std::string quote = "ids[1] is " + std::to_string(id);
    test::must_fail(plan.gather({0, id}, {top, bottom}, host), ErrorCode::kInvalidArgument,
                    {quote, "4 rows"});
    test::must_fail(plan.scatter(Integers{0, id}, host, {top, bottom}), ErrorCode::kInvalidArgument,
                    {quote});
    test::must_fail(plan.route_gather({0, id}), ErrorCode::kInvalidArgument, {quote});
    test::must_fail(plan.route_scatter({0, id}), ErrorCode::kInvalidArgument, {quote});
  }
  CHECK(host == Integers{7, 7});
  CHECK(top == Integers{1, 2});
}

TEST_CASE("rows refuse buffers of the wrong size, and those that share bytes") {
  const sm::RowPlan plan = plan_of(test::grid(2, 1, {4, 1}));
  Integers top = {0, 1};
  Integers bottom = {3, 4};
  Integers three(3);
  constexpr ErrorCode kMismatch = ErrorCode::kBufferMismatch;
  test::must_fail(plan.gather({0, 1}, {top, bottom}, three), kMismatch,
                  {"12 bytes", "2 rows of 4"});
  test::must_fail(plan.gather({0, 1, 2}, {top}, three), kMismatch, {"1 buffers", "2 shards"});
  test::must_fail(plan.scatter({0, 1}, bottom, {top, three}), kMismatch, {"shard 1", "exactly 8"});
  test::must_fail(plan.gather({0, 1}, {top, bottom}, top), kMismatch,
                  {"the host buffer", "shard 0"});
  test::must_fail(plan.scatter({0, 1, 2}, three, {top, top}), kMismatch, {"shard 0", "shard 1"});
  test::must_fail(plan.gather(three, {top, bottom}, three), kMismatch, {"the ids"});
  CHECK(top == Integers{0, 1});
}

TEST_CASE("column shards may be views of one matrix") {
  sm::RowPlanOptions options;
  options.shards.formats.emplace_back().byte_strides = {8, 4};
  const auto plan = sm::plan_rows(test::grid(1, 2, {2, 2}), sm::DType::kS32, options).value();
  Integers matrix(4);
  plan.scatter({1}, Integers{5, 6}, {{matrix.data(), 16}, {matrix.data() + 1, 12}}).value();
  CHECK(matrix == Integers{0, 0, 5, 6});
}

TEST_CASE("a row that the shards lack is refused by a gather, and skipped by a scatter") {
  sm::BoxLayoutOptions options;
  options.allow_gaps = true;
  const std::vector<sm::ShardSpec> specs = {{0, {{2, 0}, {2, 1}}}};
  const sm::RowPlan plan = plan_of(sm::layout_from_boxes({4, 1}, specs, options).value());
  Integers shard = {1, 2};
  Integers host = {8, 9};
  test::must_fail(plan.gather({3, 1}, {shard}, host), ErrorCode::kGap, {"ids[1] is 1"});
  plan.scatter({3, 1}, host, {shard}).value();
  CHECK(shard == Integers{1, 8});
}

TEST_CASE("quantized rows take their scale to every column shard, and must agree on it") {
  const auto table = sm::make_layout(sm::EmbeddingSharding::column_wise({0, 1}), {2, 16}).value();
  const auto bytes = sm::make_quantized_layout(table, /*bits=*/4).value();
  const sm::RowPlan plan = sm::plan_rows(bytes, sm::Element::bytes(1)).value();
  const ByteRow row = {0, 1, 2, 3, 4, 5, 6, 7, 50, 51, 60, 61};
  ByteRow left(16);
  ByteRow right(16);
  plan.scatter({1}, row, {left, right}).value();
  CHECK(right == ByteRow{0, 0, 0, 0, 0, 0, 0, 0, 50, 51, 60, 61, 4, 5, 6, 7});

  ByteRow host(12);
  plan.gather({1}, {left, right}, host).value();
  CHECK(host == row);
  right[11] = 62;
  ByteRow two(24);
  test::must_fail(plan.gather({0, 1}, {left, right}, two), ErrorCode::kReplicaMismatch,
                  {"ids[1] is row 1", "quantized apart"});
  test::must_fail(plan.route_gather({1}), ErrorCode::kUnsupported, {"compare_scales"});
}

TEST_CASE("routes give each shard's local rows, and their places in the result") {
  const sm::RowPlan plan = plan_of(test::grid(2, 2, {4, 4}));
  const std::vector<sm::ShardRows> reads = plan.route_gather({3, 2, 3}).value();
  REQUIRE(reads.size() == 2);
  CHECK(reads[0].shard == 2);
  CHECK(reads[1].shard == 3);
  CHECK(reads[1].local_rows == Ids{1, 0, 1});
  CHECK(reads[1].positions == Ids{0, 1, 2});
  const std::vector<sm::ShardRows> writes = plan.route_scatter({3, 2, 3}).value();
  CHECK(writes[0].local_rows == Ids{0, 1});
  CHECK(writes[0].positions == Ids{1, 2});
}

TEST_CASE("packed rows move if they are whole bytes") {
  const auto plan = sm::plan_rows(test::grid(1, 2, {2, 4}), sm::DType::kS4).value();
  ByteRow host(2);
  plan.gather({1}, {ByteRow{0x10, 0x54}, ByteRow{0x32, 0x76}}, host).value();
  CHECK(host == ByteRow{0x54, 0x76});
  test::must_fail(sm::plan_rows(test::grid(1, 2, {2, 6}), sm::DType::kS4), ErrorCode::kUnsupported,
                  {"whole bytes"});
  test::must_fail(sm::plan_rows(test::grid(1, 1, {2, 3}), sm::DType::kS4), ErrorCode::kUnsupported,
                  {"3 elements of 4 bits"});
}

TEST_CASE("plan_rows refuses what has no rows, or no stride between them") {
  test::must_fail(sm::plan_rows(test::hlo("{replicated}", {}, 2), sm::DType::kS32),
                  ErrorCode::kInvalidArgument, {"scalar"});
  test::must_fail(sm::plan_rows(test::hlo("{manual}", {2}, 2), sm::DType::kS32),
                  ErrorCode::kUnsupported, {"manual"});
  sm::RowPlanOptions options;
  options.shards.formats.emplace_back().tiles = {{2, 2}};
  test::must_fail(sm::plan_rows(test::grid(1, 1, {4, 4}), sm::DType::kS32, options),
                  ErrorCode::kUnsupported, {"tiles"});
}

TEST_CASE("column shards whose row cuts all differ are refused past the limit") {
  constexpr std::int64_t kCount = 2100;
  std::vector<sm::ShardSpec> specs;
  for (std::int64_t i = 0; i < kCount; ++i) {
    specs.push_back({i, {{0, i}, {i + 1, 1}}});
    specs.push_back({i, {{i + 1, i}, {kCount - i, 1}}});
  }
  test::must_fail(
      sm::plan_rows(sm::layout_from_boxes({kCount + 1, kCount}, specs).value(), sm::DType::kS32),
      ErrorCode::kLimitExceeded, {"2101 stretches"});
}

}  // namespace
