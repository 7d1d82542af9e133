// SPDX-License-Identifier: Apache-2.0
// Collects the elements of a tuple that is being read, within the limits.
#pragma once

#include <cstddef>
#include <cstdint>
#include <utility>

#include "shardmath/detail/notations/xla/sharding_data.hpp"

SHARDMATH_NAMESPACE_BEGIN
namespace detail {

SHARDMATH_DETAIL_COLD inline Result<void> check_tuple_size(std::size_t size) {
  if (size <= kMaxTupleElements) return {};
  return fail(ErrorCode::kLimitExceeded, "a tuple may hold at most ", kMaxTupleElements,
              " shardings");
}

// The canonical form can turn a short iota into a long list, so the lists together may be only
// kMaxShards longer than the input.
class TupleBuilder {
 public:
  explicit TupleBuilder(std::size_t input_bytes) : ids_left_(kMaxShards + to_int64(input_bytes)) {}

  // For an element that is no tuple.
  SHARDMATH_DETAIL_COLD Result<void> add(Sharding element) {
    ids_left_ -= to_int64(listed_devices(element).size());
    if (ids_left_ < 0) {
      return fail(ErrorCode::kLimitExceeded, "the tuple's iotas expand to more than ", kMaxShards,
                  " device ids");
    }
    if (!tuple_) tuple_ = new_sharding_data(ShardingKind::kTuple);
    tuple_->elements.emplace_back(std::move(element));
    return check_tuple_size(tuple_->elements.size());
  }

  Sharding build() && { return ShardingAccess::wrap(std::move(tuple_)); }

 private:
  std::int64_t ids_left_;
  Shared<ShardingData> tuple_;  // null while it is empty
};

}  // namespace detail
SHARDMATH_NAMESPACE_END
