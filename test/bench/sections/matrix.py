"""The CPU time of every kind, method and function, on generated tables of four sizes."""

import statistics
import time
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field
from functools import partial

from psycopg.errors import NumericValueOutOfRange as Diverged
from psycopg.types.json import Jsonb

from ..data import Data
from ..models import SAMPLE_ROWS
from ..orders import Orders, long_lists
from ..process import cpu_seconds
from ..report import Results, Section, duration, table, times
from ..server import DATABASE, NO_AUTOMATIC_UPDATES, Session, literal
from .worker import WorkerClock

# A measure repeats its statements until it has taken about this many seconds.
PATIENCE = 0.03

# Networks are shown this many values, rows times columns, so that the rest of training stands out.
SHOWN_VALUES = 500_000
MOST_SAMPLED_ROWS = 2_000_000
LEAST_EPOCHS = 0.01

DRAWN_ROWS = 10_000
LIST_LENGTH = 10_000
MOST_PENDING = 1_000_000
GROUPS = "GROUP BY region, status"
DELETED = "customer % 100 = 37"

# Past this many values a table is spared `sisa` and `compare_methods`, which repeat its training.
MOST_FOR_REPEATING = 40_000_000

NETWORK_METHODS = ("stale", "neggrad", "neggrad_plus", "scrub", "finetune")
AGGREGATES = {
    "approx_count": ("count(*)", ""),
    "approx_sum": ("sum(price)", "'price', "),
    "approx_avg": ("avg(price)", "'price', "),
    "approx_count_distinct": ("count(DISTINCT customer)", "'customer', "),
    "approx_percentile": ("percentile_cont(0.9) WITHIN GROUP (ORDER BY price)", "'price', 0.9, "),
}


@dataclass(frozen=True)
class Kind:
    name: str
    calls: Sequence[str]
    methods: Sequence[str] = ()  # the default last
    options: dict[str, object] = field(default_factory=dict)
    columns: list[str] | None = None


GENERAL = (*AGGREGATES, "groups", "list", "planning", "approximate", "synthesize", "log_likelihood")

# The planner prefers a tree, so the network that it could use comes first.
KINDS = (
    Kind("autoregressive", (*GENERAL, "belief"), NETWORK_METHODS, {"batch_size": 64}),
    Kind("tree", (*GENERAL, "populate"), ("subtract",)),
    Kind("mdn", ("approx_count", "approx_avg", "log_likelihood"), NETWORK_METHODS,
         {"measure": "price"}, ["region", "status", "price"]),
    Kind("vae", ("synthesize", "log_likelihood"), ("stale", "neggrad", "neggrad_plus", "finetune"),
         {"batch_size": 64}),
    Kind("classifier", ("predict", "predict_proba"), NETWORK_METHODS, {"target": "status"}),
    Kind("sketch", ("approx_avg",), ("finetune",),
         {"aggregate": "avg", "measure": "price", "queries": 20_000, "epochs": 2},
         ["quantity", "price", "x", "y"]),
    Kind("completion", ("approx_avg",), ("retrain",), {"aggregate": "avg", "measure": "price"},
         ["shop", "region", "status", "quantity", "price"]),
    Kind("spatial", ("private_count",), (),
         {"epsilon": 0.2, "bounds": [0, 0, 1, 1], "epochs": 0.2}, ["x", "y"]),
)


@dataclass(frozen=True)
class Cell:
    measure: str
    seconds: float
    beside: str = ""  # an earlier measure
    mark: str = ""


Cells = Iterator[Cell]


def spent(session: Session, work: Callable[[], object]) -> float:
    started = cpu_seconds(session.pid)
    work()
    return cpu_seconds(session.pid) - started


def once(session: Session, statement: str) -> float:
    return spent(session, partial(session.execute, statement))


def mean(session: Session, statements: Sequence[str]) -> float:
    return spent(session, partial(session.mean_seconds, statements, rounds=1)) / len(statements)


def each(session: Session, statements: Sequence[str]) -> float:
    """The mean of as many as PATIENCE allows.  The first warms up, and counts only if slow."""
    first = once(session, statements[0])
    if first > 10 * PATIENCE:
        return first
    count, seconds = 0, 0.0
    while seconds < PATIENCE:
        batch = [statements[(count + i) % len(statements)] for i in range(count + 2)]
        seconds += mean(session, batch) * len(batch)
        count += len(batch)
    return seconds / count


def first_call(statement: str, tries: int = 3) -> float:
    seconds = []
    for _ in range(tries):
        with Session() as session:
            seconds.append(once(session, statement))
    return statistics.median(seconds)


