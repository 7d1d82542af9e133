// SPDX-License-Identifier: Apache-2.0
// Draws valid shardings in XLA's notations.
#pragma once

#include <cstddef>
#include <cstdint>
#include <string>
#include <utility>
#include <vector>

#include "shardmath/detail/testing/draws.hpp"
#include "shardmath/testing/random_shardings.hpp"
#include "shardmath/xla/mesh.hpp"

SHARDMATH_NAMESPACE_BEGIN
namespace testing {
namespace detail {

inline Sharding random_uncut_sharding(Choices& choices, const RandomOptions& options) {
  switch (choices.integer(0, options.allow_non_replicas ? 4 : 2)) {
    case 0:
      return Sharding::replicated();
    case 1:
      return *Sharding::maximal(choices.size(0, options.max_shards - 1));
    case 2:
      return Sharding::unknown();
    case 3:
      return Sharding::manual();
    default:
      return Sharding::unreduced();
  }
}

inline Sharding random_tiled_sharding(Choices& choices, std::size_t rank,
                                      const RandomOptions& options) {
  std::vector<ShardingKind> subgroups;
  if (options.allow_non_replicas && choices.chance(30)) {
    subgroups.push_back(choices.pick({ShardingKind::kManual, ShardingKind::kUnreduced}));
  }
  if (choices.chance(35)) subgroups.push_back(ShardingKind::kReplicated);
  const std::vector<std::int64_t> tile_dims =
      random_factors(choices, rank + subgroups.size(), options.max_shards);
  const std::int64_t count = element_count(tile_dims);
  const std::vector<std::int64_t> ids = random_device_ids(choices, count, options.max_shards);
  if (!ids.empty()) return *Sharding::tiled(tile_dims, ids, subgroups);
  if (!choices.chance(50)) return *Sharding::iota(tile_dims, {}, {}, subgroups);

  const std::int64_t major = random_divisor(choices, count, count);
  const std::int64_t middle = random_divisor(choices, count / major, count);
  return *Sharding::iota(tile_dims, {major, middle, count / major / middle}, choices.distinct(3, 3),
                         subgroups);
}

// Up to three axes, named x, y and z.
inline Mesh random_mesh(Choices& choices, const RandomOptions& options, bool may_skip_ids) {
  std::vector<MeshAxis> axes;
  const std::vector<std::int64_t> sizes =
      random_factors(choices, 1 + choices.index(3), options.max_shards);
  axes.reserve(sizes.size());
  for (const std::int64_t size : sizes) axes.push_back({concat("xyz"[axes.size()]), size});
  const std::int64_t count = element_count(sizes);
  return *Mesh::make(axes,
                     random_device_ids(choices, count, may_skip_ids ? options.max_shards : count));
}

// `quote` goes round each name.
inline std::string mesh_axes_text(const Mesh& mesh, const char* quote) {
  std::string text;
  for (const MeshAxis& axis : mesh.axes()) {
    append_item(text, concat(quote, axis.name, quote, "=", axis.size));
  }
  return text;
}

// Empty where the ids are 0..n-1 in order, which Shardy does not let one spell out.
inline std::string device_ids_text(const Mesh& mesh) {
  for (std::size_t i = 0; i < mesh.device_ids().size(); ++i) {
    if (mesh.device_ids()[i] != to_int64(i)) return concat(", device_ids=", mesh.device_ids());
  }
  return {};
}

inline std::string axis_names_text(const std::vector<std::string>& names) {
  std::string text;
  for (const std::string& name : names) append_item(text, concat("'", name, "'"));
  return text;
}

inline std::string partition_spec_text(const PartitionSpec& spec) {
  std::string text;
  for (const PartitionSpec::Dim& dim : spec.dims) {
    const std::string names = dim.axes.empty() ? "None" : axis_names_text(dim.axes);
    append_item(text, dim.axes.size() > 1 ? concat("(", names, ")") : names);
  }
  if (!spec.unreduced.empty()) {
    append_item(text, concat("unreduced={", axis_names_text(spec.unreduced), "}"));
  }
  return concat("P(", text, ")");
}

// One mesh axis, whole, or as two sub-axes. The minor one comes first, since two
// that follow each other in order must be written as one.
inline std::vector<std::string> random_axis_parts(Choices& choices, const MeshAxis& axis) {
  const std::string name = concat("\"", axis.name, "\"");
  const std::int64_t major =
      random_divisor(choices, axis.size, larger<std::int64_t>(axis.size / 2, 1));
  if (major == 1) return {name};
  return {concat(name, ":(", major, ")", axis.size / major), concat(name, ":(1)", major)};
}

}  // namespace detail

SHARDMATH_DETAIL_KIT_API Sharding random_hlo_sharding(Choices& choices, std::size_t rank,
                                                      const RandomOptions& options) {
  Sharding sharding = rank > 0 && choices.chance(88)
                          ? detail::random_tiled_sharding(choices, rank, options)
                          : detail::random_uncut_sharding(choices, options);
  choices.note(detail::concat("HLO ", ::shardmath::to_string(sharding)));
  return sharding;
}

SHARDMATH_DETAIL_KIT_API NamedSharding random_named_sharding(Choices& choices, std::size_t rank,
                                                             const RandomOptions& options) {
  NamedSharding sharding{detail::random_mesh(choices, options, /*may_skip_ids=*/true), {}};
  PartitionSpec& spec = sharding.spec;
  const std::int64_t axis_count = detail::to_int64(sharding.mesh.axes().size());
  for (const std::int64_t axis : choices.distinct(axis_count, axis_count)) {
    const std::string& name = sharding.mesh.axes()[detail::to_size(axis)].name;
    if (rank > 0 && choices.chance(75)) {
      const std::size_t dim = choices.index(rank);
      spec.dims.resize(detail::larger(spec.dims.size(), dim + 1));
      spec.dims[dim].axes.push_back(name);
    } else if (options.allow_non_replicas && choices.chance(50)) {
      spec.unreduced.push_back(name);
    }
  }
  choices.note(detail::concat("mesh ", detail::mesh_axes_text(sharding.mesh, ""),
                              detail::device_ids_text(sharding.mesh), " ",
                              detail::partition_spec_text(spec)));
  return sharding;
}

SHARDMATH_DETAIL_KIT_API std::string random_shardy_text(Choices& choices, std::size_t rank,
                                                        const RandomOptions& options) {
  const Mesh mesh = detail::random_mesh(choices, options, /*may_skip_ids=*/false);
  std::vector<std::string> dims(rank);
  std::string unreduced;
  for (const MeshAxis& axis : mesh.axes()) {
    if (options.allow_non_replicas && choices.chance(15)) {
      detail::append_item(unreduced, detail::concat("\"", axis.name, "\""));
      continue;
    }
    for (const std::string& part : detail::random_axis_parts(choices, axis)) {
      if (rank > 0 && choices.chance(75)) detail::append_item(dims[choices.index(rank)], part);
    }
  }
  std::string dims_text;
  for (std::string& dim : dims) {
    const bool has_hints = choices.chance(15);
    if (has_hints) detail::append_item(dim, "?");
    detail::append_item(dims_text, detail::concat("{", dim, has_hints ? "}p1" : "}"));
  }
  std::string text =
      detail::concat("#sdy.sharding<mesh<[", detail::mesh_axes_text(mesh, "\""), "]",
                     detail::device_ids_text(mesh), ">, [", dims_text, "]",
                     unreduced.empty() ? "" : detail::concat(", unreduced={", unreduced, "}"), ">");
  choices.note(detail::concat("Shardy ", text));
  return text;
}

}  // namespace testing
SHARDMATH_NAMESPACE_END
