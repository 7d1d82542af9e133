// A change of element type, made in the same pass as a copy.
#pragma once

#include <cstddef>
#include <cstdint>
#include <optional>
#include <utility>

#include "shardmath/detail/kernels/convert/built_in.hpp"
#include "shardmath/detail/kernels/convert/custom.hpp"
#include "shardmath/detail/kernels/convert/options.hpp"
#include "shardmath/values/dtype.hpp"
#include "shardmath/detail/support/hash.hpp"

SHARDMATH_NAMESPACE_BEGIN

class Conversion;

namespace detail {
inline Result<Converter> find_converter(const Conversion& conversion, InstructionSet set);
struct ConversionAccess;
}  // namespace detail

// Goes wherever a plan takes an Element, and like one is checked there.
//
//   plan_scatter(layout, Conversion{DType::kF32, DType::kBF16}, options)
class Conversion {
 public:
  SHARDMATH_DETAIL_OUT_OF_LINE_COPIES(Conversion);

  // Any two floats, any two integers, or bool with any type. The results are the same on every
  // processor, whatever the floating-point mode or the compiler's flags:
  // - Floats round once, to nearest even, and keep subnormals. Overflow gives infinity, or in
  //   f8e4m3fn what the options say. A NaN gives a NaN of the same sign.
  // - Integers wrap when narrowed, and are extended by the source's sign.
  // - All but zero, of either sign, is true, and true gives 1, even from bool to bool.
  //
  // A template, so that a program which never calls it compiles no conversion.
  template <int Deferred = 0>
  Conversion(DType source, DType target, ConversionOptions options = {})
      : source_element_(element_of(source)),
        target_element_(element_of(target)),
        source_type_(source),
        target_type_(target),
        options_(options),
        find_built_in_(detail::converting::find_built_in<Deferred>) {}

  // Any other conversion. `converter(ConstBytes source, Bytes target)` gets runs of equally many
  // elements, at any alignment and in any order. It must not throw, and may be called from several
  // threads at once. Elements under a byte lie one to a byte, in the low bits: ignore the others in
  // the source, and leave them zero in the target. Plans keep the converter alive.
  template <class Function>
  static Conversion custom(Element source, Element target, Function converter) {
    return {source, target, detail::converting::make_custom(source, target, std::move(converter))};
  }

  Element source_element() const { return source_element_; }
  Element target_element() const { return target_element_; }
  // None for a custom conversion.
  std::optional<DType> source_type() const { return source_type_; }
  std::optional<DType> target_type() const { return target_type_; }
  ConversionOptions options() const { return options_; }

  // A custom conversion equals only its own copies.
  friend bool operator==(const Conversion& a, const Conversion& b) {
    return a.source_element_ == b.source_element_ && a.target_element_ == b.target_element_ &&
           a.source_type_ == b.source_type_ && a.target_type_ == b.target_type_ &&
           a.options_ == b.options_ && a.custom_.context == b.custom_.context;
  }
  friend bool operator!=(const Conversion& a, const Conversion& b) { return !(a == b); }

 private:
  friend Result<detail::Converter> detail::find_converter(const Conversion&, InstructionSet);
  friend struct detail::ConversionAccess;
  friend struct std::hash<Conversion>;

  Conversion(Element source, Element target, detail::Converter converter)
      : source_element_(source), target_element_(target), custom_(std::move(converter)) {}

  Element source_element_;
  Element target_element_;
  std::optional<DType> source_type_;
  std::optional<DType> target_type_;
  ConversionOptions options_;
  Result<detail::Converter> (*find_built_in_)(DType, DType, ConversionOptions,
                                              InstructionSet) = nullptr;
  detail::Converter custom_;
};

// `set` is one that this processor supports. Between equal types other than bool, `convert` is
// null.
inline Result<detail::Converter> detail::find_converter(const Conversion& conversion,
                                                        InstructionSet set) {
  SHARDMATH_DETAIL_TRY(check_enum("InstructionSet", set, InstructionSet::kNeon));
  if (conversion.source_type_ && conversion.target_type_) {
    return conversion.find_built_in_(*conversion.source_type_, *conversion.target_type_,
                                     conversion.options_, set);
  }
  SHARDMATH_DETAIL_TRY(check_element(conversion.source_element_));
  SHARDMATH_DETAIL_TRY(check_element(conversion.target_element_));
  if (conversion.custom_.context == nullptr) {
    return invalid("the converter of this Conversion::custom is null, or was moved away");
  }
  return conversion.custom_;
}

struct detail::ConversionAccess {
  // Any built-in converter, by way of a built-in conversion, whose options it takes. So a program
  // that has no Conversion compiles none.
  static Result<Converter> converter_between(DType source, DType target,
                                             const Conversion& conversion) {
    return conversion.find_built_in_(source, target, conversion.options_,
                                     InstructionSet::kPortable);
  }
};

SHARDMATH_NAMESPACE_END

template <>
struct std::hash<shardmath::Conversion> {
  std::size_t operator()(const shardmath::Conversion& conversion) const {
    shardmath::detail::Hasher hasher;
    if (conversion.source_type_) hasher.add(*conversion.source_type_);
    if (conversion.target_type_) hasher.add(*conversion.target_type_);
    shardmath::detail::add_to_hash(hasher, conversion.options_);
    return hasher.add(reinterpret_cast<std::uintptr_t>(conversion.custom_.context.get())).value();
  }
};
