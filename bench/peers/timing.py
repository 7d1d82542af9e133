# SPDX-License-Identifier: Apache-2.0
"""Times contenders in turns, so that they meet the same machine."""

import time
from collections.abc import Callable
from dataclasses import dataclass, field

from contender import MEMCPY, OURS, Array, Contender

TURNS = 5
# A job this short may fit in the cache, so each turn begins with a call that is not timed.
SHORT_JOB_SECONDS = 2e-3
SHORT_JOB_TURNS = 15
SHORTEST_TURN_SECONDS = 1e-3
# A peer gets no more turns once it has had this much time and is far behind the fastest peer.
SLOW_PEER_SECONDS = 0.25
SLOW_PEER_RATIO = 1.5
SLOW_FIRST_TURN_RATIO = 3  # since one turn may be unlucky
# Even the fastest peer gets none once its turns after the first have taken this long.
LONGEST_SECONDS = 1.0
FRESH_ROUNDS = 2

Check = Callable[[Contender, list[Array] | None], None]


@dataclass
class Record:
    contender: Contender
    calls: int = 1  # in each turn
    seconds: list[float] = field(default_factory=list)  # for one call, in each turn

    def take_turn(self) -> list[Array] | None:
        start = time.perf_counter()
        output = self.contender.run(self.calls)
        self.seconds.append((time.perf_counter() - start) / self.calls)
        return output

    def is_peer(self) -> bool:
        return self.contender.peer not in (MEMCPY, OURS)

    def has_had_enough(self, fastest_seconds: float) -> bool:
        best, turns = min(self.seconds), len(self.seconds)
        ratio = SLOW_FIRST_TURN_RATIO if turns == 1 else SLOW_PEER_RATIO
        is_slow = best > ratio * fastest_seconds and best * turns > SLOW_PEER_SECONDS
        return self.is_peer() and (is_slow or sum(self.seconds[1:]) > LONGEST_SECONDS)


def race(contenders: list[Contender], clear: Callable[[], None], check: Check) -> list[Record]:
    """Each contender's first turn is one call, between `clear` and `check`."""
    records = [Record(contender) for contender in contenders]
    for record in records:
        clear()
        check(record.contender, record.take_turn())

    is_short = min(record.seconds[0] for record in records) < SHORT_JOB_SECONDS
    for _ in range((SHORT_JOB_TURNS if is_short else TURNS) - 1):
        fastest = min((min(record.seconds) for record in records if record.is_peer()), default=0)
        for record in records:
            if record.has_had_enough(fastest):
                continue
            if is_short:
                record.contender.run(1)
                record.calls = 1 + int(SHORTEST_TURN_SECONDS / min(record.seconds))
            record.take_turn()
    return records


def race_to_fresh_pages(
    contenders: list[Contender], map_afresh: Callable[[], None], check: Check
) -> list[Record]:
    """A virtual machine gives pages that were just freed several times faster than others.

    So each contender takes two turns in a row, and the second gets the pages of the first.
    """
    records = [Record(contender) for contender in contenders]
    for _ in range(FRESH_ROUNDS):
        for record in records:
            for _ in range(2):
                map_afresh()
                output = record.take_turn()
                if len(record.seconds) == 1:
                    check(record.contender, output)
    return records
