#pragma once

#include <cstddef>
#include <optional>
#include <type_traits>

#include "shardmath/values/bytes.hpp"
#include "shardmath/values/dtype.hpp"
#include "shardmath/detail/support/hash.hpp"
#include "shardmath/detail/support/vector.hpp"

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
  static Padding bytes(ConstBytes element) {
    Padding padding;
    padding.value_.assign(element.data(), element.data() + element.size());
    return padding;
  }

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

  friend bool operator==(const Padding& a, const Padding& b) {
    return a.is_kept_ == b.is_kept_ && a.value_ == b.value_ && a.type_ == b.type_;
  }
  friend bool operator!=(const Padding& a, const Padding& b) { return !(a == b); }

 private:
  bool is_kept_ = false;
  std::optional<DType> type_;
  detail::Vector<std::byte> value_;
};

namespace detail {

inline void add_to_hash(Hasher& hasher, const Padding& padding) {
  hasher.add(padding.is_kept());
  for (std::size_t i = 0; i < padding.value().size(); ++i) hasher.add(padding.value().data()[i]);
}

}  // namespace detail
SHARDMATH_NAMESPACE_END
