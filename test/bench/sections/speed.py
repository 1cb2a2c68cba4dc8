"""How long the tree takes to answer and to train."""

import statistics

from ..data import TABLES, Data
from ..models import answer_seconds, exact_count_seconds, tree_of
from ..report import Results, Row, Section, duration, faster, slower
from ..server import Session

LARGEST = "us_flights_3m"
SPEED_UP = 4000


def first_call_seconds(table: str, filters: list[str]) -> float:
    seconds = []
    for text in filters:
        with Session() as session:
            seconds.append(session.execute(f"SELECT approx_count('{table}', %s)", text))
    return statistics.median(seconds)


def run(session: Session, data: Data) -> Results:
    exact = exact_count_seconds(data, LARGEST)
    yield slower(f"`{LARGEST}`: training", tree_of(LARGEST).seconds, "exact count", exact, 20)
    for table in TABLES:
        tree_of(table)
        filters = data.workload(table).filters
        name = f"`{table}`: one `approx_count`"
        seconds = answer_seconds(session, table, filters)
        if table == LARGEST:
            yield faster(name, seconds, "exact count", exact, SPEED_UP)
        else:
            yield Row(name, duration(seconds),
                      f"exact count {duration(exact_count_seconds(data, table))}",
                      f"≤ {duration(exact / SPEED_UP)}, as on `{LARGEST}`",
                      seconds <= exact / SPEED_UP)
        first = first_call_seconds(table, filters[:11])
        yield Row(f"`{table}`: first call on a connection", duration(first), "", "≤ 10 ms",
                  first <= 0.01)


SECTION = Section("speed", "The tree's speed", TABLES, run)
