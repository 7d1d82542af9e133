// SPDX-License-Identifier: Apache-2.0
// Reshards many tensors between processes through one send buffer and one receive buffer. The
// caller's transport moves the buffers; <shardmath/mpi.hpp> does it with MPI.
#pragma once

#include <cstddef>
#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "shardmath/layout/layout.hpp"
#include "shardmath/options/conversion.hpp"
#include "shardmath/options/copy_options.hpp"
#include "shardmath/options/executor.hpp"
#include "shardmath/options/padding.hpp"
#include "shardmath/plans/transfer.hpp"
#include "shardmath/values/buffer_format.hpp"
#include "shardmath/values/shared_span.hpp"
#include "shardmath/values/source_buffers.hpp"

SHARDMATH_NAMESPACE_BEGIN

// One tensor of an all-to-all. Usually `{old_layout, new_layout, element}` is all it takes.
struct TensorMove {
  Layout source;
  Layout target;
  Element element;
  // These three are a rank's own business: they do not change what travels.
  ShardFormats source_formats = {};
  ShardFormats target_formats = {};
  Padding padding = {};
  // With it, `element` is the source's. The narrower type travels, or the source's if they are as
  // wide.
  std::optional<Conversion> conversion = {};
  // The tables of formats that have pages, also a rank's own business.
  std::vector<std::int64_t> source_pages = {};
  std::vector<std::int64_t> target_pages = {};
  // The paged dim moves from this index to its end; see PageTables::skip. Unless it is 0, every
  // rank must give the same one, and formats that have pages along the same dim.
  std::int64_t skip = 0;
};

// How the transfers lie in the buffers. kTorchRec gives the buffers and splits of TorchRec 1.2's
// resharding, for all_to_all_single, and its rounds never cut a column.
//
// For example, table A (4x16) moves from ranks 0,1 to 1,0, and table B (4x16) from rank 0 to 1. In
// TorchRec's order, rank 0 has the send counts 0,24 and the receive counts 0,8. Rank 1 has 8,0 and
// 24,0.
enum class WireOrder {
  // Each transfer is row-major, and counts are in bytes. What stays on a rank is not in the
  // buffers.
  kRowMajor,
  // TorchRec's: each transfer is column-major, counts are in columns, and what stays on a rank is
  // sent to that rank. For table-wise and column-wise tables of one height and element size.
  kTorchRec,
};

// "row_major" or "torchrec".
const char* to_string(WireOrder order);

// Rounds in one all-to-all. Times the world size, they may not exceed kMaxTransfers either.
inline constexpr std::int64_t kMaxRounds = std::int64_t{1} << 16;

struct AllToAllOptions {
  // No rank's send buffer or receive buffer is larger. The default is the most that an int counts.
  // If more must move, every message is cut into near-equal parts, one for each round. A cut never
  // splits an element; if the cap is too small for that, the error names one that works.
  std::int64_t max_buffer_bytes = INT32_MAX;
  WireOrder wire_order = WireOrder::kRowMajor;
  CopyOptions copy;
};

bool operator==(const AllToAllOptions& a, const AllToAllOptions& b);
inline bool operator!=(const AllToAllOptions& a, const AllToAllOptions& b) { return !(a == b); }

// A shard on the planning rank.
struct LocalShard {
  std::size_t tensor;
  std::size_t shard;  // in that tensor's shards()
  std::int64_t size_bytes;
};

// The arguments of one all-to-all call: an entry for each rank, in the plan's unit_bytes().
struct Round {
  std::vector<std::int64_t> send_counts;
  std::vector<std::int64_t> send_offsets;
  std::vector<std::int64_t> receive_counts;
  std::vector<std::int64_t> receive_offsets;
};

namespace detail {
struct AllToAllAccess;
struct AllToAllData;
struct BoundBuffers;
}  // namespace detail

// A plan with buffers that have been checked. It borrows their bytes, but not the lists they came
// in. The targets are complete once every round has been packed and unpacked; until then the
// sources must not change. Neither call allocates, and both assert that
// `round` is below rounds().size().
//
// What stays on the rank is copied by a call that has a message to copy, or else by unpack.
class BoundAllToAll {
 public:
  // Fills the send buffer. It may also write to the targets what stays on this rank.
  void pack(std::size_t round, const RunOptions& options = {}) const;

  // Copies the receive buffer to the targets, and what pack left of the data that stays.
  void unpack(std::size_t round, const RunOptions& options = {}) const;

 private:
  friend class AllToAllPlan;

  BoundAllToAll() = default;

  detail::Kept<const detail::AllToAllData> data_;
  detail::Kept<const detail::BoundBuffers> buffers_;
};

// A buffer holds its transfers with no gaps, by rank, then tensor, then source shard, then target
// shard. Each starts on a byte. The plan is immutable and cheap to copy.
class AllToAllPlan {
 public:
  // This rank's shards, tensor after tensor, each in shards() order. Empty ones are listed too.
  SharedSpan<LocalShard> sources() const;
  SharedSpan<LocalShard> targets() const;

  // At least one, and as many on every rank.
  //
  // All ranks derive the number from the busiest rank's bytes. Counting those exactly would make
  // each rank go through every other's overlaps. So when a tensor has over 4,096 overlaps, and more
  // than about four for each shard, they use an upper bound instead. With a replicated source, that
  // can add rounds.
  SharedSpan<Round> rounds() const;
  // What a Round counts in: 1, or a column's size in TorchRec's wire order.
  std::int64_t unit_bytes() const;

  // Enough for every round.
  std::int64_t send_buffer_bytes() const;
  std::int64_t receive_buffer_bytes() const;

  RankTraffic traffic() const;

  // One buffer for each of sources() and targets(), of its exact size; the last two may be larger
  // than they need to be. A buffer that is written and overlaps another is refused.
  Result<BoundAllToAll> bind(SourceBuffers source_buffers, Span<Bytes> target_buffers, Bytes send,
                             ConstBytes receive) const;

 private:
  friend struct detail::AllToAllAccess;

  AllToAllPlan() = default;

  detail::Kept<const detail::AllToAllData> data_;
};

// The rank's traffic, and the counts of each round.
std::string to_string(const AllToAllPlan& plan);

// One rank's part. Ranks that pass the same layouts, elements, cap and wire order get plans that
// fit together, with nothing exchanged. A shard's process is its placement.rank.
//
// Refuses what plan_reshard and with_pages do, naming the tensor. It also refuses a rank outside
// the world, a cap too small for one element, and a quantized table whose scales must be compared.
Result<AllToAllPlan> plan_all_to_all(Span<TensorMove> tensors, std::int64_t rank,
                                     std::int64_t world_size, const AllToAllOptions& options = {});

SHARDMATH_NAMESPACE_END

template <>
struct std::hash<shardmath::AllToAllOptions> {
  std::size_t operator()(const shardmath::AllToAllOptions& options) const;
};
