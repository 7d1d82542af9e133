// SPDX-License-Identifier: Apache-2.0
// Outside the named form, XLA keeps a max or a min in the metadata of a sharding.
#pragma once

#include <string_view>

#include "shardmath/xla/sharding.hpp"

SHARDMATH_NAMESPACE_BEGIN
namespace detail {

// Under this op_type, as the op_name.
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

}  // namespace detail
SHARDMATH_NAMESPACE_END
