// SPDX-License-Identifier: Apache-2.0
// Buffers that show when a copy strays outside them. They use no test framework, so that the
// fuzzers can share them.
#pragma once

#include <sys/mman.h>
#include <unistd.h>
#include <cstdlib>
#include <cstring>
#include <string_view>

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <memory>
#include <random>
#include <vector>

#include "shardmath/detail/kernels/move/select_kernels.hpp"
#include "shardmath/values.hpp"

namespace test {

namespace sm = shardmath;

// The same numbers on every platform, unlike the standard distributions.
class Random {
 public:
  explicit Random(std::uint64_t seed) : engine_(seed) {}

  std::int64_t between(std::int64_t least, std::int64_t most) {
    return least +
           static_cast<std::int64_t>(engine_() % static_cast<std::uint64_t>(most - least + 1));
  }
  bool one_in(std::int64_t count) { return between(1, count) == 1; }

  template <class T>
  T pick(const std::vector<T>& items) {
    return items[engine_() % items.size()];
  }

  std::vector<std::int64_t> permutation(std::size_t size) {
    std::vector<std::int64_t> order;
    for (std::int64_t i = 0; order.size() < size; ++i)
      order.insert(order.begin() + between(0, i), i);
    return order;
  }

  void fill(sm::Bytes bytes) {
    std::uint64_t state = engine_();
    for (std::byte *at = bytes.data(), *end = at + bytes.size(); at < end; at += sizeof state) {
      state = state * 6364136223846793005U + 1442695040888963407U;
      const std::uint64_t word = state ^ (state >> 32);
      if (end - at < 8) {
        std::memcpy(at, &word, static_cast<std::size_t>(end - at));
        return;
      }
      std::memcpy(at, &word, sizeof word);
    }
  }

 private:
  std::mt19937_64 engine_;
};

// Random bytes between two inaccessible pages. The buffer touches one of them, or lies a few
// guard bytes away from it, and so at any alignment.
class GuardedBuffer {
 public:
  GuardedBuffer(std::size_t size_bytes, Random& random) {
    const auto page = static_cast<std::size_t>(sysconf(_SC_PAGESIZE));
    const auto gap = static_cast<std::size_t>(random.one_in(3) ? random.between(1, 64) : 0);
    const std::size_t open = (size_bytes + gap + page - 1) / page * page;
    void* const start =
        mmap(nullptr, open + 2 * page, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    if (start == MAP_FAILED) std::abort();
    mapping_.reset(start, [=](void* address) { munmap(address, open + 2 * page); });
    std::byte* const first = static_cast<std::byte*>(start) + page;
    if (open > 0 && mprotect(first, open, PROT_READ | PROT_WRITE) != 0) std::abort();

    const std::size_t offset = random.one_in(3) ? gap : open - size_bytes - gap;
    const std::size_t before = std::min(offset, kGuardBytes);
    const std::size_t after = std::min(open - offset - size_bytes, kGuardBytes);
    bytes_ = {first + offset, size_bytes};
    watched_ = {first + offset - before, before + size_bytes + after};
    random.fill(watched_);
    expected_.assign(watched_.data(), watched_.data() + watched_.size());
  }

  sm::Bytes bytes() const { return bytes_; }
  // A copy of the first contents, for the reference to work on.
  sm::Bytes expected() {
    return {expected_.data() + (bytes_.data() - watched_.data()), bytes_.size()};
  }

  // The buffer must equal its copy, and the guard bytes be as they were.
  sm::Result<void> check(std::string_view what = "a buffer") const {
    if (watched_.size() == 0 ||
        std::memcmp(expected_.data(), watched_.data(), watched_.size()) == 0) {
      return {};
    }
    const std::byte* const wrong =
        std::mismatch(expected_.begin(), expected_.end(), watched_.data()).second;
    return sm::detail::fail(sm::ErrorCode::kBufferMismatch, "byte ", wrong - bytes_.data(), " of ",
                            bytes_.size(), " in ", what, " is wrong");
  }

 private:
  static constexpr std::size_t kGuardBytes = 128;

  std::shared_ptr<void> mapping_;
  sm::Bytes bytes_;
  sm::Bytes watched_;
  std::vector<std::byte> expected_;
};

// Every way to copy that this processor has.
inline std::vector<sm::CopyOptions> all_copy_options() {
  using Set = sm::InstructionSet;
  sm::Tuning through_cache;
  through_cache.streaming_bytes = 1;
  through_cache.streams_in_order = false;
  std::vector<sm::CopyOptions> options = {{Set::kBest, sm::Streaming::kBySize, through_cache}};
  for (const Set set : {Set::kPortable, Set::kAvx2, Set::kNeon}) {
    if (!sm::is_supported(set)) continue;
    options.push_back({set, sm::Streaming::kNever});
    options.push_back({set, sm::Streaming::kAlways});
  }
  return options;
}

}  // namespace test
