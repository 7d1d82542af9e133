// SPDX-License-Identifier: Apache-2.0
// Gather and scatter of the standard and the tiled workloads, beside memcpy, the row loop and the
// ceiling.

#include "flat_loops.hpp"
#include "fresh_pages.hpp"
#include "harness.hpp"
#include "shardmath/pages.hpp"
#include "shardmath/thread_executor.hpp"
#include "tiled_tensor.hpp"

namespace {

using bench::Direction;

// Checks the first run, before any baseline has written the same bytes.
void check_and_compare(benchmark::State& state, const bench::Workload& workload,
                       const bench::Tensor& tensor, const bench::Work& work,
                       const std::vector<bench::Baseline>& baselines) {
  work();
  tensor.verify();
  bench::compare(state, workload.payload_bytes(), work, baselines);
}

void beside_memcpy(benchmark::State& state, const bench::Workload& workload, Direction direction) {
  bench::Tensor tensor(workload, direction);
  const bench::FlatCopy flat(tensor.source(), tensor.target(), workload.payload_bytes());
  check_and_compare(state, workload, tensor, tensor.bind(), {flat.by_memcpy()});
}

// The ceiling's loops bypass the cache, so they are for copies that do not fit there.
void beside_row_loop(benchmark::State& state, const bench::Workload& workload,
                     Direction direction) {
  bench::Tensor tensor(workload, direction);
  const bench::FlatCopy flat(tensor.source(), tensor.target(), workload.payload_bytes());
  std::vector<bench::Baseline> baselines = {flat.by_memcpy()};
  if (workload.payload_bytes() > bench::kFullBytes / 2) baselines = memcpy_and_ceiling(flat);
  baselines.insert(baselines.begin(), {"row_loop", [&] { tensor.run_row_loop(); }});
  check_and_compare(state, workload, tensor, tensor.bind(), baselines);
}

void tiled_beside_memcpy(benchmark::State& state, const bench::TiledWorkload& workload,
                         Direction direction) {
  bench::TiledTensor tensor(workload, direction);
  const bench::Work work = tensor.bind();
  work();
  bench::require(tensor.is_right(), workload.name + ": the host buffer and the shards differ");
  const bench::FlatCopy flat(tensor.source(), tensor.target(), workload.host_bytes());
  bench::compare(state, workload.host_bytes(), work, {flat.by_memcpy()});
}

// For work so long that one call can be timed. A virtual machine gives pages that were just freed
// several times faster than others, so the timed call gets those of an untimed one.
double seconds_to_fresh_pages(const bench::Work& work, sm::Bytes target) {
  bench::map_afresh(target);
  work();
  bench::map_afresh(target);
  return bench::seconds_of(work);
}

// The times include the advice.
void to_fresh_pages(benchmark::State& state, const bench::Workload& workload, Direction direction) {
  bench::Tensor tensor(workload, direction);
  const bench::Work work = [&, copy = tensor.bind()] {
    for (const sm::Bytes target : tensor.targets()) sm::prepare_pages(target);
    copy();
  };
  const bench::Baseline flat =
      bench::FlatCopy(tensor.source(), tensor.target(), workload.payload_bytes()).by_memcpy();
  const bench::Work advised_flat = [&] {
    bench::advise_huge_pages(tensor.target());
    flat.work();
  };
  bench::map_afresh(tensor.target());
  work();
  tensor.verify();
  bench::compare(
      state, workload.payload_bytes(), work, {flat, {"advised_memcpy", advised_flat}},
      [&](const bench::Work& timed) { return seconds_to_fresh_pages(timed, tensor.target()); });
}

void on_two_threads(benchmark::State& state, const bench::Workload& workload, Direction direction) {
  bench::Tensor tensor(workload, direction);
  sm::ThreadExecutor executor(2);
  check_and_compare(state, workload, tensor, tensor.bind({}, &executor),
                    {{"one_thread", tensor.bind()}});
}

template <class Workload, class Measure>
void add_both_ways(const std::string& family, const std::vector<Workload>& workloads,
                   Measure measure, int turns = 5) {
  for (const Workload& workload : workloads) {
    for (const Direction direction : {Direction::kGather, Direction::kScatter}) {
      bench::add(
          family + "/" + workload.name + "/" + bench::name_of(direction),
          [=](benchmark::State& state) { measure(state, workload, direction); }, turns);
    }
  }
}

// 4-bit elements in eight column shards of an odd width, so that every other cut is inside a byte.
std::vector<bench::Workload> packed_workloads() {
  std::vector<bench::Workload> workloads;
  for (const std::int64_t width : {67, 255, 1023, 4095}) {
    workloads.push_back({"width_" + std::to_string(width),
                         {2 * bench::kFullBytes / (8 * width), 8 * width - 1},
                         {1, 8},
                         sm::Element::bits(4)});
  }
  return workloads;
}

std::vector<bench::Workload> sweep_workloads() {
  std::vector<bench::Workload> workloads;
  for (const std::int64_t run_bytes :
       {1, 2, 3, 4, 7, 8, 12, 16, 17, 36, 64, 65, 100, 256, 500, 1024, 4100, 65536}) {
    for (const std::int64_t shards : {2, 8, 64, 1024}) {
      workloads.push_back({"run_" + std::to_string(run_bytes) + "/shards_" + std::to_string(shards),
                           {128 * bench::kMiB / (run_bytes * shards), shards},
                           {1, shards},
                           sm::Element::bytes(run_bytes)});
    }
  }
  return workloads;
}

const bool kRegistered = [] {
  add_both_ways("256MiB", bench::workloads(), beside_row_loop);
  add_both_ways("256MiB",
                std::vector<bench::Workload>{
                    {"transposed_3x2", {7200, 9000}, {3, 2}, sm::Element::of<float>(), true}},
                beside_row_loop);
  add_both_ways("4MiB", bench::workloads(4 * bench::kMiB), beside_row_loop, 21);
  add_both_ways("256KiB", bench::workloads(256 * bench::kKiB), beside_row_loop, 21);
  add_both_ways("tiled", bench::tiled_workloads(), tiled_beside_memcpy, 7);
  add_both_ways("4MiB_tiled", bench::tiled_workloads(4 * bench::kMiB), tiled_beside_memcpy, 21);
  add_both_ways("fresh", bench::workloads(), to_fresh_pages, 3);
  add_both_ways("two_threads", bench::workloads(), on_two_threads);
  add_both_ways("packed", packed_workloads(), beside_memcpy);
  add_both_ways("sweep", sweep_workloads(), beside_memcpy, 3);
  return true;
}();

}  // namespace
