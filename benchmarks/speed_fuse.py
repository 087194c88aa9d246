"""Time the Fuse solvers beside cvxpy with Clarabel, and print a Markdown table.

The graph links each of n points, drawn around five centres in the plane, to its five
nearest; in more dimensions Clarabel is slower. The values are the first coordinate.
Each time is that of the public call, with its checks and set-up.
"""

import time
from collections.abc import Callable
from functools import partial
from statistics import median

import cvxpy as cp
import numpy as np
from scipy.sparse import csr_array

import tensorclust_nb as tc
from tensorclust_nb.graphs.builders import chain, knn


def seconds(work: Callable[[], object], repeats: int = 5) -> float:
    """Return the median CPU time of `work` after a first call; all use one thread."""
    work()
    times = []
    for _ in range(repeats):
        start = time.process_time()
        work()
        times.append(time.process_time() - start)
    return median(times)


def points(n: int, columns: int = 2) -> np.ndarray:
    """Draw points around five centres."""
    rng = np.random.default_rng(0)
    centres = rng.normal(size=(5, columns))
    return centres[rng.integers(5, size=n)] + 0.5 * rng.normal(size=(n, columns))


def objective(values, edges, weights, lam, fused) -> float:
    """Return what Fuse minimises."""
    jumps = np.abs(fused[edges[:, 0]] - fused[edges[:, 1]])
    return np.sum((fused - values) ** 2) / 2 + lam * weights @ jumps


def clarabel(values, edges, weights, lam) -> np.ndarray:
    """Solve with cvxpy and Clarabel."""
    m = len(edges)
    differences = csr_array(
        (np.outer(weights, [1, -1]).ravel(), (np.arange(m).repeat(2), edges.ravel())),
        shape=(m, len(values)),
    )
    fused = cp.Variable(len(values))
    cost = cp.sum_squares(fused - values) / 2 + lam * cp.norm1(differences @ fused)
    problem = cp.Problem(cp.Minimize(cost))
    problem.solve(cp.CLARABEL, max_threads=1)
    return fused.value


def one_lam() -> None:
    """Print the comparison at light, middling and heavy fusion."""
    print(
        "| Nodes | λ | Groups | Ours, ms | cvxpy, ms | Ratio "
        "| Our objective ÷ theirs − 1 |\n" + "| --- " * 7 + "|"
    )
    for n in [1_000, 10_000]:
        rows = points(n)
        for lam in [0.03, 0.3, 30]:
            problem = (rows[:, 0], *knn(rows), lam)
            fused, peer = tc.fused_lasso(*problem), clarabel(*problem)
            ours = seconds(partial(tc.fused_lasso, *problem), 9)
            theirs = seconds(partial(clarabel, *problem), 3 if n < 5000 else 1)
            excess = objective(*problem, fused) / objective(*problem, peer) - 1
            print(
                f"| {n:,} | {lam} | {len(np.unique(fused)):,} | {1e3 * ours:.1f} "
                f"| {1e3 * theirs:.0f} | {theirs / ours:.0f}× "
                f"| {excess:.0e} |"
            )


def other_work() -> None:
    """Print the whole path, and the growth of each step with tenfold size."""
    print("| Work | Nodes | ms |\n| --- | --- | --- |")

    def show(label: str, n: int, work: Callable[[], object]) -> None:
        print(f"| {label} | {n:,} | {1e3 * seconds(work, 3):.1f} |")

    for n in [300, 1_000]:
        rows = points(n)
        show("Whole dual path", n, partial(tc.fused_lasso_path, rows[:, 0], *knn(rows)))
    for n in [10_000, 100_000]:
        rows = points(n)
        solve = partial(tc.fused_lasso, rows[:, 0])
        show("Fuse on neighbours, λ = 0.3", n, partial(solve, *knn(rows), 0.3))
        show("Fuse on a chain, λ = 0.3", n, partial(solve, *chain(rows), 0.3))
        show("Neighbour graph, 30 columns", n, partial(knn, points(n, 30)))


def main() -> None:
    """Print both tables."""
    one_lam()
    print()
    other_work()


if __name__ == "__main__":
    main()
