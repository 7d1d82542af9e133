// SPDX-License-Identifier: Apache-2.0
// What all parsers do with pasted text: prose, repeats, wrapped lines, and parts that would be
// lost.

#include "conformance/meaning.hpp"
#include "helpers.hpp"

namespace {

struct Sample {
  std::string parser;
  std::string text;
  // A clean text that means the same; or, of a refused text, a part of the message.
  std::string expected;
};

const std::string kTop = "ShardMetadata(shard_offsets=[0], shard_sizes=[2], placement=rank:0/cpu)";
const std::string kBottom =
    "ShardMetadata(shard_offsets=[2], shard_sizes=[2], placement=rank:11/cuda:10)";
const std::string kBoth = '[' + kTop + ", " + kBottom + ']';
const std::string kSpecStart =
    "DTensorSpec(mesh=DeviceMesh((2, 2), 'cpu', stride=(2, 1)), placements=";
const std::string kMeta =
    ", tensor_meta=TensorMeta(shape=torch.Size([4, 4]), stride=(4, 1), dtype=torch.float32), ";
const std::string kShardy = "sdy.mesh @grid = <[\"row\"=2, \"col\"=12]>\n";

// Each is closed by its own bracket.
std::vector<Sample> closed_values() {
  return {
      {"hlo", "{devices=[2,2]<=[4] last_tile_dim_replicate}", {}},
      {"hlo", "{{replicated}, {maximal device=12}}", {}},
      {"hlo", "{mesh['data'=2], [{'data'}]}", {}},
      {"shape", "bf16[512,250]{1,0:T(8,128)(2,1)}", {}},
      {"shape", "f8e4m3fn[4]", {}},
      {"mesh", "AbstractMesh('data': 2, 'model': 16)", {}},
      {"spec", "PartitionSpec('data', None, unreduced={'model'})", {}},
      {"named", "NamedSharding(mesh=Mesh('data': 12), spec=P('data',), memory_kind=device)", {}},
      {"shardy", kShardy + R"(#sdy.sharding<@grid, [{"row"}], unreduced={"col"}>)", {}},
      {"dtensor", "(_StridedShard(dim=0, sf=12), Shard(dim=0))", {}},
      {"device_mesh", "DeviceMesh('cpu', [[0, 12], [1, 3]], mesh_dim_names=('dp', 'tp'))", {}},
      {"shards", kBoth, {}},
      {"embedding", "table_row_wise(host_index=1)", {}},
      {"embedding", "column_wise(ranks=[3, 1], device_types=['cpu', 'cuda'])", {}}};
}

std::vector<Sample> open_values() {
  return {{"mesh", "x=2,y=16", {}},
          {"named", "x=2,y=16 P('x')", {}},
          {"placement", "rank:11/cuda:10", {}}};
}

std::vector<Sample> wrapped_values() {
  return {
      {"shape", "u32[]{:T(256)} %add.7", "u32[]{:T(256)}"},
      {"shape", "Shape: bf16[4], in HBM", "bf16[4]"},
      {"shape", "%n = bf16[4]{0} negate(bf16[4]{0} %x)", "bf16[4]{0}"},
      {"hlo", "op sharding={manual} is not allowed", "{manual}"},
      {"device_mesh", "mesh: DeviceMesh:([2, 3])", "DeviceMesh('cpu', [2, 3])"},
      {"placement", "ShardMetadata(placement=rank:11/cuda:10)", "rank:11/cuda:10"},
      {"placement", "placement=rank:11/cuda:10", "rank:11/cuda:10"},
      {"embedding", "{'t': table_row_wise(1)}", "table_row_wise(1, 2)"},
      {"dtensor", "placements=(Shard(dim=0),) on rank 3", "S(0)"},
      {"dtensor", "Spec(f32[8, 4](RP(sum)S(1)))", "R, P, S(1)"},
      // As PyTorch 2.14 prints them.
      {"dtensor",
       kSpecStart + "(Shard(dim=0), Shard(dim=0))" + kMeta +
           "shard_order=(ShardOrderEntry(tensor_dim=0, mesh_dims=(1, 0)),), "
           "use_strided_shard_as_shard_order=False)",
       "S(0)[1]S(0)[0]"},
      {"dtensor",
       kSpecStart + "(Shard(dim=1), Shard(dim=0))" + kMeta +
           "shard_order=(ShardOrderEntry(tensor_dim=0, mesh_dims=(1,)), "
           "ShardOrderEntry(tensor_dim=1, mesh_dims=(0,))))",
       "S(1)S(0)"},
      {"dtensor", kSpecStart + "(_StridedShard(dim=0, sf=2), Shard(dim=0)), shard_order=None)",
       "_S(0, 2)S(0)"},
      {"dtensor", "{'shard_order': [ShardOrderEntry(0, (2, 0))], 'placements': [S(0), R, S(0)]}",
       "S(0)[1]RS(0)[0]"},
      {"shards", "ShardedTensorMetadata(shards_metadata=" + kBoth + ", size=torch.Size([4]))",
       kBoth},
      {"shards", "Shard(tensor=tensor(..., device='meta', size=(2,)), metadata=" + kBottom + ')',
       kBottom}};
}

std::vector<Sample> refused_texts() {
  const std::string order = ", shard_order=(ShardOrderEntry(tensor_dim=0, mesh_dims=(1, 0)),)";
  return {
      {"shape", "b\nf16[4]", "position 1: this line end seems to split a shape"},
      {"shape", "Shape:\nb\r\nf16[4]", "join the lines"},
      {"shape", "shape=f32[3,5]:T(2,2)", "the end of the shape"},
      {"shape", "f32[3,5] T(2,2) in HBM", "the end of the shape"},
      {"shape", "f32[3], f32[3])", "the end of the text"},
      {"hlo", "sharding={devices=[2,2]<=[4]} last_tile_dim_replicate", "the end of the sharding"},
      {"hlo", "sharding={manual} but expected {replicated}", "ambiguous"},
      {"hlo", "{manual} or {replicated}", "ambiguous"},
      {"mesh", "mesh=Mesh('x': 2), device_ids=[1,0]", "the end of the mesh"},
      {"mesh", "x=2,y=4, ...", "expected"},
      {"mesh", "x=2,y=4 and z=2", "the end of the text"},
      {"spec", "P('x'), 'y')", "the end of the text"},
      {"spec", "spec=P('x') unreduced={'y'}", "the end of the spec"},
      {"spec", "P('da\nta')", "a line end splits this string"},
      {"shardy", kShardy + R"(<@grid, [{"row"}]>, unreduced={"col"})", "the end of the sharding"},
      {"placement", "placement=rank:1/cuda:1\n2", "the end of the placement"},
      {"embedding", "table_\nrow_wise(1)", "join the lines"},
      {"embedding", "plan: table_wise(3), device='cuda'", "the end of the sharding"},
      {"dtensor", "placements=[Shard(0)] + [Replicate()]", "found '+'"},
      {"dtensor", "placements=[Shard(0)], Replicate()]", "ambiguous"},
      {"dtensor", "placements=S(0), ...", "the end of the list"},
      {"dtensor", "placements=(S(0), S(1))" + order, "does not fit [Shard(dim=0), Shard(dim=1)]"},
      {"dtensor", "placements=(S(0),)" + order, "mesh dim 1"},
      {"dtensor", "placements=(S(0)[0]S(0)[1])" + order, "does not fit"},
      {"dtensor", "placements=(S(0), _S(0, 2))" + order, "out of mesh order"},
      {"dtensor", "placements=(S(0), S(0)), shard_order={0: [1, 0]}", "'ShardOrderEntry'"},
      {"shards", "[Shard\n" + kBoth.substr(6), "join the lines"},
      {"shards", "..., " + kBottom + ']', "whose start is missing"},
      {"shards", kTop + ", ...", "the end of the text"},
      {"shards", "shards_metadata=" + kBoth + ", size=torch.Size([6])", "[4,6)"},
      {"shards", "size=(3,), shards_metadata=" + kBoth, "do not make up the size [3]"},
      {"shards", "compute_kernel='fused', ranks=[3], shards=" + kBoth, "1 ranks for 2 shards"}};
}

void check_reads_as(const std::string& parser, const std::string& text, const std::string& twin) {
  INFO(parser << ": " << text);
  CHECK(meaning::of(parser, text).value() == meaning::of(parser, twin).value());
}

}  // namespace

