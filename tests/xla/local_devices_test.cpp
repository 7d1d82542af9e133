// SPDX-License-Identifier: Apache-2.0
// A backend's own devices: on_devices, local_devices, and the calls that need no whole layout.

#include <algorithm>
#include <optional>

#include "shardmath/plans.hpp"
#include "shardmath/testing.hpp"
#include "shardmath/torch.hpp"
#include "support/property.hpp"
#include "xla/support.hpp"

namespace xla_test {
namespace {

namespace kit = sm::testing;
using Positions = std::vector<std::size_t>;

sm::HloLayoutOptions only(const Integers& devices) { return {devices}; }

sm::HloLayoutOptions short_grid() { return {std::nullopt, /*allow_short_grid=*/true}; }

// Some of the layout's devices, in any order.
Integers draw_devices(kit::Choices& choices, const sm::Layout& layout) {
  Integers all;
  for (const sm::Shard& shard : layout.shards()) {
    if (std::count(all.begin(), all.end(), shard.device) == 0) all.push_back(shard.device);
  }
  const auto count = static_cast<std::int64_t>(all.size());
  Integers devices;
  for (const std::int64_t i : choices.distinct(choices.integer(0, count), count)) {
    devices.push_back(all[static_cast<std::size_t>(i)]);
  }
  return devices;
}

TEST_CASE("on_devices keeps the given order and the replica numbers") {
  const sm::Layout all = hlo_layout("{devices=[2,4]<=[8] last_tile_dim_replicate}", {5}, 8);
  const sm::Layout mine = all.on_devices({6, 1}).value();
  CHECK(holdings(mine) == "6/2 [3,5); 1/1 [0,3)");
  CHECK(holdings(mine.on_devices({1}).value()) == "1/1 [0,3)");
  CHECK(all.on_devices({0, 1, 2, 3, 4, 5, 6, 7}).value() == all);
  CHECK(all.on_devices({}).value().shards().empty());

  const std::vector<char> high = {4, 5, 0};
  const std::vector<char> low = {1, 2, 3};
  std::vector<char> host(5);
  const sm::Layout moved = mine.with_device_assignment({9, 8, 7, 6, 5, 4, 3}).value();
  plan_gather(moved, sm::Element::bytes(1)).value().run({high, low}, host).value();
  CHECK(host == std::vector<char>{1, 2, 3, 4, 5});
  must_fail(plan_gather(all.on_devices({6, 4}).value(), sm::Element::bytes(1)), Code::kGap,
            {"[0,3)"});

  must_fail(all.on_devices({6, 8}), Code::kInvalidArgument, {"device 8", "8 shards"});
  must_fail(all.on_devices({6, 6}), Code::kInvalidArgument, {"device 6 twice"});
  must_fail(all.on_devices({-1}), Code::kInvalidArgument, {"negative id -1"});
}

TEST_CASE("a device's shards are found whatever its rank") {
  const sm::Layout layout =
      sm::layout_from_boxes({3}, {{7, {{0}, {1}}}, {2, {{1}, {1}}}, {7, {{2}, {1}}}}).value();
  const std::vector<sm::Placement> ranks = {{2}, {7}, {0}};
  for (const sm::Layout& each : {layout, layout.with_placements(ranks).value()}) {
    CHECK(each.shards_on(7) == Positions{0, 2});
    CHECK(each.shards_on(2) == Positions{1});
    CHECK(each.shards_on(0).empty());
    CHECK(holdings(each.on_devices({2, 7}).value()) == "2/0 [1,2); 7/0 [0,1); 7/0 [2,3)");
  }
}

TEST_CASE("a joined layout's shards come device by device") {
  const sm::Layout cut = hlo_layout("{devices=[4]<=[4]}", {8}, 4);
  const sm::Layout copied = hlo_layout("{replicated}", {3}, 4);
  const sm::Layout mine = sm::concatenate({cut, copied}, 0)->on_devices({3, 1}).value();
  CHECK(holdings(mine) == "3/0 [6,8); 3/3 [8,11); 1/0 [2,4); 1/1 [8,11)");
  const sm::Layout joined_later =
      sm::concatenate({cut.on_devices({3, 1}).value(), copied.on_devices({1, 3}).value()}, 0)
          .value();
  CHECK(joined_later.on_devices({3, 1}).value() == mine);
}

TEST_CASE("some devices of a quantized table still compare their scales") {
  // Two rows of two bytes of codes and four of scale and bias. Devices 0 and 1 have the first row.
  const sm::Layout table = hlo_layout("{devices=[2,2]<=[4]}", {2, 2}, 4);
  const sm::Layout mine = sm::make_quantized_layout(table, 8)->on_devices({1, 0}).value();
  sm::GatherOptions options;
  options.allow_missing = true;
  const sm::GatherPlan plan = plan_gather(mine, sm::Element::bytes(1), options).value();
  const std::vector<char> left = {5, 6, 7, 8, 1};
  std::vector<char> right = {5, 6, 7, 8, 2};
  std::vector<char> host(12);
  plan.run({right, left}, host).value();
  CHECK(host == std::vector<char>{1, 2, 5, 6, 7, 8, 0, 0, 0, 0, 0, 0});
  right[0] = 9;
  must_fail(plan.run({right, left}, host), Code::kReplicaMismatch);
}

// The reference runs on the whole layout, so it owes nothing to on_devices.
sm::Result<void> local_plans_match_the_reference(kit::Choices& choices) {
  kit::RandomOptions kinds;
  kinds.allow_holes = kinds.allow_flat_ranges = kinds.allow_cut_overlaps = true;
  const sm::Layout all = kit::random_layout(choices, kinds);
  const Integers devices = draw_devices(choices, all);
  const sm::Element element = kit::random_element(choices);
  SHARDMATH_ASSIGN_OR_RETURN(const sm::Layout mine, all.on_devices(devices));

  Positions kept;
  for (const std::int64_t device : devices) {
    for (std::size_t i = 0; i < all.shards().size(); ++i) {
      if (all.shards()[i].device == device) kept.push_back(i);
    }
  }
  REQUIRE(mine.shards().size() == kept.size());
  kit::Buffers theirs = kit::random_shard_buffers(choices, all, element);
  kit::Buffers ours;
  for (std::size_t i = 0; i < kept.size(); ++i) {
    ours.push_back(theirs[kept[i]]);
    REQUIRE(mine.shards()[i].replica == all.shards()[kept[i]].replica);
    REQUIRE(mine.shards()[i].placement == all.shards()[kept[i]].placement);
  }

  // The buffers are noise, so reading another replica would show. Shards that share only some of
  // their pieces may have one number, and then their order decides.
  sm::GatherOptions options;
  options.allow_missing = true;
  options.preferred_replica = choices.integer(0, 2);
  sm::GatherOptions restricted = options;
  restricted.addressable_devices = devices;
  const std::vector<std::byte> tensor = choices.noise(kit::reference_host_bytes(all, element));
  const auto has_pieces = [](const sm::Shard& shard) { return shard.piece_count() > 1; };
  const auto is_shifted = [](const sm::Shard& shard) {
    return shard.data_shape() != shard.box.extent;
  };
  const auto compare_gathers = [&]() -> sm::Result<void> {
    std::vector<std::byte> expected = choices.noise(tensor.size());
    std::vector<std::byte> host = expected;
    kit::reference_gather(all, element, kit::views_of(theirs), expected, restricted);
    SHARDMATH_ASSIGN_OR_RETURN(const auto gather, plan_gather(mine, element, options));
    SHARDMATH_TRY(gather.run(kit::views_of(ours), host));
    return kit::check_same_bytes("the host", host, expected);
  };
  if (std::none_of(all.shards().begin(), all.shards().end(), [&](const sm::Shard& shard) {
        return has_pieces(shard) || is_shifted(shard);
      })) {
    SHARDMATH_TRY(compare_gathers());
  }

  kit::reference_scatter(all, element, tensor, kit::views_of(theirs));
  SHARDMATH_ASSIGN_OR_RETURN(const auto scatter, plan_scatter(mine, element));
  SHARDMATH_TRY(scatter.run(tensor, kit::views_of(ours)));
  for (std::size_t i = 0; i < kept.size(); ++i) {
    SHARDMATH_TRY(kit::check_same_bytes("a scattered shard", ours[i], theirs[kept[i]]));
  }
  SHARDMATH_TRY(compare_gathers());

  kit::Buffers resharded = kit::random_shard_buffers(choices, mine, element);
  SHARDMATH_ASSIGN_OR_RETURN(const auto reshard, plan_reshard(all, mine, element));
  SHARDMATH_TRY(reshard.run(kit::views_of(theirs), kit::views_of(resharded)));
  for (std::size_t i = 0; i < kept.size(); ++i) {
    SHARDMATH_TRY(kit::check_same_bytes("a resharded shard", resharded[i], theirs[kept[i]]));
  }
  return {};
}

TEST_CASE("plans for some devices of any layout do what the reference does for all") {
  test::must_hold(400, local_plans_match_the_reference);
}

TEST_CASE("local_devices give what on_devices does") {
  test::for_each_seed(500, [](std::uint64_t seed) {
    kit::Choices choices(seed);
    kit::RandomOptions kinds;
    kinds.allow_non_replicas = true;
    const sm::Dims shape = kit::random_shape(choices);
    const sm::Sharding sharding = kit::random_hlo_sharding(choices, shape.size(), kinds);
    const sm::Layout all = make_layout(sharding, shape, kinds.max_shards).value();
    const Integers devices = draw_devices(choices, all);
    const sm::Layout mine = all.on_devices(devices).value();
    INFO(choices.description());
    CHECK(make_layout(sharding, shape, kinds.max_shards, only(devices)).value() == mine);
    CHECK(make_layout(sharding, shape, only(devices)).value() == mine);
    CHECK(shard_shape(sharding, shape).value() == all.shards()[0].buffer_shape);
    if (sharding.device_count() > 0) CHECK(make_layout(sharding, shape).value() == all);
  });
}

TEST_CASE("local devices must be the sharding's") {
  const sm::Sharding sparse = hlo("{devices=[2]5,1}");
  for (const std::int64_t device : {0, 3, 6}) {
    must_fail(make_layout(sparse, {4}, 8, only({1, device})), Code::kInvalidArgument,
              {"local device " + std::to_string(device), "2 devices"});
  }
  must_fail(make_layout(sparse, {4}, 4, only({1})), Code::kInvalidArgument, {"names device 5"});
  must_fail(make_layout(sparse, {4}, only({1, 1})), Code::kInvalidArgument, {"device 1 twice"});
  must_fail(make_layout(sparse, {4}, only({-2})), Code::kInvalidArgument, {"negative id -2"});
  must_fail(make_layout(hlo("{replicated}"), {4}, 2, only({2})), Code::kInvalidArgument,
            {"local device 2"});
  must_fail(make_layout(hlo("{replicated}"), {4}), Code::kInvalidArgument,
            {"replicated", "device count"});
  must_fail(make_layout(hlo("{devices=[8388608]<=[8388608]}"), {4}), Code::kLimitExceeded);
  must_fail(shard_shape(hlo("{{replicated}}"), {4}), Code::kInvalidArgument, {"tuple"});
  must_fail(shard_shape(sparse, {-4}), Code::kInvalidArgument, {"-4"});
}

TEST_CASE("a grid of lower rank cuts the first dims, if that is asked for") {
  const sm::Sharding grid = hlo("{devices=[2,4]<=[8]}");
  must_fail(make_layout(grid, {8, 7, 4}, 8), Code::kInvalidArgument, {"allow_short_grid"});
  must_fail(shard_shape(grid, {8, 7, 4}), Code::kInvalidArgument, {"allow_short_grid"});
  must_fail(make_layout(grid, {8}, short_grid()), Code::kInvalidArgument, {"rank 2", "rank 1"});
  CHECK(make_layout(grid, {8, 7, 4}, short_grid()).value() ==
        hlo_layout("{devices=[2,4,1]<=[8]}", {8, 7, 4}, 8));
  CHECK(shard_shape(grid, {8, 7, 4}, short_grid()).value() == sm::Dims{4, 2, 4});
  CHECK(make_layout(hlo("{devices=[2,4]<=[8] last_tile_dim_replicate}"), {8, 7}, 8, short_grid())
            .value() == hlo_layout("{devices=[2,1,4]<=[8] last_tile_dim_replicate}", {8, 7}, 8));
}

TEST_CASE("the HLO sharding of a layout lays out as that layout") {
  test::for_each_seed(1000, [](std::uint64_t seed) {
    kit::Choices choices(seed);
    const sm::Dims shape = kit::random_shape(choices);
    const sm::Layout layout =
        make_layout(kit::random_hlo_sharding(choices, shape.size()), shape, 16).value();
    INFO(choices.description());
    CHECK(make_layout(to_hlo_sharding(layout).value(), shape, 16).value() == layout);
  });
}

TEST_CASE("an HLO sharding that is found for any layout gives each device its elements") {
  test::for_each_seed(1000, [](std::uint64_t seed) {
    kit::Choices choices(seed);
    const sm::Layout layout = kit::random_layout(choices);
    INFO(choices.description());
    const auto sharding = to_hlo_sharding(layout);
    if (!sharding.ok()) return must_fail(sharding, Code::kUnsupported, {"no HLO sharding"});
    const auto count = static_cast<std::int64_t>(layout.shards().size());
    const sm::Layout found =
        make_layout(*sharding, layout.shape(), sharding->device_count() > 0 ? 16 : count).value();
    REQUIRE(found.shards().size() == layout.shards().size());
    for (const sm::Shard& shard : layout.shards()) {
      const sm::BoxView box = found.shards()[found.shards_on(shard.device).at(0)].box;
      CHECK((box == shard.box || (box.empty() && shard.box.empty())));
    }
  });
}

TEST_CASE("a layout without an HLO sharding says why") {
  const auto of_boxes = [](const std::vector<sm::ShardSpec>& shards) {
    return to_hlo_sharding(sm::layout_from_boxes({4}, shards, {/*allow_gaps=*/true}).value());
  };
  const sm::Box left({0}, {2});
  const sm::Box right({2}, {2});
  const sm::Box whole({0}, {4});
  CHECK(to_string(of_boxes({{0, right}, {5, left}}).value()) == "{devices=[2]5,0}");
  CHECK(to_string(of_boxes({{1, whole}, {0, whole}}).value()) == "{replicated}");
  CHECK(to_string(of_boxes({{3, whole}}).value()) == "{maximal device=3}");
  must_fail(of_boxes({{0, whole}, {2, whole}}), Code::kUnsupported, {"leave out device 2"});
  must_fail(of_boxes({{0, left}, {0, right}}), Code::kUnsupported, {"device 0 twice"});
  must_fail(of_boxes({{0, left}}), Code::kUnsupported, {"do not cover dim 0"});
  must_fail(of_boxes({{0, {{0}, {3}}}, {1, {{3}, {1}}}}), Code::kUnsupported, {"[0,3)", "no tile"});
  must_fail(of_boxes({{0, left}, {1, left}, {2, right}}), Code::kUnsupported, {"3 shards"});
  must_fail(of_boxes({{0, left}, {1, left}, {2, left}, {3, right}}), Code::kUnsupported,
            {"3 shards hold [0,2)"});
  must_fail(to_hlo_sharding(hlo_layout("{unreduced}", {4}, 2)), Code::kUnsupported,
            {"partial_sums"});
  must_fail(to_hlo_sharding(sm::layout_from_flat_ranges({4}, {{0, {0, 4, 4}}}).value()),
            Code::kUnsupported, {"shard 0"});
}

}  // namespace
}  // namespace xla_test
