"""Aggregates over tables that are missing rows with a bias, by NeuroComplete's protocol.

The observed table keeps a share of the rows: `bias` of them are the largest by the measure, and the
others are drawn uniformly.  Hidden rows give the true answers, and the marks that say which
neighbours have all their links; no model sees any more of them.
"""

import random
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cache

import numpy as np

from ..data import Data
from ..report import Results, Row, Section, number, table
from ..server import Floats, Session, literal

AGGREGATES = ("count", "sum", "avg")
KEEP_RATES = (0.05, 0.1, 0.2, 0.4, 0.8)
BIASES = (0.6, 0.8, 1.0)
MOST_RATIO = 0.5
PAIRED_FILTERS = 10
LEAST_SHARE = 0.02  # of the true rows, for a category to get a filter


@dataclass(frozen=True)
class Link:
    table: str
    key: str
    own_key: str
    is_parent: bool = True


@dataclass(frozen=True)
class Subject:
    table: str
    measure: str
    links: tuple[Link, ...]
    categories: tuple[str, ...]  # the columns that filters name; the parents' are among them
    numbers: tuple[str, ...]
    runs: int

    @property
    def whole(self) -> str:
        return f"whole_{self.measure}"

    @property
    def name(self) -> str:
        return f"{self.table.removeprefix('airbnb_la_')}.{self.measure}"


def flights(measure: str) -> Subject:
    return Subject("flights", measure, (Link("flights_planes", "tailnum", "tailnum"),),
                   ("origin", "carrier", "manufacturer"), ("month", "seats", measure), 1)


SUBJECTS = (
    Subject("airbnb_la_listings", "price",
            (Link("airbnb_la_hosts", "id", "host_id"),
             Link("airbnb_la_neighbourhoods", "id", "neighbourhood_id")),
            ("room_type", "property_type", "response_time", "is_superhost", "name"),
            ("accommodates", "host_since", "price"), 5),
    Subject("airbnb_la_hosts", "response_rate",
            (Link("airbnb_la_listings", "host_id", "id", is_parent=False),),
            ("response_time", "is_superhost", "identity_verified"),
            ("host_since", "total_listings_count", "response_rate"), 5),
    flights("distance"),
    flights("arr_delay"),
)


def own_columns(session: Session, subject: Subject) -> list[str]:
    wanted = {*subject.categories, *subject.numbers, *(link.own_key for link in subject.links)}
    names = session.column("SELECT attname FROM pg_attribute WHERE attrelid = %s::text::regclass"
                           " AND attnum > 0 ORDER BY attnum", subject.table)
    return [name for name in names if name in wanted]


def generate_filters(session: Session, subject: Subject) -> list[str]:
    """None, each frequent category, both sides of each quartile, and some pairs of those."""
    singles = []
    for column in subject.categories:
        values = session.column(
            f"SELECT {column} FROM {subject.whole} WHERE {column} IS NOT NULL GROUP BY 1 HAVING"
            f" count(*) >= {LEAST_SHARE} * (SELECT count(*) FROM {subject.whole}) ORDER BY 1")
        singles += [(column, f"{column} = {literal(value)}") for value in values]
    for column in subject.numbers:
        quartiles = session.value(f"SELECT percentile_disc(ARRAY[0.25, 0.75]) WITHIN GROUP"
                                  f" (ORDER BY {column}) FROM {subject.whole}")
        singles += [(column, f"{column} {operator} {literal(value)}")
                    for value in sorted(set(quartiles)) for operator in ("<=", ">")]
    pairs = [f"{a} AND {b}" for first, a in singles for second, b in singles if first < second]
    return ["true", *(text for _, text in singles), *random.Random(0).sample(pairs, PAIRED_FILTERS)]


def exact_answers(session: Session, subject: Subject, filters: Sequence[str], rows: str) -> Floats:
    """[aggregates][filters]"""
    items = ", ".join(f"{aggregate}({'*' if aggregate == 'count' else subject.measure})"
                      f" FILTER (WHERE {text})" for aggregate in AGGREGATES for text in filters)
    return session.floats(f"SELECT {items} FROM {rows}").reshape(len(AGGREGATES), -1)


@cache
def prepare(subject: Subject) -> tuple[list[str], Floats]:
    """Joins the true table to its parents.  Returns the filters that have rows, and the truth."""
    with Session() as session:
        own = own_columns(session, subject)
        columns = [f"t.{name}" for name in own] + [
            name for name in subject.categories + subject.numbers if name not in own]
        joins = "".join(f" JOIN {link.table} ON {link.table}.{link.key} = t.{link.own_key}"
                        for link in subject.links if link.is_parent)
        session.copy_table(subject.whole,
                           f"SELECT hashtext(t.ctid::text)::bigint * 1000000 + row_number() OVER"
                           f" (ORDER BY t.ctid) AS place, {', '.join(columns)}"
                           f" FROM {subject.table} t{joins}")
        filters = generate_filters(session, subject)
        truth = exact_answers(session, subject, filters, subject.whole)
    has_rows = truth[0] > 0
    return [text for text, kept in zip(filters, has_rows) if kept], truth[:, has_rows]


