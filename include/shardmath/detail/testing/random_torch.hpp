// SPDX-License-Identifier: Apache-2.0
// Draws valid shardings and layouts in PyTorch's notations.
#pragma once

#include <cstddef>
#include <cstdint>
#include <string>
#include <vector>

#include "shardmath/detail/testing/draws.hpp"
#include "shardmath/testing/random_shardings.hpp"
#include "shardmath/torch/quantized.hpp"
#include "shardmath/torch/sharded_tensor.hpp"

SHARDMATH_NAMESPACE_BEGIN
namespace testing {
namespace detail {

// PyTorch lets a dim count from either end.
inline std::int64_t either_spelling(Choices& choices, std::size_t dim, std::size_t rank) {
  return to_int64(dim) - (choices.chance(15) ? to_int64(rank) : 0);
}

inline DTensorPlacement random_placement(Choices& choices, std::size_t rank,
                                         const RandomOptions& options) {
  if (rank == 0 || !choices.chance(80)) {
    return options.allow_non_replicas && choices.chance(50) ? DTensorPlacement::partial()
                                                            : DTensorPlacement::replicate();
  }
  const std::int64_t dim = either_spelling(choices, choices.index(rank), rank);
  if (!choices.chance(35)) return DTensorPlacement::shard(dim);
  return DTensorPlacement::strided_shard(dim, choices.integer(2, 4));
}

// Made from text, so that the note is sure to say what was made.
template <class... Arguments>
EmbeddingSharding table_from(Choices& choices, const char* kind, Arguments... arguments) {
  std::string list;
  (append_item(list, concat(arguments)), ...);
  const std::string call = concat(kind, "(", list, ")");
  choices.note(concat("embedding ", call));
  return *parse_embedding_sharding(call);
}

inline EmbeddingSharding random_row_wise(Choices& choices, std::int64_t rows, std::int64_t most) {
  const std::int64_t ranks = choices.size(1, most);
  switch (choices.integer(0, rows > 0 ? 4 : 1)) {
    case 0: {
      const std::vector<std::int64_t> sizes = random_partition(choices, rows, ranks);
      return table_from(choices, "row_wise_sizes", DimsView(sizes));
    }
    case 1: {
      const std::vector<std::int64_t> bytes = random_partition(choices, 100, ranks);
      return table_from(choices, "row_wise_memory", DimsView(bytes));
    }
    case 2:
      return table_from(choices, "row_wise", ranks);
    case 3: {
      const std::int64_t host = choices.integer(0, most / ranks - 1);
      return table_from(choices, "table_row_wise", host, ranks);
    }
    default: {
      const std::int64_t buckets = rows / random_divisor(choices, rows, most);
      return table_from(choices, "row_wise_buckets", ranks, buckets);
    }
  }
}

inline EmbeddingSharding random_column_wise(Choices& choices, DimsView shape, std::int64_t most) {
  const std::int64_t columns = shape[1];
  const std::int64_t ranks = choices.size(1, most);
  // TorchRec's blocks are multiples of 4 wide, so only given widths can cut other tables.
  const bool has_blocks = shape[0] > 0 && columns > 0 && (columns % 4 == 0 || choices.chance(20));
  const std::int64_t kind = choices.integer(0, has_blocks ? 4 : 0);
  if (kind == 0) {
    const std::vector<std::int64_t> widths = random_partition(choices, columns, ranks);
    return table_from(choices, "column_wise_sizes", DimsView(widths));
  }
  if (kind == 1) {
    std::vector<std::int64_t> owners(to_size(random_divisor(choices, columns, most)));
    for (std::int64_t& owner : owners) owner = choices.integer(0, ranks - 1);
    return table_from(choices, "column_wise", DimsView(owners));
  }
  const std::int64_t width = choices.size(ceil_div(columns, most), columns);
  if (kind == 2) {
    return table_from(choices, "column_wise_blocks", ranks, width);
  }
  if (kind == 3) {
    const std::int64_t host = choices.integer(0, most / ranks - 1);
    return table_from(choices, "table_column_wise", host, ranks, width);
  }
  const std::int64_t blocks = columns / *column_block_width(columns, width);
  const std::int64_t local_size = smaller(ranks, most / blocks);
  const std::vector<std::int64_t> hosts = choices.distinct(blocks, most / local_size);
  return table_from(choices, "grid", DimsView(hosts), local_size, width);
}

// A part that takes at most `room` indices, which is positive.
inline FusedPart random_fused_part(Choices& choices, std::int64_t world_size, std::int64_t room) {
  if (choices.chance(25)) {
    const std::int64_t heads = choices.size(1, room);
    const std::int64_t head_size = choices.size(1, room / heads);
    return {heads, head_size, false, random_partition(choices, heads, world_size)};
  }
  const bool is_shared = room >= world_size && choices.chance(65);
  const std::int64_t heads = is_shared ? world_size * choices.size(1, room / world_size)
                                       : random_divisor(choices, world_size, room);
  return {heads, choices.size(1, room / heads), !is_shared};
}

inline Layout random_stack_layout(Choices& choices, DimsView shape, const RandomOptions& options) {
  const std::size_t dim = choices.index(shape.size());
  const std::int64_t count = choices.size(1, options.max_shards);
  const bool padded = choices.chance(40);
  const std::vector<std::int64_t> lengths =
      padded ? std::vector<std::int64_t>(to_size(count), ceil_div(shape[dim], count))
             : random_partition(choices, shape[dim], count);
  std::vector<LocalShape> shards;
  std::vector<std::int64_t> ranks;
  for (const std::int64_t length : lengths) {
    shards.push_back(
        {ranks.emplace_back(choices.integer(0, count - 1)), {shape.begin(), shape.end()}});
    shards.back().shape[dim] = length;
  }
  choices.note(concat("stack along dim ", dim, " of ", padded ? "padded " : "", "lengths ",
                      DimsView(lengths), " on ranks ", DimsView(ranks)));
  return *layout_from_stack(shards,
                            {either_spelling(choices, dim, shape.size()), shape[dim], padded});
}

// `shape` is that of the bytes, scale and bias included.
inline Layout random_quantized_layout(Choices& choices, DimsView shape,
                                      const RandomOptions& options) {
  const auto random_side = [&] {
    return choices.pick({ScaleBias::kBeforeCodes, ScaleBias::kAfterCodes});
  };
  const auto side_text = [](ScaleBias side) {
    return side == ScaleBias::kBeforeCodes ? "first" : "last";
  };
  const std::int64_t bits = choices.pick({8, 4, 2});
  QuantizedOptions format;
  format.compare_scales = false;  // the buffers of a test are often noise
  format.scale_bias_bytes = 4 * choices.integer(0, smaller<std::int64_t>((shape[1] - 1) / 4, 2));
  format.host_scale_bias = random_side();
  const std::int64_t code_bytes = shape[1] - format.scale_bias_bytes;

  std::vector<std::int64_t> widths;
  if (choices.chance(65)) {
    widths = random_partition(choices, code_bytes, choices.size(1, options.max_shards));
  }
  for (std::int64_t& width : widths) width *= 8 / bits;
  const Layout table =
      *make_layout(widths.empty() ? random_row_wise(choices, shape[0], options.max_shards)
                                  : table_from(choices, "column_wise_sizes", DimsView(widths)),
                   {shape[0], code_bytes * (8 / bits)});

  std::string shards_text;
  format.shard_formats.resize(choices.chance(50) ? table.shards().size() : 1);
  for (QuantizedRowFormat& row : format.shard_formats) {
    row = {random_side(), choices.pick({1, 16})};
    append_item(shards_text, concat(side_text(row.scale_bias), "/", row.alignment_bytes));
  }
  choices.note(concat("quantized to ", bits, " bits; ", format.scale_bias_bytes,
                      " bytes of scale and bias, ", side_text(format.host_scale_bias),
                      " on the host; in shards, with the row alignment: ", shards_text));
  return *make_quantized_layout(table, bits, format);
}

}  // namespace detail

SHARDMATH_DETAIL_KIT_API DTensorSharding random_dtensor_sharding(Choices& choices, std::size_t rank,
                                                                 const RandomOptions& options) {
  DTensorSharding sharding;
  sharding.mesh_shape = detail::random_factors(choices, 1 + choices.index(3), options.max_shards);
  while (sharding.placements.size() < sharding.mesh_shape.size()) {
    sharding.placements.push_back(detail::random_placement(choices, rank, options));
  }
  sharding.mesh_ranks =
      detail::random_device_ids(choices, element_count(sharding.mesh_shape), options.max_shards);
  const DimsView ranks = sharding.mesh_ranks;
  choices.note(detail::concat("DTensor ", ::shardmath::to_string(sharding.placements), " on mesh ",
                              DimsView(sharding.mesh_shape),
                              ranks.empty() ? "" : detail::concat(" of ranks ", ranks)));
  return sharding;
}

SHARDMATH_DETAIL_KIT_API EmbeddingSharding random_embedding_sharding(Choices& choices,
                                                                     const IntegerList& shape,
                                                                     const RandomOptions& options) {
  const DimsView dims = shape;
  SHARDMATH_ASSERT(dims.size() == 2);
  if (choices.chance(88)) {
    return choices.chance(60) ? detail::random_column_wise(choices, dims, options.max_shards)
                              : detail::random_row_wise(choices, dims[0], options.max_shards);
  }
  const std::int64_t rank = choices.size(0, options.max_shards - 1);
  return choices.chance(50) ? detail::table_from(choices, "data_parallel", rank + 1)
                            : detail::table_from(choices, "table_wise", rank);
}

SHARDMATH_DETAIL_KIT_API FusedSharding random_fused_sharding(Choices& choices,
                                                             const IntegerList& shape,
                                                             const RandomOptions& options) {
  const DimsView dims = shape;
  constexpr std::size_t kMostParts = 4;
  const std::size_t dim = choices.index(dims.size());
  FusedSharding sharding;
  sharding.dim = detail::either_spelling(choices, dim, dims.size());
  sharding.world_size = choices.size(1, options.max_shards);
  std::int64_t room = dims[dim];
  while (room > 0 && sharding.parts.size() + 1 < kMostParts && choices.chance(80)) {
    const FusedPart part = detail::random_fused_part(choices, sharding.world_size, room);
    sharding.parts.push_back(part);
    room -= part.head_count * part.head_size;
  }
  // The last part takes what is left, which one repeated head always can.
  sharding.parts.push_back(room % sharding.world_size == 0 ? FusedPart{room}
                                                           : FusedPart{1, room, true});
  std::string parts;
  for (const FusedPart& part : sharding.parts) {
    detail::append_item(parts, detail::concat(part.head_count, "x", part.head_size,
                                              part.may_repeat ? " repeated" : ""));
    if (!part.heads_per_rank.empty())
      parts += detail::concat(" cut as ", DimsView(part.heads_per_rank));
  }
  choices.note(detail::concat("fused dim ", sharding.dim, " on ", sharding.world_size,
                              " ranks, heads x size: ", parts));
  return sharding;
}

}  // namespace testing
SHARDMATH_NAMESPACE_END
