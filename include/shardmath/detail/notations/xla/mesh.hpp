// SPDX-License-Identifier: Apache-2.0
// Defines the members of Mesh.
#pragma once

#include <vector>

#include "shardmath/detail/notations/xla/mesh_data.hpp"

SHARDMATH_NAMESPACE_BEGIN

SHARDMATH_DETAIL_API Result<Mesh> Mesh::make(const std::vector<MeshAxis>& axes,
                                             const IntegerList& device_ids) {
  return detail::checked_mesh(detail::axes_of(axes), device_ids);
}

SHARDMATH_DETAIL_API Result<Mesh> Mesh::with_device_ids(const IntegerList& ids) const {
  if (ids.size() == 0) {
    return detail::invalid("no ids were given for the ", device_count(),
                           " devices of a mesh; for 0..n-1, use with_ascending_ids()");
  }
  return detail::checked_mesh(detail::axes_of(axes()), ids);
}

SHARDMATH_DETAIL_API Mesh Mesh::with_ascending_ids() const {
  return detail::MeshAccess::make(detail::axes_of(axes()), {});
}

SHARDMATH_NAMESPACE_END
