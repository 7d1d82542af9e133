// Shardy's tensor sharding, from its MLIR text.
#pragma once

#include <string_view>

#include "shardmath/detail/notations/xla/hlo_layout.hpp"
#include "shardmath/detail/notations/xla/shardy_parse.hpp"

SHARDMATH_NAMESPACE_BEGIN

// A mesh and the axes that cut each dim. Open dims and priorities, which steer the compiler and
// move no data, are checked and dropped.
class ShardySharding {
 public:
  // A move is a copy, so a moved-from sharding keeps its value.
  ShardySharding(const ShardySharding&) = default;
  ShardySharding& operator=(const ShardySharding&) = default;

  const Mesh& mesh() const SHARDMATH_DETAIL_BORROWED { return mesh_; }

 private:
  friend Result<ShardySharding> parse_shardy_sharding(std::string_view text);
  friend Result<Layout> make_layout(const ShardySharding& sharding, DimsView shape);
  friend Result<Sharding> to_hlo_sharding(const ShardySharding& sharding);

  ShardySharding() = default;

  bool is_maximal() const { return mesh_.axes().empty() && !mesh_.device_ids().empty(); }

  Mesh mesh_;
  detail::MeshCut cut_;
};

// Reads any number of mesh declarations and one sharding, alone or in the text of a module:
//
//   sdy.mesh @mesh = <["x"=2, "y"=4]>
//   #sdy.sharding<@mesh, [{"x"}, {"y":(1)2, ?}], replicated={"y":(2)2}>
inline Result<ShardySharding> parse_shardy_sharding(std::string_view text) {
  detail::DeclaredMeshes declared;
  if (const Result<void> declarations = declared.read(text); !declarations.ok()) {
    // Text that was pasted twice declares each mesh twice.
    const std::string_view copy = detail::first_of_two_copies(text);
    if (copy.empty()) return declarations.error();
    Result<ShardySharding> once = parse_shardy_sharding(copy);
    return once.ok() ? once : declarations.error();
  }
  ShardySharding sharding;
  const auto read = [&](detail::Scanner& in) {
    sharding.mesh_ = detail::read_shardy_head(in, declared);
    sharding.cut_ = detail::read_shardy_cut(in, sharding.mesh_);
  };
  static constexpr std::string_view kParts[] = {"unreduced="};
  const detail::Notation notation{"sharding", detail::starts_shardy_sharding, nullptr, kParts};
  SHARDMATH_TRY(detail::read_pasted(text, notation, read));
  return sharding;
}

// One shard for each device of the mesh, in ascending device id. Replicas are numbered by device
// id, and sizes that do not divide are padded, as they are once XLA has converted the sharding.
inline Result<Layout> make_layout(const ShardySharding& sharding, DimsView shape) {
  SHARDMATH_TRY(detail::check_shape(shape));
  const Mesh& mesh = sharding.mesh_;
  const detail::MeshCut& cut = sharding.cut_;
  const Dims tiles =
      sharding.is_maximal() ? Dims::filled(shape.size(), 1) : Dims(cut.tiles_per_dim());
  if (tiles.size() != shape.size()) {
    return detail::invalid("the sharding has ", tiles.size(), " dims, but shape ", shape,
                           " has rank ", shape.size());
  }
  detail::DeviceOrder devices = detail::devices_of(cut, mesh);
  SHARDMATH_TRY(devices.sort_groups(cut.replica_count()));
  return detail::layout_of_order({shape, tiles}, devices, cut.replica_count(),
                                 detail::values_of(cut));
}

inline Result<Sharding> to_hlo_sharding(const ShardySharding& sharding) {
  const Mesh& mesh = sharding.mesh_;
  if (sharding.is_maximal()) return Sharding::maximal(mesh.device_ids()[0]);
  return sharding.cut_.to_sharding(detail::devices_of(sharding.cut_, mesh));
}

SHARDMATH_NAMESPACE_END
