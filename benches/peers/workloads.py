"""The problems of the comparison, and the check that every solver must pass."""

from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

Array = NDArray[np.float64]
TOLERANCE = 1e-3


@dataclass
class Workload:
    name: str
    source: Array
    target: Array
    epsilon: float


def swiss_roll(count: int, rng: np.random.Generator) -> Array:
    t = rng.uniform(1.5 * np.pi, 4.5 * np.pi, count)
    return (np.c_[t * np.cos(t), t * np.sin(t)] + rng.normal(0, 0.5, (count, 2))) / 7.5


def s_curve(count: int, rng: np.random.Generator) -> Array:
    t = rng.uniform(-1.5 * np.pi, 1.5 * np.pi, count)
    return np.c_[np.sin(t), np.sign(t) * (np.cos(t) - 1)] + rng.normal(0, 0.05, (count, 2))


def roll_to_curve(count: int, epsilon: float) -> Workload:
    rng = np.random.default_rng(0)
    name = f"Swiss roll, {count:,}, ε = {epsilon}"
    return Workload(name, swiss_roll(count, rng), s_curve(count, rng), epsilon)


def atlas(count: int, seed: int = 0) -> tuple[Array, Array, Array]:
    """Two clouds of 40 types in 30 dimensions, whose shares and centres move; and the types."""
    rng, scales = np.random.default_rng(seed), 1 / np.sqrt(np.arange(1, 31))
    shares, centres = rng.dirichlet(np.full(40, 2.0)), rng.normal(0, 4 * scales, (40, 30))
    loadings = rng.normal(0, scales / 2, (40, 4, 30))

    def cloud(centres: Array) -> tuple[Array, Array]:
        own = shares * np.exp(0.3 * rng.normal(size=40))
        types = rng.choice(40, count, p=own / own.sum())
        points = centres[types] + rng.normal(0, 0.3 * scales, (count, 30))
        for factor in range(4):
            points += rng.normal(size=(count, 1)) * loadings[types, factor]
        return points, types

    source, before = cloud(centres)
    target, after = cloud(centres + rng.normal(0, scales / 2, (40, 30)))
    return source, target, np.r_[before, after]


def workloads(data: Path | None) -> Iterator[Workload]:
    """`data` holds embryoid-body/t*.npy and cite-seq/day*.npy; see examples/README.md."""
    yield from (roll_to_curve(2000, 0.25), roll_to_curve(2000, 0.02), roll_to_curve(20_000, 0.25))
    if data:
        cells = [np.load(data / f"embryoid-body/t{k}.npy").astype(float) for k in (1, 3)]
        yield Workload("Embryoid body, ε = 0.1", cells[0], cells[1], 0.1)
        cells = [np.load(data / f"cite-seq/day{k}.npy").astype(float) for k in (2, 4)]
        yield Workload("CITE-seq, ε = 100", cells[0], cells[1], 100)
        yield Workload("CITE-seq, default ε = 11.5", cells[0], cells[1], 11.5)
    rng = np.random.default_rng(1)
    for dim in (1, 3, 10, 30):
        cube, ball = rng.uniform(-1.7, 1.7, (5000, dim)), rng.normal(0.3, 1, (3000, dim))
        yield Workload(f"Cube to normal, d = {dim}, ε = 0.2", cube, ball, 0.2)
    centres = rng.normal(0, 2, (8, 4))
    shares = rng.dirichlet(np.full(8, 3.0), 2)
    clusters = [centres[rng.choice(8, 4000, p=p)] + rng.normal(0, 0.4, (4000, 4)) for p in shares]
    yield Workload("Clusters, d = 4, ε = 0.5", clusters[0], clusters[1], 0.5)
    tails = rng.standard_t(3, (2, 4000, 2))
    yield Workload("Student's t₃, d = 2, ε = 0.3", tails[0], tails[1], 0.3)


def marginal_error(workload: Workload, log_g: Array) -> float:
    """The L1 error of the target marginal when each source point spreads its mass by q/g."""
    x, y = (cloud - cloud.mean(0) for cloud in (workload.source, workload.target))
    shift = workload.source.mean(0) - workload.target.mean(0)
    bias = (y @ shift - (y * y).sum(1) / 2) / workload.epsilon - log_g
    received = np.zeros(len(y))
    for rows in np.array_split(x / workload.epsilon, max(1, len(x) * len(y) // 500_000)):
        terms = rows @ y.T + bias
        terms = np.exp(terms - terms.max(1, keepdims=True))
        received += (1 / terms.sum(1)) @ terms
    return float(np.abs(received / len(x) - 1 / len(y)).sum())
