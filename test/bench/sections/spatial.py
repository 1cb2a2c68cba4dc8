"""Private counts of taxi pickups, beside three other private histograms."""

import math
import struct
from collections.abc import Iterable, Sequence
from dataclasses import dataclass

import numpy as np
from numpy.random import Generator
from psycopg.types.json import Jsonb

from .. import private_baselines as baselines
from ..data import Data
from ..report import Results, Row, Section, duration, number, percent, size
from ..server import Floats, Session

EPSILONS = (0.05, 0.2, 0.8)
CITY = (-74.08, 40.63, -73.84, 40.81)  # 20 km a side, as in Zeighami et al.
REGION = (-74.8, 40.0, -72.0, 42.2)
ROUNDING = 1e-4  # of the table's coordinates
QUERIES = 10_000
SMALL = (0.002, 0.008)  # sides of queries, as shares of the bounds'
LARGE = (0.02, 0.3)
SMALL_IN_REGION = (SMALL[0] / 12, SMALL[1] / 12)
UNIT_SQUARE = (0, 0, 1, 1)
GENERATED_ROWS = 300_000
GRID_SIDES = [round(31 * 1.25 ** step) for step in range(21)]
LEAST_GAIN = 0.25
MOST_SECONDS = 300
MODEL = "private"


@dataclass(frozen=True)
class Trial:
    """Points and rectangles are scaled so that the bounds are the unit square."""

    table: str
    bounds: Sequence[float]
    points: Floats
    rectangles: Floats
    truth: Floats

    @classmethod
    def of(cls, session: Session, table: str, bounds: Sequence[float], sides: tuple[float, float],
           count: int = QUERIES) -> "Trial":
        points = (read_points(session, table) - bounds[:2]) / np.subtract(bounds[2:], bounds[:2])
        points = points[((points >= 0) & (points <= 1)).all(1)]
        random = np.random.default_rng(1)
        centres = points[random.integers(len(points), size=count)]
        reach = random.uniform(*sides, (count, 1)) / 2
        rectangles = np.hstack([centres - reach, centres + reach])
        return cls(table, bounds, points, rectangles, baselines.exact_counts(points, rectangles))

    def extents(self) -> Floats:
        return np.tile(np.subtract(self.bounds[2:], self.bounds[:2]), 2)

    def corners(self) -> Floats:
        corners: Floats = self.rectangles * self.extents() + np.tile(self.bounds[:2], 2)
        return corners

    def least_error(self, candidates: Iterable[Floats]) -> float:
        floor = np.maximum(self.truth, 0.001 * len(self.points))
        return min(float(np.mean(abs(np.maximum(answers, 0) - self.truth) / floor))
                   for answers in candidates)

    def model_error(self, session: Session) -> float:
        return self.least_error(session.floats(
            "SELECT unlearn.private_count(%s, a, b, c, d)"
            " FROM unnest(%s::float8[], %s::float8[], %s::float8[], %s::float8[]) q(a, b, c, d)",
            MODEL, *self.corners().T.tolist()))

    def grid_error(self, epsilon: float, random: Generator) -> float:
        return self.least_error(
            baselines.uniform_grid(self.points, self.rectangles, epsilon, side, random)
            for side in GRID_SIDES)

    def rounded_grid_error(self, epsilon: float, random: Generator) -> float:
        """Cells hold whole steps of the rounding, and rectangles end between two steps."""
        steps = np.rint(self.extents() / ROUNDING)
        points = np.rint(self.points * steps[:2]) + 0.5
        rectangles = np.ceil(self.rectangles * steps)
        sides = {width: math.ceil((steps.max() + 1) / width) for width in range(1, 10)}
        return self.least_error(
            baselines.uniform_grid(points / (side * width), rectangles / (side * width), epsilon,
                                   side, random) for width, side in sides.items())


def read_points(session: Session, table: str) -> Floats:
    packed = session.value(
        f"SELECT string_agg(float8send(lon) || float8send(lat), '') FROM {table}")
    return np.frombuffer(packed, ">f8").reshape(-1, 2).astype(float)


