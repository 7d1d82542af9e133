# SPDX-License-Identifier: Apache-2.0
"""The short tables of the page. A figure that has not been measured shows as a dash."""

from data_file import ABOUT, Figures

DIRECTIONS = ("gather", "scatter")
STANDARD = {
    "rows": "f32 8192x8192, cut 8x1: whole shards",
    "grid": "the same, cut 2x4: 8 KiB",
    "uneven": "8191x8189, cut 2x4: 8 KiB, unaligned",
    "kv_heads": "bf16 32x4096x8x128, by head: 256 B",
    "cw64": "f32 columns: 64 B",
    "cw_ragged": "f32 columns, padded: 36 B",
    "cw16": "f32 columns: 16 B",
    "interleave": "f32 columns: 4 B",
    "transposed": "`grid` with column-major shards: 4 B",
}
TILED = {
    "f32": "`T(8,128)`",
    "bf16": "`T(8,128)(2,1)`",
    "s8": "`T(32,128)(4,1)`",
    "bf16_faces": "`T(32,32)(16,16)`",
    "s4_packed_even": "`T(8,128)(8,1)`; the host is packed too",
    "s4_packed_odd": "the same, with rows that start inside a byte",
    "s4_from_bytes": "the same, one to a byte on the host",
    "f32_to_bf16_dense": "dense",
    "f32_to_bf16_faces": "`T(32,32)(16,16)`",
}
# A job, the names of its cases, and each baseline's figure.
Job = tuple[str, str, dict[str, str]]
TO_HOST: list[Job] = [
    (
        "A 256 MiB KV cache on 8 PyTorch/XLA devices",
        "kv_cache/to_host",
        {'`.to("cpu")`': "vs_to_cpu", "its peak memory": "memory_vs_to_cpu"},
    ),
    (
        "The same, once the shards are fetched",
        "kv_cache/after_fetch",
        {"`torch.cat`": "vs_torch_cat", "advised `torch.cat`": "vs_torch_cat_huge_pages"},
    ),
    (
        "FSDP2 to fused tensor parallelism in bf16, 4 ranks",
        "weight_sync/.*",
        {"`full_tensor()`": "vs_full_tensor", "the same, cast first": "vs_full_tensor_in_bf16"},
    ),
]
FRESH: list[Job] = [
    (
        "Gather and scatter",
        "fresh/.*",
        {"`memcpy`": "x_memcpy", "advised `memcpy`": "x_advised_memcpy"},
    ),
    ("Gather", "peers/fresh_advised/.*", {"the fastest advised peer": "x_fastest_peer"}),
    (
        "Gather from Python, one thread each",
        "python/one_core/.*",
        {"`torch.cat`": "vs_torch_cat", "NumPy": "vs_numpy"},
    ),
    (
        "The same, two threads each",
        "python/all_cores/.*",
        {"`torch.cat`": "vs_torch_cat", "NumPy, which uses one": "vs_numpy"},
    ),
]
SMALL: list[Job] = [
    (
        "4 to 12 column shards, 256 KiB to 4 MiB",
        "columns/.*",
        {"a loop in the target's order": "x_target_order"},
    ),
    (
        "A kept plan of 512 B, in 2 to 8 rows",
        r"kept_plan/.*x(8|12|16|32)B",
        {"a `memcpy` for each row": "x_row_memcpy"},
    ),
    ("The same in one row", "kept_plan/.*x64B", {"a `memcpy` for each shard": "x_row_memcpy"}),
    (
        "Parse, lay out, plan and gather 64x64",
        "peers/small/.*/from_text",
        {"`torch.cat`": "x_torch.cat"},
    ),
    ("Gather 64x64 from Python", "python/small/.*", {"`torch.cat`": "vs_torch_cat"}),
]
CALLBACKS: list[Job] = [
    ("16 KiB through a blocking reader", "reader/16KiB/.*", {"the read loop": "x_read_loop"}),
    ("512 KiB", "reader/512KiB/.*", {"the read loop": "x_read_loop"}),
    ("Both, prepared", "prepared/.*", {"the read loop": "x_read_loop"}),
    ("256 MiB, blocking", "blocking_.*", {"the same plan in memory": "x_in_memory"}),
    (
        "An asynchronous gather at 4 GB/s",
        "async_gather/4GBps/.*",
        {"the transfer alone": "x_transfer"},
    ),
]
ROWS: list[Job] = [
    ("Gather", "rows/.*/gather", {"a row loop": "x_row_loop"}),
    ("Scatter", "rows/.*/scatter", {"a row loop": "x_row_loop"}),
    (
        "Both, from Python",
        "python/rows/.*",
        {"torch": "vs_torch", "torch, with ids routed beforehand": "vs_torch_routed"},
    ),
    (
        "Route ids to ranks",
        "route/.*",
        {"division": "x_division", "`upper_bound`": "x_upper_bound"},
    ),
]
OTHERS: list[Job] = [
    ("The nine workloads on two threads", "two_threads/.*", {"one thread": "x_one_thread"}),
    (
        "Column-major shards of 7200x9000, cut 3x2",
        "256MiB/transposed_3x2/.*",
        {"`memcpy`": "x_memcpy"},
    ),
    ("Reshard 256 MiB", r"(rows|columns|tp\d)_to_.*", {"`memcpy`": "x_memcpy"}),
    (
        "Paged KV cache, 2,000 tokens",
        "paged/.*",
        {"`memcpy`": "x_memcpy", "a row loop": "x_row_loop"},
    ),
    ("The same from Python", "paged_copy/.*", {"NumPy": "vs_numpy", "torch": "vs_torch"}),
    ("`with_pages` and flat descriptors", "flat_descriptors/.*", {"a NumPy broadcast": "vs_numpy"}),
    (
        "One rank's share of GPT-2",
        "gpt2_share/.*",
        {"`safetensors`": "vs_safetensors", "the same, advised": "vs_safetensors_huge_pages"},
    ),
    ("Parse and lay out 65,536 devices", "peers/layout/.*", {"JAX": "x_JAX"}),
]


