// SPDX-License-Identifier: Apache-2.0
// Which x86 processor this is.
#pragma once

#include <cstdint>
#include <cstring>

#include "shardmath/detail/kernels/move/kernels.hpp"
#include "shardmath/detail/kernels/move/x86_features.hpp"

#ifdef SHARDMATH_DETAIL_X86_KERNELS

SHARDMATH_NAMESPACE_BEGIN
namespace detail {

// Intel lists its caches under one leaf and AMD under another, in the same form. The C library's
// figure will not do: on AMD it may count the whole package's caches, of which a core can use one.
inline std::int64_t find_largest_cache_bytes() {
  constexpr std::uint32_t kLeaves[] = {4, 0x8000001d};
  std::int64_t largest = 0;
  for (const std::uint32_t leaf : kLeaves) {
    for (std::uint32_t index = 0; index < 8; ++index) {
      const CpuidAnswer cache = ask_cpuid(leaf, index);
      if ((cache.eax & 0x1f) == 0) break;
      const std::int64_t ways = (cache.ebx >> 22) + 1;
      const std::int64_t partitions = (cache.ebx >> 12 & 0x3ff) + 1;
      const std::int64_t line_bytes = (cache.ebx & 0xfff) + 1;
      largest = larger(largest, ways * partitions * line_bytes * (cache.ecx + 1));
    }
  }
  return largest;
}

SHARDMATH_DETAIL_COLD inline Processor ask_processor() {
  Processor processor = {find_largest_cache_bytes(), {}};
  const CpuidAnswer vendor = ask_cpuid(0, 0);
  const std::uint32_t letters[] = {vendor.ebx, vendor.edx, vendor.ecx};
  std::memcpy(processor.name, letters, sizeof(letters));
  const std::uint32_t version = ask_cpuid(1, 0).eax;
  const std::uint32_t family = (version >> 8 & 0xf) + (version >> 20 & 0xff);
  const std::uint32_t model = (version >> 4 & 0xf) | (version >> 12 & 0xf0);
  const auto digit = [](std::uint32_t number) { return static_cast<char>('0' + number % 10); };
  const char numbers[] = {' ',         digit(family / 10), digit(family),
                          ' ',         digit(model / 100), digit(model / 10),
                          digit(model)};
  std::memcpy(processor.name + sizeof(letters), numbers, sizeof(numbers));
  return processor;
}

inline Processor identify_processor() {
  static const Processor processor = ask_processor();
  return processor;
}

}  // namespace detail
SHARDMATH_NAMESPACE_END

#endif
