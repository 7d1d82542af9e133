// SPDX-License-Identifier: Apache-2.0
// The passes from two layouts to transfers, and from those to copies.

#include <algorithm>

#include "passes/text.hpp"
#include "reshard/cases.hpp"
#include "shardmath/detail/layout/one_shard_layout.hpp"
#include "shardmath/detail/plans/plan_access.hpp"

namespace passes {
namespace {

TEST_CASE("the host buffer is a layout of one shard, which Matcher pairs like any other") {
  const sm::Layout shards = test::grid(2, 2, {4, 6});
  const sm::Layout host = detail::one_shard_layout({4, 6}, sm::Box({1, 3}, {2, 2}));
  CHECK(to_string(host) ==
        "layout of [4,6] in 1 shard\n"
        "  shard 0: device 0, replica 0, holds [1,3)x[3,5), buffer [2,2]\n");

  detail::Matcher gather(shards, host);
  const sm::Span<std::uint32_t> found = gather.patches_for({0, 0});
  std::vector<std::uint32_t> patches(found.begin(), found.end());
  std::sort(patches.begin(), patches.end());
  CHECK(patches == std::vector<std::uint32_t>{1, 3});

  std::vector<std::uint32_t> readers;
  detail::Matcher(host, shards).walk_readers(0, [&](detail::Holder reader) {
    readers.push_back(reader.shard);
    return true;
  });
  std::sort(readers.begin(), readers.end());
  CHECK(readers == patches);
}

TEST_CASE("TransferLowering repeats a copy for the transfers that are like it") {
  const sm::Plan plan = sm::plan_scatter(test::grid(1, 3, {2, 8}), kByte).value();
  CHECK(to_text(detail::PlanAccess::data(plan).program.list) ==
        "move 3 from 0 at 0 to 0 at 0, 2 x (8,3)\n"
        "move 3 from 0 at 3 to 1 at 0, 2 x (8,3)\n"
        "move 2 from 0 at 6 to 2 at 0, 2 x (8,3)\n"
        "fill 1 to 2 at 2, 2 x (0,3)\n");
}

}  // namespace
}  // namespace passes
