// SPDX-License-Identifier: Apache-2.0
// The order of a run's steps, and the staging that they take. It holds no step: its size grows with
// the transfers, and not with the bytes.
#pragma once

#include <cstddef>
#include <cstdint>
#include <utility>
#include <vector>

#include "shardmath/detail/base/shared.hpp"
#include "shardmath/detail/device/group_jobs.hpp"
#include "shardmath/detail/support/object_vector.hpp"

SHARDMATH_NAMESPACE_BEGIN
namespace detail::io {

// A series of steps of one tensor.
struct Series {
  enum class Kind { kDirect, kStaged, kTail };

  Kind kind;
  std::size_t work;
  std::size_t index;  // in Work::direct, Grouping::groups or Work::tails
  Tensor tensor;
  std::int64_t step_count;
  std::size_t first_carry;  // it has one for each of its jobs
};

struct ScheduledWork {
  ScheduledWork(const Member& member, const PlanData& plan, const Setup& setup)
      : work(member, plan, setup) {}

  Work work;
  Grouping grouping;
};

// Replicas are compared with each other before the copies, and with the host buffer after them.
enum PhaseNumber : std::size_t { kFirstChecksPhase, kCopyPhase, kLastChecksPhase, kPhaseCount };

// Steps that are all over before the next phase begins.
struct Phase {
  const Setup* setup = nullptr;
  ObjectVector<Shared<ScheduledWork>> works;  // by member; null if it has no part
  Vector<Series> series;
  bool takes_turns = true;  // the first step of each series, then the second: all devices stay busy
  std::int64_t step_count = 0;
  std::size_t carry_count = 0;

  // Either one worker has all the slots, to overlap asynchronous requests, or each slot has a
  // worker of its own on the executor.
  std::int64_t slot_bytes = 0;
  std::int64_t slot_count = 1;
  bool is_parallel = false;
  std::int64_t tail_bytes = 0;  // what one step fills of a tail
};

// Its parts point into it, so it stays where it was made.
struct Schedule {
  Schedule(Span<Member> run_members, const Setup& run_setup)
      : members(run_members.begin(), run_members.end()),
        setup(run_setup),
        checks_setup{setup.sources, Reach::kMemory, setup.options} {}
  Schedule(const Schedule&) = delete;
  Schedule& operator=(const Schedule&) = delete;

  std::vector<Member> members;
  Setup setup;
  Setup checks_setup;  // checks write nothing
  Phase phases[kPhaseCount];
  std::int64_t total_bits = 0;
  std::int64_t staging_bytes = 0;
  bool has_direct = false;
  bool reads_back = false;
};

// Finds a phase's steps by number, in ascending order.
class StepCursor {
 public:
  explicit StepCursor(const Phase& phase) : phase_(phase) {}

  void seek(std::int64_t number) {
    for (const Span<Series> all = phase_.series; number_ < number; ++number_) {
      if (!phase_.takes_turns) {
        if (++step_ < all[position_].step_count) continue;
        ++position_;
        step_ = 0;
      } else if (++position_ == all.size() || step_ >= all[position_].step_count) {
        position_ = 0;
        ++step_;
      }
    }
  }

  const Series& series() const { return phase_.series[position_]; }
  std::int64_t step_in_series() const { return step_; }

 private:
  const Phase& phase_;
  std::int64_t number_ = 0;
  std::int64_t step_ = 0;
  std::size_t position_ = 0;
};

inline std::int64_t first_tail_byte(const Addressing& buffer) {
  return ceil_div(buffer.tail_begin, units_per_byte(buffer.slot));
}

// Whole elements, and for a backend of whole buffers, all of a buffer that is nothing but tail.
inline std::int64_t tail_step_bytes(const Phase& phase, const Setup& setup,
                                    const Addressing& buffer) {
  const std::int64_t all_bytes = buffer.size_bytes - first_tail_byte(buffer);
  if (setup.options.writes == RequestKind::kWholeBuffer) return all_bytes;
  const std::int64_t element_bytes = buffer.slot.bytes_for(1);
  return smaller(larger(phase.tail_bytes - phase.tail_bytes % element_bytes, element_bytes),
                 all_bytes);
}

class PhasePlanner {
 public:
  PhasePlanner(Schedule& schedule, std::size_t number)
      : schedule_(schedule),
        setup_(number == kCopyPhase ? schedule.setup : schedule.checks_setup),
        phase_(schedule.phases[number]),
        number_(number),
        compares_(number != kCopyPhase) {
    phase_.setup = &setup_;
  }

