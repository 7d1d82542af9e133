// Built with -O2 -ffast-math, which on most systems also turns flush-to-zero on at start-up.

#include <cstdlib>
#include <iostream>
#include <string>

#include "comparison.hpp"

int main() {
  int status = EXIT_SUCCESS;
  for (const convert_test::Pair pair : convert_test::built_in_pairs()) {
    const std::string fault = convert_test::first_fault(pair);
    if (fault.empty()) continue;
    std::cout << fault << '\n';
    status = EXIT_FAILURE;
  }
  return status;
}
