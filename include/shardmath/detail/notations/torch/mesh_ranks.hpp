// The ranks of a DTensor's mesh, and whether they are known.
#pragma once

#include <cstdint>
#include <utility>
#include <vector>

#include "shardmath/core/config.hpp"

SHARDMATH_NAMESPACE_BEGIN

// A list of ranks that remembers whether it was only inferred from a printed mesh's strides.
// Assigning any other list makes the ranks known, and so does a copy into a plain vector.
class MeshRanks : public std::vector<std::int64_t> {
 public:
  using std::vector<std::int64_t>::vector;
  MeshRanks() = default;
  MeshRanks(std::vector<std::int64_t> known) : std::vector<std::int64_t>(std::move(known)) {}

  static MeshRanks assumed(std::vector<std::int64_t> ranks) {
    MeshRanks marked(std::move(ranks));
    marked.is_assumed_ = true;
    return marked;
  }

  bool is_assumed() const { return is_assumed_; }

  // The same ranks, as known. They are right for a whole mesh from init_device_mesh, whose ranks
  // ascend from 0.
  MeshRanks confirmed() const { return MeshRanks(begin(), end()); }

 private:
  bool is_assumed_ = false;
};

SHARDMATH_NAMESPACE_END
