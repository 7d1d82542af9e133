// SPDX-License-Identifier: Apache-2.0
#include <cstdio>

const char* round_trip();

int main() {
  const char* const kernels = round_trip();
  std::puts(kernels != nullptr ? kernels : "the round trip failed");
  return kernels != nullptr ? 0 : 1;
}
