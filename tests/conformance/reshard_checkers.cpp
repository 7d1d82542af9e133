// SPDX-License-Identifier: Apache-2.0
#include <cstddef>
#include <cstdint>
#include <string>
#include <utility>
#include <vector>

#include "checkers.hpp"
#include "shardmath/layout.hpp"
#include "shardmath/plans.hpp"

namespace conformance {

namespace sm = shardmath;

namespace {

// ';'-joined offsets:sizes, each a shard on a device of its own.
std::vector<sm::ShardSpec> to_chunks(const std::string& column) {
  std::vector<sm::ShardSpec> chunks;
  for (const std::string& text : split(column, ';')) {
    const std::vector<std::string> fields = split(text, ':');
    chunks.emplace_back(static_cast<std::int64_t>(chunks.size()),
                        sm::Box(to_integers(fields.at(0)), to_integers(fields.at(1))));
  }
  return chunks;
}

// Adds to `rest` disjoint boxes that make up what `hole` leaves of `box`.
void subtract_box(sm::Box box, const sm::Box& hole, std::vector<sm::Box>& rest) {
  if (!sm::overlaps(box, hole)) return rest.push_back(box);
  const sm::Box shared = sm::intersect(box, hole);
  for (std::size_t dim = 0; dim < box.rank(); ++dim) {
    for (const auto& [begin, end] : {std::pair(box.offset[dim], shared.offset[dim]),
                                     std::pair(shared.end(dim), box.end(dim))}) {
      sm::Box& side = rest.emplace_back(box);
      side.offset[dim] = begin;
      side.extent[dim] = end - begin;
    }
    box.offset[dim] = shared.offset[dim];
    box.extent[dim] = shared.extent[dim];
  }
}

std::vector<sm::ShardSpec> with_gaps_filled(std::vector<sm::ShardSpec> chunks, sm::DimsView shape) {
  std::vector<sm::Box> gaps = {{sm::Dims::filled(shape.size(), 0), shape}};
  for (const sm::ShardSpec& chunk : chunks) {
    for (const sm::Box& gap : std::exchange(gaps, {})) subtract_box(gap, chunk.box, gaps);
  }
  for (const sm::Box& gap : gaps) chunks.emplace_back(0, gap);
  return chunks;
}

std::string without_empty_items(const std::string& column) {
  std::string items;
  for (const std::string& item : split(column == "-" ? "" : column, ';')) {
    if (sm::element_count(to_integers(split(item, ':').at(4))) > 0) items += item + ';';
  }
  return items;
}

}  // namespace

// Wanted boxes may overlap, so each is a target of its own. PyTorch reads around a gap and we
// refuse it; there, the items come from a source with extra shards in the gaps.
void check_read_items(const Row& row) {
  const std::vector<std::int64_t> shape = to_integers(row[0]);
  const std::vector<sm::ShardSpec> saved = to_chunks(row[1]);
  const std::vector<sm::ShardSpec> wanted = to_chunks(row[2]);
  const sm::BoxLayoutOptions with_gaps{true};
  const sm::Layout source = sm::layout_from_boxes(shape, saved, with_gaps).value();
  const sm::Layout filled = sm::layout_from_boxes(shape, with_gaps_filled(saved, shape)).value();

  std::string items;
  for (std::size_t i = 0; i < wanted.size(); ++i) {
    const sm::Layout target = sm::layout_from_boxes(shape, {wanted[i]}, with_gaps).value();
    sm::Result<sm::ReshardPlan> planned = sm::plan_reshard(source, target, sm::Element::bytes(1));
    const bool is_refused = !planned.ok() && planned.error().code() == sm::ErrorCode::kGap;
    if (is_refused) planned = sm::plan_reshard(filled, target, sm::Element::bytes(1));
    const sm::ReshardPlan plan = planned.value();

    std::int64_t unread = sm::element_count(wanted[i].box.extent);
    for (const sm::Transfer transfer : plan.transfers()) {
      if (transfer.source_shard >= saved.size()) continue;
      unread -= sm::element_count(transfer.box.extent);
      items += std::to_string(i) + ':' + std::to_string(transfer.source_shard) + ':' +
               join(transfer.target_offset) + ':' + join(transfer.source_offset) + ':' +
               join(transfer.box.extent) + ';';
    }
    require(is_refused == (unread > 0), "wanted box " + std::to_string(i) +
                                            (is_refused ? " has no gap" : "'s gap was accepted"));
  }
  require_equal("items", items, without_empty_items(row[3]));
}

}  // namespace conformance
