// SPDX-License-Identifier: Apache-2.0
// A file that can be read in place or with pread.
#pragma once

#include <fcntl.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <unistd.h>

#include <cerrno>
#include <cstddef>
#include <cstdint>
#include <cstring>
#include <shardmath/values.hpp>
#include <string>

#include "errors.hpp"

namespace loader {

class InputFile {
 public:
  explicit InputFile(const std::string& path) : descriptor_(::open(path.c_str(), O_RDONLY)) {
    if (descriptor_ < 0) refuse("cannot open it: ", std::strerror(errno));
    struct stat status = {};
    if (::fstat(descriptor_, &status) != 0 || !S_ISREG(status.st_mode)) {
      ::close(descriptor_);
      refuse("it is not a regular file");
    }
    size_bytes_ = status.st_size;
  }
  InputFile(const InputFile&) = delete;
  InputFile& operator=(const InputFile&) = delete;
  ~InputFile() {
    if (mapping_ != MAP_FAILED) ::munmap(mapping_, static_cast<std::size_t>(size_bytes_));
    ::close(descriptor_);
  }

  std::int64_t size_bytes() const { return size_bytes_; }

  // Only the parts that are touched get read. Nobody may shorten the file while it is mapped.
  const std::byte* map() {
    if (mapping_ == MAP_FAILED) {
      mapping_ = ::mmap(nullptr, static_cast<std::size_t>(size_bytes_), PROT_READ, MAP_PRIVATE,
                        descriptor_, 0);
    }
    if (mapping_ == MAP_FAILED) refuse("cannot map it: ", std::strerror(errno));
    return static_cast<const std::byte*>(mapping_);
  }

  sm::Result<void> read(std::int64_t offset_bytes, sm::Bytes destination) const {
    for (std::size_t done = 0; done < destination.size();) {
      const ssize_t count = ::pread(descriptor_, destination.data() + done,
                                    destination.size() - done, static_cast<off_t>(offset_bytes));
      if (count < 0 && errno == EINTR) continue;
      if (count <= 0) {
        const std::string cause = count < 0 ? std::strerror(errno) : "the file ends there";
        return sm::Error(sm::ErrorCode::kDevice,
                         "cannot read byte " + std::to_string(offset_bytes) + ": " + cause);
      }
      done += static_cast<std::size_t>(count);
      offset_bytes += count;
    }
    return {};
  }

 private:
  int descriptor_;
  std::int64_t size_bytes_ = 0;
  void* mapping_ = MAP_FAILED;
};

}  // namespace loader
