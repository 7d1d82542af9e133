// SPDX-License-Identifier: Apache-2.0
// Finds, among many buffers, one that is written and shares a byte with another.
//
// Sets are sorted by their ranges, and only those in one chain of overlapping ranges can clash.
// Such a chain may be long, as the columns of one matrix are. So it is folded: all addresses are
// taken modulo the stride that its sets have in common, where the columns no longer overlap.
//
//   addresses   aabbccaabbccaabbcc       modulo 6   aabbcc
//
// Only the sets that no fold can part are compared in pairs.
#pragma once

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <numeric>
#include <string_view>

#include "shardmath/detail/lowering/byte_set.hpp"
#include "shardmath/detail/support/stack.hpp"

SHARDMATH_NAMESPACE_BEGIN
namespace detail {

// Some bytes that a run touches.
struct Claim {
  ByteSet bytes;
  std::int64_t file;     // 0 in memory
  std::uint32_t buffer;  // the caller's number; claims on one buffer never clash
  bool is_written;
};

// A claim's range, plain or folded.
struct ClaimRange {
  std::uint64_t begin;
  std::uint64_t end;
  const Claim* claim;
};

// Unlike sort_by, this allocates nothing.
SHARDMATH_DETAIL_NOINLINE inline void sort_ranges(ClaimRange* ranges, std::size_t count) {
  const auto is_before = [](const ClaimRange& a, const ClaimRange& b) {
    if (a.claim != nullptr && a.claim->file != b.claim->file) return a.claim->file < b.claim->file;
    return a.begin < b.begin;
  };
  if (std::is_sorted(ranges, ranges + count, is_before)) return;
  std::make_heap(ranges, ranges + count, is_before);
  std::sort_heap(ranges, ranges + count, is_before);
}

// Calls use(items) with room for `count` plain items: on the stack if they are few, and otherwise
// on the heap.
template <class T, class Use>
void with_room_for(std::size_t count, Use use) {
  const auto typed = [&](void* memory) { use(static_cast<T*>(memory)); };
  const FunctionRef<void(void*)> use_memory = typed;
  if (count <= kMaxBuffersWithoutHeap) return on_stack(count * sizeof(T), use_memory);
  Vector<T> items;
  items.reserve(count);
  use_memory(items.data());
}

struct Clash {
  const Claim* written = nullptr;  // null if there is no clash
  const Claim* other = nullptr;
};

class ClashFinder {
 public:
  // No claim is empty.
  static Clash find(Span<Claim> claims) {
    ClashFinder finder;
    with_room_for<ClaimRange>(claims.size(), [&](ClaimRange* ranges) {
      for (std::size_t i = 0; i < claims.size(); ++i) ranges[i].claim = &claims[i];
      finder.search(ranges, claims.size(), 0);
    });
    return finder.clash_;
  }

 private:
  // Bounds the stack. What is left by then is compared in pairs.
  static constexpr int kMaxFolds = 16;

  bool is_found() const { return clash_.written != nullptr; }

  // The length of the chain that starts with the first of these sorted ranges.
  static std::size_t chain_length(const ClaimRange* ranges, std::size_t count) {
    std::uint64_t end = ranges[0].end;
    std::size_t length = 1;
    for (; length < count && ranges[length].begin < end &&
           ranges[length].claim->file == ranges[0].claim->file;
         ++length) {
      end = larger(end, ranges[length].end);
    }
    return length;
  }

  SHARDMATH_DETAIL_COLD void search(ClaimRange* ranges, std::size_t count, int folds) {
    for (std::size_t i = 0; i < count; ++i) {
      ranges[i] = {ranges[i].claim->bytes.begin, ranges[i].claim->bytes.end(), ranges[i].claim};
    }
    sort_ranges(ranges, count);
    for (std::size_t first = 0, length = 0; first < count && !is_found(); first += length) {
      length = chain_length(ranges + first, count - first);
      if (may_clash({ranges + first, length})) search_chain(ranges + first, length, folds);
    }
  }

  static bool may_clash(Span<ClaimRange> chain) {
    bool has_written = false;
    bool has_several = false;
    for (const ClaimRange& range : chain) {
      has_written = has_written || range.claim->is_written;
      has_several = has_several || range.claim->buffer != chain[0].claim->buffer;
    }
    return has_written && has_several;
  }

  // The periods to try are the strides of one set, each cut down to what all the sets share.
  SHARDMATH_DETAIL_COLD void search_chain(ClaimRange* chain, std::size_t count, int folds) {
    const std::uint64_t origin = chain[0].begin;
    const ByteSet* deepest = &chain[0].claim->bytes;
    for (std::size_t i = 1; i < count; ++i) {
      if (chain[i].claim->bytes.loop_count > deepest->loop_count) deepest = &chain[i].claim->bytes;
    }
    for (std::size_t loop = deepest->loop_count; loop-- > 0 && folds < kMaxFolds;) {
      std::int64_t period = deepest->loops[loop].stride;
      for (std::size_t i = 0; i < count; ++i) {
        period = std::gcd(period, chain[i].claim->bytes.longest_stride());
      }
      if (!fold(chain, count, origin, period) || chain_length(chain, count) == count) continue;
      for (std::size_t first = 0, length = 0; first < count && !is_found(); first += length) {
        length = chain_length(chain + first, count - first);
        search(chain + first, length, folds + 1);
      }
      return;
    }
    compare_pairs({chain, count});
  }

  // Sorts the ranges that the sets have modulo `period`. False if one does not fit in a period.
  static bool fold(ClaimRange* chain, std::size_t count, std::uint64_t origin,
                   std::int64_t period) {
    const auto modulus = static_cast<std::uint64_t>(period);
    for (std::size_t i = 0; i < count; ++i) {
      ByteSet folded = chain[i].claim->bytes;
      folded.begin = (folded.begin - origin) % modulus;
      while (folded.loop_count > 0 && folded.longest_stride() % period == 0) --folded.loop_count;
      chain[i] = {folded.begin, folded.end(), chain[i].claim};
      if (chain[i].end > modulus) return false;
    }
    sort_ranges(chain, count);
    return true;
  }

  void compare_pairs(Span<ClaimRange> chain) {
    for (const ClaimRange& range : chain) {
      const Claim& written = *range.claim;
      for (std::size_t i = 0; written.is_written && i < chain.size(); ++i) {
        const Claim& other = *chain[i].claim;
        if (other.buffer == written.buffer || !share_a_byte(written.bytes, other.bytes)) continue;
        clash_ = {&written, &other};
        return;
      }
    }
  }

  Clash clash_;
};

// `written` and `other` name two buffers.
SHARDMATH_DETAIL_COLD inline Error clash_error(std::string_view written, std::string_view other) {
  return fail(ErrorCode::kBufferMismatch, written, " shares bytes with ", other,
              ". Nothing is copied in place: give each buffer that is written bytes of its own");
}

}  // namespace detail
SHARDMATH_NAMESPACE_END
