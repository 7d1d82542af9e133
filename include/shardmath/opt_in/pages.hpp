// SPDX-License-Identifier: Apache-2.0
// Makes the first write to fresh memory cheap. The system maps such memory one small page at a
// time, as it is touched, which takes several times as long as a copy into it.
#pragma once

#include <cstddef>
#include <cstdint>
#include <utility>

#include "shardmath/values/bytes.hpp"
#include "shardmath/values/result.hpp"

SHARDMATH_NAMESPACE_BEGIN

// Call it on memory that was just allocated and is about to be written in full. On Linux it asks
// for huge pages, or where the memory gets none, maps all the small ones at once. Elsewhere it
// does nothing. It changes no byte and no file, honours MADV_NOHUGEPAGE, cannot fail, and takes a
// range of any size and alignment.
//
// The request for huge pages lasts as long as the mapping does, except on the main heap. An
// allocator that keeps its mappings will hand out huge pages there again: PageBuffer avoids that.
//
// Under 256 KiB it does nothing. Otherwise, what it does depends on the memory:
// - An anonymous mapping gets advice for huge pages.
// - The main heap gets huge pages at once from Linux 6.1, and no advice.
// - Under MADV_NOHUGEPAGE, or with huge pages off, either gets all its small pages at once.
// - Shared memory or a file gets the advice, and all its pages at once. A shared file is not marked
//   as changed.
void prepare_pages(Bytes memory);

// Owns prepared memory, for a result or for staging. It converts to Bytes and ConstBytes. One with
// huge pages has a mapping of its own, so it leaves no advice behind. Keep it to use it again.
//
//   SHARDMATH_ASSIGN_OR_RETURN(auto host, PageBuffer::allocate(plan.host_bytes()));
//   SHARDMATH_TRY(plan.run(shards, host));
class PageBuffer {
 public:
  // The bytes are zero. They start on a huge page if they can fill one, else on a
  // multiple of 4096 if there are that many, else of 64. kLimitExceeded if there is no memory.
  static Result<PageBuffer> allocate(std::int64_t size_bytes);

  // Empty, as is a buffer that was moved from.
  PageBuffer() = default;
  PageBuffer(PageBuffer&& other) noexcept { swap(other); }
  PageBuffer& operator=(PageBuffer&& other) noexcept {
    PageBuffer(std::move(other)).swap(*this);
    return *this;
  }
  ~PageBuffer();

  std::byte* data() SHARDMATH_DETAIL_BORROWED { return usable_.data(); }
  const std::byte* data() const SHARDMATH_DETAIL_BORROWED { return usable_.data(); }
  std::size_t size() const { return usable_.size(); }

 private:
  void swap(PageBuffer& other) noexcept {
    std::swap(usable_, other.usable_);
    std::swap(whole_, other.whole_);
    std::swap(is_mapped_, other.is_mapped_);
  }

  Bytes usable_;
  Bytes whole_;  // what the system gave
  bool is_mapped_ = false;
};

SHARDMATH_NAMESPACE_END
