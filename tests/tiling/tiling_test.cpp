// SPDX-License-Identifier: Apache-2.0
#include "shardmath/tiling.hpp"

#include <algorithm>
#include <vector>

#include "support/test.hpp"

namespace {

using Extents = std::vector<std::int64_t>;

constexpr sm::TileGrid<sm::CeilSplit, 2> kGrid({8191, 8189}, {2, 4});
static_assert(kGrid.tile_count() == 8);
static_assert(kGrid.coordinates(6) == sm::BasicDims<2>{1, 2});
static_assert(kGrid.tile_at({1, 2}) == 6);
static_assert(kGrid.box(7) == sm::Box({4096, 6144}, {4095, 2045}));
static_assert(kGrid.padded_shape() == sm::BasicDims<2>{4096, 2048});
static_assert(kGrid.padding(7) == sm::BasicDims<2>{1, 3});
static_assert(kGrid.locate({4096, 2049}).tile == 5);
static_assert(kGrid.locate({4096, 2049}).local_index == sm::BasicDims<2>{0, 1});
static_assert(sm::TileGrid<sm::CeilSplit, 0>({}, {}).tile_count() == 1);
static_assert(sm::NestedCeilSplit(10, {2, 2}).part(2) == sm::Interval{5, 3});
constexpr std::int64_t kGivenExtents[] = {4, 0, 6};
static_assert(sm::ExplicitSplit(kGivenExtents).locate(4).part == 2);
static_assert(sm::IotaOrder<2>({2, 2}, {1, 0}).device_at(1) == 2);
static_assert(sm::CeilSplit(sm::kMaxBytes, 3).part(2).extent == sm::kMaxBytes / 3 - 1);

// Also checks that the parts follow each other and that locate() agrees with them.
template <class Split>
Extents extents_of(const Split& split) {
  Extents extents;
  std::int64_t index = 0;
  for (std::int64_t i = 0; i < split.part_count(); ++i) {
    const sm::Interval part = split.part(i);
    REQUIRE(part.offset == index);
    for (std::int64_t local = 0; local < part.extent; ++local, ++index) {
      REQUIRE(split.locate(index).part == i);
      REQUIRE(split.locate(index).local_index == local);
    }
    extents.push_back(part.extent);
  }
  REQUIRE(index == split.size());
  REQUIRE(split.padded_extent() == *std::max_element(extents.begin(), extents.end()));
  return extents;
}

}  // namespace

TEST_CASE("each split rule cuts as its framework does") {
  CHECK(extents_of(sm::CeilSplit(10, 4)) == Extents{3, 3, 3, 1});
  CHECK(extents_of(sm::CeilSplit(5, 4)) == Extents{2, 2, 1, 0});
  CHECK(extents_of(sm::CeilSplit(0, 2)) == Extents{0, 0});
  CHECK(extents_of(sm::BalancedSplit(10, 4)) == Extents{3, 3, 2, 2});
  CHECK(extents_of(sm::BalancedSplit(2, 4)) == Extents{1, 1, 0, 0});
  CHECK(extents_of(sm::NestedCeilSplit(10, {2, 2})) == Extents{3, 2, 3, 2});
  CHECK(extents_of(sm::NestedCeilSplit(5, {2, 2})) == Extents{2, 1, 1, 1});
  CHECK(extents_of(sm::NestedCeilSplit(2, {2, 2})) == Extents{1, 0, 1, 0});
  CHECK(extents_of(sm::ExplicitSplit(Extents{0, 4, 0, 6})) == Extents{0, 4, 0, 6});
}

TEST_CASE("split rules agree with dealing the indices out one by one") {
  for (std::int64_t size = 0; size <= 30; ++size) {
    for (std::size_t count = 1; count <= 9; ++count) {
      Extents round_robin(count);
      for (std::size_t i = 0; i < static_cast<std::size_t>(size); ++i) ++round_robin[i % count];
      Extents greedy(count);
      for (std::size_t i = 0, part = 0; i < static_cast<std::size_t>(size); ++i) {
        if (++greedy[part] == round_robin[0]) ++part;
      }
      const auto parts = static_cast<std::int64_t>(count);
      REQUIRE(extents_of(sm::BalancedSplit(size, parts)) == round_robin);
      REQUIRE(extents_of(sm::CeilSplit(size, parts)) == greedy);
      REQUIRE(extents_of(sm::NestedCeilSplit(size, {1, parts})) == greedy);
      REQUIRE(extents_of(sm::NestedCeilSplit(size, {2, parts, 3})).size() == count * 6);
    }
  }
}

TEST_CASE("padding can leave whole tiles with no data") {
  const Extents shape = {1, 2};
  const sm::TileGrid<sm::CeilSplit> grid(shape, {1, 4});
  CHECK(grid.box(1) == sm::Box({0, 1}, {1, 1}));
  CHECK(grid.box(2) == sm::Box({0, 2}, {1, 0}));
  CHECK(grid.box(3).empty());
  CHECK(grid.padding(3) == sm::Dims{0, 1});
}

TEST_CASE("a grid takes any rule") {
  const sm::TileGrid<sm::NestedCeilSplit, 2> grid(
      {sm::NestedCeilSplit(10, {2, 2}), sm::NestedCeilSplit(3, {2})});
  CHECK(grid.tiles_per_dim() == sm::BasicDims<2>{4, 2});
  CHECK(grid.box(grid.locate({7, 2}).tile) == sm::Box({5, 2}, {3, 1}));
}

TEST_CASE("an iota order equals the transposed array, in both directions") {
  const Extents dims = {2, 3, 4};
  std::vector<std::size_t> axes = {0, 1, 2};
  do {
    const sm::IotaOrder<> order(dims, Extents(axes.begin(), axes.end()));
    std::int64_t position = 0;
    Extents at(3);
    for (at[axes[0]] = 0; at[axes[0]] < dims[axes[0]]; ++at[axes[0]]) {
      for (at[axes[1]] = 0; at[axes[1]] < dims[axes[1]]; ++at[axes[1]]) {
        for (at[axes[2]] = 0; at[axes[2]] < dims[axes[2]]; ++at[axes[2]], ++position) {
          const std::int64_t device = at[0] * 12 + at[1] * 4 + at[2];
          REQUIRE(order.device_at(position) == device);
          REQUIRE(order.position_of(device) == position);
        }
      }
    }
    REQUIRE(order.size() == position);
  } while (std::next_permutation(axes.begin(), axes.end()));
}

TEST_CASE("checked arithmetic stops at 2^62") {
  using sm::detail::kOverflow;
  CHECK(sm::detail::checked_multiply(std::int64_t{1} << 31, std::int64_t{1} << 31) ==
        sm::kMaxBytes);
  CHECK(sm::detail::checked_multiply((std::int64_t{1} << 31) + 1, std::int64_t{1} << 31) ==
        kOverflow);
  CHECK(sm::detail::checked_multiply(kOverflow, 0) == kOverflow);
  CHECK(sm::detail::checked_add(sm::kMaxBytes, 0) == sm::kMaxBytes);
  CHECK(sm::detail::checked_add(sm::kMaxBytes, 1) == kOverflow);
  CHECK(sm::detail::checked_add(1, INT64_MAX) == kOverflow);
}
