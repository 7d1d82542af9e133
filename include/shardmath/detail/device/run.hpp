// SPDX-License-Identifier: Apache-2.0
// Runs a schedule. Everything that can be refused is, before the first call.
#pragma once

#include <cstddef>
#include <cstdint>
#include <new>

#include "shardmath/detail/base/shared.hpp"
#include "shardmath/detail/device/worker.hpp"
#include "shardmath/detail/plans/check_buffers.hpp"
#include "shardmath/detail/support/object_vector.hpp"

SHARDMATH_NAMESPACE_BEGIN
namespace detail {
struct CallbacksAccess {
  // A side that is the host buffer has no callbacks, which is fine.
  template <class Request>
  static Result<void> check(const char* role, const DeviceCallbacks<Request>* given) {
    if (given == nullptr) return {};
    if (!given->start_.is_null && !(given->wait_ && given->wait_->is_null)) return {};
    return invalid("the ", role, " has a null callback");
  }
};

namespace io {

// The caller's staging memory, or some of our own.
class Staging {
 public:
  explicit Staging(const SharedRun& run)
      : run_(run), alignment_{to_size(run.schedule.setup.slot_alignment_bytes())} {}
  Staging(const Staging&) = delete;
  Staging& operator=(const Staging&) = delete;

  // If the thread was ended in a callback, a device may still be using it, and it is leaked.
  ~Staging() {
    if (run_.lent == 0) ::operator delete(own_, alignment_);
  }

  Result<void> reserve() {
    const std::int64_t size_bytes = run_.schedule.staging_bytes;
    SHARDMATH_TRY(check_staging(run_.schedule.setup, size_bytes, run_.options.staging));
    if (run_.options.staging.size() > 0 || size_bytes == 0) return {};
    if (holds_bytes(PTRDIFF_MAX, size_bytes)) {
      own_ = ::operator new(to_size(size_bytes), alignment_, std::nothrow);
    }
    if (own_ != nullptr) return {};
    return fail(ErrorCode::kLimitExceeded, "could not allocate ", size_bytes, " bytes of staging");
  }

  std::byte* data() const {
    return own_ != nullptr ? static_cast<std::byte*>(own_)
                           : aligned_part(run_.options.staging, run_.schedule.setup).data();
  }

 private:
  const SharedRun& run_;
  std::align_val_t alignment_;
  void* own_ = nullptr;
};

template <class Request>
Reach reach_of(const DeviceCallbacks<Request>* callbacks) {
  if (callbacks == nullptr) return Reach::kMemory;
  return callbacks->is_asynchronous() ? Reach::kAsynchronous : Reach::kBlocking;
}

inline Result<void> check_endpoints(Span<Member> members, const Endpoints& ends, Bytes staging) {
  SHARDMATH_TRY(check_has_tables(members));
  SHARDMATH_TRY(CallbacksAccess::check("reader", ends.reader));
  SHARDMATH_TRY(CallbacksAccess::check("writer", ends.writer));
  if (ends.reader == nullptr) {
    SHARDMATH_TRY(check_buffers(members, ends.sources, /*is_target=*/false));
  }
  if (ends.writer == nullptr) {
    SHARDMATH_TRY(check_buffers(members, ends.targets, /*is_target=*/true));
  }
  return check_overlaps(members, ends.sources, ends.targets, staging);
}

inline std::int64_t address_bits(const Endpoints& ends) {
  const SourceBuffers buffers = ends.reader == nullptr ? ends.sources : SourceBuffers(ends.targets);
  std::uintptr_t bits = 0;
  for (std::size_t i = 0; i < buffers.size(); ++i)
    bits |= reinterpret_cast<std::uintptr_t>(buffers[i].data());
  return static_cast<std::int64_t>(bits % kMaxAlignmentBytes);
}

inline void run_phase(SharedRun& run, const Phase& phase, std::byte* staging) {
  if (phase.errands.empty() || run.failure.has_failed()) return;
  run.phase = &phase;
  run.taken_count = 0;
  const auto work = [&](std::int64_t first_slot, std::int64_t slot_count, Executor* executor) {
    run.failure.attempt({ErrorCode::kLimitExceeded}, [&] {
      Shared<Worker>::make(run, staging + first_slot * phase.slot_bytes, slot_count, executor)
          ->run();
      return Result<void>();
    });
  };
  Executor* const executor = run.options.executor;
  if (!phase.is_parallel || phase.slot_count == 1 || executor == nullptr) {
    return work(0, phase.slot_count, executor);
  }
  executor->parallel_for(to_size(phase.slot_count),
                         [&](std::size_t slot) { work(to_int64(slot), 1, nullptr); });
}

// Calls visit(tensor, buffer) for each target that gets a last write.
inline void for_each_last_write(const Schedule& schedule,
                                FunctionRef<void(const Tensor&, std::size_t)> visit) {
  if (!schedule.setup.writes() || !schedule.setup.options.mark_last_writes) return;
  for_each_tensor(schedule.members, [&](const Tensor& tensor) {
    const PlanData& plan = *schedule.members[tensor.member].plan;
    const std::size_t count =
        plan.own_targets ? plan.own_targets->size() : plan.target.buffer_count();
    for (std::size_t i = 0; i < count; ++i)
      visit(tensor, plan.own_targets ? (*plan.own_targets)[i] : i);
  });
}

inline void mark_last_writes(SharedRun& run) {
  const Setup& setup = run.schedule.setup;
  if (!setup.options.mark_last_writes) return;
  Channel<WriteRequest> writes(run.ends.writer, setup.options.max_in_flight, run.failure, run.lent);
  // Backends refuse a null or misaligned pointer, even for no bytes. This one is never read.
  std::byte* const nothing = byte_at(offset_by(0, kMaxAlignmentBytes));
  run.failure.attempt({ErrorCode::kLimitExceeded}, [&] {
    for_each_last_write(run.schedule, [&](const Tensor& tensor, std::size_t buffer) {
      writes.start({{buffer}, 0, 0, 0, {1, 0, 0}}, run.schedule.members[tensor.member].plan->target,
                   tensor.number, setup.place_of(tensor.first_target + buffer, true), nothing,
                   /*is_last=*/true);
    });
    return Result<void>();
  });
  writes.drain();
}

// Of the options, only the executor, the staging and the callbacks are used.
inline Result<void> run_schedule(const Schedule& schedule, const Endpoints& ends,
                                 const DeviceOptions& options) {
  SharedRun run(schedule, ends, options);
  Staging staging(run);
  SHARDMATH_TRY(staging.reserve());
  if (ends.reader == nullptr && has_checks(schedule.members)) {
    SHARDMATH_TRY(compare_in_memory(schedule.members, ends.sources, {}, /*is_first=*/true));
  }
  for (const Phase& phase : schedule.phases) run_phase(run, phase, staging.data());
  run.add_progress(0);
  mark_last_writes(run);
  return run.failure.take_result(count_tensors(schedule.members).number > 1);
}

}  // namespace io

inline Result<void> run_on_devices(Span<Member> members, const io::Endpoints& ends,
                                   const DeviceOptions& options) {
  SHARDMATH_TRY(io::check_endpoints(members, ends, options.staging));
  io::Schedule schedule(
      members, io::make_setup(io::reach_of(ends.reader), io::reach_of(ends.writer), options,
                              io::address_bits(ends)));
  SHARDMATH_TRY(io::plan_schedule(schedule, /*keeps_steps=*/false));
  return io::run_schedule(schedule, ends, options);
}

}  // namespace detail
SHARDMATH_NAMESPACE_END
