# SPDX-License-Identifier: Apache-2.0
"""Prints a race as lines of a name, a figure and its value."""

from contender import MEMCPY, OURS
from timing import Record


def print_figures(name: str, size_bytes: int, records: list[Record]) -> None:
    """x_PEER is the time of that peer's fastest form over shardmath's."""
    seconds: dict[str, float] = {}
    for record in records:
        peer = record.contender.peer
        seconds[peer] = min(*record.seconds, seconds.get(peer, record.seconds[0]))
    ours = seconds.pop(OURS)
    figures = {"GB/s": size_bytes / ours / 1e9} if size_bytes else {"microseconds": ours * 1e6}
    figures |= {f"x_{peer}": time / ours for peer, time in seconds.items()}
    if peers := [time for peer, time in seconds.items() if peer != MEMCPY]:
        figures["x_fastest_peer"] = min(peers) / ours
    for figure, value in figures.items():
        print(f"peers/{name}\t{figure}\t{value:.4g}", flush=True)
