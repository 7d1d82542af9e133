// SPDX-License-Identifier: Apache-2.0
// Drawings of layouts, as text and as SVG.
#pragma once

#include "shardmath/draw/draw.hpp"
#include "shardmath/layout.hpp"

#ifdef SHARDMATH_DETAIL_WITH_DEFINITIONS
#include "shardmath/detail/draw/draw_svg.hpp"
#include "shardmath/detail/draw/draw_text.hpp"
#endif
