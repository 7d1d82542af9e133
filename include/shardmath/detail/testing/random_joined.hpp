// SPDX-License-Identifier: Apache-2.0
// Draws layouts that are joined from others, and blocks that are dealt round devices.
#pragma once

#include <cstddef>
#include <cstdint>
#include <vector>

#include "shardmath/detail/testing/draws.hpp"
#include "shardmath/layout/block_cyclic.hpp"
#include "shardmath/layout/join.hpp"
#include "shardmath/testing/random_layouts.hpp"

SHARDMATH_NAMESPACE_BEGIN
namespace testing {
namespace detail {

// For each of `count` parts that are joined along `dim` of `shape`.
inline RandomOptions options_for_parts(RandomOptions options, DimsView shape, std::size_t dim,
                                       std::int64_t count) {
  // A flat range may become a piece for each row.
  constexpr std::int64_t kMostFlatElements = 1 << 12;
  options.allow_flat_ranges =
      options.allow_flat_ranges && element_count(shape) <= kMostFlatElements;
  options.allow_non_replicas = false;
  options.max_shards /= count;
  options.notations = {Notation::kHlo,       Notation::kMesh,       Notation::kDTensor,
                       Notation::kBoxes,     Notation::kFused,      Notation::kStack,
                       Notation::kEmbedding, Notation::kBlockCyclic};
  if (dim + 1 < shape.size()) options.notations.push_back(Notation::kQuantized);
  return options;
}

inline Layout random_concatenation(Choices& choices, DimsView shape, const RandomOptions& options) {
  const std::size_t dim = choices.index(shape.size());
  const std::int64_t count = choices.integer(1, smaller<std::int64_t>(options.max_shards, 4));
  const std::vector<std::int64_t> lengths = random_partition(choices, shape[dim], count);
  choices.note(concat("concatenated along dim ", dim, " from lengths ", DimsView(lengths)));
  const RandomOptions part_options = options_for_parts(options, shape, dim, count);
  Dims part_shape = shape;
  std::vector<Layout> parts;
  for (const std::int64_t length : lengths) {
    part_shape[dim] = length;
    parts.push_back(random_layout_of(choices, part_shape, part_options));
  }
  return *concatenate(parts, to_int64(dim));
}

// A concatenation if no dim is short enough to give each of its indices a shard.
inline Layout random_stack_of_layouts(Choices& choices, DimsView shape,
                                      const RandomOptions& options) {
  std::vector<std::size_t> short_dims;
  for (std::size_t dim = 0; dim < shape.size(); ++dim) {
    if (shape[dim] >= 1 && shape[dim] <= options.max_shards) short_dims.push_back(dim);
  }
  if (short_dims.empty()) return random_concatenation(choices, shape, options);
  const std::size_t dim = short_dims[choices.index(short_dims.size())];
  choices.note(concat("stacked along dim ", dim, " from ", shape[dim], " layouts"));
  const RandomOptions part_options = options_for_parts(options, shape, dim, shape[dim]);
  Dims part_shape;
  for (std::size_t i = 0; i < shape.size(); ++i) {
    if (i != dim) part_shape.push_back(shape[i]);
  }
  std::vector<Layout> parts;
  while (to_int64(parts.size()) < shape[dim]) {
    parts.push_back(random_layout_of(choices, part_shape, part_options));
  }
  return *stack(parts, to_int64(dim));
}

inline Layout random_block_cyclic_layout(Choices& choices, DimsView shape,
                                         const RandomOptions& options) {
  BlockCyclicSharding sharding;
  sharding.device_count = choices.size(1, options.max_shards);
  const std::vector<std::int64_t> most_blocks =
      random_factors(choices, shape.size(), 3 * options.max_shards);
  for (std::size_t dim = 0; dim < shape.size(); ++dim) {
    const std::int64_t extent = larger<std::int64_t>(shape[dim], 1);
    // Blocks that do not divide the dim leave holes.
    sharding.block.push_back(options.allow_holes
                                 ? ceil_div(extent, most_blocks[dim]) + choices.pick({0, 0, 0, 1})
                                 : extent / random_divisor(choices, extent, most_blocks[dim]));
  }
  choices.note(concat("blocks of ", DimsView(sharding.block), " dealt round ",
                      sharding.device_count, " devices"));
  return *make_layout(sharding, shape);
}

}  // namespace detail
}  // namespace testing
SHARDMATH_NAMESPACE_END
