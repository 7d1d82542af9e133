// SPDX-License-Identifier: Apache-2.0
#include <cstddef>
#include <cstdint>
#include <string>
#include <vector>

#include "shardmath/detail/support/flat_boxes.hpp"
#include "shardmath/draw.hpp"
#include "shardmath/layout.hpp"
#include "shardmath/testing.hpp"
#include "support/property.hpp"

namespace {

namespace kit = sm::testing;

TEST_CASE("a gather of an empty tensor needs no buffer for a flat range that is all padding") {
  const sm::Layout layout = sm::layout_from_flat_ranges({0, 1}, {{0, {0, 0, 1}}}).value();
  const std::vector<sm::ConstBytes> none(1);
  CHECK(sm::plan_gather(layout, sm::Element::bytes(1)).value().run(none, {}).ok());
}

TEST_CASE("every stretch of a tensor is a few boxes, in order") {
  const sm::Dims shape = GENERATE(sm::Dims{}, sm::Dims{4}, sm::Dims{3, 2, 3}, sm::Dims{2, 1, 3, 1});
  const std::int64_t count = sm::element_count(shape);
  for (std::int64_t first = 0; first <= count; ++first) {
    for (std::int64_t end = first; end <= count; ++end) {
      std::int64_t next = first;
      std::size_t box_count = 0;
      sm::detail::for_each_box_between(shape, first, end, [&](sm::BoxView box) {
        ++box_count;
        for (std::int64_t i = 0; i < sm::element_count(box.extent); ++i) {
          sm::Dims index = sm::unflatten_index(i, box.extent);
          for (std::size_t dim = 0; dim < index.size(); ++dim) index[dim] += box.offset[dim];
          REQUIRE(index == sm::unflatten_index(next++, shape));
        }
      });
      REQUIRE(next == end);
      REQUIRE(box_count <= (end - first == count ? 1 : shape.empty() ? 0 : 2 * shape.size() - 1));
    }
  }
}

TEST_CASE("a flat shard holds the boxes of its range") {
  const sm::Placement cuda{3, sm::DeviceType::kCuda, 0};
  const sm::Layout layout =
      sm::layout_from_flat_ranges(
          {4, 3},
          {{0, {0, 2}}, {1, {2, 8}, cuda}, {2, {10, 2, 8}}, {3, {12, 0, 8}}, {4, {2, 8, 9}}})
          .value();
  const sm::Span<sm::Shard> shards = layout.shards();
  CHECK(shards[1].flat_range() == sm::FlatRange{2, 8, 8});
  CHECK(shards[1].placement == cuda);
  CHECK(shards[1].buffer_shape == sm::Dims{4, 3});
  CHECK(shards[1].data_shape() == sm::Dims{4, 3});
  REQUIRE(shards[1].piece_count() == 3);
  CHECK(shards[1].piece(1).box == sm::Box({1, 0}, {2, 3}));
  CHECK(shards[1].piece(1).buffer_offset == sm::Dims{1, 0});
  CHECK(shards[3].flat_range() == sm::FlatRange{12, 0, 8});
  CHECK(shards[3].piece_count() == 0);
  CHECK(shards[4].replica == 1);
  CHECK(sm::draw_table(layout).find("[8] padded from flat index 10") != std::string::npos);
  CHECK(sm::draw_grid(layout).find("* padded: devices 2,3,4\nempty: device 3") !=
        std::string::npos);
}

TEST_CASE("a flat shard of a scalar can be empty") {
  const sm::Layout layout = sm::layout_from_flat_ranges({}, {{0, {0, 1}}, {1, {1, 0}}}).value();
  CHECK(layout.shards()[0].piece_count() == 1);
  CHECK(layout.shards()[1].piece_count() == 0);
}

TEST_CASE("flat layouts compare and hash by their ranges") {
  const auto whole = [](std::int64_t padded_extent) {
    return sm::layout_from_flat_ranges({4}, {{0, {0, 4, padded_extent}}}).value();
  };
  const sm::Layout box = sm::layout_from_boxes({4}, {{0, {{0}, {4}}}}).value();
  CHECK(whole(0) == whole(4));
  CHECK(whole(0).hash() == whole(4).hash());
  CHECK(whole(4) != whole(5));
  CHECK(whole(4).hash() != whole(5).hash());
  CHECK(whole(4) != box);
  CHECK_FALSE(box.shards()[0].flat_range().has_value());
  CHECK(whole(5).with_placements({{7}}).value().shards()[0].flat_range() == sm::FlatRange{0, 4, 5});
}

TEST_CASE("bad flat ranges are refused in flat indices") {
  using sm::ErrorCode;
  const auto make = [](sm::Span<sm::FlatShardSpec> shards, bool allow_gaps = false) {
    return sm::layout_from_flat_ranges({4, 3}, shards, {allow_gaps});
  };
  test::must_fail(make({{0, {0, 7}}}), ErrorCode::kGap, {"[4,3] flattened", "[7,12)"});
  CHECK(make({{0, {0, 7}}}, /*allow_gaps=*/true).value().shards().size() == 1);
  test::must_fail(make({{0, {2, 4}}, {1, {3, 4}}}), ErrorCode::kOverlap, {"shard 1", "[3,6)"});
  test::must_fail(make({{0, {1, 12}}}), ErrorCode::kInvalidArgument, {"shard 0", "[1]", "[12]"});
  test::must_fail(make({{0, {INT64_MAX, 1}}}), ErrorCode::kInvalidArgument);
  test::must_fail(make({{0, {0, -1}}}), ErrorCode::kInvalidArgument, {"[-1]"});
  test::must_fail(make({{0, {0, 12, 11}}}), ErrorCode::kInvalidArgument, {"[12]", "[11]"});
  test::must_fail(make({{0, {0, 12, INT64_MAX}}}), ErrorCode::kLimitExceeded);
  test::must_fail(make({{-2, {0, 12}}}), ErrorCode::kInvalidArgument, {"-2"});
  test::must_fail(sm::layout_from_flat_ranges({-4}, {}), ErrorCode::kInvalidArgument, {"-4"});
}

TEST_CASE("flat layouts keep the invariants") {
  test::must_hold(300, [](kit::Choices& choices) -> sm::Result<void> {
    const sm::Dims shape = kit::random_shape(choices);
    const auto layout = sm::layout_from_flat_ranges(shape, kit::random_flat_ranges(choices, shape));
    SHARDMATH_TRY(layout);
    return kit::check_invariants(*layout);
  });
}

}  // namespace