def collect(session: Session, table: str, bounds: Sequence[float], **options: object) -> float:
    """Returns the seconds that the worker took."""
    session.execute("SELECT unlearn.drop_model(%s, true)", MODEL)
    return session.execute(
        "SELECT unlearn.create_model(%s::text::regclass, 'spatial', '{lon,lat}', %s, %s)", table,
        Jsonb({"bounds": list(bounds), "budget": 1000} | options), MODEL,
    ) + session.execute(f"CALL unlearn.wait('{MODEL}')")


def beside(measure: str, error: float, name: str, other: float, gain: float | None = None) -> Row:
    change = f"{abs(1 - error / other):.0%} {'below' if error <= other else 'above'}"
    target = "" if gain is None else f"≥ {gain:.0%} below" if gain > 0 else "no worse"
    return Row(measure, f"{percent(error)}, {change}", f"{name} {percent(other)}", target,
               None if gain is None else error <= (1 - gain) * other)


def stored_noise(session: Session) -> tuple[float, Floats]:
    """The epsilon and the counts of the model's collection: see collect_release."""
    content = iter(session.value(
        "SELECT collection FROM unlearn.visible_collections() WHERE name = %s", MODEL))

    def varints() -> Iterable[int]:
        value = shift = 0
        for byte in content:
            value, shift = value | (byte & 127) << shift, shift + 7
            if byte < 128:
                yield value
                value = shift = 0

    numbers = iter(varints())
    _, rate = next(numbers), next(numbers)
    for _ in range(struct.calcsize("12d")):
        next(content)
    return rate / 2**32, np.array([value >> 1 ^ -(value & 1) for value in numbers], float)


def measure_noise(session: Session) -> Row:
    session.copy_table("no_points", "SELECT lon, lat FROM points LIMIT 0")
    collect(session, "no_points", (0, 0, 1, 1), epsilon=0.2, cell_width=0.001, epochs=0.01)
    epsilon, noise = stored_noise(session)
    values = np.arange(-40, 41)
    expected = len(noise) * math.tanh(epsilon / 2) * np.exp(-epsilon * abs(values))
    expected[[0, -1]] /= 1 - math.exp(-epsilon)
    seen = np.bincount((np.clip(noise, -40, 40) + 40).astype(int), minlength=len(values))
    statistic = float(((seen - expected) ** 2 / expected).sum())
    return Row(f"χ² of {len(noise):,} stored draws against the discrete Laplace distribution",
               number(statistic), "80 expected", "≤ 124.8 (p ≥ 0.001)", statistic <= 124.8)


def run(session: Session, data: Data) -> Results:
    random = np.random.default_rng(2)
    trial = Trial.of(session, "points", CITY, SMALL)
    points, rectangles = trial.points, trial.rectangles
    for epsilon in EPSILONS:
        seconds = collect(session, "points", CITY, epsilon=epsilon)
        error = trial.model_error(session)
        adaptive = trial.least_error(
            baselines.adaptive_grid(points, rectangles, epsilon, share, rows, random)
            for share, rows in ((0.5, 5), (0.1, 5), (0.1, 2.5)))
        tree = trial.least_error(baselines.privtree(points, rectangles, epsilon, share, random)
                                 for share in (0.5, 0.7))
        measure = f"Error at ε = {epsilon}"
        yield beside(measure, error, "uniform grid", trial.grid_error(epsilon, random), LEAST_GAIN)
        yield beside("", error, "adaptive grid", adaptive, 0)
        yield beside("", error, "PrivTree", tree, 0)
        yield beside("", error, "uniform grid told the rounding",
                     trial.rounded_grid_error(epsilon, random))
        yield Row("Collecting and training; size",
                  f"{duration(seconds)}; {size(session.model_field(MODEL, 'size_bytes'))}", "",
                  "≤ 5 min", seconds <= MOST_SECONDS)
    yield measure_noise(session)
    session.execute("SELECT unlearn.drop_model(%s)", MODEL)
    rows = session.value("SELECT count(*) FROM points")
    yield (f"The bounds are a square of 20 km, the paper's size. It holds {len(points):,} of the"
           f" {rows:,} pickups; `spatial_variants` has bounds around them all. Error is the mean"
           f" of |answer − truth| / max(truth, 0.1% of the rows) over {QUERIES:,} squares of 40 to"
           " 160 m, centred on pickups. Each baseline has its best parameters for those very"
           " queries; `spatial` has its defaults.")


