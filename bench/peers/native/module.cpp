// SPDX-License-Identifier: Apache-2.0
// Gives Python the workloads' buffers and the native contenders. Types are in ../native_peers.pyi.
#include <nanobind/nanobind.h>
#include <nanobind/ndarray.h>
#include <nanobind/stl/string.h>
#include <nanobind/stl/vector.h>

#include <cstring>
#include <functional>

#include "fresh_pages.hpp"
#include "matrix.hpp"
#include "shardmath/pages.hpp"
#include "tensor.hpp"
#include "tiled_tensor.hpp"

namespace nb = nanobind;

namespace peers {
namespace {

using Integers = std::vector<std::int64_t>;
using Floats = nb::ndarray<nb::numpy, float, nb::c_contig>;
using Octets = nb::ndarray<nb::numpy, std::uint8_t, nb::c_contig>;

constexpr std::int64_t kFloatBytes = sizeof(float);

struct Work {
  std::function<void()> call;
};

bench::Direction direction_of(bool gathers) {
  return gathers ? bench::Direction::kGather : bench::Direction::kScatter;
}

Block block_of(const sm::Shard& shard, float* data) {
  return {data,
          shard.box.offset[0],
          shard.box.offset[1],
          shard.box.extent[0],
          shard.box.extent[1],
          shard.buffer_shape[0],
          shard.buffer_shape[1]};
}

// The same bytes in the form that suits every peer best: dims that no cut separates are fused, and
// elements are floats.
bench::Workload as_float_matrix(const bench::Workload& workload) {
  std::size_t last_cut = workload.tiles.size() - 1;
  while (last_cut > 1 && workload.tiles[last_cut] == 1) --last_cut;
  const std::int64_t rows = sm::element_count({workload.shape.data(), last_cut});
  return {workload.name,
          {rows, workload.payload_bytes() / kFloatBytes / rows},
          {workload.tiles[0], workload.tiles[last_cut]}};
}

sm::Layout layout_of(const std::string& text, const Integers& shape, std::int64_t device_count) {
  return sm::make_layout(sm::parse_hlo_sharding(text).value(), shape, device_count).value();
}

// One workload in one direction, with its buffers.
class Job {
 public:
  Job(const bench::Workload& workload, bool gathers)
      : workload_(workload), tensor_(workload, direction_of(gathers)) {
    const auto floats = [](std::byte* data) { return reinterpret_cast<float*>(data); };
    const sm::Layout layout = as_float_matrix(workload).layout();
    matrix = {floats(tensor_.host.data()),
              layout.shape()[0],
              layout.shape()[1],
              {},
              workload.has_column_major_shards,
              gathers};
    for (const sm::Shard& shard : layout.shards()) {
      matrix.blocks.push_back(block_of(shard, floats(tensor_.shards[matrix.blocks.size()].data())));
    }
  }

  Work by_shardmath() { return {tensor_.bind()}; }

  void prepare_pages() {
    for (const sm::Bytes target : tensor_.targets()) sm::prepare_pages(target);
  }

  // Parses, lays out, plans and gathers on every call.
  Work by_shardmath_from_text(const std::string& text) {
    return {[this, text] {
      const auto device_count = static_cast<std::int64_t>(tensor_.shards.size());
      const sm::Layout layout = layout_of(text, workload_.shape, device_count);
      sm::plan_gather(layout, workload_.element).value().run(tensor_.shards, tensor_.host).value();
    }};
  }

  Work by_row_loop() {
    return {[this] { tensor_.run_row_loop(); }};
  }

  bench::Tensor& tensor() { return tensor_; }

  Matrix matrix;

