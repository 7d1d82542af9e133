// SPDX-License-Identifier: Apache-2.0
// Reads, lays out and lowers a ShardySharding.
#pragma once

#include <string_view>
#include <utility>

#include "shardmath/detail/notations/xla/order_layout.hpp"
#include "shardmath/detail/notations/xla/shardy_text.hpp"
#include "shardmath/xla/shardy.hpp"

SHARDMATH_NAMESPACE_BEGIN

namespace detail {

struct ShardyData {
  Mesh mesh;
  MeshCut cut;
};

struct ShardyAccess {
  static ShardySharding wrap(Shared<const ShardyData> data) {
    ShardySharding sharding;
    sharding.data_ = std::move(data);
    return sharding;
  }
  static const MeshCut& cut(const ShardySharding& sharding) { return sharding.data_->cut; }
};

}  // namespace detail

SHARDMATH_DETAIL_API const Mesh& ShardySharding::mesh() const { return data_->mesh; }

SHARDMATH_DETAIL_API Result<ShardySharding> parse_shardy_sharding(std::string_view text) {
  detail::DeclaredMeshes declared;
  if (const Result<void> declarations = declared.read(text); !declarations.ok()) {
    // Text that was pasted twice declares each mesh twice.
    const std::string_view copy = detail::first_of_two_copies(text);
    if (copy.empty()) return declarations.error();
    Result<ShardySharding> once = parse_shardy_sharding(copy);
    return once.ok() ? once : declarations.error();
  }
  auto data = detail::Shared<detail::ShardyData>::make();
  const auto read = [&](detail::Scanner& in) {
    data->mesh = detail::read_shardy_head(in, declared);
    data->cut = detail::read_shardy_cut(in, data->mesh);
  };
  static constexpr std::string_view kParts[] = {"unreduced="};
  const detail::Notation notation{"sharding", detail::starts_shardy_sharding, nullptr, kParts};
  SHARDMATH_TRY(detail::read_pasted(text, notation, read));
  return detail::ShardyAccess::wrap(std::move(data));
}

SHARDMATH_DETAIL_API Result<Layout> make_layout(const ShardySharding& sharding,
                                                const IntegerList& shape) {
  SHARDMATH_TRY(detail::check_shape(shape));
  const Mesh& mesh = sharding.mesh();
  const detail::MeshCut& cut = detail::ShardyAccess::cut(sharding);
  const DimsView tiles =
      detail::is_maximal(mesh) ? detail::uncut_tiles(shape.size()) : cut.tiles_per_dim();
  if (tiles.size() != shape.size()) {
    return detail::invalid("the sharding has ", tiles.size(), " dims, but shape ", DimsView(shape),
                           " has rank ", shape.size());
  }
  detail::DeviceOrder devices = cut.devices(mesh.device_ids());
  SHARDMATH_TRY(devices.sort_groups(cut.replica_count()));
  return detail::layout_of_order(shape, tiles, devices, cut.replica_count(), cut.values());
}

SHARDMATH_DETAIL_API Result<Sharding> to_hlo_sharding(const ShardySharding& sharding) {
  const Mesh& mesh = sharding.mesh();
  if (detail::is_maximal(mesh)) return Sharding::maximal(mesh.device_ids()[0]);
  const detail::MeshCut& cut = detail::ShardyAccess::cut(sharding);
  return cut.to_sharding(cut.devices(mesh.device_ids()));
}

SHARDMATH_NAMESPACE_END
