// SPDX-License-Identifier: Apache-2.0
#include <cstddef>
#include <cstdint>
#include <string>
#include <unordered_set>
#include <vector>

#include "reshard/cases.hpp"
#include "support/byte_runs.hpp"

namespace test {
namespace {

ByteRuns nth_runs(const sm::ReshardPlan& plan, std::size_t transfer) {
  return runs_of(plan, plan.transfers()[transfer]);
}

TEST_CASE("a plan lists its transfers by target, and prints them") {
  const sm::ReshardPlan plan =
      sm::plan_reshard(grid(2, 1, {4, 6}), grid(1, 2, {4, 6}), kFloat).value();
  REQUIRE(plan.transfers().size() == 4);
  auto next = plan.transfers().begin();
  CHECK((*next++).source_shard == 0);
  const sm::Transfer transfer = *next;
  CHECK(transfer.source_shard == 1);
  CHECK(transfer.target_shard == 0);
  CHECK(to_string(transfer.box) == "[2,4)x[0,3)");
  CHECK(to_string(transfer.source_offset) == "[0,0]");
  CHECK(to_string(transfer.target_offset) == "[2,0]");
  CHECK(plan.source_bytes(1) == 48);
  CHECK(plan.target_bytes(0) == 48);

  const std::string text = to_string(plan);
  CHECK(text.rfind("reshard: 4 transfers of 4-byte elements", 0) == 0);
  CHECK(text.substr(text.find('\n') + 1) ==
        "  [0,2)x[0,3) from source shard 0 (device 0) to target shard 0 (device 0)\n"
        "  [2,4)x[0,3) from source shard 1 (device 1) to target shard 0 (device 0)\n"
        "  [0,2)x[3,6) from source shard 0 (device 0) to target shard 1 (device 1)\n"
        "  [2,4)x[3,6) from source shard 1 (device 1) to target shard 1 (device 1)\n"
        "  rank 0 sends 24 bytes, receives 24 and keeps 24\n"
        "  rank 1 sends 24 bytes, receives 24 and keeps 24\n");
}

TEST_CASE("one rank's part lists what it sends last, and runs without the others' targets") {
  const sm::ReshardPlan plan =
      sm::plan_reshard(grid(2, 1, {2, 2}), grid(1, 2, {2, 2}), kByte, part_of(1)).value();
  const std::string text = to_string(plan);
  CHECK(text.substr(text.find('\n') + 1) ==
        "  [0,1)x[1,2) from source shard 0 (device 0) to target shard 1 (device 1)\n"
        "  [1,2)x[1,2) from source shard 1 (device 1) to target shard 1 (device 1)\n"
        "  to send: [1,2)x[0,1) from source shard 1 (device 1) to target shard 0 (device 0)\n"
        "  rank 1 sends 1 bytes, receives 1 and keeps 1\n");
  std::string column = "??";
  plan.run({{"ab", 2}, {"cd", 2}}, {sm::Bytes(), column}).value();
  CHECK(column == "bd");

  const sm::ReshardPlan idle =
      sm::plan_reshard(grid(2, 1, {2, 2}), grid(1, 2, {2, 2}), kByte, part_of(7)).value();
  CHECK(idle.transfers().empty());
  CHECK(idle.traffic() == sm::Span<sm::RankTraffic>{sm::RankTraffic{7, 0, 0, 0}});
}

TEST_CASE("a transfer's runs are merged as far as both buffers allow") {
  const sm::Layout rows = grid(2, 1, {4, 6});
  CHECK(nth_runs(sm::plan_reshard(rows, grid(1, 1, {4, 6}), kFloat).value(), 1) ==
        ByteRuns{{0, 48, 48}});
  CHECK(nth_runs(sm::plan_reshard(rows, grid(1, 2, {4, 6}), kFloat).value(), 3) ==
        ByteRuns{{12, 24, 12}, {36, 36, 12}});

  const sm::Layout heads = hlo("{devices=[1,1,2,1]<=[2]}", {2, 3, 4, 5}, 2);
  const ByteRuns merged =
      nth_runs(sm::plan_reshard(heads, hlo("{replicated}", {2, 3, 4, 5}, 1), kByte).value(), 1);
  REQUIRE(merged.size() == 6);
  CHECK(merged[5] == ByteRun{50, 110, 10});

  // However many there are, none is stored.
  const std::int64_t many = std::int64_t{1} << 30;
  const sm::ReshardPlan huge =
      sm::plan_reshard(grid(1, 1, {many, 64}), grid(1, 2, {many, 64}), kFloat).value();
  const sm::Descriptors runs = huge.descriptors(huge.transfers()[1]).value();
  REQUIRE(runs.size() == 1);
  CHECK((runs[0].count == many && runs[0].size_bytes == 128 && runs[0].source_offset_bytes == 128));
  CHECK((runs[0].source_stride_bytes == 256 && runs[0].target_stride_bytes == 128));
}

TEST_CASE("packed elements have descriptors only where they move as whole bytes") {
  const sm::Element int4 = sm::Element::bits(4);
  CHECK(nth_runs(sm::plan_reshard(grid(1, 1, {2, 8}), grid(1, 2, {2, 8}), int4).value(), 1) ==
        ByteRuns{{2, 0, 2}, {6, 2, 2}});
  const sm::ReshardPlan odd =
      sm::plan_reshard(grid(1, 1, {1, 6}), grid(1, 2, {1, 6}), int4).value();
  must_fail(odd.descriptors(odd.transfers()[1]), sm::ErrorCode::kUnsupported,
            {"4-bit elements of target shard 1", "whole bytes"});
}

TEST_CASE("target padding is filled, also in a shard with no data") {
  const sm::Layout source = grid(1, 2, {1, 5});
  const sm::Layout target = grid(1, 4, {1, 5});
  const auto reshard = [&](const sm::Padding& padding) {
    sm::ReshardOptions options;
    options.padding = padding;
    std::string all = "????????";
    sm::plan_reshard(source, target, kByte, options)
        .value()
        .run({{"abc", 3}, {"de!", 3}}, {{&all[0], 2}, {&all[2], 2}, {&all[4], 2}, {&all[6], 2}})
        .value();
    return all;
  };
  CHECK(reshard(sm::Padding::zero()) == std::string("abcde\0\0\0", 8));
  CHECK(reshard(sm::Padding::of('_')) == "abcde___");
  CHECK(reshard(sm::Padding::keep()) == "abcde???");
}

TEST_CASE("a gap in the source is named, if a target needs it") {
  const sm::BoxLayoutOptions with_gaps{true};
  const sm::Layout source =
      sm::layout_from_boxes({8, 4}, {{0, {{0, 0}, {4, 4}}}, {1, {{4, 0}, {4, 3}}}}, with_gaps)
          .value();
  const sm::Layout rows = grid(2, 1, {8, 4});
  must_fail(sm::plan_reshard(source, rows, kByte), sm::ErrorCode::kGap,
            {"target shard 1 (device 1)", "no source shard holds [4,8)x[3,4)", "4 of 16 elements"});
  must_fail(sm::plan_reshard(source, rows, kByte, part_of(1)), sm::ErrorCode::kGap,
            {"[4,8)x[3,4)"});
  CHECK(sm::plan_reshard(source, rows, kByte, part_of(0)).ok());
  CHECK(sm::plan_reshard(source, source, kByte).ok());
}

TEST_CASE("bad arguments are refused") {
  using Code = sm::ErrorCode;
  const sm::Layout rows = grid(2, 1, {4, 6});
  must_fail(sm::plan_reshard(rows, grid(2, 1, {6, 4}), kByte), Code::kInvalidArgument,
            {"[4,6]", "[6,4]"});
  must_fail(sm::plan_reshard(rows, hlo("{replicated}", {24}, 1), kByte), Code::kInvalidArgument,
            {"[4,6]", "[24]"});
  must_fail(sm::plan_reshard(rows, rows, sm::Element::bits(3)), Code::kInvalidArgument, {"3 bits"});
  must_fail(sm::plan_reshard(rows, rows, kByte, part_of(-1)), Code::kInvalidArgument, {"rank -1"});
  const sm::Layout sums =
      sm::layout_from_boxes({4, 6}, {{0, {{0, 0}, {4, 6}}}}, {false, sm::ShardValues::kPartialSums})
          .value();
  must_fail(sm::plan_reshard(sums, rows, kByte), Code::kUnsupported, {"source", "partial sums"});
  must_fail(sm::plan_reshard(rows, sums, kByte), Code::kUnsupported, {"target", "partial sums"});

  sm::ReshardOptions options;
  options.target.formats = {{}, {{}, {0, 0}}};
  const sm::Layout columns = grid(1, 2, {4, 6});
  must_fail(sm::plan_reshard(rows, columns, kByte, options), Code::kInvalidArgument,
            {"target shard 1", "[0,0]"});
  options.rank = 0;
  const sm::ReshardPlan part = sm::plan_reshard(rows, columns, kByte, options).value();
  CHECK(part.target_bytes(1) == 0);
  must_fail(part.descriptors(part.transfers()[2]), Code::kInvalidArgument, {"target shard 1"});
}

TEST_CASE("a short or missing buffer is refused with nothing written") {
  Random random(0);
  const sm::TensorMove move{grid(2, 1, {4, 6}), grid(1, 2, {4, 6}), kFloat};
  const sm::ReshardPlan plan = sm::plan_reshard(move.source, move.target, move.element).value();
  const ReshardBuffers buffers(move, random);
  must_fail(plan.run({buffers.sources[0], {buffers.sources[1].data(), 47}}, buffers.targets),
            sm::ErrorCode::kBufferMismatch, {"source shard 1", "47", "48"});
  must_fail(plan.run(buffers.sources, {buffers.targets[0], {buffers.targets[1].data(), 47}}),
            sm::ErrorCode::kBufferMismatch, {"target shard 1", "47", "48"});
  must_fail(plan.run(buffers.sources, {buffers.targets[0]}), sm::ErrorCode::kBufferMismatch,
            {"1 buffers", "2 target shards"});
  buffers.verify_untouched();
}

TEST_CASE("a plan past the limits is refused, while one rank's part of it is not") {
  const sm::Layout rows = grid(4096, 1, {4096, 4096});
  const sm::Layout columns = grid(1, 4096, {4096, 4096});
  must_fail(sm::plan_reshard(rows, columns, kByte), sm::ErrorCode::kLimitExceeded,
            {"4096 shards to 4096", "4194304 transfers", "each rank's part"});
  const sm::ReshardPlan part = sm::plan_reshard(rows, columns, kByte, part_of(77)).value();
  CHECK(part.transfers().size() == 8191);
  CHECK(part.traffic()[0] == sm::RankTraffic{77, 4095, 4095, 1});

  const sm::Dims vast = {std::int64_t{1} << 61};
  must_fail(sm::plan_reshard(hlo("{replicated}", vast, 1), hlo("{replicated}", vast, 4), kByte),
            sm::ErrorCode::kLimitExceeded, {"rank 0", "2^62"});
}

TEST_CASE("a list of transfers that is too long to store unseen is complete") {
  const sm::ReshardPlan to_one =
      sm::plan_reshard(grid(257, 1, {257, 257}),
                       on_ranks(grid(1, 257, {257, 257}), Integers(257, 300)), kByte, part_of(300))
          .value();
  CHECK(to_one.traffic()[0].received_bytes == 257 * 257);

  const sm::ReshardPlan plan =
      sm::plan_reshard(on_ranks(grid(513, 1, {513, 513}), Integers(513, 0)),
                       grid(1, 513, {513, 513}), kByte, part_of(0))
          .value();
  REQUIRE(plan.transfers().size() == 513 * 513);
  CHECK(to_string(plan.transfers()[513 * 513 - 1].box) == "[512,513)x[512,513)");
}

TEST_CASE("long and short runs are resharded by every kernel, and on several threads") {
  Random random(1);
  for (const sm::CopyOptions& copy : all_copy_options()) {
    for (const std::int64_t width : {8, 67, 1030}) {
      const sm::Dims shape = {9000 / width, width};
      check_reshard({grid(3, 1, shape), grid(1, 8, shape), kFloat}, random, copy);
      check_reshard({grid(1, 8, shape), grid(2, 2, shape), kFloat}, random, copy);
    }
  }
  BackwardsExecutor executor;
  check_reshard({grid(4, 1, {301, 64}), grid(1, 4, {301, 64}), sm::Element::bytes(64)}, random, {},
                {&executor});
  CHECK(executor.task_count > 1);
}

TEST_CASE("a rank's shards are found in a grid whose devices do not ascend") {
  const sm::Layout layout = sm::make_minibatch({3}, {2, 0, 1}, 3).value().local_layout;
  for (std::size_t shard = 0; shard < 3; ++shard) {
    sm::ReshardOptions options;
    options.rank = layout.shards()[shard].device;
    const auto plan = sm::plan_reshard(layout, layout, sm::Element::bytes(1), options).value();
    REQUIRE(plan.transfers().size() == 1);
    CHECK(plan.transfers()[0].target_shard == shard);
  }
}

TEST_CASE("reshard options are keys of a plan cache") {
  std::vector<sm::ReshardOptions> all(6);
  all[1].source.padded = false;
  all[2].target.padded = false;
  all[3].padding = sm::Padding::keep();
  all[4].rank = 0;
  all[5].copy.streaming = sm::Streaming::kNever;
  std::unordered_set<std::size_t> hashes;
  for (std::size_t i = 0; i < all.size(); ++i) {
    hashes.insert(std::hash<sm::ReshardOptions>()(all[i]));
    CHECK((all[i] != sm::ReshardOptions{}) == (i > 0));
  }
  CHECK(hashes.size() == all.size());
}

}  // namespace
}  // namespace test
