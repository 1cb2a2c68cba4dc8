"""Every method on both networks, beside Tables 1, 2, 3, 5 and 8 of Kurmanji et al. 2024."""

import importlib.util
from collections.abc import Callable, Sequence

from .. import published
from ..data import Data
from ..report import Results, Row, Section, number, percent, table, times
from ..server import Session
from ..study import (FLIGHTS, KINDS, LEARNING_METHODS, METHODS, SUBJECTS, Outcome, Subject, Trial,
                     trial)

DELETIONS = ("full", "selective")
MOST_ERROR_RATIO = 1.1
MOST_DIVERGENCE = 0.005

Trials = dict[tuple[Subject, str], Trial]


def can_plot() -> bool:
    return importlib.util.find_spec("matplotlib") is not None


def shown_errors(errors: Sequence[float]) -> str:
    return "/".join(number(100 * error) for error in errors)


def marked(text: str, fell_back: bool) -> str:
    return f"{text} (retrained)" if fell_back else text


def target_rows(label: str, done: Trial) -> Results:
    outcomes = [done.outcomes[method] for method in LEARNING_METHODS]
    retrained = done.outcomes["retrain"]
    stood = not any(outcome.update.fell_back for outcome in outcomes)
    ratios = [outcome.errors[0] / retrained.errors[0] for outcome in outcomes]
    yield Row(f"{label}: COUNT error",
              " / ".join(marked(times(ratio), outcome.update.fell_back)
                         for ratio, outcome in zip(ratios, outcomes)),
              f"retrained {percent(retrained.errors[0])}", f"≤ {MOST_ERROR_RATIO}×",
              stood and max(ratios) <= MOST_ERROR_RATIO)
    yield Row(f"{label}: JS divergence",
              " / ".join(f"{outcome.divergence:.4f}" for outcome in outcomes),
              f"retrained {retrained.divergence:.4f}", f"≤ {MOST_DIVERGENCE}",
              stood and all(outcome.divergence <= MOST_DIVERGENCE for outcome in outcomes))


def grid(title: str, trials: Trials, figures: published.Figures,
         show: Callable[[Trial, Outcome], str]) -> str:
    lines = []
    for (subject, deletion), done in trials.items():
        theirs = figures.get((subject.kind, subject.table.name, deletion), "").split()
        cells = [marked(show(done, outcome), outcome.update.fell_back)
                 for outcome in done.outcomes.values()]
        if theirs:
            cells = [f"{cell} [{figure}]" for cell, figure in zip(cells, theirs)]
        lines.append([f"{subject}, {deletion}", *cells])
    return f"{title}\n\n{table(['', *(f'`{method}`' for method in METHODS)], lines)}"


def report(trials: Trials) -> Results:
    for (subject, deletion), done in trials.items():
        yield from target_rows(f"{subject}, {deletion}", done)
    yield (f"Results are for {', '.join(f'`{method}`' for method in LEARNING_METHODS)}."
           " Below, the published figures are in brackets.")
    yield grid("Tables 1 to 3: mean error in per cent, of COUNT or of COUNT/SUM/AVG.", trials,
               published.ERRORS, lambda _, outcome: shown_errors(outcome.errors))
    yield grid("Tables 1 and 2: mean density of the remaining/deleted rows.",
               {key: done for key, done in trials.items() if key[0].kind == "mdn"},
               published.DENSITIES,
               lambda _, outcome: "/".join(f"{density:.2f}" for density in outcome.densities))
    yield grid("Unmasked share of one category's rows in the deleted range. The paper's queries"
               " inside a wholly deleted range are answered 0 by every method.", trials, {},
               lambda _, outcome: f"{outcome.deleted_share:.2%}")
    yield grid("Table 5: JS divergence from the table, unmasked.", trials, published.DIVERGENCES,
               lambda _, outcome: f"{outcome.divergence:.4f}")
    yield grid("Table 8: speed-up over retraining, in CPU time.", trials, published.SPEED_UPS,
               lambda done, outcome: number(done.outcomes["retrain"].update.seconds
                                            / outcome.update.seconds))


def run(session: Session, data: Data) -> Results:
    trials = {(subject, deletion): trial(data, subject, deletion)
              for subject in SUBJECTS for deletion in DELETIONS}
    yield from report(trials)
    yield "`forest` is a 30% sample of the paper's table."
    if not can_plot():
        yield "Skipped the plots: this Python lacks Matplotlib."
        return
    from ..plots import draw_histograms

    for name in {subject.table.name for subject in SUBJECTS}:
        draw_histograms(name, {subject: trials[subject, "full"] for subject in SUBJECTS
                               if subject.table.name == name})


def run_large(session: Session, data: Data) -> Results:
    subjects = [Subject(FLIGHTS, kind) for kind in KINDS]
    yield from report({(subject, "full"): trial(data, subject, "full") for subject in subjects})
    yield "This table stands in for the paper's DMV of 11 million rows, with the full delete only."


SECTION = Section("methods", "Every method, beside Kurmanji et al.", ("census", "forest"), run)
LARGE = Section("methods_large", "Every method on 3 million rows", (FLIGHTS.name,), run_large)
