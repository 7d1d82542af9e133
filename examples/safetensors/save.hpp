// SPDX-License-Identifier: Apache-2.0
// Writes a share as a safetensors file of its own.
#pragma once

#include <sys/stat.h>

#include <cstdint>
#include <fstream>
#include <nlohmann/json.hpp>
#include <string>

#include "load.hpp"

namespace loader {

// A share is only a part of its checkpoint, in bf16, and so may not take its place. Files are
// compared, not paths: a link or another spelling names the same one.
inline void check_is_another_file(const std::string& save_path,
                                  const std::string& checkpoint_path) {
  struct stat saved = {};
  struct stat checkpoint = {};
  if (::stat(save_path.c_str(), &saved) != 0 || ::stat(checkpoint_path.c_str(), &checkpoint) != 0)
    return;
  if (saved.st_dev != checkpoint.st_dev || saved.st_ino != checkpoint.st_ino) return;
  refuse("--save ", save_path,
         " is this checkpoint itself, which the share would destroy: name another file");
}

inline void save_share(const Share& share, const std::string& path) {
  nlohmann::json entries = nlohmann::json::object();
  std::int64_t end_bytes = 0;
  for (const Parameter& parameter : share.parameters) {
    entries[parameter.name] = {{"dtype", "BF16"},
                               {"shape", parameter.shape},
                               {"data_offsets", {end_bytes, end_bytes + parameter.size_bytes}}};
    end_bytes += parameter.size_bytes;
  }
  std::string text = entries.dump();
  text.resize((text.size() + 7) / 8 * 8, ' ');

  std::ofstream file(path, std::ios::binary);
  const std::uint64_t length = text.size();
  for (int i = 0; i < kLengthBytes; ++i) file.put(static_cast<char>(length >> (8 * i)));
  file << text;
  for (const Parameter& parameter : share.parameters) {
    file.write(reinterpret_cast<const char*>(share.memory.data() + parameter.offset_bytes),
               static_cast<std::streamsize>(parameter.size_bytes));
  }
  file.close();
  if (!file) refuse("cannot write its share to ", path);
}

}  // namespace loader
