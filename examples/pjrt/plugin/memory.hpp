// SPDX-License-Identifier: Apache-2.0
// The one memory of a device.
#pragma once

#include <map>
#include <memory>
#include <mutex>

#include "errors.hpp"

#ifndef TILED_HANDLES_HAVE_TABLES
struct PJRT_Memory {};
#endif

namespace tiled {

class Memory : public PJRT_Memory {
 public:
  Memory() : PJRT_Memory{} {
#ifdef TILED_HANDLES_HAVE_TABLES
    static constexpr PJRT_Memory_FunctionTable kFunctions = {
        PJRT_Memory_FunctionTable_STRUCT_SIZE, /*extension_start=*/nullptr, PJRT_Memory_STRUCT_SIZE,
        find_user_data, keep_user_data};
    vtable = &kFunctions;
#endif
  }

  static Memory& of(PJRT_Memory* handle) { return *static_cast<Memory*>(handle); }

  PJRT_Device* device = nullptr;

 private:
  // A caller attaches objects of its own to a memory, by key. They are destroyed with it.
  static void keep_user_data(PJRT_Memory* handle, const void* key, void* data,
                             void (*destroy)(void*)) {
    Memory& memory = of(handle);
    const std::lock_guard<std::mutex> lock(memory.mutex_);
    memory.user_data_[key] = std::shared_ptr<void>(
        data, destroy != nullptr ? destroy : +[](void*) {});
  }

  static void* find_user_data(PJRT_Memory* handle, const void* key) {
    Memory& memory = of(handle);
    const std::lock_guard<std::mutex> lock(memory.mutex_);
    const auto found = memory.user_data_.find(key);
    return found == memory.user_data_.end() ? nullptr : found->second.get();
  }

  std::mutex mutex_;
  std::map<const void*, std::shared_ptr<void>> user_data_;
};

inline PJRT_Device* device_of(PJRT_Memory* memory) { return Memory::of(memory).device; }

}  // namespace tiled
