// SPDX-License-Identifier: Apache-2.0
// A file that gathers: from HLO text to the bytes on the host.
#include <cstdint>
#include <shardmath/shardmath.hpp>
#include <string>
#include <vector>

namespace sm = shardmath;

sm::Result<void> gather(const std::string& text, const std::vector<std::int64_t>& shape,
                        const std::vector<sm::ConstBytes>& shards, sm::Bytes host) {
  const auto sharding = sm::parse_hlo_sharding(text);
  if (!sharding.ok()) return sharding.error();
  const auto layout = sm::make_layout(*sharding, shape, static_cast<std::int64_t>(shards.size()));
  if (!layout.ok()) return layout.error();
  const auto plan = sm::plan_gather(*layout, sm::Element::of<float>());
  if (!plan.ok()) return plan.error();
  return plan->run(shards, host);
}
