// The tables that say which pages of the pools one request uses.
#pragma once

#include <cstddef>
#include <cstdint>
#include <initializer_list>
#include <type_traits>

#include "shardmath/values/buffer_format.hpp"
#include "shardmath/detail/support/numbering.hpp"
#include "shardmath/values/result.hpp"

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

// A side without pages takes {}. Entries past those that `extent` needs are ignored.
struct PageTables {
  PageTable source;
  PageTable target;
  // Required. Only this many indices of the paged dim move; the rest of the last page is left
  // alone.
  std::int64_t extent = -1;
};

namespace detail {

// `paging` is null for a side without pages.
inline Result<void> check_table(const PageTable& table, const Paging* paging, std::int64_t extent,
                                bool is_target) {
  const char* const side = is_target ? "target" : "source";
  if (paging == nullptr) {
    if (table.size() == 0) return {};
    return invalid("the ", side, " has no pages, but was given a table of ", table.size());
  }
  const std::int64_t needed = ceil_div(extent, paging->page_extent);
  if (to_int64(table.size()) < needed) {
    return invalid("the ", side, " table has ", table.size(), " entries, but an extent of ", extent,
                   " in pages of ", paging->page_extent, " needs ", needed);
  }
  Numbering seen;
  for (std::size_t i = 0; i < to_size(needed); ++i) {
    const std::int64_t page = table[i];
    if (page < 0 || page >= paging->page_count) {
      return invalid("the ", side, " table has ", page, " at position ", i,
                     page < 0 ? ", which is negative; its pool has " : ", but its pool has ",
                     paging->page_count, " pages");
    }
    if (!is_target) continue;
    const std::size_t first = seen.number_of(
        to_size(page), [&](std::uint32_t position) { return table[position] == page; });
    if (first == i) continue;
    return invalid("the target table names page ", page, " twice, at position ", first,
                   " and at position ", i);
  }
  return {};
}

}  // namespace detail
SHARDMATH_NAMESPACE_END
