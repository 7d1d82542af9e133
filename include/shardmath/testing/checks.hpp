// SPDX-License-Identifier: Apache-2.0
// Checks for a property to return: of a buffer's bytes, and of a layout.
#pragma once

#include <string_view>

#include "shardmath/layout/layout.hpp"
#include "shardmath/values/bytes.hpp"
#include "shardmath/values/integer_list.hpp"
#include "shardmath/values/result.hpp"

SHARDMATH_NAMESPACE_BEGIN
namespace testing {

// Refuses buffers that differ in size or in any byte, as kBufferMismatch. `what` names the buffer
// in the message, which gives the first difference.
Result<void> check_same_bytes(std::string_view what, ConstBytes actual, ConstBytes expected);

struct InvariantOptions {
  // Accept shards that leave out part of the tensor, or some of its replicas.
  bool allow_gaps = false;
};

// Checks what holds for the shape and shards of every Layout, and names the first fault:
// - Each box lies in the tensor.
// - A shard's pieces and holes fill its data shape, which fits its buffer, or else its pieces make
//   up its flat range.
// - Any two pieces are equal or disjoint (kOverlap), and together they cover the tensor (kGap).
// - Replicas of the tensor's values are numbered from 0.
// The time is quadratic in the number of pieces, whatever the tensor's size.
Result<void> check_invariants(const IntegerList& shape, Span<Shard> shards, ShardValues values,
                              const InvariantOptions& options = {});
Result<void> check_invariants(const Layout& layout, const InvariantOptions& options = {});

}  // namespace testing
SHARDMATH_NAMESPACE_END
