// SPDX-License-Identifier: Apache-2.0
// Lists of dims and boxes as text.
#pragma once

#include <string>

#include "shardmath/values/box.hpp"

SHARDMATH_NAMESPACE_BEGIN

// "[8,4]"
std::string to_string(DimsView dims);

// Half-open ranges, as in "[4,8)x[0,4)"; "[]" for rank 0. An invalid box gives its two lists.
std::string to_string(BoxView box);

SHARDMATH_NAMESPACE_END