  Result<void> plan(std::int64_t budget_bytes) {
    for (const Member& member : schedule_.members) SHARDMATH_TRY(add_work(member));
    std::int64_t least_slots = 1;
    if (setup_.is_asynchronous() && !is_one_at_a_time_) {
      least_slots = kLeastAsynchronousSlots;
    } else if (setup_.options.executor != nullptr && !is_one_at_a_time_ && !shares_bytes_) {
      least_slots = larger<std::int64_t>(
          to_int64(smaller(setup_.options.executor->concurrency(), to_size(kMaxShards))), 1);
      phase_.is_parallel = least_slots > 1;
    }
    // Whole sources are read again for each chunk of the targets, so there chunks come first.
    const bool rereads = setup_.writes() && setup_.reads() && setup_.reads_whole_buffers();
    const std::int64_t limit_bytes =
        budget_bytes / (rereads ? 1 : least_slots) & -setup_.region_alignment_bytes();
    for (const Shared<ScheduledWork>& scheduled : phase_.works) {
      if (scheduled != nullptr) group_work(*scheduled, limit_bytes);
    }
    for_each_tensor(schedule_.members, [&](const Tensor& tensor) { add_series(tensor); });
    order_series();

    std::int64_t count = least_slots;
    if (setup_.is_asynchronous() && !is_one_at_a_time_) {
      const std::size_t fed = setup_.options.max_in_flight / largest_group_;
      count = larger(count, to_int64(smaller(fed, to_size(kMaxShards))));
    }
    if (phase_.slot_bytes > 0) count = smaller(count, budget_bytes / phase_.slot_bytes);
    phase_.slot_count = larger<std::int64_t>(smaller(count, phase_.step_count), 1);
    schedule_.staging_bytes =
        larger(schedule_.staging_bytes, phase_.slot_count * phase_.slot_bytes);
    return {};
  }

 private:
  static constexpr std::int64_t kLeastAsynchronousSlots = 4;

  Result<void> add_work(const Member& member) {
    const PlanData* const plan = compares_ ? member.plan->checks.get() : member.plan.get();
    Shared<ScheduledWork>& scheduled = phase_.works.emplace_back();
    if (plan == nullptr) return {};
    if (compares_ && member.plan->checks_first() != (number_ == kFirstChecksPhase)) return {};
    // Sources in memory are compared there.
    if (number_ == kFirstChecksPhase && !setup_.reads()) return {};
    if (number_ == kLastChecksPhase && (!setup_.reads() || schedule_.setup.writes())) {
      return fail(ErrorCode::kUnsupported,
                  "check_replicas through callbacks needs the shards on devices and the host "
                  "buffer in memory");
    }
    scheduled = Shared<ScheduledWork>::make(member, *plan, setup_);
    Work& work = scheduled->work;
    SHARDMATH_TRY(Shared<JobFinder>::make(work)->find());
    shares_bytes_ =
        shares_bytes_ || (!work.targets_lead && !compares_ && plan->target.element.is_packed());
    for (const Job& job : work.jobs) {
      shares_bytes_ = shares_bytes_ ||
                      (job.ownership == Ownership::kCarried && plan->target.element.is_packed());
      is_one_at_a_time_ =
          is_one_at_a_time_ || (job.ownership == Ownership::kReadBack && !compares_);
    }
    schedule_.reads_back = schedule_.reads_back || is_one_at_a_time_;
    schedule_.has_direct = schedule_.has_direct || !work.direct.copies.empty();
    return {};
  }

  void group_work(ScheduledWork& scheduled, std::int64_t limit_bytes) {
    const Work& work = scheduled.work;
    scheduled.grouping = std::move(*Shared<JobGrouper>::make(work, limit_bytes)).group();
    phase_.slot_bytes = larger(phase_.slot_bytes, scheduled.grouping.slot_bytes);
    for (const JobGroup& group : scheduled.grouping.groups) {
      largest_group_ = larger(largest_group_, group.job_count);
    }
    phase_.tail_bytes = smaller(setup_.request_bytes(), limit_bytes);
    AddressingCache targets(work.plan.target);
    for (const std::uint32_t buffer : work.tails) {
      const std::int64_t size_bytes = tail_step_bytes(phase_, setup_, targets.of(buffer));
      phase_.slot_bytes =
          larger(phase_.slot_bytes, round_up(size_bytes, setup_.region_alignment_bytes()));
    }
  }

