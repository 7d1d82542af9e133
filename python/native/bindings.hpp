// SPDX-License-Identifier: Apache-2.0
// The parts of the module. Each is defined in the file of its name.
#pragma once

#include "values.hpp"

namespace native {

void bind_copies(nb::module_& module);
void bind_layouts(nb::module_& module);
void bind_transfers(nb::module_& module);

}  // namespace native
