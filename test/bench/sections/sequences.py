"""Whether errors pile up over successive updates of a network."""

from collections.abc import Sequence

import numpy as np

from .. import published
from ..data import Data
from ..report import Results, Row, Section, percent, times
from ..server import Session
from ..study import (CENSUS, KINDS, LEARNING_METHODS, SUBJECTS, Outcome, Subject, Update,
                     after_deleting, assess, mean_errors, queries_now, trial, update)
from .methods import can_plot, marked, shown_errors

DELETES = 5
BATCHES = 20
MOST_RATIO = 1.15

# Of the table's rows: those that the window holds, and those that a batch moves it by.
WINDOW = 0.6
STRIDE = (1 - WINDOW) / BATCHES


def measure_window(session: Session, data: Data, kind: str) -> Row:
    """A window slides over the rows in order of age plus up to 30 years of noise."""
    subject = Subject(CENSUS, kind, "window")
    subject.copy(session)
    session.execute(f"""
        UPDATE {subject.source} s SET place = rank
        FROM (SELECT place, row_number() OVER (ORDER BY age + abs(hashint8(place) % 31), place) rank
              FROM {subject.source}) r
        WHERE r.place = s.place""")
    rows = session.value(f"SELECT count(*) FROM {subject.source}")
    subject.delete(session, f"place > {WINDOW * rows}")
    subject.train(session)
    retrainings = 0
    for batch in range(1, BATCHES + 1):
        start = batch * STRIDE * rows
        subject.delete(session, f"place <= {start}")
        subject.insert(session, f"place > {start} AND place <= {start + WINDOW * rows}")
        retrainings += update(session, subject, "finetune").fell_back
    queries = queries_now(session, data, subject)
    error = mean_errors(session, subject, queries)[0]
    update(session, subject, "retrain")
    fresh = mean_errors(session, subject, queries)[0]
    return Row(f"{subject}: {BATCHES} batches of deletes and inserts",
               f"{percent(error)}, {times(error / fresh)}; {retrainings} retrainings",
               f"fresh {percent(fresh)}", f"≤ {MOST_RATIO}×",
               retrainings == 0 and error <= MOST_RATIO * fresh)


def delete_in_turn(session: Session, data: Data, subject: Subject,
                   method: str) -> tuple[list[float], bool]:
    """The COUNT error after each of five parts of the range, and whether any update retrained."""
    table = subject.table
    errors = []
    fell_back = False
    with after_deleting(session, subject, "false"):
        for part in np.array_split(range(table.low, table.high + 1), DELETES):
            subject.delete(session, subject.between(part[0], part[-1]))
            fell_back |= update(session, subject, method).fell_back
            errors.append(mean_errors(session, subject, queries_now(session, data, subject))[0])
    return errors, fell_back


def shown(outcome: Outcome) -> str:
    return marked(f"{shown_errors(outcome.errors)}, JS {outcome.divergence:.4f}",
                  outcome.update.fell_back)


def measure_reinsertion(session: Session, data: Data, subject: Subject) -> Results:
    with after_deleting(session, subject, "false"):
        whole = queries_now(session, data, subject)
        trained = assess(session, subject, Update(0, False), whole)
        subject.delete(session, subject.deletion("full"))
        deleted = assess(session, subject, update(session, subject, "finetune"),
                         queries_now(session, data, subject))
        subject.insert(session, "true")
        inserted = assess(session, subject, update(session, subject, "finetune"), whole)
    for stage, outcome, figures in zip(("trained", "after the delete", "inserted again"),
                                       (trained, deleted, inserted),
                                       published.REINSERTION[subject.kind]):
        yield Row(f"{subject}, Table 6: {stage}", shown(outcome), f"published {figures}")


def run(session: Session, data: Data) -> Results:
    series: dict[Subject, dict[str, Sequence[float]]] = {subject: {} for subject in SUBJECTS}
    for kind in KINDS:
        yield measure_window(session, data, kind)
    for subject in SUBJECTS:
        at_once = trial(data, subject, "full").outcomes
        for method in (*LEARNING_METHODS, "stale"):
            errors, fell_back = delete_in_turn(session, data, subject, method)
            series[subject][method] = errors
            yield Row(f"{subject}, `{method}`: {DELETES} deletes in turn",
                      marked(percent(errors[-1]), fell_back),
                      f"in one go {percent(at_once[method].errors[0])}")
    for kind in KINDS:
        yield from measure_reinsertion(session, data, Subject(CENSUS, kind))
    yield "Errors are means, of COUNT or in per cent of COUNT/SUM/AVG."
    if can_plot():
        from ..plots import draw_sequences

        draw_sequences(series)


SECTION = Section("sequences", "Successive updates of a network", ("census", "forest"), run)