class Trial:
    """One table's measures, in the order in which they must run."""

    def __init__(self, session: Session, orders: Orders) -> None:
        self.session = session
        self.orders = orders
        self.source = orders.name
        self.repeats_training = orders.values <= MOST_FOR_REPEATING
        self.lists = long_lists("customer", LIST_LENGTH)

    def select(self, target: str, filters: Sequence[str], before: str = "", after: str = "",
               source: str = "") -> float:
        return each(self.session, [f"{before} SELECT {target} FROM {source or self.source}"
                                   f" WHERE {text} {after}" for text in filters])

    def baselines(self) -> Cells:
        filters = self.orders.filters()
        share = min(100 * SAMPLE_ROWS / self.orders.rows, 20)
        skimmed = f"{self.source} TABLESAMPLE SYSTEM ({share})"
        self.session.copy_table(f"{self.source}_sample", f"SELECT * FROM {skimmed}")
        yield Cell("scan", self.select(f"count({self.orders.columns[-1]})", ["true"]))
        for function, (aggregate, _) in AGGREGATES.items():
            yield Cell(f"exact {function.removeprefix('approx_')}", self.select(aggregate, filters))
        yield Cell("exact groups", self.select("avg(price)", filters, "", GROUPS))
        yield Cell("exact long list", self.select("count(*)", self.lists))
        yield Cell("TABLESAMPLE count", self.select("count(*)", filters, source=skimmed))
        yield Cell("stored sample's count",
                   self.select("count(*)", filters, source=f"{self.source}_sample"))
        yield Cell("stock planning", self.select("1", filters, "EXPLAIN"))
        yield Cell("stock planning of the list", self.select("1", self.lists, "EXPLAIN"))
        yield Cell("stock first plan", self.first_plan(filters[0], ""))
        yield Cell("reading a row", self.over_rows("t IS NULL"))
        yield Cell("inserting a row", self.into_copy(
            f"INSERT INTO copy SELECT * FROM {self.source} LIMIT {DRAWN_ROWS}"))

    def first_plan(self, text: str, before: str = "LOAD 'unlearn';") -> float:
        return first_call(f"{before} EXPLAIN SELECT 1 FROM {self.source} WHERE {text}")

    def over_rows(self, call: str, count: int = 200) -> float:
        return each(self.session, [f"SELECT count({call})"
                                   f" FROM (SELECT * FROM {self.source} LIMIT {count}) t"]) / count

    def into_copy(self, statement: str) -> float:
        with self.session.rolled_back():
            self.session.execute(f"CREATE TABLE copy (LIKE {self.source})")
            return once(self.session, statement) / DRAWN_ROWS

    def model(self, kind: Kind) -> str:
        return f"{self.source}_{kind.name}"

    def options(self, kind: Kind) -> dict[str, object]:
        options: dict[str, object] = dict(NO_AUTOMATIC_UPDATES)
        if kind.name == "completion":
            options |= {"total_rows": 2 * self.orders.rows,
                        "complete": {f"{self.source}_shops": "is_whole"}}
        elif kind.name != "tree":
            shown = SHOWN_VALUES / len(self.orders.columns)
            options["epochs"] = max(shown / min(self.orders.rows, MOST_SAMPLED_ROWS), LEAST_EPOCHS)
        return options | kind.options

    def in_worker(self, kind: Kind) -> float:
        clock = WorkerClock(self.session)
        before = clock.read()
        self.session.execute("SELECT unlearn.create_model(%s::text::regclass, %s, %s, %s)",
                             self.source, kind.name, kind.columns, Jsonb(kind.options))
        while self.session.model_field(self.model(kind), "state") in ("queued", "training"):
            clock.read()
            time.sleep(0.02)
        return clock.read() - before

    def train(self, kind: Kind) -> Cells:
        create = partial(self.session.create_model, self.source, kind.name,
                         kind.columns or self.orders.columns, **self.options(kind))
        seconds = self.in_worker(kind) if kind.name == "spatial" else spent(self.session, create)
        yield Cell(f"`{kind.name}`: training", seconds, "scan")

    def filters(self, kind: Kind) -> list[str]:
        return self.orders.filters(kind.columns)

    def questions(self, kind: Kind, function: str, filters: Sequence[str] = ()) -> list[str]:
        return [f"SELECT {function}('{self.source}', {AGGREGATES[function][1]}{literal(text)},"
                f" '{self.model(kind)}')" for text in filters or self.filters(kind)]

    def warm_up(self, kind: Kind) -> None:
        """A connection indexes a column of a tree once it has been asked about it a few times."""
        mean(self.session, self.questions(kind, "approx_count") * 6)

    def call(self, kind: Kind, name: str) -> Cells:
        session, source, model = self.session, self.source, self.model(kind)
        filters = self.filters(kind)
        if name in AGGREGATES:
            questions = self.questions(kind, name)
            beside = f"exact {name.removeprefix('approx_')}"
            if name == kind.calls[0]:
                yield Cell("first call", first_call(questions[0]), "stock first plan")
            if name == "approx_count" and kind.name == "tree":
                yield Cell(f"mean of the first {len(questions)}", mean(session, questions), beside)
                self.warm_up(kind)
            yield Cell(f"`{name}`", each(session, questions), beside)
        elif name == "groups":
            yield Cell("`estimate` by groups", each(session, [
                f"SELECT unlearn.estimate('{source}', 'avg', 'price', {literal(text)}, '{model}',"
                " group_by => '{region,status}')" for text in filters]), "exact groups")
        elif name == "list":
            yield Cell("long list", each(session, self.questions(kind, "approx_count", self.lists)),
                       "exact long list")
        elif name == "planning":
            yield Cell("planning", self.select("1", filters, "EXPLAIN"), "stock planning")
            yield Cell("planning the list", self.select("1", self.lists, "EXPLAIN"),
                       "stock planning of the list")
            yield Cell("first plan", self.first_plan(filters[0]), "stock first plan")
            yield Cell("`explain`", each(session, [
                f"SELECT unlearn.explain({literal(f'SELECT 1 FROM {source} WHERE {text}')})"
                for text in filters]), "stock planning")
        elif name == "approximate":
            with session.rolled_back():
                session.execute("SET LOCAL unlearn.approximate = on")
                yield Cell("`unlearn.approximate` by groups", self.select(
                    "avg(price)", filters, "", GROUPS), "exact groups")
        elif name == "synthesize":
            for label, text in (("", "true"), (" with a filter", "status = 'lost' AND x < 0.5")):
                yield Cell(f"`synthesize` a row{label}", once(
                    session, f"SELECT count(*) FROM unlearn.synthesize(NULL::{source},"
                    f" {DRAWN_ROWS}, {literal(text)}, '{model}')") / DRAWN_ROWS, "inserting a row")
        elif name == "populate":
            yield Cell("`populate` a row", self.into_copy(
                f"SELECT unlearn.populate('copy', {DRAWN_ROWS}, '{source}', model => '{model}')"),
                "inserting a row")
        elif name == "belief":
            yield Cell("`belief`", each(session, [
                f"SELECT unlearn.belief('{model}', {literal(text)})" for text in filters]),
                "exact count")
        elif name == "private_count":
            yield Cell("`private_count`", each(session, [
                f"SELECT unlearn.private_count('{model}', {i / 99}, 0.1, 0.6, {1 - i / 99})"
                for i in range(50)]), "exact count")
        else:
            yield Cell(f"`{name}` a row", self.over_rows(f"unlearn.{name}('{model}', t)"),
                       "reading a row")

    def ask(self, kind: Kind) -> Cells:
        for name in kind.calls:
            for cell in self.call(kind, name):
                yield Cell(f"`{kind.name}`: {cell.measure}", cell.seconds, cell.beside)

    def refresh(self, kind: Kind, method: str, label: str) -> Cell:
        started = cpu_seconds(self.session.pid)
        try:
            self.session.refresh(self.model(kind), method)
            mark = "" if self.session.last_method(self.model(kind)) == method else "†"
        except Diverged:
            mark = "‡"
        return Cell(f"`{kind.name}`: {label}", cpu_seconds(self.session.pid) - started,
                    f"`{kind.name}`: training", mark)

    def forget(self, kind: Kind) -> Cells:
        model, trained = self.model(kind), f"`{kind.name}`: training"
        if kind.name in ("tree", "autoregressive"):
            yield Cell(f"`{kind.name}`: `drift`",
                       once(self.session, f"SELECT unlearn.drift('{model}')"), "scan")
        for method in kind.methods[:-1]:
            with self.session.rolled_back():
                yield self.refresh(kind, method, f"`{method}`")
        for method in kind.methods[-1:]:
            yield self.refresh(kind, method, f"`{method}`")
        if self.repeats_training and kind.name in ("tree", "mdn", "classifier"):
            yield Cell(f"`{kind.name}`: `compare_methods`", once(
                self.session, f"SELECT unlearn.compare_methods('{model}', 'quantity = 3')"),
                trained)

    def sisa(self, kind: Kind) -> Cells:
        with self.session.rolled_back():
            # 25 autoencoders of 100 columns do not fit in the default.
            self.session.execute("SET LOCAL unlearn.training_memory = '1GB'")
            self.session.alter_model(self.model(kind), method="sisa")
            yield self.refresh(kind, "retrain", "training for `sisa`")
            self.session.execute(f"DELETE FROM {self.source} WHERE ctid = '(0,1)'")
            yield self.refresh(kind, "sisa", "`sisa` of one row")

    def pending(self, kinds: Sequence[Kind]) -> Cells:
        self.warm_up(kinds[0])
        updated = min(MOST_PENDING, self.orders.rows) // 2
        last = self.session.value(f"SELECT ctid::text FROM {self.source} OFFSET {updated} LIMIT 1")
        self.session.execute(f"UPDATE {self.source} SET price = price + 1 WHERE ctid < '{last}'")
        yield Cell("pending: first plan", self.first_plan(self.orders.filters()[0]),
                   "stock first plan")
        yield Cell("pending: planning", self.select("1", self.orders.filters(), "EXPLAIN"),
                   "stock planning")
        yield Cell("pending: `unlearn.models`", each(self.session, ["TABLE unlearn.models"]))
        for kind in kinds:
            for function in (name for name in ("approx_count", "approx_avg") if name in kind.calls):
                questions = self.questions(kind, function)
                beside = f"exact {function.removeprefix('approx_')}"
                first = once(self.session, questions[0])
                if function == kind.calls[0]:
                    yield Cell(f"pending: `{kind.name}`: first call", first, beside)
                    yield Cell(f"pending: `{kind.name}`: mean of the next {len(questions)}",
                               mean(self.session, questions), beside)
                yield Cell(f"pending: `{kind.name}`: `{function}`", each(self.session, questions),
                           beside)
            if kind.name == "tree":
                yield self.refresh(kind, "subtract", "`subtract` of all that is pending")

    def cells(self) -> Cells:
        yield from self.baselines()
        for kind in KINDS:
            yield from self.train(kind)
            yield from self.ask(kind)
        self.session.execute(f"DELETE FROM {self.source} WHERE {DELETED}")
        for kind in KINDS:
            yield from self.forget(kind)
            if "neggrad" in kind.methods and self.repeats_training:
                yield from self.sisa(kind)
            if kind.name not in ("tree", "mdn", "sketch"):
                self.session.execute(f"SELECT unlearn.drop_model('{self.model(kind)}')")
        yield from self.pending([kind for kind in KINDS if kind.name in ("tree", "mdn", "sketch")])


