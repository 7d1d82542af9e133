// SPDX-License-Identifier: Apache-2.0
// Page tables, descriptors and batches, on the cases that a KV cache has.
#include <cstddef>
#include <cstdint>
#include <numeric>
#include <string>
#include <vector>

#include "reshard/cases.hpp"

namespace test {
namespace {

// 40 tokens of 8 heads of 4 bytes, from 4 ranks with pages of 4 to 2 ranks with pages of 6.
sm::ReshardPlan kv_plan(bool is_paged = true) {
  sm::ReshardOptions options;
  if (is_paged) {
    options.source.formats.emplace_back().paging = sm::Paging{0, 4, 12};
    options.target.formats.emplace_back().paging = sm::Paging{0, 6, 9};
  }
  return sm::plan_reshard(grid(1, 4, {40, 8}), grid(1, 2, {40, 8}), kFloat, options).value();
}

Integers counting_from(std::int64_t first, std::size_t count) {
  Integers values(count);
  std::iota(values.begin(), values.end(), first);
  return values;
}

TEST_CASE("a bad page table is refused with its entry and position") {
  constexpr sm::ErrorCode kInvalid = sm::ErrorCode::kInvalidArgument;
  const sm::ReshardPlan plan = kv_plan();
  must_fail(plan.with_pages({{0, 1}, {0, 1}, 9}), kInvalid,
            {"source table has 2 entries", "needs 3"});
  must_fail(plan.with_pages({{0, 1, 2}, {0}, 9}), kInvalid,
            {"target table has 1 entries", "needs 2"});
  must_fail(plan.with_pages({{0, -7, 2}, {0, 1}, 9}), kInvalid,
            {"has -7 at position 1", "negative"});
  must_fail(plan.with_pages({{0, 1, 12}, {0, 1}, 9}), kInvalid,
            {"has 12 at position 2", "12 pages"});
  must_fail(plan.with_pages({{0, 1, 2}, {9, 1}, 9}), kInvalid,
            {"target table has 9 at position 0"});
  must_fail(plan.with_pages({{0, 1, 2, 3}, {5, 1, 5}, 13}), kInvalid,
            {"page 5 twice, at position 0 and at position 2"});
  must_fail(plan.with_pages({{}, {}, 41}), kInvalid, {"extent is 41", "for 40 indices"});
  must_fail(plan.with_pages({{}, {}, -1}), kInvalid, {"extent is -1"});
  must_fail(plan.with_pages({}), kInvalid, {"set PageTables::extent"});
  // A source page may be shared, and entries past the extent are not looked at.
  plan.with_pages({std::vector<std::int32_t>{11, 11, -1}, {8, 0, 0}, 8}).value();

  must_fail(plan.run(sm::SourceBuffers(), sm::Span<sm::Bytes>()), kInvalid, {"call with_pages"});
  must_fail(plan.descriptors(), kInvalid, {"call with_pages"});
  must_fail(plan.prepare(sm::Reach::kBlocking, sm::Reach::kMemory), kInvalid, {"call with_pages"});
  must_fail(kv_plan(false).with_pages({}), kInvalid, {"no paging"});
  sm::BufferFormat pool;
  pool.paging = sm::Paging{0, 4, 12};
  must_fail(sm::plan_copy({8}, kByte, {}, pool).value().with_pages({{0}, {0}, 4}), kInvalid,
            {"the source has no pages"});
  sm::ReshardOptions cut;
  cut.source.formats = {pool};
  must_fail(sm::plan_reshard(grid(1, 2, {8, 8}), grid(2, 1, {8, 8}), kByte, cut),
            sm::ErrorCode::kUnsupported, {"dim 0 is paged"});
}

TEST_CASE("a skipped prefix is left alone, and its table entries are not read") {
  sm::BufferFormat by_two;
  by_two.paging = sm::Paging{0, 2, 4};
  sm::BufferFormat by_three;
  by_three.paging = sm::Paging{0, 3, 3};
  const sm::CopyPlan plan = sm::plan_copy({8}, kByte, by_two, by_three).value();
  const auto moved = [&](const sm::PageTables& tables) {
    const std::string source = "gh..efcd";
    std::string target = ".........";
    plan.with_pages(tables).value().run(source, target).value();
    return target;
  };
  CHECK(moved({{-1, 99, 2, 0}, {-5, 2, 0}, /*extent=*/7, /*skip=*/4}) == "g......ef");
  CHECK(moved({{-1, 3, 2, 0}, {0, 2, 0}, 7, 3}) == "g.....def");
  CHECK(moved({{-1, -1, -1}, {-1, -1}, 5, 5}) == ".........");

  constexpr sm::ErrorCode kInvalid = sm::ErrorCode::kInvalidArgument;
  must_fail(plan.with_pages({{-1, -1, 2, 0}, {0, 2, 1}, 7, 3}), kInvalid, {"-1 at position 1"});
  must_fail(plan.with_pages({{0, 1, 2, 3}, {1, 2, 2}, 7, 5}), kInvalid,
            {"page 2 twice, at position 1 and at position 2"});
  must_fail(plan.with_pages({{0, 1}, {0, 1}, 4, 5}), kInvalid, {"skip is 5", "extent, 4"});
  must_fail(plan.with_pages({{0, 1}, {0, 1}, 4, -1}), kInvalid, {"skip is -1"});
}

TEST_CASE("replicas are compared, and a transfer described, only from the skip on") {
  const sm::Layout copies = sm::make_layout(sm::Sharding::replicated(), {4}, 2).value();
  sm::GatherOptions options;
  options.shards.formats.emplace_back().paging = sm::Paging{0, 2, 2};
  options.check_replicas = true;
  const sm::GatherPlan plan = sm::plan_gather(copies, kByte, options).value();
  const std::string first = "cdab";
  const std::string second = "cda?";
  std::string host = "....";
  const sm::GatherPlan request = plan.with_pages({{-1, 0}, {}, 4, 2}).value();
  request.run({first, second}, host).value();
  CHECK(host == "..cd");
  must_fail(plan.with_pages({{1, 0}, {}, 4, 1}).value().run({first, second}, host),
            sm::ErrorCode::kReplicaMismatch, {"at index [1]"});

  const sm::ReshardPlan rest = kv_plan().with_pages({{-1, 7}, {2}, 6, 5}).value();
  const sm::Descriptors one = rest.descriptors(rest.transfers()[0]).value();
  REQUIRE(one.size() == 1);
  CHECK(Integers{one[0].source_offset_bytes, one[0].target_offset_bytes, one[0].size_bytes,
                 one[0].count} == Integers{(7 * 4 + 1) * 8, (2 * 6 + 5) * 16, 8, 1});
}

TEST_CASE("an all-to-all sends and counts nothing of a skipped prefix") {
  sm::TensorMove move{grid(1, 2, {8, 2}), grid(1, 1, {8, 2}), kFloat};
  move.skip = 5;
  must_fail(sm::plan_all_to_all({move}, 0, 2), sm::ErrorCode::kInvalidArgument,
            {"no format has paging"});
  move.target_formats.formats.emplace_back().paging = sm::Paging{0, 4, 2};
  move.target_pages = {-1, 0};
  const sm::RankTraffic receiver = sm::plan_all_to_all({move}, 0, 2).value().traffic();
  const sm::RankTraffic sender = sm::plan_all_to_all({move}, 1, 2).value().traffic();
  CHECK(Integers{receiver.kept_bytes, receiver.received_bytes, sender.sent_bytes} ==
        Integers{12, 12, 12});
  move.skip = 9;
  must_fail(sm::plan_all_to_all({move}, 0, 2), sm::ErrorCode::kInvalidArgument, {"skip is 9"});
}

TEST_CASE("consecutive pages give as few descriptors as a buffer without pages") {
  const sm::Descriptors unpaged = kv_plan(false).descriptors().value();
  const sm::Descriptors paged = kv_plan()
                                    .with_pages({counting_from(2, 10), counting_from(1, 7), 40})
                                    .value()
                                    .descriptors()
                                    .value();
  CHECK(unpaged.size() == 4);
  CHECK(paged.size() == 4);
  const sm::Descriptor last = paged[paged.size() - 1];
  CHECK(Integers{last.source_offset_bytes, last.source_stride_bytes, last.target_offset_bytes,
                 last.target_stride_bytes, last.size_bytes,
                 last.count} == Integers{2 * 4 * 8, 8, 6 * 16 + 8, 16, 8, 40});

  sm::BufferFormat pool;
  pool.paging = sm::Paging{0, 4, 12};
  const sm::CopyPlan whole_pages = sm::plan_copy({40, 8}, kFloat, pool, pool).value();
  const auto flat_size = [&](const Integers& table) {
    const sm::CopyPlan request = whole_pages.with_pages({counting_from(0, 10), table, 38}).value();
    return request.descriptors().value().flat_size().value();
  };
  CHECK(flat_size(counting_from(2, 10)) == 1);
  CHECK(flat_size({7, 8, 9, 0, 1, 2, 3, 4, 11, 5}) == 4);
}

TEST_CASE("a flat list with padding needs something to copy it from") {
  const sm::Layout layout = test::grid(1, 2, {1, 3});
  sm::ScatterOptions options;
  options.padding = sm::Padding::of(-1.0F);
  const sm::ScatterPlan plan = sm::plan_scatter(layout, test::kFloat, options).value();
  const sm::Descriptors descriptors = plan.descriptors().value();
  std::uint64_t from[4];
  std::uint64_t to[4];
  std::uint64_t sizes[4];
  const auto flatten = [&](const sm::Descriptors& list, std::optional<sm::FillSource> fill) {
    return list.flatten({1000}, {2000, 3000}, {from, to, sizes, 4}, {sm::kMaxBytes, fill});
  };
  for (const sm::Descriptors& list : {descriptors, descriptors.padding()}) {
    must_fail(flatten(list, std::nullopt), sm::ErrorCode::kInvalidArgument,
              {"FlattenOptions::fill", "Padding::keep()"});
  }
  must_fail(flatten(descriptors, {{9000, 3}}), sm::ErrorCode::kInvalidArgument,
            {"value of 4 bytes"});
  CHECK(flatten(descriptors, {{9000, 64}}).value() == 3);
  CHECK(flatten(descriptors.padding(), {{9000, 64}}).value() == 1);
  CHECK(std::vector{from[0], to[0], sizes[0]} == std::vector<std::uint64_t>{9000, 3004, 4});

  const sm::BatchPlan mixed =
      sm::plan_batch({plan, sm::plan_scatter(layout, test::kFloat).value()}).value();
  must_fail(mixed.descriptors().value().flatten({}, {}, {}, {sm::kMaxBytes, {{9000, 64}}}),
            sm::ErrorCode::kUnsupported, {"several values"});
  options.padding = sm::Padding::keep();
  const sm::ScatterPlan keeping = sm::plan_scatter(layout, test::kFloat, options).value();
  CHECK(flatten(keeping.descriptors().value(), std::nullopt).value() == 2);
}

TEST_CASE("descriptors say what they cannot describe, and flatten checks its arrays") {
  const sm::Conversion narrows{sm::DType::kF32, sm::DType::kBF16};
  must_fail(sm::plan_copy({4}, narrows, {}, {}).value().descriptors(), sm::ErrorCode::kUnsupported,
            {"converts"});
  must_fail(sm::plan_copy({3}, sm::Element::bits(4), {}, {}).value().descriptors(),
            sm::ErrorCode::kUnsupported, {"4-bit", "whole bytes"});

  const sm::Descriptors one = sm::plan_copy({10}, kByte, {}, {}).value().descriptors().value();
  std::uint64_t from[3] = {};
  std::uint64_t to[3] = {};
  std::uint64_t sizes[3] = {};
  const std::uint64_t base[] = {1000};
  must_fail(one.flatten(base, base, {from, to, sizes, 2}, {4}), sm::ErrorCode::kBufferMismatch,
            {"3 entries", "room for 2"});
  must_fail(one.flatten(base, base, {from, nullptr, sizes, 3}), sm::ErrorCode::kBufferMismatch);
  must_fail(one.flatten({}, base, {from, to, sizes, 3}), sm::ErrorCode::kBufferMismatch,
            {"0 source bases"});
  must_fail(one.flat_size({0}), sm::ErrorCode::kInvalidArgument, {"max_size_bytes is 0"});
  CHECK(sizes[0] == 0);
  CHECK(one.flatten(base, base, {from, to, sizes, 3}, {4}).value() == 3);
  CHECK((from[2] == 1008 && sizes[2] == 2));
}

TEST_CASE("a batch gives one request's tables to all its layers, and names the tensor at fault") {
  sm::BufferFormat pool;
  pool.paging = sm::Paging{0, 2, 3};
  const sm::CopyPlan layer = sm::plan_copy({6}, kByte, {}, pool).value();
  const sm::CopyPlan unpaged = sm::plan_copy({6}, kByte, {}, {}).value();
  const sm::BatchPlan batch = sm::plan_batch({{layer, 2}, {layer, 0}, unpaged}).value();
  CHECK((batch.tensor_count() == 3 && batch.source_count() == 3 && batch.target_count() == 3));
  const std::vector<std::string> tokens = {"abcdef", "ghijkl", "mnopqr"};
  std::vector<std::string> pools(3, "......");
  const std::vector<sm::ConstBytes> sources(tokens.begin(), tokens.end());
  std::vector<sm::Bytes> targets(pools.begin(), pools.end());
  must_fail(batch.run(sources, targets), sm::ErrorCode::kInvalidArgument, {"call with_pages"});

  const sm::BatchPlan request = batch.with_pages({{}, {2, 0}, 3}).value();
  must_fail(request.run(sources, {targets[0]}), sm::ErrorCode::kBufferMismatch,
            {"1 buffers were given for 3 target buffers of 3 tensors"});
  must_fail(request.run(sources, {targets[0], {targets[1].data(), 5}, targets[2]}),
            sm::ErrorCode::kBufferMismatch, {"tensor 1: the target has 5 bytes but needs 6"});
  CHECK(pools[0] == "......");
  request.run(sources, targets).value();
  CHECK(pools == std::vector<std::string>{"c...ab", "i...gh", "mnopqr"});

  must_fail(sm::plan_batch({layer, {layer, -1}}), sm::ErrorCode::kInvalidArgument,
            {"entry 1", "count -1"});
  must_fail(sm::plan_batch({{layer, INT64_MAX}}), sm::ErrorCode::kLimitExceeded, {"entry 0"});
  must_fail(sm::plan_batch({unpaged}).value().with_pages({}), sm::ErrorCode::kInvalidArgument,
            {"no format has paging"});
  const sm::BatchPlan empty = sm::plan_batch({}).value();
  const auto never = [](const sm::DeviceRequest&) -> sm::Result<void> {
    return sm::Error(sm::ErrorCode::kDevice, "called");
  };
  empty.run(never, never).value();
  CHECK(empty.descriptors().value().empty());
}

}  // namespace
}  // namespace test
