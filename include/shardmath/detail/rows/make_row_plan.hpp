// SPDX-License-Identifier: Apache-2.0
// Checks a table, and makes its RowPlan.
#pragma once

#include <utility>

#include "shardmath/detail/rows/plan_slices.hpp"
#include "shardmath/plans/rows.hpp"

SHARDMATH_NAMESPACE_BEGIN
namespace detail {

struct RowPlanAccess {
  static RowPlan wrap(Shared<const RowPlanData> data) {
    RowPlan plan;
    plan.data_ = std::move(data);
    return plan;
  }
};

inline Result<void> check_row_formats(const ShardFormats& shards) {
  for (const BufferFormat& format : shards.formats) {
    if (format.tiles.empty() && !format.paging) continue;
    return fail(ErrorCode::kUnsupported,
                "rows by id need one stride from row to row, which a format with ",
                format.paging ? "pages" : "tiles", " does not have");
  }
  return {};
}

inline Result<RowPlan> make_row_plan(const Layout& table, Element element,
                                     const RowPlanOptions& options, const Engine& engine) {
  if (table.rank() == 0) return invalid("a scalar has no rows");
  SHARDMATH_TRY(check_row_formats(options.shards));
  auto plan = Shared<RowPlanData>::make(table, element, engine);
  for (Side* const side : {&plan->reads.shards, &plan->writes.shards}) {
    side->has_quantized_rows = LayoutAccess::is_quantized(table);
    SHARDMATH_TRY(side->check());
    SHARDMATH_TRY(side->set_formats(options.shards.formats, options.shards.padded));
  }
  SHARDMATH_TRY(plan_slices(*plan));
  return RowPlanAccess::wrap(std::move(plan));
}

}  // namespace detail
SHARDMATH_NAMESPACE_END
