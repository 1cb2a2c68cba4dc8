"""The errors of a set of estimates."""

import numpy as np

from .report import number, percent
from .server import Floats


class Errors:
    """Estimates are rounded and raised to 1.  Queries whose truth is 0 have no relative error."""

    def __init__(self, estimates: Floats, truths: Floats) -> None:
        estimates = np.maximum(np.round(estimates[truths > 0]), 1)
        truths = truths[truths > 0]
        relative = np.abs(estimates - truths) / truths
        self.mean = float(np.mean(relative))
        self.median = float(np.median(relative))
        self.q99 = float(np.percentile(np.maximum(estimates / truths, truths / estimates), 99))

    def __str__(self) -> str:
        return f"{percent(self.median)} / {number(self.q99)}"
