// SPDX-License-Identifier: Apache-2.0
// Gathers, scatters, reshards, copies, batches and rows by id, run in memory. For runs through
// callbacks, also include device.hpp.
#pragma once

#include "shardmath/copy/strided_copy.hpp"
#include "shardmath/plan_copy.hpp"
#include "shardmath/plans/batch.hpp"
#include "shardmath/plans/gather.hpp"
#include "shardmath/plans/reshard.hpp"
#include "shardmath/plans/rows.hpp"
#include "shardmath/plans/scatter.hpp"

#ifdef SHARDMATH_DETAIL_WITH_DEFINITIONS
#include "shardmath/detail/planners/batch.hpp"
#include "shardmath/detail/planners/gather.hpp"
#include "shardmath/detail/planners/reshard.hpp"
#include "shardmath/detail/planners/scatter.hpp"
#include "shardmath/detail/rows/row_plan.hpp"
#endif
