// SPDX-License-Identifier: Apache-2.0
#pragma once

#include <cstddef>
#include <initializer_list>
#include <type_traits>

#include "shardmath/values/bytes.hpp"
#include "shardmath/values/span.hpp"

SHARDMATH_NAMESPACE_BEGIN

// The buffers that a run reads, borrowed: a contiguous range of ConstBytes, or of Bytes, so that
// the list which a scatter filled can be handed to a gather as it is.
class SourceBuffers {
  template <class Range, class Item>
  using IfRangeOf = std::enable_if_t<std::is_convertible_v<const Range&, Span<Item>>, int>;

 public:
  SourceBuffers() = default;
  SourceBuffers(std::initializer_list<ConstBytes> buffers) : constant_(buffers) {}
  template <class Range, IfRangeOf<Range, ConstBytes> = 0>
  SourceBuffers(const Range& buffers) : constant_(buffers) {}
  template <class Range, IfRangeOf<Range, Bytes> = 0>
  SourceBuffers(const Range& buffers) : writable_(buffers) {}

  std::size_t size() const { return constant_.size() + writable_.size(); }
  ConstBytes operator[](std::size_t index) const {
    return writable_.empty() ? constant_[index] : ConstBytes(writable_[index]);
  }

 private:
  friend struct detail::BytesAccess;

  Span<ConstBytes> constant_;
  Span<Bytes> writable_;
};

SHARDMATH_NAMESPACE_END
