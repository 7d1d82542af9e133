// SPDX-License-Identifier: Apache-2.0
// A client of a PJRT plugin. Errors are thrown: a run turns what its callbacks throw into an Error.
#pragma once

#include <dlfcn.h>
#include <pjrt_c_api.h>

#include <cstddef>
#include <cstdint>
#include <functional>
#include <memory>
#include <stdexcept>
#include <string>
#include <string_view>

// Declares the zeroed arguments of an entry.
#define PJRT_ARGS(entry, name) \
  entry##_Args name{};         \
  (name).struct_size = entry##_Args_STRUCT_SIZE

namespace pjrt {

template <class Object>
using Owned = std::unique_ptr<Object, std::function<void(Object*)>>;

class Client {
 public:
  // `device_count` is an option of XLA's CPU plugin.
  Client(const char* plugin_path, std::int64_t device_count) : api_(load(plugin_path)) {
    PJRT_ARGS(PJRT_Plugin_Initialize, initialize);
    call(&PJRT_Api::PJRT_Plugin_Initialize, initialize);

    constexpr std::string_view kName = "cpu_device_count";
    PJRT_NamedValue option{};
    option.struct_size = PJRT_NamedValue_STRUCT_SIZE;
    option.name = kName.data();
    option.name_size = kName.size();
    option.type = PJRT_NamedValue_kInt64;
    option.int64_value = device_count;
    option.value_size = 1;
    PJRT_ARGS(PJRT_Client_Create, create);
    create.create_options = &option;
    create.num_options = 1;
    call(&PJRT_Api::PJRT_Client_Create, create);
    client_ = own(create.client, api_->PJRT_Client_Destroy);
  }

  PJRT_Client* get() const { return client_.get(); }

  template <class Args>
  void call(PJRT_Error* (*PJRT_Api::*entry)(Args*), Args& args) const {
    const Owned<PJRT_Error> error = own((api_->*entry)(&args), api_->PJRT_Error_Destroy);
    if (!error) return;
    PJRT_ARGS(PJRT_Error_Message, text);
    text.error = error.get();
    api_->PJRT_Error_Message(&text);
    throw std::runtime_error(std::string(text.message, text.message_size));
  }

  Owned<PJRT_Event> own(PJRT_Event* event) const { return own(event, api_->PJRT_Event_Destroy); }
  Owned<PJRT_Buffer> own(PJRT_Buffer* buffer) const {
    return own(buffer, api_->PJRT_Buffer_Destroy);
  }
  Owned<PJRT_AsyncHostToDeviceTransferManager> own(
      PJRT_AsyncHostToDeviceTransferManager* manager) const {
    return own(manager, api_->PJRT_AsyncHostToDeviceTransferManager_Destroy);
  }

  // Also destroys the event.
  void await(PJRT_Event* event) const {
    const Owned<PJRT_Event> owned = own(event);
    PJRT_ARGS(PJRT_Event_Await, args);
    args.event = event;
    call(&PJRT_Api::PJRT_Event_Await, args);
  }

  PJRT_Memory* memory_of(std::int64_t device_id) const {
    PJRT_ARGS(PJRT_Client_LookupDevice, lookup);
    lookup.client = get();
    lookup.id = static_cast<int>(device_id);
    call(&PJRT_Api::PJRT_Client_LookupDevice, lookup);
    PJRT_ARGS(PJRT_Device_DefaultMemory, args);
    args.device = lookup.device;
    call(&PJRT_Api::PJRT_Device_DefaultMemory, args);
    return args.memory;
  }

 private:
  // A plugin is never unloaded.
  static const PJRT_Api* load(const char* path) {
    void* const library = dlopen(path, RTLD_NOW | RTLD_LOCAL);
    void* const entry = library != nullptr ? dlsym(library, "GetPjrtApi") : nullptr;
    if (entry == nullptr) throw std::runtime_error(dlerror());
    return reinterpret_cast<const PJRT_Api* (*)()>(entry)();
  }

  // The arguments of every Destroy entry are a size, an extension and the object.
  template <class Object, class Returned, class Args>
  static Owned<Object> own(Object* object, Returned (*destroy)(Args*)) {
    return {object, [destroy](Object* doomed) {
              Args args{sizeof(Args), nullptr, doomed};
              destroy(&args);
            }};
  }

  const PJRT_Api* api_;
  Owned<PJRT_Client> client_;
};

}  // namespace pjrt
