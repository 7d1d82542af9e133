// SPDX-License-Identifier: Apache-2.0
// What a run does when a callback fails, throws or cancels, and what it refuses.
#include <atomic>
#include <chrono>
#include <cstddef>
#include <cstdint>
#include <cstring>
#include <functional>
#include <future>
#include <stdexcept>
#include <string>
#include <thread>
#include <vector>

#include "device/fixture.hpp"
#include "shardmath/thread_executor.hpp"

using test::DeviceCase;
using test::FakeDevice;
using test::grid;
using test::kFloat;
using test::must_fail;
using test::with_requests_of;

namespace {

enum class Failing { kBlocking, kOnThreads, kAtStart, kAtWait };

using RunOn = std::function<sm::Result<void>(FakeDevice&, const sm::DeviceOptions&, bool)>;

void fail_each_transfer(const std::vector<sm::Bytes>& shards, const RunOn& run) {
  sm::ThreadExecutor executor(3);
  for (const Failing mode :
       {Failing::kBlocking, Failing::kOnThreads, Failing::kAtStart, Failing::kAtWait}) {
    const bool is_asynchronous = mode == Failing::kAtStart || mode == Failing::kAtWait;
    sm::DeviceOptions options = with_requests_of(96);
    options.max_in_flight = 6;
    if (mode == Failing::kOnThreads) options.executor = &executor;
    FakeDevice healthy(shards);
    run(healthy, options, is_asynchronous).value();
    REQUIRE(healthy.transfers().size() > 2 * options.max_in_flight);

    for (std::size_t k = 0; k < healthy.transfers().size(); ++k) {
      INFO("mode " << static_cast<int>(mode) << ", transfer " << k);
      FakeDevice device(shards, {sm::RequestKind::kByteRange, k, k, mode == Failing::kAtStart});
      const sm::Result<void> result = run(device, options, is_asynchronous);
      const sm::DeviceRequest& failed = device.transfers().at(k).request;
      must_fail(result, sm::ErrorCode::kDevice,
                {device.transfers()[k].is_write ? "writing" : "reading",
                 "bytes [" + std::to_string(failed.byte_offset) + "," +
                     std::to_string(failed.byte_offset + failed.row_bytes) + ")",
                 "shard " + std::to_string(failed.shard) + " (device",
                 "injected failure of transfer " + std::to_string(k)});
      CHECK(device.in_flight() == 0);
      if (mode == Failing::kAtWait) {
        CHECK(device.transfers().size() <= k + options.max_in_flight);
      } else if (mode != Failing::kOnThreads) {
        CHECK(device.transfers().size() == k + 1);
      }
    }
  }
}

}  // namespace

TEST_CASE("a gather or scatter stops, drains and reports when its k-th transfer fails") {
  // The first is staged. The second goes direct, but for its padding.
  for (const sm::Layout& layout : {grid(2, 4, {29, 15}), grid(2, 2, {7, 51})}) {
    for (const DeviceCase& tensor : test::both_ways(layout, kFloat)) {
      fail_each_transfer(tensor.shards(),
                         [&](auto& device, const auto& options, bool is_asynchronous) {
                           return tensor.run(device, options, is_asynchronous);
                         });
    }
  }
}

TEST_CASE("a reshard drains both directions when its k-th read or write fails") {
  const sm::TensorMove move{grid(4, 1, {125, 16}), grid(1, 3, {125, 16}), kFloat};
  const sm::ReshardPlan plan = sm::plan_reshard(move.source, move.target, kFloat).value();
  test::Random random(1);
  const test::ReshardBuffers buffers(move, random);
  const bool fails_reading = GENERATE(false, true);
  fail_each_transfer(fails_reading ? buffers.sources : buffers.targets,
                     [&](FakeDevice& failing, const auto& options, bool is_asynchronous) {
                       FakeDevice other(fails_reading ? buffers.targets : buffers.sources);
                       FakeDevice& from = fails_reading ? failing : other;
                       FakeDevice& to = fails_reading ? other : failing;
                       sm::Result<void> result =
                           is_asynchronous ? plan.run(from.asynchronous_reader(),
                                                      to.asynchronous_writer(), options)
                                           : plan.run(from.reader(), to.writer(), options);
                       CHECK(other.in_flight() == 0);
                       return result;
                     });
}

