// SPDX-License-Identifier: Apache-2.0
// A layout as a picture or a table. None of these can fail.
#pragma once

#include <cstddef>
#include <string>

#include "shardmath/layout/layout.hpp"

SHARDMATH_NAMESPACE_BEGIN

// The limits bound the output, whatever the layout; what they leave out is marked "...". At least
// one slice is shown.
struct DrawOptions {
  std::string title;                   // UTF-8; markup in it is escaped
  std::size_t max_cells_per_dim = 16;  // at least 3 are shown
  std::size_t max_slices = 8;          // where more than two dims are cut
  std::size_t max_table_rows = 64;
};

// The tensor as a grid of cells over the last two dims that are cut, once for each slice of the
// rest. A cell names the devices that hold it, and "+60" counts more. "*" marks padded buffers, and
// "none" a gap.
std::string draw_grid(const Layout& layout, const DrawOptions& options = {});

// One line for each shard: its device, placement, replica number, first four boxes and buffer
// shape.
std::string draw_table(const Layout& layout, const DrawOptions& options = {});

// The picture of draw_grid as an SVG document, roughly to scale. Padding is hatched, and a gap has
// a red outline.
std::string draw_svg(const Layout& layout, const DrawOptions& options = {});

SHARDMATH_NAMESPACE_END
