"""What a classifier keeps of deleted rows, from `compare_methods`."""

import statistics
from collections import defaultdict
from collections.abc import Sequence

from .. import published
from ..data import Data, row_hash
from ..report import Results, Row, Section, times
from ..server import Session
from ..study import LEARNING_METHODS, METHODS

SOURCE = "census_attacked"
TARGET = "marital_status"
ACCURACIES = ("test_accuracy", "retain_accuracy", "forget_accuracy")
ATTACKS = ("loss_mia", "confidence_mia")

SEEDS = 10
OVERFITTED_ROWS = 10_000
OVERFITTED_EPOCHS = 70
LEAST_EXPOSURE = 0.05
TOLERANCES = {"test_accuracy": 0.01, "loss_mia": 0.02, "confidence_mia": 0.02}

PAPER_SEEDS = 3
PAPER_EPOCHS = 50
PAPER_SISA = {"shards": 10, "slices": 10}

# Means, by method and metric.
Figures = dict[str, dict[str, float]]


def compare(session: Session, seeds: int, delete_filter: str, methods: Sequence[str],
            rows: int | None = None, **options: object) -> Figures:
    """Each seed draws the rows, the filter's column `lot`, the held-out rows and the weights."""
    values: dict[str, dict[str, list[float]]] = defaultdict(lambda: defaultdict(list))
    columns = [field.name for field
               in session.connection.execute("TABLE census LIMIT 0").description or ()]
    for seed in range(seeds):
        session.copy_table(SOURCE, f"SELECT *, {row_hash(seed + seeds)} AS lot FROM census"
                                   f" ORDER BY {row_hash(seed)} LIMIT {rows or 'ALL'}")
        with session.rolled_back():
            session.create_model(SOURCE, "classifier", columns, target=TARGET, seed=seed, **options)
            for method, metric, value in session.rows(
                    "SELECT * FROM unlearn.compare_methods(%s, %s, %s) WHERE value IS NOT NULL",
                    f"{SOURCE}_classifier", delete_filter, list(methods)):
                values[method][metric].append(value)
    return {method: {metric: statistics.mean(each) for metric, each in metrics.items()}
            for method, metrics in values.items()}


def shown(figures: dict[str, float], metrics: Sequence[str]) -> str:
    return "/".join(f"{100 * figures[metric]:.1f}" for metric in metrics)


def gap_row(figures: Figures, method: str, metric: str) -> Row:
    gap = figures[method][metric] - figures["retrain"][metric]
    target, met = (
        (f"≥ +{100 * LEAST_EXPOSURE:g}", gap >= LEAST_EXPOSURE) if method == "stale"
        else (f"within {100 * TOLERANCES[metric]:g}", abs(gap) <= TOLERANCES[metric]))
    return Row(f"`{method}`: `{metric}`", f"{shown(figures[method], [metric])}, {100 * gap:+.1f}",
               f"retrained {shown(figures['retrain'], [metric])}", target, met)


def run_attacks(session: Session, data: Data) -> Results:
    figures = compare(session, SEEDS, "lot % 5 = 0", ["retrain", "stale", *LEARNING_METHODS],
                      OVERFITTED_ROWS, epochs=OVERFITTED_EPOCHS)
    for metric in ATTACKS:
        yield gap_row(figures, "stale", metric)
    for method in LEARNING_METHODS:
        for metric in TOLERANCES:
            yield gap_row(figures, method, metric)
    yield f"Figures are per cent and points, as means over {SEEDS} seeds."


def run_tables(session: Session, data: Data) -> Results:
    methods = [*METHODS, "sisa"]
    experiments: list[tuple[str, str, Sequence[str], dict[str, object]]] = [
        ("class", f"{TARGET} = 'Divorced'", ACCURACIES, {}),
        ("selective", "age BETWEEN 30 AND 40 AND lot % 2 = 0", ACCURACIES, {}),
        ("random", "lot % 20 = 0", (*ACCURACIES, *ATTACKS), {"epochs": PAPER_EPOCHS}),
    ]
    for name, delete_filter, metrics, options in experiments:
        figures = compare(session, PAPER_SEEDS, delete_filter, methods, None,
                          **PAPER_SISA, **options)
        for method, theirs in zip(methods, published.CLASSIFIER[name].split()):
            yield Row(f"{name}: `{method}`",
                      f"{shown(figures[method], metrics)}, {times(figures[method]['speedup'])}",
                      f"published {theirs}")
    yield ("Figures are test/retain/forget accuracy, then the loss and confidence attacks, in per"
           " cent, and the speed-up over retraining."
           " The paper's SISA gains 22× on sorted rows.")


SECTION = Section("attacks", "Membership attacks on an overfitted classifier", ("census",),
                  run_attacks)
TABLES = Section("classifier_tables",
                 "The classifier, beside Tables 7, 12 and 13 of Kurmanji et al.",
                 ("census",), run_tables, by_default=False)
