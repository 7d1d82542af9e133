// SPDX-License-Identifier: Apache-2.0
// Many tensors between processes, through the caller's all-to-all.
#pragma once

#include "shardmath/all_to_all/all_to_all.hpp"
#include "shardmath/layout.hpp"
#include "shardmath/options.hpp"

#ifdef SHARDMATH_DETAIL_WITH_DEFINITIONS
#include "shardmath/detail/all_to_all/all_to_all.hpp"
#endif
