// SPDX-License-Identifier: Apache-2.0
// What all plans have in common: transfers between two sides, lowered and compiled. They differ
// only in how they choose the transfers.
#pragma once

#include <cstddef>
#include <cstdint>
#include <string>
#include <utility>

#include "shardmath/detail/base/shared.hpp"
#include "shardmath/detail/engine/compile.hpp"
#include "shardmath/detail/engine/program/binding.hpp"
#include "shardmath/detail/engine/program/packing.hpp"
#include "shardmath/detail/matching/matcher.hpp"
#include "shardmath/detail/plans/buffer_need.hpp"
#include "shardmath/detail/plans/padding_value.hpp"
#include "shardmath/detail/plans/side.hpp"
#include "shardmath/detail/plans/transfer_list.hpp"
#include "shardmath/options/conversion.hpp"
#include "shardmath/options/padding.hpp"

SHARDMATH_NAMESPACE_BEGIN
namespace detail {

// At most kMaxBytes.
inline std::int64_t size_bits(Element element) {
  return element.is_packed() ? element.size() : smaller(element.size(), kMaxBytes / 8) * 8;
}

// Between processes, the narrower type travels, or the source's if they are as wide.
inline bool travels_converted(Element source, Element target) {
  return size_bits(target) < size_bits(source);
}
inline Element wire_element(Element source, Element target) {
  return travels_converted(source, target) ? target : source;
}

struct PlanData {
  SHARDMATH_DETAIL_NOINLINE PlanData(const char* plan_kind, const Side& from, const Side& to)
      : kind(plan_kind),
        source(from),
        target(to),
        transfers(source.shape().size()),
        holes(transfers.rank()),
        outgoing(transfers.rank()) {}

  const char* kind;  // "gather", for messages
  Side source;
  Side target;
  Padding padding;
  Engine engine;
  Converter converter;
  TransferList transfers;
  // Boxes of the targets that are all padding: holes between pieces, and whole empty shards.
  TransferList holes;
  // The targets that are this plan's to write, if they are not all.
  std::optional<Vector<std::uint32_t>> own_targets;
  // If its options name no target at all, says why. A run then refuses to be given any.
  std::string why_no_targets;
  bool only_sends = false;  // a rank's plan, whose rank has shards of the source alone

  // The replicas that were not read, each as a transfer to what it is compared with: the replica
  // that was read or, for a gather that checks all replicas and does not convert, the host buffer.
  Shared<const PlanData> checks;
  bool compares = false;              // true of those checks
  Vector<std::size_t> read_replicas;  // for each of them

  // What the methods of one kind of plan or another report.
  Vector<Box> missing;    // with allow_missing
  TransferList outgoing;  // in one rank's part of a reshard, what other ranks read from it
  Vector<RankTraffic> traffic;

  // Made by finish_plan.
  BufferNeeds source_needs;
  BufferNeeds target_needs;
  Program program;  // empty if the plan is paged

  const Side& side(bool is_target) const { return is_target ? target : source; }
  const BufferNeeds& needs(bool is_target) const { return is_target ? target_needs : source_needs; }
  // Replicas that are compared with each other can be checked before anything is written.
  bool checks_first() const { return checks != nullptr && !checks->target.is_written(); }
  bool is_of_empty_tensor() const { return element_count(source.shape()) == 0; }
  bool has_scales_to_compare() const {
    return !LayoutAccess::compared_scales(source.layout()).empty();
  }
  bool is_paged() const { return source.paged_dim.has_value(); }
};

// `transport` moves bytes that the library never sees.
SHARDMATH_DETAIL_COLD inline Error uncompared_scales_error(const char* transport) {
  return fail(ErrorCode::kUnsupported, transport,
              " cannot compare the scales and biases of a quantized table's column shards, which "
              "differ if the shards were quantized apart. If the table was quantized on whole "
              "rows, set QuantizedOptions::compare_scales = false");
}

// A plan is made in this order. A step that its maker has no options for is left out, and so is not
// compiled.
//
//   begin_plan, set_formats, set_padding, the choice of the transfers, finish_plan
SHARDMATH_DETAIL_NOINLINE inline Result<void> begin_plan(PlanData& plan,
                                                         const ElementOrConversion& element,
                                                         const Engine& engine) {
  plan.engine = engine;
  if (element.conversion()) {
    SHARDMATH_ASSIGN_OR_RETURN(
        plan.converter,
        ConversionAccess::find_converter(*element.conversion(), engine.kernels->instruction_set));
  }
  SHARDMATH_TRY(plan.source.check());
  SHARDMATH_TRY(plan.target.check());
  plan.source.has_quantized_rows = plan.target.has_quantized_rows =
      LayoutAccess::is_quantized(plan.source.layout()) ||
      LayoutAccess::is_quantized(plan.target.layout());
  return {};
}

// Those of one side, borrowed.
struct Formats {
  Formats(const ShardFormats& shards) : list(shards.formats), is_padded(shards.padded) {}
  Formats(const BufferFormat& only) : list(&only, 1) {}

