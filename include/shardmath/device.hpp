// SPDX-License-Identifier: Apache-2.0
// Runs of a Plan through a backend's callbacks. It makes no plans: for that, also include
// plans.hpp.
#pragma once

#include "shardmath/device/callbacks.hpp"
#include "shardmath/device/prepared_run.hpp"
#include "shardmath/plan.hpp"

#ifdef SHARDMATH_DETAIL_WITH_DEFINITIONS
#include "shardmath/detail/device/device.hpp"
#endif
