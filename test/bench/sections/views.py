"""Models of views: flights with their planes, airports and airlines, and a join of billions."""

import random
from collections.abc import Sequence

import numpy as np

from ..data import Data, row_hash
from ..errors import Errors
from ..models import SAMPLE_ROWS, answer_seconds
from ..process import PeakMemory, cpu_seconds
from ..report import Results, Row, Section, duration, size
from ..server import NO_AUTOMATIC_UPDATES, Floats, Session, literal

QUERIES = 200
MOST_TRAINING_SECONDS = 60
MOST_BYTES = 8e6

TRIPS = """
    SELECT f.month, f.sched_dep_time, f.dep_delay, f.arr_delay, f.origin, f.distance, f.air_time,
           p.year AS built, p.manufacturer, p.seats, p.engine, a.tzone, a.alt, l.name AS airline
    FROM view_flights f JOIN view_planes p USING (tailnum)
         JOIN flights_airports a ON a.faa = f.dest JOIN flights_airlines l USING (carrier)"""

# Every pair of flights to one airport
PAIR_COLUMNS = ("carrier", "origin", "month", "distance", "arr_delay")
PAIRS = f"""
    SELECT {', '.join(f'{side}.{name} AS {side}_{name}' for side in 'fg' for name in PAIR_COLUMNS)}
    FROM flights f JOIN flights g USING (dest)"""


def draw_clause(generator: random.Random, name: str, values: Sequence[object]) -> str:
    """Passes the first of two rows: equal to its text, or between the two's numbers."""
    if values[0] is None:
        return f"{name} IS NULL"
    if isinstance(values[0], str):
        return f"{name} = {literal(values[0])}"
    if values[1] is None:
        return f"{name} {generator.choice(('<=', '>='))} {values[0]}"
    return f"{name} BETWEEN SYMMETRIC {values[0]} AND {values[1]}"


def draw_filters(session: Session, table: str, columns: Sequence[str], least: int, most: int,
                 seed: int) -> list[list[str]]:
    generator = random.Random(seed)
    rows = session.rows(f"SELECT {', '.join(columns)} FROM {table} ORDER BY {row_hash(seed)}"
                        f" LIMIT {2 * QUERIES}")
    return [[draw_clause(generator, columns[i], (first[i], second[i]))
             for i in generator.sample(range(len(columns)), generator.randint(least, most))]
            for first, second in zip(rows[::2], rows[1::2])]


def count_all(session: Session, source: str, filters: Sequence[str], group: str = "()") -> Floats:
    """[filters][groups], in one scan."""
    counts = ", ".join(f"count(*) FILTER (WHERE {text})" for text in filters)
    order = "" if group == "()" else f"ORDER BY {group}"
    return session.floats(f"SELECT {counts} FROM {source} GROUP BY {group} {order}")


def training_row(name: str, view: str) -> Row:
    with Session() as session:
        with PeakMemory(session) as peak:
            session.create_model(view, "tree", None, **NO_AUTOMATIC_UPDATES)
        seconds = cpu_seconds(session.pid)
        rows, stored = (session.model_field(f"{view}_tree", field)
                        for field in ("row_count", "size_bytes"))
    return Row(f"{name}, {rows:,} rows: training, size, peak memory",
               f"{duration(seconds)} of CPU, {size(stored)}, {size(peak.bytes)}", "",
               f"≤ {MOST_TRAINING_SECONDS} s, ≤ {size(MOST_BYTES)}",
               seconds <= MOST_TRAINING_SECONDS and stored <= MOST_BYTES)


def accuracy_row(session: Session, name: str, view: str, filters: list[str], truths: Floats,
                 more: str = "") -> Row:
    estimates, lows, highs = session.estimates(view, filters)
    covered = np.mean((lows <= truths) & (truths <= highs))
    session.execute("SET unlearn.planner = off")
    stock = Errors(session.plans(view, filters)[0], truths)
    return Row(name, f"{Errors(estimates, truths)}; {covered:.0%} inside the 95% interval",
               f"{more}PostgreSQL {stock}")


def trips_accuracy(session: Session, name: str, filters: list[str]) -> Row:
    """Expects `trips_copy` to hold the view's rows."""
    truths = count_all(session, "trips_copy", filters)[:, 0]
    sampled = count_all(session, f"(SELECT * FROM trips_copy ORDER BY {row_hash(1)}"
                                 f" LIMIT {SAMPLE_ROWS}) sample", filters)[:, 0]
    sampled *= session.value("SELECT count(*) FROM trips_copy") / SAMPLE_ROWS
    return accuracy_row(session, name, "trips", filters, truths,
                        f"sample {Errors(sampled, truths)}; ")


def run_trips(session: Session) -> Results:
    session.copy_table("view_flights", "TABLE flights")
    session.copy_table("view_planes", "TABLE flights_planes")
    session.execute(f"CREATE VIEW trips AS {TRIPS}")
    yield training_row("Four tables", "trips")
    session.copy_table("trips_copy", "TABLE trips")
    columns = session.model_field("trips_tree", "columns")
    filters = [" AND ".join(each) for each in draw_filters(session, "trips_copy", columns, 2, 4, 1)]
    yield trips_accuracy(session, "Its error", filters)
    exact = [f"SELECT count(*) FROM trips WHERE {text}" for text in filters[:10]]
    yield Row("One `approx_count`", duration(answer_seconds(session, "trips", filters)),
              f"exactly {duration(session.mean_seconds(exact, rounds=1))}")

    session.execute(f"""
        WITH gone AS (DELETE FROM view_planes WHERE {row_hash(2)} % 10 = 0 RETURNING tailnum)
        DELETE FROM view_flights WHERE tailnum IN (TABLE gone)""")
    started = cpu_seconds(session.pid)
    session.refresh("trips_tree")
    yield Row("Unlearning a tenth of the planes with their flights",
              f"{duration(cpu_seconds(session.pid) - started)} of CPU,"
              f" by `{session.last_method('trips_tree')}`")
    session.execute("ANALYZE view_flights, view_planes")
    session.copy_table("trips_copy", "TABLE trips")
    yield trips_accuracy(session, "Its error afterwards", filters)
    session.execute("DROP TABLE view_flights, view_planes, trips_copy CASCADE")


def run_pairs(session: Session) -> Results:
    session.execute(f"CREATE VIEW pairs AS {PAIRS}")
    yield training_row("Pairs of flights to one airport", "pairs")
    sides = [draw_filters(session, "flights", PAIR_COLUMNS, 1, 2, seed) for seed in (3, 4)]
    firsts, seconds = (count_all(session, "flights", [" AND ".join(each) for each in side], "dest")
                       for side in sides)
    filters = [" AND ".join([f"f_{text}" for text in first] + [f"g_{text}" for text in second])
               for first, second in zip(*sides)]
    yield accuracy_row(session, "Its error", "pairs", filters, (firsts * seconds).sum(axis=1))
    session.execute("DROP VIEW pairs")


def run(session: Session, _: Data) -> Results:
    yield from run_trips(session)
    yield from run_pairs(session)
    yield (f"Errors are the median relative error and the 99th-percentile q-error of {QUERIES}"
           f" filters of 2 to 4 clauses. The sample has {SAMPLE_ROWS:,} rows of the join.")


SECTION = Section("views", "Models of views",
                  ("flights", "flights_planes", "flights_airports", "flights_airlines"), run)
