"""Queries whose tables form a tree, and the true counts of their parts."""

import csv
import random
import re
from dataclasses import dataclass
from itertools import combinations

from psycopg.rows import dict_row

from .data import Data, row_hash
from .server import Session, literal

FLIGHT_QUERIES = 300
FLIGHT_TABLES = {"f": "flights", "p": "flights_planes", "a": "flights_airports",
                 "l": "flights_airlines"}
FLIGHT_KEYS = {"p": {"f": "tailnum", "p": "tailnum"}, "a": {"f": "dest", "a": "faa"},
               "l": {"f": "carrier", "l": "carrier"}}
FLIGHT_COLUMNS = {
    "f": ("month", "day", "sched_dep_time", "dep_delay", "arr_delay", "origin", "air_time",
          "distance"),
    "p": ("year", "type", "manufacturer", "model", "engines", "seats", "engine"),
    "a": ("lat", "lon", "alt", "tz", "dst", "tzone"),
    "l": ("name",),
}

Key = dict[str, str]  # the equal columns, by alias


@dataclass(frozen=True)
class JoinQuery:
    tables: dict[str, str]  # by alias, in the order of FROM
    keys: list[Key]
    filters: dict[str, list[str]]
    from_where: str

    def sql(self, outputs: str = "*") -> str:
        return f"SELECT {outputs} FROM {self.from_where}"

    def weights(self, aliases: set[str], alias: str, via: Key | None) -> str:
        """Sums up each table's partners by key first, so that no joined row is ever formed."""
        sources = [f"{self.tables[alias]} {alias}"]
        factors = ["1"]
        for key in self.keys:
            for other in sorted(aliases & set(key) - {alias}):
                if key is not via and alias in key:
                    sources.append(f"({self.weights(aliases, other, key)}) {other}"
                                   f" ON {other}.k = {alias}.{key[alias]}")
                    factors.append(f"{other}.w")
        return (f"SELECT sum({' * '.join(factors)})::bigint w,"
                f" {f'{alias}.{via[alias]}' if via else '0'} k FROM {' JOIN '.join(sources)}"
                f" WHERE {' AND '.join(self.filters.get(alias) or ['true'])} GROUP BY 2")

    def count(self, session: Session, aliases: set[str]) -> int:
        return sum(session.column(self.weights(aliases, min(aliases), None)))

    def parts(self) -> list[set[str]]:
        """Every connected set of its tables."""
        return [set(part) for size in range(1, len(self.tables) + 1)
                for part in combinations(self.tables, size)
                if sum(max(len(set(part) & set(key)) - 1, 0) for key in self.keys) == size - 1]


def parse_query(from_where: str) -> JoinQuery:
    sources, conditions = from_where.split(" WHERE ")
    query = JoinQuery({alias: table for table, alias in re.findall(r"(\w+) as (\w+)", sources)},
                      [], {}, from_where)
    for condition in conditions.split(" AND "):
        sides = re.findall(r"([a-z]+)\.(\w+)", condition.lower())
        known = [key for key in query.keys if set(sides) & set(key.items())]
        if len(sides) == 1:
            query.filters.setdefault(sides[0][0], []).append(condition)
        elif known:
            known[0].update(sides)
        else:
            query.keys.append(dict(sides))
    return query


def stats_workload(data: Data) -> list[dict[str, str]]:
    with data.path("../workloads/stats_joins.csv").open(newline="") as file:
        return list(csv.DictReader(file))


def flight_join(aliases: list[str]) -> str:
    return (", ".join(f"{FLIGHT_TABLES[alias]} as {alias}" for alias in aliases) + " WHERE "
            + " AND ".join(" = ".join(map(".".join, FLIGHT_KEYS[alias].items()))
                           for alias in aliases[1:]))


def flight_queries(session: Session) -> list[JoinQuery]:
    """Flights and one to three other tables, with up to two clauses each around a joined row."""
    generator = random.Random(1)
    rows = session.connection.cursor(row_factory=dict_row).execute(f"""
        WITH flights AS (SELECT *, {row_hash(7)} AS position FROM flights
                         ORDER BY position LIMIT {2 * FLIGHT_QUERIES})
        SELECT {', '.join(f'to_jsonb({alias}) {alias}' for alias in FLIGHT_TABLES)}
        FROM {flight_join(list(FLIGHT_TABLES))}
        ORDER BY position LIMIT {FLIGHT_QUERIES}""").fetchall()
    queries = []
    for row in rows:
        aliases = ["f", *generator.sample(list(FLIGHT_KEYS), generator.randint(1, 3))]
        clauses = [flight_join(aliases)]
        filters: dict[str, list[str]] = {alias: [] for alias in aliases}
        for alias in aliases:
            columns = [name for name in FLIGHT_COLUMNS[alias] if row[alias][name] is not None]
            for name in generator.sample(columns, min(generator.randint(0, 2), len(columns))):
                value = row[alias][name]
                operator = "=" if isinstance(value, str) else generator.choice(["<=", ">="])
                filters[alias].append(f"{alias}.{name} {operator} {literal(value)}")
            clauses += filters[alias]
        queries.append(JoinQuery({alias: FLIGHT_TABLES[alias] for alias in aliases},
                                 [FLIGHT_KEYS[alias] for alias in aliases[1:]], filters,
                                 " AND ".join(clauses)))
    return queries
