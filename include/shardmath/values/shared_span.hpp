// SPDX-License-Identifier: Apache-2.0
#pragma once

#include <utility>

#include "shardmath/detail/base/shared.hpp"
#include "shardmath/values/span.hpp"

SHARDMATH_NAMESPACE_BEGIN

namespace detail {
struct SpanAccess;
}  // namespace detail

// A Span that keeps its items alive, so that a loop may run over a list of a temporary. Hold one
// with `auto`: a plain Span that is made from it keeps nothing alive.
template <class T>
class SharedSpan : public Span<T> {
 public:
  SharedSpan() = default;

 private:
  friend struct detail::SpanAccess;

  detail::Kept<const void> owner_;
};

SHARDMATH_NAMESPACE_END
