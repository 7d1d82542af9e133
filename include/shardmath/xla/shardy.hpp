// SPDX-License-Identifier: Apache-2.0
// Shardy's tensor sharding, from its MLIR text.
#pragma once

#include <string_view>

#include "shardmath/xla/mesh.hpp"
#include "shardmath/xla/sharding.hpp"

SHARDMATH_NAMESPACE_BEGIN

namespace detail {
struct ShardyData;
struct ShardyAccess;
}  // namespace detail

// A mesh and the axes that cut each dim. Open dims and priorities, which steer the compiler and
// move no data, are checked and dropped.
//
// It is immutable, cheap to copy, and safe to share between threads. One that was moved from keeps
// its value.
class ShardySharding {
 public:
  const Mesh& mesh() const SHARDMATH_DETAIL_BORROWED;

 private:
  friend struct detail::ShardyAccess;

  ShardySharding() = default;

  detail::Kept<const detail::ShardyData> data_;
};

// Reads any number of mesh declarations and one sharding, alone or in the text of a module:
//
//   sdy.mesh @mesh = <["x"=2, "y"=4]>
//   #sdy.sharding<@mesh, [{"x"}, {"y":(1)2, ?}], replicated={"y":(2)2}>
//
// The mesh may be inline instead, and its device_ids=[3, 1, 0, 2] permutes its devices. A dim's
// axes come major first. The sub-axis "y":(m)k is the middle one of the factors m, k and the rest
// of y. Axes in unreduced={...} or unreduced=max{...} hold the terms of a reduction, and
// replicated={...} is checked and dropped.
//
// Malformed text is kParse. Like Shardy's verifier, it refuses an unknown mesh; unknown, repeated
// or overlapping axes; sub-axes that are trivial, do not divide or could be merged; an empty or
// unordered replicated or unreduced list; and a priority on {} or with a leading zero. It also
// refuses sub-axes that do not factor their axis, such as (1)2 and (3)2 of 6, since they cannot be
// compiled.
Result<ShardySharding> parse_shardy_sharding(std::string_view text);

// One shard for each device of the mesh, in ascending device id. Replicas are numbered by device
// id, and sizes that do not divide are padded, as they are once XLA has converted the sharding.
//
// Refuses a shape of another rank than the sharding. A mesh such as <[], device_ids=[3]> puts the
// whole tensor on that device, at any rank. The placeholder mesh <[]> puts it on device 0.
Result<Layout> make_layout(const ShardySharding& sharding, const IntegerList& shape);

// What XLA converts the sharding to. Its numbers are the mesh's device ids. The placeholder mesh
// <[]> gives {replicated}.
Result<Sharding> to_hlo_sharding(const ShardySharding& sharding);

SHARDMATH_NAMESPACE_END
