// SPDX-License-Identifier: Apache-2.0
// Finds the kernels for a pair of types. Only a call of this template compiles any of them.
#pragma once

#include <cstdint>

#include "shardmath/detail/base/shared.hpp"
#include "shardmath/detail/kernels/convert/avx2.hpp"
#include "shardmath/detail/kernels/convert/portable.hpp"
#include "shardmath/detail/kernels/move/x86_features.hpp"
#include "shardmath/detail/support/checks.hpp"
#include "shardmath/options/copy_options.hpp"

SHARDMATH_NAMESPACE_BEGIN
namespace detail::converting {

// NEON takes the kernels that the compiler vectorises.
template <int Deferred>
Kernel find_kernel(Step step, [[maybe_unused]] InstructionSet set) {
#ifdef SHARDMATH_DETAIL_X86_KERNELS
  if (set == InstructionSet::kAvx2 && x86_features().has_f16c) {
    return avx2::KernelTable<Deferred>::find(step);
  }
#endif
  return portable::KernelTable<Deferred>::find(step);
}

template <int Deferred, class Context>
Converter with_context(ConvertFunction convert, const Context& context) {
  return {convert, Shared<Context>::make(context)};
}

template <int Deferred>
Result<Converter> find_built_in(DType source, DType target, ConversionOptions options,
                                InstructionSet set) {
  SHARDMATH_TRY(check_enum("DType", source, DType::kBool));
  SHARDMATH_TRY(check_enum("DType", target, DType::kBool));
  SHARDMATH_TRY(check_enum("Overflow", options.f8e4m3fn_overflow, Overflow::kNan));
  // A bool's byte may be any but 0 for true, and still has to arrive as 1.
  if (source == target && source != DType::kBool) return Converter{};
  if ((is_float(source) && is_integer(target)) || (is_integer(source) && is_float(target))) {
    return fail(ErrorCode::kUnsupported, "no conversion from ", to_string(source), " to ",
                to_string(target),
                " is built in, because frameworks round and clamp differently between floats and "
                "integers: pass your own to Conversion::custom");
  }
  const Route route = find_route(source, target, options);
  const TwoKernels kernels = {find_kernel<Deferred>(route.to_word, set),
                              find_kernel<Deferred>(route.from_word, set)};
  if (route.to_word == Step::kNone && route.from_word == Step::kNone) {
    return with_context<Deferred>(copy_unchanged, element_of(source).size());
  }
  if (route.to_word == Step::kNone)
    return Converter{kernels.from_word.convert, nullptr, kernels.from_word.streams};
  if (route.from_word == Step::kNone)
    return Converter{kernels.to_word.convert, nullptr, kernels.to_word.streams};
  return with_context<Deferred>(convert_in_two_steps, kernels);
}

}  // namespace detail::converting
SHARDMATH_NAMESPACE_END
