// SPDX-License-Identifier: Apache-2.0
// The generators of tiles, pages and conversions, and of the layouts that are made on request.

#include <cstddef>
#include <cstdint>
#include <set>
#include <string>
#include <utility>
#include <vector>

#include "shardmath/detail/layout/layout_data.hpp"
#include "shardmath/detail/support/errors.hpp"
#include "shardmath/detail/testing/reference_slots.hpp"
#include "shardmath/testing.hpp"
#include "support/property.hpp"

namespace {

namespace kit = sm::testing;

// From row-major to `format` and back. It loses data if two elements share a slot.
sm::Result<void> check_round_trip(kit::Choices& choices, sm::DimsView shape,
                                  const sm::BufferFormat& format,
                                  const std::vector<std::int64_t>& table = {},
                                  std::int64_t extent = 0) {
  const sm::Element element = sm::Element::bytes(2);
  const std::vector<std::byte> original =
      choices.noise(kit::reference_buffer_bytes(shape, element));
  std::vector<std::byte> formatted(kit::reference_buffer_bytes(shape, element, format));
  std::vector<std::byte> again(original.size());
  kit::reference_copy(shape, element, {}, format, original, formatted, {}, {{}, table, extent});
  kit::reference_copy(shape, element, format, {}, formatted, again, {}, {table, {}, extent});
  return kit::check_same_bytes("the round trip", again, original);
}

TEST_CASE("random tiles suit every shape that they were made for, and come in every kind") {
  std::set<std::string> seen;
  test::must_hold(300, [&](kit::Choices& choices) -> sm::Result<void> {
    kit::RandomOptions bounds;
    bounds.max_elements = 200;
    const sm::Dims first = kit::random_shape(choices, bounds);
    bounds.min_rank = bounds.max_rank = first.size();
    const sm::Dims second = kit::random_shape(choices, bounds);
    const sm::BufferFormat format = kit::random_tiled_format(choices, {first, second});
    seen.insert(std::to_string(format.tiles.size()) + " levels");
    if (format.tiles[0].size() > first.size()) seen.insert("added dims");
    if (format.tiles.back().size() > format.tiles[0].size()) seen.insert("split counts");
    if (format.tail_multiple > 1) seen.insert("tail");

    sm::BufferFormat outermost = format;
    outermost.tiles.resize(1);
    for (const sm::Dims& shape : {first, second}) {
      if (kit::reference_buffer_bytes(shape, sm::Element::bytes(1), format) !=
          kit::reference_buffer_bytes(shape, sm::Element::bytes(1), outermost)) {
        return sm::detail::invalid("a later tile does not divide");
      }
    }
    return check_round_trip(choices, second, format);
  });
  CHECK(seen == std::set<std::string>{"1 levels", "2 levels", "3 levels", "added dims",
                                      "split counts", "tail"});
}

TEST_CASE("random pages hold the tensor, and pageable layouts never cut their dim") {
  test::must_hold(200, [](kit::Choices& choices) -> sm::Result<void> {
    kit::RandomOptions bounds;
    bounds.min_rank = 1;
    bounds.max_elements = 200;
    bounds.allow_holes = bounds.allow_flat_ranges = bounds.allow_cut_overlaps = true;
    const sm::Dims shape = kit::random_shape(choices, bounds);
    const std::size_t dim = choices.index(shape.size());
    const sm::Layout layout = kit::random_pageable_layout(choices, shape, dim, bounds);
    SHARDMATH_TRY(kit::check_invariants(layout));
    for (const sm::Shard& shard : layout.shards()) {
      for (std::size_t i = 0; i < shard.piece_count(); ++i) {
        if (shard.piece(i).box.extent[dim] != shape[dim]) return sm::detail::invalid("it is cut");
      }
    }
    const sm::Paging paging = kit::random_paging(choices, dim, shape[dim]);
    const sm::BufferFormat format =
        kit::random_paged_format(choices, {shape}, sm::Element::bytes(2), paging);
    const auto table = kit::random_page_table(choices, paging, shape[dim]);
    return check_round_trip(choices, shape, format, table, shape[dim]);
  });
}

TEST_CASE("random conversions reach every pair that is built in, and no other") {
  std::set<std::pair<sm::DType, sm::DType>> seen;
  kit::Choices choices(1);
  for (int i = 0; i < 5000; ++i) {
    const sm::Conversion conversion = kit::random_conversion(choices);
    seen.emplace(conversion.source_type().value_or(sm::DType{}),
                 conversion.target_type().value_or(sm::DType{}));
  }
  CHECK(seen.size() == 6 * 6 + 10 * 10 + 2 * 16 + 1);
  for (const auto& [source, target] : seen) REQUIRE(kit::is_convertible(source, target));
}

TEST_CASE("noise without NaNs has none at any alignment") {
  using sm::DType;
  const DType type = GENERATE(DType::kF64, DType::kF32, DType::kF16, DType::kBF16, DType::kF8E4M3FN,
                              DType::kF8E5M2);
  std::vector<std::byte> noise = kit::Choices(0).noise(20000);
  const auto count_nans = [&] {
    int count = 0;
    const std::int64_t size_bits = 8 * sm::element_of(type).size();
    for (std::int64_t byte = 0; byte + 8 <= 20000; ++byte) {
      count += kit::is_nan(type, sm::detail::naive::load({noise.data(), 8 * byte, size_bits}));
    }
    return count;
  };
  REQUIRE(count_nans() > 0);
  kit::remove_nans(type, noise);
  CHECK(count_nans() == 0);
}

TEST_CASE("holes, flat ranges and cut overlaps are made only on request") {
  const bool is_requested = GENERATE(false, true);
  kit::RandomOptions options;
  options.allow_holes = options.allow_flat_ranges = options.allow_cut_overlaps = is_requested;
  std::set<std::string> seen;
  for (std::uint64_t seed = 0; seed < 200; ++seed) {
    kit::Choices choices(seed);
    const sm::Layout layout = kit::random_layout(choices, options);
    INFO(choices.description());
    kit::check_invariants(layout).value();
    if (choices.description().find("that overlap") != std::string::npos) seen.insert("overlaps");
    for (const sm::Shard& shard : layout.shards()) {
      if (shard.flat_range()) seen.insert("flat");
      if (!sm::detail::holes_of(shard).empty()) seen.insert("holes");
      if (shard.piece_count() > 1 && shard.piece(0).box == shard.piece(1).box) seen.insert("twice");
    }
  }
  CHECK(seen.size() == (is_requested ? 4U : 0U));
}

}  // namespace
