// SPDX-License-Identifier: Apache-2.0
// Opt-in: whatever has a to_string can be written to a stream, and so shows in a failed test.
#pragma once

#include <ostream>
#include <utility>

#include "shardmath/values.hpp"

SHARDMATH_NAMESPACE_BEGIN

template <class T, class = decltype(to_string(std::declval<const T&>()))>
std::ostream& operator<<(std::ostream& stream, const T& value) {
  return stream << to_string(value);
}

// For the values of the testing kit.
namespace testing {
using shardmath::operator<<;  // NOLINT(misc-unused-using-decls): found by its arguments
}  // namespace testing

SHARDMATH_NAMESPACE_END
