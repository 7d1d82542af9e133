// Random plans through random backends must leave the bytes that the naive reference leaves.
#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <optional>
#include <vector>

#include "device/fixture.hpp"
#include "shardmath/testing/random_layout.hpp"
#include "shardmath/thread_executor.hpp"
#include "support/paged_properties.hpp"

namespace {

using sm::testing::FakeDevice;
using test::must;
using test::Random;

// The most that one outermost tile, or one page's extent, of any target takes. 0 if it has neither.
std::int64_t largest_granule_bytes(const sm::detail::Side& targets, std::int64_t alignment_bytes) {
  std::int64_t largest_bytes = 0;
  sm::detail::Addressing buffer;
  for (std::size_t i = 0; i < targets.buffer_count(); ++i) {
    if (!targets.describe(i, buffer).ok()) continue;
    std::int64_t count = buffer.capacity(buffer.rank);
    for (std::size_t dim = 0; dim < buffer.rank; ++dim) count *= buffer.granule(dim);
    // Each element may be a request of its own.
    const std::int64_t apart_bytes = alignment_bytes + (targets.paging() != nullptr ? 9 : -1);
    if (count > 1) {
      largest_bytes = std::max(largest_bytes, buffer.slot.bytes_for(count) + count * apart_bytes);
    }
  }
  return largest_bytes;
}

// Random options, with sizes small enough to cut a small tensor in many steps.
class RandomBackend {
 public:
  RandomBackend(sm::Span<sm::Bytes> sources, sm::Span<sm::Bytes> targets, Random& random)
      : sources_(sources), targets_(targets), random_(random) {
    using Kind = sm::RequestKind;
    const std::vector<Kind> kinds = {Kind::kByteRange, Kind::kByteRange, Kind::kPitched,
                                     Kind::kPitched, Kind::kWholeBuffer};
    options_.reads = random.pick(kinds);
    options_.writes = random.pick(kinds);
    options_.alignment_bytes = random.pick<std::int64_t>({1, 1, 1, 4, 128});
    options_.request_bytes = random.pick<std::int64_t>({0, 1, 7, 40, 300});
    options_.max_gap_bytes = random.pick<std::int64_t>({0, 10, 1 << 16});
    options_.max_in_flight = random.pick<std::size_t>({1, 3, 64});
    options_.max_staging_bytes = random.pick<std::int64_t>({256, 700, 3000, 1 << 24});
    options_.stage_everything = random.one_in(4);
    static sm::ThreadExecutor executor(3);
    if (random.one_in(3)) options_.executor = &executor;
    options_.progress = [this](const sm::Progress& progress) {
      progress_.push_back(progress);
      return true;
    };
  }

  // run(reader, writer, options). A refusal must name its remedy, and come before any transfer.
  template <class Run>
  void run_until_accepted(const sm::detail::AnyPlan& plan, Run run) {
    const sm::detail::PlanData& data = *member_of(plan).plan;
    const bool stages_replicas = data.checks != nullptr && data.checks->target.has_layout();
    const std::int64_t granule_bytes =
        targets_.empty() && !stages_replicas
            ? 0
            : largest_granule_bytes(stages_replicas ? data.source : data.target,
                                    options_.alignment_bytes);
    FakeDevice source(sources_, device_options(options_.reads));
    FakeDevice target(targets_, device_options(options_.writes));
    FakeDevice read_back(targets_, device_options(options_.reads));
    const auto allow_read_back = [&] {
      options_.read_back = [&](const sm::ReadRequest& r) { return read_back.reader().start(r); };
    };
    if (random_.one_in(4)) allow_read_back();
    const sm::DeviceReader reader =
        random_.one_in(2) ? source.reader() : source.asynchronous_reader();
    const sm::DeviceWriter writer =
        random_.one_in(2) ? target.writer() : target.asynchronous_writer();
    const bool gives_staging = options_.max_staging_bytes < 1 << 24 && random_.one_in(2);

    for (;;) {
      std::optional<test::GuardedBuffer> staging;
      if (gives_staging) {
        options_.staging =
            staging.emplace(static_cast<std::size_t>(options_.max_staging_bytes), random_).bytes();
      }
      const sm::Result<void> result = run(reader, writer, options_);
      if (result.ok()) break;
      INFO(result.error().message());
      REQUIRE(source.transfers().size() + target.transfers().size() == 0);
      if (result.error().code() == sm::ErrorCode::kLimitExceeded) {
        REQUIRE((options_.reads == sm::RequestKind::kWholeBuffer ||
                 options_.writes == sm::RequestKind::kWholeBuffer ||
                 options_.max_staging_bytes == 256 ||
                 options_.max_staging_bytes < 4 * granule_bytes));
        options_.max_staging_bytes *= 2;
      } else {
        REQUIRE((result.error().code() == sm::ErrorCode::kUnsupported && !options_.read_back));
        allow_read_back();
        needed_read_back = true;
      }
    }
    for (const FakeDevice* device : {&source, &target, &read_back}) verify(*device);
    if (!options_.read_back) verify_each_byte_written_once(target);
    verify_progress(source.transfers().size() + target.transfers().size() > 0);
  }

