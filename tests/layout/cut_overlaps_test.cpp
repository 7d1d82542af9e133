// SPDX-License-Identifier: Apache-2.0
#include <cstddef>
#include <cstdint>
#include <vector>

#include "shardmath/detail/support/errors.hpp"
#include "shardmath/detail/support/index_math.hpp"
#include "shardmath/testing.hpp"
#include "support/memory_cap.hpp"
#include "support/property.hpp"

namespace {

namespace kit = sm::testing;

sm::Result<sm::Layout> cut_layout(sm::DimsView shape, sm::Span<sm::ShardSpec> shards) {
  sm::BoxLayoutOptions options;
  options.cut_overlaps = true;
  return sm::layout_from_boxes(shape, shards, options);
}

// Whether the shard's pieces are parts of `given`, where it has them, and make up all of it.
bool holds_in_parts(const sm::Shard& shard, const sm::PieceSpec& given) {
  std::int64_t held = 0;
  for (std::size_t i = 0; i < shard.piece_count(); ++i) {
    const sm::Piece part = shard.piece(i);
    bool is_in_place = sm::intersect(part.box, given.box) == part.box;
    for (std::size_t dim = 0; dim < part.box.rank(); ++dim) {
      is_in_place &= part.buffer_offset[dim] - part.box.offset[dim] ==
                     given.buffer_offset[dim] - given.box.offset[dim];
    }
    if (is_in_place) held += sm::element_count(part.box.extent);
  }
  return held == sm::element_count(given.box.extent);
}

TEST_CASE("what two boxes share becomes a piece of each") {
  const sm::Layout layout =
      cut_layout({3, 4}, {{0, {{0, 0}, {2, 2}}}, {1, {{1, 0}, {2, 2}}}, {2, {{0, 2}, {3, 2}}}})
          .value();
  const sm::Span<sm::Shard> shards = layout.shards();
  REQUIRE(shards[0].piece_count() == 2);
  REQUIRE(shards[1].piece_count() == 2);
  CHECK(shards[0].piece(1).box == sm::Box({1, 0}, {1, 2}));
  CHECK(shards[0].piece(1).buffer_offset == sm::Dims{1, 0});
  CHECK(shards[1].piece(0).box == sm::Box({1, 0}, {1, 2}));
  CHECK(shards[1].box == sm::Box({1, 0}, {2, 2}));
  CHECK(shards[1].buffer_shape == sm::Dims{2, 2});
  CHECK(shards[2].piece_count() == 1);
}

TEST_CASE("cutting still refuses gaps and bad boxes") {
  test::must_fail(cut_layout({5}, {{0, {{0}, {2}}}, {1, {{1}, {2}}}}), sm::ErrorCode::kGap,
                  {"[3,5)"});
  test::must_fail(cut_layout({5}, {{0, {{0}, {2}}}, {1, {{1}, {5}}}}),
                  sm::ErrorCode::kInvalidArgument, {"shard 1", "[5]"});
}

TEST_CASE("cutting leaves each element where its shard has it") {
  test::must_hold(200, [](kit::Choices& choices) -> sm::Result<void> {
    kit::RandomOptions bounds;
    bounds.max_shards = 8;
    bounds.allow_holes = true;
    const sm::Dims shape = kit::random_shape(choices, bounds);
    const auto specs = kit::random_overlapping_boxes(choices, shape, bounds);
    const auto layout = cut_layout(shape, specs);
    SHARDMATH_TRY(layout);
    for (std::size_t i = 0; i < specs.size(); ++i) {
      std::vector<sm::PieceSpec> given = specs[i].pieces;
      if (given.empty()) given.push_back({specs[i].box, sm::detail::zeros(shape.size())});
      for (const sm::PieceSpec& piece : given) {
        if (holds_in_parts(layout->shards()[i], piece)) continue;
        return sm::detail::invalid("shard ", i, " lost some of ", piece.box);
      }
    }
    return kit::check_invariants(*layout);
  });
}

TEST_CASE("cutting changes nothing where no boxes overlap in part") {
  test::for_each_seed(100, [](std::uint64_t seed) {
    kit::Choices choices(seed);
    const sm::Dims shape = kit::random_shape(choices);
    const auto specs = kit::random_boxes(choices, shape);
    REQUIRE(cut_layout(shape, specs).value() == sm::layout_from_boxes(shape, specs).value());
  });
}

TEST_CASE("blocks with halos are cut only at their neighbours' edges") {
  constexpr std::int64_t kSide = 20;
  std::vector<sm::ShardSpec> specs;
  specs.reserve(kSide * kSide);
  for (std::int64_t i = 0; i < kSide * kSide; ++i) {
    specs.push_back({i, {{i / kSide * 8, i % kSide * 8}, {10, 10}}});
  }
  const sm::Layout layout = cut_layout({kSide * 8 + 2, kSide * 8 + 2}, specs).value();
  for (const sm::Shard& shard : layout.shards()) REQUIRE(shard.piece_count() <= 9);
}

TEST_CASE("too many parts are refused before they are stored") {
  constexpr std::int64_t kCount = 4500;
  std::vector<sm::ShardSpec> nested;
  nested.reserve(kCount);
  for (std::int64_t i = 0; i < kCount; ++i) nested.push_back({i, {{i}, {2 * (kCount - i)}}});
  const test::MemoryCap cap(std::size_t{32} << 20);
  test::must_fail(cut_layout({2 * kCount}, nested), sm::ErrorCode::kLimitExceeded,
                  {"4500 boxes", "16777216"});
}

}  // namespace
