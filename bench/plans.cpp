#include "plans.hpp"

namespace bench {
namespace {

template <class Types>
Work bind_with(const Types& types, const HostCopy& copy, sm::Bytes host,
               const std::vector<sm::Bytes>& shards, sm::Executor* executor) {
  if (copy.direction == Direction::kGather) {
    const auto plan = must(sm::plan_gather(copy.layout, types, {copy.options}));
    return [=] { must(plan.run(shards, host, {executor})); };
  }
  const auto plan = must(sm::plan_scatter(copy.layout, types, {copy.options, {}}));
  return [=] { must(plan.run(host, shards, {executor})); };
}

}  // namespace

Work bind_host_copy(const HostCopy& copy, sm::Bytes host, const std::vector<sm::Bytes>& shards,
                    sm::Executor* executor) {
  if (!copy.conversion) return bind_with(copy.element, copy, host, shards, executor);
  auto [source_type, target_type] = *copy.conversion;
  if (copy.direction == Direction::kGather) std::swap(source_type, target_type);
  return bind_with(sm::Conversion{source_type, target_type}, copy, host, shards, executor);
}

Work bind_buffer_copy(sm::DimsView shape, sm::Element element,
                      const sm::BufferFormat& source_format, const sm::BufferFormat& target_format,
                      sm::ConstBytes source, sm::Bytes target) {
  const auto plan = must(sm::plan_copy(shape, element, source_format, target_format));
  return [=] { must(plan.run(source, target)); };
}

PagedWork bind_paged_copy(const PagedCopy& copy, const sm::PageTables& tables,
                          const std::vector<sm::Bytes>& sources,
                          const std::vector<sm::Bytes>& targets) {
  const auto one = must(sm::plan_reshard(copy.source, copy.target, copy.element, copy.options));
  const auto all = must(sm::plan_batch({sm::BatchEntry(one, copy.tensor_count)}));
  return {[=] { must(all.with_pages(tables)); },
          [=] { must(must(all.with_pages(tables)).run(sources, targets)); }};
}

}  // namespace bench
