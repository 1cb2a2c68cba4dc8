"""How soon work stops when it is told to, and what an old snapshot makes the extension keep."""

import os
import random
import signal
import subprocess
import time
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from pathlib import Path

from psycopg.errors import QueryCanceled
from psycopg.types.json import Jsonb

from ..data import Data
from ..process import Pgbench, cpu_seconds
from ..report import Results, Row, Section, duration, size, times
from ..server import NO_AUTOMATIC_UPDATES, Session

ROWS = 1_000_000
QUEUE_ITEMS = 400_000
PROBE_PAUSE = 0.03
WRITES_A_SECOND = 500
WRITING_SECONDS = 30
PACES: dict[str, dict[str, str]] = {"default options": {}, "`max_delay` 2 s": {"max_delay": "2 s"}}

WORKER = "FROM pg_stat_activity WHERE backend_type = 'unlearn worker' AND state = 'active'"
COLUMNS = ["shop", "plan", "price", "x", "y", "sold_at"]
BRIEF: dict[str, object] = {"epochs": 0.1}


@dataclass(frozen=True)
class Subject:
    name: str
    kind: str
    options: dict[str, object]
    methods: tuple[str, ...] = ("finetune",)
    answer: str = ""
    columns: tuple[str, ...] = tuple(COLUMNS)
    source: str = "sales"

    def create(self, session: Session, background: bool) -> None:
        session.execute("SELECT unlearn.create_model(%s::text::regclass, %s, %s, %s, 'm', %s)",
                        self.source, self.kind, list(self.columns),
                        Jsonb(self.options | NO_AUTOMATIC_UPDATES), background)


SYNTHESIZE = "SELECT count(*) FROM unlearn.synthesize(NULL::sales, 100000, 'price < 50')"
GROUPS = "SELECT count(*) FROM unlearn.estimate('sales', 'avg', 'price', group_by => '{shop}')"
SUBJECTS = [
    Subject("tree", "tree", {}, ("subtract",), f"{GROUPS}; {SYNTHESIZE}"),
    Subject("tree of a view", "tree", {}, ("subtract",), columns=("region", "plan", "price"),
            source="regional"),
    Subject("autoregressive", "autoregressive", BRIEF, ("finetune", "scrub", "neggrad_plus"),
            GROUPS),
    Subject("autoregressive, SISA", "autoregressive", BRIEF | {"method": "sisa"}, ("sisa",)),
    Subject("mdn", "mdn", BRIEF | {"measure": "price"}, answer=GROUPS,
            columns=("shop", "plan", "price")),
    Subject("vae", "vae", BRIEF, answer=SYNTHESIZE),
    Subject("classifier", "classifier", BRIEF | {"target": "plan"}),
    Subject("sketch", "sketch", BRIEF | {"aggregate": "avg", "measure": "price"}, ("retrain",)),
    Subject("completion", "completion",
            {"aggregate": "avg", "measure": "price", "total_rows": 2 * ROWS,
             "complete": {"shops": "false"}}, ("retrain",)),
    Subject("spatial", "spatial", BRIEF | {"epsilon": 0.1, "budget": 1, "bounds": [0, 0, 1, 1]},
            (), columns=("x", "y")),
]


def make_tables(session: Session, rows: int) -> None:
    session.execute(f"""
        DROP TABLE IF EXISTS sales, shops CASCADE;
        SELECT setseed(0.1);
        CREATE TABLE shops AS SELECT n AS shop, n % 20 AS region FROM generate_series(0, 199) n;
        CREATE TABLE sales AS
        SELECT n AS id, floor(200 * random() ^ 2)::int AS shop, 'plan ' || n % 5 AS plan,
               round(1000 * random()::numeric ^ 3, 2) AS price, random() ^ 2 AS x, random() AS y,
               '2020-01-01'::timestamptz + n * interval '1 min' AS sold_at
        FROM generate_series(1, {rows}) n;
        ALTER TABLE shops ADD PRIMARY KEY (shop);
        ALTER TABLE sales ADD PRIMARY KEY (id), ADD FOREIGN KEY (shop) REFERENCES shops;
        CREATE VIEW regional AS SELECT region, plan, price FROM sales JOIN shops USING (shop)""")
    session.execute("VACUUM ANALYZE sales")


def until(condition: Callable[[], object]) -> float:
    started = time.perf_counter()
    while not condition():
        if time.perf_counter() - started > 120:
            raise RuntimeError("what was waited for never happened")
        time.sleep(0.002)
    return time.perf_counter() - started


