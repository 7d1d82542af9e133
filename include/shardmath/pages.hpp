// Opt-in: makes the first write to fresh memory cheap. The system maps such memory one small page
// at a time, as it is touched, which takes several times as long as a copy into it.
#pragma once

#include <cstddef>
#include <cstdint>
#include <utility>

#include "shardmath/values/bytes.hpp"
#include "shardmath/values/result.hpp"
#include "shardmath/detail/pages/allocate.hpp"
#include "shardmath/detail/pages/prepare.hpp"

SHARDMATH_NAMESPACE_BEGIN

// Call it on memory that was just allocated and is about to be written in full. On Linux it asks
// for huge pages, or where the memory gets none, maps all the small ones at once. Elsewhere it
// does nothing. It changes no byte and no file, honours MADV_NOHUGEPAGE, cannot fail, and takes a
// range of any size and alignment.
//
// The request for huge pages lasts as long as the mapping does, except on the main heap. An
// allocator that keeps its mappings will hand out huge pages there again: PageBuffer avoids that.
inline void prepare_pages(Bytes memory) { detail::pages::prepare(memory); }

// Owns prepared memory, for a result or for staging. It converts to Bytes and ConstBytes.
//
//   auto host = PageBuffer::allocate(size_bytes);
//   if (host.ok()) plan.run(shards, *host);
class PageBuffer {
 public:
  // The bytes are zero. They start on a huge page if they can fill one, else on a
  // multiple of 4096 if there are that many, else of 64. kLimitExceeded if there is no memory.
  static Result<PageBuffer> allocate(std::int64_t size_bytes) {
    if (size_bytes < 0) return detail::invalid("a buffer cannot have ", size_bytes, " bytes");
    if (size_bytes == 0) return PageBuffer();
    if (size_bytes > detail::smaller<std::int64_t>(kMaxBytes, PTRDIFF_MAX)) {
      return no_memory(size_bytes);
    }
    PageBuffer buffer;
    buffer.allocation_ = detail::pages::allocate(static_cast<std::size_t>(size_bytes));
    if (buffer.data() == nullptr) return no_memory(size_bytes);
    return buffer;
  }

  // Empty, as is a buffer that was moved from.
  PageBuffer() = default;
  PageBuffer(PageBuffer&& other) noexcept { swap(other); }
  PageBuffer& operator=(PageBuffer&& other) noexcept {
    PageBuffer(std::move(other)).swap(*this);
    return *this;
  }
  ~PageBuffer() { detail::pages::release(allocation_); }

  std::byte* data() SHARDMATH_DETAIL_BORROWED { return allocation_.usable.data(); }
  const std::byte* data() const SHARDMATH_DETAIL_BORROWED { return allocation_.usable.data(); }
  std::size_t size() const { return allocation_.usable.size(); }

 private:
  static Error no_memory(std::int64_t size_bytes) {
    return detail::fail(ErrorCode::kLimitExceeded, "there is no memory for a buffer of ",
                        size_bytes, " bytes");
  }

  void swap(PageBuffer& other) noexcept { std::swap(allocation_, other.allocation_); }

  detail::pages::Allocation allocation_;
};

SHARDMATH_NAMESPACE_END
