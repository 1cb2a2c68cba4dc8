"""Generated tables of orders in three shapes, and seeded filters on them."""

import random
from dataclasses import dataclass

from .server import Session

SHOPS = 1000
PAGES = 5000

# Drawing a row of 100 columns costs far more than copying one, so larger tables repeat a block.
MOST_DRAWN_VALUES = 30_000_000

# `a`, `b` and `c` are uniform, and `taste` is a hidden class on which most columns depend.
COMMON = {
    "shop": f"(a * a * {SHOPS - 1})::int",
    "region": "'region ' || (a * a * 19)::int",
    "status": "(ARRAY['paid', 'sent', 'open', 'lost'])[1 + (b * b * (1 + taste % 3))::int]",
    "customer": "(50000 ^ c)::int",
    "made_at": "timestamptz '2024-01-01 UTC' + random() * interval '730 days'",
    "quantity": "CASE WHEN c < 0.97 THEN 1 + (b * c * 8 * taste)::int END",
    "price": "(exp(taste * 0.3 + 3 * b) * 100)::int * 0.01",
    "x": "(taste + a + b) / 13",
    "y": "(a + c * c) / 2",
}
TEXTS = {
    "email": "md5(a::text) || '@example.com'",
    "page": f"'https://example.com/catalogue/' || md5((b * b * {PAGES})::int::text)",
    "agent": "repeat(md5((c * c * 300)::int::text), 4)",
    "note": "CASE WHEN a < 0.7 THEN repeat(md5(c::text), 1 + (b * 20)::int) END",
}
NUMBERS = ("(taste * {k} % 7 + random() * 3)::int", "(b * {k} + random() * 30)::int",
           "(a * {k} + random())::real", "(random() * {k} * taste)::int")
SHAPES = {
    "narrow": COMMON,
    "wide": COMMON | {f"n{k}": NUMBERS[k % len(NUMBERS)].format(k=k)
                      for k in range(len(COMMON), 100)},
    "text": COMMON | TEXTS,
}


@dataclass(frozen=True)
class Orders:
    shape: str
    rows: int

    @property
    def name(self) -> str:
        return f"{self.shape}_{self.rows}"

    @property
    def columns(self) -> list[str]:
        return list(SHAPES[self.shape])

    @property
    def values(self) -> int:
        return self.rows * len(self.columns)

    def generate(self, session: Session) -> None:
        copies = 1
        while self.values > copies * MOST_DRAWN_VALUES:
            copies *= 10
        targets = ", ".join(f"{text} AS {name}" for name, text in SHAPES[self.shape].items())
        moved = ", ".join(f"{name} + copy * interval '1 second' AS {name}" if name == "made_at"
                          else name for name in self.columns)
        session.execute("SELECT setseed(0.3)")
        session.execute(f"""
            CREATE TEMP TABLE block AS SELECT {targets}
            FROM (SELECT generate_series(1, {self.rows // copies}), random() AS a, random() AS b,
                         random() AS c, (random() * 10)::int + 1 AS taste) draws;
            CREATE TABLE {self.name} AS TABLE block WITH NO DATA;
            CREATE TABLE {self.name}_shops AS
                SELECT id, id % 7 AS chain, id % 2 = 0 AS is_whole
                FROM generate_series(0, {SHOPS - 1}) id;
            ALTER TABLE {self.name}_shops ADD PRIMARY KEY (id)""")
        for copy in range(copies):
            session.execute(f"INSERT INTO {self.name} SELECT {moved}"
                            f" FROM block, (SELECT {copy} AS copy) copies")
        session.execute(f"DROP TABLE block; ALTER TABLE {self.name}"
                        f" ADD FOREIGN KEY (shop) REFERENCES {self.name}_shops NOT VALID")
        session.execute(f"VACUUM ANALYZE {self.name}, {self.name}_shops")

    def drop(self, session: Session) -> None:
        session.execute(f"DROP TABLE IF EXISTS {self.name}, {self.name}_shops, {self.name}_sample")

    def filters(self, columns: list[str] | None = None) -> list[str]:
        """Two or three clauses each, on some of the columns."""
        draw = random.Random(1)
        names = columns or self.columns
        return [" AND ".join(clause(draw, name) for name in
                             draw.sample(names, min(draw.randint(2, 3), len(names))))
                for _ in range(200)]


def clause(draw: random.Random, column: str) -> str:
    low, high = sorted((draw.random(), draw.random()))
    spans = {"shop": SHOPS, "customer": 2000, "quantity": 30, "price": 100, "x": 1, "y": 1}
    if column in ("region", "status"):
        values = {"region": f"region {int(low * 20)}", "status": draw.choice(("paid", "sent"))}
        return f"{column} = '{values[column]}'"
    if column == "made_at":
        return f"made_at >= '{2024 + int(low * 2)}-{1 + int(high * 12)}-01'"
    if column in TEXTS:
        return {"email": "email <> 'nobody@example.com'", "note": "note IS NOT NULL"}.get(
            column, f"{column} LIKE '%{int(low * 100):02}%'")
    if column in ("price", "x", "y"):
        return f"{column} BETWEEN {low * spans[column]:.3f} AND {high * spans[column]:.3f}"
    return f"{column} <= {int(high * spans.get(column, 40))}"


def long_lists(column: str, length: int) -> list[str]:
    draw = random.Random(2)
    return [f"status = 'paid' AND {column} IN"
            f" ({', '.join(map(str, draw.sample(range(5 * length), length)))})" for _ in range(5)]
