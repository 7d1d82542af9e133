// SPDX-License-Identifier: Apache-2.0
// Checks the buffers of an all-to-all, and names them in its messages.
#pragma once

#include <cstddef>
#include <cstdint>
#include <string>

#include "shardmath/detail/all_to_all/parts.hpp"
#include "shardmath/detail/lowering/find_clash.hpp"
#include "shardmath/values/source_buffers.hpp"

SHARDMATH_NAMESPACE_BEGIN
namespace detail {

class BindCheck {
 public:
  Result<void> add_shards(const char* role, Span<LocalShard> shards, Span<LocalSide> sides,
                          SourceBuffers buffers, bool are_written) {
    if (buffers.size() != shards.size()) {
      return fail(ErrorCode::kBufferMismatch, buffers.size(),
                  " buffers were given for this rank's ", shards.size(), " ", role, " shards");
    }
    std::size_t position = 0;
    for (const LocalSide& local : sides) {
      for (const BufferNeed& need : local.needs) {
        const ConstBytes given = buffers[position];
        const Name name{role, position, &shards[position]};
        if (!is_plainly_right(given, need)) {
          SHARDMATH_TRY(check_closely(given, need, local.side, [&] { return name.text(); }));
        }
        claim(name, local.needs.bytes_of(need, address_of(given.data())), are_written);
        ++position;
      }
    }
    return {};
  }

  // It may be larger than it needs to be. The transport writes the receive buffer.
  Result<void> add_message_buffer(const char* name, ConstBytes given, std::int64_t size_bytes) {
    if (!holds_bytes(given.size(), size_bytes)) {
      return short_buffer_error(name, given.size(), size_bytes);
    }
    claim({name, 0, nullptr}, {address_of(given.data()), size_bytes, nullptr, 0},
          /*is_written=*/true);
    return {};
  }

  Result<void> check_overlaps() const {
    const Clash clash = ClashFinder::find(claims_);
    if (clash.written == nullptr) return {};
    return clash_error(names_[clash.written->buffer].text(), names_[clash.other->buffer].text());
  }

 private:
  struct Name {
    const char* role;
    std::size_t position;
    const LocalShard* shard;  // null for a message buffer

    std::string text() const {
      if (shard == nullptr) return role;
      return concat(role, " buffer ", position, " (tensor ", shard->tensor, ", shard ",
                    shard->shard, ")");
    }
  };

  void claim(Name name, ByteSet bytes, bool is_written) {
    if (bytes.run_bytes == 0) return;
    claims_.push_back({bytes, 0, static_cast<std::uint32_t>(names_.size()), is_written});
    names_.push_back(name);
  }

  Vector<Claim> claims_;
  Vector<Name> names_;
};

}  // namespace detail
SHARDMATH_NAMESPACE_END