def longest_deafness(session: Session, statement: str) -> float:
    """Runs the statement, and keeps asking its backend and the worker to log their memory.

    They do that exactly where they would notice a cancel, so one run tries every phase.
    """
    longest = 0.0
    with (Session() as prober, ThreadPoolExecutor(1) as pool,
          Path(os.environ["PGHOST"], "log").open("rb") as log):
        running = pool.submit(session.execute, statement)
        while not running.done():
            pid = prober.value(f"SELECT coalesce(min(pid), {session.pid}) {WORKER}")
            sign = f"logging memory contexts of PID {pid}".encode()
            log.seek(0, os.SEEK_END)
            prober.execute(f"SELECT pg_log_backend_memory_contexts({pid})")
            longest = max(longest, until(lambda: sign in log.read() or cpu_seconds(pid) == 0))
            time.sleep(PROBE_PAUSE)
        running.result()
    return longest


def time_to_cancel(session: Session, subject: Subject, moment: float) -> float:
    with ThreadPoolExecutor(1) as pool, session.rolled_back():
        running = pool.submit(subject.create, session, False)
        time.sleep(moment)
        os.kill(session.pid, signal.SIGINT)
        seconds = until(running.done)
        if not isinstance(running.exception(), QueryCanceled):
            raise RuntimeError(f"the training of {subject.name} was not cancelled")
        return seconds


def time_to_shut_down(subject: Subject, moment: float) -> float:
    """Until the server has gone.  It is started again, without the model."""
    folder = Path(os.environ["PGHOST"])
    pid_file = folder / "data" / "postmaster.pid"
    with Session() as session:
        session.execute("CHECKPOINT")
        subject.create(session, True)
        until(lambda: session.rows(f"SELECT pid {WORKER}"))
    time.sleep(moment)
    os.kill(int(pid_file.read_text().split()[0]), signal.SIGINT)
    seconds = until(lambda: not pid_file.exists())
    subprocess.run([str(Path(__file__).parents[2] / "cluster"), "as-server", "setsid", "-w",
                    "pg_ctl", "-s", "-w", "-D", "data", "-l", "log", "start"],
                   cwd=folder, stdin=subprocess.DEVNULL, check=True)
    with Session() as session:
        session.execute("SELECT unlearn.drop_model('m')")
    return seconds


def within_a_second(measure: str, seconds: dict[str, float]) -> Row:
    return Row(measure, "; ".join(f"{name} {duration(each)}" for name, each in seconds.items()),
               "", "< 1 s", max(seconds.values()) < 1)


def interrupt(subject: Subject, moments: random.Random) -> Row:
    with Session() as session:
        subject.create(session, True)
        started = time.perf_counter()
        deafness = [longest_deafness(session, "CALL unlearn.wait('m')")]
        training = time.perf_counter() - started
        for method in subject.methods:
            session.execute("DELETE FROM sales WHERE id IN"
                            f" (SELECT id FROM sales ORDER BY id LIMIT {ROWS // 100})")
            deafness.append(longest_deafness(session,
                                             f"CALL unlearn.wait('m', method => '{method}')"))
        if subject.answer:
            deafness.append(longest_deafness(session, subject.answer))
        session.execute("SELECT unlearn.drop_model('m')")
        seconds = {"longest pause": max(deafness)}
        if subject.methods:
            seconds["cancel"] = time_to_cancel(session, subject, moments.uniform(0, training / 3))
    seconds["shutdown"] = time_to_shut_down(subject, moments.uniform(0, training / 2))
    return within_a_second(f"`{subject.name}`", seconds)


def give_way_in_a_long_queue(session: Session) -> Row:
    def lock_is_held(relation: str, mode: str) -> object:
        return session.rows(f"SELECT FROM pg_locks WHERE relation = '{relation}'::regclass"
                            f" AND mode = '{mode}' AND pid IN (SELECT pid {WORKER})")

    session.create_model("sales", "tree", ["shop", "plan"], **NO_AUTOMATIC_UPDATES)

    # Each subtransaction writes an item of its own, as each small transaction would.
    session.execute(f"""DO $$ BEGIN FOR i IN 1..{QUEUE_ITEMS} LOOP
        BEGIN INSERT INTO sales (id) VALUES (-i); EXCEPTION WHEN division_by_zero THEN END;
        IF i % 1000 = 0 THEN COMMIT; END IF; END LOOP; END $$""")
    session.alter_model("sales_tree", batch_rows=1)
    until(lambda: lock_is_held("sales", "AccessShareLock"))
    with session.rolled_back():
        reading = session.execute("LOCK sales")
    until(lambda: lock_is_held("unlearn.queue", "RowExclusiveLock"))
    with session.rolled_back():
        removing = session.execute("SELECT unlearn.alter_model('sales_tree', '{}')")
    return within_a_second(f"A lock request, while the worker takes in {QUEUE_ITEMS:,} items",
                           {"reading": reading, "removing": removing})


