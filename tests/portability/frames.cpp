// Compiled with -fkeep-inline-functions, this holds every function of the library. It uses the
// templates, which that flag leaves out.
#include <shardmath/dlpack.hpp>
#include <shardmath/pages.hpp>
#include <shardmath/shardmath.hpp>
#include <shardmath/thread_executor.hpp>

namespace sm = shardmath;

sm::Conversion built_in_conversion(sm::DType source, sm::DType target) { return {source, target}; }

sm::Conversion custom_conversion(sm::Element element, void (*convert)(sm::ConstBytes, sm::Bytes)) {
  return sm::Conversion::custom(element, element, convert);
}

template class sm::detail::HostPlan<sm::GatherPlan>;
template class sm::detail::HostPlan<sm::ScatterPlan>;
template class sm::detail::PlanHandle<sm::GatherPlan>;
template class sm::detail::PlanHandle<sm::ScatterPlan>;
template class sm::detail::PlanHandle<sm::ReshardPlan>;
template class sm::detail::PlanHandle<sm::CopyPlan>;
