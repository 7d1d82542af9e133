// SPDX-License-Identifier: Apache-2.0
// Runs one of the kit's properties on a fuzzer's input.
#pragma once

#include <cstdio>
#include <cstdlib>

#include "shardmath/testing.hpp"

namespace fuzz {

// A wrong result prints the shrunken case and aborts.
inline int run_case(const shardmath::testing::Property& property, shardmath::ConstBytes input) {
  const auto failure =
      shardmath::testing::shrink(property, shardmath::testing::Choices::from_bytes(input));
  if (!failure) return 0;
  std::fputs(to_string(*failure).c_str(), stderr);
  std::abort();
}

}  // namespace fuzz
