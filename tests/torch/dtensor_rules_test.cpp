// SPDX-License-Identifier: Apache-2.0
// The ways in which the same placements leave different data. Expected values are PyTorch 2.16's.

#include "helpers.hpp"

namespace {

sm::DTensorSharding on_mesh(sm::DimsView mesh, std::string_view text, sm::DimsView ranks = {}) {
  return {mesh, sm::parse_dtensor_placements(text).value(), ranks};
}

// Rank i has lengths[i] rows.
std::vector<sm::LocalShape> with_lengths(const Integers& lengths) {
  std::vector<sm::LocalShape> shapes;
  for (std::size_t rank = lengths.size(); rank-- > 0;) {
    shapes.push_back({static_cast<std::int64_t>(rank), {lengths[rank]}});
  }
  return shapes;
}

}  // namespace

TEST_CASE("fully_shard cuts what tensor parallelism has left") {
  const auto fsdp = [](const sm::DTensorSharding& sharding, std::int64_t rows) {
    return sm::make_layout(sharding, {rows}, {sm::StridedCut::kFsdp});
  };
  CHECK(round_trip(fsdp(on_mesh({3, 2}, "_S(0, 2)S(0)"), 7)) ==
        Buffers{{0, 1}, {4}, {2, 3}, {5}, {}, {6}});
  CHECK(holdings(fsdp(on_mesh({2, 2, 2}, "_S(0, 4)S(0)S(0)"), 11)) ==
        holdings(dtensor_layout({2, 2, 2}, "S(0)[2]S(0)[0]S(0)[1]", {11})));
  CHECK(holdings(fsdp(on_mesh({2, 1}, "_S(0, 1)S(0)"), 3)) == "0:[0,2) 1:[2,3)");
  must_fail(fsdp(on_mesh({2, 2}, "_S(0, 3)S(0)"), 7), kInvalid, {"split factor 3", "into 2"});
}

TEST_CASE("cuts may apply out of mesh order") {
  CHECK(holdings(dtensor_layout({3, 2}, "S(0)[1]S(0)[0]", {7})) ==
        "0:[0,2) 1:[4,5) 2:[2,4) 3:[5,6) 4:[7,7) 5:[6,7)");
  CHECK(holdings(dtensor_layout({1, 2}, "S(0)[1]S(0)[0]", {3})) == "0:[0,2) 1:[2,3)");
  sm::DTensorSharding sharding = on_mesh({2, 2}, "S(0)[1]S(0)[0]");
  CHECK(sm::to_string(sharding.placements) == "[Shard(dim=0)[1], Shard(dim=0)[0]]");
  CHECK(on_mesh({2, 2}, "_S(0, 2)[1]S(0)[0]").placements ==
        on_mesh({2, 2}, "_S(0, 2)S(0)").placements);
  sharding.placements[1].cut_order = 1;
  must_fail(sm::make_layout(sharding, {8}), kInvalid, {"cut orders of dim 0", "0 to 1"});
}

TEST_CASE("a process group deals chunks by ascending rank") {
  const auto dealt = [](const sm::DTensorSharding& sharding, std::int64_t rows) {
    return sm::make_layout(sharding, {rows},
                           {sm::StridedCut::kNested, sm::MeshOrder::kAscendingRank});
  };
  const sm::DTensorSharding reversed = on_mesh({3}, "S(0)", {2, 1, 0});
  CHECK(round_trip(dealt(reversed, 3)) == Buffers{{0}, {1}, {2}});
  CHECK(round_trip(sm::make_layout(reversed, {3}, kLocalSplit)) == Buffers{{2}, {1}, {0}});
  CHECK(round_trip(dealt(on_mesh({2, 2}, "S(0)S(0)", {3, 1, 2, 0}), 4)) ==
        Buffers{{0}, {2}, {1}, {3}});
  CHECK(round_trip(dealt(on_mesh({2, 2}, "RS(0)", {0, 3, 2, 1}), 2)) ==
        Buffers{{0}, {0}, {1}, {1}});
  CHECK(round_trip(dealt(on_mesh({2, 2}, "S(0)S(0)", {0, 3, 1, 2}), 4)) ==
        Buffers{{0}, {2}, {3}, {1}});
  must_fail(dealt(reversed, 5), ErrorCode::kUnsupported, {"rank 2", "length 1", "length 2"});
  must_fail(dealt(on_mesh({2, 2}, "S(0)R", {0, 3, 2, 1}), 4), ErrorCode::kUnsupported,
            {"loses data", "[2,4)"});
}

