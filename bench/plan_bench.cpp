// SPDX-License-Identifier: Apache-2.0
// The fixed costs of planning, on a tensor so small that they are all there is: 64x64 f32.

#include "harness.hpp"

namespace {

void add_small(const std::string& name, const std::vector<std::int64_t>& tiles) {
  const bench::Workload workload{name, {64, 64}, tiles};
  const std::string text =
      "{devices=[" + std::to_string(tiles[0]) + "," + std::to_string(tiles[1]) + "]<=[8]}";
  const auto measure = [workload](benchmark::State& state, const bench::Tensor& tensor,
                                  const bench::Work& work) {
    work();
    tensor.verify();
    bench::compare(state, 0, work, {bench::FlatCopy(workload.payload_bytes()).by_memcpy()});
  };
  constexpr int kTurns = 21;

  bench::add(
      "small/" + name + "/run_gather",
      [=](benchmark::State& state) {
        bench::Tensor tensor(workload, bench::Direction::kGather);
        const auto plan = sm::plan_gather(tensor.layout, workload.element).value();
        measure(state, tensor, [&] { plan.run(tensor.shards, tensor.host).value(); });
      },
      kTurns);
  bench::add(
      "small/" + name + "/run_scatter",
      [=](benchmark::State& state) {
        bench::Tensor tensor(workload, bench::Direction::kScatter);
        const auto plan = sm::plan_scatter(tensor.layout, workload.element).value();
        measure(state, tensor, [&] { plan.run(tensor.host, tensor.shards).value(); });
      },
      kTurns);
  bench::add(
      "small/" + name + "/parse_to_gather",
      [=](benchmark::State& state) {
        bench::Tensor tensor(workload, bench::Direction::kGather);
        measure(state, tensor, [&] {
          const auto sharding = sm::parse_hlo_sharding(text).value();
          const auto layout = sm::make_layout(sharding, {64, 64}, 8).value();
          const auto plan = sm::plan_gather(layout, workload.element).value();
          plan.run(tensor.shards, tensor.host).value();
        });
      },
      kTurns);
}

const bool kRegistered = [] {
  add_small("8x1", {8, 1});
  add_small("2x4", {2, 4});
  add_small("1x8", {1, 8});
  return true;
}();

}  // namespace
