// SPDX-License-Identifier: Apache-2.0
// Plain NumPy arrays, and plain tensors that are only read, are borrowed here at once. All others
// go through shardmath._arrays, which also words the refusals.
#include "arrays.hpp"

#include <cstddef>
#include <cstdint>
#include <string>
#include <tuple>

#include "dlpack_exchange.hpp"

namespace native {
namespace {

using sm::ErrorCode;

// These are set on first use, under the GIL. The initializer of a static could deadlock instead,
// since an import lets other threads run.
nb::handle rules_module;
nb::handle ndarray_type;
nb::handle tensor_type;
dlpack::Describe describe_tensor = nullptr;

nb::handle interned(const char* name) { return PyUnicode_InternFromString(name); }

const ElementType& type_of(nb::handle array) {
  static const nb::handle name = interned("dtype");
  return element_type_of(nb::getattr(array, name));
}

// `first` is the address of the element at index 0. The strides count units of `unit_bytes`.
template <class Integer>
void set_memory(Array& array, std::byte* first, std::size_t rank, const Integer* shape,
                const Integer* strides, std::int64_t unit_bytes, const ArrayName& name) {
  if (rank > sm::kMaxRank) {
    refuse(ErrorCode::kLimitExceeded, "{} has {} dims, but the limit is {}", name.text(), rank,
           sm::kMaxRank);
  }
  for (std::size_t dim = 0; dim < rank; ++dim) array.shape.push_back(shape[dim]);
  if (sm::BoxView{{}, array.shape}.empty()) return;
  if (first == nullptr) refuse(ErrorCode::kUnsupported, "{} has no memory", name.text());

  // A dim of extent 1 may have any stride.
  const auto stride_bytes = [&](std::size_t dim) -> std::int64_t {
    return shape[dim] == 1 ? 0 : strides[dim] * unit_bytes;
  };
  bool is_dense = true;
  std::int64_t before_bytes = 0;
  std::int64_t size_bytes = array.type->size_bytes;
  for (std::size_t dim = rank; dim-- > 0;) {
    is_dense = is_dense && (shape[dim] == 1 || stride_bytes(dim) == size_bytes);
    const std::int64_t reach_bytes = stride_bytes(dim) * (shape[dim] - 1);
    if (reach_bytes < 0) before_bytes -= reach_bytes;
    size_bytes += reach_bytes < 0 ? -reach_bytes : reach_bytes;
  }
  array.bytes = {first - before_bytes, size_bytes};
  if (is_dense) return;
  for (std::size_t dim = 0; dim < rank; ++dim) array.byte_strides.push_back(stride_bytes(dim));
}

// Asking for no format lets the types of ml_dtypes through, which have none.
void borrow_ndarray(Array& array, Access access, const ArrayName& name) {
  array.type = &type_of(array.owner);
  struct View : Py_buffer {
    ~View() { PyBuffer_Release(this); }
  } view{};
  if (PyObject_GetBuffer(array.owner.ptr(), &view, PyBUF_STRIDES) != 0) throw nb::python_error();
  if (access == Access::kWrite && view.readonly != 0) {
    refuse(ErrorCode::kInvalidArgument, "{} is read-only", name.text());
  }
  set_memory(array, static_cast<std::byte*>(view.buf), static_cast<std::size_t>(view.ndim),
             view.shape, view.strides, 1, name);
}

// False for a tensor that needs a closer look.
bool borrow_plain_tensor(Array& array, const ArrayName& name) {
  static const nb::handle is_neg = interned("is_neg");
  static const nb::handle is_conj = interned("is_conj");
  const nb::handle tensor = array.owner;
  array.library = Library::kTorch;
  array.type = &type_of(tensor);
  if (nb::cast<bool>(tensor.attr(is_neg)())) return false;
  const bool may_be_complex = !array.type->convertible;
  if (may_be_complex && nb::cast<bool>(tensor.attr(is_conj)())) return false;
  dlpack::Tensor view{};
  if (describe_tensor(tensor.ptr(), &view) != 0) {
    PyErr_Clear();
    return false;
  }
  if (view.device_type != dlpack::kCpu || view.data == nullptr) return false;
  set_memory(array, view.data + view.offset_bytes, static_cast<std::size_t>(view.rank), view.shape,
             view.element_strides, array.type->size_bytes, name);
  return true;
}

void borrow_any_tensor(Array& array, Access access, const ArrayName& name) {
  if (!tensor_type.is_valid()) {
    tensor_type = kept_forever(nb::module_::import_("torch").attr("Tensor"));
    describe_tensor = dlpack::describer_of(tensor_type);
  }
  array.type = &type_of(array.owner);
  const auto [address, shape, strides] = nb::cast<std::tuple<std::uintptr_t, Integers, Integers>>(
      array_rules().attr("locate_tensor")(array.owner, name.text(), access == Access::kWrite));
  // NOLINTNEXTLINE(performance-no-int-to-ptr): PyTorch gives the address as a number.
  set_memory(array, reinterpret_cast<std::byte*>(address), shape.size(), shape.data(),
             strides.data(), array.type->size_bytes, name);
}

void borrow_into(Array& array, nb::handle given, Access access, const ArrayName& name) {
  const nb::handle rules = array_rules();
  array.owner = nb::borrow(given);
  if (given.type().is(ndarray_type)) return borrow_ndarray(array, access, name);
  if (given.type().is(tensor_type) && describe_tensor != nullptr && access == Access::kRead &&
      borrow_plain_tensor(array, name)) {
    return;
  }
  array.library = static_cast<Library>(nb::cast<int>(rules.attr("library_of")(given, name.text())));
  if (array.library == Library::kTorch) return borrow_any_tensor(array, access, name);
  array.owner = rules.attr("as_ndarray")(given, name.text(), access == Access::kWrite);
  borrow_ndarray(array, access, name);
}

// Whether `given` is `shape`, less some dims of extent 1 at most.
bool fits(sm::DimsView given, sm::DimsView shape) {
  std::size_t matched = 0;
  for (const std::int64_t extent : shape) {
    if (matched < given.size() && given[matched] == extent) {
      ++matched;
    } else if (extent != 1) {
      return false;
    }
  }
  return matched == given.size();
}

// For an array that fits the shape.
sm::BufferFormat format_in(const Array& array, sm::DimsView shape) {
  sm::BufferFormat format;
  if (array.byte_strides.empty()) return format;
  std::size_t matched = 0;
  for (const std::int64_t extent : shape) {
    const bool has_dim = matched < array.shape.size() && array.shape[matched] == extent;
    format.byte_strides.push_back(has_dim ? array.byte_strides[matched++] : 0);
  }
  return format;
}

[[noreturn]] void refuse_shape(const Array& array, const sm::Shard& shard, const ArrayName& name) {
  if (shard.buffer_shape == shard.data_shape()) {
    refuse(ErrorCode::kBufferMismatch, "{} has shape {}, but its shard has shape {}", name.text(),
           to_tuple(array.shape), to_tuple(shard.buffer_shape));
  }
  refuse(ErrorCode::kBufferMismatch,
         "{} has shape {}; all must be padded, here to {}, or all unpadded, here {}", name.text(),
         to_tuple(array.shape), to_tuple(shard.buffer_shape), to_tuple(shard.data_shape()));
}

// A tuple, since another thread could change a list.
nb::tuple one_for_each_shard(nb::handle arrays, const sm::Layout& layout, const char* argument) {
  if (!nb::isinstance<nb::list>(arrays) && !nb::isinstance<nb::tuple>(arrays)) {
    const nb::str message("{} must be a list or a tuple of arrays, not {}");
    throw nb::type_error(message.format(argument, nb::inst_name(arrays)).c_str());
  }
  nb::tuple items(arrays);
  if (items.size() != layout.shards().size()) {
    refuse(ErrorCode::kBufferMismatch, "{} has {} arrays, but the layout has {} shards", argument,
           items.size(), layout.shards().size());
  }
  return items;
}

}  // namespace

const char* to_string(Library library) {
  if (library == Library::kNumpy) return "numpy";
  return library == Library::kTorch ? "torch" : "jax";
}

nb::handle array_rules() {
  if (!rules_module.is_valid()) {
    ndarray_type = kept_forever(nb::module_::import_("numpy").attr("ndarray"));
    rules_module = kept_forever(nb::module_::import_("shardmath._arrays"));
  }
  return rules_module;
}

std::string ArrayName::text() const {
  return position ? argument + ("[" + std::to_string(*position) + "]") : argument;
}

Array borrow(nb::handle array, Access access, const ArrayName& name) {
  Array borrowed;
  borrow_into(borrowed, array, access, name);
  return borrowed;
}

ShardArrays borrow_shards(nb::handle arrays, const sm::Layout& layout, Access access,
                          const char* argument) {
  const nb::tuple items = one_for_each_shard(arrays, layout, argument);
  const std::size_t count = layout.shards().size();
  ShardArrays shards;
  shards.arrays.resize(count);
  shards.buffers.resize(count);
  bool all_unpadded = true;
  bool all_dense = true;
  for (std::size_t i = 0; i < count; ++i) {
    const nb::handle given = items[i];
    if (given.is_none()) continue;
    const ArrayName name{argument, i};
    Array& array = shards.arrays[i];
    borrow_into(array, given, access, name);
    if (shards.type != nullptr && shards.type != array.type) {
      refuse(ErrorCode::kBufferMismatch, "{} holds {}, but an earlier one holds {}", name.text(),
             array.type->name, shards.type->name);
    }
    shards.type = array.type;
    const sm::Shard& shard = layout.shards()[i];
    shards.formats.padded = shards.formats.padded && fits(array.shape, shard.buffer_shape);
    all_unpadded = all_unpadded && fits(array.shape, shard.data_shape());
    if (!shards.formats.padded && !all_unpadded) refuse_shape(array, shard, name);
    all_dense = all_dense && array.byte_strides.empty();
    shards.buffers[i] = array.bytes;
  }
  for (std::size_t i = 0; i < count && !all_dense; ++i) {
    const sm::Shard& shard = layout.shards()[i];
    const sm::DimsView shape = shards.formats.padded ? shard.buffer_shape : shard.data_shape();
    shards.formats.formats.push_back(format_in(shards.arrays[i], shape));
  }
  return shards;
}

}  // namespace native
