// SPDX-License-Identifier: Apache-2.0
#include <algorithm>

#include "helpers.hpp"

namespace {

using Place = sm::DTensorPlacement;

// torch.chunk, with empty chunks kept.
Integers chunk(const Integers& indices, std::int64_t count, std::int64_t which) {
  const auto size = static_cast<std::int64_t>(indices.size());
  const std::int64_t step = (size + count - 1) / count;
  return {indices.begin() + std::min(size, which * step),
          indices.begin() + std::min(size, (which + 1) * step)};
}

// The global indices of each dim that one mesh position holds, by cutting lists of them.
std::vector<Integers> naive_indices(const sm::DTensorSharding& sharding, const Integers& shape,
                                    std::int64_t position) {
  std::vector<Integers> held;
  for (const std::int64_t size : shape) {
    held.emplace_back(static_cast<std::size_t>(size));
    std::iota(held.back().begin(), held.back().end(), 0);
  }
  const sm::Dims coordinates = sm::unflatten_index(position, sharding.mesh_shape);
  for (std::size_t i = 0; i < coordinates.size(); ++i) {
    const Place& place = sharding.placements[i];
    if (place.kind == Place::Kind::kReplicate) continue;
    Integers& indices = held[static_cast<std::size_t>(place.dim)];
    Integers joined;
    for (std::int64_t outer = 0; outer < place.split_factor; ++outer) {
      const Integers part =
          chunk(chunk(indices, place.split_factor, outer), sharding.mesh_shape[i], coordinates[i]);
      joined.insert(joined.end(), part.begin(), part.end());
    }
    indices = joined;
  }
  return held;
}

// The local tensor of a tensor whose elements count up.
std::vector<std::uint8_t> naive_local_tensor(const std::vector<Integers>& held,
                                             const Integers& shape) {
  std::vector<std::uint8_t> values = {0};
  for (std::size_t dim = 0; dim < shape.size(); ++dim) {
    std::vector<std::uint8_t> longer;
    for (const std::uint8_t outer : values) {
      for (const std::int64_t index : held[dim]) {
        longer.push_back(static_cast<std::uint8_t>(outer * shape[dim] + index));
      }
    }
    values = longer;
  }
  return values;
}

sm::DTensorSharding random_dtensor(test::Random& random, std::int64_t rank) {
  sm::DTensorSharding sharding;
  for (std::int64_t count = random.between(1, 3); count > 0; --count) {
    const std::int64_t dim = random.between(0, rank - 1);
    sharding.mesh_shape.push_back(random.between(1, 3));
    sharding.placements.push_back(random.pick<Place>(
        {Place::replicate(), Place::shard(dim), Place::strided_shard(dim, random.between(1, 5))}));
  }
  sharding.mesh_ranks =
      random.permutation(static_cast<std::size_t>(sm::element_count(sharding.mesh_shape)));
  return sharding;
}

std::string reprinted(std::string_view text) {
  return sm::to_string(sm::parse_dtensor_placements(text).value());
}

}  // namespace

TEST_CASE("local tensors are what chunking lists of indices gives") {
  test::for_each_seed(300, [](std::uint64_t seed) {
    test::Random random(seed);
    const auto shape =
        random.pick<Integers>({{random.between(0, 60)},
                               {random.between(0, 15), random.between(1, 16)},
                               {random.between(1, 6), random.between(0, 6), random.between(1, 7)}});
    const auto sharding = random_dtensor(random, static_cast<std::int64_t>(shape.size()));
    INFO(sm::to_string(sharding.placements)
         << " on " << sm::to_string(sharding.mesh_shape) << " of " << sm::to_string(shape));
    const sm::Layout layout = sm::make_layout(sharding, shape, kLocalSplit).value();
    const Buffers shards = round_trip(layout);
    for (std::size_t position = 0; position < sharding.mesh_ranks.size(); ++position) {
      const auto held = naive_indices(sharding, shape, static_cast<std::int64_t>(position));
      sm::Dims local_shape;
      for (const Integers& dim : held) local_shape.push_back(static_cast<std::int64_t>(dim.size()));
      const auto rank = static_cast<std::size_t>(sharding.mesh_ranks[position]);
      REQUIRE(layout.shards()[rank].buffer_shape == local_shape);
      REQUIRE(shards[rank] == naive_local_tensor(held, shape));
    }
    check_against_reference(layout, random);
  });
}

