"""The worker's share of a core on a trickle of writes, with default options."""

import time
from dataclasses import dataclass
from functools import cache, partial

from ..data import Data, modelled_columns, row_hash
from ..process import cpu_seconds
from ..report import Results, Row, Section, duration, percent
from ..server import Session

SECONDS = 130
WRITES_A_SECOND = 20
MODELS = {"tree": "us_flights_3m", "autoregressive": "census"}


@dataclass(frozen=True)
class Trickle:
    core_share: float
    automatic_updates: int
    first_update_seconds: float | None


class WorkerClock:
    """Adds up the CPU time of the database's workers, which come and go."""

    def __init__(self, session: Session) -> None:
        self.session = session
        self.seconds: dict[int, float] = {}

    def read(self) -> float:
        for pid in self.session.column(
                "SELECT pid FROM pg_stat_activity WHERE datname = current_database()"
                " AND backend_type NOT IN ('client backend', 'autovacuum worker')"):
            self.seconds[pid] = max(self.seconds.get(pid, 0), cpu_seconds(pid))
        return sum(self.seconds.values())


@cache
def trickle(kind: str, data: Data) -> Trickle:
    table = MODELS[kind]
    model = f"{table}_{kind}"
    with Session.on_new_database(f"trickle_{kind}") as session:
        data.load(session, table)
        session.create_model(table, kind, modelled_columns(table))
        rows = session.column(f"SELECT ctid FROM {table} ORDER BY {row_hash(6)}"
                              f" LIMIT {SECONDS * WRITES_A_SECOND}")
        trained = session.model_field(model, "version")
        clock = WorkerClock(session)
        first_update = None
        started = time.monotonic()
        for index, row in enumerate(rows):
            session.execute(f"DELETE FROM {table} WHERE ctid = '{row}'" if index % 2 else
                            f"INSERT INTO {table} SELECT * FROM {table} WHERE ctid = '{row}'")
            clock.read()
            if (first_update is None and index % WRITES_A_SECOND == 0
                    and session.model_field(model, "version") > trained):
                first_update = time.monotonic() - started
            time.sleep(max(0, started + (index + 1) / WRITES_A_SECOND - time.monotonic()))
        elapsed = time.monotonic() - started
        updates = session.model_field(model, "version") - trained

        # What is left is applied now, and is charged to the same stretch of time.
        session.alter_model(model, batch_rows=1)
        while session.model_field(model, "pending_deletes + pending_inserts") > 0:
            if session.model_field(model, "state") == "failed" or (
                    time.monotonic() - started > 3 * SECONDS):
                raise RuntimeError(f"the worker left {model} with changes pending")
            clock.read()
            time.sleep(1 / WRITES_A_SECOND)
        return Trickle(clock.read() / elapsed, updates, first_update)


def run(_: Session, data: Data) -> Results:
    for kind, table in MODELS.items():
        result = trickle(kind, data)
        yield Row(f"`{kind}` of `{table}`: share of a core",
                  f"{percent(result.core_share)}; updates: {result.automatic_updates + 1}", "",
                  "< 10%", result.core_share < 0.1)
    first = trickle("tree", data).first_update_seconds
    yield Row("`tree`: first automatic update", duration(first) if first else "none", "",
              "a minute, and 5 s to publish", first is not None and first <= 65)
    yield f"{WRITES_A_SECOND} one-row writes a second for {SECONDS} s; the last update is forced."


SECTION = Section("worker", "The worker on a trickle of writes", tuple(MODELS.values()), run,
                  vigils=[partial(trickle, kind) for kind in MODELS])
