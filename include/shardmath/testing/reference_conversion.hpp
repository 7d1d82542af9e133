// SPDX-License-Identifier: Apache-2.0
// Conversions the slow and obvious way, one element at a time, sharing no code with the kernels.
// Only integers are used, so the answers do not depend on the floating-point mode or on flags.
//
// The four functions of namespace testing, at the end, are constexpr. So their bodies, and what
// those are made from, are here in every mode.
#pragma once

#include <cstdint>
#include <optional>

#include "shardmath/core/assert.hpp"
#include "shardmath/options/conversion.hpp"
#include "shardmath/values/dtype.hpp"

SHARDMATH_NAMESPACE_BEGIN
namespace detail::naive {

constexpr std::uint64_t low_bits(std::uint64_t bits, int count) {
  return count == 64 ? bits : bits % (std::uint64_t{1} << count);
}

// significand * 2^exponent
struct Magnitude {
  std::uint64_t significand;
  int exponent;
};

// Negative, zero or positive as a is below, equal to or above b. Significands are under 2^62.
constexpr int compare(Magnitude a, Magnitude b) {
  if (a.exponent < b.exponent) return -compare(b, a);
  while (a.exponent > b.exponent && a.significand != 0 && a.significand <= b.significand) {
    a = {a.significand * 2, a.exponent - 1};
  }
  return a.significand < b.significand ? -1 : a.significand > b.significand ? 1 : 0;
}

// A code is a float's bits without the sign. Larger codes stand for larger magnitudes.
struct FloatType {
  int exponent_bits;
  int fraction_bits;
  bool has_infinity;

  constexpr int code_bits() const { return exponent_bits + fraction_bits; }
  constexpr std::uint64_t nan_code() const { return low_bits(UINT64_MAX, code_bits()); }
  // The code after the largest finite one: infinity, or NaN in a type that has none.
  constexpr std::uint64_t overflow_code() const {
    return has_infinity ? nan_code() - low_bits(UINT64_MAX, fraction_bits) : nan_code();
  }
  constexpr bool is_nan(std::uint64_t code) const {
    return code == nan_code() || code > overflow_code();
  }

  // Reads the overflow code as if it were finite.
  constexpr Magnitude magnitude(std::uint64_t code) const {
    const int bias = (1 << (exponent_bits - 1)) - 1;
    const int field = static_cast<int>(code >> fraction_bits);
    const std::uint64_t fraction = low_bits(code, fraction_bits);
    if (field == 0) return {fraction, 1 - bias - fraction_bits};
    return {fraction + (std::uint64_t{1} << fraction_bits), field - bias - fraction_bits};
  }

  // Bisects for the two codes around the value, then takes the nearer, or the even one in a tie.
  constexpr std::uint64_t nearest_code(Magnitude value) const {
    std::uint64_t below = 0;
    std::uint64_t above = overflow_code();
    while (above - below > 1) {
      const std::uint64_t middle = below + (above - below) / 2;
      (compare(magnitude(middle), value) <= 0 ? below : above) = middle;
    }
    const Magnitude floor = magnitude(below);
    const int side = compare(value, {2 * floor.significand + 1, floor.exponent - 1});
    return side < 0 || (side == 0 && below % 2 == 0) ? below : above;
  }
};

constexpr std::optional<FloatType> float_type(DType type) {
  if (type == DType::kF64) return FloatType{11, 52, true};
  if (type == DType::kF32) return FloatType{8, 23, true};
  if (type == DType::kF16) return FloatType{5, 10, true};
  if (type == DType::kBF16) return FloatType{8, 7, true};
  if (type == DType::kF8E4M3FN) return FloatType{4, 3, false};
  if (type == DType::kF8E5M2) return FloatType{5, 2, true};
  return std::nullopt;
}

constexpr int width_bits(DType type) {
  const Element element = element_of(type);
  return static_cast<int>(element.is_packed() ? element.size() : 8 * element.size());
}

constexpr std::uint64_t convert_float(FloatType source, FloatType target, std::uint64_t bits,
                                      Overflow overflow) {
  const std::uint64_t sign = bits >> source.code_bits() << target.code_bits();
  const std::uint64_t code = low_bits(bits, source.code_bits());
  if (source.is_nan(code)) return sign | target.nan_code();
  const bool is_infinite = code == source.overflow_code();
  const std::uint64_t nearest =
      is_infinite ? target.overflow_code() : target.nearest_code(source.magnitude(code));
  if (target.is_nan(nearest) && overflow == Overflow::kSaturate) return sign | (nearest - 1);
  return sign | nearest;
}

}  // namespace detail::naive

namespace testing {

// Whether Conversion{source, target} is built in: every pair but a float with an integer.
constexpr bool is_convertible(DType source, DType target) {
  return source == DType::kBool || target == DType::kBool ||
         detail::naive::float_type(source).has_value() ==
             detail::naive::float_type(target).has_value();
}

// A conversion may give any NaN for a NaN, so ask this before comparing bits.
constexpr bool is_nan(DType type, std::uint64_t bits) {
  const auto format = detail::naive::float_type(type);
  return format && format->is_nan(detail::naive::low_bits(bits, format->code_bits()));
}

// The bits of the converted element, for a pair that is_convertible. Elements lie in the low bits:
// the others are ignored in `bits` and zero in the result. Between equal types nothing changes,
// but that a true bool becomes 1.
constexpr std::uint64_t reference_convert(DType source, DType target, std::uint64_t bits,
                                          ConversionOptions options = {}) {
  namespace naive = detail::naive;
  SHARDMATH_ASSERT(is_convertible(source, target));
  const int source_bits = naive::width_bits(source);
  bits = naive::low_bits(bits, source_bits);
  if (source == target && source != DType::kBool) return bits;

  const auto source_float = naive::float_type(source);
  const auto target_float = naive::float_type(target);
  if (source == DType::kBool || target == DType::kBool) {
    if (naive::low_bits(bits, source_float ? source_bits - 1 : source_bits) == 0) return 0;
    return target_float ? target_float->nearest_code({1, 0}) : 1;
  }
  if (source_float && target_float) {
    return naive::convert_float(*source_float, *target_float, bits, options.f8e4m3fn_overflow);
  }

  const bool is_signed = source >= DType::kS4 && source <= DType::kS64;
  if (is_signed && bits >> (source_bits - 1) == 1) bits |= UINT64_MAX << (source_bits - 1);
  return naive::low_bits(bits, naive::width_bits(target));
}

// Whether `found` is a right result of converting `bits`: the reference's, or any NaN for its NaN.
constexpr bool is_right_conversion(DType source, DType target, std::uint64_t bits,
                                   std::uint64_t found, ConversionOptions options = {}) {
  const std::uint64_t expected = reference_convert(source, target, bits, options);
  return found == expected || (is_nan(target, expected) && is_nan(target, found));
}

}  // namespace testing
SHARDMATH_NAMESPACE_END
