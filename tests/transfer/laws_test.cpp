// SPDX-License-Identifier: Apache-2.0
// What holds of every plan: of its list of copies, its clips, its descriptors and its batches.

#include <cstddef>
#include <cstdint>

#include "shardmath/detail/plans/plan_access.hpp"
#include "support/descriptor_replay.hpp"
#include "support/naive_interpreter.hpp"
#include "support/plan_checks.hpp"
#include "support/property.hpp"

namespace {

namespace kit = sm::testing;

kit::RandomOptions few_elements() {
  kit::RandomOptions bounds = test::all_layout_kinds();
  bounds.max_elements = 300;
  return bounds;
}

// Cuts the transfer in two, or not, and so on with each part.
void lower_in_clips(kit::Choices& choices, sm::detail::TransferLowering& lowering,
                    const sm::Transfer& transfer) {
  if (transfer.box.rank() == 0 || !choices.chance(50)) return lowering.add_transfer(transfer);
  const std::size_t dim = choices.index(transfer.box.rank());
  const std::int64_t extent = transfer.box.extent[dim];
  if (extent == 1) return lowering.add_transfer(transfer);
  sm::Box part = sm::detail::whole_box(transfer.box.extent);
  part.extent[dim] = choices.integer(1, extent - 1);
  lower_in_clips(choices, lowering, sm::detail::Clip(transfer, part));
  part.offset[dim] = part.extent[dim];
  part.extent[dim] = extent - part.offset[dim];
  lower_in_clips(choices, lowering, sm::detail::Clip(transfer, part));
}

sm::Result<void> any_unpaged_plan_matches(kit::Choices& choices, const test::PlanRunner& runner) {
  if (choices.chance(30)) return test::copy_matches_reference(choices, few_elements(), runner);
  if (choices.chance(50)) return test::reshard_matches_reference(choices, few_elements(), runner);
  const sm::Layout layout = kit::random_layout(choices, few_elements());
  return choices.chance(50) ? test::gather_matches_reference(choices, layout, runner)
                            : test::scatter_matches_reference(choices, layout, runner);
}

TEST_CASE("a plan's list of copies does what the reference does, and writes each bit once") {
  test::must_hold(300, [](kit::Choices& choices) {
    return any_unpaged_plan_matches(choices, [](const test::PlanRun& run) {
      return test::NaiveInterpreter(run).interpret(
          sm::detail::PlanAccess::member(run.plan).plan->program.list);
    });
  });
}

TEST_CASE("the clips of a transfer together do what it does, padding included") {
  test::must_hold(300, [](kit::Choices& choices) {
    return any_unpaged_plan_matches(choices, [&](const test::PlanRun& run) {
      const sm::detail::PlanData& plan = *sm::detail::PlanAccess::member(run.plan).plan;
      sm::detail::TransferLowering lowering(plan);
      for (std::size_t i = 0; i < plan.transfers.size(); ++i) {
        lower_in_clips(choices, lowering, plan.transfers[i]);
      }
      for (std::size_t i = 0; i < plan.holes.size(); ++i) lowering.add_padding(plan.holes[i], true);
      return test::NaiveInterpreter(run).interpret(lowering.builder.list());
    });
  });
}

TEST_CASE("replaying descriptors and filling their padding does what running does") {
  test::must_hold(600, [](kit::Choices& choices) {
    return test::batch_matches_reference(choices, few_elements(), test::replay_descriptors);
  });
}

TEST_CASE("a batch does what each of its plans does, however many threads share it") {
  test::must_hold(400, [](kit::Choices& choices) {
    return test::batch_matches_reference(
        choices, few_elements(), [](kit::Choices&, const test::BatchRun& batch) {
          test::BackwardsExecutor executor;
          return batch.plan().run(batch.sources, batch.targets, {&executor});
        });
  });
}

}  // namespace
