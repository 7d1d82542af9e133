// The decisions that a generator makes, taken from a seed, a fuzzer's bytes or an earlier record.
#pragma once

#include <cstddef>
#include <cstdint>
#include <initializer_list>
#include <numeric>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "shardmath/detail/support/index_math.hpp"
#include "shardmath/values/bytes.hpp"

SHARDMATH_NAMESPACE_BEGIN
namespace testing {
namespace detail {
using namespace ::shardmath::detail;
}

// Every decision has a simplest answer: the low bound, false, the first item, the identity. The
// shrinker moves towards those, so a generator written with Choices needs no shrinker of its own.
//
// The same source gives the same answers on every platform. To keep that, make at most one decision
// among the arguments of a call: C++ leaves their order open.
class Choices {
 public:
  explicit Choices(std::uint64_t seed) : source_(Source::kSeed), state_(seed) {}

  // Any bytes will do. When they run out, every answer is the simplest.
  static Choices from_bytes(ConstBytes bytes) {
    Choices choices(0);
    choices.source_ = Source::kBytes;
    choices.bytes_.assign(bytes.data(), bytes.data() + bytes.size());
    return choices;
  }

  // Repeats a record(). Any list will do: an answer out of range is moved to the nearest bound.
  static Choices replay(Span<std::int64_t> record) {
    Choices choices = resume(record, 0);
    choices.source_ = Source::kNone;
    return choices;
  }

  // Repeats `record`, and then goes on from `seed`.
  static Choices resume(Span<std::int64_t> record, std::uint64_t seed) {
    Choices choices(seed);
    choices.script_.assign(record.begin(), record.end());
    return choices;
  }

  // Uniform in [low, high], a range of at most 2^62.
  std::int64_t integer(std::int64_t low, std::int64_t high) {
    SHARDMATH_ASSERT(low <= high);
    return low + decide(high - low, [&] { return below(high - low + 1); });
  }

  // In [low, high], for low >= 0. Favours small values, multiples of 4 and the neighbours of powers
  // of two.
  std::int64_t size(std::int64_t low, std::int64_t high) {
    SHARDMATH_ASSERT(0 <= low && low <= high);
    return low + decide(high - low, [&] { return skewed(low, high) - low; });
  }

  bool chance(std::int64_t percent) {
    return decide(1, [&] { return below(100) >= 100 - percent ? 1 : 0; }) == 1;
  }

  // A position in a list of `count` items.
  std::size_t index(std::size_t count) {
    return detail::to_size(integer(0, detail::to_int64(count) - 1));
  }

  template <class T>
  T pick(std::initializer_list<T> items) {
    return items.begin()[index(items.size())];
  }

  // `count` different integers below `limit`, in any order. With count == limit, a permutation.
  std::vector<std::int64_t> distinct(std::int64_t count, std::int64_t limit) {
    SHARDMATH_ASSERT(0 <= count && count <= limit);
    std::vector<std::int64_t> values(detail::to_size(limit));
    std::iota(values.begin(), values.end(), 0);
    for (std::size_t i = 0; i < detail::to_size(count); ++i) {
      std::swap(values[i], values[i + index(values.size() - i)]);
    }
    values.resize(detail::to_size(count));
    return values;
  }

  // Contents for a buffer, different at each call. They are no decision and are not recorded.
  std::vector<std::byte> noise(std::size_t size_bytes) {
    std::vector<std::byte> bytes(size_bytes);
    std::uint64_t bits = 0;
    std::byte* const data = bytes.data();
    for (std::size_t i = 0; i < size_bytes; ++i, bits >>= 8) {
      if (i % 8 == 0) bits = splitmix64(noise_state_);
      data[i] = static_cast<std::byte>(bits);
    }
    return bytes;
  }

  // Adds a line to description(). The kit's generators note whatever they make.
  void note(std::string_view line) { description_.append(line).push_back('\n'); }
  const std::string& description() const { return description_; }

  // Each answer so far, as its distance from the simplest.
  const std::vector<std::int64_t>& record() const { return record_; }

 private:
  enum class Source { kSeed, kBytes, kNone };

  template <class Draw>
  std::int64_t decide(std::int64_t highest, Draw draw) {
    std::int64_t answer = 0;
    if (record_.size() < script_.size()) {
      answer = script_[record_.size()];
    } else if (source_ != Source::kNone && highest > 0) {
      answer = draw();
    }
    return record_.emplace_back(detail::smaller(detail::larger<std::int64_t>(answer, 0), highest));
  }

  std::int64_t skewed(std::int64_t low, std::int64_t high) {
    std::int64_t most_bits = 2;
    while (((high - low) >> most_bits) > 0 && most_bits < 62) ++most_bits;
    const std::int64_t power = std::int64_t{1} << (2 + below(most_bits - 1));
    const std::int64_t value = low + below(detail::smaller(power - 1, high - low) + 1);
    const std::int64_t style = below(8);
    if (style < 5) return value;
    return style < 7 ? detail::round_up(value, 4) : power / 2 - 1 + below(3);
  }

  // Bytes are spent sparingly, so that a fuzzer's change to one byte changes one decision.
  std::int64_t below(std::int64_t limit) {
    std::uint64_t bits = 0;
    if (source_ == Source::kSeed) bits = splitmix64(state_);
    for (std::int64_t left = limit - 1; left > 0 && bytes_used_ < bytes_.size(); left >>= 8) {
      bits = bits << 8 | static_cast<std::uint64_t>(bytes_[bytes_used_++]);
    }
    return static_cast<std::int64_t>(bits % static_cast<std::uint64_t>(limit));
  }

  static std::uint64_t splitmix64(std::uint64_t& state) {
    std::uint64_t bits = state += 0x9e3779b97f4a7c15U;
    bits = (bits ^ bits >> 30) * 0xbf58476d1ce4e5b9U;
    bits = (bits ^ bits >> 27) * 0x94d049bb133111ebU;
    return bits ^ bits >> 31;
  }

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
