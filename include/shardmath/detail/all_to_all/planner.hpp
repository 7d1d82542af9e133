// SPDX-License-Identifier: Apache-2.0
// Turns one rank's part of many reshards into counts, and programs that pack and unpack.
#pragma once

#include <cstddef>
#include <cstdint>
#include <utility>
#include <vector>

#include "shardmath/detail/all_to_all/messages.hpp"
#include "shardmath/detail/all_to_all/parts.hpp"
#include "shardmath/detail/base/shared.hpp"
#include "shardmath/detail/plans/paged_request.hpp"
#include "shardmath/detail/support/object_vector.hpp"

SHARDMATH_NAMESPACE_BEGIN
namespace detail {

class AllToAllPlanner {
 public:
  // The inputs have passed check_all_to_all.
  AllToAllPlanner(std::int64_t rank, std::int64_t world_size, const AllToAllOptions& options)
      : rank_(rank), world_size_(world_size), options_(options), traffic_{RankTraffic{rank}} {
    if (options.wire_order == WireOrder::kTorchRec) wire_format_.minor_to_major = {0, 1};
  }

  Result<AllToAllData> plan(Span<TensorMove> tensors, std::int64_t round_count) && {
    tensors_.reserve(tensors.size());
    for (std::size_t i = 0; i < tensors.size(); ++i) {
      const Result<void> added = add_tensor(tensors[i]);
      if (!added.ok()) return tensor_error(i, added.error());
    }
    if (options_.wire_order == WireOrder::kTorchRec && !tensors.empty()) {
      data_.unit_bytes = granule_bytes(tensors[0], WireOrder::kTorchRec);
    }
    for (Flow* flow : {&sent_, &received_, &kept_}) flow->messages = make_messages(flow->parcels);
    for (std::int64_t round = 0; round < round_count; ++round) {
      add_round(round, round_count);
      SHARDMATH_TRY(compile_round());
    }
    data_.traffic = traffic_[0];
    return std::move(data_);
  }

 private:
  struct Flow {
    Vector<Parcel> parcels;
    Vector<Message> messages;
  };

  // One tensor, and what has been lowered for it in the round being added.
  struct Move {
    Move(const TensorMove& move, const ElementOrConversion& element)
        : plan("all-to-all", source_side(move.source, element), target_side(move.target, element)),
          sources(plan.source),
          targets(plan.target) {}

    PlanData plan;
    KeptTables tables;
    AddressingCache sources;
    AddressingCache targets;
    ListBuilder pack;
    ListBuilder unpack;
    bool is_in_round = false;
  };

  static Result<void> add_local(Vector<LocalShard>& locals, ObjectVector<LocalSide>& sides,
                                AddressingCache& cache, Span<std::uint32_t> shards) {
    const std::size_t tensor = sides.size();
    BufferNeeds& needs = sides.emplace_back(LocalSide{cache.side(), {}}).needs;
    for (const std::uint32_t shard : shards) {
      SHARDMATH_TRY(needs.add(cache, shard));
      locals.push_back({tensor, shard, cache.of(shard).size_bytes});
    }
    return {};
  }

  static Result<void> take_tables(const TensorMove& move, Move& added) {
    const PlanData& plan = added.plan;
    if (!plan.is_paged()) {
      if (move.skip != 0) return invalid("the skip is ", move.skip, ", but no format has paging");
      SHARDMATH_TRY(check_table(move.source_pages, nullptr, 0, /*is_target=*/false));
      return check_table(move.target_pages, nullptr, 0, /*is_target=*/true);
    }
    const std::int64_t extent = plan.source.shape()[*plan.source.paged_dim];
    SHARDMATH_ASSIGN_OR_RETURN(
        added.tables, keep_tables(plan, {move.source_pages, move.target_pages, extent, move.skip}));
    added.sources.set_table(added.tables.source);
    added.targets.set_table(added.tables.target);
    return {};
  }

