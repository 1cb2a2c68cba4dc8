"""What a model costs the application's writes."""

import statistics

from ..data import Data, select_modelled
from ..process import PeakMemory, Pgbench, take_turns
from ..report import Results, Row, Section, size, slower
from ..server import NO_AUTOMATIC_UPDATES, Session

EVENTS = 300_000
EVENT_COLUMNS = ["tenant", "happened_at", "status", "amount"]
ROUNDS = 3
WRITE_ROUNDS = 9
WRITES = 2000

WRITE_SCRIPTS = {
    "INSERT": "INSERT INTO {} (tenant, happened_at, status, amount)"
              " VALUES ('00000000-0000-0000-0000-000000000001', now(), 'paid', :id)",
    "UPDATE": "UPDATE {} SET amount = amount + 1 WHERE id = :id",
    "DELETE": "DELETE FROM {} WHERE id = :id",
}


def make_victim(session: Session, name: str, query: str, modelled: bool) -> None:
    session.copy_table(name, query)
    if modelled:
        session.create_model(name, "tree", None, **NO_AUTOMATIC_UPDATES)


def measure_bulk_delete(session: Session, name: str, query: str) -> Row:
    """Every row goes, so that no time spent on filtering hides the cost of capture."""
    seconds: dict[bool, list[float]] = {False: [], True: []}
    for _ in range(ROUNDS):
        for modelled in seconds:
            make_victim(session, "victim", query, modelled)
            seconds[modelled].append(session.execute("DELETE FROM victim"))
    pending = session.model_field("victim_tree", "pending_deletes")
    session.execute("DROP TABLE victim")
    return slower(f"DELETE and commit on {name}, queueing {pending:,} rows",
                  statistics.median(seconds[True]), "no model", statistics.median(seconds[False]),
                  2)


def measure_buffer(session: Session) -> Row:
    """Many short statements, since PostgreSQL itself keeps 12 bytes a row until one ends."""
    make_victim(session, "victim", "TABLE written", True)
    peaks = []
    with Session() as writer, writer.rolled_back():
        rows = writer.column("SELECT ctid FROM victim")
        with PeakMemory(writer) as peak:
            for part in (rows[:EVENTS // 3], rows[EVENTS // 3:]):
                for start in range(0, len(part), 5000):
                    writer.execute("DELETE FROM victim WHERE ctid = ANY (%s::text[]::tid[])",
                                   part[start:start + 5000])
                peaks.append(peak.bytes)
    session.execute("DROP TABLE victim")
    return Row(f"Memory of one transaction that deletes {EVENTS:,} rows", size(peaks[1]),
               f"after a third of them {size(peaks[0])}", "at most 1 MB more",
               peaks[1] <= peaks[0] + 1e6)


def measure_one_row_writes(session: Session) -> Results:
    tables = ("plain", "modelled")
    for table in tables:
        session.copy_table(table, "TABLE written")
        session.execute(f"ALTER TABLE {table} ADD id serial PRIMARY KEY")
        session.execute(f"VACUUM ANALYZE {table}")
    session.create_model("modelled", "tree", EVENT_COLUMNS, **NO_AUTOMATIC_UPDATES)
    for name, statement in WRITE_SCRIPTS.items():
        runs = [Pgbench(["-f-"], f"\\set id random(1, {EVENTS})\n{statement.format(table)};")
                for table in tables]
        plain, modelled = take_turns(session, runs, WRITES, WRITE_ROUNDS)
        yield slower(f"One-row {name} from pgbench", modelled, "no model", plain, 1.3)
    session.execute("DROP TABLE plain, modelled")


def run(session: Session, data: Data) -> Results:
    session.generate_events("written", EVENTS, 1000)
    yield measure_bulk_delete(session, "generated events", "TABLE written")
    if data.has("flights"):
        if session.value("SELECT to_regclass('flights')") is None:
            data.load(session, "flights")
        yield measure_bulk_delete(session, "`flights`", select_modelled("flights"))
    yield measure_buffer(session)
    yield from measure_one_row_writes(session)


SECTION = Section("capture", "The cost to writes", (), run)
