// SPDX-License-Identifier: Apache-2.0
// Every copy ends before its call returns, so every event is ready from the start.
#pragma once

#include "entries.hpp"

struct PJRT_Event {};

namespace tiled {

inline void add_events(PJRT_Api& api) {
  implement(api.PJRT_Event_Destroy, [](auto& args) { delete args.event; });
  implement(api.PJRT_Event_IsReady, [](auto& args) { args.is_ready = true; });
  implement(api.PJRT_Event_Error, [](auto&) {});
  implement(api.PJRT_Event_Await, [](auto&) {});
  implement(api.PJRT_Event_OnReady, [](auto& args) { args.callback(nullptr, args.user_arg); });
}

}  // namespace tiled
