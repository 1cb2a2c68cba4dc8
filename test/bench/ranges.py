"""Random range queries over a table's numbers, with their true answers and a sample's."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass

import numpy as np

from .server import Floats, Session

SAMPLE_SHARE = 0.05

# NULL counts as 0 on both sides, so queries that match no row are scored too.
AGGREGATES: dict[str, Callable[[Floats], float]] = {
    "count": len,
    "sum": lambda values: float(values.sum()),
    "avg": lambda values: float(values.mean()) if len(values) else 0,
    "stddev": lambda values: float(values.std(ddof=1)) if len(values) > 1 else 0,
    "median": lambda values: float(np.median(values)) if len(values) else 0,
}

Box = dict[str, tuple[float, float]]


def normalised_error(estimates: Floats, truths: Floats) -> float:
    return float(np.abs(estimates - truths).mean() / np.abs(truths).mean())


@dataclass(frozen=True)
class Question:
    table: str
    aggregate: str
    measure: str | None
    columns: Sequence[str]

    def __str__(self) -> str:
        return f"`{self.table}`, {self.aggregate}({self.measure or '*'})"


class Numbers:
    """Some columns of a table, with NaN for NULL and times in seconds."""

    def __init__(self, session: Session, table: str, columns: Sequence[str]) -> None:
        self.times = set(session.column(
            "SELECT attname FROM pg_attribute WHERE attrelid = %s::text::regclass"
            " AND atttypid = 'timestamp'::regtype", table))
        numbers = [f"date_part('epoch', {name})" if name in self.times else name
                   for name in columns]
        arrays = ", ".join(f"string_agg(float8send(coalesce({number}::float8, 'NaN')), '')"
                           for number in numbers)
        row = session.rows(f"SELECT {arrays} FROM {table}")[0]
        self.columns = {name: np.frombuffer(cell, ">f8").astype(np.float64)
                        for name, cell in zip(columns, row)}
        self.rows = len(self.columns[columns[0]])

    def draw(self, count: int, most_columns: int, from_rows: bool) -> list[Box]:
        """Ends are those of random rows, or as in the paper uniform between the extremes."""
        random = np.random.default_rng([most_columns, from_rows])
        known = {name: values[~np.isnan(values)] for name, values in self.columns.items()}
        extremes = {name: (values.min(), values.max()) for name, values in known.items()}

        def ends(name: str) -> tuple[float, float]:
            pair = (random.choice(known[name], 2) if from_rows
                    else random.uniform(*extremes[name], 2))
            low, high = sorted(pair.round() if name in self.times else pair)
            return float(low), float(high)

        return [{str(name): ends(name) for name in random.choice(
                    list(known), random.integers(most_columns) + 1, replace=False)}
                for _ in range(count)]

    def text(self, box: Box) -> str:
        def literal(name: str, number: float) -> str:
            return f"'{np.datetime64(int(number), 's')}'" if name in self.times else repr(number)

        return " AND ".join(f"{name} BETWEEN {literal(name, low)} AND {literal(name, high)}"
                            for name, (low, high) in box.items())

    def answers(self, question: Question, boxes: Sequence[Box], sampled: bool = False) -> Floats:
        """A sample's answers come from a new sample every 100 queries."""
        random = np.random.default_rng(1)
        columns = self.columns
        answers = []
        for index, box in enumerate(boxes):
            if sampled and index % 100 == 0:
                chosen = random.choice(self.rows, round(SAMPLE_SHARE * self.rows), replace=False)
                columns = {name: values[chosen] for name, values in self.columns.items()}
            passing = np.logical_and.reduce([(columns[name] >= low) & (columns[name] <= high)
                                             for name, (low, high) in box.items()])
            if question.measure is None:
                answers.append(float(np.count_nonzero(passing)))
                continue
            values = columns[question.measure].compress(passing)
            answers.append(AGGREGATES[question.aggregate](values[~np.isnan(values)]))
        adds_up = question.aggregate in ("count", "sum")
        return np.array(answers, dtype=np.float64) / (SAMPLE_SHARE if sampled and adds_up else 1)

    def estimates(self, session: Session, question: Question, model: str,
                  boxes: Sequence[Box]) -> Floats:
        """Estimates, and the lows and highs of their 95% intervals."""
        return session.floats(
            """SELECT estimate, low, high FROM unnest(%s::text[]) WITH ORDINALITY q(f, position),
               unlearn.estimate(%s::text::regclass, %s, %s, f, %s) ORDER BY position""",
            [self.text(box) for box in boxes], question.table, question.aggregate,
            question.measure, model)
