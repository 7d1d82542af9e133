// SPDX-License-Identifier: Apache-2.0
// Draws elements and conversions.
#pragma once

#include <cstddef>
#include <vector>

#include "shardmath/detail/testing/support.hpp"
#include "shardmath/testing/random_buffers.hpp"
#include "shardmath/testing/reference_conversion.hpp"

SHARDMATH_NAMESPACE_BEGIN
namespace testing {

SHARDMATH_DETAIL_KIT_API Element random_element(Choices& choices, bool allow_packed) {
  const Element element =
      allow_packed && choices.chance(20)
          ? Element::bits(choices.pick({4, 2, 1}))
          : Element::bytes(choices.pick({1, 2, 4, 8, 1, 2, 4, 16, 3, 5, 12, 33}));
  choices.note(detail::concat(element.size(), element.is_packed() ? "-bit" : "-byte", " elements"));
  return element;
}

SHARDMATH_DETAIL_KIT_API Conversion random_conversion(Choices& choices) {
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

SHARDMATH_DETAIL_KIT_API ElementOrConversion random_types(Choices& choices) {
  if (choices.chance(30)) return random_conversion(choices);
  return random_element(choices);
}

}  // namespace testing
SHARDMATH_NAMESPACE_END
