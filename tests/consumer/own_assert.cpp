// SPDX-License-Identifier: Apache-2.0
// A replaced SHARDMATH_ASSERT gets the message of a failed Result.

#include <stdexcept>
#include <string>

#define SHARDMATH_ASSERT(condition) \
  ((condition) ? void() : throw std::logic_error(shardmath::assertion_message(condition)))

#include <shardmath/xla.hpp>

int main() {
  const shardmath::Result<shardmath::Sharding> failed = shardmath::parse_hlo_sharding("{devices=");
  try {
    return static_cast<int>(failed->device_count()) + 1;
  } catch (const std::logic_error& error) {
    return error.what() == failed.error().message() ? 0 : 1;
  }
}