TEST_CASE("the caller's error keeps its code, and a pitched request gives its rows") {
  const DeviceCase tensor = DeviceCase::gathering(grid(1, 2, {4, 600}), kFloat);
  sm::DeviceOptions options;
  options.reads = sm::RequestKind::kPitched;
  const auto refuse = [](const sm::ReadRequest&) -> sm::Result<void> {
    return sm::Error(sm::ErrorCode::kUnsupported, "no");
  };
  must_fail(tensor.gather().run(refuse, tensor.host(), options), sm::ErrorCode::kUnsupported,
            {"reading 4 rows of 1200 bytes in bytes [0,4800) of shard 0 (device 0): no"});
}

TEST_CASE("a failed read back writes nothing") {
  const DeviceCase tensor = DeviceCase::scattering(grid(1, 1, {4, 8}), sm::Element::bits(4),
                                                   {test::in_window({{0, 1}, {4, 4}}), {}});
  sm::DeviceOptions options;
  options.read_back = [](const sm::ReadRequest&) -> sm::Result<void> {
    return sm::Error(sm::ErrorCode::kDevice, "write-only");
  };
  FakeDevice device(tensor.shards());
  must_fail(tensor.run(device, options), sm::ErrorCode::kDevice, {"reading", "write-only"});
  CHECK(device.transfers().empty());
}

TEST_CASE("an exception from any callback becomes an error, after the rest has drained") {
  const DeviceCase tensor = DeviceCase::gathering(grid(1, 4, {64, 16}), kFloat);
  FakeDevice device(tensor.shards());
  const sm::DeviceReader fake = device.asynchronous_reader();
  const auto start = [&](const sm::ReadRequest& r) { return fake.start(r); };
  const auto wait = [&](const sm::ReadRequest& r) { return fake.wait(r); };
  sm::DeviceOptions options = with_requests_of(128);

  SECTION("starting") {
    const auto throwing = [&](const sm::ReadRequest& r) {
      if (r.shard == 2 && r.byte_offset == 256) throw std::runtime_error("link down");
      return start(r);
    };
    must_fail(tensor.gather().run({throwing, wait}, tensor.host(), options), sm::ErrorCode::kDevice,
              {"bytes [256,384) of shard 2", "link down"});
  }
  SECTION("every wait") {
    const auto throwing = [&](const sm::ReadRequest& r) -> sm::Result<void> { throw wait(r).ok(); };
    must_fail(tensor.gather().run({start, throwing}, tensor.host(), options),
              sm::ErrorCode::kDevice, {"bytes [0,128) of shard 0", "not a std::exception"});
  }
  SECTION("progress") {
    options.progress = [](const sm::Progress&) -> bool { throw std::runtime_error("interrupted"); };
    must_fail(tensor.run(device, options, true), sm::ErrorCode::kCancelled, {"interrupted"});
  }
  CHECK(device.transfers().size() > 1);
  CHECK(device.in_flight() == 0);
}

TEST_CASE("progress counts up to the total, and can cancel") {
  const bool is_asynchronous = GENERATE(false, true);
  for (const DeviceCase& tensor : test::both_ways(grid(1, 4, {64, 16}), kFloat)) {
    sm::DeviceOptions options = with_requests_of(256);
    options.max_in_flight = 4;
    test::Integers seen_bytes;
    std::int64_t limit_bytes = 5000;
    options.progress = [&](const sm::Progress& progress) {
      CHECK(progress.total_bytes == 4096);
      seen_bytes.push_back(progress.done_bytes);
      return progress.done_bytes < limit_bytes;
    };
    FakeDevice device(tensor.shards());
    tensor.run_and_verify(device, options, is_asynchronous);
    CHECK(seen_bytes == test::Integers{1024, 2048, 3072, 4096});

    seen_bytes.clear();
    limit_bytes = 2000;
    FakeDevice cancelled(tensor.shards());
    must_fail(tensor.run(cancelled, options, is_asynchronous), sm::ErrorCode::kCancelled,
              {"after 2048 of 4096 bytes"});
    CHECK(seen_bytes == test::Integers{1024, 2048});
    CHECK(cancelled.in_flight() == 0);
    if (!is_asynchronous) CHECK(cancelled.transfers().size() == 8);
  }
}

