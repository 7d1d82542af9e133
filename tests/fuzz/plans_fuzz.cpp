// SPDX-License-Identifier: Apache-2.0
// Plans and kernels against the reference, for any notation, types, formats, options and alignment,
// in memory, in batches, by descriptors and through devices.

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <vector>

#include "kit_case.hpp"
#include "support/descriptor_replay.hpp"
#include "support/random_backend.hpp"

namespace plans_fuzz {
namespace {

namespace sm = shardmath;
namespace kit = shardmath::testing;

// Most kernels serve only column shards of many rows, which the notations seldom make. These come
// in stretches of one width, and may outnumber what one tile can hold.
sm::Layout random_columns(kit::Choices& choices) {
  std::vector<std::int64_t> widths;
  std::int64_t columns = 0;
  do {
    const std::int64_t width = choices.size(1, choices.pick({4, 20, 300}));
    const std::int64_t count = choices.size(1, choices.chance(10) ? 3000 / width : 17);
    widths.resize(widths.size() + static_cast<std::size_t>(count), width);
    columns += count * width;
    choices.note(sm::detail::concat(count, " shards of ", width, " columns"));
  } while (columns < 3000 && choices.chance(40));
  const std::int64_t rows = choices.integer(1, 2 + choices.pick({2000, 20000}) / columns);
  const std::int64_t padded_width = choices.chance(40) ? widths[0] + choices.size(0, 9) : 0;
  choices.note(sm::detail::concat(rows, " rows, padded to ", padded_width, " columns"));

  std::vector<sm::ShardSpec> shards;
  std::int64_t column = 0;
  for (const std::int64_t width : widths) {
    shards.emplace_back(column, sm::Box({0, column}, {rows, width}),
                        sm::Dims{rows, std::max(width, padded_width)});
    column += width;
  }
  return *sm::layout_from_boxes({rows, columns}, shards);
}

sm::Result<void> check_any_plan(kit::Choices& choices) {
  kit::RandomOptions bounds = test::all_layout_kinds();
  bounds.max_rank = choices.pick<std::size_t>({2, 3, 4, 7});
  // The reference takes most of the time, so large tensors are rare.
  bounds.max_elements = choices.chance(5) ? 30000 : choices.pick({300, 3000});
  bounds.max_shards = choices.pick({4, 16, 40});
  if (choices.chance(35)) {
    bounds.max_elements = 300;
    return test::batch_matches_reference(
        choices, bounds,
        choices.pick({test::run_through_callbacks, test::run_through_callbacks,
                      test::replay_descriptors, test::run_in_memory}));
  }
  if (choices.chance(15)) return test::any_paged_plan_matches_reference(choices, bounds);
  if (choices.chance(10)) return test::copy_matches_reference(choices, bounds);
  if (choices.chance(25)) return test::reshard_matches_reference(choices, bounds);
  const sm::Layout layout =
      choices.chance(40) ? random_columns(choices) : kit::random_layout(choices, bounds);
  return choices.chance(50) ? test::scatter_matches_reference(choices, layout)
                            : test::gather_matches_reference(choices, layout);
}

}  // namespace
}  // namespace plans_fuzz

extern "C" int LLVMFuzzerTestOneInput(const std::uint8_t* data, std::size_t size) {
  return fuzz::run_case(plans_fuzz::check_any_plan, {data, size});
}
