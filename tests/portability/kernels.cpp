// SPDX-License-Identifier: Apache-2.0
// Prints the kernels that copies and conversions get on this processor.
#include <cstdio>
#include <shardmath/detail/kernels/move/select_kernels.hpp>
#include <shardmath/options.hpp>

namespace sm = shardmath;

namespace {

sm::detail::ConvertFunction f16_kernel(sm::InstructionSet set) {
  return sm::detail::ConversionAccess::find_converter({sm::DType::kF32, sm::DType::kF16}, set)
      ->convert;
}

}  // namespace

int main() {
  const sm::InstructionSet set =
      sm::detail::select_kernels(sm::InstructionSet::kBest)->instruction_set;
  const bool converts_portably = f16_kernel(set) == f16_kernel(sm::InstructionSet::kPortable);
  std::printf("%s %s\n", to_string(set), converts_portably ? "portable" : to_string(set));
  return 0;
}
