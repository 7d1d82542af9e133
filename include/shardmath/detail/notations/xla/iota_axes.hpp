// An iota as a list of strided axes, in which form it can be cut, fused and transposed.
#pragma once

#include <cstddef>
#include <cstdint>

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
