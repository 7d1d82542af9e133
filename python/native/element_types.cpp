// SPDX-License-Identifier: Apache-2.0
// The dtypes that can be copied, and which of them the library converts.
#include <cstddef>
#include <string>
#include <vector>

#include "arrays.hpp"

namespace native {
namespace {

using sm::DType;

// NumPy and PyTorch give each element of under 8 bits a byte of its own.
constexpr ElementType kElementTypes[] = {
    {"bool", 1, DType::kBool},
    {"int8", 1, DType::kS8},
    {"int16", 2, DType::kS16},
    {"int32", 4, DType::kS32},
    {"int64", 8, DType::kS64},
    {"uint8", 1, DType::kU8},
    {"uint16", 2, DType::kU16},
    {"uint32", 4, DType::kU32},
    {"uint64", 8, DType::kU64},
    {"float16", 2, DType::kF16},
    {"bfloat16", 2, DType::kBF16},
    {"float32", 4, DType::kF32},
    {"float64", 8, DType::kF64},
    {"float8_e4m3fn", 1, DType::kF8E4M3FN},
    {"float8_e5m2", 1, DType::kF8E5M2},
    {"complex32", 4},
    {"complex64", 8},
    {"complex128", 16},
    {"float8_e3m4", 1},
    {"float8_e4m3", 1},
    {"float8_e4m3b11fnuz", 1},
    {"float8_e4m3fnuz", 1},
    {"float8_e5m2fnuz", 1},
    {"float8_e8m0fnu", 1},
    {"float6_e2m3fn", 1},
    {"float6_e3m2fn", 1},
    {"float4_e2m1fn", 1},
    {"float4_e2m1fn_x2", 1},
    {"int2", 1},
    {"int4", 1},
    {"uint2", 1},
    {"uint4", 1},
};

const ElementType& look_up(nb::handle dtype) {
  const auto name = nb::cast<std::string>(array_rules().attr("name_of")(dtype));
  for (const ElementType& type : kElementTypes) {
    if (name == type.name) return type;
  }
  refuse(sm::ErrorCode::kUnsupported,
         "the dtype {} is not supported; use bool or a number in this machine's byte order", name);
}

}  // namespace

const ElementType& element_type_of(nb::handle dtype) {
  struct Known {
    nb::handle dtype;
    const ElementType* type;
  };
  // Nearly every array shares its dtype object with all others of its type. The GIL guards this.
  constexpr std::size_t kMostKnown = 64;
  static std::vector<Known> known;
  for (const Known& entry : known) {
    if (entry.dtype.is(dtype)) return *entry.type;
  }
  const ElementType& type = look_up(dtype);
  known.push_back({dtype.inc_ref(), &type});
  if (known.size() > kMostKnown) {
    const nb::object oldest = nb::steal(known.front().dtype);
    known.erase(known.begin());
  }
  return type;
}

std::optional<sm::Conversion> conversion_between(const ElementType& from, const ElementType& to,
                                                 Library library) {
  if (&from == &to) return std::nullopt;
  if (!from.convertible || !to.convertible) {
    refuse(sm::ErrorCode::kUnsupported, "there is no conversion from {} to {}", from.name, to.name);
  }
  const auto overflow = library == Library::kTorch ? sm::Overflow::kSaturate : sm::Overflow::kNan;
  return sm::Conversion(*from.convertible, *to.convertible, {overflow});
}

}  // namespace native
