// SPDX-License-Identifier: Apache-2.0
// How DTensor's placements, one after another, cut one tensor dim.
#pragma once

#include <cstddef>
#include <cstdint>
#include <utility>

#include "shardmath/detail/support/errors.hpp"
#include "shardmath/detail/support/object_vector.hpp"
#include "shardmath/detail/support/vector.hpp"
#include "shardmath/tiling/split.hpp"
#include "shardmath/torch/dtensor.hpp"

SHARDMATH_NAMESPACE_BEGIN
namespace detail {

// The indices of one tensor dim that a rank holds: ascending runs, no two of them adjacent.
struct Runs {
  Vector<Interval> intervals;
  std::int64_t length = 0;

  void append(Interval run) {
    length += run.extent;
    if (!intervals.empty() && intervals.back().offset + intervals.back().extent == run.offset) {
      intervals.back().extent += run.extent;
    } else if (run.extent > 0) {
      intervals.push_back(run);
    }
  }
};

// Hands out the indices of `source` from first to last.
class RunDealer {
 public:
  explicit RunDealer(const Runs& source) : next_(source.intervals.data()) {}

  void give(std::int64_t length, Runs& hand) {
    while (length > 0) {
      const std::int64_t taken = smaller(length, next_->extent - used_);
      hand.append({next_->offset + used_, taken});
      length -= taken;
      used_ += taken;
      if (used_ == next_->extent) {
        ++next_;
        used_ = 0;
      }
    }
  }

 private:
  const Interval* next_;
  std::int64_t used_ = 0;  // of *next_
};

// One placement that cuts a dim. A plain Shard has the split factor 1.
struct DimCut {
  std::size_t mesh_dim;
  std::int64_t rank_count;
  std::int64_t split_factor;
};

// Under StridedCut::kFsdp a split factor only says which of the later mesh dims cut first. Turns
// `cuts`, in mesh order, into plain ones in the order that they apply.
inline Result<void> order_as_fsdp(Vector<DimCut>& cuts) {
  for (std::size_t i = cuts.size(); i-- > 0;) {
    const DimCut cut = cuts[i];
    std::size_t place = i;
    std::int64_t outer_parts = 1;
    for (; outer_parts < cut.split_factor && place + 1 < cuts.size(); ++place) {
      cuts[place] = cuts[place + 1];
      outer_parts *= cuts[place].rank_count;
    }
    if (outer_parts != cut.split_factor) {
      return invalid("fully_shard cannot give mesh dim ", cut.mesh_dim, " the split factor ",
                     cut.split_factor, ": the later mesh dims cut that tensor dim into ",
                     outer_parts);
    }
    cuts[place] = {cut.mesh_dim, cut.rank_count, 1};
  }
  return {};
}

// The source falls into split_factor chunks and each chunk into one part for each rank, both by the
// ceil rule. Empty chunks and parts are never visited, so the work is within most_runs.
inline void apply_nested_cut(const Runs& source, DimCut cut, Runs* parts) {
  RunDealer dealer(source);
  const std::int64_t full_chunk = ceil_div(source.length, cut.split_factor);
  for (std::int64_t left = source.length; left > 0; left -= full_chunk) {
    const CeilSplit chunk(smaller(full_chunk, left), cut.rank_count);
    for (std::int64_t i = 0; i < cut.rank_count && chunk.part(i).extent > 0; ++i) {
      dealer.give(chunk.part(i).extent, parts[i]);
    }
  }
}

inline void apply_flat_cut(const Runs& source, DimCut cut, Runs* parts) {
  RunDealer dealer(source);
  const std::int64_t full_part =
      ceil_div(ceil_div(source.length, cut.split_factor), cut.rank_count);
  for (std::int64_t left = source.length, turn = 0; left > 0; left -= full_part, ++turn) {
    dealer.give(smaller(full_part, left), parts[turn % cut.rank_count]);
  }
}

// One entry for each combination of the cuts' mesh coordinates, in row-major order.
inline ObjectVector<Runs> cut_dim(std::int64_t size, Span<DimCut> cuts, StridedCut rule) {
  const auto apply_cut = rule == StridedCut::kFlat ? apply_flat_cut : apply_nested_cut;
  ObjectVector<Runs> held(1);
  held[0].append({0, size});
  for (const DimCut& cut : cuts) {
    const std::size_t fan_out = to_size(cut.rank_count);
    ObjectVector<Runs> parts(held.size() * fan_out);
    for (std::size_t i = 0; i < held.size(); ++i) {
      apply_cut(held[i], cut, &parts[i * fan_out]);
    }
    held = std::move(parts);
  }
  return held;
}

// An upper bound on the runs that cut_dim makes, counting an empty entry as one.
inline std::int64_t most_runs(std::int64_t size, Span<DimCut> cuts) {
  std::int64_t entries = 1;
  std::int64_t runs = 1;
  for (const DimCut& cut : cuts) {
    const std::int64_t chunks = checked_multiply(entries * cut.rank_count, cut.split_factor);
    runs = chunks == kOverflow ? size : runs + smaller(size - runs, chunks - entries);
    entries *= cut.rank_count;
  }
  return larger(runs, entries);
}

}  // namespace detail
SHARDMATH_NAMESPACE_END
