// SPDX-License-Identifier: Apache-2.0
// Plans each phase of a run, and divides the staging. Whatever cannot be done is refused here,
// before any call.
#pragma once

#include <atomic>
#include <cstddef>
#include <cstdint>
#include <utility>

#include "shardmath/detail/device/find_series.hpp"
#include "shardmath/detail/device/phase.hpp"
#include "shardmath/device/prepared_run.hpp"

SHARDMATH_NAMESPACE_BEGIN
namespace detail::io {

// The caller's staging, from its first aligned byte on.
inline Bytes aligned_part(Bytes staging, const Setup& setup) {
  const std::size_t alignment = to_size(setup.slot_alignment_bytes());
  const std::size_t misalignment = reinterpret_cast<std::uintptr_t>(staging.data()) % alignment;
  const std::size_t skipped = smaller((alignment - misalignment) % alignment, staging.size());
  return {staging.data() + skipped, staging.size() - skipped};
}

inline std::int64_t cap_bytes_of(const Setup& setup, Bytes given) {
  return given.size() > 0 ? to_int64(aligned_part(given, setup).size())
                          : smaller(setup.options.max_staging_bytes, kHugeBytes - 1);
}

inline Result<void> check_staging(const Setup& setup, std::int64_t needed_bytes, Bytes given) {
  if (needed_bytes <= cap_bytes_of(setup, given)) return {};
  return fail(
      ErrorCode::kLimitExceeded, "this run needs ", needed_bytes, " bytes of staging or more",
      setup.has_whole_buffers()
          ? ", to hold whole buffers, but "
          : ", to hold one tile or page of a target, or one aligned element, but ",
      given.size() > 0 ? "the aligned part of the given staging has " : "max_staging_bytes is ",
      cap_bytes_of(setup, given));
}

class PhasePlanner {
 public:
  // A run that is prepared keeps its steps.
  PhasePlanner(Schedule& schedule, std::size_t number, bool keeps_steps)
      : schedule_(schedule),
        setup_(number == kCopyPhase ? schedule.setup : schedule.checks_setup),
        phase_(schedule.phases[number]),
        number_(number),
        keeps_steps_(keeps_steps),
        cap_bytes_(cap_bytes_of(setup_, setup_.options.staging)),
        // A sixteenth of our own cap is left for the schedule and the programs.
        budget_bytes_(setup_.options.staging.size() > 0 ? cap_bytes_
                                                        : cap_bytes_ - cap_bytes_ / 16) {
    phase_.setup = &setup_;
  }

  Result<void> plan() {
    const Executor* const executor = setup_.options.executor;
    std::int64_t slot_count = 1;
    if (setup_.is_asynchronous()) {
      slot_count = kLeastAsynchronousSlots;
    } else if (executor != nullptr && !needs_one_thread()) {
      slot_count = to_int64(smaller(executor->concurrency(), kMostSlots));
    }
    // A slot of only a few aligned units would leave a step room for only a few elements.
    const std::int64_t most_slots =
        budget_bytes_ / (kLeastSlotUnits * setup_.slot_alignment_bytes());
    slot_count = larger<std::int64_t>(smaller(slot_count, most_slots), 1);
    phase_.is_parallel = slot_count > 1 && !setup_.is_asynchronous();
    // Whole sources are read again for each chunk of the targets. So one large step is then better
    // than several that overlap.
    const bool rereads = setup_.writes() && setup_.reads() && setup_.reads_whole_buffers();
    for (const Member& member : schedule_.members) {
      SHARDMATH_TRY(add_work(member, share_bytes(rereads ? 1 : slot_count)));
    }
    if (least_step_count_ == 0) return {};
    if (keeps_steps_) SHARDMATH_TRY(check_step_count(least_step_count_));
    list_errands();

    if (setup_.is_asynchronous() && !rereads)
      slot_count = larger(slot_count, smaller(fed_slot_count(), most_slots));
    slot_count = smaller(slot_count, least_step_count_);
    phase_.limits = {smaller(share_bytes(rereads ? 1 : slot_count), ample_slot_bytes()),
                     cap_bytes_};
    phase_.slot_bytes = phase_.limits.slot_bytes;
    if (keeps_steps_ || may_be_refused()) {
      SHARDMATH_TRY(rehearse());
      if (phase_.slot_bytes > 0)
        slot_count = smaller(slot_count, budget_bytes_ / phase_.slot_bytes);
    }
    // What one step reads back, another may write.
    const bool reads_back = schedule_.reads_back && number_ == kCopyPhase;
    phase_.slot_count = reads_back ? 1 : larger<std::int64_t>(slot_count, 1);
    schedule_.staging_bytes =
        larger(schedule_.staging_bytes, phase_.slot_count * phase_.slot_bytes);
    return check_staging(setup_, schedule_.staging_bytes, setup_.options.staging);
  }

