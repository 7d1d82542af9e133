// Chooses the kernels at run time.
#pragma once

#include "shardmath/copy/kernels/neon.hpp"
#include "shardmath/copy/kernels/portable.hpp"
#include "shardmath/copy/kernels/x86.hpp"

SHARDMATH_NAMESPACE_BEGIN
namespace detail {

// Null if this build or this processor lacks the set.
inline const Kernels* select_kernels(InstructionSet set) {
  [[maybe_unused]] const bool best = set == InstructionSet::kBest;
#ifdef SHARDMATH_DETAIL_X86_KERNELS
  // The compiler's runtime detects once, and also asks whether the system saves the registers.
  __builtin_cpu_init();
  const bool is_wider = set == InstructionSet::kAvx512 && __builtin_cpu_supports("avx512f");
  if ((best || is_wider || set == InstructionSet::kAvx2) && __builtin_cpu_supports("avx2")) {
    return &avx2::kKernels;
  }
#endif
#ifdef SHARDMATH_DETAIL_NEON_KERNELS
  if (best || set == InstructionSet::kNeon) return &neon::kKernels;
#endif
  return best || set == InstructionSet::kPortable ? &portable::kKernels : nullptr;
}

}  // namespace detail
SHARDMATH_NAMESPACE_END
