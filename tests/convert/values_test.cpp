// SPDX-License-Identifier: Apache-2.0
// What each input converts to.

#include <cfenv>

#include "convert/comparison.hpp"
#include "convert/float_mode.hpp"
#include "support/test.hpp"

namespace convert_test {
namespace {

TEST_CASE("every pair matches the reference, with the same bits on every instruction set") {
  CHECK(built_in_pairs().size() == 6 * 5 + 10 * 9 + 2 * 16 + 1 + 6);
  for (const Pair pair : built_in_pairs()) {
    const std::string fault = first_fault(pair);
    INFO(fault);
    CHECK(fault.empty());
  }
}

TEST_CASE("neither traps, flush-to-zero nor the rounding mode change a result") {
  for (const Pair pair : built_in_pairs()) {
    if (pair.source > sm::DType::kF8E5M2 && pair.target > sm::DType::kF8E5M2) continue;
    const Values inputs = inputs_of(pair.source);
    const Values usual = convert_values(pair, sm::InstructionSet::kPortable, inputs);
    for (const sm::InstructionSet set : supported_sets()) {
      for (const int rounding : {FE_UPWARD, FE_DOWNWARD}) {
        INFO(pair.name() << " with " << to_string(set) << ", rounding mode " << rounding);
        const HostileFloatMode mode(rounding);
        CHECK((convert_values(pair, set, inputs) == usual));
      }
    }
  }
}

#ifdef __SSE2__
TEST_CASE("a conversion leaves the caller's traps on") {
  const Values signalling_nans(40, 0x7f800001);
  for (const sm::InstructionSet set : supported_sets()) {
    const HostileFloatMode mode(FE_UPWARD);
    const unsigned before = _mm_getcsr();
    convert_values({sm::DType::kF32, sm::DType::kF16}, set, signalling_nans);
    const unsigned after = _mm_getcsr();
    CHECK(after == before);
  }
}
#endif

TEST_CASE("the kernels and the reference give the answers that the rules name") {
  using sm::DType;
  struct Case {
    Pair pair;
    std::uint64_t input;
    std::uint64_t result;
  };
  const Case cases[] = {
      // 1 + 2^-8 + 2^-52 is a tie once it is an f32, and would then round down.
      {{DType::kF64, DType::kBF16}, 0x3ff0100000000001, 0x3f81},
      {{DType::kF32, DType::kF8E4M3FN, kAsInXla}, 0x43e80000, 0x7e},  // 464 gives 448
      {{DType::kF32, DType::kF8E4M3FN, kAsInXla}, 0x43e88000, 0x7f},  // 465 gives NaN
      {{DType::kF64, DType::kF8E4M3FN}, 0xffefffffffffffff, 0xfe},    // beyond every f32
      {{DType::kF16, DType::kF8E4M3FN}, 0x7c00, 0x7e},                // infinity gives 448
      {{DType::kF8E5M2, DType::kF8E4M3FN}, 0xfc, 0xfe},
      {{DType::kBF16, DType::kF8E4M3FN}, 0xff81, 0xff},   // a NaN stays one
      {{DType::kF32, DType::kF8E5M2}, 0x49742400, 0x7c},  // a million gives infinity
      {{DType::kBool, DType::kBool}, 2, 1},
      {{DType::kF64, DType::kBool}, 1, 1},
      {{DType::kF32, DType::kBool}, 0x80000000, 0},
      {{DType::kF16, DType::kBool}, 0x7e00, 1},
      {{DType::kU64, DType::kBool}, 0x100000000, 1},
      {{DType::kS4, DType::kBool}, 0xf0, 0},
      {{DType::kBool, DType::kF16}, 0x80, 0x3c00},
      {{DType::kBool, DType::kS4}, 2, 1},
      {{DType::kS4, DType::kU64}, 0x38, 0xfffffffffffffff8},
      {{DType::kU4, DType::kS8}, 0x38, 8},
      {{DType::kS32, DType::kS4}, 0xffffffff, 0x0f},
  };
  for (const auto& [pair, input, result] : cases) {
    INFO(pair.name());
    CHECK(pair.reference(input) == result);
    for (const sm::InstructionSet set : supported_sets()) {
      CHECK(convert_values(pair, set, {input})[0] == result);
    }
  }
}

// The row f8-overflow of known_faults.tsv.
TEST_CASE("block scales above 448 do not become NaN in f8e4m3fn") {
  // 448, 464, 465, 1000 and -1000.
  const Values scales = {0x43e00000, 0x43e80000, 0x43e88000, 0x447a0000, 0xc47a0000};
  for (const sm::InstructionSet set : supported_sets()) {
    CHECK(convert_values({sm::DType::kF32, sm::DType::kF8E4M3FN}, set, scales) ==
          Values{0x7e, 0x7e, 0x7e, 0x7e, 0xfe});
  }
}

TEST_CASE("the reference tells NaNs from infinities") {
  CHECK(sm::testing::is_nan(sm::DType::kF32, 0xff800001));
  CHECK_FALSE(sm::testing::is_nan(sm::DType::kF32, 0xff800000));
  CHECK(sm::testing::is_nan(sm::DType::kF8E4M3FN, 0x7f));
  CHECK_FALSE(sm::testing::is_nan(sm::DType::kF8E4M3FN, 0x7e));
  CHECK_FALSE(sm::testing::is_nan(sm::DType::kU32, 0xffffffff));
  CHECK(sm::testing::is_right_conversion(sm::DType::kF16, sm::DType::kBF16, 0x7e00, 0xffc1));
  CHECK_FALSE(sm::testing::is_right_conversion(sm::DType::kF16, sm::DType::kBF16, 0x7e00, 0x7f80));
}

}  // namespace
}  // namespace convert_test
