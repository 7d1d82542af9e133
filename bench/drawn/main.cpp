// SPDX-License-Identifier: Apache-2.0
// Times drawn copies of 1 KiB to 64 MiB beside the plain loop, and lists the losses that repeat.

#include <algorithm>
#include <cstdio>
#include <cstdlib>
#include <cstring>
#include <string>
#include <vector>

#include "cases.hpp"

namespace {

constexpr const char* kUsage =
    "usage: drawn_shapes [--seed N] [--count N] [--max-bytes N] [--match TEXT] [--all]\n"
    "                    [--case N]... [--turns N]\n"
    "  --match  only cases whose description has this text\n"
    "  --all    print every case, not only the losses\n"
    "  --case   replay this case";

constexpr double kLossRatio = 0.95;
constexpr int kRepeats = 2;
constexpr std::int64_t kSmallBytes = 16 * bench::kKiB;

struct Settings {
  std::uint64_t seed = 1;
  std::uint64_t count = 300;
  std::uint64_t max_bytes = UINT64_MAX;
  std::uint64_t turns = 3;
  std::string match;
  bool prints_all = false;
  std::vector<std::uint64_t> numbers;
};

Settings read_settings(const std::vector<std::string>& words) {
  Settings settings;
  for (std::size_t i = 0; i < words.size(); ++i) {
    const std::string& option = words[i];
    if (option == "--all") {
      settings.prints_all = true;
      continue;
    }
    bench::require(++i < words.size(), kUsage);
    if (option == "--match") {
      settings.match = words[i];
      continue;
    }
    std::uint64_t* const value = option == "--seed"        ? &settings.seed
                                 : option == "--count"     ? &settings.count
                                 : option == "--max-bytes" ? &settings.max_bytes
                                 : option == "--turns"     ? &settings.turns
                                 : option == "--case"      ? &settings.numbers.emplace_back()
                                                           : nullptr;
    char* end = nullptr;
    if (value != nullptr) *value = std::strtoull(words[i].c_str(), &end, 10);
    bench::require(end != nullptr && *end == '\0' && settings.turns > 0, kUsage);
  }
  settings.prints_all |= !settings.numbers.empty();
  if (settings.numbers.empty()) {
    for (std::uint64_t i = 0; i < settings.count; ++i) settings.numbers.push_back(i);
  }
  return settings;
}

struct Outcome {
  std::uint64_t number;
  bench::DrawnCase drawn;
  double ratio = 0;

  bool is_small() const { return drawn.payload_bytes < kSmallBytes; }

  void print() const {
    std::printf("%5.2f  case %3llu  %9.1f KiB in runs of %7lld B  %s\n", ratio,
                static_cast<unsigned long long>(number),
                static_cast<double>(drawn.payload_bytes) / 1024,
                static_cast<long long>(drawn.loops[0].run_bytes()), drawn.description.c_str());
    std::fflush(stdout);
  }
};

// Buffers that are large enough for every case.
class Memory {
 public:
  explicit Memory(const std::vector<Outcome>& outcomes) {
    std::int64_t size_bytes = 0;
    for (const Outcome& outcome : outcomes) {
      size_bytes = std::max({size_bytes, outcome.drawn.source_bytes, outcome.drawn.target_bytes});
    }
    source_ = bench::patterned_buffer(size_bytes);
    target_ = expected_ = bench::make_buffer(size_bytes, false);
  }

  void verify(const bench::DrawnCase& drawn) {
    std::fill_n(target_.begin(), drawn.target_bytes, std::byte{});
    std::fill_n(expected_.begin(), drawn.target_bytes, std::byte{});
    bind(drawn)();
    plain_loop(drawn, expected_)();
    bench::require(std::memcmp(target_.data(), expected_.data(),
                               static_cast<std::size_t>(drawn.target_bytes)) == 0,
                   drawn.description + ": the plan and the plain loop differ");
  }

  double measure(const bench::DrawnCase& drawn, std::uint64_t turns) {
    return bench::speed_ratio(bind(drawn), plain_loop(drawn, target_), static_cast<int>(turns));
  }

 private:
  bench::Work bind(const bench::DrawnCase& drawn) {
    return drawn.bind({source_.data(), drawn.source_bytes}, {target_.data(), drawn.target_bytes});
  }

  bench::Work plain_loop(const bench::DrawnCase& drawn, bench::Buffer& target) const {
    return [&] {
      for (const bench::PlainLoop& loop : drawn.loops) loop.run(source_.data(), target.data());
    };
  }

  bench::Buffer source_;
  bench::Buffer target_;
  bench::Buffer expected_;
};

void report(const char* name, std::vector<Outcome> outcomes, bool is_small) {
  const auto is_other = [=](const Outcome& outcome) { return outcome.is_small() != is_small; };
  outcomes.erase(std::remove_if(outcomes.begin(), outcomes.end(), is_other), outcomes.end());
  if (outcomes.empty()) return;
  std::vector<std::pair<double, std::size_t>> ranking;
  ranking.reserve(outcomes.size());
  for (std::size_t i = 0; i < outcomes.size(); ++i) ranking.emplace_back(outcomes[i].ratio, i);
  std::sort(ranking.begin(), ranking.end());
  std::printf("\nLosses that repeat, %s 16 KiB:\n", is_small ? "under" : "from");
  std::size_t losses = 0;
  for (; losses < ranking.size() && ranking[losses].first < kLossRatio; ++losses) {
    outcomes[ranking[losses].second].print();
  }
  std::printf("%s\tcases\t%zu\n%s\tlosses\t%zu\n", name, outcomes.size(), name, losses);
  std::printf("%s\tlowest_x_plain_loop\t%.3f\n%s\tmedian_x_plain_loop\t%.3f\n", name,
              ranking[0].first, name, ranking[ranking.size() / 2].first);
}

}  // namespace

int main(int argc, char** argv) {
  const Settings settings = read_settings({argv + 1, argv + argc});
  std::vector<Outcome> outcomes;
  for (const std::uint64_t number : settings.numbers) {
    bench::DrawnCase drawn = bench::CaseDrawer(settings.seed, number).draw();
    if (static_cast<std::uint64_t>(drawn.payload_bytes) > settings.max_bytes) continue;
    if (drawn.description.find(settings.match) == std::string::npos) continue;
    outcomes.push_back({number, std::move(drawn)});
  }
  Memory memory(outcomes);
  for (Outcome& outcome : outcomes) {
    memory.verify(outcome.drawn);
    outcome.ratio = memory.measure(outcome.drawn, settings.turns);
    if (settings.prints_all) outcome.print();
  }
  // A loss is timed again in later passes, and keeps its best figure.
  for (int repeat = 0; repeat < kRepeats; ++repeat) {
    for (Outcome& outcome : outcomes) {
      if (outcome.ratio >= kLossRatio) continue;
      outcome.ratio = std::max(outcome.ratio, memory.measure(outcome.drawn, settings.turns));
    }
  }
  report("drawn/under_16KiB", outcomes, true);
  report("drawn/from_16KiB", outcomes, false);
}
