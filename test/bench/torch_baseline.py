"""Both networks in eager PyTorch, in the shapes that Kurmanji et al. train."""

import time

import numpy as np
import torch
from numpy.typing import NDArray
from torch.nn import functional

WIDTH = 256
RESIDUAL_BLOCKS = 4
MDN_WIDTH = 128
MDN_COMPONENTS = 30
BATCH_SIZE = 128
LEARNING_RATE = 2e-3


class MaskedLinear:
    def __init__(self, mask: torch.Tensor) -> None:
        self.mask = mask.float()  # [outputs][inputs]
        self.linear = torch.nn.Linear(mask.shape[1], mask.shape[0])

    def __call__(self, inputs: torch.Tensor) -> torch.Tensor:
        return functional.linear(inputs, self.linear.weight * self.mask, self.linear.bias)


class ResMade:
    """Naru (Yang et al. 2019): binary inputs, one-hot outputs, direct connections, wildcards."""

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


class Mdn:
    """DBEst++ (Ma et al. 2021), without its dropout.  A row is a category and a number's rank."""

    def __init__(self, domains: list[int]) -> None:
        self.categories, self.numbers = domains
        self.layers = torch.nn.Sequential(
            torch.nn.Linear(self.categories, MDN_WIDTH), torch.nn.ReLU(),
            torch.nn.Linear(MDN_WIDTH, MDN_WIDTH), torch.nn.ReLU(),
            torch.nn.Linear(MDN_WIDTH, 3 * MDN_COMPONENTS))

    def parameters(self) -> list[torch.Tensor]:
        return list(self.layers.parameters())

    def loss(self, batch: torch.Tensor) -> torch.Tensor:
        inputs = functional.one_hot(batch[:, 0], self.categories).float()
        logits, means, log_deviations = self.layers(inputs).chunk(3, dim=1)
        scores = (batch[:, 1:] * (2 / self.numbers) - 1 - means) / log_deviations.exp()
        logs = logits.log_softmax(dim=1) - log_deviations - scores.square() / 2
        return -logs.logsumexp(dim=1).mean()


def train(columns: list[NDArray[np.int32]], epochs: int,
          kind: type[ResMade] | type[Mdn] = ResMade) -> tuple[float, int]:
    """Returns the seconds of the quickest epoch on one thread, and the number of parameters."""
    torch.set_num_threads(1)
    torch.manual_seed(1)
    rows = torch.tensor(np.stack([codes - codes.min() for codes in columns], axis=1)).long()
    network = kind((rows.max(dim=0).values + 1).tolist())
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
