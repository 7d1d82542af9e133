// SPDX-License-Identifier: Apache-2.0
// The one matcher: which patches of a source layout overlap which pieces of a target. A patch may
// have several replicas, and each planner chooses among them by its own rule.
#pragma once

#include <cstdint>

#include "shardmath/detail/matching/overlap_search.hpp"

SHARDMATH_NAMESPACE_BEGIN
namespace detail {

// Two pieces that overlap, the first chosen to fill that part of the second.
struct Match {
  Holder source;
  Holder target;
};

// What it finds comes in no set order.
class Matcher {
 public:
  // The layouts have one shape.
  Matcher(const Layout& source_layout, const Layout& target_layout)
      : source(source_layout), target(target_layout), in_source_(source), in_target_(target) {}

  const PatchTable& source_patches() const { return in_source_.patches; }

  // The source's patches that a piece of the target needs. Valid until the next call.
  Span<std::uint32_t> patches_for(Holder reader) {
    return in_source_.find(piece_of(target, reader).box);
  }

  // Calls visit(reader) for each piece of the target that needs the patch, while it gives true.
  template <class Visit>
  bool walk_readers(std::uint32_t source_patch, Visit visit) {
    for (const std::uint32_t patch : in_target_.find(source_patches().box(source_patch))) {
      for (const Holder reader : in_target_.patches.holders_of(patch)) {
        if (!visit(reader)) return false;
      }
    }
    return true;
  }

  // The patch of which a piece of the source is a replica.
  std::uint32_t patch_of(Holder holder) {
    return in_source_.find(piece_of(source, holder).box, 1)[0];
  }

  const Layout& source;
  const Layout& target;

 private:
  OverlapSearch in_source_;
  OverlapSearch in_target_;
};

}  // namespace detail
SHARDMATH_NAMESPACE_END
