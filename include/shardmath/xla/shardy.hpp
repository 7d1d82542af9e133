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
// It is immutable, cheap to copy, and safe to share between threads.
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
// Malformed text is kParse. It refuses what Shardy's verifier does, such as an unknown mesh or
// axis and axes that overlap, and also sub-axes that do not cut their axis into whole factors.
Result<ShardySharding> parse_shardy_sharding(std::string_view text);

// One shard for each device of the mesh, in ascending device id. Replicas are numbered by device
// id, and sizes that do not divide are padded, as they are once XLA has converted the sharding.
//
// Refuses a shape of another rank than the sharding. A mesh such as <[], device_ids=[3]> puts the
// whole tensor on that device, at any rank.
Result<Layout> make_layout(const ShardySharding& sharding, const IntegerList& shape);

// What XLA converts the sharding to. Its numbers are the mesh's device ids.
Result<Sharding> to_hlo_sharding(const ShardySharding& sharding);

SHARDMATH_NAMESPACE_END
