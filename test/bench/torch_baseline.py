"""Naru's ResMADE (Yang et al. 2019) in eager PyTorch, in the shape that Kurmanji et al. train."""

import time

import numpy as np
import torch
from numpy.typing import NDArray
from torch.nn import functional

WIDTH = 256
RESIDUAL_BLOCKS = 4
BATCH_SIZE = 128
LEARNING_RATE = 2e-3


class MaskedLinear:
    def __init__(self, mask: torch.Tensor) -> None:
        self.mask = mask.float()  # [outputs][inputs]
        self.linear = torch.nn.Linear(mask.shape[1], mask.shape[0])

    def __call__(self, inputs: torch.Tensor) -> torch.Tensor:
        return functional.linear(inputs, self.linear.weight * self.mask, self.linear.bias)


class ResMade:
    """Binary inputs, one-hot outputs, direct connections and wildcard skipping."""

    def __init__(self, domains: list[int]) -> None:
        self.domains = domains
        bits = [max(1, (domain - 1).bit_length()) for domain in domains]
        self.shifts = [torch.arange(count) for count in bits]
        self.wildcards = [torch.zeros(count, requires_grad=True) for count in bits]

        columns = torch.arange(len(domains))
        inputs = columns.repeat_interleave(torch.tensor(bits))
        outputs = columns.repeat_interleave(torch.tensor(domains))
        hidden = torch.arange(WIDTH) % (len(domains) - 1)
        self.first = MaskedLinear(hidden[:, None] >= inputs)
        self.middle = [MaskedLinear(hidden[:, None] >= hidden) for _ in range(2 * RESIDUAL_BLOCKS)]
        self.last = MaskedLinear(outputs[:, None] > hidden)
        self.direct = MaskedLinear(outputs[:, None] > inputs)

    def parameters(self) -> list[torch.Tensor]:
        layers = [self.first, *self.middle, self.last, self.direct]
        return self.wildcards + [each for layer in layers for each in layer.linear.parameters()]

    def loss(self, batch: torch.Tensor) -> torch.Tensor:
        count = len(self.domains)
        skipped = torch.rand(len(batch), count) < torch.randint(count, (count,)) / count
        inputs = torch.cat([
            torch.where(skipped[:, i, None], wildcard, ((batch[:, i, None] >> shifts) & 1).float())
            for i, (shifts, wildcard) in enumerate(zip(self.shifts, self.wildcards))], dim=1)
        hidden = self.first(inputs)
        for inner, outer in zip(self.middle[::2], self.middle[1::2]):
            hidden = hidden + outer(inner(hidden.relu()).relu())
        logits = self.last(hidden) + self.direct(inputs)
        return torch.stack([functional.cross_entropy(part, batch[:, i]) for i, part
                            in enumerate(logits.split(self.domains, dim=1))]).sum()


def train(columns: list[NDArray[np.int32]], epochs: int) -> tuple[float, int]:
    """Returns the seconds of the quickest epoch on one thread, and the number of parameters."""
    torch.set_num_threads(1)
    torch.manual_seed(1)
    rows = torch.tensor(np.stack([codes - codes.min() for codes in columns], axis=1)).long()
    network = ResMade((rows.max(dim=0).values + 1).tolist())
    optimizer = torch.optim.Adam(network.parameters(), LEARNING_RATE)
    seconds = []
    for _ in range(epochs):
        started = time.perf_counter()
        for batch in rows[torch.randperm(len(rows))].split(BATCH_SIZE):
            optimizer.zero_grad()
            network.loss(batch).backward()
            optimizer.step()
        seconds.append(time.perf_counter() - started)
    return min(seconds), sum(each.numel() for each in network.parameters())
