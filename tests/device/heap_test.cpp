// SPDX-License-Identifier: Apache-2.0
// Replaces operator new in this program, and tests what runs do with the heap.
#include "device/heap.hpp"

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <cstdlib>
#include <new>
#include <vector>

#include "device/fixture.hpp"

namespace {

// A block starts with its size, padded to its alignment.
std::size_t header_bytes(std::align_val_t alignment) {
  return std::max(static_cast<std::size_t>(alignment), alignof(std::max_align_t));
}

}  // namespace

// Not inlined, or GCC takes free() for a mismatch.
[[gnu::noinline]] void* operator new(std::size_t size_bytes, std::align_val_t alignment,
                                     const std::nothrow_t& /*tag*/) noexcept {
  test::Heap& heap = test::heap;
  const std::size_t header = header_bytes(alignment);
  void* block = nullptr;
  if (heap.allocations_left == 0 || posix_memalign(&block, header, header + size_bytes) != 0) {
    return nullptr;
  }
  if (heap.allocations_left > 0) --heap.allocations_left;
  const auto size = *static_cast<std::int64_t*>(block) = static_cast<std::int64_t>(size_bytes);
  heap.total_bytes += size;
  heap.peak_bytes = std::max<std::int64_t>(heap.peak_bytes, heap.live_bytes += size);
  return static_cast<std::byte*>(block) + header;
}
[[gnu::noinline]] void operator delete(void* memory, std::align_val_t alignment) noexcept {
  if (memory == nullptr) return;
  void* const block = static_cast<std::byte*>(memory) - header_bytes(alignment);
  test::heap.live_bytes -= *static_cast<std::int64_t*>(block);
  std::free(block);
}
void* operator new(std::size_t size_bytes, const std::nothrow_t& tag) noexcept {
  return operator new (size_bytes, std::align_val_t{1}, tag);
}
void* operator new(std::size_t size_bytes, std::align_val_t alignment) {
  if (void* const memory = operator new(size_bytes, alignment, std::nothrow)) return memory;
  throw std::bad_alloc();
}
void* operator new(std::size_t size_bytes) {
  return operator new (size_bytes, std::align_val_t{1});
}
void operator delete(void* memory, std::size_t /*size_bytes*/,
                     std::align_val_t alignment) noexcept {
  operator delete(memory, alignment);
}
void operator delete(void* memory) noexcept { operator delete (memory, std::align_val_t{1}); }
void operator delete(void* memory, std::size_t /*size_bytes*/) noexcept { operator delete(memory); }

TEST_CASE("a wait that fails while memory is exhausted still drains, and gives an error") {
  const bool throws = GENERATE(false, true);
  const test::DeviceCase tensor =
      test::DeviceCase::gathering(test::grid(1, 4, {64, 16}), test::kFloat);
  int started = 0;
  int waited = 0;
  const auto start = [&](const sm::ReadRequest&) {
    ++started;
    return sm::Result<void>();
  };
  const auto wait = [&](const sm::ReadRequest&) -> sm::Result<void> {
    ++waited;
    test::heap.allocations_left = 0;
    if (throws) throw std::bad_alloc();
    return sm::Error(sm::ErrorCode::kDevice, "lost");
  };
  const test::HeapWatch watch;
  const sm::Result<void> result =
      tensor.gather().run({start, wait}, tensor.host(), test::with_requests_of(128));
  const std::int64_t leaked_bytes = watch.live_bytes();
  test::heap.allocations_left = -1;
  test::must_fail(result, sm::ErrorCode::kDevice, {throws ? "no memory" : "lost"});
  CHECK(started > 1);
  CHECK(waited == started);
  CHECK(leaked_bytes == 0);
}

