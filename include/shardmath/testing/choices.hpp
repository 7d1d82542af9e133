// SPDX-License-Identifier: Apache-2.0
// The decisions that a generator makes, taken from a seed, a fuzzer's bytes or an earlier record.
#pragma once

#include <cstddef>
#include <cstdint>
#include <initializer_list>
#include <string>
#include <string_view>
#include <vector>

#include "shardmath/values/bytes.hpp"
#include "shardmath/values/span.hpp"

SHARDMATH_NAMESPACE_BEGIN
namespace testing {

// Every decision has a simplest answer: the low bound, false, the first item, the identity. The
// shrinker moves towards those, so a generator written with Choices needs no shrinker of its own.
// A decision with no possible answer, such as one in an empty range, fails SHARDMATH_ASSERT.
//
// The same source gives the same answers on every platform. To keep that, make at most one decision
// among the arguments of a call: C++ leaves their order open.
class Choices {
 public:
  explicit Choices(std::uint64_t seed);

  // Any bytes will do. When they run out, every answer is the simplest.
  static Choices from_bytes(ConstBytes bytes);

  // Repeats a record(), after which every answer is the simplest. Any list will do: an answer out
  // of range is moved to the nearest bound.
  static Choices replay(Span<std::int64_t> record);

  // Repeats `record`, and then goes on from `seed`.
  static Choices resume(Span<std::int64_t> record, std::uint64_t seed);

  // Uniform in [low, high], a range of at most 2^62.
  std::int64_t integer(std::int64_t low, std::int64_t high);

  // In [low, high], for low >= 0. Favours small values, multiples of 4 and the neighbours of powers
  // of two.
  std::int64_t size(std::int64_t low, std::int64_t high);

  // True that many times in a hundred.
  bool chance(std::int64_t percent);

  // A position in a list of `count` items.
  std::size_t index(std::size_t count);

  // One of the items. List an item twice to make it twice as likely.
  template <class T>
  T pick(std::initializer_list<T> items) {
    return items.begin()[index(items.size())];
  }

  // `count` different integers below `limit`, in any order. With count == limit, a permutation.
  std::vector<std::int64_t> distinct(std::int64_t count, std::int64_t limit);

  // Contents for a buffer, different at each call. They are no decision and are not recorded.
  std::vector<std::byte> noise(std::size_t size_bytes);

  // Adds a line to description(). The kit's generators note whatever they make.
  void note(std::string_view line);
  const std::string& description() const { return description_; }

  // Each answer so far, as its distance from the simplest.
  const std::vector<std::int64_t>& record() const { return record_; }

 private:
  enum class Source { kSeed, kBytes, kNone };

  template <class Draw>
  std::int64_t decide(std::int64_t highest, Draw draw);
  std::int64_t skewed(std::int64_t low, std::int64_t high);
  std::int64_t below(std::int64_t limit);

  Source source_;  // of the answers that script_ does not give
  std::uint64_t state_;
  std::uint64_t noise_state_ = 0;
  std::vector<std::byte> bytes_;
  std::size_t bytes_used_ = 0;
  std::vector<std::int64_t> script_;
  std::vector<std::int64_t> record_;
  std::string description_;
};

}  // namespace testing
SHARDMATH_NAMESPACE_END
