"""Time the default fit with missing cells beside the complete one, as Markdown tables.

    python benchmarks/speed_gaps.py               # every table
    python benchmarks/speed_gaps.py gaps passes   # or large, peer, models, first

Times are medians of wall time, and the contenders take turns. `models` reads the
labelled tensors under the folder that TENSORCLUST_DATA names.
"""

import os
import subprocess
import sys
import tempfile
import warnings
from collections.abc import Iterator
from functools import partial
from pathlib import Path
from statistics import median
from unittest.mock import patch

import dask.array as da
import numpy as np
from common import command_line, header, in_turns, row, seconds, store
from speed import RANK, agreement, correlated, either_way, peak_bytes
from tensorly.decomposition import parafac

import tensorclust_nb as tc
from tensorclust_nb.cp.rank import noise_edge
from tensorclust_nb.cp.search import best_fit
from tensorclust_nb.tensor.input.convert import as_tensor
from tensorclust_nb.tensor.kinds.distributed import DaskTensor
from tensorclust_nb.tensor.kinds.streamed import StreamedTensor
from tensorclust_nb.tensor.threads import thread_limit


def hiding(X: np.ndarray, share: float, fibres: bool = False) -> np.ndarray:
    """Return a copy without a share of the cells, or of the last mode's fibres."""
    shape = (*X.shape[:-1], 1) if fibres else X.shape
    return np.where(np.random.default_rng(0).random(shape) < share, np.nan, X)


def versions(X: np.ndarray) -> Iterator[tuple[str, np.ndarray]]:
    """Yield the tensor with each kind of gap."""
    one = X.copy()
    one[3, 4, 5] = np.nan
    yield "One cell", one
    yield "30% at random", hiding(X, 0.3)
    yield "30% as fibres", hiding(X, 0.3, fibres=True)


def once(work) -> partial:
    """Return a measure of one run."""
    return partial(seconds, work, 1, False)


def gaps(side: int = 150) -> None:
    """Time `tc.cluster` on the correlated model, with and without gaps."""
    X, truth = correlated((side,) * 3)
    header(f"Missing, at {side}³", "Seconds", "÷ complete", "Worst ARI", "Memory ÷ X")
    for name, cells in [("Nothing", X), *versions(X)]:
        fit = partial(tc.cluster, cells)
        score = agreement(fit().mode_labels_, truth)
        whole, ours = in_turns([once(partial(tc.cluster, X)), once(fit)], 3)
        memory = peak_bytes(fit) / X.nbytes
        row(name, f"{ours:.2f}", f"{ours / whole:.2f}", score, f"{memory:.2f}")


def large() -> None:
    """Time the same at 300³."""
    gaps(300)


def peer() -> None:
    """Time TensorLy's masked CP, told the rank, beside the whole default fit."""
    header("Missing, at 150³", "Ours, s", "TensorLy, s", "TensorLy ÷ ours")
    for name, X in list(versions(correlated((150,) * 3)[0]))[1:]:
        cells, mask = np.nan_to_num(X), ~np.isnan(X) * 1.0
        masked = partial(parafac, cells, RANK, init="random", mask=mask, random_state=0)
        ours = seconds(partial(tc.cluster, X), 3)
        theirs = min(in_turns(either_way(once(masked)), 1))
        row(name, f"{ours:.2f}", f"{theirs:.1f}", f"{theirs / ours:.0f}×")


def count_passes(X) -> int:
    """Count the times that a fit reads all or part of a mapped or Dask array."""
    kind = DaskTensor if isinstance(X, da.Array) else StreamedTensor
    with patch.object(kind, "_run", autospec=True, side_effect=kind._run) as spy:
        tc.cluster(X)
    return sum(type(call.args[0]) is kind for call in spy.call_args_list)


def passes() -> None:
    """Count the passes over a tensor that is not in memory."""
    X = correlated((150,) * 3)[0]
    header("Passes, at 150³", "Complete", "10% missing")
    with tempfile.TemporaryDirectory() as folder:
        paths = [Path(folder, name) for name in ("complete.npy", "gaps.npy")]
        for path, cells in zip(paths, [X, hiding(X, 0.1)], strict=True):
            np.save(path, cells)
        mapped = [np.load(path, mmap_mode="r") for path in paths]
        row("Mapped", *map(count_passes, mapped))
        row("Dask", *(count_passes(da.from_array(m, (50, 150, 150))) for m in mapped))


def models() -> None:
    """Time the CP model alone, rank search included, on the real tensors."""
    header("Tensor", "Cells", "Missing", "Rank", "Seconds")

    def fit(X: np.ndarray) -> int:
        with thread_limit(None):
            return best_fit(as_tensor(X), noise_edge, 50, 200, 1e-4, 0)[1].rank

    times = []
    for path in sorted(Path(os.environ["TENSORCLUST_DATA"]).rglob("*.npz")):
        with np.load(path) as file:
            if "labelled_mode" not in file:
                continue
            X = file["tensor"].astype(float)
        times.append(seconds(partial(fit, X), 3))
        missing = f"{np.isnan(X).mean():.0%}"
        row(path.stem, f"{X.size:,}", missing, fit(X), f"{times[-1]:.3f}")
    row("Median", "", "", "", f"{median(times):.3f}")


def first() -> None:
    """Time import and a first fit in fresh processes, for each kind of input."""
    small = tc.datasets.make_multi_mode(random_state=0).tensor
    rng, cube = np.random.default_rng(0), correlated((100,) * 3)[0]
    inputs = {
        "20×20×40": small,
        "The same in float32": small.astype(np.float32),
        "The same as counts": rng.poisson(np.exp(small / small.std())),
        "The same, 20% missing": hiding(small, 0.2),
        "100³": cube,
        "100³ in float32": cube.astype(np.float32),
        "100³, 30% missing": hiding(cube, 0.3),
    }
    script = (
        "import sys, numpy, tensorclust_nb as tc; tc.cluster(numpy.load(sys.argv[1]))"
    )
    header("Import and first fit", "Empty cache, s", "Full cache, s")
    for name, X in inputs.items():
        with tempfile.TemporaryDirectory() as folder:
            np.save(path := Path(folder, "X.npy"), X)
            command = [sys.executable, "-c", script, str(path)]
            env = os.environ | {"NUMBA_CACHE_DIR": folder}
            run = partial(
                subprocess.run, command, env=env, check=True, capture_output=True
            )
            row(name, *(f"{once(run)():.1f}" for _ in range(2)))


if __name__ == "__main__":
    warnings.simplefilter("ignore", tc.TensorClustWarning)
    parser = command_line(__doc__, gaps, large, peer, passes, models, first)
    store(parser.parse_args().parts)