  bool writes_whole_buffers() const { return options_.writes == sm::RequestKind::kWholeBuffer; }

  bool needed_read_back = false;

 private:
  sm::testing::FakeDeviceOptions device_options(sm::RequestKind kind) {
    return {kind, static_cast<std::uint64_t>(random_.between(0, 1000)), {}, false};
  }

  void verify(const FakeDevice& device) const {
    CHECK(device.in_flight() == 0);
    CHECK(device.most_in_flight() <= options_.max_in_flight);
    std::uintptr_t address_bits = 0;
    bool is_all_staged = true;
    for (const sm::testing::FakeTransfer& transfer : device.transfers()) {
      const auto address = reinterpret_cast<std::uintptr_t>(transfer.host.data());
      const auto offset = address - reinterpret_cast<std::uintptr_t>(options_.staging.data());
      address_bits |= address;
      is_all_staged &= offset + transfer.host.size() <= options_.staging.size();
    }
    CHECK(address_bits % static_cast<std::uintptr_t>(options_.alignment_bytes) == 0);
    if (options_.stage_everything && options_.staging.size() > 0) CHECK(is_all_staged);
  }

  void verify_each_byte_written_once(const FakeDevice& device) const {
    std::vector<std::vector<bool>> written;
    for (const sm::Bytes target : targets_) written.emplace_back(target.size());
    bool has_repeat = false;
    for (const sm::testing::FakeTransfer& transfer : device.transfers()) {
      const sm::DeviceRequest& r = transfer.request;
      for (std::int64_t i = 0; i < r.rows * r.row_bytes; ++i) {
        auto byte = written[r.shard].begin() + r.byte_offset +
                    i / r.row_bytes * r.shard_pitch_bytes + i % r.row_bytes;
        has_repeat = has_repeat || *byte;
        *byte = true;
      }
    }
    CHECK_FALSE(has_repeat);
  }

  void verify_progress(bool has_moved) const {
    REQUIRE(progress_.empty() == !has_moved);
    if (has_moved) CHECK(progress_.back().done_bytes == progress_.back().total_bytes);
    CHECK(std::is_sorted(progress_.begin(), progress_.end(), [](sm::Progress a, sm::Progress b) {
      return a.done_bytes < b.done_bytes;
    }));
  }

