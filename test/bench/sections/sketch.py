"""Sketches beside a uniform sample, the tree and PyTorch.  Times are CPU time."""

import importlib.util
import subprocess
import tempfile
from collections.abc import Callable, Sequence
from pathlib import Path

import numpy as np

from ..data import Data, row_hash
from ..process import cpu_seconds
from ..ranges import AGGREGATES, Numbers, Question, normalised_error
from ..report import Results, Row, Section, duration, faster, number, percent, size, times
from ..server import Session

PM25_COLUMNS = ("year", "month", "day", "hour", "pm25", "dewp", "temp", "pres", "iws",
                "snow_hours", "rain_hours")
POINTS_COLUMNS = ("lat", "lon", "picked_up_at")
PM25 = Question("pm25", "avg", "pm25", PM25_COLUMNS)
POINTS = Question("points", "count", None, POINTS_COLUMNS)

QUERIES = 2000
MOST_BYTES = 400_000
HIDDEN = (64, 32, 32)
PAPER_HIDDEN = (60, 30, 30, 30)
MIXTURE_ROWS = 100_000
MIXTURE_COMPONENTS = 100


def cpu_time(session: Session, work: Callable[[], object]) -> float:
    started = cpu_seconds(session.pid)
    work()
    return cpu_seconds(session.pid) - started


def create_sketch(session: Session, question: Question, **options: object) -> float:
    return cpu_time(session, lambda: session.create_model(
        question.table, "sketch", question.columns, aggregate=question.aggregate,
        measure=question.measure, **options))


