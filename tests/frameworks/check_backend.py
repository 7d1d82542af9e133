# SPDX-License-Identifier: Apache-2.0
"""The extension's own promises: no hidden copy, no GIL, and errors that name the cause."""

import sys
import threading
from collections.abc import Callable
from functools import partial

import numpy as np
import shardmath_backend as backend

from cases import MismatchError, require_equal

LAYOUT = backend.hlo_layout("{devices=[1,2]<=[2]}", (512, 1024), 2)
SHARDS = [np.ones((512, 512), np.float32) for _ in range(2)]


def require_refusal(kind: type[Exception], cause: str, call: Callable[[], object]) -> None:
    try:
        call()
    except kind as error:
        if cause not in str(error):
            raise MismatchError(f"expected {cause!r} in {error}") from error
    else:
        raise MismatchError(f"expected a {kind.__name__} with {cause!r}")


def check_refusals() -> None:
    host = np.zeros(LAYOUT.shape, np.float32)
    read_only = host.view()
    read_only.flags.writeable = False
    for kind, cause, shards, target in [
        (ValueError, "1 arrays were given for 2 shards", SHARDS[:1], host),
        (ValueError, "not (1024, 512) of 4-byte", SHARDS, host.reshape(1024, 512)),
        (ValueError, "of 2-byte elements", [SHARDS[0], SHARDS[1].astype(np.int16)], host),
        (TypeError, "incompatible function arguments", [SHARDS[0], SHARDS[1].T], host),
        (TypeError, "incompatible function arguments", SHARDS, host.reshape(1024, 512).T),
        (TypeError, "incompatible function arguments", SHARDS, read_only),
    ]:
        require_refusal(kind, cause, partial(backend.gather, LAYOUT, shards, target))
    require_equal("elements written by refused calls", np.count_nonzero(host), 0)
    require_refusal(
        ValueError, "rank 3", lambda: backend.hlo_layout("{devices=[2]0,1}", (1, 2, 3), 2)
    )


def check_paged_refusals() -> None:
    source, target = (backend.Pools((64, 2, 4), rank, 1, 16, 4, False) for rank in (0, 1))
    plan = backend.plan_pools(source, target, element_bytes=2, tensor_count=1)
    pool, table = np.zeros((4, 16, 2, 4), np.uint16), np.array([3, 1], np.int32)
    descriptors = plan.with_pages(table, table, 32).descriptors()
    bases, no_rows = np.zeros(1, np.uint64), np.zeros((3, 0), np.uint64)
    require_refusal(ValueError, "no page tables", lambda: plan.run([pool], [pool.copy()]))
    require_refusal(ValueError, "4 at position 0", lambda: plan.with_pages(table + 1, table, 32))
    require_refusal(ValueError, "room for 0", lambda: descriptors.flatten(bases, bases, no_rows))
    require_refusal(ValueError, "cannot have -1 bytes", lambda: backend.allocate(-1))


def check_releases_gil(call: Callable[[], None]) -> None:
    """With Python's own switching put off, the other thread can run only during `call`."""
    sys.setswitchinterval(3600)
    gate, has_run = threading.Event(), threading.Event()

    def other() -> None:
        gate.wait()
        has_run.set()

    thread = threading.Thread(target=other)
    thread.start()
    gate.set()
    for _ in range(20_000):
        if has_run.is_set():
            break
        call()
    require_equal("another thread ran during the copies", has_run.is_set(), True)
    thread.join()


if __name__ == "__main__":
    check_refusals()
    check_paged_refusals()
    whole = np.zeros(LAYOUT.shape, np.float32)
    check_releases_gil(lambda: backend.gather(LAYOUT, SHARDS, whole))
    check_releases_gil(lambda: backend.scatter(LAYOUT, whole, SHARDS))
    print("backend: refuses arrays that do not fit or would be copied, and releases the GIL")
