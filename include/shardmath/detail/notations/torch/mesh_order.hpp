// SPDX-License-Identifier: Apache-2.0
// Which chunk each rank of a DTensor's mesh gets, where the mesh's ranks do not ascend.
#pragma once

#include <cstddef>
#include <cstdint>

#include "shardmath/detail/notations/torch/arguments.hpp"
#include "shardmath/detail/support/vector.hpp"

SHARDMATH_NAMESPACE_BEGIN
namespace detail {

// If so, the two orders are the same. No ranks stand for 0, 1, 2...
inline bool ascend_along_each_dim(DimsView mesh, Span<std::int64_t> ranks) {
  std::size_t block = ranks.size();
  for (const std::int64_t size : mesh) {
    const std::size_t stride = block / to_size(size);
    for (std::size_t first = 0; first < ranks.size(); first += block) {
      for (std::size_t i = first + stride; i < first + block; ++i) {
        if (ranks[i] < ranks[i - stride]) return false;
      }
    }
    block = stride;
  }
  return true;
}

// One step of distribute_tensor: in each process group along `mesh_dim`, the lowest rank deals out
// what it holds, in chunks if `is_cut` and else as copies. For each position of the mesh, `held` is
// the position whose chunks it has; the coordinates from `mesh_dim` on are still 0.
inline void deal_in_groups(DimsView mesh, Span<std::int64_t> ranks, std::size_t mesh_dim,
                           bool is_cut, std::int64_t* held) {
  const std::size_t size = to_size(mesh[mesh_dim]);
  const std::size_t stride =
      to_size(element_count(mesh.subspan(mesh_dim + 1, mesh.size() - mesh_dim - 1)));
  Vector<std::int64_t> group(size);
  for (std::size_t line = 0; line < ranks.size() / size; ++line) {
    const std::size_t first = line / stride * stride * size + line % stride;
    for (std::size_t i = 0; i < size; ++i) group[i] = ranks[first + i * stride];
    const Vector<RankSlot> sorted = in_rank_order(group);
    const std::int64_t dealt = held[first + sorted[0].position * stride];
    for (std::size_t turn = 0; turn < size; ++turn) {
      held[first + sorted[turn].position * stride] = dealt + (is_cut ? to_int64(turn * stride) : 0);
    }
  }
}

}  // namespace detail
SHARDMATH_NAMESPACE_END
