// SPDX-License-Identifier: Apache-2.0
// For a 32-bit build: layouts of any size are exact, and buffers that cannot exist are refused.
// Each size here, cut to 32 bits, is one that the small buffers would satisfy.
#include <cstdint>
#include <cstdio>
#include <shardmath/dlpack.hpp>
#include <shardmath/shardmath.hpp>

namespace sm = shardmath;

namespace {

int failures = 0;

template <class T>
void expect_refusal(const char* what, const sm::Result<T>& result) {
  if (!result.ok() && result.error().code() == sm::ErrorCode::kLimitExceeded) return;
  std::printf("%s: %s\n", what, result.ok() ? "accepted" : result.error().message().c_str());
  ++failures;
}

}  // namespace

int main() {
  if (sizeof(void*) != 4) {
    std::puts("this is not a 32-bit build");
    return 1;
  }
  constexpr std::int64_t kWraps = (std::int64_t{1} << 32) + 8;
  const sm::Element byte = sm::Element::bytes(1);
  char memory[3][64] = {};
  const sm::Bytes host(memory[0], 64);
  const sm::Bytes shards[] = {{memory[1], 64}, {memory[2], 64}};

  const auto layout = sm::make_layout(*sm::Sharding::iota({2}), {2 * kWraps}, 2);
  if (layout->shards()[1].box.offset[0] != kWraps) return 1;
  expect_refusal("gather", sm::plan_gather(*layout, byte)->run(shards, host));
  expect_refusal("scatter", sm::plan_scatter(*layout, byte)->run(host, shards));
  expect_refusal("reshard", sm::plan_reshard(*layout, *layout, byte)->run(shards, shards));
  expect_refusal("strided copy", sm::strided_copy({2}, byte, {memory[1], {kWraps}}, {memory, {1}}));
  expect_refusal("size of a buffer",
                 sm::plan_gather(*layout, byte)->run(shards, {memory[0], 2 * kWraps}));
  expect_refusal("device count", sm::make_layout(sm::Sharding::replicated(), {4}, kWraps));

  std::int64_t extent = kWraps;
  const DLTensor tensor = {memory, {kDLCPU, 0}, 1, {kDLInt, 8, 1}, &extent, nullptr, 0};
  expect_refusal("DLPack", sm::dlpack_buffer(tensor, {extent}, byte));

  // Through callbacks, a window of a shard past 4 GiB is within reach.
  sm::GatherOptions options;
  options.window = sm::Box({kWraps - 4}, {4});
  std::int64_t read_offset = 0;
  const auto read = [&](const sm::ReadRequest& request) -> sm::Result<void> {
    read_offset = request.byte_offset;
    return {};
  };
  if (!sm::plan_gather(*layout, byte, options)->run(read, {memory[0], 4}).ok()) return 1;
  if (read_offset != kWraps - 4) return 1;
  expect_refusal("gather through callbacks", sm::plan_gather(*layout, byte)->run(read, host));
  return failures;
}
