// The ways in which the same placements leave different data. Expected values are PyTorch 2.16's.

#include "helpers.hpp"

namespace {

sm::DTensorSharding on_mesh(sm::DimsView mesh, std::string_view text, sm::DimsView ranks = {}) {
  return {mesh, must(sm::parse_dtensor_placements(text)), ranks};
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
  CHECK(round_trip(sm::make_layout(reversed, {3})) == Buffers{{2}, {1}, {0}});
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
  CHECK(must(fit(7, {2, 1, 2, 1, 0, 1})) ==
        must(sm::make_layout(sharding, {7}, {sm::StridedCut::kFsdp})));
  CHECK(must(fit(7, {2, 1, 2, 1, 1, 0})) == must(sm::make_layout(sharding, {7})));
  CHECK(must(fit(12, {2, 2, 2, 2, 2, 2})) == must(sm::make_layout(sharding, {12})));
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
