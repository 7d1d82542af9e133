// Runs programs, on one thread or several. Nothing here allocates or can fail.
#pragma once

#include <cstddef>
#include <cstdint>
#include <new>

#include "shardmath/copy/executor.hpp"
#include "shardmath/copy/run/runner.hpp"

#ifdef _MSC_VER
#include <malloc.h>
#define SHARDMATH_DETAIL_ALLOCA _alloca
#else
#define SHARDMATH_DETAIL_ALLOCA __builtin_alloca
#endif

SHARDMATH_NAMESPACE_BEGIN
namespace detail {

// Calls Runner::run for each program of a run, in the same order each time.
using WalkPrograms = FunctionRef<void(Runner&)>;

// What the programs of one run add up to.
struct Load {
  std::int64_t size_bytes = 0;
  WorkspaceSize workspace;

  void add(std::int64_t more_bytes, const WorkspaceSize& needed, std::int64_t times = 1) {
    const std::int64_t more = checked_multiply(more_bytes, times);
    size_bytes = saturating_add(size_bytes, more == kOverflow ? kMaxBytes : more);
    workspace.include(needed);
  }
};

inline CachePolicy cache_policy(const Engine& engine, std::int64_t total_bytes) {
  return {engine.streams(total_bytes) ? engine.kernels->streams : nullptr,
          engine.is_large(total_bytes) ? engine.tuning.prefetch : Prefetch::kNone};
}

// Touches the stack page by page, so that a larger frame cannot then jump over its guard page.
SHARDMATH_DETAIL_NOINLINE inline void touch_stack(std::size_t size_bytes) {
  volatile char frame[2048];
  frame[0] = 0;
  if (size_bytes > sizeof(frame)) touch_stack(size_bytes - sizeof(frame));
  frame[sizeof(frame) - 1] = frame[0];
}

// One thread's share of a run. Its workspace lies on the stack, and is only as large as it needs.
class Task {
 public:
  Task(const Load& load, CachePolicy policy, WalkPrograms walk) : policy_(policy), walk_(walk) {
    const WorkspaceSize& size = load.workspace;
    const std::size_t block_bytes = to_size(round_up(size.block_bytes, kLineBytes));
    const bool streams = policy.streams != nullptr;
    const bool prefetches = policy.prefetch != Prefetch::kNone;
    scratch_bytes_[0] = streams || size.is_elementwise ? block_bytes : 0;
    scratch_bytes_[1] = size.is_elementwise ? block_bytes : 0;
    strip_count_ = size.strip_count;
    seam_count_ = streams ? size.seam_count : 0;
    size_bytes_ = kLineBytes + scratch_bytes_[0] + 2 * scratch_bytes_[1] +
                  seam_count_ * sizeof(Seam) +
                  (prefetches ? 2 : 1) * strip_count_ * sizeof(BlockStrip) +
                  (prefetches ? kMaxHints * sizeof(std::uintptr_t) : 0);
  }

  void run(std::int64_t begin, std::int64_t end) const {
    constexpr std::size_t kFrameBytes = 1024;
    if (size_bytes_ > 2 * kFrameBytes) touch_stack(size_bytes_ + kFrameBytes);
    run_in_workspace(begin, end);
  }

 private:
  template <class T>
  static T* take(std::byte*& memory, std::size_t count) {
    T* const items = static_cast<T*>(static_cast<void*>(memory));
    memory += count * sizeof(T);
    return items;
  }

  SHARDMATH_DETAIL_NOINLINE void run_in_workspace(std::int64_t begin, std::int64_t end) const {
    auto* memory = static_cast<std::byte*>(SHARDMATH_DETAIL_ALLOCA(size_bytes_));
    memory += kLineBytes - offset_in_line(memory);
    Workspace workspace;
    Scratch& scratch = workspace.scratch;
    scratch.assembled = take<std::byte>(memory, scratch_bytes_[0]);
    scratch.converted = take<std::byte>(memory, scratch_bytes_[1]);
    scratch.unpacked = take<std::byte>(memory, scratch_bytes_[1]);
    scratch.seams = take<Seam>(memory, scratch.seam_count = seam_count_);
    for (std::size_t i = 0; i < seam_count_; ++i) scratch.seams[i].end = nullptr;
    workspace.strips[0] = take<BlockStrip>(memory, strip_count_);
    workspace.strips[1] =
        take<BlockStrip>(memory, policy_.prefetch != Prefetch::kNone ? strip_count_ : 0);
    workspace.hints = take<std::uintptr_t>(memory, 0);
    Runner runner(workspace, policy_, begin, end);
    walk_(runner);
    runner.finish();
  }

  CachePolicy policy_;
  WalkPrograms walk_;
  std::size_t scratch_bytes_[2];
  std::size_t strip_count_;
  std::size_t seam_count_;
  std::size_t size_bytes_;
};

SHARDMATH_DETAIL_NOINLINE inline void execute(const Engine& engine, const Load& load,
                                              CachePolicy policy, Executor* executor,
                                              WalkPrograms walk) {
  const Task task(load, policy, walk);
  if (executor == nullptr) return task.run(0, INT64_MAX);
  constexpr std::size_t kMaxTasks = 1 << 16;
  const std::int64_t count = smaller(to_int64(smaller(executor->concurrency(), kMaxTasks)),
                                     load.size_bytes / engine.tuning.task_bytes);
  if (count <= 1) return task.run(0, INT64_MAX);
  const std::int64_t share_bytes = ceil_div(load.size_bytes, count);
  executor->parallel_for(to_size(count), [&](std::size_t number) {
    task.run(to_int64(number) * share_bytes, to_int64(number + 1) * share_bytes);
  });
}

inline void execute(const Program& program, const Binding& binding, CachePolicy policy,
                    Executor* executor) {
  execute(program.engine, {program.size_bytes, program.workspace}, policy, executor,
          [&](Runner& runner) { runner.run(program, binding); });
}

}  // namespace detail
SHARDMATH_NAMESPACE_END
