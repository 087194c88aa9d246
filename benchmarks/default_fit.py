"""Check that the default fit is right and repeatable, and print Markdown tables.

python benchmarks/default_fit.py         # every table
python benchmarks/default_fit.py stages  # or plain, repeats, gaps, ranks, kernels
"""

import warnings
from contextlib import ExitStack, nullcontext
from functools import partial
from unittest.mock import patch

import networkx as nx
import numpy as np
import pandas as pd
from common import command_line, in_turns, seconds, store, table
from joblib import Parallel, delayed
from labelled import labelled
from plain_problems import TRAITS, plain_problem
from sklearn.cluster import KMeans
from sklearn.datasets import load_digits
from sklearn.metrics import adjusted_rand_score
from sklearn.neighbors import NearestNeighbors

import tensorclust_nb as tc
from tensorclust_nb.clustering.labels import renumber

FIRST_SEED = 10_000  # Lower seeds are the tests'.
STAGE = "tensorclust_nb.partition."


def each(work, items) -> list:
    """Return `work(item)` for each item, without warnings, on all the cores."""

    def quietly(item):
        with warnings.catch_warnings(action="ignore"):
            return work(item)

    return Parallel(-1, max_nbytes=None)(map(delayed(quietly), items))


def labels(X, mode=0, **options) -> np.ndarray:
    """Return the default method's labels."""
    return tc.cluster(X, modes=mode, n_resamples=0, n_jobs=1, **options).labels_


def is_solved(seed: int, **options) -> bool:
    """Tell whether a plain problem gets its count, and an ARI over 0.95."""
    X, truth, _ = plain_problem(seed)
    found, truth = labels(X, **options)[truth >= 0], truth[truth >= 0]
    if found.max() != truth.max() or np.mean(found < 0) > 0.05:
        return False
    return not truth.any() or adjusted_rand_score(truth, found) > 0.95


def plain() -> None:
    """Give the share of 300 plain problems that are solved, by trait."""
    seeds = range(FIRST_SEED, FIRST_SEED + 300)
    rows = pd.DataFrame([plain_problem(seed)[2] for seed in seeds])
    rows = rows.assign(right=each(is_solved, seeds), grouped=np.array(seeds) % 2)
    shares = [["all", "", *rows.groupby("grouped").right.mean()[::-1]]]
    for trait in TRAITS:
        by_kind = rows.pivot_table("right", trait, "grouped")
        shares += [[trait, kind, *row[::-1]] for kind, row in by_kind.iterrows()]
    cells = ([a, b, f"{c:.0%}", f"{d:.0%}"] for a, b, c, d in shares)
    table(["Trait", "Kind", "With groups", "Without"], cells)


def repeats() -> None:
    """Compare each real tensor's answer with that of a changed copy."""

    def agreements(data):
        first, n = labels(data.X, data.mode), len(data.truth)

        def again(items, **options):
            found = labels(data.X.take(items, data.mode), data.mode, **options)
            return adjusted_rand_score(first[items], found)

        orders = [np.random.default_rng(seed).permutation(n) for seed in range(11, 14)]
        fewer = [again(np.sort(order[max(round(n / 20), 1) :])) for order in orders]
        return again(orders[0]), again(np.arange(n), random_state=1), np.mean(fewer)

    means = np.mean(each(agreements, labelled()), axis=0)
    names = ["Items reordered", "Another seed", "5% of the items dropped"]
    table(["", *names], [["Mean ARI with the first answer", *means.round(3)]])


def gaps() -> None:
    """Count the fits, of 15, that find groups in noise with a real tensor's gaps."""

    def count(data) -> int:
        def has_groups(seed):
            noise = np.random.default_rng(seed).normal(size=data.X.shape)
            X = np.where(np.isnan(data.X), np.nan, noise)
            return labels(X, data.mode).max() > 0

        return sum(each(has_groups, range(15)))

    gappy = [data for data in labelled() if np.isnan(data.X).any()]
    table([data.name for data in gappy], [[count(data) for data in gappy]])


