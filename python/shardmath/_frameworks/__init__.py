# SPDX-License-Identifier: Apache-2.0
"""Reads the frameworks' live objects."""

from typing import Any


def layout_of(x: Any) -> Any:
    raise NotImplementedError


def to_host(x: Any) -> Any:
    raise NotImplementedError
