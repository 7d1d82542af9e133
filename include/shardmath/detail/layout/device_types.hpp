// SPDX-License-Identifier: Apache-2.0
#pragma once

#include "shardmath/detail/support/checks.hpp"
#include "shardmath/layout/placement.hpp"

SHARDMATH_NAMESPACE_BEGIN
namespace detail {

// In the order of DeviceType.
inline constexpr const char* kDeviceTypeNames[] = {
    "",    "cpu", "cuda", "mtia", "meta", "xla",    "xpu",  "hip", "hpu",
    "mps", "tpu", "ipu",  "maia", "lazy", "vulkan", "fpga", "ve",  "privateuseone"};

inline Result<void> check_device_type(DeviceType type) {
  return check_enum("DeviceType", type, DeviceType::kPrivateUse1);
}

}  // namespace detail
SHARDMATH_NAMESPACE_END
