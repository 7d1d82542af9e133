// The few inner loops that differ between instruction sets. All traversal is outside them. None
// touches a byte that holds no part of what it copies.
#pragma once

#include <cstddef>
#include <cstdint>

#include "shardmath/copy/copy_options.hpp"
#include "shardmath/copy/kernels/target.hpp"
#include "shardmath/copy/plan/nest.hpp"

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

// The lines to prefetch, as numbers, because they may lie outside every buffer. A streaming kernel
// issues one for each line that it writes: memory is fastest when reads and writes alternate.
struct Hints {
  const std::uintptr_t* next = nullptr;
  const std::uintptr_t* end = nullptr;
  Prefetch kind = Prefetch::kAllLevels;

  SHARDMATH_DETAIL_ALWAYS_INLINE void issue_one() {
    if (next == end) return;
    // NOLINTNEXTLINE(performance-no-int-to-ptr): never dereferenced
    [[maybe_unused]] const void* const line = reinterpret_cast<const void*>(*next++);
#ifdef __GNUC__
    if (__builtin_expect(kind == Prefetch::kAllLevels, 1)) {
      __builtin_prefetch(line, 0, 3);
    } else if (kind == Prefetch::kSecondLevel) {
      __builtin_prefetch(line, 0, 2);
    } else {
      __builtin_prefetch(line, 0, 0);
    }
#endif
  }

  void issue_all_but(std::int64_t count) {
    while (end - next > count) issue_one();
  }
};

// Two loops around a run of bytes.
struct MoveJob {
  const std::byte* source;
  std::byte* target;
  std::int64_t run_bytes;
  Loop inner;
  Loop outer;
};
using MoveKernel = void (*)(const MoveJob&);

// A matrix of cells, whose columns each lie contiguous somewhere, and whose rows each lie
// contiguous, row_stride_bytes apart. Interleaving reads the columns, and de-interleaving the rows.
struct WeaveJob {
  std::byte* const* columns;
  std::int64_t column_count;
  std::byte* rows;
  std::int64_t row_count;
  std::int64_t row_stride_bytes;
};
using WeaveKernel = void (*)(const WeaveJob&);

struct WeaveKernels {
  // By whether they interleave, by log2 of the cell's bytes, and by log2 of the columns that they
  // take at once, less 1.
  WeaveKernel by_shape[2][4][4];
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

// The end of a streamed range, held back because it stops inside a line. If the next range carries
// on from there, that line is streamed too.
struct Seam {
  std::byte bytes[2 * kLineBytes];  // the range's last 64, and room for the next one's first
  std::byte* end;                   // null if nothing is held
};

// Ranges that lie end to end in the source. The first takes the first seam, and so on.
struct StreamJob {
  const std::byte* source;
  std::byte* target;
  std::int64_t range_bytes;
  std::int64_t range_count;
  std::int64_t target_stride_bytes;
  Seam* seams;
  bool shares_seam;  // all take the first
};

// Streaming stores bypass the cache, and go out fastest as whole lines.
struct StreamKernels {
  void (*stream)(const StreamJob& job, Hints& hints);
  // Writes what the seams hold, and makes this thread's streaming stores visible to the others.
  void (*finish)(Seam* seams, std::size_t count);
};

struct Processor {
  std::int64_t cache_bytes;  // the largest that this core can use, or 0 if it does not say
  std::size_t tuning_row;
};

inline Processor unknown_processor() { return {0, 0}; }

struct Kernels {
  InstructionSet instruction_set;
  Processor (*identify_processor)();
  MoveKernel (*find_move)(std::int64_t run_bytes);
  void (*move_bits)(const BitJob& job);
  // The rest are null where the set lacks them. These two do what they can of `byte_count` packed
  // bytes, and return how many that was.
  std::int64_t (*unpack_nibbles)(std::byte* target, const std::byte* source,
                                 std::int64_t byte_count);
  std::int64_t (*pack_nibbles)(std::byte* target, const std::byte* source, std::int64_t byte_count);
  const StreamKernels* streams;
  const WeaveKernels* weaves;

  // Null if there is none. The columns must fill a register, and the rows a lane, unless they are
  // dense and a power of two long.
  WeaveKernel find_weave(bool interleaves, std::int64_t cell_bytes, std::int64_t columns,
                         std::int64_t rows, bool has_dense_rows) const {
    constexpr std::int8_t kLog2[] = {-1, 0, 1, -1, 2, -1, -1, -1, 3, -1, -1, -1, -1, -1, -1, -1, 4};
    if (weaves == nullptr || cell_bytes > 8 || kLog2[cell_bytes] < 0) return nullptr;
    const std::int64_t most_ways = kLaneBytes >> kLog2[cell_bytes];
    const int ways_log2 = kLog2[smaller(columns, most_ways)];
    if (ways_log2 < 1 || (columns < most_ways && !has_dense_rows)) return nullptr;
    if (rows * cell_bytes < weaves->register_bytes) return nullptr;
    return weaves->by_shape[interleaves ? 1 : 0][kLog2[cell_bytes]][ways_log2 - 1];
  }
};

}  // namespace detail
SHARDMATH_NAMESPACE_END
