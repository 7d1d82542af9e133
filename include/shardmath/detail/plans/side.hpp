// SPDX-License-Identifier: Apache-2.0
// The buffers on one side of a plan: a layout's shards. The host buffer is a layout of one shard.
#pragma once

#include <cstddef>
#include <cstdint>
#include <optional>
#include <string>
#include <utility>
#include <vector>

#include "shardmath/detail/layout/layout_data.hpp"
#include "shardmath/detail/lowering/describe_buffer.hpp"
#include "shardmath/detail/lowering/list_builder.hpp"

SHARDMATH_NAMESPACE_BEGIN
namespace detail {

// What messages call a side's buffers.
struct Role {
  const char* name;         // "shard", "source shard", "the host buffer"
  bool is_numbered = true;  // false where the caller gave one buffer, and no layout
};

// Its buffers are dense and row-major until set_formats says otherwise.
class Side {
 public:
  SHARDMATH_DETAIL_OUT_OF_LINE_COPIES(Side);

  Side(const Layout& layout, Element type, Access access, Role role)
      : element(type), layout_(layout), access_(access), role_(role) {}

  Element element;
  bool has_quantized_rows = false;  // as this side or the other says
  // The dim that this side or the other is paged along. No padding is written along it or after it.
  std::optional<std::size_t> paged_dim;

  const Layout& layout() const { return layout_; }
  Role role() const { return role_; }
  std::size_t buffer_count() const { return layout_.shards().size(); }
  DimsView shape() const { return layout_.shape(); }

  DimsView data_shape(std::size_t buffer) const { return layout_.shards()[buffer].data_shape(); }
  DimsView buffer_shape(std::size_t buffer) const {
    return is_padded_ ? layout_.shards()[buffer].buffer_shape : data_shape(buffer);
  }

  bool is_written() const { return access_ == Access::kWrite; }
  bool is_padded() const { return is_padded_; }

  // Whether the buffer's format has byte strides or a page stride.
  bool has_strides(std::size_t buffer) const {
    if (formats_.empty()) return false;
    const BufferFormat& format = format_of(buffer);
    return !format.byte_strides.empty() || (format.paging && format.paging->page_stride_bytes > 0);
  }

  // That of every buffer. Null if they have no pages.
  const Paging* paging() const {
    return formats_.empty() || !formats_[0].paging ? nullptr : &*formats_[0].paging;
  }

  SHARDMATH_DETAIL_COLD std::string name(std::size_t buffer) const {
    if (!role_.is_numbered) return role_.name;
    return concat(role_.name, " ", buffer, " (device ", layout_.shards()[buffer].device, ")");
  }

  // Checks what does not depend on any one buffer.
  SHARDMATH_DETAIL_NOINLINE Result<void> set_formats(Span<BufferFormat> formats, bool is_padded) {
    is_padded_ = is_padded;
    if (formats.empty() || (formats.size() == 1 && formats[0] == BufferFormat{})) return {};
    if (formats.size() > 1 && formats.size() != buffer_count()) {
      return invalid(formats.size(), " buffer formats were given for ", buffer_count(), " ",
                     role_.name, "s; give none, one for all, or one for each");
    }
    auto kept = Shared<std::vector<BufferFormat>>::make(formats.begin(), formats.end());
    formats_ = *kept;
    formats_owner_ = std::move(kept);
    describe_formatted_ = describe_formatted;
    for (std::size_t i = 1; i < formats.size(); ++i) {
      std::optional<Paging> other = formats[i].paging;
      if (other && paging() != nullptr) other->page_stride_bytes = paging()->page_stride_bytes;
      if (other == formats[0].paging) continue;
      return invalid(name(i), " is not paged as ", name(0),
                     " is: they share a table, so only their page_stride_bytes may differ");
    }
    return paging() != nullptr ? check_paging(*paging(), shape().size(), name(0)) : Result<void>();
  }

  // Whether its element and its values can be copied at all.
  SHARDMATH_DETAIL_NOINLINE Result<void> check() const {
    SHARDMATH_TRY(check_element(element));
    if (layout_.values() == ShardValues::kReplicas) return {};
    return fail(ErrorCode::kUnsupported, "the ", buffer_count(), " ", role_.name, "s of shape ",
                layout_.shape(),
                layout_.values() == ShardValues::kPartialSums
                    ? " hold partial sums, not replicas: the tensor is their reduction"
                    : " hold manual values, not replicas: they make up no global tensor",
                ", so it cannot be copied to or from them");
  }

  // After check().
  SHARDMATH_DETAIL_NOINLINE Result<void> describe(std::size_t buffer,
                                                  Addressing& addressing) const {
    if (buffer >= buffer_count()) {
      return invalid("there is no ", role_.name, " ", buffer, " among ", buffer_count());
    }
    // The name costs more than the rest, so it is made only for a message.
    if (describe(buffer, addressing, {}).ok()) return {};
    return describe(buffer, addressing, name(buffer));
  }

