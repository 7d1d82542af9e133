// SPDX-License-Identifier: Apache-2.0
// From a sharding as XLA, JAX or Shardy spells it to a Layout. The argument is the device count.

#include <benchmark/benchmark.h>

#include <cstdint>
#include <string>
#include <vector>

#include "harness.hpp"
#include "shardmath/plans.hpp"
#include "shardmath/xla.hpp"

namespace {

namespace sm = shardmath;

// Each spelling cuts dim 0 in four by the minor mesh axis, and dim 1 by the major one.
std::string iota_text(std::int64_t devices) {
  const std::string major = std::to_string(devices / 4);
  return "{devices=[4," + major + "]<=[" + major + ",4]T(1,0)}";
}

std::string list_text(std::int64_t devices) {
  std::vector<std::int64_t> ids;
  for (std::int64_t minor = 0; minor < 4; ++minor) {
    for (std::int64_t id = minor; id < devices; id += 4) ids.push_back(id);
  }
  return to_string(sm::Sharding::tiled({4, devices / 4}, ids).value());
}

template <class LayOut>
void measure(benchmark::State& state, LayOut lay_out) {
  const std::int64_t devices = state.range(0);
  const sm::Dims shape{64, devices * 8};
  const auto expected =
      make_layout(sm::parse_hlo_sharding(iota_text(devices)).value(), shape, devices);
  if (const auto found = lay_out(shape); !found.ok() || *found != expected.value()) {
    return state.SkipWithError("wrong layout");
  }
  for (auto _ : state) benchmark::DoNotOptimize(lay_out(shape));
  state.SetItemsProcessed(state.iterations() * devices);
}

void hlo_text(benchmark::State& state, std::string (*spell)(std::int64_t)) {
  const std::string text = spell(state.range(0));
  measure(state, [&](sm::DimsView shape) {
    return make_layout(sm::parse_hlo_sharding(text).value(), shape, state.range(0));
  });
}

void op_sharding(benchmark::State& state) {
  const std::string bytes =
      to_op_sharding(sm::parse_hlo_sharding(iota_text(state.range(0))).value());
  measure(state, [&](sm::DimsView shape) {
    return make_layout(sm::parse_op_sharding(bytes).value(), shape, state.range(0));
  });
}

void jax_text(benchmark::State& state) {
  const std::string text = "x=" + std::to_string(state.range(0) / 4) + ",y=4 P('y', 'x')";
  measure(state, [&](sm::DimsView shape) {
    return make_layout(sm::parse_named_sharding(text).value(), shape);
  });
}

void shardy_text(benchmark::State& state) {
  const std::string text = R"(#sdy.sharding<mesh<["x"=)" + std::to_string(state.range(0) / 4) +
                           R"(, "y"=4]>, [{"y"}, {"x"}]>)";
  measure(state, [&](sm::DimsView shape) {
    return make_layout(sm::parse_shardy_sharding(text).value(), shape);
  });
}

// Lays out four devices of a parsed sharding, and plans a scatter to them.
bench::Work plan_for_four(const std::string& text, std::int64_t devices) {
  const sm::Sharding sharding = sm::parse_hlo_sharding(text).value();
  const sm::Dims shape{64, devices * 8};
  sm::HloLayoutOptions options;
  options.local_devices = {devices - 2, devices - 4, devices - 1, devices - 3};
  bench::require(make_layout(sharding, shape, devices, options).value() ==
                     make_layout(sharding, shape)->on_devices(*options.local_devices).value(),
                 "wrong local layout");
  return [=] {
    const sm::Layout local = make_layout(sharding, shape, devices, options).value();
    benchmark::DoNotOptimize(plan_scatter(local, sm::DType::kF32).value());
  };
}

// x_4_of_8 is 1 if the other devices cost nothing.
void add_four_of_65536(const std::string& name, std::string (*spell)(std::int64_t)) {
  bench::add("4_of_65536/" + name, [=](benchmark::State& state) {
    bench::compare(state, 0, plan_for_four(spell(65536), 65536),
                   {{"4_of_8", plan_for_four(spell(8), 8)}});
  });
}

const bool kIsRegistered = [] {
  add_four_of_65536("iota", iota_text);
  add_four_of_65536("list", list_text);
  return true;
}();

BENCHMARK_CAPTURE(hlo_text, iota, iota_text)->Arg(8)->Arg(65536);
BENCHMARK_CAPTURE(hlo_text, list, list_text)->Arg(8)->Arg(65536);
BENCHMARK(op_sharding)->Arg(8)->Arg(65536);
BENCHMARK(jax_text)->Arg(8)->Arg(65536);
BENCHMARK(shardy_text)->Arg(8)->Arg(65536);

}  // namespace
