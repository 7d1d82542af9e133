// SPDX-License-Identifier: Apache-2.0
// XLA's HloSharding: as a value, as text, as an OpSharding's bytes, and as a Layout.
#pragma once

#include <cstddef>
#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "shardmath/detail/base/shared.hpp"
#include "shardmath/layout/layout.hpp"
#include "shardmath/values/bytes.hpp"

SHARDMATH_NAMESPACE_BEGIN

inline constexpr std::size_t kMaxTupleElements = std::size_t{1} << 18;

// Numbered as OpSharding.Type is.
enum class ShardingKind {
  kReplicated,  // every device holds the whole tensor
  kMaximal,     // one device does
  kTuple,       // a sharding for each array of a tuple
  kTiled,       // a grid of devices cuts the tensor; OpSharding's OTHER
  kManual,      // each device holds values of its own
  kUnknown,     // left to the compiler; its data moves as if replicated
  kUnreduced,   // each device holds one term of a reduction
};

// "replicated", "maximal", "tuple", "tiled", "manual", "unknown" or "unreduced".
const char* to_string(ShardingKind kind);

// How the terms of an unreduced value combine. Numbered as in XLA.
enum class Reduction { kSum, kMax, kMin };

// "sum", "max" or "min".
const char* to_string(Reduction reduction);

// `shard_as ID` or `shard_like ID`: a hint to the compiler, which moves no data.
struct ShardGroup {
  std::int64_t id = 0;
  bool is_like = false;

  friend constexpr bool operator==(ShardGroup a, ShardGroup b) {
    return a.id == b.id && a.is_like == b.is_like;
  }
  friend constexpr bool operator!=(ShardGroup a, ShardGroup b) { return !(a == b); }
};

namespace detail {
struct ShardingData;
struct ShardingAccess;
}  // namespace detail

// How XLA spreads a tensor of any size over devices. It is always valid, and in XLA's canonical
// form: iota dims are fused, subgroups merged and replica groups sorted.
//
// It is immutable, cheap to copy, and safe to share between threads. One that was moved from is the
// empty tuple, which has no layout.
class Sharding {
 public:
  // The kinds that name no device.
  static Sharding replicated();
  static Sharding unknown();
  static Sharding manual();
  static Sharding unreduced();

  // The whole tensor on one device. Refuses a negative id.
  static Result<Sharding> maximal(std::int64_t device);

  // `devices` fill the grid `tile_dims` row-major. The last dims, one for each of `subgroups`, cut
  // no data, and each is kReplicated, kManual or kUnreduced. One device alone gives maximal(),
  // though in an OpSharding's bytes such a grid reads as replicated, as in XLA.
  //
  //   tiled({2, 2}, {0, 2, 1, 3}, {ShardingKind::kReplicated})
  //   is {devices=[2,2]0,2,1,3 last_tile_dim_replicate}
  //
  // Refuses a dim that is not positive, a negative or repeated id, and another number of ids than
  // the grid has places.
  static Result<Sharding> tiled(const IntegerList& tile_dims, const IntegerList& devices,
                                Span<ShardingKind> subgroups = {});

  // The same with the devices 0..n-1, reshaped, transposed and flattened; by default, in order.
  // There may be up to 2^62, since they are not listed unless the subgroups need that.
  //
  //   iota({4, 2}, {2, 4}, {1, 0}) is {devices=[4,2]<=[2,4]T(1,0)}
  //
  // Also refuses a permutation that does not name each of the reshaped dims once.
  static Result<Sharding> iota(const IntegerList& tile_dims, const IntegerList& reshape_dims = {},
                               const IntegerList& permutation = {},
                               Span<ShardingKind> subgroups = {});

  // Tuples are flat, with one element for each array of the tuple shape. Refuses an element that is
  // a tuple, and more than kMaxTupleElements (kLimitExceeded).
  static Result<Sharding> tuple(const std::vector<Sharding>& elements);

  // The same sharding in that group. Refuses a tuple and a negative id.
  Result<Sharding> with_group(ShardGroup group) const;
  // The same sharding with that reduction. One with no unreduced part has nothing to reduce, and
  // stays as it is. Refuses a tuple.
  Result<Sharding> with_reduction(Reduction reduction) const;

  ShardingKind kind() const;
  // The whole grid, subgroup dims included. Empty unless tiled.
  DimsView tile_dims() const SHARDMATH_DETAIL_BORROWED;
  // What each of the last tile dims stands for.
  Span<ShardingKind> subgroups() const SHARDMATH_DETAIL_BORROWED;
  // tile_dims() less the subgroup dims: one entry for each dim of the tensor.
  DimsView tiles_per_dim() const SHARDMATH_DETAIL_BORROWED;
  // How many devices the sharding names: 0 unless it is tiled or maximal.
  std::int64_t device_count() const;
  // For 0 <= position < device_count(), row-major in tile_dims().
  std::int64_t device_at(std::int64_t position) const;
  // Empty unless it is a tuple.
  Span<Sharding> elements() const SHARDMATH_DETAIL_BORROWED;
  std::optional<ShardGroup> group() const;
  // kSum unless another was given.
  Reduction reduction() const;

