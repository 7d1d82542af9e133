// SPDX-License-Identifier: Apache-2.0
#pragma once

#include "shardmath/values/dtype.hpp"

SHARDMATH_NAMESPACE_BEGIN
namespace detail {

constexpr bool is_float(DType type) { return type >= DType::kF64 && type <= DType::kF8E5M2; }
constexpr bool is_integer(DType type) { return type >= DType::kS4 && type <= DType::kU64; }
constexpr bool is_signed_integer(DType type) { return type >= DType::kS4 && type <= DType::kS64; }
constexpr bool is_unsigned_integer(DType type) { return type >= DType::kU4 && type <= DType::kU64; }

}  // namespace detail
SHARDMATH_NAMESPACE_END
