# SPDX-License-Identifier: Apache-2.0
"""Gives a peer the advice that shardmath's PageBuffer gives itself, with none of its code."""

import ctypes
import mmap

HUGE_PAGE_BYTES = 2**21


def advised_memory(size_bytes: int) -> memoryview:
    """Untouched, and starting on a huge page."""
    memory = mmap.mmap(-1, size_bytes + HUGE_PAGE_BYTES, flags=mmap.MAP_PRIVATE)
    memory.madvise(mmap.MADV_HUGEPAGE)
    lead_bytes = -ctypes.addressof(ctypes.c_char.from_buffer(memory)) % HUGE_PAGE_BYTES
    return memoryview(memory)[lead_bytes : lead_bytes + size_bytes]
