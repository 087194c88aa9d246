"""Time the library beside pyttb and TensorLy, and print Markdown tables.

    python benchmarks/speed.py                 # every row
    python benchmarks/speed.py sweep products  # some of them

Times are medians of wall time, so keep the machine quiet. In the sweep, the job and
MSC, the contenders take turns, which keeps their ratios steady on a shared host.
A peer is tried with one BLAS thread and with one per core, and its better time counts.
"""

import itertools
import platform
import subprocess
import sys
import tracemalloc
import warnings
from collections.abc import Callable, Iterable
from functools import cache, partial
from pathlib import Path

import numpy as np
import pyttb
from common import Work, command_line, header, in_turns, row, seconds, store
from sklearn.cluster import KMeans
from sklearn.metrics import adjusted_rand_score
from speed_fuse import fuse
from speed_msc import msc
from speed_real import real
from tensorly.decomposition import parafac
from tensorly.tenalg import unfolding_dot_khatri_rao
from threadpoolctl import threadpool_limits

import tensorclust_nb as tc
from tensorclust_nb.cp.fusion import Fusion, fused_sweep, mode_graph
from tensorclust_nb.cp.model import CPFit
from tensorclust_nb.graphs.builders import knn
from tensorclust_nb.plugins.registry import fuse_solver
from tensorclust_nb.tensor.input.convert import as_tensor
from tensorclust_nb.tensor.threads import n_threads, thread_limit, thread_map

RANK, COUNTS = 10, (6, 5, 7)


def on_threads(count: int, measure: Callable[[], float]) -> float:
    """Take a measurement with this many BLAS threads."""
    with threadpool_limits(count):
        return measure()


def either_way(measure: Callable[[], float]) -> list[Callable[[], float]]:
    """Return a peer's measure with one BLAS thread, and with one per core."""
    return [partial(on_threads, count, measure) for count in (1, n_threads())]


def at_best_threads(measure: Callable[[], float]) -> float:
    """Return the lesser of a peer's two measurements."""
    return min(way() for way in either_way(measure))


def peak_bytes(work: Work) -> int:
    """Return the most memory that `work` held in arrays and objects."""
    tracemalloc.start()
    work()
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    return peak


def agreement(found: Iterable, truth: Iterable) -> str:
    """Return the adjusted Rand index of the worst mode."""
    return f"{min(map(adjusted_rand_score, truth, found)):.3f}"


@cache
def correlated(shape: tuple[int, ...] = (300, 300, 300)) -> tuple[np.ndarray, list]:
    """Draw the correlated model, and its labels."""
    data = tc.datasets.make_correlated(shape, RANK, COUNTS, noise=5, random_state=0)
    return data.tensor, data.labels


def random_factors(shape: tuple[int, ...], rank: int) -> list[np.ndarray]:
    """Draw one factor per mode."""
    rng = np.random.default_rng(0)
    return [rng.normal(size=(length, rank)) for length in shape]


def floor(X: np.ndarray) -> tuple[float, float]:
    """Return the time of one read of `X`, and of a sweep's arithmetic at peak rate."""
    parts = np.array_split(X.reshape(-1), n_threads())
    with thread_limit(None):
        read = seconds(lambda: thread_map(lambda part: np.dot(part, part), parts), 9)
    square = np.ones((1500, 1500), X.dtype)
    product = at_best_threads(lambda: seconds(lambda: square @ square, 3))
    return read, 4 * X.size * RANK * product / (2 * len(square) ** 3)


def per_sweep(run: Callable[[int], object], extra: int = 4) -> float:
    """Time a sweep as the difference between a long run and a short one."""
    short, long = (seconds(partial(run, n), 1, False) for n in (1, 1 + extra))
    return (long - short) / extra


def sweep_of(X: np.ndarray) -> Callable[[], float]:
    """Return a measure of the fit's fused sweep, which also finds the residual."""
    model = tc.FusedOrthALS(RANK, n_clusters=COUNTS, polish=False).fit(X)
    fit, tensor = CPFit(model.weights_, model.factors_, model.rss_), as_tensor(X)
    graphs = {k: mode_graph(knn, f, X.shape) for k, f in enumerate(fit.factors)}
    # A middling λ, so that the solver has work to do whatever the fit chose.
    fusion = Fusion(fuse_solver("auto"), graphs, lam=1e4)

    def run(sweeps: int) -> None:
        current = fit
        with thread_limit(None):
            for _ in range(sweeps):
                current = fused_sweep(tensor, current, fusion, model.rss_ / X.size)

    return partial(per_sweep, run)


def sweep() -> None:
    """Time one full sweep with fusion at 300³, rank 10."""
    header(
        *("Type", "Ours, ms", "pyttb, ms", "TensorLy, ms", "pyttb ÷ ours"),
        *("TensorLy ÷ ours", "One read, ms", "Arithmetic, ms", "Ours ÷ floor"),
    )
    for dtype in (np.float64, np.float32):
        X = correlated()[0].astype(dtype, copy=False)
        native = pyttb.tensor(X)
        start = pyttb.ktensor(random_factors(X.shape, RANK))

        def run_pyttb(sweeps: int, native=native, start=start) -> None:
            pyttb.cp_als(native, RANK, 0, sweeps, init=start, printitn=0)

        def run_tensorly(sweeps: int, X=X) -> None:
            parafac(X, RANK, sweeps, init="random", tol=0, random_state=0)

        measures = [sweep_of(X)]
        for run in (run_pyttb, run_tensorly):
            measures += either_way(partial(per_sweep, run))
        ours, *others = in_turns(measures, 15)
        peers = [min(others[:2]), min(others[2:])]
        limits = floor(X)
        row(
            np.dtype(dtype).name,
            *(f"{1e3 * t:.1f}" for t in (ours, *peers)),
            *(f"{t / ours:.1f}×" for t in peers),
            *(f"{1e3 * t:.1f}" for t in limits),
            f"{ours / max(limits):.1f}×",
        )


