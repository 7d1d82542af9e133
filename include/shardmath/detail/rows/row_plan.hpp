// SPDX-License-Identifier: Apache-2.0
// Defines what plans/rows.hpp declares.
#pragma once

#include <cstddef>
#include <cstdint>
#include <utility>
#include <vector>

#include "shardmath/detail/rows/check_rows.hpp"
#include "shardmath/detail/rows/copy_rows.hpp"
#include "shardmath/detail/rows/make_row_plan.hpp"
#include "shardmath/detail/rows/route_rows.hpp"
#include "shardmath/plans/rows.hpp"

SHARDMATH_NAMESPACE_BEGIN

SHARDMATH_DETAIL_API Result<RowPlan> plan_rows(const Layout& table, Element element,
                                               const RowPlanOptions& options) {
  return detail::make_row_plan(table, element, options, detail::default_engine());
}

SHARDMATH_DETAIL_API Result<void> RowPlan::gather(IdList ids, SourceBuffers shards, Bytes host,
                                                  const RunOptions& options) const {
  using namespace detail;
  SHARDMATH_TRY(check_row_run(*data_, data_->reads, ids, shards, host));
  const std::size_t mismatch =
      gather_rows({*data_, ids, shards, address_of(host.data())}, options.executor);
  if (mismatch == kNoPosition) return {};
  return fail(ErrorCode::kReplicaMismatch, "ids[", mismatch, "] is row ", ids[mismatch],
              ", whose replicas differ", kScalesDifferHint);
}

SHARDMATH_DETAIL_API Result<void> RowPlan::scatter(IdList ids, ConstBytes host, Span<Bytes> shards,
                                                   const RunOptions& options) const {
  using namespace detail;
  SHARDMATH_TRY(check_row_run(*data_, data_->writes, ids, shards, host));
  scatter_rows({*data_, ids, shards, address_of(host.data())}, options.executor);
  return {};
}

SHARDMATH_DETAIL_API Result<std::vector<ShardRows>> RowPlan::route_gather(IdList ids) const {
  using namespace detail;
  if (!LayoutAccess::compared_scales(data_->layout()).empty())
    return uncompared_scales_error("route_gather");
  SHARDMATH_TRY(check_ids(*data_, ids, /*is_gather=*/true));
  return route_rows(*data_, data_->reads, ids);
}

SHARDMATH_DETAIL_API Result<std::vector<ShardRows>> RowPlan::route_scatter(IdList ids) const {
  SHARDMATH_TRY(detail::check_ids(*data_, ids, /*is_gather=*/false));
  return detail::route_rows(*data_, data_->writes, ids);
}

SHARDMATH_DETAIL_API std::int64_t RowPlan::row_bytes() const { return data_->row_bytes; }

SHARDMATH_DETAIL_API std::int64_t RowPlan::shard_bytes(std::size_t shard) const {
  return data_->reads.shards.origin_and_size(shard).size_bytes;
}

SHARDMATH_NAMESPACE_END
