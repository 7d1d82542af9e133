// XLA's HloSharding as a value, always valid and in XLA's canonical form.
#pragma once

#include <cstddef>
#include <cstdint>
#include <new>
#include <optional>
#include <string_view>
#include <utility>
#include <vector>

#include "shardmath/detail/notations/xla/device_order.hpp"
#include "shardmath/detail/support/hash.hpp"
#include "shardmath/detail/support/vector.hpp"

SHARDMATH_NAMESPACE_BEGIN

inline constexpr std::size_t kMaxTupleElements = std::size_t{1} << 18;

// Numbered as OpSharding.Type is.
enum class ShardingKind {
  kReplicated,  // every device holds the whole tensor
  kMaximal,     // one device does
  kTuple,
  kTiled,      // OpSharding's OTHER
  kManual,     // each device holds values of its own
  kUnknown,    // left to the compiler; its data moves as if replicated
  kUnreduced,  // each device holds one term of a reduction
};

// How the terms of an unreduced value combine. Numbered as in XLA.
enum class Reduction { kSum, kMax, kMin };

// `shard_as ID` or `shard_like ID`: a hint to the compiler, which moves no data.
struct ShardGroup {
  std::int64_t id = 0;
  bool is_like = false;

  friend bool operator==(ShardGroup a, ShardGroup b) {
    return a.id == b.id && a.is_like == b.is_like;
  }
  friend bool operator!=(ShardGroup a, ShardGroup b) { return !(a == b); }
};

namespace detail {

inline constexpr const char* kShardingKindNames[] = {"replicated", "maximal", "tuple",    "tiled",
                                                     "manual",     "unknown", "unreduced"};
constexpr const char* name_of(ShardingKind kind) {
  return kShardingKindNames[static_cast<int>(kind)];
}

// The kinds that a subgroup may have, in canonical order.
inline constexpr ShardingKind kSubgroupKinds[] = {ShardingKind::kManual, ShardingKind::kUnreduced,
                                                  ShardingKind::kReplicated};

// Outside the named form, XLA keeps a max or a min in the metadata: under this op_type, as op_name.
inline constexpr std::string_view kReductionOpType = "sdy::reduction_op";
constexpr const char* op_name_of(Reduction reduction) {
  return reduction == Reduction::kMax ? "MAX" : "MIN";
}
// Changes `reduction` if one entry of the metadata names one.
inline void note_reduction(std::string_view op_type, std::string_view op_name,
                           Reduction& reduction) {
  if (op_type != kReductionOpType) return;
  if (op_name == op_name_of(Reduction::kMax)) reduction = Reduction::kMax;
  if (op_name == op_name_of(Reduction::kMin)) reduction = Reduction::kMin;
}

struct ShardingAccess;

}  // namespace detail

class Sharding {
 public:
  SHARDMATH_DETAIL_NOINLINE Sharding(const Sharding&) = default;
  SHARDMATH_DETAIL_NOINLINE Sharding& operator=(const Sharding&) = default;
  SHARDMATH_DETAIL_NOINLINE ~Sharding() = default;

  // A moved-from sharding is the empty tuple, which has no layout.
  SHARDMATH_DETAIL_NOINLINE Sharding(Sharding&& other) noexcept
      : kind_(std::exchange(other.kind_, ShardingKind::kTuple)),
        reduction_(std::exchange(other.reduction_, Reduction::kSum)),
        tile_dims_(std::move(other.tile_dims_)),
        subgroups_(std::move(other.subgroups_)),
        order_(std::move(other.order_)),
        elements_(std::move(other.elements_)),
        group_(other.group_) {
    other.group_.reset();
  }
  SHARDMATH_DETAIL_NOINLINE Sharding& operator=(Sharding&& other) noexcept {
    Sharding taken(std::move(other));
    this->~Sharding();
    ::new (this) Sharding(std::move(taken));
    return *this;
  }

