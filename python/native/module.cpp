// SPDX-License-Identifier: Apache-2.0
// The module shardmath._native. Its contracts are in _native.pyi.
#include <exception>

#include "all_to_all.hpp"
#include "bindings.hpp"

namespace native {
namespace {

void translate_error(const std::exception_ptr& thrown, void* /*payload*/) {
  try {
    std::rethrow_exception(thrown);
  } catch (const sm::Exception& error) {
    // A message may quote bytes of the input that are not UTF-8.
    const nb::object message = nb::bytes(error.what()).attr("decode")("utf-8", "replace");
    const nb::object type = nb::module_::import_("shardmath._error").attr("Error");
    PyErr_SetObject(type.ptr(), type(message, to_string(error.code())).ptr());
  }
}

}  // namespace
}  // namespace native

NB_MODULE(_native, module) {
  // A framework may still hold a layout when the interpreter exits.
  nb::set_leak_warnings(false);
  nb::register_exception_translator(native::translate_error);
  native::bind_layouts(module);
  native::bind_copies(module);
  native::bind_transfers(module);
  native::bind_all_to_all(module);
}
