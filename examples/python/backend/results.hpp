// SPDX-License-Identifier: Apache-2.0
// Memory for results, whose first write is cheap.
#pragma once

#include <cstddef>
#include <cstdint>
#include <memory>
#include <shardmath/pages.hpp>

#include "convert.hpp"

namespace backend {

// The array owns the buffer.
inline nb::ndarray<nb::numpy, std::uint8_t> allocate(std::int64_t size_bytes) {
  auto buffer = std::make_unique<sm::PageBuffer>(sm::PageBuffer::allocate(size_bytes).value());
  const nb::capsule owner(buffer.get(),
                          [](void* held) noexcept { delete static_cast<sm::PageBuffer*>(held); });
  sm::PageBuffer* const owned = buffer.release();
  return {owned->data(), {owned->size()}, owner};
}

inline void bind_results(nb::module_& module) { module.def("allocate", allocate); }

}  // namespace backend
