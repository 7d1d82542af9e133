// SPDX-License-Identifier: Apache-2.0
// The layout of an embedding table, in TorchRec's shard order.
#pragma once

#include <cstddef>
#include <cstdint>
#include <utility>
#include <vector>

#include "shardmath/detail/layout/layout_builder.hpp"
#include "shardmath/detail/notations/torch/embedding_cut.hpp"
#include "shardmath/torch/embedding.hpp"

SHARDMATH_NAMESPACE_BEGIN

namespace detail {

inline Result<void> check_embedding_options(const EmbeddingRecipe& recipe,
                                            const EmbeddingOptions& options,
                                            std::size_t shard_count) {
  if (!options.ranks.empty() && options.ranks.size() != shard_count) {
    return invalid(options.ranks.size(), " ranks were given for ", shard_count, " shards");
  }
  if (!recipe.device_types.empty() && recipe.device_types.size() != shard_count) {
    return invalid(recipe.device_types.size(), " device types were given for ", shard_count,
                   " shards; give one for each shard that is made, and see unused_ranks");
  }
  if (options.local_size < 0) return invalid("the local size is ", options.local_size);
  return {};
}

inline std::int64_t default_rank(const EmbeddingRecipe& recipe, std::size_t block,
                                 std::size_t shard) {
  const std::int64_t group = recipe.groups[recipe.has_group_per_block ? block : 0];
  return group * recipe.group_size + to_int64(shard) % recipe.group_size;
}

inline Result<Placement> indexed_placement(std::int64_t rank, DeviceType type, std::int64_t index) {
  if (index > INT32_MAX) return invalid("rank ", rank, " would have a device index past 2^31");
  return Placement{rank, type, static_cast<std::int32_t>(index)};
}

inline Result<Placement> default_placement(std::int64_t rank, const EmbeddingOptions& options) {
  const DeviceType type = options.device_type;
  if (type != DeviceType::kCuda && type != DeviceType::kMtia && type != DeviceType::kTpu) {
    return Placement{rank, type};
  }
  return indexed_placement(rank, type, options.local_size > 0 ? rank % options.local_size : rank);
}

// TorchRec's placements for the devices that a call names. Each kind numbers them its own way.
class NamedDevices {
 public:
  explicit NamedDevices(const EmbeddingRecipe& recipe) : recipe_(recipe) {}

  // For each shard in turn.
  Result<Placement> next(std::int64_t rank) {
    const DeviceType type = recipe_.device_types[shard_++];
    if (type == DeviceType::kCpu) return Placement{0, type};
    const std::int64_t index = counted_;
    if (recipe_.rows == EmbeddingRecipe::Rows::kSizes) {
      if (type == DeviceType::kCuda) ++counted_;
      return indexed_placement(rank, type, index);
    }
    if (recipe_.columns == EmbeddingRecipe::Columns::kWhole) {
      return indexed_placement(rank, type, rank);
    }
    ++counted_;
    return indexed_placement(index, type, index);
  }

 private:
  const EmbeddingRecipe& recipe_;
  std::size_t shard_ = 0;
  std::int64_t counted_ = 0;  // the earlier shards that took a device index
};

}  // namespace detail

SHARDMATH_DETAIL_API Result<Layout> make_layout(const EmbeddingSharding& sharding,
                                                const IntegerList& shape,
                                                const EmbeddingOptions& options) {
  const detail::EmbeddingRecipe& recipe = detail::EmbeddingAccess::recipe(sharding);
  SHARDMATH_TRY(detail::check_table_shape(shape));
  SHARDMATH_TRY(detail::check_recipe(recipe));
  SHARDMATH_ASSIGN_OR_RETURN(const auto blocks, detail::cut_columns(recipe, shape.data()[1]));
  SHARDMATH_ASSIGN_OR_RETURN(const auto row_parts, detail::cut_rows(recipe, shape.data()[0]));
  const std::size_t shard_count = blocks.size() * row_parts.size();
  SHARDMATH_TRY(detail::check_embedding_options(recipe, options, shard_count));

  detail::LayoutBuilder builder(shape);
  detail::NamedDevices named_devices(recipe);
  for (std::size_t shard = 0; shard < shard_count; ++shard) {
    const std::size_t block = shard / row_parts.size();
    const Interval rows = row_parts[shard % row_parts.size()];
    const Interval columns = blocks[block];
    const std::int64_t rank =
        options.ranks.empty() ? detail::default_rank(recipe, block, shard) : options.ranks[shard];
    SHARDMATH_ASSIGN_OR_RETURN(const Placement placement,
                               recipe.device_types.empty()
                                   ? detail::default_placement(rank, options)
                                   : named_devices.next(rank));
    builder.add_shard(rank, placement,
                      {{rows.offset, columns.offset}, {rows.extent, columns.extent}});
  }
  return std::move(builder).build();
}

SHARDMATH_DETAIL_API Result<std::vector<std::int64_t>> unused_ranks(
    const EmbeddingSharding& sharding, const IntegerList& shape) {
  const detail::EmbeddingRecipe& recipe = detail::EmbeddingAccess::recipe(sharding);
  SHARDMATH_TRY(detail::check_table_shape(shape));
  SHARDMATH_TRY(detail::check_recipe(recipe));
  SHARDMATH_ASSIGN_OR_RETURN(const auto blocks, detail::cut_columns(recipe, shape.data()[1]));

  if (recipe.rows != detail::EmbeddingRecipe::Rows::kWhole) return std::vector<std::int64_t>();
  const std::size_t named = recipe.groups.size() * detail::to_size(recipe.group_size);
  std::vector<std::int64_t> unused;
  for (std::size_t shard = blocks.size(); shard < named; ++shard) {
    unused.push_back(detail::default_rank(recipe, shard, shard));
  }
  return unused;
}

SHARDMATH_NAMESPACE_END
