// SPDX-License-Identifier: Apache-2.0
#include "shardmath/testing.hpp"
#include "xla/support.hpp"

namespace xla_test {
namespace {

// "08 03" gives two bytes.
std::string wire(const std::string& hex) {
  std::string bytes;
  for (std::size_t i = 0; i < hex.size(); i += 3) {
    bytes += static_cast<char>(std::stoi(hex.substr(i, 2), nullptr, 16));
  }
  return bytes;
}

sm::Result<sm::Sharding> parse_wire(const std::string& hex) {
  return sm::parse_op_sharding(wire(hex));
}

TEST_CASE("OpSharding bytes are written as XLA writes them, and read back") {
  const char* const pairs[][2] = {
      {"{replicated}", ""},
      {"{unknown}", "08 05"},
      {"{maximal device=300}", "08 01 22 02 ac 02"},
      {"{devices=[2]1,0}", "08 03 1a 01 02 22 02 01 00"},
      {"{devices=[2,4]<=[8] last_tile_dim_replicate}", "08 03 1a 02 02 04 30 01 4a 01 08 52 01 00"},
      {"{devices=[2,2]<=[4] last_tile_dims={manual}}",
       "08 03 1a 02 02 02 42 01 04 4a 01 04 52 01 00"},
      {"{replicated shard_like 2}", "58 01 60 02 68 01"},
      {"{{replicated}, {manual}}", "08 02 2a 00 2a 02 08 04"}};
  for (const auto& [text, hex] : pairs) {
    CHECK(to_op_sharding(hlo(text)) == wire(hex));
    CHECK(to_string(parse_wire(hex).value()) == text);
  }
}

TEST_CASE("OpSharding may be unpacked, in any order, and hold unknown fields") {
  const sm::Sharding expected = hlo("{devices=[3]2,0,1}");
  CHECK(parse_wire("20 02 22 01 00 18 03 20 01 08 03").value() == expected);
  // Metadata, then a varint, 8 bytes and 4 bytes in field 15.
  CHECK(parse_wire("3a 03 12 01 61 78 05 79 01 02 03 04 05 06 07 08 7d 01 02 03 04 "
                   "08 03 1a 01 03 22 03 02 00 01")
            .value() == expected);
  CHECK(parse_wire("08 03 1a 01 01 22 01 05").value() == sm::Sharding::replicated());
  CHECK(sm::parse_op_sharding({}).value() == sm::Sharding::replicated());
}

TEST_CASE("bad OpSharding bytes are refused with a position") {
  const Code parse = Code::kParse;
  const Code invalid = Code::kInvalidArgument;
  check_refusals(
      parse_wire,
      {{"08", parse, "0: expected a whole varint"},
       {"08 ff ff ff ff ff ff ff ff ff 02", parse, "at most 64 bits"},
       {"08 03 00", parse, "2: expected a field number"},
       {"0a 00", parse, "wire type 0 for field 1, found 2"},
       {"7b", parse, "wire type 0, 1, 2 or 5, found 3"},
       {"08 03 22 ff ff ff ff 0f", parse, "2: expected 4294967295 bytes in field 4, found 0"},
       {"08 07", invalid, "7 is not an OpSharding type"},
       {"08 03 1a 01 02 22 02 00 01 42 01 09", invalid, "9 is not an OpSharding type"},
       {"08 01", invalid, "needs one device, but 0"},
       {"08 01 20 ff ff ff ff ff ff ff ff ff 01", invalid, "device id -1"},
       {"08 03 1a 01 02 22 02 00 01 30 01 42 01 04", invalid, "both set"},
       {"08 03 1a 01 02 4a 01 02", invalid, "iota_transpose_perm []"},
       {"08 03 1a 01 02 22 02 00 01 4a 01 02 52 01 00", invalid, "both an iota and a list"},
       {"08 02 2a 02 08 02", invalid, "4: a tuple holds a tuple"},
       {"08 02 2a 04 2a 02 2a 00", invalid, "4: a tuple holds a tuple"},
       {repeated("18 01 ", 65), Code::kLimitExceeded, "128: field 3 may hold at most 64"}});
}

TEST_CASE("protobuf's text format is refused as text") {
  for (const std::string text : {"type: OTHER\ntile_assignment_dimensions: 2\n", "{replicated}"}) {
    must_fail(sm::parse_op_sharding(text), Code::kParse, {"text format", "SerializeAsString"});
  }
}

TEST_CASE("a max or a min survives text and bytes") {
  // What JAX 0.12.1 lowers P('x', unreduced={'y'}, unreduced_kind=max) to.
  const std::string bytes = wire("08 03 1a 02 02 02 3a 18 0a 11") + "sdy::reduction_op\x12\x03MAX" +
                            wire("42 01 06 4a 01 04 52 01 00");
  const sm::Sharding sum = hlo("{devices=[2,2]<=[4] last_tile_dims={unreduced}}");
  const sm::Sharding greatest = sm::parse_op_sharding(bytes).value();
  CHECK(greatest.reduction() == sm::Reduction::kMax);
  CHECK(greatest != sum);
  CHECK(to_op_sharding(greatest) == bytes);
  CHECK(hlo(to_string(greatest)) == greatest);
  CHECK(sum.with_reduction(sm::Reduction::kMax).value() == greatest);
  CHECK(hlo("{mesh['x'=2,'y'=2], [{'x'}], unreduced=max{'y'}}") == greatest);
  const auto named =
      sm::parse_named_sharding("x=2,y=2 P('x', unreduced={'y'}, unreduced_kind=max)");
  CHECK(to_hlo_sharding(named.value(), 1).value() == greatest);
  const auto shardy =
      sm::parse_shardy_sharding(R"(<mesh<["x"=2, "y"=2]>, [{"x"}], unreduced=max{"y"}>)");
  CHECK(to_hlo_sharding(shardy.value()).value() == greatest);

  const sm::Sharding least = sm::Sharding::unreduced().with_reduction(sm::Reduction::kMin).value();
  CHECK(to_string(least) == R"({unreduced metadata={op_type="sdy::reduction_op" op_name="MIN"}})");
  const sm::Sharding tuple = sm::Sharding::tuple({least, sum}).value();
  CHECK(sm::parse_op_sharding(to_op_sharding(tuple)).value() == tuple);
  CHECK(hlo(R"({unreduced metadata={op_type="reduce" op_name="MIN"}})") == hlo("{unreduced}"));
  CHECK(hlo("{manual}").with_reduction(sm::Reduction::kMin).value() == hlo("{manual}"));
  must_fail(tuple.with_reduction(sm::Reduction::kMin), Code::kInvalidArgument, {"tuple"});
}

TEST_CASE("bad bytes of the named form are refused with a position") {
  const Code invalid = Code::kInvalidArgument;
  const std::string mesh = "12 07 0a 05 0a 01 61 10 02 ";  // 'a'=2
  CHECK(parse_wire("72 00").value() == sm::Sharding::replicated());
  CHECK(parse_wire("72 0d 1a 02 0a 00 " + mesh).value() == hlo("{devices=[2]<=[2]}"));
  check_refusals(parse_wire,
                 {{"72 0f " + mesh + "1a 04 0a 02 08 01", invalid, "1 axes has no axis 1"},
                  {"72 0f " + mesh + "1a 02 0a 00 2a 00", invalid, "'a' overlaps 'a'"},
                  {"72 0d " + mesh + "2a 02 12 00", invalid, "(0)0 is no sub-axis"},
                  {"72 0b " + mesh + "40 03", invalid, "3 is not a reduction"},
                  {"72 04 12 02 0a 00", invalid, "[0] must be positive"},
                  {"72 22 " + repeated("1a 00 ", 17), Code::kLimitExceeded, "limit of 16"},
                  {"72 02 12 05", Code::kParse, "5 bytes in field 2"},
                  {"72 00 72 00", Code::kParse, "given twice"}});
}

TEST_CASE("a sharding survives its text and its bytes") {
  test::for_each_seed(300, [](std::uint64_t seed) {
    sm::testing::Choices choices(seed);
    const sm::Sharding sharding = sm::testing::random_hlo_sharding(choices, choices.index(4));
    INFO(choices.description());
    CHECK(hlo(to_string(sharding)) == sharding);
    CHECK(to_string(sm::parse_op_sharding(to_op_sharding(sharding)).value()) ==
          to_string(sharding));
  });
}

}  // namespace
}  // namespace xla_test
