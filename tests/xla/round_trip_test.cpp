// SPDX-License-Identifier: Apache-2.0
// Layouts from each notation scatter and gather as the naive reference does.

#include "shardmath/testing.hpp"
#include "support/plan_checks.hpp"
#include "xla/support.hpp"

namespace xla_test {
namespace {

using sm::testing::Choices;

template <class LayOut>
void check_notation(LayOut lay_out) {
  test::for_each_seed(60, [&](std::uint64_t seed) {
    Choices choices(seed);
    sm::Dims shape;
    for (std::size_t rank = choices.index(4); shape.size() < rank;) {
      shape.push_back(choices.integer(0, 11));
    }
    const sm::Layout layout = lay_out(choices, shape).value();
    INFO(choices.description() << "shape " << sm::to_string(shape));
    sm::testing::check_invariants(layout).value();
    test::Random random(seed);
    test::check_both_ways(layout, sm::Element::bytes(choices.pick({1, 2, 4, 3})), random);
  });
}

const std::int64_t kDeviceCount = sm::testing::RandomOptions{}.max_shards;

TEST_CASE("layouts from HLO text scatter and gather") {
  check_notation([](Choices& choices, sm::DimsView shape) {
    const std::string text = to_string(random_hlo_sharding(choices, shape.size()));
    return make_layout(hlo(text), shape, kDeviceCount);
  });
}

TEST_CASE("layouts from OpSharding bytes scatter and gather") {
  check_notation([](Choices& choices, sm::DimsView shape) {
    const std::string bytes = to_op_sharding(random_hlo_sharding(choices, shape.size()));
    return make_layout(sm::parse_op_sharding(bytes).value(), shape, kDeviceCount);
  });
}

TEST_CASE("layouts from a mesh and a spec scatter and gather") {
  check_notation([](Choices& choices, sm::DimsView shape) {
    return make_layout(random_named_sharding(choices, shape.size()), shape);
  });
}

TEST_CASE("layouts from Shardy text scatter and gather") {
  check_notation([](Choices& choices, sm::DimsView shape) {
    return make_layout(sm::parse_shardy_sharding(random_shardy_text(choices, shape.size())).value(),
                       shape);
  });
}

TEST_CASE("layouts from unpadded CPU shards have the right shape, and scatter and gather") {
  check_notation([](Choices& choices, sm::DimsView shape) {
    const sm::Sharding sharding = random_hlo_sharding(choices, shape.size());
    const sm::Layout padded = make_layout(sharding, shape, kDeviceCount).value();
    std::vector<Integers> shapes;
    for (const sm::Shard& shard : padded.shards()) {
      shapes.emplace_back(shard.box.extent.begin(), shard.box.extent.end());
    }
    sm::CpuShardOptions options;
    options.padded = false;
    if (sharding.kind() == Kind::kUnknown) options.global_shape = shapes[0];
    auto layout = layout_from_cpu_shards(sharding, shapes, kDeviceCount, options);
    CHECK(sm::to_string(layout.value().shape()) == sm::to_string(shape));
    return layout;
  });
}

TEST_CASE("partial sums and manual values are not gathered") {
  const sm::Element element = sm::Element::bytes(4);
  must_fail(plan_gather(hlo_layout("{unreduced}", {4}, 2), element), Code::kUnsupported, {"sum"});
  must_fail(plan_gather(hlo_layout("{manual}", {4}, 2), element), Code::kUnsupported, {"manual"});
}

}  // namespace
}  // namespace xla_test
