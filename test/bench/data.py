"""The real tables and their workloads."""

import csv
import gzip
from dataclasses import dataclass
from functools import cache
from pathlib import Path

import numpy as np

from .server import Floats, Session

TABLES = ("census", "flights", "forest", "us_flights_3m")
WORKLOADS = ("paper", "dashboard")

# The workloads never use these, so models leave them out.
UNUSED_COLUMNS = {
    "census": ("fnlwgt",),
    "flights": ("year", "flight", "tailnum", "hour", "minute", "time_hour"),
}


@dataclass(frozen=True)
class Workload:
    filters: list[str]
    measures: list[str]
    counts: Floats
    sums: Floats


class Data:
    def __init__(self, folder: Path | None) -> None:
        self.folder = folder / "data" if folder and (folder / "data").is_dir() else folder

    def path(self, relative: str) -> Path:
        assert self.folder is not None
        return self.folder / relative

    def has(self, table: str) -> bool:
        files = [f"{table}.sql", f"{table}.csv.gz"]
        if table in TABLES:
            files += [f"../workloads/{table}_{kind}.csv" for kind in WORKLOADS]
        if table.startswith("stats_"):
            files.append("../workloads/stats_joins.csv")
        return self.folder is not None and all(self.path(name).is_file() for name in files)

    def load(self, session: Session, table: str) -> None:
        session.execute(self.path(f"{table}.sql").read_text())
        statement = f"COPY {table} FROM STDIN (FORMAT csv, HEADER)"
        with (gzip.open(self.path(f"{table}.csv.gz")) as file,
              session.connection.cursor().copy(statement) as copy):
            while chunk := file.read(1 << 16):
                copy.write(chunk)
        session.execute(f"VACUUM ANALYZE {table}")

    def workload(self, table: str, *kinds: str) -> Workload:
        """The queries of those kinds, or of all."""
        queries: list[dict[str, str]] = []
        for kind in kinds or WORKLOADS:
            with self.path(f"../workloads/{table}_{kind}.csv").open(newline="") as file:
                queries += csv.DictReader(file)
        return Workload([query["predicate"] for query in queries],
                        [query["measure"] for query in queries],
                        np.array([float(query["true_count"]) for query in queries]),
                        np.array([float(query["true_sum"] or 0) for query in queries]))


@cache
def modelled_columns(table: str) -> list[str]:
    with Session() as session:
        names = session.column(
            "SELECT attname FROM pg_attribute WHERE attrelid = %s::text::regclass AND attnum > 0"
            " ORDER BY attnum", table)
    return [name for name in names if name not in UNUSED_COLUMNS.get(table, ())]


def select_modelled(table: str) -> str:
    return f"SELECT {', '.join(modelled_columns(table))} FROM {table}"


def row_hash(seed: int) -> str:
    """SQL for a number that is random but repeats for a row."""
    return f"(hashtextextended(ctid::text, {seed}) & 2147483647)"
