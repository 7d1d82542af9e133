// SPDX-License-Identifier: Apache-2.0
// Exact copies, written once and included into each instruction set's namespace, which supplies:
//
//   move<Bytes>(target, source)   for 1, 2, 4, ... 128 bytes, at any alignment

// A run of Head to Head + Tail bytes is two moves, which may overlap. With a Head of 0, it is more
// than a line, and all moves but the first and the last store to whole lines.
template <std::int64_t Head, std::int64_t Tail>
SHARDMATH_DETAIL_ALWAYS_INLINE void move_run(std::byte* target, const std::byte* source,
                                             std::int64_t bytes) {
  if constexpr (Head == 0) {
    move<kLineBytes>(target, source);
    for (std::int64_t at = kLineBytes - offset_in_line(target); at < bytes - Tail;
         at += kLineBytes) {
      move<kLineBytes>(target + at, source + at);
    }
  }
  if constexpr (Head > 0) move<Head>(target, source);
  if constexpr (Tail > 0) move<Tail>(target + bytes - Tail, source + bytes - Tail);
}

template <std::int64_t Head, std::int64_t Tail>
SHARDMATH_DETAIL_NOINLINE inline void move_runs(const Matrix& matrix, Address source,
                                                Address target, const Address* /*columns*/) {
  const std::int64_t run_bytes =
      reloaded(matrix.run_bytes);  // copies, which the stores cannot alias
  const Loop inner{reloaded(matrix.inner.count), reloaded(matrix.inner.source_stride),
                   reloaded(matrix.inner.target_stride)};
  SHARDMATH_DETAIL_DEBUG_ASSERT(run_bytes >= larger(Head, Tail) && inner.count > 0);
  SHARDMATH_DETAIL_DEBUG_ASSERT(Head == 0 || run_bytes <= Head + Tail);
  for (std::int64_t outer = matrix.outer.count; outer > 0; --outer) {
    Address from = source;
    Address to = target;
    const auto step = [&]() {
      from = offset_by(from, inner.source_stride);
      to = offset_by(to, inner.target_stride);
    };
    std::int64_t left = inner.count;
    // Where a run is one or two short moves, the loop would cost more than they do.
    for (; Head > 0 && Head <= 8 && left >= 4; left -= 4) {
      SHARDMATH_DETAIL_UNROLL(4)
      for (int i = 0; i < 4; ++i, step())
        move_run<Head, Tail>(byte_at(to), byte_at(from), run_bytes);
    }
    for (; left > 0; --left, step()) move_run<Head, Tail>(byte_at(to), byte_at(from), run_bytes);
    source = offset_by(source, matrix.outer.source_stride);
    target = offset_by(target, matrix.outer.target_stride);
  }
}

// Each way is slow if the target lies just after the source within their pages, and the other then
// takes over. The C library's `rep movsb` takes ten times as long on AMD's Zen 3, and a loop that
// goes forwards waits for its own stores.
template <bool PrefersLibrary>
void move_long_runs(const Matrix& matrix, Address source, Address target,
                    const Address* /*columns*/) {
  constexpr std::int64_t kNearBytes = PrefersLibrary ? 31 : 4 * kLineBytes;
  const std::int64_t run_bytes = matrix.run_bytes;
  const Loop inner = matrix.inner;
  for (std::int64_t outer = 0; outer < matrix.outer.count; ++outer) {
    Address from = offset_by(source, outer * matrix.outer.source_stride);
    Address to = offset_by(target, outer * matrix.outer.target_stride);
    for (std::int64_t left = inner.count; left > 0; --left) {
      if ((offset_in_page(to - from - 1) < kNearBytes) == PrefersLibrary) {
        move_run<0, kLineBytes>(byte_at(to), byte_at(from), run_bytes);
      } else {
        std::memcpy(byte_at(to), byte_at(from), to_size(run_bytes));
      }
      from = offset_by(from, inner.source_stride);
      to = offset_by(to, inner.target_stride);
    }
  }
}

inline Kernel find_move(std::int64_t run_bytes) {
  if (run_bytes >= 1024) return move_long_runs<false>;
  if (run_bytes == 256) return move_runs<128, 128>;
  if (run_bytes > 128) return move_runs<0, 64>;
  if (run_bytes > 96) return move_runs<64, 64>;
  if (run_bytes > 64) return move_runs<64, 32>;
  if (run_bytes > 48) return move_runs<32, 32>;
  if (run_bytes > 32) return move_runs<32, 16>;
  if (run_bytes == 32) return move_runs<32, 0>;
  return portable::find_short_move(run_bytes);
}

// Moves Bytes for each run but the last of a column, though the runs are shorter.
template <std::int64_t Bytes>
inline void overrun(const Matrix& matrix, Address source, Address target,
                    const Address* /*columns*/) {
  const Loop& inner = matrix.inner;
  const std::int64_t last = inner.count - 1;
  SHARDMATH_DETAIL_DEBUG_ASSERT(last > 0 && matrix.outer.count == 1);
  move_runs<Bytes, 0>({Bytes, {last, inner.source_stride, inner.target_stride}, {1, 0, 0}}, source,
                      target, nullptr);
  move_run<Bytes / 2, Bytes / 2>(byte_at(offset_by(target, last * inner.target_stride)),
                                 byte_at(offset_by(source, last * inner.source_stride)),
                                 matrix.run_bytes);
}

inline Kernel find_overrun(std::int64_t run_bytes) {
  return run_bytes > 16 ? overrun<32> : portable::find_short_overrun(run_bytes);
}
