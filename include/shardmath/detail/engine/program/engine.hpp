// SPDX-License-Identifier: Apache-2.0
// CopyOptions, checked and resolved for this processor.
#pragma once

#include <cstdint>
#include <string_view>

#include "shardmath/detail/kernels/move/select_kernels.hpp"
#include "shardmath/detail/support/checks.hpp"

SHARDMATH_NAMESPACE_BEGIN
namespace detail {

// The most that is put together in scratch at once.
inline constexpr std::int64_t kMaxBlockBytes = 16 << 10;
inline constexpr std::int64_t kMaxShortRunBytes = 4 << 10;
// A copy under this size has small bands and blocks, so that it runs on a small stack.
inline constexpr std::int64_t kSmallCopyBytes = 16 << 10;

struct Engine {
  const Kernels* kernels = nullptr;
  Streaming streaming = Streaming::kBySize;
  Tuning tuning;  // with streaming_bytes worked out

  // Whether the buffers of a run that writes this much are taken to lie outside the caches.
  bool is_large(std::int64_t total_bytes) const {
    return streaming == Streaming::kAlways || total_bytes >= tuning.streaming_bytes;
  }
  bool streams(std::int64_t total_bytes) const {
    return kernels->streams != nullptr && streaming != Streaming::kNever && is_large(total_bytes);
  }
};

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
      {"face_ahead_bytes", tuning.face_ahead_bytes, 0, kMaxShortRunBytes},
      {"block_bytes", tuning.block_bytes, kLineBytes, kMaxBlockBytes},
      {"source_range_bytes", tuning.source_range_bytes, kLineBytes, kMaxBlockBytes},
      {"target_range_bytes", tuning.target_range_bytes, kLineBytes, kMaxBlockBytes},
      {"task_bytes", tuning.task_bytes, 1, INT64_MAX}};
  for (const auto& field : fields) {
    if (field.value >= field.least && field.value <= field.most) continue;
    return invalid("the tuning's ", field.name, " is ", field.value, "; it must be from ",
                   field.least, " to ", field.most);
  }
  return check_enum("Prefetch", tuning.prefetch, Prefetch::kNonTemporal);
}

// The last row that names the processor's model, family or vendor, or else the first.
inline const Tuning& find_tuning(Span<TuningRow> rows, std::string_view processor) {
  const TuningRow* found = rows.begin();
  for (const TuningRow& row : rows.subspan(1, rows.size() - 1)) {
    const std::string_view name = row.name;
    if (processor.substr(0, name.size()) == name) found = &row;
  }
  return found->tuning;
}

// `tuning` is null for this processor's.
SHARDMATH_DETAIL_NOINLINE inline Engine engine_of(const Kernels& kernels, Streaming streaming,
                                                  const Tuning* tuning) {
  const Processor processor = kernels.identify_processor();
  Engine engine{&kernels, streaming,
                tuning != nullptr ? *tuning : find_tuning(tuning_rows(), processor.name)};
  if (engine.tuning.streaming_bytes == 0) {
    constexpr std::int64_t kLeast = 1 << 20;
    constexpr std::int64_t kMost = 12 << 20;
    const std::int64_t share = processor.cache_bytes / 8 * 3;
    engine.tuning.streaming_bytes = share == 0 ? kMost : smaller(larger(share, kLeast), kMost);
  }
  return engine;
}

inline Engine default_engine() {
  return engine_of(*select_kernels(InstructionSet::kBest), Streaming::kBySize, nullptr);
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
  return engine_of(*kernels, options.streaming, tuning);
}

}  // namespace detail
SHARDMATH_NAMESPACE_END
