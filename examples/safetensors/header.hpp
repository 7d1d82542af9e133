// SPDX-License-Identifier: Apache-2.0
// A safetensors file is an 8-byte length, a JSON header of that length, and then the tensors'
// bytes.
#pragma once

#include <cstddef>
#include <cstdint>
#include <map>
#include <nlohmann/json.hpp>
#include <set>
#include <shardmath/values.hpp>
#include <string>
#include <tuple>
#include <vector>

#include "errors.hpp"
#include "input_file.hpp"

namespace loader {

inline constexpr std::int64_t kLengthBytes = 8;
inline constexpr std::int64_t kMaxHeaderBytes = 100'000'000;
inline constexpr const char* kAdvice =
    ". It was probably damaged or edited: fetch it again, or write it with the safetensors package";

// Row-major and little-endian.
struct StoredTensor {
  std::string type;
  std::vector<std::int64_t> shape;
  std::int64_t offset_bytes = 0;  // from the start of the file
  std::int64_t size_bytes = 0;
};

using Header = std::map<std::string, StoredTensor>;

inline std::vector<std::int64_t> read_counts(const std::string& name, const nlohmann::json& entry,
                                             const char* field) {
  if (!entry.contains(field) || !entry[field].is_array()) refuse(name, " has no list ", field);
  std::vector<std::int64_t> counts;
  for (const nlohmann::json& count : entry[field]) {
    if (!count.is_number_unsigned() || count.get<std::uint64_t>() > INT64_MAX) {
      refuse(name, ": item ", counts.size(), " of ", field, " is not a count");
    }
    counts.push_back(count.get<std::int64_t>());
  }
  return counts;
}

inline StoredTensor read_entry(const std::string& name, const nlohmann::json& entry,
                               std::int64_t data_offset_bytes, std::int64_t data_bytes) {
  if (!entry.contains("dtype") || !entry["dtype"].is_string()) refuse(name, " has no dtype");
  const std::vector<std::int64_t> ends = read_counts(name, entry, "data_offsets");
  if (ends.size() != 2 || ends[0] > ends[1]) refuse(name, ": data_offsets is not a range");
  if (ends[1] > data_bytes) {
    refuse(name, " ends at byte ", ends[1], " of the data, but the file has only ", data_bytes);
  }
  return {entry["dtype"].get<std::string>(), read_counts(name, entry, "shape"),
          data_offset_bytes + ends[0], ends[1] - ends[0]};
}

// The parser would keep the last of two equal keys, where another reader may keep the first.
inline void check_no_key_repeats(const std::string& text) {
  using Event = nlohmann::json::parse_event_t;
  std::map<int, std::set<std::string>> keys_at_depth;
  const auto visit = [&](int depth, Event event, const nlohmann::json& key) {
    if (event == Event::object_start) keys_at_depth[depth + 1].clear();
    if (event == Event::key && !keys_at_depth[depth].insert(key.get<std::string>()).second) {
      refuse("its header has the key ", key, " twice, and either may be meant", kAdvice);
    }
    return false;  // so nothing is kept
  };
  std::ignore = nlohmann::json::parse(text, visit);
}

// The format gives each byte of the data to exactly one tensor.
inline void check_tensors_fill_data(const Header& header, std::int64_t data_offset_bytes,
                                    std::int64_t data_bytes) {
  std::set<std::tuple<std::int64_t, std::int64_t, std::string>> in_file_order;
  for (const auto& [name, tensor] : header) {
    in_file_order.emplace(tensor.offset_bytes - data_offset_bytes, tensor.size_bytes, name);
  }
  std::int64_t filled_bytes = 0;
  std::string previous;
  const auto check_no_hole_before = [&](std::int64_t offset_bytes) {
    if (offset_bytes == filled_bytes) return;
    refuse("bytes [", filled_bytes, ",", offset_bytes, ") of the data belong to no tensor",
           kAdvice);
  };
  for (const auto& [offset_bytes, size_bytes, name] : in_file_order) {
    if (offset_bytes < filled_bytes) {
      refuse(name, " starts at byte ", offset_bytes, " of the data, but ", previous,
             " overlaps it up to byte ", filled_bytes, kAdvice);
    }
    check_no_hole_before(offset_bytes);
    filled_bytes += size_bytes;
    previous = name;
  }
  check_no_hole_before(data_bytes);
}

// The tensors of the result lie end to end, and fill the file.
inline Header read_header(const InputFile& file) {
  const std::int64_t rest_bytes = file.size_bytes() - kLengthBytes;
  if (rest_bytes < 0) refuse("its ", file.size_bytes(), " bytes are too few for a header");
  unsigned char digits[kLengthBytes];
  file.read(0, {digits, kLengthBytes}).value();
  std::uint64_t length = 0;
  for (std::size_t i = kLengthBytes; i-- > 0;) length = length << 8 | digits[i];
  if (length > static_cast<std::uint64_t>(rest_bytes) || length > kMaxHeaderBytes) {
    refuse("it is not a safetensors file: it has ", file.size_bytes(),
           " bytes and claims a header of ", length);
  }

  std::string text(static_cast<std::size_t>(length), ' ');
  file.read(kLengthBytes, text).value();
  const nlohmann::json entries = nlohmann::json::parse(text, nullptr, /*allow_exceptions=*/false);
  if (!entries.is_object()) refuse("its header is not a JSON object");
  check_no_key_repeats(text);

  const auto header_bytes = static_cast<std::int64_t>(length);
  Header header;
  for (const auto& [name, entry] : entries.items()) {
    if (name == "__metadata__") continue;
    header[name] = read_entry(name, entry, kLengthBytes + header_bytes, rest_bytes - header_bytes);
  }
  check_tensors_fill_data(header, kLengthBytes + header_bytes, rest_bytes - header_bytes);
  return header;
}

inline sm::DType float_type_of(const StoredTensor& tensor) {
  if (tensor.type == "F64") return sm::DType::kF64;
  if (tensor.type == "F32") return sm::DType::kF32;
  if (tensor.type == "F16") return sm::DType::kF16;
  if (tensor.type == "BF16") return sm::DType::kBF16;
  refuse("its dtype is ", tensor.type, ", not F64, F32, F16 or BF16");
}

}  // namespace loader
