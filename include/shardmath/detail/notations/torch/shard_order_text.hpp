// SPDX-License-Identifier: Apache-2.0
// Reads the shard_order that a DTensorSpec prints beside its placements.
#pragma once

#include <cstddef>
#include <cstdint>
#include <string_view>
#include <vector>

#include "shardmath/detail/notations/text/pasted.hpp"
#include "shardmath/detail/notations/text/python_text.hpp"
#include "shardmath/detail/notations/torch/placement_kinds.hpp"
#include "shardmath/detail/support/vector.hpp"
#include "shardmath/torch/dtensor.hpp"

SHARDMATH_NAMESPACE_BEGIN
namespace detail {

// "shard_order=(ShardOrderEntry(tensor_dim=0, mesh_dims=(1, 0)),)"
class ShardOrder {
 public:
  Result<void> find_in(std::string_view text) {
    const auto starts = [](std::string_view, std::string_view rest) {
      return !after_label(rest, "shard_order").empty();
    };
    return read_beside(text, {"shard_order", starts}, [&](Scanner& in) { read(in); });
  }

  // Gives each placement that is listed its cut_order.
  void apply(Scanner& in, std::vector<DTensorPlacement>& placements) const {
    for (const Turn& turn : turns_) {
      if (fits(turn, placements)) {
        placements[to_size(turn.mesh_dim)].cut_order = turn.cut_order;
        continue;
      }
      return in.reject(position_, ErrorCode::kInvalidArgument, "the shard_order gives mesh dim ",
                       turn.mesh_dim, " turn ", turn.cut_order, " in cutting dim ", turn.tensor_dim,
                       ", which does not fit ", to_string(placements),
                       "; give the text of one spec");
    }
  }

 private:
  struct Turn {
    std::int64_t tensor_dim;
    std::int64_t mesh_dim;
    std::int64_t cut_order;
  };

  static bool fits(const Turn& turn, const std::vector<DTensorPlacement>& placements) {
    if (turn.mesh_dim >= to_int64(placements.size())) return false;
    const DTensorPlacement& placement = placements[to_size(turn.mesh_dim)];
    return cuts_a_dim(placement) && placement.dim == turn.tensor_dim &&
           (placement.cut_order < 0 || placement.cut_order == turn.cut_order);
  }

  void read(Scanner& in) {
    position_ = in.position();
    turns_.clear();
    skip_label(in);
    if (in.accept("None")) return;
    for (PythonItems entries(in, kMaxRank); entries.next();) read_entry(in);
  }

  void read_entry(Scanner& in) {
    in.expect("ShardOrderEntry");
    in.expect("(");
    accept_keyword(in, "tensor_dim");
    const std::int64_t tensor_dim = in.integer("a tensor dim");
    in.expect(",");
    accept_keyword(in, "mesh_dims");
    std::int64_t cut_order = 0;
    for (const std::int64_t mesh_dim : read_python_dims(in, "a mesh dim")) {
      turns_.push_back({tensor_dim, mesh_dim, cut_order++});
    }
    in.accept(",");
    in.expect(")");
  }

  std::size_t position_ = 0;
  Vector<Turn> turns_;
};

}  // namespace detail
SHARDMATH_NAMESPACE_END
