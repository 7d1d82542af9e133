# SPDX-License-Identifier: Apache-2.0
"""Finds the state that TorchRec's fused optimizers keep for the tables of a move."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

from torch.distributed._shard.sharded_tensor import ShardedTensor

from ..._error import Error
from .held import Held, hold
from .ranks import Facts, Ranks, about


@dataclass(frozen=True, order=True)
class _Entry:
    """The key of a fact, whose value says whether the state is row-wise."""

    role: str
    table: str
    key: str  # such as "t0.momentum1"

    @property
    def name(self) -> str:
        return f"{self.table}/{self.key}"

    def __str__(self) -> str:
        return f"whether {self.role} {self.name!r} is row-wise"


class OptimizerState:
    """One side's. A rank with no part of a table has no entry for it, so the ranks pool theirs."""

    def __init__(self, role: str, optimizer: Any, tables: Mapping[str, Held]) -> None:
        self._role, self._tables = role, tables
        with about(f"{role}_optimizer"):
            state = optimizer.state_dict()["state"]
        self._values = {
            _Entry(role, table, key): value
            for table in tables
            for key, value in state.get(table, {}).items()
        }

    def tell(self, facts: Facts) -> None:
        for entry, value in self._values.items():
            if not isinstance(value, ShardedTensor):
                raise Error(
                    f"{self._role} {entry.name!r} is a {type(value).__name__}, "
                    "but only state in ShardedTensors can be moved",
                    "unsupported",
                )
            facts.known[entry] = len(value.size()) == 1
            facts.known[f"the dtype of {self._role} {entry.name!r}"] = value.dtype

    def hold_all(self, facts: Facts, ranks: Ranks) -> dict[str, Held]:
        """Once the ranks have agreed."""
        entries = [key for key in facts.known if isinstance(key, _Entry) and key.role == self._role]
        if not entries:
            raise Error(f"{self._role}_optimizer has no state under the name of any {self._role}")
        held = {}
        for entry in sorted(entries):
            layout = self._tables[entry.table].layout
            # Unlike the state's own metadata, this knows the table's column blocks.
            if facts.known[entry]:
                with about(f"{self._role} {entry.name!r}"):
                    layout = layout.row_state()
            local = self._values.get(entry, [])
            held[entry.name] = hold(self._role, entry.name, (layout, local), ranks)
        return held