  static Sharding replicated() { return Sharding(ShardingKind::kReplicated); }
  static Sharding unknown() { return Sharding(ShardingKind::kUnknown); }
  static Sharding manual() { return Sharding(ShardingKind::kManual); }
  static Sharding unreduced() { return Sharding(ShardingKind::kUnreduced); }

  static Result<Sharding> maximal(std::int64_t device) {
    SHARDMATH_TRY(detail::check_device_ids({device}));
    Sharding sharding(ShardingKind::kMaximal);
    sharding.order_ = detail::DeviceOrder::of_list({device});
    return sharding;
  }

  // `devices` fill the grid `tile_dims` row-major. The last dims, one for each of `subgroups`, cut
  // no data: {kReplicated} is `last_tile_dim_replicate`. A list of one device gives maximal().
  static Result<Sharding> tiled(DimsView tile_dims, Span<std::int64_t> devices,
                                Span<ShardingKind> subgroups = {}) {
    if (devices.empty()) return detail::invalid("a tiled sharding needs at least one device");
    SHARDMATH_TRY(detail::check_device_ids(devices));
    SHARDMATH_TRY(check_grid(tile_dims, detail::to_int64(devices.size()), subgroups));
    if (devices.size() == 1) return maximal(devices[0]);
    return canonical(tile_dims, detail::DeviceOrder::of_list({devices.begin(), devices.end()}),
                     subgroups);
  }

  // The same with the devices `<=[reshape_dims]T(permutation)`; by default 0..n-1.
  static Result<Sharding> iota(DimsView tile_dims, DimsView reshape_dims = {},
                               DimsView permutation = {}, Span<ShardingKind> subgroups = {}) {
    Result<detail::DeviceOrder> order =
        detail::DeviceOrder::of_iota(reshape_dims.empty() ? tile_dims : reshape_dims, permutation);
    SHARDMATH_TRY(order);
    SHARDMATH_TRY(check_grid(tile_dims, order->size(), subgroups));
    return canonical(tile_dims, std::move(*order), subgroups);
  }

  // Tuples are flat: one element for each leaf of the tuple shape.
  static Result<Sharding> tuple(std::vector<Sharding> elements) {
    if (elements.size() > kMaxTupleElements) {
      return detail::fail(ErrorCode::kLimitExceeded, "a tuple may hold at most ", kMaxTupleElements,
                          " shardings");
    }
    for (std::size_t i = 0; i < elements.size(); ++i) {
      if (elements[i].kind_ == ShardingKind::kTuple) {
        return detail::invalid("element ", i, " of a tuple is a tuple; tuples are flat");
      }
    }
    Sharding sharding(ShardingKind::kTuple);
    sharding.elements_ = std::move(elements);
    return sharding;
  }

  Result<Sharding> with_group(ShardGroup group) const {
    if (kind_ == ShardingKind::kTuple) return detail::invalid("a tuple has no shard group");
    if (group.id < 0) return detail::invalid("shard group ", group.id, " is negative");
    Sharding grouped = *this;
    grouped.group_ = group;
    return grouped;
  }

  // A sharding with no unreduced part has nothing to reduce, and stays as it is.
  Result<Sharding> with_reduction(Reduction reduction) const {
    SHARDMATH_TRY(detail::check_enum("Reduction", reduction, Reduction::kMin));
    if (kind_ == ShardingKind::kTuple) return detail::invalid("a tuple has no reduction");
    Sharding reducing = *this;
    reducing.set_reduction(reduction);
    return reducing;
  }

