"""Sections, their rows, and the Markdown that they are printed as."""

import math
import os
import platform
import re
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path

from .data import Data
from .server import Session


@dataclass(frozen=True)
class Row:
    measure: str
    result: str
    baseline: str = ""
    target: str = ""
    met: bool | None = None  # None where there is no target


# Rows of a section's table, and paragraphs to print below it.
Results = Iterator[Row | str]


@dataclass(frozen=True)
class Section:
    """Chores and vigils are cached functions that `run` also calls.

    They hold nothing that is timed by the wall clock, so all are done together beforehand.  A chore
    keeps a core busy, and a vigil mostly sleeps.
    """

    name: str
    title: str
    tables: Sequence[str]
    run: Callable[[Session, Data], Results]
    chores: Sequence[Callable[[Data], object]] = ()
    vigils: Sequence[Callable[[Data], object]] = ()
    by_default: bool = True  # or only when it is named


def number(value: float) -> str:
    """Three significant digits, or all those before the point."""
    if value == 0 or not math.isfinite(value):
        return f"{value:g}"
    return f"{value:,.{min(6, max(0, 2 - math.floor(math.log10(abs(value)))))}f}"


def percent(share: float) -> str:
    return f"{number(100 * share)}%"


def times(ratio: float) -> str:
    return f"{number(ratio)}×"


def duration(seconds: float) -> str:
    if seconds < 1e-3:
        return f"{number(seconds * 1e6)} µs"
    return f"{number(seconds * 1e3)} ms" if seconds < 1 else f"{number(seconds)} s"


def size(count: float) -> str:
    return f"{number(count / 1e3)} kB" if abs(count) < 1e6 else f"{number(count / 1e6)} MB"


def faster(measure: str, seconds: float, baseline: str, baseline_seconds: float,
           least: float) -> Row:
    ratio = baseline_seconds / seconds
    return Row(measure, f"{duration(seconds)}, {times(ratio)} faster",
               f"{baseline} {duration(baseline_seconds)}", f"≥ {least:,g}× faster", ratio >= least)


def slower(measure: str, seconds: float, baseline: str, baseline_seconds: float,
           most: float) -> Row:
    ratio = seconds / baseline_seconds
    return Row(measure, f"{duration(seconds)}, {times(ratio)}",
               f"{baseline} {duration(baseline_seconds)}", f"≤ {most:g}×", ratio <= most)


def table(header: Sequence[str], rows: Iterable[Sequence[str]]) -> str:
    lines = [header, ["---"] * len(header), *rows]
    return "\n".join(f"| {' | '.join(cells)} |" for cells in lines)


def print_section(section: Section, rows: list[Row], notes: list[str]) -> None:
    verdicts = {True: "met", False: "**missed**", None: ""}
    cells = [(row.measure, row.result, row.baseline, row.target, verdicts[row.met]) for row in rows]
    print(f"### {section.title} (`{section.name}`)",
          *([table(("Measure", "Result", "Baseline", "Target", "Verdict"), cells)] if rows else []),
          *notes, sep="\n\n", end="\n\n", flush=True)


def print_machine(server_version: str) -> None:
    named = re.search(r"model name\s*: (.*)", Path("/proc/cpuinfo").read_text())
    processor = named[1] if named else platform.machine()
    print(f"{processor}, {os.cpu_count()} cores; PostgreSQL {server_version}.\n", flush=True)
