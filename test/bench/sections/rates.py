"""How fast networks learn generated rows, beside PyTorch and the peak of OpenBLAS."""

import importlib.util
import time
from collections.abc import Iterator
from functools import partial

import numpy as np

from ..data import Data
from ..frame import Frame
from ..orders import Orders
from ..report import Results, Section, number, percent, table, times
from ..server import Session
from .matrix import spent

TABLES = (Orders("narrow", 8000), Orders("wide", 1000))
EPOCHS = 2
MOST_TOKENS = 256
PEAK_SIZE = 1024

# A multiplication and an addition, once forward and twice backward.
FLOPS_PER_PARAMETER = 6


def peak_flops() -> float:
    square = np.ones((PEAK_SIZE, PEAK_SIZE), np.float32)
    seconds = []
    for _ in range(5):
        started = time.process_time()
        square @ square
        seconds.append(time.process_time() - started)
    return 2 * PEAK_SIZE**3 / min(seconds)


def epoch_seconds(session: Session, source: str, kind: str, columns: list[str],
                  options: dict[str, object]) -> float:
    """The difference between a long training and a short one."""
    seconds = []
    for epochs in (1, 1 + 4 * EPOCHS):
        with session.rolled_back():
            seconds.append(spent(session, partial(session.create_model, source, kind, columns,
                                                  epochs=epochs, **options)))
    return (seconds[1] - seconds[0]) / (4 * EPOCHS)


def rates(session: Session, orders: Orders, peak: float) -> Iterator[tuple[str, ...]]:
    from .. import torch_baseline as baseline, torch_resnet

    columns = Frame(session, f"SELECT {', '.join(orders.columns)} FROM {orders.name}").columns
    codes = {name: column.codes // (int(column.codes.max()) // MOST_TOKENS + 1)
             for name, column in columns.items()}
    is_number = [name not in ("region", "status") for name in columns]
    inputs = [torch_resnet.encode(codes[name], numeric)
              for name, numeric in zip(columns, is_number) if name != "status"]
    batch_size = {"batch_size": baseline.BATCH_SIZE}
    shapes: dict[str, tuple[tuple[float, int], list[str], dict[str, object]]] = {
        "autoregressive": (
            baseline.train(list(codes.values()), EPOCHS), orders.columns,
            {"hidden": [baseline.WIDTH] * (baseline.RESIDUAL_BLOCKS + 1), **batch_size}),
        "mdn": (
            baseline.train([codes["region"], codes["price"]], EPOCHS, baseline.Mdn),
            ["region", "price"],
            {"measure": "price", "hidden": [baseline.MDN_WIDTH] * 2,
             "components": baseline.MDN_COMPONENTS, **batch_size}),
        "vae": (
            baseline.train(list(codes.values()), EPOCHS,
                           partial(baseline.Tvae, is_number=is_number), baseline.TVAE_BATCH_SIZE),
            orders.columns,
            {"components": 1, "hidden": [baseline.TVAE_WIDTH] * 2, "latent": baseline.TVAE_WIDTH,
             "modes": baseline.TVAE_MODES, "batch_size": baseline.TVAE_BATCH_SIZE}),
        "classifier": (
            baseline.train([np.arange(orders.rows, dtype=np.int32)], EPOCHS,
                           lambda _: torch_resnet.ResNet(inputs, codes["status"])), orders.columns,
            {"target": "status", "hidden": [torch_resnet.WIDTH] * torch_resnet.BLOCKS,
             **batch_size}),
    }
    for kind, ((torch_seconds, parameters), modelled, options) in shapes.items():
        rate = orders.rows / epoch_seconds(session, orders.name, kind, modelled, options)
        yield (f"`{kind}`", str(len(modelled)), number(rate), number(orders.rows / torch_seconds),
               times(rate * torch_seconds / orders.rows),
               percent(rate * parameters * FLOPS_PER_PARAMETER / peak))


def run(session: Session, data: Data) -> Results:
    if importlib.util.find_spec("torch") is None:
        yield "Skipped: this Python lacks PyTorch; see PYTHON."
        return
    peak = peak_flops()
    rows: list[tuple[str, ...]] = []
    for orders in TABLES:
        orders.generate(session)
        rows += rates(session, orders, peak)
        orders.drop(session)
    yield table(("Kind", "Columns", "Rows a second", "PyTorch", "Ratio", "Of the peak"), rows)
    yield f"The peak of NumPy's OpenBLAS is {number(peak / 1e9)} GFLOP/s."


SECTION = Section("matrix_rates", "Networks' rates on generated rows", (), run, by_default=False)
