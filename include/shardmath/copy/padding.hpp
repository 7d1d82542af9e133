#pragma once

#include <cstddef>
#include <type_traits>

#include "shardmath/core/bytes.hpp"
#include "shardmath/core/hash.hpp"
#include "shardmath/core/vector.hpp"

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

  template <class T>
  static Padding of(const T& element) {
    static_assert(std::is_trivially_copyable_v<T>);
    return bytes({&element, sizeof(T)});
  }

  bool is_kept() const { return is_kept_; }
  // Empty for zero() and keep().
  ConstBytes value() const { return value_; }

  friend bool operator==(const Padding& a, const Padding& b) {
    return a.is_kept_ == b.is_kept_ && a.value_ == b.value_;
  }
  friend bool operator!=(const Padding& a, const Padding& b) { return !(a == b); }

 private:
  bool is_kept_ = false;
  detail::Vector<std::byte> value_;
};

namespace detail {

inline void add_to_hash(Hasher& hasher, const Padding& padding) {
  hasher.add(padding.is_kept());
  for (std::size_t i = 0; i < padding.value().size(); ++i) hasher.add(padding.value().data()[i]);
}

}  // namespace detail
SHARDMATH_NAMESPACE_END
