// SPDX-License-Identifier: Apache-2.0
// A plan as slices, for arrays that only their own framework can move.
#include <cstddef>
#include <optional>
#include <shardmath/layout.hpp>
#include <shardmath/plans.hpp>
#include <vector>

#include "bindings.hpp"

namespace native {
namespace {

using OptionalLayout = std::optional<sm::Layout>;

struct Transfer {
  std::size_t source_shard;
  std::size_t target_shard;
  nb::tuple source_slices;
  nb::tuple target_slices;
};

sm::Layout whole_tensor(sm::DimsView shape) {
  const sm::ShardSpec shard(0, sm::Box(sm::Dims::filled(shape.size(), 0), shape));
  return sm::layout_from_boxes(shape, {shard}).value();
}

std::vector<Transfer> transfers(const OptionalLayout& source, const OptionalLayout& target) {
  if (!source && !target) {
    refuse(sm::ErrorCode::kInvalidArgument, "source and target are both None");
  }
  const sm::Layout from = source ? *source : whole_tensor(target->shape());
  const sm::Layout to = target ? *target : whole_tensor(source->shape());
  const sm::ReshardPlan plan = sm::plan_reshard(from, to, sm::Element::bytes(1)).value();
  // Slices, like descriptors, move bytes that the library never sees, and so cannot compare.
  if (!plan.transfers().empty()) {
    const auto first = plan.descriptors(plan.transfers()[0]);
    if (!first.ok()) {
      refuse(first.error().code(),
             "slices move bytes as descriptors do, and {}; in Python, that is quantized(..., "
             "compare_scales=False)",
             first.error().message());
    }
  }
  std::vector<Transfer> list;
  for (const sm::Transfer transfer : plan.transfers()) {
    list.push_back({transfer.source_shard, transfer.target_shard,
                    to_slices(transfer.source_offset, transfer.box.extent),
                    to_slices(transfer.target_offset, transfer.box.extent)});
  }
  return list;
}

}  // namespace

void bind_transfers(nb::module_& module) {
  nb::class_<Transfer>(module, "Transfer")
      .def_ro("source_shard", &Transfer::source_shard)
      .def_ro("target_shard", &Transfer::target_shard)
      .def_ro("source_slices", &Transfer::source_slices)
      .def_ro("target_slices", &Transfer::target_slices)
      .def("__repr__", [](nb::handle self) {
        return nb::str(
                   "Transfer(source_shard={0.source_shard}, source_slices={0.source_slices}, "
                   "target_shard={0.target_shard}, target_slices={0.target_slices})")
            .format(self);
      });
  module.def("transfers", transfers, nb::arg("source").none(), nb::arg("target") = nb::none(),
             "The copies of a reshard, as slices. None stands for the whole tensor.");
}

}  // namespace native
