// SPDX-License-Identifier: Apache-2.0
// Which instructions this x86 processor may run. The compilers' __builtin_cpu_supports will not
// do: GCC 12's says no to everything on a vendor that it does not know, such as Hygon or Centaur.
#pragma once

#include <cstdint>

#include "shardmath/core/config.hpp"
#include "shardmath/detail/kernels/move/target.hpp"

#ifdef SHARDMATH_DETAIL_X86_KERNELS

SHARDMATH_NAMESPACE_BEGIN
namespace detail {

struct CpuidAnswer {
  std::uint32_t eax, ebx, ecx, edx;
};

// Not <cpuid.h>, whose macros clash with those of other headers.
inline CpuidAnswer run_cpuid(std::uint32_t leaf, std::uint32_t subleaf) {
  CpuidAnswer answer;
  __asm__("cpuid"
          : "=a"(answer.eax), "=b"(answer.ebx), "=c"(answer.ecx), "=d"(answer.edx)
          : "a"(leaf), "c"(subleaf));
  return answer;
}

// All zeros for a leaf past the highest, for which a processor may give another leaf's answer.
inline CpuidAnswer ask_cpuid(std::uint32_t leaf, std::uint32_t subleaf) {
  const std::uint32_t highest_leaf = run_cpuid(leaf & 0x80000000, 0).eax;
  return leaf <= highest_leaf ? run_cpuid(leaf, subleaf) : CpuidAnswer{};
}

// XCR0 has a bit for each group of registers that the system saves when it switches threads.
// Without OSXSAVE this faults, so it is volatile: the compiler may not move it above that test.
inline std::uint32_t read_saved_registers() {
  std::uint32_t low, high;
  __asm__ volatile("xgetbv" : "=a"(low), "=d"(high) : "c"(0));
  return low;
}

// Each is true only if the system also saves the registers that it needs.
struct X86Features {
  bool has_avx2 = false;
  bool has_f16c = false;  // which a virtual machine may hide, even beside AVX2
};

SHARDMATH_DETAIL_COLD inline X86Features ask_x86_features() {
  constexpr std::uint32_t kOsxsave = 1U << 27, kAvx = 1U << 28, kF16c = 1U << 29;  // leaf 1, ecx
  constexpr std::uint32_t kAvx2 = 1U << 5;                                         // leaf 7, ebx
  constexpr std::uint32_t kAvxRegisters = 0x06;
  const auto has = [](std::uint32_t bits, std::uint32_t wanted) {
    return (bits & wanted) == wanted;
  };

  const std::uint32_t basic = ask_cpuid(1, 0).ecx;
  if (!has(basic, kOsxsave | kAvx)) return {};
  const std::uint32_t saved = read_saved_registers();
  if (!has(saved, kAvxRegisters)) return {};
  const std::uint32_t extended = ask_cpuid(7, 0).ebx;
  X86Features features;
  features.has_avx2 = has(extended, kAvx2);
  features.has_f16c = has(basic, kF16c);
  return features;
}

inline X86Features x86_features() {
  static const X86Features features = ask_x86_features();
  return features;
}

}  // namespace detail
SHARDMATH_NAMESPACE_END

#endif
