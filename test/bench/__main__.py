"""Usage: make bench [DATA=folder] [ONLY=section,...] [PYTHON=interpreter]"""

import argparse
import os
import sys
import time
import traceback
from concurrent.futures import ThreadPoolExecutor, wait
from pathlib import Path

from . import report
from .data import Data
from .report import Section
from .sections import (attacks, capture, changes, classifier, completion, connections, faults,
                       groups, intervals, joins, matrix, mdn, methods, network, planner, rates,
                       scale, sequences, sketch, spatial, speed, subjoins, synthetic, threads, tree,
                       unlearning, vae, variants, views, worker)
from .server import Session

SECTIONS = [
    tree.SECTION,
    intervals.COVERAGE,
    intervals.CONSISTENCY,
    speed.SECTION,
    connections.SECTION,
    changes.SECTION,
    scale.FLIGHTS,
    scale.EVENTS,
    network.CENSUS,
    network.LARGER,
    unlearning.SECTION,
    mdn.SECTION,
    vae.TRAINING,
    threads.SECTION,
    sketch.SECTION,
    sketch.MIXTURES,
    sketch.OTHERS,
    methods.SECTION,
    sequences.SECTION,
    variants.SISA,
    variants.DEPTH,
    vae.UNLEARNING,
    methods.LARGE,
    classifier.SECTION,
    attacks.SECTION,
    attacks.TABLES,
    capture.SECTION,
    worker.SECTION,
    faults.INTERRUPTIONS,
    faults.GROWTH,
    planner.ESTIMATES,
    planner.OVERHEAD,
    joins.SECTION,
    views.SECTION,
    subjoins.STATS,
    subjoins.FLIGHTS,
    subjoins.TIMES,
    groups.SECTION,
    synthetic.SECTION,
    spatial.SECTION,
    spatial.VARIANTS,
    completion.SECTION,
    completion.GRID,
    *matrix.SECTIONS,
    rates.SECTION,
]


def progress(text: str) -> None:
    print(f"[{time.strftime('%H:%M:%S')}] {text}", file=sys.stderr, flush=True)


def choose_sections(parser: argparse.ArgumentParser, only: str) -> list[Section]:
    known = [section.name for section in SECTIONS]
    names = only.replace(",", " ").split() or [each.name for each in SECTIONS if each.by_default]
    for name in names:
        if name not in known:
            parser.error(f"no section is named {name}; there are: {', '.join(known)}")
    return [section for section in SECTIONS if section.name in names]


def do_chores(data: Data, sections: list[Section]) -> None:
    """A chore that fails here fails again, and is reported, when its section asks for it."""
    vigils = [vigil for section in sections for vigil in section.vigils]
    chores = [chore for section in sections for chore in section.chores]
    if vigils or chores:
        progress("doing the untimed work on all cores")
    cores = len(os.sched_getaffinity(0))
    with ThreadPoolExecutor(len(vigils) + 1) as idle, ThreadPoolExecutor(cores) as busy:
        wait([idle.submit(vigil, data) for vigil in vigils]
             + [busy.submit(chore, data) for chore in chores])


def run_section(data: Data, section: Section) -> tuple[list[report.Row], bool]:
    """Returns the rows that it got to, and whether it ran to the end."""
    progress(section.name)
    rows = []
    notes = []
    finished = True
    try:
        with Session() as session:
            session.execute("CHECKPOINT")
            for item in section.run(session, data):
                if isinstance(item, str):
                    notes.append(item)
                else:
                    rows.append(item)
    except Exception as error:
        traceback.print_exc()
        notes.append(f"**This section failed:** {str(error).strip()}")
        finished = False
    report.print_section(section, rows, notes)
    return rows, finished


def main() -> int:
    parser = argparse.ArgumentParser(prog="bench", description=__doc__)
    parser.add_argument("--data", default="")
    parser.add_argument("--only", default="")
    arguments = parser.parse_args()
    if "CLUSTER_DIR" not in os.environ:
        parser.error("this needs a throwaway cluster: use make bench")
    if arguments.data and not Path(arguments.data).is_dir():
        parser.error(f"{arguments.data} is not a folder")
    chosen = choose_sections(parser, arguments.only)
    data = Data(Path(arguments.data) if arguments.data else None)
    sections = [section for section in chosen if all(map(data.has, section.tables))]
    started = time.monotonic()

    with Session.on_new_database() as session:
        report.print_machine(session.value("SHOW server_version"))
        for table in dict.fromkeys(table for section in sections for table in section.tables):
            progress(f"loading {table}")
            data.load(session, table)
    do_chores(data, sections)
    outcomes = [run_section(data, section) for section in sections]

    verdicts = [row.met for rows, _ in outcomes for row in rows]
    failed = [section.name for section, (_, done) in zip(sections, outcomes) if not done]
    print(f"{verdicts.count(True)} targets met and {verdicts.count(False)} missed,"
          f" in {time.monotonic() - started:.0f} s.")
    for section in chosen:
        if section not in sections:
            missing = [table for table in section.tables if not data.has(table)]
            print(f"Skipped `{section.name}`: DATA lacks {', '.join(missing)}.")
    if failed:
        print(f"Failed: {', '.join(failed)}.")
    return 1 if failed else 0


if __name__ == "__main__":
    sys.exit(main())
