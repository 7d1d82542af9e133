// SPDX-License-Identifier: Apache-2.0
// How bytes are moved. These options never change which.
#pragma once

#include "shardmath/detail/base/shared.hpp"

SHARDMATH_NAMESPACE_BEGIN

// The kernels of a copy. kBest is the widest set that the processor has. There is none for AVX-512,
// as wider kernels than those of AVX2 gain nothing.
enum class InstructionSet { kBest, kPortable, kAvx2, kNeon };

// "best", "portable", "avx2" or "neon".
const char* to_string(InstructionSet set);

// Whether this build has kernels for the set and this processor can run them.
bool is_supported(InstructionSet set);

// Streaming stores bypass the cache: faster for a large copy, slower if the result would fit there.
enum class Streaming { kBySize, kAlways, kNever };

// "by_size", "always" or "never".
const char* to_string(Streaming streaming);

// <shardmath/unstable/tuning.hpp> defines it. Its fields may change in any release.
struct Tuning;

// A copy of a Tuning, or none.
class OptionalTuning {
 public:
  OptionalTuning() = default;
  OptionalTuning(const Tuning& tuning);

  // Null for none.
  const Tuning* get() const { return tuning_.get(); }

 private:
  detail::Kept<const Tuning> tuning_;
};

// The defaults suit all but tests and benchmarks. A plan refuses a set that is not supported.
struct CopyOptions {
  InstructionSet instruction_set = InstructionSet::kBest;
  Streaming streaming = Streaming::kBySize;
  // By default, what was measured to suit this processor.
  OptionalTuning tuning = {};
};

bool operator==(const CopyOptions& a, const CopyOptions& b);
inline bool operator!=(const CopyOptions& a, const CopyOptions& b) { return !(a == b); }

SHARDMATH_NAMESPACE_END
