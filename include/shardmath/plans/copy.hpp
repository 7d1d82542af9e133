// SPDX-License-Identifier: Apache-2.0
// From one buffer to one buffer in another format.
#pragma once

#include <cstddef>
#include <cstdint>

#include "shardmath/options/conversion.hpp"
#include "shardmath/options/copy_options.hpp"
#include "shardmath/options/padding.hpp"
#include "shardmath/plans/plan.hpp"
#include "shardmath/values/buffer_format.hpp"
#include "shardmath/values/integer_list.hpp"

SHARDMATH_NAMESPACE_BEGIN

struct CopyPlanOptions {
  Padding padding;  // of the target
  CopyOptions copy;
};

bool operator==(const CopyPlanOptions& a, const CopyPlanOptions& b);
inline bool operator!=(const CopyPlanOptions& a, const CopyPlanOptions& b) { return !(a == b); }

// To run one through callbacks, convert it to a Plan.
class CopyPlan : public Plan {
 public:
  // As Plan::run.
  Result<void> run(ConstBytes source, Bytes target, const RunOptions& options = {}) const {
    return Plan::run(SourceBuffers{source}, Span<Bytes>{target}, options);
  }

  // The sizes that the buffers must have.
  std::int64_t source_bytes() const { return Plan::source_bytes(0); }
  std::int64_t target_bytes() const { return Plan::target_bytes(0); }

  // How far into each buffer the element at index 0 lies: 0 unless a stride is negative.
  std::int64_t source_origin_bytes() const;
  std::int64_t target_origin_bytes() const;

  Result<CopyPlan> with_pages(const PageTables& tables) const;

 private:
  friend struct detail::PlanAccess;

  explicit CopyPlan(const Plan& plan) : Plan(plan) {}
};

// Both buffers hold an array of `shape`. Refuses an invalid shape, element or format, and a padding
// value that is not of the target's type.
Result<CopyPlan> plan_copy(const IntegerList& shape, const ElementOrConversion& element,
                           const BufferFormat& source, const BufferFormat& target,
                           const CopyPlanOptions& options = {});

SHARDMATH_NAMESPACE_END

template <>
struct std::hash<shardmath::CopyPlanOptions> {
  std::size_t operator()(const shardmath::CopyPlanOptions& options) const;
};
