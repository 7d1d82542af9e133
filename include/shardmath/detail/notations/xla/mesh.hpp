// A grid of devices with named axes.
#pragma once

#include <cstdint>
#include <string>
#include <utility>
#include <vector>

#include "shardmath/detail/base/shared.hpp"
#include "shardmath/detail/layout/layout_data.hpp"
#include "shardmath/detail/notations/xla/mesh_cut.hpp"

SHARDMATH_NAMESPACE_BEGIN

struct MeshAxis {
  std::string name;
  std::int64_t size = 1;
};

namespace detail {
struct MeshAccess;
}  // namespace detail

// Immutable and cheap to copy. A move is a copy, so a moved-from mesh keeps its value.
class Mesh {
 public:
  // No axes, and device 0 alone.
  Mesh() = default;
  Mesh(const Mesh&) = default;
  Mesh& operator=(const Mesh&) = default;

  // `device_ids` fill the axes row-major. They may be any distinct ids; by default 0..n-1.
  static Result<Mesh> make(std::vector<MeshAxis> axes, Span<std::int64_t> device_ids = {});

  Span<MeshAxis> axes() const SHARDMATH_DETAIL_BORROWED {
    return data_ ? Span<MeshAxis>(data_->axes) : Span<MeshAxis>();
  }
  std::int64_t device_count() const { return data_ ? data_->device_count : 1; }
  // Empty if none were given.
  Span<std::int64_t> device_ids() const SHARDMATH_DETAIL_BORROWED {
    return data_ ? Span<std::int64_t>(data_->device_ids) : Span<std::int64_t>();
  }

  // True for a mesh as JAX prints it, which shows no devices. No tensor is cut over such a mesh.
  bool hides_device_ids() const { return hides_device_ids_; }

  // The same axes, filled with JAX's mesh.device_ids.flatten().
  Result<Mesh> with_device_ids(Span<std::int64_t> ids) const {
    if (ids.empty()) {
      return detail::invalid("no ids were given for the ", device_count(),
                             " devices of a mesh; for 0..n-1, use with_ascending_ids()");
    }
    return make({axes().begin(), axes().end()}, ids);
  }

  // The same axes, filled with 0..n-1.
  Mesh with_ascending_ids() const { return *make({axes().begin(), axes().end()}); }

 private:
  friend struct detail::MeshAccess;

  struct Data {
    std::vector<MeshAxis> axes;
    std::int64_t device_count;
    detail::Vector<std::int64_t> device_ids;
  };

  detail::Shared<const Data> data_;  // null for Mesh()
  bool hides_device_ids_ = false;
};

namespace detail {

struct MeshAccess {
  static void hide_device_ids(Mesh& mesh) { mesh.hides_device_ids_ = true; }
};

inline MeshAxes axes_of(Span<MeshAxis> owned) {
  MeshAxes axes;
  for (const MeshAxis& axis : owned) axes.add(axis.name, axis.size);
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
  const detail::MeshAxes view = detail::axes_of(axes);
  SHARDMATH_TRY(view.check(device_ids));
  Mesh mesh;
  mesh.data_ = detail::Shared<const Data>::make(
      Data{std::move(axes), element_count(view.sizes), {device_ids.begin(), device_ids.end()}});
  return mesh;
}

SHARDMATH_NAMESPACE_END
