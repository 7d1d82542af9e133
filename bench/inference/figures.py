# SPDX-License-Identifier: Apache-2.0
"""Takes times in turns, so that all contenders meet the same machine, and prints ratios."""

import statistics
import time
from collections.abc import Callable, Mapping

OURS = "shardmath"

# Does its job once, and gives the seconds that count.
Trial = Callable[[], float]


def timed(job: Callable[[], object], calls: int = 1) -> Trial:
    def trial() -> float:
        start = time.perf_counter()
        for _ in range(calls):
            job()
        return (time.perf_counter() - start) / calls

    return trial


def median_seconds(trials: Mapping[str, Trial], turns: int) -> dict[str, float]:
    rounds = [{name: trial() for name, trial in trials.items()} for _ in range(turns)]
    return {name: statistics.median(times[name] for times in rounds) for name in trials}


def print_figure(name: str, figure: str, value: float) -> None:
    print(f"{name}\t{figure}\t{round(value, 3)}")


def print_speedups(name: str, seconds: Mapping[str, float]) -> None:
    """Above 1, shardmath is the faster."""
    print_figure(name, "milliseconds", seconds[OURS] * 1e3)
    for peer in seconds:
        if peer != OURS:
            print_figure(name, f"vs_{peer}", seconds[peer] / seconds[OURS])
