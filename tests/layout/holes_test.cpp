// SPDX-License-Identifier: Apache-2.0
#include <cstddef>
#include <cstdint>
#include <string>
#include <vector>

#include "shardmath/detail/layout/find_holes.hpp"
#include "shardmath/detail/layout/layout_data.hpp"
#include "shardmath/detail/support/index_math.hpp"
#include "shardmath/detail/testing/random_cover.hpp"
#include "shardmath/draw.hpp"
#include "shardmath/testing.hpp"
#include "support/property.hpp"

namespace {

namespace kit = sm::testing;

sm::Result<sm::Layout> one_shard_of(sm::DimsView shape, const std::vector<sm::PieceSpec>& pieces,
                                    sm::DimsView buffer_shape = {}) {
  sm::ShardSpec shard;
  shard.pieces = pieces;
  shard.buffer_shape = buffer_shape;
  return sm::layout_from_boxes(shape, {shard}, {/*allow_gaps=*/true});
}

// With each box at its own offset in the buffer.
std::size_t hole_count(sm::DimsView shape, const std::vector<sm::Box>& boxes) {
  std::vector<sm::PieceSpec> pieces;
  pieces.reserve(boxes.size());
  for (const sm::Box& box : boxes) pieces.push_back({box, box.offset});
  return sm::detail::holes_of(one_shard_of(shape, pieces).value().shards()[0]).size();
}

TEST_CASE("a shard can hold one box twice, in a buffer larger than the tensor") {
  const sm::Box row({0, 0}, {1, 3});
  const sm::Layout layout = one_shard_of({1, 3}, {{row, {0, 0}}, {row, {1, 0}}}).value();
  const sm::Shard& shard = layout.shards()[0];
  CHECK(shard.box == row);
  CHECK(shard.data_shape() == sm::Dims{2, 3});
  CHECK(sm::detail::holes_of(shard).empty());
  CHECK(sm::draw_grid(layout).find("0,0") == std::string::npos);
}

TEST_CASE("what the pieces leave out of a buffer is padding") {
  const std::vector<sm::PieceSpec> pieces = {{{{0}, {3}}, {1}}, {{{3}, {2}}, {6}}};
  const sm::Layout layout = one_shard_of({5}, pieces).value();
  const sm::Shard& shard = layout.shards()[0];
  CHECK(shard.data_shape() == sm::Dims{8});
  CHECK(shard.buffer_shape == sm::Dims{8});
  REQUIRE(sm::detail::holes_of(shard).size() == 2);
  CHECK(sm::detail::holes_of(shard)[0] == sm::Box({0}, {1}));
  CHECK(sm::detail::holes_of(shard)[1] == sm::Box({4}, {2}));
  CHECK(sm::draw_grid(layout).find("| 0*") != std::string::npos);
  CHECK(sm::draw_table(layout).find("[8] padded") != std::string::npos);
  CHECK(sm::draw_svg(layout).find("padded: device 0") != std::string::npos);

  CHECK(one_shard_of({5}, pieces, {9}).value().shards()[0].data_shape() == sm::Dims{8});
  test::must_fail(one_shard_of({5}, pieces, {7}), sm::ErrorCode::kInvalidArgument, {"[8]", "[7]"});
}

TEST_CASE("buffer offsets that no buffer could have are refused") {
  const sm::Box box({0, 0}, {1, 2});
  test::must_fail(one_shard_of({1, 2}, {{box, {1}}}), sm::ErrorCode::kInvalidArgument,
                  {"buffer offset [1]", "rank 2"});
  test::must_fail(one_shard_of({1, 2}, {{box, {0, INT64_MAX}}}), sm::ErrorCode::kInvalidArgument);
  test::must_fail(one_shard_of({1, 2}, {{box, {sm::kMaxBytes / 2, 2}}}),
                  sm::ErrorCode::kLimitExceeded, {"2^62"});
}

TEST_CASE("pieces and holes tile the data shape") {
  test::must_hold(300, [](kit::Choices& choices) -> sm::Result<void> {
    const sm::Dims shape = kit::random_shape(choices);
    const auto layout = sm::layout_from_boxes(shape, kit::random_boxes_with_holes(choices, shape));
    SHARDMATH_TRY(layout);
    SHARDMATH_TRY(kit::check_invariants(*layout));

    std::vector<sm::PieceSpec> some = {{sm::detail::whole_box(shape), sm::Dims(shape)}};
    for (const sm::Box& box : kit::detail::random_cover(choices, shape, 60)) {
      if (choices.chance(60)) some.push_back({box, box.offset});
    }
    if (some.size() > 1) some.erase(some.begin());
    const auto sparse = one_shard_of(shape, some);
    SHARDMATH_TRY(sparse);
    return kit::check_invariants(*sparse, {/*allow_gaps=*/true});
  });
}

TEST_CASE("holes are about as few as the pieces") {
  constexpr std::int64_t kCount = 1000;
  std::vector<sm::Box> indented;
  std::vector<sm::Box> diagonal;
  std::vector<sm::Box> corners;
  for (std::int64_t i = 0; i < kCount; ++i) {
    indented.push_back({{i, 1}, {1, 3}});
    diagonal.push_back({{i, i, i}, {1, 1, 1}});
    corners.push_back({{2 * i, 0}, {1, 2 * i + 1}});
    corners.push_back({{0, 2 * i}, {2 * i, 1}});
  }
  CHECK(hole_count({kCount, 4}, indented) == 1);
  CHECK(hole_count({kCount, kCount, kCount}, diagonal) <= 4 * diagonal.size());
  CHECK(hole_count({2 * kCount, 2 * kCount}, corners) <= 2 * corners.size());
}

TEST_CASE("holes past a limit are not listed") {
  sm::detail::BoxList boxes(1);
  for (std::int64_t i = 0; i < 10; ++i) boxes.push_back({{2 * i + 1}, {1}});
  CHECK(sm::detail::find_holes({{0}, {20}}, boxes, 10).has_value());
  CHECK_FALSE(sm::detail::find_holes({{0}, {20}}, boxes, 9).has_value());
}

}  // namespace
