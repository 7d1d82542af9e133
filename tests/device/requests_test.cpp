// SPDX-License-Identifier: Apache-2.0
// Which requests a backend sees.
#include <sys/mman.h>

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <cstring>
#include <set>
#include <vector>

#include "device/fixture.hpp"

using test::DeviceCase;
using test::FakeDevice;
using test::FakeTransfer;
using test::grid;
using test::kByte;
using test::kFloat;
using test::must_fail;
using test::with_requests_of;

TEST_CASE("a plain lambda reads shards, and is told where each lives") {
  const sm::Layout layout =
      test::on_ranks(test::hlo("{devices=[1,2]7,3}", {3, 4}, 8), test::Integers{5, 6});
  const DeviceCase tensor = DeviceCase::gathering(layout, kFloat);
  std::vector<std::int64_t> places;
  tensor.gather()
      .run(
          [&](const sm::ReadRequest& r) -> sm::Result<void> {
            places.insert(places.end(),
                          {static_cast<std::int64_t>(r.shard), r.device, r.placement.rank});
            std::memcpy(r.destination.data(), tensor.shards()[r.shard].data() + r.byte_offset,
                        r.destination.size());
            return {};
          },
          sm::Bytes{tensor.host().data(), tensor.host().size()})
      .value();
  tensor.verify();
  CHECK(places == test::Integers{0, 3, 5, 1, 7, 6});
}

TEST_CASE("a contiguous shard goes direct in one request, unless everything is staged") {
  for (const DeviceCase& tensor : test::both_ways(grid(4, 1, {16, 8}), kFloat)) {
    FakeDevice device(tensor.shards());
    sm::DeviceOptions options;
    options.max_staging_bytes = 0;
    tensor.run_and_verify(device, options);
    CHECK(device.transfers().size() == 4);
    CHECK(tensor.direct_count(device) == 4);

    FakeDevice staged(tensor.shards());
    options = {};
    options.stage_everything = true;
    tensor.run_and_verify(staged, options);
    CHECK(tensor.direct_count(staged) == 0);
  }
}

TEST_CASE("long rows go direct, and their padding through staging") {
  const DeviceCase tensor = DeviceCase::scattering(grid(1, 2, {3, 199}), kFloat);
  FakeDevice device(tensor.shards());
  tensor.run_and_verify(device, with_requests_of(256));
  CHECK(tensor.direct_count(device) == 6);
  CHECK(test::bytes_moved(device) == 2 * 3 * 100 * 4);
}

TEST_CASE("short rows move in a few large requests, each byte once") {
  for (const DeviceCase& tensor : test::both_ways(grid(1, 4, {4096, 16}), kFloat)) {
    FakeDevice device(tensor.shards());
    tensor.run_and_verify(device, with_requests_of(16 << 10));
    CHECK(device.transfers().size() == 16);
    CHECK(test::bytes_moved(device) == 4096 * 16 * 4);
  }
}

TEST_CASE("padded rows and column-major shards do not take a request for each row") {
  sm::HostOptions column_major;
  column_major.shards.formats = {{{}, {0, 1}}};
  for (const sm::HostOptions& options : {sm::HostOptions{}, column_major}) {
    for (const DeviceCase& tensor : test::both_ways(grid(2, 2, {201, 67}), kFloat, options)) {
      FakeDevice device(tensor.shards());
      tensor.run_and_verify(device);
      CHECK(device.transfers().size() == 4);
    }
  }
}

TEST_CASE("a transposed shard keeps its columns whole when the cap is tight") {
  sm::HostOptions column_major;
  column_major.shards.formats = {{{}, {0, 1}}};
  for (const DeviceCase& tensor : test::both_ways(grid(1, 1, {256, 256}), kFloat, column_major)) {
    sm::DeviceOptions options;
    options.max_staging_bytes = 40 << 10;
    FakeDevice device(tensor.shards());
    tensor.run_and_verify(device, options);
    CHECK(device.transfers().size() <= 9);
  }
}

TEST_CASE("each tile is read from one replica, and an empty shard is never read") {
  const sm::Layout layout = test::hlo("{devices=[4,1,2]<=[8] last_tile_dim_replicate}", {3, 5}, 8);
  const auto shards_read = [&](const sm::GatherOptions& options) {
    const sm::GatherPlan plan = sm::plan_gather(layout, kByte, options).value();
    std::vector<std::size_t> shards;
    std::byte host[15] = {};
    plan.run(
            [&](const sm::ReadRequest& r) -> sm::Result<void> {
              shards.push_back(r.shard);
              std::memset(r.destination.data(), 1, r.destination.size());
              return {};
            },
            {host, 15})
        .value();
    return shards;
  };
  sm::GatherOptions options;
  CHECK(shards_read(options) == std::vector<std::size_t>{0, 2, 4});
  options.preferred_replica = 1;
  CHECK(shards_read(options) == std::vector<std::size_t>{1, 3, 5});
  options.spread_over_replicas = true;
  CHECK(shards_read(options) == std::vector<std::size_t>{0, 3, 4});
  options.check_replicas = true;
  CHECK(shards_read(options) == std::vector<std::size_t>{0, 3, 4, 1, 2, 5});
  options.addressable_devices = test::Integers{0, 1, 2, 4};
  CHECK(shards_read(options) == std::vector<std::size_t>{0, 2, 4, 1});
}

