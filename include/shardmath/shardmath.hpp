// All of shardmath but testing/ and the opt-in headers.
#pragma once

#include <memory>  // not for the library: code written for 1.0 may count on it

#include "shardmath/plans/conversion.hpp"
#include "shardmath/copy/strided_copy.hpp"
#include "shardmath/values/bytes.hpp"
#include "shardmath/values/element.hpp"
#include "shardmath/values/result.hpp"
#include "shardmath/torch.hpp"
#include "shardmath/xla.hpp"
#include "shardmath/detail/draw/draw_svg.hpp"
#include "shardmath/detail/draw/draw_text.hpp"
#include "shardmath/detail/layout/from_boxes.hpp"
#include "shardmath/detail/layout/from_flat_ranges.hpp"
#include "shardmath/detail/layout/grid_layout.hpp"
#include "shardmath/plan_copy.hpp"
#include "shardmath/tiling.hpp"
#include "shardmath/detail/all_to_all/all_to_all.hpp"
#include "shardmath/detail/planners/batch.hpp"
#include "shardmath/detail/planners/gather.hpp"
#include "shardmath/detail/planners/reshard.hpp"
#include "shardmath/detail/planners/scatter.hpp"