def ratio(value: float) -> str:
    return f"{value:.2f}" if value < 2 else f"{value:.1f}" if value < 10 else f"{value:.0f}"


def span(values: list[float]) -> str:
    ends = [ratio(min(values)), ratio(max(values))] if values else ["-"]
    return " to ".join(dict.fromkeys(ends))


def table(header: list[str], lines: list[list[str]]) -> str:
    return "".join(f"| {' | '.join(row)} |\n" for row in [header, ["---"] * len(header), *lines])


def both_ways(figures: Figures, name: str, figure: str) -> str:
    return " / ".join(span(figures.values(f"{name}/{way}", figure)) for way in DIRECTIONS)


def standard_table(figures: Figures) -> str:
    columns = {
        "x `memcpy`": ("256MiB", "x_memcpy"),
        "x ceiling": ("256MiB", "x_ceiling"),
        "x fastest peer": ("peers/256MiB", "x_fastest_peer"),
        "At 4 MiB, x `memcpy`": ("4MiB", "x_memcpy"),
    }
    lines = [
        [f"`{name}`", words, *(both_ways(figures, f"{s}/{name}", f) for s, f in columns.values())]
        for name, words in STANDARD.items()
    ]
    return table(["Workload", "Tensor and run length", *columns], lines)


def tiled_table(figures: Figures) -> str:
    lines = [
        [
            f"`{name}`",
            words,
            both_ways(figures, f"tiled/{name}", "x_memcpy"),
            both_ways(figures, f"peers/tiled/{name}", "x_fastest_peer"),
        ]
        for name, words in TILED.items()
    ]
    return table(["Workload", "Shards", "x `memcpy`", "x fastest peer"], lines)


def jobs_table(figures: Figures, jobs: list[Job]) -> str:
    lines = []
    for job, names, baselines in jobs:
        for i, (baseline, figure) in enumerate(baselines.items()):
            lines.append([job if i == 0 else "", baseline, span(figures.values(names, figure))])
    return table(["Job", "Baseline", "x baseline"], lines)


def drawn_table(figures: Figures) -> str:
    lines = []
    for words, name in [("Under 16 KiB", "drawn/under_16KiB"), ("Larger", "drawn/from_16KiB")]:
        counts = [figures.values(name, figure) for figure in ("cases", "losses")]
        speeds = [figures.values(name, f"{which}_x_plain_loop") for which in ("lowest", "median")]
        lines.append([words, *(f"{n[0]:.0f}" if n else "-" for n in counts), *map(span, speeds)])
    return table(["Size", "Cases", "Under 0.95", "Lowest, x plain loop", "Median"], lines)


def compile_cost_table(figures: Figures) -> str:
    rows = [row for row in figures.rows if row.group == "compile_cost" and row.name != ABOUT]
    values = {(row.name, row.figure): row.value for row in rows}
    columns = list(dict.fromkeys(row.figure for row in rows))
    lines = [
        [f"`{name}`", *(values.get((name, c), "-") for c in columns)]
        for name in dict.fromkeys(row.name for row in rows)
    ]
    return table(["File", *columns], lines)


def machines(figures: Figures) -> str:
    groups_on: dict[str, list[str]] = {}
    for group, processor in figures.about("processor").items():
        tools = f"{figures.about('compiler')[group]} and {figures.about('libc')[group]}"
        groups_on.setdefault(f"{processor}, with {tools}", []).append(group)
    if len(groups_on) == 1:
        return f"Measured on {next(iter(groups_on))}.\n"
    return "".join(f"- {', '.join(groups)}: {machine}.\n" for machine, groups in groups_on.items())


def fill_page(page: str, figures: Figures) -> str:
    """Replaces what lies between <!-- NAME --> and <!-- end -->."""
    parts = {
        "machines": machines(figures),
        "standard": standard_table(figures),
        "tiled": tiled_table(figures),
        "to_host": jobs_table(figures, TO_HOST),
        "small": jobs_table(figures, SMALL),
        "callbacks": jobs_table(figures, CALLBACKS),
        "rows": jobs_table(figures, ROWS),
        "fresh": jobs_table(figures, FRESH),
        "drawn": drawn_table(figures),
        "others": jobs_table(figures, OTHERS),
        "compile_cost": compile_cost_table(figures),
    }
    for name, part in parts.items():
        before, opening, rest = page.partition(f"<!-- {name} -->\n")
        _, closing, after = rest.partition("<!-- end -->")
        if not closing:
            raise SystemExit(f"the page has no <!-- {name} --> and <!-- end --> marks")
        page = f"{before}{opening}{part}\n{closing}{after}"
    return page
