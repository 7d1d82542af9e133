// SPDX-License-Identifier: Apache-2.0
// Kernels for runs of one size at listed addresses, as random rows are. They stand apart from
// Kernels, so that only a file which moves rows by id compiles them.
#pragma once

#include <cstddef>
#include <cstdint>
#include <cstring>

#include "shardmath/detail/kernels/move/select_kernels.hpp"

SHARDMATH_NAMESPACE_BEGIN
namespace detail {

// They are moved in order. With each, the run at prefetched[i] is prefetched.
struct ListedRuns {
  const Address* sources;
  const Address* targets;
  const Address* prefetched;
  std::size_t count;
  std::int64_t run_bytes;
};

using ListedMove = void (*)(const ListedRuns& runs);

inline Prefetch row_prefetch(const Tuning& tuning) {
  return tuning.rows_spare_page_tables ? Prefetch::kNonTemporal : Prefetch::kAllLevels;
}

// The count of steps does not depend on the address, so their branch is predicted.
SHARDMATH_DETAIL_ALWAYS_INLINE void prefetch_run(Address start, std::int64_t run_bytes,
                                                 Prefetch kind) {
  // The processor's own prefetching follows a longer run.
  constexpr std::int64_t kMostBytes = 1024;
  const std::int64_t last = smaller(run_bytes, kMostBytes) - 1;
  prefetch(start, kind);
  for (std::int64_t at = kLineBytes; at < last; at += kLineBytes)
    prefetch(offset_by(start, at), kind);
  prefetch(offset_by(start, last), kind);
}

namespace portable {
#include "shardmath/detail/kernels/move/listed.inc"
}  // namespace portable
}  // namespace detail

#ifdef SHARDMATH_DETAIL_X86_KERNELS
SHARDMATH_DETAIL_TARGET_BEGIN("avx2")
namespace detail::avx2 {
#include "shardmath/detail/kernels/move/listed.inc"
}  // namespace detail::avx2
SHARDMATH_DETAIL_TARGET_END
#endif

namespace detail {

inline ListedMove select_listed_move([[maybe_unused]] const Kernels& kernels,
                                     std::int64_t run_bytes, [[maybe_unused]] Prefetch kind) {
#ifdef SHARDMATH_DETAIL_X86_KERNELS
  if (kernels.instruction_set == InstructionSet::kAvx2) {
    return kind == Prefetch::kNonTemporal
               ? avx2::find_listed_move<Prefetch::kNonTemporal>(run_bytes)
               : avx2::find_listed_move<Prefetch::kAllLevels>(run_bytes);
  }
#endif
  return portable::find_listed_move<Prefetch::kAllLevels>(run_bytes);
}

}  // namespace detail
SHARDMATH_NAMESPACE_END
