"""Joins on `flights`, planned with stock estimates, with the hook, and with true counts."""

import random
from dataclasses import dataclass
from typing import Any

import psycopg
from psycopg.rows import dict_row

from ..data import Data, modelled_columns, row_hash
from ..models import train, tree_of
from ..process import cpu_seconds
from ..report import Results, Row, Section, duration, number, percent, table
from ..server import Session, literal

QUERIES = 60
ROUNDS = 5
TIMEOUT_SECONDS = 5
CLEAR_WIN = 1.2

TABLES = {"f": "flights", "g": "flights", "p": "flights_planes", "a": "flights_airports",
          "l": "flights_airlines"}
JOINS = {"p": "p.tailnum = f.tailnum", "a": "a.faa = f.dest", "l": "l.carrier = f.carrier",
         "g": "g.tailnum = f.tailnum AND g.month = f.month AND g.day = f.day"}
KEYS = {"a": ("dest", "faa"), "l": ("carrier", "carrier")}  # that a filter on `f` may fix
SHAPES = ("fp", "fa", "fpa", "fpal", "fg", "fgp")
INDEXES = ("tailnum", "carrier", "dest", "origin, dest", "month, day")

# Columns that go together, with how far each may be from one real row's value; 0 is equality.
FLIGHT_FILTERS: list[dict[str, int]] = [
    {"carrier": 0, "origin": 0, "dest": 0},
    {"dest": 0, "distance": 20, "air_time": 25},
    {"sched_dep_time": 60, "dep_time": 80, "sched_arr_time": 100, "arr_time": 120},
    {"carrier": 0, "distance": 100, "air_time": 20},
    {"dep_delay": 10, "arr_delay": 15, "sched_dep_time": 100, "dep_time": 100},
    {"origin": 0, "dest": 0, "distance": 50, "month": 1},
]
FILTERS: dict[str, list[dict[str, int]]] = {
    "f": FLIGHT_FILTERS,
    "g": FLIGHT_FILTERS,
    "p": [{}, {"manufacturer": 0, "engine": 0, "seats": 20}, {"model": 0, "seats": 0}],
    "a": [{}, {"tzone": 0, "tz": 0, "dst": 0}],
    "l": [{}],
}


@dataclass(frozen=True)
class Join:
    filters: dict[str, str]  # by alias, in the order of FROM

    def sql(self) -> str:
        sources = ", ".join(f"{TABLES[alias]} {alias}" for alias in self.filters)
        conditions = [JOINS[alias] for alias in self.filters if alias != "f"]
        return (f"SELECT count(*), sum(f.arr_delay) FROM {sources}"
                f" WHERE {' AND '.join(conditions + list(self.filters.values()))}")


@dataclass(frozen=True)
class Timing:
    seconds: float  # of the backend's CPU, which does all the work: the tables are in memory
    plan: list[str]
    answer: list[tuple[Any, ...]] | None  # None if it timed out


def filter_around(alias: str, row: dict[str, Any], spreads: dict[str, int]) -> str:
    clauses = [f"{alias}.{column} BETWEEN {row[column] - spread} AND {row[column] + spread}"
               if spread else f"{alias}.{column} = {literal(row[column])}"
               for column, spread in spreads.items() if row[column] is not None]
    return " AND ".join(clauses) or "true"


def join_around(row: dict[str, Any], spreads: dict[str, dict[str, int]]) -> Join:
    """Spells out the equalities that the planner would derive, so that true counts have them."""
    for alias, (column, key) in KEYS.items():
        if alias in spreads and spreads["f"].get(column) == 0:
            spreads[alias] = spreads[alias] | {key: 0}
    return Join({alias: filter_around(alias, row[alias], each) for alias, each in spreads.items()})


def generate_joins(session: Session) -> list[Join]:
    """Literals come from one joined row a query, so no answer is empty."""
    generator = random.Random(1)
    rows = session.connection.cursor(row_factory=dict_row).execute(f"""
        SELECT to_jsonb(f) AS f, to_jsonb(f) AS g, to_jsonb(p) AS p, to_jsonb(a) AS a,
               to_jsonb(f) AS l
        FROM (SELECT *, {row_hash(7)} AS position FROM flights) f, flights_planes p,
             flights_airports a
        WHERE {JOINS['p']} AND {JOINS['a']} AND f.air_time IS NOT NULL
        ORDER BY position LIMIT {QUERIES}""").fetchall()
    return [join_around(row, {alias: generator.choice(FILTERS[alias])
                              for alias in SHAPES[index % len(SHAPES)]})
            for index, row in enumerate(rows)]


