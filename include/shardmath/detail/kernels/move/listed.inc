// SPDX-License-Identifier: Apache-2.0
// Moves listed runs. It is included into each namespace that has included moves.inc.

// As move_runs, but a Head of 0 leaves each run to the C library.
template <std::int64_t Head, std::int64_t Tail, Prefetch Kind>
inline void move_listed(const ListedRuns& given) {
  const ListedRuns runs = given;  // a copy, which the stores cannot alias
  for (std::size_t i = 0; i < runs.count; ++i) {
    std::byte* const target = byte_at(runs.targets[i]);
    const std::byte* const source = byte_at(runs.sources[i]);
    const Address ahead = runs.prefetched[i];
    if constexpr (Head == 0) {
      prefetch_run(ahead, runs.run_bytes, Kind);
      std::memcpy(target, source, to_size(runs.run_bytes));
    } else {
      SHARDMATH_DETAIL_UNROLL(4)
      for (std::int64_t at = 0; at < Head + Tail; at += kLineBytes)
        prefetch(offset_by(ahead, at), Kind);
      prefetch(offset_by(ahead, runs.run_bytes - 1), Kind);
      move_run<Head, Tail>(target, source, runs.run_bytes);
    }
  }
}

template <Prefetch Kind>
inline ListedMove find_listed_move(std::int64_t run_bytes) {
  if (run_bytes < 8 || run_bytes > 256) return move_listed<0, 0, Kind>;
  if (run_bytes > 128) return move_listed<128, 128, Kind>;
  if (run_bytes > 96) return move_listed<64, 64, Kind>;
  if (run_bytes > 64) return move_listed<64, 32, Kind>;
  if (run_bytes > 32) return move_listed<32, 32, Kind>;
  return run_bytes > 16 ? move_listed<16, 16, Kind> : move_listed<8, 8, Kind>;
}
