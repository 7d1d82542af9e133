// PyTorch/XLA's rules for annotating a tensor, and its minibatch mode.
#pragma once

#include <cstddef>
#include <cstdint>
#include <optional>

#include "shardmath/detail/layout/grid_layout.hpp"
#include "shardmath/detail/notations/xla/hlo_print.hpp"
#include "shardmath/detail/notations/xla/op_sharding.hpp"

SHARDMATH_NAMESPACE_BEGIN

// The sharding of data that nobody has annotated.
inline Sharding default_sharding(bool auto_sharding) {
  return auto_sharding ? Sharding::unknown() : Sharding::replicated();
}

struct ReplaceOptions {
  // Replace any sharding, as the propagation of a computation's outputs does.
  bool force = false;
};

// A sharding may replace none, replicated, unknown or itself. PyTorch/XLA compares serialized
// messages, so here an iota is not the same as the list of its devices.
inline Result<void> check_replacement(const std::optional<Sharding>& current,
                                      const Sharding& replacement,
                                      const ReplaceOptions& options = {}) {
  if (!current || options.force || current->kind() == ShardingKind::kReplicated ||
      current->kind() == ShardingKind::kUnknown ||
      to_op_sharding(*current) == to_op_sharding(replacement)) {
    return {};
  }
  return detail::invalid("the sharding ", to_string(*current), " may be replaced by ",
                         to_string(replacement), " only by force");
}

// A batch of which each host holds only its own rows.
struct Minibatch {
  Dims global_shape;
  // The host's part as a tensor of its own, to scatter from or gather into: one shard for each
  // local device, in the order given, where the k-th holds the k-th block of rows.
  Layout local_layout;
};

inline Result<Minibatch> make_minibatch(DimsView local_shape, Span<std::int64_t> local_devices,
                                        std::int64_t device_count) {
  SHARDMATH_TRY(detail::check_shape(local_shape, "the local shape"));
  SHARDMATH_TRY(detail::check_device_ids(local_devices));
  if (local_shape.empty()) return detail::invalid("a minibatch needs a dim 0, but has rank 0");
  for (const std::int64_t device : local_devices) {
    if (device < device_count) continue;
    return detail::invalid("local device ", device, " is not below the device count ",
                           device_count);
  }
  const std::int64_t local_count = detail::to_int64(local_devices.size());
  if (local_count == 0 || local_shape[0] % local_count != 0) {
    return detail::invalid("the ", local_shape[0], " rows of a minibatch do not divide among ",
                           local_count, " local devices");
  }
  Dims global_shape = local_shape;
  global_shape[0] = detail::checked_multiply(local_shape[0] / local_count, device_count);
  if (!detail::check_shape(global_shape).ok()) {
    return detail::fail(ErrorCode::kLimitExceeded, "a minibatch ", local_shape, " on ", local_count,
                        " of ", device_count, " devices makes more than 2^62 elements");
  }

  Dims tiles = Dims::filled(local_shape.size(), 1);
  tiles[0] = local_count;
  std::int64_t block = -1;
  const auto next_slot = [&] {
    ++block;
    return detail::GridSlot{local_devices[detail::to_size(block)], block, 0, 0};
  };
  return Minibatch{global_shape, detail::make_grid_layout({local_shape, tiles}, 1,
                                                          ShardValues::kReplicas, next_slot)};
}

SHARDMATH_NAMESPACE_END
