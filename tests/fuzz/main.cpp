// SPDX-License-Identifier: Apache-2.0
// All the fuzz targets in one program, so that the headers are compiled once. With libFuzzer, it
// runs the target that SHARDMATH_FUZZ_TARGET names. Without, it replays every kept input.

#include <cstddef>
#include <cstdint>
#include <cstdio>
#include <cstdlib>
#include <exception>
#include <filesystem>
#include <fstream>
#include <string_view>
#include <vector>

namespace fuzz {

struct Target {
  const char* name;
  int (*run)(const std::uint8_t* data, std::size_t size);
};

}  // namespace fuzz

// Made by CMake: includes each *_fuzz.cpp, and lists them in fuzz::kTargets.
#include "fuzz_targets.inc"

#ifdef SHARDMATH_LIBFUZZER

extern "C" int LLVMFuzzerTestOneInput(const std::uint8_t* data, std::size_t size) {
  static const fuzz::Target chosen = [] {
    const char* const name = std::getenv("SHARDMATH_FUZZ_TARGET");
    for (const fuzz::Target& target : fuzz::kTargets) {
      if (name != nullptr && std::string_view(name) == target.name) return target;
    }
    std::fputs("Set SHARDMATH_FUZZ_TARGET to one of:\n", stderr);
    for (const fuzz::Target& target : fuzz::kTargets) std::fprintf(stderr, "  %s\n", target.name);
    std::_Exit(2);
  }();
  return chosen.run(data, size);
}

#else

// A target aborts on a fault, so the last line printed names the input.
int main() try {
  for (const fuzz::Target& target : fuzz::kTargets) {
    const auto folder = std::filesystem::path(SHARDMATH_FUZZ_CORPUS_DIR) / target.name;
    for (const auto& file : std::filesystem::directory_iterator(folder)) {
      std::fprintf(stderr, "%s\n", file.path().string().c_str());
      std::vector<char> input(static_cast<std::size_t>(file.file_size()));
      std::ifstream stream(file.path(), std::ios::binary);
      if (!stream.read(input.data(), static_cast<std::streamsize>(input.size()))) return 1;
      target.run(reinterpret_cast<const std::uint8_t*>(input.data()), input.size());
    }
  }
  return 0;
} catch (const std::exception& error) {
  std::fprintf(stderr, "%s\n", error.what());
  return 1;
}

#endif
