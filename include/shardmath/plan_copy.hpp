// From one buffer to one buffer in another format, as a plan. This header stands alone: it brings
// in no notation and no device I/O.
#pragma once

#include <cstdint>
#include <string>
#include <utility>

#include "shardmath/detail/base/shared.hpp"
#include "shardmath/detail/plans/plan_handle.hpp"

SHARDMATH_NAMESPACE_BEGIN

struct CopyPlanOptions {
  Padding padding;  // of the target
  CopyOptions copy;

  friend bool operator==(const CopyPlanOptions& a, const CopyPlanOptions& b) {
    return a.padding == b.padding && a.copy == b.copy;
  }
  friend bool operator!=(const CopyPlanOptions& a, const CopyPlanOptions& b) { return !(a == b); }
};

class CopyPlan;

namespace detail {
inline Result<CopyPlan> make_copy_plan(DimsView shape, const Types& types,
                                       const BufferFormat& source, const BufferFormat& target,
                                       const CopyPlanOptions& options);
}  // namespace detail

// Immutable and cheap to copy; any number of threads may run it at once. To run it through device
// callbacks, give it to plan_batch.
class CopyPlan : public detail::PlanHandle<CopyPlan> {
 public:
  // Checks the buffers before it writes.
  Result<void> run(ConstBytes source, Bytes target, const RunOptions& options = {}) const {
    return detail::run_in_memory(members(), {source}, {target}, options);
  }

  // The sizes that the buffers must have.
  std::int64_t source_bytes() const { return member_.plan->source.origin_and_size(0).size_bytes; }
  std::int64_t target_bytes() const { return member_.plan->target.origin_and_size(0).size_bytes; }

  // How far into each buffer the element at index 0 lies: 0 unless a stride is negative.
  std::int64_t source_origin_bytes() const {
    return member_.plan->source.origin_and_size(0).offset_bytes;
  }
  std::int64_t target_origin_bytes() const {
    return member_.plan->target.origin_and_size(0).offset_bytes;
  }

  friend std::string to_string(const CopyPlan& plan) {
    return detail::describe_plan("copy", *plan.member_.plan);
  }

 private:
  friend Result<CopyPlan> detail::make_copy_plan(DimsView, const detail::Types&,
                                                 const BufferFormat&, const BufferFormat&,
                                                 const CopyPlanOptions&);

  explicit CopyPlan(detail::Shared<const detail::PlanData> data) : PlanHandle(std::move(data)) {}
};

inline std::string to_string(const CopyPlan& plan);

inline Result<CopyPlan> detail::make_copy_plan(DimsView shape, const Types& types,
                                               const BufferFormat& source,
                                               const BufferFormat& target,
                                               const CopyPlanOptions& options) {
  SHARDMATH_DETAIL_TRY(check_shape(shape));
  auto plan = detail::Shared<PlanData>::make(
      Side(shape, source, types.source, Access::kRead, "the source"),
      Side(shape, target, types.target, Access::kWrite, "the target"));
  plan->padding = options.padding;
  SHARDMATH_DETAIL_TRY(begin_plan(*plan, types, options.copy));
  const BoxView whole = whole_box(shape);
  if (!whole.empty()) plan->transfers.add({0, 0, whole, whole.offset, whole.offset});
  SHARDMATH_DETAIL_TRY(finish_plan(*plan));
  return CopyPlan(std::move(plan));
}

inline Result<CopyPlan> plan_copy(DimsView shape, Element element, const BufferFormat& source,
                                  const BufferFormat& target, const CopyPlanOptions& options = {}) {
  return detail::make_copy_plan(shape, element, source, target, options);
}

inline Result<CopyPlan> plan_copy(DimsView shape, const Conversion& conversion,
                                  const BufferFormat& source, const BufferFormat& target,
                                  const CopyPlanOptions& options = {}) {
  return detail::make_copy_plan(shape, conversion, source, target, options);
}

SHARDMATH_NAMESPACE_END

template <>
struct std::hash<shardmath::CopyPlanOptions> {
  std::size_t operator()(const shardmath::CopyPlanOptions& options) const {
    shardmath::detail::Hasher hasher;
    shardmath::detail::add_to_hash(hasher, options.padding);
    shardmath::detail::add_to_hash(hasher, options.copy);
    return hasher.value();
  }
};
