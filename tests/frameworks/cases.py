# SPDX-License-Identifier: Apache-2.0
"""Runs a check on fixed cases and on fresh random ones, which SHARDMATH_SEED replays."""

import os
import secrets
from collections.abc import Callable, Sequence
from random import Random
from typing import TypeVar

Case = TypeVar("Case")
Shape = tuple[int, ...]

SEED = int(os.environ.get("SHARDMATH_SEED") or secrets.randbelow(2**32))


class MismatchError(Exception):
    """shardmath and a framework disagree."""


def require_equal(what: str, ours: object, theirs: object) -> None:
    if ours != theirs:
        raise MismatchError(f"{what}: shardmath has {ours!r:.2000}, but expected {theirs!r:.2000}")


def require_refusal(call: Callable[[], object], words: str, kind: type = ValueError) -> None:
    """The call must raise an exception of this kind, with these words in its message."""
    try:
        call()
    except Exception as error:
        if isinstance(error, kind) and words in str(error):
            return
        raise
    raise MismatchError(f"expected a refusal that says {words!r}")


def run_cases(
    name: str,
    check: Callable[[Case], None],
    fixed: Sequence[Case],
    draw: Callable[[Random], Case],
    random_count: int,
    *,
    quiet: bool = False,
) -> None:
    """Stops at the first case that fails, and names it."""
    random = Random(f"{SEED} {name}")
    for case in [*fixed, *(draw(random) for _ in range(random_count))]:
        try:
            check(case)
        except Exception as error:
            error.add_note(f"{name}, SHARDMATH_SEED={SEED}: {case}")
            raise
    if not quiet:
        print(f"{name}: {len(fixed)} fixed and {random_count} random cases agree (seed {SEED})")


def draw_mesh_shape(random: Random, device_count: int) -> Shape:
    """One to three axes, some perhaps of size 1, that hold all the devices."""
    sizes = []
    for _ in range(random.randint(0, 2)):
        sizes.append(random.choice([n for n in range(1, 9) if device_count % n == 0]))
        device_count //= sizes[-1]
    return (*sizes, device_count)


def draw_device_order(random: Random, device_count: int) -> Shape:
    devices = range(device_count)
    return tuple(random.sample(devices, device_count) if random.random() < 0.5 else devices)


def draw_spec(random: Random, axis_count: int, rank: int) -> tuple[Shape, ...]:
    """For each dim of a tensor, the mesh axes that cut it. The other axes replicate."""
    dims: list[list[int]] = [[] for _ in range(rank)]
    for axis in random.sample(range(axis_count), axis_count):
        if dims and random.random() < 0.8:
            random.choice(dims).append(axis)
    return tuple(tuple(axes) for axes in dims)