  ShardingKind kind() const { return kind_; }
  // The whole grid, subgroup dims included. Empty unless tiled.
  DimsView tile_dims() const SHARDMATH_DETAIL_BORROWED { return tile_dims_; }
  Span<ShardingKind> subgroups() const SHARDMATH_DETAIL_BORROWED { return subgroups_; }
  // tile_dims() less the subgroup dims: one entry for each dim of the tensor.
  DimsView tiles_per_dim() const SHARDMATH_DETAIL_BORROWED {
    return {tile_dims_.data(), tile_dims_.size() - subgroups_.size()};
  }
  // How many devices the sharding names: 0 unless it is tiled or maximal.
  std::int64_t device_count() const {
    return kind_ == ShardingKind::kTiled || kind_ == ShardingKind::kMaximal ? order_.size() : 0;
  }
  // For 0 <= position < device_count(), row-major in tile_dims().
  std::int64_t device_at(std::int64_t position) const {
    SHARDMATH_ASSERT(position >= 0 && position < device_count());
    return order_.at(position);
  }
  Span<Sharding> elements() const SHARDMATH_DETAIL_BORROWED {
    return {elements_.data(), elements_.size()};
  }
  std::optional<ShardGroup> group() const { return group_; }
  Reduction reduction() const { return reduction_; }

  // An iota and a list of the same devices hash alike, so this reads ever sparser positions.
  std::size_t hash() const {
    detail::Hasher hasher;
    hasher.add(kind_).add(tile_dims());
    for (const ShardingKind kind : subgroups_) hasher.add(kind);
    for (std::int64_t position = 0; position < device_count(); position += 1 + position / 32) {
      hasher.add(order_.at(position));
    }
    if (group_) hasher.add(group_->id).add(group_->is_like);
    hasher.add(reduction_);
    for (const Sharding& element : elements_) hasher.add(element.hash());
    return hasher.value();
  }

  // As in XLA, an iota equals the list of its devices.
  friend bool operator==(const Sharding& a, const Sharding& b) {
    return a.kind_ == b.kind_ && a.tile_dims_ == b.tile_dims_ && a.subgroups_ == b.subgroups_ &&
           a.group_ == b.group_ && a.reduction_ == b.reduction_ && a.order_ == b.order_ &&
           a.elements_ == b.elements_;
  }
  friend bool operator!=(const Sharding& a, const Sharding& b) { return !(a == b); }

 private:
  friend struct detail::ShardingAccess;

  explicit Sharding(ShardingKind kind) : kind_(kind) {}

  void set_reduction(Reduction reduction) {
    if (kind_ == ShardingKind::kUnreduced) reduction_ = reduction;
    for (const ShardingKind kind : subgroups_) {
      if (kind == ShardingKind::kUnreduced) reduction_ = reduction;
    }
  }

  static Result<void> check_grid(DimsView tile_dims, std::int64_t device_count,
                                 Span<ShardingKind> subgroups) {
    const Result<std::int64_t> size = detail::grid_size(tile_dims, "tile dims");
    SHARDMATH_TRY(size);
    if (tile_dims.empty()) return detail::invalid("a tiled sharding needs at least one tile dim");
    if (*size != device_count) {
      return detail::invalid("tile dims ", tile_dims, " need ", *size, " devices, but ",
                             device_count, " were given");
    }
    if (subgroups.size() > tile_dims.size()) {
      return detail::invalid(subgroups.size(), " subgroups do not fit tile dims ", tile_dims);
    }
    for (const ShardingKind kind : subgroups) {
      if (kind != ShardingKind::kReplicated && kind != ShardingKind::kManual &&
          kind != ShardingKind::kUnreduced) {
        return detail::invalid("a subgroup must be replicated, manual or unreduced, not of type ",
                               static_cast<int>(kind));
      }
    }
    return detail::check_shape(tile_dims.subspan(0, tile_dims.size() - subgroups.size()),
                               "the tile grid");
  }

