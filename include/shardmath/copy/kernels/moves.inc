// Exact copies, written once and included into each instruction set's namespace, which supplies:
//
//   move<Bytes>(target, source)   for 1, 2, 4, ... 64 bytes, at any alignment

// A run of Head to Head + Tail bytes is two moves, which may overlap. With a Head of 0, it is more
// than two lines, and all moves but the first and the last store to whole lines.
template <std::int64_t Head, std::int64_t Tail>
SHARDMATH_DETAIL_ALWAYS_INLINE void move_run(std::byte* target, const std::byte* source,
                                             std::int64_t bytes) {
  move<Head == 0 ? kLineBytes : Head>(target, source);
  if constexpr (Head == 0) {
    for (std::int64_t at = kLineBytes - offset_in_line(target); at < bytes - Tail;
         at += kLineBytes) {
      move<kLineBytes>(target + at, source + at);
    }
  }
  if constexpr (Tail > 0) move<Tail>(target + bytes - Tail, source + bytes - Tail);
}

template <std::int64_t Head, std::int64_t Tail>
inline void move_runs(const MoveJob& given) {
  const MoveJob job = given;  // a copy, which the stores cannot alias
  SHARDMATH_DETAIL_DEBUG_ASSERT(job.run_bytes >= larger(Head, Tail) && job.inner.count > 0);
  SHARDMATH_DETAIL_DEBUG_ASSERT(Head == 0 || job.run_bytes <= Head + Tail);
  for (std::int64_t outer = 0; outer < job.outer.count; ++outer) {
    const std::byte* source = job.source + outer * job.outer.source_stride;
    std::byte* target = job.target + outer * job.outer.target_stride;
    const std::int64_t source_step = job.inner.source_stride;
    const std::int64_t target_step = job.inner.target_stride;
    std::int64_t left = job.inner.count;
    // Where a run is one short move, the loop would cost more than it does.
    for (; Head > 0 && Head <= 4 && left > 2; left -= 2) {
      move_run<Head, Tail>(target, source, job.run_bytes);
      move_run<Head, Tail>(target + target_step, source + source_step, job.run_bytes);
      source += 2 * source_step;
      target += 2 * target_step;
    }
    for (;; source += source_step, target += target_step) {
      move_run<Head, Tail>(target, source, job.run_bytes);
      if (--left == 0) break;
    }
  }
}

inline MoveKernel find_move(std::int64_t run_bytes) {
  if (run_bytes > 128) return move_runs<0, 64>;
  if (run_bytes > 64) return move_runs<64, 64>;
  if (run_bytes > 48) return move_runs<32, 32>;
  if (run_bytes > 32) return move_runs<32, 16>;
  if (run_bytes == 32) return move_runs<32, 0>;
  if (run_bytes > 16) return move_runs<16, 16>;
  if (run_bytes == 16) return move_runs<16, 0>;
  if (run_bytes > 8) return move_runs<8, 8>;
  if (run_bytes == 8) return move_runs<8, 0>;
  if (run_bytes > 4) return move_runs<4, 4>;
  if (run_bytes == 4) return move_runs<4, 0>;
  if (run_bytes == 3) return move_runs<2, 1>;
  return run_bytes == 2 ? move_runs<2, 0> : move_runs<1, 0>;
}