 private:
  static constexpr std::int64_t kLeastAsynchronousSlots = 4;
  static constexpr std::int64_t kLeastSlotUnits = 8;
  static constexpr std::size_t kMostSlots = 1 << 16;

  std::int64_t share_bytes(std::int64_t slot_count) const {
    const std::int64_t alignment = setup_.slot_alignment_bytes();
    return larger(budget_bytes_ / slot_count & -alignment, alignment);
  }

  // Steps that read back may overlap, and those of packed targets in memory may share a byte.
  bool needs_one_thread() const {
    if (setup_.options.read_back) return true;
    for (const Member& member : schedule_.members) {
      if (number_ == kCopyPhase && !setup_.writes() && member.plan->target.element.is_packed()) {
        return true;
      }
    }
    return false;
  }

  Result<void> add_work(const Member& member, std::int64_t slot_bytes) {
    const PlanData* const plan =
        number_ == kCopyPhase ? member.plan.get() : member.plan->checks.get();
    Shared<Work>& work = phase_.works.emplace_back();
    if (plan == nullptr) return {};
    if (plan->compares && member.plan->checks_first() != (number_ == kFirstChecksPhase)) return {};
    // Sources in memory are compared there.
    if (number_ == kFirstChecksPhase && !setup_.reads()) return {};
    if (number_ == kLastChecksPhase && (!setup_.reads() || schedule_.setup.writes())) {
      return fail(ErrorCode::kUnsupported,
                  "check_replicas through callbacks needs the shards on devices and the host "
                  "buffer in memory");
    }
    work = Shared<Work>::make(member, *plan, setup_);
    SHARDMATH_TRY(Shared<SeriesFinder>::make(*work, slot_bytes)->find());
    const auto add_repeats = [&](std::int64_t& total, std::int64_t each) {
      total = saturating_add(total, saturating_multiply(each, to_int64(member.repeats)));
    };
    add_repeats(schedule_.total_bits, work->total_bits);
    for (const Series& series : work->series) add_repeats(least_step_count_, series.step_count);
    schedule_.has_direct = schedule_.has_direct || !work->direct.copies.empty();
    return {};
  }

  void list_errands() {
    for_each_tensor(schedule_.members, [&](const Tensor& tensor) {
      const Work* const work = phase_.works[tensor.member].get();
      if (work == nullptr) return;
      for (const Series& series : work->series) phase_.errands.push_back({work, &series, tensor});
    });
    if (!setup_.is_in_file_order()) return;
    const auto place_of = [&](const Errand& errand) {
      if (errand.series->kind == Series::Kind::kPadding) return FilePlace{};
      return setup_.place_of(errand.tensor.first_source + errand.series->buffer, false);
    };
    sort_by(phase_.errands.data(), phase_.errands.size(), [&](const Errand& a, const Errand& b) {
      const FilePlace x = place_of(a);
      const FilePlace y = place_of(b);
      return x.file != y.file ? x.file < y.file : x.offset_bytes < y.offset_bytes;
    });
  }

  // How many steps keep max_in_flight requests going, as far as they fit.
  std::int64_t fed_slot_count() const {
    std::size_t count = kMostSlots;
    for (const Shared<Work>& work : phase_.works) {
      if (work == nullptr) continue;
      const std::int64_t step_bytes =
          work->step_bytes / 15 * 16 + 4 * setup_.slot_alignment_bytes();
      const std::int64_t fitting = smaller(budget_bytes_ / step_bytes, to_int64(kMostSlots));
      count = smaller(count,
                      smaller(to_size(fitting), setup_.options.max_in_flight / work->step_buffers));
    }
    return to_int64(count);
  }

