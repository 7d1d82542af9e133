// SPDX-License-Identifier: Apache-2.0
// What a RowPlan checks before it writes: the ids and the buffers.
#pragma once

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <string>

#include "shardmath/detail/lowering/find_clash.hpp"
#include "shardmath/detail/rows/row_plan_data.hpp"
#include "shardmath/plans/rows.hpp"

SHARDMATH_NAMESPACE_BEGIN
namespace detail {

inline Result<void> check_ids(const RowPlanData& plan, IdList ids, bool is_gather) {
  const std::int64_t row_count = plan.row_count();
  const std::size_t outside = with_typed_ids(ids, [row_count](auto typed) {
    // A negative id wraps to a large one.
    const auto is_outside = [row_count](std::int64_t id) {
      return static_cast<std::uint64_t>(id) >= static_cast<std::uint64_t>(row_count);
    };
    return to_size(std::find_if(typed.begin(), typed.end(), is_outside) - typed.begin());
  });
  if (outside < ids.size()) {
    return invalid("ids[", outside, "] is ", ids[outside], ", outside the table's ", row_count,
                   " rows");
  }
  for (std::size_t i = 0; is_gather && !plan.has_gap.empty() && i < ids.size(); ++i) {
    if (!plan.has_gap[plan.stretches.find(ids[i])]) continue;
    return fail(ErrorCode::kGap, "ids[", i, "] is ", ids[i],
                ", but the shards do not hold all of that row");
  }
  return {};
}

inline Result<void> check_host_rows(const RowPlanData& plan, std::size_t id_count, ConstBytes host,
                                    bool is_gather) {
  const std::int64_t needed_bytes = checked_multiply(to_int64(id_count), plan.row_bytes);
  if (needed_bytes == kOverflow || host.size() != static_cast<std::uint64_t>(needed_bytes)) {
    return fail(ErrorCode::kBufferMismatch, "the host buffer has ", host.size(),
                " bytes but needs exactly ", id_count, " rows of ", plan.row_bytes,
                ", one for each id");
  }
  if (!BytesAccess::has_marks(host)) return {};
  Dims shape = plan.layout().shape();
  shape[0] = to_int64(id_count);
  Addressing dense;
  SHARDMATH_TRY(describe_row_major(dense, shape, plan.reads.shards.element, "the host buffer"));
  if (!BytesAccess::has_format(host, format_hash(dense))) {
    return fail(ErrorCode::kBufferMismatch,
                "the host buffer has strides or packing, but rows by id need a dense one");
  }
  if (!is_gather || !BytesAccess::is_read_only(host)) return {};
  return read_only_error("the host buffer");
}

// The ids count too: one that was overwritten after its check could reach outside the table.
inline Result<void> check_apart(const RowSide& side, IdList ids, SourceBuffers shards,
                                ConstBytes host) {
  constexpr std::uint32_t kHost = UINT32_MAX;
  constexpr std::uint32_t kIds = kHost - 1;
  const auto name_of = [&](const Claim& claim) -> std::string {
    if (claim.buffer >= kIds) return claim.buffer == kHost ? "the host buffer" : "the ids";
    return side.shards.name(claim.buffer);
  };
  const bool writes_shards = side.shards.is_written();
  Result<void> result;
  with_room_for<Claim>(side.needs.size() + 2, [&](Claim* claims) {
    std::size_t count = 0;
    const auto add_whole = [&](ConstBytes bytes, std::uint32_t buffer, bool is_written) {
      if (bytes.size() == 0) return;
      claims[count++] = {
          {address_of(bytes.data()), to_int64(bytes.size()), nullptr, 0}, 0, buffer, is_written};
    };
    add_whole(host, kHost, !writes_shards);
    add_whole(ids.bytes(), kIds, /*is_written=*/false);
    for (const BufferNeed& need : side.needs) {
      claims[count++] = {side.needs.bytes_of(need, address_of(shards[need.buffer].data())), 0,
                         static_cast<std::uint32_t>(need.buffer), writes_shards};
    }
    const Clash clash = ClashFinder::find({claims, count});
    if (clash.written != nullptr)
      result = clash_error(name_of(*clash.written), name_of(*clash.other));
  });
  return result;
}

inline Result<void> check_row_run(const RowPlanData& plan, const RowSide& side, IdList ids,
                                  SourceBuffers shards, ConstBytes host) {
  if (shards.size() != side.shards.buffer_count()) {
    return fail(ErrorCode::kBufferMismatch, shards.size(), " buffers were given for ",
                side.shards.buffer_count(), " shards");
  }
  for (const BufferNeed& need : side.needs) {
    const ConstBytes given = shards[need.buffer];
    if (is_plainly_right(given, need)) continue;
    SHARDMATH_TRY(
        check_closely(given, need, side.shards, [&] { return side.shards.name(need.buffer); }));
  }
  const bool is_gather = !side.shards.is_written();
  SHARDMATH_TRY(check_host_rows(plan, ids.size(), host, is_gather));
  SHARDMATH_TRY(check_apart(side, ids, shards, host));
  return check_ids(plan, ids, is_gather);
}

}  // namespace detail
SHARDMATH_NAMESPACE_END
