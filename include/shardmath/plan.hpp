// SPDX-License-Identifier: Apache-2.0
// Plan alone, for a file that only runs plans that were made elsewhere. The headers of the plans
// and of the device runs bring it in.
#pragma once

#include "shardmath/layout.hpp"
#include "shardmath/options.hpp"
#include "shardmath/plans/plan.hpp"

#ifdef SHARDMATH_DETAIL_WITH_DEFINITIONS
#include "shardmath/detail/plans/descriptors.hpp"
#include "shardmath/detail/plans/plan.hpp"
#endif
