// SPDX-License-Identifier: Apache-2.0
// Moves the pages of one request between two deployments' KV caches, or lists the bytes to move.
#pragma once

#include <nanobind/stl/optional.h>

#include <cstddef>
#include <cstdint>
#include <memory>
#include <optional>
#include <shardmath/plans.hpp>
#include <shardmath/torch.hpp>
#include <vector>

#include "convert.hpp"

namespace checks {

using Table = nb::ndarray<const std::int32_t, nb::ndim<1>, nb::c_contig, nb::device::cpu>;
using Bases = nb::ndarray<const std::uint64_t, nb::c_contig, nb::device::cpu>;
using FlatRows = nb::ndarray<std::uint64_t, nb::shape<3, -1>, nb::c_contig, nb::device::cpu>;

// The pools of one deployment, for a tensor of [tokens, heads, head size].
struct Pools {
  sm::Layout layout;
  sm::BufferFormat format;
};

inline Pools make_pools(const Integers& shape, std::int64_t first_rank, std::int64_t rank_count,
                        std::int64_t page_tokens, std::int64_t page_count, bool is_head_major) {
  if (shape.size() != 3) throw nb::value_error("the shape must be [tokens, heads, head size]");
  const sm::FusedSharding by_head{rank_count, {{shape[1], 1, /*may_repeat=*/true}}, /*dim=*/1};
  const sm::Layout from_zero = sm::make_layout(by_head, shape).value();
  Integers ranks;
  for (std::int64_t i = 0; i < rank_count; ++i) ranks.push_back(first_rank + i);

  sm::BufferFormat format;
  if (is_head_major) format.minor_to_major = {2, 0, 1};
  format.paging = sm::Paging{/*dim=*/0, page_tokens, page_count};
  return {from_zero.with_device_assignment(ranks).value(), format};
}

inline sm::Plan plan_pools(const Pools& source, const Pools& target, std::int64_t element_bytes,
                           std::int64_t tensor_count, std::optional<std::int64_t> rank) {
  sm::ReshardOptions options;
  options.source.formats = {source.format};
  options.target.formats = {target.format};
  options.rank = rank;
  const sm::Element element = sm::Element::bytes(element_bytes);
  const sm::Plan plan = sm::plan_reshard(source.layout, target.layout, element, options).value();
  return sm::plan_batch({{plan, tensor_count}}).value();
}

inline sm::Plan with_pages(const sm::Plan& plan, const Table& source, const Table& target,
                           std::int64_t tokens) {
  const sm::Span<std::int32_t> source_pages(source.data(), source.size());
  const sm::Span<std::int32_t> target_pages(target.data(), target.size());
  return plan.with_pages({source_pages, target_pages, tokens}).value();
}

template <class Bytes, class Array>
std::vector<Bytes> whole_buffers(const std::vector<Array>& arrays) {
  std::vector<Bytes> buffers;
  buffers.reserve(arrays.size());
  for (const Array& array : arrays) buffers.emplace_back(array.data(), array.nbytes());
  return buffers;
}

inline void run_batch(const sm::Plan& plan, const std::vector<Source>& sources,
                      const std::vector<Target>& targets) {
  const auto from = whole_buffers<sm::ConstBytes>(sources);
  const auto to = whole_buffers<sm::Bytes>(targets);
  const nb::gil_scoped_release unlocked;
  plan.run(from, to).value();
}

inline nb::ndarray<nb::numpy, std::int64_t> strided_rows(const sm::Descriptors& descriptors) {
  constexpr std::size_t kColumns = 9;
  auto rows = std::make_unique<Integers>();
  rows->reserve(descriptors.size() * kColumns);
  const auto number = [](std::size_t index) { return static_cast<std::int64_t>(index); };
  for (const sm::Descriptor d : descriptors) {
    rows->insert(rows->end(), {number(d.tensor), number(d.source_shard), d.source_offset_bytes,
                               d.source_stride_bytes, number(d.target_shard), d.target_offset_bytes,
                               d.target_stride_bytes, d.size_bytes, d.count});
  }
  const nb::capsule owner(rows.get(),
                          [](void* held) noexcept { delete static_cast<Integers*>(held); });
  return {rows.release()->data(), {descriptors.size(), kColumns}, owner};
}

inline std::size_t flatten(const sm::Descriptors& descriptors, const Bases& sources,
                           const Bases& targets, const FlatRows& rows,
                           std::int64_t max_size_bytes) {
  const std::size_t capacity = rows.shape(1);
  const sm::DescriptorArrays flat{rows.data(), rows.data() + capacity, rows.data() + 2 * capacity,
                                  capacity};
  const sm::Span<std::uint64_t> from(sources.data(), sources.size());
  const sm::Span<std::uint64_t> to(targets.data(), targets.size());
  const nb::gil_scoped_release unlocked;
  return descriptors.flatten(from, to, flat, {max_size_bytes}).value();
}

inline void bind_paged(nb::module_& module) {
  using nb::arg;
  nb::class_<Pools>(module, "Pools")
      .def(nb::new_(&make_pools), arg("shape"), arg("first_rank"), arg("rank_count"),
           arg("page_tokens"), arg("page_count"), arg("is_head_major"));

  nb::class_<sm::Descriptors>(module, "Descriptors")
      .def("strided", strided_rows)
      .def(
          "flat_size",
          [](const sm::Descriptors& descriptors, std::int64_t max_size_bytes) {
            return descriptors.flat_size({max_size_bytes}).value();
          },
          arg("max_size_bytes") = sm::kMaxBytes)
      .def("flatten", flatten, arg("source_bases").noconvert(), arg("target_bases").noconvert(),
           arg("rows").noconvert(), arg("max_size_bytes") = sm::kMaxBytes);

  nb::class_<sm::Plan>(module, "Batch")
      .def("with_pages", with_pages, arg("source_table").noconvert(),
           arg("target_table").noconvert(), arg("tokens"))
      .def("run", run_batch, arg("sources").noconvert(), arg("targets").noconvert())
      .def("descriptors", [](const sm::Plan& plan) { return plan.descriptors().value(); });

  module.def("plan_pools", plan_pools, arg("source"), arg("target"), arg("element_bytes"),
             arg("tensor_count"), arg("rank") = nb::none());
}

}  // namespace checks
