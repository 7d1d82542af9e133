// The buffers on one side of a plan: a layout's shards, or the one host buffer.
#pragma once

#include <cstddef>
#include <cstdint>
#include <optional>
#include <string>
#include <utility>

#include "shardmath/copy/footprint.hpp"
#include "shardmath/copy/loop_nest.hpp"
#include "shardmath/core/buffer_format.hpp"
#include "shardmath/layout/layout.hpp"

SHARDMATH_NAMESPACE_BEGIN
namespace detail {

// Where a buffer's elements lie, in the copy layer's units: bits if the element is packed.
struct BufferGeometry {
  Dims strides;
  std::int64_t origin = 0;  // of the element at index 0
  std::int64_t pitch = 0;
  std::int64_t size_bytes = 0;

  // The box that starts at `index`. It borrows the strides.
  StridedSide at(std::size_t buffer, DimsView index) const {
    return {static_cast<std::uint32_t>(buffer), origin + dot(index, strides), strides, pitch};
  }
};

inline bool is_permutation_of_dims(DimsView order, std::size_t rank) {
  std::uint32_t seen = 0;
  for (const std::int64_t dim : order) {
    if (dim >= 0 && dim < to_int64(rank)) seen |= 1U << dim;
  }
  return order.size() == rank && seen + 1 == 1U << rank;
}

// `what` names the buffer in messages.
inline Result<BufferGeometry> describe_buffer(DimsView shape, Element element,
                                              const BufferFormat& format, Access access,
                                              std::string_view what) {
  const std::size_t rank = shape.size();
  const bool is_spread = element.is_packed() && format.one_element_per_byte;
  BufferGeometry geometry;
  geometry.pitch = is_spread ? 8 : element.size();
  geometry.strides = zeros(rank);
  std::int64_t size_units = 0;

  if (format.byte_strides.empty()) {
    const DimsView order = format.minor_to_major;
    if (!order.empty() && !is_permutation_of_dims(order, rank)) {
      return invalid(what, " has minor_to_major ", order, ", which does not name each of the ",
                     rank, " dims once");
    }
    size_units = element_count(shape) == 0 ? 0 : checked_add(geometry.pitch, 0);
    for (std::size_t i = 0; i < rank; ++i) {
      const std::size_t dim = order.empty() ? rank - 1 - i : to_size(order[i]);
      geometry.strides[dim] = size_units;
      size_units = checked_multiply(size_units, shape[dim]);
    }
  } else if (!format.minor_to_major.empty()) {
    return invalid(what, " has both byte_strides and minor_to_major; give one");
  } else if (element.is_packed() && !is_spread) {
    return invalid(what, " has byte strides, which cannot describe packed elements of ",
                   element.size(), " bits; set one_element_per_byte, or give minor_to_major");
  } else {
    const Result<Footprint> footprint = measure_footprint(
        shape, format.byte_strides, geometry.pitch / units_per_byte(element), access, what);
    SHARDMATH_DETAIL_TRY(footprint);
    size_units = checked_multiply(footprint->size, units_per_byte(element));
    for (std::size_t dim = 0; size_units > 0 && dim < rank; ++dim) {
      if (shape[dim] > 1)
        geometry.strides[dim] = format.byte_strides[dim] * units_per_byte(element);
    }
    if (size_units > 0) geometry.origin = footprint->origin * units_per_byte(element);
  }

  if (size_units == kOverflow) {
    const char* const unit = element.is_packed() ? " bits" : " bytes";
    return fail(ErrorCode::kLimitExceeded, what, " of shape ", shape, " and elements of ",
                element.size(), unit, " takes more than 2^62", unit);
  }
  geometry.size_bytes = element.is_packed() ? ceil_div(size_units, 8) : size_units;
  return geometry;
}

class Side {
 public:
  SHARDMATH_DETAIL_OUT_OF_LINE_COPIES(Side);

  // `role` is what messages call one of the buffers: "shard", "source shard".
  static Side of_shards(Layout layout, ShardFormats formats, Access access, const char* role) {
    return {std::move(layout), {}, std::move(formats), access, role};
  }

