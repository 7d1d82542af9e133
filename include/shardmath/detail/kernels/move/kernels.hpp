// SPDX-License-Identifier: Apache-2.0
// The few inner loops that differ between instruction sets. All traversal is outside them. None
// touches a byte that holds no part of what it copies.
#pragma once

#include <cstddef>
#include <cstdint>

#include "shardmath/detail/kernels/move/stream_kernels.hpp"
#include "shardmath/detail/kernels/move/tile_kernels.hpp"
#include "shardmath/options/copy_options.hpp"

SHARDMATH_NAMESPACE_BEGIN
namespace detail {

enum class TransposeKind { kDeinterleave, kInterleave, kInterleaveWide };

struct TransposeKernels {
  // By whether they interleave, by log2 of the cell's bytes, and by log2 of the columns that they
  // take at once, less 1.
  const Kernel (*by_shape[2])[4];
  // By the cell alone: those that interleave rows of a register or more.
  Kernel wide[4];
  std::int64_t register_bytes;
};

// Runs of packed elements. Offsets and strides are in bits.
struct BitJob {
  const std::byte* source;
  std::byte* target;
  std::int64_t source_bit;
  std::int64_t target_bit;
  std::int64_t run_bits;
  Loop rows;
};

struct Processor {
  std::int64_t cache_bytes;  // the largest that this core can use, or 0 if it does not say
  char name[20];             // see TuningRow
};

inline Processor unknown_processor() { return {0, {}}; }

struct Kernels {
  InstructionSet instruction_set;
  Processor (*identify_processor)();
  Kernel (*find_move)(std::int64_t run_bytes);
  Kernel move_by_library;  // for runs of 1 KiB or more
  // For runs under 32 bytes: one move of the next power of two. It alone reads and writes past a
  // run.
  Kernel (*find_overrun)(std::int64_t run_bytes);
  void (*move_bits)(const BitJob& job);
  // The rest are null where the set lacks them. These two return false, and do nothing, if
  // `byte_count` packed bytes do not fill a register.
  bool (*unpack_nibbles)(std::byte* target, const std::byte* source, std::int64_t byte_count);
  bool (*pack_nibbles)(std::byte* target, const std::byte* source, std::int64_t byte_count);
  const StreamKernels* streams;
  const TransposeKernels* transposes;

  // Null if there is none. The columns must fill a register, and the rows a lane, unless they are
  // dense and a power of two long.
  SHARDMATH_DETAIL_NOINLINE Kernel find_transpose(bool interleaves, std::int64_t cell_bytes,
                                                  std::int64_t columns, std::int64_t rows,
                                                  bool has_dense_rows) const {
    static constexpr int kLog2[] = {-1, 0, 1, -1, 2, -1, -1, -1, 3, -1, -1, -1, -1, -1, -1, -1, 4};
    if (transposes == nullptr || cell_bytes > 8 || kLog2[cell_bytes] < 0) return nullptr;
    const std::int64_t most_ways = kLaneBytes >> kLog2[cell_bytes];
    const int ways_log2 = kLog2[smaller(columns, most_ways)];
    if (ways_log2 < 1 || (columns < most_ways && !has_dense_rows)) return nullptr;
    if (rows * cell_bytes < transposes->register_bytes) return nullptr;
    if (interleaves && columns * cell_bytes >= transposes->register_bytes)
      return transposes->wide[kLog2[cell_bytes]];
    return transposes->by_shape[interleaves ? 1 : 0][kLog2[cell_bytes]][ways_log2 - 1];
  }
};

// A gather with no options needs none of these, and so does not compile them. Each is null where
// the set lacks it.
struct FurtherKernels {
  const SplitKernels* splits;
  const MovingTileKernels* tiles;
  // By whether they interleave: for dense rows of eight 4-bit cells. They take two rows as one, of
  // eight cells of a byte.
  const Kernel* nibble_transposes;
};

}  // namespace detail
SHARDMATH_NAMESPACE_END
