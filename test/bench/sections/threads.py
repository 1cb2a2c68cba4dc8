"""Whole trainings on two threads, beside one."""

from dataclasses import dataclass, field

from ..data import Data, modelled_columns
from ..models import count_errors
from ..report import Results, Row, Section, faster
from ..server import Session
from ..study import CENSUS

LEAST_GAIN = 1.6


@dataclass(frozen=True)
class Case:
    table: str
    kind: str
    rounds: int = 1
    options: dict[str, object] = field(default_factory=dict)
    columns: list[str] | None = None


CASES = (
    Case("us_flights_3m", "tree", 3),
    Case("forest", "tree", 3),
    Case("census", "autoregressive"),
    Case("census", "mdn", 3, {"measure": CENSUS.number}, [CENSUS.category, CENSUS.number]),
    Case("census", "vae"),
    # Left to choose its epochs, it may choose differently, which would compare unequal work.
    Case("census", "classifier", 3, {"target": "income", "epochs": 16}),
)


@dataclass(frozen=True)
class Trial:
    seconds: float
    digest: str
    errors: str


def train(session: Session, data: Data, case: Case, threads: int) -> Trial:
    """Other sections' models of the table are dropped until the transaction is rolled back."""
    with session.rolled_back():
        session.execute("SELECT unlearn.drop_model(name) FROM unlearn.models"
                        " WHERE source = %s::text::regclass", case.table)
        session.execute(f"SET LOCAL unlearn.training_threads = {threads}")
        seconds = session.create_model(case.table, case.kind,
                                       case.columns or modelled_columns(case.table), **case.options)
        digest = session.value(
            "SELECT md5(string_agg(content, '' ORDER BY key)) FROM unlearn.part"
            " JOIN unlearn.definition ON id = model WHERE name = %s", f"{case.table}_{case.kind}")
        errors = (str(count_errors(session, case.table, data, case.table, "dashboard"))
                  if case.kind == "tree" else "")
        return Trial(seconds, digest, errors)


def run(session: Session, data: Data) -> Results:
    repeats = []
    for case in CASES:
        name = f"`{case.kind}` of `{case.table}`"
        rounds = [(train(session, data, case, 1), train(session, data, case, 2))
                  for _ in range(case.rounds)]
        ones, twos = zip(*rounds)
        yield faster(name, min(trial.seconds for trial in twos), "one thread",
                     min(trial.seconds for trial in ones), LEAST_GAIN)
        if twos[0].errors:
            yield Row(f"{name}: COUNT's errors", twos[0].errors, f"one thread {ones[0].errors}")
        repeats.append(train(session, data, case, 2).digest == twos[0].digest)
    yield Row("Models that come out the same again", f"{sum(repeats)} of {len(repeats)}", "", "all",
              all(repeats))


SECTION = Section("threads", "Training on two threads", ("us_flights_3m", "forest", "census"), run)
