// SPDX-License-Identifier: Apache-2.0
// The phases of a run, and the source of their steps.
#pragma once

#include <atomic>
#include <cstddef>
#include <cstdint>
#include <utility>

#include "shardmath/detail/device/step.hpp"

SHARDMATH_NAMESPACE_BEGIN
namespace detail::io {

// Replicas are compared with each other before the copies, and with the host buffer after them.
enum PhaseNumber : std::size_t { kFirstChecksPhase, kCopyPhase, kLastChecksPhase, kPhaseCount };

// Steps that are all over before the next phase begins.
struct Phase {
  const Setup* setup = nullptr;
  ObjectVector<Shared<Work>> works;  // by member; null if it has no part
  Vector<Errand> errands;
  StepLimits limits = {};
  ObjectVector<Step> steps;  // only if the run is prepared

  // Either one worker has all the slots, to overlap asynchronous requests, or each slot has a
  // worker of its own on the executor.
  std::int64_t slot_bytes = 0;
  std::int64_t slot_count = 1;
  bool is_parallel = false;
};

// Its parts point into it, so it stays where it was made.
struct Schedule {
  // The members must outlive it.
  Schedule(Span<Member> run_members, const Setup& run_setup)
      : members(run_members), setup(run_setup), checks_setup(run_setup) {
    checks_setup.targets = Reach::kMemory;
  }
  Schedule(const Schedule&) = delete;
  Schedule& operator=(const Schedule&) = delete;

  Span<Member> members;
  Setup setup;
  Setup checks_setup;  // checks write nothing
  Phase phases[kPhaseCount];
  std::int64_t total_bits = 0;
  std::int64_t staging_bytes = 0;
  bool has_direct = false;
  bool reads_back = false;
};

// Builds a phase's steps one after another. Each worker has its own, and they share a counter of
// the tasks that are taken.
class StepSource {
 public:
  StepSource(const Phase& phase, std::atomic<std::int64_t>& taken_count, bool compiles)
      : phase_(phase),
        order_(phase.errands, phase.setup->is_in_file_order() ? 1 : kMostOpenErrands),
        taken_count_(taken_count),
        compiles_(compiles) {}

  // Gives false if there is no more. A chunk that does not fit is halved until its parts do.
  Result<bool> next(Step& step) {
    if (!take_task()) return false;
    const Work& work = *task_.errand.work;
    if (builder_ == nullptr || &builder_->work() != &work) {
      builder_ = Shared<StepBuilder>::make(work, phase_.limits, compiles_);
    }
    for (;;) {
      SHARDMATH_ASSIGN_OR_RETURN(const bool fits, builder_->build(task_, /*is_least=*/false, step));
      if (fits) return true;
      Chunk before;
      Chunk after;
      if (!work.cutter().halve(task_.chunk(), !work.may_cut_buffers(), before, after)) {
        return builder_->build(task_, /*is_least=*/true, step);
      }
      task_.part = std::move(before);
      halves_.emplace_back(std::move(after));
    }
  }

 private:
  static constexpr std::size_t kMostOpenErrands = 64;

  bool take_task() {
    if (!halves_.empty()) {
      task_.part = std::move(halves_.back());
      halves_.pop_back();
      return true;
    }
    for (const std::int64_t number = taken_count_++; made_count_ <= number; ++made_count_) {
      if (!order_.next(task_)) return false;
    }
    return true;
  }

  const Phase& phase_;
  TaskOrder order_;
  std::atomic<std::int64_t>& taken_count_;
  bool compiles_;
  std::int64_t made_count_ = 0;
  Task task_;
  ObjectVector<Chunk> halves_;  // of task_, left for later
  Shared<StepBuilder> builder_;
};

}  // namespace detail::io
SHARDMATH_NAMESPACE_END
