// SPDX-License-Identifier: Apache-2.0
// Checks CopyOptions, and makes the Engine that they ask for.
#pragma once

#include <cstdint>

#include "shardmath/detail/engine/strategies/block_nibbles.hpp"
#include "shardmath/detail/engine/strategies/tile_plan.hpp"
#include "shardmath/detail/support/checks.hpp"

SHARDMATH_NAMESPACE_BEGIN
namespace detail {

SHARDMATH_DETAIL_COLD inline Result<void> check_tuning(const Tuning& tuning) {
  const struct {
    const char* name;
    std::int64_t value;
    std::int64_t least;
    std::int64_t most;
  } fields[] = {
      {"streaming_bytes", tuning.streaming_bytes, 0, INT64_MAX},
      {"long_run_bytes", tuning.long_run_bytes, kLineBytes, kMaxShortRunBytes},
      {"ahead_bytes", tuning.ahead_bytes, kLineBytes, kMaxBlockBytes},
      {"contiguous_ahead_bytes", tuning.contiguous_ahead_bytes, kLineBytes, kMaxShortRunBytes},
      {"column_ahead_bytes", tuning.column_ahead_bytes, kLineBytes, kMaxShortRunBytes},
      {"column_stagger_bytes", tuning.column_stagger_bytes, 0, kMaxShortRunBytes},
      {"gather_round_bytes", tuning.gather_round_bytes, kLineBytes, kMaxShortRunBytes},
      {"scatter_round_bytes", tuning.scatter_round_bytes, kLineBytes, kMaxShortRunBytes},
      {"tile_ahead_bytes", tuning.tile_ahead_bytes, 0, kMaxBlockBytes},
      {"library_run_bytes", tuning.library_run_bytes, 1024, INT64_MAX},
      {"block_bytes", tuning.block_bytes, kLineBytes, kMaxBlockBytes},
      {"source_range_bytes", tuning.source_range_bytes, kLineBytes, kMaxBlockBytes},
      {"target_range_bytes", tuning.target_range_bytes, kLineBytes, kMaxBlockBytes},
      {"swept_range_bytes", tuning.swept_range_bytes, 0, kMaxBlockBytes},
      {"task_bytes", tuning.task_bytes, 1, INT64_MAX}};
  for (const auto& field : fields) {
    if (field.value >= field.least && field.value <= field.most) continue;
    return invalid("the tuning's ", field.name, " is ", field.value, "; it must be from ",
                   field.least, " to ", field.most);
  }
  return check_enum("Prefetch", tuning.prefetch, Prefetch::kNonTemporal);
}

SHARDMATH_DETAIL_NOINLINE inline Result<Engine> make_engine(const CopyOptions& options) {
  const InstructionSet set = options.instruction_set;
  SHARDMATH_TRY(check_enum("InstructionSet", set, InstructionSet::kNeon));
  SHARDMATH_TRY(check_enum("Streaming", options.streaming, Streaming::kNever));
  const Tuning* const tuning = options.tuning.get();
  if (tuning != nullptr) SHARDMATH_TRY(check_tuning(*tuning));
  const Kernels* const kernels = select_kernels(set);
  if (kernels == nullptr) {
    return fail(ErrorCode::kUnsupported, "the ", to_string(set),
                " kernels are not available in this build or on this processor");
  }
  Engine engine = engine_of(*kernels, options.streaming, tuning);
  engine.further = select_further_kernels(kernels->instruction_set);
  if (engine.further.tiles != nullptr) engine.plan_tiles = plan_tiles;
  if (engine.further.nibble_transposes != nullptr) engine.add_nibble_actions = add_nibble_actions;
  return engine;
}

}  // namespace detail
SHARDMATH_NAMESPACE_END
