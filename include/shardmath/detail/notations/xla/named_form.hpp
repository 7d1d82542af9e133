// SPDX-License-Identifier: Apache-2.0
// XLA's named form, {mesh['a'=2], [{'a'}]}, lowered to the tile grid that means the same.
#pragma once

#include <cstdint>

#include "shardmath/detail/notations/xla/mesh_axes.hpp"
#include "shardmath/detail/notations/xla/mesh_cut.hpp"

SHARDMATH_NAMESPACE_BEGIN
namespace detail {

// A named sharding while it is read from text or bytes: first the mesh, then the cut.
struct NamedForm {
  MeshAxes axes;
  Vector<std::int64_t> device_ids;
  // In place of device_ids.
  Vector<std::int64_t> iota_dims;
  Vector<std::int64_t> iota_permutation;
  MeshCut cut;

  SHARDMATH_DETAIL_COLD Result<void> finish_mesh() {
    cut.set_mesh_sizes(axes.sizes);
    SHARDMATH_TRY(axes.check_as_permutation(device_ids));
    if (iota_dims.empty()) return {};
    SHARDMATH_TRY(check_iota(iota_dims, iota_permutation));
    if (device_ids.empty() && element_count(iota_dims) == element_count(axes.sizes)) return {};
    return invalid("iota dims ", iota_dims, " must give the only device ids of mesh sizes ",
                   axes.sizes);
  }

  // Fills `data`, which is new. After a finish_mesh() that succeeded.
  SHARDMATH_DETAIL_COLD Result<void> lower(ShardingData& data) const {
    if (axes.sizes.empty() && !device_ids.empty()) return set_one_device(data, device_ids[0]);
    if (element_count(axes.sizes) == 1) {
      data.kind = kind_on_one_device();
      data.set_reduction(cut.reduction());
      return {};
    }
    SHARDMATH_TRY(cut.lower(cut.devices({}), data));
    if (data.kind != ShardingKind::kTiled || (device_ids.empty() && iota_dims.empty())) return {};
    DeviceOrder ids = iota_dims.empty() ? DeviceOrder::of_list(device_ids)
                                        : DeviceOrder::of_iota(iota_dims, iota_permutation);
    ids.expand();
    return cut.lower(cut.devices(ids.list()), data);
  }

 private:
  // Every axis has size 1, so any one of them is the whole mesh.
  ShardingKind kind_on_one_device() const {
    const bool is_manual = cut.count_of(AxisRole::kManual) > 0;
    if (is_manual == (cut.count_of(AxisRole::kUnreduced) > 0)) return ShardingKind::kReplicated;
    return is_manual ? ShardingKind::kManual : ShardingKind::kUnreduced;
  }
};

}  // namespace detail
SHARDMATH_NAMESPACE_END
