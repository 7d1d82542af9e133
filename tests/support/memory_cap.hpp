// SPDX-License-Identifier: Apache-2.0
#pragma once

#include <sys/mman.h>
#include <sys/resource.h>
#include <unistd.h>

#include <cstddef>
#include <fstream>

#include "support/test.hpp"

#if defined(__has_feature)
#if __has_feature(address_sanitizer) || __has_feature(thread_sanitizer)
#define TEST_IS_SANITIZED
#endif
#endif
#if defined(__SANITIZE_ADDRESS__) || defined(__SANITIZE_THREAD__)
#define TEST_IS_SANITIZED
#endif

namespace test {

// While it lives, the process may map only this much more memory, so a large allocation throws and
// fails the test. Where that cannot be arranged, it says so.
class MemoryCap {
 public:
  explicit MemoryCap(std::size_t more_bytes) {
    REQUIRE(getrlimit(RLIMIT_AS, &before_) == 0);
#ifndef TEST_IS_SANITIZED
    std::size_t mapped_pages = 0;
    if (std::ifstream("/proc/self/statm") >> mapped_pages) {
      rlimit capped = before_;
      capped.rlim_cur = mapped_pages * static_cast<std::size_t>(sysconf(_SC_PAGESIZE)) + more_bytes;
      setrlimit(RLIMIT_AS, &capped);
    }
#endif
    void* const probe =
        mmap(nullptr, 2 * more_bytes, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    if (probe == MAP_FAILED) return;
    munmap(probe, 2 * more_bytes);
    WARN(
        "skipped the memory cap, which sanitizers and emulators do not allow; only the errors "
        "are checked");
  }
  MemoryCap(const MemoryCap&) = delete;
  MemoryCap& operator=(const MemoryCap&) = delete;
  ~MemoryCap() { setrlimit(RLIMIT_AS, &before_); }

 private:
  rlimit before_ = {};
};

}  // namespace test
