// SPDX-License-Identifier: Apache-2.0
// Prepared runs, runs with one side in memory, last writes, and files.
#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <numeric>
#include <utility>
#include <vector>

#include "device/fixture.hpp"

using sm::Reach;
using test::DeviceCase;
using test::FakeDevice;
using test::FakeTransfer;
using test::grid;
using test::kByte;
using test::kFloat;
using test::must_fail;

TEST_CASE("a prepared run outlives its plan and options, and runs again on other buffers") {
  const sm::TensorMove move{grid(4, 1, {61, 30}), grid(1, 3, {61, 30}), kFloat};
  const sm::PreparedRun prepared =
      sm::plan_reshard(move.source, move.target, kFloat)
          .value()
          .prepare(Reach::kAsynchronous, Reach::kBlocking, test::with_requests_of(200))
          .value();
  const sm::RunCost cost = prepared.cost();
  test::Random random(1);
  for (const bool gives_staging : {false, true, false}) {
    test::ReshardBuffers buffers(move, random);
    FakeDevice sources(buffers.sources);
    FakeDevice targets(buffers.targets);
    std::vector<std::byte> staging(static_cast<std::size_t>(cost.staging_bytes) + 63);
    sm::PreparedRunOptions options;
    if (gives_staging) options.staging = staging;
    prepared.run(sources.asynchronous_reader(), targets.writer(), options).value();
    buffers.verify_resharded();
    CHECK(static_cast<std::int64_t>(sources.transfers().size()) == cost.read_calls);
    CHECK(test::bytes_moved(sources) == cost.read_bytes);
    CHECK(test::bytes_moved(targets) == cost.write_bytes);
  }
}

TEST_CASE("a prepared run refuses what it was not prepared for, before any call") {
  constexpr sm::ErrorCode kInvalid = sm::ErrorCode::kInvalidArgument;
  const DeviceCase staged = DeviceCase::gathering(grid(1, 2, {8, 8}), kFloat);
  FakeDevice device(staged.shards());
  const sm::PreparedRun prepared = staged.gather().prepare(Reach::kBlocking).value();
  must_fail(prepared.run(device.asynchronous_reader(), {staged.host()}), kInvalid,
            {"prepared from blocking callbacks to memory", "not from asynchronous callbacks"});
  must_fail(prepared.run(device.reader(), device.writer()), kInvalid, {"to blocking callbacks"});
  must_fail(prepared.run(device.reader(), {sm::Bytes(staged.host().data(), 255)}),
            sm::ErrorCode::kBufferMismatch, {"has 255 bytes but needs 256"});
  alignas(64) std::byte memory[260];
  sm::PreparedRunOptions small;
  small.staging = {memory, 255};
  must_fail(prepared.run(device.reader(), {staged.host()}, small), sm::ErrorCode::kLimitExceeded,
            {"needs 256 bytes", "has 255"});
  must_fail(staged.gather().prepare(Reach::kMemory), kInvalid, {"both sides"});
  must_fail(staged.gather().prepare(static_cast<Reach>(3)), kInvalid, {"Reach"});

  sm::DeviceOptions options;
  options.alignment_bytes = 64;
  const sm::GatherPlan direct = sm::plan_gather(grid(2, 1, {8, 8}), kFloat).value();
  must_fail(direct.prepare(Reach::kBlocking, options)
                .value()
                .run(device.reader(), {sm::Bytes(memory + 4, 256)}),
            kInvalid, {"multiple of 64", "stage_everything"});

  options.read_back = [](const sm::ReadRequest&) { return sm::Result<void>(); };
  const sm::ScatterPlan nibbles = sm::plan_scatter(grid(1, 1, {4, 8}), sm::Element::bits(4),
                                                   {test::in_window({{0, 1}, {4, 4}}), {}})
                                      .value();
  must_fail(nibbles.prepare(Reach::kBlocking, options).value().run({{memory, 8}}, device.writer()),
            kInvalid, {"read_back is null"});
  CHECK(device.transfers().empty());

  const sm::GatherPlan huge =
      sm::plan_gather(grid(1, 2, {std::int64_t{1} << 40, 2}), kByte).value();
  must_fail(huge.prepare(Reach::kBlocking), sm::ErrorCode::kLimitExceeded, {"at most 1048576"});
}

TEST_CASE("a reshard with one side in memory moves long runs direct, and stages short ones") {
  const bool is_long = GENERATE(true, false);
  const sm::Dims shape{12, 64};
  const sm::TensorMove move{grid(3, 1, shape), is_long ? grid(2, 1, shape) : grid(1, 8, shape),
                            kFloat};
  const sm::ReshardPlan plan = sm::plan_reshard(move.source, move.target, kFloat).value();
  const sm::DeviceOptions options = test::with_requests_of(512);
  test::Random random(1);
  for (const bool reads : {true, false}) {
    test::ReshardBuffers buffers(move, random);
    FakeDevice device(reads ? buffers.sources : buffers.targets);
    (reads ? plan.run(device.reader(), buffers.targets, options)
           : plan.run(buffers.sources, device.writer(), options))
        .value();
    buffers.verify_resharded();
    CHECK(test::bytes_moved(device) == 12 * 64 * 4);
    CHECK(device.transfers().size() == (is_long ? 4 : reads ? 6 : 8));
    const sm::PreparedRun prepared =
        plan.prepare(reads ? Reach::kBlocking : Reach::kMemory,
                     reads ? Reach::kMemory : Reach::kBlocking, options)
            .value();
    CHECK((prepared.cost().staging_bytes == 0) == is_long);
  }
}

