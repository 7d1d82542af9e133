// SPDX-License-Identifier: Apache-2.0
#include <map>

#include "checkers.hpp"
#include "shardmath/torch.hpp"

namespace conformance {

namespace sm = shardmath;

namespace {

using Integers = std::vector<std::int64_t>;

// "SS0/2,S0,R"
std::vector<sm::DTensorPlacement> recorded_placements(const std::string& column) {
  std::vector<sm::DTensorPlacement> placements;
  for (const std::string& word : split(column, ',')) {
    if (word == "R") {
      placements.push_back(sm::DTensorPlacement::replicate());
    } else if (word.rfind("SS", 0) == 0) {
      const std::vector<std::string> numbers = split(word.substr(2), '/');
      placements.push_back(sm::DTensorPlacement::strided_shard(to_integer(numbers.at(0)),
                                                               to_integer(numbers.at(1))));
    } else {
      require(word.rfind('S', 0) == 0, "unknown placement " + word);
      placements.push_back(sm::DTensorPlacement::shard(to_integer(word.substr(1))));
    }
  }
  return placements;
}

// The global indices of one dim, in local order: "0-2,4-6". The pieces are a product of such runs.
std::string runs_in_local_order(const sm::Shard& shard, std::size_t dim) {
  std::map<std::int64_t, std::string> runs;
  for (std::size_t i = 0; i < shard.piece_count(); ++i) {
    const sm::Piece piece = shard.piece(i);
    const std::string run =
        std::to_string(piece.box.offset[dim]) + '-' + std::to_string(piece.box.end(dim));
    require_equal("a piece's run", run, runs.emplace(piece.buffer_offset[dim], run).first->second);
  }
  std::string text;
  for (const auto& entry : runs) text += (text.empty() ? "" : ",") + entry.second;
  return text;
}

std::string local_tensors_column(const sm::Layout& layout) {
  std::string text;
  for (const sm::Shard& shard : layout.shards()) {
    if (!text.empty()) text += ';';
    text += std::to_string(shard.device) + ':' + join(shard.buffer_shape) + ':';
    for (std::size_t dim = 0; dim < layout.rank() && shard.piece_count() > 0; ++dim) {
      text += (dim > 0 ? "|" : "") + runs_in_local_order(shard, dim);
    }
  }
  return text;
}

// The parameters "memory=1,2;buckets=4", or "-" for none.
std::map<std::string, Integers> recorded_parameters(const std::string& column) {
  std::map<std::string, Integers> parameters;
  for (const std::string& entry : split(column == "-" ? "" : column, ';')) {
    const std::size_t equals = entry.find('=');
    parameters[entry.substr(0, equals)] = to_integers(entry.substr(equals + 1));
  }
  return parameters;
}

// Where the planner has yet to assign ranks, any will do: the first host, or one for each block.
sm::EmbeddingSharding recorded_sharding(const Row& row) {
  using Sharding = sm::EmbeddingSharding;
  const std::string& kind = row[0];
  const std::int64_t world_size = to_integer(row[3]);
  const std::int64_t local_size = to_integer(row[4]);
  const std::map<std::string, Integers> given = recorded_parameters(row[5]);
  const auto has = [&](const char* name) { return given.count(name) > 0; };
  const auto number = [&](const char* name) { return has(name) ? given.at(name).at(0) : 0; };

  if (kind == "table_wise") return Sharding::table_wise(number("ranks"));
  if (kind == "data_parallel") return Sharding::data_parallel(world_size);
  if (kind == "table_row_wise") return Sharding::table_row_wise(number("host"), local_size);
  if (kind == "table_column_wise") {
    return Sharding::table_column_wise(0, local_size, number("block"));
  }
  if (kind == "row_wise") {
    if (has("sizes")) return Sharding::row_wise_sizes(given.at("sizes"));
    if (has("memory")) return Sharding::row_wise_memory(given.at("memory"), number("buckets"));
    if (has("buckets")) return Sharding::row_wise_buckets(world_size, number("buckets"));
    return Sharding::row_wise(world_size);
  }
  if (kind == "column_wise") {
    if (has("sizes")) return Sharding::column_wise_sizes(given.at("sizes"));
    if (has("ranks")) return Sharding::column_wise(given.at("ranks"));
    return Sharding::column_wise_blocks(world_size, number("block"));
  }
  require(kind == "grid", "unknown kind " + kind);
  if (has("hosts")) return Sharding::grid(given.at("hosts"), local_size);
  const std::int64_t columns = to_integer(row[2]);
  const std::int64_t blocks = columns / sm::column_block_width(columns, number("block")).value();
  return Sharding::grid(Integers(static_cast<std::size_t>(blocks)), local_size, number("block"));
}

// Unlike shards_column, with the offsets of empty shards, which TorchRec defines.
std::string table_shards_column(const sm::Layout& layout, bool with_ranks) {
  std::string text;
  for (const sm::Shard& shard : layout.shards()) {
    if (!text.empty()) text += ';';
    text += (with_ranks ? std::to_string(shard.device) : "*") + ':' +
            std::to_string(shard.replica) + ':' + join(shard.box.offset) + ':' +
            join(shard.box.extent) + ':' + join(shard.buffer_shape);
  }
  return text;
}

std::int64_t end_of_last_recorded_column(const std::string& shards) {
  const std::vector<std::string> fields = split(split(shards, ';').back(), ':');
  return to_integers(fields.at(2)).at(1) + to_integers(fields.at(3)).at(1);
}

}  // namespace

void check_dtensor(const Row& row) {
  const std::vector<sm::DTensorPlacement> placements = recorded_placements(row[2]);
  require(sm::parse_dtensor_placements(sm::to_string(placements)).value() == placements,
          "the placements do not survive printing and parsing");
  const sm::DTensorSharding sharding(to_integers(row[0]), placements, to_integers(row[1]));
  // Each rank cut out its own part. The recorded strided cuts are even, so they need no rule.
  const Integers shape = to_integers(row[3]);
  const sm::Layout layout =
      sm::make_layout(sharding, shape, {{}, sm::MeshOrder::kAsListed}).value();
  require_equal("shards", local_tensors_column(layout), row[4]);
  const sm::Result<sm::Layout> unnamed = sm::make_layout(sharding, shape);
  require(!unnamed.ok() || *unnamed == layout, "with no rule named, the shards are others");
}

void check_embedding(const Row& row) {
  const std::int64_t columns = to_integer(row[2]);
  const sm::Result<sm::Layout> layout =
      sm::make_layout(recorded_sharding(row), {to_integer(row[1]), columns});

  const std::string& recorded = row[6];
  if (recorded == "ERROR") return require(!layout.ok(), "accepted, but TorchRec raises");
  // A deliberate difference: TorchRec accepts a grid that leaves columns out.
  if (const std::int64_t end = end_of_last_recorded_column(recorded); end < columns) {
    const std::string gap = '[' + std::to_string(end) + ',' + row[2] + ')';
    return require(!layout.ok() && layout.error().code() == sm::ErrorCode::kGap &&
                       layout.error().message().find(gap) != std::string::npos,
                   "should be refused, naming the gap " + gap);
  }
  require_equal("shards", table_shards_column(layout.value(), recorded[0] != '*'), recorded);
}

void check_fsdp_over_tp(const Row& row) {
  const sm::DTensorSharding sharding(to_integers(row[0]),
                                     sm::parse_dtensor_placements(row[1]).value());
  const Integers shape = {to_integer(row[2])};
  const auto rows_held = [&](const sm::DTensorSharding& of) {
    const sm::Layout layout = sm::make_layout(of, shape, {sm::StridedCut::kFsdp}).value();
    std::string text;
    for (const sm::Shard& shard : layout.shards()) {
      require(shard.piece_count() <= 1, "a rank holds several pieces");
      text += (text.empty() ? "" : ";") + (shard.box.empty() ? "-" : sm::to_string(shard.box));
    }
    return text;
  };
  require_equal("rows", rows_held(sharding), row[3]);

  sm::DTensorSharding hybrid = sharding;
  hybrid.mesh_shape.insert(hybrid.mesh_shape.begin(), 2);
  hybrid.placements.insert(hybrid.placements.begin(), sm::DTensorPlacement::replicate());
  require_equal("rows behind a replicating mesh dim", rows_held(hybrid), row[3] + ';' + row[3]);
}

}  // namespace conformance
