// SPDX-License-Identifier: Apache-2.0
// The one search for the parts of a layout that overlap a box.
#pragma once

#include <cstddef>
#include <cstdint>
#include <utility>

#include "shardmath/detail/layout/coverage.hpp"
#include "shardmath/detail/layout/find_holes.hpp"
#include "shardmath/detail/layout/layout_data.hpp"

SHARDMATH_NAMESPACE_BEGIN
namespace detail {

class OverlapSearch {
 public:
  explicit OverlapSearch(const Layout& layout) : patches(LayoutAccess::patches(layout)) {}

  // Their numbers, in no set order. Valid until the next call.
  SHARDMATH_DETAIL_NOINLINE Span<std::uint32_t> find(BoxView box, std::size_t at_most = SIZE_MAX) {
    patches.index.find(box, found_, at_most);
    return found_;
  }

  // Adds the parts of `box` that the layout leaves out.
  SHARDMATH_DETAIL_COLD Result<void> add_gaps(BoxView box, Vector<Box>& gaps) {
    BoxList held(box.rank());
    for (const std::uint32_t patch : find(box)) held.push_back(intersect(patches.box(patch), box));
    if (count_uncovered(box, held) == 0) return {};
    const std::optional<BoxList> holes = find_holes(box, held, kMaxMissing - to_int64(gaps.size()));
    if (!holes) {
      return fail(ErrorCode::kLimitExceeded, "what is missing from ", box, " takes more than ",
                  kMaxMissing, " boxes");
    }
    for (std::size_t i = 0; i < holes->size(); ++i) gaps.push_back((*holes)[i]);
    return {};
  }

  const PatchTable& patches;

 private:
  static constexpr std::int64_t kMaxMissing = kMaxTransfers;

  Vector<std::uint32_t> found_;
};

inline Piece piece_of(const Layout& layout, Holder holder) {
  return layout.shards()[holder.shard].piece(holder.piece);
}

}  // namespace detail
SHARDMATH_NAMESPACE_END
