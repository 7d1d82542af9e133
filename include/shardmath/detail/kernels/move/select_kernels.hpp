// SPDX-License-Identifier: Apache-2.0
// Chooses the kernels at run time.
#pragma once

#include "shardmath/detail/kernels/move/neon.hpp"
#include "shardmath/detail/kernels/move/portable.hpp"
#include "shardmath/detail/kernels/move/x86.hpp"
#include "shardmath/detail/kernels/move/x86_features.hpp"

SHARDMATH_NAMESPACE_BEGIN
namespace detail {

// Null if this build or this processor lacks the set.
inline const Kernels* select_kernels(InstructionSet set) {
  [[maybe_unused]] const bool best = set == InstructionSet::kBest;
#ifdef SHARDMATH_DETAIL_X86_KERNELS
  const X86Features features = x86_features();
  if ((best || set == InstructionSet::kAvx2) && features.has_avx2) return &avx2::kKernels;
#endif
#ifdef SHARDMATH_DETAIL_NEON_KERNELS
  if (best || set == InstructionSet::kNeon) return &neon::kKernels;
#endif
  return best || set == InstructionSet::kPortable ? &portable::kKernels : nullptr;
}

// For the set of some Kernels.
inline FurtherKernels select_further_kernels([[maybe_unused]] InstructionSet set) {
#ifdef SHARDMATH_DETAIL_X86_KERNELS
  if (set == InstructionSet::kAvx2) return avx2::kFurtherKernels;
#endif
#ifdef SHARDMATH_DETAIL_NEON_KERNELS
  if (set == InstructionSet::kNeon) return neon::kFurtherKernels;
#endif
  return {};
}

}  // namespace detail
SHARDMATH_NAMESPACE_END
