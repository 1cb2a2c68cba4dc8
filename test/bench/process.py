"""What Linux knows of the server's processes, and pgbench."""

import os
import re
import statistics
import subprocess
import threading
import time
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

from .server import DATABASE, Session


def private_bytes(pid: int) -> int:
    match = re.search(r"RssAnon:\s*(\d+) kB", Path(f"/proc/{pid}/status").read_text())
    return int(match[1]) * 1024 if match else 0


def shared_bytes(pid: int) -> int:
    """The dynamic shared memory that a backend has mapped."""
    maps = Path(f"/proc/{pid}/maps").read_text()
    spans = re.findall(r"^(\w+)-(\w+) .*/PostgreSQL\.", maps, re.MULTILINE)
    return sum(int(end, 16) - int(start, 16) for start, end in spans)


def cpu_seconds(pid: int) -> float:
    """0 once the process has gone."""
    try:
        return time.clock_gettime(~pid << 3 | 2)  # the clock that clock_getcpuclockid would name
    except OSError:
        return 0


class PeakMemory:
    """The most that a backend's private memory grows by inside the `with` block."""

    def __init__(self, session: Session) -> None:
        self.pid = session.pid
        self.bytes = 0
        self.before = private_bytes(self.pid)
        self.done = threading.Event()
        self.watcher = threading.Thread(target=self.watch)

    def watch(self) -> None:
        while not self.done.wait(0.005):
            self.bytes = max(self.bytes, private_bytes(self.pid) - self.before)

    def __enter__(self) -> "PeakMemory":
        self.watcher.start()
        return self

    def __exit__(self, *_: object) -> None:
        self.done.set()
        self.watcher.join()


@contextmanager
def on_one_core(session: Session) -> Iterator[None]:
    """Pins new clients and backends: waking another core takes longer than a short query."""
    pid_file = session.value("SELECT pg_read_file('postmaster.pid')")
    pids = (0, int(pid_file.split()[0]))
    cores = os.sched_getaffinity(0)
    for pid in pids:
        os.sched_setaffinity(pid, {min(cores)})
    try:
        yield
    finally:
        for pid in pids:
            os.sched_setaffinity(pid, cores)


@dataclass(frozen=True)
class Pgbench:
    arguments: Sequence[str]
    script: str = ""
    preload: bool = False

    def output(self, *more: str) -> str:
        options = "-c session_preload_libraries=unlearn" if self.preload else ""
        done = subprocess.run(["pgbench", *self.arguments, *more, DATABASE], input=self.script,
                              env=os.environ | {"PGOPTIONS": options}, text=True,
                              capture_output=True)
        if done.returncode != 0:
            raise RuntimeError(done.stderr)
        return done.stdout

    def seconds(self, transactions: int) -> float:
        match = re.search(r"tps = ([\d.]+)", self.output("-n", f"-t{transactions}"))
        assert match is not None
        return 1 / float(match[1])


def take_turns(session: Session, runs: Sequence[Pgbench], transactions: int,
               rounds: int) -> list[float]:
    """Each run's median seconds a transaction.  Short turns cancel a machine's drift."""
    with on_one_core(session):
        turns = [[run.seconds(transactions) for run in runs] for _ in range(rounds)]
    return [statistics.median(seconds) for seconds in zip(*turns)]
