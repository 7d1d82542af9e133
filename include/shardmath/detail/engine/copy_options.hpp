// SPDX-License-Identifier: Apache-2.0
// Defines what options/copy_options.hpp and unstable/tuning.hpp declare.
#pragma once

#include "shardmath/detail/kernels/move/select_kernels.hpp"
#include "shardmath/detail/support/text.hpp"
#include "shardmath/options/copy_options.hpp"
#include "shardmath/unstable/tuning.hpp"

SHARDMATH_NAMESPACE_BEGIN

SHARDMATH_DETAIL_API const char* to_string(InstructionSet set) {
  static constexpr const char* kNames[] = {"best", "portable", "avx2", "neon"};
  return detail::name_among(kNames, set);
}

SHARDMATH_DETAIL_API const char* to_string(Streaming streaming) {
  static constexpr const char* kNames[] = {"by_size", "always", "never"};
  return detail::name_among(kNames, streaming);
}

SHARDMATH_DETAIL_API const char* to_string(Prefetch prefetch) {
  static constexpr const char* kNames[] = {"none", "all_levels", "second_level", "non_temporal"};
  return detail::name_among(kNames, prefetch);
}

SHARDMATH_DETAIL_API bool is_supported(InstructionSet set) {
  return detail::select_kernels(set) != nullptr;
}

SHARDMATH_DETAIL_API OptionalTuning::OptionalTuning(const Tuning& tuning)
    : tuning_(detail::Shared<const Tuning>::make(tuning)) {}

SHARDMATH_DETAIL_API bool operator==(const CopyOptions& a, const CopyOptions& b) {
  const Tuning* const x = a.tuning.get();
  const Tuning* const y = b.tuning.get();
  return a.instruction_set == b.instruction_set && a.streaming == b.streaming &&
         (x == nullptr || y == nullptr ? x == y : *x == *y);
}

SHARDMATH_NAMESPACE_END
