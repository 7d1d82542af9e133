// SPDX-License-Identifier: Apache-2.0
// A shard in words, for to_string and for the drawings.
#pragma once

#include <cstddef>
#include <optional>
#include <string>

#include "shardmath/detail/layout/layout_data.hpp"

SHARDMATH_NAMESPACE_BEGIN
namespace detail {

// Padding that lengthens no one dim: holes, or the end of a flat range.
inline bool has_loose_padding(const Shard& shard) {
  const std::optional<FlatRange> flat = shard.flat_range();
  return flat ? flat->padded_extent > flat->extent : !holes_of(shard).empty();
}

inline bool is_padded(const Shard& shard) {
  return shard.buffer_shape != shard.data_shape() || has_loose_padding(shard);
}

inline std::string describe_pieces(const Shard& shard, std::size_t most_shown) {
  if (shard.piece_count() == 0) return "nothing";
  std::string text;
  for (std::size_t i = 0; i < smaller(shard.piece_count(), most_shown); ++i) {
    text += concat(i > 0 ? ", " : "", shard.piece(i).box);
  }
  if (shard.piece_count() > most_shown) text += concat(" +", shard.piece_count() - most_shown);
  return text;
}

// "[3,4] padded", or for a flat shard "[4] from flat index 8".
inline std::string describe_shard_buffer(const Shard& shard) {
  const char* const padded = is_padded(shard) ? " padded" : "";
  const std::optional<FlatRange> flat = shard.flat_range();
  if (!flat) return concat(shard.buffer_shape, padded);
  return concat("[", flat->padded_extent, "]", padded, " from flat index ", flat->offset);
}

inline bool names_placements(const Layout& layout) {
  for (const Shard& shard : layout.shards()) {
    if (shard.placement != Placement{shard.device}) return true;
  }
  return false;
}

}  // namespace detail
SHARDMATH_NAMESPACE_END
