// SPDX-License-Identifier: Apache-2.0
#include "shardmath/layout.hpp"

#include <algorithm>
#include <random>
#include <vector>

#include "support/test.hpp"

using sm::ErrorCode;
using test::must_fail;

TEST_CASE("boxes keep their order, and equal ones are replicas") {
  const sm::Layout layout =
      sm::layout_from_boxes(
          {5}, {{7, {{3}, {2}}, {3}}, {2, {{0}, {3}}}, {4, {{3}, {2}}}, {9, {{3}, {0}}}})
          .value();
  const sm::Span<sm::Shard> shards = layout.shards();
  CHECK(shards[0].device == 7);
  CHECK(shards[0].placement.rank == 7);
  CHECK(shards[0].buffer_shape == sm::Dims{3});
  CHECK(shards[1].box == sm::Box({0}, {3}));
  CHECK(shards[2].replica == 1);
  CHECK(shards[3].replica == 0);
  CHECK(shards[3].piece_count() == 0);
}

TEST_CASE("a gap or an overlap is named") {
  const std::vector<sm::ShardSpec> short_of_six = {{0, {{0}, {2}}}, {1, {{2}, {2}}}};
  must_fail(sm::layout_from_boxes({6}, short_of_six), ErrorCode::kGap, {"[4,6)"});
  CHECK(sm::bounding_shape(short_of_six).value() == sm::Dims{4});
  sm::BoxLayoutOptions options;
  options.allow_gaps = true;
  CHECK(sm::layout_from_boxes({6}, short_of_six, options).value().shape() == sm::Dims{6});

  must_fail(sm::layout_from_boxes({8, 4}, {{0, {{0, 0}, {2, 4}}}, {1, {{2, 0}, {2, 4}}}}),
            ErrorCode::kGap, {"[4,8)x[0,4)", "16 of 32"});
  must_fail(sm::layout_from_boxes({6}, {{0, {{0}, {4}}}, {1, {{3}, {3}}}}), ErrorCode::kOverlap,
            {"shard 0", "shard 1", "[3,4)"});
}

TEST_CASE("bad boxes and shapes are refused with their values") {
  const auto kInvalid = ErrorCode::kInvalidArgument;
  must_fail(sm::layout_from_boxes({4}, {{0, {{2}, {3}}}}), kInvalid, {"[2]", "[3]", "[4]"});
  must_fail(sm::layout_from_boxes({4}, {{0, {{0, 0}, {4, 1}}}}), kInvalid, {"[4,1]"});
  must_fail(sm::layout_from_boxes({4}, {{0, {{INT64_MAX}, {4}}}}), kInvalid);
  must_fail(sm::layout_from_boxes({4}, {{-3, {{0}, {4}}}}), kInvalid, {"-3"});
  must_fail(sm::layout_from_boxes({4}, {{0, {{0}, {4}}, {3}}}), kInvalid, {"[4]", "[3]"});
  must_fail(sm::layout_from_boxes({-4}, {}), kInvalid, {"-4"});
  must_fail(sm::layout_from_boxes({sm::kMaxBytes, 0, 2}, {}), ErrorCode::kLimitExceeded);
  must_fail(sm::layout_from_boxes(std::vector<std::int64_t>(17, 1), {}), ErrorCode::kLimitExceeded,
            {"17", "16"});
  must_fail(sm::bounding_shape({}), kInvalid);
  must_fail(sm::bounding_shape({{0, {{0}, {4}}}, {1, {{0, 0}, {1, 1}}}}), kInvalid, {"shard 1"});
}

TEST_CASE("a shard can hold several pieces") {
  std::vector<sm::ShardSpec> specs(2);
  specs[0].pieces = {{{{0}, {2}}, {0}}, {{{4}, {1}}, {2}}};
  specs[1].pieces = {{{{2}, {2}}, {1}}, {{{5}, {0}}, {0}}, {{{4}, {1}}, {0}}};
  const sm::Layout layout = sm::layout_from_boxes(sm::bounding_shape(specs).value(), specs).value();
  const sm::Shard& shard = layout.shards()[1];
  CHECK(shard.piece_count() == 2);
  CHECK(shard.box == sm::Box({2}, {3}));
  CHECK(shard.data_shape() == sm::Dims{3});
  CHECK(shard.piece(0).buffer_offset == sm::Dims{1});
  CHECK(shard.replica == 0);

  specs[0].pieces[1].buffer_offset = {1};
  must_fail(sm::layout_from_boxes({5}, specs), ErrorCode::kOverlap, {"shard 0", "[1,2)"});
  specs[0].pieces[1].buffer_offset = {-1};
  must_fail(sm::layout_from_boxes({5}, specs), ErrorCode::kInvalidArgument, {"[-1]"});
}

TEST_CASE("layouts compare and hash by content") {
  const auto halves = [](std::int64_t cut) {
    return sm::layout_from_boxes({4}, {{0, {{0}, {cut}}}, {1, {{cut}, {4 - cut}}}}).value();
  };
  CHECK(halves(2) == halves(2));
  CHECK(std::hash<sm::Layout>()(halves(2)) == halves(2).hash());
  CHECK(halves(2) != halves(1));
  CHECK(halves(2).hash() != halves(1).hash());

  const sm::Layout placed =
      halves(2).with_placements({{0, sm::DeviceType::kCpu}, {0, sm::DeviceType::kCuda, 1}}).value();
  CHECK(placed != halves(2));
  CHECK(sm::to_string(placed.shards()[1].placement) == "rank:0/cuda:1");
  CHECK(placed.shards()[1].box == sm::Box({2}, {2}));
  must_fail(placed.with_placements({}), ErrorCode::kInvalidArgument, {"0 placements", "2 shards"});
  must_fail(placed.with_placements({{0}, {-1}}), ErrorCode::kInvalidArgument, {"-1"});
}

TEST_CASE("a shard with no pieces and no box is named as such") {
  const std::vector<sm::ShardSpec> shards = {sm::ShardSpec(), {1, {{0}, {4}}}};
  must_fail(sm::layout_from_boxes({4}, shards), ErrorCode::kInvalidArgument,
            {"shard 0 has no pieces and no box"});
  must_fail(sm::bounding_shape(shards), ErrorCode::kInvalidArgument, {"shard 0 has no pieces"});
  CHECK(sm::layout_from_boxes({}, {sm::ShardSpec()}).ok());
}

TEST_CASE("the box index finds what comparing every box finds") {
  test::for_each_seed(100, [](std::uint64_t seed) {
    std::mt19937_64 random(seed);
    const std::size_t rank = seed % 4;
    const auto random_box = [&] {
      sm::Box box;
      for (std::size_t dim = 0; dim < rank; ++dim) {
        box.offset.push_back(static_cast<std::int64_t>(random() % 50));
        box.extent.push_back(static_cast<std::int64_t>(random() % 12));
      }
      return box;
    };
    sm::detail::BoxList boxes(rank);
    for (std::uint64_t left = random() % 700; left > 0; --left) boxes.push_back(random_box());
    const auto index = sm::detail::BoxIndex::of_any(boxes);

    const sm::Box query = random_box();
    std::vector<std::uint32_t> expected;
    for (std::uint32_t i = 0; i < boxes.size(); ++i) {
      if (!sm::intersect(boxes[i], query).empty()) expected.push_back(i);
    }
    sm::detail::Vector<std::uint32_t> found;
    index.find(query, found);
    std::sort(found.begin(), found.end());
    REQUIRE(std::vector<std::uint32_t>(found.begin(), found.end()) == expected);
  });
}
