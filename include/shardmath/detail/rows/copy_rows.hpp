// SPDX-License-Identifier: Apache-2.0
// Copies rows by id.
//
// Random rows wait for memory and for the page tables, so each is prefetched well before its copy.
// A processor overlaps those waits only as far as its window of instructions reaches. So a batch
// of addresses is worked out first, and the loop that prefetches and copies does nothing else.
#pragma once

#include <atomic>
#include <cstddef>
#include <cstdint>
#include <cstring>

#include "shardmath/detail/rows/row_plan_data.hpp"
#include "shardmath/detail/support/stack.hpp"
#include "shardmath/plans/rows.hpp"

SHARDMATH_NAMESPACE_BEGIN
namespace detail {

inline constexpr std::size_t kNoPosition = SIZE_MAX;

// One run, whose ids and buffers have been checked.
struct RowJob {
  const RowPlanData& plan;
  IdList ids;
  SourceBuffers shards;
  Address host;
};

// A slice with loops, or one that is compared. False if that found a difference.
SHARDMATH_DETAIL_NOINLINE inline bool move_each_run(const RowPlanData& plan, const RowSlice& slice,
                                                    Address in_shard, Address in_host,
                                                    bool is_gather) {
  const Nest nest{0, 0, slice.run_bytes, {plan.loops.data() + slice.first_loop, slice.loop_count}};
  bool agree = true;
  for_each_run(nest, [&](std::int64_t shard_offset, std::int64_t host_offset) {
    std::byte* const shard = byte_at(offset_by(in_shard, shard_offset));
    std::byte* const host = byte_at(offset_by(in_host, host_offset));
    if (slice.is_compared) {
      agree = agree && std::memcmp(shard, host, to_size(slice.run_bytes)) == 0;
    } else {
      std::memcpy(is_gather ? host : shard, is_gather ? shard : host, to_size(slice.run_bytes));
    }
  });
  return agree;
}

// The count of steps does not depend on the address, so their branch is predicted.
SHARDMATH_DETAIL_ALWAYS_INLINE void prefetch_run(Address start, std::int64_t run_bytes) {
  // The processor's own prefetching follows a longer run.
  constexpr std::int64_t kMostBytes = 1024;
  const std::int64_t last = smaller(run_bytes, kMostBytes) - 1;
  prefetch(start, Prefetch::kAllLevels);
  for (std::int64_t at = kLineBytes; at < last; at += kLineBytes)
    prefetch(offset_by(start, at), Prefetch::kAllLevels);
  prefetch(offset_by(start, last), Prefetch::kAllLevels);
}

// One thread's slices, from when they are found until they are copied.
template <bool IsGather>
class RowCopier {
 public:
  // Copies the positions in [begin, end) whose id is_mine. Returns the first whose scales differ,
  // or kNoPosition.
  template <class IsMine>
  static std::size_t run(const RowJob& job, std::size_t begin, std::size_t end, IsMine is_mine) {
    std::size_t mismatch = kNoPosition;
    on_stack((kBatchLength + kAhead) * sizeof(Found), [&](void* batch) {
      mismatch = RowCopier(job, static_cast<Found*>(batch)).copy(begin, end, is_mine);
    });
    return mismatch;
  }

 private:
  static constexpr std::size_t kBatchLength = 256;
  static constexpr std::size_t kAhead = 32;

  struct Found {
    Address in_shard;
    Address in_host;
    const RowSlice* slice;
  };

  RowCopier(const RowJob& job, Found* batch) : job_(job), batch_(batch) {}

  template <class IsMine>
  std::size_t copy(std::size_t begin, std::size_t end, IsMine is_mine) {
    // Copies, which the stores cannot alias.
    const RowJob job = job_;
    const RowSide& side = IsGather ? job.plan.reads : job.plan.writes;
    const RowSlice* const slices = side.slices.data();
    const std::size_t* const starts = side.slice_starts.data();
    const StretchFinder stretches = job.plan.stretches;
    const std::int64_t row_bytes = job.plan.row_bytes;

    const Found* const full = batch_ + kBatchLength + kAhead;
    Found* next = batch_;
    for (std::size_t i = begin; i < end; ++i) {
      const std::int64_t id = job.ids[i];
      if (!is_mine(id)) continue;
      const Address host_row = offset_by(job.host, to_int64(i) * row_bytes);
      const std::size_t stretch = stretches.find(id);
      const RowSlice* const last = slices + starts[stretch + 1];
      for (const RowSlice* slice = slices + starts[stretch]; slice != last; ++slice) {
        *next++ = {slice->address_in(job.shards, id), offset_by(host_row, slice->host_offset_bytes),
                   slice};
        if (next == full) next = copy_batch();
      }
    }
    for (const Found* found = batch_; found != next; ++found) copy_slice(*found);
    return mismatch_;
  }

