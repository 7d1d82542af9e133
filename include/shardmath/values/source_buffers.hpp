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
  SourceBuffers(std::initializer_list<ConstBytes> buffers)
      : SourceBuffers(Span<ConstBytes>(buffers)) {}
  template <class Range, IfRangeOf<Range, ConstBytes> = 0>
  SourceBuffers(const Range& buffers)
      : first_(Span<ConstBytes>(buffers).data()), size_(Span<ConstBytes>(buffers).size()) {}
  template <class Range, IfRangeOf<Range, Bytes> = 0>
  SourceBuffers(const Range& buffers)
      : first_(Span<Bytes>(buffers).data()), size_(Span<Bytes>(buffers).size()) {}

  std::size_t size() const { return size_; }

  ConstBytes operator[](std::size_t index) const {
    return ConstBytes::read_at(static_cast<const char*>(first_) + index * sizeof(ConstBytes));
  }

 private:
  const void* first_ = nullptr;
  std::size_t size_ = 0;
};

SHARDMATH_NAMESPACE_END
