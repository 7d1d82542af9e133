// SPDX-License-Identifier: Apache-2.0
// What each parser reads from a text, in words, so that two texts can be compared.
#pragma once

#include <cstddef>
#include <optional>
#include <stdexcept>
#include <string>
#include <vector>

#include "shardmath/torch.hpp"
#include "shardmath/xla.hpp"

namespace meaning {

namespace sm = shardmath;

inline std::string describe(const sm::Mesh& mesh) {
  std::string text;
  for (const sm::MeshAxis& axis : mesh.axes()) {
    text += axis.name + '=' + std::to_string(axis.size) + ' ';
  }
  return text + "ids " + sm::to_string(mesh.device_ids());
}

inline std::string describe(const sm::PartitionSpec& spec) {
  std::string text;
  for (const sm::PartitionSpec::Dim& dim : spec.dims) {
    for (const std::string& axis : dim.axes) text += axis + ' ';
    text += "| ";
  }
  for (const std::string& axis : spec.unreduced) text += "unreduced " + axis + ' ';
  return text + "reduction " + std::to_string(static_cast<int>(spec.reduction));
}

inline std::string describe(const sm::NamedSharding& sharding) {
  return describe(sharding.mesh) + ' ' + describe(sharding.spec);
}

inline std::string describe(const sm::ShardySharding& sharding) {
  return describe(sharding.mesh()) + ' ' + to_string(*to_hlo_sharding(sharding));
}

inline std::string describe(const sm::DeviceMesh& mesh) {
  std::string text = sm::to_string(mesh.shape) + " of " + sm::to_string(mesh.ranks);
  for (const std::string& name : mesh.dim_names) text += ' ' + name;
  return mesh.ranks.is_assumed() ? text + ", assumed" : text;
}

inline std::string describe(const std::vector<sm::ShardSpec>& shards) {
  std::string text;
  for (const sm::ShardSpec& shard : shards) {
    text += std::to_string(shard.device) + ' ' + to_string(*shard.placement) + ' ' +
            sm::to_string(shard.box) + ';';
  }
  return text;
}

// By its layout of one table.
inline std::string describe(const sm::EmbeddingSharding& sharding) {
  const sm::Result<sm::Layout> table = sm::make_layout(sharding, {12, 256});
  if (!table.ok()) return table.error().message();
  std::string text;
  for (const sm::Shard& shard : table->shards()) {
    text += std::to_string(shard.device) + ' ' + to_string(shard.placement) + ' ' +
            to_string(shard.box) + ';';
  }
  return text;
}

template <class Printable>
std::string describe(const Printable& value) {
  return sm::to_string(value);
}

template <class T>
sm::Result<std::string> in_words(const sm::Result<T>& parsed) {
  if (!parsed.ok()) return parsed.error();
  return describe(*parsed);
}

// The parsers are named as in pasted_text.tsv.
inline sm::Result<std::string> of(const std::string& parser, const std::string& text) {
  if (parser == "hlo") return in_words(sm::parse_hlo_sharding(text));
  if (parser == "shape") return in_words(sm::parse_xla_shape(text));
  if (parser == "mesh") return in_words(sm::parse_mesh(text));
  if (parser == "spec") return in_words(sm::parse_partition_spec(text));
  if (parser == "named") return in_words(sm::parse_named_sharding(text));
  if (parser == "shardy") return in_words(sm::parse_shardy_sharding(text));
  if (parser == "dtensor") return in_words(sm::parse_dtensor_placements(text));
  if (parser == "device_mesh") return in_words(sm::parse_device_mesh(text));
  if (parser == "placement") return in_words(sm::parse_placement(text));
  if (parser == "shards") return in_words(sm::parse_shard_metadata(text));
  if (parser == "embedding") return in_words(sm::parse_embedding_sharding(text, {4, 2}));
  throw std::runtime_error("unknown parser " + parser);
}

// The first text with one more line end that is read, but not as `text` is.
inline std::optional<std::string> find_misread_break(const std::string& parser,
                                                     const std::string& text) {
  const sm::Result<std::string> whole = of(parser, text);
  for (std::size_t at = 0; at <= text.size(); ++at) {
    for (const char* line_end : {"\n", "\r\n"}) {
      std::string broken = std::string(text).insert(at, line_end);
      const sm::Result<std::string> read = of(parser, broken);
      if (read.ok() && !(whole.ok() && *read == *whole)) return broken;
    }
  }
  return std::nullopt;
}

}  // namespace meaning
