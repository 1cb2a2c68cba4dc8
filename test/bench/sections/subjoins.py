"""The planner's estimates for joins, from models of views: on STATS-CEB, and on `flights`."""

from collections.abc import Iterator
from contextlib import contextmanager

import numpy as np

from ..data import Data
from ..process import cpu_seconds
from ..report import Results, Row, Section, duration, number, size, table
from ..server import NO_AUTOMATIC_UPDATES, Floats, Session
from ..subjoins import (FLIGHT_COLUMNS, FLIGHT_TABLES, JoinQuery, flight_join, flight_queries,
                        parse_query, stats_workload)
from .joins import CLEAR_WIN, TIMEOUT_SECONDS, Timing, run_once, timing_cell

STATS_TABLES = {"u": "stats_users", "p": "stats_posts", "b": "stats_badges", "t": "stats_tags",
                "pl": "stats_postlinks"}
STATS_JOIN = ("stats_users u JOIN stats_posts p ON p.owneruserid = u.id"
              " JOIN stats_badges b ON b.userid = u.id JOIN stats_tags t ON t.excerptpostid = p.id"
              " JOIN stats_postlinks pl ON pl.{} = p.id")
STATS_COLUMNS = {
    "u": ("reputation", "creationdate", "views", "upvotes", "downvotes"),
    "p": ("posttypeid", "creationdate", "score", "viewcount", "answercount", "commentcount",
          "favoritecount"),
    "b": ("date",),
    "t": ("count",),
    "pl": ("creationdate", "linktypeid"),
}
STATS_KEYS = (("p", "owneruserid"), ("b", "userid"), ("t", "excerptpostid"), ("pl", "postid"),
              ("pl", "relatedpostid"))
STATS_VIEWS = {f"stats_by_{column}": STATS_JOIN.format(column)
               for column in ("postid", "relatedpostid")}

PERCENTILES = (50, 95, 99)
TARGETS = (1.03, 1.9, 4)
PLANNING_ROUNDS = 15


@contextmanager
def modelled_views(session: Session, views: dict[str, str],
                   columns: dict[str, tuple[str, ...]]) -> Iterator[float]:
    """Gives the CPU time that training took."""
    outputs = ", ".join(f"{alias}.{name} AS {alias}_{name}"
                        for alias, names in columns.items() for name in names)
    started = cpu_seconds(session.pid)
    try:
        for view, join in views.items():
            session.execute(f"CREATE VIEW {view} AS SELECT {outputs} FROM {join}")
            session.create_model(view, "tree", None, **NO_AUTOMATIC_UPDATES)
        yield cpu_seconds(session.pid) - started
    finally:
        session.execute(f"DROP VIEW IF EXISTS {', '.join(views)}")


def explain(session: Session, queries: list[JoinQuery]) -> Floats:
    rows: Floats = session.floats("SELECT * FROM explain_each(%s)",
                                  [query.sql() for query in queries])[0]
    return rows


def q_errors(estimates: Floats, truths: Floats) -> list[float]:
    ratios = np.maximum(np.round(estimates), 1) / np.maximum(truths, 1)
    return [float(each) for each in np.percentile(np.maximum(ratios, 1 / ratios), PERCENTILES)]


def spell(errors: list[float]) -> str:
    return " / ".join(f"{error:.3f}" if error < 2 else number(error) for error in errors)


def accuracy(measure: str, session: Session, queries: list[JoinQuery], truths: Floats,
             has_target: bool = True, published: str = "") -> Row:
    errors = q_errors(explain(session, queries), truths)
    with session.rolled_back():
        session.execute("SET LOCAL unlearn.planner = off")
        stock = f"PostgreSQL {spell(q_errors(explain(session, queries), truths))}{published}"
    if not has_target:
        return Row(measure, spell(errors), stock)
    return Row(measure, spell(errors), stock, "≤ " + " / ".join(map(str, TARGETS)),
               all(error <= target for error, target in zip(errors, TARGETS)))


def true_counts(session: Session, queries: list[JoinQuery]) -> Floats:
    return np.array([query.count(session, set(query.tables)) for query in queries], dtype=float)


def planning_cost(session: Session, queries: list[JoinQuery]) -> Row:
    """The workload stops at four tables, so its largest queries get the tags as well."""
    widened = [parse_query(f"stats_tags as t, {query.from_where} AND t.excerptpostid = p.id")
               for query in queries if len(query.tables) == 4 and "t" not in query.tables]

    def seconds(planner: Session) -> float:
        started = cpu_seconds(planner.pid)
        explain(planner, widened)
        return (cpu_seconds(planner.pid) - started) / len(widened)

    with Session() as unhooked:
        hooked, stock = np.median([(seconds(session), seconds(unhooked))
                                   for _ in range(PLANNING_ROUNDS)], axis=0)
    return Row("CPU time added to planning five tables", duration(hooked - stock),
               f"EXPLAIN without the library {duration(stock)}", "≤ 1 ms",
               bool(hooked - stock <= 1e-3))


def after_delete(session: Session, queries: list[JoinQuery]) -> Results:
    with session.rolled_back():
        session.execute("""
            WITH gone AS (DELETE FROM stats_users WHERE hashint4(id) % 10 = 0 RETURNING id),
                 posts AS (DELETE FROM stats_posts WHERE owneruserid IN (TABLE gone))
            DELETE FROM stats_badges WHERE userid IN (TABLE gone)""")
        started = cpu_seconds(session.pid)
        for view in STATS_VIEWS:
            session.refresh(f"{view}_tree")
        seconds = cpu_seconds(session.pid) - started
        session.execute("ANALYZE stats_users, stats_posts, stats_badges")
        yield accuracy("The same after deleting a tenth of the users, with posts and badges",
                       session, queries, true_counts(session, queries))
        yield Row("CPU time to update both models", duration(seconds))
    session.execute("VACUUM ANALYZE stats_users, stats_posts, stats_badges")