TEST_CASE("local shapes pick the rule that made them") {
  const sm::DTensorSharding sharding = on_mesh({3, 2}, "_S(0, 2)S(0)");
  const auto fit = [&](std::int64_t rows, const Integers& lengths,
                       const sm::DTensorFitOptions& options = {}) {
    return sm::layout_from_local_shapes(sharding, {rows}, with_lengths(lengths), options);
  };
  CHECK(fit(7, {2, 1, 2, 1, 0, 1}).value() ==
        sm::make_layout(sharding, {7}, {sm::StridedCut::kFsdp}).value());
  CHECK(fit(7, {2, 1, 2, 1, 1, 0}).value() == sm::make_layout(sharding, {7}, kLocalSplit).value());
  CHECK(fit(12, {2, 2, 2, 2, 2, 2}).value() == sm::make_layout(sharding, {12}).value());
  must_fail(fit(7, {1, 1, 1, 1, 1, 2}), ErrorCode::kBufferMismatch,
            {"fit no way", "rank 0 would have shape [2], not [1]"});

  must_fail(fit(7, {2, 1, 2, 1, 1, 0}, {sm::StridedCut::kFsdp, {}}), ErrorCode::kBufferMismatch);
  const sm::DTensorSharding square = on_mesh({2, 2}, "_S(0, 2)S(0)");
  must_fail(sm::layout_from_local_shapes(square, {5}, with_lengths({2, 1, 1, 1})), kInvalid,
            {"ambiguous", "kNested and StridedCut::kFlat", "set strided_cut"});

  const sm::DTensorSharding reversed = on_mesh({2}, "S(0)", {1, 0});
  must_fail(sm::layout_from_local_shapes(reversed, {4}, with_lengths({2, 2})), kInvalid,
            {"ambiguous", "set mesh_order"});
  CHECK(holdings(sm::layout_from_local_shapes(reversed, {4}, with_lengths({2, 2}),
                                              {{}, sm::MeshOrder::kAscendingRank})) ==
        "0:[0,2) 1:[2,4)");

  must_fail(fit(7, {2, 1}), kInvalid, {"2 local shapes", "6 ranks"});
  must_fail(sm::layout_from_local_shapes(reversed, {4}, {{0, {2}}, {0, {2}}}), kInvalid,
            {"rank 0"});
  must_fail(sm::layout_from_local_shapes(reversed, {4}, {{0, {2}}, {5, {2}}}), kInvalid,
            {"rank 1 has no local shape"});
  must_fail(fit(-7, {}), kInvalid, {"-7"});
}

