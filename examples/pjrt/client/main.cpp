// SPDX-License-Identifier: Apache-2.0
// Scatters, reshards and gathers matrices on XLA's CPU plugin, through the callbacks of
// device_shards.hpp. The plugin's own ToHostBuffer says whether each shard is right.
//
//   pjrt_client PATH_OF_THE_PLUGIN

#include <cstddef>
#include <cstdint>
#include <cstdio>
#include <exception>
#include <random>
#include <shardmath/device.hpp>
#include <shardmath/plans.hpp>
#include <shardmath/xla.hpp>
#include <stdexcept>
#include <string>
#include <vector>

#include "buffer_calls.hpp"
#include "device_shards.hpp"

namespace sm = shardmath;

namespace {

constexpr std::int64_t kDeviceCount = 8;
// Nine rows over eight devices are 2, 2, 2, 2, 1, and three empty shards.
constexpr std::int64_t kRows = 9;
constexpr std::int64_t kColumns = 40001;
constexpr const char* kByRows = "{devices=[8,1]<=[8]}";
constexpr const char* kByColumnsTwice = "{devices=[1,4,2]<=[8] last_tile_dim_replicate}";

struct Type {
  sm::DType ours;
  PJRT_Buffer_Type theirs;

  sm::Element element() const { return sm::element_of(ours); }
  std::int64_t host_bytes() const { return element().bytes_for(1); }
};
constexpr Type kF32{sm::DType::kF32, PJRT_Buffer_Type_F32};
constexpr Type kBF16{sm::DType::kBF16, PJRT_Buffer_Type_BF16};
constexpr Type kS8{sm::DType::kS8, PJRT_Buffer_Type_S8};
constexpr Type kU4{sm::DType::kU4, PJRT_Buffer_Type_U4};

using Matrix = std::vector<std::uint8_t>;  // row-major, with a byte for each 4-bit element

void require(bool holds, const std::string& message) {
  if (!holds) throw std::runtime_error(message);
}

sm::Layout layout_of(const char* hlo_text) {
  const sm::Sharding sharding = sm::parse_hlo_sharding(hlo_text).value();
  return sm::make_layout(sharding, {kRows, kColumns}, kDeviceCount).value();
}

Matrix random_matrix(Type type) {
  std::minstd_rand random;
  const unsigned limit = type.element().is_packed() ? 16 : 256;
  Matrix matrix(static_cast<std::size_t>(kRows * kColumns * type.host_bytes()));
  for (std::uint8_t& byte : matrix) byte = static_cast<std::uint8_t>(random() % limit);
  return matrix;
}

// On the CPU plugin's devices, buffers are row-major and 4-bit elements are packed.
template <class Options>
Options host_options(Type type) {
  Options options;
  options.host.one_element_per_byte = type.element().is_packed();
  options.shards.padded = false;
  return options;
}

sm::ScatterPlan plan_upload(const sm::Layout& layout, Type type) {
  return sm::plan_scatter(layout, type.ours, host_options<sm::ScatterOptions>(type)).value();
}

Matrix slice(const Matrix& matrix, Type type, sm::BoxView box) {
  Matrix values;
  for (std::int64_t row = box.offset[0]; row < box.end(0); ++row) {
    const auto first = matrix.begin() + (row * kColumns + box.offset[1]) * type.host_bytes();
    values.insert(values.end(), first, first + box.extent[1] * type.host_bytes());
  }
  return values;
}

void verify(const pjrt::Client& client, const pjrt::DeviceShards& shards, const sm::Layout& layout,
            Type type, const Matrix& matrix) {
  for (std::size_t i = 0; i < layout.shards().size(); ++i) {
    const std::string name = "shard " + std::to_string(i);
    require(pjrt::becomes_ready(client, shards.buffer(i)), name + " is not ready");
    require(pjrt::to_host(client, shards.buffer(i)) == slice(matrix, type, layout.shards()[i].box),
            name + " has wrong values");
  }
}

void round_trip(const pjrt::Client& client, Type type) {
  sm::DeviceOptions options = pjrt::device_options();
  options.request_bytes = 4096;  // so that many reads and writes are in flight at once
  const Matrix matrix = random_matrix(type);

  const sm::Layout rows = layout_of(kByRows);
  const pjrt::DeviceShards row_shards(client, rows, type.theirs);
  const sm::ScatterPlan scatter = plan_upload(rows, type);
  for (std::size_t i = 0; i < rows.shards().size(); ++i) {
    require(pjrt::size_on_device(client, row_shards.buffer(i)) == scatter.shard_bytes(i),
            "the device has another format");
  }
  scatter.run(matrix, row_shards.writer(options), options).value();
  verify(client, row_shards, rows, type, matrix);

  const sm::Layout columns = layout_of(kByColumnsTwice);
  const pjrt::DeviceShards column_shards(client, columns, type.theirs);
  sm::ReshardOptions unpadded;
  unpadded.source.padded = unpadded.target.padded = false;
  const auto reshard = sm::plan_reshard(rows, columns, type.ours, unpadded).value();
  reshard.run(row_shards.reader(options), column_shards.writer(options), options).value();
  verify(client, column_shards, columns, type, matrix);

  const pjrt::DeviceShards rows_again(client, rows, type.theirs);
  const auto reverse = sm::plan_reshard(columns, rows, type.ours, unpadded).value();
  reverse.run(column_shards.reader(options), rows_again.writer(options), options).value();
  verify(client, rows_again, rows, type, matrix);

  Matrix gathered(matrix.size());
  const auto gather =
      sm::plan_gather(rows, type.ours, host_options<sm::GatherOptions>(type)).value();
  gather.run(rows_again.reader(options), gathered, options).value();
  require(gathered == matrix, "the gather has wrong values");
  std::printf("%s: scattered, resharded twice and gathered\n", sm::to_string(type.ours));
}

// BufferFromHostBuffer takes the host's form, so here the plan must not pack 4-bit elements.
void upload_whole_buffers(const pjrt::Client& client, Type type) {
  const sm::Layout columns = layout_of(kByColumnsTwice);
  auto host_form = host_options<sm::ScatterOptions>(type);
  host_form.shards.formats = {host_form.host};
  sm::DeviceOptions options;
  options.writes = sm::RequestKind::kWholeBuffer;

  std::vector<pjrt::Owned<PJRT_Buffer>> buffers(columns.shards().size());
  const auto create = [&](const sm::WriteRequest& request) -> sm::Result<void> {
    const sm::DimsView dims = columns.shards()[request.shard].data_shape();
    buffers[request.shard] =
        pjrt::from_host(client, request.source.data(), type.theirs, dims, request.device);
    return {};
  };
  const Matrix matrix = random_matrix(type);
  sm::plan_scatter(columns, type.ours, host_form).value().run(matrix, create, options).value();
  for (std::size_t i = 0; i < buffers.size(); ++i) {
    require(pjrt::to_host(client, buffers[i].get()) == slice(matrix, type, columns.shards()[i].box),
            "whole buffer " + std::to_string(i) + " has wrong values");
  }
  std::printf("%s: uploaded as whole buffers\n", sm::to_string(type.ours));
}

void show_that_empty_shards_need_a_last_write(const pjrt::Client& client) {
  const sm::Layout rows = layout_of(kByRows);
  const pjrt::DeviceShards shards(client, rows, kS8.theirs);
  const sm::DeviceOptions options = pjrt::device_options();
  const std::size_t empty = rows.shards().size() - 1;
  require(rows.shards()[empty].box.empty(), "the last shard is not empty");

  require(!pjrt::is_ready(client, shards.buffer(empty)), "an empty shard was ready unwritten");
  plan_upload(rows, kS8).run(random_matrix(kS8), shards.writer(options), options).value();
  require(pjrt::becomes_ready(client, shards.buffer(empty)), "an empty shard got no last write");
  std::printf("an empty shard is ready only after its last write\n");
}

void show_that_pitched_requests_are_refused(const pjrt::Client& client) {
  const sm::Layout rows = layout_of(kByRows);
  const pjrt::DeviceShards shards(client, rows, kS8.theirs);
  sm::DeviceOptions options = pjrt::device_options();
  plan_upload(rows, kS8).run(random_matrix(kS8), shards.writer(options), options).value();

  auto first_columns = host_options<sm::GatherOptions>(kS8);
  first_columns.window = sm::Box({0, 0}, {kRows, 100});
  Matrix gathered(kRows * 100);
  options.reads = sm::RequestKind::kPitched;
  const auto gather = sm::plan_gather(rows, kS8.ours, first_columns).value();
  const sm::Result<void> done = gather.run(shards.reader(options), gathered, options);
  require(!done.ok() && done.error().code() == sm::ErrorCode::kUnsupported,
          "a pitched read was taken for its first row");
  std::printf("a pitched request is refused\n");
}

void show_that_from_host_takes_the_hosts_form(const pjrt::Client& client) {
  const Matrix host_form = {1, 2, 3, 4};
  const Matrix device_form = {0x21, 0x43, 0, 0};
  const auto values_of = [&](const Matrix& bytes) {
    return pjrt::to_host(client, pjrt::from_host(client, bytes.data(), kU4.theirs, {4}, 0).get());
  };
  require(values_of(host_form) == host_form, "BufferFromHostBuffer changed the host's form");
  require(values_of(device_form) != host_form, "BufferFromHostBuffer read the device's form");
  std::printf("given the device's form, BufferFromHostBuffer stores wrong values with no error\n");
}

}  // namespace

int main(int argc, char** argv) {
  try {
    require(argc == 2, "usage: pjrt_client PATH_OF_THE_PLUGIN");
    const pjrt::Client client(argv[1], kDeviceCount);
    for (const Type type : {kF32, kBF16, kS8, kU4}) {
      round_trip(client, type);
      upload_whole_buffers(client, type);
    }
    show_that_empty_shards_need_a_last_write(client);
    show_that_pitched_requests_are_refused(client);
    show_that_from_host_takes_the_hosts_form(client);
  } catch (const std::exception& error) {
    std::fprintf(stderr, "%s\n", error.what());
    return 1;
  }
}
