// SPDX-License-Identifier: Apache-2.0
#pragma once

#include <cstddef>
#include <cstdint>

#include "shardmath/detail/support/vector.hpp"

SHARDMATH_NAMESPACE_BEGIN
namespace detail {

// Gives equal keys one number, counting up from 0 in the order they are first seen. The caller
// keeps whatever belongs to a key in a list, at that number.
class Numbering {
 public:
  // is_same(number) says whether the key is the one that has `number`.
  template <class IsSame>
  std::uint32_t number_of(std::size_t hash, IsSame is_same) {
    if (2 * hashes_.size() >= slots_.size()) grow();
    std::size_t slot = first_slot(hash);
    for (; slots_[slot] != kFree; slot = next_slot(slot)) {
      if (hashes_[slots_[slot]] == hash && is_same(slots_[slot])) return slots_[slot];
    }
    slots_[slot] = static_cast<std::uint32_t>(hashes_.size());
    hashes_.push_back(hash);
    return slots_[slot];
  }

  std::uint32_t number_of(std::uint32_t key) {
    return number_of(key, [](std::uint32_t) { return true; });
  }

 private:
  static constexpr std::uint32_t kFree = UINT32_MAX;

  std::size_t first_slot(std::uint64_t hash) const {
    constexpr std::uint64_t kGoldenRatio = 0x9e3779b97f4a7c15U;
    return static_cast<std::size_t>(hash * kGoldenRatio >> (64 - slots_log2_));
  }
  std::size_t next_slot(std::size_t slot) const { return (slot + 1) & (slots_.size() - 1); }

  void grow() {
    slots_ = Vector<std::uint32_t>(std::size_t{1} << ++slots_log2_, kFree);
    for (std::uint32_t number = 0; number < hashes_.size(); ++number) {
      std::size_t slot = first_slot(hashes_[number]);
      while (slots_[slot] != kFree) slot = next_slot(slot);
      slots_[slot] = number;
    }
  }

  Vector<std::size_t> hashes_;   // by number
  Vector<std::uint32_t> slots_;  // at most half of them taken
  int slots_log2_ = 3;
};

}  // namespace detail
SHARDMATH_NAMESPACE_END
