// SPDX-License-Identifier: Apache-2.0
// The reference judges the plans, so its own results are written out here.

#include <cstdint>
#include <vector>

#include "shardmath/testing.hpp"
#include "support/test.hpp"

namespace {

namespace kit = sm::testing;
using Octets = std::vector<std::uint8_t>;

// Two rows of three, cut into two columns and one, each padded to two.
sm::Layout uneven_columns() {
  return sm::make_layout(sm::Sharding::iota({1, 2}).value(), {2, 3}, 2).value();
}

// The shards' bytes after a scatter, end to end. They start as 0xee.
Octets scattered(const Octets& host, sm::Element element, const sm::ScatterOptions& options = {}) {
  const sm::Layout layout = uneven_columns();
  Octets left(kit::reference_shard_bytes(layout, element, 0, options.shards), 0xee);
  Octets right(kit::reference_shard_bytes(layout, element, 1, options.shards), 0xee);
  REQUIRE(kit::reference_host_bytes(layout, element, options) == host.size());
  kit::reference_scatter(layout, element, host, {left, right}, options);
  for (const std::uint8_t byte : right) left.push_back(byte);
  return left;
}

TEST_CASE("the reference scatters as written out") {
  const Octets host = {1, 2, 3, 4, 5, 6};
  const sm::Element byte = sm::Element::bytes(1);
  sm::ScatterOptions options;
  SECTION("with zero padding") { CHECK(scattered(host, byte) == Octets{1, 2, 4, 5, 3, 0, 6, 0}); }
  SECTION("with padding kept") {
    options.padding = sm::Padding::keep();
    CHECK(scattered(host, byte, options) == Octets{1, 2, 4, 5, 3, 0xee, 6, 0xee});
  }
  SECTION("to unpadded column-major shards") {
    options.shards = {/*padded=*/false, {{{}, {0, 1}}}};
    CHECK(scattered(host, byte, options) == Octets{1, 4, 2, 5, 3, 6});
  }
  SECTION("from rows in reverse") {
    options.host.byte_strides = {-3, 1};
    CHECK(scattered(host, byte, options) == Octets{4, 5, 1, 2, 6, 0, 3, 0});
  }
  SECTION("from a window") {
    options.window = sm::Box({1, 1}, {1, 2});
    CHECK(scattered({5, 6}, byte, options) == Octets{0xee, 0xee, 0xee, 5, 0xee, 0xee, 6, 0});
  }
  SECTION("packed, the first element in the low bits") {
    CHECK(scattered({0x21, 0x43, 0x65}, sm::Element::bits(4)) == Octets{0x21, 0x54, 0x03, 0x06});
  }
}

TEST_CASE("the reference gathers the preferred replica and ignores padding") {
  Octets host(6);
  kit::reference_gather(uneven_columns(), sm::Element::bytes(1),
                        {Octets{1, 2, 4, 5}, Octets{3, 9, 6, 9}}, host);
  CHECK(host == Octets{1, 2, 3, 4, 5, 6});

  sm::GatherOptions options;
  options.preferred_replica = 1;
  kit::reference_gather(sm::make_layout(sm::Sharding::replicated(), {}, 3).value(),
                        sm::Element::bytes(1), {Octets{7}, Octets{8}, Octets{9}}, host, options);
  CHECK(host[0] == 8);
}

TEST_CASE("random buffers have their shards' sizes and differ") {
  kit::Choices choices(0);
  kit::Buffers buffers =
      kit::random_shard_buffers(choices, uneven_columns(), sm::Element::bytes(3));
  CHECK(choices.record().empty());
  const std::vector<sm::Bytes> views = kit::views_of(buffers);
  REQUIRE(views.size() == 2);
  CHECK((views[1].data() == buffers[1].data() && views[1].size() == 12));
  CHECK_FALSE(kit::check_same_bytes("one", views[0], views[1]).ok());
}

TEST_CASE("a comparison names the first difference") {
  kit::check_same_bytes("nothing", {}, {}).value();
  test::must_fail(kit::check_same_bytes("mine", Octets{1, 2, 3}, Octets{1, 7, 8}),
                  sm::ErrorCode::kBufferMismatch, {"byte 1 of 3 in mine is 2, not 7"});
  test::must_fail(kit::check_same_bytes("mine", Octets{1}, Octets{1, 7}),
                  sm::ErrorCode::kBufferMismatch, {"mine has 1 bytes, not 2"});
}

}  // namespace
