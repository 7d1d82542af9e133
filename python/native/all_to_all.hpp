// SPDX-License-Identifier: Apache-2.0
// One rank's part of an all-to-all, for shardmath.distributed, which transports the buffers.
#pragma once

#include <cstddef>
#include <cstdint>
#include <optional>
#include <shardmath/all_to_all.hpp>
#include <tuple>
#include <unordered_map>
#include <utility>
#include <vector>

#include "arrays.hpp"
#include "results.hpp"
#include "threads.hpp"

namespace native {

class AllToAll {
 public:
  // A layout, its dtype, and an array for each of its shards on this rank.
  using Side = std::tuple<sm::Layout, nb::object, std::vector<nb::object>>;
  using Move = std::tuple<Side, Side>;

  // The layouts, `group` and `rank` all have global ranks.
  AllToAll(const std::vector<Move>& moves, const Integers& group, std::int64_t rank,
           std::int64_t max_buffer_bytes, std::int64_t thread_count)
      : rank_(rank), threads_(thread_count) {
    for (std::size_t i = 0; i < group.size(); ++i) {
      rank_in_group_[group[i]] = static_cast<std::int64_t>(i);
    }
    std::vector<sm::TensorMove> tensors;
    tensors.reserve(moves.size());
    for (const auto& [source, target] : moves) {
      try {
        tensors.push_back(to_tensor_move(source, target));
      } catch (const sm::Exception& error) {
        refuse(error.code(), "tensor {}: {}", tensors.size(), error.what());
      }
    }
    sm::AllToAllOptions options;
    options.max_buffer_bytes = max_buffer_bytes;
    const auto world_size = static_cast<std::int64_t>(group.size());
    const nb::gil_scoped_release unlocked;
    plan_ = sm::plan_all_to_all(tensors, rank_in_group_.at(rank), world_size, options).value();
  }

  const sm::AllToAllPlan& plan() const { return plan_.value(); }

  void bind(nb::handle send, nb::handle receive) {
    send_ = borrow(send, Access::kWrite, {"send"});
    receive_ = borrow(receive, Access::kWrite, {"receive"});
    bound_ =
        plan().bind(bytes_of(sources_), bytes_of(targets_), send_.bytes, receive_.bytes).value();
  }

  std::tuple<Integers, Integers> counts(std::size_t round) const {
    const sm::Round counted = plan().rounds()[checked(round)];
    return {counted.send_counts, counted.receive_counts};
  }

  void pack(std::size_t round) { bound_.value().pack(checked(round), {&threads_}); }
  void unpack(std::size_t round) { bound_.value().unpack(checked(round), {&threads_}); }

 private:
  static std::vector<sm::Bytes> bytes_of(const std::vector<Array>& arrays) {
    std::vector<sm::Bytes> buffers;
    buffers.reserve(arrays.size());
    for (const Array& array : arrays) buffers.push_back(array.bytes);
    return buffers;
  }

  std::size_t checked(std::size_t round) const {
    if (round >= plan().rounds().size()) throw nb::index_error("there is no such round");
    return round;
  }

  sm::TensorMove to_tensor_move(const Side& source, const Side& target) {
    const ElementType& from = element_type_of(std::get<1>(source));
    const ElementType& to = element_type_of(std::get<1>(target));
    sm::TensorMove move{in_group(std::get<0>(source)), in_group(std::get<0>(target)),
                        from.element()};
    move.source_formats = borrow_side(source, "its source shards", Access::kRead, sources_);
    move.target_formats = borrow_side(target, "its target shards", Access::kWrite, targets_);
    move.conversion = conversion_between(from, to, Library::kTorch);
    return move;
  }

  sm::Layout in_group(const sm::Layout& layout) const {
    std::vector<sm::Placement> placements;
    placements.reserve(layout.shards().size());
    for (const sm::Shard& shard : layout.shards()) {
      placements.push_back(shard.placement);
      placements.back().rank = rank_in_group_.at(shard.placement.rank);
    }
    return layout.with_placements(placements).value();
  }

  // Appends this rank's arrays to `kept`.
  sm::ShardFormats borrow_side(const Side& side, const char* name, Access access,
                               std::vector<Array>& kept) const {
    const sm::Layout& layout = std::get<0>(side);
    nb::list for_each_shard;
    std::vector<std::size_t> mine;
    for (std::size_t i = 0; i < layout.shards().size(); ++i) {
      if (layout.shards()[i].placement.rank == rank_) {
        for_each_shard.append(std::get<2>(side).at(mine.size()));
        mine.push_back(i);
      } else {
        for_each_shard.append(nb::none());
      }
    }
    ShardArrays borrowed = borrow_shards(for_each_shard, layout, access, name);
    for (const std::size_t shard : mine) kept.push_back(std::move(borrowed.arrays[shard]));
    return std::move(borrowed.formats);
  }

  std::int64_t rank_;
  std::unordered_map<std::int64_t, std::int64_t> rank_in_group_;
  std::vector<Array> sources_;
  std::vector<Array> targets_;
  Array send_;
  Array receive_;
  std::optional<sm::AllToAllPlan> plan_;
  std::optional<sm::BoundAllToAll> bound_;
  Threads threads_;
};

inline nb::object empty_tensor(const Integers& shape, nb::handle dtype) {
  const ResultMaker& maker = ResultMaker::of(Library::kTorch, element_type_of(dtype));
  return maker.finish(maker.allocate(shape));
}

inline void bind_all_to_all(nb::module_& module) {
  using nb::arg;
  using Self = const AllToAll&;
  const nb::call_guard<nb::gil_scoped_release> unlocked;
  nb::module_ all_to_all = module.def_submodule("all_to_all");
  all_to_all.def("empty_tensor", empty_tensor, arg("shape"), arg("dtype"));
  nb::class_<AllToAll>(all_to_all, "AllToAll")
      .def(nb::init<const std::vector<AllToAll::Move>&, const Integers&, std::int64_t, std::int64_t,
                    std::int64_t>(),
           arg("moves"), arg("group"), arg("rank"), arg("max_buffer_bytes"), arg("threads"))
      .def_prop_ro("send_bytes", [](Self self) { return self.plan().send_buffer_bytes(); })
      .def_prop_ro("receive_bytes", [](Self self) { return self.plan().receive_buffer_bytes(); })
      .def_prop_ro("round_count", [](Self self) { return self.plan().rounds().size(); })
      .def("bind", &AllToAll::bind, arg("send"), arg("receive"))
      .def("counts", &AllToAll::counts, arg("round"))
      .def("pack", &AllToAll::pack, arg("round"), unlocked)
      .def("unpack", &AllToAll::unpack, arg("round"), unlocked);
}

}  // namespace native
