// SPDX-License-Identifier: Apache-2.0
// As much of protobuf's wire format as OpSharding needs: varints and length-prefixed fields.
#pragma once

#include <cstddef>
#include <cstdint>
#include <string>
#include <string_view>

#include "shardmath/detail/support/errors.hpp"
#include "shardmath/detail/support/vector.hpp"
#include "shardmath/values/bytes.hpp"

SHARDMATH_NAMESPACE_BEGIN
namespace detail {

enum class WireType { kVarint = 0, kFixed64 = 1, kLengthPrefixed = 2, kFixed32 = 5 };

inline void write_varint(std::string& out, std::uint64_t value) {
  for (; value >= 0x80; value >>= 7) out += static_cast<char>((value & 0x7F) | 0x80);
  out += static_cast<char>(value);
}

inline void write_tag(std::string& out, std::uint64_t field, WireType type) {
  write_varint(out, field << 3 | static_cast<std::uint64_t>(type));
}

// Writes nothing for 0, the default.
inline void write_number(std::string& out, std::uint64_t field, std::int64_t value) {
  if (value == 0) return;
  write_tag(out, field, WireType::kVarint);
  write_varint(out, static_cast<std::uint64_t>(value));
}

inline void write_message(std::string& out, std::uint64_t field, const std::string& payload) {
  write_tag(out, field, WireType::kLengthPrefixed);
  write_varint(out, payload.size());
  out += payload;
}

inline void write_packed(std::string& out, std::uint64_t field, Span<std::int64_t> values) {
  std::string payload;
  for (const std::int64_t value : values) write_varint(payload, static_cast<std::uint64_t>(value));
  if (!values.empty()) write_message(out, field, payload);
}

// Reads the fields of one message. Like Scanner, it keeps the first error, in `status`, which the
// readers of nested messages share, and from then on finds no more fields.
class WireReader {
 public:
  WireReader(ConstBytes bytes, Result<void>& status)
      : bytes_(bytes.data()), end_(bytes.size()), status_(status) {}

  bool ok() const { return status_.ok(); }
  std::size_t position() const { return position_; }
  std::size_t field_position() const { return field_position_; }
  std::uint64_t field() const { return tag_ >> 3; }

  // Moves to the next field, which the caller must then read or skip.
  bool next_field() {
    if (at_end()) return false;
    field_position_ = position_;
    tag_ = varint();
    if (field() == 0 || tag_ > UINT32_MAX)
      malformed("a field number from 1 to 2^29-1, found ", field());
    return ok();
  }

  // The same, skipping all but the field `wanted`.
  bool next_field(std::uint64_t wanted) {
    while (next_field()) {
      if (field() == wanted) return true;
      skip_field();
    }
    return false;
  }

  std::int64_t number() {
    require_type(WireType::kVarint);
    return static_cast<std::int64_t>(varint());
  }

  // Appends one entry of a repeated field, or all of them if it is packed.
  void numbers(std::size_t limit, Vector<std::int64_t>& values) {
    if (type() != WireType::kLengthPrefixed) return append(number(), limit, values);
    for (WireReader packed = message(); !packed.at_end();) {
      append(static_cast<std::int64_t>(packed.varint()), limit, values);
    }
  }

  WireReader message() {
    require_type(WireType::kLengthPrefixed);
    const std::uint64_t size = varint();
    WireReader nested = *this;
    advance(size);
    nested.end_ = position_;
    return nested;
  }

  // Points into the bytes that are being read.
  std::string_view text() {
    const WireReader nested = message();
    return {reinterpret_cast<const char*>(bytes_) + nested.position_,
            nested.end_ - nested.position_};
  }

  void skip_field() {
    switch (type()) {
      case WireType::kVarint:
        varint();
        return;
      case WireType::kLengthPrefixed:
        return advance(varint());
      case WireType::kFixed64:
        return advance(8);
      case WireType::kFixed32:
        return advance(4);
    }
    malformed("wire type 0, 1, 2 or 5, found ", tag_ & 7);
  }

  // "position N: <parts...>"
  template <class... Parts>
  void reject(std::size_t at, ErrorCode code, Parts... parts) {
    // NOLINTNEXTLINE(performance-unnecessary-value-param)
    if (ok()) status_ = fail(code, "position ", at, ": ", parts...);
  }

 private:
  bool at_end() const { return position_ == end_ || !ok(); }
  WireType type() const { return static_cast<WireType>(tag_ & 7); }

  template <class... Parts>
  void malformed(Parts... parts) {
    reject(field_position_, ErrorCode::kParse, "expected ", parts...);
  }

  void require_type(WireType wanted) {
    if (type() == wanted) return;
    malformed("wire type ", static_cast<int>(wanted), " for field ", field(), ", found ", tag_ & 7);
  }

  std::uint64_t varint() {
    std::uint64_t value = 0;
    for (int shift = 0; shift < 64 && position_ < end_; shift += 7) {
      const auto byte = static_cast<std::uint64_t>(bytes_[position_++]);
      if (shift == 63 && byte > 1) break;
      value |= (byte & 0x7F) << shift;
      if (byte < 0x80) return value;
    }
    malformed("a whole varint of at most 64 bits");
    return 0;
  }

  void advance(std::uint64_t size) {
    if (size > end_ - position_) {
      return malformed(size, " bytes in field ", field(), ", found ", end_ - position_);
    }
    position_ += static_cast<std::size_t>(size);
  }

  void append(std::int64_t value, std::size_t limit, Vector<std::int64_t>& values) {
    if (values.size() < limit) return values.push_back(value);
    reject(field_position_, ErrorCode::kLimitExceeded, "field ", field(), " may hold at most ",
           limit, " numbers");
  }

  const std::byte* bytes_;
  std::size_t position_ = 0;
  std::size_t end_;
  std::size_t field_position_ = 0;
  std::uint64_t tag_ = 0;
  Result<void>& status_;
};

}  // namespace detail
SHARDMATH_NAMESPACE_END