def run_interruptions(session: Session, _: Data) -> Results:
    moments = random.Random(1)
    make_tables(session, ROWS)
    for subject in SUBJECTS:
        yield interrupt(subject, moments)
    with Session() as restarted:
        yield give_way_in_a_long_queue(restarted)
        restarted.execute("DROP TABLE sales, shops CASCADE")
    yield (f"On {ROWS:,} generated rows, with short trainings.  The longest pause is between two"
           " checks for interrupts, over a training, updates by the kind's methods, and its slowest"
           " answers.  The cancel and the fast shutdown each come at one random moment of a"
           " training.")


def stored_bytes(session: Session) -> int:
    return int(session.value(
        "SELECT sum(pg_total_relation_size(oid)) FROM pg_class"
        " WHERE relnamespace = 'unlearn'::regnamespace AND relkind IN ('r', 'm')"))


def write_steadily(session: Session) -> tuple[float, float, float]:
    """For each update, the growth of the extension's tables, of the user's, and of the WAL."""
    def sizes() -> Iterator[float]:
        yield stored_bytes(session)
        yield session.value("SELECT pg_total_relation_size('sales')")
        yield float(session.value("SELECT pg_current_wal_insert_lsn() - '0/0'"))

    session.execute("CHECKPOINT")
    before = list(sizes())
    updates = WRITES_A_SECOND * WRITING_SECONDS
    Pgbench(["-n", "-f-", "--random-seed=1", f"-R{WRITES_A_SECOND}", f"-t{updates}"],
            f"\\set id random(1, {ROWS // 10})\n"
            "UPDATE sales SET price = price + 1 WHERE id = :id;\n").output()
    stored, table, wal = ((end - start) / updates for start, end in zip(before, sizes()))
    return stored, table, wal


def run_growth(session: Session, _: Data) -> Results:
    def hold_snapshot(reader: Session) -> None:
        reader.execute("BEGIN ISOLATION LEVEL REPEATABLE READ; SELECT 1")

    make_tables(session, ROWS // 10)
    with Session() as reader:
        hold_snapshot(reader)
        _stored, table, plain_wal = write_steadily(session)
    for name, options in PACES.items():
        make_tables(session, ROWS // 10)
        session.create_model("sales", "tree", COLUMNS, **options)
        session.execute("VACUUM")
        answer = ["SELECT approx_count('sales', 'price < 50')"]
        at_first = session.mean_seconds(answer)
        with Session() as reader:
            hold_snapshot(reader)
            stored, _table, wal = write_steadily(session)
            versions = session.model_field("sales_tree", "version") - 1
            session.execute("CALL unlearn.wait()")
            first_answer = session.execute(answer[0])
            later_answers = session.mean_seconds(answer)
        yield Row(f"With {name} (new versions: {versions}): the extension's tables, per update",
                  f"{stored:,.0f} bytes", f"the table itself {table:,.0f} bytes")
        yield Row("WAL per update", f"{wal:,.0f} bytes, {times(wal / plain_wal)}",
                  f"no model {plain_wal:,.0f} bytes")
        yield Row("An answer at the end: the first, and later ones",
                  f"{duration(first_answer)}, {duration(later_answers)}",
                  f"at the start {duration(at_first)}")
    model = session.model_field("sales_tree", "size_bytes")
    bloated = stored_bytes(session)
    session.execute("VACUUM")
    yield Row("The extension's tables once the snapshot has gone and VACUUM has run",
              size(stored_bytes(session)), f"before {size(bloated)}")
    session.execute("DROP TABLE sales, shops CASCADE")
    yield (f"{WRITES_A_SECOND} one-row updates a second for {WRITING_SECONDS} s, of a table of"
           f" {ROWS // 10:,} rows whose tree takes {size(model)}.")


INTERRUPTIONS = Section("interruptions", "Cancel and fast shutdown", (), run_interruptions)
GROWTH = Section("growth", "Growth while an old snapshot is held", (), run_growth)
