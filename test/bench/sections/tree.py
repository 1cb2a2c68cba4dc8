"""The tree's accuracy and size, beside a uniform sample and PostgreSQL's own estimates."""

from ..data import TABLES, WORKLOADS, Data, row_hash, select_modelled
from ..errors import Errors
from ..frame import Frame
from ..models import SAMPLE_ROWS, count_errors, stock_errors, tree_of
from ..report import Results, Row, Section, duration, percent, size
from ..server import Session

CENSUS_MEAN_ERROR = {"paper": 0.10, "dashboard": 0.015}
DASHBOARD_MEDIAN_AND_Q99 = {"flights": (0.01, 2), "forest": (0.01, 1.5),
                            "us_flights_3m": (0.001, 1.3)}


def against_sample(measure: str, tree: Errors, sample: Errors) -> Row:
    return Row(measure, str(tree), f"sample {sample}", "half the median / no worse",
               tree.median <= sample.median / 2 and tree.q99 <= sample.q99)


def measure_table(session: Session, data: Data, table: str) -> Results:
    training = tree_of(table)
    most_bytes = 300e3 if table == "census" else 4e6
    table_bytes = session.value(f"SELECT pg_relation_size('{table}')")
    yield Row(f"`{table}`: size, trained in {duration(training.seconds)}",
              size(training.size_bytes), f"table {size(table_bytes)}", f"≤ {size(most_bytes)}",
              training.size_bytes <= most_bytes)

    rows = session.value(f"SELECT count(*) FROM {table}")
    sample = Frame(session, f"{select_modelled(table)} ORDER BY {row_hash(1)}"
                            f" LIMIT {min(SAMPLE_ROWS, rows // 5)}")
    for kind in WORKLOADS:
        name = f"`{table}`, `{kind}`"
        workload = data.workload(table, kind)
        errors = count_errors(session, table, data, table, kind)
        stock = stock_errors(data, table, kind)
        if table == "census":
            most = CENSUS_MEAN_ERROR[kind]
            yield Row(f"{name}: mean error", percent(errors.mean),
                      f"PostgreSQL {percent(stock.mean)}", f"≤ {most:.1%}", errors.mean <= most)
        elif kind == "dashboard":
            median, q99 = DASHBOARD_MEDIAN_AND_Q99[table]
            yield Row(f"{name}: COUNT's errors", str(errors), f"PostgreSQL {stock}",
                      f"≤ {median:.1%} / {q99}", errors.median <= median and errors.q99 <= q99)

        sample_counts, sample_sums = (each * rows / sample.rows
                                      for each in sample.answers(workload))
        sums = session.floats(
            f"SELECT approx_sum('{table}', m, f) FROM unnest(%s::text[], %s::text[]) q(m, f)",
            workload.measures, workload.filters)[0]
        yield against_sample(f"{name}: COUNT", errors, Errors(sample_counts, workload.counts))
        yield against_sample(f"{name}: SUM", Errors(sums, workload.sums),
                             Errors(sample_sums, workload.sums))


def run(session: Session, data: Data) -> Results:
    for table in TABLES:
        yield from measure_table(session, data, table)
    yield "Pairs are the median relative error and the 99th-percentile q-error."


SECTION = Section("tree", "The tree's accuracy", TABLES, run)