  Span<BufferFormat> list;
  bool is_padded = true;
};

SHARDMATH_DETAIL_NOINLINE inline Result<void> set_formats(PlanData& plan, Formats source,
                                                          Formats target) {
  SHARDMATH_TRY(plan.source.set_formats(source.list, source.is_padded));
  SHARDMATH_TRY(plan.target.set_formats(target.list, target.is_padded));
  const Paging* const from = plan.source.paging();
  const Paging* const to = plan.target.paging();
  if (from != nullptr && to != nullptr && from->dim != to->dim) {
    return fail(ErrorCode::kUnsupported, "the source is paged along dim ", from->dim,
                " and the target along dim ", to->dim, "; it must be the same");
  }
  if (from != nullptr || to != nullptr) {
    plan.source.paged_dim = plan.target.paged_dim = to_size((from != nullptr ? from : to)->dim);
  }
  return {};
}

inline Result<void> set_padding(PlanData& plan, const Padding& padding,
                                const ElementOrConversion& element) {
  const Conversion* const conversion = element.conversion() ? &*element.conversion() : nullptr;
  SHARDMATH_ASSIGN_OR_RETURN(plan.padding,
                             padding_for(padding, element.target_element(), conversion));
  return {};
}

inline void add_match(TransferList& list, const PlanData& plan, Match match) {
  list.add(match.source.shard, piece_of(plan.source.layout(), match.source), match.target.shard,
           piece_of(plan.target.layout(), match.target));
}

// Lists what is all padding in one of the target's shards.
inline void add_holes(PlanData& plan, std::size_t buffer) {
  if (plan.padding.is_kept()) return;
  const Shard& shard = plan.target.layout().shards()[buffer];
  for (const BoxView hole : holes_of(shard)) plan.holes.add_hole(buffer, hole);
  const BoxView whole = whole_box(plan.target.buffer_shape(buffer));
  if (shard.piece_count() == 0 && (!whole.empty() || shard.flat_range())) {
    plan.holes.add_hole(buffer, whole);
  }
}

// A request's page tables, checked and copied. Entries before `skip` are 0, and so is `extent` if
// nothing moves.
struct KeptTables {
  Vector<std::int64_t> source;
  Vector<std::int64_t> target;
  std::int64_t extent = 0;
  std::int64_t skip = 0;

  // The part of one of the plan's transfers that the request moves.
  Clip shorten(const PlanData& plan, const Transfer& transfer) const {
    Clip clip(transfer);
    const std::size_t dim = *plan.source.paged_dim;
    clip.box.offset[dim] = clip.source_offset[dim] = clip.target_offset[dim] = skip;
    clip.box.extent[dim] = extent - skip;
    return clip;
  }
};

// Lowers transfers of a plan, or parts of them.
class TransferLowering {
 public:
  // It borrows the tables, if any. A check of one replica against another has two sources.
  explicit TransferLowering(const PlanData& plan, const KeptTables* tables = nullptr)
      : source(plan.source),
        target(plan.target),
        builder(plan.padding.value(), plan.converter),
        plan_(plan) {
    if (tables == nullptr) return;
    source.set_table(tables->source);
    target.set_table(plan.target.is_written() ? tables->target : tables->source);
  }

