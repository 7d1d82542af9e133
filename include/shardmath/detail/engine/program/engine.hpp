// SPDX-License-Identifier: Apache-2.0
// CopyOptions, resolved for this processor.
#pragma once

#include <cstdint>
#include <string_view>

#include "shardmath/detail/kernels/move/select_kernels.hpp"

SHARDMATH_NAMESPACE_BEGIN
namespace detail {

// The most that is put together in scratch at once.
inline constexpr std::int64_t kMaxBlockBytes = 16 << 10;
inline constexpr std::int64_t kMaxShortRunBytes = 4 << 10;
// A copy under this size has small bands and blocks, so that it runs on a small stack.
inline constexpr std::int64_t kSmallCopyBytes = 16 << 10;

struct Band;
struct Program;
class RecipeDraft;
struct WorkspaceSize;

struct Engine {
  const Kernels* kernels = nullptr;
  Streaming streaming = Streaming::kBySize;
  Tuning tuning;  // with streaming_bytes worked out
  // Only make_engine sets the rest, so that a gather with no options does not compile them.
  FurtherKernels further = {};
  WorkspaceSize (*plan_tiles)(Program& program, Band& band) = nullptr;
  bool (*add_nibble_actions)(const RecipeDraft& draft) = nullptr;

  // Whether the buffers of a run that writes this much are taken to lie outside the caches.
  bool is_large(std::int64_t total_bytes) const {
    return streaming == Streaming::kAlways || total_bytes >= tuning.streaming_bytes;
  }
  Kernel find_move(std::int64_t run_bytes) const {
    return run_bytes >= tuning.library_run_bytes ? kernels->move_by_library
                                                 : kernels->find_move(run_bytes);
  }
  bool streams(std::int64_t total_bytes) const {
    return kernels->streams != nullptr && streaming != Streaming::kNever && is_large(total_bytes);
  }
};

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

}  // namespace detail
SHARDMATH_NAMESPACE_END
