"""The classifier beside boosted trees and PyTorch."""

import importlib.util
from dataclasses import dataclass

import numpy as np

from ..data import Data, row_hash
from ..frame import Frame
from ..process import cpu_seconds
from ..report import Results, Row, Section, duration, number, times
from ..server import Session

TIMED_EPOCHS = 10
TORCH_EPOCHS = 3
LEAST_PREDICTIONS = 100_000


@dataclass(frozen=True)
class Task:
    table: str
    target: str
    is_test: str  # a condition on the table's rows
    least_accuracy: float | None = None  # or that of the boosted trees

    @property
    def training(self) -> str:
        return f"{self.table}_labelled"

    @property
    def test(self) -> str:
        return f"{self.table}_unseen"


INCOME = Task("census", "income",
              "ctid > (SELECT ctid FROM census ORDER BY ctid OFFSET 32560 LIMIT 1)", 0.865)
COVER = Task("forest", "cover_type", f"{row_hash(0)} % 5 = 0")


def is_text(frame: Frame, name: str) -> bool:
    return bool(frame.columns[name].values.dtype.kind == "U")


def boosted_accuracy(session: Session, task: Task) -> float | None:
    """Trees split by order alone, so ranks stand for the values."""
    if importlib.util.find_spec("sklearn") is None:
        return None
    from sklearn.ensemble import HistGradientBoostingClassifier

    frame = Frame(session, f"TABLE {task.training} UNION ALL TABLE {task.test}")
    cut = session.value(f"SELECT count(*) FROM {task.training}")
    names = [name for name in frame.columns if name != task.target]
    inputs = np.stack([frame.columns[name].codes for name in names], axis=1)
    classes = frame.columns[task.target].codes
    trees = HistGradientBoostingClassifier(
        categorical_features=[is_text(frame, name) for name in names], random_state=0)
    return float(trees.fit(inputs[:cut], classes[:cut]).score(inputs[cut:], classes[cut:]))


def train(session: Session, task: Task, **options: object) -> float:
    """Returns the CPU seconds."""
    started = cpu_seconds(session.pid)
    session.create_model(task.training, "classifier", None, target=task.target, **options)
    return cpu_seconds(session.pid) - started


def measure_task(session: Session, task: Task) -> Results:
    model = f"{task.training}_classifier"
    with session.rolled_back():
        seconds = train(session, task)
        accuracy = session.value(
            f"SELECT avg((unlearn.predict('{model}', t) = {task.target}::text)::int)::float8"
            f" FROM {task.test} t")
        rates = {}
        for function in ("predict", "predict_proba"):
            started = cpu_seconds(session.pid)
            count = session.value(
                f"SELECT count(unlearn.{function}('{model}', t)) FROM {task.table} t")
            rates[function] = count / (cpu_seconds(session.pid) - started)
    boosted = boosted_accuracy(session, task)
    least = task.least_accuracy or boosted
    yield Row(f"`{task.table}`: accuracy on `{task.target}`",
              f"{accuracy:.4f}, trained in {duration(seconds)}",
              f"boosted trees {boosted:.4f}" if boosted else "skipped: no scikit-learn",
              f"≥ {least:.3f}" if least else "", accuracy >= least if least else None)
    yield Row(f"`{task.table}`: `predict`, rows a second", number(rates["predict"]),
              f"`predict_proba` {number(rates['predict_proba'])}", f"≥ {LEAST_PREDICTIONS:,}",
              rates["predict"] >= LEAST_PREDICTIONS)


def measure_against_torch(session: Session, task: Task) -> Results:
    if importlib.util.find_spec("torch") is None:
        yield "Skipped the training rate: this Python lacks PyTorch; see PYTHON."
        return
    from .. import torch_baseline, torch_resnet

    frame = Frame(session, f"TABLE {task.training}")
    inputs = [torch_resnet.encode(column.codes, not is_text(frame, name))
              for name, column in frame.columns.items() if name != task.target]
    epoch, _ = torch_baseline.train(
        [np.arange(frame.rows, dtype=np.int32)], TORCH_EPOCHS,
        lambda _: torch_resnet.ResNet(inputs, frame.columns[task.target].codes))
    with session.rolled_back():
        seconds = train(session, task, epochs=TIMED_EPOCHS, batch_size=torch_baseline.BATCH_SIZE,
                        hidden=[torch_resnet.WIDTH] * torch_resnet.BLOCKS)
    ratio = epoch / (seconds / TIMED_EPOCHS)
    yield Row("Training rows a second", f"{number(ratio * frame.rows / epoch)}, {times(ratio)}",
              f"PyTorch {number(frame.rows / epoch)}", "≥ 2.5×", ratio >= 2.5)


def run(session: Session, data: Data) -> Results:
    for task in (INCOME, COVER):
        session.copy_table(task.training, f"SELECT * FROM {task.table} WHERE NOT ({task.is_test})")
        session.copy_table(task.test, f"SELECT * FROM {task.table} WHERE {task.is_test}")
        yield from measure_task(session, task)
    yield from measure_against_torch(session, INCOME)


SECTION = Section("classifier", "The classifier", ("census", "forest"), run)