  // At worst, each element of a target's tile is a request of its own.
  std::int64_t least_step_bytes(const Work& work) const {
    const std::int64_t request_bytes =
        saturating_add(work.lead().element.bytes_for(1), 3 * setup_.slot_alignment_bytes());
    return saturating_multiply(setup_.writes() ? work.granule_elements : 1, request_bytes,
                               kHugeBytes);
  }

  // Leaves room for the gaps that steps cross. A larger slot would only take memory.
  std::int64_t ample_slot_bytes() const {
    std::int64_t bytes = setup_.has_whole_buffers()
                             ? kHugeBytes
                             : smaller<std::int64_t>(setup_.request_bytes(), 1 << 20);
    for (const Shared<Work>& work : phase_.works) {
      if (work != nullptr)
        bytes = larger(bytes, larger(work->step_bytes, 4 * least_step_bytes(*work)));
    }
    return round_up(2 * bytes, setup_.slot_alignment_bytes());
  }

  // Most runs cannot meet a step that is too large, or that would change bits around it.
  bool may_be_refused() const {
    if (setup_.has_whole_buffers() || phase_.slot_bytes > cap_bytes_) return true;
    for (const Shared<Work>& work : phase_.works) {
      if (work == nullptr) continue;
      const Element element = work->lead().element;
      if (work->plan.compares ||
          (setup_.writes() && (element.is_packed() || setup_.options.read_back))) {
        return true;
      }
      if (least_step_bytes(*work) > work->lead_room_bytes(phase_.slot_bytes) / 2) return true;
    }
    return false;
  }

  // Builds every step once, with no calls, which gives the exact size of a slot.
  Result<void> rehearse() {
    std::atomic<std::int64_t> taken_count{0};
    const auto source = Shared<StepSource>::make(phase_, taken_count, keeps_steps_);
    phase_.slot_bytes = 0;
    for (;;) {
      Step step;
      SHARDMATH_ASSIGN_OR_RETURN(const bool has_step, source->next(step));
      if (!has_step) return {};
      phase_.slot_bytes = larger(phase_.slot_bytes, step.staging_bytes);
      schedule_.reads_back = schedule_.reads_back || step.reads_back;
      // Whole buffers are few, so the error can name the largest. Other steps may now be countless.
      if (phase_.slot_bytes > cap_bytes_ && !setup_.has_whole_buffers()) return {};
      if (!keeps_steps_) continue;
      SHARDMATH_TRY(check_step_count(to_int64(phase_.steps.size()) + 1));
      phase_.steps.emplace_back(std::move(step));
    }
  }

  Result<void> check_step_count(std::int64_t count) const {
    for (std::size_t i = 0; i < number_; ++i) {
      count = saturating_add(count, to_int64(schedule_.phases[i].steps.size()));
    }
    if (count <= kMaxPreparedSteps) return {};
    return fail(ErrorCode::kLimitExceeded, "this run takes at least ", count,
                " steps, and one that is prepared at most ", kMaxPreparedSteps);
  }

  Schedule& schedule_;
  const Setup& setup_;
  Phase& phase_;
  std::size_t number_;
  bool keeps_steps_;
  std::int64_t cap_bytes_;
  std::int64_t budget_bytes_;
  std::int64_t least_step_count_ = 0;
};

inline Result<void> plan_schedule(Schedule& schedule, bool keeps_steps) {
  SHARDMATH_TRY(check_setup(schedule.setup, schedule.members));
  for (std::size_t number = 0; number < kPhaseCount; ++number) {
    if (number != kCopyPhase && !has_checks(schedule.members)) continue;
    SHARDMATH_TRY(PhasePlanner(schedule, number, keeps_steps).plan());
  }
  return {};
}

}  // namespace detail::io
SHARDMATH_NAMESPACE_END