  // Takes what a paged tensor skips out of its transfers, and out of the traffic.
  Result<void> leave_out_prefix(const Move& move, Element element, TransferList& transfers) {
    const PlanData& plan = move.plan;
    TransferList rests(transfers.rank());
    for (std::size_t i = 0; i < transfers.size(); ++i) {
      const Transfer whole = transfers[i];
      SHARDMATH_TRY(check_uncut(plan, whole));
      const Clip rest = move.tables.shorten(plan, whole);
      if (!rest.box.empty()) rests.add(rest);
      const bool is_sender =
          plan.source.layout().shards()[whole.source_shard].placement.rank == rank_;
      const bool is_receiver =
          plan.target.layout().shards()[whole.target_shard].placement.rank == rank_;
      RankTraffic& own = traffic_[0];
      std::int64_t& total = !is_sender    ? own.received_bytes
                            : is_receiver ? own.kept_bytes
                                          : own.sent_bytes;
      total -= element.bytes_for(element_count(whole.box.extent)) -
               element.bytes_for(element_count(rest.box.extent));
    }
    transfers = std::move(rests);
    return {};
  }

  Result<void> add_tensor(const TensorMove& move) {
    const std::size_t index = tensors_.size();
    const ElementOrConversion types = types_of(move);
    Move& added = *tensors_.emplace_back(Shared<Move>::make(move, types));
    PlanData& tensor = added.plan;
    SHARDMATH_ASSIGN_OR_RETURN(const Engine engine, make_engine(options_.copy));
    SHARDMATH_TRY(begin_plan(tensor, types, engine));
    SHARDMATH_TRY(set_formats(tensor, move.source_formats, move.target_formats));
    SHARDMATH_TRY(set_padding(tensor, move.padding, types));
    SHARDMATH_TRY(take_tables(move, added));
    added.pack = added.unpack = ListBuilder(tensor.padding.value(), tensor.converter);
    const Element element = wire_element(move);
    const Result<Matching> matching =
        match_layouts(move.source, move.target, rank_, index, transfers_left_);
    SHARDMATH_TRY(matching);
    transfers_left_ -= to_int64(matching->incoming.size() + matching->outgoing.size());
    SHARDMATH_TRY(
        add_local(data_.sources, data_.source_sides, added.sources, matching->source_shards));
    SHARDMATH_TRY(
        add_local(data_.targets, data_.target_sides, added.targets, matching->target_shards));
    SHARDMATH_TRY(add_traffic(traffic_, move.source, move.target, *matching, element));
    add_matching(tensor, *matching);

    for (std::size_t i = 0; tensor.is_paged() && i < tensor.holes.size(); ++i) {
      SHARDMATH_TRY(check_uncut(tensor, tensor.holes[i]));
    }
    const std::int64_t granule = granule_bytes(move, options_.wire_order);
    for (TransferList* list : {&tensor.transfers, &tensor.outgoing}) {
      if (tensor.is_paged()) SHARDMATH_TRY(leave_out_prefix(added, element, *list));
      for (std::size_t i = 0; i < list->size(); ++i) {
        const Transfer transfer = (*list)[i];
        const std::int64_t from = move.source.shards()[transfer.source_shard].placement.rank;
        const std::int64_t to = move.target.shards()[transfer.target_shard].placement.rank;
        const std::int64_t bytes = element.bytes_for(element_count(transfer.box.extent));
        const Parcel parcel{from == rank_ ? to : from, index, transfer, bytes, granule};
        const bool travels = from != to || options_.wire_order == WireOrder::kTorchRec;
        if (from == rank_) (travels ? sent_ : kept_).parcels.push_back(parcel);
        if (to == rank_ && travels) received_.parcels.push_back(parcel);
      }
    }
    return {};
  }

