// Runs plans on buffers in host memory.
#pragma once

#include <cstddef>
#include <cstdint>

#include "shardmath/copy/run/execute.hpp"
#include "shardmath/transfer/plan/member.hpp"

SHARDMATH_NAMESPACE_BEGIN
namespace detail {

// A buffer that the plans do not touch may be empty.
SHARDMATH_DETAIL_NOINLINE inline Result<void> check_buffers(Span<Member> members,
                                                            SourceBuffers buffers, bool is_target) {
  const Tensor totals = count_tensors(members);
  const std::size_t count = is_target ? totals.first_target : totals.first_source;
  if (buffers.size() != count) {
    const char* role = is_target ? "target buffer" : "source buffer";
    if (totals.number == 1)
      role = (is_target ? members[0].plan->target : members[0].plan->source).role();
    return fail(ErrorCode::kBufferMismatch, buffers.size(), " buffers were given for ", count, " ",
                role, "s", totals.number == 1 ? "" : concat(" of ", totals.number, " tensors"));
  }
  Result<void> result;
  for_each_tensor(members, [&](const Tensor& tensor) {
    const PlanData& plan = *members[tensor.member].plan;
    const std::size_t first = is_target ? tensor.first_target : tensor.first_source;
    for (const BufferNeed& need : is_target ? plan.target_needs : plan.source_needs) {
      const std::size_t size_bytes = buffers[first + need.buffer].size();
      if (holds_bytes(size_bytes, need.size_bytes) || !result.ok()) continue;
      const std::string name = (is_target ? plan.target : plan.source).name(need.buffer);
      result = about_tensor(members, tensor.number,
                            short_buffer_error(name, size_bytes, need.size_bytes));
    }
  });
  return result;
}

inline Load load_of(Span<Member> members) {
  Load load;
  for (const Member& member : members) {
    const PagedRequest* const pages = member.pages.get();
    const Program& program = member.plan->program;
    load.add(pages != nullptr ? pages->size_bytes : program.size_bytes,
             pages != nullptr ? pages->workspace : program.workspace, to_int64(member.repeats));
  }
  return load;
}

// Checks every size before it writes, and allocates nothing. The first member's options decide how
// the caches are used, by the size of them all.
SHARDMATH_DETAIL_NOINLINE inline Result<void> run_in_memory(Span<Member> members,
                                                            SourceBuffers sources,
                                                            Span<Bytes> targets,
                                                            const RunOptions& options) {
  SHARDMATH_DETAIL_TRY(check_has_tables(members));
  SHARDMATH_DETAIL_TRY(check_buffers(members, sources, /*is_target=*/false));
  SHARDMATH_DETAIL_TRY(check_buffers(members, targets, /*is_target=*/true));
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
  return {};
}

}  // namespace detail
SHARDMATH_NAMESPACE_END