  void add_data(const Transfer& transfer) {
    builder.add_copy(transfer.box.extent, source.operand(transfer.source_shard),
                     transfer.source_offset, target.operand(transfer.target_shard),
                     transfer.target_offset);
  }

  SHARDMATH_DETAIL_NOINLINE void add_transfer(const Transfer& transfer) {
    add_data(transfer);
    add_any_padding(transfer);
  }

  // The same for the transfer after `last`, which was the last to be added. Those of a grid or of a
  // table of blocks mostly repeat it elsewhere, and then take a third of the time.
  void add_next_transfer(const Transfer& last, const Transfer& transfer) {
    const Addressing& from = source.of(transfer.source_shard);
    const Addressing& to = target.of(transfer.target_shard);
    const bool repeats = last.box.extent == transfer.box.extent && from.is_strided() &&
                         to.is_strided() &&
                         source.side().are_alike(last.source_shard, transfer.source_shard) &&
                         target.side().are_alike(last.target_shard, transfer.target_shard);
    if (!repeats || last_had_padding_) return add_transfer(transfer);
    builder.repeat_last(
        transfer.source_shard, from.distance(last.source_offset, transfer.source_offset),
        transfer.target_shard, to.distance(last.target_offset, transfer.target_offset));
    add_any_padding(transfer);
  }

  void add_padding(const Transfer& transfer, bool is_hole) {
    if (plan_.padding.is_kept()) return;
    builder.add_padding_of(target.operand(transfer.target_shard), target_box(transfer), is_hole);
  }

  // Call it as a list of transfers is lowered. Once that has many nests, this counts them all, so
  // that a plan past the limit is refused before it takes gigabytes.
  Result<void> foresee_limit(const TransferList& transfers) {
    constexpr std::size_t kManyNests = 1 << 17;
    return has_counted_ || builder.list().copies.size() < kManyNests ? Result<void>()
                                                                     : count_all(transfers);
  }

  SHARDMATH_DETAIL_NOINLINE Result<void> compile_into(Program& program) {
    SHARDMATH_TRY(builder.check());
    compile(program, builder.take(), plan_.engine);
    return {};
  }

  AddressingCache source;
  AddressingCache target;
  ListBuilder builder;

 private:
  void add_any_padding(const Transfer& transfer) {
    const std::size_t count = builder.list().copies.size();
    if (has_padding(target.of(transfer.target_shard))) add_padding(transfer, /*is_hole=*/false);
    last_had_padding_ = builder.list().copies.size() > count;
  }

  SHARDMATH_DETAIL_COLD Result<void> count_all(const TransferList& transfers) {
    has_counted_ = true;
    std::int64_t count = 0;
    for (std::size_t i = 0; i < transfers.size(); ++i) {
      const Transfer transfer = transfers[i];
      SHARDMATH_TRY(source.select(transfer.source_shard));
      SHARDMATH_TRY(target.select(transfer.target_shard));
      count = checked_add(count,
                          count_nests(transfer.box.extent,
                                      {&source.of(transfer.source_shard), transfer.source_offset},
                                      {&target.of(transfer.target_shard), transfer.target_offset}));
      if (count == kOverflow || count > kMaxLoopNests) return ListBuilder::nest_limit_error();
    }
    return {};
  }

