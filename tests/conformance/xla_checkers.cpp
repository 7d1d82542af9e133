// SPDX-License-Identifier: Apache-2.0
// HLO text, OpSharding bytes, JAX's meshes and Shardy.

#include <cstddef>
#include <cstdint>
#include <set>
#include <string>
#include <utility>
#include <vector>

#include "checkers.hpp"
#include "shardmath/xla.hpp"

namespace conformance {
namespace xla {

namespace sm = shardmath;

std::string from_hex(const std::string& hex) {
  require(hex.size() % 2 == 0 && hex.find_first_not_of("0123456789abcdef") == std::string::npos,
          "not hexadecimal bytes: " + hex);
  std::string bytes;
  for (std::size_t i = 0; i < hex.size(); i += 2) {
    bytes += static_cast<char>(std::stoi(hex.substr(i, 2), nullptr, 16));
  }
  return bytes;
}

bool contains(const std::string& text, const char* part) {
  return text.find(part) != std::string::npos;
}

void check_accepted_text(const Row& row) {
  const sm::Sharding sharding = sm::parse_hlo_sharding(row[0]).value();
  const std::string printed = sm::to_string(sharding);
  const std::string bytes = sm::to_op_sharding(sharding);
  const std::string recorded_bytes = from_hex(row[2]);

  // Both sides are read back, since XLA's printing is not always a fixed point.
  const sm::Sharding recorded = sm::parse_hlo_sharding(row[1]).value();
  require(sm::parse_hlo_sharding(printed).value() == recorded,
          "printed " + printed + ", which does not mean " + row[1]);
  require(sm::parse_op_sharding(bytes).value() == recorded,
          "the written bytes do not mean " + row[1]);
  require(sm::parse_op_sharding(recorded_bytes).value() == recorded,
          "the recorded bytes were not read as " + row[1]);

  // Whether reordered subgroups stay an iota is XLA's own affair, so only their meaning counts.
  if (contains(row[0], "last_tile_dims")) return;
  require_equal("printed text", printed, row[1]);
  require(contains(row[0], "metadata=") || bytes == recorded_bytes, "the written bytes differ");
}

// Whether `list`, which follows "devices=[", has one distinct, non-negative id for each tile. If
// so, `is_subset` is set where those are not 0..n-1.
bool is_sound_list(const std::string& list, bool& is_subset) {
  const std::size_t dims_end = list.find(']');
  std::int64_t tiles = 1;
  for (const std::int64_t dim : to_integers(list.substr(0, dims_end))) tiles *= dim;
  const std::size_t ids_end = list.find_first_not_of("0123456789,-", dims_end + 1);
  const std::vector<std::int64_t> ids =
      to_integers(list.substr(dims_end + 1, ids_end - dims_end - 1));
  if (ids.empty()) return true;  // an iota
  const std::set<std::int64_t> distinct(ids.begin(), ids.end());
  if (distinct.size() != ids.size() || *distinct.begin() < 0) return false;
  is_subset = is_subset || *distinct.rbegin() >= tiles;
  return static_cast<std::int64_t>(ids.size()) == tiles;
}

// Decides, with none of the parser's code, whether the oddity of a lax row is only that its ids are
// not 0..n-1.
bool names_some_devices(const std::string& spaced) {
  std::string text;
  for (const char c : spaced) text += c == ' ' ? "" : std::string(1, c);
  const std::string key = "devices=[";
  bool is_subset = false;
  for (std::size_t at = text.find(key); at != std::string::npos; at = text.find(key, at + 1)) {
    if (!is_sound_list(text.substr(at + key.size()), is_subset)) return false;
  }
  return is_subset && !contains(text, "maximaldevices=");
}

template <class T>
void require_refused(const sm::Result<T>& result) {
  require(!result.ok(), "accepted what must be refused");
  require(contains(result.error().message(), "position "),
          "no position in: " + result.error().message());
}

sm::NamedSharding named_sharding_of(const Row& row) {
  std::vector<sm::MeshAxis> axes;
  for (const std::string& axis : split(row[0], ',')) {
    const Row name_and_size = split(axis, '=');
    axes.push_back({name_and_size.at(0), to_integer(name_and_size.at(1))});
  }
  sm::NamedSharding sharding{sm::Mesh::make(axes, to_integers(row[1])).value(), {}};
  for (const std::string& dim : split(row[2], '|')) {
    sharding.spec.dims.emplace_back().axes = dim == "-" ? Row() : split(dim, ',');
  }
  return sharding;
}

std::string named_sharding_text(const Row& row) {
  std::string text = row[0] + ",device_ids=[" + row[1] + "] P(";
  for (const std::string& dim : split(row[2], '|')) text += dim == "-" ? "None," : "(" + dim + "),";
  return text + ")";
}

}  // namespace xla

void check_hlo(const Row& row) {
  const auto sharding = shardmath::parse_hlo_sharding(row[0]).value();
  const auto layout = make_layout(sharding, to_integers(row[1]), to_integer(row[2])).value();
  require_equal("shards", shards_column(layout), row[3]);
}

void check_hlo_text(const Row& row) {
  if (row[1] != "ERROR") return xla::check_accepted_text(row);
  require_equal("bytes of refused text", "-", row[2]);
  xla::require_refused(shardmath::parse_hlo_sharding(row[0]));
}

void check_hlo_text_lax(const Row& row) {
  if (xla::names_some_devices(row[0])) return xla::check_accepted_text(row);
  xla::require_refused(shardmath::parse_hlo_sharding(row[0]));
}

void check_named_form(const Row& row) {
  const auto from_text = shardmath::parse_hlo_sharding(row[0]).value();
  require(shardmath::parse_op_sharding(xla::from_hex(row[1])).value() == from_text,
          "the bytes do not mean what the text does");
  const auto layout = make_layout(from_text, to_integers(row[2]), to_integer(row[3])).value();
  std::string boxes;
  for (const shardmath::Shard& shard : layout.shards()) {
    boxes += (boxes.empty() ? "" : ";") + to_string(shard.box);
  }
  require_equal("boxes", boxes, row[4]);
}

void check_mesh(const Row& row) {
  const std::vector<std::int64_t> shape = to_integers(row[3]);
  const auto from_text = shardmath::parse_named_sharding(xla::named_sharding_text(row)).value();
  for (const shardmath::NamedSharding& sharding : {xla::named_sharding_of(row), from_text}) {
    require_equal("HLO text", to_string(to_hlo_sharding(sharding, shape.size()).value()), row[4]);
    require_equal("shards", shards_column(make_layout(sharding, shape).value()), row[5]);
  }
}

void check_shardy(const Row& row) {
  const std::vector<std::int64_t> shape = to_integers(row[2]);
  const auto sharding = shardmath::parse_shardy_sharding(row[0] + '\n' + row[1]).value();
  const auto layout = make_layout(sharding, shape).value();
  require_equal("shards", shards_column(layout), row[3]);

  const std::int64_t device_count = layout.shards().back().device + 1;
  const auto hlo = to_hlo_sharding(sharding).value();
  require_equal("shards of " + to_string(hlo),
                shards_column(make_layout(hlo, shape, device_count).value()), row[3]);
}

}  // namespace conformance
