// SPDX-License-Identifier: Apache-2.0
// Takes steps through their three stages, read, copy and write, with several under way at once.
#pragma once

#include <atomic>
#include <cstddef>
#include <cstdint>
#include <functional>

#include "shardmath/detail/device/channel.hpp"
#include "shardmath/detail/device/step.hpp"
#include "shardmath/detail/support/object_vector.hpp"

SHARDMATH_NAMESPACE_BEGIN
namespace detail::io {

// Each side has callbacks, or else buffers in memory.
struct Endpoints {
  const DeviceReader* reader;
  SourceBuffers sources;
  const DeviceWriter* writer;
  Span<Bytes> targets;
};

// What the workers of one run share.
class SharedRun {
 public:
  SharedRun(const Schedule& run_schedule, const Endpoints& run_ends,
            const DeviceOptions& run_options)
      : schedule(run_schedule), ends(run_ends), options(run_options) {}

  // A thread that finds another reporting does not wait. So call it last with 0, from one thread.
  void add_progress(std::int64_t bits) {
    if (!options.progress) return;
    done_bits_ += bits;
    if (failure.has_failed() || is_reporting_.exchange(true)) return;
    const std::int64_t done = done_bits_;
    if (done > reported_bits_ && !failure.has_failed()) {
      reported_bits_ = done;
      failure.attempt({ErrorCode::kCancelled}, [&] { return report(done); });
    }
    is_reporting_ = false;
  }

  const Schedule& schedule;
  const Endpoints& ends;
  const DeviceOptions& options;  // for what may change from run to run
  FirstFailure failure;
  std::int64_t lent = 0;  // asynchronous requests in flight

  // Of the phase that is running.
  const Phase* phase = nullptr;
  Span<Step> built_steps;  // empty unless the run was prepared
  Vector<std::byte> carries;
  std::atomic<std::int64_t> next_step{0};

 private:
  Result<void> report(std::int64_t done_bits) const {
    const Progress progress{ceil_div(done_bits, 8), ceil_div(schedule.total_bits, 8)};
    if (options.progress(progress)) return {};
    return fail(ErrorCode::kCancelled, "the progress callback cancelled the run after ",
                progress.done_bytes, " of ", progress.total_bytes, " bytes");
  }

  std::atomic<std::int64_t> done_bits_{0};
  std::atomic<bool> is_reporting_{false};
  std::int64_t reported_bits_ = 0;
};

class Worker {
 public:
  // `staging` holds `slot_count` slots, which outlive it. The executor shares out each step's copy.
  Worker(SharedRun& shared, std::byte* staging, std::size_t slot_count, Executor* executor)
      : shared_(shared),
        setup_(*shared.phase->setup),
        executor_(executor),
        cursor_(*shared.phase),
        builder_(*shared.phase),
        slots_(slot_count),
        read_back_callback_(shared.options.read_back),
        read_backs_(&read_back_callback_, 1, shared.failure, shared.lent),
        reads_(shared.ends.reader, setup_.options.max_in_flight, shared.failure, shared.lent),
        writes_(shared.ends.writer, setup_.options.max_in_flight, shared.failure, shared.lent) {
    const std::size_t slot_bytes = to_size(shared.phase->slot_bytes);
    for (std::size_t i = 0; i < slot_count; ++i)
      slots_[i].staging = {staging + i * slot_bytes, slot_bytes};
  }

  // Whatever happens, unless the thread is ended, nothing is in flight when it returns.
  void run() {
    shared_.failure.attempt({ErrorCode::kLimitExceeded}, [&] {
      take_steps();
      return Result<void>();
    });
    reads_.drain();
    writes_.drain();
  }

 private:
  struct Slot {
    Bytes staging;
    Step own_step;
    const Step* step = nullptr;
    // Each channel's count once this step's requests had been started.
    std::uint64_t reads_end = 0;
    std::uint64_t writes_end = 0;
  };

  void take_steps() {
    // The slots that are not being read into hold writes in flight.
    std::uint64_t reads_ahead = setup_.sources == Reach::kAsynchronous ? slots_.size() : 1;
    if (setup_.targets == Reach::kAsynchronous) reads_ahead -= reads_ahead / 2;
    for (;;) {
      while (may_read_ahead(reads_ahead) && begin_step()) ++begun_count_;
      if (copied_count_ == begun_count_) break;
      copy_step(slot(copied_count_++));
      if (setup_.targets != Reach::kAsynchronous) end_step();
    }
    while (ended_count_ < begun_count_) end_step();
  }

  // In file order, no step may overtake the later passes of the one before it.
  bool may_read_ahead(std::uint64_t most_steps) {
    return begun_count_ == copied_count_ ||
           (begun_count_ - copied_count_ < most_steps &&
            (!setup_.is_in_file_order() || slot(begun_count_ - 1).step->passes.size() == 1));
  }

  Slot& slot(std::uint64_t number) {
    return slots_[static_cast<std::size_t>(number % slots_.size())];
  }

