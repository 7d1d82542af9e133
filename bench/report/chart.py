# SPDX-License-Identifier: Apache-2.0
"""A bar chart of the speed against memcpy's, labelled with the speed against the fastest peer's."""

import math
from collections.abc import Iterator
from html import escape

from data_file import Figures
from tables import DIRECTIONS, STANDARD, TILED, ratio

LABEL_WIDTH = 140
PANEL_WIDTH = 400
BAR_SPACE = 220  # of a panel; the rest is for the labels
TOP = 86
ROW_HEIGHT = 22
BAR_HEIGHT = 15
INK, GREY, FAINT = "#1f2328", "#59636e", "#e1e4e8"
SUITE_COLORS = {"256MiB": "#1f6feb", "tiled": "#1a7f64"}
WORKLOADS = [*(("256MiB", name) for name in STANDARD), *(("tiled", name) for name in TILED)]
BOTTOM = TOP + ROW_HEIGHT * len(WORKLOADS)


def text(x: float, y: float, words: str, style: str = "") -> str:
    return f'<text x="{x:.1f}" y="{y:.1f}" {style}>{escape(words)}</text>'


def panel(figures: Figures, left: int, direction: str, limit: float) -> Iterator[str]:
    scale, peer_left = BAR_SPACE / limit, left + BAR_SPACE + 40
    yield text(left, TOP - 12, direction.capitalize(), 'font-size="14" font-weight="bold"')
    yield text(peer_left, TOP - 12, "x the fastest peer", f'fill="{GREY}"')
    for halves in range(int(limit * 2) + 1):
        x = left + halves / 2 * scale
        style = f'stroke="{INK}" stroke-dasharray="4 3"' if halves == 2 else f'stroke="{FAINT}"'
        yield f'<path d="M{x:.1f} {TOP - 4}V{BOTTOM}" {style}/>'
        label = "memcpy" if halves == 2 else f"{halves / 2:g}x"
        yield text(x, BOTTOM + 16, label, 'text-anchor="middle"')
    for row, (suite, workload) in enumerate(WORKLOADS):
        y, name = TOP + ROW_HEIGHT * row, f"{suite}/{workload}/{direction}"
        for speed in figures.values(name, "x_memcpy"):
            size = f'width="{speed * scale:.1f}" height="{BAR_HEIGHT}"'
            yield f'<rect x="{left}" y="{y}" {size} fill="{SUITE_COLORS[suite]}"/>'
            # A white outline under the label keeps it legible where it crosses a line.
            for style in ('stroke="white" stroke-width="4"', ""):
                yield text(left + speed * scale + 5, y + 12, ratio(speed), style)
        for lead in figures.values(f"peers/{name}", "x_fastest_peer"):
            peer = figures.fastest_peer(f"peers/{name}")
            yield text(peer_left, y + 12, f"{ratio(lead)} {peer}", f'fill="{GREY}"')


def draw_chart(figures: Figures) -> str:
    limit = math.ceil(2 * max([1, *figures.values("(256MiB|tiled)/.*", "x_memcpy")])) / 2
    width, height = LABEL_WIDTH + 2 * PANEL_WIDTH, BOTTOM + 30
    title = "256 MiB in 8 shards, one thread: speed as a multiple of memcpy's"
    parts = [
        f'<svg xmlns="http://www.w3.org/2000/svg" viewBox="0 0 {width} {height}" width="{width}"'
        f' font-family="sans-serif" font-size="12" fill="{INK}" role="img">',
        f"<title>{escape(title)}</title>",
        f'<rect width="{width}" height="{height}" fill="white"/>',
        text(LABEL_WIDTH, 26, title, 'font-size="16" font-weight="bold"'),
        text(LABEL_WIDTH, 44, figures.about("processor").get("copy", ""), f'fill="{GREY}"'),
    ]
    for row, (_, workload) in enumerate(WORKLOADS):
        y = TOP + ROW_HEIGHT * row + 12
        parts.append(text(LABEL_WIDTH - 8, y, workload, 'text-anchor="end"'))
    for column, direction in enumerate(DIRECTIONS):
        parts += panel(figures, LABEL_WIDTH + column * PANEL_WIDTH, direction, limit)
    return "\n".join([*parts, "</svg>\n"])
