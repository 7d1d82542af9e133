// SPDX-License-Identifier: Apache-2.0
// A thread may be cancelled, or exit, inside any callback.
#include <pthread.h>

#include <cstddef>
#include <cstdint>
#include <cstdlib>
#include <functional>
#include <string>
#include <type_traits>
#include <vector>

#include "device/fixture.hpp"
#include "device/heap.hpp"

#ifndef __GLIBC__
TEST_CASE("a thread that ends in a callback") {
  WARN("skipped: only glibc unwinds the stack of a thread that is cancelled");
}
#else

namespace {

// Whether `work` returned.
bool returns_on_a_thread(std::function<void()> work) {
  const auto enter = [](void* call) -> void* {
    (*static_cast<std::function<void()>*>(call))();
    return call;
  };
  pthread_t thread{};
  void* result = nullptr;
  REQUIRE(pthread_create(&thread, nullptr, enter, &work) == 0);
  REQUIRE(pthread_join(thread, &result) == 0);
  return result == &work;
}

// The attribute also tells ASan to forget the frames that are about to be unwound.
[[noreturn]] void end_this_thread(bool by_cancelling) {
  if (!by_cancelling) pthread_exit(nullptr);
  pthread_cancel(pthread_self());
  pthread_testcancel();
  std::abort();
}

// Keeps staging that was leaked on purpose within reach, so that a leak checker passes it.
std::vector<const void*>& lent_memory() {
  static auto* const addresses = new std::vector<const void*>(64);
  return *addresses;
}

}  // namespace

TEST_CASE("a thread that ends in a callback unwinds, and no callback is called again") {
  // Its writes end inside bytes, so some are read back.
  const sm::Dims shape{64, 15};
  sm::ReshardOptions kept;
  kept.padding = sm::Padding::keep();
  const sm::ReshardPlan plans[] = {
      sm::plan_reshard(test::grid(2, 1, shape), test::grid(1, 2, shape), test::kFloat).value(),
      sm::plan_reshard(test::grid(2, 1, shape), test::grid(1, 2, shape), sm::Element::bits(4), kept)
          .value()};
  std::size_t case_count = 0;
  for (const std::string fatal : {"read", "write", "start read", "start write", "wait read",
                                  "wait write", "progress", "read back"}) {
    for (const bool by_cancelling : {false, true}) {
      INFO(fatal << (by_cancelling ? ", cancelled" : ", exits"));
      int fatal_calls = 0;
      int calls_after = 0;
      int in_flight = 0;
      const void*& lent = lent_memory()[case_count++];
      const auto enter = [&](const char* name) {
        if (fatal_calls == 2) ++calls_after;
        if (name == fatal && ++fatal_calls == 2) end_this_thread(by_cancelling);
      };
      const auto callback = [&](const char* name, int change) {
        return [&, name, change](const auto& request) -> sm::Result<void> {
          if constexpr (std::is_same_v<decltype(request), const sm::ReadRequest&>) {
            lent = request.destination.data();
          }
          // A request is lent from the call that starts it until the wait for it returns.
          if (change > 0) ++in_flight;
          enter(name);
          if (change < 0) --in_flight;
          return {};
        };
      };
      const bool is_blocking = fatal == "read" || fatal == "write";
      const auto reader =
          is_blocking ? sm::DeviceReader(callback("read", 0))
                      : sm::DeviceReader(callback("start read", 1), callback("wait read", -1));
      const auto writer =
          is_blocking ? sm::DeviceWriter(callback("write", 0))
                      : sm::DeviceWriter(callback("start write", 1), callback("wait write", -1));
      sm::DeviceOptions options = test::with_requests_of(32);
      options.read_back = callback("read back", 0);
      options.progress = [&](const sm::Progress&) {
        enter("progress");
        return true;
      };
      const sm::ReshardPlan& plan = plans[fatal == "read back" ? 1 : 0];
      const std::int64_t staging_bytes =
          plan.prepare(sm::Reach::kAsynchronous, sm::Reach::kAsynchronous, options)
              .value()
              .cost()
              .staging_bytes;
      const test::HeapWatch watch;
      const bool returned =
          returns_on_a_thread([&] { static_cast<void>(plan.run(reader, writer, options)); });
      const std::int64_t leaked_bytes = watch.live_bytes();
      CHECK_FALSE(returned);
      CHECK(fatal_calls == 2);
      CHECK(calls_after == 0);
      CHECK(leaked_bytes == (in_flight > 0 ? staging_bytes : 0));
    }
  }
}

#endif
