// SPDX-License-Identifier: Apache-2.0
// The checks that every rank makes alike of what an all-to-all is planned from.
#pragma once

#include <cstddef>
#include <cstdint>
#include <optional>

#include "shardmath/all_to_all/all_to_all.hpp"
#include "shardmath/detail/plans/reshard_data.hpp"

SHARDMATH_NAMESPACE_BEGIN

namespace detail {

SHARDMATH_DETAIL_COLD inline Error tensor_error(std::size_t tensor, const Error& error) {
  return fail(error.code(), "tensor ", tensor, ": ", error.message());
}

inline ElementOrConversion types_of(const TensorMove& tensor) {
  return tensor.conversion ? ElementOrConversion(*tensor.conversion) : tensor.element;
}

inline Element wire_element(const TensorMove& tensor) {
  return tensor.conversion ? wire_element(tensor.element, tensor.conversion->target_element())
                           : tensor.element;
}

// The bytes that a round never cuts through: a column for TorchRec, and otherwise an element.
inline std::int64_t granule_bytes(const TensorMove& tensor, WireOrder order) {
  const std::int64_t rows = order == WireOrder::kTorchRec ? tensor.source.shape()[0] : 1;
  return wire_element(tensor).bytes_for(larger<std::int64_t>(rows, 1));
}

inline Result<void> check_ranks(const Layout& layout, const char* role, std::int64_t world_size) {
  const Span<Shard> shards = layout.shards();
  for (std::size_t shard = 0; shard < shards.size(); ++shard) {
    if (shards[shard].placement.rank < world_size) continue;
    return invalid(role, " shard ", shard, " is on rank ", shards[shard].placement.rank,
                   ", but the world size is ", world_size);
  }
  return {};
}

inline Result<void> check_whole_columns(const Layout& layout, const char* role) {
  const PatchTable& patches = LayoutAccess::patches(layout);
  for (std::size_t patch = 0; patch < patches.index.boxes().size(); ++patch) {
    const BoxView box = patches.box(patch);
    if (box.empty() || box.extent[0] == layout.shape()[0]) continue;
    return fail(ErrorCode::kUnsupported, "TorchRec's wire order moves whole columns, but ", role,
                " shard ", patches.holders_of(patch)[0].shard, " holds ", box, " of shape ",
                layout.shape());
  }
  return {};
}

inline Result<void> check_torchrec_table(const TensorMove& table, const TensorMove& first) {
  const DimsView shape = table.source.shape();
  if (shape.size() != 2 || wire_element(table).is_packed()) {
    return fail(ErrorCode::kUnsupported, "TorchRec's wire order is for tables of rank 2 with ",
                "elements of whole bytes, not for shape ", shape,
                wire_element(table).is_packed() ? " with packed elements" : "");
  }
  if (shape[0] != first.source.shape()[0] || wire_element(table) != wire_element(first)) {
    return fail(ErrorCode::kUnsupported, "TorchRec's wire order counts columns of one size, but ",
                shape[0], " rows of ", wire_element(table).size(), " bytes differ from tensor 0's ",
                first.source.shape()[0], " rows of ", wire_element(first).size(), " bytes");
  }
  if (table.skip != 0) {
    return fail(ErrorCode::kUnsupported,
                "TorchRec's wire order moves whole tables, but the skip is ", table.skip);
  }
  if (granule_bytes(table, WireOrder::kTorchRec) == kOverflow) {
    return fail(ErrorCode::kLimitExceeded, "a column takes more than 2^62 bytes");
  }
  SHARDMATH_TRY(check_whole_columns(table.source, "source"));
  return check_whole_columns(table.target, "target");
}

inline Result<void> check_move(const TensorMove& tensor, const TensorMove& first,
                               std::int64_t world_size, WireOrder order) {
  const ElementOrConversion types = types_of(tensor);
  SHARDMATH_TRY(check_element(tensor.element));
  SHARDMATH_TRY(check_element(types.target_element()));
  if (types.source_element() != tensor.element) {
    return invalid("the element has ", size_bits(tensor.element),
                   " bits, but the conversion's source has ", size_bits(types.source_element()));
  }
  SHARDMATH_TRY(check_same_shape(tensor.source, tensor.target));
  SHARDMATH_TRY(check_ranks(tensor.source, "source", world_size));
  SHARDMATH_TRY(check_ranks(tensor.target, "target", world_size));
  return order == WireOrder::kTorchRec ? check_torchrec_table(tensor, first) : Result<void>();
}

inline Result<void> check_all_to_all(Span<TensorMove> tensors, std::int64_t rank,
                                     std::int64_t world_size, const AllToAllOptions& options) {
  if (rank < 0 || rank >= world_size) {
    return invalid("rank ", rank, " is not in a world of size ", world_size);
  }
  if (world_size > kMaxShards) {
    return fail(ErrorCode::kLimitExceeded, "a world of size ", world_size,
                " is more than the limit of ", kMaxShards);
  }
  if (options.max_buffer_bytes <= 0) {
    return invalid("max_buffer_bytes is ", options.max_buffer_bytes, "; it must be positive");
  }
  SHARDMATH_TRY(check_enum("WireOrder", options.wire_order, WireOrder::kTorchRec));
  SHARDMATH_TRY(make_engine(options.copy));
  for (std::size_t i = 0; i < tensors.size(); ++i) {
    const Result<void> checked = check_move(tensors[i], tensors[0], world_size, options.wire_order);
    if (!checked.ok()) return tensor_error(i, checked.error());
  }
  return {};
}

}  // namespace detail
SHARDMATH_NAMESPACE_END