  const PlanData& plan_;
  bool has_counted_ = false;
  bool last_had_padding_ = false;
};

// Every page has the same transfers, so none may start or stop inside the paged dim.
SHARDMATH_DETAIL_COLD SHARDMATH_DETAIL_NOINLINE inline Result<void> check_uncut(
    const PlanData& plan, const Transfer& transfer) {
  const std::size_t dim = *plan.source.paged_dim;
  const std::int64_t extent = plan.source.shape()[dim];
  if (transfer.box.extent[dim] >= extent && transfer.source_offset[dim] == 0 &&
      transfer.target_offset[dim] == 0) {
    return {};
  }
  return fail(ErrorCode::kUnsupported, "dim ", dim,
              " is paged, so no layout or window may cut it, but ",
              plan.target.name(transfer.target_shard), " takes ", transfer.box, " of its ", extent,
              " indices");
}

// Nothing moves, so no transfer would notice that the buffers are those of a larger tensor.
SHARDMATH_DETAIL_COLD inline Result<void> need_empty_buffers(PlanData& plan,
                                                             TransferLowering& lowering) {
  for (std::size_t i = 0; !plan.own_targets && i < plan.target.buffer_count(); ++i) {
    if (element_count(plan.target.buffer_shape(i)) > 0) continue;
    SHARDMATH_TRY(plan.target_needs.add(lowering.target, i));
  }
  const bool is_lone = plan.source.buffer_count() == 1;
  if (!is_lone || element_count(plan.source.buffer_shape(0)) > 0) return {};
  // A flat shard's buffer_shape does not tell its size.
  const std::optional<FlatRange> flat = plan.source.layout().shards()[0].flat_range();
  if (flat && flat->padded_extent > 0 && plan.source.is_padded()) return {};
  return plan.source_needs.add(lowering.source, 0);
}

// Lists each buffer of a side once, however many transfers take turns at it.
class NeedLister {
 public:
  NeedLister(BufferNeeds& needs, AddressingCache& buffers, std::size_t transfer_count)
      : needs_(needs), buffers_(buffers) {
    const std::size_t buffer_count = buffers.side().buffer_count();
    needs.reserve(smaller(transfer_count, buffer_count));
    if (buffer_count > 1 && transfer_count > 2 * buffer_count) is_listed_.resize(buffer_count);
  }

  Result<void> add(std::size_t buffer) {
    if (!is_listed_.empty() && std::exchange(is_listed_[buffer], true)) return {};
    return needs_.add(buffers_, buffer);
  }

 private:
  BufferNeeds& needs_;
  AddressingCache& buffers_;
  Vector<bool> is_listed_;  // empty where there are too few repeats to pay for it
};

// Checks the format of each buffer that a run touches, and compiles the transfers.
SHARDMATH_DETAIL_NOINLINE inline Result<void> finish_plan(PlanData& plan) {
  const std::size_t count = plan.transfers.size();
  const bool is_compiled = !plan.is_paged() && !plan.compares;
  TransferLowering lowering(plan);
  if (is_compiled) lowering.builder.reserve(count);
  NeedLister sources(plan.source_needs, lowering.source, count);
  NeedLister targets(plan.target_needs, lowering.target, count);
  for (std::size_t i = 0; i < count + plan.holes.size(); ++i) {
    const Transfer transfer = i < count ? plan.transfers[i] : plan.holes[i - count];
    if (i < count) {
      SHARDMATH_TRY(sources.add(transfer.source_shard));
    }
    SHARDMATH_TRY(targets.add(transfer.target_shard));
    if (plan.is_paged()) SHARDMATH_TRY(check_uncut(plan, transfer));
    if (!is_compiled) continue;
    if (i >= count) {
      lowering.add_padding(transfer, /*is_hole=*/true);
    } else if (i == 0) {
      lowering.add_transfer(transfer);
    } else {
      lowering.add_next_transfer(plan.transfers[i - 1], transfer);
    }
    SHARDMATH_TRY(lowering.foresee_limit(plan.transfers));
  }
  // With no transfer, nothing else has looked at the format of a lone buffer.
  if (count == 0 && plan.source.buffer_count() == 1) SHARDMATH_TRY(lowering.source.select(0));
  if (count == 0 && plan.target.buffer_count() == 1) SHARDMATH_TRY(lowering.target.select(0));
  if (plan.is_of_empty_tensor() && !plan.is_paged()) {
    SHARDMATH_TRY(need_empty_buffers(plan, lowering));
  }
  if (plan.checks != nullptr) {
    for (const BufferNeed& need : plan.checks->source_needs) {
      SHARDMATH_TRY(plan.source_needs.add(lowering.source, need.buffer));
    }
  }
  plan.source_needs.finish();
  plan.target_needs.finish();
  return lowering.compile_into(plan.program);
}

}  // namespace detail
SHARDMATH_NAMESPACE_END