def products() -> None:
    """Time the unfolding products of every mode, on awkward shapes and ranks."""
    header(
        *("Shape", "Order", "Rank", "Ours, ms", "pyttb, ms", "TensorLy, ms"),
        "Faster peer ÷ ours",
    )
    for shape, order, ranks in [
        ((60, 60, 60, 60), "C", (2, 10, 50)),
        ((100_000, 20, 20), "C", (2, 10, 50)),
        ((20, 20, 100_000), "C", (2, 10, 50)),
        ((300, 300, 300), "F", (2, 10, 50)),
    ]:
        X = np.asarray(np.random.default_rng(0).random(shape), order=order)
        # pyttb gets a copy in its own order, which is not timed.
        tensor, native, modes = as_tensor(X), pyttb.tensor(X), range(len(shape))
        for rank in ranks:
            factors = random_factors(shape, rank)
            with thread_limit(None):
                ours = seconds(partial(tensor.unfolding_products, factors))
            peers = [
                at_best_threads(
                    lambda f=f, modes=modes: seconds(
                        lambda: [f(k) for k in modes], 1, False
                    )
                )
                for f in (
                    partial(native.mttkrp, factors),
                    partial(unfolding_dot_khatri_rao, X, (None, factors)),
                )
            ]
            row(
                "×".join(f"{n:,}" for n in shape),
                order,
                rank,
                *(f"{1e3 * t:.0f}" for t in (ours, *peers)),
                f"{min(peers) / ours:.1f}×",
            )


def pyttb_job(native: pyttb.tensor, seed: int) -> list[np.ndarray]:
    """Run pyttb's default `cp_als`, then k-means on each weighted factor."""
    np.random.seed(seed)  # noqa: NPY002  (pyttb draws its start from the global state)
    model = pyttb.cp_als(native, RANK, printitn=0)[0]
    return [
        KMeans(count, random_state=0).fit_predict(factor * model.weights)
        for count, factor in zip(COUNTS, model.factor_matrices, strict=True)
    ]


def job() -> None:
    """Time the whole job on the correlated model at 300³, with σ = 5."""
    X, truth = correlated()
    native, starts = pyttb.tensor(X), (itertools.count(), itertools.count())
    fits = {
        "Told the rank and counts": partial(
            tc.FusedOrthALS(rank=RANK, n_clusters=COUNTS).fit, X
        ),
        "`tc.cluster(X)`": partial(tc.cluster, X),
    }
    labels = [fit().mode_labels_ for fit in fits.values()]
    # pyttb's time depends on its random start, so each round has another.
    measures = [
        partial(
            on_threads,
            n,
            lambda s=s: seconds(partial(pyttb_job, native, next(s)), 1, False),
        )
        for n, s in zip((1, n_threads()), starts, strict=True)
    ]
    measures += [partial(seconds, fit, 1, False) for fit in fits.values()]
    serial, threaded, *ours = in_turns(measures, 15)
    peer = min(serial, threaded)
    fits = {"pyttb and k-means": partial(pyttb_job, native, 0), **fits}
    header("Fit", "Seconds", "÷ pyttb", "Worst ARI", "Extra memory ÷ tensor")
    for (name, fit), taken, found in zip(
        fits.items(), [peer, *ours], [pyttb_job(native, 0), *labels], strict=True
    ):
        cells = (f"{taken:.2f}", f"{taken / peer:.2f}", agreement(found, truth))
        row(name, *cells, f"{peak_bytes(fit) / X.nbytes:.2f}")


def small() -> None:
    """Time `tc.cluster(X)` at the papers' size."""
    X = tc.datasets.make_multi_mode(random_state=0).tensor
    header("Shape", "Seconds")
    row("20×20×40", f"{seconds(partial(tc.cluster, X)):.2f}")


def startup() -> None:
    """Time fresh processes that fit nothing."""
    command = [str(Path(sys.executable).with_name("tensorclust")), "--help"]
    header("Command", "Seconds")
    for name, arguments in [
        ("`import tensorclust_nb`", ["-c", "import tensorclust_nb"]),
        ("`tensorclust --help`", command),
    ]:
        run = partial(subprocess.run, check=True, capture_output=True)
        row(name, f"{seconds(partial(run, [sys.executable, *arguments]), 3):.2f}")


def processor() -> str:
    """Name the processor."""
    info = Path("/proc/cpuinfo")
    lines = info.read_text().splitlines() if info.exists() else []
    names = [line.partition(":")[2].strip() for line in lines if "model name" in line]
    return names[0] if names else platform.processor()


if __name__ == "__main__":
    parts = (real, sweep, products, job, small, fuse, msc, startup)
    warnings.simplefilter("ignore", tc.TensorClustWarning)
    options = command_line(__doc__, *parts).parse_args()
    print(f"{processor()}, {n_threads()} cores, Python {platform.python_version()}")
    store(options.parts)
