"""Models and baselines that several sections use, each made once."""

from dataclasses import dataclass
from functools import cache

from .data import Data, modelled_columns
from .errors import Errors
from .process import PeakMemory
from .server import Session

SAMPLE_ROWS = 30_000


@dataclass(frozen=True)
class Training:
    model: str
    seconds: float
    peak_bytes: int
    size_bytes: int


def train(table: str, kind: str, columns: list[str] | None = None, **options: object) -> Training:
    """On a new connection, so that no earlier work hides its memory."""
    model = f"{table}_{kind}"
    with Session() as session:
        with PeakMemory(session) as peak:
            seconds = session.create_model(table, kind, columns, **options)
        return Training(model, seconds, peak.bytes, session.model_field(model, "size_bytes"))


@cache
def tree_of(table: str) -> Training:
    return train(table, "tree", modelled_columns(table))


@cache
def exact_count_seconds(data: Data, table: str) -> float:
    filters = data.workload(table).filters
    spread = filters[::max(1, len(filters) // 20)]
    with Session() as session:
        session.execute(f"SELECT count(*) FROM {table}")
        return session.mean_seconds([f"SELECT count(*) FROM {table} WHERE {text}"
                                     for text in spread], rounds=1)


@cache
def stock_errors(data: Data, table: str, kind: str) -> Errors:
    workload = data.workload(table, kind)
    with Session() as session:
        return Errors(session.plans(table, workload.filters)[0], workload.counts)


def count_errors(session: Session, source: str, data: Data, table: str, kind: str) -> Errors:
    """`source` is the table or a copy of it."""
    workload = data.workload(table, kind)
    return Errors(session.counts(source, workload.filters), workload.counts)


def answer_seconds(session: Session, source: str, filters: list[str]) -> float:
    """The mean time of one statement that calls approx_count."""
    return session.mean_seconds([f"SELECT approx_count('{source}', $filter${text}$filter$)"
                                 for text in filters])
