// SPDX-License-Identifier: Apache-2.0
// What a PyTorch/XLA backend needs between its tensors and its own devices. Each comment names the
// function of PyTorch/XLA whose work is done.
#pragma once

#include <cstdint>
#include <shardmath/plans.hpp>
#include <shardmath/xla.hpp>
#include <vector>

namespace sharding_util {

namespace sm = shardmath;

inline sm::HloLayoutOptions torch_xla_rules() {
  sm::HloLayoutOptions options;
  options.allow_short_grid = true;
  return options;
}

// GetShardShape. `sharding` is what OpSharding::SerializeAsString() gives.
inline sm::Result<sm::Dims> shard_shape(sm::ConstBytes sharding, sm::DimsView shape) {
  SHARDMATH_ASSIGN_OR_RETURN(const auto parsed, sm::parse_op_sharding(sharding));
  return sm::shard_shape(parsed, shape, torch_xla_rules());
}

// GetShardReplicaAndIndicesForDevices: shards()[i] has the `replica` and the `box` of devices[i].
inline sm::Result<sm::Layout> local_layout(sm::ConstBytes sharding, sm::DimsView shape,
                                           const std::vector<std::int64_t>& devices) {
  SHARDMATH_ASSIGN_OR_RETURN(const auto parsed, sm::parse_op_sharding(sharding));
  sm::HloLayoutOptions options = torch_xla_rules();
  options.local_devices = devices;
  return sm::make_layout(parsed, shape, options);
}

// ShardTensor. `allocate` makes the next device's tensor, of this shape, and gives its bytes.
inline sm::Result<void> shard_tensor(const sm::Layout& local, sm::Element element,
                                     sm::ConstBytes tensor, bool padded,
                                     sm::FunctionRef<sm::Bytes(sm::DimsView)> allocate,
                                     sm::Executor* threads = nullptr) {
  sm::ScatterOptions options;
  options.shards.padded = padded;
  SHARDMATH_ASSIGN_OR_RETURN(const auto plan, sm::plan_scatter(local, element, options));
  std::vector<sm::Bytes> shards;
  for (const sm::Shard& shard : local.shards()) {
    shards.push_back(allocate(padded ? shard.buffer_shape : shard.data_shape()));
  }
  return plan.run(tensor, shards, {threads});
}

// The way to the host. Where other hosts hold a part, only the devices can fetch it, so
// `replicate_on_devices` must fill `tensor` as before, through ReplicateShardedData.
inline sm::Result<void> to_host(const sm::Layout& local, sm::Element element,
                                sm::SourceBuffers shards, sm::Bytes tensor,
                                sm::FunctionRef<sm::Result<void>()> replicate_on_devices,
                                sm::Executor* threads = nullptr) {
  const auto plan = sm::plan_gather(local, element);
  if (plan.ok()) return plan->run(shards, tensor, {threads});
  return plan.error().code() == sm::ErrorCode::kGap ? replicate_on_devices() : plan.error();
}

}  // namespace sharding_util
