// Plans bound to buffers, which must outlive them. plans.cpp compiles the library once for the
// programs that share it.
#pragma once

#include <functional>
#include <optional>
#include <utility>
#include <vector>

#include "timing.hpp"
#include "workloads.hpp"

namespace bench {

enum class Direction { kGather, kScatter };

inline const char* name_of(Direction direction) {
  return direction == Direction::kGather ? "gather" : "scatter";
}

// The host's type, and the shards'.
using TypePair = std::pair<sm::DType, sm::DType>;

struct HostCopy {
  sm::Layout layout;
  Direction direction;
  sm::Element element;
  sm::HostOptions options;
  std::optional<TypePair> conversion = {};  // replaces `element`
};

Work bind_host_copy(const HostCopy& copy, sm::Bytes host, const std::vector<sm::Bytes>& shards,
                    sm::Executor* executor = nullptr);

Work bind_buffer_copy(sm::DimsView shape, sm::Element element,
                      const sm::BufferFormat& source_format, const sm::BufferFormat& target_format,
                      sm::ConstBytes source, sm::Bytes target);

// A reshard between paged buffers, for `tensor_count` tensors that are all alike.
struct PagedCopy {
  sm::Layout source;
  sm::Layout target;
  sm::Element element;
  sm::ReshardOptions options;
  std::int64_t tensor_count;
};

struct PagedWork {
  Work with_pages;
  Work with_pages_and_run;
};

PagedWork bind_paged_copy(const PagedCopy& copy, const sm::PageTables& tables,
                          const std::vector<sm::Bytes>& sources,
                          const std::vector<sm::Bytes>& targets);

}  // namespace bench