TEST_CASE("a value is read with what stands around it") {
  for (const Sample& sample : wrapped_values()) {
    check_reads_as(sample.parser, sample.text, sample.expected);
  }
}

TEST_CASE("prose may follow a value that its own bracket closes") {
  for (const Sample& sample : closed_values()) {
    for (const char* prose :
         {" is wrong (see above)", ": 3 of 4 | done", ", which fails.", "..."}) {
      check_reads_as(sample.parser, sample.text + prose, sample.text);
    }
  }
}

TEST_CASE("a value that is pasted twice is read once") {
  for (const std::vector<Sample>& samples : {closed_values(), open_values()}) {
    for (const Sample& sample : samples) {
      for (const char* gap : {"", " ", "\n", "\r\n\r\n"}) {
        check_reads_as(sample.parser, sample.text + gap + sample.text + '\n', sample.text);
      }
    }
  }
  // Without brackets, a list just goes on.
  check_reads_as("dtensor", "S(0)\nS(0)", "[S(0), S(0)]");
  must_fail(sm::parse_mesh("x=2,x=2"), kInvalid, {"two mesh axes"});
}

TEST_CASE("text that would be read only in part is refused") {
  for (const Sample& sample : refused_texts()) {
    INFO(sample.parser << ": " << sample.text);
    const sm::Result<std::string> read = meaning::of(sample.parser, sample.text);
    REQUIRE_FALSE(read.ok());
    INFO(read.error().message());
    CHECK(read.error().message().find(sample.expected) != std::string::npos);
  }
  must_fail(sm::parse_dtensor_placements("placements=[Shard(0)] * 2"), ErrorCode::kParse, {"'*'"});
}

TEST_CASE("a line end anywhere leaves the meaning as it is, or is refused") {
  const auto check = [](const std::string& parser, const std::string& text) {
    INFO(parser << ": " << text);
    CHECK(meaning::find_misread_break(parser, text).value_or("none") == "none");
  };
  for (const std::vector<Sample>& samples :
       {closed_values(), open_values(), wrapped_values(), refused_texts()}) {
    for (const Sample& sample : samples) {
      // A text that is refused for a line end may be sound with an empty line there.
      if (sample.text.find('\n') != std::string::npos && !sample.expected.empty()) continue;
      check(sample.parser, sample.text);
    }
  }
  for (const Sample& sample : closed_values()) {
    if (sample.parser != "hlo" && sample.parser != "dtensor") {
      check(sample.parser, "Error in step 3:\ngot " + sample.text + " on host 2");
    }
  }
}
