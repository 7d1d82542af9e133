// Streaming, included after moves.inc into each namespace that supplies:
//
//   stream_line(target, source)   for a target that is aligned to a line
//   fence()
//
// A line that a range only partly covers may hold other bytes too, so it gets ordinary stores.

inline void close_seam(Seam& seam) {
  if (seam.end == nullptr) return;
  const std::int64_t held = offset_in_line(seam.end);
  std::memcpy(seam.end - held, seam.bytes + kLineBytes - held, to_size(held));
  seam.end = nullptr;
}

inline void stream(const StreamJob& given, Hints& given_hints) {
  const StreamJob job = given;  // copies, which the stores cannot alias
  Hints hints = given_hints;
  const std::int64_t bytes = job.range_bytes;
  for (std::int64_t range = 0; range < job.range_count; ++range) {
    const std::byte* const source = job.source + range * bytes;
    std::byte* const target = job.target + range * job.target_stride_bytes;
    Seam& seam = job.seams[job.shares_seam ? 0 : range];
    if (seam.end != target || bytes < kLineBytes) close_seam(seam);
    if (bytes < kLineBytes) {
      std::memcpy(target, source, to_size(bytes));
      continue;
    }
    const std::int64_t head = -offset_in_line(target) & (kLineBytes - 1);
    if (seam.end != nullptr) {
      move<kLineBytes>(seam.bytes + kLineBytes, source);
    } else if (head > 0) {
      std::memcpy(target, source, to_size(head));
    }
    std::int64_t at = head;
    for (; at + kLineBytes <= bytes; at += kLineBytes) {
      hints.issue_one();
      stream_line(target + at, source + at);
    }
    // Last, since a load that spans two recent stores has to wait for them.
    if (seam.end != nullptr) {
      hints.issue_one();
      stream_line(target + head - kLineBytes, seam.bytes + head);
    }
    seam.end = at < bytes ? target + bytes : nullptr;
    if (at < bytes) move<kLineBytes>(seam.bytes, source + bytes - kLineBytes);
  }
  given_hints.next = hints.next;
}

inline void finish_streams(Seam* seams, std::size_t count) {
  for (std::size_t i = 0; i < count; ++i) close_seam(seams[i]);
  fence();
}

inline constexpr StreamKernels kStreams = {stream, finish_streams};
