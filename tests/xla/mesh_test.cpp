// SPDX-License-Identifier: Apache-2.0
#include "xla/support.hpp"

namespace xla_test {
namespace {

sm::NamedSharding named(std::string_view text) { return sm::parse_named_sharding(text).value(); }

std::string lowered(std::string_view text, std::size_t rank, bool use_device_ids = false) {
  return to_string(to_hlo_sharding(named(text), rank, {use_device_ids}).value());
}

TEST_CASE("a spec cuts a dim by its axes, major first, and may be short") {
  const sm::Mesh mesh = sm::Mesh::make({{"x", 2}, {"y", 2}}).value();
  const auto layout = [&](const sm::PartitionSpec& spec, sm::DimsView shape) {
    return holdings(make_layout(sm::NamedSharding{mesh, spec}, shape).value());
  };
  CHECK(layout({{"y", "x"}}, {7}) == "0/0 [0,2); 1/0 [4,6); 2/0 [2,4); 3/0 [6,7)");
  CHECK(layout({std::string("y")}, {2, 1}) ==
        "0/0 [0,1)x[0,1); 1/0 [1,2)x[0,1); 2/1 [0,1)x[0,1); 3/1 [1,2)x[0,1)");
  CHECK(layout({{}, "x"}, {1, 2}) ==
        "0/0 [0,1)x[0,1); 1/1 [0,1)x[0,1); 2/0 [0,1)x[1,2); 3/1 [0,1)x[1,2)");
  CHECK(layout({}, {}) == "0/0 []; 1/1 []; 2/2 []; 3/3 []");
}

TEST_CASE("JAX numbers replicas in mesh order, and its HLO holds positions") {
  const char* const text = "x=2,y=2,device_ids=[7,1,2,0] P('x')";
  CHECK(holdings(make_layout(named(text), {4}).value()) ==
        "0/1 [2,4); 1/1 [0,2); 2/0 [2,4); 7/0 [0,2)");
  CHECK(lowered(text, 1) == "{devices=[2,2]<=[4] last_tile_dim_replicate}");
  CHECK(lowered(text, 1, true) == "{devices=[2,2]1,7,0,2 last_tile_dim_replicate}");
  CHECK(lowered("x=2,y=2 P('y', 'x')", 2, true) == "{devices=[2,2]0,2,1,3}");
  CHECK(lowered("x=2,y=2 P()", 2) == "{replicated}");
}

TEST_CASE("an unreduced axis holds partial sums unless its size is 1") {
  const char* const text = "x=2,y=2 P('y', unreduced={'x'})";
  CHECK(make_layout(named(text), {4}).value().values() == sm::ShardValues::kPartialSums);
  CHECK(lowered(text, 1) == "{devices=[2,2]<=[2,2]T(1,0) last_tile_dims={unreduced}}");
  CHECK(lowered("x=4,y=1 P(unreduced={'x'})", 1) == "{unreduced}");
  CHECK(lowered("x=1 P(unreduced={'x'})", 1) == "{replicated}");
  CHECK(make_layout(named("x=1 P(unreduced={'x'})"), {4}).value().values() ==
        sm::ShardValues::kReplicas);
}

TEST_CASE("a mesh or a spec that makes no sense is refused with its values") {
  const Code invalid = Code::kInvalidArgument;
  must_fail(sm::Mesh::make({{"x", 2}, {"y", 0}}), invalid, {"[2,0]"});
  must_fail(sm::Mesh::make({{"x", 2}, {"x", 2}}), invalid, {"two mesh axes are named 'x'"});
  must_fail(sm::Mesh::make({{"x", 2}}, {0, 1, 2}), invalid, {"need 2 devices, but 3"});
  must_fail(sm::Mesh::make({{"x", 2}}, {4, 4}), invalid, {"device 4"});
  must_fail(sm::Mesh::make({{"x", 4096}, {"y", 4096}}), Code::kLimitExceeded, {"16777216"});

  const sm::Mesh mesh = sm::parse_mesh("x=2,y=4").value();
  const auto layout = [&](const sm::PartitionSpec& spec, sm::DimsView shape) {
    return make_layout(sm::NamedSharding{mesh, spec}, shape);
  };
  must_fail(layout({"z"}, {8}), invalid, {"no axis 'z'", "('x', 'y')"});
  must_fail(layout({"x", {"y", "x"}}, {8, 8}), invalid, {"'x' twice"});
  must_fail(layout({"x", "y"}, {8}), invalid, {"2 dims", "rank 1"});
  must_fail(layout({"x"}, {-8}), invalid, {"[-8]"});
  must_fail(to_hlo_sharding(sm::NamedSharding{mesh, {}}, 17), Code::kLimitExceeded, {"rank 17"});
}

TEST_CASE("a mesh reads as JAX prints it and as users type it") {
  const char* const texts[] = {
      "x=2,y=4",
      " \"x = 2, y = 4\"\r\n",
      "'x': 2, 'y': 4",
      "{'x': 2, 'y': 4}",
      "Mesh('x': 2, 'y': 4, axis_types=(Auto, Explicit))",
      "jax.sharding.Mesh(axis_sizes=(2, 4), axis_names=('x', 'y'), axis_types=(Auto, Auto))",
      "Mesh(device_ids=array([[0, 1, 2, 3],\n  [4, 5, 6, 7]]), axis_names=('x', 'y'))",
      "AbstractMesh('x': 2, 'y': 4, device_kind=cpu, num_cores=None, platform=cpu)",
      "AbstractMesh('x': 2, 'y': 4, device_kind=NVIDIA A100-SXM4-80GB, num_cores=108)"};
  for (const char* text : texts) {
    INFO(text);
    const sm::NamedSharding sharding{sm::parse_mesh(text).value().with_ascending_ids(), {"y", "x"}};
    CHECK(to_string(to_hlo_sharding(sharding, 2, {true}).value()) ==
          "{devices=[4,2]0,4,1,5,2,6,3,7}");
  }
}

TEST_CASE("nothing is cut over a mesh whose text hides its devices") {
  const auto refuses = [](const auto& result) {
    must_fail(result, Code::kInvalidArgument, {"4 devices of mesh [2,2]", "with_device_ids"});
  };
  for (const char* text : {"Mesh('x': 2, 'y': 2)", "AbstractMesh((2, 2), ('x', 'y'))",
                           "OrderedDict([('x', 2), ('y', 2)])", "{'x': 2, 'y': 2}"}) {
    INFO(text);
    sm::NamedSharding sharding{sm::parse_mesh(text).value(), {{"x", "y"}}};
    CHECK(sharding.mesh.hides_device_ids());
    refuses(make_layout(sharding, {4}));
    refuses(to_hlo_sharding(sharding, 1, {/*use_device_ids=*/true}));
    CHECK(to_string(to_hlo_sharding(sharding, 1).value()) == "{devices=[4]<=[4]}");
    must_fail(sharding.mesh.with_device_ids({}), Code::kInvalidArgument, {"no ids"});

    const sm::NamedSharding ascending{sharding.mesh.with_ascending_ids(), sharding.spec};
    CHECK(holdings(make_layout(ascending, {4}).value()) ==
          "0/0 [0,1); 1/0 [1,2); 2/0 [2,3); 3/0 [3,4)");
    sharding.mesh = sharding.mesh.with_device_ids({0, 1, 3, 2}).value();
    CHECK(holdings(make_layout(sharding, {4}).value()) ==
          "0/0 [0,1); 1/0 [1,2); 2/0 [3,4); 3/0 [2,3)");
  }
  refuses(make_layout(named("NamedSharding(mesh=Mesh('x': 2, 'y': 2), spec=P('y'))"), {4}));
  refuses(make_layout(named("Mesh('x': 2, 'y': 2) P(unreduced={'x'})"), {4}));

  const auto layout = [](const char* text) {
    return holdings(make_layout(named(text), {2}).value());
  };
  CHECK(layout("Mesh('x': 2, 'y': 1) P('y')") == "0/0 [0,2); 1/1 [0,2)");
  CHECK(layout("Mesh('x': 1) P('x')") == "0/0 [0,2)");
  CHECK(layout("Mesh('x': 2, device_ids=[1, 0]) P('x')") == "0/0 [1,2); 1/0 [0,1)");
}

// NOLINTBEGIN(bugprone-use-after-move,performance-move-const-arg)
TEST_CASE("a moved-from mesh or Shardy sharding keeps its value, and a Sharding has no layout") {
  sm::Mesh mesh = sm::Mesh::make({{"x", 2}}, {5, 4}).value();
  const sm::Mesh taken_mesh = std::move(mesh);
  CHECK(holdings(make_layout(sm::NamedSharding{mesh, {"x"}}, {2}).value()) ==
        "4/0 [1,2); 5/0 [0,1)");

  auto shardy = sm::parse_shardy_sharding(R"(<mesh<["x"=2]>, [{"x"}]>)").value();
  const sm::ShardySharding taken_shardy = std::move(shardy);
  CHECK(holdings(make_layout(shardy, {2}).value()) == "0/0 [0,1); 1/0 [1,2)");

  for (const char* text : {"{devices=[2]1,0 shard_as 1}", "{maximal device=1}", "{replicated}"}) {
    sm::Sharding first = hlo(text);
    sm::Sharding second = std::move(first);
    sm::Sharding third = sm::Sharding::manual();
    third = std::move(second);
    CHECK(third == hlo(text));
    for (const sm::Sharding* moved : {&first, &second}) {
      must_fail(make_layout(*moved, {2}, 2), Code::kInvalidArgument, {"moved from"});
      CHECK((*moved == hlo("{}") && moved->hash() == hlo("{}").hash()));
      CHECK(to_op_sharding(*moved) == to_op_sharding(hlo("{}")));
    }
  }
}
// NOLINTEND(bugprone-use-after-move,performance-move-const-arg)

TEST_CASE("a partition spec reads as JAX prints it and as users type it") {
  for (const char* text : {"PartitionSpec('x', None, ('a', 'b'))", "jax.P(\"x\", (), [a, b,],)",
                           "('x', None, ('a', 'b'), reduced={'r'})"}) {
    INFO(text);
    const sm::PartitionSpec spec = sm::parse_partition_spec(text).value();
    REQUIRE(spec.dims.size() == 3);
    CHECK(spec.dims[0].axes == std::vector<std::string>{"x"});
    CHECK(spec.dims[1].axes.empty());
    CHECK(spec.dims[2].axes == std::vector<std::string>{"a", "b"});
  }
  for (const char* text : {"x=2,y=4, P('y')", "x=2,y=4; ('y',)",
                           "NamedSharding(mesh=Mesh('x': 2, 'y': 4, axis_types=(Auto, Auto)), "
                           "spec=P('y',), memory_kind=device)"}) {
    CHECK(lowered(text, 1) == "{devices=[4,2]<=[2,4]T(1,0) last_tile_dim_replicate}");
  }
}

TEST_CASE("bad or oversized JAX text is refused with a position") {
  const Code parse = Code::kParse;
  const Code invalid = Code::kInvalidArgument;
  const Code limit = Code::kLimitExceeded;
  check_refusals(
      sm::parse_mesh,
      {{"2,4", parse, "0: expected an axis name, found '2'"},
       {"x 2", parse, "2: expected ':' or '='"},
       {"x=-2", parse, "2: expected an axis size, found '-2'"},
       {"x=2,axis_names=(y)", parse, "named twice"},
       {"x=2,device_ids=[0,1],device_ids=[0,1]", parse, "given twice"},
       {"x=2,y=2,device_ids=[[0,1],[2]]", parse, "26: the rows of device_ids"},
       {"x=2,device_ids=[0,[1]]", parse, "18: expected a device id"},
       {"x=2,axis_types=(Other)", parse, "expected 'Auto' or 'Explicit'"},
       {"x=2,axis_types=(Manual)", Code::kUnsupported, "Manual axis"},
       {"axis_sizes=(2,4),axis_names=(x)", invalid, "1 axis names do not fit the mesh sizes [2,4]"},
       {"x=1,y=4,device_ids=[[0,1],[2,3]]", invalid, "shape [2,2] do not fit the mesh sizes [1,4]"},
       {"x=1000000000", limit, "1000000000 shards"},
       {repeated("x=1,", 100000), limit, "at most 64"},
       {"x=1,device_ids=" + std::string(1000000, '['), limit, "at most 64"}});
  check_refusals(sm::parse_partition_spec,
                 {{"Q('x')", parse, "0: expected 'PartitionSpec', 'P' or '('"},
                  {"P('x' 'y')", parse, "6: expected ',' or ')'"},
                  {"P" + std::string(1000000, '('), parse, "3: expected an axis name"},
                  {"P(UNCONSTRAINED)", Code::kUnsupported, "2: an UNCONSTRAINED dim"},
                  {"P(" + repeated("None,", 17) + ")", limit, "at most 16"}});
  check_refusals(sm::parse_named_sharding,
                 {{"x=2 P('y')", invalid, "4: the mesh has no axis 'y'"},
                  {"x=2 P(" + std::string(100000, 'y') + ")", invalid, "yyy...'"},
                  {"x=2 P('x', unreduced={'x'})", invalid, "'x' twice"}});
}

}  // namespace
}  // namespace xla_test
