"""Check a CUDA device against the CPU, and time it beside TensorLy.

    python benchmarks/gpu.py            # every table
    python benchmarks/gpu.py sweep job  # some of them

It needs PyTorch, TensorLy and 20 GB on the device. CuPy is timed if it is installed.
"""

import time
import warnings
from collections.abc import Iterator
from functools import cache, partial
from importlib import import_module
from importlib.util import find_spec
from typing import Any

import numpy as np
import tensorly
import torch
from common import Work, command_line, header, row, seconds
from sklearn.metrics import adjusted_rand_score
from tensorly.decomposition import parafac

import tensorclust_nb as tc
from tensorclust_nb.cp.als import als
from tensorclust_nb.cp.fusion import Fusion, fused_sweep, mode_graph
from tensorclust_nb.cp.noise import NoiseScale
from tensorclust_nb.graphs.builders import knn
from tensorclust_nb.plugins.registry import fuse_solver
from tensorclust_nb.tensor.input.convert import as_tensor
from tensorclust_nb.tensor.threads import n_threads, thread_limit

SIDE, RANK, COUNTS = 1000, 10, (6, 5, 7)


def holders(X: torch.Tensor) -> Iterator[tuple[str, Any]]:
    """Yield the same memory as each library's array."""
    yield "PyTorch", X
    if find_spec("cupy"):
        yield "CuPy", import_module("cupy").from_dlpack(X)


def finished(work: Work, repeats: int = 5, warm_up: bool = True) -> float:
    """Return the median time until the device has done the work."""
    return seconds(lambda: (work(), torch.cuda.synchronize()), repeats, warm_up)


@cache
def cube() -> tuple[torch.Tensor, list[np.ndarray]]:
    """Draw the correlated model on the device, in float32 and with σ = 5."""
    rng = np.random.default_rng(0)
    labels = [rng.permutation(SIDE) % k for k in COUNTS]
    a, b, c = (
        torch.tensor(0.7**0.5 + 0.3**0.5 * rng.normal(size=(k, RANK))[z]).float().cuda()
        for k, z in zip(COUNTS, labels, strict=True)
    )
    torch.manual_seed(0)
    X = (a[:, None] * b) @ c.T
    return X.add_(torch.randn_like(X), alpha=5), labels


def worst_ari(found: list, expected: list) -> str:
    """Return the adjusted Rand index of the worst mode."""
    return f"{min(map(adjusted_rand_score, expected, found)):.3f}"


def agreement() -> None:
    """Fit the same cells on the CPU and on the device, with nothing given."""
    header("Data", "Held by", "Ranks", "Worst ARI with the CPU", "`rss_` ÷ CPU's − 1")
    draw = partial(tc.datasets.make_correlated, noise=2, random_state=0)
    cells = draw((150, 140, 130), 6, COUNTS).tensor
    gaps = np.where(np.random.default_rng(0).random(cells.shape) < 0.1, np.nan, cells)
    for name, X, precision in [
        ("float64", cells, "highest"),
        ("float32", cells.astype("f4"), "highest"),
        ("float32, TF32 on", cells.astype("f4"), "high"),
        ("float32, 10% missing", gaps.astype("f4"), "highest"),
        (
            "float32, order 4",
            draw((40, 36, 30, 24), 4, 4).tensor.astype("f4"),
            "highest",
        ),
    ]:
        cpu = tc.cluster(X)
        torch.set_float32_matmul_precision(precision)
        for library, array in holders(torch.tensor(X, device="cuda")):
            gpu = tc.cluster(array)
            ari = worst_ari(gpu.mode_labels_, cpu.mode_labels_)
            error = f"{gpu.rss_ / cpu.rss_ - 1:.0e}"
            row(name, library, f"{gpu.rank_}, {cpu.rank_}", ari, error)
        torch.set_float32_matmul_precision("highest")


def our_sweeps(array: Any) -> tuple[float, float]:
    """Return the mean time of a least-squares sweep, and of one with fusion."""
    tensor, stamps = as_tensor(array), []
    start = list(np.random.default_rng(0).normal(size=(3, SIDE, RANK)))

    def stamp() -> None:
        stamps.append(time.perf_counter())

    with thread_limit(None):
        for _ in range(2):  # The first run warms up.
            stamps.clear()
            fit = als(tensor, start, NoiseScale.of(tensor), 21, 0, on_sweep=stamp)
        graphs = {
            k: mode_graph(knn, f, tensor.shape) for k, f in enumerate(fit.factors)
        }
        # A middling λ, so that the solver has work to do.
        fusion = Fusion(fuse_solver("auto"), graphs, lam=1e4)

        def fused() -> None:
            current = fit
            for _ in range(4):
                current = fused_sweep(tensor, current, fusion, fit.rss / tensor.size)

        return float(np.diff(stamps).mean()), finished(fused) / 4


def tensorly_sweep(array: Any, backend: str) -> float:
    """Time TensorLy's sweep as the difference between a long run and a short one."""
    run = partial(parafac, array, RANK, init="random", tol=0, random_state=0)
    with tensorly.backend_context(backend):
        short, long = (finished(partial(run, n_iter_max=n), 3) for n in (1, 9))
    return (long - short) / 8


def sweep() -> None:
    """Time one sweep at 1000³ in float32, rank 10."""
    header(
        *("Held by", "One read, ms", "Sweep, ms", "Sweep ÷ read", "TensorLy, ms"),
        *("TensorLy ÷ ours", "Sweep with fusion, ms"),
    )
    read = finished(cube()[0].sum, 15)
    for library, array in holders(cube()[0]):
        (ours, fused), peer = our_sweeps(array), tensorly_sweep(array, library.lower())
        row(
            *(library, f"{1e3 * read:.2f}", f"{1e3 * ours:.2f}", f"{ours / read:.1f}×"),
            *(f"{1e3 * peer:.1f}", f"{peer / ours:.1f}×", f"{1e3 * fused:.1f}"),
        )


def job() -> None:
    """Time `tc.cluster` on the same cube, with nothing given."""
    header("Held by", "Seconds", "Worst ARI")
    X, labels = cube()
    for library, array in [
        *holders(X),
        (f"NumPy, {n_threads()} cores", X.cpu().numpy()),
    ]:
        ari = worst_ari(tc.cluster(array).mode_labels_, labels)
        row(library, f"{finished(partial(tc.cluster, array), 3, False):.2f}", ari)


if __name__ == "__main__":
    options = command_line(__doc__, agreement, sweep, job).parse_args()
    warnings.simplefilter("ignore", tc.TensorClustWarning)
    print(torch.cuda.get_device_name(), "with PyTorch", torch.__version__)
    for part in options.parts:
        part()