 private:
  bench::Workload workload_;
  bench::Tensor tensor_;
};

Floats view_of(float* data, std::int64_t rows, std::int64_t columns) {
  return {data, {static_cast<std::size_t>(rows), static_cast<std::size_t>(columns)}};
}

Octets octets_of(sm::ConstBytes bytes) {
  return {const_cast<std::byte*>(bytes.data()), {bytes.size()}};
}

sm::Bytes bytes_of(const Octets& array) {
  return {reinterpret_cast<std::byte*>(array.data()), array.size()};
}

void bind_memory(nb::module_& module) {
  module.def("by_memcpy", [](const Octets& source, const Octets& target) {
    bench::require(source.size() == target.size(), "memcpy's buffers differ in size");
    return Work{[source, target] { std::memcpy(target.data(), source.data(), source.size()); }};
  });
  module.def("map_afresh", [](const Octets& array) { bench::map_afresh(bytes_of(array)); });
  module.def("advise_huge_pages",
             [](const Octets& array) { bench::advise_huge_pages(bytes_of(array)); });
}

void bind_workloads(nb::module_& module) {
  nb::class_<bench::Workload>(module, "Workload")
      .def(nb::init<std::string, Integers, Integers>())
      .def_ro("name", &bench::Workload::name);
  module.def("workloads", bench::workloads);

  nb::class_<Block>(module, "Block")
      .def_ro("first_row", &Block::first_row)
      .def_ro("first_column", &Block::first_column)
      .def_ro("rows", &Block::rows)
      .def_ro("columns", &Block::columns);

  const auto borrows_job = nb::keep_alive<0, 1>();
  nb::class_<Job>(module, "Job")
      .def(nb::init<const bench::Workload&, bool>())
      .def_prop_ro("gathers", [](const Job& job) { return job.matrix.gathers; })
      .def_prop_ro("is_column_major",
                   [](const Job& job) { return job.matrix.has_column_major_blocks; })
      .def_prop_ro("blocks", [](const Job& job) { return job.matrix.blocks; })
      .def_prop_ro("host",
                   [](const Job& job) {
                     return view_of(job.matrix.data, job.matrix.rows, job.matrix.columns);
                   })
      .def(
          "buffer",
          [](const Job& job, std::size_t shard) {
            const Block& block = job.matrix.blocks.at(shard);
            return job.matrix.has_column_major_blocks
                       ? view_of(block.data, block.buffer_columns, block.buffer_rows)
                       : view_of(block.data, block.buffer_rows, block.buffer_columns);
          },
          nb::rv_policy::reference_internal)
      .def_prop_ro("source_memory", [](Job& job) { return octets_of(job.tensor().source()); })
      .def_prop_ro("target_memory", [](Job& job) { return octets_of(job.tensor().target()); })
      .def("verify", [](Job& job) { job.tensor().verify(); })
      .def("prepare_pages", &Job::prepare_pages)
      .def("by_shardmath", &Job::by_shardmath, borrows_job)
      .def("by_shardmath_from_text", &Job::by_shardmath_from_text, borrows_job)
      .def("by_row_loop", &Job::by_row_loop, borrows_job)
      .def(
          "by_eigen", [](const Job& job) { return Work{copy_by_eigen(job.matrix)}; }, borrows_job)
      .def(
          "by_mpi", [](const Job& job) { return Work{copy_by_mpi(job.matrix)}; }, borrows_job);
}

void bind_tiled_workloads(nb::module_& module) {
  using bench::TiledTensor;
  using bench::TiledWorkload;
  nb::class_<TiledWorkload>(module, "TiledWorkload")
      .def_ro("name", &TiledWorkload::name)
      .def_ro("rows", &TiledWorkload::rows)
      .def_ro("columns", &TiledWorkload::columns)
      .def_ro("host_bits", &TiledWorkload::host_bits)
      .def_ro("shard_bits", &TiledWorkload::shard_bits)
      .def_ro("tiles", &TiledWorkload::tiles)
      .def_prop_ro("converts", &TiledWorkload::converts)
      .def_prop_ro("host_bytes", &TiledWorkload::host_bytes);
  module.def("tiled_workloads", bench::tiled_workloads);

  nb::class_<TiledTensor>(module, "TiledJob")
      .def("__init__", [](TiledTensor* job, const TiledWorkload& workload,
                          bool gathers) { new (job) TiledTensor(workload, direction_of(gathers)); })
      .def_prop_ro("gathers", &TiledTensor::gathers)
      .def_prop_ro("blocks",
                   [](const TiledTensor& job) {
                     std::vector<Block> blocks;
                     for (const sm::Shard& shard : job.layout().shards()) {
                       blocks.push_back(block_of(shard, nullptr));
                     }
                     return blocks;
                   })
      .def_prop_ro("host", [](TiledTensor& job) { return octets_of(job.host_memory()); })
      .def_prop_ro("source_memory", [](TiledTensor& job) { return octets_of(job.source()); })
      .def_prop_ro("target_memory", [](TiledTensor& job) { return octets_of(job.target()); })
      .def(
          "buffer",
          [](const TiledTensor& job, std::size_t shard) {
            return octets_of(job.shards().at(shard));
          },
          nb::rv_policy::reference_internal)
      .def("is_right", &TiledTensor::is_right)
      .def(
          "by_shardmath", [](TiledTensor& job) { return Work{job.bind()}; },
          nb::keep_alive<0, 1>());
}

void bind_layouts(nb::module_& module) {
  module.def("by_make_layout",
             [](const std::string& text, const Integers& shape, std::int64_t count) {
               return Work{[=] { layout_of(text, shape, count); }};
             });
  module.def("boxes_of", [](const std::string& text, const Integers& shape, std::int64_t count) {
    const sm::Layout layout = layout_of(text, shape, count);
    std::vector<Integers> boxes;
    for (const sm::Shard& shard : layout.shards()) {
      Integers& box = boxes.emplace_back(shard.box.offset.begin(), shard.box.offset.end());
      box.insert(box.end(), shard.box.extent.begin(), shard.box.extent.end());
    }
    return boxes;
  });
}

}  // namespace
}  // namespace peers

NB_MODULE(native_peers, module) {
  // The loop is native, so that Python's cost for a call is not counted.
  nb::class_<peers::Work>(module, "Work").def("__call__", [](const peers::Work& work, int calls) {
    for (int i = 0; i < calls; ++i) work.call();
  });
  peers::bind_memory(module);
  peers::bind_workloads(module);
  peers::bind_tiled_workloads(module);
  peers::bind_layouts(module);
}