  void add_round(std::int64_t round, std::int64_t round_count) {
    sends_ = receives_ = false;
    // Returns the bytes of the buffer that the round uses.
    const auto lay_out = [&](Flow& flow, std::vector<std::int64_t>& counts,
                             std::vector<std::int64_t>& offsets, auto add_slice) {
      counts.resize(to_size(world_size_));
      std::int64_t used_bytes = 0;
      for (Message& message : flow.messages) {
        const std::int64_t start_bytes = used_bytes;
        message.take_round(round, round_count, [&](const Slice& slice) {
          (this->*add_slice)(slice, used_bytes);
          used_bytes += slice.end_bytes - slice.begin_bytes;
        });
        counts[to_size(message.peer())] = (used_bytes - start_bytes) / data_.unit_bytes;
      }
      offsets.resize(counts.size());
      for (std::size_t i = 1; i < counts.size(); ++i) offsets[i] = offsets[i - 1] + counts[i - 1];
      return used_bytes;
    };
    Round& entry = data_.rounds.emplace_back();
    data_.send_buffer_bytes =
        larger(data_.send_buffer_bytes,
               lay_out(sent_, entry.send_counts, entry.send_offsets, &AllToAllPlanner::add_pack));
    data_.receive_buffer_bytes = larger(
        data_.receive_buffer_bytes, lay_out(received_, entry.receive_counts, entry.receive_offsets,
                                            &AllToAllPlanner::add_unpack));
    for (Message& message : kept_.messages) {
      message.take_round(round, round_count, [&](const Slice& slice) { add_kept(slice); });
    }
    if (round == 0) add_holes();
  }

  Result<void> compile_round() {
    RoundPrograms& round = data_.programs.emplace_back();
    for (const std::size_t tensor : in_round_) {
      Move& move = *tensors_[tensor];
      move.is_in_round = false;
      for (const auto& [builder, stage] :
           {std::pair(&move.pack, &round.pack), std::pair(&move.unpack, &round.unpack)}) {
        SHARDMATH_TRY(builder->check());
        if (builder->list().copies.empty()) continue;
        Program& program = stage->programs.emplace_back();
        compile(program, builder->take(), move.plan.engine);
        stage->load.add(program.size_bytes, program.workspace, 1, program.bands.size());
      }
    }
    in_round_.clear();
    return {};
  }

  Move& enter(std::size_t tensor) {
    if (!std::exchange(tensors_[tensor]->is_in_round, true)) in_round_.push_back(tensor);
    return *tensors_[tensor];
  }

  Operand source_of(std::size_t tensor, const Transfer& part) {
    return {local_number(data_.sources, tensor, part.source_shard),
            tensors_[tensor]->sources.of(part.source_shard)};
  }
  Operand target_of(std::size_t tensor, const Transfer& part) {
    return {local_number(data_.targets, tensor, part.target_shard),
            tensors_[tensor]->targets.of(part.target_shard)};
  }

  static Element wire_element_of(const Move& move) {
    return wire_element(move.plan.source.element, move.plan.target.element);
  }
  static bool converts_first(const Move& move) {
    return travels_converted(move.plan.source.element, move.plan.target.element);
  }

  // Where a parcel's elements would lie in a buffer that holds the slice at `offset_bytes`. Valid
  // until the next call.
  const Addressing& on_wire(const Slice& slice, std::int64_t offset_bytes) {
    const Element element = wire_element_of(*tensors_[slice.parcel.tensor]);
    static_cast<void>(describe_buffer(wire_, slice.parcel.transfer.box.extent, element,
                                      wire_format_, Access::kWrite,
                                      {}));  // add_traffic has checked its size
    const std::int64_t shift_bytes = offset_bytes - slice.begin_bytes;
    wire_.origin = shift_bytes * units_per_byte(element);
    wire_.tail_begin = wire_.tail_end = wire_.origin + wire_.tail_begin;
    wire_.size_bytes += shift_bytes;
    return wire_;
  }

