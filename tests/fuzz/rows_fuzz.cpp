// SPDX-License-Identifier: Apache-2.0
// Rows by id on any layout, beside the reference.

#include <cstddef>
#include <cstdint>
#include <string>

#include "kit_case.hpp"
#include "support/row_checks.hpp"

namespace rows_fuzz {
namespace {

shardmath::Result<void> check_rows(shardmath::testing::Choices& choices) {
  const std::string fault = test::RowCase(choices).find_fault();
  if (fault.empty()) return {};
  return shardmath::Error(shardmath::ErrorCode::kInvalidArgument, fault);
}

}  // namespace
}  // namespace rows_fuzz

extern "C" int LLVMFuzzerTestOneInput(const std::uint8_t* data, std::size_t size) {
  return fuzz::run_case(rows_fuzz::check_rows, {data, size});
}
