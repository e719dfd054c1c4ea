"""Algorithm 1 in PyTorch, with the network, batches and steps of the mlp class."""

import numpy as np
import torch
from workloads import Workload


def train(workload: Workload, batch: int, steps: int, width: int = 64) -> None:
    x, y = (
        torch.tensor(cloud / np.sqrt(workload.epsilon), dtype=torch.float32)
        for cloud in (workload.source, workload.target)
    )
    nn = torch.nn
    network = nn.Sequential(
        nn.Linear(x.shape[1], width),
        nn.SiLU(),
        nn.Linear(width, width),
        nn.SiLU(),
        nn.Linear(width, 1),
    )
    optimiser = torch.optim.Adam(network.parameters(), lr=0.01, fused=True)

    def log_kernel(x: torch.Tensor, y: torch.Tensor) -> torch.Tensor:
        return x @ y.T - (x * x).sum(1, keepdim=True) / 2 - (y * y).sum(1) / 2

    whole = log_kernel(x, y) if batch >= len(x) else None
    for _ in range(steps):
        ends = y if whole is not None else y[torch.randperm(len(y))[:batch]]
        kernel = whole if whole is not None else log_kernel(x[torch.randperm(len(x))[:batch]], ends)
        log_g = network(ends).squeeze(1)
        # The softmax gives Sinkhorn's half step with only one exponential per pair.
        loss = torch.softmax(kernel - log_g, dim=1).mean(0).log().var()
        optimiser.zero_grad()
        torch.autograd.backward(loss)
        optimiser.step()
