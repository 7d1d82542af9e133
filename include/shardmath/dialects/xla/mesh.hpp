// A grid of devices with named axes.
#pragma once

#include <cstdint>
#include <string>
#include <utility>
#include <vector>

#include "shardmath/dialects/xla/mesh_cut.hpp"
#include "shardmath/layout/layout.hpp"

SHARDMATH_NAMESPACE_BEGIN

struct MeshAxis {
  std::string name;
  std::int64_t size = 1;
};

class Mesh {
 public:
  // No axes, and device 0 alone.
  Mesh() = default;

  // `device_ids` fill the axes row-major. They may be any distinct ids; by default 0..n-1.
  static Result<Mesh> make(std::vector<MeshAxis> axes, Span<std::int64_t> device_ids = {});

  Span<MeshAxis> axes() const SHARDMATH_DETAIL_BORROWED { return axes_; }
  std::int64_t device_count() const { return device_count_; }
  // Empty if none were given.
  Span<std::int64_t> device_ids() const SHARDMATH_DETAIL_BORROWED { return device_ids_; }

 private:
  std::vector<MeshAxis> axes_;
  std::int64_t device_count_ = 1;
  std::vector<std::int64_t> device_ids_;
};

namespace detail {

inline MeshAxes axes_of(const Mesh& mesh) {
  MeshAxes axes;
  for (const MeshAxis& axis : mesh.axes()) axes.add(axis.name, axis.size);
  return axes;
}

// The cut's positions in the mesh, as the mesh's device ids.
inline DeviceOrder devices_of(const MeshCut& cut, const Mesh& mesh) {
  return mesh.device_ids().empty() ? cut.positions() : cut.positions().pick_from(mesh.device_ids());
}

inline ShardValues values_of(const MeshCut& cut) {
  return cut.is_unreduced() ? ShardValues::kPartialSums : ShardValues::kReplicas;
}

}  // namespace detail

inline Result<Mesh> Mesh::make(std::vector<MeshAxis> axes, Span<std::int64_t> device_ids) {
  Mesh mesh;
  mesh.axes_ = std::move(axes);
  const detail::MeshAxes view = detail::axes_of(mesh);
  SHARDMATH_DETAIL_TRY(view.check(device_ids));
  mesh.device_count_ = element_count(view.sizes);
  mesh.device_ids_.assign(device_ids.begin(), device_ids.end());
  return mesh;
}

SHARDMATH_NAMESPACE_END
