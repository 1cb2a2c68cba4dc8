"""The plots of docs/methods.md."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import numpy as np
from matplotlib.figure import Figure

from .study import Subject, Trial, bar_edges

FOLDER = Path(__file__).parents[2] / "docs" / "plots"


@contextmanager
def panels(name: str, rows: int, columns: int, **sharing: Any) -> Iterator[Any]:
    figure = Figure(figsize=(11, 0.4 + 2.2 * rows), layout="constrained")
    yield figure.subplots(rows, columns, squeeze=False, **sharing)
    FOLDER.mkdir(exist_ok=True)
    figure.savefig(FOLDER / f"{name}.png", dpi=80, pil_kwargs={"optimize": True})


def draw_histograms(name: str, trials: dict[Subject, Trial]) -> None:
    """A row for each network: the table after the delete, under what each method believes."""
    nmethods = len(next(iter(trials.values())).outcomes)
    with panels(name, len(trials), nmethods, sharey="row") as rows:
        for row, (subject, trial) in zip(rows, trials.items()):
            edges = bar_edges(subject.table)
            widths = np.diff(edges)
            row[0].set_ylabel(subject.kind)
            for panel, (method, outcome) in zip(row, trial.outcomes.items()):
                panel.stairs(trial.truth / widths, edges, fill=True, color="0.8", label="table")
                panel.stairs(outcome.bars / widths, edges, color="C3", label="network")
                panel.set(title=method + (" (before)" if method == "stale" else ""),
                          xlabel=subject.table.number, yticks=[])
        rows[0][0].legend(frameon=False, fontsize="small")


def draw_sequences(errors: dict[Subject, dict[str, Sequence[float]]]) -> None:
    with panels("sequential", 1, len(errors)) as (row,):
        for panel, (subject, series) in zip(row, errors.items()):
            for method, means in series.items():
                panel.plot(range(1, len(means) + 1), 100 * np.array(means), ".-", label=method)
            panel.set(title=f"{subject.kind}, {subject.table.name}", xlabel="deletes")
            panel.set_ylim(0, 1.2 * panel.get_ylim()[1])
        row[0].set_ylabel("mean COUNT error, %")
        row[0].legend(frameon=False, fontsize="small")
