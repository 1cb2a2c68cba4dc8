"""Whether the tree's intervals hold the truth, and whether its answers agree with each other."""

import random

import numpy as np

from ..data import TABLES, Data, Workload, modelled_columns, row_hash
from ..frame import Frame, parse_filter
from ..models import tree_of
from ..report import Results, Row, Section, percent, times
from ..server import Floats, Session, literal

AGGREGATES = ("count", "sum", "avg")
BAND_EDGES = (1e-4, 1e-3, 1e-2, 1e-1)
LEAST_QUERIES_IN_BAND = 30
ROUNDING = 1e-6


def within(values: Floats, low: Floats, high: Floats) -> Floats:
    slack = ROUNDING * np.maximum(np.abs(values), 1)
    return ((low - slack <= values) & (values <= high + slack)).astype(np.float64)


def coverage_by_band(covered: Floats, selectivities: Floats) -> list[float | None]:
    """A band with too few queries to judge is joined to the one before it, and shown as None."""
    bands = np.digitize(selectivities, BAND_EDGES)
    for band in range(len(BAND_EDGES), 0, -1):
        if np.count_nonzero(bands == band) < LEAST_QUERIES_IN_BAND:
            bands[bands == band] = band - 1
    return [float(np.mean(covered[bands == band])) if band in bands else None
            for band in range(len(BAND_EDGES) + 1)]


def answers(session: Session, source: str, workload: Workload, aggregate: str,
            confidence: float) -> Floats:
    """True counts, true answers, estimates, lows and highs.  No rows have no average."""
    measures = None if aggregate == "count" else workload.measures
    truths = {"count": workload.counts, "sum": workload.sums,
              "avg": workload.sums / np.maximum(workload.counts, 1)}[aggregate]
    found = session.estimates(source, workload.filters, measures, confidence, aggregate)
    return np.vstack((workload.counts, truths, found))[:, workload.counts >= (aggregate == "avg")]


def interval_row(session: Session, name: str, source: str, workload: Workload,
                 aggregate: str) -> Row:
    counts, truths, estimates, low, high = answers(session, source, workload, aggregate, 0.95)
    rows = session.value(f"SELECT count(*) FROM {source}")
    bands = coverage_by_band(within(truths, low, high), counts / rows)
    scale = np.maximum(truths, 1)
    width = float(np.median((high - low) / scale))
    error = float(np.median(np.abs(estimates - truths) / scale))
    shown = " ".join("–" if share is None else f"{100 * share:.1f}" for share in bands)
    return Row(f"{name}: {aggregate.upper()} coverage; median width",
               f"{shown}; {percent(width)}" + (f", {times(width / error)}" if error else ""),
               f"median error {percent(error)}", "≥ 93 each; ≤ 10×",
               all(share is None or share >= 0.93 for share in bands) and width <= 10 * error)


def measure_state(session: Session, name: str, table: str, workload: Workload) -> Results:
    misses = asked = 0
    for aggregate in AGGREGATES:
        yield interval_row(session, name, table, workload, aggregate)
        _, truths, _, low, high = answers(session, table, workload, aggregate, 1)
        misses += np.count_nonzero(within(truths, low, high) == 0)
        asked += len(truths)
    yield Row(f"{name}: certain bounds that miss", f"{misses} of {asked:,}", "", "0", misses == 0)


def run_coverage(session: Session, data: Data) -> Results:
    for table in TABLES:
        model = tree_of(table).model
        workload = data.workload(table)
        yield from measure_state(session, f"`{table}`", table, workload)

        # A skewed tenth: a uniform one would leave the distribution as it was.
        measure = workload.measures[0]
        with session.rolled_back():
            deleted = Frame(session, f"""
                DELETE FROM {table} WHERE {row_hash(2)} % 2 = 0 AND ctid = ANY (ARRAY(
                    SELECT ctid FROM {table} ORDER BY {measure}, {row_hash(3)}
                    LIMIT (SELECT count(*) / 5 FROM {table})))
                RETURNING {', '.join(modelled_columns(table))}""")
            session.refresh(model)
            yield from measure_state(session, f"`{table}` after `{session.last_method(model)}`",
                                     table, deleted.taken_from(workload))
        session.execute(f"VACUUM {table}")
    yield ("Coverage is in percent, for selectivities below 0.01%, 0.1%, 1% and 10%, and above."
           " A dash is a band too small to judge, counted with the band before it.")


def split_filters(workload: Workload) -> list[tuple[str, str, str]]:
    """Filters with a range of integers, each with the two filters that it splits into."""
    generator = random.Random(1)
    triples = []
    for text in workload.filters:
        for clause in parse_filter(text):
            low, high = clause.low or "", clause.high or ""
            if low.lstrip("-").isdigit() and high.lstrip("-").isdigit() and int(low) < int(high):
                cut = generator.randrange(int(low), int(high))
                triples.append((text, f"{text} AND {clause.column} <= {cut}",
                                f"{text} AND {clause.column} > {cut}"))
                break
    return triples


def measure_splits(session: Session, table: str, workload: Workload) -> Results:
    (whole, low, high), (left, _, _), (right, _, _) = (
        session.estimates(table, filters) for filters in zip(*split_filters(workload)))
    for name, rival in (("wider range counts less", np.maximum(whole, np.maximum(left, right))),
                        ("two halves do not add up", left + right)):
        slipped = np.abs(rival - whole) > 1  # rounding to whole rows accounts for one
        worst = float(np.max(slipped * np.abs(rival - whole) / np.maximum(whole, 1)))
        outside = np.count_nonzero(within(rival, low, high) == 0)
        yield Row(f"`{table}`: {name}",
                  f"{np.count_nonzero(slipped):,} of {len(whole):,}, by at most {worst:.1%};"
                  f" {outside} outside the interval", "", "0 outside", outside == 0)


def measure_dictionaries(session: Session, table: str) -> Results:
    binned = session.model_field(tree_of(table).model, "binned_columns") or ()
    ranges, counts, gaps = [], [], []
    for column in modelled_columns(table):
        if column not in binned:
            values = session.rows(f"SELECT {column}, count(*) FROM {table}"
                                  f" WHERE {column} IS NOT NULL GROUP BY 1 ORDER BY 1")
            below = 0
            for (value, rows), (following, _) in zip(values, values[1:]):
                below += rows
                ranges += [f"{column} = {literal(value)}", f"{column} <= {literal(value)}"]
                counts += [rows, below]
                gaps.append(f"{column} > {literal(value)} AND {column} < {literal(following)}")
    for name, filters, truths in (("one-column filters that are not exact", ranges, counts),
                                  ("empty ranges that do not count 0", gaps, [0] * len(gaps))):
        wrong = np.count_nonzero(session.counts(table, filters) != np.array(truths))
        yield Row(f"`{table}`: {name}", f"{wrong} of {len(filters):,}", "", "0", wrong == 0)


def run_consistency(session: Session, data: Data) -> Results:
    for table in TABLES:
        yield from measure_dictionaries(session, table)
        yield from measure_splits(session, table, data.workload(table, "dashboard"))


COVERAGE = Section("intervals", "The tree's intervals", TABLES, run_coverage)
CONSISTENCY = Section("consistency", "Whether answers agree", TABLES, run_consistency)
