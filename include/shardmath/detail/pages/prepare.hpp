// SPDX-License-Identifier: Apache-2.0
// Asks the system for pages, in the way that suits each kind of memory. Only Linux is asked.
#pragma once

#include <cstddef>
#include <cstdint>

#ifdef __linux__
#include <sys/mman.h>
#include <unistd.h>
#endif

#include "shardmath/detail/base/arithmetic.hpp"
#include "shardmath/detail/pages/huge_page_size.hpp"
#include "shardmath/detail/pages/mappings.hpp"
#include "shardmath/values/bytes.hpp"

SHARDMATH_NAMESPACE_BEGIN
namespace detail::pages {

// For less, the calls would cost about as much as the faults that they save.
inline constexpr std::size_t kLeastPreparedBytes = 256 << 10;

// The whole blocks that lie within `memory`. Empty if there is none.
inline Bytes whole_blocks(Bytes memory, std::size_t block_bytes) {
  const auto address = reinterpret_cast<std::uintptr_t>(memory.data());
  const std::size_t lead_bytes = (block_bytes - address % block_bytes) % block_bytes;
  if (memory.size() < lead_bytes + block_bytes) return {};
  return {memory.data() + lead_bytes, (memory.size() - lead_bytes) / block_bytes * block_bytes};
}

#ifdef __linux__

// Older C libraries do not name these. The first two fail before Linux 5.14, and the last before
// 6.1. Pages then come as they are touched.
inline constexpr int kPopulateRead = 22;
inline constexpr int kPopulateWrite = 23;
inline constexpr int kCollapse = 25;

inline std::size_t small_page_bytes() { return static_cast<std::size_t>(::sysconf(_SC_PAGESIZE)); }

// Maps all the whole pages in one call.
inline void populate(Bytes memory, int how = kPopulateWrite) {
  const Bytes pages = whole_blocks(memory, small_page_bytes());
  if (pages.size() > 0) ::madvise(pages.data(), pages.size(), how);
}

// Advised pages are left to come as they are touched, so that the threads of a copy share the work
// of clearing them. The ends cannot be huge.
inline void populate_around(Bytes advised, Bytes memory) {
  std::byte* const advised_end = advised.data() + advised.size();
  populate({memory.data(), advised.data() - memory.data()});
  populate({advised_end, memory.data() + memory.size() - advised_end});
}

// Whether it advised: not over the owner's MADV_NOHUGEPAGE. Only /proc/self/smaps shows that flag,
// and reading it walks every page of the process. So one page is given the flag, which parts it
// from its mapping unless all of that had it already. The advice then takes it off again.
inline bool advise_unless_refused(Bytes huge_pages) {
  const std::size_t page_bytes = small_page_bytes();
  std::byte* const probe = huge_pages.data() + page_bytes;
  if (::madvise(probe, page_bytes, MADV_NOHUGEPAGE) != 0) return false;
  Mapping mapping;
  const bool is_found = MappingList().find(reinterpret_cast<std::uintptr_t>(probe), mapping);
  if (!is_found || mapping.end - mapping.begin != page_bytes) return false;
  return ::madvise(huge_pages.data(), huge_pages.size(), MADV_HUGEPAGE) == 0;
}

// Makes huge pages at once, which is slower than advice but leaves nothing behind. The system
// needs a small page in each to start from, and honours MADV_NOHUGEPAGE.
inline void collapse(Bytes huge_pages, std::size_t huge_page_bytes) {
  for (std::size_t offset = 0; offset < huge_pages.size(); offset += huge_page_bytes) {
    populate({huge_pages.data() + offset, small_page_bytes()});
  }
  ::madvise(huge_pages.data(), huge_pages.size(), kCollapse);
}

// `memory` lies within one mapping.
inline void prepare_in_mapping(Bytes memory, MappingKind kind, std::size_t huge_page_bytes) {
  const Bytes huge_pages = huge_page_bytes == 0 ? Bytes() : whole_blocks(memory, huge_page_bytes);
  if (huge_pages.size() > 0 && kind == MappingKind::kHeap) {
    collapse(huge_pages, huge_page_bytes);
  } else if (huge_pages.size() > 0) {
    // Any other kind takes the advice too, but most systems still give it small pages.
    const bool is_advised = advise_unless_refused(huge_pages);
    if (is_advised && kind == MappingKind::kAnonymous) return populate_around(huge_pages, memory);
  }
  // As if for writing, a shared file would be marked as changed. Shared memory needs no more.
  populate(memory, kind == MappingKind::kShared ? kPopulateRead : kPopulateWrite);
}

inline void prepare(Bytes memory) {
  if (memory.size() < kLeastPreparedBytes) return;
  const std::size_t huge_page_bytes = huge_page_bytes_for(memory.size());
  MappingList mappings;
  Mapping mapping;
  for (std::size_t offset = 0; offset < memory.size();) {
    const auto address = reinterpret_cast<std::uintptr_t>(memory.data() + offset);
    if (!mappings.find(address, mapping)) return;
    const auto size_bytes = smaller<std::size_t>(mapping.end - address, memory.size() - offset);
    prepare_in_mapping({memory.data() + offset, size_bytes}, mapping.kind, huge_page_bytes);
    offset += size_bytes;
  }
}

#else

inline void populate(Bytes /*memory*/) {}
inline void prepare(Bytes /*memory*/) {}

#endif

}  // namespace detail::pages
SHARDMATH_NAMESPACE_END