  // 0 if the buffer's format is invalid, or there is no such buffer.
  SHARDMATH_DETAIL_NOINLINE ByteRange origin_and_size(std::size_t buffer) const {
    Addressing addressing;
    if (!describe(buffer, addressing).ok()) return {};
    return {addressing.origin / units_per_byte(addressing.slot), addressing.size_bytes};
  }

  // Whether the two differ at most in their data_shape().
  bool are_alike(std::size_t a, std::size_t b) const {
    return a == b ||
           (formats_.size() <= 1 && are_equal(buffer_shape(a), buffer_shape(b)) && !flat_range(a));
  }

  void set_data_shape(std::size_t buffer, Addressing& addressing) const {
    const DimsView data = data_shape(buffer);
    for (std::size_t dim = 0; dim < data.size(); ++dim) {
      addressing.data_shape[dim] = dim == paged_dim ? INT64_MAX : data[dim];
    }
  }

 private:
  // The shards of a grid share one shape.
  static bool are_equal(DimsView a, DimsView b) { return a.data() == b.data() || a == b; }

  std::optional<FlatRange> flat_range(std::size_t buffer) const {
    return layout_.shards()[buffer].flat_range();
  }

  const BufferFormat& format_of(std::size_t buffer) const {
    return formats_[formats_.size() == 1 ? 0 : buffer];
  }

  static Result<void> describe_formatted(const Side& side, std::size_t buffer,
                                         Addressing& addressing, std::string_view what) {
    const BufferFormat& format = side.format_of(buffer);
    SHARDMATH_TRY(describe_buffer(addressing, side.buffer_shape(buffer), side.element, format,
                                  side.access_, what));
    const bool is_row_major = format.byte_strides.empty() && format.minor_to_major.empty() &&
                              format.tiles.empty() && !format.paging;
    if (is_row_major || !side.flat_range(buffer)) return {};
    return invalid(what, " holds a flat range, which takes no strides, order, tiles or pages");
  }

  SHARDMATH_DETAIL_NOINLINE Result<void> describe(std::size_t buffer, Addressing& addressing,
                                                  std::string_view what) const {
    SHARDMATH_TRY(formats_.empty()
                      ? describe_row_major(addressing, buffer_shape(buffer), element, what)
                      : describe_formatted_(*this, buffer, addressing, what));
    set_data_shape(buffer, addressing);
    addressing.has_tail = !paged_dim;
    const std::optional<FlatRange> flat = flat_range(buffer);
    if (!flat) return {};
    return keep_flat_range(addressing, flat->offset, flat->extent,
                           is_padded_ ? flat->padded_extent : flat->extent, what);
  }

  Layout layout_;
  bool is_padded_ = true;
  Span<BufferFormat> formats_;  // none, one for all, or one for each
  Shared<const void> formats_owner_;
  // Only set_formats names the function, so a file that gives no format compiles none of them.
  decltype(&describe_formatted) describe_formatted_ = nullptr;
  Access access_;
  Role role_;
};

// Remembers the last buffer's addressing, which the next usually shares.
class AddressingCache {
 public:
  explicit AddressingCache(const Side& side) : side_(side) {}

  // For a side with pages. It borrows the table.
  void set_table(Span<std::int64_t> page_table) { addressing_.page_table = page_table; }

  const Side& side() const { return side_; }

  SHARDMATH_DETAIL_NOINLINE Result<void> select(std::size_t buffer) {
    if (buffer == buffer_ && buffer != kNone) return {};
    if (buffer_ != kNone && side_.are_alike(buffer_, buffer)) {
      side_.set_data_shape(buffer, addressing_);
    } else {
      buffer_ = kNone;
      SHARDMATH_TRY(side_.describe(buffer, addressing_));
    }
    buffer_ = buffer;
    return {};
  }

  // For a buffer that the plan has checked. Valid until the next call.
  const Addressing& of(std::size_t buffer) {
    if (buffer != buffer_) select_checked(buffer);
    return addressing_;
  }
  Operand operand(std::size_t buffer) { return {buffer, of(buffer)}; }

 private:
  static constexpr std::size_t kNone = SIZE_MAX;

  SHARDMATH_DETAIL_NOINLINE void select_checked(std::size_t buffer) {
    [[maybe_unused]] const bool is_valid = select(buffer).ok();
    SHARDMATH_ASSERT(is_valid);
  }

  const Side& side_;
  std::size_t buffer_ = kNone;
  Addressing addressing_;
};

}  // namespace detail
SHARDMATH_NAMESPACE_END
