"""Ordinary GROUP BY queries, answered under unlearn.approximate."""

import statistics

from ..data import Data
from ..models import tree_of
from ..report import Results, Row, Section, faster, percent
from ..server import Session

TABLE = "us_flights_3m"
QUERIES = {
    "Late flights by origin":
        f"SELECT origin, count(*), avg(distance) FROM {TABLE} WHERE delay > 15 GROUP BY 1",
    "Long flights by day":
        f"SELECT date_trunc('day', departed_at), count(*), avg(distance) FROM {TABLE}"
        " WHERE distance > 1000 GROUP BY 1",
    "The second quarter by destination":
        f"SELECT destination, count(*), avg(distance) FROM {TABLE}"
        " WHERE departed_at >= '2001-04-01' GROUP BY 1",
}


def answer(session: Session, query: str, approximate: bool) -> tuple[dict[object, list[float]],
                                                                     float]:
    """Each group's aggregates, and the seconds that the query takes."""
    session.execute(f"SET unlearn.approximate = {approximate}")
    if approximate != ("Custom Scan" in str(session.column(f"EXPLAIN {query}"))):
        raise RuntimeError(f"the wrong plan under unlearn.approximate = {approximate}: {query}")
    groups = {key: list(map(float, values)) for key, *values in session.rows(query)}
    return groups, session.mean_seconds([query] * (20 if approximate else 1))


def run(session: Session, _: Data) -> Results:
    tree_of(TABLE)
    session.load_library()
    for name, query in QUERIES.items():
        exact, exact_seconds = answer(session, query, False)
        approximate, seconds = answer(session, query, True)
        yield faster(f"{name}, {len(exact)} groups", seconds, "exact", exact_seconds, 200)

        # A missing group is wrong by 100%.
        errors = [statistics.median(abs(approximate.get(key, [0, 0])[index] / values[index] - 1)
                                    for key, values in exact.items()) for index in (0, 1)]
        yield Row(f"{name}: median group error of `count` / `avg`",
                  " / ".join(map(percent, errors)), "", "≤ 1%", max(errors) <= 0.01)


SECTION = Section("groups", "GROUP BY under `unlearn.approximate`", (TABLE,), run)
