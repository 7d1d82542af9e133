// SPDX-License-Identifier: Apache-2.0
// Copies rows by id.
//
// Random rows wait for memory and for the page tables, so each is prefetched well before its copy.
// A processor overlaps those waits only as far as its window of instructions reaches. So a batch
// of addresses is worked out first, and the loop that prefetches and copies does nothing else.
// Where all slices have one size, that loop is a kernel for the size, which gains a third.
#pragma once

#include <atomic>
#include <cstddef>
#include <cstdint>
#include <cstring>
#include <new>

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

// One thread's slices, from when they are found until they are copied.
template <bool IsGather>
class RowCopier {
 public:
  // Copies the positions in [begin, end) whose id is_mine. Returns the first whose scales differ,
  // or kNoPosition.
  template <class IsMine>
  static std::size_t run(const RowJob& job, std::size_t begin, std::size_t end, IsMine is_mine) {
    std::size_t mismatch = kNoPosition;
    on_stack(sizeof(Batch), [&](void* batch) {
      RowCopier copier(job, *::new (batch) Batch);
      mismatch =
          with_typed_ids(job.ids, [&](auto ids) { return copier.copy(ids, begin, end, is_mine); });
    });
    return mismatch;
  }

 private:
  static constexpr std::size_t kBatchLength = 256;
  static constexpr std::size_t kAhead = 48;

  // The slices that have been found. The last kAhead are only prefetched, and start the next batch.
  struct Batch {
    Address in_shard[kBatchLength + kAhead];
    Address in_host[kBatchLength + kAhead];
    const RowSlice* slices[kBatchLength + kAhead];
  };

  // The row that is being added to the batch, and the ids after it.
  template <class Id>
  struct Cursor {
    const Id* next_id;
    const Id* last_id;
    Address host_row;
    std::int64_t id = 0;
    const RowSlice* slice = nullptr;
    const RowSlice* last_slice = nullptr;
  };

  RowCopier(const RowJob& job, Batch& batch)
      : job_(job), side_(IsGather ? job.plan.reads : job.plan.writes), batch_(batch) {}

  template <class Id, class IsMine>
  std::size_t copy(Span<Id> ids, std::size_t begin, std::size_t end, IsMine is_mine) {
    SHARDMATH_DETAIL_DEBUG_ASSERT(begin <= end && end <= ids.size());
    const std::size_t left = goes_shard_by_shard() ? copy_shard_by_shard(ids, begin, end, is_mine)
                                                   : copy_row_by_row(ids, begin, end, is_mine);
    for (std::size_t i = 0; i < left; ++i) copy_slice(i);
    return mismatch_;
  }

  // Only one shard's page tables are then in use at a time, but each shard is a pass over the host.
  bool goes_shard_by_shard() const {
    constexpr std::size_t kMostPasses = 8;
    return job_.plan.engine.tuning.rows_spare_page_tables && side_.move != nullptr &&
           job_.plan.stretch_starts.size() == 2 && side_.slices.size() <= kMostPasses;
  }

  // This and the next return how many slices they leave in the batch.
  template <class Id, class IsMine>
  SHARDMATH_DETAIL_NOINLINE std::size_t copy_shard_by_shard(Span<Id> ids, std::size_t begin,
                                                            std::size_t end, IsMine is_mine) {
    const std::int64_t row_bytes = job_.plan.row_bytes;
    Batch& batch = batch_;
    std::size_t count = 0;
    for (const RowSlice& slice : side_.slices) {
      const Address first_row = slice.address_in(job_.shards, 0);
      const auto stride = static_cast<Address>(slice.row_stride_bytes);
      Address in_host = offset_by(job_.host, to_int64(begin) * row_bytes + slice.host_offset_bytes);
      for (std::size_t i = begin; i < end; ++i, in_host = offset_by(in_host, row_bytes)) {
        if (!is_mine(ids[i])) continue;
        batch.in_shard[count] = first_row + static_cast<Address>(ids[i]) * stride;
        batch.in_host[count] = in_host;
        batch.slices[count] = &slice;
        if (++count < kBatchLength + kAhead) continue;
        copy_batch();
        count = kAhead;
      }
    }
    return count;
  }

  template <class Id, class IsMine>
  std::size_t copy_row_by_row(Span<Id> ids, std::size_t begin, std::size_t end, IsMine is_mine) {
    Cursor<Id> cursor{ids.data() + begin, ids.data() + end,
                      offset_by(job_.host, (to_int64(begin) - 1) * job_.plan.row_bytes)};
    std::size_t count = fill_batch(cursor, 0, is_mine);
    for (; count == kBatchLength + kAhead; count = fill_batch(cursor, kAhead, is_mine))
      copy_batch();
    return count;
  }

