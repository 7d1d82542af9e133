// A plan as a list of byte ranges, for a transport of the caller's: RDMA, DMA, batched copies.
#pragma once

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <cstring>
#include <utility>

#include "shardmath/core/index_iterator.hpp"
#include "shardmath/core/object_vector.hpp"
#include "shardmath/core/shared.hpp"
#include "shardmath/transfer/plan/descriptor_list.hpp"

SHARDMATH_NAMESPACE_BEGIN

// Three arrays of the caller's, each with room for `capacity` entries.
struct DescriptorArrays {
  std::uint64_t* source_addresses = nullptr;
  std::uint64_t* target_addresses = nullptr;
  std::uint64_t* sizes_bytes = nullptr;
  std::size_t capacity = 0;
};

struct FlattenOptions {
  // A longer run is cut into several entries.
  std::int64_t max_size_bytes = kMaxBytes;
};

class Descriptors;

namespace detail {

// A member's descriptors are stored once, however many tensors it has.
struct DescribedMember {
  Vector<Descriptor> items;
  std::size_t first_item;  // in the whole range
  Tensor first_tensor;
  std::size_t repeats;
  std::size_t source_count;  // buffers of one tensor
  std::size_t target_count;
};

struct Described {
  ObjectVector<DescribedMember> members[2];  // the moves, and the padding
  Tensor totals;
};

inline Result<Descriptors> describe(Span<Member> members);

}  // namespace detail

// Tensor after tensor. Making every copy, in any order, and filling padding() does what running the
// plan does. Immutable and cheap to copy.
class Descriptors {
 public:
  using iterator = detail::IndexIterator<Descriptors, Descriptor>;

  Descriptors() = default;

  std::size_t size() const {
    if (members_.empty()) return 0;
    return members_.back().first_item + members_.back().repeats * members_.back().items.size();
  }
  bool empty() const { return size() == 0; }
  iterator begin() const { return {*this, 0}; }
  iterator end() const { return {*this, size()}; }

  Descriptor operator[](std::size_t index) const {
    const detail::DescribedMember& member = *std::partition_point(
        members_.begin(), members_.end(), [index](const detail::DescribedMember& candidate) {
          return candidate.first_item + candidate.repeats * candidate.items.size() <= index;
        });
    Descriptor descriptor = member.items[(index - member.first_item) % member.items.size()];
    descriptor.tensor =
        member.first_tensor.number + (index - member.first_item) / member.items.size();
    return descriptor;
  }

  // The ranges of the targets that the caller must fill with the plan's Padding. Their source
  // fields are 0.
  Descriptors padding() const {
    return data_ != nullptr ? Descriptors(data_, true) : Descriptors();
  }

  // How many entries flatten writes.
  Result<std::size_t> flat_size(const FlattenOptions& options = {}) const {
    if (options.max_size_bytes <= 0) {
      return detail::invalid("max_size_bytes is ", options.max_size_bytes, "; it must be positive");
    }
    std::int64_t total = 0;
    for (const detail::DescribedMember& member : members_) {
      std::int64_t count = 0;
      for (const Descriptor& item : member.items) {
        const bool is_cut = item.size_bytes > options.max_size_bytes;
        count = detail::saturating_add(
            count,
            item.count * (is_cut ? detail::ceil_div(item.size_bytes, options.max_size_bytes) : 1));
      }
      total = detail::checked_add(
          total, detail::checked_multiply(count, detail::to_int64(member.repeats)));
    }
    if (total >= 0 && detail::holds_bytes(PTRDIFF_MAX / 8, total)) return detail::to_size(total);
    return detail::fail(ErrorCode::kLimitExceeded, "the flat list is too long to address");
  }

  // Writes one entry for each run, and returns their number. The bases are the addresses of the
  // buffers, in the order that run() takes them, and may be another process's or a device's.
  Result<std::size_t> flatten(Span<std::uint64_t> source_bases, Span<std::uint64_t> target_bases,
                              const DescriptorArrays& flat,
                              const FlattenOptions& options = {}) const {
    Result<std::size_t> count = flat_size(options);
    if (!count.ok() || data_ == nullptr) return count;
    const detail::Tensor& totals = data_->totals;
    if (source_bases.size() != totals.first_source || target_bases.size() != totals.first_target) {
      return detail::fail(ErrorCode::kBufferMismatch, source_bases.size(), " source bases and ",
                          target_bases.size(), " target bases were given for ", totals.first_source,
                          " and ", totals.first_target, " buffers");
    }
    const bool has_arrays = flat.source_addresses != nullptr && flat.target_addresses != nullptr &&
                            flat.sizes_bytes != nullptr;
    if (*count > (has_arrays ? flat.capacity : 0)) {
      return detail::fail(ErrorCode::kBufferMismatch, "the flat list has ", *count,
                          " entries, but the arrays have room for ",
                          has_arrays ? flat.capacity : 0);
    }
    std::size_t next = 0;
    for (const detail::DescribedMember& member : members_) {
      next = flatten_member(member, source_bases.data() + member.first_tensor.first_source,
                            target_bases.data() + member.first_tensor.first_target, flat, next,
                            options.max_size_bytes);
    }
    return count;
  }

