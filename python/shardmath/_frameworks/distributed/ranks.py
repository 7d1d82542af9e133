# SPDX-License-Identifier: Apache-2.0
"""The calls by which all the ranks of a torch.distributed group come to one answer."""

import hashlib
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass, field
from typing import Any

import torch
import torch.distributed as dist

from ..._error import Error


@dataclass
class Facts:
    """What the ranks must agree on, each under the words that an error has for it."""

    # Every rank has each of these.
    required: dict[str, object] = field(default_factory=dict)
    # Only some ranks may know these, as a rank with no shard cannot know its dtype. A key's
    # str() has the words.
    known: dict[Any, Any] = field(default_factory=dict)


@dataclass(frozen=True)
class _Failure:
    message: str
    code: str


def _as_error(error: Exception) -> Error:
    return error if isinstance(error, Error) else Error(f"{type(error).__name__}: {error}")


@contextmanager
def about(subject: str) -> Iterator[None]:
    """Any exception in the block becomes an Error that starts with the subject."""
    try:
        yield
    except Exception as cause:
        error = _as_error(cause)
        raise Error(f"{subject}: {error}", error.code) from cause


class Ranks:
    """A group, as one of its ranks sees it. All ranks here are global ones."""

    def __init__(self, group: Any) -> None:
        if not dist.is_available() or not dist.is_initialized():
            raise Error("torch.distributed.init_process_group has not been called")
        self.group = dist.group.WORLD if group is None else group
        self.mine: int = dist.get_rank()
        if dist.get_rank(self.group) < 0:
            raise Error(f"rank {self.mine} is not in the group, so it must not make this call")
        backends = dist.get_backend_config(self.group)
        if "cpu:" not in backends:
            raise Error(
                f"the group ({backends}) cannot send tensors on the CPU; "
                'give one made by new_group(backend="gloo")',
                "unsupported",
            )
        self.all: list[int] = dist.get_process_group_ranks(self.group)

    @contextmanager
    def together(self) -> Iterator[Facts]:
        """If the block fails on any rank, or the ranks' facts differ, all raise the same Error.

        Otherwise each rank then knows what any did. The block must not use the group.
        """
        facts = Facts()
        try:
            yield facts
        except Exception as cause:
            error = _as_error(cause)
            failure = self._first_failure(self._gather(_Failure(str(error), error.code)))
            raise failure or error from cause
        except BaseException as cause:  # such as KeyboardInterrupt, which stays what it is here
            self._gather(_Failure(type(cause).__name__, "cancelled"))
            raise
        reports = self._gather(facts)
        if reports is None:
            return
        if failure := self._first_failure(reports):
            raise failure
        self._compare({rank: report.required for rank, report in reports.items()})
        facts.known = self._merge({rank: report.known for rank, report in reports.items()})

    def _gather(self, report: Facts | _Failure) -> dict[int, Any] | None:
        """Each rank's report, or None if all are the same, which costs only a small all-reduce."""
        digest = int.from_bytes(hashlib.blake2b(repr(report).encode(), digest_size=7).digest())
        extremes = torch.tensor([digest, -digest], device="cpu")
        dist.all_reduce(extremes, dist.ReduceOp.MAX, self.group)
        if extremes[0] == -extremes[1]:
            return None
        reports = [None] * len(self.all)
        dist.all_gather_object(reports, report, self.group)
        return dict(zip(self.all, reports, strict=True))

    @staticmethod
    def _first_failure(reports: Mapping[int, Any] | None) -> Error | None:
        for rank, report in (reports or {}).items():
            if isinstance(report, _Failure):
                return Error(f"on rank {rank}, {report.message}", report.code)
        return None

    @staticmethod
    def _compare(facts_by_rank: Mapping[int, Mapping[str, object]]) -> None:
        (first_rank, first), *others = facts_by_rank.items()
        for rank, facts in others:
            for what in {**first, **facts}:
                values = first.get(what, "none"), facts.get(what, "none")
                if values[0] != values[1]:
                    raise _disagreement(what, first_rank, values[0], rank, values[1])

    @staticmethod
    def _merge(facts_by_rank: Mapping[int, Mapping[Any, object]]) -> dict[Any, Any]:
        merged: dict[Any, tuple[int, object]] = {}
        for rank, facts in facts_by_rank.items():
            for what, value in facts.items():
                first_rank, first = merged.setdefault(what, (rank, value))
                if value != first:
                    raise _disagreement(what, first_rank, first, rank, value)
        return {what: value for what, (_, value) in merged.items()}


def _disagreement(what: object, rank: int, value: object, other_rank: int, other: object) -> Error:
    return Error(
        f"the ranks disagree about {what}: rank {rank} has {value}, "
        f"but rank {other_rank} has {other}"
    )
