// SPDX-License-Identifier: Apache-2.0
// Compares the in-memory plans with the naive reference, on guarded buffers and with no test
// framework.
#pragma once

#include <cstddef>
#include <cstdint>
#include <functional>
#include <optional>
#include <string>
#include <vector>

#include "shardmath/detail/support/errors.hpp"
#include "shardmath/testing.hpp"
#include "support/buffers.hpp"
#include "support/plan_types.hpp"

namespace test {

// A plan with its buffers, as plan_batch would take them.
struct PlanRun {
  const sm::Plan& plan;
  const sm::ElementOrConversion& types;
  sm::Padding padding;
  sm::Span<sm::Bytes> sources;
  sm::Span<sm::Bytes> targets;
};

// Does what the plan's run() does, some other way. If it is null, run() is called.
using PlanRunner = std::function<sm::Result<void>(const PlanRun&)>;

inline sm::Result<void> check_buffer(const std::string& what, const GuardedBuffer& buffer,
                                     std::int64_t planned_bytes) {
  if (static_cast<std::size_t>(planned_bytes) == buffer.bytes().size()) return buffer.check(what);
  return sm::detail::fail(sm::ErrorCode::kBufferMismatch, "the plan gives ", what, " ",
                          planned_bytes, " bytes, not ", buffer.bytes().size());
}

// A NaN may convert to any NaN, so the sources of a conversion hold none.
inline void prepare_source(const sm::ElementOrConversion& types, sm::Bytes source) {
  const std::optional<sm::Conversion>& conversion = types.conversion();
  const std::optional<sm::DType> type = conversion ? conversion->source_type() : std::nullopt;
  if (type) kit::remove_nans(*type, source);
}

inline void prepare_source(const sm::ElementOrConversion& types, GuardedBuffer& source) {
  prepare_source(types, source.bytes());
  prepare_source(types, source.expected());
}

// Noise for each shard.
struct ShardBuffers {
  ShardBuffers(const sm::Layout& layout, sm::Element element, const sm::ShardFormats& formats,
               Random& random) {
    shards.reserve(layout.shards().size());
    for (std::size_t i = 0; i < layout.shards().size(); ++i) {
      shards.emplace_back(kit::reference_shard_bytes(layout, element, i, formats), random);
      shard_bytes.push_back(shards.back().bytes());
      expected_shard_bytes.push_back(shards.back().expected());
    }
  }

  // Puts one random tensor in the shards and in their copies, and leaves noise for padding.
  void hold_random_tensor(const sm::Layout& layout, const sm::ElementOrConversion& types,
                          const sm::ShardFormats& formats, Random& random,
                          const kit::ReferencePages& pages = {}) const {
    std::vector<std::byte> tensor(kit::reference_host_bytes(layout, types.source_element()));
    random.fill(tensor);
    prepare_source(types, tensor);
    sm::ScatterOptions options;
    options.shards = formats;
    options.padding = sm::Padding::keep();
    for (const std::vector<sm::Bytes>* buffers : {&shard_bytes, &expected_shard_bytes}) {
      kit::reference_scatter(layout, types.source_element(), tensor, *buffers, options,
                             {{}, pages.source_table, pages.extent, pages.skip});
    }
  }

  std::vector<GuardedBuffer> shards;
  std::vector<sm::Bytes> shard_bytes;
  std::vector<sm::Bytes> expected_shard_bytes;
};

// The buffers of one gather or scatter. Replicas differ, so it shows which one was read.
struct PlanBuffers : ShardBuffers {
  // `direction` matters only for a conversion.
  PlanBuffers(const sm::Layout& layout, const sm::ElementOrConversion& types,
              const sm::HostOptions& options, Random& random,
              Direction direction = Direction::kGather)
      : ShardBuffers(layout, shard_element(types, direction), options.shards, random),
        host(kit::reference_host_bytes(layout, host_element(types, direction), options), random) {
    if (direction == Direction::kScatter) {
      prepare_source(types, host);
    } else {
      for (GuardedBuffer& shard : shards) prepare_source(types, shard);
    }
  }

  template <class Plan>
  sm::Result<void> check(const Plan& plan) const {
    sm::Result<void> checked = check_buffer("the host buffer", host, plan.host_bytes());
    for (std::size_t i = 0; checked.ok() && i < shards.size(); ++i) {
      checked = check_buffer("shard " + std::to_string(i), shards[i], plan.shard_bytes(i));
    }
    if (checked.ok()) return {};
    return sm::detail::fail(checked.error().code(), checked.error().message(), "\n",
                            to_string(plan).substr(0, 600));
  }

