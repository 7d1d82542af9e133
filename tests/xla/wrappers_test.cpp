// SPDX-License-Identifier: Apache-2.0
// Shardings in the text that JAX 0.4.38 to 0.12.1 prints around them.

#include "xla/support.hpp"

namespace xla_test {
namespace {

TEST_CASE("an HLO sharding is found in what it was printed with") {
  for (const char* text :
       {R"(%p = f32[2,4]{1,0} parameter(0), sharding={devices=[2]1,0}, metadata={op_name="x"})",
        R"(%arg0: tensor<4xf32> {mhlo.sharding = "{devices=[2]1,0}"} loc("a//b"))",
        R"(mhlo.sharding = "{devices=[2]1,0 metadata={op_name=\22x\22}}")",
        R"({"sharding": "{devices=[2]1,0}"})", "b'{devices=[2]1,0}'", "'{devices=[2]1,0}',",
        "GSPMDSharding({devices=[2]1,0}, memory_kind=device)", "{devices=[2]1,0};",
        "a, sharding={devices=[2]1,0}\nb, sharding={devices=[2]1,0} // sharding={manual}"}) {
    INFO(text);
    CHECK(to_string(hlo(text)) == "{devices=[2]1,0}");
  }
}

TEST_CASE("text with several shardings, or with a part of one, is refused") {
  const Code parse = Code::kParse;
  check_refusals(
      sm::parse_hlo_sharding,
      {{"a, sharding={manual}\nb, sharding={replicated}", parse,
        "33: the text is ambiguous: here is another sharding than at position 12"},
       {R"(shardings = ["{manual}", "{replicated}"])", parse, "ambiguous"},
       {"sharding={devices=[2,2]<=[4]} last_tile_dim_replicate", parse, "30: expected the end"},
       {"devices=[2,2]<=[4] last_tile_dims={manual}", parse, "0: expected '{'"},
       {"{{replicatd}, {manual}}", parse, "found 'replicatd'"},
       {"{manual}, {replicated}", parse, "8: expected the end"},
       {"a, sharding={devices=[2]1,1}, b", Code::kInvalidArgument, "13: device 1 is listed twice"},
       {repeated(" ", 200000) + repeated("x{", 200000), parse, "expected '{'"}});
  check_refusals(sm::parse_partition_spec, {{"in_specs=(P('x'), P('y'))", parse, "ambiguous"}});
  check_refusals(sm::parse_mesh, {{"Mesh('x': 2), device_ids=[1,0]", parse, "expected the end"}});
  check_refusals(
      sm::parse_shardy_sharding,
      {{R"(sdy.mesh @m = <["x"=2]> out_shardings=[<@m, [{"x"}]>, <@m, [{}]>])", parse, "ambiguous"},
       {R"(sdy.mesh @m = <["x"=2]>)", parse, "a sharding such as"}});
}

TEST_CASE("a Shardy sharding is found in a module's text") {
  for (const char* text :
       {R"(module @jit_f attributes {mhlo.num_partitions = 2 : i32} {
             sdy.mesh @mesh = <["x"=2]> {stablehlo.mesh = {axes = [{name = "x", size = 2 : i64}]}} loc(#loc)
             %3 = sdy.sharding_constraint %2 <@mesh, [{"x"}]> : tensor<4xf32> loc(#loc26) })",
        R"(HloModule m, frontend_attributes={xla.sdy.meshes={mesh = #sdy.mesh<["x"=2]>}}
           a = f32[4]{0} parameter(0), frontend_attributes={xla.sdy.sharding="#sdy.sharding<@mesh, [{\"x\"}]>"})",
        R"({xla.sdy.sharding = "#sdy.sharding<mesh<[\22x\22=2]>, [{\22x\22}]>"})",
        "\xE2\x80\x9Csdy.mesh @m = <['x'=2]> // sdy.mesh @m = <[]>\n<@m, [{'x'}]>\xE2\x80\x9D"}) {
    INFO(text);
    const sm::ShardySharding sharding = sm::parse_shardy_sharding(text).value();
    CHECK(to_string(to_hlo_sharding(sharding).value()) == "{devices=[2]<=[2]}");
  }
}

TEST_CASE("a mesh and a spec are read in each release's spelling, and from a sharding's text") {
  const std::string sharding =
      "sharding=NamedSharding(mesh=Mesh('x': 2, 'y': 4), spec=PartitionSpec('y', 'x')))";
  const sm::PartitionSpec spec = sm::parse_partition_spec(sharding).value();
  const std::string expected = "{devices=[4,2]<=[2,4]T(1,0)}";
  CHECK(to_string(to_hlo_sharding(sm::parse_named_sharding(sharding).value(), 2).value()) ==
        expected);
  for (const char* text :
       {sharding.c_str(), "OrderedDict([('x', 2), ('y', 4)])", "OrderedDict({'x': 2, 'y': 4})",
        "AbstractMesh((2, 4), ('x', 'y'))", "AbstractMesh((('x', 2), ('y', 4)))", "x=2,y=4,",
        "AbstractMesh('x': 2, 'y': 4, axis_types={Auto: ('x',), Explicit: 'y'})",
        "Mesh('x': 2, 'y': 4, axis_types=(jax.sharding.AxisType.Auto, AxisType.Explicit))"}) {
    INFO(text);
    CHECK(to_string(sm::to_hlo_sharding({sm::parse_mesh(text).value(), spec}, 2).value()) ==
          expected);
  }
  const char* const least =
      "P(unreduced=frozenset({'a'}), reduced=frozenset(), unreduced_kind=UnreducedKind.min)";
  CHECK(sm::parse_partition_spec(least).value().reduction == sm::Reduction::kMin);
}

}  // namespace
}  // namespace xla_test