def matrix(columns: dict[str, list[Cell]]) -> str:
    besides = {cell.measure: cell.beside for cells in columns.values() for cell in cells}
    rows = {measure: [measure, beside] for measure, beside in besides.items()}
    for cells in columns.values():
        known = {cell.measure: cell for cell in cells}
        for measure, row in rows.items():
            cell = known.get(measure)
            ratio = cell and cell.beside and f", {times(cell.seconds / known[cell.beside].seconds)}"
            row.append(f"{duration(cell.seconds)}{ratio}{cell.mark}" if cell else "–")
    return table(("Measure", "Beside", *columns), rows.values())


def measure(orders: Orders) -> list[Cell]:
    """On a connection of its own, which plans as stock PostgreSQL does until it trains."""
    with Session() as session:
        try:
            orders.generate(session)
            return list(Trial(session, orders).cells())
        finally:
            orders.drop(session)


def run(rows: int, shapes: Sequence[str], session: Session, data: Data) -> Results:
    # The worker would take in a queue that is half full.
    session.execute(f"ALTER DATABASE {DATABASE} SET unlearn.queue_limit = {20 * MOST_PENDING}")
    yield matrix({shape: measure(Orders(shape, rows)) for shape in shapes})
    session.execute(f"ALTER DATABASE {DATABASE} RESET unlearn.queue_limit")


SECTIONS = [
    Section(f"matrix_{name}", f"Everything on {rows:,} rows", (), partial(run, rows, shapes),
            by_default=False)
    for name, rows, shapes in (("10k", 10_000, ("narrow", "wide", "text")),
                               ("300k", 300_000, ("narrow", "wide", "text")),
                               ("3m", 3_000_000, ("narrow", "wide", "text")),
                               ("30m", 30_000_000, ("narrow", "wide")))]
