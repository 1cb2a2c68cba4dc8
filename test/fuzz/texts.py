"""Random filters, expressions and options for the tables of seeds.sql: most valid, some hostile."""

from random import Random

NUMBERS = ["0", "1", "3", "7", "-1", "0.25", "9.5", "33", "50.0001", "101", "1e-320", "1e308",
           "2147483647", "-9223372036854775808", "'NaN'", "'Infinity'", "'-Infinity'", "NULL"]
TIMES = ["'2020-01-01'", "'2020-01-15'", "'2020-02-29 12:30'", "'2020-10-25 01:30+01'", "NULL",
         "'infinity'", "'-infinity'", "'4713-01-01 BC'", "now() - interval '7 days'",
         "date '2020-06-01'", "timestamp '2021-01-01'"]
WORDS = ["''", "'label 1'", "'label 3'", "'new'", "'t1'", "'t77'", "'t9999'", "'é'", "'%1'", "NULL",
         "'l_bel%'", "'^t[1-3]+$'", "'('", "'\\'", "$1"]
NUMBER_FORMS = ["round({})", "floor({})", "{}::int", "{}::numeric", "{}::float8", "{} / 3", "-{}",
                "{} + 1", "abs({})", "coalesce({}, 0)", "nullif({}, 1)", "{} % 2"]
TIME_FORMS = ["{}::date", "date_trunc('month', {})", "date_trunc('hour', {})", "{}::timestamp",
              "{} + interval '36 hours'", "({} AT TIME ZONE 'Asia/Kolkata')",
              "date_bin('15 days', {}, '2020-01-01')"]
WORD_FORMS = ["lower({})", "{} || 'x'", "left({}, 2)", '({} COLLATE "C")', "{}::char(3)",
              "{}::name", "{}::varchar(2)", "lpad({}, 9)", "replace({}, 'l', 'll')"]

# Each column's constants, and expressions of it that can be compared with them.
COLUMNS = {
    **{name: (NUMBERS, NUMBER_FORMS) for name in ("x", "y", "score", "shop", "odd")},
    **{name: (TIMES, TIME_FORMS) for name in ("day", "at")},
    **{name: (WORDS, WORD_FORMS) for name in ("label", "token")},
    "flag": (["true", "false", "NULL"], ["(NOT {})"]),
    "mood": (["'sad'", "'calm'", "'glad'", "NULL"], ["{}::text"]),
}
OPERATORS = ["=", "=", "<>", "<", "<=", ">", ">="]
TESTS = ["TRUE", "NOT TRUE", "FALSE", "NOT FALSE", "UNKNOWN", "NOT UNKNOWN"]
DEBRIS = ["(", ")", "'", '"', ";", "--", "/*", "$$", "$0", "$2", "$99999999999", "::", ",", "*",
          ".*", "[1]", "[:]", "\\", "\U0001F600", "ROW()", "ARRAY[]", "DEFAULT", "(SELECT 1)", "id",
          "ctid", "small", "small.x", "a.b.c.d.e", "count(*)", "sum(x) OVER ()", "GROUPING(x)",
          "random()", "generate_series(1, 9)", "CURRENT_DATE", "CURRENT_USER", "xmlelement(NAME a)",
          "::record", "::unknown", "::void", "::internal", "::anyelement", "::cstring", "::small",
          "::text[]", "::jsonb", "::point", "::regclass", ' COLLATE "POSIX"', " IS NULL", " AND ",
          " UNION SELECT 1", " FROM small", " INTO t", " AS a", " ORDER BY 1", "VARIADIC ", "n => ",
          "repeat('x', 1000000000)", "::char(10485760)", "factorial(30000)", "(x).y", "(x, y)"]
VALUES: list[object] = [
    None, True, 0, 1, 1, 2, 3, 8, 64, -1, 0.5, 0.01, 1e-9, 1e-300, 256, 2048, 4096, 100000, 1e6,
    2**31, 2**53, 1e308, "", "1", "NaN", "1 day", "-1 year", "16kB", "1e400MB", "x", "label",
    "(x + 1)", "count", "avg", "median", "public", "x > 3", [], {}, [[]], [None], [1], [1, 1, 1],
    [4096] * 16, [1] * 33, ["x", "x"], ["token", "at"], ["x < 9", "y = 1"], [0, 0, 1e-9, 1e-9],
    [-1e15, -1e15, 1e15, 1e15], [[0, 0, 5, 5], [1, 1, 2, 200]], {"shops": "region = 1"},
    {"small": "true"}, {"": None}]


def expression(random: Random, column: str) -> str:
    text = column
    while random.random() < 0.25:
        text = f"({random.choice(COLUMNS[column][1]).format(text)})"
    return text


def comparison(random: Random, columns: list[str]) -> str:
    column, other = random.choice(columns), random.choice(columns)
    left = expression(random, column)
    a, b, c = random.choices(COLUMNS[column][0], k=3)
    operator = random.choice(OPERATORS)
    negation = random.choice(["", "NOT "])
    return random.choice([
        f"{left} {operator} {a}",
        f"{a} {operator} {left}",
        f"{left} {negation}BETWEEN {random.choice(['', 'SYMMETRIC '])}{a} AND {b}",
        f"{left} {negation}IN ({a}, {b}, {c})",
        f"{left} {operator} {random.choice(['ANY', 'ALL'])} (ARRAY[{a}, {b}])",
        f"{left} IS {negation}NULL",
        f"{left} IS {negation}DISTINCT FROM {a}",
        f"{left}::text {random.choice(['LIKE', 'NOT ILIKE', '~'])} {random.choice(WORDS)}",
        f"({left}, {other}) {negation}IN (({a}, {random.choice(COLUMNS[other][0])}))",
    ])


def condition(random: Random, columns: list[str], depth: int = 3) -> str:
    style = random.random()
    if depth == 0 or style < 0.4:
        return comparison(random, columns)
    inner = f"({condition(random, columns, depth - 1)})"
    if style < 0.5:
        return f"NOT {inner}"
    if style < 0.6:
        return f"{inner} IS {random.choice(TESTS)}"
    return f"{inner} {random.choice(['AND', 'OR'])} {condition(random, columns, depth - 1)}"


def damage(random: Random, text: str) -> str:
    """Inserts, drops, repeats or nests some words."""
    words = text.split(" ")
    first = random.randrange(len(words))
    end = first + random.randrange(3)
    times = random.choice([2, 30, 3000])
    style = random.random()
    if style < 0.1:
        before, after = random.choice([("NOT (", ")"), ("(", ") IS NULL"), ("(", ") = true"),
                                       ("(", ") BETWEEN SYMMETRIC true AND false")])
        return before * times + text + after * times
    words[first:end] = (words[first:end] * times if style < 0.2
                        else random.choices(DEBRIS, k=random.randrange(3)))
    return " ".join(words)


def sometimes_damaged(random: Random, text: str) -> str:
    return damage(random, text) if random.random() < 0.2 else text
