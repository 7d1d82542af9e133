// SPDX-License-Identifier: Apache-2.0
#include "xla/support.hpp"

namespace xla_test {
namespace {

std::string bytes_of_hex(std::string_view hex) {
  std::string bytes;
  for (std::size_t i = 0; i < hex.size(); i += 2) {
    bytes += static_cast<char>(std::stoi(std::string(hex.substr(i, 2)), nullptr, 16));
  }
  return bytes;
}

TEST_CASE("the named form reads as the tile grid that XLA converts it to") {
  // From jaxlib 0.12.1: the text, its bytes, and v3_to_v2_sharding().
  const char* const rows[][3] = {
      {"{mesh['a'=2,'b'=4], [{'a'}, {'b':(2)2, ?}]}",
       "7222120e0a050a016110020a050a016210041a040a0010011a0a0a080801120408021002",
       "{devices=[2,2,2]<=[2,2,2]T(0,2,1) last_tile_dim_replicate}"},
      {"{mesh['a'=2,'b'=2], device_ids=(3,1,2,0), [{'a'}]}",
       "721c12140a050a016110020a050a016210021204030102001a040a001001",
       "{devices=[2,2]1,3,0,2 last_tile_dim_replicate}"},
      {"{mesh['a'=2,'b'=3], device_ids=([2,3]T(1,0)), [{'a'}, {'b'}]}",
       "722812180a050a016110020a050a016210031a080a020203120201001a040a0010011a060a0208011001",
       "{devices=[2,3]<=[2,3]T(1,0)}"},
      {"{mesh['a'=2,'b'=2], [{'a'}], replicated={'b'}}",
       "721a120e0a050a016110020a050a016210021a040a00100122020801",
       "{devices=[2,2]<=[4] last_tile_dim_replicate}"},
      {"{mesh['a'=2,'b'=2,'c'=2,'d'=2], [{'b'}], unreduced={'a'}, manual={'d'}}",
       "722c121c0a050a016110020a050a016210020a050a016310020a050a016410021a060a02080110012a003a02080"
       "3",
       "{devices=[2,2,2,2]<=[2,2,2,2]T(1,3,0,2) last_tile_dims={manual, unreduced, replicated}}"},
      {"{mesh['a'=2,'b'=2], [{'a'}], unreduced=min{'b'}, metadata={op_name=\"x\"}}",
       "7221120e0a050a016110020a050a016210021a040a0010012a02080132031201784002",
       "{devices=[2,2]<=[4] last_tile_dims={unreduced} "
       "metadata={op_type=\"sdy::reduction_op\" op_name=\"MIN\"}}"},
      {"{mesh['a'=2,'b'=2], manual}", "7216120e0a050a016110020a050a016210023a003a020801",
       "{manual}"},
      {"{mesh['a'=2,'b'=2], unreduced=max}", "7218120e0a050a016110020a050a016210022a002a0208014001",
       "{unreduced metadata={op_type=\"sdy::reduction_op\" op_name=\"MAX\"}}"},
      {"{mesh['a'=2,'b'=2], [{?}, {}]}", "7216120e0a050a016110020a050a016210021a001a021001",
       "{replicated}"},
      {"{mesh['a'=1], [{'a'}]}", "720f12070a050a016110011a040a001001", "{replicated}"},
      {"{{mesh['a'=2], [{'a'}]}, {replicated}, {single_device[device_id=1]}}",
       "08022a11720f12070a050a016110021a040a0010012a002a0772051203120101",
       "{{devices=[2]<=[2]}, {replicated}, {maximal device=1}}"}};
  for (const auto& [text, hex, grid] : rows) {
    INFO(text);
    CHECK(hlo(text) == hlo(grid));
    CHECK(sm::parse_op_sharding(bytes_of_hex(hex)).value() == hlo(grid));
  }
  CHECK(hlo("{mesh['a'=2,'b'=3,'c'=1], unreduced{'a', 'b'}}") == hlo("{unreduced}"));
}

TEST_CASE("a bad named form is refused with a position") {
  const Code parse = Code::kParse;
  const Code invalid = Code::kInvalidArgument;
  check_refusals(
      sm::parse_hlo_sharding,
      {{"{mesh[a=2], [{a}]}", parse, "6: expected an axis name in quotes"},
       {"{mesh['a'=2]}", parse, "12: expected ','"},
       {"{mesh['a'=2], sharded}", parse, "14: expected '[', 'replicated',"},
       {"{mesh['a'=2], [{'a'}], shard_as 1}", parse, "23: expected 'metadata='"},
       {"{single_device[3]}", parse, "15: expected 'device_id='"},
       {"{mesh['a'=2], [{'b'}]}", invalid, "16: the mesh has no axis 'b'"},
       {"{mesh['a'=2,'a'=2], []}", invalid, "two mesh axes are named 'a'"},
       {"{mesh['a'=2], [{'a'}], manual={'a'}}", invalid, "'a' overlaps 'a'"},
       {"{mesh['a'=2], device_ids=(4,7), [{'a'}]}", invalid, "permutation of 0..1, but holds 4"},
       {"{mesh['a'=2], device_ids=([2,2]T(1,0)), []}", invalid, "iota dims [2,2]"},
       {"{mesh['a'=100000,'b'=100000], []}", Code::kLimitExceeded, "10000000000 shards"}});
}

TEST_CASE("the tuple that an older XLA kept in the named form is refused") {
  // Field 14 holds field 1, which holds the message of {mesh['a'=2], [{'a'}]}.
  must_fail(sm::parse_op_sharding(bytes_of_hex("72110a0f12070a050a016110021a040a001001")),
            Code::kUnsupported, {"field 1", "tuple"});
}

TEST_CASE("a device assignment turns positions into devices") {
  const sm::Layout by_position = hlo_layout("{devices=[2,2]<=[4] last_tile_dim_replicate}", {4}, 4);
  const sm::Layout assigned = by_position.with_device_assignment({7, 1, 2, 0}).value();
  CHECK(holdings(assigned) == "7/0 [0,2); 1/1 [0,2); 2/0 [2,4); 0/1 [2,4)");
  CHECK(assigned.shards()[0].placement == sm::Placement{7});

  const sm::Layout placed = assigned.with_placements({{0}, {0}, {1}, {1}}).value();
  CHECK(placed.shards()[0].device == 7);
  const sm::Layout again = placed.with_device_assignment({9, 8, 7, 6, 5, 4, 3, 2}).value();
  CHECK((again.shards()[0].device == 2 && again.shards()[0].placement.rank == 0));

  const Code invalid = Code::kInvalidArgument;
  must_fail(by_position.with_device_assignment({0, 1, 2}), invalid, {"position 3", "3 devices"});
  must_fail(by_position.with_device_assignment({0, 1, 2, 1}), invalid, {"device 1 twice"});
  must_fail(by_position.with_device_assignment({0, 1, 2, -4}), invalid, {"-4"});
}

}  // namespace
}  // namespace xla_test
