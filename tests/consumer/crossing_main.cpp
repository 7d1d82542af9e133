// SPDX-License-Identifier: Apache-2.0
#include <shardmath/plans.hpp>
#include <string>

bool gather_in_extension(const shardmath::Layout& layout, const shardmath::GatherPlan& plan,
                         shardmath::Bytes host);

int main() {
  const auto layout =
      shardmath::layout_from_boxes({2, 2}, {{0, {{0, 0}, {2, 1}}}, {1, {{0, 1}, {2, 1}}}}).value();
  const auto plan = shardmath::plan_gather(layout, shardmath::DType::kU8).value();
  std::string host = "----";
  return gather_in_extension(layout, plan, host) && host == "abcd" ? 0 : 1;
}
