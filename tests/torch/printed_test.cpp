// SPDX-License-Identifier: Apache-2.0
// Objects as PyTorch and TorchRec print them.

#include "helpers.hpp"

TEST_CASE("a DeviceMesh reads in each release's spelling") {
  for (const char* text :
       {"DeviceMesh((dp=2, tp=2), 'cuda', stride=(2, 1))",
        "DeviceMesh((dp=2, tp=2), device: 'cuda', stride: (2, 1))",
        "DeviceMesh('cpu', [[0, 1], [2, 3]], mesh_dim_names=('dp', 'tp')),",
        "DTensor(local_tensor=tensor([1.]), device_mesh=DeviceMesh((dp=2, tp=2), 'cpu', "
        "stride=(2, 1)), placements=(Shard(dim=0), Replicate()))"}) {
    INFO(text);
    const sm::DeviceMesh mesh = sm::parse_device_mesh(text).value();
    CHECK(mesh.shape == Integers{2, 2});
    CHECK(mesh.ranks == Integers{0, 1, 2, 3});
    CHECK(mesh.dim_names == std::vector<std::string>{"dp", "tp"});
  }
  const auto ranks = [](const char* text) { return sm::parse_device_mesh(text).value().ranks; };
  CHECK(ranks("DeviceMesh((3,), 'cpu', stride=(4,))") == Integers{0, 4, 8});
  CHECK(ranks("DeviceMesh((dp=2, tp=1), 'cpu', stride=(1, ()))") == Integers{0, 1});
  CHECK(ranks("DeviceMesh((2,), 'cpu', stride=(1,), Mesh: [5, 4])") == Integers{5, 4});
  CHECK(ranks("DeviceMesh((a=2), 'cpu', stride=((4, 1),), Mesh: [0, 4])") == Integers{0, 4});

  const auto refuses = [](const char* text, ErrorCode code, std::string_view message) {
    must_fail(sm::parse_device_mesh(text), code, {"position ", message});
  };
  refuses("Mesh('x': 2)", ErrorCode::kParse, "expected 'DeviceMesh'");
  refuses("DeviceMesh('cpu', [[0, 1], [2]])", ErrorCode::kParse, "equally long");
  refuses("DeviceMesh('cpu')", kInvalid, "no ranks");
  refuses("DeviceMesh((2, 2), 'cpu', stride=(1,))", kInvalid, "needs 2 strides");
  refuses("DeviceMesh((3,), 'cpu', Mesh: [0, 1])", kInvalid, "shape [2] do not fit mesh shape [3]");
  refuses("DeviceMesh('cpu', [0, 1], mesh_dim_names=('a', 'b'))", kInvalid, "2 names");
  refuses("DeviceMesh((a=4), 'cpu', stride=((4, 1),))", ErrorCode::kUnsupported, "DETAIL");
  refuses("DeviceMesh((9999999,), 'cpu', stride=(1,))", kLimit, "9999999");
  refuses("DeviceMesh((9,), 'cpu', stride=(4000000000000000000,))", kInvalid, "past 2^62");
}

TEST_CASE("placements are found in a DTensor's text and in its spec's") {
  const auto read = [](const char* text) {
    return sm::to_string(sm::parse_dtensor_placements(text).value());
  };
  for (const char* text :
       {"DTensor(local_tensor=tensor([1.]), placements=(Partial(sum), Shard(dim=1)))",
        "Spec((Partial(sum), Shard(dim=1)) on (8, 4))", "Spec(PS(1) on unknown shape)",
        "Spec(f32[8, 4](P(sum)S(1)))", "dt: f32[8, 4]| PS(1)"}) {
    CHECK(read(text) == "[Partial(sum), Shard(dim=1)]");
  }
  CHECK(read("RPRP(max)") == "[Replicate(), Partial(sum), Replicate(), Partial(max)]");
  CHECK(read("RMaskP(sum, torch.Size([8, 4]), 0)_NormP(2.0)") ==
        "[Replicate(), Partial(masked), Partial(norm)]");
  CHECK(read("(_MaskPartial(reduce_op=sum, offset_shape=None, offset_dim=0),)") ==
        "[Partial(masked)]");
}

TEST_CASE("a list of ShardMetadata gives boxes and placements") {
  const std::string left =
      "ShardMetadata(shard_offsets=[0, 0], shard_sizes=[64, 8], placement=rank:3/npu:0)";
  const std::string right =
      "ShardMetadata(shard_offsets=[0, 8], shard_sizes=[64, 8], placement=rank:1/cuda:1)";
  const std::string list = '[' + left + ", " + right + ']';
  const std::string texts[] = {list, left + '\n' + right,
                               "ShardedTensorMetadata(shards_metadata=" + list + ", size=())",
                               left + ", ShardMetadata([0, 8], [64, 8], \"rank:1/cuda:1\")"};
  for (const std::string& text : texts) {
    const std::vector<sm::ShardSpec> shards = sm::parse_shard_metadata(text).value();
    CHECK(holdings(sm::layout_from_boxes({64, 16}, shards)) == "3:[0,64)x[0,8) 1:[0,64)x[8,16)");
    CHECK(shards[0].placement == sm::Placement{3, sm::DeviceType::kPrivateUse1, 0});
    CHECK(shards[1].placement == sm::parse_placement(right).value());
  }
  must_fail(sm::parse_shard_metadata("a: " + list + ", b: [" + left + ']'), ErrorCode::kParse,
            {"ambiguous"});
  must_fail(sm::parse_shard_metadata("shards=[" + left + ", ...]"), ErrorCode::kParse, {"']'"});
  must_fail(sm::parse_shard_metadata("ShardMetadata([0], [1, 1], cpu)"), kInvalid,
            {"[0]", "[1,1]"});
  must_fail(sm::parse_placement(list), ErrorCode::kParse, {"ambiguous"});
}

