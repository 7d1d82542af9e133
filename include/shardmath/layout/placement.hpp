// SPDX-License-Identifier: Apache-2.0
#pragma once

#include <cstdint>
#include <string>

#include "shardmath/core/config.hpp"

SHARDMATH_NAMESPACE_BEGIN

// PyTorch's device types.
enum class DeviceType : std::int32_t {
  kUnspecified,
  kCpu,
  kCuda,
  kMtia,
  kMeta,
  kXla,
  kXpu,
  kHip,
  kHpu,
  kMps,
  kTpu,
  kIpu,
  kMaia,
  kLazy,
  kVulkan,
  kFpga,
  kVe,
  kPrivateUse1,
};

// Where a shard lives: a process, and a device of that process.
struct Placement {
  std::int64_t rank = 0;  // of the process
  DeviceType device_type = DeviceType::kUnspecified;
  std::int32_t device_index = -1;  // the 1 of "cuda:1"; -1 for none

  friend constexpr bool operator==(const Placement& a, const Placement& b) {
    return a.rank == b.rank && a.device_type == b.device_type && a.device_index == b.device_index;
  }
  friend constexpr bool operator!=(const Placement& a, const Placement& b) { return !(a == b); }
};

// PyTorch's name, as in "cuda", or "unspecified".
const char* to_string(DeviceType type);

// "rank:1/cuda:0", "rank:0/cpu", or "rank:3" if the device type is unspecified.
std::string to_string(const Placement& placement);

SHARDMATH_NAMESPACE_END
