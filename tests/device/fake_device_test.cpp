// SPDX-License-Identifier: Apache-2.0
// The other tests trust the fake device to object to a wrong request.
#include <cstddef>
#include <vector>

#include "device/fixture.hpp"

using test::FakeDevice;
using test::must_fail;

namespace {

sm::ReadRequest read_into(std::vector<char>& host) {
  sm::ReadRequest request;
  request.row_bytes = request.shard_pitch_bytes = request.host_pitch_bytes =
      static_cast<std::int64_t>(host.size());
  request.destination = host;
  return request;
}

}  // namespace

TEST_CASE("the fake device refuses what a real one could not do") {
  std::vector<char> shard(8);
  std::vector<char> host(4);
  const auto refused = [&](sm::RequestKind kind, const sm::ReadRequest& request, const char* why) {
    FakeDevice device({sm::Bytes(shard)}, {kind, 0, {}, false});
    must_fail(device.reader().start(request), sm::ErrorCode::kDevice, {why});
    must_fail(device.asynchronous_reader().start(request), sm::ErrorCode::kDevice, {why});
  };
  sm::ReadRequest request = read_into(host);
  refused(sm::RequestKind::kWholeBuffer, request, "a part of a buffer");
  request.byte_offset = 5;
  refused(sm::RequestKind::kByteRange, request, "outside the buffer");
  request.byte_offset = 0;
  request.rows = 2;
  refused(sm::RequestKind::kPitched, request, "do not match the host memory");
  request.row_bytes = request.host_pitch_bytes = 2;
  refused(sm::RequestKind::kByteRange, request, "a pitched copy");
  request.shard = 1;
  refused(sm::RequestKind::kPitched, request, "a shard that it does not have");
}

TEST_CASE("the fake device delivers an asynchronous read only when it is waited for") {
  std::vector<char> shard{1, 2, 3};
  std::vector<char> host = shard;
  FakeDevice device({sm::Bytes(shard)});
  const sm::DeviceReader reader = device.asynchronous_reader();
  reader.start(read_into(host)).value();
  CHECK(host != shard);
  CHECK(device.in_flight() == 1);
  must_fail(reader.start(read_into(host)), sm::ErrorCode::kDevice, {"ticket that is in use"});
  reader.wait(read_into(host)).value();
  CHECK(host == shard);
  must_fail(reader.wait(read_into(host)), sm::ErrorCode::kDevice, {"not in flight"});
}
