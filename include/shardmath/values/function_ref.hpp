// SPDX-License-Identifier: Apache-2.0
#pragma once

#include <type_traits>
#include <utility>

#include "shardmath/core/config.hpp"

SHARDMATH_NAMESPACE_BEGIN

template <class Signature>
class FunctionRef;

// A borrowed callable. It never allocates, and is valid only while the callable lives.
template <class Return, class... Arguments>
class FunctionRef<Return(Arguments...)> {
 public:
  // Spelled out, because std::is_invocable_r instantiates dozens of classes for each callable.
  template <class Callable,
            class = std::enable_if_t<
                !std::is_same_v<const std::remove_reference_t<Callable>, const FunctionRef>>,
            class Given = decltype(std::declval<Callable&>()(std::declval<Arguments>()...)),
            class = std::enable_if_t<std::is_void_v<Return> || std::is_same_v<Given, Return> ||
                                     std::is_convertible_v<Given, Return>>>
  FunctionRef(Callable&& callable) {  // NOLINT(bugprone-forwarding-reference-overload): excluded
    using Plain = std::remove_reference_t<Callable>;
    if constexpr (std::is_function_v<Plain>) {
      target_.function = reinterpret_cast<void (*)()>(&callable);
    } else {
      target_.object = const_cast<std::remove_const_t<Plain>*>(&callable);
    }
    call_ = call<Plain>;
  }

  Return operator()(Arguments... arguments) const {
    return call_(target_, static_cast<Arguments&&>(arguments)...);
  }

 private:
  union Target {
    void* object;
    void (*function)();
  };

  template <class Plain>
  static Return call(Target target, Arguments... arguments) {
    if constexpr (std::is_function_v<Plain>) {
      return reinterpret_cast<Plain*>(target.function)(static_cast<Arguments&&>(arguments)...);
    } else {
      return (*static_cast<Plain*>(target.object))(static_cast<Arguments&&>(arguments)...);
    }
  }

  Target target_;
  Return (*call_)(Target, Arguments...);
};

SHARDMATH_NAMESPACE_END
