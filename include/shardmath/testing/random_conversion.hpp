// Conversions, and data whose converted bits are certain.
#pragma once

#include <cstddef>
#include <cstdint>
#include <vector>

#include "shardmath/detail/support/text.hpp"
#include "shardmath/options/conversion.hpp"
#include "shardmath/testing/choices.hpp"
#include "shardmath/testing/reference_conversion.hpp"

SHARDMATH_NAMESPACE_BEGIN
namespace testing {

// Any that is built in, equal types included. Those between f32 and bf16 are the likeliest.
inline Conversion random_conversion(Choices& choices) {
  DType source = DType::kF32;
  DType target = DType::kBF16;
  if (choices.chance(80)) {
    const std::size_t type_count = static_cast<std::size_t>(DType::kBool) + 1;
    source = static_cast<DType>(choices.index(type_count));
    std::vector<DType> targets;
    for (std::size_t i = 0; i < type_count; ++i) {
      if (is_convertible(source, static_cast<DType>(i))) targets.push_back(static_cast<DType>(i));
    }
    target = targets[choices.index(targets.size())];
  } else if (choices.chance(50)) {
    source = DType::kBF16;
    target = DType::kF32;
  }
  choices.note(detail::concat(to_string(source), " converted to ", to_string(target)));
  ConversionOptions options;
  if (target == DType::kF8E4M3FN && choices.chance(50)) {
    options.f8e4m3fn_overflow = Overflow::kNan;
    choices.note("overflow gives NaN");
  }
  return {source, target, options};
}

// Changes each byte that could lead a NaN of `type`, so that a source of noise holds none, whatever
// its format and alignment. Its conversion can then be compared bit for bit. Infinities go too.
inline void remove_nans(DType type, Bytes buffer) {
  const int bits_below = detail::naive::width_bits(type) - 8;
  for (std::size_t i = 0; i < buffer.size() && bits_below >= 0; ++i) {
    const auto lead = static_cast<std::uint64_t>(buffer.data()[i]);
    if (is_nan(type, lead << bits_below | detail::naive::low_bits(UINT64_MAX, bits_below))) {
      buffer.data()[i] &= ~std::byte{0x40};
    }
  }
}

}  // namespace testing
SHARDMATH_NAMESPACE_END