def run_stats(session: Session, data: Data) -> Results:
    workload = stats_workload(data)
    queries = [parse_query(row["from_where"]) for row in workload]
    truths, bayescard = np.array([(row["true_count"], row["bayescard"]) for row in workload],
                                 dtype=float).T
    with modelled_views(session, STATS_VIEWS, STATS_COLUMNS) as seconds:
        largest = max(session.model_field(f"{view}_tree", "size_bytes") for view in STATS_VIEWS)
        yield accuracy(f"q-error of {len(queries)} sub-plans", session, queries, truths,
                       published=f"; BayesCard {spell(q_errors(bayescard, truths))}")
        yield planning_cost(session, queries)
        yield Row("The larger model", size(largest), "", "≤ 8 MB", largest <= 8e6)
        yield Row("CPU time to train both", duration(seconds), "", "≤ 60 s", seconds <= 60)
        yield from after_delete(session, queries)
    yield "Errors are the median, 95th and 99th percentile."


def run_flights(session: Session, _: Data) -> Results:
    queries = flight_queries(session)
    views = {"flights_joined": flight_join(list(FLIGHT_TABLES))}
    with modelled_views(session, views, FLIGHT_COLUMNS) as seconds:
        yield accuracy(f"q-error of {len(queries)} joins: median, 95th, 99th", session, queries,
                       true_counts(session, queries), has_target=False)
        yield Row("Size", size(session.model_field("flights_joined_tree", "size_bytes")))
        yield Row("CPU time to train", duration(seconds))


def part_counts(session: Session, query: JoinQuery) -> dict[int, int]:
    """By a bit for each table."""
    aliases = list(query.tables)
    return {sum(1 << aliases.index(alias) for alias in part): query.count(session, part)
            for part in query.parts()}


def time_query(sessions: list[Session], query: JoinQuery, counts: dict[int, int]) -> list[Timing]:
    """The last session gets the true counts.  A plan is run once, whichever sessions choose it."""
    scans = " ".join(str(counts[1 << index]) for index in range(len(query.tables)))
    joins = " ".join(f"{part} {rows}" for part, rows in counts.items())
    sessions[-1].execute(f"SET true_counts.rows = '{scans}'; SET true_counts.joins = '{joins}'")
    statement = query.sql("count(*)")
    timings: list[Timing] = []
    for session in sessions:
        plan = session.column(f"EXPLAIN (COSTS OFF) {statement}")
        known = [timing for timing in timings if timing.plan == plan]
        timings.append(known[0] if known else run_once(session, statement))
        if timings[-1].answer not in (None, [(counts[max(counts)],)]):
            raise RuntimeError(f"a plan's result is not the true count for: {statement}")
    return timings


def summarise(setup: str, timings: list[list[Timing]]) -> Results:
    for name, column in zip(("PostgreSQL", "models", "true counts"), zip(*timings)):
        ratios = [stock.seconds / timing.seconds for timing, (stock, *_) in zip(column, timings)]
        yield Row(f"{setup}: {name}",
                  f"{duration(sum(each.seconds for each in column))};"
                  f" {sum(ratio >= CLEAR_WIN for ratio in ratios)} faster,"
                  f" {sum(ratio <= 1 / CLEAR_WIN for ratio in ratios)} slower,"
                  f" {sum(each.answer is None for each in column)} timed out;"
                  f" {sum(each.plan == row[-1].plan for each, row in zip(column, timings))} alike")


def run_times(session: Session, data: Data) -> Results:
    queries = [parse_query(row["from_where"]) for row in stats_workload(data)]
    counts = [part_counts(session, query) for query in queries]
    indexes = {f"for_{column}": f"{STATS_TABLES[alias]} ({column})" for alias, column in STATS_KEYS}
    with (modelled_views(session, STATS_VIEWS, STATS_COLUMNS), Session() as stock,
          Session() as informed):
        informed.execute("LOAD 'true_counts'")
        sessions = [stock, session, informed]
        bare = [time_query(sessions, *each) for each in zip(queries, counts)]
        for name, columns in indexes.items():
            session.execute(f"CREATE INDEX {name} ON {columns}")
        indexed = [time_query(sessions, *each) for each in zip(queries, counts)]
        session.execute(f"DROP INDEX {', '.join(indexes)}")
    yield from summarise("Primary keys only", bare)
    yield from summarise("Foreign keys indexed", indexed)
    yield (f"Results are the total CPU time; the queries {CLEAR_WIN}× faster or slower than with"
           f" PostgreSQL's estimates, or stopped after {TIMEOUT_SECONDS} s; and the plans that are"
           " those of true counts. Each different plan of a query ran once.")
    yield table(("Query", "Tables", "PostgreSQL, ms", "Models", "True counts",
                 "Indexed: PostgreSQL", "Models", "True counts"),
                [(str(index), " ".join(query.tables),
                  *(timing_cell(each, row[0]) for row in rows for each in row))
                 for index, (query, *rows) in enumerate(zip(queries, bare, indexed), 1)])
    yield "† A different plan from PostgreSQL's. > Timed out."


STATS = Section("subjoins", "Join estimates on STATS-CEB", list(STATS_TABLES.values()), run_stats)
FLIGHTS = Section("subjoins_flights", "Join estimates on `flights`", list(FLIGHT_TABLES.values()),
                  run_flights)
TIMES = Section("subjoins_times", "Run times on STATS-CEB", list(STATS_TABLES.values()), run_times,
                by_default=False)
