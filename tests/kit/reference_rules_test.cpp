// SPDX-License-Identifier: Apache-2.0
// The reference's padding, conversions and pages, written out. Targets start as kOld.

#include <cstddef>
#include <cstdint>
#include <vector>

#include "shardmath/detail/support/index_math.hpp"
#include "shardmath/testing.hpp"
#include "support/test.hpp"

namespace reference_rules {
namespace {

namespace kit = sm::testing;
using Octets = std::vector<std::uint8_t>;

constexpr std::uint8_t kOld = 0xee;
constexpr std::uint8_t kPad = 0x77;
constexpr sm::Element kByte = sm::Element::bytes(1);

sm::Layout whole(sm::DimsView shape) {
  return sm::layout_from_boxes(shape, {{0, sm::detail::whole_box(shape)}}).value();
}

sm::BufferFormat tiled(const std::vector<std::int64_t>& tile, std::int64_t tail_multiple = 1) {
  sm::BufferFormat format;
  format.tiles = {tile};
  format.tail_multiple = tail_multiple;
  return format;
}

// The shards end to end, after a scatter of one window with kPad for padding.
Octets scattered(const sm::Layout& layout, const sm::Box& window, const Octets& host,
                 const sm::ShardFormats& formats = {}, sm::Element element = kByte) {
  sm::ScatterOptions options;
  options.window = window;
  options.shards = formats;
  options.padding = sm::Padding::of(kPad);
  std::vector<Octets> shards;
  for (std::size_t i = 0; i < layout.shards().size(); ++i) {
    shards.emplace_back(kit::reference_shard_bytes(layout, element, i, formats), kOld);
  }
  kit::reference_scatter(layout, element, host,
                         std::vector<sm::Bytes>(shards.begin(), shards.end()), options);
  Octets all;
  for (const Octets& shard : shards) all.insert(all.end(), shard.begin(), shard.end());
  return all;
}

TEST_CASE("tile padding goes with the nearest element, and the tail with the last") {
  const sm::ShardFormats formats{true, {tiled({2, 2}, 10)}};
  CHECK(scattered(whole({3}), {{0}, {2}}, {1, 2}, formats) ==
        Octets{1, 2, kPad, kPad, kOld, kOld, kOld, kOld, kOld, kOld});
  CHECK(scattered(whole({3}), {{2}, {1}}, {3}, formats) ==
        Octets{kOld, kOld, kOld, kOld, 3, kPad, kPad, kPad, kPad, kPad});
}

TEST_CASE("spare bits after a packed tail are zero") {
  CHECK(scattered(whole({1}), {{0}, {1}}, {0x01}, {true, {tiled({2}, 3)}}, sm::Element::bits(4)) ==
        Octets{0x71, 0x07});
}

TEST_CASE("holes are filled by the window that holds the last element") {
  sm::ShardSpec shard;
  shard.pieces = {{{{1}, {1}}, {0}}, {{{0}, {1}}, {2}}, {{{0}, {1}}, {3}}};
  shard.buffer_shape = {5};
  const sm::Layout layout = sm::layout_from_boxes({2}, {shard}).value();
  CHECK(scattered(layout, {{0}, {1}}, {1}) == Octets{kOld, kOld, 1, 1, kPad});
  CHECK(scattered(layout, {{1}, {1}}, {2}) == Octets{2, kPad, kOld, kOld, kOld});

  Octets host(2);
  kit::reference_gather(layout, kByte, {Octets{2, 9, 1, 8, 9}}, host);
  CHECK(host == Octets{1, 2});
}

TEST_CASE("the end of a flat range goes with its last element") {
  const sm::Layout layout =
      sm::layout_from_flat_ranges({2, 2}, {{0, {0, 3, 4}}, {1, {3, 1, 2}}, {2, {4, 0, 1}}}).value();
  CHECK(scattered(layout, {{0, 0}, {2, 1}}, {1, 3}) == Octets{1, kOld, 3, kPad, kOld, kOld, kOld});
  CHECK(scattered(layout, {{0, 1}, {2, 1}}, {2, 4}) == Octets{kOld, 2, kOld, kOld, 4, kPad, kPad});
  CHECK(scattered(layout, {{0, 0}, {2, 2}}, {1, 2, 3, 4}, {/*padded=*/false, {}}) ==
        Octets{1, 2, 3, 4});
}

TEST_CASE("padding nearest to a missing element is left alone") {
  const sm::Layout first_row =
      sm::layout_from_boxes({2, 1}, {{0, {{0, 0}, {1, 1}}}}, {/*allow_gaps=*/true}).value();
  sm::GatherOptions gather;
  gather.host = tiled({2}, 5);
  Octets host(5, kOld);
  kit::reference_gather(first_row, kByte, {Octets{1}}, host, gather);
  CHECK(host == Octets{1, 0, kOld, kOld, kOld});

  sm::ReshardOptions reshard;
  reshard.target.formats = {gather.host};
  reshard.padding = sm::Padding::of(kPad);
  Octets target(5, kOld);
  reshard.rank = 1;
  kit::reference_reshard(first_row, whole({2, 1}), kByte, {Octets{1}}, {target}, reshard);
  CHECK(target == Octets(5, kOld));
  reshard.rank = 0;
  kit::reference_reshard(first_row, whole({2, 1}), kByte, {Octets{1}}, {target}, reshard);
  CHECK(target == Octets{1, kPad, kOld, kOld, kOld});
}

TEST_CASE("the reference converts, and pads in the target's type") {
  using Halves = std::vector<std::uint16_t>;
  sm::ScatterOptions options;
  options.shards.formats = {tiled({3})};
  options.padding = sm::Padding::of(std::uint16_t{0x1234});
  Halves shard(3);
  kit::reference_scatter(whole({2}), sm::Conversion{sm::DType::kF32, sm::DType::kBF16},
                         std::vector<float>{1, -2}, {shard}, options);
  CHECK(shard == Halves{0x3f80, 0xc000, 0x1234});

  std::vector<std::int16_t> wide(3);
  kit::reference_gather(whole({3}), sm::Conversion{sm::DType::kS4, sm::DType::kS16},
                        {Octets{0xf7, 0x58}}, wide);
  CHECK(wide == std::vector<std::int16_t>{7, -1, -8});

  sm::BufferFormat spread;
  spread.one_element_per_byte = true;
  Octets narrow(3, kOld);
  kit::reference_copy({3}, sm::Conversion{sm::DType::kS16, sm::DType::kS4}, {}, spread, wide,
                      narrow);
  CHECK(narrow == Octets{0x07, 0x0f, 0x08});
}

TEST_CASE("the reference moves the first indices of a paged dim, and nothing beyond them") {
  // Pages of two rows, in tiles of three rows by two columns, with a tail of one slot.
  sm::BufferFormat paged = tiled({3, 2}, 7);
  paged.paging = sm::Paging{0, 2, 2, 8};
  Octets pool(kit::reference_buffer_bytes({4, 1}, kByte, paged), kOld);
  kit::reference_copy({4, 1}, kByte, {}, paged, Octets{1, 2, 3, 4}, pool, sm::Padding::of(kPad),
                      {{}, {1, 0}, 3});
  CHECK(pool ==
        Octets{3, kPad, kOld, kOld, kOld, kOld, kOld, kOld, 1, kPad, 2, kPad, kOld, kOld, kOld});

  sm::GatherOptions options;
  options.shards.formats = {paged};
  Octets host(4, kOld);
  kit::reference_gather(whole({4, 1}), kByte, {pool}, host, options, {{1, 0}, {}, 3});
  CHECK(host == Octets{1, 2, 3, kOld});
}

TEST_CASE("pages of packed elements start on whole bytes and keep their spare bits") {
  sm::ScatterOptions options;
  options.shards.formats.emplace_back().paging = sm::Paging{0, 3, 2};
  const sm::Element nibble = sm::Element::bits(4);
  Octets pool(kit::reference_shard_bytes(whole({6}), nibble, 0, options.shards), kOld);
  kit::reference_scatter(whole({6}), nibble, Octets{0x21, 0x43, 0x65}, {pool}, options,
                         {{}, {1, 0}, 6});
  CHECK(pool == Octets{0x54, 0xe6, 0x21, 0xe3});
}

}  // namespace
}  // namespace reference_rules
