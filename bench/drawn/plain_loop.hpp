// SPDX-License-Identifier: Apache-2.0
// What a user writes by hand: nested loops compiled for their rank, in the target's order, with one
// memcpy for each run or a typed assignment for a single element.
#pragma once

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <cstring>
#include <vector>

namespace bench {

struct Loop {
  std::int64_t count = 1;
  std::int64_t source_stride_bytes = 0;
  std::int64_t target_stride_bytes = 0;
};

class PlainLoop {
 public:
  PlainLoop(const std::vector<Loop>& dims, std::int64_t element_bytes,
            std::int64_t source_offset_bytes = 0, std::int64_t target_offset_bytes = 0)
      : run_bytes_(element_bytes),
        source_offset_bytes_(source_offset_bytes),
        target_offset_bytes_(target_offset_bytes) {
    for (const Loop& dim : dims) {
      if (dim.count == 1) continue;
      const auto is_inner = [&](const Loop& loop) {
        return loop.target_stride_bytes < dim.target_stride_bytes;
      };
      loops_.insert(std::find_if(loops_.begin(), loops_.end(), is_inner), dim);
    }
    while (!loops_.empty() && loops_.back().source_stride_bytes == run_bytes_ &&
           loops_.back().target_stride_bytes == run_bytes_) {
      run_bytes_ *= loops_.back().count;
      loops_.pop_back();
    }
    if (loops_.size() > kLastOrdinaryRank)
      loops_.insert(loops_.begin(), kTopRank - loops_.size(), {});
    const std::int64_t typed_bytes = run_bytes_ == element_bytes ? element_bytes : 0;
    function_ = typed_bytes == 1   ? select<1>()
                : typed_bytes == 2 ? select<2>()
                : typed_bytes == 4 ? select<4>()
                : typed_bytes == 8 ? select<8>()
                                   : select<0>();
  }

  std::int64_t run_bytes() const { return run_bytes_; }

  void run(const std::byte* source, std::byte* target) const {
    function_(loops_.data(), static_cast<std::size_t>(run_bytes_), source + source_offset_bytes_,
              target + target_offset_bytes_);
  }

 private:
  using Function = void (*)(const Loop*, std::size_t, const std::byte*, std::byte*);
  static constexpr std::size_t kLastOrdinaryRank = 5;
  static constexpr std::size_t kTopRank = 12;

  // A memcpy of a constant size compiles to the typed assignment.
  template <std::size_t Rank, std::size_t TypedBytes>
  __attribute__((always_inline)) static void nest(const Loop* loops, std::size_t run_bytes,
                                                  const std::byte* source, std::byte* target) {
    if constexpr (Rank == 0) {
      std::memcpy(target, source, TypedBytes != 0 ? TypedBytes : run_bytes);
    } else {
      for (std::int64_t i = 0; i < loops->count; ++i) {
        nest<Rank - 1, TypedBytes>(loops + 1, run_bytes, source + i * loops->source_stride_bytes,
                                   target + i * loops->target_stride_bytes);
      }
    }
  }

  // The bounds are local, as a user's would be, so that no store can change them.
  template <std::size_t Rank, std::size_t TypedBytes>
  static void run_nest(const Loop* loops, std::size_t run_bytes, const std::byte* source,
                       std::byte* target) {
    Loop local[Rank + 1];
#pragma GCC unroll 12
    for (std::size_t i = 0; i != Rank; ++i) local[i] = loops[i];
    nest<Rank, TypedBytes>(local, run_bytes, source, target);
  }

  template <std::size_t TypedBytes, std::size_t Rank = 0>
  Function select() const {
    if constexpr (Rank > kLastOrdinaryRank) {
      return run_nest<kTopRank, TypedBytes>;
    } else {
      return loops_.size() == Rank ? run_nest<Rank, TypedBytes> : select<TypedBytes, Rank + 1>();
    }
  }

  std::vector<Loop> loops_;  // outermost first
  std::int64_t run_bytes_;
  std::int64_t source_offset_bytes_;
  std::int64_t target_offset_bytes_;
  Function function_;
};

}  // namespace bench
