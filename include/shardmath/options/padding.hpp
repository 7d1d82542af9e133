// SPDX-License-Identifier: Apache-2.0
#pragma once

#include <cstddef>
#include <optional>
#include <type_traits>

#include "shardmath/detail/base/shared.hpp"
#include "shardmath/values/bytes.hpp"
#include "shardmath/values/dtype.hpp"

SHARDMATH_NAMESPACE_BEGIN

// What a plan writes to the part of a shard's buffer that holds no data. Zero by default. The
// padding of memory tiles gets it too. A gather takes no Padding, and writes zeros to that of a
// tiled host buffer.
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

  // What a plan makes of the value depends on what it knows of its elements:
  // - With a built-in Conversion, a number is converted to the target's type. One that an integer
  //   type cannot hold is refused.
  // - With an Element that has a type(), a number must have that type or be zero.
  // - With any other Element, such as Element::bytes(4), the value's bytes are taken as they are.
  //
  // An integer as large as the element stands for its bits if the element is an integer too. An
  // unsigned one also stands for the bits of f16, bf16 and the f8 types, which C++ lacks.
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
