// SPDX-License-Identifier: Apache-2.0
// The costs of planning: the fixed ones, on a tensor so small that they are all there is (64x64
// f32), and those of very many small blocks.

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

// A weight of 4096x14336 in 57,344 blocks of 32x32, dealt round 64 cores.
template <class T>
class DealtWeight {
 public:
  static constexpr std::int64_t kRows = 4096;
  static constexpr std::int64_t kColumns = 14336;
  static constexpr std::int64_t kSide = 32;
  static constexpr std::int64_t kCores = 64;
  static constexpr std::int64_t kBytes = kRows * kColumns * std::int64_t{sizeof(T)};

  DealtWeight() {
    for (std::int64_t core = 0; core < kCores; ++core) {
      shards.emplace_back(cores.data() + core * kBytes / kCores, std::size_t{kBytes / kCores});
    }
  }

  static sm::Layout lay_out() {
    return sm::make_layout(sm::BlockCyclicSharding{{kSide, kSide}, kCores}, {kRows, kColumns})
        .value();
  }

  // Calls visit(in_host, in_core, size_bytes) for each row of each block.
  template <class Visit>
  void for_each_row(Visit visit) {
    constexpr std::int64_t kRowBytes = kSide * std::int64_t{sizeof(T)};
    constexpr std::int64_t kAcross = kColumns / kSide;
    for (std::int64_t block = 0; block < kRows / kSide * kAcross; ++block) {
      std::byte* const slot =
          cores.data() + block % kCores * (kBytes / kCores) + block / kCores * kSide * kRowBytes;
      for (std::int64_t row = 0; row < kSide; ++row) {
        visit(
            host.data() + ((block / kAcross * kSide + row) * kAcross + block % kAcross) * kRowBytes,
            slot + row * kRowBytes, std::size_t{kRowBytes});
      }
    }
  }

  void verify() {
    for_each_row([](const std::byte* in_host, const std::byte* in_core, std::size_t size_bytes) {
      if (std::memcmp(in_host, in_core, size_bytes) != 0) std::abort();
    });
  }

  bench::Buffer host = bench::patterned_buffer(kBytes);
  bench::Buffer cores = bench::patterned_buffer(kBytes);
  std::vector<sm::Bytes> shards;
};

// Times the layout and the plan. x_run is the plan's own copy over that, and x_loop a plain loop's.
template <class T>
void add_block_cyclic(const std::string& type) {
  using Weight = DealtWeight<T>;
  bench::add(
      "block_cyclic/" + type + "/plan_gather",
      [](benchmark::State& state) {
        Weight weight;
        const auto make = [] {
          return sm::plan_gather(Weight::lay_out(), sm::Element::of<T>()).value();
        };
        const auto run = [&, plan = make()] { plan.run(weight.shards, weight.host).value(); };
        const auto loop = [&] {
          weight.for_each_row([](auto* to, auto* from, auto size) { std::memcpy(to, from, size); });
        };
        run();
        weight.verify();
        bench::compare(state, 0, [&] { make(); }, {{"run", run}, {"loop", loop}});
      },
      11);
  bench::add(
      "block_cyclic/" + type + "/plan_scatter",
      [](benchmark::State& state) {
        Weight weight;
        const auto make = [] {
          return sm::plan_scatter(Weight::lay_out(), sm::Element::of<T>()).value();
        };
        const auto run = [&, plan = make()] { plan.run(weight.host, weight.shards).value(); };
        const auto loop = [&] {
          weight.for_each_row([](auto* from, auto* to, auto size) { std::memcpy(to, from, size); });
        };
        run();
        weight.verify();
        bench::compare(state, 0, [&] { make(); }, {{"run", run}, {"loop", loop}});
      },
      11);
}

const bool kRegistered = [] {
  add_block_cyclic<std::uint16_t>("bf16");
  add_block_cyclic<float>("f32");
  add_small("8x1", {8, 1});
  add_small("2x4", {2, 4});
  add_small("1x8", {1, 8});
  return true;
}();

}  // namespace