TEST_CASE("bad options and a short host buffer are refused before any callback") {
  const DeviceCase tensor = DeviceCase::gathering(grid(1, 2, {4, 4}), kFloat);
  FakeDevice device(tensor.shards());
  const auto run_with = [&](const std::function<void(sm::DeviceOptions&)>& change) {
    sm::DeviceOptions options;
    change(options);
    return tensor.run(device, options);
  };
  constexpr sm::ErrorCode kInvalid = sm::ErrorCode::kInvalidArgument;
  for (const std::int64_t alignment : {0, -8, 48, 1 << 25}) {
    must_fail(run_with([&](auto& o) { o.alignment_bytes = alignment; }), kInvalid,
              {"alignment_bytes is " + std::to_string(alignment)});
  }
  must_fail(run_with([](auto& o) { o.max_in_flight = 0; }), kInvalid, {"max_in_flight"});
  must_fail(run_with([](auto& o) { o.request_bytes = -1; }), kInvalid, {"request_bytes", "-1"});
  must_fail(run_with([](auto& o) { o.max_gap_bytes = -2; }), kInvalid, {"max_gap_bytes", "-2"});
  must_fail(run_with([](auto& o) { o.max_staging_bytes = -3; }), kInvalid, {"max_staging_bytes"});
  must_fail(run_with([](auto& o) { o.max_staging_bytes = 0; }), sm::ErrorCode::kLimitExceeded,
            {"needs 64 bytes of staging", "is 0"});
  alignas(64) std::byte memory[80];
  must_fail(run_with([&](auto& o) {
              o.staging = {memory + 1, 79};
            }),
            sm::ErrorCode::kLimitExceeded, {"needs 64 bytes", "given staging has 16"});
  must_fail(tensor.gather().run(device.reader(), {tensor.host().data(), 63}),
            sm::ErrorCode::kBufferMismatch, {"has 63 bytes but needs 64"});
  CHECK(device.transfers().empty());
}

TEST_CASE("sizes as large as their types allow mean no limit") {
  for (const DeviceCase& tensor : test::both_ways(grid(2, 2, {9, 7}), sm::Element::bits(4))) {
    sm::DeviceOptions options;
    options.max_staging_bytes = options.request_bytes = options.max_gap_bytes = INT64_MAX;
    options.max_in_flight = SIZE_MAX;
    FakeDevice device(tensor.shards());
    tensor.run_and_verify(device, options, true);
  }
}

TEST_CASE("with an executor, blocking reads overlap") {
  const DeviceCase tensor = DeviceCase::gathering(grid(1, 2, {64, 8}), kFloat);
  sm::ThreadExecutor executor(2);
  sm::DeviceOptions options = with_requests_of(128);
  options.executor = &executor;
  FakeDevice device(tensor.shards());
  std::atomic<int> entered{0};
  const auto meet_another = [&](const sm::ReadRequest& r) {
    for (++entered; entered < 2;) std::this_thread::yield();
    return device.reader().start(r);
  };
  tensor.gather().run(meet_another, tensor.host(), options).value();
  tensor.verify();
}

TEST_CASE("with read_back, only the calling thread calls the backend") {
  const DeviceCase tensor = DeviceCase::scattering(grid(1, 2, {512, 8}), kFloat);
  sm::ThreadExecutor executor(2);
  sm::DeviceOptions options = with_requests_of(128);
  options.executor = &executor;
  options.read_back = [](const sm::ReadRequest&) { return sm::Result<void>(); };
  const sm::ScatterPlan plan = sm::plan_scatter(grid(1, 2, {512, 8}), kFloat).value();
  std::atomic<int> strangers{0};
  const auto write = [&, caller = std::this_thread::get_id()](const sm::WriteRequest&) {
    if (std::this_thread::get_id() != caller) ++strangers;
    std::this_thread::sleep_for(std::chrono::microseconds(50));
    return sm::Result<void>();
  };
  plan.run(tensor.host(), write, options).value();
  CHECK(strangers == 0);
}

TEST_CASE("reads on threads of their own have all ended when a run returns") {
  const DeviceCase tensor = DeviceCase::gathering(grid(2, 4, {32, 16}), kFloat);
  sm::DeviceOptions options = with_requests_of(64);
  options.max_in_flight = 8;
  for (std::size_t k = 0; k <= 32; ++k) {
    FakeDevice device(tensor.shards(), {sm::RequestKind::kByteRange, 0, k, false});
    std::vector<std::future<sm::Result<void>>> reads(options.max_in_flight);
    const auto start = [&](const sm::ReadRequest& r) -> sm::Result<void> {
      reads[r.ticket] = std::async(std::launch::async, [&, r] { return device.reader().start(r); });
      return {};
    };
    const auto wait = [&](const sm::ReadRequest& r) { return reads[r.ticket].get(); };
    CHECK(tensor.gather().run({start, wait}, tensor.host(), options).ok() == (k == 32));
    for (const auto& read : reads) CHECK_FALSE(read.valid());
  }
  tensor.verify();
}
