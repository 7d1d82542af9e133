// SPDX-License-Identifier: Apache-2.0
// plan_copy alone: from one buffer to one buffer in another format.
#pragma once

#include "shardmath/plan.hpp"
#include "shardmath/plans/copy.hpp"

#ifdef SHARDMATH_DETAIL_WITH_DEFINITIONS
#include "shardmath/detail/planners/copy.hpp"
#endif
