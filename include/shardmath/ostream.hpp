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

SHARDMATH_NAMESPACE_END
