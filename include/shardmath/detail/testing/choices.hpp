// SPDX-License-Identifier: Apache-2.0
// Defines the members of Choices.
#pragma once

#include <cstddef>
#include <cstdint>
#include <numeric>
#include <string_view>
#include <utility>
#include <vector>

#include "shardmath/detail/testing/support.hpp"
#include "shardmath/testing/choices.hpp"

SHARDMATH_NAMESPACE_BEGIN
namespace testing {
namespace detail {

inline std::uint64_t splitmix64(std::uint64_t& state) {
  std::uint64_t bits = state += 0x9e3779b97f4a7c15U;
  bits = (bits ^ bits >> 30) * 0xbf58476d1ce4e5b9U;
  bits = (bits ^ bits >> 27) * 0x94d049bb133111ebU;
  return bits ^ bits >> 31;
}

}  // namespace detail

template <class Draw>
std::int64_t Choices::decide(std::int64_t highest, Draw draw) {
  std::int64_t answer = 0;
  if (record_.size() < script_.size()) {
    answer = script_[record_.size()];
  } else if (source_ != Source::kNone && highest > 0) {
    answer = draw();
  }
  return record_.emplace_back(detail::smaller(detail::larger<std::int64_t>(answer, 0), highest));
}

// Bytes are spent sparingly, so that a fuzzer's change to one byte changes one decision.
SHARDMATH_DETAIL_KIT_API std::int64_t Choices::below(std::int64_t limit) {
  std::uint64_t bits = 0;
  if (source_ == Source::kSeed) bits = detail::splitmix64(state_);
  for (std::int64_t left = limit - 1; left > 0 && bytes_used_ < bytes_.size(); left >>= 8) {
    bits = bits << 8 | static_cast<std::uint64_t>(bytes_[bytes_used_++]);
  }
  return static_cast<std::int64_t>(bits % static_cast<std::uint64_t>(limit));
}

SHARDMATH_DETAIL_KIT_API std::int64_t Choices::skewed(std::int64_t low, std::int64_t high) {
  std::int64_t most_bits = 2;
  while (((high - low) >> most_bits) > 0 && most_bits < 62) ++most_bits;
  const std::int64_t power = std::int64_t{1} << (2 + below(most_bits - 1));
  const std::int64_t value = low + below(detail::smaller(power - 1, high - low) + 1);
  const std::int64_t style = below(8);
  if (style < 5) return value;
  return style < 7 ? detail::round_up(value, 4) : power / 2 - 1 + below(3);
}

SHARDMATH_DETAIL_KIT_API Choices::Choices(std::uint64_t seed)
    : source_(Source::kSeed), state_(seed) {}

SHARDMATH_DETAIL_KIT_API Choices Choices::from_bytes(ConstBytes bytes) {
  Choices choices(0);
  choices.source_ = Source::kBytes;
  choices.bytes_.assign(bytes.data(), bytes.data() + bytes.size());
  return choices;
}

SHARDMATH_DETAIL_KIT_API Choices Choices::resume(Span<std::int64_t> record, std::uint64_t seed) {
  Choices choices(seed);
  choices.script_.assign(record.begin(), record.end());
  return choices;
}

SHARDMATH_DETAIL_KIT_API Choices Choices::replay(Span<std::int64_t> record) {
  Choices choices = resume(record, 0);
  choices.source_ = Source::kNone;
  return choices;
}

SHARDMATH_DETAIL_KIT_API std::int64_t Choices::integer(std::int64_t low, std::int64_t high) {
  SHARDMATH_ASSERT(low <= high);
  return low + decide(high - low, [&] { return below(high - low + 1); });
}

SHARDMATH_DETAIL_KIT_API std::int64_t Choices::size(std::int64_t low, std::int64_t high) {
  SHARDMATH_ASSERT(0 <= low && low <= high);
  return low + decide(high - low, [&] { return skewed(low, high) - low; });
}

SHARDMATH_DETAIL_KIT_API bool Choices::chance(std::int64_t percent) {
  return decide(1, [&] { return below(100) >= 100 - percent ? 1 : 0; }) == 1;
}

SHARDMATH_DETAIL_KIT_API std::size_t Choices::index(std::size_t count) {
  return detail::to_size(integer(0, detail::to_int64(count) - 1));
}

SHARDMATH_DETAIL_KIT_API std::vector<std::int64_t> Choices::distinct(std::int64_t count,
                                                                     std::int64_t limit) {
  SHARDMATH_ASSERT(0 <= count && count <= limit);
  std::vector<std::int64_t> values(detail::to_size(limit));
  std::iota(values.begin(), values.end(), 0);
  for (std::size_t i = 0; i < detail::to_size(count); ++i) {
    std::swap(values[i], values[i + index(values.size() - i)]);
  }
  values.resize(detail::to_size(count));
  return values;
}

SHARDMATH_DETAIL_KIT_API std::vector<std::byte> Choices::noise(std::size_t size_bytes) {
  std::vector<std::byte> bytes(size_bytes);
  std::uint64_t bits = 0;
  std::byte* const data = bytes.data();
  for (std::size_t i = 0; i < size_bytes; ++i, bits >>= 8) {
    if (i % 8 == 0) bits = detail::splitmix64(noise_state_);
    data[i] = static_cast<std::byte>(bits);
  }
  return bytes;
}

SHARDMATH_DETAIL_KIT_API void Choices::note(std::string_view line) {
  description_.append(line).push_back('\n');
}

}  // namespace testing
SHARDMATH_NAMESPACE_END
