// SPDX-License-Identifier: Apache-2.0
// oneDNN's reorder, for ctypes. It is a library of its own, since other peers bring other versions.
#if __has_include(<oneapi/dnnl/dnnl.hpp>)

#include <cstdint>
#include <oneapi/dnnl/dnnl.hpp>

namespace onednn {

struct Reorder {
  dnnl::engine engine{dnnl::engine::kind::cpu, 0};
  dnnl::stream stream{engine};
  dnnl::memory source;
  dnnl::memory target;
  dnnl::reorder primitive;
};

// One side of a reorder. Strides are in elements, from one outermost block to the next.
struct Side {
  void* data;
  std::int64_t element_bits;
  std::int64_t padded_dims[2];
  std::int64_t strides[2];
  std::int64_t block_count;
  std::int64_t block_dims[4];
  std::int64_t block_sizes[4];
};

dnnl::memory memory_of(const Side& side, const dnnl::memory::dims& dims,
                       const dnnl::engine& engine) {
  using Type = dnnl::memory::data_type;
  const Type type = side.element_bits == 32   ? Type::f32
                    : side.element_bits == 16 ? Type::bf16
                                              : Type::s8;
  dnnl::memory::desc description(dims, type, dnnl::memory::format_tag::ab);
  dnnl_blocking_desc_t& blocking = description.data.format_desc.blocking;
  for (int dim = 0; dim < 2; ++dim) {
    description.data.padded_dims[dim] = side.padded_dims[dim];
    blocking.strides[dim] = side.strides[dim];
  }
  blocking.inner_nblks = static_cast<int>(side.block_count);
  for (int i = 0; i < blocking.inner_nblks; ++i) {
    blocking.inner_idxs[i] = side.block_dims[i];
    blocking.inner_blks[i] = side.block_sizes[i];
  }
  return {description, engine, side.data};
}

}  // namespace onednn

// Null if oneDNN has no such reorder.
extern "C" onednn::Reorder* plan(std::int64_t rows, std::int64_t columns,
                                 const onednn::Side* source, const onednn::Side* target) try {
  onednn::Reorder reorder;
  reorder.source = memory_of(*source, {rows, columns}, reorder.engine);
  reorder.target = memory_of(*target, {rows, columns}, reorder.engine);
  reorder.primitive = dnnl::reorder(reorder.source, reorder.target);
  return new onednn::Reorder(reorder);
} catch (const dnnl::error&) {
  return nullptr;
}

extern "C" void run(onednn::Reorder* reorder) {
  reorder->primitive.execute(reorder->stream, reorder->source, reorder->target);
  reorder->stream.wait();
}

#endif
