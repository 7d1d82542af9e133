// A safetensors file is an 8-byte length, a JSON header of that length, and then the tensors'
// bytes.
#pragma once

#include <cstddef>
#include <cstdint>
#include <map>
#include <nlohmann/json.hpp>
#include <shardmath/core/dtype.hpp>
#include <string>
#include <vector>

#include "errors.hpp"
#include "input_file.hpp"

namespace loader {

inline constexpr std::int64_t kLengthBytes = 8;
inline constexpr std::int64_t kMaxHeaderBytes = 100'000'000;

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

// Every tensor of the result lies within the file.
inline Header read_header(const InputFile& file) {
  const std::int64_t rest_bytes = file.size_bytes() - kLengthBytes;
  if (rest_bytes < 0) refuse("its ", file.size_bytes(), " bytes are too few for a header");
  unsigned char digits[kLengthBytes];
  value_of(file.read(0, {digits, kLengthBytes}));
  std::uint64_t length = 0;
  for (std::size_t i = kLengthBytes; i-- > 0;) length = length << 8 | digits[i];
  if (length > static_cast<std::uint64_t>(rest_bytes) || length > kMaxHeaderBytes) {
    refuse("it is not a safetensors file: it has ", file.size_bytes(),
           " bytes and claims a header of ", length);
  }

  std::string text(static_cast<std::size_t>(length), ' ');
  value_of(file.read(kLengthBytes, text));
  const nlohmann::json entries = nlohmann::json::parse(text, nullptr, /*allow_exceptions=*/false);
  if (!entries.is_object()) refuse("its header is not a JSON object");

  const auto header_bytes = static_cast<std::int64_t>(length);
  Header header;
  for (const auto& [name, entry] : entries.items()) {
    if (name == "__metadata__") continue;
    header[name] = read_entry(name, entry, kLengthBytes + header_bytes, rest_bytes - header_bytes);
  }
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
