// SPDX-License-Identifier: Apache-2.0
// An all-to-all in TorchRec's wire order, whose buffers the caller can look at.
#pragma once

#include <nanobind/stl/tuple.h>

#include <cstddef>
#include <cstdint>
#include <shardmath/all_to_all.hpp>
#include <tuple>
#include <vector>

#include "convert.hpp"

namespace checks {

class TorchRecAllToAll {
 public:
  // A table's old layout, its new one, and the bytes of an element.
  using Move = std::tuple<sm::Layout, sm::Layout, std::int64_t>;

  TorchRecAllToAll(const std::vector<Move>& moves, std::int64_t rank, std::int64_t world_size)
      : moves_(to_tensor_moves(moves)),
        plan_(sm::plan_all_to_all(moves_, rank, world_size,
                                  {kMaxBufferBytes, sm::WireOrder::kTorchRec, {}})
                  .value()) {}

  const sm::AllToAllPlan& plan() const { return plan_; }

  // Calls exchange(send_counts, receive_counts) once for each round.
  void run(const std::vector<Source>& sources, const std::vector<Target>& targets,
           const Target& send, const Source& receive, const nb::callable& exchange) const {
    const auto from = buffers<sm::ConstBytes>(plan_.sources(), &sm::TensorMove::source, sources);
    const auto to = buffers<sm::Bytes>(plan_.targets(), &sm::TensorMove::target, targets);
    const sm::Bytes outgoing(send.data(), send.nbytes());
    const sm::ConstBytes incoming(receive.data(), receive.nbytes());
    const sm::BoundAllToAll bound = plan_.bind(from, to, outgoing, incoming).value();
    const nb::gil_scoped_release unlocked;
    for (std::size_t round = 0; round < plan_.rounds().size(); ++round) {
      bound.pack(round);
      {
        const nb::gil_scoped_acquire locked;
        exchange(plan_.rounds()[round].send_counts, plan_.rounds()[round].receive_counts);
      }
      bound.unpack(round);
    }
  }

 private:
  static constexpr std::int64_t kMaxBufferBytes = 1 << 30;

  static std::vector<sm::TensorMove> to_tensor_moves(const std::vector<Move>& moves) {
    std::vector<sm::TensorMove> tensors;
    tensors.reserve(moves.size());
    for (const auto& [source, target, element_bytes] : moves) {
      tensors.push_back({source, target, sm::Element::bytes(element_bytes)});
    }
    return tensors;
  }

  template <class Bytes, class Array>
  std::vector<Bytes> buffers(sm::Span<sm::LocalShard> shards, sm::Layout sm::TensorMove::*side,
                             const std::vector<Array>& arrays) const {
    check_array_count(arrays.size(), shards.size());
    std::vector<Bytes> list;
    for (std::size_t i = 0; i < arrays.size(); ++i) {
      const sm::TensorMove& move = moves_[shards[i].tensor];
      const sm::Shard& shard = (move.*side).shards()[shards[i].shard];
      list.push_back(bytes_of(arrays[i], shard.buffer_shape, move.element));
    }
    return list;
  }

  std::vector<sm::TensorMove> moves_;
  sm::AllToAllPlan plan_;
};

inline void bind_wire_order(nb::module_& module) {
  using nb::arg;
  using Int = std::int64_t;
  nb::class_<TorchRecAllToAll>(module, "TorchRecAllToAll")
      .def(nb::init<const std::vector<TorchRecAllToAll::Move>&, Int, Int>(), arg("moves"),
           arg("rank"), arg("world_size"))
      .def_prop_ro("send_bytes",
                   [](const TorchRecAllToAll& self) { return self.plan().send_buffer_bytes(); })
      .def("run", &TorchRecAllToAll::run, arg("sources").noconvert(), arg("targets").noconvert(),
           arg("send").noconvert(), arg("receive").noconvert(), arg("exchange"));
}

}  // namespace checks
