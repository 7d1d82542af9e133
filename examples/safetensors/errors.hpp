// SPDX-License-Identifier: Apache-2.0
// This program reports every failure as an exception with a message for its user.
#pragma once

#include <shardmath/values.hpp>
#include <sstream>
#include <stdexcept>

namespace loader {

namespace sm = shardmath;

template <class... Parts>
[[noreturn]] void refuse(const Parts&... parts) {
  std::ostringstream message;
  (message << ... << parts);
  throw std::runtime_error(message.str());
}

}  // namespace loader
