// SPDX-License-Identifier: Apache-2.0
#include "xla/support.hpp"

namespace xla_test {
namespace {

// A sharding on the mesh x=2, y=8.
std::string on_mesh(const std::string& rest) {
  return R"(#sdy.sharding<mesh<["x"=2, "y"=8]>, )" + rest + ">";
}

sm::ShardySharding shardy(std::string_view text) { return sm::parse_shardy_sharding(text).value(); }

std::string shardy_hlo(std::string_view text) {
  return to_string(to_hlo_sharding(shardy(text)).value());
}

TEST_CASE("a Shardy sharding finds its mesh among the declarations") {
  const char* const text = R"(
    sdy.mesh @other = <["x"=3]>
    sdy.mesh @mesh.1 = <["x"=2, "y"=4]> {stablehlo.mesh = {axes = [{name = "x", size = 2 : i64}]}}
    sdy.mesh @"a b" = <[]>;
    sdy.sharding = #sdy.sharding<@mesh.1, [{"y"}, {"x"}]>)";
  CHECK(shardy(text).mesh().device_count() == 8);
  CHECK(shardy_hlo(text) == "{devices=[4,2]<=[2,4]T(1,0)}");
  CHECK(shardy_hlo(R"(sdy.mesh @m = <["x"=2]> <@m, [{"x"}]>)") == "{devices=[2]<=[2]}");
}

TEST_CASE("a sub-axis takes the middle factor of its axis") {
  const auto middle = shardy(R"(#sdy.sharding<mesh<["y"=8]>, [{"y":(2)2}]>)");
  CHECK(holdings(make_layout(middle, {3}).value()) ==
        "0/0 [0,2); 1/1 [0,2); 2/0 [2,3); 3/1 [2,3); 4/2 [0,2); 5/3 [0,2); 6/2 [2,3); 7/3 [2,3)");
  const auto reversed = shardy(R"(#sdy.sharding<mesh<["y"=4]>, [{"y":(2)2, "y":(1)2}]>)");
  CHECK(holdings(make_layout(reversed, {4}).value()) ==
        "0/0 [0,1); 1/0 [2,3); 2/0 [1,2); 3/0 [3,4)");
}

TEST_CASE("open dims, priorities and replicated axes move no data") {
  CHECK(shardy_hlo(on_mesh(R"([{"x", ?}p1, {?}p0, {"y":(1)2}p12], replicated={"y":(2)4})")) ==
        shardy_hlo(on_mesh(R"([{"x"}, {}, {"y":(1)2}])")));
}

TEST_CASE("Shardy's unreduced axes hold partial sums") {
  const std::string text = on_mesh(R"([{"x"}], unreduced={"y":(4)2}, replicated={"y":(1)2})");
  CHECK(make_layout(shardy(text), {4}).value().values() == sm::ShardValues::kPartialSums);
  CHECK(shardy_hlo(text) ==
        "{devices=[2,2,4]<=[2,4,2]T(0,2,1) last_tile_dims={unreduced, replicated}}");
}

TEST_CASE("Shardy numbers replicas by device id") {
  const char* const text = R"(#sdy.sharding<mesh<["x"=2, "y"=2], device_ids=[3,1,2,0]>, [{"x"}]>)";
  CHECK(holdings(make_layout(shardy(text), {4}).value()) ==
        "0/0 [2,4); 1/0 [0,2); 2/1 [2,4); 3/1 [0,2)");
  CHECK(shardy_hlo(text) == "{devices=[2,2]1,3,0,2 last_tile_dim_replicate}");
}

TEST_CASE("a maximal mesh fits any rank, and other meshes only their own") {
  const char* const maximal = "#sdy.sharding<mesh<[], device_ids=[3]>, []>";
  CHECK(holdings(make_layout(shardy(maximal), {2, 5}).value()) == "3/0 [0,2)x[0,5)");
  CHECK(shardy_hlo(maximal) == "{maximal device=3}");
  CHECK(shardy_hlo("#sdy.sharding<mesh<[]>, [{}]>") == "{replicated}");
  must_fail(make_layout(shardy(on_mesh("[{}]")), {2, 5}), Code::kInvalidArgument,
            {"1 dims", "[2,5]"});
  must_fail(make_layout(shardy(on_mesh("[{}]")), {-2}), Code::kInvalidArgument, {"[-2]"});
}

TEST_CASE("what Shardy's verifier refuses is refused with a position") {
  const Code parse = Code::kParse;
  const Code invalid = Code::kInvalidArgument;
  check_refusals(
      sm::parse_shardy_sharding,
      {{"{replicated}", parse, "0: expected 'sdy.mesh' or '#sdy.sharding'"},
       {"#sdy.sharding<m, []>", parse, "14: expected '@' or 'mesh'"},
       {"#sdy.sharding<@m, []>", invalid, "14: no mesh is named 'm'"},
       {"sdy.mesh @m = <[]> sdy.mesh @m = <[]>", invalid, "28: two meshes are named 'm'"},
       {R"(<mesh<["x"=2], device_ids=[0, 2]>, []>)", invalid, "permutation of 0..1, but holds 2"},
       {"<mesh<[], device_ids=[0, 1]>, []>", invalid, "need 1 devices, but 2"},
       {"<mesh<[], device_ids=[0]>, [{}]>", parse, "a maximal mesh takes no dims"},
       {on_mesh("[{x}]"), parse, "38: expected an axis name in quotes"},
       {on_mesh(R"([{"z"}])"), invalid, "38: the mesh has no axis 'z'"},
       {on_mesh(R"([{"x"}, {"x"}])"), invalid, "45: 'x' overlaps 'x'"},
       {on_mesh(R"([{"y":(1)4}, {"y":(2)4}])"), invalid, "'y':(2)4 overlaps 'y':(1)4"},
       {on_mesh(R"([{"y":(1)2, "y":(2)2}])"), invalid, "must be written as one"},
       {on_mesh(R"([{"y":(1)8}])"), invalid, "(1)8 is no sub-axis"},
       {on_mesh(R"([{"y":(2)1}])"), invalid, "(2)1 is no sub-axis"},
       {on_mesh(R"([{"y":(0)2}])"), invalid, "(0)2 is no sub-axis"},
       {on_mesh(R"([{"y":(3)2}])"), invalid, "(3)2 is no sub-axis"},
       {R"(<mesh<["y"=6]>, [{"y":(1)2}, {"y":(3)2}]>)", invalid, "whole factors"},
       {on_mesh(R"([{?, "x"}])"), parse, "expected '}'"},
       {on_mesh("[{}p1]"), invalid, "takes no priority"},
       {on_mesh("[{?}p01]"), parse, "expected a priority such as 'p1', found 'p01'"},
       {on_mesh("[], replicated={}"), parse, "expected an axis name"},
       {on_mesh(R"([], replicated={"y", "x"})"), invalid, "'x' must come before 'y'"},
       {on_mesh(R"([], unreduced={"x"}, unreduced={"y"})"), parse, "each at most once"}});
}

TEST_CASE("oversized Shardy text is refused without recursion or a large allocation") {
  const Code limit = Code::kLimitExceeded;
  check_refusals(
      sm::parse_shardy_sharding,
      {{R"(<mesh<["x"=1000000000]>, []>)", limit, "1000000000 shards"},
       {"<mesh<[" + repeated(R"("x"=1,)", 100000), limit, "at most 64"},
       {on_mesh("[" + repeated("{},", 100000)), limit, "at most 16"},
       {"sdy.mesh @m = <[]>" + std::string(100000, '{'), Code::kParse, "a sharding such"}});
}

}  // namespace
}  // namespace xla_test
