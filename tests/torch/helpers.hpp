// SPDX-License-Identifier: Apache-2.0
// What the tests of PyTorch's notations share.
#pragma once

#include <cstddef>
#include <cstdint>
#include <numeric>
#include <string>
#include <vector>

#include "shardmath/layout.hpp"
#include "shardmath/torch.hpp"
#include "support/plan_checks.hpp"

using sm::ErrorCode;
using test::must_fail;

using Integers = std::vector<std::int64_t>;
using Buffers = std::vector<std::vector<std::uint8_t>>;
using Embedding = sm::EmbeddingSharding;

inline constexpr ErrorCode kInvalid = ErrorCode::kInvalidArgument;
inline constexpr ErrorCode kLimit = ErrorCode::kLimitExceeded;

// "0:[0,2)+[4,6) 1:[2,4)": each shard's device and pieces, or its box if it is empty.
inline std::string holdings(const sm::Result<sm::Layout>& layout) {
  if (!layout.ok()) return layout.error().message();
  std::string text;
  for (const sm::Shard& shard : layout->shards()) {
    text += (text.empty() ? "" : " ") + std::to_string(shard.device) + ':';
    if (shard.piece_count() == 0) text += sm::to_string(shard.box);
    for (std::size_t i = 0; i < shard.piece_count(); ++i) {
      text += (i > 0 ? "+" : "") + sm::to_string(shard.piece(i).box);
    }
  }
  return text;
}

// Those of distribute_tensor with src_data_rank=None.
inline constexpr sm::DTensorOptions kLocalSplit{sm::StridedCut::kNested, sm::MeshOrder::kAsListed};

inline sm::Result<sm::Layout> dtensor_layout(sm::DimsView mesh, std::string_view placements,
                                             sm::DimsView shape, sm::DimsView ranks = {}) {
  return sm::make_layout(
      sm::DTensorSharding(mesh, sm::parse_dtensor_placements(placements).value(), ranks), shape,
      kLocalSplit);
}

// 0, 1, 2...
inline std::vector<std::uint8_t> counting_bytes(std::int64_t count) {
  std::vector<std::uint8_t> bytes(static_cast<std::size_t>(count));
  std::iota(bytes.begin(), bytes.end(), std::uint8_t{0});
  return bytes;
}

// The shards that a scatter of `host` makes. A gather of them must give `host` back.
inline Buffers round_trip(const sm::Layout& layout, const std::vector<std::uint8_t>& host,
                          sm::Element element = sm::Element::bytes(1),
                          const sm::HostOptions& options = {}) {
  const sm::ScatterPlan scatter = sm::plan_scatter(layout, element, {options, {}}).value();
  Buffers shards;
  for (std::size_t i = 0; i < layout.shards().size(); ++i) {
    shards.emplace_back(static_cast<std::size_t>(scatter.shard_bytes(i)), std::uint8_t{0xee});
  }
  const std::vector<sm::Bytes> views(shards.begin(), shards.end());
  scatter.run(host, views).value();
  std::vector<std::uint8_t> gathered(host.size(), 0xee);
  sm::plan_gather(layout, element, {options}).value().run(views, gathered).value();
  CHECK(gathered == host);
  return shards;
}

// The same for a tensor whose elements count up in row-major order.
inline Buffers round_trip(const sm::Result<sm::Layout>& layout) {
  const sm::Layout& checked = layout.value();
  return round_trip(checked, counting_bytes(sm::element_count(checked.shape())));
}

inline void check_against_reference(const sm::Layout& layout, test::Random& random) {
  const auto element = random.pick<sm::Element>(
      {sm::Element::bits(4), sm::Element::bytes(1), sm::Element::bytes(4), sm::Element::bytes(6)});
  test::check_both_ways(layout, element, random);
}
