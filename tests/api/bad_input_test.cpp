// SPDX-License-Identifier: Apache-2.0
// What users get wrong at the public API gives an Error or the right result, and never a crash.

#include <functional>
#include <string>
#include <vector>

#include "shardmath/shardmath.hpp"
#include "shardmath/thread_executor.hpp"
#include "support/test.hpp"

namespace bad_input {
namespace {

using Integers = std::vector<std::int64_t>;
using test::must_fail;

constexpr sm::ErrorCode kInvalid = sm::ErrorCode::kInvalidArgument;
constexpr sm::Element kByte = sm::Element::bytes(1);

sm::Result<sm::Layout> make_halves() {
  return sm::make_layout(sm::Sharding::iota({2, 1}).value(), {4, 4}, 2);
}

TEST_CASE("a box of too many dims is refused wherever it is given") {
  const auto rank = GENERATE(std::size_t{17}, std::size_t{1000});
  const Integers full_shape(sm::kMaxRank, 1);
  const sm::Box full(Integers(sm::kMaxRank, 0), full_shape);
  const sm::Box box(Integers(rank, 0), Integers(rank, 1));
  const auto refuses = [](const auto& result) {
    must_fail(result, sm::ErrorCode::kLimitExceeded, {"more dims than the limit of 16"});
  };

  // The first 16 dims of the box would fit.
  const sm::Layout layout = sm::layout_from_boxes(full_shape, {{0, full}}).value();
  refuses(sm::layout_from_boxes(full_shape, {{0, box}}));
  refuses(sm::layout_from_boxes(full_shape, {{0, full, Integers(rank, 1)}}));
  refuses(sm::layout_from_boxes(box.extent, {{0, full}}));
  refuses(sm::layout_from_boxes(sm::Dims::filled(SIZE_MAX, 1), {{0, full}}));
  refuses(sm::bounding_shape({{0, box}}));
  sm::ShardSpec of_pieces;
  of_pieces.pieces = {{full, box.offset}};
  refuses(sm::layout_from_boxes(full_shape, {of_pieces}));

  sm::HostOptions options;
  options.window = box;
  refuses(sm::plan_gather(layout, kByte, {options}));
  refuses(sm::plan_scatter(layout, kByte, {options, {}}));
}

TEST_CASE("a box that is not valid still prints") {
  CHECK(sm::to_string(sm::Box({}, {1, 2})) == "offset [] and extent [1,2]");
  CHECK(sm::to_string(sm::Box({INT64_MAX}, {1})) == "offset [9223372036854775807] and extent [1]");
  CHECK(sm::to_string(sm::Dims::filled(17, 1)) == "[too many dims]");
}

TEST_CASE("a number that is no value of its enum is refused") {
  const int number = GENERATE(-1, 18, INT32_MAX);
  const auto set = [&](auto& field) { field = static_cast<std::decay_t<decltype(field)>>(number); };
  const auto refuses = [&](const auto& result, const char* type) {
    must_fail(result, kInvalid, {std::to_string(number) + " is not a value of " + type});
  };
  const sm::Layout layout = make_halves().value();

  sm::Placement placement;
  set(placement.device_type);
  CHECK(to_string(placement) == "rank:0/unknown");
  refuses(layout.with_placements({placement, placement}), "DeviceType");
  refuses(sm::make_layout(sm::EmbeddingSharding::row_wise(2), {4, 4}, {{}, placement.device_type}),
          "DeviceType");

  sm::BoxLayoutOptions boxes;
  set(boxes.values);
  refuses(sm::layout_from_boxes({1}, {{0, {{0}, {1}}}}, boxes), "ShardValues");

  sm::DTensorPlacement cut;
  set(cut.kind);
  refuses(sm::make_layout(sm::DTensorSharding({2}, {cut}), {4}), "DTensorPlacement::Kind");

  sm::DTensorOptions dtensor;
  set(dtensor.strided_cut.emplace());
  refuses(sm::make_layout(sm::DTensorSharding({2}, {sm::DTensorPlacement()}), {4}, dtensor),
          "StridedCut");
  sm::DTensorOptions ordered;
  set(ordered.mesh_order.emplace());
  refuses(sm::make_layout(sm::DTensorSharding({2}, {sm::DTensorPlacement()}), {4}, ordered),
          "MeshOrder");

  sm::NamedSharding named;
  set(named.spec.reduction);
  refuses(sm::make_layout(named, {4}), "Reduction");
  refuses(sm::Sharding::unreduced().with_reduction(named.spec.reduction), "Reduction");

  sm::QuantizedOptions quantized[2];
  set(quantized[0].host_scale_bias);
  set(quantized[1].shard_formats.emplace_back().scale_bias);
  for (const auto& options : quantized)
    refuses(sm::make_quantized_layout(layout, 8, options), "ScaleBias");

  sm::GatherOptions gather;
  set(gather.copy.streaming);
  refuses(sm::plan_gather(layout, kByte, gather), "Streaming");
  set(gather.copy.instruction_set);
  refuses(sm::plan_gather(layout, kByte, gather), "InstructionSet");
  CHECK(std::string(to_string(gather.copy.instruction_set)) == "unknown");

  sm::AllToAllOptions exchange;
  set(exchange.wire_order);
  refuses(sm::plan_all_to_all({{layout, layout, kByte}}, 0, 2, exchange), "WireOrder");

  sm::DeviceOptions devices[2];
  set(devices[0].reads);
  set(devices[1].writes);
  const sm::ReshardPlan plan = sm::plan_reshard(layout, layout, kByte).value();
  const auto succeed = [](const sm::DeviceRequest&) { return sm::Result<void>(); };
  for (const auto& options : devices) refuses(plan.run(succeed, succeed, options), "RequestKind");
}

TEST_CASE("null pointers and null callbacks are refused") {
  const sm::Layout layout = make_halves().value();
  const sm::GatherPlan gather = sm::plan_gather(layout, kByte).value();
  std::string half(8, 'a');
  std::string host(16, '-');
  must_fail(gather.run({half, {nullptr, 8}}, host), sm::ErrorCode::kBufferMismatch, {"shard 1"});
  must_fail(gather.run({half, half}, {host.data(), -1}), sm::ErrorCode::kBufferMismatch, {"host"});

  using Read = sm::Result<void>(const sm::ReadRequest&);
  Read* const null_function = nullptr;
  const auto succeed = [](const sm::ReadRequest&) { return sm::Result<void>(); };
  must_fail(gather.run(null_function, host), kInvalid, {"reader has a null callback"});
  must_fail(gather.run({succeed, std::function<Read>()}, host), kInvalid, {"null callback"});
  const std::function<sm::Result<void>(const sm::WriteRequest&)> no_write;
  must_fail(sm::plan_scatter(layout, kByte).value().run(host, no_write), kInvalid, {"writer"});
  CHECK(host == std::string(16, '-'));

  const sm::RowRouter router = sm::make_row_router(sm::EmbeddingSharding::row_wise(2), 4).value();
  std::int64_t output = -1;
  must_fail(router.route({3}, nullptr, &output), kInvalid, {"ranks is a null pointer"});
  must_fail(router.route({3}, &output, nullptr), kInvalid, {"local_rows is a null pointer"});
  router.route({}, nullptr, nullptr).value();
  CHECK(output == -1);
}

TEST_CASE("a plan has no answer for a shard or a transfer that is not its own") {
  const sm::Layout layout = make_halves().value();
  const std::size_t shard = GENERATE(std::size_t{2}, SIZE_MAX);
  const sm::GatherPlan gather = sm::plan_gather(layout, kByte).value();
  CHECK(gather.shard_bytes(shard) == 0);
  CHECK_FALSE(gather.host_range(shard).has_value());

  const sm::ReshardPlan plan = sm::plan_reshard(layout, layout, kByte).value();
  CHECK(plan.source_bytes(shard) == 0);
  CHECK(plan.target_bytes(shard) == 0);
  sm::Transfer transfer = plan.transfers()[0];
  transfer.target_shard = shard;
  must_fail(plan.descriptors(transfer), kInvalid, {"no target shard"});
  must_fail(plan.descriptors({}), kInvalid, {"not a transfer of this plan"});
}

TEST_CASE("a negative thread count starts a bounded number of threads") {
  CHECK(sm::ThreadExecutor(static_cast<std::size_t>(-1)).concurrency() == 256);
}

// A sanitizer sees a list that dangles. Without one, the second value reuses the first's memory.
TEST_CASE("the lists of a temporary layout or plan outlive it") {
  const auto& shards = make_halves()->shards();
  const auto& same_shards = (*make_halves()).shards();
  const auto& shape = make_halves()->shape();
  const auto& placed = make_halves()->with_placements({{5}, {6}})->shards();
  const auto& transfers = sm::plan_reshard(*make_halves(), *make_halves(), kByte)->transfers();
  const auto& traffic = sm::plan_reshard(*make_halves(), *make_halves(), kByte)->traffic();
  const auto& sources =
      sm::plan_all_to_all({{*make_halves(), *make_halves(), kByte}}, 1, 2)->sources();
  sm::GatherOptions options;
  options.addressable_devices = Integers{0};
  options.allow_missing = true;
  const auto& missing = sm::plan_gather(*make_halves(), kByte, options)->missing();
  const std::string& message = sm::parse_mesh("x=0").error().message();

  const sm::Layout other = sm::make_layout(sm::Sharding::iota({1, 2}).value(), {6, 8}, 2).value();
  const sm::ReshardPlan other_plan = sm::plan_reshard(other, other, kByte).value();
  const sm::Box second_half({2, 0}, {2, 4});
  CHECK(shards[1].box == second_half);
  CHECK(same_shards[1].box == second_half);
  CHECK(sm::to_string(shape) == "[4,4]");
  CHECK(placed[1].placement.rank == 6);
  CHECK(transfers[1].box == second_half);
  CHECK(traffic[1].kept_bytes == 8);
  CHECK(sources[0].size_bytes == 8);
  CHECK(missing[0] == second_half);
  CHECK(message.find("must be positive") != std::string::npos);
  static_assert(!std::is_constructible_v<sm::ExplicitSplit, std::initializer_list<std::int64_t>>);
}

TEST_CASE("a reader keeps the temporary callbacks that it was made from") {
  auto calls = std::make_shared<int>(0);
  const auto counter = [&] {
    return [calls](const sm::ReadRequest&) {
      ++*calls;
      return sm::Result<void>();
    };
  };
  const sm::DeviceReader blocking = counter();
  const sm::DeviceReader asynchronous(counter(), counter());
  REQUIRE(calls.use_count() == 4);
  blocking.start({}).value();
  asynchronous.start({}).value();
  asynchronous.wait({}).value();
  CHECK(*calls == 3);
}

// Gives the message of a parser's error, or else what it read, in words.
using Parse = std::string (*)(const std::string&);

template <class T, class Describe>
std::string outcome(const sm::Result<T>& parsed, Describe describe) {
  return parsed.ok() ? describe(*parsed) : "error: " + parsed.error().message();
}

TEST_CASE("every parser reads pasted text as it reads clean text") {
  static constexpr auto kPrint = [](const auto& value) { return sm::to_string(value); };
  static constexpr auto kDraw = [](const auto& sharding) {
    return sm::draw_table(sm::make_layout(sharding, {8, 8}).value());
  };
  const std::pair<std::string, Parse> parsers[] = {
      {"{devices=[2,1]<=[2]}",
       [](const std::string& text) { return outcome(sm::parse_hlo_sharding(text), kPrint); }},
      {"x=2,y=4",
       [](const std::string& text) {
         return outcome(sm::parse_mesh(text), [](const sm::Mesh& mesh) {
           return kDraw(sm::NamedSharding{mesh, {"y"}});
         });
       }},
      {"P('x', None)",
       [](const std::string& text) {
         return outcome(sm::parse_partition_spec(text),
                        [](const sm::PartitionSpec& spec) { return spec.dims[0].axes[0]; });
       }},
      {"x=2,y=4 P('x', 'y')",
       [](const std::string& text) { return outcome(sm::parse_named_sharding(text), kDraw); }},
      {"#sdy.sharding<mesh<[\"x\"=2]>, [{\"x\"}, {}]>",
       [](const std::string& text) { return outcome(sm::parse_shardy_sharding(text), kDraw); }},
      {"[Shard(0), Replicate()]",
       [](const std::string& text) { return outcome(sm::parse_dtensor_placements(text), kPrint); }},
      {"DeviceMesh((dp=2), 'cpu', stride=(3,))",
       [](const std::string& text) {
         return outcome(sm::parse_device_mesh(text),
                        [](const sm::DeviceMesh& mesh) { return sm::to_string(mesh.ranks); });
       }},
      {"[ShardMetadata(shard_offsets=[2], shard_sizes=[4], placement=rank:1/cpu)]",
       [](const std::string& text) {
         return outcome(sm::parse_shard_metadata(text),
                        [](const auto& shards) { return sm::to_string(shards[0].box); });
       }},
      {"row_wise(4)",
       [](const std::string& text) { return outcome(sm::parse_embedding_sharding(text), kDraw); }},
      {"rank:1/cuda:0",
       [](const std::string& text) { return outcome(sm::parse_placement(text), kPrint); }}};
  const std::pair<const char*, const char*> wrappings[] = {{"", "\r\n"},
                                                           {" \t", "  "},
                                                           {"\xEF\xBB\xBF", "\r\n"},
                                                           {"\"", "\"\n"},
                                                           {"'", "'"},
                                                           {"'", "',"},
                                                           {"", ";"},
                                                           {"`", "`"},
                                                           {"\xE2\x80\x9C", "\xE2\x80\x9D"},
                                                           {"\xC2\xA0", "\xC2\xA0"},
                                                           {"\xEF\xBB\xBF\" ", " \"\r\n"}};
  for (const auto& [text, parse] : parsers) {
    const std::string clean = parse(text);
    CAPTURE(clean);
    REQUIRE(clean.rfind("error: ", 0) != 0);
    for (const auto& [before, after] : wrappings) CHECK(parse(before + text + after) == clean);
    CHECK(parse("").rfind("error: position 0", 0) == 0);
    CHECK(parse("\xFF\xFE" + text).find("UTF-16") != std::string::npos);
    CHECK(parse(text + '\0').find("control character 0") != std::string::npos);
  }
}

}  // namespace
}  // namespace bad_input
