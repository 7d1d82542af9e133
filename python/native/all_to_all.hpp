// SPDX-License-Identifier: Apache-2.0
// One rank's part of an all-to-all, for shardmath.distributed.
#pragma once

#include "values.hpp"

namespace native {

inline void bind_all_to_all(nb::module_& module) { module.def_submodule("all_to_all"); }

}  // namespace native
