// SPDX-License-Identifier: Apache-2.0
// Takes steps through their three stages, read, copy and write, with several under way at once.
#pragma once

#include <atomic>
#include <cstddef>
#include <cstdint>

#include "shardmath/detail/device/channel.hpp"
#include "shardmath/detail/device/schedule.hpp"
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
  std::atomic<std::int64_t> taken_count{0};  // of its tasks, or of its steps if it has kept them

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
  Worker(SharedRun& shared, std::byte* staging, std::int64_t slot_count, Executor* executor)
      : shared_(shared),
        setup_(*shared.phase->setup),
        executor_(executor),
        source_(*shared.phase, shared.taken_count, /*compiles=*/true),
        read_back_callback_(shared.options.read_back),
        read_backs_(&read_back_callback_, 1, shared.failure, shared.lent),
        reads_(shared.ends.reader, setup_.options.max_in_flight, shared.failure, shared.lent),
        writes_(shared.ends.writer, setup_.options.max_in_flight, shared.failure, shared.lent) {
    const std::int64_t slot_bytes = shared.phase->slot_bytes;
    slots_.reserve(to_size(slot_count));
    for (std::int64_t i = 0; i < slot_count; ++i) {
      slots_.emplace_back().staging = {staging + i * slot_bytes, slot_bytes};
    }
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
      while (begun_count_ - copied_count_ < reads_ahead && begin_step()) ++begun_count_;
      if (copied_count_ == begun_count_) break;
      copy_step(slot(copied_count_++));
      if (setup_.targets != Reach::kAsynchronous) end_step();
    }
    while (ended_count_ < begun_count_) end_step();
  }

  Slot& slot(std::uint64_t number) {
    return slots_[static_cast<std::size_t>(number % slots_.size())];
  }

  // `is_target` tells which side's buffers the requests name.
  template <class Request>
  void start(Channel<Request>& channel, const Slot& current, const RequestList& requests,
             bool is_target) {
    const Step& step = *current.step;
    const Endpoints& ends = shared_.ends;
    const DeviceOptions& options = setup_.options;
    const RequestKind kind = std::is_same_v<Request, WriteRequest> ? options.writes : options.reads;
    requests.for_each_call(kind == RequestKind::kPitched, [&](const Call& call) {
      std::byte* memory = current.staging.data();
      if (call.buffers.memory != kStaging) {
        const std::size_t position = step.tensor.first_buffer(!is_target) + call.buffers.memory;
        memory = is_target ? const_cast<std::byte*>(ends.sources[position].data())
                           : ends.targets[position].data();
      }
      const std::size_t position = step.tensor.first_buffer(is_target) + call.buffers.device;
      channel.start(call, step.work->plan.side(is_target), step.tensor.number,
                    setup_.place_of(position, is_target), memory);
    });
  }

  // Leaves the slot's step null if there is no more.
  Result<void> take_step(Slot& current) {
    current.step = nullptr;
    const Span<Step> kept = shared_.phase->steps;
    if (kept.empty()) {
      SHARDMATH_ASSIGN_OR_RETURN(const bool has_step, source_.next(current.own_step));
      if (has_step) current.step = &current.own_step;
    } else if (const std::size_t number = to_size(shared_.taken_count++); number < kept.size()) {
      current.step = &kept[number];
    }
    // The schedule rules this out. Were it wrong, the run must still not write past its staging.
    const std::int64_t needed_bytes = current.step != nullptr ? current.step->staging_bytes : 0;
    if (holds_bytes(current.staging.size(), needed_bytes)) return {};
    return fail(ErrorCode::kLimitExceeded, "a step needs ", needed_bytes,
                " bytes of staging, but has ", current.staging.size());
  }

  // False if there is none to begin.
  bool begin_step() {
    if (begun_count_ - ended_count_ == slots_.size()) end_step();
    if (shared_.failure.has_failed()) return false;
    Slot& current = slot(begun_count_);
    const auto take = [&] { return take_step(current); };
    if (!shared_.failure.attempt({ErrorCode::kLimitExceeded}, take) || current.step == nullptr) {
      return false;
    }
    if (current.step->reads_back) start(read_backs_, current, current.step->writes, true);
    if (current.step->own_copies.empty()) start_reads(current, 0);
    return true;
  }

  void start_reads(Slot& current, std::size_t pass) {
    start(reads_, current, current.step->passes[pass].reads, /*is_target=*/false);
    current.reads_end = reads_.started_count();
  }

  void copy_step(Slot& current) {
    const Step& step = *current.step;
    if (!step.own_copies.empty()) return copy_sources_in_turn(step, current.staging.data());
    for (std::size_t pass = 0; pass < step.passes.size(); ++pass) {
      if (pass > 0) start_reads(current, pass);
      reads_.wait_until(current.reads_end);
      if (shared_.failure.has_failed()) return;
      copy(step, pass, current.staging);
    }
    if (step.comparison != nullptr) {
      shared_.failure.attempt({ErrorCode::kLimitExceeded},
                              [&] { return compare(step, current.staging.data()); });
    }
    start(writes_, current, step.writes, /*is_target=*/true);
    current.writes_end = writes_.started_count();
  }

  // The reader is blocking, and the targets are in memory.
  void copy_sources_in_turn(const Step& step, std::byte* staging) {
    const PlanData& plan = step.work->plan;
    const Tensor& tensor = step.tensor;
    const Copy* next = step.own_copies.data();
    step.passes[0].reads.for_each_call(/*may_pitch=*/false, [&](const Call& call) {
      reads_.start(call, plan.source, tensor.number,
                   setup_.place_of(tensor.first_source + call.buffers.device, false), staging);
      if (shared_.failure.has_failed()) return;
      const Copy& copy = *next++;
      const Bytes target = shared_.ends.targets[tensor.first_target + copy.target.buffer];
      copy_strip(plan.program.list.nest_of(copy), plan.engine.find_move(copy.run_elements),
                 address_of(staging), address_of(target.data()));
    });
  }

  void copy(const Step& step, std::size_t pass, const Bytes& staging) {
    const PlanData& plan = step.work->plan;
    const Program& program = step.whole_buffers.empty() ? step.passes[pass].program : plan.program;
    if (program.bands.empty()) return;
    Span<Bytes> staged_sources(&staging, 1);
    Span<Bytes> staged_targets(&staging, 1);
    if (!step.whole_buffers.empty()) {
      buffers_.clear();
      buffers_.reserve(step.whole_buffers.size());
      for (const ByteRange range : step.whole_buffers) {
        buffers_.push_back({staging.data() + range.offset_bytes, range.size_bytes});
      }
      staged_sources = {buffers_.data(), plan.source.buffer_count()};
      staged_targets = {buffers_.data() + plan.source.buffer_count(), plan.target.buffer_count()};
    }
    const Endpoints& ends = shared_.ends;
    const bool stages_targets = setup_.writes() || step.comparison != nullptr;
    CachePolicy policy = cache_policy(program.engine, shared_.schedule.total_bits / 8);
    // Staging that is read at once should stay in the cache.
    if (stages_targets && setup_.targets != Reach::kAsynchronous) policy.streams = nullptr;
    execute(program,
            {setup_.reads() ? SourceBuffers(staged_sources) : ends.sources,
             stages_targets ? staged_targets : ends.targets,
             setup_.reads() ? 0 : step.tensor.first_source,
             stages_targets ? 0 : step.tensor.first_target},
            policy, executor_);
  }

  SHARDMATH_DETAIL_COLD Result<void> compare(const Step& step, const std::byte* staging) const {
    const PlanData& checks = step.work->plan;
    const Comparison& comparison = *step.comparison;
    const std::byte* const reference = checks.target.is_written()
                                           ? shared_.ends.targets[step.tensor.first_target].data()
                                           : staging;
    const Result<void> same =
        compare_replica(checks, comparison.check, comparison.clip, {staging, comparison.replica},
                        {reference, comparison.reference});
    if (same.ok()) return {};
    return about_tensor(shared_.schedule.members, step.tensor.number, same.error());
  }

  void end_step() {
    const Slot& current = slot(ended_count_++);
    writes_.wait_until(current.writes_end);
    shared_.add_progress(current.step->progress_bits);
  }

  SharedRun& shared_;
  const Setup& setup_;
  Executor* executor_;
  StepSource source_;

  ObjectVector<Slot> slots_;
  Vector<Bytes> buffers_;  // of a step that stages them whole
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
