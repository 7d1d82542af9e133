// Gather and scatter of the standard and the tiled workloads, beside memcpy, the row loop and the
// ceiling.

#include <sys/mman.h>
#include <unistd.h>

#include <memory>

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
  if (workload.payload_bytes() > bench::kFullBytes / 2) baselines = flat.by_memcpy_and_ceiling();
  baselines.insert(baselines.begin(), {"row_loop", [&] { tensor.run_row_loop(); }});
  check_and_compare(state, workload, tensor, tensor.bind(), baselines);
}

void tiled_beside_memcpy(benchmark::State& state, const bench::TiledWorkload& workload,
                         Direction direction) {
  bench::TiledTensor tensor(workload, direction);
  const bench::Work work = tensor.bind();
  work();
  tensor.verify();
  const bench::FlatCopy flat(tensor.source(), tensor.target(), workload.host_bytes());
  bench::compare(state, workload.host_bytes(), work, {flat.by_memcpy()});
}

sm::Bytes whole_pages(sm::Bytes buffer) {
  void* start = buffer.data();
  std::size_t size_bytes = buffer.size();
  const auto page_bytes = static_cast<std::size_t>(sysconf(_SC_PAGESIZE));
  bench::require(std::align(page_bytes, page_bytes, start, size_bytes) != nullptr, "no whole page");
  return {static_cast<std::byte*>(start), size_bytes / page_bytes * page_bytes};
}

// Replaces the memory by a new mapping at the same address: no pages, and no advice.
void map_afresh(sm::Bytes memory) {
  bench::require(mmap(memory.data(), memory.size(), PROT_READ | PROT_WRITE,
                      MAP_PRIVATE | MAP_ANONYMOUS | MAP_FIXED, -1, 0) != MAP_FAILED,
                 "mmap failed");
}

void advise_huge_pages([[maybe_unused]] sm::Bytes memory) {
#ifdef MADV_HUGEPAGE
  madvise(memory.data(), memory.size(), MADV_HUGEPAGE);
#endif
}

// The times include the advice, but not giving the last turn's pages back.
void to_fresh_pages(benchmark::State& state, const bench::Workload& workload, Direction direction) {
  bench::Tensor tensor(workload, direction);
  const sm::Bytes pages = whole_pages(tensor.target());
  const bench::Work copy = tensor.bind();
  const bench::Work work = [&] {
    if (direction == Direction::kGather) sm::prepare_pages(tensor.host);
    if (direction == Direction::kScatter) {
      for (const sm::Bytes shard : tensor.shards) sm::prepare_pages(shard);
    }
    copy();
  };
  const bench::Baseline flat =
      bench::FlatCopy(tensor.source(), tensor.target(), workload.payload_bytes()).by_memcpy();
  const bench::Work advised_flat = [&] {
    advise_huge_pages(pages);
    flat.work();
  };
  map_afresh(pages);
  work();
  tensor.verify();
  bench::compare(state, workload.payload_bytes(), work, {flat, {"advised_memcpy", advised_flat}},
                 [&] { map_afresh(pages); });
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
