// SPDX-License-Identifier: Apache-2.0
// A run refuses buffers that share a byte which it writes, and takes all others.

#include <cstddef>
#include <cstdint>
#include <numeric>
#include <vector>

#include "reshard/cases.hpp"
#include "shardmath/detail/support/text.hpp"
#include "shardmath/shardmath.hpp"
#include "shardmath/testing.hpp"
#include "support/property.hpp"

namespace overlap {
namespace {

namespace kit = sm::testing;
using sm::ErrorCode;
using test::grid;
using test::kByte;
using test::must_fail;
using Octets = std::vector<std::uint8_t>;

Octets counting(std::size_t count) {
  Octets bytes(count);
  std::iota(bytes.begin(), bytes.end(), std::uint8_t{1});
  return bytes;
}

sm::BufferFormat strided(std::vector<std::int64_t> byte_strides) {
  sm::BufferFormat format;
  format.byte_strides = std::move(byte_strides);
  return format;
}

sm::Bytes from(Octets& memory, std::size_t first) {
  return {memory.data() + first, memory.size() - first};
}

sm::Result<void> read_nothing(const sm::ReadRequest& /*request*/) { return {}; }
sm::Result<void> write_nothing(const sm::WriteRequest& /*request*/) { return {}; }

// One view of an arena, with every byte that it covers listed by plain loops.
struct View {
  sm::BufferFormat format;
  std::size_t start;
  std::vector<std::size_t> bytes;
};

// Its strides are multiples of `step`, so that views often interleave.
View random_view(kit::Choices& choices, sm::DimsView shape, std::int64_t step) {
  const std::int64_t inner = choices.pick<std::int64_t>({1, step, 2 * step, 3});
  const std::int64_t outer = (shape[1] * inner / step + choices.integer(1, 3)) * step;
  View view{strided({outer, choices.chance(20) ? -inner : inner}), choices.index(60), {}};
  for (std::int64_t row = 0; row < shape[0]; ++row) {
    for (std::int64_t column = 0; column < shape[1]; ++column) {
      view.bytes.push_back(view.start + static_cast<std::size_t>(row * outer + column * inner));
    }
  }
  choices.note(sm::detail::concat("strides ", view.format.byte_strides, " at ", view.start));
  return view;
}

TEST_CASE("a batch of views is refused exactly if it shares a byte that it writes") {
  int refused_count = 0;
  int accepted_count = 0;
  test::must_hold(3000, [&](kit::Choices& choices) -> sm::Result<void> {
    Octets arena(1000);
    std::vector<int> reads(arena.size());
    std::vector<int> writes(arena.size());
    std::vector<sm::BatchEntry> entries;
    std::vector<sm::Bytes> sources;
    std::vector<sm::Bytes> targets;
    const std::int64_t step = choices.pick({8, 5, 16, 24});
    for (std::int64_t left = choices.integer(1, 4); left > 0; --left) {
      const std::int64_t rows = choices.integer(1, 3);
      const sm::Dims shape{rows, choices.integer(1, 4)};
      const View source = random_view(choices, shape, step);
      const View target = random_view(choices, shape, step);
      entries.emplace_back(*sm::plan_copy(shape, kByte, source.format, target.format));
      sources.push_back(from(arena, source.start));
      targets.push_back(from(arena, target.start));
      for (const std::size_t byte : source.bytes) ++reads[byte];
      for (const std::size_t byte : target.bytes) ++writes[byte];
    }
    bool shares = false;
    for (std::size_t i = 0; i < arena.size(); ++i) {
      shares = shares || writes[i] > 1 || (writes[i] == 1 && reads[i] > 0);
    }
    ++(shares ? refused_count : accepted_count);
    if (sm::plan_batch(entries)->run(sources, targets).ok() != shares) return {};
    return sm::Error(ErrorCode::kBufferMismatch, shares ? "it was accepted" : "it was refused");
  });
  CHECK((refused_count > 0 || accepted_count == 1));
  CHECK((accepted_count > 0 || refused_count == 1));
}

TEST_CASE("nothing is copied in place") {
  Octets memory = counting(4);
  const sm::Bytes low(memory.data(), 2);
  const sm::Bytes high(memory.data() + 2, 2);
  const sm::Layout rows = grid(2, 1, {2, 2});
  const sm::Layout columns = grid(1, 2, {2, 2});

  must_fail(sm::plan_reshard(rows, columns, kByte).value().run({low, high}, {low, high}),
            ErrorCode::kBufferMismatch, {"target shard 0", "shares bytes with source shard 0"});
  sm::BufferFormat transposed;
  transposed.minor_to_major = {0, 1};
  must_fail(sm::plan_copy({2, 2}, kByte, {}, transposed).value().run(memory, memory),
            ErrorCode::kBufferMismatch, {"the target shares bytes with the source"});
  must_fail(sm::plan_gather(columns, kByte).value().run({low, high}, memory),
            ErrorCode::kBufferMismatch);
  must_fail(sm::strided_copy({2, 2}, kByte, {memory.data(), {2, 1}}, {memory.data(), {1, 2}}),
            ErrorCode::kBufferMismatch);

  const sm::AllToAllPlan plan = sm::plan_all_to_all({{rows, columns, kByte}}, 0, 2).value();
  Octets send(1);
  Octets receive(1);
  plan.bind({low}, {high}, send, receive).value();
  must_fail(plan.bind({low}, {low}, send, receive), ErrorCode::kBufferMismatch,
            {"target buffer 0", "source buffer 0"});
  must_fail(plan.bind({low}, {high}, send, send), ErrorCode::kBufferMismatch, {"the send buffer"});
  must_fail(plan.bind({low}, {high}, send, low), ErrorCode::kBufferMismatch, {"receive buffer"});
  CHECK(memory == counting(4));
}

TEST_CASE("one target cannot be given twice, though one source can") {
  const Octets host = counting(4);
  Octets first(2);
  Octets second(2);
  const sm::ScatterPlan scatter = sm::plan_scatter(grid(2, 1, {2, 2}), kByte).value();
  must_fail(scatter.run(host, {first, first}), ErrorCode::kBufferMismatch, {"shard 0", "shard 1"});

  const sm::BatchPlan twice = sm::plan_batch({{scatter, 2}}).value();
  Octets third(2);
  must_fail(twice.run({host, host}, {first, second, third, first}), ErrorCode::kBufferMismatch,
            {"of tensor 0", "of tensor 1"});
  must_fail(twice.run(read_nothing, {first, second, third, first}), ErrorCode::kBufferMismatch);
  CHECK(first == Octets(2));
  Octets fourth(2);
  twice.run({host, host}, {first, second, third, fourth}).value();
}

TEST_CASE("staging and places in files may not overlap either") {
  const sm::Layout layout = grid(1, 2, {64, 64});
  Octets host(64 * 64);
  sm::DeviceOptions options;
  options.staging = host;
  const sm::GatherPlan gather = sm::plan_gather(layout, kByte).value();
  const sm::ScatterPlan scatter = sm::plan_scatter(layout, kByte).value();
  must_fail(gather.run(read_nothing, host, options), ErrorCode::kBufferMismatch, {"the staging"});
  must_fail(scatter.run(host, write_nothing, options), ErrorCode::kBufferMismatch, {"the staging"});
  must_fail(
      gather.prepare(sm::Reach::kBlocking).value().run(read_nothing, {host}, {{}, host, {}, {}}),
      ErrorCode::kBufferMismatch, {"the staging"});

  const auto write_at = [&](sm::FilePlace second) {
    sm::DeviceOptions placed;
    placed.target_places = {{3, 100}, second};
    return scatter.run(host, write_nothing, placed);
  };
  must_fail(write_at({3, 100}), ErrorCode::kBufferMismatch, {"target_places", "shard 1"});
  must_fail(write_at({3, 2147}), ErrorCode::kBufferMismatch);
  write_at({3, 2148}).value();
  write_at({4, 100}).value();
}

TEST_CASE("100,000 columns of one matrix are targets side by side") {
  constexpr std::size_t kColumns = 100000;
  const sm::CopyPlan column = sm::plan_copy({3}, kByte, {}, strided({kColumns})).value();
  const Octets source = counting(3);
  Octets matrix(3 * kColumns);
  std::vector<sm::Bytes> targets;
  targets.reserve(kColumns);
  for (std::size_t i = 0; i < kColumns; ++i) targets.push_back(from(matrix, i * 7919 % kColumns));
  const sm::BatchPlan batch = sm::plan_batch({{column, kColumns}}).value();
  const std::vector<sm::ConstBytes> sources(kColumns, source);
  batch.run(sources, targets).value();
  CHECK(std::accumulate(matrix.begin(), matrix.end(), std::size_t{0}) == 6 * kColumns);
  targets[70000] = targets[123];
  must_fail(batch.run(sources, targets), ErrorCode::kBufferMismatch,
            {"tensor 123", "tensor 70000"});
}

TEST_CASE("one buffer may be given twice where the plans touch different bytes of it") {
  sm::BufferFormat pool;
  pool.paging = sm::Paging{0, /*page_extent=*/2, /*page_count=*/4};
  const sm::CopyPlan plan = sm::plan_copy({4}, kByte, pool, pool).value();
  Octets pages = counting(8);
  must_fail(plan.with_pages({{0, 1}, {1, 2}, 4}).value().run(pages, pages),
            ErrorCode::kBufferMismatch);
  plan.with_pages({{0, 1}, {3, 2}, 4}).value().run(pages, pages).value();
  CHECK(pages == Octets{1, 2, 3, 4, 3, 4, 1, 2});

  // Two nibbles of one byte cannot be written apart.
  const auto halves = [](std::int64_t cut, Octets& target) {
    std::vector<sm::BatchEntry> entries;
    for (const sm::Box& window : {sm::Box({0, 0}, {1, cut}), sm::Box({0, cut}, {1, 4 - cut})}) {
      sm::ScatterOptions options;
      options.window = window;
      options.host.one_element_per_byte = true;
      entries.emplace_back(
          sm::plan_scatter(grid(1, 1, {1, 4}), sm::Element::bits(4), options).value());
    }
    const Octets host = counting(4);
    return sm::plan_batch(entries).value().run({{host.data(), cut}, {host.data() + cut, 4 - cut}},
                                               {target, target});
  };
  Octets packed(2);
  must_fail(halves(1, packed), ErrorCode::kBufferMismatch);
  halves(2, packed).value();
  CHECK(packed == Octets{0x21, 0x43});
}

}  // namespace
}  // namespace overlap
