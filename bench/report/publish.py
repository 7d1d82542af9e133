# SPDX-License-Identifier: Apache-2.0
"""Runs groups of benchmarks into docs/figures.tsv, keeping the figures of the other groups, and
redraws docs/figures.svg and the tables of docs/performance.md from that file."""

import argparse
import sys
from pathlib import Path

import collect
from chart import draw_chart
from data_file import Figures
from groups import GROUPS
from tables import fill_page

DOCS = Path("docs")


def redraw(figures: Figures) -> None:
    page = DOCS / "performance.md"
    page.write_text(fill_page(page.read_text(), figures))
    (DOCS / "figures.svg").write_text(draw_chart(figures))


def list_groups(figures: Figures) -> None:
    for name, group in GROUPS.items():
        note = "" if group.runs_by_default else "  (only if named)"
        print(f"{name:13}{figures.about('seconds').get(name, '-'):>4} s  {group.command}{note}")


def run_groups(figures: Figures, names: list[str]) -> None:
    """Saves after each group. One that fails keeps its old figures."""
    failed = []
    for name in names:
        print(f"== {name}: {GROUPS[name].command}", flush=True)
        try:
            figures.replace_group(collect.measure(name, GROUPS[name]), list(GROUPS))
        except collect.GroupError as error:
            print(error, file=sys.stderr)
            failed.append(name)
            continue
        redraw(figures)
        print(f"== {name}: {figures.about('seconds')[name]} s", flush=True)
    if failed:
        sys.exit(f"These groups failed, and keep their old figures: {' '.join(failed)}")


def main() -> None:
    parser = argparse.ArgumentParser(prog="bench/figures", description=__doc__)
    choice = parser.add_mutually_exclusive_group()
    choice.add_argument(
        "groups", nargs="*", default=[], metavar="GROUP", help="the usual ones if none"
    )
    choice.add_argument("--list", action="store_true", help="print each group's command and time")
    choice.add_argument("--redraw", action="store_true", help="run nothing")
    arguments = parser.parse_args()
    if unknown := [name for name in arguments.groups if name not in GROUPS]:
        parser.error(f"there is no group {unknown[0]!r}; choose from {', '.join(GROUPS)}")

    figures = Figures(DOCS / "figures.tsv")
    if arguments.list:
        list_groups(figures)
    elif arguments.redraw:
        redraw(figures)
    else:
        names = arguments.groups or [name for name in GROUPS if GROUPS[name].runs_by_default]
        try:
            collect.build([GROUPS[name] for name in names])
        except collect.GroupError as error:
            sys.exit(str(error))
        run_groups(figures, names)


if __name__ == "__main__":
    main()
