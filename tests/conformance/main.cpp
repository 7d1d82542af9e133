// SPDX-License-Identifier: Apache-2.0
// Checks shardmath against the answers recorded from the real systems: every .tsv file in
// SHARDMATH_CORPUS_DIR, or else in this folder. Exits with 1 on any mismatch.

#include <algorithm>
#include <cstdlib>
#include <exception>
#include <filesystem>
#include <iostream>
#include <string>
#include <system_error>
#include <vector>

#include "checkers.hpp"

namespace conformance {
namespace {

namespace fs = std::filesystem;

struct Tally {
  int passed = 0;
  int failed = 0;

  void fail(const std::string& where, const std::string& why) {
    std::cout << "FAIL " << where << ": " << why << '\n';
    ++failed;
  }
};

std::vector<fs::path> recorded_files(const fs::path& folder) {
  std::vector<fs::path> files;
  std::error_code unreadable;
  for (const fs::directory_entry& entry : fs::directory_iterator(folder, unreadable)) {
    if (entry.path().extension() == ".tsv") files.push_back(entry.path());
  }
  std::sort(files.begin(), files.end());
  return files;
}

void check_rows(const fs::path& path, const Checker& checker, Tally& tally) {
  const std::vector<NumberedRow> rows = read_rows(path);
  if (rows.empty()) return tally.fail(path.string(), "no rows could be read");
  const int passed_before = tally.passed;
  for (const NumberedRow& row : rows) {
    try {
      require_equal("number of columns", std::to_string(row.columns.size()),
                    std::to_string(checker.column_count));
      checker.check(row.columns);
      ++tally.passed;
    } catch (const std::exception& mismatch) {
      tally.fail(path.string() + ':' + std::to_string(row.line), mismatch.what());
    }
  }
  std::cout << checker.file_name << ": " << tally.passed - passed_before << " of " << rows.size()
            << " rows match\n";
}

void check_file(const fs::path& path, Tally& tally) {
  if (path.filename() == "known_faults.tsv") {
    std::cout << "known_faults.tsv: skipped; it is prose, and the unit tests cover its cases\n";
    return;
  }
  for (const Checker& checker : kCheckers) {
    if (path.filename() == checker.file_name) return check_rows(path, checker, tally);
  }
  tally.fail(path.string(), "no checker knows a file of this name");
}

int check_folder(const fs::path& folder) {
  Tally tally;
  for (const fs::path& path : recorded_files(folder)) check_file(path, tally);
  if (tally.passed + tally.failed == 0) {
    tally.fail(folder.string(), "the folder is missing or holds no recorded rows");
  }
  std::cout << tally.passed << " passed, " << tally.failed << " failed\n";
  return tally.failed == 0 ? EXIT_SUCCESS : EXIT_FAILURE;
}

}  // namespace
}  // namespace conformance

int main() {
  const char* folder = std::getenv("SHARDMATH_CORPUS_DIR");
  return conformance::check_folder(folder != nullptr ? folder : SHARDMATH_DEFAULT_CORPUS_DIR);
}