def generate_clusters(session: Session, table: str, clusters: int, spread: str) -> None:
    """Normal clusters of very unequal sizes.  `spread` is SQL for a cluster's deviation."""
    normal = "spread * sqrt(-2 * ln(1 - random())) * cos(2 * pi() * random())"
    session.copy_table(table, f"""
        WITH clusters AS MATERIALIZED (
            SELECT 0.1 + 0.8 * random() AS x, 0.1 + 0.8 * random() AS y, {spread} AS spread,
                   1.0 / n / sum(1.0 / n) OVER () AS share FROM generate_series(1, {clusters}) n)
        SELECT x + {normal} AS lon, y + {normal} AS lat
        FROM clusters, generate_series(1, (share * {GENERATED_ROWS})::int)""")


def run_variants(session: Session, data: Data) -> Results:
    random = np.random.default_rng(2)
    session.execute("SELECT setseed(0.1)")
    session.copy_table("unrounded", f"SELECT lon + (random() - 0.5) * {ROUNDING} AS lon,"
                       f" lat + (random() - 0.5) * {ROUNDING} AS lat FROM points")
    session.copy_table("early", "SELECT lon, lat FROM points WHERE picked_up_at < '2014-04-08'")
    session.copy_table("late", "SELECT lon, lat FROM points WHERE picked_up_at >= '2014-04-08'")
    session.copy_table("few", "SELECT lon, lat FROM points WHERE random() < 0.05")
    generate_clusters(session, "broad", 30, "exp(-2.5 - 3 * random())")
    generate_clusters(session, "tight", 2000, "exp(-5 - 2 * random())")
    small, large = (Trial.of(session, "early", CITY, sides, count).corners().tolist()
                    for sides, count in ((SMALL, 50_000), (LARGE, 100)))
    for measure, table, bounds, sides, epsilon, workload in (
            ("Coordinates not rounded", "unrounded", CITY, SMALL, 0.2, None),
            ("Bounds of 240 km, and squares to scale", "points", REGION, SMALL, 0.05, None),
            ("Bounds of 240 km, and squares of 40 to 160 m", "points", REGION, SMALL_IN_REGION,
             0.05, None),
            ("30 generated broad clusters", "broad", UNIT_SQUARE, SMALL, 0.05, None),
            ("2,000 generated tight clusters", "tight", UNIT_SQUARE, SMALL, 0.2, None),
            ("A twentieth of the rows", "few", CITY, SMALL, 0.8, None),
            ("The last 23 days", "late", CITY, SMALL, 0.05, None),
            ("With 50,000 queries of the first 7 as `workload`", "late", CITY, SMALL, 0.05, small),
            ("Squares of 0.4 to 6 km", "late", CITY, LARGE, 0.05, None),
            ("With 100 such as `workload`", "late", CITY, LARGE, 0.05, large)):
        trial = Trial.of(session, table, bounds, sides, 1000 if sides == LARGE else QUERIES)
        collect(session, table, bounds, epsilon=epsilon, workload=workload)
        yield beside(f"{measure}, ε = {epsilon}", trial.model_error(session), "uniform grid",
                     trial.grid_error(epsilon, random))
    session.execute("DROP TABLE unrounded, early, late, few, broad, tight")
    session.execute("SELECT unlearn.drop_model(%s, true)", MODEL)
    yield ("Each figure is of one draw of the noise, and the grid's is the best of"
           f" {len(GRID_SIDES)} widths and draws. Where a few cells hold most rows, as in the"
           " widest bounds, figures move most between runs.")


SECTION = Section("spatial", "Private counts of pickups", ("points",), run)
VARIANTS = Section("spatial_variants", "Private counts in other settings", ("points",),
                   run_variants, by_default=False)
