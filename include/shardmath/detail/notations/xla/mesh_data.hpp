// SPDX-License-Identifier: Apache-2.0
// What a Mesh holds, and how the rest of the library makes one.
#pragma once

#include <cstddef>
#include <cstdint>
#include <string>
#include <utility>

#include "shardmath/detail/notations/xla/mesh_axes.hpp"
#include "shardmath/detail/support/object_vector.hpp"
#include "shardmath/detail/support/vector.hpp"
#include "shardmath/xla/mesh.hpp"

SHARDMATH_NAMESPACE_BEGIN
namespace detail {

// What a mesh's views point into.
struct MeshData {
  ObjectVector<MeshAxis> axes;
  Vector<std::int64_t> device_ids;
};

struct MeshAccess {
  // For axes and ids that pass MeshAxes::check.
  static Mesh make(const MeshAxes& axes, Span<std::int64_t> device_ids) {
    auto data = Shared<MeshData>::make();
    data->axes.reserve(axes.sizes.size());
    for (std::size_t i = 0; i < axes.sizes.size(); ++i) {
      data->axes.emplace_back(MeshAxis{std::string(axes.names[i]), axes.sizes[i]});
    }
    data->device_ids.assign(device_ids.begin(), device_ids.end());
    Mesh mesh;
    mesh.axes_ = data->axes;
    mesh.device_ids_ = data->device_ids;
    mesh.device_count_ = element_count(axes.sizes);
    mesh.data_ = std::move(data);
    return mesh;
  }

  static void hide_device_ids(Mesh& mesh) { mesh.hides_device_ids_ = true; }
};

inline MeshAxes axes_of(Span<MeshAxis> owned) {
  MeshAxes axes;
  for (const MeshAxis& axis : owned) axes.add(axis.name, axis.size);
  return axes;
}

inline Result<Mesh> checked_mesh(const MeshAxes& axes, Span<std::int64_t> device_ids) {
  SHARDMATH_TRY(axes.check(device_ids));
  return MeshAccess::make(axes, device_ids);
}

}  // namespace detail
SHARDMATH_NAMESPACE_END
