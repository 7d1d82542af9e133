// SPDX-License-Identifier: Apache-2.0
// Compares the conversion kernels with the naive reference. Free of Catch2, so that a program built
// with -ffast-math can use it too.
#pragma once

#include <cstddef>
#include <cstdint>
#include <cstring>
#include <random>
#include <sstream>
#include <string>
#include <vector>

#include "shardmath/detail/plans/conversion_access.hpp"
#include "shardmath/options.hpp"
#include "shardmath/testing.hpp"

namespace convert_test {

namespace sm = shardmath;
using Values = std::vector<std::uint64_t>;

inline constexpr sm::ConversionOptions kAsInXla = {sm::Overflow::kNan};

struct Pair {
  sm::DType source;
  sm::DType target;
  sm::ConversionOptions options = {};

  sm::Conversion conversion() const { return {source, target, options}; }
  std::uint64_t reference(std::uint64_t bits) const {
    return sm::testing::reference_convert(source, target, bits, options);
  }
  std::string name() const {
    return std::string(to_string(source)) + " to " + to_string(target) +
           (options == kAsInXla ? " as in XLA" : "");
  }
};

inline std::vector<sm::DType> all_types() {
  std::vector<sm::DType> types;
  for (int type = 0; type <= static_cast<int>(sm::DType::kBool); ++type) {
    types.push_back(static_cast<sm::DType>(type));
  }
  return types;
}

// Those that have a converter, under each rule that bears on them.
inline std::vector<Pair> built_in_pairs() {
  std::vector<Pair> pairs = {{sm::DType::kBool, sm::DType::kBool}};
  for (const sm::DType source : all_types()) {
    for (const sm::DType target : all_types()) {
      if (source == target || !sm::testing::is_convertible(source, target)) continue;
      pairs.push_back({source, target});
      if (target == sm::DType::kF8E4M3FN) pairs.push_back({source, target, kAsInXla});
    }
  }
  return pairs;
}

// Not by is_supported, which spares these tests the compiling of the copy kernels.
inline std::vector<sm::InstructionSet> supported_sets() {
  std::vector<sm::InstructionSet> sets = {sm::InstructionSet::kPortable};
#if defined(SHARDMATH_DETAIL_X86_KERNELS)
  if (sm::detail::x86_features().has_avx2) sets.push_back(sm::InstructionSet::kAvx2);
#elif defined(__ARM_NEON)
  sets.push_back(sm::InstructionSet::kNeon);
#endif
  return sets;
}

// In a job, where an element under a byte has one to itself.
inline std::size_t size_bytes(sm::DType type) {
  return static_cast<std::size_t>(sm::element_of(type).bytes_for(1));
}

// Where the low `size` bytes of a std::uint64_t start.
inline std::size_t low_bytes_offset(std::size_t size) {
  const std::uint64_t one = 1;
  return *reinterpret_cast<const unsigned char*>(&one) == 1 ? 0 : sizeof one - size;
}

inline void write_value(std::byte* place, std::size_t size, std::uint64_t value) {
  std::memcpy(place, reinterpret_cast<const std::byte*>(&value) + low_bytes_offset(size), size);
}

inline std::uint64_t read_value(const std::byte* place, std::size_t size) {
  std::uint64_t value = 0;
  std::memcpy(reinterpret_cast<std::byte*>(&value) + low_bytes_offset(size), place, size);
  return value;
}

// Converts the inputs as one run.
inline Values convert_values(Pair pair, sm::InstructionSet set, const Values& inputs) {
  const std::size_t source_size = size_bytes(pair.source);
  const std::size_t target_size = size_bytes(pair.target);
  std::vector<std::byte> source(inputs.size() * source_size);
  std::vector<std::byte> target(inputs.size() * target_size, std::byte{0xa5});
  for (std::size_t i = 0; i < inputs.size(); ++i) {
    write_value(&source[i * source_size], source_size, inputs[i]);
  }
  const auto converter = *sm::detail::ConversionAccess::find_converter(pair.conversion(), set);
  const auto count = static_cast<std::int64_t>(inputs.size());
  converter.convert(converter.context.get(), {source.data(), target.data(), count, 1, 0, 0});
  Values results;
  for (std::size_t i = 0; i < inputs.size(); ++i) {
    results.push_back(read_value(&target[i * target_size], target_size));
  }
  return results;
}

// At each exponent near the range of a narrower float, and at the ends: the fractions at and beside
// a tie at every bit, under an even result, an odd one, and one that carries into the exponent.
inline void add_float_edges(int exponent_bits, int fraction_bits, Values& values) {
  const std::uint64_t last_field = (std::uint64_t{1} << exponent_bits) - 1;
  const std::uint64_t fraction_mask = (std::uint64_t{1} << fraction_bits) - 1;
  for (std::uint64_t field = 0; field <= last_field; ++field) {
    const int exponent = static_cast<int>(field) - static_cast<int>(last_field / 2);
    const bool is_edge = field < 2 || field + 2 > last_field ||
                         (exponent >= -152 && exponent <= -124) ||
                         (exponent >= -27 && exponent <= 17) || (exponent > 125 && exponent < 131);
    for (int bit = 0; bit <= (is_edge ? fraction_bits : 0); ++bit) {
      const std::uint64_t half = std::uint64_t{1} << bit;
      for (const std::uint64_t tie : {half, 3 * half, 0 - half}) {
        for (const std::uint64_t fraction : {tie - 1, tie, tie + 1}) {
          const std::uint64_t sign = values.size() % 2 << (exponent_bits + fraction_bits);
          values.push_back(sign | field << fraction_bits | (fraction & fraction_mask));
        }
      }
    }
  }
}

// Every input of up to 16 bits. Of a wider type, the edges and a seeded sample.
inline Values inputs_of(sm::DType type) {
  const std::size_t bits = 8 * size_bytes(type);
  Values values;
  if (bits <= 16) {
    for (std::uint64_t value = 0; value >> bits == 0; ++value) values.push_back(value);
    return values;
  }
  if (type == sm::DType::kF64) add_float_edges(11, 52, values);
  if (type == sm::DType::kF32) add_float_edges(8, 23, values);
  const std::uint64_t mask = UINT64_MAX >> (64 - bits);
  for (std::size_t bit = 0; bit < bits; ++bit) {
    const std::uint64_t power = std::uint64_t{1} << bit;
    for (const std::uint64_t value : {power - 1, power, power + 1, 0 - power, ~power}) {
      values.push_back(value & mask);
    }
  }
  if (type == sm::DType::kF64 || type == sm::DType::kF32) {
    // Each end of the range alone among zeros and ones, since a group of ordinary values may take
    // a faster way than one that holds any other.
    const std::uint64_t one = sm::testing::reference_convert(sm::DType::kBool, type, 1);
    const std::uint64_t sign = std::uint64_t{1} << (bits - 1);
    for (const std::uint64_t end : {0U, 0x400000U, 0x800000U, 0x7f7fffffU, 0x7f800000U}) {
      const std::uint64_t edge = sm::testing::reference_convert(sm::DType::kF32, type, end);
      for (const std::uint64_t step : {0U, 1U, 0xfffffffU, 0x10000000U, 0x20000000U}) {
        for (const std::uint64_t value : {edge - step, edge + step}) {
          for (int repeat = 0; repeat < 8; ++repeat)
            values.insert(values.end(), {0, sign, one, one});
          values.push_back(value & mask);
        }
      }
    }
  }
  std::mt19937_64 random(static_cast<std::uint64_t>(type));
  for (int sample = 0; sample < 10000; ++sample) values.push_back(random() & mask);
  return values;
}

// Empty if every result is right, and every NaN has the reference's sign.
inline std::string first_wrong_result(Pair pair, const Values& inputs, const Values& results) {
  const std::size_t sign_bit = 8 * size_bytes(pair.target) - 1;
  for (std::size_t i = 0; i < inputs.size(); ++i) {
    const auto expected = pair.reference(inputs[i]);
    if (results[i] == expected) continue;
    if (sm::testing::is_right_conversion(pair.source, pair.target, inputs[i], results[i],
                                         pair.options) &&
        results[i] >> sign_bit == expected >> sign_bit) {
      continue;
    }
    std::ostringstream text;
    text << std::hex << pair.name() << ": " << inputs[i] << " gave " << results[i] << ", not "
         << expected;
    return text.str();
  }
  return "";
}

// Empty if the portable kernels are right, and every other set gives the same bits, NaNs included.
inline std::string first_fault(Pair pair) {
  const Values inputs = inputs_of(pair.source);
  const Values portable = convert_values(pair, sm::InstructionSet::kPortable, inputs);
  for (const sm::InstructionSet set : supported_sets()) {
    const Values results = convert_values(pair, set, inputs);
    if (results == portable) continue;
    return pair.name() + " differs between portable and " + to_string(set) + ". " +
           first_wrong_result(pair, inputs, results);
  }
  return first_wrong_result(pair, inputs, portable);
}

}  // namespace convert_test
