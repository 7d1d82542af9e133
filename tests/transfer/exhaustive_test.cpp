// SPDX-License-Identifier: Apache-2.0
// Every grid of 1 to 4 tiles a dim over every shape of 0 to 9 a dim, ranks 0 to 3. What is expected
// comes from counting elements here, with nothing from the library or its reference.

#include <cstdint>
#include <string>
#include <vector>

#include "shardmath/plans.hpp"
#include "shardmath/xla.hpp"
#include "support/test.hpp"

namespace exhaustive {
namespace {

constexpr std::size_t kRank = 3;
constexpr std::size_t kMostTiles = 4;
constexpr std::size_t kLongest = 9;

// One dim, dealt out index by index: each tile fills up before the next gets any.
struct Cut {
  Cut(std::size_t dim_size, std::size_t tile_count) : size(dim_size), tiles(tile_count) {
    while (block * tiles < size) ++block;
    for (std::size_t index = 0, tile = 0; index < size; ++index) {
      if (extent[tile] == block) ++tile;
      tile_of[index] = tile;
      local_index[index] = extent[tile]++;
    }
    for (std::size_t tile = 1; tile < tiles; ++tile) {
      offset[tile] = offset[tile - 1] + extent[tile - 1];
    }
  }

  std::size_t size;
  std::size_t tiles;
  std::size_t block = 0;
  std::size_t offset[kMostTiles] = {};
  std::size_t extent[kMostTiles] = {};
  std::size_t tile_of[kLongest] = {};
  std::size_t local_index[kLongest] = {};
};

// A grid of lower rank has leading dims of one element in one tile, which the library is not shown.
class Grid {
 public:
  Grid(std::size_t rank, const Cut& a, const Cut& b, const Cut& c)
      : cuts_{&a, &b, &c},
        first_dim_(kRank - rank),
        tile_count_(a.tiles * b.tiles * c.tiles),
        tile_elements_(a.block * b.block * c.block) {
    for (std::size_t dim = first_dim_; dim < kRank; ++dim) {
      shape_.push_back(static_cast<std::int64_t>(cuts_[dim]->size));
      tiles_.push_back(static_cast<std::int64_t>(cuts_[dim]->tiles));
    }
  }

  void check() const {
    const sm::Sharding sharding =
        shape_.empty() ? sm::Sharding::replicated() : *sm::Sharding::iota(tiles_);
    const auto layout = sm::make_layout(sharding, shape_, static_cast<std::int64_t>(tile_count_));
    expect(layout.ok() && layout->shards().size() == tile_count_, "shard count");
    for (std::size_t tile = 0; tile < tile_count_; ++tile) check_box(layout->shards()[tile], tile);
    check_copies(*layout);
  }

 private:
  using Values = std::vector<std::uint16_t>;
  static constexpr std::uint16_t kUnwritten = 0xffff;

  // Catch2's assertions would take longer than the work.
  void expect(bool is_right, const char* what) const {
    if (is_right) return;
    FAIL("wrong " << what << " for " << sm::to_string(shape_) << " in " << sm::to_string(tiles_));
  }

  void check_box(const sm::Shard& shard, std::size_t tile) const {
    const auto is = [](std::int64_t a, std::size_t b) { return a == static_cast<std::int64_t>(b); };
    expect(is(shard.device, tile) && shard.replica == 0, "device or replica");
    for (std::size_t dim = shape_.size(); dim-- > 0;) {
      const Cut& cut = *cuts_[first_dim_ + dim];
      const std::size_t part = tile % cut.tiles;
      tile /= cut.tiles;
      expect(is(shard.box.offset[dim], cut.offset[part]) &&
                 is(shard.box.extent[dim], cut.extent[part]) &&
                 is(shard.buffer_shape[dim], cut.block),
             "box or buffer shape");
    }
  }

  // Numbers the elements from 1, and writes each number where it belongs in the shards, which lie
  // end to end with one value between them that nothing may touch.
  Values deal(Values& shards) const {
    const auto& [a, b, c] = cuts_;
    shards.assign(tile_count_ * (tile_elements_ + 1), 0);
    for (std::size_t i = tile_elements_; i < shards.size(); i += tile_elements_ + 1) {
      shards[i] = kUnwritten;
    }
    Values tensor(a->size * b->size * c->size);
    std::uint16_t number = 0;
    for (std::size_t i = 0; i < a->size; ++i) {
      for (std::size_t j = 0; j < b->size; ++j) {
        for (std::size_t k = 0; k < c->size; ++k) {
          const std::size_t tile =
              (a->tile_of[i] * b->tiles + b->tile_of[j]) * c->tiles + c->tile_of[k];
          const std::size_t local =
              (a->local_index[i] * b->block + b->local_index[j]) * c->block + c->local_index[k];
          std::uint16_t& element = tensor[number++];
          element = shards[tile * (tile_elements_ + 1) + local] = number;
        }
      }
    }
    return tensor;
  }

  void check_copies(const sm::Layout& layout) const {
    const sm::Element element = sm::Element::of<std::uint16_t>();
    Values expected;
    const Values tensor = deal(expected);
    Values shards(expected.size(), kUnwritten);
    std::vector<sm::Bytes> buffers(tile_count_);
    for (std::size_t tile = 0; tile < tile_count_; ++tile) {
      buffers[tile] = {&shards[tile * (tile_elements_ + 1)], tile_elements_ * sizeof(shards[0])};
    }
    const auto scatter = sm::plan_scatter(layout, element);
    expect(scatter.ok() && scatter->run(tensor, buffers).ok() && shards == expected, "scatter");

    Values gathered(tensor.size(), kUnwritten);
    const auto gather = sm::plan_gather(layout, element);
    expect(gather.ok() && gather->run(buffers, gathered).ok() && gathered == tensor, "gather");
  }

  const Cut* cuts_[kRank];
  std::size_t first_dim_;
  std::size_t tile_count_;
  std::size_t tile_elements_;
  sm::Dims shape_;
  sm::Dims tiles_;
};

TEST_CASE("every small grid has the right boxes, scatter and gather", "[exhaustive]") {
  std::vector<Cut> every_cut;
  for (std::size_t size = 0; size <= kLongest; ++size) {
    for (std::size_t tiles = 1; tiles <= kMostTiles; ++tiles) every_cut.emplace_back(size, tiles);
  }
  const std::vector<Cut> no_cut = {Cut(1, 1)};
  int grid_count = 0;
  for (std::size_t rank = 0; rank <= kRank; ++rank) {
    for (const Cut& a : rank >= 3 ? every_cut : no_cut) {
      for (const Cut& b : rank >= 2 ? every_cut : no_cut) {
        for (const Cut& c : rank >= 1 ? every_cut : no_cut) {
          Grid(rank, a, b, c).check();
          ++grid_count;
        }
      }
    }
  }
  CHECK(grid_count == 1 + 40 + 40 * 40 + 40 * 40 * 40);
}

}  // namespace
}  // namespace exhaustive
