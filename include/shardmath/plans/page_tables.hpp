// SPDX-License-Identifier: Apache-2.0
// The tables that say which pages of the pools one request uses.
#pragma once

#include <cstddef>
#include <cstdint>
#include <initializer_list>
#include <type_traits>
#include <utility>

#include "shardmath/values/dims.hpp"

SHARDMATH_NAMESPACE_BEGIN

// A borrowed range of std::int32_t or std::int64_t. Entry i is the page that holds the indices from
// i * page_extent on.
class PageTable {
  template <class Range>
  using Item = std::remove_cv_t<std::remove_pointer_t<decltype(std::declval<Range>().data())>>;

 public:
  PageTable() = default;
  PageTable(std::initializer_list<std::int64_t> pages SHARDMATH_DETAIL_BORROWED)
      : PageTable(DimsView(pages)) {}
  template <class T, std::size_t Size>
  PageTable(const T (&pages)[Size]) : PageTable(Span<T>(pages)) {}
  template <class Range, class T = Item<const Range&>,
            class = std::enable_if_t<std::is_integral_v<T> && std::is_signed_v<T> &&
                                     (sizeof(T) == 4 || sizeof(T) == 8)>>
  PageTable(const Range& pages)
      : data_(pages.data()),
        size_(static_cast<std::size_t>(pages.size())),
        entry_([](const void* data, std::size_t i) -> std::int64_t {
          return static_cast<const T*>(data)[i];
        }) {}

  std::size_t size() const { return size_; }
  std::int64_t operator[](std::size_t index) const { return entry_(data_, index); }

 private:
  const void* data_ = nullptr;
  std::size_t size_ = 0;
  std::int64_t (*entry_)(const void*, std::size_t) = nullptr;
};

// A side without pages takes {}. Entries past those that `extent` needs are ignored. The indices
// from `skip` up to `extent` move.
struct PageTables {
  PageTable source;
  PageTable target;
  // Required. No index of the paged dim from here on moves; the rest of the last page is left
  // alone.
  std::int64_t extent = -1;
  // Nor does one before this, which is from 0 to `extent`: the target has that prefix already. The
  // tables still start at index 0, but entries wholly before `skip` are not read.
  std::int64_t skip = 0;
};

SHARDMATH_NAMESPACE_END