 private:
  friend Result<Descriptors> detail::describe(Span<detail::Member>);

  Descriptors(detail::Shared<const detail::Described> data, bool is_padding)
      : data_(std::move(data)), members_(data_->members[is_padding ? 1 : 0]) {}

  // Entries [first, end) of the first tensor, which are all between the same two buffers.
  struct Stretch {
    std::size_t first;
    std::size_t end;
    std::size_t source;
    std::size_t target;
  };

  // Works out the first tensor's entries. The others differ only in their bases.
  static std::size_t flatten_member(const detail::DescribedMember& member,
                                    const std::uint64_t* sources, const std::uint64_t* targets,
                                    DescriptorArrays flat, std::size_t next,
                                    std::int64_t most_bytes) {
    detail::Vector<Stretch> stretches;
    for (const Descriptor& item : member.items) {
      if (stretches.empty() || stretches.back().source != item.source_shard ||
          stretches.back().target != item.target_shard) {
        stretches.push_back({next, next, item.source_shard, item.target_shard});
      }
      for (std::int64_t run = 0; run < item.count; ++run) {
        const std::int64_t from = item.source_offset_bytes + run * item.source_stride_bytes;
        const std::int64_t to = item.target_offset_bytes + run * item.target_stride_bytes;
        for (std::int64_t done = 0, size = 0; done < item.size_bytes; done += size, ++next) {
          size = detail::smaller(most_bytes, item.size_bytes - done);
          flat.source_addresses[next] =
              sources[item.source_shard] + static_cast<std::uint64_t>(from + done);
          flat.target_addresses[next] =
              targets[item.target_shard] + static_cast<std::uint64_t>(to + done);
          flat.sizes_bytes[next] = static_cast<std::uint64_t>(size);
        }
      }
      stretches.back().end = next;
    }
    for (std::size_t repeat = 1; repeat < member.repeats; ++repeat) {
      for (const Stretch& stretch : stretches) {
        const std::size_t count = stretch.end - stretch.first;
        shift(flat.source_addresses, stretch.first, next, count,
              sources[repeat * member.source_count + stretch.source] - sources[stretch.source]);
        shift(flat.target_addresses, stretch.first, next, count,
              targets[repeat * member.target_count + stretch.target] - targets[stretch.target]);
        std::copy_n(flat.sizes_bytes + stretch.first, count, flat.sizes_bytes + next);
        next += count;
      }
    }
    return next;
  }

  static void shift(std::uint64_t* values, std::size_t from, std::size_t to, std::size_t count,
                    std::uint64_t by) {
    std::size_t i = 0;
    // Loaded before any is stored, so that the compiler can use vectors.
    for (; i + 4 <= count; i += 4) {
      const std::uint64_t four[] = {values[from + i] + by, values[from + i + 1] + by,
                                    values[from + i + 2] + by, values[from + i + 3] + by};
      std::memcpy(values + to + i, four, sizeof(four));
    }
    for (; i < count; ++i) values[to + i] = values[from + i] + by;
  }

  detail::Shared<const detail::Described> data_;
  Span<detail::DescribedMember> members_;
};

inline Result<Descriptors> detail::describe(Span<Member> members) {
  SHARDMATH_DETAIL_TRY(check_has_tables(members));
  for (const Member& member : members) SHARDMATH_DETAIL_TRY(check_describable(member));
  auto data = Shared<Described>::make();
  Tensor& next = data->totals;
  std::size_t item_counts[2] = {};
  for (const Member& member : members) {
    const std::size_t source_count = member.plan->source.buffer_count();
    const std::size_t target_count = member.plan->target.buffer_count();
    for (std::size_t kind = 0; kind < 2; ++kind) {
      data->members[kind].emplace_back(
          DescribedMember{describe_member(member, /*is_padding=*/kind == 1), item_counts[kind],
                          next, member.repeats, source_count, target_count});
      item_counts[kind] += member.repeats * data->members[kind].back().items.size();
    }
    next.number += member.repeats;
    next.first_source += member.repeats * source_count;
    next.first_target += member.repeats * target_count;
  }
  return Descriptors(std::move(data), /*is_padding=*/false);
}

SHARDMATH_NAMESPACE_END
