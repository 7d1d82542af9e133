// SPDX-License-Identifier: Apache-2.0
// A tensor, its shards on a fake device, and plans between the two.
#pragma once

#include <cstddef>
#include <cstdint>
#include <optional>
#include <vector>

#include "reshard/cases.hpp"
#include "shardmath/testing.hpp"

namespace test {

using sm::testing::FakeDevice;
using sm::testing::FakeTransfer;

inline sm::DeviceOptions with_requests_of(std::int64_t request_bytes) {
  sm::DeviceOptions options;
  options.request_bytes = request_bytes;
  return options;
}

inline sm::HostOptions in_window(const sm::Box& window) {
  sm::HostOptions options;
  options.window = window;
  return options;
}

inline std::int64_t bytes_moved(const FakeDevice& device) {
  std::int64_t bytes = 0;
  for (const FakeTransfer& transfer : device.transfers()) {
    bytes += transfer.request.rows * transfer.request.row_bytes;
  }
  return bytes;
}

// Noise on both sides, and what the reference makes of it in one direction.
class DeviceCase {
 public:
  static DeviceCase gathering(const sm::Layout& layout, sm::Element element,
                              const sm::GatherOptions& options = {}) {
    DeviceCase made(layout, element, options);
    made.gather_ = sm::plan_gather(layout, element, options).value();
    sm::testing::reference_gather(layout, element, made.buffers_.expected_shard_bytes,
                                  made.buffers_.host.expected(), options);
    return made;
  }

  static DeviceCase scattering(const sm::Layout& layout, sm::Element element,
                               const sm::ScatterOptions& options = {}) {
    DeviceCase made(layout, element, options);
    made.scatter_ = sm::plan_scatter(layout, element, options).value();
    sm::testing::reference_scatter(layout, element, made.buffers_.host.expected(),
                                   made.buffers_.expected_shard_bytes, options);
    return made;
  }

  const std::vector<sm::Bytes>& shards() const { return buffers_.shard_bytes; }
  sm::Bytes host() const { return buffers_.host.bytes(); }
  const sm::GatherPlan& gather() const { return *gather_; }

  sm::Result<void> run(FakeDevice& device, const sm::DeviceOptions& options = {},
                       bool is_asynchronous = false) const {
    if (gather_) {
      return gather_->run(is_asynchronous ? device.asynchronous_reader() : device.reader(), host(),
                          options);
    }
    return scatter_->run(host(), is_asynchronous ? device.asynchronous_writer() : device.writer(),
                         options);
  }

  void verify() const { (gather_ ? buffers_.check(*gather_) : buffers_.check(*scatter_)).value(); }

  void run_and_verify(FakeDevice& device, const sm::DeviceOptions& options = {},
                      bool is_asynchronous = false) const {
    run(device, options, is_asynchronous).value();
    verify();
  }

  // The transfers that were handed the host buffer itself.
  std::size_t direct_count(const FakeDevice& device) const {
    std::size_t count = 0;
    for (const FakeTransfer& transfer : device.transfers()) {
      const std::uintptr_t offset = reinterpret_cast<std::uintptr_t>(transfer.host.data()) -
                                    reinterpret_cast<std::uintptr_t>(host().data());
      if (offset < host().size()) ++count;
    }
    return count;
  }

 private:
  DeviceCase(const sm::Layout& layout, sm::Element element, const sm::HostOptions& options)
      : buffers_(layout, element, options, random_) {}

  Random random_{1};
  PlanBuffers buffers_;
  std::optional<sm::GatherPlan> gather_;
  std::optional<sm::ScatterPlan> scatter_;
};

inline std::vector<DeviceCase> both_ways(const sm::Layout& layout, sm::Element element,
                                         const sm::HostOptions& options = {}) {
  std::vector<DeviceCase> cases;
  cases.push_back(DeviceCase::gathering(layout, element, {options}));
  cases.push_back(DeviceCase::scattering(layout, element, {options, {}}));
  return cases;
}

}  // namespace test
