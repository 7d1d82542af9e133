// SPDX-License-Identifier: Apache-2.0
// Defines what options/conversion.hpp declares.
#pragma once

#include <cstddef>
#include <cstdint>
#include <utility>

#include "shardmath/detail/plans/conversion_access.hpp"
#include "shardmath/detail/plans/number_converter.hpp"
#include "shardmath/detail/plans/option_hashes.hpp"

SHARDMATH_NAMESPACE_BEGIN

namespace detail {

inline Result<Converter> find_built_in_converter(const Conversion& conversion, InstructionSet set) {
  return converting::find_built_in<0>(*conversion.source_type(), *conversion.target_type(),
                                      conversion.options(), set);
}

inline Result<Padding> convert_number(const Conversion& conversion, const Padding& number) {
  return NumberConverter(conversion).convert(number);
}

// The context is the Conversion.
inline void convert_by_custom(const void* context, const ConvertJob& job) {
  const auto& conversion = *static_cast<const Conversion*>(context);
  const auto run_bytes = [&](Element element) {
    return job.count * (element.is_packed() ? 1 : element.size());
  };
  const std::int64_t source_bytes = run_bytes(conversion.source_element());
  const std::int64_t target_bytes = run_bytes(conversion.target_element());
  for (std::int64_t row = 0; job.count > 0 && row < job.rows; ++row) {
    ConversionAccess::call_custom(conversion,
                                  {job.source + row * job.source_stride_bytes, source_bytes},
                                  {job.target + row * job.target_stride_bytes, target_bytes});
  }
}

inline Result<Converter> find_custom_converter(const Conversion& conversion,
                                               InstructionSet /*set*/) {
  SHARDMATH_TRY(check_element(conversion.source_element()));
  SHARDMATH_TRY(check_element(conversion.target_element()));
  if (ConversionAccess::custom_converter(conversion) == nullptr) {
    return invalid("the converter of this Conversion::custom is null");
  }
  return Converter{convert_by_custom, Shared<Conversion>::make(conversion)};
}

inline constexpr ConversionRoutines kBuiltInRoutines = {find_built_in_converter, convert_number};
inline constexpr ConversionRoutines kCustomRoutines = {find_custom_converter, nullptr};

}  // namespace detail

SHARDMATH_DETAIL_API Conversion::Conversion(DType source, DType target, ConversionOptions options)
    : source_element_(element_of(source)),
      target_element_(element_of(target)),
      source_type_(source),
      target_type_(target),
      options_(options),
      routines_(&detail::kBuiltInRoutines) {}

SHARDMATH_DETAIL_API Conversion::Conversion(Element source, Element target, Call call,
                                            Owner converter)
    : source_element_(source),
      target_element_(target),
      call_(call),
      converter_(std::move(converter)),
      routines_(&detail::kCustomRoutines) {}

SHARDMATH_DETAIL_API bool operator==(const Conversion& a, const Conversion& b) {
  using Access = detail::ConversionAccess;
  return a.source_element() == b.source_element() && a.target_element() == b.target_element() &&
         a.source_type() == b.source_type() && a.target_type() == b.target_type() &&
         a.options() == b.options() && Access::custom_converter(a) == Access::custom_converter(b);
}

SHARDMATH_DETAIL_API bool operator==(const ElementOrConversion& a, const ElementOrConversion& b) {
  return a.source_element() == b.source_element() && a.conversion() == b.conversion();
}

SHARDMATH_DETAIL_API const char* to_string(Overflow overflow) {
  static constexpr const char* kNames[] = {"saturate", "nan"};
  return detail::name_among(kNames, overflow);
}

SHARDMATH_NAMESPACE_END

SHARDMATH_DETAIL_API std::size_t std::hash<shardmath::Conversion>::operator()(
    const shardmath::Conversion& conversion) const {
  shardmath::detail::Hasher hasher;
  shardmath::detail::add_to_hash(hasher, conversion);
  const void* const custom = shardmath::detail::ConversionAccess::custom_converter(conversion);
  return hasher.add(reinterpret_cast<std::uintptr_t>(custom)).value();
}

SHARDMATH_DETAIL_API std::size_t std::hash<shardmath::ElementOrConversion>::operator()(
    const shardmath::ElementOrConversion& element) const {
  if (element.conversion()) return std::hash<shardmath::Conversion>()(*element.conversion());
  return std::hash<shardmath::Element>()(element.source_element());
}
