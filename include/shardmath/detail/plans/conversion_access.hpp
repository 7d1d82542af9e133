// SPDX-License-Identifier: Apache-2.0
// How a plan reaches the code of a Conversion.
#pragma once

#include <cstdint>

#include "shardmath/detail/lowering/convert_job.hpp"
#include "shardmath/options/conversion.hpp"
#include "shardmath/options/copy_options.hpp"
#include "shardmath/options/padding.hpp"
#include "shardmath/values/result.hpp"

SHARDMATH_NAMESPACE_BEGIN
namespace detail {

struct ConversionRoutines {
  Result<Converter> (*find_converter)(const Conversion&, InstructionSet);
  Result<Padding> (*convert_padding)(const Conversion&, const Padding&);  // only if built in
};

struct ConversionAccess {
  // `set` is one that this processor supports. Between equal types other than bool, `convert` is
  // null.
  static Result<Converter> find_converter(const Conversion& conversion, InstructionSet set) {
    return conversion.routines_->find_converter(conversion, set);
  }

  // The number of Padding::of, in the target type of a built-in conversion.
  static Result<Padding> convert_padding(const Conversion& conversion, const Padding& number) {
    return conversion.routines_->convert_padding(conversion, number);
  }

  // Null for a built-in conversion, and for a null converter.
  static const void* custom_converter(const Conversion& conversion) {
    return conversion.converter_.get();
  }

  static void call_custom(const Conversion& conversion, ConstBytes source, Bytes target) {
    conversion.call_(conversion.converter_.get(), source, target);
  }
};

}  // namespace detail
SHARDMATH_NAMESPACE_END
