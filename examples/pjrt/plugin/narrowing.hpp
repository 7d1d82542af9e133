// SPDX-License-Identifier: Apache-2.0
// The device has no 64-bit types, so it keeps those in 32 bits, and refuses values that do not fit.
#pragma once

#include <cmath>
#include <cstddef>
#include <cstdint>
#include <shardmath/plan_copy.hpp>
#include <sstream>
#include <type_traits>
#include <vector>

namespace tiled {

namespace sm = shardmath;

inline sm::DType device_type(sm::DType type) {
  if (type == sm::DType::kF64) return sm::DType::kF32;
  if (type == sm::DType::kS64) return sm::DType::kS32;
  if (type == sm::DType::kU64) return sm::DType::kU32;
  return type;
}

// An integer has to stay the same. A float may round, but not to infinity.
template <class Narrow, class Wide>
bool fits(Wide value) {
  if constexpr (std::is_floating_point_v<Wide>) {
    return !std::isfinite(value) || std::isfinite(static_cast<Narrow>(value));
  } else {
    return static_cast<Narrow>(value) == value;
  }
}

template <class Narrow, class Wide>
sm::Result<void> check_each_fits(sm::DimsView dims, sm::DType type, sm::ConstBytes host,
                                 const sm::BufferFormat& host_format) {
  SHARDMATH_ASSIGN_OR_RETURN(const auto plan, sm::plan_copy(dims, type, host_format, {}));
  std::vector<Wide> values(static_cast<std::size_t>(plan.target_bytes()) / sizeof(Wide));
  SHARDMATH_TRY(plan.run(host, values));
  for (std::size_t i = 0; i < values.size(); ++i) {
    if (fits<Narrow>(values[i])) continue;
    const char* const narrow_name = to_string(device_type(type));
    std::ostringstream message;
    message << "element " << i << " of this " << to_string(type) << " buffer is " << values[i]
            << ", which does not fit the " << narrow_name << " that the device keeps: it has no "
            << "64-bit types. To wrap or clip such values, convert them to " << narrow_name
            << " on the host.";
    return sm::Error(sm::ErrorCode::kInvalidArgument, message.str());
  }
  return {};
}

// A Conversion would wrap such a value, or make it infinite, with no error.
inline sm::Result<void> check_fits_device(sm::DimsView dims, sm::DType type, sm::ConstBytes host,
                                          const sm::BufferFormat& host_format) {
  if (type == sm::DType::kF64) return check_each_fits<float, double>(dims, type, host, host_format);
  if (type == sm::DType::kS64) {
    return check_each_fits<std::int32_t, std::int64_t>(dims, type, host, host_format);
  }
  if (type == sm::DType::kU64) {
    return check_each_fits<std::uint32_t, std::uint64_t>(dims, type, host, host_format);
  }
  return {};
}

}  // namespace tiled
