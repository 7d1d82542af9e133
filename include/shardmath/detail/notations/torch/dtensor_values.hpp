// SPDX-License-Identifier: Apache-2.0
// Defines the small types that describe a DTensor: its placements, ranks, sharding and rules.
#pragma once

#include <cstdint>
#include <string>
#include <utility>
#include <vector>

#include "shardmath/detail/support/text.hpp"
#include "shardmath/torch/device_mesh.hpp"
#include "shardmath/torch/dtensor.hpp"

SHARDMATH_NAMESPACE_BEGIN

SHARDMATH_DETAIL_API MeshRanks::MeshRanks(std::vector<std::int64_t> known)
    : std::vector<std::int64_t>(std::move(known)) {}

SHARDMATH_DETAIL_API MeshRanks MeshRanks::assumed(const IntegerList& ranks) {
  MeshRanks marked(ranks.data(), ranks.data() + ranks.size());
  marked.is_assumed_ = true;
  return marked;
}

SHARDMATH_DETAIL_API MeshRanks MeshRanks::confirmed() const {
  MeshRanks known = *this;
  known.is_assumed_ = false;
  return known;
}

SHARDMATH_DETAIL_API DTensorPlacement DTensorPlacement::replicate() { return {}; }

SHARDMATH_DETAIL_API DTensorPlacement DTensorPlacement::shard(std::int64_t tensor_dim) {
  return {Kind::kShard, tensor_dim, 1, {}};
}

SHARDMATH_DETAIL_API DTensorPlacement DTensorPlacement::strided_shard(std::int64_t tensor_dim,
                                                                      std::int64_t factor) {
  return {Kind::kStridedShard, tensor_dim, factor, {}};
}

SHARDMATH_DETAIL_API DTensorPlacement DTensorPlacement::partial(std::string op) {
  return {Kind::kPartial, 0, 1, std::move(op)};
}

SHARDMATH_DETAIL_API bool operator==(const DTensorPlacement& a, const DTensorPlacement& b) {
  return a.kind == b.kind && a.dim == b.dim && a.split_factor == b.split_factor &&
         a.reduce_op == b.reduce_op && a.cut_order == b.cut_order;
}

SHARDMATH_DETAIL_API DTensorSharding::DTensorSharding(const IntegerList& mesh,
                                                      std::vector<DTensorPlacement> mesh_placements,
                                                      const IntegerList& ranks)
    : mesh_shape(mesh.data(), mesh.data() + mesh.size()),
      placements(std::move(mesh_placements)),
      mesh_ranks(ranks.data(), ranks.data() + ranks.size()) {}

SHARDMATH_DETAIL_API const char* to_string(StridedCut cut) {
  static constexpr const char* kNames[] = {"nested", "flat", "fsdp"};
  return detail::name_among(kNames, cut);
}

SHARDMATH_DETAIL_API const char* to_string(MeshOrder order) {
  static constexpr const char* kNames[] = {"as_listed", "ascending_rank"};
  return detail::name_among(kNames, order);
}

SHARDMATH_DETAIL_API const char* to_string(DTensorPlacement::Kind kind) {
  static constexpr const char* kNames[] = {"replicate", "shard", "strided_shard", "partial"};
  return detail::name_among(kNames, kind);
}

SHARDMATH_DETAIL_API std::string to_string(const DTensorPlacement& placement) {
  switch (placement.kind) {
    case DTensorPlacement::Kind::kShard:
      if (placement.cut_order < 0) return detail::concat("Shard(dim=", placement.dim, ")");
      return detail::concat("Shard(dim=", placement.dim, ")[", placement.cut_order, "]");
    case DTensorPlacement::Kind::kStridedShard:
      return detail::concat("_StridedShard(dim=", placement.dim, ", sf=", placement.split_factor,
                            ")");
    case DTensorPlacement::Kind::kPartial:
      return detail::concat("Partial(", placement.reduce_op, ")");
    case DTensorPlacement::Kind::kReplicate:
      break;
  }
  return "Replicate()";
}

SHARDMATH_DETAIL_API std::string to_string(const std::vector<DTensorPlacement>& placements) {
  std::string text = "[";
  for (const DTensorPlacement& placement : placements) {
    if (text.size() > 1) text += ", ";
    text += to_string(placement);
  }
  return text += ']';
}

SHARDMATH_NAMESPACE_END
