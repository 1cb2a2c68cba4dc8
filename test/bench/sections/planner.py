"""The planner's row estimates with the hook, and what the hook costs."""

import statistics
from functools import cache, partial

import numpy as np

from ..data import TABLES, WORKLOADS, Data, modelled_columns, select_modelled
from ..errors import Errors
from ..models import stock_errors, tree_of
from ..process import Pgbench, take_turns
from ..report import Results, Row, Section, slower, times
from ..server import NO_AUTOMATIC_UPDATES, Session

STATISTICS_COLUMNS = 8  # the most that PostgreSQL allows
LOOKUPS = 4000
LOOKUP_ROUNDS = 25


@cache
def extended_errors(table: str, data: Data) -> dict[str, Errors]:
    """With CREATE STATISTICS on the first eight columns and on the last eight."""
    copy = f"{table}_for_statistics"
    columns = modelled_columns(table)
    groups = {", ".join(columns[:STATISTICS_COLUMNS]), ", ".join(columns[-STATISTICS_COLUMNS:])}
    with Session() as session, session.rolled_back():
        session.execute(f"CREATE TABLE {copy} AS {select_modelled(table)}")
        for index, group in enumerate(sorted(groups)):
            session.execute(
                f"CREATE STATISTICS {copy}_{index} (mcv, dependencies) ON {group} FROM {copy}")
        session.execute(f"ANALYZE {copy}")
        workloads = {kind: data.workload(table, kind) for kind in WORKLOADS}
        return {kind: Errors(session.plans(copy, workload.filters)[0], workload.counts)
                for kind, workload in workloads.items()}


def run_estimates(session: Session, data: Data) -> Results:
    session.load_library()
    for table in TABLES:
        tree_of(table)
        for kind, extended in extended_errors(table, data).items():
            workload = data.workload(table, kind)
            hooked = Errors(session.plans(table, workload.filters)[0], workload.counts)
            stock = stock_errors(data, table, kind)
            ratio = min(stock.q99, extended.q99) / hooked.q99
            yield Row(f"`{table}`, `{kind}`", f"{hooked}, {times(ratio)} lower",
                      f"PostgreSQL {stock}; extended {extended}", "q-error ≥ 4× below both",
                      ratio >= 4)
    yield "Pairs are the median relative error and the 99th-percentile q-error."


def planning_seconds(session: Session, table: str, filters: list[str]) -> float:
    return statistics.median(float(np.mean(session.plans(table, filters)[1])) for _ in range(3))


def run_overhead(session: Session, data: Data) -> Results:
    session.load_library()
    for table in TABLES:
        tree_of(table)
        filters = data.workload(table).filters
        with Session() as unhooked:
            yield slower(f"`{table}`: planning a filtered scan",
                         planning_seconds(session, table, filters), "library not loaded",
                         planning_seconds(unhooked, table, filters), 4)

    Pgbench(["-i", "-q"]).output()
    runs = [Pgbench(["-S"], preload=preload) for preload in (False, True)]
    for name in ("no model", "a model of the table and its key"):
        stock, hooked = take_turns(session, runs, LOOKUPS, LOOKUP_ROUNDS)
        yield slower(f"`pgbench -S`, {name}", hooked, "library not loaded", stock, 1.03)
        if name == "no model":
            session.create_model("pgbench_accounts", "tree", ["aid", "bid", "abalance"],
                                 **NO_AUTOMATIC_UPDATES)


ESTIMATES = Section("estimates", "EXPLAIN's row estimates", TABLES, run_estimates,
                    chores=[partial(extended_errors, table) for table in TABLES])
OVERHEAD = Section("planning", "The cost of the planner hook", TABLES, run_overhead)
