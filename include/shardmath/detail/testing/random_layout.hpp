// SPDX-License-Identifier: Apache-2.0
// Picks a notation, and lays out a random sharding in it.
#pragma once

#include <cstddef>
#include <cstdint>
#include <utility>
#include <vector>

#include "shardmath/detail/testing/random_joined.hpp"
#include "shardmath/detail/testing/random_torch.hpp"
#include "shardmath/detail/testing/support.hpp"
#include "shardmath/testing/random_layouts.hpp"
#include "shardmath/testing/random_shardings.hpp"
#include "shardmath/xla/shardy.hpp"
#include "shardmath/xla/torch_xla.hpp"

SHARDMATH_NAMESPACE_BEGIN
namespace testing {
namespace detail {

inline bool needs_table(Notation notation) {
  return notation == Notation::kEmbedding || notation == Notation::kQuantized;
}

inline bool fits_rank(Notation notation, std::size_t rank) {
  if (needs_table(notation)) return rank == 2;
  return rank > 0 || (notation != Notation::kFused && notation != Notation::kStack &&
                      notation < Notation::kConcatenated);
}

// One of the notations asked for that fits some rank in the range, or else kBoxes, which fits all.
inline Notation random_notation(Choices& choices, Span<Notation> wanted, std::size_t min_rank,
                                std::size_t max_rank) {
  const std::size_t best_rank = smaller(larger<std::size_t>(min_rank, 2), max_rank);
  const std::size_t count =
      wanted.empty() ? static_cast<std::size_t>(Notation::kBlockCyclic) + 1 : wanted.size();
  std::vector<Notation> fitting;
  for (std::size_t i = 0; i < count; ++i) {
    const Notation notation = wanted.empty() ? static_cast<Notation>(i) : wanted[i];
    if (fits_rank(notation, best_rank)) fitting.push_back(notation);
  }
  return fitting.empty() ? Notation::kBoxes : fitting[choices.index(fitting.size())];
}

// Picks a notation, and narrows the ranks in `options` to those that it fits.
inline Notation narrow_to_notation(Choices& choices, RandomOptions& options) {
  const Notation notation =
      random_notation(choices, options.notations, options.min_rank, options.max_rank);
  while (!fits_rank(notation, options.min_rank)) ++options.min_rank;
  while (!fits_rank(notation, options.max_rank)) --options.max_rank;
  return notation;
}

inline Layout random_hlo_layout(Choices& choices, Notation notation, DimsView shape,
                                const RandomOptions& options) {
  Sharding sharding = random_hlo_sharding(choices, shape.size(), options);
  std::int64_t device_count = options.max_shards;
  if (sharding.device_count() == 0) {
    device_count = choices.size(1, options.max_shards);
    choices.note(concat("on ", device_count, " devices"));
  }
  if (notation == Notation::kOpSharding) {
    choices.note("through OpSharding bytes");
    sharding = *parse_op_sharding(to_op_sharding(sharding));
  }
  Layout layout = *make_layout(sharding, shape, device_count);
  if (notation != Notation::kCpuShards) return layout;

  choices.note("from unpadded CPU shards");
  std::vector<std::vector<std::int64_t>> shard_shapes;
  for (const Shard& shard : layout.shards()) {
    shard_shapes.emplace_back(shard.box.extent.begin(), shard.box.extent.end());
  }
  CpuShardOptions unpadded;
  unpadded.global_shape.emplace(shape.begin(), shape.end());
  unpadded.padded = false;
  return *layout_from_cpu_shards(sharding, shard_shapes, device_count, unpadded);
}

// At times Q, K and V by group, if a dim has room for one.
inline Layout random_fused_layout(Choices& choices, DimsView shape, const RandomOptions& options) {
  constexpr std::int64_t kLeastHeads = 3;
  const std::size_t dim = choices.index(shape.size());
  const std::int64_t length = shape[dim];
  if (length < kLeastHeads || !choices.chance(30)) {
    return *make_layout(random_fused_sharding(choices, shape, options), shape);
  }
  GroupedQkvSharding sharding;
  sharding.dim = to_int64(dim);
  sharding.world_size = random_divisor(choices, length, options.max_shards);
  sharding.kv_heads =
      random_divisor(choices, length, smaller<std::int64_t>(length / kLeastHeads, 8));
  const std::int64_t group = length / sharding.kv_heads;
  sharding.head_size =
      random_divisor(choices, group, smaller<std::int64_t>(group / kLeastHeads, 8));
  sharding.query_heads = length / sharding.head_size - 2 * sharding.kv_heads;
  choices.note(concat("dim ", dim, " in ", sharding.kv_heads, " groups of QKV heads of size ",
                      sharding.head_size, " on ", sharding.world_size, " ranks"));
  return *make_layout(sharding, shape);
}

inline Layout random_layout_in(Choices& choices, Notation notation, DimsView shape,
                               const RandomOptions& options) {
  if (options.allow_holes && choices.chance(14)) {
    return *layout_from_boxes(shape, random_boxes_with_holes(choices, shape, options));
  }
  if (options.allow_flat_ranges && choices.chance(16)) {
    return *layout_from_flat_ranges(shape, random_flat_ranges(choices, shape, options));
  }
  if (options.allow_cut_overlaps && choices.chance(18)) {
    BoxLayoutOptions cutting;
    cutting.cut_overlaps = true;
    return *layout_from_boxes(shape, random_overlapping_boxes(choices, shape, options), cutting);
  }
  switch (notation) {
    case Notation::kHlo:
    case Notation::kOpSharding:
    case Notation::kCpuShards:
      return random_hlo_layout(choices, notation, shape, options);
    case Notation::kMesh:
      return *make_layout(random_named_sharding(choices, shape.size(), options), shape);
    case Notation::kShardy:
      return *make_layout(
          *parse_shardy_sharding(random_shardy_text(choices, shape.size(), options)), shape);
    case Notation::kDTensor:
      return *make_layout(random_dtensor_sharding(choices, shape.size(), options), shape,
                          {StridedCut::kNested, MeshOrder::kAsListed});
    case Notation::kFused:
      return random_fused_layout(choices, shape, options);
    case Notation::kStack:
      return random_stack_layout(choices, shape, options);
    case Notation::kEmbedding:
      return *make_layout(random_embedding_sharding(choices, shape, options), shape);
    case Notation::kQuantized:
      return random_quantized_layout(choices, shape, options);
    case Notation::kConcatenated:
      return random_concatenation(choices, shape, options);
    case Notation::kStackedLayouts:
      return random_stack_of_layouts(choices, shape, options);
    case Notation::kBlockCyclic:
      return random_block_cyclic_layout(choices, shape, options);
    case Notation::kBoxes:
      break;
  }
  return *layout_from_boxes(shape, random_boxes(choices, shape, options));
}

}  // namespace detail

SHARDMATH_DETAIL_KIT_API const char* to_string(Notation notation) {
  static constexpr const char* kNames[] = {
      "hlo",       "op_sharding",  "cpu_shards",      "mesh",        "shardy",
      "dtensor",   "boxes",        "fused",           "stack",       "embedding",
      "quantized", "concatenated", "stacked_layouts", "block_cyclic"};
  return detail::name_among(kNames, notation);
}

SHARDMATH_DETAIL_KIT_API Layout random_layout_of(Choices& choices, const IntegerList& shape,
                                                 const RandomOptions& options) {
  const Notation notation =
      detail::random_notation(choices, options.notations, shape.size(), shape.size());
  return detail::random_layout_in(choices, notation, shape, options);
}

SHARDMATH_DETAIL_KIT_API Layout random_layout(Choices& choices, RandomOptions options) {
  const Notation notation = detail::narrow_to_notation(choices, options);
  return detail::random_layout_in(choices, notation, random_shape(choices, options), options);
}

SHARDMATH_DETAIL_KIT_API std::pair<Layout, Layout> random_layout_pair(Choices& choices,
                                                                      RandomOptions options) {
  const Notation first = detail::narrow_to_notation(choices, options);
  const Notation second = detail::narrow_to_notation(choices, options);
  const Dims shape = random_shape(choices, options);
  Layout source = detail::random_layout_in(choices, first, shape, options);
  choices.note("to");
  return {std::move(source), detail::random_layout_in(choices, second, shape, options)};
}

}  // namespace testing
SHARDMATH_NAMESPACE_END
