// SPDX-License-Identifier: Apache-2.0
// What the tests of the XLA family share.
#pragma once

#include <cstddef>
#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

#include "shardmath/xla.hpp"
#include "support/test.hpp"

namespace xla_test {

using Code = sm::ErrorCode;
using Integers = std::vector<std::int64_t>;
using Kind = sm::ShardingKind;
using test::must_fail;

inline sm::Sharding hlo(std::string_view text) { return sm::parse_hlo_sharding(text).value(); }

inline sm::Layout hlo_layout(std::string_view text, sm::DimsView shape, std::int64_t devices) {
  return make_layout(hlo(text), shape, devices).value();
}

// "device/replica box" for each shard, as in "0/0 [0,2); 1/0 [2,3)".
inline std::string holdings(const sm::Layout& layout) {
  std::string text;
  for (const sm::Shard& shard : layout.shards()) {
    text += (text.empty() ? "" : "; ") + std::to_string(shard.device) + '/' +
            std::to_string(shard.replica) + ' ' + to_string(shard.box);
  }
  return text;
}

inline std::string repeated(std::string_view part, std::size_t count) {
  std::string text;
  while (count-- > 0) text += part;
  return text;
}

// Input that must be refused, and a part of the message.
struct Refusal {
  std::string input;
  Code code;
  std::string_view quote;
};

template <class Parse>
void check_refusals(Parse parse, const std::vector<Refusal>& refusals) {
  for (const Refusal& refusal : refusals) {
    INFO(refusal.input.substr(0, 200));
    must_fail(parse(refusal.input), refusal.code, {"position ", refusal.quote});
  }
}

}  // namespace xla_test