  // Equal shardings hash alike.
  std::size_t hash() const;

 private:
  friend struct detail::ShardingAccess;

  Sharding() = default;

  detail::Shared<const detail::ShardingData> data_;  // null once it was moved from
};

// As in XLA, an iota equals the list of its devices, but the grid [2] differs from [2,1].
bool operator==(const Sharding& a, const Sharding& b);
inline bool operator!=(const Sharding& a, const Sharding& b) { return !(a == b); }

// One shard for each device that the sharding names, or for each of 0..device_count-1 if it names
// none, in ascending device id. A dim of size n in t tiles is cut into parts of ceil(n / t), so 5
// over 4 is 2, 2, 1 and 0. Every buffer has a full part's shape, with its data at the origin. The
// sharding may name only some of the devices below the count.
//
// Refuses a tuple, a shape of another rank than the grid, and a device id that is not below the
// count. More than kMaxShards shards are kLimitExceeded.
Result<Layout> make_layout(const Sharding& sharding, const IntegerList& shape,
                           std::int64_t device_count);

struct HloLayoutOptions {
  // Lay out only these devices, in this order. The result is that of Layout::on_devices, and the
  // other devices cost nothing.
  std::optional<std::vector<std::int64_t>> local_devices;
  // PyTorch/XLA's rule: a grid of lower rank than the tensor cuts its first dims, so [2,4] on a
  // tensor of rank 3 means [2,4,1]. XLA itself refuses such a grid.
  bool allow_short_grid = false;
};

// Also refuses a local device that is negative, repeated or not one of the sharding's.
Result<Layout> make_layout(const Sharding& sharding, const IntegerList& shape,
                           std::int64_t device_count, const HloLayoutOptions& options);

// The same without a device count. Refuses a sharding that names no devices, such as {replicated},
// unless there are local_devices.
Result<Layout> make_layout(const Sharding& sharding, const IntegerList& shape,
                           const HloLayoutOptions& options = {});

// The shape of every device's buffer, padding included, so local_devices make no difference.
// Refuses a tuple, and a shape of another rank than the grid.
Result<Dims> shard_shape(const Sharding& sharding, const IntegerList& shape,
                         const HloLayoutOptions& options = {});

// The sharding that gives each device the box that it has in `layout`. XLA pads every buffer to
// shard_shape() and numbers replicas by id, whatever the layout does. One shard is maximal, and
// whole copies on the devices 0..n-1 are {replicated}.
//
// A layout that has no such sharding is kUnsupported, with the reason: other cuts than XLA's, gaps,
// several boxes on a device, flat ranges, or unequal numbers of replicas. So are partial sums and
// manual values, whose subgroups a layout does not keep.
Result<Sharding> to_hlo_sharding(const Layout& layout);

// Reads HLO text such as "{devices=[2,4]<=[8]}", alone or in what it was printed with. Clauses may
// come in any order, with C++ comments between them. Metadata is checked and dropped, but for a
// reduction. XLA's text omits metadata by default, and a grid's max or min then reads as a sum, so
// take such a sharding from its bytes.
//
// JAX 0.12's named form follows the rules of parse_shardy_sharding, and also has `manual=`. It
// gives the grid that XLA converts it to, so its names are lost and it prints as a grid:
//
//   {mesh['a'=2], [{'a'}]}     {mesh['a'=2], replicated}     {single_device[device_id=3]}
//
// Malformed text is kParse, with the position. It also refuses contradictory clauses and what
// Sharding's own functions do, though XLA's parser lets some of that pass, such as repeated ids and
// wrong counts.
Result<Sharding> parse_hlo_sharding(std::string_view text);

// HLO text, as XLA prints it. A max or min reduction is printed as the metadata that carries it.
std::string to_string(const Sharding& sharding);

// Reads what OpSharding::SerializeAsString() gives. No bytes at all mean replicated. Repeated
// fields may be packed or not. Unknown fields are skipped, as is metadata but for a reduction. The
// named form, which is field 14, gives its grid.
//
// Malformed bytes and protobuf's text format are kParse. Field 1 of the named form, in which an
// older XLA kept a tuple, is kUnsupported; no such release is tested. It also refuses what
// Sharding's own functions do.
Result<Sharding> parse_op_sharding(ConstBytes bytes);

// The bytes that XLA writes for this sharding, for OpSharding::ParseFromString(). They hold no
// metadata but a reduction, and {replicated} is no bytes at all.
std::string to_op_sharding(const Sharding& sharding);

SHARDMATH_NAMESPACE_END

template <>
struct std::hash<shardmath::Sharding> {
  std::size_t operator()(const shardmath::Sharding& sharding) const { return sharding.hash(); }
};