  sm::Span<sm::Bytes> sources_;
  sm::Span<sm::Bytes> targets_;
  Random& random_;
  sm::DeviceOptions options_;
  std::vector<sm::Progress> progress_;
};

// They do if gathering any one piece on top of a gather of them all changes nothing.
bool replicas_agree(const sm::Layout& layout, sm::Element element, const sm::ShardFormats& formats,
                    const std::vector<sm::Bytes>& shards) {
  namespace naive = sm::detail::naive;
  sm::GatherOptions options;
  options.shards = formats;
  std::vector<std::byte> all(sm::testing::reference_host_bytes(layout, element));
  sm::testing::reference_gather(layout, element, shards, all, options);
  const sm::BoxView whole = sm::detail::whole_box(layout.shape());
  for (std::size_t i = 0; i < shards.size(); ++i) {
    naive::Holding holding = naive::holding_of_shard(layout.shards()[i], element, formats, i);
    for (std::size_t k = 0; k < layout.shards()[i].piece_count(); ++k) {
      holding.pieces = {layout.shards()[i].piece(k)};
      naive::Move move(element, whole, sm::Padding::zero(), {}, {});
      move.read(holding, shards[i]);
      std::vector<std::byte> again = all;
      move.write(naive::holding_of_box(whole, element, {}), again, /*fills_holes=*/false);
      if (again != all) return false;
    }
  }
  return true;
}

sm::testing::RandomOptions small_layouts() {
  sm::testing::RandomOptions options = test::all_layout_kinds();
  options.max_elements = 600;
  return options;
}

}  // namespace

TEST_CASE("a gather through callbacks equals the reference") {
  test::for_each_seed(500, [](std::uint64_t seed) {
    sm::testing::Choices choices(seed);
    Random random(seed);
    const sm::Layout layout = sm::testing::random_layout(choices, small_layouts());
    const sm::testing::ElementOrConversion types = test::random_types(choices);
    sm::GatherOptions options{
        test::random_host_options(choices, layout, types, test::Direction::kGather)};
    options.preferred_replica = random.between(0, 2);
    options.allow_missing = true;
    INFO(choices.description());
    const sm::GatherPlan plan = must(test::gather_plan(layout, types, options));

    test::PlanBuffers buffers(layout, types, options, random, test::Direction::kGather);
    sm::testing::reference_gather(layout, types, buffers.expected_shard_bytes,
                                  buffers.host.expected(), options);
    RandomBackend(buffers.shard_bytes, {}, random)
        .run_until_accepted(plan, [&](const auto& reader, const auto&, const auto& device_options) {
          return plan.run(reader, buffers.host.bytes(), device_options);
        });
    must(buffers.check(plan));
  });
}

TEST_CASE("a scatter through callbacks equals the reference, and changes no other bit") {
  test::for_each_seed(600, [](std::uint64_t seed) {
    sm::testing::Choices choices(seed);
    Random random(seed);
    const sm::Layout layout = sm::testing::random_layout(choices, small_layouts());
    const sm::testing::ElementOrConversion types = test::random_types(choices);
    const sm::Element element = types.target_element();
    const sm::ScatterOptions options{
        test::random_host_options(choices, layout, types, test::Direction::kScatter),
        test::random_padding(choices, element)};
    INFO(choices.description());
    const sm::ScatterPlan plan = must(test::scatter_plan(layout, types, options));

    test::PlanBuffers buffers(layout, types, options, random, test::Direction::kScatter);
    sm::testing::reference_scatter(layout, types, buffers.host.expected(),
                                   buffers.expected_shard_bytes, options);
    RandomBackend backend({}, buffers.shard_bytes, random);
    backend.run_until_accepted(plan,
                               [&](const auto&, const auto& writer, const auto& device_options) {
                                 return plan.run(buffers.host.bytes(), writer, device_options);
                               });
    must(buffers.check(plan));

    const bool is_dense =
        std::all_of(options.shards.formats.begin(), options.shards.formats.end(),
                    [](const auto& format) { return format.byte_strides.empty(); });
    const bool owns_all = !options.window && !options.padding.is_kept() && is_dense;
    if (owns_all || (!element.is_packed() && !backend.writes_whole_buffers())) {
      CHECK_FALSE(backend.needed_read_back);
    }
  });
}

