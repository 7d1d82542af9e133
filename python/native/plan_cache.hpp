// SPDX-License-Identifier: Apache-2.0
// The plans that were used last.
#pragma once

#include <algorithm>
#include <cstddef>
#include <list>
#include <optional>
#include <shardmath/plans.hpp>

#include "values.hpp"

namespace native {

// All that a plan depends on, for its sources or for its targets.
struct PlanSide {
  // None for a host array.
  std::optional<sm::Layout> layout;
  sm::ShardFormats formats;
  // The devices whose arrays were given, unless all were.
  std::optional<Integers> devices;

  std::size_t shard_count() const { return layout ? layout->shards().size() : 0; }

  friend bool operator==(const PlanSide& a, const PlanSide& b) {
    return a.layout == b.layout && a.formats == b.formats && a.devices == b.devices;
  }
};

struct PlanKey {
  PlanSide source;
  PlanSide target;
  sm::ElementOrConversion element;

  std::size_t shard_count() const { return source.shard_count() + target.shard_count(); }

  friend bool operator==(const PlanKey& a, const PlanKey& b) {
    return a.source == b.source && a.target == b.target && a.element == b.element;
  }
};

// The GIL guards it, and so does a fork. It compares keys rather than hash them: a hash reads every
// shard, while a layout equals its own copy at once, and differs from most others in its shape.
template <class Plan>
class PlanCache {
 public:
  // `make(key)` gives a Result, and runs without the GIL.
  template <class Make>
  Plan get(const PlanKey& key, Make make) {
    const auto found = std::find_if(entries_.begin(), entries_.end(),
                                    [&](const Entry& entry) { return entry.key == key; });
    if (found != entries_.end()) {
      entries_.splice(entries_.begin(), entries_, found);
      return found->plan;
    }
    Plan plan = [&] {
      const nb::gil_scoped_release unlocked;
      return make(key).value();
    }();
    ++made_count_;
    keep(key, plan);
    return plan;
  }

  std::size_t kept_count() const { return entries_.size(); }
  std::size_t made_count() const { return made_count_; }

 private:
  static constexpr std::size_t kMostPlans = 128;
  // A plan's memory grows with its shards. The newest plan is kept however many it has.
  static constexpr std::size_t kMostShards = std::size_t{1} << 17;

  struct Entry {
    PlanKey key;
    Plan plan;
  };

  void keep(const PlanKey& key, const Plan& plan) {
    entries_.push_front({key, plan});
    shard_count_ += key.shard_count();
    while (entries_.size() > kMostPlans || (shard_count_ > kMostShards && entries_.size() > 1)) {
      shard_count_ -= entries_.back().key.shard_count();
      entries_.pop_back();
    }
  }

  std::list<Entry> entries_;  // the most recently used first
  std::size_t shard_count_ = 0;
  std::size_t made_count_ = 0;
};

}  // namespace native
