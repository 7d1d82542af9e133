// SPDX-License-Identifier: Apache-2.0
#pragma once

#include <utility>

#include "shardmath/values/shared_span.hpp"

SHARDMATH_NAMESPACE_BEGIN
namespace detail {

struct SpanAccess {
  template <class T>
  static SharedSpan<T> share(Span<T> items, Shared<const void> owner) {
    SharedSpan<T> shared;
    static_cast<Span<T>&>(shared) = items;
    shared.owner_ = std::move(owner);
    return shared;
  }
};

// `owner` holds the items.
template <class T>
SharedSpan<T> share(Span<T> items, Shared<const void> owner) {
  return SpanAccess::share(items, std::move(owner));
}

}  // namespace detail
SHARDMATH_NAMESPACE_END