  static Side of_host(DimsView shape, const BufferFormat& format, Access access) {
    ShardFormats formats;
    if (format != BufferFormat{}) formats.formats = std::vector<BufferFormat>(1, format);
    return {std::nullopt, shape, std::move(formats), access, "the host buffer"};
  }

  bool is_host() const { return !layout_; }
  const Layout& layout() const { return *layout_; }
  const char* role() const { return role_; }
  std::size_t buffer_count() const { return layout_ ? layout_->shards().size() : 1; }

  DimsView data_shape(std::size_t buffer) const {
    return layout_ ? layout_->shards()[buffer].data_shape() : DimsView(host_shape_);
  }
  DimsView buffer_shape(std::size_t buffer) const {
    return layout_ && formats_.padded ? layout_->shards()[buffer].buffer_shape : data_shape(buffer);
  }

  SHARDMATH_DETAIL_COLD std::string name(std::size_t buffer) const {
    if (!layout_) return role_;
    return concat(role_, " ", buffer, " (device ", layout_->shards()[buffer].device, ")");
  }

  // What does not depend on any one buffer.
  Result<void> check() const {
    if (formats_.formats.size() > 1 && formats_.formats.size() != buffer_count()) {
      return invalid(formats_.formats.size(), " buffer formats were given for ", buffer_count(),
                     " ", role_, "s; give none, one for all, or one for each");
    }
    if (!layout_ || layout_->values() == ShardValues::kReplicas) return {};
    return fail(ErrorCode::kUnsupported, "the ", buffer_count(), " ", role_, "s of shape ",
                layout_->shape(),
                layout_->values() == ShardValues::kPartialSums
                    ? " hold partial sums, not replicas: the tensor is their reduction"
                    : " hold manual values, not replicas: they make up no global tensor",
                ", so it cannot be copied to or from them");
  }

  // After check().
  Result<BufferGeometry> geometry(std::size_t buffer, Element element) const {
    if (buffer >= buffer_count()) {
      return invalid("there is no ", role_, " ", buffer, " among ", buffer_count());
    }
    const auto describe = [&](std::string_view what) {
      const std::size_t count = formats_.formats.size();
      const BufferFormat dense;
      return describe_buffer(buffer_shape(buffer), element,
                             count == 0 ? dense : formats_.formats[count == 1 ? 0 : buffer],
                             access_, what);
    };
    // The name costs more than the rest, so it is made only for a message.
    Result<BufferGeometry> described = describe({});
    if (!described.ok()) described = describe(name(buffer));
    return described;
  }

  bool have_same_geometry(std::size_t a, std::size_t b) const {
    return a == b || (formats_.formats.size() <= 1 && buffer_shape(a) == buffer_shape(b));
  }

 private:
  Side(std::optional<Layout> layout, DimsView host_shape, ShardFormats formats, Access access,
       const char* role)
      : layout_(std::move(layout)),
        host_shape_(host_shape),
        formats_(std::move(formats)),
        access_(access),
        role_(role) {}

  std::optional<Layout> layout_;
  Dims host_shape_;
  ShardFormats formats_;
  Access access_;
  const char* role_;
};

// Remembers the last buffer's geometry, which the next usually shares.
class GeometryCache {
 public:
  GeometryCache(const Side& side, Element element) : side_(side), element_(element) {}

  SHARDMATH_DETAIL_NOINLINE Result<void> select(std::size_t buffer) {
    if (buffer_ && side_.have_same_geometry(*buffer_, buffer)) return {};
    const Result<BufferGeometry> described = side_.geometry(buffer, element_);
    SHARDMATH_DETAIL_TRY(described);
    geometry_ = *described;
    buffer_ = buffer;
    return {};
  }

  // Of the buffer last selected.
  const BufferGeometry* operator->() const { return &geometry_; }

 private:
  const Side& side_;
  Element element_;
  std::optional<std::size_t> buffer_;
  BufferGeometry geometry_;
};

}  // namespace detail
SHARDMATH_NAMESPACE_END
