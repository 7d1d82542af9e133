// SPDX-License-Identifier: Apache-2.0
// Turns C++ lambdas into entries of PJRT's table, and their failures into PJRT errors.
#pragma once

#include <pjrt_c_api.h>

#include <cstddef>
#include <new>
#include <shardmath/values.hpp>
#include <string>
#include <type_traits>

#include "errors.hpp"

namespace tiled {

namespace sm = shardmath;

inline PJRT_Error* to_pjrt(const sm::Result<void>& result) {
  if (result.ok()) return nullptr;
  const bool is_unsupported = result.error().code() == sm::ErrorCode::kUnsupported;
  return make_error(
      is_unsupported ? PJRT_Error_Code_UNIMPLEMENTED : PJRT_Error_Code_INVALID_ARGUMENT,
      result.error().message());
}

inline sm::Error unsupported(const std::string& what) {
  return {sm::ErrorCode::kUnsupported, "the tiled plugin does not support " + what};
}

// `body` is a lambda that takes the entry's arguments, and returns nothing or a Result<void>.
template <class Args, class Body>
void implement(PJRT_Error* (*&entry)(Args*), Body body) {
  static const Body kept = body;  // one for each lambda, since each has its own type
  entry = [](Args* args) -> PJRT_Error* {
    try {
      if constexpr (std::is_void_v<decltype(kept(*args))>) {
        kept(*args);
        return nullptr;
      } else {
        return to_pjrt(kept(*args));
      }
    } catch (const std::bad_alloc&) {
      return make_error(PJRT_Error_Code_RESOURCE_EXHAUSTED, "out of memory");
    }
  };
}

// JAX calls an entry without checking it for null, so those that it may reach must say no.
template <class Args>
void refuse(PJRT_Error* (*&entry)(Args*), const char* what) {
  implement(entry, [what](Args&) -> sm::Result<void> { return unsupported(what); });
}

// PJRT returns a list or a text as a pointer and a size. `items` must outlive the call.
template <class Items, class Pointer>
void lend(const Items& items, Pointer& data, std::size_t& size) {
  data = items.data();
  size = items.size();
}

}  // namespace tiled
