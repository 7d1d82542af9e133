// SPDX-License-Identifier: Apache-2.0
// Compiled with -fkeep-inline-functions, this holds every function of the library. It uses the
// templates, which that flag leaves out.
#include <shardmath/dlpack.hpp>
#include <shardmath/pages.hpp>
#include <shardmath/shardmath.hpp>
#include <shardmath/thread_executor.hpp>

namespace sm = shardmath;

sm::Conversion custom_conversion(sm::Element element, void (*convert)(sm::ConstBytes, sm::Bytes)) {
  return sm::Conversion::custom(element, element, convert);
}
