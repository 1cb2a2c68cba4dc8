"""A connection to the benchmark's cluster, with the calls that sections share."""

import os
import statistics
import time
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import numpy as np
import psycopg
from numpy.typing import NDArray
from psycopg.types.json import Jsonb

Floats = NDArray[np.float64]

DATABASE = "bench"

# Options under which the worker leaves committed changes pending.
NO_AUTOMATIC_UPDATES = {"batch_rows": 10**9, "max_delay": "1 day"}


def literal(value: object) -> str:
    return "'" + str(value).replace("'", "''") + "'"


class Session:
    def __init__(self, database: str = DATABASE) -> None:
        self.connection = psycopg.connect(dbname=database, autocommit=True, prepare_threshold=None)
        self.pid = self.connection.info.backend_pid

    @classmethod
    def on_new_database(cls, database: str = DATABASE) -> "Session":
        with cls(os.environ["PGDATABASE"]) as session:
            session.execute(f"DROP DATABASE IF EXISTS {database} (FORCE)")
            session.execute(f"CREATE DATABASE {database}")
        session = cls(database)
        session.execute(Path(__file__).with_name("setup.sql").read_text())
        return session

    def __enter__(self) -> "Session":
        return self

    def __exit__(self, *_: object) -> None:
        self.connection.close()

    def execute(self, statement: str, *parameters: object) -> float:
        """Returns the seconds that it took, as the client sees them."""
        started = time.perf_counter()
        self.connection.execute(statement, parameters or None)
        return time.perf_counter() - started

    def rows(self, query: str, *parameters: object) -> list[tuple[Any, ...]]:
        return self.connection.execute(query, parameters or None).fetchall()

    def column(self, query: str, *parameters: object) -> list[Any]:
        return [row[0] for row in self.rows(query, *parameters)]

    def value(self, query: str, *parameters: object) -> Any:
        return self.rows(query, *parameters)[0][0]

    def floats(self, query: str, *parameters: object) -> Floats:
        """[columns][rows], with 0 for NULL."""
        return np.array([[value or 0 for value in row] for row in self.rows(query, *parameters)],
                        dtype=np.float64).T

    @contextmanager
    def rolled_back(self) -> Iterator[None]:
        with self.connection.transaction(force_rollback=True):
            yield

    def mean_seconds(self, statements: Sequence[str], rounds: int = 3) -> float:
        """Timed inside the server, parsing and planning included; the median round counts."""
        return statistics.median(
            float(self.value("SELECT mean_seconds(%s)", list(statements))) for _ in range(rounds))

    def plans(self, table: str, filters: Sequence[str]) -> Floats:
        """The planner's row estimate for each filter, and the seconds that planning took."""
        return self.floats("SELECT * FROM explain_each(%s)",
                           [f"SELECT * FROM {table} WHERE {text}" for text in filters])

    def load_library(self) -> None:
        """Until it is loaded, by this or by any use of a model, planning is stock PostgreSQL's."""
        self.execute("LOAD 'unlearn'")

    def copy_table(self, name: str, query: str) -> None:
        self.execute(f"DROP TABLE IF EXISTS {name}; CREATE TABLE {name} AS {query}")
        self.execute(f"VACUUM ANALYZE {name}")

    def generate_events(self, name: str, events: int, tenants: int) -> None:
        self.execute("SELECT setseed(0.1)")
        self.copy_table(name, Path(__file__).with_name("events.sql").read_text()
                        .format(events=events, tenants=tenants))

    def create_model(self, table: str, kind: str, columns: Sequence[str] | None,
                     **options: object) -> float:
        """Trains the model `<table>_<kind>` in this session, and returns the seconds taken."""
        return self.execute(
            "SELECT unlearn.create_model(%s::text::regclass, %s, %s, %s, background => false)",
            table, kind, columns and list(columns), Jsonb(options))

    def alter_model(self, model: str, **options: object) -> None:
        self.execute("SELECT unlearn.alter_model(%s, %s)", model, Jsonb(options))

    def refresh(self, model: str, method: str | None = None) -> float:
        return self.execute("SELECT unlearn.refresh(%s, %s)", model, method)

    def model_field(self, model: str, field: str) -> Any:
        return self.value(f"SELECT {field} FROM unlearn.models WHERE name = %s", model)

    def last_method(self, model: str) -> str:
        return str(self.value("SELECT method FROM unlearn.history WHERE model = %s"
                              " ORDER BY finished_at DESC, version DESC", model))

    def counts(self, table: str, filters: Sequence[str]) -> Floats:
        counts: Floats = self.floats(
            "SELECT approx_count(%s::text::regclass, f) FROM unnest(%s::text[]) f",
            table, list(filters))[0]
        return counts

    def estimates(self, table: str, filters: Sequence[str], measures: Sequence[str] | None = None,
                  confidence: float = 0.95, aggregate: str = "sum") -> Floats:
        """Estimates, lows and highs: of the aggregate if there are measures, or else of counts."""
        return self.floats(
            """SELECT estimate, low, high
               FROM unnest(%s::text[], %s::text[]) WITH ORDINALITY q(f, m, position)
               LEFT JOIN unlearn.estimate(%s::text::regclass, %s, m, f, confidence => %s) ON true
               ORDER BY position""",
            list(filters), list(measures or []), table, aggregate if measures else "count",
            confidence)