TEST_CASE("a rule is asked for only where the rules differ") {
  const sm::DTensorSharding fsdp_over_tp = on_mesh({3, 2}, "_S(0, 2)S(0)");
  must_fail(
      sm::make_layout(fsdp_over_tp, {13}), kInvalid,
      {"shape [13] on mesh [3,2] is ambiguous", "set strided_cut", "kFsdp after fully_shard"});
  CHECK(holdings(sm::make_layout(fsdp_over_tp, {13}, {sm::StridedCut::kFsdp})) ==
        "0:[0,3) 1:[7,9) 2:[3,6) 3:[9,11) 4:[6,7) 5:[11,13)");
  CHECK(holdings(sm::make_layout(fsdp_over_tp, {12})) ==
        "0:[0,2) 1:[6,8) 2:[2,4) 3:[8,10) 4:[4,6) 5:[10,12)");

  const sm::DTensorSharding reversed = on_mesh({6}, "S(0)", {5, 4, 3, 2, 1, 0});
  must_fail(sm::make_layout(reversed, {6}), kInvalid,
            {"rank 0 the parts [5,6) and [0,1)", "set mesh_order"});
  CHECK(round_trip(sm::make_layout(reversed, {6}, {{}, sm::MeshOrder::kAscendingRank})) ==
        Buffers{{0}, {1}, {2}, {3}, {4}, {5}});
  CHECK(holdings(sm::make_layout(on_mesh({2}, "R", {1, 0}), {2})) == "0:[0,2) 1:[0,2)");
  CHECK(round_trip(sm::make_layout(on_mesh({2, 2}, "S(0)S(0)", {0, 2, 1, 3}), {4})) ==
        Buffers{{0}, {2}, {1}, {3}});
}

TEST_CASE("a rule that cannot apply is no candidate") {
  // A process group would lose a row.
  CHECK(holdings(sm::make_layout(on_mesh({2}, "S(0)", {1, 0}), {3})) == "0:[2,3) 1:[0,2)");
  // No later mesh dim makes up fully_shard's split factor.
  CHECK(holdings(sm::make_layout(on_mesh({2}, "_S(0, 2)"), {7})) == "0:[0,2)+[4,6) 1:[2,4)+[6,7)");
}

TEST_CASE("nothing is cut over ranks that were only inferred from strides") {
  // What PyTorch prints for the ranks [[0, 2], [1, 3]], and for any others.
  const sm::DeviceMesh mesh =
      sm::parse_device_mesh("DeviceMesh((2, 2), 'cpu', stride=(2, 1))").value();
  const Integers& as_vector = mesh.ranks;
  CHECK(as_vector == Integers{0, 1, 2, 3});
  const auto placements = sm::parse_dtensor_placements("S(0)S(0)").value();
  const auto refuses = [](const sm::Result<sm::Layout>& layout) {
    must_fail(layout, kInvalid, {"mesh [2,2] are only assumed", "mesh_ranks", "confirmed()"});
  };
  sm::DTensorSharding sharding(mesh.shape, placements, mesh.ranks);
  refuses(sm::make_layout(sharding, {4}));
  refuses(sm::make_layout(sharding, {4}, kLocalSplit));
  refuses(sm::layout_from_local_shapes(sharding, {4}, with_lengths({1, 1, 1, 1})));

  sharding.mesh_ranks = {0, 2, 1, 3};
  CHECK(round_trip(sm::make_layout(sharding, {4})) == Buffers{{0}, {2}, {1}, {3}});
  sharding.mesh_ranks = mesh.ranks;
  refuses(sm::make_layout(sharding, {4}));
  sharding.mesh_ranks = Integers{0, 1, 2, 3};
  const sm::Layout ascending = sm::make_layout(sharding, {4}).value();
  CHECK(sm::make_layout({mesh.shape, placements, mesh.ranks.confirmed()}, {4}).value() ==
        ascending);

  const auto lay_out = [](const char* mesh_text, const char* placements_text) {
    const sm::DeviceMesh printed = sm::parse_device_mesh(mesh_text).value();
    const auto cuts = sm::parse_dtensor_placements(placements_text).value();
    return holdings(sm::make_layout({printed.shape, cuts, printed.ranks}, {2}));
  };
  CHECK(lay_out("DeviceMesh((2, 1), 'cpu', stride=(1, 1))", "RS(0)") == "0:[0,2) 1:[0,2)");
  CHECK(lay_out("DeviceMesh((1,), 'cpu', stride=(1,))", "S(0)") == "0:[0,2)");
  CHECK(lay_out("DeviceMesh((2,), 'cpu', stride=(1,), Mesh: [4, 5])", "S(0)") == "4:[0,1) 5:[1,2)");
}