  template <class Request>
  void start(Channel<Request>& channel, const Slot& current, const Side& side,
             const RequestList& requests, std::size_t first, std::size_t end) {
    const Tensor& tensor = current.step->tensor;
    const Endpoints& ends = shared_.ends;
    requests.for_each_call(first, end, [&](const Call& call) {
      const std::size_t buffer = call.route.memory;
      std::byte* const memory =
          buffer == kStaging ? current.staging.data()
          : ends.writer == nullptr
              ? ends.targets[tensor.first_target + buffer].data()
              : const_cast<std::byte*>(ends.sources[tensor.first_source + buffer].data());
      channel.start(call, side, tensor.number, memory);
    });
  }

  // False if there is none to begin.
  bool begin_step() {
    if (begun_count_ - ended_count_ == slots_.size()) end_step();
    if (shared_.failure.has_failed()) return false;
    const std::int64_t number = shared_.next_step++;
    if (number >= shared_.phase->step_count) return false;
    Slot& current = slot(begun_count_);
    current.step =
        shared_.built_steps.empty() ? &current.own_step : &shared_.built_steps[to_size(number)];
    if (shared_.built_steps.empty()) {
      cursor_.seek(number);
      const auto build = [&] {
        return builder_.build(cursor_.series(), cursor_.step_in_series(), current.own_step);
      };
      if (!shared_.failure.attempt({ErrorCode::kLimitExceeded}, build)) return false;
    }
    const Step& step = *current.step;
    start(read_backs_, current, step.work->plan.target, step.read_backs, 0, step.read_backs.size());
    start_reads(current, 0);
    return true;
  }

  void start_reads(Slot& current, std::size_t pass) {
    const Step& step = *current.step;
    start(reads_, current, step.work->plan.source, step.reads,
          pass == 0 ? 0 : step.passes[pass - 1].reads_end, step.passes[pass].reads_end);
    current.reads_end = reads_.started_count();
  }

  void copy_step(Slot& current) {
    const Step& step = *current.step;
    std::byte* const staging = current.staging.data();
    for (const Carry& carry : step.carries)
      staging[carry.first_byte] = shared_.carries[carry.number];
    for (std::size_t pass = 0; pass < step.passes.size(); ++pass) {
      if (pass > 0) start_reads(current, pass);
      reads_.wait_until(current.reads_end);
      if (shared_.failure.has_failed()) return;
      copy(step, step.passes[pass].program, current.staging);
      compare(step, pass, staging);
    }
    for (const Carry& carry : step.carries) {
      if (carry.last_byte >= 0) shared_.carries[carry.number] = staging[carry.last_byte];
    }
    start(writes_, current, step.work->plan.target, step.writes, 0, step.writes.size());
    current.writes_end = writes_.started_count();
  }

  // Staging stays in the cache for a blocking backend, and is left there by one.
  void copy(const Step& step, const Program& program, const Bytes& staging) const {
    if (program.bands.empty()) return;
    const Endpoints& ends = shared_.ends;
    const Span<Bytes> staged(&staging, 1);
    CachePolicy policy = cache_policy(program.engine, shared_.schedule.total_bits / 8);
    if (setup_.targets == Reach::kBlocking) policy.streams = nullptr;
    execute(program,
            {ends.reader != nullptr ? SourceBuffers(staged) : ends.sources,
             ends.writer != nullptr ? staged : ends.targets,
             ends.reader != nullptr ? 0 : step.tensor.first_source,
             ends.writer != nullptr ? 0 : step.tensor.first_target},
            policy, executor_);
  }

  SHARDMATH_DETAIL_NOINLINE void compare(const Step& step, std::size_t pass,
                                         const std::byte* staging) const {
    const PlanData& checks = step.work->plan;
    AddressingCache host(checks.target);
    for (std::size_t i = pass == 0 ? 0 : step.passes[pass - 1].comparisons_end;
         i < step.passes[pass].comparisons_end && !shared_.failure.has_failed(); ++i) {
      const Comparison& part = step.comparisons[i];
      const Compared read =
          part.read_region == kInMemory
              ? Compared{shared_.ends.targets[step.tensor.first_target].data(), host.of(0)}
              : Compared{staging, step.regions[part.read_region]};
      shared_.failure.attempt({ErrorCode::kLimitExceeded}, [&] {
        const Result<void> same =
            compare_replica(checks, part.check, step.compared[i],
                            {staging, step.regions[part.replica_region]}, read);
        return same.ok() ? Result<void>()
                         : about_tensor(shared_.schedule.members, step.tensor.number, same.error());
      });
    }
  }

  void end_step() {
    const Slot& current = slot(ended_count_++);
    writes_.wait_until(current.writes_end);
    shared_.add_progress(current.step->bits);
  }

  SharedRun& shared_;
  const Setup& setup_;
  Executor* executor_;
  StepCursor cursor_;
  StepBuilder builder_;

  ObjectVector<Slot> slots_;
  std::uint64_t begun_count_ = 0;
  std::uint64_t copied_count_ = 0;
  std::uint64_t ended_count_ = 0;

  DeviceReader read_back_callback_;
  Channel<ReadRequest> read_backs_;
  Channel<ReadRequest> reads_;
  Channel<WriteRequest> writes_;
};

}  // namespace detail::io
SHARDMATH_NAMESPACE_END
