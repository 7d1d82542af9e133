// SPDX-License-Identifier: Apache-2.0
// An iota as a list of strided axes, in which form it can be cut, fused and transposed.
#pragma once

#include <cstddef>
#include <cstdint>
#include <utility>

#include "shardmath/detail/notations/xla/device_checks.hpp"
#include "shardmath/detail/support/index_math.hpp"
#include "shardmath/detail/support/vector.hpp"

SHARDMATH_NAMESPACE_BEGIN
namespace detail {

// One axis of an iota after its transpose: each step along it adds `stride` to the device id.
struct IotaAxis {
  std::int64_t extent;
  std::int64_t stride;

  friend bool operator==(IotaAxis a, IotaAxis b) {
    return a.extent == b.extent && a.stride == b.stride;
  }
};
using IotaAxes = Vector<IotaAxis>;  // major first

// Drops the axes of extent 1 and fuses neighbours, which leaves one spelling for each order.
SHARDMATH_DETAIL_NOINLINE inline void fuse_axes(IotaAxes& axes) {
  std::size_t kept = 0;
  for (const IotaAxis axis : axes) {
    if (axis.extent == 1) continue;
    if (kept > 0 && axes[kept - 1].stride == axis.extent * axis.stride) {
      axes[kept - 1] = {axes[kept - 1].extent * axis.extent, axis.stride};
    } else {
      axes[kept++] = axis;
    }
  }
  axes.resize(kept);
}

// `permutation` names each dim once; empty means no transpose.
SHARDMATH_DETAIL_NOINLINE inline IotaAxes transposed_axes(DimsView dims, DimsView permutation) {
  IotaAxes axes(dims.size());
  for (std::size_t i = 0; i < dims.size(); ++i) {
    const std::size_t dim = permutation.empty() ? i : to_size(permutation[i]);
    axes[i] = {dims[dim], element_count(dims.subspan(dim + 1, dims.size() - dim - 1))};
  }
  return axes;
}

// Where an axis stood before the transpose. No axis may have extent 1.
inline std::size_t original_dim(const IotaAxes& axes, IotaAxis axis) {
  std::size_t dim = 0;
  for (const IotaAxis other : axes) dim += other.stride > axis.stride ? 1 : 0;
  return dim;
}

// Moves to `taken`, minor first, the axes that make up `size` positions, cutting one in two if need
// be. False if the extents do not divide that way.
SHARDMATH_DETAIL_NOINLINE inline bool take_minor_axes(IotaAxes& axes, std::int64_t size,
                                                      IotaAxes& taken) {
  while (size > 1) {
    IotaAxis& last = axes.back();
    const std::int64_t extent = smaller(last.extent, size);
    if (larger(last.extent, size) % extent != 0) return false;
    taken.push_back({extent, last.stride});
    last = {last.extent / extent, last.stride * extent};
    if (last.extent == 1) axes.pop_back();
    size /= extent;
  }
  return true;
}

// Transposes the positions, seen as a row-major grid of `dims`. False, and nothing is changed, if
// no iota gives that order.
SHARDMATH_DETAIL_COLD inline bool transpose_axes(IotaAxes& axes, DimsView dims,
                                                 DimsView permutation) {
  IotaAxes rest = axes;
  IotaAxes taken;
  std::size_t ends[kMaxGridDims + 1] = {};  // in `taken`, of each dim's axes
  for (std::size_t dim = dims.size(); dim-- > 0;) {
    if (!take_minor_axes(rest, dims[dim], taken)) return false;
    ends[dim] = taken.size();
  }
  axes.clear();
  for (const std::int64_t dim : permutation) {
    for (std::size_t i = ends[dim]; i-- > ends[dim + 1];) axes.push_back(taken[i]);
  }
  fuse_axes(axes);
  return true;
}

// Sorts by id each run of `group_size` positions. False as above.
inline bool sort_minor_axes(IotaAxes& axes, std::int64_t group_size) {
  IotaAxes rest = axes;
  IotaAxes group;
  if (!take_minor_axes(rest, group_size, group)) return false;
  const std::size_t first = rest.size();
  rest.resize(first + group.size());
  for (const IotaAxis axis : group) rest[first + original_dim(group, axis)] = axis;
  fuse_axes(rest);
  axes = std::move(rest);
  return true;
}

// An iota as XLA spells it: `<=[reshape_dims]T(permutation)`.
struct IotaSpelling {
  Vector<std::int64_t> reshape_dims;
  Vector<std::int64_t> permutation;
};

inline IotaSpelling spell_iota(const IotaAxes& axes) {
  if (axes.empty()) return {{1}, {0}};
  IotaSpelling spelling{Vector<std::int64_t>(axes.size()), {}};
  for (const IotaAxis axis : axes) {
    const std::size_t dim = original_dim(axes, axis);
    spelling.reshape_dims[dim] = axis.extent;
    spelling.permutation.push_back(to_int64(dim));
  }
  return spelling;
}

}  // namespace detail
SHARDMATH_NAMESPACE_END
