// SPDX-License-Identifier: Apache-2.0
// What a gather and a scatter share: one side is a single host buffer.
#pragma once

#include <cstdint>
#include <optional>
#include <vector>

#include "shardmath/options/copy_options.hpp"
#include "shardmath/values/box.hpp"
#include "shardmath/values/buffer_format.hpp"

SHARDMATH_NAMESPACE_BEGIN

// The options that GatherOptions and ScatterOptions both have.
struct HostOptions {
  BufferFormat host;
  ShardFormats shards;
  // The part of the tensor that the host buffer holds. All of it by default.
  std::optional<Box> window;
  // The devices that this process can reach. All by default. No other shard is touched.
  std::optional<std::vector<std::int64_t>> addressable_devices;
  CopyOptions copy;
};

SHARDMATH_NAMESPACE_END
