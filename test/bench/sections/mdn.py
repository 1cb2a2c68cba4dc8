"""The mixture density network on Census, beside the paper's figures and PyTorch."""

import importlib.util

from ..data import Data
from ..frame import Frame
from ..models import answer_seconds, train
from ..report import Results, Row, Section, faster, number, percent, times
from ..server import Session
from ..study import CENSUS, Subject, range_queries, trial

SUBJECT = Subject(CENSUS, "mdn")
PUBLISHED_ERRORS = {"COUNT": 0.169, "SUM": 0.176}
MOST_ERROR = 0.08
TIMED_EPOCHS = 10


def measure_against_torch(session: Session) -> Results:
    if importlib.util.find_spec("torch") is None:
        yield "Skipped the training rate: this Python lacks PyTorch; see PYTHON."
        return
    from .. import torch_baseline as baseline

    session.copy_table("dbest_shaped", f"SELECT {', '.join(SUBJECT.columns)} FROM {CENSUS.name}")
    frame = Frame(session, "TABLE dbest_shaped")
    epoch, _ = baseline.train([column.codes for column in frame.columns.values()], TIMED_EPOCHS,
                              baseline.Mdn)
    shaped = train("dbest_shaped", "mdn", None, measure=CENSUS.number, epochs=TIMED_EPOCHS,
                   hidden=[baseline.MDN_WIDTH] * 2, components=baseline.MDN_COMPONENTS,
                   batch_size=baseline.BATCH_SIZE)
    session.execute("DROP TABLE dbest_shaped")
    ratio = epoch / (shaped.seconds / TIMED_EPOCHS)
    yield Row("Rows a second in DBEst++'s shape",
              f"{number(ratio * frame.rows / epoch)}, {times(ratio)}",
              f"PyTorch {number(frame.rows / epoch)}", "≥ 4×", ratio >= 4)


def run(session: Session, data: Data) -> Results:
    outcomes = trial(data, SUBJECT, "full").outcomes
    tuned = outcomes["finetune"]
    stood = not tuned.update.fell_back
    for (name, published), error in zip(PUBLISHED_ERRORS.items(), tuned.errors):
        yield Row(f"Mean {name} error after fine-tuning", percent(error),
                  f"published {published:.1%}", f"≤ {MOST_ERROR:.0%}",
                  stood and error <= MOST_ERROR)
    yield faster("Fine-tuning", tuned.update.seconds, "retraining",
                 outcomes["retrain"].update.seconds, 20)

    filters = range_queries(CENSUS).filters
    with Session() as stock:
        exact = stock.mean_seconds([f"SELECT count(*) FROM {CENSUS.name} WHERE {text}"
                                    for text in filters[:20]])
    yield faster("One `approx_count`", answer_seconds(session, SUBJECT.source, filters),
                 "exact count", exact, 100)
    yield from measure_against_torch(session)
    yield "Ages 30 to 35 are deleted. Section `methods` has the other methods and JS divergence."


SECTION = Section("mdn", "The mixture density network on Census", ("census",), run)
