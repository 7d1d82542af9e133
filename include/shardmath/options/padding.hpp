// SPDX-License-Identifier: Apache-2.0
#pragma once

#include <cstddef>
#include <optional>
#include <type_traits>

#include "shardmath/detail/base/shared.hpp"
#include "shardmath/values/bytes.hpp"
#include "shardmath/values/dtype.hpp"

SHARDMATH_NAMESPACE_BEGIN

// What a plan writes to the part of a shard's buffer that holds no data. Zero by default.
class Padding {
 public:
  static Padding zero() { return {}; }

  // Leaves those bytes as they are.
  static Padding keep() {
    Padding padding;
    padding.is_kept_ = true;
    return padding;
  }

  // One element's bytes. For an element under a byte, one byte with the value in its low bits.
  static Padding bytes(ConstBytes element);

  // A plan with a built-in Conversion converts a number to its target's type. One with an Element
  // takes the value's bytes, and refuses a number whose type is not that of Element::type(). An
  // unsigned integer stands for the bits of a float that C++ lacks, such as bf16.
  template <class T>
  static Padding of(const T& element) {
    static_assert(std::is_trivially_copyable_v<T>);
    Padding padding = bytes({&element, sizeof(T)});
    padding.type_ = detail::dtype_of<T>();
    return padding;
  }

  bool is_kept() const { return is_kept_; }
  // Empty for zero() and keep().
  ConstBytes value() const { return value_; }

  // That of the number which of() was given.
  std::optional<DType> type() const { return type_; }

 private:
  bool is_kept_ = false;
  std::optional<DType> type_;
  ConstBytes value_;
  detail::Kept<const void> owner_;  // of the value
};

bool operator==(const Padding& a, const Padding& b);
inline bool operator!=(const Padding& a, const Padding& b) { return !(a == b); }

SHARDMATH_NAMESPACE_END
