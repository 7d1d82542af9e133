"""A bar chart of shardmath and the fastest peer on each workload, relative to memcpy."""

import math
from collections.abc import Iterator
from html import escape

from results import OURS, Race

LABEL_WIDTH = 96
PANEL_WIDTH = 400
BAR_SPACE = 290  # of a panel; the rest is for the bars' labels
TOP = 96
ROW_HEIGHT = 40
BAR_HEIGHT = 14
OUR_COLOR, PEER_COLOR, INK, FAINT = "#1f6feb", "#a9b1ba", "#1f2328", "#e1e4e8"


def text(x: float, y: float, words: str, style: str = "") -> str:
    return f'<text x="{x:.1f}" y="{y:.1f}" {style}>{escape(words)}</text>'


def bar(x: float, y: float, width: float, color: str, label: str) -> Iterator[str]:
    yield f'<rect x="{x}" y="{y}" width="{width:.1f}" height="{BAR_HEIGHT}" fill="{color}"/>'
    # A white outline under the label keeps it legible where it crosses a line.
    yield text(x + width + 5, y + 11, label, 'stroke="white" stroke-width="4"')
    yield text(x + width + 5, y + 11, label)


def panel(left: int, races: list[Race], workloads: list[str], limit: float) -> Iterator[str]:
    scale = BAR_SPACE / limit
    bottom = TOP + ROW_HEIGHT * len(workloads)
    yield text(left, TOP - 12, races[0].direction.capitalize(), 'font-size="14" font-weight="bold"')
    for halves in range(int(limit * 2) + 1):
        x = left + halves / 2 * scale
        style = f'stroke="{INK}" stroke-dasharray="4 3"' if halves == 2 else f'stroke="{FAINT}"'
        yield f'<path d="M{x:.1f} {TOP - 4}V{bottom}" {style}/>'
        label = "memcpy" if halves == 2 else f"{halves / 2:g}x"
        yield text(x, bottom + 16, label, 'text-anchor="middle"')
    for race in races:
        y = TOP + ROW_HEIGHT * workloads.index(race.workload)
        peer = race.fastest_peer()
        ours, theirs = race.speed(OURS), race.speed(peer)
        yield from bar(left, y, ours * scale, OUR_COLOR, f"{ours:.2f}")
        yield from bar(left, y + BAR_HEIGHT + 1, theirs * scale, PEER_COLOR, f"{theirs:.2f} {peer}")


def draw_chart(races: list[Race]) -> str:
    workloads = list(dict.fromkeys(race.workload for race in races))
    directions = list(dict.fromkeys(race.direction for race in races))
    top_speed = max(race.speed(peer) for race in races for peer in (OURS, race.fastest_peer()))
    limit = max(1, math.ceil(top_speed * 2) / 2)
    width, height = LABEL_WIDTH + 2 * PANEL_WIDTH, TOP + ROW_HEIGHT * len(workloads) + 30
    title = "256 MiB in 8 shards, one thread: speed as a multiple of memcpy's"

    parts = [
        f'<svg xmlns="http://www.w3.org/2000/svg" viewBox="0 0 {width} {height}" width="{width}"'
        f' font-family="sans-serif" font-size="12" fill="{INK}" role="img">',
        f"<title>{escape(title)}</title>",
        f'<rect width="{width}" height="{height}" fill="white"/>',
        text(LABEL_WIDTH, 26, title, 'font-size="16" font-weight="bold"'),
        *bar(LABEL_WIDTH, 40, BAR_HEIGHT, OUR_COLOR, OURS),
        *bar(LABEL_WIDTH + 110, 40, BAR_HEIGHT, PEER_COLOR, "the fastest peer"),
    ]
    for row, workload in enumerate(workloads):
        parts.append(
            text(LABEL_WIDTH - 8, TOP + ROW_HEIGHT * row + 19, workload, 'text-anchor="end"')
        )
    for column, direction in enumerate(directions):
        chosen = [race for race in races if race.direction == direction]
        parts += panel(LABEL_WIDTH + column * PANEL_WIDTH, chosen, workloads, limit)
    return "\n".join([*parts, "</svg>\n"])
