# SPDX-License-Identifier: Apache-2.0
"""The steps of move_tensors: agree, plan, and then exchange round by round."""

import operator
import re
from collections.abc import Callable, Mapping, Sequence
from typing import Any

import torch
import torch.distributed as dist

from ..._error import Error
from ..._native import all_to_all  # type: ignore[attr-defined]
from .held import hold_all
from .moves import Move, make_move, parts_by_target
from .optimizer_state import OptimizerState
from .ranks import Ranks, about


def run(
    sources: Mapping[str, Any],
    targets: Mapping[str, Any],
    *,
    fuse: Mapping[str, Sequence[str]],
    dtype: Any,
    optimizers: tuple[Any, Any],
    group: Any,
    max_buffer_bytes: int,
    progress: Any,
    threads: int | None,
) -> dict[str, list[torch.Tensor]]:
    ranks = Ranks(group)

    with ranks.together() as facts:
        old, new = hold_all("source", sources, ranks), hold_all("target", targets, ranks)
        parts = parts_by_target(old, new, fuse)
        dtypes = _dtype_by_target(dtype, list(new))
        states = []
        if optimizers[0] is not None or optimizers[1] is not None:
            if optimizers[0] is None or optimizers[1] is None:
                raise Error("give both source_optimizer and target_optimizer, or neither")
            states.append(OptimizerState("source", optimizers[0], old))
            states.append(OptimizerState("target", optimizers[1], new))

        for held in (*old.values(), *new.values()):
            held.tell(facts)
        for state in states:
            state.tell(facts)
        for name in new:
            facts.required[f"the sources of {name!r}"] = [part.label for part in parts[name]]
            facts.required[f"the dtype that is asked for {name!r}"] = dtypes.get(name)
        facts.required["whether there are optimizers"] = bool(states)
        facts.required["max_buffer_bytes"] = _positive("max_buffer_bytes", max_buffer_bytes)
        if progress is not None:
            facts.known["progress"] = True

    with ranks.together():
        if states:
            old_state, new_state = (state.hold_all(facts, ranks) for state in states)
            parts |= parts_by_target(old_state, new_state, {})
            new |= new_state
        moves = [
            make_move(name, parts[name], new[name], dtypes.get(name), facts, ranks.mine)
            for name in new
        ]
        threads = _positive("threads", torch.get_num_threads() if threads is None else threads)
        exchange = _Exchange(moves, ranks, max_buffer_bytes, threads)
        total_bytes = sum(move.size_bytes for move in moves)
        advance = _start_progress(progress, total_bytes)

    count = exchange.round_count
    for index in range(count):
        exchange.run_round(index)
        if "progress" in facts.known:
            with ranks.together(), about("progress"):
                advance(total_bytes * (index + 1) // count - total_bytes * index // count)
    by_name = {move.name: move.target.tensors for move in moves}
    return {name: by_name[name] for name in targets}


def _positive(name: str, value: Any) -> int:
    with about(name):
        if not 0 < operator.index(value) < 2**63:
            raise Error(f"expected a positive count, not {value}")
    return operator.index(value)


def _dtype_by_target(dtype: Any, names: Sequence[str]) -> Mapping[str, torch.dtype]:
    if dtype is None:
        return {}
    dtypes = dtype if isinstance(dtype, Mapping) else dict.fromkeys(names, dtype)
    for name in set(dtypes).difference(names):
        raise Error(f"dtype names {name!r}, which is not a target")
    for value in dtypes.values():
        if not isinstance(value, torch.dtype):
            raise Error(f"dtype must be a torch.dtype, or a dictionary of them, not {value!r}")
    return dtypes


def _start_progress(progress: Any, total_bytes: int) -> Callable[[int], object]:
    if progress is None:
        return lambda _: None
    with about("progress"):
        if hasattr(progress, "reset") and hasattr(progress, "update"):
            progress.reset(total=total_bytes)
            progress = progress.update
        if not callable(progress):
            raise Error(f"expected a function or a tqdm bar, not a {type(progress).__name__}")
    return progress  # type: ignore[no-any-return]


class _Exchange:
    """A plan with its buffers. Whatever can be refused is, before the first round."""

    def __init__(
        self, moves: Sequence[Move], ranks: Ranks, max_buffer_bytes: int, threads: int
    ) -> None:
        self._group = ranks.group
        sides = [(move.source.native(), move.target.native()) for move in moves]
        try:
            self._plan = all_to_all.AllToAll(
                sides, ranks.all, ranks.mine, max_buffer_bytes, threads
            )
            self._send = all_to_all.empty_tensor([self._plan.send_bytes], torch.uint8)
            self._receive = all_to_all.empty_tensor([self._plan.receive_bytes], torch.uint8)
            self._plan.bind(self._send, self._receive)
        except Error as error:
            # The library knows a tensor only by its position.
            named = re.sub(
                r"\btensor (\d+)", lambda at: f"tensor {moves[int(at[1])].name!r}", str(error)
            )
            raise Error(named, error.code) from None
        self.round_count = self._plan.round_count

    def run_round(self, index: int) -> None:
        send_counts, receive_counts = self._plan.counts(index)
        send, receive = self._send[: sum(send_counts)], self._receive[: sum(receive_counts)]
        self._plan.pack(index)
        dist.all_to_all_single(receive, send, receive_counts, send_counts, group=self._group)
        self._plan.unpack(index)
