// SPDX-License-Identifier: Apache-2.0
// How a tensor's dims are laid over a mesh's axes. JAX, Shardy and XLA's named form all end here.
#pragma once

#include <cstddef>
#include <cstdint>
#include <utility>

#include "shardmath/detail/notations/xla/canonical_form.hpp"
#include "shardmath/detail/support/vector.hpp"

SHARDMATH_NAMESPACE_BEGIN
namespace detail {

// A mesh axis, or a part of one: of its factors pre_size * size * rest, the middle one.
struct AxisPart {
  std::size_t axis;
  std::int64_t pre_size;
  std::int64_t size;
};

// In the order of a tile grid's dims.
enum class AxisRole { kCuts, kManual, kUnreduced, kReplicated };

struct AxisUse {
  AxisPart part;
  AxisRole role;
};

// What each part of a mesh does for one tensor; the parts that are not added replicate. The caller
// sees to it that no two parts overlap, and that they cut each axis into whole factors.
class MeshCut {
 public:
  MeshCut() = default;
  explicit MeshCut(DimsView mesh_sizes) { set_mesh_sizes(mesh_sizes); }

  // Before any part is added.
  void set_mesh_sizes(DimsView sizes) { mesh_sizes_.assign(sizes.begin(), sizes.end()); }

  // Dims come in order, and the parts of a dim major first. Those of another role are in mesh
  // order.
  void start_dim() { tiles_per_dim_.push_back(1); }
  void add(AxisUse use) {
    if (use.role == AxisRole::kCuts) tiles_per_dim_[tiles_per_dim_.size() - 1] *= use.part.size;
    uses_.push_back(use);
  }
  void set_reduction(Reduction reduction) { reduction_ = reduction; }

  Reduction reduction() const { return reduction_; }
  Span<AxisUse> uses() const { return uses_; }
  DimsView tiles_per_dim() const { return tiles_per_dim_; }
  bool is_unreduced() const { return size_of(AxisRole::kUnreduced) > 1; }
  ShardValues values() const {
    return is_unreduced() ? ShardValues::kPartialSums : ShardValues::kReplicas;
  }
  std::int64_t replica_count() const {
    return element_count(mesh_sizes_) / element_count(tiles_per_dim_) / size_of(AxisRole::kManual) /
           size_of(AxisRole::kUnreduced);
  }

  // The devices that fill the mesh, tile after tile. A tile's replicas come in mesh order. No
  // `device_ids` mean 0..n-1.
  SHARDMATH_DETAIL_NOINLINE DeviceOrder devices(Span<std::int64_t> device_ids) const {
    IotaAxes axes;
    for (const AxisRole role : {AxisRole::kCuts, AxisRole::kManual, AxisRole::kUnreduced}) {
      for (const AxisUse& use : uses_) {
        if (use.role == role) axes.push_back(to_iota_axis(use.part));
      }
    }
    const std::size_t used = axes.size();
    for (std::int64_t span = element_count(mesh_sizes_); span > 1;) {
      IotaAxis next{1, 1};  // the most major used axis within `span`
      for (std::size_t i = 0; i < used; ++i) {
        if (axes[i].extent > 1 && axes[i].stride < span && axes[i].stride >= next.stride) {
          next = axes[i];
        }
      }
      axes.push_back({span / (next.extent * next.stride), next.extent * next.stride});
      span = next.stride;
    }
    DeviceOrder order = DeviceOrder::of_axes(std::move(axes));
    if (!device_ids.empty()) order.pick_from(device_ids);
    return order;
  }

  // Gives `data` the grid that means the same, filled with `order`, which came from devices().
  SHARDMATH_DETAIL_COLD Result<void> lower(DeviceOrder order, ShardingData& data) const {
    Vector<std::int64_t>& tile_dims = data.tile_dims;
    Vector<ShardingKind>& subgroups = data.subgroups;
    tile_dims.assign(tiles_per_dim_.begin(), tiles_per_dim_.end());
    subgroups.clear();
    for (const AxisRole role : {AxisRole::kManual, AxisRole::kUnreduced}) {
      if (size_of(role) == 1) continue;
      tile_dims.push_back(size_of(role));
      subgroups.push_back(kind_of(role));
    }
    // As in JAX, an unused axis counts even if its size is 1, which decides between {replicated}
    // and {devices=[1]<=[1]}.
    const std::size_t cutting = count_of(AxisRole::kCuts);
    const bool has_unused_axis = cutting < mesh_sizes_.size() || cutting == 0;
    if (replica_count() > 1 || (has_unused_axis && subgroups.empty())) {
      tile_dims.push_back(replica_count());
      subgroups.push_back(ShardingKind::kReplicated);
    }
    SHARDMATH_TRY(order.is_iota() ? set_order(data, std::move(order))
                                  : set_device_list(data, order.list()));
    data.set_reduction(reduction_);
    return {};
  }

  Result<Sharding> to_sharding(DeviceOrder order) const {
    Shared<ShardingData> data = new_sharding_data();
    SHARDMATH_TRY(lower(std::move(order), *data));
    return ShardingAccess::wrap(std::move(data));
  }

  std::size_t count_of(AxisRole role) const {
    std::size_t count = 0;
    for (const AxisUse& use : uses_) count += use.role == role ? 1 : 0;
    return count;
  }

  // For the roles that cut no dim.
  static ShardingKind kind_of(AxisRole role) { return kSubgroupKinds[static_cast<int>(role) - 1]; }

 private:
  SHARDMATH_DETAIL_NOINLINE std::int64_t size_of(AxisRole role) const {
    std::int64_t size = 1;
    for (const AxisUse& use : uses_) size *= use.role == role ? use.part.size : 1;
    return size;
  }

  IotaAxis to_iota_axis(AxisPart part) const {
    std::int64_t stride = mesh_sizes_[part.axis] / (part.pre_size * part.size);
    for (std::size_t axis = part.axis + 1; axis < mesh_sizes_.size(); ++axis) {
      stride *= mesh_sizes_[axis];
    }
    return {part.size, stride};
  }

  Vector<std::int64_t> mesh_sizes_;
  Dims tiles_per_dim_;
  Vector<AxisUse> uses_;
  Reduction reduction_ = Reduction::kSum;
};

}  // namespace detail
SHARDMATH_NAMESPACE_END
