// SPDX-License-Identifier: Apache-2.0
// Defines what options/padding.hpp declares.
#pragma once

#include <cstddef>
#include <utility>

#include "shardmath/detail/support/vector.hpp"
#include "shardmath/options/padding.hpp"

SHARDMATH_NAMESPACE_BEGIN

SHARDMATH_DETAIL_API Padding Padding::bytes(ConstBytes element) {
  auto copy = detail::Shared<detail::Vector<std::byte>>::make(element.data(),
                                                              element.data() + element.size());
  Padding padding;
  padding.value_ = *copy;
  padding.owner_ = std::move(copy);
  return padding;
}

SHARDMATH_DETAIL_API bool operator==(const Padding& a, const Padding& b) {
  return a.is_kept() == b.is_kept() && a.type() == b.type() &&
         Span<std::byte>(a.value()) == Span<std::byte>(b.value());
}

SHARDMATH_NAMESPACE_END
