// SPDX-License-Identifier: Apache-2.0
// Finds a mesh, a partition spec or a NamedSharding in pasted text, and reads it.
#pragma once

#include <string_view>

#include "shardmath/detail/notations/text/pasted.hpp"
#include "shardmath/detail/notations/xla/jax_text.hpp"

SHARDMATH_NAMESPACE_BEGIN
namespace detail {

inline constexpr std::string_view kMeshParts[] = {"device_ids", "axis_types"};
inline constexpr std::string_view kSpecParts[] = {"unreduced=", "unreduced_kind="};

inline bool starts_mesh(std::string_view, std::string_view rest) {
  return starts_call(rest, "Mesh") || starts_call(rest, "AbstractMesh");
}
inline bool starts_partition_spec(std::string_view, std::string_view rest) {
  return starts_call(rest, "PartitionSpec") || starts_call(rest, "P");
}
inline bool starts_named_sharding(std::string_view, std::string_view rest) {
  return starts_call(rest, "NamedSharding");
}

}  // namespace detail

SHARDMATH_DETAIL_API Result<Mesh> parse_mesh(std::string_view text) {
  Mesh mesh;
  const auto read = [&](detail::Scanner& in) { mesh = detail::JaxMeshReader(in).read(); };
  const detail::Notation notation{"mesh", detail::starts_mesh, nullptr, detail::kMeshParts};
  SHARDMATH_TRY(detail::read_pasted(text, notation, read));
  return mesh;
}

SHARDMATH_DETAIL_API Result<PartitionSpec> parse_partition_spec(std::string_view text) {
  PartitionSpec spec;
  const auto read = [&](detail::Scanner& in) { spec = detail::read_partition_spec(in); };
  const detail::Notation notation{"spec", detail::starts_partition_spec, nullptr,
                                  detail::kSpecParts};
  SHARDMATH_TRY(detail::read_pasted(text, notation, read));
  return spec;
}

SHARDMATH_DETAIL_API Result<NamedSharding> parse_named_sharding(std::string_view text) {
  NamedSharding sharding;
  const auto read = [&](detail::Scanner& in) { sharding = detail::read_named_sharding(in); };
  const detail::Notation notation{"sharding", detail::starts_named_sharding, nullptr,
                                  detail::kMeshParts};
  SHARDMATH_TRY(detail::read_pasted(text, notation, read));
  return sharding;
}

SHARDMATH_NAMESPACE_END
