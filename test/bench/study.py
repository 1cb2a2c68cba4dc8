"""The set-up of Kurmanji et al. 2024: a network of a table, rows to delete, and what to measure."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from functools import cache

import numpy as np

from .data import Data, Workload, modelled_columns
from .errors import Errors
from .frame import Frame
from .process import cpu_seconds
from .server import NO_AUTOMATIC_UPDATES, Floats, Session, literal

QUERIES = 2000
LIKELIHOOD_ROWS = 2000
UNCHECKED_METHODS = ("stale", "neggrad", "retrain")


@dataclass(frozen=True)
class Table:
    name: str
    category: str
    number: str  # the column by which rows are deleted
    low: int
    high: int
    shown: str  # the category whose histogram of the number is compared
    bar_width: int


CENSUS = Table("census", "native_country", "age", 30, 35, "United-States", 1)
FOREST = Table("forest", "slope", "elevation", 2500, 2700, "11", 50)
FLIGHTS = Table("us_flights_3m", "origin", "distance", 400, 499, "ORD", 100)


@dataclass(frozen=True)
class Subject:
    """A network of a copy of a table.  Rows that leave the copy are kept in `gone`."""

    table: Table
    kind: str
    variant: str = "study"
    options: dict[str, object] = field(default_factory=dict, compare=False)

    def __str__(self) -> str:
        return f"`{self.kind}`, `{self.table.name}`"

    @property
    def source(self) -> str:
        return f"{self.table.name}_{self.variant}_{self.kind[0]}"

    @property
    def gone(self) -> str:
        return f"{self.source}_gone"

    @property
    def model(self) -> str:
        return f"{self.source}_{self.kind}"

    @property
    def columns(self) -> list[str]:
        if self.kind == "mdn":
            return [self.table.category, self.table.number]
        return modelled_columns(self.table.name)

    def between(self, low: int, high: int) -> str:
        return f"{self.table.number} BETWEEN {low} AND {high}"

    def deletion(self, name: str) -> str:
        """`full` is the whole range, and `selective` every second row of it."""
        whole = self.between(self.table.low, self.table.high)
        return whole if name == "full" else f"{whole} AND place % 2 = 0"

    def copy(self, session: Session) -> None:
        session.copy_table(self.source, f"SELECT {', '.join(self.columns)}, row_number() OVER ()"
                                        f" AS place FROM {self.table.name}")
        session.copy_table(self.gone, f"TABLE {self.source} LIMIT 0")

    def train(self, session: Session) -> float:
        """Returns the CPU seconds."""
        measure = {"measure": self.table.number} if self.kind == "mdn" else {}
        started = cpu_seconds(session.pid)
        session.create_model(self.source, self.kind, self.columns,
                             **measure, **self.options, **NO_AUTOMATIC_UPDATES)
        return cpu_seconds(session.pid) - started

    def delete(self, session: Session, condition: str) -> None:
        move(session, self.source, self.gone, condition)

    def insert(self, session: Session, condition: str) -> None:
        move(session, self.gone, self.source, condition)


def move(session: Session, origin: str, target: str, condition: str) -> None:
    session.execute(f"WITH moved AS (DELETE FROM {origin} WHERE {condition} RETURNING *)"
                    f" INSERT INTO {target} TABLE moved")


@cache
def first_training(subject: Subject) -> float:
    with Session() as session:
        subject.copy(session)
        return subject.train(session)


@contextmanager
def after_deleting(session: Session, subject: Subject, condition: str) -> Iterator[None]:
    """The trained network with that delete pending.  Everything is rolled back afterwards."""
    first_training(subject)
    with session.rolled_back():
        subject.delete(session, condition)
        yield


@cache
def range_queries(table: Table) -> Workload:
    """The paper's queries for the MDN: any category, and a range between two uniform bounds."""
    random = np.random.default_rng(0)
    with Session() as session:
        session.execute(f"CREATE TEMP TABLE cells AS SELECT {table.category}::text AS category,"
                        f" {table.number} AS number, count(*) AS n FROM {table.name}"
                        f" WHERE {table.category} IS NOT NULL GROUP BY 1, 2")
        least, most = session.rows("SELECT min(number), max(number) FROM cells")[0]
        bounds = np.sort(random.integers(least, most + 1, (2 * QUERIES, 2)))
        lows, highs = bounds[bounds[:, 1] - bounds[:, 0] > 1][:QUERIES].T.tolist()
        names = session.column("SELECT DISTINCT category FROM cells ORDER BY 1")
        chosen = random.choice(names, QUERIES).tolist()
        counts, sums = session.floats(
            """SELECT sum(n), sum(n * number)
               FROM unnest(%s::text[], %s::int[], %s::int[]) WITH ORDINALITY q(name, low, high, i)
               LEFT JOIN cells ON category = name AND number BETWEEN low AND high
               GROUP BY i ORDER BY i""", chosen, lows, highs)
    return Workload([f"{table.category} = {name if name.isdigit() else literal(name)}"
                     f" AND {table.number} BETWEEN {low} AND {high}"
                     for name, low, high in zip(chosen, lows, highs)],
                    [table.number] * QUERIES, counts, sums)


def queries_now(session: Session, data: Data, subject: Subject) -> Workload:
    """With the true answers that they have on the subject's copy."""
    whole = (range_queries(subject.table) if subject.kind == "mdn"
             else data.workload(subject.table.name, "paper"))
    gone = Frame(session, f"TABLE {subject.gone}")
    return gone.taken_from(whole) if gone.rows > 0 else whole


