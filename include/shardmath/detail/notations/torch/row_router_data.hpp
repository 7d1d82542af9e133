// SPDX-License-Identifier: Apache-2.0
// What a RowRouter holds, and how the rest of the library makes one.
#pragma once

#include <cstdint>
#include <utility>

#include "shardmath/detail/base/row_rules.hpp"
#include "shardmath/detail/support/vector.hpp"
#include "shardmath/torch/row_router.hpp"

SHARDMATH_NAMESPACE_BEGIN
namespace detail {

static_assert(FoundRow().rank == kNoRow && FoundRow().local_row == kNoRow);

// Never changed once a RowRouter holds it.
struct RowRouterData {
  Vector<RowPart> parts;
  Vector<std::uint64_t> row_starts;
  Vector<std::uint64_t> bucket_starts;
  std::int64_t highest_output = 0;  // what route_int32 must be able to write
};

struct RowRouterAccess {
  // `rules` points into `data`.
  static RowRouter wrap(const RowRules& rules, Shared<const RowRouterData> data) {
    RowRouter router;
    router.rules_ = rules;
    router.data_ = std::move(data);
    return router;
  }
};

}  // namespace detail
SHARDMATH_NAMESPACE_END
