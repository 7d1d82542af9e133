// SPDX-License-Identifier: Apache-2.0
// What every plan and run is told beside its layouts. The headers of the plans bring it in.
#pragma once

#include "shardmath/options/conversion.hpp"
#include "shardmath/options/copy_options.hpp"
#include "shardmath/options/executor.hpp"
#include "shardmath/options/loop_executor.hpp"
#include "shardmath/options/padding.hpp"
#include "shardmath/values.hpp"

#ifdef SHARDMATH_DETAIL_WITH_DEFINITIONS
#include "shardmath/detail/engine/copy_options.hpp"
#include "shardmath/detail/plans/conversion.hpp"
#include "shardmath/detail/plans/padding.hpp"
#endif
