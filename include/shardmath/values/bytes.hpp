// SPDX-License-Identifier: Apache-2.0
#pragma once

#include <cstddef>
#include <cstdint>
#include <cstring>
#include <type_traits>
#include <utility>

#include "shardmath/core/config.hpp"

SHARDMATH_NAMESPACE_BEGIN

namespace detail {
struct BytesAccess;
}  // namespace detail
class SourceBuffers;

// A borrowed buffer. Use it as Bytes or ConstBytes.
template <class Byte>
class BasicBytes {
  using Void = std::conditional_t<std::is_const_v<Byte>, const void, void>;

  template <class Item>
  struct IsBuffer : std::false_type {};
  template <class Other>
  struct IsBuffer<BasicBytes<Other>> : std::true_type {};

  // A list of buffers is never meant as the bytes of that list.
  template <class Range, class Item>
  using IfPlainItems =
      std::enable_if_t<std::is_convertible_v<Item*, Void*> && std::is_trivially_copyable_v<Item> &&
                       !IsBuffer<std::remove_const_t<Item>>::value &&
                       !IsBuffer<std::decay_t<Range>>::value>;

 public:
  constexpr BasicBytes() = default;

  // A null pointer or a negative size gives an empty buffer.
  template <class Size, class = std::enable_if_t<std::is_integral_v<Size>>>
  BasicBytes(Void* data, Size size_bytes)
      : data_(static_cast<Byte*>(data)),
        size_(data != nullptr && size_bytes > 0 ? static_cast<std::size_t>(size_bytes) : 0) {}

  // Bytes to ConstBytes.
  template <class Other, class = std::enable_if_t<std::is_same_v<const Other, Byte>>>
  constexpr BasicBytes(const BasicBytes<Other>& other)
      : data_(other.data_), size_(other.size_), marks_(other.marks_) {}

  // All the items of a contiguous range, such as a std::vector<float>.
  template <class Range,
            class Item = std::remove_pointer_t<decltype(std::declval<Range&>().data())>,
            class = IfPlainItems<Range, Item>>
  BasicBytes(Range&& range)  // NOLINT(bugprone-forwarding-reference-overload): excluded above
      : BasicBytes(range.data(), static_cast<std::size_t>(range.size()) * sizeof(Item)) {}

  constexpr Byte* data() const { return data_; }
  constexpr std::size_t size() const { return size_; }

 private:
  template <class>
  friend class BasicBytes;
  friend struct detail::BytesAccess;
  friend class SourceBuffers;

  // Reads a Bytes or a ConstBytes, which differ only in a const. Field by field, since GCC would
  // copy the whole through the stack.
  static BasicBytes read_at(const char* either) {
    BasicBytes bytes;
    std::memcpy(&bytes.data_, either + offsetof(BasicBytes, data_), sizeof(bytes.data_));
    std::memcpy(&bytes.size_, either + offsetof(BasicBytes, size_), sizeof(bytes.size_));
    std::memcpy(&bytes.marks_, either + offsetof(BasicBytes, marks_), sizeof(bytes.marks_));
    return bytes;
  }

  Byte* data_ = nullptr;
  std::size_t size_ = 0;
  // What is known of bytes that came from a DLPack tensor. See BytesAccess.
  std::uint64_t marks_ = 0;
};

using Bytes = BasicBytes<std::byte>;
using ConstBytes = BasicBytes<const std::byte>;

SHARDMATH_NAMESPACE_END
