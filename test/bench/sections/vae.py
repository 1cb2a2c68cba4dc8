"""The autoencoder beside PyTorch, and beside Tables 4, 8 and 11 of Kurmanji et al. 2024."""

import importlib.util
from dataclasses import dataclass
from typing import Any

import numpy as np

from .. import published
from ..data import Data, select_modelled
from ..frame import Frame
from ..process import cpu_seconds
from ..report import Results, Row, Section, duration, number, table, times
from ..server import Session
from ..study import CENSUS, FOREST, Subject, Update, after_deleting, first_training, update
from .methods import DELETIONS, marked

TIMED_EPOCHS = 10
LEAST_SPEED_UP = 2.5

METHODS = ("retrain", "stale", "finetune", "neggrad_plus")
LABELS = {"census": "income", "forest": "cover_type"}
IS_HELD_OUT = "abs(hashint8(place) % 10) < 3"
MOST_JUDGED_ROWS = 30_000


def run_training(session: Session, data: Data) -> Results:
    if importlib.util.find_spec("torch") is None:
        yield "Skipped: this Python lacks PyTorch; see PYTHON."
        return
    from .. import torch_baseline as baseline

    session.copy_table("tvae_shaped", select_modelled("census"))
    frame = Frame(session, "TABLE tvae_shaped")
    columns = list(frame.columns.values())
    is_number = [column.values.dtype.kind in "if" for column in columns]
    epoch, parameters = baseline.train(
        [column.codes for column in columns], TIMED_EPOCHS,
        lambda domains: baseline.Tvae(domains, is_number), baseline.TVAE_BATCH_SIZE)
    started = cpu_seconds(session.pid)
    session.create_model("tvae_shaped", "vae", None, epochs=TIMED_EPOCHS, components=1,
                         hidden=[baseline.TVAE_WIDTH] * 2, latent=baseline.TVAE_WIDTH,
                         modes=baseline.TVAE_MODES, batch_size=baseline.TVAE_BATCH_SIZE)
    ratio = epoch / ((cpu_seconds(session.pid) - started) / TIMED_EPOCHS)
    session.execute("DROP TABLE tvae_shaped")
    yield Row("Rows a second in TVAE's shape",
              f"{number(ratio * frame.rows / epoch)}, {times(ratio)}",
              f"PyTorch {number(frame.rows / epoch)}", f"≥ {LEAST_SPEED_UP}×",
              ratio >= LEAST_SPEED_UP)
    yield f"PyTorch's network has {parameters:,} parameters."


class Generator(Subject):
    """Its copy lacks 30% of the table, which is kept in `unseen`."""

    @property
    def unseen(self) -> str:
        return f"{self.source}_unseen"

    def copy(self, session: Session) -> None:
        super().copy(session)
        session.copy_table(self.unseen, f"SELECT * FROM {self.source} WHERE {IS_HELD_OUT}")
        session.execute(f"DELETE FROM {self.source} WHERE {IS_HELD_OUT}")


@dataclass(frozen=True)
class Outcome:
    update: Update
    scores: str


def scores(session: Session, subject: Generator, deletion: str, teacher: str) -> str:
    """Macro-F1 in per cent, on unseen remaining rows and on the deleted ones."""
    from sklearn.ensemble import HistGradientBoostingClassifier
    from sklearn.metrics import f1_score

    label = LABELS[subject.table.name]
    names = ", ".join([*(name for name in subject.columns if name != label), label])
    codes: dict[Any, int] = {}

    def read(rows: str) -> Any:
        return np.array([[cell if isinstance(cell, int) else codes.setdefault(cell, len(codes))
                          for cell in row] for row in session.rows(f"SELECT {names} FROM {rows}")])

    taught = read(f"{teacher} LIMIT {MOST_JUDGED_ROWS}")
    judge = HistGradientBoostingClassifier(random_state=0, l2_regularization=1)
    judge.fit(taught[:, :-1], taught[:, -1])
    tests = (read(f"{subject.unseen} WHERE NOT ({subject.deletion(deletion)})"), read(subject.gone))
    found = [f1_score(rows[:, -1], judge.predict(rows[:, :-1]), average="macro") for rows in tests]
    return "/".join(f"{100 * score:.1f}" for score in found)


def try_method(session: Session, subject: Generator, deletion: str, method: str) -> Outcome:
    with after_deleting(session, subject, subject.deletion(deletion)):
        done = update(session, subject, method)
        rows = session.value(f"SELECT least(count(*), {MOST_JUDGED_ROWS}) FROM {subject.source}")
        teacher = f"unlearn.synthesize(NULL::{subject.source}, {rows}, seed => 1)"
        return Outcome(done, scores(session, subject, deletion, teacher))


def real_scores(session: Session, subject: Generator, deletion: str) -> str:
    with after_deleting(session, subject, subject.deletion(deletion)):
        return scores(session, subject, deletion, f"{subject.source} ORDER BY hashint8(place)")


def run_methods(session: Session, data: Data) -> Results:
    if importlib.util.find_spec("sklearn") is None:
        yield "Skipped: this Python lacks scikit-learn; see PYTHON."
        return
    sharded = Generator(CENSUS, "vae", "sisa", {"method": "sisa"})
    qualities, speeds = [], []
    for subject in (Generator(CENSUS, "vae"), Generator(FOREST, "vae")):
        for deletion in DELETIONS:
            key, name = ("vae", subject.table.name, deletion), f"`{subject.table.name}`, {deletion}"
            outcomes = [try_method(session, subject, deletion, method) for method in METHODS]
            retraining = outcomes[0].update.seconds
            qualities.append([name, real_scores(session, subject, deletion), *(
                f"{marked(outcome.scores, outcome.update.fell_back)} [{figure}]"
                for outcome, figure in zip(outcomes, published.SYNTHETIC_F1[key].split()))])
            speeds.append([name, duration(retraining), *(
                f"{number(retraining / outcome.update.seconds)} [{figure}]" for outcome, figure
                in zip(outcomes[2:], published.SPEED_UPS[key].split()[2:]))])
            if subject.table == CENSUS:
                outcome = try_method(session, sharded, deletion, "sisa")
                yield Row(f"Table 11: SISA, {name}: macro-F1, speed-up",
                          marked(f"{outcome.scores}, {times(retraining / outcome.update.seconds)}",
                                 outcome.update.fell_back),
                          f"published {published.SISA['vae', deletion]}")
    with after_deleting(session, sharded, f"place = (SELECT min(place) FROM {sharded.source})"):
        seconds = update(session, sharded, "sisa").seconds
    yield Row("SISA, one row: speed-up", times(first_training(Generator(CENSUS, "vae")) / seconds))
    methods = [f"`{method}`" for method in METHODS]
    yield ("Table 4: macro-F1 in per cent on unseen remaining rows/the deleted rows, with the"
           f" published figures in brackets.\n\n{table(['', 'Real rows', *methods], qualities)}")
    yield ("Table 8: speed-up over retraining, in CPU time.\n\n"
           + table(["", methods[0], *methods[2:]], speeds))


TRAINING = Section("vae", "Training the autoencoder on Census", ("census",), run_training)
UNLEARNING = Section("vae_methods", "Unlearning in the autoencoder, beside Kurmanji et al.",
                     ("census", "forest"), run_methods, by_default=False)
