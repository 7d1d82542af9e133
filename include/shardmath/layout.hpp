// SPDX-License-Identifier: Apache-2.0
// Layouts, and those made from boxes, flat ranges, blocks and other layouts. The headers of the
// notations, the plans and the drawings bring them in.
#pragma once

#include "shardmath/layout/block_cyclic.hpp"
#include "shardmath/layout/from_boxes.hpp"
#include "shardmath/layout/from_flat_ranges.hpp"
#include "shardmath/layout/join.hpp"
#include "shardmath/layout/layout.hpp"
#include "shardmath/values.hpp"

#ifdef SHARDMATH_DETAIL_WITH_DEFINITIONS
#include "shardmath/detail/layout/block_cyclic.hpp"
#include "shardmath/detail/layout/from_boxes.hpp"
#include "shardmath/detail/layout/from_flat_ranges.hpp"
#include "shardmath/detail/layout/join.hpp"
#include "shardmath/detail/layout/layout.hpp"
#endif
