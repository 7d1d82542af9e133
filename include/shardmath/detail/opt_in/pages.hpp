// SPDX-License-Identifier: Apache-2.0
// Defines what opt_in/pages.hpp declares.
#pragma once

#include <cstddef>
#include <cstdint>

#include "shardmath/detail/pages/allocate.hpp"
#include "shardmath/detail/pages/prepare.hpp"
#include "shardmath/detail/support/errors.hpp"
#include "shardmath/opt_in/pages.hpp"

SHARDMATH_NAMESPACE_BEGIN

inline void prepare_pages(Bytes memory) { detail::pages::prepare(memory); }

inline Result<PageBuffer> PageBuffer::allocate(std::int64_t size_bytes) {
  if (size_bytes < 0) return detail::invalid("a buffer cannot have ", size_bytes, " bytes");
  if (size_bytes == 0) return PageBuffer();
  detail::pages::Allocation allocation;
  if (size_bytes <= detail::smaller<std::int64_t>(kMaxBytes, PTRDIFF_MAX)) {
    allocation = detail::pages::allocate(static_cast<std::size_t>(size_bytes));
  }
  if (allocation.usable.data() == nullptr) {
    return detail::fail(ErrorCode::kLimitExceeded, "there is no memory for a buffer of ",
                        size_bytes, " bytes");
  }
  PageBuffer buffer;
  buffer.usable_ = allocation.usable;
  buffer.whole_ = allocation.whole;
  buffer.is_mapped_ = allocation.is_mapped;
  return buffer;
}

inline PageBuffer::~PageBuffer() { detail::pages::release({usable_, whole_, is_mapped_}); }

SHARDMATH_NAMESPACE_END