def hide_rows(session: Session, subject: Subject, rows: int, bias: float, seed: int) -> None:
    largest = round(bias * rows)
    session.execute(f"""
        CREATE TABLE kept AS
        WITH largest AS (SELECT * FROM {subject.whole}
                         ORDER BY {subject.measure} DESC NULLS LAST,
                                  hashint8extended(place, {2 * seed}) LIMIT {largest})
        TABLE largest UNION ALL
        (SELECT * FROM {subject.whole} w
         WHERE NOT EXISTS (SELECT FROM largest WHERE place = w.place)
         ORDER BY hashint8extended(place, {2 * seed + 1}) LIMIT {rows - largest});
        CREATE TABLE observed AS SELECT {', '.join(own_columns(session, subject))} FROM kept""")
    for link in subject.links:
        mark_neighbour(session, subject, link)


def mark_neighbour(session: Session, subject: Subject, link: Link) -> None:
    counted = f"SELECT {link.own_key} AS key, count(*) FROM {{}} GROUP BY 1"
    marked = f"marked_{link.table}"
    session.execute(f"""
        CREATE TABLE {marked} AS
        SELECT n.*, truth.count IS NOT DISTINCT FROM seen.count AS has_all_links
        FROM {link.table} n
        LEFT JOIN ({counted.format(subject.whole)}) truth ON truth.key = n.{link.key}
        LEFT JOIN ({counted.format('kept')}) seen ON seen.key = n.{link.key}""")
    ends = [("observed", link.own_key), (marked, link.key)]
    (child, reference), (parent, key) = ends if link.is_parent else reversed(ends)
    session.execute(f"ALTER TABLE {parent} ADD UNIQUE ({key}); ALTER TABLE {child}"
                    f" ADD FOREIGN KEY ({reference}) REFERENCES {parent} ({key}) NOT VALID")


def model_answers(session: Session, subject: Subject, filters: Sequence[str], total: int) -> Floats:
    complete = {f"marked_{link.table}": "has_all_links" for link in subject.links}
    answers = []
    for aggregate in AGGREGATES:
        with session.rolled_back():
            session.create_model("observed", "completion", None, aggregate=aggregate,
                                 measure=subject.measure, total_rows=total, complete=complete)
            answers.append(session.floats(
                "SELECT estimate FROM unnest(%s::text[]) f,"
                " unlearn.estimate('observed', %s, %s, f, 'observed_completion')",
                list(filters), aggregate, None if aggregate == "count" else subject.measure)[0])
    return np.array(answers)


@cache
def cell_errors(subject: Subject, keep_rate: float, bias: float) -> Floats:
    """Mean absolute errors, [aggregates][model, observed rows, those scaled to the true size]."""
    filters, truth = prepare(subject)
    total = int(truth[0, 0])
    rows = round(keep_rate * total)
    scale = np.array([[total / rows], [total / rows], [1]])
    errors = []
    with Session() as session:
        for seed in range(subject.runs):
            with session.rolled_back():
                hide_rows(session, subject, rows, bias, seed)
                observed = exact_answers(session, subject, filters, "kept")
                answers = [model_answers(session, subject, filters, total), observed,
                           observed * scale]
            errors.append([np.abs(answer - truth).mean(axis=1) for answer in answers])
    mean: Floats = np.mean(errors, axis=0).T
    return mean


def run(session: Session, data: Data) -> Results:
    for subject in SUBJECTS:
        cells = [cell_errors(subject, rate, 0.8) for rate in KEEP_RATES if rate <= 0.4]
        for i, aggregate in enumerate(AGGREGATES):
            model, observed, scaled = np.array(cells)[:, i].T
            yield Row(f"{subject.name}, {aggregate.upper()}",
                      " / ".join(f"{ratio:.2f}" for ratio in model / observed),
                      "" if aggregate == "avg" else
                      "scaled up: " + " / ".join(f"{ratio:.2f}" for ratio in scaled / observed),
                      f"all ≤ {MOST_RATIO}", bool((model <= MOST_RATIO * observed).all()))
    yield ("Mean absolute error as a share of that of querying the observed rows, at bias 0.8 and"
           " keep rates of 5 / 10 / 20 / 40%. The baseline multiplies their COUNT or SUM by the"
           " true size over the observed one.")


def grid_rows(subject: Subject) -> Iterator[list[str]]:
    for bias in BIASES:
        cells = [cell_errors(subject, rate, bias) for rate in KEEP_RATES]
        for i, aggregate in enumerate(AGGREGATES):
            yield [subject.name, f"{bias:g}", aggregate.upper(),
                   *(f"{cell[i, 0]:.3g} / {cell[i, 1]:.3g}" if cell[i, 1] >= 1e6
                     else f"{number(cell[i, 0])} / {number(cell[i, 1])}" for cell in cells)]


def run_grid(session: Session, data: Data) -> Results:
    yield "Mean absolute error of the model / of querying the observed rows, by keep rate."
    yield table(("Table", "Bias", "Aggregate", *(f"{rate:.0%}" for rate in KEEP_RATES)),
                (row for subject in SUBJECTS for row in grid_rows(subject)))
    unbiased = [(subject.name, cell_errors(subject, 0.2, 0.0)[-1]) for subject in SUBJECTS]
    yield ("The same for AVG with no bias, at a keep rate of 20%: "
           + "; ".join(f"{name} {number(errors[0])} / {number(errors[1])}"
                       for name, errors in unbiased) + ".")


TABLES = ("airbnb_la_hosts", "airbnb_la_neighbourhoods", "airbnb_la_listings", "flights",
          "flights_planes")
SECTION = Section("completion", "Tables that are missing rows", TABLES, run)
GRID = Section("completion_grid", "Missing rows at every keep rate and bias", TABLES, run_grid,
               by_default=False)
