"""The classifier's default network in eager PyTorch."""

import numpy as np
import torch
from numpy.typing import NDArray
from torch.nn import functional

WIDTH = 64
BLOCKS = 2
KNOTS = 64


def encode(codes: NDArray[np.int32], is_number: bool) -> torch.Tensor:
    """One-hot, or piecewise-linear between even ranks."""
    ranks = torch.tensor(codes - codes.min()).long()
    if not is_number:
        return functional.one_hot(ranks).float()
    steps = min(int(ranks.max()), KNOTS - 1)
    return (ranks[:, None] * (steps / ranks.max()) - torch.arange(steps)).clamp(0, 1)


class ResNet:
    """Inputs are encoded once, before the clock starts, so a batch is only its rows' numbers."""

    def __init__(self, inputs: list[torch.Tensor], classes: NDArray[np.int32]) -> None:
        self.inputs = torch.cat(inputs, dim=1)
        self.classes = torch.tensor(classes - classes.min()).long()
        self.first = torch.nn.Linear(self.inputs.shape[1], WIDTH)
        self.middle = [torch.nn.Linear(WIDTH, WIDTH) for _ in range(2 * BLOCKS)]
        self.head = torch.nn.Linear(WIDTH, int(self.classes.max()) + 1)

    def parameters(self) -> list[torch.Tensor]:
        return [each for layer in (self.first, *self.middle, self.head)
                for each in layer.parameters()]

    def loss(self, batch: torch.Tensor) -> torch.Tensor:
        rows = batch[:, 0]
        trunk = self.first(self.inputs[rows])
        for inner, outer in zip(self.middle[::2], self.middle[1::2]):
            trunk = trunk + outer(inner(trunk).relu())
        return functional.cross_entropy(self.head(trunk.relu()), self.classes[rows])
