// The kernels in standard C++, for any processor and compiler.
#pragma once

#include <cstring>

#include "shardmath/detail/kernels/move/kernels.hpp"

SHARDMATH_NAMESPACE_BEGIN
namespace detail::portable {

using Words = std::uint64_t;

template <std::int64_t Bytes>
inline void move(std::byte* target, const std::byte* source) {
  std::memcpy(target, source, Bytes);
}

#include "shardmath/detail/kernels/move/bits.inc"
#include "shardmath/detail/kernels/move/moves.inc"

inline constexpr Kernels kKernels = {InstructionSet::kPortable,
                                     unknown_processor,
                                     find_move,
                                     find_overrun,
                                     move_bits,
                                     nullptr,
                                     nullptr,
                                     nullptr,
                                     nullptr};

}  // namespace detail::portable
SHARDMATH_NAMESPACE_END
