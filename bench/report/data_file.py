# SPDX-License-Identifier: Apache-2.0
"""The data file: tab-separated rows of a group, a name, a figure and its value."""

import re
from dataclasses import astuple, dataclass
from pathlib import Path

HEADER = "# Written by bench/figures; see performance.md.\ngroup\tname\tfigure\tvalue\n"
ABOUT = "about"  # the name of the rows that give a group's command, processor and compiler


@dataclass(frozen=True)
class Row:
    group: str
    name: str
    figure: str
    value: str


class Figures:
    def __init__(self, path: Path) -> None:
        self.path = path
        text = path.read_text().removeprefix(HEADER) if path.exists() else ""
        self.rows = [Row(*line.split("\t")) for line in text.splitlines()]

    def replace_group(self, rows: list[Row], order: list[str]) -> None:
        kept = [row for row in self.rows if row.group in order and row.group != rows[0].group]
        self.rows = sorted(kept + rows, key=lambda row: order.index(row.group))
        self.path.write_text(HEADER + "".join("\t".join(astuple(row)) + "\n" for row in self.rows))

    def values(self, name_pattern: str, figure: str) -> list[float]:
        return [
            float(row.value)
            for row in self.rows
            if row.figure == figure and row.name != ABOUT and re.fullmatch(name_pattern, row.name)
        ]

    def about(self, figure: str) -> dict[str, str]:
        """By group."""
        return {r.group: r.value for r in self.rows if r.name == ABOUT and r.figure == figure}

    def fastest_peer(self, name: str) -> str:
        peers = [
            row
            for row in self.rows
            if row.name == name
            and row.figure.startswith("x_")
            and row.figure not in ("x_memcpy", "x_fastest_peer")
        ]
        return min(peers, key=lambda row: float(row.value)).figure[2:] if peers else ""