def stages() -> None:
    """Take each stage out of the default fit in turn, or add fusion."""
    changes = {
        "The default": ({}, None),
        "Without the CP view": (
            {},
            ("coordinates.leaves_white_noise", lambda *_: False),
        ),
        "Without setting copies aside": (
            {},
            ("coordinates.originals", lambda scores: np.arange(len(scores))),
        ),
        "Without the mixture": ({}, ("evidence._explanation", lambda *_, **__: None)),
        "Without the consensus": ({}, ("evidence.majority", lambda z: z[len(z) // 2])),
        "Cells as given only": ({"representation": "raw"}, None),
        "With fusion": ({"lam": "discrepancy"}, None),
    }

    def row(name: str) -> list[str]:
        options, swap = changes[name]

        def changed(work):
            def quietly(item):
                with patch(STAGE + swap[0], swap[1]) if swap else nullcontext():
                    return work(item)

            return quietly

        seeds = range(FIRST_SEED, FIRST_SEED + 60)
        solved = each(changed(lambda seed: is_solved(seed, **options)), seeds)
        score = changed(lambda data: data.score(labels(data.X, data.mode, **options)))
        shares = (f"{np.mean(solved[start::2]):.0%}" for start in (1, 0))
        return [name, *shares, f"{np.mean(each(score, labelled())):.3f}"]

    names = ["Plain, with groups", "Plain, without", "Real tensors: ARI"]
    table(["Fit", *names], map(row, changes))


def ranks() -> None:
    """Give the share of 60 planted CP tensors, of rank 1 to 7, whose rank is found."""

    def is_found(kind: str, seed: int) -> bool:
        rng = np.random.default_rng(seed)
        rank, shape = int(rng.integers(1, 8)), rng.integers(10, 45, 3)
        draw = rng.normal if seed % 2 else lambda size: rng.random(size) ** 2
        X = np.einsum("ir,jr,kr->ijk", *(draw(size=(n, rank)) for n in shape))
        noise = rng.standard_t(3, shape) if "t(3)" in kind else rng.normal(size=shape)
        noise *= rng.lognormal(0, 0.5 * ("Uneven" in kind), shape[1:])
        X += noise * X.std() * rng.choice([0.05, 0.2, 0.4])
        wild = rng.choice(X.size, rng.integers(1, X.size // 100), replace=False)
        if "−999" in kind:
            X.flat[wild] = -999
        if "25" in kind:
            X.flat[wild[:6]] = 25 * X.std()
        return tc.cluster(X, modes=0, n_resamples=0, n_jobs=1).rank_ == rank

    kinds = ["White noise", "Up to 1% of −999", "Six cells of 25 deviations"]
    kinds += ["t(3) noise", "Uneven noise"]
    seeds = range(FIRST_SEED, FIRST_SEED + 60)
    table(kinds, [[f"{np.mean(each(partial(is_found, k), seeds)):.0%}" for k in kinds]])


def kernels() -> None:
    """Time whole fits with a library's k-means, neighbour search or Louvain method."""

    def their_kmeans(rows, count, seed, n_starts=20):
        return renumber(
            KMeans(count, n_init=n_starts, random_state=seed).fit_predict(rows)
        )

    def their_neighbours(rows, landmarks, count):
        distances, found = NearestNeighbors().fit(landmarks).kneighbors(rows, count)
        return found, distances**2

    def their_louvain(links, resolution, seed, kept=None):
        graph, found = nx.Graph(links), np.full(links.shape[0], -1)
        graph = graph if kept is None else graph.subgraph(kept.tolist()).copy()
        groups = nx.community.louvain_communities(
            graph, "weight", resolution, seed=seed
        )
        for label, members in enumerate(groups):
            found[[*members]] = label
        return found

    swaps = {
        "Ours": {},
        "scikit-learn's k-means": {
            f"partition.{module}.kmeans": their_kmeans
            for module in ("assign", "evidence", "neighbours")
        },
        "scikit-learn's neighbours": {
            "clustering.diffusion.nearest_landmarks": their_neighbours
        },
        "NetworkX's Louvain": {"partition.evidence.louvain": their_louvain},
    }
    X = load_digits().images[:500]

    def timed(swap: dict) -> float:
        with ExitStack() as stack:
            for name, function in swap.items():
                stack.enter_context(patch(f"tensorclust_nb.{name}", function))
            return seconds(lambda: tc.cluster(X, modes=0), 1, warm_up=False)

    timed({})
    times = in_turns([partial(timed, swap) for swap in swaps.values()], 3)
    table(["", *swaps], [["Time ÷ ours", *(f"{t / times[0]:.1f}" for t in times)]])


if __name__ == "__main__":
    store(
        command_line(__doc__, plain, repeats, gaps, stages, ranks, kernels)
        .parse_args()
        .parts
    )
