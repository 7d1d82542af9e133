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
  std::int64_t step_count = 0;  // of the walk, which each part of a shared run makes in full

  // `steps` counts the bands or the pages' segments that make up those bytes.
  void add(std::int64_t more_bytes, const WorkspaceSize& needed, std::int64_t times = 1,
           std::size_t steps = 1) {
    size_bytes = saturating_add(size_bytes, saturating_multiply(more_bytes, times));
    workspace.include(needed);
    step_count = saturating_add(step_count, saturating_multiply(to_int64(steps), times));
  }
};

inline CachePolicy cache_policy(const Engine& engine, std::int64_t total_bytes) {
  const bool streams = engine.streams(total_bytes);
  const bool streams_in_order =
      engine.tuning.streams_in_order || engine.streaming == Streaming::kAlways;
  return {streams ? engine.kernels->streams : nullptr,
          engine.is_large(total_bytes) ? engine.tuning.prefetch : Prefetch::kNone, streams_in_order,
          streams && streams_in_order && SpreadPrefetches::suit(engine.tuning, total_bytes)};
}

// Its workspace lies on the stack, and is only as large as the programs need.
inline void run_share(const Load& load, CachePolicy policy, WalkPrograms walk, std::int64_t begin,
                      std::int64_t end) {
  Workspace workspace;
  on_stack(workspace.lay_out(0, load.workspace, policy), [&](void* memory) {
    workspace.lay_out(address_of(static_cast<std::byte*>(memory)), load.workspace, policy);
    for (std::size_t i = 0; i < workspace.seam_count; ++i) workspace.seams[i].end = nullptr;
    Runner runner(workspace, begin, end);
    walk(runner);
    runner.finish();
  });
}

// A large run has several parts for each thread, so that a slow core takes fewer and holds nobody
// up. A part must be long beside the costs of starting it and of its walk.
inline std::int64_t count_parts(const Engine& engine, const Load& load, const Executor& executor) {
  constexpr std::size_t kMaxThreads = 1 << 16;
  constexpr std::int64_t kMaxPartsPerThread = 8;
  constexpr std::int64_t kLeastTasksPerPart = 4;
  constexpr std::int64_t kLeastBytesPerStep = 4096;
  const std::int64_t task_count = load.size_bytes / engine.tuning.task_bytes;
  const std::int64_t threads = to_int64(smaller(executor.concurrency(), kMaxThreads));
  if (threads <= 1 || task_count <= threads) return smaller(threads, task_count);
  const std::int64_t most_parts =
      smaller(task_count / kLeastTasksPerPart,
              load.size_bytes / kLeastBytesPerStep / larger<std::int64_t>(load.step_count, 1));
  return threads * larger<std::int64_t>(smaller(most_parts / threads, kMaxPartsPerThread), 1);
}

SHARDMATH_DETAIL_NOINLINE inline void execute(const Engine& engine, const Load& load,
                                              CachePolicy policy, Executor* executor,
                                              WalkPrograms walk) {
  const std::int64_t count = executor == nullptr ? 1 : count_parts(engine, load, *executor);
  if (count <= 1 && !load.workspace.is_needed_in_cache && policy.is_cached()) {
    Workspace unused;
    Runner runner(unused, 0, INT64_MAX);
    return walk(runner);
  }
  if (count <= 1) return run_share(load, policy, walk, 0, INT64_MAX);
  // Many cores can use up the memory's bandwidth, of which streaming takes a third less.
  policy.streams_in_order = true;
  const std::int64_t share_bytes = ceil_div(load.size_bytes, count);
  executor->parallel_for(to_size(count), [&](std::size_t number) {
    run_share(load, policy, walk, to_int64(number) * share_bytes,
              to_int64(number + 1) * share_bytes);
  });
}

SHARDMATH_DETAIL_NOINLINE inline void copy_small_bands(const Program& program,
                                                       const Binding& binding) {
  for (const Band& band : program.bands) {
    if (band.in_cache == Strategy::kStrips) {
      copy_strips(program, band, binding);
    } else {
      const ColumnRunner columns(program, band, binding);
      columns.copy(0, columns.row_count());
    }
  }
}

// For a program that is_small. It has nothing to work out.
SHARDMATH_DETAIL_ALWAYS_INLINE void execute_small(const Program& program, SourceBuffers sources,
                                                  Span<Bytes> targets) {
  if (program.is_one_join) return join_columns(program, {sources, targets});
  if (!program.calls.empty()) return make_listed_calls(program, sources, targets);
  copy_small_bands(program, {sources, targets});
}

inline void execute(const Program& program, const Binding& binding, CachePolicy policy,
                    Executor* executor) {
  Load load;
  load.add(program.size_bytes, program.workspace, 1, program.bands.size());
  execute(program.engine, load, policy, executor,
          [&](Runner& runner) { runner.run(program, binding); });
}

}  // namespace detail
SHARDMATH_NAMESPACE_END
