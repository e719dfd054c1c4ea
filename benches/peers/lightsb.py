"""LightSB (Korotin, Gushchin and Burnaev, ICLR 2024) in PyTorch, with its published settings."""

from dataclasses import dataclass

import numpy as np
import torch
from numpy.typing import NDArray

Array = NDArray[np.float64]
COMPONENTS, BATCH, STEPS = 50, 128, 10_000
LEARNING_RATES = {0.1: 0.001, 1.0: 0.003, 10.0: 0.06}


@dataclass
class Plan:
    """From x, part k has the log weight aₖ + (xᵀSₖx + 2rₖ·x)/2ε and the law N(rₖ + Sₖx, εSₖ)."""

    a: Array
    r: Array
    s: Array
    epsilon: float
    origins: tuple[Array | float, Array | float] = (0.0, 0.0)

    def parts(self, starts: Array) -> tuple[Array, Array]:
        """For each start, the weight and the mean of each component."""
        x = starts - self.origins[0]
        slopes = np.einsum("nj,kij->nki", x, self.s, optimize=True)
        logs = self.a + np.einsum("nki,ni->nk", slopes + 2 * self.r, x) / (2 * self.epsilon)
        weights = np.exp(logs - logs.max(1, keepdims=True))
        return weights / weights.sum(1, keepdims=True), self.origins[1] + self.r + slopes

    def moments(self, starts: Array) -> tuple[Array, Array]:
        weights, means = self.parts(starts)
        mean = np.einsum("nk,nki->ni", weights, means)
        offsets = (means - mean[:, None]) * np.sqrt(weights)[..., None]
        return mean, offsets.mT @ offsets + self.epsilon * np.tensordot(weights, self.s, 1)


def train(source: Array, target: Array, epsilon: float) -> Plan:
    torch.manual_seed(0)
    x, y = (torch.tensor(cloud, dtype=torch.float32) for cloud in (source, target))
    r = y[torch.randperm(len(y))[:COMPONENTS]].clone().requires_grad_()
    log_s = torch.zeros_like(r, requires_grad=True)
    # The weights are learned in units of ε, as the published model has them.
    raw = torch.full((COMPONENTS,), -epsilon * np.log(COMPONENTS), requires_grad=True)
    optimiser = torch.optim.Adam([r, log_s, raw], lr=LEARNING_RATES[epsilon], fused=True)
    for _ in range(STEPS):
        starts, ends = (cloud[torch.randint(len(cloud), (BATCH,))] for cloud in (x, y))
        s = log_s.exp()
        leaving = (raw + starts**2 @ s.T / 2 + starts @ r.T) / epsilon
        squares = ends**2 @ (1 / s).T - 2 * ends @ (r / s).T + (r * r / s).sum(1)
        arriving = (raw - squares / 2) / epsilon - log_s.sum(1) / 2
        loss = leaving.logsumexp(1).mean() - arriving.logsumexp(1).mean()
        optimiser.zero_grad()
        torch.autograd.backward(loss)
        optimiser.step()
    a, centres, variances = (it.detach().double().numpy() for it in (raw / epsilon, r, log_s.exp()))
    return Plan(a, centres, variances[:, None] * np.eye(x.shape[1]), epsilon)
