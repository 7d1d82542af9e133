// The layout of an embedding table, in TorchRec's shard order.
#pragma once

#include <cstddef>
#include <cstdint>
#include <utility>
#include <vector>

#include "shardmath/detail/layout/layout_builder.hpp"
#include "shardmath/detail/notations/torch/embedding_cut.hpp"

SHARDMATH_NAMESPACE_BEGIN

struct EmbeddingOptions {
  // One rank for each shard, in place of the sharding's own, as TorchRec's planner assigns them.
  std::vector<std::int64_t> ranks;
  // Gives rank r the placement "rank:r/<type>", with the index r % local_size on CUDA, MTIA and
  // TPU. A local_size of 0 means one host. Devices that the sharding's text names come first. For
  // other mixed devices, see Layout::with_placements.
  DeviceType device_type = DeviceType::kUnspecified;
  std::int64_t local_size = 0;
};

namespace detail {

inline Result<void> check_table_shape(DimsView shape) {
  SHARDMATH_TRY(check_shape(shape));
  if (shape.size() == 2) return {};
  return invalid("an embedding table has rows and columns, but the shape is ", shape);
}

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
    if (recipe_.columns == EmbeddingRecipe::Columns::kWhole)
      return indexed_placement(rank, type, rank);
    ++counted_;
    return indexed_placement(index, type, index);
  }

 private:
  const EmbeddingRecipe& recipe_;
  std::size_t shard_ = 0;
  std::int64_t counted_ = 0;  // the earlier shards that took a device index
};

}  // namespace detail

// `shape` is {rows, columns}. Each shard's `device` is its entry in TorchRec's list of ranks.
inline Result<Layout> make_layout(const EmbeddingSharding& sharding, DimsView shape,
                                  const EmbeddingOptions& options = {}) {
  const detail::EmbeddingRecipe& recipe = detail::EmbeddingAccess::recipe(sharding);
  SHARDMATH_TRY(detail::check_table_shape(shape));
  SHARDMATH_TRY(detail::check_recipe(recipe));
  const Result<detail::TableParts> blocks = detail::cut_columns(recipe, shape[1]);
  SHARDMATH_TRY(blocks);
  const Result<detail::TableParts> row_parts = detail::cut_rows(recipe, shape[0]);
  SHARDMATH_TRY(row_parts);
  const std::size_t shard_count = blocks->size() * row_parts->size();
  SHARDMATH_TRY(detail::check_embedding_options(recipe, options, shard_count));

  detail::LayoutBuilder builder(shape);
  detail::NamedDevices named_devices(recipe);
  for (std::size_t shard = 0; shard < shard_count; ++shard) {
    const std::size_t block = shard / row_parts->size();
    const Interval rows = (*row_parts)[shard % row_parts->size()];
    const Interval columns = (*blocks)[block];
    const std::int64_t rank =
        options.ranks.empty() ? detail::default_rank(recipe, block, shard) : options.ranks[shard];
    const Result<Placement> placement = recipe.device_types.empty()
                                            ? detail::default_placement(rank, options)
                                            : named_devices.next(rank);
    SHARDMATH_TRY(placement);
    builder.add_shard(rank, *placement,
                      {{rows.offset, columns.offset}, {rows.extent, columns.extent}});
  }
  return std::move(builder).build();
}

// The ranks that the sharding names but gives no shard to, which TorchRec drops silently: the tail
// of column_wise's list, or the ranks that column blocks do not reach. An empty shard counts as a
// shard, and a rank that is listed twice may be both used and unused.
inline Result<std::vector<std::int64_t>> unused_ranks(const EmbeddingSharding& sharding,
                                                      DimsView shape) {
  const detail::EmbeddingRecipe& recipe = detail::EmbeddingAccess::recipe(sharding);
  SHARDMATH_TRY(detail::check_table_shape(shape));
  SHARDMATH_TRY(detail::check_recipe(recipe));
  const Result<detail::TableParts> blocks = detail::cut_columns(recipe, shape[1]);
  SHARDMATH_TRY(blocks);

  std::vector<std::int64_t> unused;
  if (recipe.rows != detail::EmbeddingRecipe::Rows::kWhole) return unused;
  const std::size_t named = recipe.groups.size() * detail::to_size(recipe.group_size);
  for (std::size_t shard = blocks->size(); shard < named; ++shard) {
    unused.push_back(detail::default_rank(recipe, shard, shard));
  }
  return unused;
}

SHARDMATH_NAMESPACE_END
