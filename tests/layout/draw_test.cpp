// SPDX-License-Identifier: Apache-2.0
#include <cstddef>
#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

#include "shardmath/detail/layout/grid_layout.hpp"
#include "shardmath/draw.hpp"
#include "shardmath/layout.hpp"
#include "support/test.hpp"

namespace {

// Device d holds a copy of tile d / copies.
sm::Layout padded_grid(sm::DimsView shape, sm::DimsView tiles, std::int64_t copies = 1,
                       sm::ShardValues values = sm::ShardValues::kReplicas) {
  std::int64_t next = 0;
  return sm::detail::make_grid_layout(shape, tiles, copies, values, [&] {
    const std::int64_t device = next++;
    return sm::detail::GridSlot{device, device / copies, device % copies, device % copies};
  });
}

// A wide tile over two narrow ones, a tall one beside them, and a gap.
sm::Layout brickwork() {
  return sm::layout_from_boxes(
             {4, 9}, {{0, {{0, 0}, {2, 6}}}, {1, {{2, 0}, {2, 3}}}, {2, {{0, 6}, {4, 3}}}},
             {/*allow_gaps=*/true})
      .value();
}

std::size_t occurrences(std::string_view text, std::string_view part) {
  std::size_t count = 0;
  for (auto at = text.find(part); at != std::string_view::npos; at = text.find(part, at + 1)) {
    ++count;
  }
  return count;
}

// Lets an expected picture start on a line of its own.
std::string lines(std::string_view text) { return std::string(text.substr(1)); }

}  // namespace

