"""Time MSC beside a one-thread loop of SciPy's eigh, and print a Markdown table.

The loop centres each slice of each mode and asks for the top eigenpair of its Gram
matrix. Our time is the whole fit, with its checks, scores and selection. Times are
medians of wall time, so keep the machine quiet. Noise is the slowest case for Lanczos.
"""

import time
from collections.abc import Callable
from functools import partial
from statistics import median

import numpy as np
from scipy.linalg import eigh
from threadpoolctl import threadpool_limits

import tensorclust_nb as tc
from tensorclust_nb.tensor.threads import n_threads, thread_limit


def seconds(work: Callable[[], object], repeats: int = 5) -> float:
    """Return the median wall time of `work`, after a first call."""
    times = []
    for _ in range(repeats + 1):
        start = time.perf_counter()
        work()
        times.append(time.perf_counter() - start)
    return median(times[1:])


def eigh_loop(X: np.ndarray) -> None:
    """Find every slice's top eigenpair with SciPy."""
    for mode in range(3):
        for matrix in np.moveaxis(X, mode, 0):
            centred = matrix - matrix.mean(axis=0)
            last = matrix.shape[1] - 1
            eigh(centred.T @ centred, subset_by_index=(last, last), check_finite=False)


def main() -> None:
    """Print the table."""
    print(
        f"| Shape | eigh loop, s | MSC on 1 thread, s | MSC on {n_threads()}, s "
        "| Ratio | BlockPursuit, s |\n" + "| --- " * 6 + "|"
    )
    for shape in [(50, 50, 50), (200, 200, 200), (10_000, 20, 20)]:
        X = tc.datasets.make_planted_blocks(shape, 10, 300, random_state=0).tensor
        with threadpool_limits(1):
            peer = seconds(partial(eigh_loop, X), 3)
        with thread_limit(1):
            alone = seconds(partial(tc.MSC().fit, X))
        ours = seconds(partial(tc.MSC().fit, X))
        pursuit = seconds(partial(tc.BlockPursuit().fit, X), 3)
        print(
            f"| {'×'.join(map(str, shape))} | {peer:.3f} | {alone:.3f} | {ours:.3f} "
            f"| {peer / ours:.1f}× | {pursuit:.3f} |"
        )


if __name__ == "__main__":
    main()
