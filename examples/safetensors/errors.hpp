// This program reports every failure as an exception with a message for its user.
#pragma once

#include <shardmath/values.hpp>
#include <sstream>
#include <stdexcept>
#include <type_traits>
#include <utility>

namespace loader {

namespace sm = shardmath;

template <class... Parts>
[[noreturn]] void refuse(const Parts&... parts) {
  std::ostringstream message;
  (message << ... << parts);
  throw std::runtime_error(message.str());
}

template <class T>
T value_of(sm::Result<T> result) {
  if (!result.ok()) refuse(result.error().message());
  if constexpr (!std::is_void_v<T>) return *std::move(result);
}

}  // namespace loader
