#include <shardmath/layout.hpp>
#include <shardmath/plans.hpp>
#include <string>

bool gather_in_extension(const shardmath::Layout& layout, const shardmath::GatherPlan& plan,
                         shardmath::Bytes host);

int main() {
  const auto layout =
      shardmath::layout_from_boxes({2, 2}, {{0, {{0, 0}, {2, 1}}}, {1, {{0, 1}, {2, 1}}}});
  if (!layout.ok()) return 1;
  const auto plan = shardmath::plan_gather(*layout, shardmath::Element::bytes(1));
  std::string host = "----";
  return plan.ok() && gather_in_extension(*layout, *plan, host) && host == "abcd" ? 0 : 1;
}
