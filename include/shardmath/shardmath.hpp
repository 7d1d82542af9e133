// All of shardmath but testing/ and the opt-in headers.
#pragma once

#include <memory>  // not for the library: code written for 1.0 may count on it

#include "shardmath/copy/conversion.hpp"
#include "shardmath/copy/strided_copy.hpp"
#include "shardmath/core/bytes.hpp"
#include "shardmath/core/element.hpp"
#include "shardmath/core/result.hpp"
#include "shardmath/dialects/torch.hpp"
#include "shardmath/dialects/xla.hpp"
#include "shardmath/layout/draw_svg.hpp"
#include "shardmath/layout/draw_text.hpp"
#include "shardmath/layout/from_boxes.hpp"
#include "shardmath/layout/from_flat_ranges.hpp"
#include "shardmath/layout/grid_layout.hpp"
#include "shardmath/plan_copy.hpp"
#include "shardmath/tiling.hpp"
#include "shardmath/transfer/all_to_all.hpp"
#include "shardmath/transfer/batch.hpp"
#include "shardmath/transfer/gather.hpp"
#include "shardmath/transfer/reshard.hpp"
#include "shardmath/transfer/scatter.hpp"