  // Adds slices to the first `count`, until the batch is full or the ids end. Returns their number.
  // It makes no call, and so keeps what it needs in registers.
  template <class Id, class IsMine>
  SHARDMATH_DETAIL_NOINLINE std::size_t fill_batch(Cursor<Id>& cursor, std::size_t count,
                                                   IsMine is_mine) const {
    // Copies, which the stores cannot alias.
    Cursor<Id> at = cursor;
    const SourceBuffers shards = job_.shards;
    const RowSlice* const slices = side_.slices.data();
    const std::size_t* const starts = side_.slice_starts.data();
    const StretchFinder stretches = job_.plan.stretches;
    const std::int64_t row_bytes = job_.plan.row_bytes;
    Batch& batch = batch_;
    for (;;) {
      for (; at.slice != at.last_slice; ++at.slice, ++count) {
        if (count == kBatchLength + kAhead) {
          cursor = at;
          return count;
        }
        batch.in_shard[count] = at.slice->address_in(shards, at.id);
        batch.in_host[count] = offset_by(at.host_row, at.slice->host_offset_bytes);
        batch.slices[count] = at.slice;
      }
      if (at.next_id == at.last_id) break;
      at.id = *at.next_id++;
      at.host_row = offset_by(at.host_row, row_bytes);
      if (!is_mine(at.id)) continue;
      const std::size_t stretch = stretches.find(at.id);
      at.slice = slices + starts[stretch];
      at.last_slice = slices + starts[stretch + 1];
    }
    cursor = at;
    return count;
  }

  SHARDMATH_DETAIL_NOINLINE void copy_batch() {
    Batch& batch = batch_;
    const Prefetch kind = row_prefetch(job_.plan.engine.tuning);
    // A non-temporal line is soon dropped again.
    const std::size_t ahead = kind == Prefetch::kNonTemporal ? kAhead / 3 : kAhead;
    if (side_.move != nullptr) {
      side_.move({IsGather ? batch.in_shard : batch.in_host,
                  IsGather ? batch.in_host : batch.in_shard, batch.in_shard + ahead, kBatchLength,
                  side_.slices[0].run_bytes});
    } else {
      for (std::size_t i = 0; i < kBatchLength; ++i) {
        prefetch_run(batch.in_shard[i + ahead], batch.slices[i + ahead]->run_bytes, kind);
        copy_slice(i);
      }
    }
    for (std::size_t i = 0; i < kAhead; ++i) {
      batch.in_shard[i] = batch.in_shard[kBatchLength + i];
      batch.in_host[i] = batch.in_host[kBatchLength + i];
      batch.slices[i] = batch.slices[kBatchLength + i];
    }
  }

  SHARDMATH_DETAIL_ALWAYS_INLINE void copy_slice(std::size_t place) {
    const RowSlice& slice = *batch_.slices[place];
    const Address in_shard = batch_.in_shard[place];
    const Address in_host = batch_.in_host[place];
    if (slice.loop_count == 0 && !slice.is_compared) {
      std::memcpy(byte_at(IsGather ? in_host : in_shard), byte_at(IsGather ? in_shard : in_host),
                  to_size(slice.run_bytes));
    } else if (!move_each_run(job_.plan, slice, in_shard, in_host, IsGather)) {
      mismatch_ =
          smaller<std::size_t>(mismatch_, (in_host - job_.host) / to_size(job_.plan.row_bytes));
    }
  }

  const RowJob& job_;
  const RowSide& side_;
  Batch& batch_;
  std::size_t mismatch_ = kNoPosition;
};

// How many threads the job repays.
inline std::size_t count_row_tasks(const RowJob& job, const Executor* executor) {
  // A random row costs about as much as this many more bytes in order.
  constexpr std::int64_t kRowCostBytes = 256;
  if (executor == nullptr) return 1;
  const std::int64_t cost_bytes =
      saturating_multiply(to_int64(job.ids.size()), job.plan.row_bytes + kRowCostBytes);
  const std::int64_t most =
      smaller<std::int64_t>(cost_bytes / job.plan.engine.tuning.task_bytes, 1 << 16);
  return larger<std::size_t>(smaller(executor->concurrency(), to_size(most)), 1);
}

// Returns the first position whose scales differ, or kNoPosition.
inline std::size_t gather_rows(const RowJob& job, Executor* executor) {
  // More parts than threads, so that one slow core does not hold up the run.
  constexpr std::size_t kPartsPerThread = 4;
  const std::size_t thread_count = count_row_tasks(job, executor);
  const std::size_t part_count = thread_count == 1 ? 1 : thread_count * kPartsPerThread;
  const std::size_t part_size = job.ids.size() / part_count + 1;
  std::atomic<std::size_t> first_mismatch{kNoPosition};
  const auto copy_part = [&](std::size_t part) {
    const std::size_t end = smaller((part + 1) * part_size, job.ids.size());
    const std::size_t mismatch = RowCopier</*IsGather=*/true>::run(
        job, smaller(part * part_size, end), end, [](std::int64_t) { return true; });
    std::size_t first = first_mismatch;
    while (mismatch < first && !first_mismatch.compare_exchange_weak(first, mismatch)) {
    }
  };
  part_count == 1 ? copy_part(0) : executor->parallel_for(part_count, copy_part);
  return first_mismatch;
}

// Each task reads all the ids, and takes those that hash to it. So equal ids are written in order,
// by one thread.
inline void scatter_rows(const RowJob& job, Executor* executor) {
  constexpr std::uint64_t kGoldenRatio = 0x9e3779b97f4a7c15U;
  const std::size_t task_count = count_row_tasks(job, executor);
  using Copier = RowCopier</*IsGather=*/false>;
  if (task_count == 1) {
    Copier::run(job, 0, job.ids.size(), [](std::int64_t) { return true; });
    return;
  }
  executor->parallel_for(task_count, [&](std::size_t task) {
    Copier::run(job, 0, job.ids.size(), [=](std::int64_t id) {
      return multiply_high(static_cast<std::uint64_t>(id) * kGoldenRatio, task_count) == task;
    });
  });
}

}  // namespace detail
SHARDMATH_NAMESPACE_END
