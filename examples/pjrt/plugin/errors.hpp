// SPDX-License-Identifier: Apache-2.0
// PJRT's errors.
#pragma once

#include <pjrt_c_api.h>

#include <cstddef>
#include <string>
#include <utility>

// Newer headers define a handle as a table of functions, which a caller may use in place of the
// entries. Older ones leave it to the plugin.
#if PJRT_API_MINOR >= 114
#define TILED_HANDLES_HAVE_TABLES
#else
struct PJRT_Error {};
#endif

namespace tiled {

struct Error : PJRT_Error {
  PJRT_Error_Code code;
  std::string message;
};

inline void destroy_error(PJRT_Error* error) { delete static_cast<Error*>(error); }

inline void lend_message(const PJRT_Error* error, const char** text, std::size_t* size) {
  const std::string& message = static_cast<const Error*>(error)->message;
  *text = message.data();
  *size = message.size();
}

inline PJRT_Error_Code code_of(const PJRT_Error* error) {
  return static_cast<const Error*>(error)->code;
}

inline PJRT_Error* make_error(PJRT_Error_Code code, std::string message) {
  auto* const error = new Error{{}, code, std::move(message)};
#ifdef TILED_HANDLES_HAVE_TABLES
  static constexpr PJRT_Error_FunctionTable kFunctions = {
      PJRT_Error_FunctionTable_STRUCT_SIZE,
      PJRT_Error_STRUCT_SIZE,
      /*extension_start=*/nullptr,
      destroy_error,
      lend_message,
      code_of,
      /*for_each_payload=*/[](const PJRT_Error*, PJRT_Error_PayloadVisitor, void*) {}};
  error->vtable = &kFunctions;
#endif
  return error;
}

inline void add_errors(PJRT_Api& api) {
  api.PJRT_Error_Destroy = [](auto* args) { destroy_error(args->error); };
  api.PJRT_Error_Message = [](auto* args) {
    lend_message(args->error, &args->message, &args->message_size);
  };
  api.PJRT_Error_GetCode = [](auto* args) -> PJRT_Error* {
    args->code = code_of(args->error);
    return nullptr;
  };
#if PJRT_API_MINOR >= 99
  api.PJRT_Error_ForEachPayload = [](auto*) -> PJRT_Error* { return nullptr; };
#endif
}

}  // namespace tiled
