// SPDX-License-Identifier: Apache-2.0
// Built twice and linked together: with exceptions, and as the other half without them. With no
// argument the program catches what value() throws. With one, value() must print and abort.
#include <shardmath/layout.hpp>
#include <string>

namespace sm = shardmath;

int read_without_exceptions(const sm::Result<int>& result, const sm::Result<void>& done);

#ifdef __cpp_exceptions

int main(int argument_count, char** /*arguments*/) {
  const sm::Error error(sm::ErrorCode::kGap, "no shard holds [4,6)");
  const sm::Result<int> result = error;
  const sm::Result<void> done = error;
  int caught = 0;
  for (const bool is_void : {false, true}) {
    try {
      if (argument_count > 1) return read_without_exceptions(result, done);
      is_void ? done.value() : static_cast<void>(result.value());
    } catch (const sm::Exception& thrown) {
      if (thrown.code() == error.code() && thrown.what() == error.message()) ++caught;
    }
  }
  return caught == 2 ? 0 : 1;
}

#else

int read_without_exceptions(const sm::Result<int>& result, const sm::Result<void>& done) {
  const int value = result.value();
  done.value();
  return value;
}

#endif
