// SPDX-License-Identifier: Apache-2.0
// A plan as a list of byte ranges, for a transport of the caller's: RDMA, DMA, batched copies.
#pragma once

#include <cstddef>
#include <cstdint>
#include <optional>

#include "shardmath/core/limits.hpp"
#include "shardmath/detail/base/index_iterator.hpp"
#include "shardmath/detail/base/shared.hpp"
#include "shardmath/values/result.hpp"
#include "shardmath/values/span.hpp"

SHARDMATH_NAMESPACE_BEGIN

// `count` runs of `size_bytes`. Offsets count from each buffer's lowest address, and a side that is
// one buffer is shard 0. No stride is negative. With a count of 1, they are size_bytes.
struct Descriptor {
  std::size_t source_shard = 0;
  std::int64_t source_offset_bytes = 0;
  std::int64_t source_stride_bytes = 0;
  std::size_t target_shard = 0;
  std::int64_t target_offset_bytes = 0;
  std::int64_t target_stride_bytes = 0;
  std::int64_t size_bytes = 0;
  std::int64_t count = 0;
  std::size_t tensor = 0;  // in a BatchPlan
};

// Descriptors of one tensor, before neighbours are merged.
inline constexpr std::int64_t kMaxDescriptors = std::int64_t{1} << 24;

// In DescriptorArrays::source_shards, an entry that is read from FlattenOptions::fill.
inline constexpr std::size_t kFillShard = SIZE_MAX;

// Arrays of the caller's, each with room for `capacity` entries.
struct DescriptorArrays {
  std::uint64_t* source_addresses = nullptr;
  std::uint64_t* target_addresses = nullptr;
  std::uint64_t* sizes_bytes = nullptr;
  std::size_t capacity = 0;
  // Optional: each entry's shards, as positions in shards(). Where the bases belong to several
  // processes, these say whose address an entry holds.
  std::size_t* source_shards = nullptr;
  std::size_t* target_shards = nullptr;
};

// Memory of the caller's that holds the plan's padding value over and over: zeros, by default.
struct FillSource {
  std::uint64_t address = 0;
  std::int64_t size_bytes = 0;
};

struct FlattenOptions {
  // A longer run is cut into several entries.
  std::int64_t max_size_bytes = kMaxBytes;
  // What the targets' padding is copied from. A plan with Padding::keep() needs none.
  std::optional<FillSource> fill = {};
};

namespace detail {
struct Described;
struct DescriptorsAccess;
}  // namespace detail

// Tensor after tensor. Making every copy, in any order, and filling padding() does what running the
// plan does. Immutable and cheap to copy.
class Descriptors {
 public:
  using iterator = detail::IndexIterator<Descriptors, Descriptor>;

  Descriptors() = default;

  std::size_t size() const { return size_; }
  bool empty() const { return size_ == 0; }
  iterator begin() const { return {*this, 0}; }
  iterator end() const { return {*this, size_}; }
  // For index < size().
  Descriptor operator[](std::size_t index) const;

  // The ranges of the targets that the caller must fill with the plan's Padding. Their source
  // fields are 0.
  Descriptors padding() const;

  // How many entries flatten writes with these options.
  Result<std::size_t> flat_size(const FlattenOptions& options = {}) const;

  // Writes one entry for each run, and returns their number. The bases are the addresses of the
  // buffers, in the order that run() takes them, and may be another process's or a device's. The
  // padding is listed too, after the data, and so a plan that has any needs FlattenOptions::fill.
  // Refuses too few or too many bases, and arrays that are too short, before it writes.
  Result<std::size_t> flatten(Span<std::uint64_t> source_bases, Span<std::uint64_t> target_bases,
                              const DescriptorArrays& flat,
                              const FlattenOptions& options = {}) const;

 private:
  friend struct detail::DescriptorsAccess;

  detail::Kept<const detail::Described> data_;
  bool is_padding_ = false;
  std::size_t size_ = 0;
};

SHARDMATH_NAMESPACE_END