TEST_CASE("a renamed backend is PyTorch's private device type") {
  sm::PlacementTextOptions options;
  must_fail(sm::parse_placement("rank:0/foo:2", options), ErrorCode::kParse, {"backend_name"});
  options.backend_name = "foo";
  CHECK(sm::parse_placement("rank:0/foo:2", options).value() ==
        sm::Placement{0, sm::DeviceType::kPrivateUse1, 2});
}

TEST_CASE("TorchRec's own spellings take the world's size from the options") {
  const std::pair<const char*, Embedding> calls[] = {
      {"row_wise()", Embedding::row_wise(4)},
      {"'t0': sharding_plan.data_parallel(),", Embedding::data_parallel(4)},
      {"row_wise(compute_kernel=EmbeddingComputeKernel.FUSED.value, num_buckets=6)",
       Embedding::row_wise_buckets(4, 6)},
      {"table_wise(3, device=None, compute_kernel='quant')", Embedding::table_wise(3)},
      {"column_wise(ranks=None, size_per_rank=[56, 200])", Embedding::column_wise_sizes({56, 200})},
      {"column_wise(ranks=[3, 1,])", Embedding::column_wise({3, 1})},
      {"table_row_wise(host_index=1)", Embedding::table_row_wise(1, 2)},
      {"grid_shard(host_indexes=[0, 1])", Embedding::grid({0, 1}, 2)}};
  for (const auto& [text, expected] : calls) {
    INFO(text);
    CHECK(sm::make_layout(sm::parse_embedding_sharding(text, {4, 2}).value(), {12, 256}).value() ==
          sm::make_layout(expected, {12, 256}).value());
  }
  must_fail(sm::parse_embedding_sharding("row_wise()"), ErrorCode::kParse,
            {"world_size, in the call or in the options"});
  must_fail(sm::parse_embedding_sharding("{'a': row_wise(2), 'b': table_wise(0)}"),
            ErrorCode::kParse, {"ambiguous"});
}

TEST_CASE("the devices that a call names give TorchRec's placements") {
  const auto lay_out = [](const char* text) {
    return sm::make_layout(sm::parse_embedding_sharding(text).value(), {12, 64});
  };
  const auto placed = [&](const char* text) {
    const sm::Layout table = lay_out(text).value();
    std::string shards;
    for (const sm::Shard& shard : table.shards()) {
      shards += std::to_string(shard.device) + '=' + sm::to_string(shard.placement) + ' ';
    }
    return shards;
  };
  // TorchRec 1.9's ranks and placements.
  CHECK(placed("table_wise(3, 'cpu', 'quant')") == "3=rank:0/cpu ");
  CHECK(placed("table_wise(device='cuda', rank=3)") == "3=rank:3/cuda:3 ");
  CHECK(placed("row_wise(([10, 2], 'cuda'))") == "0=rank:0/cuda:0 1=rank:1/cuda:1 ");
  CHECK(placed("row_wise(sizes_placement=([4, 4, 4], ['mtia', 'cpu', 'cuda']),)") ==
        "0=rank:0/mtia:0 1=rank:0/cpu 2=rank:2/cuda:0 ");
  CHECK(placed("column_wise(ranks=[3, 2, 1, 0], device_types=['cpu', 'cuda', 'cpu', 'cuda'])") ==
        "3=rank:0/cpu 2=rank:0/cuda:0 1=rank:0/cpu 0=rank:1/cuda:1 ");

  const auto stored = sm::make_quantized_layout(lay_out("table_wise(0, device='cuda')").value(), 8);
  CHECK(stored.value().shards()[0].buffer_shape == sm::Dims{12, 80});

  must_fail(lay_out("column_wise([0, 1], device_types=['cpu'])"), kInvalid,
            {"1 device types", "2 shards"});
  for (const char* text :
       {"table_wise(0, device=chosen)", "table_wise(0, 'cuda:1')", "row_wise(4, device='cuda')",
        "row_wise(4, 'cuda')", "column_wise([0], device_types=[])"}) {
    INFO(text);
    must_fail(sm::parse_embedding_sharding(text), ErrorCode::kParse);
  }
}

TEST_CASE("a printed plan's ranks are its shards' devices") {
  const std::vector<sm::ShardSpec> shards =
      sm::parse_shard_metadata(
          "ParameterSharding(sharding_type='column_wise', compute_kernel='dense', ranks=[3, 1], "
          "sharding_spec=EnumerableShardingSpec(shards=[ShardMetadata(shard_offsets=[0, 0], "
          "shard_sizes=[12, 8], placement=rank:0/cpu), ShardMetadata(shard_offsets=[0, 8], "
          "shard_sizes=[12, 8], placement=rank:0/cuda:0)]), cache_params=None)")
          .value();
  const auto call =
      sm::parse_embedding_sharding("column_wise([3, 1], device_types=['cpu', 'cuda'])");
  CHECK(sm::layout_from_boxes({12, 16}, shards).value() ==
        sm::make_layout(call.value(), {12, 16}).value());
}
