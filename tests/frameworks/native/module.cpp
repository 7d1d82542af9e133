// SPDX-License-Identifier: Apache-2.0
// The parts of the C++ library that the live checks compare and the Python package leaves out. The
// types are given in ../native_checks.pyi.
#include "convert.hpp"
#include "notations.hpp"
#include "paged.hpp"
#include "row_router.hpp"
#include "sharding_util.hpp"
#include "wire_order.hpp"

NB_MODULE(native_checks, module) {
  nb::module_::import_("shardmath");  // which binds Layout and translates the library's errors
  checks::bind_xla_notations(module);
  checks::bind_torch_notations(module);
  checks::bind_row_router(module);
  checks::bind_wire_order(module);
  checks::bind_paged(module);
  checks::bind_sharding_util(module);
}
