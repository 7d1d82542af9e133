// SPDX-License-Identifier: Apache-2.0
// Replaces operator new in this program, to count the calls.

#include <cstdlib>
#include <new>

#include "shardmath/layout.hpp"
#include "support/plan_checks.hpp"

namespace {

std::size_t allocation_count = 0;

TEST_CASE("running a plan allocates nothing") {
  test::Random random(1);
  const sm::Layout layout = sm::layout_from_boxes({64, 63}, {{0, {{0, 0}, {64, 61}}},
                                                             {1, {{0, 61}, {64, 1}}},
                                                             {2, {{0, 62}, {64, 1}}, {65, 2}}})
                                .value();
  for (const sm::CopyOptions& copy : test::all_copy_options()) {
    for (const std::int64_t bits : {4, 32, 128, 2048}) {
      sm::HostOptions options;
      options.copy = copy;
      const sm::Element element = sm::Element::bits(bits);
      const test::PlanBuffers buffers(layout, element, options, random);
      const std::size_t before_planning = allocation_count;
      const auto gather = sm::plan_gather(layout, element, {options});
      const auto scatter = sm::plan_scatter(layout, element, {options, {}});
      const std::size_t before_running = allocation_count;
      const bool ran = gather->run(buffers.shard_bytes, buffers.host.bytes()).ok() &&
                       scatter->run(buffers.host.bytes(), buffers.shard_bytes).ok();
      const std::size_t after_running = allocation_count;
      CHECK(ran);
      CHECK(before_running > before_planning);
      CHECK(after_running == before_running);
    }
  }
}

}  // namespace

// Not inlined, or GCC takes free() for a mismatch.
[[gnu::noinline]] void* operator new(std::size_t size_bytes, const std::nothrow_t&) noexcept {
  ++allocation_count;
  return std::malloc(size_bytes == 0 ? 1 : size_bytes);
}
[[gnu::noinline]] void* operator new(std::size_t size_bytes) {
  if (void* const memory = operator new(size_bytes, std::nothrow)) return memory;
  throw std::bad_alloc();
}
[[gnu::noinline]] void operator delete(void* memory) noexcept { std::free(memory); }
[[gnu::noinline]] void operator delete(void* memory, std::size_t) noexcept { std::free(memory); }
