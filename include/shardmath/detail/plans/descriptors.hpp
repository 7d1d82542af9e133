// A plan as a list of byte ranges, for a transport of the caller's: RDMA, DMA, batched copies.
#pragma once

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <utility>

#include "shardmath/detail/base/index_iterator.hpp"
#include "shardmath/detail/support/object_vector.hpp"
#include "shardmath/detail/base/shared.hpp"
#include "shardmath/detail/plans/flatten.hpp"

SHARDMATH_NAMESPACE_BEGIN

class Descriptors;

namespace detail {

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
    return data_ == nullptr ? std::size_t{0}
                            : detail::Flattener(*data_, is_padding_, options).size();
  }

  // Writes one entry for each run, and returns their number. The bases are the addresses of the
  // buffers, in the order that run() takes them, and may be another process's or a device's. The
  // padding is listed too, after the data, and so a plan that has any needs FlattenOptions::fill.
  Result<std::size_t> flatten(Span<std::uint64_t> source_bases, Span<std::uint64_t> target_bases,
                              const DescriptorArrays& flat,
                              const FlattenOptions& options = {}) const {
    if (data_ == nullptr) return std::size_t{0};
    return detail::Flattener(*data_, is_padding_, options).write(source_bases, target_bases, flat);
  }

 private:
  friend Result<Descriptors> detail::describe(Span<detail::Member>);

  Descriptors(detail::Shared<const detail::Described> data, bool is_padding)
      : data_(std::move(data)),
        members_(is_padding ? data_->fills : data_->moves),
        is_padding_(is_padding) {}

  detail::Kept<const detail::Described> data_;
  Span<detail::DescribedMember> members_;
  bool is_padding_ = false;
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
      ObjectVector<DescribedMember>& list = kind == 1 ? data->fills : data->moves;
      list.emplace_back(DescribedMember{describe_member(member, /*is_padding=*/kind == 1),
                                        item_counts[kind], next, member.repeats, source_count,
                                        target_count});
      item_counts[kind] += member.repeats * list.back().items.size();
    }
    for (const Program& program : programs_of(member)) note_fills(program.list, *data);
    next.number += member.repeats;
    next.first_source += member.repeats * source_count;
    next.first_target += member.repeats * target_count;
  }
  return Descriptors(std::move(data), /*is_padding=*/false);
}

SHARDMATH_NAMESPACE_END
