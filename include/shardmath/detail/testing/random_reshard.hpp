// SPDX-License-Identifier: Apache-2.0
// Draws a whole reshard, leaning towards the shapes and layouts in which features meet.
#pragma once

#include <cstddef>
#include <cstdint>
#include <vector>

#include "shardmath/detail/testing/random_boxes.hpp"
#include "shardmath/detail/testing/random_cover.hpp"
#include "shardmath/testing/random_buffers.hpp"
#include "shardmath/testing/random_pages.hpp"
#include "shardmath/testing/random_runs.hpp"
#include "shardmath/testing/random_shardings.hpp"

SHARDMATH_NAMESPACE_BEGIN
namespace testing {
namespace detail {

inline ElementOrConversion random_often_packed_types(Choices& choices) {
  if (!choices.chance(35)) return random_types(choices);
  const Element element = Element::bits(choices.pick({4, 2, 1}));
  choices.note(concat(element.size(), "-bit elements"));
  return element;
}

// A few rows, each far longer than the parts that a shard may take of it.
inline Dims random_long_rows(Choices& choices, const RandomOptions& options) {
  const std::size_t rank = larger(options.min_rank, choices.pick<std::size_t>({2, 3, 3}));
  Dims shape;
  std::int64_t room = options.max_elements;
  while (shape.size() + 1 < smaller(rank, options.max_rank)) {
    shape.push_back(smaller(choices.integer(2, 7), room));
    room /= shape[shape.size() - 1];
  }
  shape.push_back(choices.integer(ceil_div(room, 4), room));
  choices.note(concat("long rows, shape ", DimsView(shape)));
  return shape;
}

// Boxes that each stray a little from one narrow box, so that they overlap and leave the rest out.
inline Layout random_narrow_boxes(Choices& choices, DimsView shape, const RandomOptions& options) {
  choices.note("narrow boxes that overlap");
  Box model = whole_box(shape);
  const std::size_t last = shape.size() - 1;
  model.extent[last] = choices.integer(0, shape[last] / 2);
  model.offset[last] = choices.integer(0, shape[last] - model.extent[last]);

  std::vector<ShardSpec> shards;
  for (std::int64_t left = choices.integer(1, smaller<std::int64_t>(options.max_shards, 5));
       left > 0; --left) {
    Box box = model;
    for (std::size_t dim = 0; dim < shape.size(); ++dim) {
      const std::int64_t begin = model.offset[dim] + choices.integer(-2, 1);
      const std::int64_t end = smaller(model.end(dim) + choices.integer(-1, 2), shape[dim]);
      const std::int64_t first = smaller(larger<std::int64_t>(begin, 0), shape[dim]);
      box = narrowed(box, dim, first, larger(first, end));
    }
    shards.push_back(random_shard(choices, shape, box, box, left - 1));
  }
  BoxLayoutOptions loose;
  loose.allow_gaps = loose.cut_overlaps = true;
  return *layout_from_boxes(shape, shards, loose);
}

inline Layout random_often_flat_layout(Choices& choices, DimsView shape, RandomOptions options) {
  if (!choices.chance(50)) return random_layout_of(choices, shape, options);
  // Few ranges, so that each has whole rows as well as parts of rows.
  if (choices.chance(70)) options.max_shards = smaller<std::int64_t>(options.max_shards, 3);
  return *layout_from_flat_ranges(shape, random_flat_ranges(choices, shape, options));
}

}  // namespace detail

SHARDMATH_DETAIL_KIT_API RandomReshard random_reshard(Choices& choices, RandomOptions options) {
  options.allow_holes = options.allow_flat_ranges = options.allow_cut_overlaps = true;
  options.allow_non_replicas = false;
  const bool has_dims = options.max_rank > 0;
  const bool has_pages = has_dims && choices.chance(35);
  PagedTensor tensor;
  if (has_pages) {
    tensor = random_paged_tensor(choices, options);
  } else if (has_dims && choices.chance(70)) {
    tensor.shape = detail::random_long_rows(choices, options);
  } else {
    tensor.shape = random_shape(choices, options);
  }
  const auto random_side = [&] {
    return has_pages ? random_pageable_layout(choices, tensor.shape, tensor.dim, options)
                     : detail::random_often_flat_layout(choices, tensor.shape, options);
  };

  const Layout source = random_side();
  choices.note("to");
  const bool is_narrow = !has_pages && !tensor.shape.empty() && choices.chance(50);
  const Layout target =
      is_narrow ? detail::random_narrow_boxes(choices, tensor.shape, options) : random_side();

  RandomReshard reshard{source, target, detail::random_often_packed_types(choices), {}, {}};
  const Element target_element = reshard.types.target_element();
  choices.note("source formats:");
  reshard.options.source =
      random_pool_formats(choices, source, reshard.types.source_element(), tensor.source);
  choices.note("target formats:");
  reshard.options.target = random_pool_formats(choices, target, target_element, tensor.target);
  reshard.options.padding = random_padding(choices, target_element);
  if (has_pages) reshard.pages = random_request(choices, tensor);
  return reshard;
}

}  // namespace testing
SHARDMATH_NAMESPACE_END
