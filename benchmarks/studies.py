"""Measure fits of several blocks and of known labels, and print Markdown tables.

python benchmarks/studies.py         # every table
python benchmarks/studies.py known   # or planted, cut
"""

import numpy as np
import pandas as pd
from common import command_line, store, table
from default_fit import FIRST_SEED, each
from labelled import labelled
from plain_problems import plain_problem
from sklearn.cluster import SpectralClustering
from sklearn.metrics import adjusted_rand_score
from sklearn.preprocessing import scale
from sklearn.semi_supervised import LabelSpreading

import tensorclust_nb as tc


def labels(X, mode=0, **options) -> np.ndarray:
    """Return the default method's labels."""
    return tc.cluster(X, modes=mode, n_resamples=0, n_jobs=1, **options).labels_


def study(X, truth, seed):
    """Return a kind, its blocks, their groups, and the items whose group can be told.

    A tensor is split in two, or extended by a block with two groups that cross its
    own. Up to two blocks of noise follow. A fifth of the items lack one block.
    """
    rng, n = np.random.default_rng(seed), len(X)
    is_crossed = (
        truth.any() and np.bincount(truth + 1)[1:].min() >= 12 and seed % 4 == 1
    )
    if is_crossed:
        side = np.argsort(np.lexsort((rng.random(n), truth))) % 2
        shape = rng.integers(4, 12, 2)
        other = rng.normal(size=(n, *shape)) + 2 * rng.normal(size=(2, *shape))[side]
        blocks, truth = [X, other], np.where(truth < 0, -1, 2 * truth + side)
    else:
        blocks = np.split(X, [rng.integers(1, X.shape[1])], axis=1)
    blocks += [rng.normal(size=(n, *rng.integers(3, 40, 2))) for _ in range(seed % 3)]
    blocks = [block * 10 ** rng.uniform(-3, 3) for block in blocks]
    lacks = np.where(rng.random(n) < 0.2, rng.integers(len(blocks), size=n), -1)
    for b, block in enumerate(blocks):
        block[lacks == b] = np.nan
    kind = "crossed" if is_crossed else "split" if truth.any() else "no groups"
    can_tell = (truth >= 0) & ~np.isin(lacks, [0, 1])
    return kind, {f"block {b}": x for b, x in enumerate(blocks)}, truth, can_tell


def study_scores(X, truth, seed):
    """Tell whether the study is solved, and whether each of its first two blocks is."""
    kind, blocks, truth, can_tell = study(X, truth, seed)

    def is_right(data):
        found = labels(data)
        score = adjusted_rand_score(truth[can_tell], found[can_tell])
        return found.max() == truth.max() and (score > 0.95 or not truth.any())

    larger, smaller = sorted([*blocks.values()][:2], key=np.size, reverse=True)
    first, second = is_right(larger), is_right(smaller)
    return kind, is_right(blocks), first, first or second


def planted(problem=plain_problem, seeds=range(FIRST_SEED, FIRST_SEED + 100)) -> None:
    """Give the share of plain problems that are solved, when they come as blocks."""
    rows = pd.DataFrame(each(lambda s: study_scores(*problem(s)[:2], s), seeds))
    cells = (
        [kind, len(own), *(f"{share:.0%}" for share in own.iloc[:, 1:].mean())]
        for kind, own in rows.groupby(0)
    )
    table(["Kind", "Problems", "All blocks", "The larger alone", "Either alone"], cells)


def _flat(X) -> np.ndarray:
    return np.nan_to_num(scale(X.reshape(len(X), -1)))


def _fused_networks(blocks, count) -> np.ndarray:
    from snf import compute

    neighbours = min(20, len(blocks[0]) // 2)
    affinities = [compute.make_affinity(_flat(x), K=neighbours) for x in blocks]
    fused = compute.snf(affinities, K=neighbours, t=10)
    return SpectralClustering(
        count, affinity="precomputed", random_state=0
    ).fit_predict(fused)


def cut() -> None:
    """Cut each real tensor in two, a quarter and the rest, in units 1,000 apart."""

    def scores(data):
        X, given = np.moveaxis(data.X, data.mode, 0), {"n_clusters": data.count}
        axis = 1 + int(np.argmin(X.shape[1:]))
        first, rest = np.split(X, [max(X.shape[axis] // 4, 1)], axis)
        blocks = [1000 * first, rest]
        found = [
            labels(X, **given),
            labels(dict(enumerate(blocks)), **given),
            labels(np.concatenate(blocks, axis), **given),
            _fused_networks(blocks, data.count),
        ]
        return [*map(data.score, found)]

    means = np.mean(each(scores, labelled()), axis=0).round(3)
    names = ["Whole", "As blocks", "Concatenated", "snfpy"]
    table(["", *names], [["Mean ARI, given the count", *means]])


def known() -> None:
    """Reveal five labels a class, or half of a small class, and score the others."""

    def scores(data):
        rng, shown = np.random.default_rng(11), np.full(len(data.truth), -1)
        for label in np.unique(data.truth[data.truth >= 0]):
            items = rng.permutation(np.flatnonzero(data.truth == label))
            shown[items[: np.clip(len(items) // 2, 1, 5)]] = label
        rows = _flat(np.moveaxis(data.X, data.mode, 0))
        found = [
            labels(data.X, data.mode, n_clusters=data.count),
            labels(data.X, data.mode, known=shown),
            labels(data.X, data.mode, known=shown, n_clusters=data.count),
            LabelSpreading("knn").fit(rows, shown).transduction_,
        ]
        rest = (shown < 0) & (data.truth >= 0)
        return [adjusted_rand_score(data.truth[rest], z[rest]) for z in found]

    means = np.mean(each(scores, labelled()), axis=0).round(3)
    names = ["Count only", "Labels only", "Labels and count", "LabelSpreading"]
    table(["Given", *names], [["Mean ARI on the other items", *means]])


if __name__ == "__main__":
    store(command_line(__doc__, planted, cut, known).parse_args().parts)
