// SPDX-License-Identifier: Apache-2.0
#pragma once

#include <cstddef>
#include <cstdint>
#include <optional>  // the lightest header that declares std::hash
#include <type_traits>

#include "shardmath/detail/base/arithmetic.hpp"
#include "shardmath/values/dtype.hpp"

SHARDMATH_NAMESPACE_BEGIN

// The size of one tensor element: 1, 2 or 4 bits, or any whole number of bytes. Elements under a
// byte are packed, the first in the lowest bits, with no padding between rows. A size is checked
// where it is used, so that a bad one gives an Error.
//
// A shard of packed elements may be cut inside a byte. A plan zeroes the bits after a target
// buffer's last element, unless its padding is kept.
class Element {
 public:
  static constexpr Element bytes(std::int64_t size_bytes) { return {size_bytes, false}; }
  static constexpr Element bits(std::int64_t size_bits) {
    return size_bits % 8 == 0 ? bytes(size_bits / 8) : Element(size_bits, true);
  }
  template <class T>
  static constexpr Element of() {
    static_assert(std::is_trivially_copy_constructible_v<std::remove_all_extents_t<T>>,
                  "elements are copied as bytes, so their type must be trivially copyable");
    Element element = bytes(static_cast<std::int64_t>(sizeof(T)));
    constexpr std::optional<DType> kType = detail::dtype_of<std::remove_cv_t<T>>();
    if (kType) element.type_ = static_cast<std::int8_t>(*kType);
    return element;
  }

  // Known if it came from of<T>() for an arithmetic T, or from element_of. It only lets a plan
  // refuse a padding value or a DLPack tensor of another type: == compares sizes alone.
  constexpr std::optional<DType> type() const {
    return type_ == kNoType ? std::nullopt : std::optional<DType>(static_cast<DType>(type_));
  }

  constexpr bool is_packed() const { return is_packed_; }
  // In bits if the element is packed, otherwise in bytes.
  constexpr std::int64_t size() const { return size_; }

  // The bytes that `count` consecutive elements take, or -1 past kMaxBytes.
  constexpr std::int64_t bytes_for(std::int64_t count) const {
    const std::int64_t total = detail::checked_multiply(count, size_);
    return is_packed_ && total > 0 ? detail::ceil_div(total, 8) : total;
  }

  friend constexpr bool operator==(Element a, Element b) {
    return a.size_ == b.size_ && a.is_packed_ == b.is_packed_;
  }
  friend constexpr bool operator!=(Element a, Element b) { return !(a == b); }

 private:
  friend constexpr Element element_of(DType type);

  static constexpr std::int8_t kNoType = -1;

  constexpr Element(std::int64_t size, bool is_packed) : size_(size), is_packed_(is_packed) {}

  std::int64_t size_;
  bool is_packed_;
  std::int8_t type_ = kNoType;  // not an optional, so that an Element fits in two registers
};

// The 4-bit types are packed. A value that is not a DType gives a size of 0, which plans refuse.
constexpr Element element_of(DType type) {
  Element element = Element::bits(detail::row_of(type).size_bits);
  if (element.size_ > 0) element.type_ = static_cast<std::int8_t>(type);
  return element;
}

SHARDMATH_NAMESPACE_END

template <>
struct std::hash<shardmath::Element> {
  std::size_t operator()(shardmath::Element element) const {
    return static_cast<std::size_t>(element.size()) * 2 + (element.is_packed() ? 1 : 0);
  }
};
