// SPDX-License-Identifier: Apache-2.0
// Tries other values of a Tuning on the standard workloads, and prints the best row for
// tuning_rows(). A value replaces the default only if it gains in each of three passes.

#include <algorithm>
#include <cmath>
#include <cstdio>
#include <shardmath/detail/kernels/move/x86_processor.hpp>
#include <string>
#include <vector>

#include "../tensor.hpp"
#include "knobs.hpp"

namespace {

constexpr double kLeastGain = 1.03;
constexpr double kWorstLoss = 0.97;

struct Candidate {
  std::vector<bench::Change> changes;
  // For each size, the geometric mean over the workloads of the speed against the default's.
  std::vector<double> speeds = {};

  bool gains() const {
    const auto [lowest, highest] = std::minmax_element(speeds.begin(), speeds.end());
    return *highest >= kLeastGain && *lowest >= kWorstLoss;
  }

  double score() const {
    double product = 1;
    for (const double speed : speeds) product *= speed;
    return product;
  }

  sm::CopyOptions options() const {
    sm::Tuning tuning;
    for (const bench::Change& change : changes) change.apply(tuning);
    return {sm::InstructionSet::kBest, sm::Streaming::kBySize, tuning};
  }
};

// Each candidate's speed against the default's, which is timed before and after it. New buffers get
// faster for a while, as the caches come to keep them, so the first timings are dropped.
std::vector<double> time_on(bench::Tensor& tensor, const std::vector<Candidate>& candidates,
                            int turns) {
  constexpr int kWarmingTurns = 4;
  const bench::Work by_default = tensor.bind(Candidate().options());
  std::vector<std::vector<double>> speeds(candidates.size());
  double after_seconds = 0;
  for (int turn = 0; turn < kWarmingTurns; ++turn) after_seconds = bench::seconds_of(by_default);
  for (int turn = 0; turn < turns; ++turn) {
    for (std::size_t i = 0; i < candidates.size(); ++i) {
      const double before_seconds = after_seconds;
      const double seconds = bench::seconds_of(tensor.bind(candidates[i].options()));
      after_seconds = bench::seconds_of(by_default);
      speeds[i].push_back(std::sqrt(before_seconds * after_seconds) / seconds);
    }
  }
  std::vector<double> medians(candidates.size());
  std::transform(speeds.begin(), speeds.end(), medians.begin(), bench::median);
  return medians;
}

void verify_on(bench::Tensor& tensor, const std::vector<Candidate>& candidates) {
  for (const Candidate& candidate : candidates) {
    std::fill_n(tensor.target().data(), tensor.target().size(), std::byte{});
    tensor.bind(candidate.options())();
    tensor.verify();
  }
}

// Times the candidates, prints them, and returns those that gain, the best first. Their output is
// checked at the first size.
std::vector<Candidate> run_pass(const char* title, std::vector<Candidate> candidates,
                                const std::vector<std::int64_t>& sizes_bytes, int turns) {
  if (candidates.empty()) return {};
  std::printf("\n%s\n", title);
  std::fflush(stdout);
  for (Candidate& candidate : candidates) candidate.speeds.clear();
  for (const std::int64_t size_bytes : sizes_bytes) {
    std::printf("%7lld KiB", static_cast<long long>(size_bytes / bench::kKiB));
    for (Candidate& candidate : candidates) candidate.speeds.push_back(1);
    const std::vector<bench::Workload> workloads = bench::workloads(size_bytes);
    const double weight = 0.5 / static_cast<double>(workloads.size());
    for (const bench::Workload& workload : workloads) {
      for (const auto direction : {bench::Direction::kGather, bench::Direction::kScatter}) {
        bench::Tensor tensor(workload, direction);
        if (size_bytes == sizes_bytes[0]) verify_on(tensor, candidates);
        const std::vector<double> speeds = time_on(tensor, candidates, turns);
        for (std::size_t i = 0; i < candidates.size(); ++i) {
          candidates[i].speeds.back() *= std::pow(speeds[i], weight);
        }
      }
    }
  }
  std::vector<Candidate> gainers;
  for (const Candidate& candidate : candidates) {
    std::printf("\n");
    for (const double speed : candidate.speeds) std::printf("%11.3f", speed);
    for (const bench::Change& change : candidate.changes) {
      std::printf("  %s = %s", change.field.c_str(), change.value.c_str());
    }
    if (!candidate.gains()) continue;
    const auto is_worse = [&](const Candidate& other) { return other.score() < candidate.score(); };
    gainers.insert(std::find_if(gainers.begin(), gainers.end(), is_worse), candidate);
  }
  std::printf("\n");
  return gainers;
}

// The best alone, and the best value of every field together.
std::vector<Candidate> finalists(const std::vector<Candidate>& gainers) {
  if (gainers.empty()) return {};
  Candidate all;
  for (const Candidate& gainer : gainers) {
    const bench::Change& change = gainer.changes[0];
    const auto has_field = [&](const bench::Change& other) { return other.field == change.field; };
    if (std::none_of(all.changes.begin(), all.changes.end(), has_field)) {
      all.changes.push_back(change);
    }
  }
  if (all.changes.size() == 1) return {all};
  return {gainers[0], all};
}

// The name by which the engine finds its row, which no public call gives. Only the AVX2 kernels
// tell processors apart.
std::string processor_name() {
#ifdef SHARDMATH_DETAIL_X86_KERNELS
  if (sm::is_supported(sm::InstructionSet::kAvx2)) return sm::detail::identify_processor().name;
#endif
  return "";
}

void print_row(const std::vector<Candidate>& winners) {
  if (winners.empty()) {
    std::printf("\nNo gain repeated. The best row is:\n\n{\"default\", {}},\n");
    return;
  }
  std::printf("\nThe best row is:\n\n");
  std::printf("{\"%s\", [] {\n   Tuning tuning;\n", processor_name().c_str());
  for (const bench::Change& change : winners[0].changes) {
    std::printf("   tuning.%s = %s;\n", change.field.c_str(), change.value.c_str());
  }
  std::printf("   return tuning;\n }()},\n");
}

}  // namespace

int main(int argc, char** argv) {
  const bool is_quick = argc == 2 && std::string(argv[1]) == "--quick";
  bench::require(argc == 1 || is_quick, "usage: tune [--quick]\n  --quick  only at 256 KiB");
  std::vector<std::int64_t> sizes_bytes = {4 * bench::kMiB, 16 * bench::kMiB, bench::kFullBytes};
  if (is_quick) sizes_bytes = {256 * bench::kKiB};

  std::vector<Candidate> candidates;
  for (const bench::Change& change : bench::changes_to_try()) candidates.push_back({{change}});
  std::printf("Speeds against the default's: geometric means of the workloads, both ways.\n");
  candidates = run_pass("Each value alone", candidates, sizes_bytes, 1);
  candidates.resize(std::min<std::size_t>(candidates.size(), 4));
  candidates = run_pass("The best again", candidates, sizes_bytes, 1);
  print_row(run_pass("Alone and together", finalists(candidates), sizes_bytes, 3));
}
