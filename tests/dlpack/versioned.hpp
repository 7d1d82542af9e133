// SPDX-License-Identifier: Apache-2.0
// dlpack.h, with DLPack 1's wrapper.
#pragma once

#include <cstdint>

#ifndef DLPACK_DLPACK_H_
#include <dlpack/dlpack.h>
#endif

// Debian's header is older than the versioned wrapper, so this declares it, as its ABI says.
#ifndef DLPACK_MAJOR_VERSION
#define DLPACK_MAJOR_VERSION 1
struct DLManagedTensorVersioned {
  struct {
    uint32_t major;
    uint32_t minor;
  } version;
  void* manager_ctx;
  void (*deleter)(DLManagedTensorVersioned*);
  uint64_t flags;
  DLTensor dl_tensor;
};
#endif
