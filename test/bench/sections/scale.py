"""The tree on tables of 30 million rows."""

import random
from datetime import datetime, timedelta
from functools import cache

import numpy as np

from ..data import Data
from ..errors import Errors
from ..models import SAMPLE_ROWS, Training, answer_seconds, train, tree_of
from ..report import Results, Row, Section, duration, size, slower
from ..server import Floats, Session

ROWS = 30_000_000
TENANTS = 50_000
QUERIES_PER_GROUP = 100
TENANT_RANKS = {"large": (1, 100), "middling": (100, 5000), "small": (5000, TENANTS)}
STATUSES = ("paid", "pending", "failed", "refunded")

# Private memory is sampled in pages, and varies this much between equal runs.
MEMORY_NOISE = 1.05


@cache
def make_flights(_: Data) -> None:
    with Session() as session:
        session.copy_table("us_flights_30m", """
            SELECT departed_at + generate_series(0, 9) * interval '182 days' AS departed_at,
                   delay, distance, origin, destination
            FROM us_flights_3m""")


def run_flights(session: Session, data: Data) -> Results:
    make_flights(data)
    small = tree_of("us_flights_3m")
    large = train("us_flights_30m", "tree")
    yield slower("Training", large.seconds, "3M rows", small.seconds, 12)
    yield Row("Peak memory", size(large.peak_bytes), f"3M rows {size(small.peak_bytes)}",
              "no more, within 5%", large.peak_bytes <= MEMORY_NOISE * small.peak_bytes)
    yield Row("Model size", size(large.size_bytes), f"3M rows {size(small.size_bytes)}")
    session.execute("DROP TABLE us_flights_30m")


def event_queries() -> list[tuple[str, int, str | None, datetime | None]]:
    """Each query's group, tenant rank, status, and the start of its 90 days."""
    generator = random.Random(1)
    queries: list[tuple[str, int, str | None, datetime | None]] = []
    for tenants, ranks in TENANT_RANKS.items():
        for _ in range(QUERIES_PER_GROUP):
            rank = generator.randrange(*ranks)
            start = datetime(2024, 1, 1) + timedelta(hours=generator.randrange(275 * 24))
            queries += [(f"One {tenants} tenant", rank, None, None),
                        (f"One {tenants} tenant, a status and 90 days", rank,
                         generator.choice(STATUSES), start)]
    return queries


def count_events(session: Session, sampling: str = "") -> Floats:
    counts: Floats = session.floats(f"""
        SELECT coalesce(matches, 0) FROM event_queries LEFT JOIN (
            SELECT id, count(*) AS matches
            FROM events e {sampling} JOIN event_queries q USING (tenant)
            WHERE q.status IS NULL OR e.status = q.status
                  AND happened_at >= start AND happened_at < start + interval '90 days'
            GROUP BY id) counted USING (id)
        ORDER BY id""")[0]
    return counts


@cache
def make_events(_: Data) -> tuple[Floats, Floats]:
    """Returns the queries' true counts, and a sample's estimates of them."""
    _groups, ranks, statuses, starts = map(list, zip(*event_queries()))
    with Session() as session:
        session.generate_events("events", ROWS, TENANTS)
        session.execute("""
            CREATE TEMP TABLE event_queries (id bigint, tenant uuid, status text, start timestamp)
            """)
        session.execute("""
            INSERT INTO event_queries SELECT id, tenant_id(rank), status, start
            FROM unnest(%s::int[], %s::text[], %s::timestamp[])
                WITH ORDINALITY q(rank, status, start, id)""", ranks, statuses, starts)
        session.execute("ANALYZE event_queries")
        share = SAMPLE_ROWS / ROWS
        return (count_events(session),
                count_events(session, f"TABLESAMPLE BERNOULLI ({100 * share}) REPEATABLE (1)")
                / share)


def training_row(name: str, training: Training) -> Row:
    return Row(f"{name}: training, peak memory, size",
               f"{duration(training.seconds)}, {size(training.peak_bytes)},"
               f" {size(training.size_bytes)}")


def run_events(session: Session, data: Data) -> Results:
    truths, sampled = make_events(data)
    queries = event_queries()
    groups = np.array([group for group, *_ in queries])
    filters = [f"tenant = '{session.value('SELECT tenant_id(%s)', rank)}'"
               + (f" AND status = '{status}' AND happened_at >= '{start}'"
                  f" AND happened_at < '{start + timedelta(days=90)}'" if start else "")
               for _, rank, status, start in queries]
    stock = session.plans("events", filters)[0]

    variants: dict[str, dict[str, object]] = {"Defaults": {},
                                              "`exact_columns`": {"exact_columns": ["tenant"]}}
    for name, options in variants.items():
        training = train("events", "tree", ["tenant", "happened_at", "status", "amount"], **options)
        yield training_row(name, training)
        yield Row(f"{name}: one `approx_count`",
                  duration(answer_seconds(session, "events", filters)))
        counts = session.counts("events", filters)
        for group in dict.fromkeys(groups):
            ours, sample, postgres = (Errors(each[groups == group], truths[groups == group])
                                      for each in (counts, sampled, stock))
            yield Row(f"{name}: {group.lower()}", str(ours),
                      f"sample {sample}; PostgreSQL {postgres}")
        session.execute("SELECT unlearn.drop_model(%s)", training.model)
    session.execute("DROP TABLE events")
    yield "Pairs are the median relative error and the 99th-percentile q-error."


FLIGHTS = Section("scale", "`us_flights_3m` ten times over", ("us_flights_3m",), run_flights,
                  chores=[make_flights])
EVENTS = Section("events", "30M generated events of 50,000 tenants", (), run_events,
                 chores=[make_events])
