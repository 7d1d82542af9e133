// SPDX-License-Identifier: Apache-2.0
// Tenstorrent's tiles, in XLA's terms.
#pragma once

#include <cstdint>
#include <vector>

#include "shardmath/detail/support/errors.hpp"
#include "shardmath/xla/shape.hpp"

SHARDMATH_NAMESPACE_BEGIN

SHARDMATH_DETAIL_API Result<std::vector<std::vector<std::int64_t>>> tenstorrent_tiles(
    std::int64_t height, std::int64_t width, bool transposed) {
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
