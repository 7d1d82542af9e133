// SPDX-License-Identifier: Apache-2.0
// What kind of memory lies at an address, as Linux lists it.
#pragma once

#include "shardmath/core/config.hpp"

#ifdef __linux__

#include <cstdint>
#include <cstdio>
#include <cstring>

SHARDMATH_NAMESPACE_BEGIN
namespace detail::pages {

enum class MappingKind {
  kAnonymous,
  kHeap,  // or the main stack: whatever is allocated next will lie there too
  kPrivateFile,
  kShared,  // a file, or shared memory
};

struct Mapping {
  std::uintptr_t begin = 0;
  std::uintptr_t end = 0;
  MappingKind kind = MappingKind::kAnonymous;
};

// This process's mappings, in the order of their addresses. Empty if they cannot be read.
class MappingList {
 public:
  MappingList() : file_(std::fopen("/proc/self/maps", "re")) {}
  MappingList(const MappingList&) = delete;
  MappingList& operator=(const MappingList&) = delete;
  ~MappingList() {
    if (file_ != nullptr) std::fclose(file_);
  }

  // Reads on to the mapping that holds `address`. False if there is none.
  bool find(std::uintptr_t address, Mapping& mapping) {
    while (read_next(mapping)) {
      if (address < mapping.end) return mapping.begin <= address;
    }
    return false;
  }

 private:
  // A line is like "5600a000-5602b000 rw-p 00000000 00:00 0   [heap]".
  bool read_next(Mapping& mapping) {
    char line[128];
    if (file_ == nullptr || std::fscanf(file_, " %127[^\n]%*[^\n]", line) != 1) return false;
    unsigned long begin = 0, end = 0;
    unsigned long long inode = 0;
    char sharing = 0;
    if (std::sscanf(line, "%lx-%lx %*3c%c %*s %*s %llu", &begin, &end, &sharing, &inode) != 4) {
      return false;
    }
    mapping = {begin, end, MappingKind::kAnonymous};
    if (sharing == 's') {
      mapping.kind = MappingKind::kShared;
    } else if (inode != 0) {
      mapping.kind = MappingKind::kPrivateFile;
    } else if (std::strstr(line, "[heap]") != nullptr || std::strstr(line, "[stack]") != nullptr) {
      mapping.kind = MappingKind::kHeap;
    }
    return true;
  }

  std::FILE* file_;
};

}  // namespace detail::pages
SHARDMATH_NAMESPACE_END

#endif
