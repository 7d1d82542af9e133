// SPDX-License-Identifier: Apache-2.0
// Reads the recorded files, and writes a Layout the way that they do.
#pragma once

#include <cstddef>
#include <cstdint>
#include <filesystem>
#include <fstream>
#include <stdexcept>
#include <string>
#include <string_view>
#include <vector>

#include "shardmath/layout.hpp"

namespace conformance {

using Row = std::vector<std::string>;

struct NumberedRow {
  std::size_t line;
  Row columns;
};

// Empty text gives no parts.
inline std::vector<std::string> split(std::string_view text, char separator) {
  std::vector<std::string> parts;
  if (!text.empty()) parts.emplace_back();
  for (const char c : text) {
    if (c == separator) {
      parts.emplace_back();
    } else {
      parts.back() += c;
    }
  }
  return parts;
}

inline std::int64_t to_integer(const std::string& text) {
  std::size_t used = 0;
  const std::int64_t value = std::stoll(text, &used);
  if (used != text.size()) throw std::invalid_argument("not an integer: " + text);
  return value;
}

// "3,4" gives {3, 4}.
inline std::vector<std::int64_t> to_integers(std::string_view text) {
  std::vector<std::int64_t> values;
  for (const std::string& part : split(text, ',')) values.push_back(to_integer(part));
  return values;
}

inline std::string join(shardmath::DimsView values) {
  std::string text;
  for (const std::int64_t value : values) text += (text.empty() ? "" : ",") + std::to_string(value);
  return text;
}

// Every line but comments and blank ones.
inline std::vector<NumberedRow> read_rows(const std::filesystem::path& path) {
  std::ifstream file(path);
  std::vector<NumberedRow> rows;
  std::string text;
  for (std::size_t line = 1; std::getline(file, text); ++line) {
    if (!text.empty() && text.back() == '\r') text.pop_back();
    if (!text.empty() && text[0] != '#') rows.push_back({line, split(text, '\t')});
  }
  return rows;
}

// ';'-joined device:replica:offsets:extents:buffer_shape, with * for an empty shard's offsets.
inline std::string shards_column(const shardmath::Layout& layout) {
  std::string text;
  for (const shardmath::Shard& shard : layout.shards()) {
    if (!text.empty()) text += ';';
    text += std::to_string(shard.device) + ':' + std::to_string(shard.replica) + ':' +
            (shard.box.empty() ? "*" : join(shard.box.offset)) + ':' + join(shard.box.extent) +
            ':' + join(shard.buffer_shape);
  }
  return text;
}

}  // namespace conformance