def measure_accuracy(session: Session, question: Question, queries: int, judged: bool) -> Results:
    """Leaves the table with a sketch."""
    sketch, tree = f"{question.table}_sketch", f"{question.table}_tree"
    numbers = Numbers(session, question.table, question.columns)
    seconds = create_sketch(session, question)
    tree_seconds = cpu_time(
        session, lambda: session.create_model(question.table, "tree", question.columns))
    for most, from_rows in (1, False), (3, False), (3, True):
        boxes = numbers.draw(queries if most > 1 else queries // 4, most, from_rows)
        truths = numbers.answers(question, boxes)
        sampled = normalised_error(numbers.answers(question, boxes, sampled=True), truths)
        by_tree = normalised_error(numbers.estimates(session, question, tree, boxes)[0], truths)
        estimates, lows, highs = numbers.estimates(session, question, sketch, boxes)
        error = normalised_error(estimates, truths)
        limit = 0.01 if most == 1 else sampled / 2
        shape = "one column" if most == 1 else "up to three" + ", ends from rows" * from_rows
        covered = np.mean((lows <= truths) & (truths <= highs))
        yield Row(f"{question}: {shape}", f"{percent(error)}; intervals hold {covered:.0%}",
                  f"sample {percent(sampled)}, tree {percent(by_tree)}",
                  f"≤ {percent(limit)}" if judged else "", error <= limit if judged else None)

    def call_seconds(model: str) -> float:
        return min(cpu_time(session, lambda: numbers.estimates(session, question, model, boxes))
                   for _ in range(2)) / len(boxes)

    held = session.model_field(sketch, "size_bytes")
    yield Row(f"{question}: size, training, one call",
              f"{size(held)}, {duration(seconds)}, {duration(call_seconds(sketch))}",
              f"tree {size(session.model_field(tree, 'size_bytes'))}, {duration(tree_seconds)},"
              f" {duration(call_seconds(tree))}", f"≤ {size(MOST_BYTES)}", held <= MOST_BYTES)
    session.execute("SELECT unlearn.drop_model(%s)", tree)


def measure_delete(session: Session, question: Question) -> Results:
    model = f"{question.table}_sketch"
    session.execute(f"DELETE FROM {question.table} WHERE {row_hash(1)} % 10 = 0")
    numbers = Numbers(session, question.table, question.columns)
    boxes = numbers.draw(QUERIES, 3, False) + numbers.draw(QUERIES, 3, True)
    truths = numbers.answers(question, boxes)

    def update(method: str) -> tuple[float, float]:
        seconds = cpu_time(session, lambda: session.refresh(model, method))
        assert session.last_method(model) == method
        estimates = numbers.estimates(session, question, model, boxes)[0]
        return seconds, normalised_error(estimates, truths)

    seconds, error = update("finetune")
    anew_seconds, anew_error = update("retrain")
    yield Row(f"{question}: error after a 10% delete",
              f"{percent(error)}, {times(error / anew_error)}",
              f"retrained {percent(anew_error)}", "≤ 1.1×", error <= 1.1 * anew_error)
    yield faster(f"{question}: that update", seconds, "retraining", anew_seconds, 5)


def measure_forward_pass() -> Row:
    here = Path(__file__).parents[1]
    source = here.parents[1] / "src"
    files = [str(file) for layer in ("core", "nn") for file in (source / layer).glob("*.c")]
    shape = (4 * len(PM25_COLUMNS) + 5, 2, *HIDDEN)
    with tempfile.TemporaryDirectory() as folder:
        program = Path(folder) / "forward_pass"
        subprocess.run(["cc", "-O3", "-fopenmp-simd", "-fno-math-errno", "-D_GNU_SOURCE", "-I.",
                        str(here / "forward_pass.c"), *files, "-lm", "-ldl", "-pthread",
                        "-o", str(program)], cwd=source, check=True)
        seconds = float(subprocess.check_output([str(program), *map(str, shape)]))
    return Row("A forward pass in `pm25`'s shape", duration(seconds), "published 17.7 µs",
               "≤ 3 µs", seconds <= 3e-6)


def measure_against_torch(session: Session) -> Results:
    if importlib.util.find_spec("torch") is None:
        yield "Skipped the training rate: this Python lacks PyTorch; see PYTHON."
        return
    from .. import torch_baseline as baseline

    queries, epochs, batch_size, inputs, learnt_share = 100_000, 100, 256, 9, 0.95
    session.copy_table("plane", "SELECT random() x, random() y FROM generate_series(1, 20000)")
    rate = learnt_share * queries * epochs / create_sketch(
        session, Question("plane", "count", None, ("x", "y")), queries=queries, epochs=epochs,
        batch_size=batch_size, hidden=PAPER_HIDDEN)
    session.execute("DROP TABLE plane")
    torch_rate = baseline.regression_rate([inputs, *PAPER_HIDDEN, 1], queries, batch_size)
    yield Row("Queries a second in the paper's shape, labelling included",
              f"{number(rate)}, {times(rate / torch_rate)}", f"PyTorch {number(torch_rate)}",
              "≥ 4×", rate >= 4 * torch_rate)


def run(session: Session, data: Data) -> Results:
    for question in PM25, POINTS:
        with session.rolled_back():
            yield from measure_accuracy(session, question, QUERIES, judged=True)
            yield from measure_delete(session, question)
    yield measure_forward_pass()
    yield from measure_against_torch(session)
    yield ("Errors are normalised: mean |estimate − truth| / mean |truth|, with NULL as 0. Ends of"
           " ranges are uniform between a column's extremes unless they come from rows. The sample"
           " is a uniform 5%. One column is answered from the sketch's profiles, with no network.")


def create_mixture(session: Session, dimensions: int) -> Question:
    """Gaussians with random means and covariances, of which the last dimension is the measure."""
    random = np.random.default_rng(dimensions)
    means = random.uniform(0, 1, (MIXTURE_COMPONENTS, dimensions))
    shapes = random.normal(0, 0.1 / dimensions**0.5, (MIXTURE_COMPONENTS, dimensions, dimensions))
    columns: Sequence[str] = [f"x{i}" for i in range(dimensions)]
    table = f"mixture{dimensions}"
    session.execute(f"CREATE TABLE {table} ({', '.join(f'{name} float8' for name in columns)})")
    with session.connection.cursor().copy(f"COPY {table} FROM STDIN") as copy:
        for mean, shape in zip(means, shapes):
            noise = random.normal(size=(MIXTURE_ROWS // MIXTURE_COMPONENTS, dimensions))
            for row in mean + noise @ shape:
                copy.write_row(row.tolist())
    return Question(table, "avg", columns[-1], columns)


def run_mixtures(session: Session, data: Data) -> Results:
    for dimensions in 5, 10, 20:
        with session.rolled_back():
            yield from measure_accuracy(session, create_mixture(session, dimensions), 1000, False)


def run_aggregates(session: Session, data: Data) -> Results:
    others = [Question("pm25", name, "pm25", PM25_COLUMNS) for name in AGGREGATES if name != "avg"]
    for question in *others, Question("points", "avg", "lat", POINTS_COLUMNS):
        with session.rolled_back():
            yield from measure_accuracy(session, question, 1000, judged=True)


SECTION = Section("sketch", "Sketches", ("pm25", "points"), run)
MIXTURES = Section("sketch_mixtures", "Sketches of Gaussian mixtures", (), run_mixtures,
                   by_default=False)
OTHERS = Section("sketch_aggregates", "Sketches of the other aggregates", ("pm25", "points"),
                 run_aggregates, by_default=False)
