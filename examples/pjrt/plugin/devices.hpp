// SPDX-License-Identifier: Apache-2.0
// A client of eight devices in one process, each with one memory.
#pragma once

#include <array>
#include <cstddef>
#include <string>
#include <string_view>

#include "entries.hpp"
#include "memory.hpp"

struct PJRT_DeviceDescription {
  int id = 0;
  std::string name;
};

struct PJRT_Device {
  PJRT_DeviceDescription description;
  PJRT_Memory* memory = nullptr;
};

struct PJRT_Client {
  static constexpr std::size_t kDeviceCount = 8;

  PJRT_Client() {
    for (std::size_t i = 0; i < kDeviceCount; ++i) {
      devices[i] = &owned_devices[i];
      memories[i] = &owned_memories[i];
      *devices[i] = {{static_cast<int>(i), "tiled:" + std::to_string(i)}, memories[i]};
      owned_memories[i].device = devices[i];
    }
  }
  PJRT_Client(const PJRT_Client&) = delete;
  PJRT_Client& operator=(const PJRT_Client&) = delete;

  std::array<PJRT_Device, kDeviceCount> owned_devices;
  std::array<tiled::Memory, kDeviceCount> owned_memories;
  std::array<PJRT_Device*, kDeviceCount> devices{};
  std::array<PJRT_Memory*, kDeviceCount> memories{};
};

namespace tiled {

inline constexpr std::string_view kPlatform = "tiled";
inline constexpr std::string_view kVersion = "1";
inline constexpr std::string_view kMemoryKind = "device";

inline sm::Result<void> find_device(const PJRT_Client& client, int id, PJRT_Device*& found) {
  const auto index = static_cast<std::size_t>(id);
  if (index >= client.devices.size()) {
    return sm::Error(sm::ErrorCode::kInvalidArgument, "there is no device " + std::to_string(id));
  }
  found = client.devices[index];
  return {};
}

inline void add_client(PJRT_Api& api) {
  implement(api.PJRT_Client_Create, [](auto& args) { args.client = new PJRT_Client; });
  implement(api.PJRT_Client_Destroy, [](auto& args) { delete args.client; });
  implement(api.PJRT_Client_ProcessIndex, [](auto& args) { args.process_index = 0; });
  implement(api.PJRT_Client_PlatformName,
            [](auto& args) { lend(kPlatform, args.platform_name, args.platform_name_size); });
  implement(api.PJRT_Client_PlatformVersion,
            [](auto& args) { lend(kVersion, args.platform_version, args.platform_version_size); });
  implement(api.PJRT_Client_Devices,
            [](auto& args) { lend(args.client->devices, args.devices, args.num_devices); });
  implement(api.PJRT_Client_AddressableDevices, [](auto& args) {
    lend(args.client->devices, args.addressable_devices, args.num_addressable_devices);
  });
  implement(api.PJRT_Client_AddressableMemories, [](auto& args) {
    lend(args.client->memories, args.addressable_memories, args.num_addressable_memories);
  });
  implement(api.PJRT_Client_LookupDevice,
            [](auto& args) { return find_device(*args.client, args.id, args.device); });
  implement(api.PJRT_Client_LookupAddressableDevice, [](auto& args) {
    return find_device(*args.client, args.local_hardware_id, args.addressable_device);
  });
  refuse(api.PJRT_Client_TopologyDescription, "topologies");
  refuse(api.PJRT_Client_Compile, "compiling");
}

inline void add_devices(PJRT_Api& api) {
  implement(api.PJRT_Device_GetDescription,
            [](auto& args) { args.device_description = &args.device->description; });
  implement(api.PJRT_Device_IsAddressable, [](auto& args) { args.is_addressable = true; });
  implement(api.PJRT_Device_LocalHardwareId,
            [](auto& args) { args.local_hardware_id = args.device->description.id; });
  implement(api.PJRT_Device_DefaultMemory, [](auto& args) { args.memory = args.device->memory; });
  implement(api.PJRT_Device_AddressableMemories, [](auto& args) {
    args.memories = &args.device->memory;
    args.num_memories = 1;
  });
  refuse(api.PJRT_Device_MemoryStats, "memory statistics");
#if PJRT_API_MINOR >= 92
  implement(api.PJRT_Device_GetAttributes, [](auto& args) {
    args.attributes = nullptr;
    args.num_attributes = 0;
    args.device_attributes = nullptr;
    args.attributes_deleter = [](PJRT_Device_Attributes*) {};
  });
#endif

  implement(api.PJRT_DeviceDescription_Id,
            [](auto& args) { args.id = args.device_description->id; });
  implement(api.PJRT_DeviceDescription_ProcessIndex, [](auto& args) { args.process_index = 0; });
  implement(api.PJRT_DeviceDescription_Attributes, [](auto& args) { args.num_attributes = 0; });
  implement(api.PJRT_DeviceDescription_Kind,
            [](auto& args) { lend(kPlatform, args.device_kind, args.device_kind_size); });
  implement(api.PJRT_DeviceDescription_ToString, [](auto& args) {
    lend(args.device_description->name, args.to_string, args.to_string_size);
  });
  implement(api.PJRT_DeviceDescription_DebugString, [](auto& args) {
    lend(args.device_description->name, args.debug_string, args.debug_string_size);
  });
}

inline void add_memories(PJRT_Api& api) {
  implement(api.PJRT_Memory_Id,
            [](auto& args) { args.id = device_of(args.memory)->description.id; });
  implement(api.PJRT_Memory_Kind, [](auto& args) { lend(kMemoryKind, args.kind, args.kind_size); });
  implement(api.PJRT_Memory_Kind_Id, [](auto& args) { args.kind_id = 0; });
  implement(api.PJRT_Memory_ToString, [](auto& args) {
    lend(device_of(args.memory)->description.name, args.to_string, args.to_string_size);
  });
  implement(api.PJRT_Memory_DebugString, [](auto& args) {
    lend(device_of(args.memory)->description.name, args.debug_string, args.debug_string_size);
  });
  implement(api.PJRT_Memory_AddressableByDevices, [](auto& args) {
    args.devices = &Memory::of(args.memory).device;
    args.num_devices = 1;
  });
}

}  // namespace tiled
