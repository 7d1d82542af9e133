// SPDX-License-Identifier: Apache-2.0
#pragma once

#include <optional>
#include <type_traits>

#include "shardmath/core/config.hpp"

SHARDMATH_NAMESPACE_BEGIN

// The element types that shardmath can convert between. A plain copy needs only an Element.
enum class DType {
  kF64,
  kF32,
  kF16,
  kBF16,
  kF8E4M3FN,  // has no infinity
  kF8E5M2,
  kS4,
  kS8,
  kS16,
  kS32,
  kS64,
  kU4,
  kU8,
  kU16,
  kU32,
  kU64,
  kBool,  // one byte, true unless it is zero
};

namespace detail {

// What the constexpr functions of this header and of element.hpp are made from.
struct DTypeRow {
  const char* name;
  int size_bits;
};

inline constexpr DTypeRow kDTypes[] = {
    {"f64", 64}, {"f32", 32}, {"f16", 16}, {"bf16", 16}, {"f8e4m3fn", 8}, {"f8e5m2", 8},
    {"s4", 4},   {"s8", 8},   {"s16", 16}, {"s32", 32},  {"s64", 64},     {"u4", 4},
    {"u8", 8},   {"u16", 16}, {"u32", 32}, {"u64", 64},  {"pred", 8}};

constexpr DTypeRow row_of(DType type) {
  const bool is_known = type >= DType::kF64 && type <= DType::kBool;
  return is_known ? kDTypes[static_cast<int>(type)] : DTypeRow{"unknown", 0};
}

// None for a class, an enum, and char, which stands for any byte.
template <class T>
constexpr std::optional<DType> dtype_of() {
  if constexpr (std::is_same_v<T, float>) return DType::kF32;
  if constexpr (std::is_same_v<T, double>) return DType::kF64;
  if constexpr (std::is_same_v<T, bool>) return DType::kBool;
  if constexpr (std::is_integral_v<T> && !std::is_same_v<T, char> && sizeof(T) <= 8) {
    constexpr int kWidth = sizeof(T) == 1 ? 0 : sizeof(T) == 2 ? 1 : sizeof(T) == 4 ? 2 : 3;
    return static_cast<DType>(static_cast<int>(std::is_signed_v<T> ? DType::kS8 : DType::kU8) +
                              kWidth);
  }
  return std::nullopt;
}

}  // namespace detail

// XLA's spelling: "bf16", "s4", and "pred" for kBool.
constexpr const char* to_string(DType type) { return detail::row_of(type).name; }

SHARDMATH_NAMESPACE_END
