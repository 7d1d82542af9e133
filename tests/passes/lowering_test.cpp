// SPDX-License-Identifier: Apache-2.0
// From formats and boxes to a CopyList, one pass at a time.

#include "passes/text.hpp"

namespace passes {
namespace {

TEST_CASE("describe_buffer gives each dim its digits") {
  CHECK(digits_text(buffer_of({2, 3}, kFloat)) == "(2,12) | (3,4)");
  CHECK(digits_text(buffer_of({2, 3}, kFloat, {{}, {0, 1}})) == "(2,4) | (3,8)");
  CHECK(digits_text(buffer_of({16, 256}, kFloat, in_tiles({{8, 128}}))) ==
        "(8,512) (2,8192) | (128,4) (2,4096)");
  CHECK(digits_text(buffer_of({2, 3}, kNibble)) == "(2,12) | (3,4)");

  sm::BufferFormat pool;
  pool.paging = sm::Paging{0, /*page_extent=*/2, /*page_count=*/5};
  CHECK(digits_text(buffer_of({9, 3}, kFloat, pool)) == "(2,12) (5,24) | (3,4)");
}

TEST_CASE("lower_box cuts where a digit rolls over, and makes whole periods a loop") {
  detail::ListBuilder builder;
  const detail::Addressing tiled = buffer_of({2, 40}, kByte, in_tiles({{2, 8}}));
  add_box(builder, {1, tiled}, {{0, 5}, {2, 30}}, detail::Access::kRead);
  CHECK(to_text(builder.list()) ==
        "move 3 from 1 at 5 to 0 at 0, 2 x (8,30)\n"
        "move 8 from 1 at 16 to 0 at 3, 3 x (16,8), 2 x (8,30)\n"
        "move 3 from 1 at 64 to 0 at 27, 2 x (8,30)\n");
  const detail::Addressing dense = buffer_of({2, 30}, kByte);
  CHECK(detail::count_nests({2, 30}, {&tiled, {0, 5}}, {&dense, {0, 0}}) == 3);
}

TEST_CASE("lower_box cuts a pool at its pages, which its table finds") {
  sm::BufferFormat format;
  format.paging = sm::Paging{0, /*page_extent=*/2, /*page_count=*/5};
  detail::Addressing pool = buffer_of({5, 3}, kByte, format);
  const std::int64_t table[] = {4, 0, 2};
  pool.page_table = table;
  detail::ListBuilder builder;
  add_box(builder, {1, pool}, {{1, 0}, {4, 3}}, detail::Access::kRead);
  CHECK(to_text(builder.list()) ==
        "move 3 from 1 at 27 to 0 at 0\n"
        "move 6 from 1 at 0 to 0 at 3\n"
        "move 3 from 1 at 12 to 0 at 9\n");
}

TEST_CASE("ListBuilder chooses how packed elements move") {
  const detail::Addressing buffer = buffer_of({2, 40}, kNibble);
  const auto lowered = [&](const sm::Box& box) {
    detail::ListBuilder builder;
    add_box(builder, {1, buffer}, box, detail::Access::kRead);
    return to_text(builder.list());
  };
  CHECK(lowered({{0, 2}, {2, 4}}) == "move 2 from 1 at 1 to 0 at 0, 2 x (20,2)\n");
  CHECK(lowered({{0, 1}, {2, 4}}) == "repack 4 from 1 at bit 4 to 0 at bit 0, 2 x (160,16)\n");
  CHECK(lowered({{0, 1}, {2, 30}}) ==
        "move bits 30 from 1 at bit 4 to 0 at bit 0, 2 x (160,120)\n");
}

TEST_CASE("rows that fill part of each packed word get the loops of their padding") {
  const detail::Addressing tiled = buffer_of({2, 100}, kNibble, in_tiles({{8, 128}, {8, 1}}));
  detail::ListBuilder builder;
  add_box(builder, {0, tiled}, {{0, 0}, {2, 100}}, detail::Access::kWrite);
  builder.add_padding_of({0, tiled}, sm::Box{{0, 0}, {2, 100}});
  CHECK(to_text(builder.list()) ==
        "repack 1 from 0 at bit 0 to 0 at bit 0, 100 x (4,32)\n"
        "repack 1 from 0 at bit 400 to 0 at bit 4, 100 x (4,32)\n"
        "fill 224 to 0 at bit 3200\n"
        "fill 6 to 0 at bit 8, 100 x (0,32)\n");
}

}  // namespace
}  // namespace passes
