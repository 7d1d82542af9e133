// What a DTensor does along one mesh dim, and how PyTorch prints it.
#pragma once

#include <cstdint>
#include <string>
#include <utility>
#include <vector>

#include "shardmath/detail/support/text.hpp"

SHARDMATH_NAMESPACE_BEGIN

struct DTensorPlacement {
  enum class Kind { kReplicate, kShard, kStridedShard, kPartial };

  Kind kind = Kind::kReplicate;
  std::int64_t dim = 0;           // the tensor dim to cut; a negative one counts from the end
  std::int64_t split_factor = 1;  // of a strided shard
  std::string reduce_op;          // of a partial value; it has no effect on the boxes
  // Where plain shards cut one tensor dim out of mesh order, each one's turn, from 0. Otherwise -1.
  std::int64_t cut_order = -1;

  static DTensorPlacement replicate() { return {}; }
  static DTensorPlacement shard(std::int64_t tensor_dim) {
    return {Kind::kShard, tensor_dim, 1, {}};
  }
  static DTensorPlacement strided_shard(std::int64_t tensor_dim, std::int64_t factor) {
    return {Kind::kStridedShard, tensor_dim, factor, {}};
  }
  static DTensorPlacement partial(std::string op = "sum") {
    return {Kind::kPartial, 0, 1, std::move(op)};
  }

  friend bool operator==(const DTensorPlacement& a, const DTensorPlacement& b) {
    return a.kind == b.kind && a.dim == b.dim && a.split_factor == b.split_factor &&
           a.reduce_op == b.reduce_op && a.cut_order == b.cut_order;
  }
  friend bool operator!=(const DTensorPlacement& a, const DTensorPlacement& b) { return !(a == b); }
};

// As Python prints it: "Shard(dim=0)". A cut_order follows in square brackets.
inline std::string to_string(const DTensorPlacement& placement) {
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

// "[Shard(dim=0), Replicate()]"
inline std::string to_string(const std::vector<DTensorPlacement>& placements) {
  std::string text = "[";
  for (const DTensorPlacement& placement : placements) {
    if (text.size() > 1) text += ", ";
    text += to_string(placement);
  }
  return text += ']';
}

namespace detail {

inline bool cuts_a_dim(const DTensorPlacement& placement) {
  return placement.kind == DTensorPlacement::Kind::kShard ||
         placement.kind == DTensorPlacement::Kind::kStridedShard;
}

// A plain shard has the split factor 1.
inline std::int64_t split_factor_of(const DTensorPlacement& placement) {
  return placement.kind == DTensorPlacement::Kind::kStridedShard ? placement.split_factor : 1;
}

}  // namespace detail
SHARDMATH_NAMESPACE_END