TEST_CASE("wherever memory runs out, a run leaves nothing in flight and leaks nothing") {
  const sm::Dims shape{16, 16};
  const sm::ReshardPlan plan =
      sm::plan_reshard(test::grid(2, 1, shape), test::grid(1, 2, shape), test::kFloat).value();
  sm::DeviceOptions options = test::with_requests_of(128);
  options.mark_last_writes = true;
  int in_flight = 0;
  const auto add = [&](int change) {
    return [&in_flight, change](const sm::DeviceRequest&) {
      in_flight += change;
      return sm::Result<void>();
    };
  };
  const sm::DeviceReader reader(add(1), add(-1));
  const sm::DeviceWriter writer(add(1), add(-1));
  std::int64_t allowed = 0;
  for (bool has_run = false; !has_run; ++allowed) {
    const test::HeapWatch watch;
    test::heap.allocations_left = allowed;
    try {
      has_run = plan.run(reader, writer, options).ok();
    } catch (const std::bad_alloc&) {
      has_run = false;  // while it was planned
    }
    test::heap.allocations_left = -1;
    const std::int64_t leaked_bytes = watch.live_bytes();
    INFO("after " << allowed << " allocations");
    REQUIRE(in_flight == 0);
    REQUIRE(leaked_bytes == 0);
  }
  CHECK(allowed > 10);
}

TEST_CASE("paged runs and runs of batches allocate nothing") {
  sm::BufferFormat pool;
  pool.paging = sm::Paging{0, 4, 5};
  const sm::CopyPlan paged =
      sm::plan_copy({10, 3}, test::kFloat, {}, pool).value().with_pages({{}, {4, 0, 2}, 9}).value();
  const sm::CopyPlan converts =
      sm::plan_copy({10, 3}, sm::Conversion{sm::DType::kF32, sm::DType::kF64}, {}, {{}, {0, 1}})
          .value();
  const sm::BatchPlan batch = sm::plan_batch({{paged, 2}, converts}).value();
  std::vector<std::vector<float>> buffers(3, std::vector<float>(60));
  const std::vector<float> source(30);
  const test::HeapWatch watch;
  const bool ran = paged.run(source, buffers[0]).ok() &&
                   batch.run({source, source, source}, {buffers[0], buffers[1], buffers[2]}).ok();
  const std::int64_t allocated_bytes = watch.total_bytes();
  CHECK(ran);
  CHECK(allocated_bytes == 0);
}

TEST_CASE("planning takes no more memory for more tiles, nor with_pages for more layers") {
  sm::ReshardOptions options;
  options.source.formats.emplace_back().tiles = {{8, 128}, {2, 1}};
  options.target.formats.emplace_back().tiles = {{32, 32}, {16, 16}};
  const auto planning_bytes = [&](std::int64_t side) {
    const sm::Layout rows = test::grid(2, 1, {side - 3, side - 5});
    const sm::Layout columns = test::grid(1, 2, {side - 3, side - 5});
    const test::HeapWatch watch;
    const bool is_planned = sm::plan_reshard(rows, columns, test::kFloat, options).ok();
    return is_planned ? watch.total_bytes() : -1;
  };
  CHECK(planning_bytes(1 << 12) > 0);
  // Few tiles may take more, for the tables of short loops.
  CHECK(planning_bytes(1 << 16) <= planning_bytes(1 << 12));
  CHECK(planning_bytes(1 << 24) == planning_bytes(1 << 16));

  sm::BufferFormat pool;
  pool.paging = sm::Paging{0, 4, 5};
  const sm::CopyPlan layer = sm::plan_copy({10, 3}, test::kFloat, {}, pool).value();
  const auto request_bytes = [&](std::int64_t layer_count) {
    const sm::BatchPlan batch = sm::plan_batch({{layer, layer_count}}).value();
    const test::HeapWatch watch;
    const bool is_made = batch.with_pages({{}, {4, 0, 2}, 9}).ok();
    return is_made ? watch.total_bytes() : -1;
  };
  CHECK(request_bytes(1) > 0);
  CHECK(request_bytes(1000) == request_bytes(1));
}
