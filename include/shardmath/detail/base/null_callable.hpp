// SPDX-License-Identifier: Apache-2.0
#pragma once

#include <type_traits>

#include "shardmath/core/config.hpp"

SHARDMATH_NAMESPACE_BEGIN
namespace detail {

// Only a pointer can be null, or a wrapper with an explicit operator bool, such as std::function. A
// lambda without captures converts to bool too, but implicitly.
template <class Callable>
bool is_null_callable([[maybe_unused]] Callable& callable) {
  if constexpr (std::is_pointer_v<Callable> || (std::is_constructible_v<bool, Callable&> &&
                                                !std::is_convertible_v<Callable&, bool>)) {
    return !callable;
  } else {
    return false;
  }
}

}  // namespace detail
SHARDMATH_NAMESPACE_END
