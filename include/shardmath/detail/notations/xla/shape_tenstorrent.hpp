// Tenstorrent's tiles, in XLA's terms.
#pragma once

#include <cstdint>
#include <vector>

#include "shardmath/detail/support/errors.hpp"

SHARDMATH_NAMESPACE_BEGIN

// The BufferFormat::tiles of ttnn's TILE_LAYOUT with Tile([height, width], transposed). A tile is
// stored as faces of up to 16x16, so the usual one is T(32,32)(16,16).
//
// The height is 1, 2, 4, 8, 16 or 32, and the width 16 or 32. Only 32x32 and 16x32 can be
// transposed. bfloat8_b and bfloat4_b share exponents between elements, and no tiles describe them.
inline Result<std::vector<std::vector<std::int64_t>>> tenstorrent_tiles(std::int64_t height = 32,
                                                                        std::int64_t width = 32,
                                                                        bool transposed = false) {
  using Tiles = std::vector<std::vector<std::int64_t>>;
  constexpr std::int64_t kFace = 16;
  if (height < 1 || 32 % height != 0 || (width != 16 && width != 32)) {
    return detail::invalid("Tenstorrent has no tile of ", height, "x", width,
                           ": the height is 1, 2, 4, 8, 16 or 32, and the width 16 or 32");
  }
  if (!transposed) return Tiles{{height, width}, {detail::smaller(height, kFace), kFace}};
  if (height < kFace || width != 32) {
    return detail::fail(ErrorCode::kUnsupported, "a transposed tile of ", height, "x", width,
                        " is not supported: only 32x32 and 16x32 are");
  }
  return Tiles{{height, width}, {height, 1}, {kFace, kFace, 1}};
}

SHARDMATH_NAMESPACE_END
