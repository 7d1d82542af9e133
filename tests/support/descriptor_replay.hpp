// SPDX-License-Identifier: Apache-2.0
// Runs a batch as a caller's transport would: by its descriptors. No test framework.
#pragma once

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <cstring>
#include <vector>

#include "shardmath/detail/plans/plan_access.hpp"
#include "support/batches.hpp"

namespace test {

// `offset` counts from the start of the range that is filled.
inline std::byte padding_byte(const PlanRun& tensor, std::int64_t offset, bool is_packed) {
  const sm::ConstBytes value = tensor.padding.value();
  if (value.size() == 0) return {};
  const sm::Element element = tensor.types.target_element();
  if (!element.is_packed()) return value.data()[offset % element.size()];
  const std::byte low = value.data()[0] & static_cast<std::byte>((1 << element.size()) - 1);
  std::byte all = low;
  for (std::int64_t bit = 0; is_packed && bit < 8; bit += element.size()) all |= low << bit;
  return all;
}

inline void fill_padding(const BatchRun& batch, const sm::Descriptors& padding) {
  sm::detail::Addressing format;
  for (const sm::Descriptor d : padding) {
    const PlanRun& tensor = batch.tensors[d.tensor];
    const bool is_packed = sm::detail::PlanAccess::member(tensor.plan)
                               .plan->target.describe(d.target_shard, format)
                               .ok() &&
                           format.slot.is_packed();
    for (std::int64_t i = 0; i < d.count * d.size_bytes; ++i) {
      tensor.targets[d.target_shard]
          .data()[d.target_offset_bytes + i / d.size_bytes * d.target_stride_bytes +
                  i % d.size_bytes] = padding_byte(tensor, i % d.size_bytes, is_packed);
    }
  }
}

inline void replay_strided(const BatchRun& batch, const sm::Descriptors& descriptors) {
  for (const sm::Descriptor d : descriptors) {
    const PlanRun& tensor = batch.tensors[d.tensor];
    for (std::int64_t run = 0; run < d.count; ++run) {
      std::copy_n(tensor.sources[d.source_shard].data() + d.source_offset_bytes +
                      run * d.source_stride_bytes,
                  d.size_bytes,
                  tensor.targets[d.target_shard].data() + d.target_offset_bytes +
                      run * d.target_stride_bytes);
    }
  }
}

inline sm::Result<void> replay_flat(const BatchRun& batch, const sm::Descriptors& descriptors,
                                    const sm::FlattenOptions& options) {
  const auto bases_of = [](const std::vector<sm::Bytes>& buffers) {
    std::vector<std::uint64_t> bases;
    bases.reserve(buffers.size());
    for (const sm::Bytes buffer : buffers) {
      bases.push_back(reinterpret_cast<std::uintptr_t>(buffer.data()));
    }
    return bases;
  };
  const auto pointer_to = [](std::uint64_t address) {
    // NOLINTNEXTLINE(performance-no-int-to-ptr): a transport gets only numbers
    return reinterpret_cast<void*>(static_cast<std::uintptr_t>(address));
  };
  const std::size_t count = *descriptors.flat_size(options);
  std::vector<std::uint64_t> from(count);
  std::vector<std::uint64_t> to(count);
  std::vector<std::uint64_t> sizes(count);
  std::vector<std::size_t> source_shards(count);
  std::vector<std::size_t> target_shards(count);
  SHARDMATH_TRY(descriptors.flatten(
      bases_of(batch.sources), bases_of(batch.targets),
      {from.data(), to.data(), sizes.data(), count, source_shards.data(), target_shards.data()},
      options));
  // Whether some tensor's buffer of that shard holds the address.
  const auto is_in_shard = [&](std::uint64_t address, std::size_t shard,
                               sm::Span<sm::Bytes> PlanRun::*side) {
    return std::any_of(batch.tensors.begin(), batch.tensors.end(), [&](const PlanRun& tensor) {
      const sm::Span<sm::Bytes> buffers = tensor.*side;
      return shard < buffers.size() &&
             address - reinterpret_cast<std::uintptr_t>(buffers[shard].data()) <
                 buffers[shard].size();
    });
  };
  for (std::size_t i = 0; i < count; ++i) {
    if (sizes[i] == 0 || sizes[i] > static_cast<std::uint64_t>(options.max_size_bytes)) {
      return complaint("flat entry ", i, " has ", sizes[i], " bytes");
    }
    const bool has_source = source_shards[i] == sm::kFillShard
                                ? from[i] == options.fill->address
                                : is_in_shard(from[i], source_shards[i], &PlanRun::sources);
    if (!has_source || !is_in_shard(to[i], target_shards[i], &PlanRun::targets)) {
      return complaint("flat entry ", i, " names the wrong shard");
    }
    std::memcpy(pointer_to(to[i]), pointer_to(from[i]), static_cast<std::size_t>(sizes[i]));
  }
  return {};
}

// Only a batch that converts or has packed elements may have none. It then runs in memory.
inline sm::Result<void> replay_descriptors(kit::Choices& choices, const BatchRun& batch) {
  const sm::Result<sm::Descriptors> descriptors = batch.plan().descriptors();
  if (!descriptors.ok()) {
    const bool may_refuse =
        std::any_of(batch.tensors.begin(), batch.tensors.end(), [](const PlanRun& tensor) {
          return tensor.types.conversion() || tensor.types.target_element().is_packed();
        });
    if (!may_refuse || descriptors.error().code() != sm::ErrorCode::kUnsupported) {
      return descriptors.error();
    }
    return run_in_memory(choices, batch);
  }
  for (const sm::Descriptor d : *descriptors) {
    if (d.source_stride_bytes < 0 || d.target_stride_bytes < 0)
      return complaint("a negative stride");
  }
  if (batch.tensors.size() == 1 && !batch.tensors[0].types.target_element().is_packed() &&
      choices.chance(50)) {
    const std::int64_t value_bytes = sm::detail::to_int64(batch.tensors[0].padding.value().size());
    std::vector<std::byte> fill(sm::detail::to_size(value_bytes + choices.integer(1, 40)));
    for (std::size_t i = 0; i < fill.size(); ++i) {
      fill[i] = padding_byte(batch.tensors[0], sm::detail::to_int64(i), /*is_packed=*/false);
    }
    sm::FlattenOptions options{
        std::max(choices.pick<std::int64_t>({sm::kMaxBytes, 1, 7, 64}), value_bytes)};
    options.fill = {reinterpret_cast<std::uintptr_t>(fill.data()),
                    sm::detail::to_int64(fill.size())};
    choices.note(sm::detail::concat("flat descriptors of up to ", options.max_size_bytes));
    return replay_flat(batch, *descriptors, options);
  }
  if (descriptors->padding().empty() && choices.chance(50)) {
    const sm::FlattenOptions options{choices.pick<std::int64_t>({sm::kMaxBytes, 1, 7, 64})};
    choices.note(sm::detail::concat("flat descriptors of up to ", options.max_size_bytes));
    return replay_flat(batch, *descriptors, options);
  }
  // Padding goes last, so that it shows if it covers any data.
  replay_strided(batch, *descriptors);
  fill_padding(batch, descriptors->padding());
  return {};
}

}  // namespace test
