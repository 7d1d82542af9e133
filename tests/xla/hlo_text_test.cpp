// SPDX-License-Identifier: Apache-2.0
#include <numeric>

#include "shardmath/detail/notations/xla/tuple_builder.hpp"
#include "xla/support.hpp"

namespace xla_test {
namespace {

TEST_CASE("HLO text reads the same however it was pasted") {
  const std::string clean = "{devices=[2,2]<=[2,2]T(1,0)}";
  const std::string pasted[] = {
      " \t" + clean + "\r\n",
      '"' + clean + '"',
      "' " + clean + " '\n",
      '`' + clean + '`',
      "\xE2\x80\x9C" + clean + "\xE2\x80\x9D",  // curly quotes
      "\xEF\xBB\xBF" + clean + "\xC2\xA0",      // a byte-order mark and a no-break space
      "sharding=" + clean + " // from a dump",
      "{ devices= [2, 02]\n <= [2 /* rows */, 2] // a note\n T (1,\xC2\xA0 0) }",
      R"({metadata={op_name="a}\"" source_line=-1 profile_type={1,2}} devices=[2,2]0,2,1,3})",
      R"({devices=[2,2]0,2,1,3 metadata={{op_type="a", source_file="b"}, {profile_type={}}}})"};
  for (const std::string& text : pasted) {
    INFO(text);
    CHECK(hlo(text) == hlo(clean));
  }
}

TEST_CASE("a tuple keeps its elements in order") {
  const sm::Sharding tuple = hlo("{{replicated}, {maximal device=1 shard_as 4}}");
  REQUIRE(tuple.elements().size() == 2);
  CHECK(tuple.elements()[0].kind() == Kind::kReplicated);
  CHECK(tuple.elements()[1].device_at(0) == 1);
  CHECK(tuple.elements()[1].group() == sm::ShardGroup{4, false});
  CHECK(hlo("{}").kind() == Kind::kTuple);
}

TEST_CASE("an error in HLO text gives the position and what was expected") {
  const Code parse = Code::kParse;
  const Code invalid = Code::kInvalidArgument;
  check_refusals(
      sm::parse_hlo_sharding,
      {{"", parse, "0: expected '{', found the end of the text"},
       {"  '{devices=[2;2]}'", parse, "14: expected ',' or ']', found ';'"},
       {"{replicated} x", parse, "13: expected the end of the text, found 'x'"},
       {"{replicatedd}", parse, "1: expected 'devices=', 'replicated',"},
       {"{devices=[2]<=[2] last}", parse, "18: expected '}', 'last_tile_dim_replicate',"},
       {"{devices=[2]}", parse, "12: expected a device id or '<='"},
       {"{devices=[1]0}", parse, "13: expected ',' and a second device id"},
       {"{devices=[2]0,-17}", parse, "14: expected a device id, found '-17'"},
       {"{devices=[2]0,9223372036854775808}", parse, "below 2^63, found '9223372036854775808'"},
       {"{devices=[4]<=[2,2]}", parse, "19: expected 'T'"},
       {"{devices=[2,2]<=[4] last_tile_dims={maximal}}", parse, "36: expected 'replicated',"},
       {"{maximal}", parse, "8: expected 'device='"},
       {"{manual device=1}", parse, "only a maximal sharding"},
       {"{manual last_tile_dim_replicate}", parse, "only a sharding with 'devices='"},
       {"{replicated manual}", parse, "12: 'manual' repeats or contradicts"},
       {"{{manual} {manual}}", parse, "10: expected ',' or '}'"},
       {"{manual metadata={foo=1}}", parse, "18: expected a metadata key"},
       {"{manual metadata={op_name=a}}", parse, "26: expected a string in quotes"},
       {"{manual metadata={op_name='a' op_name='b'}}", parse, "30: 'op_name=' is given twice"},
       {"{manual metadata={op_name=\"a\\", parse, "26: this quote is never closed"},
       {"{manual /* }", parse, "8: this comment is never closed"},
       {"\xFF\xFE{", parse, "UTF-16"},
       {"{\xE2\x80\x9Cmanual}", parse, "1: expected 'devices='"},
       {"{manual\x01}", parse, "the control character 1"},
       {"{devices=[2]1,1}", invalid, "device 1 is listed twice"},
       {"{{manual}, {devices=[2,2]<=[5]}}", invalid, "12: tile dims [2,2] need 4 devices, but 5"},
       {"{devices=[0]<=[0]}", invalid, "[0] must be positive"}});
}

TEST_CASE("oversized HLO text is refused without recursion or a large allocation") {
  const Code limit = Code::kLimitExceeded;
  check_refusals(sm::parse_hlo_sharding,
                 {{std::string(1000000, '{'), Code::kParse, "2: expected"},
                  {"{manual metadata=" + std::string(1000000, '{'), Code::kParse, "19: expected"},
                  {"{" + std::string(1000000, 'a'), Code::kParse, "aaa...'"},
                  {"{devices=[" + repeated("1,", 100000), limit, "at most 64 items"},
                  {"{devices=[4000000000,4000000000]<=[4]}", limit, "more than 2^62 devices"},
                  // Sorting these groups would take a list of every device.
                  {"{devices=[2,1500000003]<=[2,1500000003]T(1,0) last_tile_dim_replicate}", limit,
                   "3000000006 shards"}});
}

TEST_CASE("a tuple is limited in its length and in the ids that its iotas expand to") {
  sm::detail::TupleBuilder builder(0);
  builder.add(hlo("{devices=[2,3]<=[2,3]T(1,0) last_tile_dim_replicate}")).value();
  Integers ids(sm::kMaxShards / 64);
  std::iota(ids.begin(), ids.end(), 0);
  const sm::Sharding long_list = sm::Sharding::tiled({sm::kMaxShards / 64}, ids).value();
  for (int i = 0; i < 63; ++i) builder.add(long_list).value();
  must_fail(builder.add(long_list), Code::kLimitExceeded, {"4194304 device ids"});

  must_fail(
      sm::parse_op_sharding("\x08\x02" + repeated({"\x2a\x00", 2}, sm::kMaxTupleElements + 1)),
      Code::kLimitExceeded, {"position 524290", "at most 262144"});
}

}  // namespace
}  // namespace xla_test
