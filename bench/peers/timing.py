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
# A peer gets no more turns once it has had this much time and is this far behind the fastest.
SLOW_PEER_SECONDS = 0.25
SLOW_PEER_RATIO = 1.5
# Even the fastest peer gets none once its turns after the first have taken this long.
LONGEST_SECONDS = 1.0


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


def race(
    contenders: list[Contender],
    *,
    clear: Callable[[], None],
    check: Callable[[Contender, list[Array] | None], None],
    before_call: Callable[[], None] | None = None,
) -> list[Record]:
    """Each contender's first turn is one call, between `clear` and `check`."""
    records = [Record(contender) for contender in contenders]
    for record in records:
        clear()
        if before_call:
            before_call()
        check(record.contender, record.take_turn())

    is_short = not before_call and min(record.seconds[0] for record in records) < SHORT_JOB_SECONDS
    for _ in range((SHORT_JOB_TURNS if is_short else TURNS) - 1):
        fastest = min((min(record.seconds) for record in records if record.is_peer()), default=0)
        for record in records:
            best = min(record.seconds)
            is_slow = (
                best > SLOW_PEER_RATIO * fastest and best * len(record.seconds) > SLOW_PEER_SECONDS
            )
            if record.is_peer() and (is_slow or sum(record.seconds[1:]) > LONGEST_SECONDS):
                continue
            if before_call:
                before_call()
            if is_short:
                record.contender.run(1)
                record.calls = 1 + int(SHORTEST_TURN_SECONDS / best)
            record.take_turn()
    return records