TEST_CASE("a reshard through callbacks equals a gather and then a scatter") {
  test::for_each_seed(300, [](std::uint64_t seed) {
    sm::testing::Choices choices(seed);
    Random random(seed);
    const auto layouts = sm::testing::random_layout_pair(choices, small_layouts());
    const sm::testing::ElementOrConversion types = test::random_types(choices);
    sm::TensorMove move = test::move_of(layouts.first, layouts.second, types);
    move.source_formats = test::random_shard_formats(choices, move.source, types.source_element());
    move.target_formats = test::random_shard_formats(choices, move.target, types.target_element());
    move.padding = test::random_padding(choices, types.target_element());
    INFO(choices.description());
    const sm::ReshardPlan plan = test::plan_of(move, test::options_of(move));

    test::ReshardBuffers buffers(move, random);
    RandomBackend(buffers.sources, buffers.targets, random)
        .run_until_accepted(plan, [&](const auto& reader, const auto& writer, const auto& options) {
          return plan.run(reader, writer, options);
        });
    buffers.verify_resharded();
  });
}

TEST_CASE("a paged reshard through callbacks equals the reference") {
  test::for_each_seed(150, [](std::uint64_t seed) {
    sm::testing::Choices choices(seed);
    Random random(seed);
    const auto through_callbacks = [&](const sm::ReshardPlan& plan, sm::Span<sm::Bytes> sources,
                                       sm::Span<sm::Bytes> targets) {
      INFO(choices.description());
      RandomBackend(sources, targets, random)
          .run_until_accepted(plan,
                              [&](const auto& reader, const auto& writer, const auto& options) {
                                return plan.run(reader, writer, options);
                              });
      return sm::Result<void>();
    };
    const sm::Result<void> compared =
        test::paged_reshard_matches_reference(choices, small_layouts(), through_callbacks);
    INFO(choices.description());
    must(compared);
  });
}

TEST_CASE("every streamed kernel copies to and from staging") {
  const std::int64_t run_bytes = GENERATE(4, 16, 36, 64, 1000);
  for (const sm::CopyOptions& copy : test::all_copy_options()) {
    sm::HostOptions options;
    options.copy = copy;
    const sm::Layout layout = test::grid(1, 4, {6000 / run_bytes + 1, 4 * run_bytes});
    for (const test::DeviceCase& tensor : test::both_ways(layout, test::kByte, options)) {
      FakeDevice device(tensor.shards());
      tensor.run_and_verify(device);
    }
  }
}

TEST_CASE("the check of replicas finds any one wrong bit, in memory and through callbacks") {
  test::for_each_seed(200, [](std::uint64_t seed) {
    sm::testing::Choices choices(seed);
    Random random(seed);
    const sm::Layout layout = sm::testing::random_layout(choices, small_layouts());
    const sm::testing::ElementOrConversion types = test::random_types(choices);
    const sm::Element element = types.source_element();
    sm::GatherOptions options;
    options.shards = test::random_shard_formats(choices, layout, element);
    options.host = test::random_format(choices, layout.shape(), types.target_element(), "the host");
    options.spread_over_replicas = random.one_in(2);
    options.check_replicas = true;
    INFO(choices.description());
    const sm::GatherPlan plan = must(test::gather_plan(layout, types, options));

    // The replicas agree on the data, and on nothing else.
    const test::PlanBuffers buffers(layout, types, options, random);
    const sm::Bytes host = buffers.host.bytes();
    buffers.hold_random_tensor(layout, types, options.shards, random);
    must(plan.run(buffers.shard_bytes, host));
    RandomBackend(buffers.shard_bytes, {}, random)
        .run_until_accepted(plan, [&](const auto& reader, const auto&, const auto& device_options) {
          return plan.run(reader, host, device_options);
        });

    const sm::Bytes victim = random.pick(buffers.shard_bytes);
    if (victim.size() == 0) return;
    const std::int64_t bit = random.between(0, static_cast<std::int64_t>(victim.size()) * 8 - 1);
    victim.data()[bit / 8] ^= std::byte{1} << bit % 8;
    const bool agree = replicas_agree(layout, element, options.shards, buffers.shard_bytes);

    FakeDevice device(buffers.shard_bytes);
    sm::DeviceOptions small_steps;
    small_steps.request_bytes = 16;
    for (const sm::Result<void>& result :
         {plan.run(buffers.shard_bytes, host), plan.run(device.reader(), host, small_steps)}) {
      REQUIRE(result.ok() == agree);
      if (!agree) CHECK(result.error().code() == sm::ErrorCode::kReplicaMismatch);
    }
  });
}
