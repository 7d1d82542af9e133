# SPDX-License-Identifier: Apache-2.0
"""Sharded-tensor arithmetic, and gather, scatter and reshard at memory speed."""

from pathlib import Path

from ._error import Error
from ._frameworks import layout_of, to_host
from ._native import (
    Layout,
    Piece,
    Shard,
    Transfer,
    concatenate,
    gather,
    gather_rows,
    reshard,
    scatter,
    scatter_rows,
    stack,
    transfers,
)
from .distributed import move_tensors

__all__ = [
    "Error",
    "Layout",
    "Piece",
    "Shard",
    "Transfer",
    "concatenate",
    "gather",
    "gather_rows",
    "get_include",
    "layout_of",
    "move_tensors",
    "reshard",
    "scatter",
    "scatter_rows",
    "stack",
    "to_host",
    "transfers",
]


def get_include() -> str:
    """The folder of the C++ headers, for an extension's build."""
    return str(Path(__file__).parent / "include")