  // The last kAhead slices are only prefetched, and start the next batch. Returns their end.
  SHARDMATH_DETAIL_NOINLINE Found* copy_batch() {
    const Found* const end = batch_ + kBatchLength;
    for (const Found* found = batch_; found != end; ++found) {
      prefetch_run(found[kAhead].in_shard, found[kAhead].slice->run_bytes);
      copy_slice(*found);
    }
    std::memcpy(batch_, batch_ + kBatchLength, kAhead * sizeof(Found));
    return batch_ + kAhead;
  }

  SHARDMATH_DETAIL_ALWAYS_INLINE void copy_slice(const Found& found) {
    const RowSlice& slice = *found.slice;
    if (slice.loop_count == 0 && !slice.is_compared) {
      std::memcpy(byte_at(IsGather ? found.in_host : found.in_shard),
                  byte_at(IsGather ? found.in_shard : found.in_host), to_size(slice.run_bytes));
    } else if (!move_each_run(job_.plan, slice, found.in_shard, found.in_host, IsGather)) {
      mismatch_ = smaller<std::size_t>(mismatch_,
                                       (found.in_host - job_.host) / to_size(job_.plan.row_bytes));
    }
  }

  const RowJob& job_;
  std::size_t mismatch_ = kNoPosition;
  Found* const batch_;  // with room for kBatchLength + kAhead
};

// How many threads the job repays.
inline std::size_t count_row_tasks(const RowJob& job, const Executor* executor) {
  // A random row costs about as much as this many more bytes in order.
  constexpr std::int64_t kRowCostBytes = 256;
  if (executor == nullptr) return 1;
  const std::int64_t cost_bytes =
      saturating_multiply(to_int64(job.ids.size()), job.plan.row_bytes + kRowCostBytes);
  const std::int64_t most = smaller<std::int64_t>(cost_bytes / Tuning().task_bytes, 1 << 16);
  return larger<std::size_t>(smaller(executor->concurrency(), to_size(most)), 1);
}

inline void run_row_tasks(Executor* executor, std::size_t count,
                          FunctionRef<void(std::size_t)> task) {
  count == 1 ? task(0) : executor->parallel_for(count, task);
}

// Returns the first position whose scales differ, or kNoPosition.
inline std::size_t gather_rows(const RowJob& job, Executor* executor) {
  // More parts than threads, so that one slow core does not hold up the run.
  constexpr std::size_t kPartsPerThread = 4;
  const std::size_t thread_count = count_row_tasks(job, executor);
  const std::size_t part_count = thread_count == 1 ? 1 : thread_count * kPartsPerThread;
  const std::size_t part_size = job.ids.size() / part_count + 1;
  std::atomic<std::size_t> first_mismatch{kNoPosition};
  run_row_tasks(executor, part_count, [&](std::size_t part) {
    const std::size_t end = smaller((part + 1) * part_size, job.ids.size());
    const std::size_t mismatch = RowCopier</*IsGather=*/true>::run(
        job, part * part_size, end, [](std::int64_t) { return true; });
    std::size_t first = first_mismatch;
    while (mismatch < first && !first_mismatch.compare_exchange_weak(first, mismatch)) {
    }
  });
  return first_mismatch;
}

// Each task reads all the ids, and takes those that hash to it. So equal ids are written in order,
// by one thread.
inline void scatter_rows(const RowJob& job, Executor* executor) {
  constexpr std::uint64_t kGoldenRatio = 0x9e3779b97f4a7c15U;
  const std::size_t task_count = count_row_tasks(job, executor);
  run_row_tasks(executor, task_count, [&](std::size_t task) {
    RowCopier</*IsGather=*/false>::run(job, 0, job.ids.size(), [=](std::int64_t id) {
      return task_count == 1 ||
             multiply_high(static_cast<std::uint64_t>(id) * kGoldenRatio, task_count) == task;
    });
  });
}

}  // namespace detail
SHARDMATH_NAMESPACE_END
