// SPDX-License-Identifier: Apache-2.0
// Lets the kit's detail namespace use the library's helpers for integers, boxes and messages.
#pragma once

#include "shardmath/detail/support/errors.hpp"
#include "shardmath/detail/support/index_math.hpp"
#include "shardmath/detail/support/text.hpp"
#include "shardmath/testing/config.hpp"

SHARDMATH_NAMESPACE_BEGIN
namespace testing::detail {

using namespace ::shardmath::detail;

}  // namespace testing::detail
SHARDMATH_NAMESPACE_END
