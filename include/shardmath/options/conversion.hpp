// SPDX-License-Identifier: Apache-2.0
// A change of element type, made in the same pass as a copy.
#pragma once

#include <cstddef>
#include <optional>
#include <type_traits>
#include <utility>

#include "shardmath/detail/base/null_callable.hpp"
#include "shardmath/detail/base/shared.hpp"
#include "shardmath/values/bytes.hpp"
#include "shardmath/values/element.hpp"

SHARDMATH_NAMESPACE_BEGIN

// What infinity, and a number that rounds past 448, becomes in f8e4m3fn, which has no infinity.
enum class Overflow {
  kSaturate,  // 448 with its sign, as in PyTorch 2.16
  kNan,       // as in XLA and ml_dtypes
};

// "saturate" or "nan".
const char* to_string(Overflow overflow);

// The choices on which the frameworks' conversions differ.
struct ConversionOptions {
  Overflow f8e4m3fn_overflow = Overflow::kSaturate;

  friend constexpr bool operator==(const ConversionOptions& a, const ConversionOptions& b) {
    return a.f8e4m3fn_overflow == b.f8e4m3fn_overflow;
  }
  friend constexpr bool operator!=(const ConversionOptions& a, const ConversionOptions& b) {
    return !(a == b);
  }
};

namespace detail {
struct ConversionAccess;
struct ConversionRoutines;
}  // namespace detail

// Goes wherever a plan takes an Element, and like one is checked there.
//
//   plan_scatter(layout, Conversion{DType::kF32, DType::kBF16}, options)
class Conversion {
 public:
  // Any two floats, any two integers, or bool with any type. The results are the same on every
  // processor, whatever the floating-point mode or the compiler's flags:
  // - Floats round once, to nearest even, and keep subnormals. Overflow gives infinity, or in
  //   f8e4m3fn what the options say. A NaN gives a NaN of the same sign.
  // - Integers wrap when narrowed, and are extended by the source's sign.
  // - All but zero, of either sign, is true, and true gives 1, even from bool to bool.
  // - Other equal types are copied unchanged.
  // No conversion traps, though one may set the floating-point exception flags. A plan refuses a
  // pair of a float and an integer as kUnsupported.
  Conversion(DType source, DType target, ConversionOptions options = {});

  // Any other conversion. `converter(ConstBytes source, Bytes target)` gets runs of equally many
  // elements, at any alignment and in any order. It must not throw, and may be called from several
  // threads at once. Elements under a byte lie one to a byte, in the low bits: ignore the others in
  // the source, and leave them zero in the target. Plans keep the converter alive, and
  // refuse a null one.
  template <class Function>
  static Conversion custom(Element source, Element target, Function converter) {
    if constexpr (std::is_null_pointer_v<Function>) {
      return {source, target, nullptr, {}};
    } else {
      static_assert(std::is_invocable_v<const Function&, ConstBytes, Bytes>,
                    "a converter is called, as const, with (ConstBytes source, Bytes target)");
      if (detail::is_null_callable(converter)) return {source, target, nullptr, {}};
      const Call call = [](const void* kept, ConstBytes from, Bytes to) {
        (*static_cast<const Function*>(kept))(from, to);
      };
      return {source, target, call, Owner(detail::Shared<Function>::make(std::move(converter)))};
    }
  }

  Element source_element() const { return source_element_; }
  Element target_element() const { return target_element_; }
  // None for a custom conversion.
  std::optional<DType> source_type() const { return source_type_; }
  std::optional<DType> target_type() const { return target_type_; }
  ConversionOptions options() const { return options_; }

 private:
  friend struct detail::ConversionAccess;

  using Call = void (*)(const void* converter, ConstBytes source, Bytes target);
  using Owner = detail::Kept<const void>;

  Conversion(Element source, Element target, Call call, Owner converter);

  Element source_element_;
  Element target_element_;
  std::optional<DType> source_type_;
  std::optional<DType> target_type_;
  ConversionOptions options_;
  Call call_ = nullptr;
  Owner converter_;
  // Plans reach the code through this, so a file that makes no Conversion compiles none of it.
  const detail::ConversionRoutines* routines_;
};

// A custom conversion equals only its own copies.
bool operator==(const Conversion& a, const Conversion& b);
inline bool operator!=(const Conversion& a, const Conversion& b) { return !(a == b); }

// What a plan is told of its elements. It is made from any of these:
//
//   plan_gather(layout, Element::of<float>())
//   plan_gather(layout, DType::kBF16)                          // element_of(DType::kBF16)
//   plan_gather(layout, Conversion{DType::kBF16, DType::kF32})
//   plan_gather(layout, {DType::kBF16, DType::kF32})           // the same conversion
class ElementOrConversion {
 public:
  ElementOrConversion(Element element) : source_(element), target_(element) {}
  ElementOrConversion(DType type) : ElementOrConversion(element_of(type)) {}
  ElementOrConversion(const Conversion& conversion)
      : source_(conversion.source_element()),
        target_(conversion.target_element()),
        conversion_(conversion) {}
  ElementOrConversion(DType source, DType target, ConversionOptions options = {})
      : ElementOrConversion(Conversion(source, target, options)) {}

  Element source_element() const { return source_; }
  Element target_element() const { return target_; }
  const std::optional<Conversion>& conversion() const { return conversion_; }

 private:
  Element source_;
  Element target_;
  std::optional<Conversion> conversion_;
};

// Elements are compared by size.
bool operator==(const ElementOrConversion& a, const ElementOrConversion& b);
inline bool operator!=(const ElementOrConversion& a, const ElementOrConversion& b) {
  return !(a == b);
}

SHARDMATH_NAMESPACE_END

template <>
struct std::hash<shardmath::Conversion> {
  std::size_t operator()(const shardmath::Conversion& conversion) const;
};

template <>
struct std::hash<shardmath::ElementOrConversion> {
  std::size_t operator()(const shardmath::ElementOrConversion& element) const;
};
