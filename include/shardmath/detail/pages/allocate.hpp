// SPDX-License-Identifier: Apache-2.0
// Zeroed and prepared memory: a mapping of its own if it gets huge pages, since advice stays with
// a mapping for as long as that lasts, and otherwise a part of the heap.
#pragma once

#include <cstddef>
#include <cstdint>
#include <cstdlib>

#include "shardmath/detail/pages/prepare.hpp"

SHARDMATH_NAMESPACE_BEGIN
namespace detail::pages {

struct Allocation {
  Bytes usable;  // empty if there was no memory
  Bytes whole;
  bool is_mapped = false;
};

// `whole` has at least alignment_bytes - 1 more than `size_bytes`.
inline Bytes aligned_part(Bytes whole, std::size_t size_bytes, std::size_t alignment_bytes) {
  const auto address = reinterpret_cast<std::uintptr_t>(whole.data());
  return {whole.data() + (alignment_bytes - address % alignment_bytes) % alignment_bytes,
          size_bytes};
}

inline Allocation allocate_from_heap(std::size_t size_bytes) {
  const std::size_t alignment_bytes = size_bytes >= 4096 ? 4096 : 64;
  const std::size_t whole_bytes = size_bytes + alignment_bytes - 1;
  const Bytes whole(std::calloc(whole_bytes, 1), whole_bytes);
  if (whole.data() == nullptr) return {};
  const Bytes usable = aligned_part(whole, size_bytes, alignment_bytes);
  if (size_bytes >= kLeastPreparedBytes) populate(usable);
  return {usable, whole, /*is_mapped=*/false};
}

#ifdef __linux__

// What the alignment leaves over is never touched, and so takes only addresses.
inline Allocation allocate_huge_pages(std::size_t size_bytes, std::size_t huge_page_bytes) {
  const std::size_t whole_bytes = size_bytes + huge_page_bytes;
  void* const mapping =
      ::mmap(nullptr, whole_bytes, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
  if (mapping == MAP_FAILED) return {};
  const Bytes whole(mapping, whole_bytes);
  const Bytes usable = aligned_part(whole, size_bytes, huge_page_bytes);
  const Bytes huge_pages = whole_blocks(usable, huge_page_bytes);
  if (::madvise(huge_pages.data(), huge_pages.size(), MADV_HUGEPAGE) == 0) {
    populate_around(huge_pages, usable);
  } else {
    populate(usable);
  }
  return {usable, whole, /*is_mapped=*/true};
}

inline Allocation allocate(std::size_t size_bytes) {
  const std::size_t huge_page_bytes = huge_page_bytes_for(size_bytes);
  return huge_page_bytes == 0 ? allocate_from_heap(size_bytes)
                              : allocate_huge_pages(size_bytes, huge_page_bytes);
}

inline void release(const Allocation& allocation) {
  if (allocation.is_mapped) {
    ::munmap(allocation.whole.data(), allocation.whole.size());
  } else {
    std::free(allocation.whole.data());
  }
}

#else

inline Allocation allocate(std::size_t size_bytes) { return allocate_from_heap(size_bytes); }
inline void release(const Allocation& allocation) { std::free(allocation.whole.data()); }

#endif

}  // namespace detail::pages
SHARDMATH_NAMESPACE_END
