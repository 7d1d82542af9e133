// SPDX-License-Identifier: Apache-2.0
#include "dlpack/versioned.hpp"
// The wrapper must be declared before our header is read.

#include <cstddef>
#include <cstdint>
#include <vector>

#include "shardmath/dlpack.hpp"
#include "shardmath/layout.hpp"
#include "shardmath/plan_copy.hpp"
#include "shardmath/plans.hpp"
#include "shardmath/xla.hpp"
#include "support/test.hpp"

namespace {

using Ints = std::vector<std::int64_t>;
using Values = std::vector<std::int32_t>;

constexpr DLDataType kInt32{kDLInt, 32, 1};
constexpr sm::Element kElement = sm::Element::of<std::int32_t>();

// Owns the lists that a DLTensor points to.
struct Exported {
  void* data;
  Ints shape;
  Ints strides = {};
  std::uint64_t byte_offset = 0;
  DLDataType type = kInt32;

  DLTensor tensor() {
    DLTensor view = {};
    view.data = data;
    view.device = {kDLCPU, 0};
    view.ndim = static_cast<int>(shape.size());
    view.dtype = type;
    view.shape = shape.empty() ? nullptr : shape.data();
    view.strides = strides.empty() ? nullptr : strides.data();
    view.byte_offset = byte_offset;
    return view;
  }
};

// A 2x3 tensor in two shards of 2x2, the second half padding.
sm::Layout two_column_shards() {
  return sm::make_layout(sm::Sharding::iota({1, 2}).value(), {2, 3}, 2).value();
}

// Gathers {{0, 1, 2}, {3, 4, 5}} into `host`.
void gather_into(Exported host) {
  const sm::Layout layout = two_column_shards();
  const Values left = {0, 1, 3, 4};
  const Values right = {2, 99, 5, 99};
  const sm::DLPackBuffer buffer = sm::dlpack_buffer(host.tensor(), {2, 3}, kElement).value();
  sm::GatherOptions options;
  options.host = buffer.format;
  sm::plan_gather(layout, kElement, options).value().run({left, right}, buffer.bytes).value();
}

// Scatters the same tensor into two shards.
void scatter_into(Exported left, Exported right) {
  const sm::Layout layout = two_column_shards();
  const DLTensor tensors[] = {left.tensor(), right.tensor()};
  const auto shards = sm::dlpack_shards({&tensors[0], &tensors[1]}, layout, kElement).value();
  sm::ScatterOptions options;
  options.shards = shards.formats;
  const Values host = {0, 1, 2, 3, 4, 5};
  sm::plan_scatter(layout, kElement, options).value().run(host, shards.buffers).value();
}

}  // namespace

TEST_CASE("a gather writes a DLPack tensor where its strides and offset say") {
  Values memory(9, -1);
  SECTION("null strides") {
    gather_into({memory.data(), {2, 3}});
    CHECK(memory == Values{0, 1, 2, 3, 4, 5, -1, -1, -1});
  }
  SECTION("transposed") {
    gather_into({memory.data(), {2, 3}, {1, 2}});
    CHECK(memory == Values{0, 3, 1, 4, 2, 5, -1, -1, -1});
  }
  SECTION("a slice") {
    gather_into({memory.data(), {2, 3}, {4, 1}, 4});
    CHECK(memory == Values{-1, 0, 1, 2, -1, 3, 4, 5, -1});
  }
  SECTION("flipped") {
    gather_into({memory.data(), {2, 3}, {-4, -1}, 28});
    CHECK(memory == Values{-1, 5, 4, 3, -1, 2, 1, 0, -1});
  }
}

TEST_CASE("a scatter writes DLPack shards, padded or not, each with its own strides") {
  Values left(4, -1);
  Values right(4, -1);
  SECTION("padded") {
    scatter_into({left.data(), {2, 2}}, {right.data(), {2, 2}, {1, 2}});
    CHECK(left == Values{0, 1, 3, 4});
    CHECK(right == Values{2, 5, 0, 0});
  }
  SECTION("unpadded") {
    scatter_into({left.data(), {2, 2}, {1, 2}}, {right.data(), {2, 1}, {3, INT64_MIN}});
    CHECK(left == Values{0, 3, 1, 4});
    CHECK(right == Values{2, -1, -1, 5});
  }
}

TEST_CASE("row-major DLPack tensors give the default options") {
  Values memory(6);
  Exported host{memory.data(), {2, 1, 3}, {3, 77, 1}};
  const sm::DLPackBuffer buffer = sm::dlpack_buffer(host.tensor(), {2, 1, 3}, kElement).value();
  CHECK(buffer.format == sm::BufferFormat{});
  CHECK(buffer.bytes.size() == 24);

  Exported shard{memory.data(), {2, 2}, {2, 1}};
  const DLTensor tensor = shard.tensor();
  const auto shards = sm::dlpack_shards({nullptr, &tensor}, two_column_shards(), kElement).value();
  CHECK(shards.formats == sm::ShardFormats{});
  CHECK(shards.buffers[0].size() == 0);
  CHECK(shards.buffers[1].size() == 16);
}

