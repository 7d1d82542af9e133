// SPDX-License-Identifier: Apache-2.0
// Whether Linux gives this process huge pages, and of which size.
#pragma once

#include "shardmath/core/config.hpp"

#ifdef __linux__

#include <fcntl.h>
#include <sys/prctl.h>
#include <unistd.h>

#include <cstddef>
#include <cstdio>
#include <cstdlib>
#include <string_view>

SHARDMATH_NAMESPACE_BEGIN
namespace detail::pages {

// A file under /sys/kernel/mm/transparent_hugepage. Empty if it cannot be read.
class HugePageSetting {
 public:
  explicit HugePageSetting(const char* name) {
    char path[128];
    std::snprintf(path, sizeof path, "/sys/kernel/mm/transparent_hugepage/%s", name);
    const int file = ::open(path, O_RDONLY | O_CLOEXEC);
    if (file < 0) return;
    if (::read(file, text_, sizeof text_ - 1) < 0) text_[0] = '\0';
    ::close(file);
  }

  bool has(std::string_view choice) const {
    return std::string_view(text_).find(choice) != std::string_view::npos;
  }
  std::size_t number() const { return std::strtoul(text_, nullptr, 10); }

 private:
  char text_[64] = {};
};

// The size of a huge page, or 0 if memory of this size would get none. The settings must be read,
// because MADV_HUGEPAGE succeeds even where they say "never".
inline std::size_t huge_page_bytes_for(std::size_t size_bytes) {
  constexpr std::size_t kSmallestHugePageBytes = std::size_t{1} << 20;
  constexpr int kGetThpDisable = 42;  // PR_GET_THP_DISABLE, which gives 1 if the process opted out
  if (size_bytes < kSmallestHugePageBytes) return 0;
  const std::size_t page_bytes = HugePageSetting("hpage_pmd_size").number();
  if (page_bytes == 0 || size_bytes < page_bytes) return 0;
  if (::prctl(kGetThpDisable, 0L, 0L, 0L, 0L) == 1) return 0;
  // Since Linux 6.8 each size has its own setting, which by default inherits the general one.
  char name[64];
  std::snprintf(name, sizeof name, "hugepages-%zukB/enabled", page_bytes / 1024);
  HugePageSetting mode(name);
  if (!mode.has("[") || mode.has("[inherit]")) mode = HugePageSetting("enabled");
  return mode.has("[always]") || mode.has("[madvise]") ? page_bytes : 0;
}

}  // namespace detail::pages
SHARDMATH_NAMESPACE_END

#endif
