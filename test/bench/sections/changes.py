"""What pending changes and their subtraction cost."""

import numpy as np

from ..data import Data, row_hash
from ..models import answer_seconds, train
from ..report import Results, Row, Section, faster, size, slower
from ..server import NO_AUTOMATIC_UPDATES, Session

TABLE = "us_flights_3m"
COPY = "changing"
PENDING_CHANGES = 10_000
BATCH_ROWS = (10, 100, 1000)
BATCHES = 5


def random_rows(session: Session, count: int) -> list[str]:
    return session.column(f"SELECT ctid FROM {COPY} ORDER BY {row_hash(4)} LIMIT {count}")


def delete(session: Session, rows: list[str]) -> None:
    session.execute(f"DELETE FROM {COPY} WHERE ctid = ANY (%s::text[]::tid[])", rows)


def refresh_batch(session: Session, model: str, rows: list[str]) -> tuple[float, float]:
    """Returns the seconds and WAL bytes of unlearning those rows."""
    delete(session, rows)
    start = session.value("SELECT pg_current_wal_insert_lsn()")
    seconds = session.refresh(model)
    return seconds, float(session.value("SELECT pg_current_wal_insert_lsn() - %s::pg_lsn", start))


def measure_pending(session: Session, model: str, filters: list[str]) -> Results:
    settled = answer_seconds(session, COPY, filters)
    for index, row in enumerate(random_rows(session, PENDING_CHANGES)):
        session.execute(f"DELETE FROM {COPY} WHERE ctid = '{row}'" if index % 2 else
                        f"INSERT INTO {COPY} SELECT * FROM {COPY} WHERE ctid = '{row}'")
    pending = session.model_field(model, "pending_deletes + pending_inserts")
    yield slower(f"One `approx_count` with {pending:,} separately committed changes pending",
                 answer_seconds(session, COPY, filters), "none pending", settled, 2)
    session.refresh(model)


def run(session: Session, data: Data) -> Results:
    session.copy_table(COPY, f"TABLE {TABLE}")
    training = train(COPY, "tree", None, **NO_AUTOMATIC_UPDATES)
    model = training.model
    yield from measure_pending(session, model, data.workload(TABLE).filters)

    victims = iter(random_rows(session, BATCHES * sum(BATCH_ROWS)))
    seconds, wal = {}, {}
    for rows in BATCH_ROWS:
        batches = [refresh_batch(session, model, [next(victims) for _ in range(rows)])
                   for _ in range(BATCHES)]
        seconds[rows], wal[rows] = np.median(batches, axis=0).tolist()
    yield Row(f"WAL of a batch of {' / '.join(f'{rows:,}' for rows in BATCH_ROWS)} deletes",
              " / ".join(size(wal[rows]) for rows in BATCH_ROWS),
              f"model {size(training.size_bytes)}", "10 rows: ≤ a tenth of the model",
              wal[10] <= training.size_bytes / 10)
    yield faster(f"Unlearning 1,000 rows by `{session.last_method(model)}`", seconds[1000],
                 "training", training.seconds, 50)

    session.execute(f"DELETE FROM {COPY} WHERE {row_hash(5)} % 10 = 0")
    tenth = session.refresh(model)
    yield faster(f"Unlearning a tenth of the rows by `{session.last_method(model)}`", tenth,
                 "training", training.seconds, 5)
    session.execute(f"DROP TABLE {COPY}")


SECTION = Section("changes", f"Changes to `{TABLE}`", (TABLE,), run)