@dataclass(frozen=True)
class Update:
    seconds: float
    fell_back: bool


def update(session: Session, subject: Subject, method: str) -> Update:
    """A method that can stand is made the model's own, so that the check applies to it."""
    named = method if method in UNCHECKED_METHODS else None
    if named is None:
        session.alter_model(subject.model, method=method)
    started = cpu_seconds(session.pid)
    session.refresh(subject.model, named)
    return Update(cpu_seconds(session.pid) - started,
                  session.last_method(subject.model) != method)


def mean_errors(session: Session, subject: Subject, queries: Workload) -> list[float]:
    """Of COUNT, and for the MDN also of SUM and AVG."""
    held = queries.counts > 0
    filters = np.array(queries.filters)[held].tolist()
    errors = [Errors(session.counts(subject.source, filters), queries.counts[held]).mean]
    if subject.kind == "mdn":
        sums, means = session.floats(
            """SELECT approx_sum(t, m, f), approx_avg(t, m, f)
               FROM (VALUES (%s::text::regclass, %s::text)) v(t, m), unnest(%s::text[]) f""",
            subject.source, subject.table.number, filters)
        errors += [float(np.mean(np.abs(sums / queries.sums[held] - 1))),
                   float(np.mean(np.abs(means * queries.counts[held] / queries.sums[held] - 1)))]
    return errors


@cache
def number_range(table: Table) -> tuple[int, int]:
    with Session() as session:
        least, most = session.rows(
            f"SELECT min({table.number}), max({table.number}) FROM {table.name}")[0]
    return least, most


def bar_edges(table: Table) -> list[int]:
    """The deleted range is one bar, since no filter can tell erased values apart."""
    least, most = number_range(table)
    return [*range(table.low, least - table.bar_width, -table.bar_width)][::-1] + [
        *range(table.high + 1, most + table.bar_width + 1, table.bar_width)]


def shown_category(table: Table) -> str:
    return f"{table.category} = {literal(table.shown)}"


def true_bars(session: Session, subject: Subject) -> Floats:
    edges = bar_edges(subject.table)
    rows = session.column(f"SELECT {subject.table.number} FROM {subject.source}"
                          f" WHERE {shown_category(subject.table)}")
    shares: Floats = np.histogram(rows, edges)[0] / len(rows)
    return shares


def believed_bars(session: Session, subject: Subject) -> Floats:
    """Unmasked.  The deleted range gets all the belief that the other bars leave."""
    table = subject.table
    edges = bar_edges(table)
    filters = [f"{shown_category(table)} AND {subject.between(low, end - 1)}"
               for low, end in zip(edges, edges[1:])]
    beliefs = session.floats("SELECT unlearn.belief(%s, f) FROM unnest(%s::text[]) f",
                             subject.model, [*filters, shown_category(table)])[0]
    shares: Floats = beliefs[:-1] / beliefs[-1]
    deleted = edges.index(table.low)
    shares[deleted] = max(shares[deleted] + 1 - shares.sum(), 0)
    return shares


def js_divergence(left: Floats, right: Floats) -> float:
    middle = (left + right) / 2
    return sum(float(np.sum(side[side > 0] * np.log(side[side > 0] / middle[side > 0])))
               for side in (left, right)) / 2


def mean_densities(session: Session, subject: Subject) -> list[float]:
    """Of the remaining and the deleted rows, with the number scaled to [-1, 1] as in the paper."""
    least, most = number_range(subject.table)
    return [(most - least) / 2 * session.value(
        f"""SELECT avg(exp(unlearn.log_likelihood(%s, r)))
            FROM (SELECT * FROM {rows} ORDER BY hashint8(place) LIMIT {LIKELIHOOD_ROWS}) r""",
        subject.model) for rows in (subject.source, subject.gone)]


@dataclass(frozen=True)
class Outcome:
    update: Update
    errors: list[float]
    bars: Floats
    divergence: float
    deleted_share: float  # of the shown category's rows, believed to lie in the deleted range
    densities: list[float]


def assess(session: Session, subject: Subject, done: Update, queries: Workload) -> Outcome:
    bars = believed_bars(session, subject)
    has_densities = subject.kind == "mdn" and session.value(f"SELECT EXISTS (TABLE {subject.gone})")
    return Outcome(done, mean_errors(session, subject, queries), bars,
                   js_divergence(bars, true_bars(session, subject)),
                   float(bars[bar_edges(subject.table).index(subject.table.low)]),
                   mean_densities(session, subject) if has_densities else [])


@dataclass(frozen=True)
class Trial:
    """One delete, taken in by each of some methods from the same network."""

    truth: Floats
    outcomes: dict[str, Outcome]


METHODS = ("retrain", "stale", "finetune", "neggrad_plus", "neggrad", "scrub")
LEARNING_METHODS = ("finetune", "neggrad_plus", "scrub")


@cache
def trial(data: Data, subject: Subject, deletion: str, methods: tuple[str, ...] = METHODS) -> Trial:
    outcomes = {}
    with Session() as session, after_deleting(session, subject, subject.deletion(deletion)):
        queries = queries_now(session, data, subject)
        for method in methods:
            with session.rolled_back():
                done = update(session, subject, method)
                outcomes[method] = assess(session, subject, done, queries)
        return Trial(true_bars(session, subject), outcomes)


KINDS = ("mdn", "autoregressive")
SUBJECTS = [Subject(table, kind) for table in (CENSUS, FOREST) for kind in KINDS]
