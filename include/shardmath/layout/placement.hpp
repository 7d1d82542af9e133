#pragma once

#include <cstdint>
#include <string>

#include "shardmath/detail/support/checks.hpp"

SHARDMATH_NAMESPACE_BEGIN

// PyTorch's device types, in the order of detail::kDeviceTypeNames.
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

namespace detail {
inline constexpr const char* kDeviceTypeNames[] = {
    "",    "cpu", "cuda", "mtia", "meta", "xla",    "xpu",  "hip", "hpu",
    "mps", "tpu", "ipu",  "maia", "lazy", "vulkan", "fpga", "ve",  "privateuseone"};

inline Result<void> check_device_type(DeviceType type) {
  return check_enum("DeviceType", type, DeviceType::kPrivateUse1);
}
}  // namespace detail

// "rank:1/cuda:0", "rank:0/cpu", or "rank:3" if the device type is unspecified.
inline std::string to_string(const Placement& placement) {
  std::string text = detail::concat("rank:", placement.rank);
  if (placement.device_type == DeviceType::kUnspecified) return text;
  const bool is_known = detail::check_device_type(placement.device_type).ok();
  text += '/';
  text += is_known ? detail::kDeviceTypeNames[static_cast<int>(placement.device_type)] : "unknown";
  if (placement.device_index >= 0) text += detail::concat(":", placement.device_index);
  return text;
}

SHARDMATH_NAMESPACE_END
