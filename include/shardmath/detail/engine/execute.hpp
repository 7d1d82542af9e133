// SPDX-License-Identifier: Apache-2.0
// Runs programs, on one thread or several. Nothing here allocates or can fail.
#pragma once

#include <cstddef>
#include <cstdint>

#include "shardmath/detail/engine/runner.hpp"
#include "shardmath/detail/support/stack.hpp"
#include "shardmath/options/executor.hpp"

SHARDMATH_NAMESPACE_BEGIN
namespace detail {

// Calls Runner::run for each program of a run, in the same order each time.
using WalkPrograms = FunctionRef<void(Runner&)>;

// What the programs of one run add up to.
struct Load {
  std::int64_t size_bytes = 0;
  WorkspaceSize workspace;

  void add(std::int64_t more_bytes, const WorkspaceSize& needed, std::int64_t times = 1) {
    size_bytes = saturating_add(size_bytes, saturating_multiply(more_bytes, times));
    workspace.include(needed);
  }
};

inline CachePolicy cache_policy(const Engine& engine, std::int64_t total_bytes) {
  return {engine.streams(total_bytes) ? engine.kernels->streams : nullptr,
          engine.is_large(total_bytes) ? engine.tuning.prefetch : Prefetch::kNone,
          engine.tuning.streams_in_order || engine.streaming == Streaming::kAlways};
}

// Its workspace lies on the stack, and is only as large as the programs need.
inline void run_share(const Load& load, CachePolicy policy, WalkPrograms walk, Share share) {
  Workspace workspace;
  on_stack(workspace.lay_out(0, load.workspace, policy), [&](void* memory) {
    workspace.lay_out(address_of(static_cast<std::byte*>(memory)), load.workspace, policy);
    for (std::size_t i = 0; i < workspace.seam_count; ++i) workspace.seams[i].end = nullptr;
    Runner runner(workspace, share);
    walk(runner);
    runner.finish();
  });
}

SHARDMATH_DETAIL_NOINLINE inline void execute(const Engine& engine, const Load& load,
                                              CachePolicy policy, Executor* executor,
                                              WalkPrograms walk) {
  constexpr std::size_t kMaxTasks = 1 << 16;
  const std::int64_t count = executor == nullptr
                                 ? 1
                                 : smaller(to_int64(smaller(executor->concurrency(), kMaxTasks)),
                                           load.size_bytes / engine.tuning.task_bytes);
  if (count <= 1 && !load.workspace.is_needed_in_cache && policy.is_cached()) {
    Workspace unused;
    Runner runner(unused, {0, INT64_MAX});
    return walk(runner);
  }
  if (count <= 1) return run_share(load, policy, walk, {0, INT64_MAX});
  // Many cores can use up the memory's bandwidth, of which streaming takes a third less.
  policy.streams_in_order = true;
  const std::int64_t share_bytes = ceil_div(load.size_bytes, count);
  executor->parallel_for(to_size(count), [&](std::size_t number) {
    run_share(load, policy, walk,
              {to_int64(number) * share_bytes, to_int64(number + 1) * share_bytes});
  });
}

// For a program that is_small. It has nothing to work out.
inline void execute_small(const Program& program, SourceBuffers sources, Span<Bytes> targets) {
  const Binding binding{sources, targets};
  for (const Band& band : program.bands) {
    if (band.in_cache == Strategy::kStrips) {
      copy_strips(program, band, binding);
    } else if (band.columns.joined_count == band.strip_count) {
      join_columns(program, band, binding);
    } else {
      const ColumnRunner columns(program, band, {sources, targets});
      columns.copy(0, columns.row_count());
    }
  }
}

inline void execute(const Program& program, const Binding& binding, CachePolicy policy,
                    Executor* executor) {
  execute(program.engine, {program.size_bytes, program.workspace}, policy, executor,
          [&](Runner& runner) { runner.run(program, binding); });
}

}  // namespace detail
SHARDMATH_NAMESPACE_END
