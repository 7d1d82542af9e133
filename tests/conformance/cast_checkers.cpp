// SPDX-License-Identifier: Apache-2.0
// casts.tsv: NumPy's and ml_dtypes' conversions, against the kernels and the naive reference. The
// file has XLA's rule for overflow in f8e4m3fn.

#include <cstddef>
#include <cstdint>
#include <sstream>
#include <stdexcept>
#include <string>
#include <vector>

#include "../convert/comparison.hpp"
#include "checkers.hpp"

namespace conformance {
namespace {

shardmath::DType dtype_named(const std::string& name) {
  for (const shardmath::DType type : convert_test::all_types()) {
    if (name == to_string(type)) return type;
  }
  throw std::runtime_error("no DType is named " + name);
}

// As the file writes them: in hex between spaces, with "nan" for any NaN.
std::string results_column(shardmath::DType type, const convert_test::Values& results) {
  std::ostringstream text;
  for (const std::uint64_t bits : results) {
    if (text.tellp() > 0) text << ' ';
    if (shardmath::testing::is_nan(type, bits)) {
      text << "nan";
    } else {
      text << std::hex << bits;
    }
  }
  return text.str();
}

}  // namespace

void check_cast(const Row& row) {
  const convert_test::Pair pair = {dtype_named(row[0]), dtype_named(row[1]),
                                   convert_test::kAsInXla};
  require(
      pair.source != pair.target && shardmath::testing::is_convertible(pair.source, pair.target),
      "no conversion from " + pair.name() + " is built in");
  convert_test::Values inputs;
  convert_test::Values reference;
  for (const std::string& text : split(row[2], ' ')) {
    inputs.push_back(std::stoull(text, nullptr, 16));
    reference.push_back(pair.reference(inputs.back()));
  }
  for (const shardmath::InstructionSet set : convert_test::supported_sets()) {
    require_equal(std::string("results with ") + to_string(set),
                  results_column(pair.target, convert_values(pair, set, inputs)), row[3]);
  }
  require_equal("the reference's results", results_column(pair.target, reference), row[3]);
}

}  // namespace conformance
