// SPDX-License-Identifier: Apache-2.0
// Loads one tensor-parallel rank's share of a safetensors checkpoint into bf16 parameters.

#include <charconv>
#include <chrono>
#include <cstddef>
#include <cstdint>
#include <cstdio>
#include <exception>
#include <optional>
#include <string>
#include <vector>

#include "load.hpp"
#include "save.hpp"

namespace {

constexpr const char* kUsage =
    "Usage: load_share FILE RANK WORLD_SIZE HEAD_SIZE [--pread] [--save SHARE_FILE]\n"
    "RANK is below WORLD_SIZE, and both sizes are from 1 to 65536.\n";

struct Arguments {
  std::string path;
  loader::Parallelism parallel;
  loader::Reading reading = loader::Reading::kMapped;
  std::optional<std::string> save_path;
};

// -1 unless it is a number up to 65536.
std::int64_t small_number(const std::string& word) {
  std::int64_t number = -1;
  const char* const end = word.data() + word.size();
  return std::from_chars(word.data(), end, number).ptr == end && number <= 65536 ? number : -1;
}

std::optional<Arguments> parse_arguments(const std::vector<std::string>& words) {
  if (words.size() < 4) return std::nullopt;
  Arguments arguments;
  arguments.path = words[0];
  arguments.parallel = {small_number(words[1]), small_number(words[2]), small_number(words[3])};
  const auto [rank, world_size, head_size] = arguments.parallel;
  if (rank < 0 || rank >= world_size || head_size < 1) return std::nullopt;
  for (std::size_t i = 4; i < words.size(); ++i) {
    if (words[i] == "--pread") {
      arguments.reading = loader::Reading::kPread;
    } else if (words[i] == "--save" && i + 1 < words.size()) {
      arguments.save_path = words[++i];
    } else {
      return std::nullopt;
    }
  }
  return arguments;
}

}  // namespace

int main(int argc, char** argv) {
  const std::optional<Arguments> arguments = parse_arguments({argv + 1, argv + argc});
  if (!arguments) {
    std::fputs(kUsage, stderr);
    return 2;
  }
  try {
    if (arguments->save_path) loader::check_is_another_file(*arguments->save_path, arguments->path);
    const auto start = std::chrono::steady_clock::now();
    const loader::Share share =
        loader::load_share(arguments->path, arguments->parallel, arguments->reading);
    const std::chrono::duration<double> time = std::chrono::steady_clock::now() - start;
    std::printf("%zu parameters, %zu bytes, in %.6f s\n", share.parameters.size(),
                share.memory.size(), time.count());
    if (arguments->save_path) loader::save_share(share, *arguments->save_path);
  } catch (const std::exception& error) {
    std::fprintf(stderr, "%s: %s\n", arguments->path.c_str(), error.what());
    return 1;
  }
  return 0;
}