TEST_CASE("with no rule named, the layout is the one that all rules give, or is refused") {
  int refused_count = 0;
  test::for_each_seed(600, [&](std::uint64_t seed) {
    test::Random random(seed);
    const Integers shape = {random.pick<std::int64_t>({random.between(0, 40), 36, 72, 216, 720})};
    sm::DTensorSharding sharding = random_dtensor(random, 1);
    if (seed % 2 == 0) std::sort(sharding.mesh_ranks.begin(), sharding.mesh_ranks.end());
    // As fully_shard makes it.
    if (seed % 3 == 0) sharding.placements[0] = Place::strided_shard(0, sharding.mesh_shape.back());
    const sm::Layout first = sm::make_layout(sharding, shape, kLocalSplit).value();
    bool all_agree = true;
    for (const auto cut : {sm::StridedCut::kNested, sm::StridedCut::kFlat, sm::StridedCut::kFsdp}) {
      for (const auto order : {sm::MeshOrder::kAsListed, sm::MeshOrder::kAscendingRank}) {
        const auto named = sm::make_layout(sharding, shape, {cut, order});
        all_agree = all_agree && (!named.ok() || *named == first);
      }
    }
    if (all_agree) {
      CHECK(sm::make_layout(sharding, shape).value() == first);
    } else {
      must_fail(sm::make_layout(sharding, shape), kInvalid, {"ambiguous"});
      ++refused_count;
    }
  });
  if (std::getenv("SHARDMATH_SEED") == nullptr) CHECK(refused_count > 0);
}

TEST_CASE("the flat rule gives the local tensors of PyTorch 2.9") {
  const auto flat = [](const char* placements, std::int64_t size) {
    const sm::DTensorSharding sharding({2, 2}, sm::parse_dtensor_placements(placements).value());
    return holdings(sm::make_layout(sharding, {size}, {sm::StridedCut::kFlat}));
  };
  CHECK(flat("[_StridedShard(0, 2), Shard(0)]", 10) == "0:[0,3) 1:[6,9) 2:[3,5) 3:[5,6)+[9,10)");
  CHECK(flat("[_StridedShard(0, 2), Shard(0)]", 8) == "0:[0,2) 1:[4,6) 2:[2,4) 3:[6,8)");
  CHECK(flat("[Shard(0), Shard(0)]", 10) == "0:[0,3) 1:[3,5) 2:[5,8) 3:[8,10)");
}

TEST_CASE("a strided shard with no later Shard is several boxes") {
  CHECK(holdings(dtensor_layout({2}, "_StridedShard(0, 2)", {8})) == "0:[0,2)+[4,6) 1:[2,4)+[6,8)");
  CHECK(holdings(dtensor_layout({2}, "_StridedShard(-1, 9223372036854775807)", {1, 3})) ==
        "0:[0,1)x[0,3) 1:[0,1)x[3,3)");
}

TEST_CASE("a mesh may hold any ranks, and replicas count up by rank") {
  const auto layout = dtensor_layout({2, 2}, "[Replicate(), Shard(0)]", {4}, {9, 2, 4, 7});
  REQUIRE(holdings(layout) == "2:[2,4) 4:[0,2) 7:[2,4) 9:[0,2)");
  Integers replicas;
  for (const sm::Shard& shard : layout->shards()) replicas.push_back(shard.replica);
  CHECK(replicas == Integers{0, 0, 1, 1});
  CHECK(round_trip(dtensor_layout({2}, "Replicate()", {})) == Buffers{{0}, {0}});
}

TEST_CASE("partial values have boxes, and cannot be gathered") {
  const auto layout = dtensor_layout({2, 2}, "[Partial(), Shard(0)]", {4});
  REQUIRE(holdings(layout) == "0:[0,2) 1:[2,4) 2:[0,2) 3:[2,4)");
  must_fail(sm::plan_gather(*layout, sm::Element::bytes(4)), ErrorCode::kUnsupported, {"partial"});
  CHECK(round_trip(dtensor_layout({1, 2}, "[Partial(), Shard(0)]", {2})) == Buffers{{0}, {1}});
}

