// SPDX-License-Identifier: Apache-2.0
// Makes a buffer as it was when it had just been mapped, and advises it without the library.
#pragma once

#include <sys/mman.h>
#include <unistd.h>

#include <cstddef>
#include <memory>

#include "workloads.hpp"

namespace bench {

inline sm::Bytes whole_pages(sm::Bytes buffer) {
  void* start = buffer.data();
  std::size_t size_bytes = buffer.size();
  const auto page_bytes = static_cast<std::size_t>(sysconf(_SC_PAGESIZE));
  require(std::align(page_bytes, page_bytes, start, size_bytes) != nullptr, "no whole page");
  return {static_cast<std::byte*>(start), size_bytes / page_bytes * page_bytes};
}

// A new mapping at the same address has no pages, and no advice.
inline void map_afresh(sm::Bytes buffer) {
  const sm::Bytes pages = whole_pages(buffer);
  require(mmap(pages.data(), pages.size(), PROT_READ | PROT_WRITE,
               MAP_PRIVATE | MAP_ANONYMOUS | MAP_FIXED, -1, 0) != MAP_FAILED,
          "mmap failed");
}

inline void advise_huge_pages([[maybe_unused]] sm::Bytes buffer) {
#ifdef MADV_HUGEPAGE
  const sm::Bytes pages = whole_pages(buffer);
  madvise(pages.data(), pages.size(), MADV_HUGEPAGE);
#endif
}

}  // namespace bench
