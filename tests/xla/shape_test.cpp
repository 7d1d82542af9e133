// SPDX-License-Identifier: Apache-2.0
// parse_xla_shape, its printing, and Tenstorrent's tiles.

#include <optional>
#include <string>
#include <unordered_set>
#include <vector>

#include "shardmath/detail/support/text.hpp"
#include "shardmath/xla.hpp"
#include "support/test.hpp"

namespace {

using MemoryTiles = std::vector<std::vector<std::int64_t>>;

sm::XlaShape xla_shape(std::string_view text) { return sm::parse_xla_shape(text).value(); }

TEST_CASE("a shape's text gives what a plan takes") {
  const sm::XlaShape shape = xla_shape("bf16[512,<=250]{0,1:T(8,128)(2,1)L(4096)S(1)}");
  CHECK(shape.dims == sm::Dims{512, 250});
  CHECK(shape.element == sm::Element::bytes(2));
  CHECK(shape.dtype == sm::DType::kBF16);
  CHECK(shape.format.minor_to_major == std::vector<std::int64_t>{0, 1});
  CHECK(shape.format.tiles == MemoryTiles{{8, 128}, {2, 1}});
  CHECK(shape.format.tail_multiple == 4096);
  CHECK(shape.dynamic_dims == std::vector<std::int64_t>{1});
  CHECK(shape.memory_space == 1);
  CHECK(xla_shape("f32[3,5]").format == sm::BufferFormat{});
}

TEST_CASE("the type and E(n) decide the element") {
  struct Case {
    const char* text;
    std::int64_t element_bits;
    bool one_element_per_byte;
    std::optional<sm::DType> dtype;
  };
  const Case cases[] = {
      {"s4[2]", 4, true, sm::DType::kS4},
      {"s4[2]{0:E(4)}", 4, false, sm::DType::kS4},
      {"s4[2]{0:E(8)}", 4, true, sm::DType::kS4},
      {"s4[2]{0:E(32)}", 32, false, {}},
      {"u2[2]{0:E(4)}", 4, false, {}},
      {"u1[2]", 1, true, {}},
      {"pred[2]", 8, false, sm::DType::kBool},
      {"pred[2]{0:E(1)}", 1, false, {}},
      {"pred[2]{0:E(32)}", 32, false, {}},
      {"f4e2m1fn[2]", 4, true, {}},
      {"f6e3m2fn[2]", 8, false, {}},
      {"f8e4m3fn[2]", 8, false, sm::DType::kF8E4M3FN},
      {"f8e4m3b11fnuz[2]", 8, false, {}},
      {"c128[2]", 128, false, {}},
  };
  for (const Case& expected : cases) {
    INFO(expected.text);
    const sm::XlaShape shape = xla_shape(expected.text);
    CHECK(shape.element == sm::Element::bits(expected.element_bits));
    CHECK(shape.format.one_element_per_byte == expected.one_element_per_byte);
    CHECK(shape.dtype == expected.dtype);
    CHECK(xla_shape(to_string(shape)) == shape);
  }
  for (int number = 0; number <= static_cast<int>(sm::DType::kBool); ++number) {
    const auto dtype = static_cast<sm::DType>(number);
    CHECK(xla_shape(to_string(dtype) + std::string("[]")).dtype == dtype);
  }
}

TEST_CASE("a shape prints as XLA wrote it") {
  std::unordered_set<sm::XlaShape> distinct;
  for (const std::string text :
       {"f32[]", "f32[]{:T(4)}", "f32[3,5]", "f32[3,5]{1,0}", "f32[0,<=5]{0,1}", "s32[3,5]{1,0}",
        "u2[8,2,11]{2,1,0:T(2,4)(1,2)L(16)E(2)S(1)}", "pred[3,5]{1,0:T(2,4)E(32)}",
        "f32[4,8]{1,0:T(2,4)(2,1,1)}", "bf16[1030]{0:T(1024)(128)(2,1)}"}) {
    CHECK(to_string(xla_shape(text)) == text);
    CHECK(distinct.insert(xla_shape(text)).second);
    CHECK(distinct.count(xla_shape(text)) == 1);
  }
  sm::XlaShape edited = xla_shape("f32[3,5]");
  edited.format.tiles = {{2, 2}};
  CHECK(to_string(edited) == "f32[3,5]{1,0:T(2,2)}");
}

TEST_CASE("pasted text, and properties that move nothing, read as the plain shape") {
  for (const char* text :
       {" f32 [ 3 , 5 ] { 1 , 0 }\r\n", "\"f32[3,5]{1,0}\"", "'f32[3,5]{1,0}'", "`f32[3,5]{1,0}`\n",
        "\342\200\234f32[3,\302\2405]{1,0}\342\200\235", "f32[3,\n/*index=1*/5]{1,0:}",
        "f32[3,5]{1,0:T()}", "f32[3,5]{1,0:L(8)}", "f32[3,5]{1,0:E(32)}",
        "f32[3,5]{1,0:D(D,C+~)#(u32)*(s64)E(0)S(0)M(0)}"}) {
    INFO(text);
    CHECK(xla_shape(text) == xla_shape("f32[3,5]{1,0}"));
  }
}

TEST_CASE("a shape is found in what it was printed with") {
  const std::string shape = "bf16[512,250]{1,0:T(8,128)(2,1)}";
  for (const std::string& text :
       {shape + ",", '"' + shape + "\",\n", "shape=" + shape, "Shape(" + shape + ")",
        "  1. Size: 256.0K\r\n     Shape: " + shape + "\r\n     Unpadded size: 250.0K\r\n",
        "%Arg_0.1 = " + shape + " parameter(0), sharding={devices=[2,1]<=[2]}",
        sm::detail::concat("ROOT %n = ", shape, " negate(", shape, " %x)")}) {
    INFO(text);
    CHECK(to_string(xla_shape(text)) == shape);
  }
}

TEST_CASE("a shape that cannot be honoured is refused with its cause") {
  using Code = sm::ErrorCode;
  struct Case {
    std::string text;
    Code code;
    const char* quote;
  };
  std::string many_tiles = "f32[4]{0:T";
  for (int i = 0; i < 100; ++i) many_tiles += "(1)";
  const Case cases[] = {
      {"", Code::kParse, "the end of the text"},
      {"float32[3]", Code::kParse, "found 'float32'"},
      {"f32[3,-5]", Code::kParse, "position 6: expected a dim's size, found '-5'"},
      {"f32[3 5]", Code::kParse, "',' or ']'"},
      {"f32[3,5]{1 0}", Code::kParse, "',', ':' or '}'"},
      {"f32[3]{0} add", Code::kParse, "found 'add'"},
      {"f32[3]{0:S(1)T(2)}", Code::kParse, "in the order"},
      {"f32[3]{0:T(2}", Code::kParse, "',' or ')'"},
      {"f32[3]{0:D(X)}", Code::kParse, "level type"},
      {"f32[3]{0:#(int)}", Code::kParse, "index type"},
      {"f32[99999999999999999999]", Code::kParse, "below 2^63"},
      {"(f32[3], s32[])", Code::kUnsupported, "tuple"},
      {"%t = (f32[3], f32[3]) tuple(%a, %b)", Code::kUnsupported, "tuple"},
      {"(token[], f32[3])", Code::kUnsupported, "tuple"},
      {"((), f32[3])", Code::kUnsupported, "tuple"},
      {"%c = f32[3]{0} convert(s8[3]{0} %x)", Code::kParse, "ambiguous"},
      {"shape=f32[3,5]:T(2,2)", Code::kParse, "the end of the shape"},
      {"shape=f32[3,5]{1,0:T(2,0)}", Code::kInvalidArgument, "[2,0]"},
      {"token[]", Code::kUnsupported, "token"},
      {"f32[?]", Code::kUnsupported, "'?'"},
      {"f32[3,5]{1,0:T(*,2)}", Code::kUnsupported, "position 15: '*'"},
      {"f32[8]{0:T(2)S(1)SC(0:4)}", Code::kUnsupported, "SC(..)"},
      {"f32[8]{0:P(s32[8]{0})}", Code::kUnsupported, "P(..)"},
      {"f32[<=8]{0:M(1024)}", Code::kUnsupported, "M(1024)"},
      {"f32[8]{0:T()L(16)}", Code::kUnsupported, "T()"},
      {"f6e2m3fn[8]{0:E(6)}", Code::kUnsupported, "E(6)"},
      {"f32[3,4]{1,0:T(3,4)(2,1)}", Code::kUnsupported, "2 does not divide the 3"},
      {"f32[4,12]{1,0:T(2,4)(2,1,1)}", Code::kUnsupported, "2 does not divide the 3"},
      {"f32[3,5]{1,0:T(2,0)}", Code::kInvalidArgument, "[2,0]"},
      {"f32[3,5]{1,0:L(0)}", Code::kInvalidArgument, "L(n)"},
      {"f32[3,5]{1,1}", Code::kInvalidArgument, "{1,1}"},
      {"f32[3,5]{0,64}", Code::kInvalidArgument, "{0,64}"},
      {"f32[3,5]{:T(2)}", Code::kInvalidArgument, "each of the 2 dims"},
      {"f32[3]{0:E(16)}", Code::kInvalidArgument, "E(16) is too narrow for f32"},
      {"f32[1,1,1,1,1,1,1,1,1,1,1,1,1,1,1,1,1]", Code::kLimitExceeded, "16"},
      {many_tiles + '}', Code::kLimitExceeded, "32"},
      {"s8[4294967296,4294967296]", Code::kLimitExceeded, "2^62 elements"},
      {"f32[2147483648,2147483648]", Code::kLimitExceeded, "2^62 bytes"},
      {"s8[4294967296,1]{1,0:T(4294967296)}", Code::kLimitExceeded, "pads the shape"},
      {"s8[3]{0:T(1)L(9223372036854775807)}", Code::kLimitExceeded, "pads the shape"},
  };
  for (const Case& bad : cases) {
    INFO(bad.text);
    test::must_fail(sm::parse_xla_shape(bad.text), bad.code, {"position ", bad.quote});
  }
}

TEST_CASE("Tenstorrent's tiles are those that were checked against ttnn") {
  CHECK(sm::tenstorrent_tiles().value() == MemoryTiles{{32, 32}, {16, 16}});
  CHECK(sm::tenstorrent_tiles(32, 16).value() == MemoryTiles{{32, 16}, {16, 16}});
  CHECK(sm::tenstorrent_tiles(4, 32).value() == MemoryTiles{{4, 32}, {4, 16}});
  CHECK(sm::tenstorrent_tiles(16, 32, true).value() ==
        xla_shape("f32[16,32]{1,0:T(16,32)(16,1)(16,16,1)}").format.tiles);
  test::must_fail(sm::tenstorrent_tiles(0, 32), sm::ErrorCode::kInvalidArgument, {"0x32"});
  test::must_fail(sm::tenstorrent_tiles(3, 32), sm::ErrorCode::kInvalidArgument, {"3x32"});
  test::must_fail(sm::tenstorrent_tiles(32, 8), sm::ErrorCode::kInvalidArgument, {"32x8"});
  test::must_fail(sm::tenstorrent_tiles(8, 32, true), sm::ErrorCode::kUnsupported, {"8x32"});
}

}  // namespace