def run_once(session: Session, query: str) -> Timing:
    plan = session.column(f"EXPLAIN (COSTS OFF) {query}")
    try:
        with session.rolled_back():
            session.execute(f"SET LOCAL statement_timeout = '{TIMEOUT_SECONDS}s'")
            started = cpu_seconds(session.pid)
            answer = session.rows(query)
            return Timing(cpu_seconds(session.pid) - started, plan, answer)
    except psycopg.errors.QueryCanceled:
        return Timing(TIMEOUT_SECONDS, plan, None)


def time_join(sessions: list[Session], join: Join) -> list[Timing]:
    """The quickest run in each session, taking turns.  The last session gets true counts."""
    counts = [sessions[0].value(f"SELECT count(*) FROM {TABLES[alias]} {alias} WHERE {text}")
              for alias, text in join.filters.items()]
    sessions[-1].execute(f"SET true_counts.rows = '{' '.join(map(str, counts))}'")
    best = [run_once(session, join.sql()) for session in sessions]
    for _ in range(ROUNDS - 1):
        best = [min(timing, run_once(session, join.sql()), key=lambda each: each.seconds)
                if timing.answer else timing for session, timing in zip(sessions, best)]
    if len({str(timing.answer) for timing in best if timing.answer}) > 1:
        raise RuntimeError(f"the plans' results differ for: {join.sql()}")
    return best


def summarise(timings: list[list[Timing]]) -> Results:
    def wins(timing: Timing, stock: Timing) -> bool:
        return timing.plan != stock.plan and stock.seconds >= CLEAR_WIN * timing.seconds

    stock_total, hook_total, true_total = (sum(timing.seconds for timing in column)
                                           for column in zip(*timings))
    yield Row(f"Total time of {len(timings)} joins", duration(hook_total),
              f"PostgreSQL {duration(stock_total)}; true counts {duration(true_total)}")
    saved, savable = stock_total - hook_total, stock_total - true_total
    yield Row("Share of the time saved by true counts that the hook saves",
              percent(saved / savable) if savable > 0 else "true counts save none", "", "≥ 90%",
              saved >= 0.9 * savable if savable > 0 else None)
    matched = [wins(hook, stock) for stock, hook, true in timings if wins(true, stock)]
    yield Row(f"Queries that true counts speed up {CLEAR_WIN}×, and so does the hook",
              f"{sum(matched)} of {len(matched)}", "", "≥ 90%",
              sum(matched) >= 0.9 * len(matched) if matched else None)
    alike = [hook.plan == true.plan for stock, hook, true in timings if wins(true, stock)]
    yield Row("Of those, with the same plan from the hook as from true counts",
              f"{sum(alike)} of {len(alike)}", "")
    slowed = sum(hook.seconds >= 2 * stock.seconds > true.seconds for stock, hook, true in timings)
    yield Row("Queries that the hook slows 2× and true counts do not", str(slowed), "", "0",
              slowed == 0)


def timing_cell(timing: Timing, stock: Timing) -> str:
    return (("" if timing.answer else "> ") + number(1000 * timing.seconds)
            + ("" if timing.plan == stock.plan else " †"))


def every_query(joins: list[Join], timings: list[list[Timing]]) -> str:
    return table(("Query", "Tables", "PostgreSQL, ms", "Hook", "True counts"),
                 [(str(index), " ".join(join.filters), *(timing_cell(each, row[0]) for each in row))
                  for index, (join, row) in enumerate(zip(joins, timings), 1)])


def run(session: Session, _: Data) -> Results:
    tree_of("flights")
    for companion in ("flights_planes", "flights_airports"):
        train(companion, "tree", modelled_columns(companion))
    for index, columns in enumerate(INDEXES):
        session.execute(f"CREATE INDEX for_joins_{index} ON flights ({columns})")
    try:
        joins = generate_joins(session)
        with Session() as stock, Session() as hooked, Session() as informed:
            hooked.load_library()
            informed.execute("LOAD 'true_counts'")
            timings = [time_join([stock, hooked, informed], join) for join in joins]
    finally:
        session.execute(f"DROP INDEX {', '.join(f'for_joins_{i}' for i in range(len(INDEXES)))}")
    yield from summarise(timings)
    yield every_query(joins, timings)
    yield ("† A different plan from PostgreSQL's. Tables: `f` and `g` are flights, `p` planes,"
           " `a` airports and `l` airlines.")


SECTION = Section("joins", "Joins on `flights`", sorted(set(TABLES.values())), run)
