// SPDX-License-Identifier: Apache-2.0
#include "results.hpp"

#include <nanobind/ndarray.h>

#include <cstdint>
#include <map>
#include <memory>
#include <shardmath/pages.hpp>
#include <utility>

namespace native {
namespace {

// A result that cannot fill a huge page is cheaper on NumPy's heap.
constexpr std::int64_t kLeastPageBufferBytes = std::int64_t{2} << 20;

// A NumPy array of bytes that owns a PageBuffer.
nb::object allocate_pages(std::int64_t size_bytes) {
  sm::Result<sm::PageBuffer> pages = sm::PageBuffer::allocate(size_bytes);
  if (!pages.ok()) {
    PyErr_SetString(PyExc_MemoryError, pages.error().message().c_str());
    throw nb::python_error();
  }
  auto buffer = std::make_unique<sm::PageBuffer>(std::move(*pages));
  const nb::capsule owner(buffer.get(),
                          [](void* held) noexcept { delete static_cast<sm::PageBuffer*>(held); });
  sm::PageBuffer* const owned = buffer.release();
  return nb::cast(nb::ndarray<nb::numpy, std::uint8_t>(owned->data(), {owned->size()}, owner));
}

}  // namespace

const ResultMaker& ResultMaker::of(Library library, const ElementType& type) {
  // The GIL guards this.
  static std::map<std::pair<Library, const ElementType*>, ResultMaker> makers;
  const auto found = makers.find({library, &type});
  if (found != makers.end()) return found->second;

  const nb::object recipe =
      array_rules().attr("result_recipe")(static_cast<int>(library), type.name);
  ResultMaker maker;
  maker.type_ = &type;
  maker.empty_ = kept_forever(nb::module_::import_("numpy").attr("empty"));
  maker.numpy_dtype_ = kept_forever(recipe[0]);
  maker.take_over_ = kept_forever(recipe[1]);
  return makers.try_emplace({library, &type}, maker).first->second;
}

Array ResultMaker::allocate(sm::DimsView shape) const {
  const std::int64_t size_bytes = type_->element().bytes_for(sm::element_count(shape));
  const nb::object array =
      size_bytes < kLeastPageBufferBytes
          ? empty_(to_tuple(shape), numpy_dtype_)
          : allocate_pages(size_bytes).attr("view")(numpy_dtype_).attr("reshape")(to_tuple(shape));
  return borrow(array, Access::kWrite, {"the result"});
}

nb::object ResultMaker::finish(const Array& written) const {
  return take_over_.is_none() ? written.owner : take_over_(written.owner);
}

}  // namespace native
