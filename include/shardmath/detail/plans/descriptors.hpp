// SPDX-License-Identifier: Apache-2.0
// Defines the members of Descriptors.
#pragma once

#include <algorithm>
#include <cstddef>
#include <cstdint>

#include "shardmath/detail/plans/describe.hpp"

SHARDMATH_NAMESPACE_BEGIN

SHARDMATH_DETAIL_API Descriptor Descriptors::operator[](std::size_t index) const {
  const Span<detail::DescribedMember> members = is_padding_ ? data_->fills : data_->moves;
  const detail::DescribedMember& member = *std::partition_point(
      members.begin(), members.end(),
      [index](const detail::DescribedMember& candidate) { return candidate.end_item() <= index; });
  Descriptor descriptor = member.items[(index - member.first_item) % member.items.size()];
  descriptor.tensor =
      member.first_tensor.number + (index - member.first_item) / member.items.size();
  return descriptor;
}

SHARDMATH_DETAIL_API Descriptors Descriptors::padding() const {
  if (data_ == nullptr) return {};
  return detail::DescriptorsAccess::wrap(data_, /*is_padding=*/true);
}

SHARDMATH_DETAIL_API Result<std::size_t> Descriptors::flat_size(
    const FlattenOptions& options) const {
  return data_ == nullptr ? std::size_t{0} : detail::Flattener(*data_, is_padding_, options).size();
}

SHARDMATH_DETAIL_API Result<std::size_t> Descriptors::flatten(Span<std::uint64_t> source_bases,
                                                              Span<std::uint64_t> target_bases,
                                                              const DescriptorArrays& flat,
                                                              const FlattenOptions& options) const {
  if (data_ == nullptr) return std::size_t{0};
  return detail::Flattener(*data_, is_padding_, options).write(source_bases, target_bases, flat);
}

SHARDMATH_NAMESPACE_END