TEST_CASE("replicas that differ are named, with the first index at which they do") {
  const sm::Layout layout = test::hlo("{devices=[2,1,2]<=[4] last_tile_dim_replicate}", {4, 3}, 4);
  sm::GatherOptions options;
  options.check_replicas = true;
  CHECK(options != sm::GatherOptions{});
  const sm::GatherPlan plan = sm::plan_gather(layout, kByte, options).value();
  std::vector<std::vector<char>> buffers(4, std::vector<char>(6));
  buffers[3][4] = 1;
  std::vector<sm::Bytes> shards(buffers.begin(), buffers.end());
  std::vector<char> host(12);
  FakeDevice device(shards);
  for (const auto& result :
       {plan.run(shards, host), plan.run(device.reader(), host, with_requests_of(1))}) {
    must_fail(result, sm::ErrorCode::kReplicaMismatch,
              {"index [3,1]", "shard 2 (device 2) and shard 3 (device 3)"});
  }
  shards[3] = {};
  must_fail(plan.run(shards, host), sm::ErrorCode::kBufferMismatch, {"shard 3"});
}

TEST_CASE("a window of columns is read across its gaps, or exactly if asked or pitched") {
  const DeviceCase tensor = DeviceCase::gathering(grid(1, 1, {50, 1000}), kByte,
                                                  {test::in_window({{10, 100}, {20, 30}})});
  sm::DeviceOptions options;
  FakeDevice merged(tensor.shards());
  tensor.run_and_verify(merged, options);
  CHECK(merged.transfers().size() == 1);
  CHECK(test::bytes_moved(merged) == 19 * 1000 + 30);

  options.reads = sm::RequestKind::kPitched;
  FakeDevice pitched(tensor.shards(), {options.reads, 0, {}, false});
  tensor.run_and_verify(pitched, options);
  CHECK(pitched.transfers().size() == 1);
  CHECK(test::bytes_moved(pitched) == 20 * 30);

  options = {};
  options.max_gap_bytes = 0;
  FakeDevice exact(tensor.shards());
  tensor.run_and_verify(exact, options);
  CHECK(test::bytes_moved(exact) == 20 * 30);
}

TEST_CASE("a pitched backend copies wide rows straight to their place") {
  for (const DeviceCase& tensor : test::both_ways(grid(2, 2, {8, 600}), kFloat)) {
    sm::DeviceOptions options;
    options.reads = options.writes = sm::RequestKind::kPitched;
    FakeDevice device(tensor.shards(), {options.reads, 0, {}, false});
    tensor.run_and_verify(device, options);
    REQUIRE(device.transfers().size() == 4);
    CHECK(tensor.direct_count(device) == 4);
    const sm::DeviceRequest& request = device.transfers()[0].request;
    CHECK(test::Integers{request.rows, request.row_bytes, request.shard_pitch_bytes,
                         request.host_pitch_bytes} == test::Integers{4, 1200, 1200, 2400});
  }
}

TEST_CASE("a whole-buffer backend gets whole buffers, if the cap holds one") {
  for (const DeviceCase& tensor : test::both_ways(grid(2, 2, {63, 63}), kFloat)) {
    sm::DeviceOptions options;
    options.reads = options.writes = sm::RequestKind::kWholeBuffer;
    FakeDevice device(tensor.shards(), {options.reads, 0, {}, false});
    options.max_staging_bytes = 4095;
    must_fail(tensor.run(device, options), sm::ErrorCode::kLimitExceeded,
              {"needs 4096 bytes", "whole buffers", "max_staging_bytes is 4095"});
    options.max_staging_bytes = 4096;
    tensor.run_and_verify(device, options);
    CHECK(device.transfers().size() == 4);
  }
}

TEST_CASE("writes around bytes that are kept are exact, or few if they can be read back") {
  const DeviceCase tensor = DeviceCase::scattering(grid(1, 1, {50, 40}), kByte,
                                                   {test::in_window({{10, 5}, {20, 30}}), {}});
  sm::DeviceOptions options;
  FakeDevice device(tensor.shards());
  FakeDevice read_back(tensor.shards());
  const bool reads_back = GENERATE(false, true);
  if (reads_back) {
    options.read_back = [&](const sm::ReadRequest& r) { return read_back.reader().start(r); };
  }
  tensor.run_and_verify(device, options);
  CHECK(device.transfers().size() == (reads_back ? 1 : 20));
}

