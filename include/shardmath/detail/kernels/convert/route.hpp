// SPDX-License-Identifier: Apache-2.0
// Every conversion goes by way of a 32-bit word: an f32 between floats, and otherwise an integer.
// So a kernel is needed for each type, not for each pair, and a pair with a 32-bit side takes one.
//
//   f32 to bf16:  kToBF16
//   f64 to bf16:  kFromF64ToOdd, kToBF16
//   s8 to u64:    kFromS8, kSignedTo64
#pragma once

#include "shardmath/detail/support/dtype_kinds.hpp"
#include "shardmath/options/conversion.hpp"
#include "shardmath/values/element.hpp"

SHARDMATH_NAMESPACE_BEGIN
namespace detail::converting {

// The work of one kernel. steps.inc says what each does.
enum class Step {
  kNone,
  // To and from an f32.
  kFromF64,
  kFromF64ToOdd,
  kFromF16,
  kFromBF16,
  kFromF8E4M3FN,
  kFromF8E5M2,
  kFloatFromBool,
  kToF64,
  kToF16,
  kToBF16,
  kToF8E4M3FN,
  kToF8E4M3FNOrNan,
  kToF8E5M2,
  kFloatToBool,
  // To and from an integer.
  kFromS4,
  kFromS8,
  kFromS16,
  kFromU4,
  kFromU8,
  kFromU16,
  kFrom64,
  kFrom64ToNonzero,
  kIntegerFromBool,
  kTo4,
  kTo8,
  kTo16,
  kSignedTo64,
  kUnsignedTo64,
  kIntegerToBool,
};

struct Route {
  Step to_word;
  Step from_word;
};

// The usual steps of each DType, in its order.
inline constexpr Route kUsualSteps[] = {{Step::kFromF64, Step::kToF64},
                                        {Step::kNone, Step::kNone},
                                        {Step::kFromF16, Step::kToF16},
                                        {Step::kFromBF16, Step::kToBF16},
                                        {Step::kFromF8E4M3FN, Step::kToF8E4M3FN},
                                        {Step::kFromF8E5M2, Step::kToF8E5M2},
                                        {Step::kFromS4, Step::kTo4},
                                        {Step::kFromS8, Step::kTo8},
                                        {Step::kFromS16, Step::kTo16},
                                        {Step::kNone, Step::kNone},
                                        {Step::kFrom64, Step::kUnsignedTo64},
                                        {Step::kFromU4, Step::kTo4},
                                        {Step::kFromU8, Step::kTo8},
                                        {Step::kFromU16, Step::kTo16},
                                        {Step::kNone, Step::kNone},
                                        {Step::kFrom64, Step::kUnsignedTo64},
                                        {Step::kIntegerFromBool, Step::kIntegerToBool}};

// For two bools, or two different types that are not a float and an integer. No step at all means a
// plain copy.
constexpr Route find_route(DType source, DType target, ConversionOptions options) {
  if (is_integer(source) && is_integer(target) && element_of(source) == element_of(target) &&
      !element_of(source).is_packed()) {
    return {Step::kNone, Step::kNone};
  }
  Route route = {kUsualSteps[static_cast<int>(source)].to_word,
                 kUsualSteps[static_cast<int>(target)].from_word};
  if (source == DType::kF64 && target != DType::kF32) route.to_word = Step::kFromF64ToOdd;
  if (source == DType::kBool && is_float(target)) route.to_word = Step::kFloatFromBool;
  if (target == DType::kBool && is_float(source)) route.from_word = Step::kFloatToBool;
  if (target == DType::kBool && route.to_word == Step::kFrom64) {
    route.to_word = Step::kFrom64ToNonzero;
  }
  if (is_signed_integer(source) && route.from_word == Step::kUnsignedTo64) {
    route.from_word = Step::kSignedTo64;
  }
  if (target == DType::kF8E4M3FN && options.f8e4m3fn_overflow == Overflow::kNan) {
    route.from_word = Step::kToF8E4M3FNOrNan;
  }
  return route;
}

}  // namespace detail::converting
SHARDMATH_NAMESPACE_END
