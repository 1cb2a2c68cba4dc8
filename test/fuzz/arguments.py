"""Calls the SQL functions with random arguments, as an ordinary role, on the models of seeds.sql.

    arguments.py SECONDS SEED

A crash, a hang, an internal error, or certain bounds that miss the exact count are failures.  Each
case is rolled back, so the statements that a failure prints repeat it after seeds.sql.
"""

import json
import os
import signal
import sys
import time
from pathlib import Path
from random import Random
from typing import Any

import psycopg

import texts

HANG_SECONDS = 60
REPORT_SECONDS = 300
MOST_FAILURES = 20
FAULTS = ("XX", "53200")  # internal errors, and running out of memory
FRACTIONS = [0.5, 0.95, 0.95, 1, 1, 0, -1, 1e-300, 1 - 1e-16, "NaN", "Infinity", None]
AGGREGATES = ["count", "count", "sum", "avg", "stddev", "median", "max", None]


class Failure(Exception):
    pass


class Fuzzer:
    def __init__(self, seed: int) -> None:
        self.random = Random(seed)
        self.statements: list[str] = []
        self.executions = self.accepted = 0
        self.case_started = 0.0
        self.connect()
        self.kinds = self.cursor.execute("SELECT * FROM kinds ORDER BY kind").fetchall()
        self.models = self.cursor.execute(
            "SELECT name, source::text, columns, kind FROM unlearn.models ORDER BY 1").fetchall()

    def connect(self) -> None:
        """Waits for the server, which may be recovering from a crash."""
        for _ in range(HANG_SECONDS):
            try:
                connection = psycopg.connect(user="visitor", autocommit=True)
                break
            except psycopg.OperationalError:
                time.sleep(1)
        self.cursor: psycopg.ClientCursor[Any] = psycopg.ClientCursor(connection)
        self.backend = connection.info.backend_pid

    def run(self, template: str, *values: object) -> list[Any] | None:
        """The rows, or None after a proper refusal."""
        statement = self.cursor.mogrify(template, values or None)
        self.statements.append(statement)
        self.executions += 1
        try:
            self.cursor.execute(statement)
        except psycopg.Error as error:
            if error.sqlstate is None or error.sqlstate.startswith(FAULTS):
                raise Failure(f"{error.sqlstate or 'crash'}: {error}") from error
            return None
        self.accepted += 1
        return self.cursor.fetchall() if self.cursor.description else []

    def choose_model(self, kind: str | None = None) -> tuple[str, str, list[str]]:
        name, source, columns, _ = self.random.choice(
            [model for model in self.models if kind in (None, model[3])])
        return name, source, [column for column in columns if column in texts.COLUMNS]

    def filter(self, columns: list[str]) -> str:
        return texts.sometimes_damaged(self.random, texts.condition(self.random, columns))

    def column(self, columns: list[str]) -> str:
        text = texts.expression(self.random, self.random.choice(columns))
        return texts.sometimes_damaged(self.random, text)

    def check_bounds(self) -> None:
        name, source, columns = self.choose_model("tree")
        condition = texts.condition(self.random, columns).replace("$1", "'t5'")
        bounds = self.run("SELECT low, high FROM unlearn.estimate(%s, filter => %s, model => %s, "
                          "confidence => 1)", source, condition, name)
        exact = bounds and self.run(f"SELECT count(*) FROM {source} WHERE {condition}")
        if bounds and exact and not bounds[0][0] <= exact[0][0] <= bounds[0][1]:
            raise Failure(f"the certain bounds {bounds[0]} miss the count {exact[0][0]}")

    def answer(self) -> None:
        choice = self.random.choice
        name, source, columns = self.choose_model(choice([None, "tree"]))
        measure = self.column(columns)
        question = (self.filter(columns), choice([name, name, name, None, ""]),
                    choice([None, ["t1"], ["1"], [None, ""], [["a"], ["b"]]]))
        keys = [self.column(columns) for _ in range(choice([0, 0, 1, 1, 2, 4]))]
        calls: list[Any] = [
            ("SELECT approx_count(%s, %s, %s, %s)", source, *question),
            (f"SELECT approx_{choice(['sum', 'avg', 'count_distinct'])}(%s, %s, %s, %s, %s)",
             source, measure, *question),
            ("SELECT approx_percentile(%s, %s, %s, %s, %s, %s)",
             source, measure, choice(FRACTIONS), *question),
            *[("SELECT count(*) FROM unlearn.estimate(%s, %s, %s, %s, %s, %s, %s, %s)", source,
               choice(AGGREGATES), choice([measure, None]), *question, keys,
               choice(FRACTIONS))] * 3,
            (f"SELECT count(*) FROM unlearn.synthesize(NULL::{source}, %s, %s, %s, %s, 1)",
             choice([0, 3, 20, -1, None]), *question),
            ("SELECT unlearn.populate('copies', 3, %s, %s, %s, %s, 1)", source, *question),
            ("SELECT count(*) FROM unlearn.answer_as_shard(%s, %s, %s, %s, %s, %s, %s, %s, 'ISO')",
             source, self.random.choices(AGGREGATES, k=choice([0, 1, 2])), choice([measure, None]),
             *question[:2], choice([keys, None]), choice(FRACTIONS), choice(["UTC", "?", None])),
            ("SELECT unlearn.belief(%s, %s)", name, question[0]),
        ]
        self.run(*choice(calls))

    def score_row(self) -> None:
        choice = self.random.choice
        name = self.choose_model()[0]
        fields = ", ".join(f"{choice([column] * 5 + constants)} AS {column}"
                           for column, (constants, _) in texts.COLUMNS.items()).replace("%", "%%")
        function = choice(["predict", "predict_proba", "log_likelihood"])
        calls: list[Any] = [
            (f"SELECT unlearn.{function}(%s, r) FROM (SELECT {fields} FROM small LIMIT 3) r", name),
            (f"SELECT unlearn.{function}(%s, {choice(['1', 'ROW()', 'ROW(1, 2)'])})", name),
            ("SELECT unlearn.private_count(%s, %s, %s, %s, %s)", self.choose_model("spatial")[0],
             *self.random.choices([*FRACTIONS, 50, 1e308, -1e308, "-Infinity"], k=4)),
        ]
        self.run(*choice(calls))

    def plan(self) -> None:
        _, source, columns = self.choose_model("tree")
        source = self.random.choice([source, source, "small JOIN shops USING (shop)"])
        condition = texts.condition(self.random, columns)
        key = texts.expression(self.random, self.random.choice(columns))
        aggregate = self.random.choice(["count({})", "sum({})", "count(DISTINCT {})", "stddev({})"])
        query = (f"SELECT {key}, {aggregate.format(self.random.choice(columns))} "
                 f"FROM {source} WHERE {condition} GROUP BY 1")
        if self.random.random() < 0.5:
            self.run("SELECT count(*) FROM unlearn.explain(%s)", query)
        else:
            self.run("SET LOCAL unlearn.approximate = on")
            self.run(f"SELECT count(*) FROM ({query}) groups")

    def train(self) -> None:
        """Training may take long, but must then heed its timeout."""
        choice = self.random.choice
        kind, names, methods, columns, options = choice(self.kinds)
        changes = {choice(names): choice(texts.VALUES) for _ in range(choice([1, 1, 2]))}
        options = {**options, "method": choice(methods), **changes}
        if self.random.random() < 0.2:
            columns = [*self.random.sample(columns, 2), self.column(list(texts.COLUMNS))]
        name = self.choose_model(kind)[0]
        condition = self.filter(["x", "y", "shop"])
        self.run("SET LOCAL statement_timeout = 200")
        if self.random.random() < 0.3:
            self.run("SELECT unlearn.alter_model(%s, %s)", name, json.dumps(changes))
        elif self.run("SELECT unlearn.create_model('small', %s, %s, %s, %s, %s)", kind, columns,
                      json.dumps(options), name := "fresh", "epsilon" in names) is None:
            return
        if self.random.random() < 0.3:
            self.run("SELECT count(*) FROM unlearn.compare_methods(%s, %s, %s)",
                     name, condition, [choice(methods)])
        elif self.run("DELETE FROM small WHERE id <= %s", choice([1, 40, 399, 400])) is not None:
            self.run("SELECT unlearn.drift(%s), unlearn.refresh(%s)", name, name)
            self.run("SELECT approx_count('small', %s, %s)", condition, name)

    def try_case(self) -> bool:
        self.statements = []
        self.case_started = self.backend_usage()[1]
        signal.alarm(HANG_SECONDS)
        try:
            self.cursor.execute("BEGIN")
            self.random.choices(
                [self.check_bounds, self.answer, self.score_row, self.plan, self.train],
                [30, 40, 5, 15, 10])[0]()
            self.roll_back()
            return True
        except (Failure, psycopg.OperationalError) as failure:
            print(f"arguments: FAILED with {failure}\nTo repeat it after test/fuzz/seeds.sql:",
                  *(f"{statement};" for statement in self.statements), sep="\n", flush=True)
            self.cursor.connection.close()
            self.connect()
            return False
        finally:
            signal.alarm(0)

    def roll_back(self) -> None:
        try:
            self.cursor.execute("ROLLBACK")
        except psycopg.errors.QueryCanceled:
            self.cursor.execute("ROLLBACK")

    def backend_usage(self) -> tuple[bool, float]:
        """Whether it wants the CPU, and the seconds that it has had."""
        fields = Path(f"/proc/{self.backend}/stat").read_text().rsplit(")", 1)[1].split()
        return fields[0] == "R", (int(fields[11]) + int(fields[12])) / os.sysconf("SC_CLK_TCK")

    def judge_delay(self, *_: object) -> None:
        """On a busy machine, waiting for the CPU is no hang."""
        is_running, seconds = self.backend_usage()
        if not is_running or seconds - self.case_started > HANG_SECONDS / 2:
            raise Failure("a hang")
        signal.alarm(HANG_SECONDS)


def main() -> int:
    end = time.monotonic() + int(sys.argv[1])
    fuzzer = Fuzzer(int(sys.argv[2]))
    failures = 0
    signal.signal(signal.SIGALRM, fuzzer.judge_delay)
    while time.monotonic() < end and failures < MOST_FAILURES:
        report_at = min(end, time.monotonic() + REPORT_SECONDS)
        while time.monotonic() < report_at and failures < MOST_FAILURES:
            failures += not fuzzer.try_case()
        print(f"arguments: {fuzzer.executions} statements, {fuzzer.accepted} accepted, {failures} "
              f"failures, {fuzzer.backend_usage()[1]:.0f} s of the last backend's CPU", flush=True)
    return int(failures > 0)


if __name__ == "__main__":
    sys.exit(main())
