// SPDX-License-Identifier: Apache-2.0
// Built with -O2 -ffast-math, and run with traps on: an optimiser may do integer work with
// floating-point instructions.

#include <cstdlib>
#include <iostream>
#include <string>

#include "comparison.hpp"
#include "float_mode.hpp"

int main() {
  const convert_test::HostileFloatMode mode(FE_DOWNWARD);
  int status = EXIT_SUCCESS;
  for (const convert_test::Pair pair : convert_test::built_in_pairs()) {
    const std::string fault = convert_test::first_fault(pair);
    if (fault.empty()) continue;
    std::cout << fault << '\n';
    status = EXIT_FAILURE;
  }
  return status;
}
