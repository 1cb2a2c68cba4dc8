"""Rows in NumPy, for exact answers to thousands of filters that SQL would take minutes over."""

import re
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from .data import Workload
from .server import Floats, Session

LITERAL = r"'(?:[^']|'')*'|[-+.\deE]+"
CLAUSE = re.compile(
    rf"(\w+) (?:BETWEEN ({LITERAL}) AND ({LITERAL})|(=|<=|>=) ({LITERAL})|IS NULL)(?: AND |$)")


@dataclass(frozen=True)
class Clause:
    """Bounds are inclusive, and are SQL literals.  With neither, the clause is IS NULL."""

    column: str
    low: str | None
    high: str | None


def parse_filter(text: str) -> list[Clause]:
    clauses = []
    position = 0
    while position < len(text):
        match = CLAUSE.match(text, position)
        if match is None:
            raise ValueError(f"a workload's filter is outside the documented form: {text}")
        column, low, high, operator, bound = match.groups()
        if operator:
            low, high = None if operator == "<=" else bound, None if operator == ">=" else bound
        clauses.append(Clause(column, low, high))
        position = match.end()
    return clauses


class Column:
    """Codes are ranks among the sorted values, from 1; NULL is 0."""

    def __init__(self, cells: list[Any]) -> None:
        cells = [cell if cell is None or isinstance(cell, int | float) else str(cell)
                 for cell in cells]
        values = sorted({cell for cell in cells if cell is not None})
        ranks = {value: rank for rank, value in enumerate([None, *values])}
        self.values = np.array(values)
        self.codes: NDArray[np.int32] = np.array([ranks[cell] for cell in cells], dtype=np.int32)

    def passing(self, clause: Clause) -> NDArray[np.bool_]:
        def parse(bound: str) -> Any:
            return bound[1:-1].replace("''", "'") if bound[0] == "'" else float(bound)

        if clause.low is None and clause.high is None:
            return self.codes < 1
        below = np.searchsorted(self.values, parse(clause.low), "left") if clause.low else 0
        last = (np.searchsorted(self.values, parse(clause.high), "right") if clause.high
                else len(self.values))
        return (self.codes > int(below)) & (self.codes <= int(last))


class Frame:
    def __init__(self, session: Session, query: str) -> None:
        cursor = session.connection.execute(query)
        rows = cursor.fetchall()
        self.rows = len(rows)
        self.columns = {field.name: Column([row[index] for row in rows])
                        for index, field in enumerate(cursor.description or ())}

    def answers(self, workload: Workload) -> tuple[Floats, Floats]:
        """Each query's count and sum."""
        measures = {name: np.append(0.0, self.columns[name].values)[self.columns[name].codes]
                    for name in set(workload.measures)}
        counts, sums = [], []
        for text, measure in zip(workload.filters, workload.measures):
            passing = np.ones(self.rows, dtype=np.bool_)
            for clause in parse_filter(text):
                passing &= self.columns[clause.column].passing(clause)
            counts.append(np.count_nonzero(passing))
            sums.append(measures[measure][passing].sum())
        return np.array(counts, dtype=np.float64), np.array(sums)

    def taken_from(self, workload: Workload) -> Workload:
        """The workload with the true answers that it has once these rows are deleted."""
        counts, sums = self.answers(workload)
        if (counts > workload.counts).any():
            raise ValueError("the workload's true counts do not belong to this table")
        return Workload(workload.filters, workload.measures, workload.counts - counts,
                        workload.sums - sums)
