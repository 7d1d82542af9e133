// SPDX-License-Identifier: Apache-2.0
// PJRT's buffers, as tiled arrays.
#pragma once

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <string>
#include <utility>
#include <vector>

#include "devices.hpp"
#include "events.hpp"
#include "tiled_array.hpp"

struct PJRT_Buffer {
  tiled::TiledArray array;
  PJRT_Buffer_Type type;
  PJRT_Device* device;
  bool is_deleted = false;
};

namespace tiled {

inline sm::Result<sm::DType> dtype_of(PJRT_Buffer_Type type) {
  // clang-format off
  switch (type) {
    case PJRT_Buffer_Type_PRED:     return sm::DType::kBool;
    case PJRT_Buffer_Type_S4:       return sm::DType::kS4;
    case PJRT_Buffer_Type_S8:       return sm::DType::kS8;
    case PJRT_Buffer_Type_S16:      return sm::DType::kS16;
    case PJRT_Buffer_Type_S32:      return sm::DType::kS32;
    case PJRT_Buffer_Type_S64:      return sm::DType::kS64;
    case PJRT_Buffer_Type_U4:       return sm::DType::kU4;
    case PJRT_Buffer_Type_U8:       return sm::DType::kU8;
    case PJRT_Buffer_Type_U16:      return sm::DType::kU16;
    case PJRT_Buffer_Type_U32:      return sm::DType::kU32;
    case PJRT_Buffer_Type_U64:      return sm::DType::kU64;
    case PJRT_Buffer_Type_F8E4M3FN: return sm::DType::kF8E4M3FN;
    case PJRT_Buffer_Type_F8E5M2:   return sm::DType::kF8E5M2;
    case PJRT_Buffer_Type_BF16:     return sm::DType::kBF16;
    case PJRT_Buffer_Type_F16:      return sm::DType::kF16;
    case PJRT_Buffer_Type_F32:      return sm::DType::kF32;
    case PJRT_Buffer_Type_F64:      return sm::DType::kF64;
    default: return unsupported("the element type " + std::to_string(type));
  }
  // clang-format on
}

// On the host, PJRT gives each 4-bit element a byte to itself.
inline sm::BufferFormat host_format(sm::DType type) {
  sm::BufferFormat format;
  format.one_element_per_byte = sm::element_of(type).is_packed();
  return format;
}

inline sm::Result<void> check_alive(const PJRT_Buffer& buffer) {
  if (!buffer.is_deleted) return {};
  return sm::Error(sm::ErrorCode::kInvalidArgument, "the buffer was deleted");
}

// JAX calls this once for each shard, with a strided view of the whole host array.
inline sm::Result<void> from_host(PJRT_Client_BufferFromHostBuffer_Args& args) {
  if (args.device_layout != nullptr) return unsupported("a choice of device layout");
  SHARDMATH_ASSIGN_OR_RETURN(const sm::DType type, dtype_of(args.type));
  sm::BufferFormat format = host_format(type);
  format.byte_strides.assign(args.byte_strides, args.byte_strides + args.num_byte_strides);

  SHARDMATH_ASSIGN_OR_RETURN(TiledArray array,
                             upload({args.dims, args.num_dims}, type, args.data, format));
  PJRT_Device* const device = args.memory != nullptr ? device_of(args.memory) : args.device;
  args.buffer = new PJRT_Buffer{std::move(array), args.type, device};
  args.done_with_host_buffer = new PJRT_Event;
  return {};
}

inline sm::Result<void> to_host(PJRT_Buffer_ToHostBuffer_Args& args) {
  SHARDMATH_TRY(check_alive(*args.src));
  const TiledArray& array = args.src->array;
  sm::BufferFormat format = host_format(array.type);
  if (const PJRT_Buffer_MemoryLayout* layout = args.host_layout) {
    // PJRT spells a dense layout as a tiled one with no tiles.
    if (layout->type != PJRT_Buffer_MemoryLayout_Type_Tiled || layout->tiled.num_tiles != 0) {
      return unsupported("a host layout with strides or tiles");
    }
    const std::int64_t* const order = layout->tiled.minor_to_major;
    format.minor_to_major.assign(order, order + layout->tiled.minor_to_major_size);
  }

  SHARDMATH_ASSIGN_OR_RETURN(const sm::CopyPlan plan, plan_download(array, format));
  const auto size_bytes = static_cast<std::size_t>(plan.target_bytes());
  if (args.dst == nullptr) {
    args.dst_size = size_bytes;
  } else {
    // PJRT's caller may offer more room than the array takes. A plan refuses any other size.
    const sm::Bytes host{args.dst, std::min(args.dst_size, size_bytes)};
    SHARDMATH_TRY(plan.run(array.memory, host));
  }
  args.event = new PJRT_Event;
  return {};
}

// All the devices have one format, so the bytes move as they are.
inline sm::Result<void> to_memory(PJRT_Buffer_CopyToMemory_Args& args) {
  SHARDMATH_TRY(check_alive(*args.buffer));
  args.dst_buffer =
      new PJRT_Buffer{args.buffer->array, args.buffer->type, device_of(args.dst_memory)};
  return {};
}

inline void add_buffers(PJRT_Api& api) {
  implement(api.PJRT_Client_BufferFromHostBuffer, [](auto& args) { return from_host(args); });
  implement(api.PJRT_Buffer_ToHostBuffer, [](auto& args) { return to_host(args); });
  implement(api.PJRT_Buffer_CopyToMemory, [](auto& args) { return to_memory(args); });

  implement(api.PJRT_Buffer_Destroy, [](auto& args) { delete args.buffer; });
  implement(api.PJRT_Buffer_Delete, [](auto& args) {
    args.buffer->array.memory = std::vector<std::byte>();
    args.buffer->is_deleted = true;
  });
  implement(api.PJRT_Buffer_IsDeleted,
            [](auto& args) { args.is_deleted = args.buffer->is_deleted; });
  implement(api.PJRT_Buffer_ReadyEvent, [](auto& args) { args.event = new PJRT_Event; });

  implement(api.PJRT_Buffer_ElementType, [](auto& args) { args.type = args.buffer->type; });
  implement(api.PJRT_Buffer_Dimensions,
            [](auto& args) { lend(args.buffer->array.dims, args.dims, args.num_dims); });
  implement(api.PJRT_Buffer_DynamicDimensionIndices, [](auto& args) { args.num_dynamic_dims = 0; });
  implement(api.PJRT_Buffer_Device, [](auto& args) { args.device = args.buffer->device; });
  implement(api.PJRT_Buffer_Memory, [](auto& args) { args.memory = args.buffer->device->memory; });
  // A caller may read a buffer that is on the CPU in place, and this one is tiled.
  implement(api.PJRT_Buffer_IsOnCpu, [](auto& args) { args.is_on_cpu = false; });
  implement(api.PJRT_Buffer_OnDeviceSizeInBytes,
            [](auto& args) { args.on_device_size_in_bytes = args.buffer->array.memory.size(); });
  implement(api.PJRT_Buffer_UnsafePointer, [](auto& args) {
    args.buffer_pointer = reinterpret_cast<std::uintptr_t>(args.buffer->array.memory.data());
  });
  refuse(api.PJRT_Buffer_IncreaseExternalReferenceCount, "sharing a buffer's memory");
}

}  // namespace tiled