  static Result<Sharding> canonical(DimsView tile_dims, detail::DeviceOrder order,
                                    Span<ShardingKind> subgroups) {
    const DimsView data_dims = tile_dims.subspan(0, tile_dims.size() - subgroups.size());
    Sharding sharding(ShardingKind::kTiled);
    sharding.tile_dims_.reserve(tile_dims.size());
    sharding.tile_dims_.assign(data_dims.begin(), data_dims.end());
    sharding.order_ = std::move(order);
    if (subgroups.empty()) return sharding;

    const bool is_uncut = element_count(data_dims) == 1;
    bool is_one_kind = true;
    for (const ShardingKind kind : subgroups) is_one_kind = is_one_kind && kind == subgroups[0];
    if (is_uncut && is_one_kind) return Sharding(subgroups[0]);

    SHARDMATH_TRY(sharding.add_subgroups(tile_dims, subgroups));
    const Span<ShardingKind> merged = sharding.subgroups_;
    // XLA does not shorten a lone unreduced subgroup at this stage.
    if (is_uncut && merged.size() == 1 && merged[0] != ShardingKind::kUnreduced) {
      return Sharding(merged[0]);
    }
    if (!merged.empty() && merged.back() == ShardingKind::kReplicated) {
      SHARDMATH_TRY(sharding.order_.sort_groups(sharding.tile_dims_.back()));
    }
    return sharding;
  }

  // Appends one dim for each kind of subgroup that is larger than 1, in canonical order.
  Result<void> add_subgroups(DimsView given_dims, Span<ShardingKind> given_kinds) {
    const std::size_t rank = tile_dims_.size();
    BasicDims<detail::kMaxGridDims> permutation;
    for (std::size_t dim = 0; dim < rank; ++dim) permutation.push_back(detail::to_int64(dim));
    for (const ShardingKind kind : detail::kSubgroupKinds) {
      std::int64_t size = 1;
      for (std::size_t dim = rank; dim < given_dims.size(); ++dim) {
        if (given_kinds[dim - rank] != kind) continue;
        size *= given_dims[dim];
        permutation.push_back(detail::to_int64(dim));
      }
      if (size == 1) continue;
      tile_dims_.push_back(size);
      subgroups_.push_back(kind);
    }
    return subgroups_.size() > 1 ? order_.transpose(given_dims, permutation) : Result<void>();
  }

  ShardingKind kind_;
  Reduction reduction_ = Reduction::kSum;
  detail::Vector<std::int64_t> tile_dims_;
  detail::Vector<ShardingKind> subgroups_;
  detail::DeviceOrder order_;
  std::vector<Sharding> elements_;
  std::optional<ShardGroup> group_;
};

namespace detail {

struct ShardingAccess {
  static const DeviceOrder& order(const Sharding& sharding) { return sharding.order_; }
  // For the kinds that name no device.
  static Sharding of_kind(ShardingKind kind) { return Sharding(kind); }
  // with_reduction, in place.
  static void set_reduction(Sharding& sharding, Reduction reduction) {
    sharding.set_reduction(reduction);
  }
  // For dims, devices and subgroups that fit each other.
  static Result<Sharding> canonical(DimsView tile_dims, DeviceOrder order,
                                    Span<ShardingKind> subgroups) {
    return Sharding::canonical(tile_dims, std::move(order), subgroups);
  }
};

// The size of the subgroup of one kind; 1 if there is none.
inline std::int64_t subgroup_size(const Sharding& sharding, ShardingKind kind) {
  const std::size_t rank = sharding.tiles_per_dim().size();
  for (std::size_t i = 0; i < sharding.subgroups().size(); ++i) {
    if (sharding.subgroups()[i] == kind) return sharding.tile_dims()[rank + i];
  }
  return 1;
}

inline bool replicates_on_last_dim_only(const Sharding& sharding) {
  return sharding.subgroups().size() == 1 && sharding.subgroups()[0] == ShardingKind::kReplicated;
}

}  // namespace detail
SHARDMATH_NAMESPACE_END

template <>
struct std::hash<shardmath::Sharding> {
  std::size_t operator()(const shardmath::Sharding& sharding) const { return sharding.hash(); }
};
