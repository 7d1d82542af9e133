// What an all-to-all is planned from, and the checks that every rank makes of it alike.
#pragma once

#include <cstddef>
#include <cstdint>
#include <optional>

#include "shardmath/detail/planners/reshard.hpp"

SHARDMATH_NAMESPACE_BEGIN

// One tensor of an all-to-all. Usually `{old_layout, new_layout, element}` is all it takes.
struct TensorMove {
  Layout source;
  Layout target;
  Element element;
  // These three are a rank's own business: they do not change what travels.
  ShardFormats source_formats = {};
  ShardFormats target_formats = {};
  Padding padding = {};
  // With it, `element` is the source's. The narrower type travels, or the source's if they are as
  // wide.
  std::optional<Conversion> conversion = {};
};

enum class WireOrder {
  // Each transfer is row-major, and counts are in bytes. What stays on a rank is not in the
  // buffers.
  kRowMajor,
  // TorchRec's: each transfer is column-major, counts are in columns, and what stays on a rank is
  // sent to that rank. For table-wise and column-wise tables of one height and element size.
  kTorchRec,
};

struct AllToAllOptions {
  // No rank's send buffer or receive buffer is larger. The default is the most that an int counts.
  std::int64_t max_buffer_bytes = INT32_MAX;
  WireOrder wire_order = WireOrder::kRowMajor;
  CopyOptions copy;

  friend bool operator==(const AllToAllOptions& a, const AllToAllOptions& b) {
    return a.max_buffer_bytes == b.max_buffer_bytes && a.wire_order == b.wire_order &&
           a.copy == b.copy;
  }
  friend bool operator!=(const AllToAllOptions& a, const AllToAllOptions& b) { return !(a == b); }
};

namespace detail {

SHARDMATH_DETAIL_COLD inline Error tensor_error(std::size_t tensor, const Error& error) {
  return fail(error.code(), "tensor ", tensor, ": ", error.message());
}

inline Types types_of(const TensorMove& tensor) {
  return tensor.conversion ? Types(*tensor.conversion) : Types(tensor.element);
}

inline Element wire_element(const TensorMove& tensor) {
  return wire_element(tensor.element, types_of(tensor).target);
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
  if (granule_bytes(table, WireOrder::kTorchRec) == kOverflow) {
    return fail(ErrorCode::kLimitExceeded, "a column takes more than 2^62 bytes");
  }
  SHARDMATH_DETAIL_TRY(check_whole_columns(table.source, "source"));
  return check_whole_columns(table.target, "target");
}

inline Result<void> check_move(const TensorMove& tensor, const TensorMove& first,
                               std::int64_t world_size, WireOrder order) {
  const Types types = types_of(tensor);
  SHARDMATH_DETAIL_TRY(check_element(tensor.element));
  SHARDMATH_DETAIL_TRY(check_element(types.target));
  if (types.source != tensor.element) {
    return invalid("the element has ", size_bits(tensor.element),
                   " bits, but the conversion's source has ", size_bits(types.source));
  }
  for (const ShardFormats* formats : {&tensor.source_formats, &tensor.target_formats}) {
    if (formats->formats.empty() || !formats->formats[0].paging) continue;
    return fail(ErrorCode::kUnsupported,
                "an all-to-all takes no paged buffers: use a reshard's descriptors()");
  }
  SHARDMATH_DETAIL_TRY(check_same_shape(tensor.source, tensor.target));
  SHARDMATH_DETAIL_TRY(check_ranks(tensor.source, "source", world_size));
  SHARDMATH_DETAIL_TRY(check_ranks(tensor.target, "target", world_size));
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
  SHARDMATH_DETAIL_TRY(check_enum("WireOrder", options.wire_order, WireOrder::kTorchRec));
  Engine engine;
  SHARDMATH_DETAIL_TRY(make_engine(options.copy, engine));
  for (std::size_t i = 0; i < tensors.size(); ++i) {
    const Result<void> checked = check_move(tensors[i], tensors[0], world_size, options.wire_order);
    if (!checked.ok()) return tensor_error(i, checked.error());
  }
  return {};
}

}  // namespace detail
SHARDMATH_NAMESPACE_END

template <>
struct std::hash<shardmath::AllToAllOptions> {
  std::size_t operator()(const shardmath::AllToAllOptions& options) const {
    shardmath::detail::Hasher hasher;
    shardmath::detail::add_to_hash(hasher, options.copy);
    return hasher.add(options.max_buffer_bytes).add(options.wire_order).value();
  }
};
