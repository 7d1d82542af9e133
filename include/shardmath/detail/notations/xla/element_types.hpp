// SPDX-License-Identifier: Apache-2.0
// XLA's element types, by name.
#pragma once

#include <cstdint>
#include <string_view>

#include "shardmath/detail/base/arithmetic.hpp"

SHARDMATH_NAMESPACE_BEGIN
namespace detail {

struct XlaType {
  std::string_view name;
  std::int64_t size_bits;

  // Without E(n).
  constexpr std::int64_t usual_slot_bits() const { return round_up(size_bits, 8); }
};

inline constexpr XlaType kXlaTypes[] = {
    {"pred", 8},      {"s1", 1},           {"s2", 2},         {"s4", 4},       {"s8", 8},
    {"s16", 16},      {"s32", 32},         {"s64", 64},       {"u1", 1},       {"u2", 2},
    {"u4", 4},        {"u8", 8},           {"u16", 16},       {"u32", 32},     {"u64", 64},
    {"f16", 16},      {"bf16", 16},        {"f32", 32},       {"f64", 64},     {"c64", 64},
    {"c128", 128},    {"f4e2m1fn", 4},     {"f6e2m3fn", 6},   {"f6e3m2fn", 6}, {"f8e3m4", 8},
    {"f8e4m3", 8},    {"f8e4m3fn", 8},     {"f8e4m3fnuz", 8}, {"f8e5m2", 8},   {"f8e5m2fnuz", 8},
    {"f8e8m0fnu", 8}, {"f8e4m3b11fnuz", 8}};

// Null if XLA has no element type of that name.
inline const XlaType* find_xla_type(std::string_view name) {
  for (const XlaType& type : kXlaTypes) {
    if (type.name == name) return &type;
  }
  return nullptr;
}

}  // namespace detail
SHARDMATH_NAMESPACE_END
