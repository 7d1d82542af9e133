// SPDX-License-Identifier: Apache-2.0
// What every kernel speaks of: addresses, cache lines, and a matrix of runs.
#pragma once

#include <cstddef>
#include <cstdint>

#include "shardmath/detail/kernels/move/target.hpp"
#include "shardmath/detail/lowering/nest.hpp"

SHARDMATH_NAMESPACE_BEGIN
namespace detail {

inline constexpr std::int64_t kLineBytes = 64;
inline constexpr std::int64_t kLaneBytes = 16;

#if defined(__BYTE_ORDER__) && __BYTE_ORDER__ == __ORDER_BIG_ENDIAN__
inline constexpr bool kLittleEndian = false;
#else
inline constexpr bool kLittleEndian = true;
#endif

inline std::int64_t offset_in_line(const std::byte* address) {
  return static_cast<std::int64_t>(reinterpret_cast<std::uintptr_t>(address) % kLineBytes);
}

// A place in memory, as a number: it may be the sum of two others, or lie outside every buffer.
using Address = std::uintptr_t;

// The smallest page of any system that the kernels are tuned for.
inline constexpr std::int64_t kPageBytes = 4096;

inline std::int64_t offset_in_page(Address address) {
  return static_cast<std::int64_t>(address % kPageBytes);
}

inline Address address_of(const std::byte* byte) { return reinterpret_cast<Address>(byte); }
inline Address offset_by(Address address, std::int64_t bytes) {
  return address + static_cast<Address>(bytes);
}
inline std::byte* byte_at(Address address) {
  return reinterpret_cast<std::byte*>(address);  // NOLINT(performance-no-int-to-ptr)
}

// Two loops around a run of bytes. To a transpose they are a matrix of cells: `inner` goes down the
// rows, each of which is contiguous on one side, and `outer` across the columns, each of which is
// contiguous on the other side and starts `columns[i]` after that side's address.
struct Matrix {
  std::int64_t run_bytes;
  Loop inner;
  Loop outer;
};

// What changes from call to call comes in registers.
using Kernel = void (*)(const Matrix& matrix, Address source, Address target,
                        const Address* columns);

}  // namespace detail
SHARDMATH_NAMESPACE_END
