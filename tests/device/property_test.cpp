// SPDX-License-Identifier: Apache-2.0
// Random plans through random backends must leave the bytes that the naive reference leaves.
#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <vector>

#include "device/fixture.hpp"
#include "shardmath/detail/support/index_math.hpp"
#include "shardmath/detail/testing/reference_parts.hpp"
#include "support/property.hpp"
#include "support/random_backend.hpp"

namespace {

namespace kit = sm::testing;
using kit::FakeDevice;
using test::Random;

// They do if gathering any one piece on top of a gather of them all changes nothing.
bool replicas_agree(const sm::Layout& layout, sm::Element element, const sm::ShardFormats& formats,
                    const std::vector<sm::Bytes>& shards) {
  namespace naive = sm::detail::naive;
  sm::GatherOptions options;
  options.shards = formats;
  std::vector<std::byte> all(sm::testing::reference_host_bytes(layout, element));
  sm::testing::reference_gather(layout, element, shards, all, options);
  const sm::BoxView whole = sm::detail::whole_box(layout.shape());
  for (std::size_t i = 0; i < shards.size(); ++i) {
    naive::Holding holding = naive::holding_of_shard(layout.shards()[i], element, formats, i);
    for (std::size_t k = 0; k < layout.shards()[i].piece_count(); ++k) {
      holding.pieces = {layout.shards()[i].piece(k)};
      naive::Move move(element, whole, sm::Padding::zero(), {}, {});
      move.read(holding, shards[i]);
      std::vector<std::byte> again = all;
      move.write(naive::holding_of_box(whole, element, {}), again, /*fills_holes=*/false);
      if (again != all) return false;
    }
  }
  return true;
}

sm::testing::RandomOptions small_layouts() {
  sm::testing::RandomOptions options = test::all_layout_kinds();
  options.max_elements = 600;
  return options;
}

}  // namespace

TEST_CASE("any batch of plans through any backend equals the reference, and changes no other bit") {
  test::must_hold(1500, [](kit::Choices& choices) {
    return test::batch_matches_reference(choices, small_layouts(), test::run_through_callbacks);
  });
}

TEST_CASE("a reshard with every feature at once goes through any backend") {
  test::must_hold(2000, [](kit::Choices& choices) {
    kit::RandomOptions bounds;
    bounds.max_elements = 2000;
    return test::combined_reshard_matches_reference(
        choices, bounds, [&](const test::PlanRun& tensor) {
          test::BatchRun batch;
          batch.add(tensor);
          return test::run_through_callbacks(choices, batch);
        });
  });
}

TEST_CASE("a scatter that owns all of its dense shards never needs to read them back") {
  test::must_hold(150, [](kit::Choices& choices) {
    const sm::Layout layout = kit::random_layout(choices, small_layouts());
    const sm::Element element = sm::Element::bits(choices.pick({4, 2, 1, 8}));
    sm::ScatterOptions options;
    options.shards = kit::random_shard_formats(choices, layout, element);
    for (sm::BufferFormat& format : options.shards.formats) format.byte_strides.clear();
    sm::DeviceOptions device_options = test::with_requests_of(choices.pick({0, 1, 7}));
    device_options.writes = static_cast<sm::RequestKind>(choices.index(3));
    Random random = test::buffer_randomness(choices);
    return test::compare_scatter(layout, element, random, options, {}, {}, [&](const auto& run) {
      FakeDevice device(run.targets, {device_options.writes, 0, {}, false});
      return sm::plan_batch({run.plan})->run(run.sources, device.writer(), device_options);
    });
  });
}

TEST_CASE("every streamed kernel copies to and from staging") {
  const std::int64_t run_bytes = GENERATE(4, 16, 36, 64, 1000);
  for (const sm::CopyOptions& copy : test::all_copy_options()) {
    sm::HostOptions options;
    options.copy = copy;
    const sm::Layout layout = test::grid(1, 4, {6000 / run_bytes + 1, 4 * run_bytes});
    for (const test::DeviceCase& tensor : test::both_ways(layout, test::kByte, options)) {
      FakeDevice device(tensor.shards());
      tensor.run_and_verify(device);
    }
  }
}

TEST_CASE("the check of replicas finds any one wrong bit, in memory and through callbacks") {
  test::for_each_seed(200, [](std::uint64_t seed) {
    kit::Choices choices(seed);
    Random random(seed);
    const sm::Layout layout = kit::random_layout(choices, small_layouts());
    const sm::ElementOrConversion types = kit::random_types(choices);
    const sm::Element element = types.source_element();
    sm::GatherOptions options;
    options.shards = kit::random_shard_formats(choices, layout, element);
    options.host = kit::random_format(choices, layout.shape(), types.target_element(), "the host");
    options.spread_over_replicas = random.one_in(2);
    options.check_replicas = true;
    const sm::GatherPlan plan = test::gather_plan(layout, types, options).value();

    // The replicas agree on the data, and on nothing else.
    const test::PlanBuffers buffers(layout, types, options, random);
    const sm::Bytes host = buffers.host.bytes();
    buffers.hold_random_tensor(layout, types, options.shards, random);
    test::BatchRun batch;
    batch.add({plan, types, {}, buffers.shard_bytes, {&host, 1}});
    const auto check_both_ways = [&](bool agree) {
      for (const sm::Result<void>& result :
           {plan.run(buffers.shard_bytes, host),
            test::RandomBackend(choices, batch, true, false).run_until_accepted()}) {
        INFO(choices.description());
        agree ? result.value() : test::must_fail(result, sm::ErrorCode::kReplicaMismatch);
      }
    };
    check_both_ways(true);

    const sm::Bytes victim = random.pick(buffers.shard_bytes);
    if (victim.size() == 0) return;
    const std::int64_t bit = random.between(0, static_cast<std::int64_t>(victim.size()) * 8 - 1);
    victim.data()[bit / 8] ^= std::byte{1} << bit % 8;
    check_both_ways(replicas_agree(layout, element, options.shards, buffers.shard_bytes));
  });
}

TEST_CASE("the check of paged replicas looks at the request's pages, and at no others") {
  test::must_hold(150, [](kit::Choices& choices) {
    const kit::PagedTensor paged = kit::random_paged_tensor(choices, small_layouts());
    const sm::Layout layout =
        kit::random_pageable_layout(choices, paged.shape, paged.dim, small_layouts());
    const sm::ElementOrConversion types = kit::random_types(choices);
    sm::GatherOptions options{
        test::paged_host_options(choices, paged, layout, types, test::Direction::kGather)};
    options.check_replicas = options.allow_missing = true;
    const kit::ReferencePages pages = kit::random_request(choices, paged);
    const sm::GatherPlan plan = test::gather_plan(layout, types, options, pages).value();
    Random random = test::buffer_randomness(choices);
    const test::PlanBuffers buffers(layout, types, options, random);
    buffers.hold_random_tensor(layout, types, options.shards, random, pages);
    const sm::Bytes host = buffers.host.bytes();
    test::BatchRun batch;
    batch.add({plan, types, {}, buffers.shard_bytes, {&host, 1}});
    sm::Result<void> in_memory = plan.run(buffers.shard_bytes, host);
    if (!in_memory.ok()) return in_memory;
    return test::RandomBackend(choices, batch, true, false).run_until_accepted();
  });
}
