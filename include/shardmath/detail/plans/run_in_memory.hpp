// SPDX-License-Identifier: Apache-2.0
// Runs plans on buffers in host memory.
#pragma once

#include <cstddef>
#include <cstdint>

#include "shardmath/detail/engine/execute.hpp"
#include "shardmath/detail/plans/check_buffers.hpp"
#include "shardmath/detail/plans/replica_check.hpp"

SHARDMATH_NAMESPACE_BEGIN
namespace detail {

inline Load load_of(Span<Member> members) {
  Load load;
  for (const Member& member : members) {
    const PagedRequest* const pages = member.pages.get();
    const Program& program = member.plan->program;
    load.add(pages != nullptr ? pages->size_bytes : program.size_bytes,
             pages != nullptr ? pages->workspace : program.workspace, to_int64(member.repeats),
             pages != nullptr ? pages->segments.size() : program.bands.size());
  }
  return load;
}

// A small plan's run would otherwise spend most of its time on what batches, pages and threads
// need. False, with nothing written, unless the plan is small and its buffers are plainly right.
SHARDMATH_DETAIL_ALWAYS_INLINE bool try_small_run(const Member& member, SourceBuffers sources,
                                                  Span<Bytes> targets) {
  const PlanData& plan = *member.plan;
  if (!plan.program.is_small || plan.is_paged() || plan.checks != nullptr || member.repeats != 1 ||
      !plan.why_no_targets.empty() || sources.size() != plan.source.buffer_count() ||
      targets.size() != plan.target.buffer_count() || !lie_in_order(plan, sources, targets)) {
    return false;
  }
  execute_small(plan.program, sources, targets);
  return true;
}

// Checks the buffers before it writes. The first member's options decide how
// the caches are used, by the size of them all.
SHARDMATH_DETAIL_NOINLINE inline Result<void> run_in_memory(Span<Member> members,
                                                            SourceBuffers sources,
                                                            Span<Bytes> targets,
                                                            const RunOptions& options) {
  SHARDMATH_TRY(check_has_tables(members));
  SHARDMATH_TRY(check_run_buffers(members, sources, targets));
  const bool compares = has_checks(members);
  if (compares) SHARDMATH_TRY(compare_in_memory(members, sources, targets, /*is_first=*/true));
  if (members.empty()) return {};
  const Engine& engine = members[0].plan->engine;
  const Load load = load_of(members);
  execute(engine, load, cache_policy(engine, load.size_bytes), options.executor,
          [&](Runner& runner) {
            for_each_tensor(members, [&](const Tensor& tensor) {
              const Member& member = members[tensor.member];
              Binding binding{sources, targets, tensor.first_source, tensor.first_target};
              if (member.pages == nullptr) return runner.run(member.plan->program, binding);
              for (const Segment& segment : member.pages->segments) {
                binding.source_shift = member.pages->source.shift(segment.source);
                binding.target_shift = member.pages->target.shift(segment.target);
                runner.run(member.pages->programs[segment.program], binding);
              }
            });
          });
  return compares ? compare_in_memory(members, sources, targets, /*is_first=*/false)
                  : Result<void>();
}

}  // namespace detail
SHARDMATH_NAMESPACE_END
