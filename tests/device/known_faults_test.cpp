// SPDX-License-Identifier: Apache-2.0
// Runs through callbacks that once lost data on valid input.

#include <cstdint>
#include <vector>

#include "device/fixture.hpp"

namespace device_faults {
namespace {

// The plan through callbacks, on both sides or for the targets alone, against the reference.
void check_through_callbacks(const sm::Layout& from, const sm::Layout& to, sm::Element element,
                             const sm::ReshardOptions& options, const sm::DeviceOptions& io,
                             const std::optional<sm::testing::ReferencePages>& pages = {}) {
  test::Random random(1);
  test::compare_reshard(from, to, element, random, options, pages, [&](const auto& run) {
    test::FakeDevice source(run.sources);
    test::FakeDevice target(run.targets);
    const sm::BatchPlan plan = sm::plan_batch({run.plan}).value();
    sm::Result<void> result = pages ? plan.run(run.sources, target.writer(), io)
                                    : plan.run(source.reader(), target.writer(), io);
    for (const test::FakeTransfer& transfer : source.transfers()) {
      const auto address = reinterpret_cast<std::uintptr_t>(transfer.host.data());
      CHECK(address % static_cast<std::uintptr_t>(io.alignment_bytes) == 0);
    }
    return result;
  }).value();
}

TEST_CASE("flat ranges are read for boxes that overlap") {
  const auto check = [](const sm::Dims& shape, std::int64_t cut,
                        const std::vector<sm::ShardSpec>& boxes, const sm::DeviceOptions& io) {
    const std::int64_t rest = sm::element_count(shape) - cut;
    sm::BoxLayoutOptions loose;
    loose.allow_gaps = loose.cut_overlaps = true;
    check_through_callbacks(
        sm::layout_from_flat_ranges(shape, {{0, {0, cut}}, {1, {cut, rest}}}).value(),
        sm::layout_from_boxes(shape, boxes, loose).value(), test::kFloat, {}, io);
  };
  check({3, 16, 1420}, 12351, {{0, {{1, 0, 10}, {2, 16, 222}}}, {1, {{0, 0, 4}, {3, 16, 235}}}},
        {});
  check({11, 19, 2061}, 30090, {{0, {{1, 1, 19}, {7, 15, 32}}}, {1, {{0, 0, 27}, {11, 19, 47}}}},
        {});
  sm::DeviceOptions no_gaps;
  no_gaps.max_gap_bytes = 0;
  check({11, 70, 55}, 20554, {{0, {{1, 0, 18}, {10, 70, 26}}}, {1, {{0, 22, 16}, {11, 25, 28}}}},
        no_gaps);
  sm::DeviceOptions aligned;
  aligned.alignment_bytes = 64;
  check({347, 468}, 81240,
        {{0, {{138, 130}, {179, 154}}}, {1, {{19, 105}, {302, 173}}}, {2, {{0, 150}, {347, 112}}}},
        aligned);
}

TEST_CASE("a page whose packed rows end inside a byte is written whole") {
  const auto check = [](std::int64_t tokens, std::int64_t columns, std::int64_t parts,
                        std::int64_t staging_bytes) {
    sm::ReshardOptions options;
    options.target.formats.emplace_back().paging = sm::Paging{0, tokens, 2};
    sm::DeviceOptions io;
    io.max_staging_bytes = staging_bytes;
    check_through_callbacks(test::grid(1, parts, {tokens, columns}),
                            test::grid(1, 1, {tokens, columns}), sm::Element::bits(4), options, io,
                            sm::testing::ReferencePages{{}, {0}, tokens});
  };
  check(2, 3, 3, 64);
  check(256, 1025, 2, 16 << 20);
}

}  // namespace
}  // namespace device_faults