  void add_write(ListBuilder& builder, std::size_t tensor, const Transfer& part, Operand source,
                 DimsView source_index, bool is_converted) {
    const Operand target = target_of(tensor, part);
    builder.add_copy(part.box.extent, source, source_index, target, part.target_offset,
                     is_converted);
    if (!tensors_[tensor]->plan.padding.is_kept()) builder.add_padding_of(target, target_box(part));
  }

  void add_pack(const Slice& slice, std::int64_t offset_bytes) {
    sends_ = true;
    Move& move = enter(slice.parcel.tensor);
    const Operand wire{data_.targets.size(), on_wire(slice, offset_bytes)};
    for_each_part(slice, wire_.slot, options_.wire_order,
                  [&](const Transfer& part, DimsView index) {
                    move.pack.add_copy(part.box.extent, source_of(slice.parcel.tensor, part),
                                       part.source_offset, wire, index, !converts_first(move));
                  });
    if (slice.end_bytes == slice.parcel.size_bytes) move.pack.add_tail(wire);
  }

  void add_unpack(const Slice& slice, std::int64_t offset_bytes) {
    receives_ = true;
    Move& move = enter(slice.parcel.tensor);
    const Operand wire{data_.sources.size(), on_wire(slice, offset_bytes)};
    for_each_part(
        slice, wire_.slot, options_.wire_order, [&](const Transfer& part, DimsView index) {
          add_write(move.unpack, slice.parcel.tensor, part, wire, index, converts_first(move));
        });
  }

  // Where work that needs no message goes. A caller may well skip the stage that has no message.
  ListBuilder& local_stage(Move& move, bool prefers_pack) const {
    return (sends_ == receives_ ? sends_ && prefers_pack : sends_) ? move.pack : move.unpack;
  }

  // What stays is copied along with what lies between its runs, on the side where they are
  // shorter, so that those cache lines are visited once.
  void add_kept(const Slice& slice) {
    const std::size_t tensor = slice.parcel.tensor;
    Move& move = enter(tensor);
    const Transfer& whole = slice.parcel.transfer;
    const auto run_length = [&](const Corner& corner) {
      std::int64_t length = 0;
      lower_box(whole.box.extent, corner, corner, [&](const Nest& nest) {
        length = nest.run_elements;
        return false;
      });
      return length;
    };
    const bool is_packed_along =
        run_length({&move.sources.of(whole.source_shard), whole.source_offset}) <
        run_length({&move.targets.of(whole.target_shard), whole.target_offset});
    for_each_part(slice, wire_element_of(move), options_.wire_order,
                  [&](const Transfer& part, DimsView) {
                    add_write(local_stage(move, is_packed_along), tensor, part,
                              source_of(tensor, part), part.source_offset, /*is_converted=*/false);
                  });
  }

  void add_holes() {
    for (std::size_t tensor = 0; tensor < tensors_.size(); ++tensor) {
      const Move& move = *tensors_[tensor];
      const PlanData& plan = move.plan;
      for (std::size_t i = 0; i < plan.holes.size(); ++i) {
        const Clip hole =
            plan.is_paged() ? move.tables.shorten(plan, plan.holes[i]) : Clip(plan.holes[i]);
        if (plan.is_paged() && move.tables.extent == 0) break;
        local_stage(enter(tensor), /*prefers_pack=*/false)
            .add_padding_of(target_of(tensor, hole), hole.box, /*is_hole=*/true);
      }
    }
  }

  std::int64_t rank_;
  std::int64_t world_size_;
  const AllToAllOptions& options_;
  BufferFormat wire_format_;
  std::int64_t transfers_left_ = kMaxTransfers;
  Vector<RankTraffic> traffic_;
  ObjectVector<Shared<Move>> tensors_;
  Vector<std::size_t> in_round_;
  bool sends_ = false;  // in the round being added
  bool receives_ = false;
  Addressing wire_;
  Flow sent_;
  Flow received_;
  Flow kept_;
  AllToAllData data_;
};

}  // namespace detail
SHARDMATH_NAMESPACE_END
