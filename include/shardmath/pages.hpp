// Opt-in: makes the first write to fresh memory cheap. The system maps such memory one small page
// at a time, as it is touched, which takes several times as long as a copy into it.
#pragma once

#include <cstddef>
#include <cstdint>
#include <cstdlib>
#include <string_view>
#include <utility>

#ifdef __linux__
#include <fcntl.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <unistd.h>

#include <cstdio>
#endif

#include "shardmath/core/bytes.hpp"
#include "shardmath/core/result.hpp"

SHARDMATH_NAMESPACE_BEGIN
namespace detail {

// The whole blocks that lie within `memory`. Empty if there is none.
inline Bytes whole_blocks(Bytes memory, std::size_t block_bytes) {
  const auto address = reinterpret_cast<std::uintptr_t>(memory.data());
  const std::size_t lead_bytes = (block_bytes - address % block_bytes) % block_bytes;
  if (memory.size() < lead_bytes + block_bytes) return {};
  return {memory.data() + lead_bytes, (memory.size() - lead_bytes) / block_bytes * block_bytes};
}

#ifdef __linux__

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

// Maps all the pages in one call. Before Linux 5.14 it fails, and they come as they are touched.
inline void populate(Bytes memory) {
  constexpr int kPopulateWrite = 23;  // MADV_POPULATE_WRITE, which older C libraries do not name
  const Bytes pages = whole_blocks(memory, static_cast<std::size_t>(::sysconf(_SC_PAGESIZE)));
  if (pages.size() > 0) ::madvise(pages.data(), pages.size(), kPopulateWrite);
}

// Huge pages are left to come as they are touched, so that the threads of a copy share the work of
// clearing them. The ends, which cannot be huge, are populated.
inline void advise_pages(Bytes memory, std::size_t huge_page_bytes) {
  const Bytes huge = huge_page_bytes == 0 ? Bytes() : whole_blocks(memory, huge_page_bytes);
  if (huge.size() == 0 || ::madvise(huge.data(), huge.size(), MADV_HUGEPAGE) != 0) {
    return populate(memory);
  }
  std::byte* const huge_end = huge.data() + huge.size();
  populate({memory.data(), huge.data() - memory.data()});
  populate({huge_end, memory.data() + memory.size() - huge_end});
}

#else

inline std::size_t huge_page_bytes_for(std::size_t /*size_bytes*/) { return 0; }
inline void advise_pages(Bytes /*memory*/, std::size_t /*huge_page_bytes*/) {}

#endif

}  // namespace detail

// Call it on memory that was just allocated and is about to be written in full. On Linux it asks
// for huge pages, or where the system gives none, maps all the small ones at once. Elsewhere it
// does nothing. It changes no byte, cannot fail, and takes a range of any size and alignment.
inline void prepare_pages(Bytes memory) {
  detail::advise_pages(memory, detail::huge_page_bytes_for(memory.size()));
}

// Owns prepared memory, for a result or for staging. It converts to Bytes and ConstBytes.
//
//   auto host = PageBuffer::allocate(size_bytes);
//   if (host.ok()) plan.run(shards, *host);
class PageBuffer {
 public:
  // The bytes are not initialised. They start on a huge page if they can fill one, else on a
  // multiple of 4096 if there are that many, else of 64. kLimitExceeded if there is no memory.
  static Result<PageBuffer> allocate(std::int64_t size_bytes) {
    if (size_bytes < 0) return detail::invalid("a buffer cannot have ", size_bytes, " bytes");
    if (size_bytes == 0) return PageBuffer();
    if (size_bytes > detail::smaller<std::int64_t>(kMaxBytes, PTRDIFF_MAX)) {
      return no_memory(size_bytes);
    }
    const auto size = static_cast<std::size_t>(size_bytes);
    const std::size_t huge_page_bytes = detail::huge_page_bytes_for(size);
    const std::size_t alignment = huge_page_bytes != 0 ? huge_page_bytes : size >= 4096 ? 4096 : 64;
    PageBuffer buffer;
    buffer.allocation_ = std::malloc(size + alignment - 1);
    if (buffer.allocation_ == nullptr) return no_memory(size_bytes);
    const auto address = reinterpret_cast<std::uintptr_t>(buffer.allocation_);
    const std::size_t lead_bytes = (alignment - address % alignment) % alignment;
    buffer.bytes_ = {static_cast<std::byte*>(buffer.allocation_) + lead_bytes, size};
    detail::advise_pages(buffer.bytes_, huge_page_bytes);
    return buffer;
  }

  // Empty, as is a buffer that was moved from.
  PageBuffer() = default;
  PageBuffer(PageBuffer&& other) noexcept { swap(other); }
  PageBuffer& operator=(PageBuffer&& other) noexcept {
    PageBuffer(std::move(other)).swap(*this);
    return *this;
  }
  ~PageBuffer() { std::free(allocation_); }

  std::byte* data() SHARDMATH_DETAIL_BORROWED { return bytes_.data(); }
  const std::byte* data() const SHARDMATH_DETAIL_BORROWED { return bytes_.data(); }
  std::size_t size() const { return bytes_.size(); }

 private:
  static Error no_memory(std::int64_t size_bytes) {
    return detail::fail(ErrorCode::kLimitExceeded, "there is no memory for a buffer of ",
                        size_bytes, " bytes");
  }

  void swap(PageBuffer& other) noexcept {
    std::swap(allocation_, other.allocation_);
    std::swap(bytes_, other.bytes_);
  }

  void* allocation_ = nullptr;
  Bytes bytes_;
};

SHARDMATH_NAMESPACE_END
