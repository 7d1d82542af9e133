#pragma once

#include <optional>

#include "shardmath/unstable/tuning.hpp"
#include "shardmath/detail/support/hash.hpp"

SHARDMATH_NAMESPACE_BEGIN

// kAvx512 needs a processor that has it, and runs the kernels of kAvx2: wider ones gain nothing.
enum class InstructionSet { kBest, kPortable, kAvx2, kAvx512, kNeon };

// Streaming stores bypass the cache: faster for a large copy, slower if the result would fit there.
enum class Streaming { kBySize, kAlways, kNever };

// Chooses how bytes are moved, never which. The defaults suit all but tests and benchmarks.
struct CopyOptions {
  InstructionSet instruction_set = InstructionSet::kBest;
  Streaming streaming = Streaming::kBySize;
  // By default, this processor's row of tuning_rows().
  std::optional<Tuning> tuning = {};

  friend constexpr bool operator==(const CopyOptions& a, const CopyOptions& b) {
    return a.instruction_set == b.instruction_set && a.streaming == b.streaming &&
           a.tuning == b.tuning;
  }
  friend constexpr bool operator!=(const CopyOptions& a, const CopyOptions& b) { return !(a == b); }
};

inline const char* to_string(InstructionSet set) {
  constexpr const char* kNames[] = {"best", "portable", "avx2", "avx512", "neon"};
  const bool is_known = set >= InstructionSet::kBest && set <= InstructionSet::kNeon;
  return is_known ? kNames[static_cast<int>(set)] : "unknown";
}

namespace detail {

inline void add_to_hash(Hasher& hasher, const CopyOptions& options) {
  hasher.add(options.instruction_set).add(options.streaming).add(options.tuning.has_value());
}

}  // namespace detail
SHARDMATH_NAMESPACE_END
