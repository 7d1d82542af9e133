// SPDX-License-Identifier: Apache-2.0
#include "shardmath/detail/support/tile_check.hpp"

#include "support/test.hpp"

namespace {

sm::BufferFormat tiled_format(std::vector<std::vector<std::int64_t>> tiles) {
  sm::BufferFormat format;
  format.tiles = std::move(tiles);
  return format;
}

sm::Result<void> check_matrix_format(const sm::BufferFormat& format) {
  return sm::detail::check_tiles(2, format, "the format");
}

TEST_CASE("tiles that XLA can lay out pass the check") {
  check_matrix_format({}).value();
  check_matrix_format(tiled_format({{8, 128}, {2, 1}})).value();
  check_matrix_format(tiled_format({{2, 3, 4}})).value();
  // Whether 5 divides the tile count depends on the extents.
  check_matrix_format(tiled_format({{2, 4}, {5, 1, 1}})).value();
}

TEST_CASE("tiles that cannot be honoured are refused with their cause") {
  constexpr auto kInvalid = sm::ErrorCode::kInvalidArgument;
  constexpr auto kUnsupported = sm::ErrorCode::kUnsupported;
  test::must_fail(check_matrix_format(tiled_format({{8}, {}})), kInvalid,
                  {"the format", "no sizes"});
  test::must_fail(check_matrix_format(tiled_format({{8, -1}})), kInvalid, {"[8,-1]"});
  test::must_fail(check_matrix_format(tiled_format({{8, 4}, {4, 2}, {3, 1}})), kUnsupported,
                  {"[3,1]", "3 does not divide the 4"});
  // Reaches past the dims, to a size of 1.
  test::must_fail(check_matrix_format(tiled_format({{2}, {2, 1, 1, 1}})), kUnsupported,
                  {"2 does not divide the 1"});
  test::must_fail(check_matrix_format(tiled_format({std::vector<std::int64_t>(32, 1), {1}})),
                  sm::ErrorCode::kLimitExceeded, {"32"});
  test::must_fail(check_matrix_format(tiled_format({{INT64_MAX, 2}})),
                  sm::ErrorCode::kLimitExceeded, {"2^62"});

  sm::BufferFormat format = tiled_format({{8}});
  format.byte_strides = {32, 4};
  test::must_fail(check_matrix_format(format), kInvalid, {"byte_strides"});
  format = {};
  format.tail_multiple = 0;
  test::must_fail(check_matrix_format(format), kInvalid, {"tail_multiple 0"});
}

}  // namespace