  GuardedBuffer host;
};

inline sm::Result<void> compare_gather(const sm::Layout& layout,
                                       const sm::ElementOrConversion& types, Random& random,
                                       const sm::GatherOptions& options,
                                       const sm::RunOptions& run = {},
                                       const std::optional<kit::ReferencePages>& pages = {},
                                       const PlanRunner& runner = {}) {
  const auto plan = gather_plan(layout, types, options, pages);
  SHARDMATH_TRY(plan);
  PlanBuffers buffers(layout, types, options, random, Direction::kGather);
  kit::reference_gather(layout, types, buffers.expected_shard_bytes, buffers.host.expected(),
                        options, pages.value_or(kit::ReferencePages{}));
  SHARDMATH_TRY(runner ? runner({*plan, types, {}, buffers.shard_bytes, {buffers.host.bytes()}})
                       : plan->run(buffers.shard_bytes, buffers.host.bytes(), run));
  return buffers.check(*plan);
}

inline sm::Result<void> compare_scatter(const sm::Layout& layout,
                                        const sm::ElementOrConversion& types, Random& random,
                                        const sm::ScatterOptions& options,
                                        const sm::RunOptions& run = {},
                                        const std::optional<kit::ReferencePages>& pages = {},
                                        const PlanRunner& runner = {}) {
  const auto plan = scatter_plan(layout, types, options, pages);
  SHARDMATH_TRY(plan);
  PlanBuffers buffers(layout, types, options, random, Direction::kScatter);
  kit::reference_scatter(layout, types, buffers.host.expected(), buffers.expected_shard_bytes,
                         options, pages.value_or(kit::ReferencePages{}));
  SHARDMATH_TRY(
      runner ? runner({*plan, types, options.padding, {buffers.host.bytes()}, buffers.shard_bytes})
             : plan->run(buffers.host.bytes(), buffers.shard_bytes, run));
  return buffers.check(*plan);
}

inline sm::Result<void> compare_reshard(const sm::Layout& from, const sm::Layout& to,
                                        const sm::ElementOrConversion& types, Random& random,
                                        const sm::ReshardOptions& options,
                                        const std::optional<kit::ReferencePages>& pages = {},
                                        const PlanRunner& runner = {}) {
  const auto plan = reshard_plan(from, to, types, options, pages);
  SHARDMATH_TRY(plan);
  const kit::ReferencePages tables = pages.value_or(kit::ReferencePages{});
  const ShardBuffers sources(from, types.source_element(), options.source, random);
  const ShardBuffers targets(to, types.target_element(), options.target, random);
  sources.hold_random_tensor(from, types, options.source, random, tables);
  kit::reference_reshard(from, to, types, sources.shard_bytes, targets.expected_shard_bytes,
                         options, tables);
  SHARDMATH_TRY(
      runner ? runner({*plan, types, options.padding, sources.shard_bytes, targets.shard_bytes})
             : plan->run(sources.shard_bytes, targets.shard_bytes));
  for (std::size_t i = 0; i < sources.shards.size(); ++i) {
    SHARDMATH_TRY(
        check_buffer("source " + std::to_string(i), sources.shards[i], plan->source_bytes(i)));
  }
  for (std::size_t i = 0; i < targets.shards.size(); ++i) {
    SHARDMATH_TRY(
        check_buffer("target " + std::to_string(i), targets.shards[i], plan->target_bytes(i)));
  }
  return {};
}

inline sm::Result<void> compare_copy(sm::DimsView shape, const sm::ElementOrConversion& types,
                                     const sm::BufferFormat& source_format,
                                     const sm::BufferFormat& target_format, Random& random,
                                     const sm::CopyPlanOptions& options,
                                     const std::optional<kit::ReferencePages>& pages = {},
                                     const PlanRunner& runner = {}) {
  const auto plan =
      with_pages(sm::plan_copy(shape, types, source_format, target_format, options), pages);
  SHARDMATH_TRY(plan);
  GuardedBuffer source(kit::reference_buffer_bytes(shape, types.source_element(), source_format),
                       random);
  GuardedBuffer target(kit::reference_buffer_bytes(shape, types.target_element(), target_format),
                       random);
  prepare_source(types, source);
  kit::reference_copy(shape, types, source_format, target_format, source.expected(),
                      target.expected(), options.padding, pages.value_or(kit::ReferencePages{}));
  SHARDMATH_TRY(runner ? runner({*plan, types, options.padding, {source.bytes()}, {target.bytes()}})
                       : plan->run(source.bytes(), target.bytes(), sm::RunOptions{}));
  SHARDMATH_TRY(check_buffer("the source", source, plan->source_bytes()));
  return check_buffer("the target", target, plan->target_bytes());
}

}  // namespace test
