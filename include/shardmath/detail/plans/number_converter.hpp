// SPDX-License-Identifier: Apache-2.0
#pragma once

#include <cstddef>
#include <cstdint>
#include <cstring>
#include <string>

#include "shardmath/detail/kernels/convert/built_in.hpp"
#include "shardmath/options/padding.hpp"

SHARDMATH_NAMESPACE_BEGIN
namespace detail {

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
    const Converter converter =
        *converting::find_built_in<0>(from, to, conversion_.options(), InstructionSet::kPortable);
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

}  // namespace detail
SHARDMATH_NAMESPACE_END