TEST_CASE("a write that would clobber bits or bytes is refused without a way to read them back") {
  const DeviceCase odd_nibble = DeviceCase::scattering(grid(1, 1, {4, 8}), sm::Element::bits(4),
                                                       {test::in_window({{0, 1}, {4, 4}}), {}});
  FakeDevice device(odd_nibble.shards());
  must_fail(odd_nibble.run(device), sm::ErrorCode::kUnsupported,
            {"[0,4)x[1,5)", "shard 0", "in whole bytes", "read_back"});

  const DeviceCase kept =
      DeviceCase::scattering(grid(2, 1, {3, 8}), kByte, {{}, sm::Padding::keep()});
  sm::DeviceOptions options;
  options.writes = sm::RequestKind::kWholeBuffer;
  must_fail(kept.run(device, options), sm::ErrorCode::kUnsupported,
            {"shard 1", "as a whole buffer", "read_back"});
  CHECK(device.transfers().empty());
}

TEST_CASE("odd rows of packed elements are written though one row is larger than the cap") {
  const DeviceCase tensor = DeviceCase::scattering(grid(1, 2, {5, 2002}), sm::Element::bits(4));
  sm::DeviceOptions options;
  options.max_staging_bytes = 200;
  FakeDevice device(tensor.shards());
  tensor.run_and_verify(device, options);
  CHECK(test::bytes_moved(device) == 2 * 2503);
}

TEST_CASE("asynchronous transfers keep every device busy, and may finish in any order") {
  const std::int64_t tile_rows = GENERATE(1, 2, 8);
  for (const DeviceCase& tensor :
       test::both_ways(grid(tile_rows, 8 / tile_rows, {128, 64}), kFloat)) {
    FakeDevice device(tensor.shards());
    tensor.run_and_verify(device, with_requests_of(512), true);
    const std::vector<FakeTransfer>& transfers = device.transfers();
    std::set<std::size_t> first_shards;
    for (std::size_t i = 0; i < 8; ++i) first_shards.insert(transfers[i].request.shard);
    CHECK(first_shards.size() == 8);
    CHECK(device.most_in_flight() == std::min<std::size_t>(transfers.size(), 64));
    CHECK_FALSE(std::is_sorted(
        transfers.begin(), transfers.end(),
        [](const auto& a, const auto& b) { return a.finished_after < b.finished_after; }));
  }
}

TEST_CASE("a reshard reads each source once and writes each target once, in little staging") {
  const bool to_columns = GENERATE(false, true);
  const sm::Layout rows = grid(4, 1, {256, 64});
  const sm::Layout columns = grid(1, 4, {256, 64});
  const sm::TensorMove move{to_columns ? rows : columns, to_columns ? columns : rows, kFloat};
  test::Random random(1);
  test::ReshardBuffers buffers(move, random);
  FakeDevice sources(buffers.sources);
  FakeDevice targets(buffers.targets);
  std::vector<std::byte> staging(8 << 10);
  sm::DeviceOptions options = with_requests_of(1024);
  options.staging = staging;
  sm::plan_reshard(move.source, move.target, kFloat)
      .value()
      .run(sources.reader(), targets.writer(), options)
      .value();
  buffers.verify_resharded();
  for (const FakeDevice* device : {&sources, &targets}) {
    CHECK(test::bytes_moved(*device) == 256 * 64 * 4);
    CHECK(device->transfers().size() < 100);
  }
}

TEST_CASE("a tensor far larger than memory is scheduled at once") {
  const sm::Dims shape{std::int64_t{1} << 30, std::int64_t{1} << 20};
  const sm::ReshardPlan plan =
      sm::plan_reshard(grid(8, 1, shape), grid(1, 8, shape), kByte).value();
  sm::DeviceOptions options;
  std::int64_t total_bytes = 0;
  options.progress = [&](const sm::Progress& progress) {
    total_bytes = progress.total_bytes;
    return false;
  };
  const auto ignore = [](const sm::DeviceRequest&) { return sm::Result<void>(); };
  must_fail(plan.run(ignore, ignore, options), sm::ErrorCode::kCancelled);
  CHECK(total_bytes == std::int64_t{1} << 50);
}

TEST_CASE("a very long direct transfer is cut, so that progress is seen") {
  constexpr std::int64_t kMiB = 1 << 20;
  const bool is_pitched = GENERATE(false, true);
  const sm::GatherPlan plan =
      sm::plan_gather(grid(1, is_pitched ? 2 : 1, {is_pitched ? 300 : 150, kMiB}), kByte).value();
  // Never touched, so it takes no memory.
  const auto size_bytes = static_cast<std::size_t>(plan.host_bytes());
  void* const host = mmap(nullptr, size_bytes, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
  REQUIRE(host != MAP_FAILED);
  sm::DeviceOptions options;
  if (is_pitched) options.reads = sm::RequestKind::kPitched;
  test::Integers seen_mib;
  plan.run(
          [&](const sm::ReadRequest& r) -> sm::Result<void> {
            if (r.shard > 0) return {};
            const std::int64_t at = r.destination.data() - static_cast<std::byte*>(host);
            CHECK(at == r.byte_offset * (is_pitched ? 2 : 1));
            seen_mib.insert(seen_mib.end(), {r.byte_offset / kMiB, r.rows * r.row_bytes / kMiB});
            return {};
          },
          {host, size_bytes}, options)
      .value();
  munmap(host, size_bytes);
  CHECK(seen_mib == test::Integers{0, 64, 64, 64, 128, 22});
}
