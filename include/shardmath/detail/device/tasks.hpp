// SPDX-License-Identifier: Apache-2.0
// The order in which a phase's work is done. A task is one step's worth of one series, as boxes.
#pragma once

#include <cstddef>
#include <cstdint>
#include <utility>

#include "shardmath/detail/device/work.hpp"

SHARDMATH_NAMESPACE_BEGIN
namespace detail::io {

// One series, for one of the tensors that repeat it.
struct Errand {
  const Work* work;
  const Series* series;
  Tensor tensor;
};

struct Task {
  Errand errand = {};
  std::int64_t number = 0;  // in its series
  Chunk part;               // if it is staged, and is not all of its group

  const Chunk& chunk() const {
    return part.size() > 0 ? part : errand.work->groups[errand.series->index].items;
  }
};

// Makes the tasks as they are needed. Several errands take turns, so that all devices stay busy.
class TaskOrder {
 public:
  TaskOrder(Span<Errand> errands, std::size_t most_open)
      : errands_(errands), most_open_(most_open) {}

  // False if there is no more.
  SHARDMATH_DETAIL_NOINLINE bool next(Task& task) {
    if (turn_ == open_.size()) {
      if (open_.size() < most_open_ && begun_count_ < errands_.size()) {
        open_.emplace_back().errand = errands_[begun_count_++];
      } else {
        turn_ = 0;
      }
    }
    if (open_.empty()) return false;
    Open& open = open_[turn_];
    task.errand = open.errand;
    task.number = open.next_number++;
    const bool is_staged = open.errand.series->kind == Series::Kind::kStaged;
    if (is_staged) cut_next_chunk(open, task);
    if (is_staged ? !open.rest.empty() : open.next_number < open.errand.series->step_count) {
      ++turn_;
      return true;
    }
    for (std::size_t i = turn_; i + 1 < open_.size(); ++i) open_[i] = std::move(open_[i + 1]);
    open_.pop_back();
    return true;
  }

 private:
  struct Open {
    Errand errand = {};
    std::int64_t next_number = 0;
    ObjectVector<Chunk> rest;  // a stack of the halves that are left for later
  };

  static void cut_next_chunk(Open& open, Task& task) {
    const Work& work = *open.errand.work;
    task.part = Chunk();
    if (task.number > 0) {
      task.part = std::move(open.rest.back());
      open.rest.pop_back();
    }
    if (!work.may_cut_buffers()) return;
    ChunkCutter cutter = work.cutter();
    const ChunkShape& shape = work.groups[open.errand.series->index].shape;
    for (Chunk before, after; cutter.cut_to(shape, task.chunk(), before, after);) {
      open.rest.emplace_back(std::exchange(after, Chunk()));
      task.part = std::exchange(before, Chunk());
    }
  }

  Span<Errand> errands_;
  std::size_t most_open_;
  std::size_t begun_count_ = 0;
  ObjectVector<Open> open_;
  std::size_t turn_ = 0;
};

}  // namespace detail::io
SHARDMATH_NAMESPACE_END
