// SPDX-License-Identifier: Apache-2.0
// strided_copy alone, with no layout or plan.
#pragma once

#include "shardmath/plans/strided_copy.hpp"
#include "shardmath/values.hpp"

#ifdef SHARDMATH_DETAIL_WITH_DEFINITIONS
#include "shardmath/detail/engine/copy_options.hpp"
#include "shardmath/detail/engine/strided_copy.hpp"
#endif
