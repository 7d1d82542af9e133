#pragma once

#include "shardmath/core/element.hpp"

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

}  // namespace detail

// XLA's spelling: "bf16", "s4", and "pred" for kBool.
constexpr const char* to_string(DType type) { return detail::row_of(type).name; }

// The 4-bit types are packed. A value that is not a DType gives a size of 0, which plans refuse.
constexpr Element element_of(DType type) { return Element::bits(detail::row_of(type).size_bits); }

SHARDMATH_NAMESPACE_END
