// SPDX-License-Identifier: Apache-2.0
// The transfers between two ranks, end to end, and how they are cut into rounds.
#pragma once

#include <cstddef>
#include <cstdint>

#include "shardmath/detail/all_to_all/inputs.hpp"
#include "shardmath/detail/support/flat_boxes.hpp"
#include "shardmath/values/function_ref.hpp"

SHARDMATH_NAMESPACE_BEGIN
namespace detail {

// One transfer of one tensor, as it lies in a message.
struct Parcel {
  std::int64_t peer;
  std::size_t tensor;
  Transfer transfer;
  std::int64_t size_bytes;
  std::int64_t granule_bytes;
};

// Bytes [begin, end) of a parcel.
struct Slice {
  const Parcel& parcel;
  std::int64_t begin_bytes;
  std::int64_t end_bytes;
};

class Message {
 public:
  // The parcels have one peer, and their sizes add up to no more than kMaxBytes.
  explicit Message(Span<Parcel> parcels) : peer_(parcels[0].peer), rest_(parcels) {
    for (const Parcel& parcel : parcels) size_bytes_ += parcel.size_bytes;
  }

  std::int64_t peer() const { return peer_; }

  // Visits what travels in `round`, in order. To be called for each round in turn.
  void take_round(std::int64_t round, std::int64_t round_count,
                  FunctionRef<void(const Slice&)> visit) {
    const std::int64_t goal =
        (round + 1) * (size_bytes_ / round_count) + smaller(round + 1, size_bytes_ % round_count);
    for (; !rest_.empty(); rest_ = rest_.subspan(1, rest_.size() - 1)) {
      const Parcel& parcel = rest_.front();
      std::int64_t end = smaller(parcel.size_bytes, goal - rest_offset_bytes_);
      end -= end % parcel.granule_bytes;
      if (end > taken_bytes_) visit({parcel, taken_bytes_, end});
      taken_bytes_ = end;
      if (end < parcel.size_bytes) return;
      rest_offset_bytes_ += end;
      taken_bytes_ = 0;
    }
  }

 private:
  std::int64_t peer_;
  std::int64_t size_bytes_ = 0;
  Span<Parcel> rest_;  // those not yet taken in full
  std::int64_t rest_offset_bytes_ = 0;
  std::int64_t taken_bytes_ = 0;  // of the first of rest_
};

// Sorts the parcels by peer, then tensor, then source shard. Beyond that they stay in the order
// of their matching, which is the same at both ends. The messages borrow them.
inline Vector<Message> make_messages(Vector<Parcel>& parcels) {
  sort_by(parcels.data(), parcels.size(), [](const Parcel& a, const Parcel& b) {
    if (a.peer != b.peer) return a.peer < b.peer;
    if (a.tensor != b.tensor) return a.tensor < b.tensor;
    return a.transfer.source_shard < b.transfer.source_shard;
  });
  Vector<Message> messages;
  for (std::size_t first = 0, end = 0; first < parcels.size(); first = end) {
    while (end < parcels.size() && parcels[end].peer == parcels[first].peer) ++end;
    messages.push_back(Message({&parcels[first], end - first}));
  }
  return messages;
}

// Visits the boxes that make up a slice: each as a transfer, and as an index in the parcel's box.
inline void for_each_part(const Slice& slice, Element element, WireOrder order,
                          FunctionRef<void(const Transfer&, DimsView)> visit) {
  const Transfer& whole = slice.parcel.transfer;
  if (slice.end_bytes - slice.begin_bytes == slice.parcel.size_bytes) {
    return visit(whole, zeros(whole.box.rank()));
  }
  const auto visit_box = [&](BoxView part) { visit(Clip(whole, part), part.offset); };
  const std::int64_t first = slice.begin_bytes / slice.parcel.granule_bytes;
  const std::int64_t end = slice.end_bytes / slice.parcel.granule_bytes;
  if (order == WireOrder::kTorchRec) {
    return visit_box({{0, first}, {whole.box.extent[0], end - first}});
  }
  const std::int64_t per_granule = element.is_packed() ? 8 / element.size() : 1;
  for_each_box_between(whole.box.extent, first * per_granule,
                       smaller(end * per_granule, element_count(whole.box.extent)), visit_box);
}

}  // namespace detail
SHARDMATH_NAMESPACE_END