  void add_series(const Tensor& tensor) {
    const ScheduledWork* const scheduled = phase_.works[tensor.member].get();
    if (scheduled == nullptr) return;
    const Work& work = scheduled->work;
    schedule_.total_bits = saturating_add(schedule_.total_bits, work.total_bits);
    const auto add = [&](Series::Kind kind, std::size_t index, std::int64_t step_count,
                         std::size_t job_count) {
      phase_.series.push_back({kind, tensor.member, index, tensor, step_count, phase_.carry_count});
      phase_.carry_count += job_count;
      phase_.step_count = saturating_add(phase_.step_count, step_count);
    };
    for (std::size_t i = 0; i < work.direct.copies.size(); ++i) {
      add(Series::Kind::kDirect, i,
          DirectCopy(work, work.direct.nest_of(work.direct.copies[i])).request_count(), 0);
    }
    for (std::size_t i = 0; i < scheduled->grouping.groups.size(); ++i) {
      const JobGroup& group = scheduled->grouping.groups[i];
      add(Series::Kind::kStaged, i, group.step_count, group.job_count);
    }
    AddressingCache targets(work.plan.target);
    for (std::size_t i = 0; i < work.tails.size(); ++i) {
      const Addressing& buffer = targets.of(work.tails[i]);
      add(Series::Kind::kTail, i,
          ceil_div(buffer.size_bytes - first_tail_byte(buffer),
                   tail_step_bytes(phase_, setup_, buffer)),
          0);
    }
  }

  FilePlace source_place(const Series& series) const {
    const ScheduledWork& scheduled = *phase_.works[series.work];
    const Work& work = scheduled.work;
    const std::size_t buffer =
        series.kind == Series::Kind::kDirect
            ? work.direct.copies[series.index].target.buffer
            : work.jobs[scheduled.grouping.jobs[scheduled.grouping.groups[series.index].first_job]]
                  .buffer;
    return setup_.place_of(series.tensor.first_source + buffer, /*is_target=*/false);
  }

  void order_series() {
    phase_.takes_turns = !setup_.is_in_file_order();
    const Vector<Series> given = phase_.series;
    const Vector<std::uint32_t> order =
        sorted_numbers(given.size(), [&](std::uint32_t a, std::uint32_t b) {
          if (phase_.takes_turns) return given[a].step_count > given[b].step_count;
          const FilePlace x = source_place(given[a]);
          const FilePlace y = source_place(given[b]);
          return x.file != y.file ? x.file < y.file : x.offset_bytes < y.offset_bytes;
        });
    for (std::size_t i = 0; i < given.size(); ++i) phase_.series[i] = given[order[i]];
  }

  Schedule& schedule_;
  const Setup& setup_;
  Phase& phase_;
  std::size_t number_;
  bool compares_;
  bool is_one_at_a_time_ = false;  // steps that read back may overlap
  bool shares_bytes_ = false;      // steps may write to the same byte, so one thread makes them all
  std::size_t largest_group_ = 1;
};

// The caller's staging, from its first aligned byte on.
inline Bytes aligned_part(Bytes staging, const Setup& setup) {
  const std::size_t alignment = to_size(setup.region_alignment_bytes());
  const std::size_t misalignment = reinterpret_cast<std::uintptr_t>(staging.data()) % alignment;
  const std::size_t skipped = smaller((alignment - misalignment) % alignment, staging.size());
  return {staging.data() + skipped, staging.size() - skipped};
}

inline Result<void> check_staging(const Schedule& schedule, Bytes given) {
  const Setup& setup = schedule.setup;
  const std::int64_t cap_bytes = given.size() > 0
                                     ? to_int64(aligned_part(given, setup).size())
                                     : smaller(setup.options.max_staging_bytes, kHugeBytes - 1);
  if (schedule.staging_bytes <= cap_bytes) return {};
  return fail(
      ErrorCode::kLimitExceeded, "this run needs ", schedule.staging_bytes, " bytes of staging",
      setup.has_whole_buffers()
          ? ", to hold whole buffers, but "
          : ", to hold one tile or page of a target, or one aligned element, but ",
      given.size() > 0 ? "the aligned part of the given staging has " : "max_staging_bytes is ",
      cap_bytes);
}

inline Result<void> plan_schedule(Schedule& schedule) {
  const Setup& setup = schedule.setup;
  SHARDMATH_TRY(check_setup(setup, schedule.members));
  // A sixteenth of our own cap is left for the schedule and the programs.
  const std::int64_t cap_bytes = smaller(setup.options.max_staging_bytes, kHugeBytes - 1);
  const std::int64_t budget_bytes =
      setup.options.staging.size() > 0 ? to_int64(aligned_part(setup.options.staging, setup).size())
                                       : cap_bytes - cap_bytes / 16;
  for (std::size_t number = 0; number < kPhaseCount; ++number) {
    SHARDMATH_TRY(PhasePlanner(schedule, number).plan(budget_bytes));
  }
  return check_staging(schedule, setup.options.staging);
}

}  // namespace detail::io
SHARDMATH_NAMESPACE_END
