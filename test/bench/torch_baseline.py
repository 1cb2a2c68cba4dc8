"""The networks in eager PyTorch, in the shapes that Kurmanji et al. train."""

import time
from collections.abc import Callable
from typing import Protocol

import numpy as np
import torch
from numpy.typing import NDArray
from torch.nn import functional

WIDTH = 256
RESIDUAL_BLOCKS = 4
MDN_WIDTH = 128
MDN_COMPONENTS = 30
TVAE_WIDTH = 128
TVAE_MODES = 10
TVAE_BATCH_SIZE = 500
BATCH_SIZE = 128
LEARNING_RATE = 2e-3


class Network(Protocol):
    def parameters(self) -> list[torch.Tensor]: ...

    def loss(self, batch: torch.Tensor) -> torch.Tensor: ...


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


class Tvae:
    """TVAE (Xu et al. 2019).  A number's modes are even runs of its ranks, which cost the same."""

    def __init__(self, domains: list[int], is_number: list[bool]) -> None:
        self.numbers = [i for i, domain in enumerate(domains)
                        if is_number[i] and domain > 2 * TVAE_MODES]
        self.classes = [TVAE_MODES if i in self.numbers else domain
                        for i, domain in enumerate(domains)]
        self.runs = torch.tensor(domains) / torch.tensor(self.classes)
        self.firsts = torch.tensor([0, *self.classes[:-1]]).cumsum(0)
        self.width = sum(self.classes) + len(self.numbers)
        self.deviations = torch.full((len(self.numbers),), 0.1, requires_grad=True)
        self.encoder = self.stack(self.width, 2 * TVAE_WIDTH)
        self.decoder = self.stack(TVAE_WIDTH, self.width)

    @staticmethod
    def stack(inputs: int, outputs: int) -> torch.nn.Sequential:
        return torch.nn.Sequential(torch.nn.Linear(inputs, TVAE_WIDTH), torch.nn.ReLU(),
                                   torch.nn.Linear(TVAE_WIDTH, TVAE_WIDTH), torch.nn.ReLU(),
                                   torch.nn.Linear(TVAE_WIDTH, outputs))

    def parameters(self) -> list[torch.Tensor]:
        return [self.deviations, *self.encoder.parameters(), *self.decoder.parameters()]

    def loss(self, batch: torch.Tensor) -> torch.Tensor:
        places = batch / self.runs
        labels, offsets = places.long(), places[:, self.numbers].frac() - 0.5
        inputs = torch.zeros(len(batch), self.width).scatter_(1, labels + self.firsts, 1)
        inputs[:, -len(self.numbers):] = offsets
        means, log_variances = self.encoder(inputs).chunk(2, dim=1)
        points = means + (log_variances / 2).exp() * torch.randn_like(means)
        *logits, centres = self.decoder(points).split([*self.classes, len(self.numbers)], dim=1)
        deviations = self.deviations.clamp(0.01, 1)
        error = (((offsets - centres.tanh()) / deviations).square() / 2 + deviations.log()).sum()
        for i, part in enumerate(logits):
            error = error + functional.cross_entropy(part, labels[:, i], reduction="sum")
        divergence = (means.square() + log_variances.exp() - 1 - log_variances).sum() / 2
        return (2 * error + divergence) / len(batch)


def train(columns: list[NDArray[np.int32]], epochs: int,
          kind: Callable[[list[int]], Network] = ResMade,
          batch_size: int = BATCH_SIZE) -> tuple[float, int]:
    """Returns the CPU seconds of the quickest epoch on one thread, and the number of parameters."""
    torch.set_num_threads(1)
    torch.manual_seed(1)
    rows = torch.tensor(np.stack([codes - codes.min() for codes in columns], axis=1)).long()
    network = kind((rows.max(dim=0).values + 1).tolist())
    optimizer = torch.optim.Adam(network.parameters(), LEARNING_RATE)
    seconds = []
    for _ in range(epochs):
        started = time.process_time()
        for batch in rows[torch.randperm(len(rows))].split(batch_size):
            optimizer.zero_grad()
            network.loss(batch).backward()
            optimizer.step()
        seconds.append(time.process_time() - started)
    return min(seconds), sum(each.numel() for each in network.parameters())


def regression_rate(widths: list[int], examples: int, batch_size: int) -> float:
    """Examples a CPU second through dense ReLU layers, in the quickest of three epochs."""
    torch.set_num_threads(1)
    layers = [layer for inputs, outputs in zip(widths, widths[1:])
              for layer in (torch.nn.Linear(inputs, outputs), torch.nn.ReLU())]
    network = torch.nn.Sequential(*layers[:-1])
    optimizer = torch.optim.Adam(network.parameters(), LEARNING_RATE)
    rows = torch.rand(examples, widths[0] + 1)
    seconds = []
    for _ in range(3):
        started = time.process_time()
        for batch in rows[torch.randperm(examples)].split(batch_size):
            optimizer.zero_grad()
            functional.mse_loss(network(batch[:, 1:]), batch[:, :1]).backward()
            optimizer.step()
        seconds.append(time.process_time() - started)
    return examples / min(seconds)