TEST_CASE("DLPack scalars, empty tensors and broadcasts have their true size") {
  std::int32_t value = 0;
  const auto size_of = [](Exported exported) {
    return sm::dlpack_buffer(exported.tensor(), exported.shape, kElement).value().bytes.size();
  };
  CHECK(size_of({&value, {}}) == 4);
  CHECK(size_of({nullptr, {0, 3}, {1, 1}}) == 0);
  CHECK(size_of({&value, {5, 7}, {0, 0}}) == 4);
}

TEST_CASE("DLPack lanes make one element, and elements under a byte are packed unless told") {
  CHECK(sm::dlpack_element({kDLFloat, 32, 4}) == sm::Element::bytes(16));
  CHECK(sm::dlpack_element({kDLInt, 4, 2}) == sm::Element::bytes(1));

  Values memory(4);
  const sm::Element nibble = sm::Element::bits(4);
  Exported packed{memory.data(), {3, 3}, {3, 1}, 0, {kDLInt, 4, 1}};
  CHECK(sm::dlpack_buffer(packed.tensor(), {3, 3}, nibble).value().bytes.size() == 5);

  packed.strides = {-1, 3};
  packed.byte_offset = 2;
  test::must_fail(sm::dlpack_buffer(packed.tensor(), {3, 3}, nibble), sm::ErrorCode::kUnsupported,
                  {"packed", "[-1,3]"});
  const auto spread = sm::dlpack_buffer(packed.tensor(), {3, 3}, nibble, {true}).value();
  CHECK(spread.format.one_element_per_byte);
  CHECK(spread.format.byte_strides == Ints{-1, 3});
  CHECK(static_cast<void*>(spread.bytes.data()) == memory.data());
  CHECK(spread.bytes.size() == 9);
}

TEST_CASE("a DLPack tensor that does not fit is refused") {
  using sm::ErrorCode;
  Values memory(6);
  Exported host{memory.data(), {2, 3}, {3, 1}};
  DLTensor tensor = host.tensor();
  const auto view = [&] { return sm::dlpack_buffer(tensor, {2, 3}, kElement); };

  SECTION("shape") {
    host.shape = {3, 2};
    test::must_fail(view(), ErrorCode::kBufferMismatch, {"[3,2]", "[2,3]"});
  }
  SECTION("element") {
    tensor.dtype.bits = 16;
    test::must_fail(view(), ErrorCode::kBufferMismatch, {"16 bits", "4 bytes"});
    tensor.dtype.bits = 6;
    test::must_fail(sm::dlpack_buffer(tensor, {2, 3}, sm::dlpack_element(tensor.dtype)),
                    ErrorCode::kInvalidArgument, {"6 bits"});
  }
  SECTION("device") {
    tensor.device.device_type = kDLCUDA;
    test::must_fail(view(), ErrorCode::kUnsupported, {"device type 2"});
    tensor.device.device_type = kDLCUDAHost;
    CHECK(view().ok());
    // kDLTPUHost and kDLTPU, which an older dlpack.h lacks.
    const std::int32_t types[] = {20, 19};
    std::memcpy(&tensor.device.device_type, &types[0], sizeof(types[0]));
    CHECK(view().ok());
    std::memcpy(&tensor.device.device_type, &types[1], sizeof(types[1]));
    test::must_fail(view(), ErrorCode::kUnsupported, {"device type 19"});
  }
  SECTION("rank") {
    tensor.ndim = -1;
    test::must_fail(view(), ErrorCode::kInvalidArgument, {"ndim -1"});
    tensor.ndim = 17;
    test::must_fail(view(), ErrorCode::kLimitExceeded, {"rank 17"});
  }
  SECTION("null pointers") {
    tensor.data = nullptr;
    test::must_fail(view(), ErrorCode::kInvalidArgument, {"null data"});
    tensor.shape = nullptr;
    test::must_fail(view(), ErrorCode::kInvalidArgument, {"null shape"});
  }
  SECTION("overflow") {
    tensor.byte_offset = UINT64_MAX;
    test::must_fail(view(), ErrorCode::kLimitExceeded, {"offset"});
    host.strides[0] = std::int64_t{1} << 62;
    test::must_fail(view(), ErrorCode::kLimitExceeded, {"strides"});
  }
}

TEST_CASE("DLPack shards that do not fit the layout are refused") {
  Values memory(4);
  Exported narrow{memory.data(), {2, 1}};
  const DLTensor tensor = narrow.tensor();
  const sm::Layout layout = two_column_shards();
  test::must_fail(sm::dlpack_shards({&tensor}, layout, kElement), sm::ErrorCode::kBufferMismatch,
                  {"1 DLPack tensors", "2 shards"});
  test::must_fail(sm::dlpack_shards({&tensor, &tensor}, layout, kElement),
                  sm::ErrorCode::kBufferMismatch, {"shard 0", "[2,1]", "[2,2]"});
}

