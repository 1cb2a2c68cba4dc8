"""The autoregressive network, beside Naru's figures and the same network in PyTorch."""

import importlib.util
from functools import cache, partial

from ..data import WORKLOADS, Data, select_modelled
from ..errors import Errors
from ..frame import Frame
from ..models import (Training, answer_seconds, count_errors, exact_count_seconds, stock_errors,
                      train)
from ..report import Results, Row, Section, duration, faster, number, percent, size, times
from ..server import NO_AUTOMATIC_UPDATES, Session
from .intervals import AGGREGATES, interval_row

KIND = "autoregressive"
NARU_MEAN_ERROR = {"paper": 0.152, "dashboard": 0.045}
NARU_EPOCHS = 20
NARU_SHAPE = {"hidden": [256] * 5, "batch_size": 128}  # a layer, then four residual blocks
TIMED_EPOCHS = 3
LARGER_TABLES = ("flights", "us_flights_3m")


def copy_of(table: str) -> str:
    return f"{table}_for_network"


@cache
def network_of(table: str) -> Training:
    """On a copy of the table, which no tree answers for."""
    with Session() as session:
        session.copy_table(copy_of(table), select_modelled(table))
    return train(copy_of(table), KIND, None, **NO_AUTOMATIC_UPDATES)


def measure_against_torch(session: Session, training: Training) -> Results:
    if importlib.util.find_spec("torch") is None:
        yield "Skipped the two training targets: this Python lacks PyTorch; see PYTHON."
        return
    from .. import torch_baseline

    frame = Frame(session, select_modelled("census"))
    epoch, parameters = torch_baseline.train([column.codes for column in frame.columns.values()],
                                             TIMED_EPOCHS)
    yield faster("Training", training.seconds, f"{NARU_EPOCHS} epochs of PyTorch",
                 NARU_EPOCHS * epoch, 4)

    session.copy_table("naru_shaped", select_modelled("census"))
    shaped = train("naru_shaped", KIND, None, epochs=TIMED_EPOCHS, **NARU_SHAPE)
    session.execute("DROP TABLE naru_shaped")
    ratio = epoch / (shaped.seconds / TIMED_EPOCHS)
    yield Row("Rows a second in Naru's shape",
              f"{number(ratio * frame.rows / epoch)}, {times(ratio)}",
              f"PyTorch {number(frame.rows / epoch)}", "≥ 2×", ratio >= 2)
    yield (f"PyTorch ran {TIMED_EPOCHS} epochs with {parameters:,} parameters. Its rate is that of"
           f" the quickest, and its {NARU_EPOCHS} epochs are {NARU_EPOCHS} times that one.")


def run_census(session: Session, data: Data) -> Results:
    training = network_of("census")
    source = copy_of("census")
    for kind in WORKLOADS:
        mean = count_errors(session, source, data, "census", kind).mean
        yield Row(f"`{kind}`: mean error", percent(mean),
                  f"PostgreSQL {percent(stock_errors(data, 'census', kind).mean)}",
                  f"≤ Naru's {NARU_MEAN_ERROR[kind]:.1%}", mean <= NARU_MEAN_ERROR[kind])
    for kind in WORKLOADS:
        seconds = answer_seconds(session, source, data.workload("census", kind).filters[:500])
        yield faster(f"`{kind}`: one `approx_count`", seconds, "exact count",
                     exact_count_seconds(data, "census"), 5)
    for aggregate in AGGREGATES:
        yield interval_row(session, "95% intervals", source, data.workload("census"), aggregate)
    yield Row("Training, peak memory, size", f"{duration(training.seconds)},"
              f" {size(training.peak_bytes)}, {size(training.size_bytes)}")
    yield from measure_against_torch(session, training)


@cache
def larger_errors(table: str, data: Data) -> dict[str, Errors]:
    network_of(table)
    with Session() as session:
        return {kind: count_errors(session, copy_of(table), data, table, kind)
                for kind in WORKLOADS}


def run_larger(session: Session, data: Data) -> Results:
    session.load_library()
    allowed = session.value("SELECT pg_size_bytes(current_setting('unlearn.training_memory'))")
    for table in LARGER_TABLES:
        for kind, errors in larger_errors(table, data).items():
            stock = stock_errors(data, table, kind)
            yield Row(f"`{table}`, `{kind}`: median error / 99th-percentile q-error", str(errors),
                      f"PostgreSQL {stock}", "both lower",
                      errors.median < stock.median and errors.q99 < stock.q99)
        training = network_of(table)
        yield Row(f"`{table}`: peak memory, trained in {duration(training.seconds)}",
                  size(training.peak_bytes), "", f"≤ {size(allowed)}",
                  training.peak_bytes <= allowed)
    yield "These trainings ran beside other work, so their times are upper bounds."


CENSUS = Section("network", "The network on Census", ("census",), run_census)
LARGER = Section("larger", "The network on larger tables", LARGER_TABLES, run_larger,
                 chores=[partial(larger_errors, table) for table in LARGER_TABLES])
