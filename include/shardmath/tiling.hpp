// SPDX-License-Identifier: Apache-2.0
// The arithmetic alone: constexpr, no heap, no intrinsics, callable from CUDA device code.
#pragma once

#include "shardmath/tiling/iota_order.hpp"
#include "shardmath/tiling/split.hpp"
#include "shardmath/tiling/tile_grid.hpp"
