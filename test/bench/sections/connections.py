"""The memory that many connections, and many calls, take."""

from contextlib import ExitStack

from ..data import Data
from ..models import tree_of
from ..process import private_bytes, shared_bytes
from ..report import Results, Row, Section, duration, size
from ..server import Session
from .speed import LARGEST, first_call_seconds

CONNECTIONS = 100
CALLS = 1_000_000

# psycopg prepares a statement after five runs, and the server then keeps its plans.
WARMING_ROUNDS = 20


def run(session: Session, data: Data) -> Results:
    stored = tree_of(LARGEST).size_bytes
    filters = data.workload(LARGEST).filters
    ask = f"SELECT count(approx_count('{LARGEST}', f)) FROM unnest(%s::text[]) f"
    with ExitStack() as stack:
        others = [stack.enter_context(Session()) for _ in range(CONNECTIONS)]
        for other in others:
            other.execute(f"SELECT FROM unlearn.models, {LARGEST} LIMIT 1")
        before = sum(private_bytes(other.pid) for other in others)
        for other in others:
            other.execute(ask, filters[:200])
        each = (sum(private_bytes(other.pid) for other in others) - before) / CONNECTIONS
        yield Row(f"{CONNECTIONS} connections: memory of each one's own", size(each),
                  f"the stored model {size(stored)}", "no copy each", each < stored)
        yield Row("Shared between them, with indexes", size(shared_bytes(others[0].pid)))
        first = first_call_seconds(LARGEST, filters[:11])
        yield Row("First call while another connection holds the model", duration(first), "",
                  "≤ 10 ms", first <= 0.01)
    for _ in range(WARMING_ROUNDS):
        session.execute(ask, filters)
    before = private_bytes(session.pid)
    for _ in range(CALLS // len(filters)):
        session.execute(ask, filters)
    growth = private_bytes(session.pid) - before
    yield Row(f"Growth over {CALLS:,} calls", size(max(growth, 0)), "", "under a byte a call",
              growth < CALLS)


SECTION = Section("connections", "Many connections", (LARGEST,), run)
