#pragma once

#include <utility>

#include "shardmath/detail/base/shared.hpp"
#include "shardmath/values/span.hpp"

SHARDMATH_NAMESPACE_BEGIN
namespace detail {

// A Span that keeps its items alive, so that a loop may run over a list of a temporary. Copies of
// an Owner share the items.
template <class T, class Owner = Kept<const void>>
class OwningSpan : public Span<T> {
 public:
  OwningSpan(Span<T> items, Owner owner) : Span<T>(items), owner_(std::move(owner)) {}

 private:
  Owner owner_;
};

}  // namespace detail
SHARDMATH_NAMESPACE_END