TEST_CASE("each target of the plan's gets a last write, an empty one too, unless the run fails") {
  sm::ScatterOptions scatter;
  scatter.shards.padded = false;
  scatter.addressable_devices = test::Integers{0, 2, 3};
  const DeviceCase tensor = DeviceCase::scattering(grid(4, 1, {3, 5}), kFloat, scatter);
  sm::DeviceOptions options;
  options.mark_last_writes = true;
  const auto last_writes = [](const FakeDevice& device) {
    std::vector<std::size_t> shards;
    for (const FakeTransfer& write : device.transfers()) {
      if (write.is_last) shards.push_back(write.request.shard);
    }
    return shards;
  };
  FakeDevice device(tensor.shards());
  tensor.run_and_verify(device, options, /*is_asynchronous=*/true);
  CHECK(last_writes(device) == std::vector<std::size_t>{0, 2, 3});
  FakeDevice failing(tensor.shards(), {sm::RequestKind::kByteRange, 0, 1, false});
  must_fail(tensor.run(failing, options, /*is_asynchronous=*/true), sm::ErrorCode::kDevice);
  CHECK(last_writes(failing).empty());

  const sm::TensorMove move{grid(2, 1, {4, 6}), grid(1, 3, {4, 6}), kFloat};
  test::Random random(1);
  const test::ReshardBuffers buffers(move, random);
  for (const std::int64_t rank : {1, 2}) {
    FakeDevice targets(buffers.targets);
    test::plan_of(move, test::part_of(rank))
        .run(buffers.sources, targets.writer(), options)
        .value();
    CHECK(last_writes(targets) == std::vector<std::size_t>{static_cast<std::size_t>(rank)});
  }
}

TEST_CASE("a batch reads its files in order and in whole blocks, with one count of progress") {
  std::vector<std::uint8_t> file(700);
  std::iota(file.begin(), file.end(), std::uint8_t{0});
  const sm::CopyPlan plain = sm::plan_copy({100}, kByte, {}, {}).value();
  const sm::CopyPlan transposes = sm::plan_copy({2, 50}, kByte, {}, {{}, {0, 1}}).value();
  const sm::BatchPlan batch = sm::plan_batch({{plain, 2}, transposes}).value();
  std::vector<std::vector<std::uint8_t>> weights(3, std::vector<std::uint8_t>(100));
  const std::vector<sm::Bytes> targets(weights.begin(), weights.end());
  sm::DeviceOptions options;
  options.source_places = {{1, 600}, {1, 3}, {0, 130}};
  options.read_block_bytes = 64;
  test::Integers progress;
  options.progress = [&](const sm::Progress& now) {
    progress.insert(progress.end(), {now.done_bytes, now.total_bytes});
    return true;
  };
  sm::testing::FakeDeviceOptions in_files;
  in_files.holds_files = true;
  in_files.read_block_bytes = 64;
  FakeDevice device({sm::Bytes(file), sm::Bytes(file)}, in_files);
  batch.run(device.asynchronous_reader(), targets, options).value();
  test::Integers reads;
  for (const FakeTransfer& read : device.transfers()) {
    reads.insert(reads.end(),
                 {read.request.file, read.request.byte_offset, read.request.row_bytes});
  }
  CHECK(reads == test::Integers{0, 128, 128, 1, 0, 128, 1, 576, 128});
  CHECK(progress == test::Integers{100, 300, 200, 300, 300, 300});
  CHECK(std::equal(weights[0].begin(), weights[0].end(), file.begin() + 600));
  CHECK(std::equal(weights[1].begin(), weights[1].end(), file.begin() + 3));
  CHECK(test::Integers{weights[2][0], weights[2][1], weights[2][99]} ==
        test::Integers{130, 180, 229});

  in_files.failing_transfer = 1;
  FakeDevice failing({sm::Bytes(file), sm::Bytes(file)}, in_files);
  must_fail(batch.run(failing.reader(), targets, options), sm::ErrorCode::kDevice,
            {"tensor 1: reading bytes [0,128) of the source"});

  const auto refused = [&](const char* quote) {
    must_fail(batch.run(failing.reader(), targets, options), sm::ErrorCode::kInvalidArgument,
              {quote});
  };
  options.source_places[2].offset_bytes = -1;
  refused("source_places[2] has the offset -1");
  options.source_places.pop_back();
  refused("source_places has 2 entries for 3 buffers");
  options.reads = sm::RequestKind::kPitched;
  refused("only reads of RequestKind::kByteRange");
  options.read_block_bytes = 48;
  refused("read_block_bytes is 48");
  CHECK(failing.transfers().size() == 2);
}
