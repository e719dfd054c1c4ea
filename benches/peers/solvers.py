"""POT and ott-jax, each at its best: the fastest settings, stopped at just the right iteration.

Both take 2ε on the squared distance. Compilation is left out of every time.
"""

import time
import warnings
from collections.abc import Callable
from dataclasses import dataclass, replace

import jax
import jax.numpy as jnp
import numpy as np
import ot
import regot
from ott.geometry.pointcloud import PointCloud
from ott.problems.linear.linear_problem import LinearProblem
from ott.solvers.linear.acceleration import Momentum
from ott.solvers.linear.sinkhorn import Sinkhorn
from ours import best_time
from workloads import TOLERANCE, Array, Workload, marginal_error

jax.config.update("jax_enable_x64", True)
warnings.filterwarnings("ignore")
MOST_ITERATIONS = 1500


@dataclass
class Peer:
    library: str
    precision: str
    iterations: int
    momentum: float = 1.0
    log_domain: bool = True

    def __str__(self) -> str:
        momentum = f", momentum {self.momentum}" if self.momentum > 1 else ""
        return f"{self.library} f{self.precision[-2:]}{momentum}"

    def prepare(self, workload: Workload, threshold: float = 0) -> Callable[[], tuple[Array, int]]:
        """A call that returns log g and the iterations taken."""
        x, y = workload.source.astype(self.precision), workload.target.astype(self.precision)
        regulariser = 2 * workload.epsilon

        def with_pot() -> tuple[Array, int]:
            a, b = ot.unif(len(x), type_as=x), ot.unif(len(y), type_as=y)
            options = {"numItermax": self.iterations, "stopThr": 0, "log": True}
            _, log = ot.sinkhorn(a, b, ot.dist(x, y), regulariser, **options)
            return -np.log(log["v"].astype(float)), self.iterations

        if self.library == "POT":
            return with_pot
        solver = Sinkhorn(
            lse_mode=self.log_domain,
            threshold=threshold or -1.0,
            inner_iterations=2 if threshold else self.iterations,
            max_iterations=self.iterations,
            momentum=Momentum(value=self.momentum),
        )

        def solve(x: jax.Array, y: jax.Array) -> tuple[jax.Array, jax.Array]:
            output = solver(LinearProblem(PointCloud(x, y, epsilon=regulariser)))
            return output.g, output.n_iters

        with jax.enable_x64(self.precision == "float64"):
            clouds = jnp.asarray(x), jnp.asarray(y)
            compiled = jax.jit(solve).lower(*clouds).compile()

        def with_ott() -> tuple[Array, int]:
            g, iterations = compiled(*clouds)
            return -np.asarray(g, float) / regulariser, int(iterations)

        return with_ott


def plain_iterations(workload: Workload) -> int | None:
    """Those that Sinkhorn's plain iteration needs, unless its kernel underflows."""
    kernel = np.exp(ot.dist(workload.source, workload.target) / (-2 * workload.epsilon))
    rows, columns = kernel.shape
    u = np.ones(rows)
    for iteration in range(MOST_ITERATIONS):
        sums = u @ kernel
        v = 1 / (columns * sums)
        u = 1 / (rows * (kernel @ v))
        error = np.abs(v * (u @ kernel) - 1 / columns).sum()
        if not error > TOLERANCE:
            return iteration + 1 if np.isfinite(error) else None
    return None


def verified(peer: Peer, workload: Workload) -> tuple[float, Peer] | None:
    """The peer's time, with a few more iterations if its result needs them."""
    for _ in range(3):
        call = peer.prepare(workload)
        start = time.perf_counter()
        log_g, _ = call()
        seconds, error = time.perf_counter() - start, marginal_error(workload, log_g)
        if error <= TOLERANCE:
            return seconds, peer
        if not error < 3 * TOLERANCE:
            return None
        peer = replace(peer, iterations=int(1.1 * peer.iterations) + 1)
    return None


def fastest_peer(workload: Workload) -> Peer | None:
    """Tries both precisions of both libraries, and OTT's two modes with several momenta."""
    plain = plain_iterations(workload)
    found = []
    for precision in ("float32", "float64") if plain else ():
        if not found and (result := verified(Peer("POT", precision, plain or 0), workload)):
            found.append(result)
    for precision, log_domain in (("float32", False), ("float32", True), ("float64", True)):
        if precision == "float64" and any(peer.library == "OTT" for _, peer in found):
            break
        probe = Peer("OTT", precision, 4, log_domain=log_domain)
        each = best_time(probe.prepare(workload), budget=0.01) / 4
        # Give up on a setting once it has taken twice as long as the best so far.
        most = min([MOST_ITERATIONS] + [int(2 * seconds / each) for seconds, _ in found])
        best = None
        for momentum in (1.8, 1.6, 1.9, 1.3, 1.0) if most >= 8 else ():
            peer = replace(probe, momentum=momentum, iterations=most + most % 2)
            log_g, iterations = peer.prepare(workload, TOLERANCE)()
            if iterations < most and np.isfinite(log_g).all():
                most, best = iterations, replace(peer, iterations=iterations)
        if best and (result := verified(best, workload)):
            found.append(result)
    return min(found, key=lambda result: result[0])[1] if found else None


def euler_baseline(workload: Workload, log_g: Array, steps: int) -> Callable[[], object]:
    """Euler–Maruyama along the plug-in drift, in f32, compiled by JAX."""
    with jax.enable_x64(False):
        arrays = [jnp.asarray(a, "float32") for a in (workload.source, workload.target, log_g)]

        def sample(starts: jax.Array, ends: jax.Array, log_g: jax.Array) -> jax.Array:
            def step(x: jax.Array, k: jax.Array) -> tuple[jax.Array, None]:
                variance = workload.epsilon * (1 - k / steps)
                logits = (x @ ends.T - (ends * ends).sum(1) / 2) / variance - log_g
                pull = (jax.nn.softmax(logits, axis=1) @ ends - x) / (steps - k)
                noise = jax.random.normal(jax.random.key(k), x.shape)
                return x + pull + (workload.epsilon / steps) ** 0.5 * noise, None

            return jax.lax.scan(step, starts, jnp.arange(steps))[0]

        compiled = jax.jit(sample).lower(*arrays).compile()
    return lambda: compiled(*arrays).block_until_ready()


def regot_seconds(workload: Workload) -> float | None:
    """RegOT's sparse quasi-Newton method, at the loosest of its tolerances that meets ours."""
    a, b = ot.unif(len(workload.source)), ot.unif(len(workload.target))
    for tolerance in TOLERANCE / len(b) ** 0.5 * 0.5 ** np.arange(4):
        start = time.perf_counter()
        costs = np.asfortranarray(ot.dist(workload.source, workload.target))
        result = regot.sinkhorn_splr(
            costs, a, b, 2 * workload.epsilon, tol=tolerance, max_iter=2000
        )
        seconds = time.perf_counter() - start
        # It leaves out the last dual variable, which is zero.
        log_g = -np.append(result.dual, 0)[len(a) :] / (2 * workload.epsilon)
        if marginal_error(workload, log_g) <= TOLERANCE:
            return seconds
    return None
