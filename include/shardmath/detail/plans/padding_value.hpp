// SPDX-License-Identifier: Apache-2.0
// From the Padding that a caller gave to the bytes of one element of the target.
#pragma once

#include <cstddef>
#include <cstdint>
#include <cstring>
#include <optional>
#include <string>

#include "shardmath/detail/plans/conversion_access.hpp"
#include "shardmath/detail/support/dtype_kinds.hpp"
#include "shardmath/options/padding.hpp"

SHARDMATH_NAMESPACE_BEGIN
namespace detail {

// Whether a number of type `given`, as large as an element, is meant as that element's bits.
inline bool stands_for_bits(DType given, DType wanted) {
  if (given == wanted) return true;
  if (is_float(given) || wanted == DType::kF32 || wanted == DType::kF64) return false;
  return !is_float(wanted) || is_unsigned_integer(given);
}

inline bool is_all_zero(ConstBytes value) {
  for (std::size_t i = 0; i < value.size(); ++i) {
    if (value.data()[i] != std::byte{0}) return false;
  }
  return true;
}

// `conversion` is null for a plan that only copies. An Element alone never converts a number:
// Elements of one size are equal, so a cache of plans could not tell them apart.
SHARDMATH_DETAIL_NOINLINE inline Result<Padding> padding_for(const Padding& given, Element element,
                                                             const Conversion* conversion) {
  const ConstBytes value = given.value();
  if (value.size() == 0) return given;
  const bool has_size = to_int64(value.size()) == element.bytes_for(1);
  const std::optional<DType> from = given.type();
  const std::optional<DType> to = element.type();
  if (from && to && !(has_size && stands_for_bits(*from, *to))) {
    if (is_all_zero(value)) return Padding::zero();
    const bool may_be_bits = has_size && is_unsigned_integer(*from);
    if (conversion != nullptr && conversion->target_type() && !may_be_bits) {
      return ConversionAccess::convert_padding(*conversion, given);
    }
    return invalid("the padding value is of type ", to_string(*from), " and has ", value.size(),
                   " bytes, but an element of the target is ", to_string(*to), " and takes ",
                   element.bytes_for(1),
                   ". Give a value of that type, or its bits with Padding::bytes. A plan that is "
                   "given a Conversion converts signed integers and floats");
  }
  if (!has_size) {
    return invalid("the padding value has ", value.size(), " bytes, but an element ",
                   conversion != nullptr ? "of the target " : "", "takes ", element.bytes_for(1));
  }
  if (!element.is_packed()) return given;
  const std::byte low_bits = value.data()[0] & static_cast<std::byte>((1 << element.size()) - 1);
  return Padding::bytes({&low_bits, 1});
}

}  // namespace detail
SHARDMATH_NAMESPACE_END
