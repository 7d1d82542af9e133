// SPDX-License-Identifier: Apache-2.0
#include "xla_checks.hpp"

extern "C" int LLVMFuzzerTestOneInput(const std::uint8_t* data, std::size_t size) {
  const auto sharding = shardmath::parse_hlo_sharding({reinterpret_cast<const char*>(data), size});
  if (sharding.ok()) {
    fuzz::check_sharding(*sharding, size);
  } else {
    fuzz::check_refusal(sharding.error(), size);
  }
  return 0;
}