TEST_CASE("a grid shows holders, replicas, padding and empty shards") {
  CHECK(sm::draw_grid(padded_grid({9, 4}, {2, 3}, 2), {"weights"}) == lines(R"(
weights
shape [9,4] in 12 shards; dim 0 down, dim 1 across
        [0,2)   [2,4)
      +-------+-------+
[0,5) | 0,1   | 2,3   |
      +-------+-------+
[5,9) | 6,7*  | 8,9*  |
      +-------+-------+
* padded: devices 4,5,6,7,8,9,10,11
empty: devices 4,5,10,11
)"));
}

TEST_CASE("a tile that spans several cells is drawn as one, and a gap is marked") {
  CHECK(sm::draw_grid(brickwork()) == lines(R"(
shape [4,9] in 3 shards; dim 0 down, dim 1 across
        [0,3)   [3,6)   [6,9)
      +---------------+-------+
[0,2) | 0             | 2     |
      +-------+-------+       |
[2,4) | 1     | none  |       |
      +-------+-------+-------+
)"));
}

TEST_CASE("scalars, vectors and tensors with no elements are drawn") {
  CHECK(sm::draw_grid(padded_grid({}, {}, 6, sm::ShardValues::kManual)) == lines(R"(
shape [] in 6 shards of manual values
+------------+
| 0,1,2,3 +2 |
+------------+
)"));
  CHECK(sm::draw_grid(padded_grid({4}, {2}, 2, sm::ShardValues::kPartialSums)) == lines(R"(
shape [4] in 4 shards of partial sums
  [0,2)   [2,4)
+-------+-------+
| 0,1   | 2,3   |
+-------+-------+
)"));
  CHECK(sm::draw_grid(padded_grid({0, 3}, {1, 1})) == "shape [0,3] in 1 shard\nempty: device 0\n");
}

TEST_CASE("the cut dims are the ones drawn") {
  CHECK(occurrences(sm::draw_grid(padded_grid({4, 4, 4, 4}, {2, 1, 2, 1})),
                    "dim 0 down, dim 2 across") == 1);
  CHECK(occurrences(sm::draw_grid(padded_grid({4, 4, 4}, {2, 1, 1})), "dim 0 down, dim 2 across") ==
        1);
}

TEST_CASE("the limits bound a drawing, and what they leave out is marked") {
  const sm::Layout layout = padded_grid({3, 2, 2, 99}, {3, 2, 2, 50});
  const sm::DrawOptions options{"", /*max_cells_per_dim=*/0, /*max_slices=*/2,
                                /*max_table_rows=*/1};
  CHECK(sm::draw_grid(layout, options) == lines(R"(
shape [3,2,2,99] in 600 shards; dim 2 down, dim 3 across
dim 0 [0,1), dim 1 [0,1)
        [0,2)   ...   [98,99)
      +-------+-----+---------+
[0,1) | 0     | ... | 49*     |
      +-------+-----+---------+
[1,2) | 50    | ... | 99*     |
      +-------+-----+---------+
dim 0 [0,1), dim 1 [1,2)
        [0,2)   ...   [98,99)
      +-------+-----+---------+
[0,1) | 100   | ... | 149*    |
      +-------+-----+---------+
[1,2) | 150   | ... | 199*    |
      +-------+-----+---------+
... 4 more slices
* padded: devices 49,99,149,199,249,299,349,399,449,499,549,599
)"));
  CHECK(sm::draw_table(layout, options) == lines(R"(
shard  device  replica  holds                    buffer
0      0       0        [0,1)x[0,1)x[0,1)x[0,2)  [1,1,1,2]
... 599 more shards
)"));
  const std::string svg = sm::draw_svg(layout, options);
  CHECK(occurrences(svg, ">device ") == 8);
  CHECK(occurrences(svg, ">... 4 more slices<") == 1);

  const sm::Layout large = padded_grid({1 << 20, 1 << 20, 1 << 20}, {16, 32, 32});
  CHECK(sm::draw_grid(large).size() + sm::draw_table(large).size() < 150000);
}

TEST_CASE("a table lists placements, pieces and buffers") {
  std::vector<sm::ShardSpec> shards = {{0, {}}, {1, {{5}, {1}}, {4}}, {1, {{6}, {0}}}};
  for (std::int64_t i = 0; i < 5; ++i) shards[0].pieces.push_back({{{4 - i}, {1}}, {i}});
  shards[1].placement = sm::Placement{3, sm::DeviceType::kCuda, 1};
  CHECK(sm::draw_table(sm::layout_from_boxes({6}, shards).value(), {"bias"}) == lines(R"(
bias
shard  device  placement      replica  holds                          buffer
0      0       rank:0         0        [4,5), [3,4), [2,3), [1,2) +1  [5]
1      1       rank:3/cuda:1  0        [5,6)                          [4] padded
2      1       rank:1         0        nothing                        [0]
)"));
}

TEST_CASE("an SVG has one rectangle for each tile, and hatches padding") {
  const std::string svg = sm::draw_svg(padded_grid({7, 5}, {2, 4}, 2));
  CHECK(svg.rfind("<svg xmlns=", 0) == 0);
  CHECK(occurrences(svg, ">devices ") == 6);
  CHECK(occurrences(svg, ">[3,1], 2 replicas<") == 1);
  CHECK(occurrences(svg, ">empty: devices 6,7,14,15<") == 1);
  // Three tiles are short of a row and two of a column; the legend has one more.
  CHECK(occurrences(svg, "url(#shardmath-padding)") == 6);
  // Padding in a dim that is not drawn: the four tiles of the second slice, and the legend.
  CHECK(occurrences(sm::draw_svg(padded_grid({3, 1, 2, 2}, {2, 1, 2, 2})), "url(#") == 5);

  const std::string bricks = sm::draw_svg(brickwork());
  CHECK(occurrences(bricks, "width='320' height='110'") == 1);
  CHECK(occurrences(bricks, "width='160' height='220'") == 1);
  CHECK(occurrences(bricks, ">none<") == 1);

  const sm::Layout sums = padded_grid({}, {}, 2, sm::ShardValues::kPartialSums);
  CHECK(occurrences(sm::draw_svg(sums), "replicas") == 0);
  CHECK(occurrences(sm::draw_svg(padded_grid({0}, {2})), ">empty: devices 0,1<") == 1);
}

TEST_CASE("a title stays text") {
  const sm::Layout layout = padded_grid({1}, {1});
  const std::string svg = sm::draw_svg(layout, {"</text><script>a&b</script>"});
  CHECK(occurrences(svg, "<script") == 0);
  CHECK(occurrences(svg, ">&#60;/text&#62;&#60;script&#62;a&#38;b&#60;/script&#62;<") == 2);

  const auto first_line = [&](const std::string& title) {
    const std::string text = sm::draw_grid(layout, {title});
    return text.substr(0, text.find('\n'));
  };
  const std::string accents = "\xC3\xA9 \xE2\x82\xAC \xF0\x9F\x99\x82";
  CHECK(first_line(accents) == accents);
  CHECK(first_line("a\x1B[2J\nb\x7Fx") == "a [2J b x");
  // A C1 control, an overlong '<', a surrogate, U+FFFF, past U+10FFFF, and a broken sequence.
  for (const std::string bad : {"\xC2\x9B", "\xC0\xBC", "\xED\xA0\x80", "\xEF\xBF\xBF",
                                "\xF4\x90\x80\x80", "\xF8\x90\x80\x80", "\xE2\x82"}) {
    CHECK(first_line(bad + "x") == std::string(bad.size(), ' ') + "x");
  }
}
