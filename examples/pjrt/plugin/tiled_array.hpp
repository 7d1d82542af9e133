// SPDX-License-Identifier: Apache-2.0
// An array in the device's memory, and the copies to and from the host. With narrowing.hpp,
// this is all that the plugin asks of shardmath.
#pragma once

#include <cstddef>
#include <cstdint>
#include <shardmath/plan_copy.hpp>
#include <utility>
#include <vector>

#include "narrowing.hpp"

namespace tiled {

namespace sm = shardmath;

// Tiles are 128 columns wide. Narrow elements of consecutive rows share a 32-bit word.
inline sm::BufferFormat device_format(sm::DType type) {
  const sm::Element element = sm::element_of(device_type(type));
  sm::BufferFormat format;
  if (element == sm::Element::bits(32)) format.tiles = {{8, 128}};
  if (element == sm::Element::bits(16)) format.tiles = {{8, 128}, {2, 1}};
  if (element == sm::Element::bits(8)) format.tiles = {{32, 128}, {4, 1}};
  if (element == sm::Element::bits(4)) format.tiles = {{8, 128}, {8, 1}};
  return format;
}

struct TiledArray {
  std::vector<std::int64_t> dims;
  sm::DType type;                 // as the host sees it
  std::vector<std::byte> memory;  // stands for the device's
};

// `origin` points at the element with index 0. Under a negative stride, others lie before it.
inline sm::Result<TiledArray> upload(sm::DimsView dims, sm::DType type, const void* origin,
                                     const sm::BufferFormat& host_format) {
  const sm::Conversion narrowing{type, device_type(type)};
  SHARDMATH_ASSIGN_OR_RETURN(const sm::CopyPlan plan,
                             sm::plan_copy(dims, narrowing, host_format, device_format(type)));

  const sm::ConstBytes host{static_cast<const std::byte*>(origin) - plan.source_origin_bytes(),
                            plan.source_bytes()};
  SHARDMATH_TRY(check_fits_device(dims, type, host, host_format));
  std::vector<std::byte> memory(static_cast<std::size_t>(plan.target_bytes()));
  SHARDMATH_TRY(plan.run(host, memory));
  return TiledArray{{dims.begin(), dims.end()}, type, std::move(memory)};
}

// Run it from array.memory to a host buffer of target_bytes().
inline sm::Result<sm::CopyPlan> plan_download(const TiledArray& array,
                                              const sm::BufferFormat& host_format) {
  const sm::Conversion widening{device_type(array.type), array.type};
  return sm::plan_copy(array.dims, widening, device_format(array.type), host_format);
}

}  // namespace tiled