TEST_CASE("a DTensor that makes no sense is refused with its values") {
  must_fail(dtensor_layout({2, 2}, "R", {4}), kInvalid, {"[2,2]", "2 placements, not 1"});
  must_fail(dtensor_layout({0}, "R", {4}), kInvalid, {"[0] has no ranks"});
  must_fail(dtensor_layout({-2}, "R", {4}), kInvalid, {"mesh shape", "-2"});
  must_fail(dtensor_layout({2}, "R", {-4}), kInvalid, {"-4"});
  must_fail(dtensor_layout({2}, "R", {4}, {0, 1, 2}), kInvalid, {"2 ranks, not 3"});
  must_fail(dtensor_layout({2}, "R", {4}, {5, 5}), kInvalid, {"rank 5 appears twice"});
  must_fail(dtensor_layout({2}, "R", {4}, {0, -1}), kInvalid, {"-1"});
  must_fail(dtensor_layout({2}, "S(1)", {4}), kInvalid, {"[4] has no dim 1"});
  must_fail(dtensor_layout({2}, "S(-2)", {4}), kInvalid, {"no dim -2"});
  must_fail(dtensor_layout({2}, "_S(0, 0)", {4}), kInvalid, {"sf=0", "at least 1"});
  must_fail(dtensor_layout({4096, 1025}, "RR", {4}), kLimit, {"4198400"});
  must_fail(dtensor_layout({2}, "_S(0, 1000000000000)", {sm::kMaxBytes}), kLimit, {"boxes"});
  must_fail(dtensor_layout({2, 2}, "_S(0, 4096)_S(1, 4096)", {1 << 20, 1 << 20}), kLimit);
}

TEST_CASE("placements are read as Python writes or prints them") {
  const std::string both = "[Shard(dim=0), Replicate()]";
  for (const char* text :
       {"[Shard(0), Replicate()]", "(Shard(dim=0), Replicate(),)", "placements=(S(0), R)", "S(0)R",
        " '[ Shard( 0 ),\r\n  Replicate ]'\n", "S(0)[0]R"}) {
    CHECK(reprinted(text) == both);
  }
  CHECK(reprinted("RRS(-1)") == "[Replicate(), Replicate(), Shard(dim=-1)]");
  CHECK(reprinted("_S(0, 2)[0]S(0)[1], StridedShard(dim=1, split_factor=3)") ==
        "[_StridedShard(dim=0, sf=2), Shard(dim=0), _StridedShard(dim=1, sf=3)]");
  CHECK(reprinted("P, Partial(), P(max), Partial('avg'), Partial(reduce_op=\"min\")") ==
        "[Partial(sum), Partial(sum), Partial(max), Partial(avg), Partial(min)]");
  CHECK(Place::shard(0) != Place::strided_shard(0, 1));
}

TEST_CASE("malformed placements are refused with a position") {
  const auto refuses = [](std::string_view text, std::string_view message,
                          ErrorCode code = ErrorCode::kParse) {
    must_fail(sm::parse_dtensor_placements(text), code, {message});
  };
  refuses("", "position 0: expected Shard");
  refuses("[Shard(0), Shrd(1)]", "position 11: expected Shard, Replicate, Partial");
  refuses("[Shard(0))", "position 9: expected ']'");
  refuses("Shard()", "position 6: expected a tensor dim");
  refuses("_StridedShard(0)", "position 15: expected ','");
  refuses("Shard(99999999999999999999)", "below 2^63");
  refuses("Partial('sum)", "position 12");
  refuses("Partial(reduce_op=reduce_op)", "position 18: expected a reduction");
  refuses("S(0)[1]S(0)[1]", "the cuts of dim 0 must count from 0 to 1", kInvalid);
  refuses("S(0)[1]S(0)", "must count from 0 to 1", kInvalid);
  refuses("a: Spec(f32[4](S(0))), b: Spec(f32[4](R))", "ambiguous");
  refuses(std::string(17, 'R'), "at most 16 dims", kLimit);
  refuses(std::string(100000, '['), "position 1:");
  CHECK(sm::parse_dtensor_placements(std::string(16, 'R')).value().size() == 16);
}
