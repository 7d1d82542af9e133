// SPDX-License-Identifier: Apache-2.0
// One request's KV cache between two deployments' pools: 2,000 tokens of bf16, K and V in 32
// layers, 8 heads of 128, behind shuffled tables.

#include <numeric>
#include <random>

#include "harness.hpp"

namespace {

constexpr std::int64_t kTokens = 2000;
constexpr std::int64_t kLongestTokens = 32768;  // that the plan is made for
constexpr std::int64_t kPoolTokens = 2560;
constexpr std::int64_t kHeads = 8;
constexpr std::int64_t kHeadSize = 128;
constexpr std::int64_t kHeadBytes = 2 * kHeadSize;

struct Deployment {
  std::int64_t ranks;
  std::int64_t page_tokens;
  bool is_head_major;  // within a page

  std::int64_t heads() const { return kHeads / ranks; }
  std::int64_t page_count() const { return kPoolTokens / page_tokens; }

  std::string name() const {
    return "tp" + std::to_string(ranks) + (is_head_major ? "_hnd" : "_nhd");
  }

  sm::Layout layout() const {
    return bench::Workload{"", {kLongestTokens, kHeads, kHeadSize}, {1, ranks, 1}}.layout();
  }

  sm::ShardFormats formats() const {
    sm::BufferFormat format;
    if (is_head_major) format.minor_to_major = {2, 0, 1};
    format.paging = sm::Paging{0, page_tokens, page_count()};
    return {true, {format}};
  }
};

// A pool for each tensor and rank. They share one allocation, so that memcpy can use it too.
struct Pools : Deployment {
  Pools(const Deployment& deployment, std::int64_t tensor_count, bool is_source)
      : Deployment(deployment), table(static_cast<std::size_t>(page_count())) {
    std::iota(table.begin(), table.end(), 0);
    std::shuffle(table.begin(), table.end(), std::mt19937(is_source ? 1 : 2));
    const std::int64_t pool_bytes = kPoolTokens * heads() * kHeadBytes;
    const std::int64_t pitch_bytes = bench::malloc_pitch_bytes(pool_bytes);
    memory = bench::make_buffer(tensor_count * ranks * pitch_bytes, is_source);
    for (std::int64_t i = 0; i < tensor_count * ranks; ++i) {
      buffers.emplace_back(memory.data() + i * pitch_bytes, pool_bytes);
    }
  }

  std::byte* at(std::int64_t tensor, std::int64_t token, std::int64_t head) const {
    const std::int64_t page = table[static_cast<std::size_t>(token / page_tokens)];
    const std::int64_t row = is_head_major ? head % heads() * page_tokens + token % page_tokens
                                           : token % page_tokens * heads() + head % heads();
    return buffers[static_cast<std::size_t>(tensor * ranks + head / heads())].data() +
           (page * page_tokens * heads() + row) * kHeadBytes;
  }

  std::int64_t token_stride_bytes() const { return (is_head_major ? 1 : heads()) * kHeadBytes; }

  std::vector<std::int32_t> table;
  bench::Buffer memory;
  std::vector<sm::Bytes> buffers;
};

// What users write by hand: one memcpy for each run that is contiguous in both pages.
void run_row_loop(const Pools& source, const Pools& target, std::int64_t tensor_count) {
  const std::int64_t step_tokens = std::min(source.page_tokens, target.page_tokens);
  const std::int64_t run_heads =
      source.is_head_major || target.is_head_major ? 1 : std::min(source.heads(), target.heads());
  const std::int64_t row_bytes = run_heads * kHeadBytes;
  const std::int64_t source_stride_bytes = source.token_stride_bytes();
  const std::int64_t target_stride_bytes = target.token_stride_bytes();
  const bool rows_adjoin = source_stride_bytes == row_bytes && target_stride_bytes == row_bytes;
  for (std::int64_t tensor = 0; tensor < tensor_count; ++tensor) {
    for (std::int64_t token = 0; token < kTokens; token += step_tokens) {
      const std::int64_t rows = std::min(step_tokens, kTokens - token);
      const auto run_bytes = static_cast<std::size_t>(rows_adjoin ? rows * row_bytes : row_bytes);
      for (std::int64_t head = 0; head < kHeads; head += run_heads) {
        const std::byte* const from = source.at(tensor, token, head);
        std::byte* const to = target.at(tensor, token, head);
        for (std::int64_t row = 0; row < (rows_adjoin ? 1 : rows); ++row) {
          std::memcpy(to + row * target_stride_bytes, from + row * source_stride_bytes, run_bytes);
        }
      }
    }
  }
}

void verify(const Pools& source, const Pools& target, std::int64_t tensor_count) {
  bool agree = true;
  for (std::int64_t tensor = 0; tensor < tensor_count; ++tensor) {
    for (std::int64_t token = 0; token < kTokens; ++token) {
      for (std::int64_t head = 0; head < kHeads; ++head) {
        agree &= std::memcmp(source.at(tensor, token, head), target.at(tensor, token, head),
                             kHeadBytes) == 0;
      }
    }
  }
  bench::require(agree, source.name() + " to " + target.name() + ": the pools differ");
}

// x_with_pages is the fraction of the whole time that with_pages takes.
void time_request(benchmark::State& state, const Deployment& from, const Deployment& to,
                  std::int64_t layer_count) {
  const std::int64_t tensor_count = 2 * layer_count;
  const Pools source(from, tensor_count, true);
  Pools target(to, tensor_count, false);
  sm::ReshardOptions options;
  options.source = from.formats();
  options.target = to.formats();
  const sm::Plan one =
      sm::plan_reshard(from.layout(), to.layout(), sm::DType::kBF16, options).value();
  const sm::Plan all = sm::plan_batch({{one, tensor_count}}).value();
  const sm::PageTables tables{source.table, target.table, kTokens};
  const bench::Work with_pages = [&] { all.with_pages(tables).value(); };
  const bench::Work with_pages_and_run = [&] {
    all.with_pages(tables).value().run(source.buffers, target.buffers).value();
  };
  const bench::Work row_loop = [&] { run_row_loop(source, target, tensor_count); };
  for (const bench::Work& copy : {with_pages_and_run, row_loop}) {
    std::fill(target.memory.begin(), target.memory.end(), std::byte{});
    copy();
    verify(source, target, tensor_count);
  }
  const std::int64_t payload_bytes = tensor_count * kTokens * kHeads * kHeadBytes;
  bench::compare(state, payload_bytes, with_pages_and_run,
                 {{"with_pages", with_pages},
                  {"row_loop", row_loop},
                  bench::FlatCopy(source.memory, target.memory, payload_bytes).by_memcpy()});
}

void add_request(const Deployment& from, const Deployment& to) {
  const std::string name = from.name() + "_to_" + to.name();
  bench::add(
      "paged/" + name, [=](benchmark::State& state) { time_request(state, from, to, 32); }, 7);
  bench::add("one_layer/" + name,
             [=](benchmark::State& state) { time_request(state, from, to, 1); });
}

const bool kRegistered = [] {
  for (const bool from_head_major : {false, true}) {
    for (const bool to_head_major : {false, true}) {
      add_request({4, 16, from_head_major}, {2, 32, to_head_major});
      add_request({2, 32, from_head_major}, {8, 16, to_head_major});
    }
  }
  return true;
}();

}  // namespace