TEST_CASE("a flat shard is a contiguous DLPack vector") {
  const sm::Layout layout =
      sm::layout_from_flat_ranges({2, 3}, {{0, {0, 4}}, {1, {4, 2, 4}}}).value();
  Values memory(8);
  const auto view = [&](Exported last) {
    const DLTensor tensor = last.tensor();
    return sm::dlpack_shards({nullptr, &tensor}, layout, kElement);
  };
  const sm::DLPackShards padded = view({memory.data(), {4}}).value();
  CHECK(padded.formats == sm::ShardFormats{});
  CHECK(padded.buffers[1].size() == 16);
  CHECK_FALSE(view({memory.data(), {2}}).value().formats.padded);
  test::must_fail(view({memory.data(), {2, 3}}), sm::ErrorCode::kBufferMismatch, {"[4]", "[2]"});
  test::must_fail(view({memory.data(), {4}, {2}}), sm::ErrorCode::kUnsupported, {"stride 2"});
}

TEST_CASE("a DLPack tensor's type is checked, not only its size") {
  std::uint16_t ones[] = {0x3c00, 0x3f80};
  Exported f16{&ones[0], {1}, {}, 0, {kDLFloat, 16, 1}};
  Exported bf16{&ones[1], {1}, {}, 0, {kDLBfloat, 16, 1}};
  const DLTensor first = f16.tensor();
  const DLTensor second = bf16.tensor();
  const sm::Layout layout = sm::make_layout(sm::Sharding::iota({2}).value(), {2}, 2).value();
  test::must_fail(sm::dlpack_shards({&first, &second}, layout, sm::Element::bytes(2)),
                  sm::ErrorCode::kBufferMismatch, {"shard 1 holds bf16", "holds f16"});
  test::must_fail(sm::dlpack_buffer(second, {1}, sm::dlpack_element(first.dtype)),
                  sm::ErrorCode::kBufferMismatch, {"holds bf16, not f16"});
  sm::dlpack_buffer(second, {1}, sm::element_of(sm::DType::kBF16)).value();
  sm::dlpack_buffer(second, {1}, sm::Element::of<std::uint16_t>()).value();
}

TEST_CASE("the bytes of a strided DLPack tensor are refused without its format") {
  Values memory(4, -1);
  const Values source = {1, 2, 3, 4};
  const sm::DLPackBuffer transposed =
      sm::dlpack_buffer(Exported{memory.data(), {2, 2}, {1, 2}}.tensor(), {2, 2}, kElement).value();
  const sm::CopyPlan dense = sm::plan_copy({2, 2}, kElement, {}, {}).value();
  test::must_fail(dense.run(source, transposed.bytes), sm::ErrorCode::kBufferMismatch,
                  {"the target", "DLPackBuffer::format"});
  Values copy(4);
  test::must_fail(dense.run(transposed.bytes, copy), sm::ErrorCode::kBufferMismatch,
                  {"the source"});
  CHECK(memory == Values(4, -1));

  sm::BufferFormat same_order;
  same_order.minor_to_major = {0, 1};
  sm::plan_copy({2, 2}, kElement, {}, same_order).value().run(source, transposed.bytes).value();
  CHECK(memory == Values{1, 3, 2, 4});
}

TEST_CASE("a versioned DLPack tensor's version and flags count") {
  Values memory = {1, 2};
  Exported exported{memory.data(), {2}};
  DLManagedTensorVersioned managed = {{1, 1}, nullptr, nullptr, 0, exported.tensor()};
  const sm::Layout layout = sm::make_layout(sm::Sharding::replicated(), {2}, 1).value();
  const sm::CopyPlan plan = sm::plan_copy({2}, kElement, {}, {}).value();
  Values other(2);
  for (const std::uint64_t read_only_or_copied : {1U, 2U}) {
    managed.flags = read_only_or_copied;
    const sm::Bytes bytes = sm::dlpack_buffer(managed, {2}, kElement).value().bytes;
    plan.run(bytes, other).value();
    test::must_fail(plan.run(other, bytes), sm::ErrorCode::kBufferMismatch, {"read-only"});
    const sm::DLPackShards shards = sm::dlpack_shards({&managed}, layout, kElement).value();
    test::must_fail(plan.run(other, shards.buffers[0]), sm::ErrorCode::kBufferMismatch);
  }

  managed.flags = 4;
  managed.dl_tensor.dtype = {kDLInt, 4, 1};
  const sm::DLPackBuffer padded = sm::dlpack_buffer(managed, {2}, sm::Element::bits(4)).value();
  CHECK(padded.format.one_element_per_byte);
  CHECK(padded.bytes.size() == 2);

  managed.version.major = 2;
  test::must_fail(sm::dlpack_buffer(managed, {2}, sm::Element::bits(4)),
                  sm::ErrorCode::kUnsupported, {"DLPack 2.1"});
}
