// SPDX-License-Identifier: Apache-2.0
// Which path the benchmarks' workloads take. A change here is a change of speed, to be measured.

#include <cstddef>
#include <cstdint>
#include <map>
#include <string>
#include <utility>
#include <vector>

#include "../../bench/workloads.hpp"
#include "support/plan_checks.hpp"
#include "support/random_plans.hpp"

namespace {

// "long runs", from "gather: 8 transfers of 4-byte elements, 64 bytes in 8 bands (long runs),
// avx2".
template <class Plan>
std::string methods_of(const sm::Result<Plan>& plan) {
  const std::string text = to_string(plan.value());
  const std::size_t first = text.find('(') + 1;
  return text.substr(first, text.find(')') - first);
}

// The gather's, and then the scatter's.
std::string methods_of(const bench::Workload& workload, sm::HostOptions options) {
  options.copy.instruction_set = sm::InstructionSet::kAvx2;
  sm::Tuning tuning;
  tuning.streams_transposed_columns = true;
  tuning.tile_ahead_bytes = 2048;
  options.copy.tuning = tuning;
  return methods_of(sm::plan_gather(workload.layout(), workload.element, {options})) + " / " +
         methods_of(sm::plan_scatter(workload.layout(), workload.element, {options, {}}));
}

bool has_avx2() {
  if (sm::is_supported(sm::InstructionSet::kAvx2)) return true;
  WARN("skipped: the methods are those of the AVX2 kernels, which this processor lacks");
  return false;
}

TEST_CASE("each standard workload takes its fast path") {
  if (!has_avx2()) return;
  const std::map<std::string, std::string> expected = {
      {"rows", "long runs / long runs"},
      {"grid", "long runs / long runs"},
      {"uneven", "long runs / long runs"},
      {"kv_heads", "columns / columns"},
      {"cw64", "columns / columns"},
      {"cw_ragged", "columns / columns"},
      {"cw16", "columns / blocks"},
      {"interleave", "columns / deinterleaved blocks"},
      {"transposed", "interleaved blocks / interleaved blocks"}};
  for (const bench::Workload& workload : bench::workloads()) {
    INFO(workload.name);
    CHECK(methods_of(workload, workload.options()) == expected.at(workload.name));
  }
}

TEST_CASE("each standard tiled format takes its fast path") {
  if (!has_avx2()) return;
  const auto methods = [](std::int64_t bits, std::vector<std::vector<std::int64_t>> tiles) {
    sm::HostOptions options;
    options.shards.formats.emplace_back().tiles = std::move(tiles);
    return methods_of({"tiled", {8192, 16384}, {2, 4}, sm::Element::bits(bits)}, options);
  };
  CHECK(methods(32, {{8, 128}}) == "blocks / tiles");
  CHECK(methods(16, {{8, 128}, {2, 1}}) == "tiles / tiles");
  CHECK(methods(8, {{32, 128}, {4, 1}}) == "tiles / tiles");
  CHECK(methods(16, {{32, 32}, {16, 16}}) == "tiles / tiles");
  CHECK(methods(4, {{8, 128}, {8, 1}}) == "tiles / tiles");
}

TEST_CASE("a tuning outside its ranges is refused, with the field and its value") {
  sm::CopyPlanOptions options;
  const auto plan = [&] { return sm::plan_copy({4}, sm::Element::bytes(1), {}, {}, options); };
  for (const test::TuningRange& range : test::kTuningRanges) {
    for (const std::int64_t value :
         {range.least - 1, range.most < INT64_MAX ? range.most + 1 : INT64_MIN}) {
      sm::Tuning tuning;
      tuning.*range.field = value;
      options.copy.tuning = tuning;
      test::must_fail(plan(), sm::ErrorCode::kInvalidArgument,
                      {range.name + (" is " + std::to_string(value))});
    }
  }
  sm::Tuning tuning;
  tuning.prefetch = static_cast<sm::Prefetch>(4);
  options.copy.tuning = tuning;
  test::must_fail(plan(), sm::ErrorCode::kInvalidArgument, {"Prefetch"});
}

}  // namespace
