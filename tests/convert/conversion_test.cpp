// SPDX-License-Identifier: Apache-2.0
// DType and Conversion as values, the caller's converters, and what is refused.

#include <functional>
#include <memory>
#include <unordered_set>

#include "convert/comparison.hpp"
#include "shardmath/plans.hpp"
#include "support/test.hpp"

namespace convert_test {
namespace {

sm::Result<sm::detail::Converter> converter_of(const sm::Conversion& conversion) {
  return sm::detail::ConversionAccess::find_converter(conversion, sm::InstructionSet::kPortable);
}

void keep_first_bytes(sm::ConstBytes source, sm::Bytes target) {
  const std::size_t step = source.size() / target.size();
  for (std::size_t i = 0; i < target.size(); ++i) target.data()[i] = source.data()[i * step];
}

constexpr sm::Element kThreeBytes = sm::Element::bytes(3);
constexpr sm::Element kNibble = sm::Element::bits(4);

TEST_CASE("a DType has XLA's name and its size") {
  std::string listed;
  for (const sm::DType type : all_types()) {
    listed += to_string(type) + (':' + std::to_string(sm::element_of(type).bytes_for(8))) + ' ';
  }
  CHECK(listed ==
        "f64:64 f32:32 f16:16 bf16:16 f8e4m3fn:8 f8e5m2:8 s4:4 s8:8 s16:16 s32:32 s64:64 "
        "u4:4 u8:8 u16:16 u32:32 u64:64 pred:8 ");
  CHECK(sm::element_of(sm::DType::kS4) == kNibble);
  CHECK(to_string(static_cast<sm::DType>(99)) == std::string("unknown"));
}

TEST_CASE("conversions are values") {
  const sm::Conversion upload{sm::DType::kF32, sm::DType::kS4};
  CHECK(upload.source_element() == sm::Element::bytes(4));
  CHECK(upload.target_element() == kNibble);
  CHECK(upload.source_type() == sm::DType::kF32);
  CHECK(upload.target_type() == sm::DType::kS4);

  const auto custom = sm::Conversion::custom(sm::Element::bytes(4), kNibble, keep_first_bytes);
  const auto other = sm::Conversion::custom(sm::Element::bytes(4), kNibble, keep_first_bytes);
  CHECK(custom.target_element() == kNibble);
  CHECK_FALSE(custom.source_type().has_value());
  CHECK(custom != upload);

  const std::unordered_set<sm::Conversion> distinct = {
      upload, {sm::DType::kF32, sm::DType::kS4}, {sm::DType::kF32, sm::DType::kU4}, custom, custom,
      other};
  CHECK(distinct.size() == 4);
}

TEST_CASE("the rule for overflow is part of a conversion's value") {
  const sm::Conversion usual{sm::DType::kF32, sm::DType::kF8E4M3FN};
  const sm::Conversion as_in_xla{sm::DType::kF32, sm::DType::kF8E4M3FN, kAsInXla};
  CHECK(usual == sm::Conversion(sm::DType::kF32, sm::DType::kF8E4M3FN, {sm::Overflow::kSaturate}));
  CHECK(as_in_xla.options() == kAsInXla);
  CHECK(usual != as_in_xla);
  CHECK(std::hash<sm::Conversion>()(usual) != std::hash<sm::Conversion>()(as_in_xla));
}

TEST_CASE("equal types need no converter, unless they are bools") {
  for (const sm::DType type : all_types()) {
    const bool has_converter = converter_of({type, type}).value().convert != nullptr;
    CHECK(has_converter == (type == sm::DType::kBool));
  }
}

TEST_CASE("a custom converter gets whole runs, with elements under a byte one to a byte") {
  const auto converter =
      converter_of(sm::Conversion::custom(kThreeBytes, kNibble, keep_first_bytes)).value();
  const std::string source = "a..b..-c..d..";
  std::string target = "_____";
  converter.convert(converter.context.get(),
                    {sm::ConstBytes(source).data(), sm::Bytes(target).data(), 2, 2, 7, 3});
  CHECK(target == "ab_cd");
}

TEST_CASE("a converter may be move-only, and outlives its Conversion") {
  auto fill = [letter = std::make_unique<char>('x')](sm::ConstBytes, sm::Bytes target) {
    std::memset(target.data(), *letter, target.size());
  };
  const auto converter =
      converter_of(sm::Conversion::custom(kNibble, kThreeBytes, std::move(fill))).value();
  const std::byte source{};
  std::string target = "____";
  converter.convert(converter.context.get(), {&source, sm::Bytes(target).data(), 1, 1, 0, 0});
  CHECK(target == "xxx_");
}

TEST_CASE("a float and an integer are refused, pointing at custom conversions") {
  for (const sm::DType source : all_types()) {
    for (const sm::DType target : all_types()) {
      if (sm::testing::is_convertible(source, target)) continue;
      test::must_fail(converter_of({source, target}), sm::ErrorCode::kUnsupported,
                      {Pair{source, target}.name(), "Conversion::custom"});
    }
  }
}

TEST_CASE("bad enum values, bad elements and null converters are refused") {
  constexpr auto kInvalid = sm::ErrorCode::kInvalidArgument;
  const auto bad = static_cast<sm::DType>(17);
  test::must_fail(converter_of({bad, bad}), kInvalid, {"17", "DType"});
  test::must_fail(converter_of({sm::DType::kF32, static_cast<sm::DType>(-1)}), kInvalid, {"-1"});
  test::must_fail(converter_of({sm::DType::kF32, sm::DType::kF16, {static_cast<sm::Overflow>(2)}}),
                  kInvalid, {"2", "Overflow"});
  sm::CopyPlanOptions options;
  options.copy.instruction_set = static_cast<sm::InstructionSet>(9);
  test::must_fail(sm::plan_copy({1}, {sm::DType::kF32, sm::DType::kF16}, {}, {}, options), kInvalid,
                  {"9", "InstructionSet"});

  const auto nothing = [](sm::ConstBytes, sm::Bytes) {};
  test::must_fail(converter_of(sm::Conversion::custom(sm::Element::bits(3), kNibble, nothing)),
                  kInvalid, {"3 bits"});
  test::must_fail(converter_of(sm::Conversion::custom(kNibble, sm::Element::bytes(0), nothing)),
                  kInvalid, {"0 bytes"});

  using Signature = void(sm::ConstBytes, sm::Bytes);
  for (const sm::Conversion& null :
       {sm::Conversion::custom(kNibble, kNibble, nullptr),
        sm::Conversion::custom(kNibble, kNibble, static_cast<Signature*>(nullptr)),
        sm::Conversion::custom(kNibble, kNibble, std::function<Signature>())}) {
    test::must_fail(converter_of(null), kInvalid, {"null"});
  }
}

}  // namespace
}  // namespace convert_test
