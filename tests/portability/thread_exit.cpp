// SPDX-License-Identifier: Apache-2.0
// Ends a thread in a callback, and throws from one, for builds with another C++ runtime than the
// tests have.
#include <pthread.h>

#include <cstdio>
#include <shardmath/device.hpp>
#include <shardmath/layout.hpp>
#include <shardmath/plans.hpp>
#include <string>

namespace sm = shardmath;

namespace {

enum class Ending { kExit, kCancel, kThrow };

struct EndingRun {
  Ending ending;
  bool was_unwound = false;
  std::string message = {};
};

class UnwindingWitness {
 public:
  explicit UnwindingWitness(bool& was_unwound) : was_unwound_(was_unwound) {}
  ~UnwindingWitness() { was_unwound_ = true; }

 private:
  bool& was_unwound_;
};

// The thread's result is its argument if it exits, and null if the run returns.
void* run_until_ending(void* argument) {
  EndingRun& run = *static_cast<EndingRun*>(argument);
  const UnwindingWitness witness(run.was_unwound);
  const auto read = [&](const sm::ReadRequest&) -> sm::Result<void> {
    if (run.ending == Ending::kThrow) throw 7;
    if (run.ending == Ending::kExit) pthread_exit(argument);
    pthread_cancel(pthread_self());
    pthread_testcancel();
    return {};
  };
  const auto layout = sm::layout_from_boxes({4}, {{0, {{0}, {4}}}});
  std::string host = "----";
  const auto result = sm::plan_gather(*layout, sm::Element::bytes(1))->run(read, host);
  if (!result.ok()) run.message = result.error().message();
  return nullptr;
}

bool ends_with(EndingRun& run, const void* expected_result) {
  pthread_t thread{};
  void* result = nullptr;
  return pthread_create(&thread, nullptr, run_until_ending, &run) == 0 &&
         pthread_join(thread, &result) == 0 && result == expected_result && run.was_unwound;
}

}  // namespace

int main() {
  EndingRun exits{Ending::kExit};
  EndingRun is_cancelled{Ending::kCancel};
  EndingRun throws{Ending::kThrow};
  const char* fault = nullptr;
  if (!ends_with(exits, &exits)) fault = "a thread did not exit";
  // NOLINTNEXTLINE(performance-no-int-to-ptr): glibc's macro
  if (!ends_with(is_cancelled, PTHREAD_CANCELED)) fault = "a thread was not cancelled";
  if (!ends_with(throws, nullptr) || throws.message.find("exception") == std::string::npos) {
    fault = "a thrown int did not become an Error";
  }
  if (fault != nullptr) std::puts(fault);
  return fault == nullptr ? 0 : 1;
}
