"""Synthetic Census rows from each kind: their use, their likeness, their copies and their speed."""

import importlib.util
import itertools
import statistics
from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ..data import Data, modelled_columns, select_modelled
from ..process import cpu_seconds
from ..report import Results, Row, Section, number, percent
from ..server import Session

TRAINING_ROWS = 32_561
LABEL = "income"
SEEDS = range(3)
MOST_DISTANCE = 0.030
MOST_COPIES = 0.165

Codes = NDArray[np.int64]


@dataclass(frozen=True)
class Generator:
    """Distance and copies have targets for the default generator alone."""

    kind: str
    least_rate: int
    least_f1: float | None = None
    is_default: bool = False
    options: dict[str, object] = field(default_factory=dict)


GENERATORS = [
    Generator("tree", 1_000_000, 0.80, is_default=True),
    Generator("autoregressive", 100_000),
    Generator("vae", 100_000, 0.78),
]


class Judge:
    """Compares rows with the training rows, and tests what they teach on the other real rows."""

    def __init__(self, session: Session) -> None:
        self.names = modelled_columns("census")
        rows = session.rows(f"{select_modelled('census')} ORDER BY ctid")
        self.training, self.unseen = rows[:TRAINING_ROWS], rows[TRAINING_ROWS:]
        self.known = set(self.training)
        self.is_text = [isinstance(value, str) for value in rows[0]]
        self.labels = [{value: code for code, value in enumerate(dict.fromkeys(column))}
                       for column in zip(*rows)]

    def encode(self, rows: Sequence[tuple[Any, ...]]) -> Codes:
        """[columns][rows]: numbers as they are, and a code for each text."""
        return np.array([[labels.get(value, len(labels)) for value in column] if is_text else column
                         for column, labels, is_text in zip(zip(*rows), self.labels, self.is_text)])

    def macro_f1(self, rows: Sequence[tuple[Any, ...]]) -> float:
        from sklearn.ensemble import HistGradientBoostingClassifier
        from sklearn.metrics import f1_score

        label = self.names.index(LABEL)
        taught, tested = self.encode(rows), self.encode(self.unseen)
        classifier = HistGradientBoostingClassifier(
            categorical_features=np.delete(self.is_text, label), random_state=0)
        classifier.fit(np.delete(taught, label, 0).T, taught[label])
        guesses = classifier.predict(np.delete(tested, label, 0).T)
        return float(f1_score(tested[label], guesses, average="macro"))

    def distance(self, rows: Sequence[tuple[Any, ...]]) -> float:
        """The mean over column pairs, with a cell for each pair of values."""
        columns = [np.unique(column, return_inverse=True)[1]
                   for column in self.encode([*self.training, *rows])]
        shares = np.repeat([1 / TRAINING_ROWS, -1 / len(rows)], [TRAINING_ROWS, len(rows)])
        return statistics.mean(float(np.abs(np.bincount(a * (b.max() + 1) + b, shares)).sum()) / 2
                               for a, b in itertools.combinations(columns, 2))

    def copies(self, rows: Sequence[tuple[Any, ...]]) -> float:
        return sum(row in self.known for row in rows) / len(rows)


def rows_a_second(session: Session, table: str, model: str, count: int) -> float:
    """By the backend's CPU time, the model's preparation included.  Every row is formed whole."""
    before = cpu_seconds(session.pid)
    session.execute(f"SELECT count(s) FROM unlearn.synthesize(NULL::{table}, %s,"
                    " model => %s) s", count, model)
    return count / (cpu_seconds(session.pid) - before)


def measure_generator(session: Session, judge: Judge, generator: Generator,
                      real_f1: float | None) -> Results:
    kind = generator.kind
    model = f"census_train_{kind}"
    session.create_model("census_train", kind, None, **generator.options)
    samples = [session.rows("SELECT * FROM unlearn.synthesize(NULL::census_train, %s, model => %s,"
                            " seed => %s)", TRAINING_ROWS, model, seed) for seed in SEEDS]
    if real_f1 is not None:
        f1, least = statistics.mean(map(judge.macro_f1, samples)), generator.least_f1
        yield Row(f"Macro-F1, `{kind}`", number(f1), f"real rows {number(real_f1)}",
                  f"≥ {least:.2f}" if least else "", f1 >= least if least else None)
    for name, measure, show, most in (("Distance over column pairs", judge.distance, number,
                                       MOST_DISTANCE),
                                      ("Rows that copy a training row", judge.copies, percent,
                                       MOST_COPIES)):
        result = statistics.mean(map(measure, samples))
        yield Row(f"{name}, `{kind}`", show(result),
                  f"unseen real rows {show(measure(judge.unseen))}",
                  f"≤ {show(most)}" if generator.is_default else "",
                  result <= most if generator.is_default else None)
    rate = rows_a_second(session, "census_train", model, generator.least_rate)
    yield Row(f"Rows a second through SQL, `{kind}`", number(rate), "",
              f"≥ {generator.least_rate:,}", rate >= generator.least_rate)


def measure_wide_table(session: Session) -> Row:
    """Flights has more columns and far more values than Census, so its tree outgrows the caches."""
    least = GENERATORS[0].least_rate
    session.execute("SELECT unlearn.create_model('flights', name => 'whole', background => false)")
    rate = rows_a_second(session, "flights", "whole", 3 * least)
    session.execute("SELECT unlearn.drop_model('whole')")
    return Row("Rows a second through SQL, `tree` of Flights", number(rate), "", f"≥ {least:,}",
               rate >= least)


def run(session: Session, data: Data) -> Results:
    judge = Judge(session)
    real_f1 = judge.macro_f1(judge.training) if importlib.util.find_spec("sklearn") else None
    session.copy_table("census_train",
                       f"{select_modelled('census')} ORDER BY ctid LIMIT {TRAINING_ROWS}")
    for generator in GENERATORS:
        yield from measure_generator(session, judge, generator, real_f1)
    session.execute("DROP TABLE census_train")
    yield measure_wide_table(session)
    if real_f1 is None:
        yield "Skipped macro-F1: this Python lacks scikit-learn; see PYTHON."
    yield (f"Models learn the first {TRAINING_ROWS:,} rows, and figures are means over {len(SEEDS)}"
           " draws of as many. Macro-F1 is that of scikit-learn's HistGradientBoostingClassifier"
           f" on `{LABEL}` in the other real rows. Distance is total variation, with no binning.")


SECTION = Section("synthetic", "Synthetic rows of Census", ("census", "flights"), run)
