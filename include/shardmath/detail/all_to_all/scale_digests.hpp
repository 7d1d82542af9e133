// SPDX-License-Identifier: Apache-2.0
// Lets the ranks of an all-to-all compare a quantized table's scales and biases without sending
// them: each rank hashes the copies that it holds.
#pragma once

#include <cstddef>
#include <cstdint>
#include <vector>

#include "shardmath/detail/all_to_all/inputs.hpp"
#include "shardmath/detail/all_to_all/parts.hpp"
#include "shardmath/detail/plans/replica_check.hpp"

SHARDMATH_NAMESPACE_BEGIN
namespace detail {

// Some rows' scales and biases, which several column shards hold.
struct SharedScales {
  std::size_t tensor;
  Box box;
  Layout layout;
  ShardFormats formats;
  Vector<Holder> local_holders;  // those on this rank
};

// The same list on every rank.
inline std::vector<SharedScales> list_shared_scales(Span<TensorMove> tensors, std::int64_t rank) {
  std::vector<SharedScales> list;
  for (std::size_t i = 0; i < tensors.size(); ++i) {
    const Layout& layout = tensors[i].source;
    const PatchTable& patches = LayoutAccess::patches(layout);
    for (std::size_t patch = 0; patch < patches.index.boxes().size(); ++patch) {
      if (!is_compared_scale(layout, patches.box(patch))) continue;
      list.push_back({i, patches.box(patch), layout, tensors[i].source_formats, {}});
      for (const Holder holder : patches.holders_of(patch)) {
        if (rank_of(layout, holder) == rank) list.back().local_holders.push_back(holder);
      }
    }
  }
  return list;
}

// The hash of one shard's copy. It does not depend on the buffer's format.
inline Result<std::int64_t> digest_of(const SharedScales& scales, Holder holder,
                                      ConstBytes buffer) {
  const Element element = Element::bytes(1);
  Side side(scales.layout, element, Access::kRead, {"source shard"});
  SHARDMATH_TRY(side.set_formats(scales.formats.formats, scales.formats.padded));
  Addressing addressing;
  SHARDMATH_TRY(side.describe(holder.shard, addressing));
  const DimsView corner = piece_of(scales.layout, holder).buffer_offset;
  Hasher hasher;
  // A stack of tables has several dims of rows.
  const std::size_t last = corner.size() - 1;
  const DimsView rows = DimsView(scales.box.extent).subspan(0, last);
  for (std::int64_t row = 0; row < element_count(rows); ++row) {
    const Dims index = unflatten_index(row, rows);
    std::int64_t start = addressing.origin;
    for (std::size_t dim = 0; dim < last; ++dim) {
      start += addressing.offset_along(dim, corner[dim] + index[dim]);
    }
    for (std::int64_t column = 0; column < scales.box.extent[last]; ++column) {
      hasher.add(buffer.data()[start + addressing.offset_along(last, corner[last] + column)]);
    }
  }
  return to_int64(hasher.value());
}

// For each entry of `list`, the least of this rank's digests and the least of their complements.
// The least over all ranks are then each other's complements only if all the digests are equal.
inline Result<std::vector<std::int64_t>> least_digests(Span<SharedScales> list,
                                                       Span<LocalShard> local_shards,
                                                       SourceBuffers local_buffers) {
  std::vector<std::int64_t> least(2 * list.size(), INT64_MAX);
  for (std::size_t i = 0; i < list.size(); ++i) {
    for (const Holder holder : list[i].local_holders) {
      const std::size_t position = local_number(local_shards, list[i].tensor, holder.shard);
      const Result<std::int64_t> digest = digest_of(list[i], holder, local_buffers[position]);
      SHARDMATH_TRY(digest);
      least[2 * i] = smaller(least[2 * i], *digest);
      least[2 * i + 1] = smaller(least[2 * i + 1], ~*digest);
    }
  }
  return least;
}

inline Result<void> check_digests(Span<SharedScales> list, Span<std::int64_t> least) {
  for (std::size_t i = 0; i < list.size(); ++i) {
    if (least[2 * i] == ~least[2 * i + 1]) continue;
    return tensor_error(list[i].tensor, fail(ErrorCode::kReplicaMismatch, "the copies of ",
                                             list[i].box, " differ", kScalesDifferHint));
  }
  return {};
}

}  // namespace detail
SHARDMATH_NAMESPACE_END
