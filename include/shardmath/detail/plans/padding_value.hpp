// From the Padding that a caller gave to the bytes of one element of the target.
#pragma once

#include <cstddef>
#include <cstdint>
#include <cstring>
#include <optional>
#include <string>

#include "shardmath/plans/conversion.hpp"
#include "shardmath/plans/padding.hpp"

SHARDMATH_NAMESPACE_BEGIN
namespace detail {

// Whether a number of type `given`, as large as an element, is meant as that element's bits.
inline bool stands_for_bits(DType given, DType wanted) {
  if (given == wanted) return true;
  if (is_float(given) || wanted == DType::kF32 || wanted == DType::kF64) return false;
  return !is_float(wanted) || is_unsigned_integer(given);
}

// Converts a padding's number to the target type of a built-in conversion.
class NumberConverter {
 public:
  explicit NumberConverter(const Conversion& conversion)
      : conversion_(conversion), target_(*conversion.target_type()) {}

  SHARDMATH_DETAIL_COLD Result<Padding> convert(const Padding& number) const {
    const DType given = *number.type();
    const void* const value = number.value().data();
    if (is_float(given) == is_float(target_) && !is_integer(target_)) return apply(given, value);
    if (given == DType::kBool || target_ == DType::kBool) return apply(given, value);
    if (is_float(given)) return from_float(read<double>(given, DType::kF64, value));

    const auto integer = read<std::int64_t>(given, DType::kS64, value);
    if (is_integer(target_) && (integer >= 0 || given != DType::kU64)) return from_integer(integer);
    if (is_integer(target_)) return misfit(concat(static_cast<std::uint64_t>(integer)));
    const double real = given == DType::kU64
                            ? static_cast<double>(static_cast<std::uint64_t>(integer))
                            : static_cast<double>(integer);
    return apply(DType::kF64, &real);
  }

 private:
  // The pair is built in.
  void run(DType from, DType to, const void* source, void* target) const {
    const Converter converter = *ConversionAccess::converter_between(from, to, conversion_);
    if (converter.convert == nullptr) {
      std::memcpy(target, source, to_size(element_of(to).bytes_for(1)));
      return;
    }
    converter.convert(converter.context.get(), {static_cast<const std::byte*>(source),
                                                static_cast<std::byte*>(target), 1, 1, 0, 0});
  }

  template <class T>
  T read(DType from, DType to, const void* source) const {
    T value = {};
    run(from, to, source, &value);
    return value;
  }

  Padding apply(DType from, const void* source) const {
    std::byte element[8] = {};
    run(from, target_, source, element);
    return Padding::bytes({element, element_of(target_).bytes_for(1)});
  }

  Result<Padding> from_float(double value) const {
    constexpr double kMostExact = 9007199254740992.0;  // 2^53
    std::uint64_t bits = 0;
    std::memcpy(&bits, &value, sizeof bits);
    const bool is_finite = (bits >> 52 & 0x7ff) != 0x7ff;
    if (!is_finite || value < -kMostExact || value > kMostExact) return misfit("given");
    const auto integer = static_cast<std::int64_t>(value);
    const auto whole = static_cast<double>(integer);
    return whole < value || whole > value ? misfit(std::to_string(value)) : from_integer(integer);
  }

  Result<Padding> from_integer(std::int64_t value) const {
    const int value_bits = row_of(target_).size_bits - (is_signed_integer(target_) ? 1 : 0);
    const std::int64_t most = value_bits >= 63 ? INT64_MAX : (std::int64_t{1} << value_bits) - 1;
    const std::int64_t least = is_signed_integer(target_) ? -most - 1 : 0;
    if (value < least || value > most) return misfit(concat(value));
    return apply(DType::kS64, &value);
  }

  Error misfit(const std::string& value) const {
    return invalid("the padding value ", value, " is not a value of the target's type, ",
                   to_string(target_), "; for an element's bits, use Padding::bytes");
  }

  const Conversion& conversion_;
  DType target_;
};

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
      return NumberConverter(*conversion).convert(given);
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
