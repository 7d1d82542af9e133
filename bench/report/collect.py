# SPDX-License-Identifier: Apache-2.0
"""Builds and runs a group, and reads the figures that it prints."""

import json
import os
import platform
import re
import shlex
import shutil
import subprocess
import sys
import time
from pathlib import Path

from data_file import ABOUT, Row
from groups import Group

Line = tuple[str, str, str]
FIGURE_LINE = re.compile(r"^([^\t\n]+)\t([^\t\n]+)\t(-?[\d.]+(?:e[-+]?\d+)?)$", re.MULTILINE)
NOTE_LINE = re.compile(r"^# (\w+): (.*)$", re.MULTILINE)
COUNTER = re.compile(r"x_.*|GB/s|over_slower|.*_MiB")


class GroupError(Exception):
    pass


def output_of(command: list[str]) -> str:
    try:
        done = subprocess.run(command, stdout=subprocess.PIPE, text=True, check=False)
    except OSError as error:
        raise GroupError(str(error)) from error
    if done.returncode != 0:
        sys.stderr.write(done.stdout)
        raise GroupError(f"{shlex.join(command)} exited with {done.returncode}")
    return done.stdout


def build(groups: list[Group]) -> None:
    if targets := sorted({target for group in groups if (target := group.target())}):
        if not Path("build/CMakeCache.txt").exists():
            raise GroupError("there is no build/; run .ci/test first")
        jobs = str(os.cpu_count())
        output_of(["cmake", "--build", "build", "--parallel", jobs, "--target", *targets])


def processor() -> str:
    """With the family and model, since a virtual machine may hide the rest of the name."""
    path = Path("/proc/cpuinfo")
    text = path.read_text() if path.exists() else ""
    fields = dict(re.findall(r"^(.+?)\s*: (.*)$", text, re.MULTILINE))
    if "model name" not in fields or "cpu family" not in fields:
        return platform.machine()
    return f"{fields['model name']} (family {fields['cpu family']}, model {fields['model']})"


def compiler(group: Group) -> str:
    command = os.environ.get("CXX", "c++")
    if group.target():
        cache = Path("build/CMakeCache.txt").read_text()
        command = re.findall(r"^CMAKE_CXX_COMPILER:\w+=(.*)$", cache, re.MULTILINE)[0]
    return output_of(
        [str(Path(shutil.which(command) or command).resolve()), "--version"]
    ).splitlines()[0]


def google_benchmark_lines(output: str) -> list[Line]:
    lines = []
    for run in json.loads(output or "{}").get("benchmarks", []):
        name = run["name"].partition("/iterations:")[0]
        if run.get("error_occurred"):
            raise GroupError(f"{name}: {run['error_message']}")
        lines += [(name, key, f"{run[key]:.4g}") for key in run if COUNTER.fullmatch(key)]
    return lines


def table_lines(output: str) -> list[Line]:
    """From a header that names the figures, and rows of a name and its values."""
    header, *rows = output.splitlines() or [""]
    figures = header.split()[1:]
    lines = []
    for row in rows:
        name, *values = row.rsplit(maxsplit=len(figures))
        lines += [(name, *pair) for pair in zip(figures, values, strict=True)]
    return lines


def measure(name: str, group: Group) -> list[Row]:
    command, start = shlex.split(group.command), time.monotonic()
    about = [("command", group.command), ("processor", processor()), ("compiler", compiler(group))]
    if group.is_google_benchmark():
        lines = google_benchmark_lines(output_of([*command, "--benchmark_format=json"]))
    else:
        output = output_of(command)
        lines = table_lines(output) if group.prints_table else FIGURE_LINE.findall(output)
        about += NOTE_LINE.findall(output)
    if not lines:
        raise GroupError(f"{group.command} printed no line of a name, a figure and a value")
    about += [
        ("libc", " ".join(platform.libc_ver())),
        ("seconds", f"{time.monotonic() - start:.0f}"),
    ]
    return [Row(name, ABOUT, *fact) for fact in about] + [Row(name, *line) for line in lines]
