// SPDX-License-Identifier: Apache-2.0
// Random plans of every kind, joined in one batch, against the reference. No test framework.
#pragma once

#include <cstddef>
#include <cstdint>
#include <deque>
#include <functional>
#include <vector>

#include "shardmath/plans.hpp"
#include "support/paged_properties.hpp"

namespace test {

template <class... Parts>
sm::Error complaint(const Parts&... parts) {
  return sm::detail::fail(sm::ErrorCode::kBufferMismatch, parts...);
}

// The tensors of a batch, and all their buffers.
struct BatchRun {
  void add(const PlanRun& tensor) {
    tensors.push_back(tensor);
    first_sources.push_back(sources.size());
    first_targets.push_back(targets.size());
    sources.insert(sources.end(), tensor.sources.begin(), tensor.sources.end());
    targets.insert(targets.end(), tensor.targets.begin(), tensor.targets.end());
  }

  sm::BatchPlan plan() const {
    std::vector<sm::BatchEntry> entries;
    entries.reserve(tensors.size());
    for (const PlanRun& tensor : tensors) entries.emplace_back(tensor.plan);
    return *sm::plan_batch(entries);
  }

  std::vector<PlanRun> tensors;
  std::vector<sm::Bytes> sources;
  std::vector<sm::Bytes> targets;
  std::vector<std::size_t> first_sources;  // by tensor
  std::vector<std::size_t> first_targets;
};

using BatchRunner = std::function<sm::Result<void>(kit::Choices&, const BatchRun&)>;

// Another tensor for the same plan, with other values. The plan's own run says what it must become.
class RepeatedTensor {
 public:
  explicit RepeatedTensor(const PlanRun& first) : first_(first) {
    std::vector<sm::Bytes> expected;
    for (const sm::Bytes source : first.sources) {
      const sm::Bytes copy = buffers_.emplace_back(source.size(), random_).expected();
      // Clearing these bits makes no NaN.
      for (std::size_t i = 0; i < copy.size(); ++i) copy.data()[i] &= std::byte{0x35};
      sources_.push_back(copy);
    }
    for (const sm::Bytes target : first.targets) {
      targets_.push_back(buffers_.emplace_back(target.size(), random_).bytes());
      expected.push_back(buffers_.back().expected());
    }
    outcome_ = sm::plan_batch({first.plan})->run(sources_, expected);
  }

  PlanRun run() const { return {first_.plan, first_.types, first_.padding, sources_, targets_}; }

  sm::Result<void> check() const {
    for (std::size_t i = sources_.size(); i < buffers_.size(); ++i) {
      SHARDMATH_TRY(buffers_[i].check("a repeated tensor"));
    }
    return outcome_;
  }

 private:
  const PlanRun& first_;
  Random random_{7};
  std::deque<GuardedBuffer> buffers_;
  std::vector<sm::Bytes> sources_;
  std::vector<sm::Bytes> targets_;
  sm::Result<void> outcome_;
};

// Each plan's comparison draws the next plan before it looks at its buffers, and the last runs all.
inline sm::Result<void> batch_matches_reference(kit::Choices& choices,
                                                const kit::RandomOptions& bounds,
                                                const BatchRunner& runner, BatchRun batch = {}) {
  const auto go_on = [&] {
    if (batch.tensors.size() > 3 || !choices.chance(25)) return runner(choices, batch);
    choices.note("and in the same batch");
    return batch_matches_reference(choices, bounds, runner, batch);
  };
  return any_plan_matches_reference(choices, bounds, [&](const PlanRun& tensor) {
    batch.add(tensor);
    if (!choices.chance(15)) return go_on();
    choices.note("twice");
    const RepeatedTensor again(tensor);
    batch.add(again.run());
    const sm::Result<void> ran = go_on();
    return ran.ok() ? again.check() : ran;
  });
}

inline sm::Result<void> run_in_memory(kit::Choices& /*choices*/, const BatchRun& batch) {
  return batch.plan().run(batch.sources, batch.targets);
}

}  // namespace test
