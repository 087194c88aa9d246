"""Score the default fit beside the usual recipes, and print Markdown tables.

    python benchmarks/accuracy.py       # every table
    python benchmarks/accuracy.py real  # or methods, synthetic, selectors

`labelled.py` says where the real tensors are read from.
"""

import warnings
from collections.abc import Callable
from functools import partial

import numpy as np
from common import command_line, store, table
from joblib import Parallel, delayed
from labelled import (
    FIRST,
    Labelled,
    cp_recipe,
    labelled,
    tucker_recipe,
    umap_recipe,
    unfolding_recipe,
)
from sklearn.metrics import adjusted_rand_score

import tensorclust_nb as tc
from tensorclust_nb.datasets import make_correlated, make_multi_mode, make_single_mode

Recipe = Callable[[Labelled, int], np.ndarray]
SETS = ["The wider set", "The first seven", "All"]


def scores(recipe: Recipe, n_seeds: int = 3) -> np.ndarray:
    """Return a recipe's mean adjusted Rand index on each real tensor."""

    def score(data: Labelled) -> float:
        with warnings.catch_warnings(action="ignore"):
            return np.mean([data.score(recipe(data, seed)) for seed in range(n_seeds)])

    return np.array(Parallel(-1, max_nbytes=None)(map(delayed(score), labelled())))


def means(values: np.ndarray) -> list[str]:
    """Average the tensors' scores over each of the sets."""
    is_first = np.array([data.name in FIRST for data in labelled()])
    parts = values[~is_first], values[is_first], values
    return [f"{part.mean():.3f}" if len(part) else "" for part in parts]


def ours(data: Labelled, seed: int, told: bool = True, **options) -> np.ndarray:
    """Return the default method's labels."""
    count = data.count if told else "auto"
    options = {"n_clusters": count, "n_resamples": 0} | options
    return tc.cluster(data.X, modes=data.mode, random_state=seed, **options).labels_


def real() -> None:
    """Score the default fit and the usual recipes on each labelled tensor."""
    recipes = {
        "Ours": ours,
        "Ours, no count": partial(ours, told=False),
        "UMAP": umap_recipe,
        "TensorLy CP": cp_recipe,
        "TensorLy Tucker": tucker_recipe,
        "k-means": unfolding_recipe,
    }
    columns = [scores(recipe) for recipe in recipes.values()]
    rows = [
        [data.name, data.count, *(f"{column[i]:.2f}" for column in columns)]
        for i, data in enumerate(labelled())
    ]
    totals = zip(SETS, *map(means, columns), strict=True)
    rows += [[f"**{name}**", "", *cells] for name, *cells in totals]
    table(["Tensor", "Groups", *recipes], rows)


def other(data: Labelled, seed: int, method: str, **options) -> np.ndarray:
    """Return another method's labels, with the count given."""
    options |= {"n_clusters": data.count, "modes": data.mode, "random_state": seed}
    return tc.cluster(data.X, method, **options).labels_


def methods() -> None:
    """Score the library's other partitioning methods, with the count given."""
    chosen = {
        "`CPKMeans`, rank 10": {"method": "cp_kmeans", "rank": 10},
        "`TensorBlockModel`": {"method": "tbm"},
        "The same, degree-corrected": {"method": "tbm", "degree_corrected": True},
        "`TensorLatentBlockModel`": {"method": "tlbm"},
        "`HeterogeneousTucker`": {"method": "heterogeneous_tucker"},
        "`MultiCluster`": {"method": "multicluster"},
        "`DynamicTensorClustering`, rank 10": {"method": "dtc", "rank": 10},
        "`ConvexCoClustering`": {"method": "coco"},
    }
    rows = (
        [name, *means(scores(partial(other, **o), 1))] for name, o in chosen.items()
    )
    table(["Method", *SETS], rows)


def simulate(make, n_seeds=20, missing=0.0, **options):
    """Return mean recovery error, clustering error, ARI and share of right counts."""
    recovery, by_mode = [], []
    for seed in range(n_seeds):
        data = make(random_state=seed)
        hidden = np.random.default_rng(seed).random(data.tensor.shape) < missing
        X = np.where(hidden, np.nan, data.tensor)
        model = tc.cluster(X, random_state=seed, n_resamples=0, **options)
        recovery.append(tc.metrics.recovery_error(data.signal, model.reconstruct()))
        for mode in model.modes_:
            truth, found = data.labels[mode], model.mode_labels_[mode]
            error = tc.metrics.clustering_error(truth, found)
            right = truth.max() == found.max()
            by_mode.append([error, adjusted_rand_score(truth, found), right])
    return [f"{value:.3f}" for value in [np.mean(recovery), *np.mean(by_mode, axis=0)]]


def synthetic() -> None:
    """Score the default fit on the paper's models, correlated factors and noise."""
    weak, plain = partial(make_correlated, noise=3), partial(make_correlated, noise=1)
    cases = [
        (
            "Table 1, μ = 0.1",
            "rank, count",
            partial(make_single_mode, 8, 20, 0.1, 0.001),
            {"rank": 2, "n_clusters": 4, "modes": 2},
        ),
        (
            "Figure 3, σ = 5",
            "rank, counts",
            partial(make_multi_mode, noise=5),
            {"rank": 2, "n_clusters": 4},
        ),
        ("Correlated, σ = 3", "counts", weak, {"n_clusters": (4, 3, 5)}),
        ("Correlated, σ = 3", "nothing", weak, {}),
        ("Correlated, σ = 1", "nothing", plain, {}),
        ("Correlated, σ = 1, 30% missing", "nothing", plain, {"missing": 0.3}),
    ]
    table(
        ["Model", "Given", "Recovery error", "Clustering error", "ARI", "Right count"],
        (
            [name, told, *simulate(make, 40, **options)]
            for name, told, make, options in cases
        ),
    )
    shapes = [(20, 20, 40), (40, 30, 50), (12, 10, 8), (8, 7, 6, 5), (50, 30)]

    def calm(shape, seed):
        X = np.random.default_rng(seed).normal(size=shape)
        return set(tc.cluster(X, random_state=seed, n_resamples=0).n_clusters_) == {1}

    table(
        ["Pure noise", *("×".join(map(str, shape)) for shape in shapes)],
        [
            [
                "One group in every mode, of 40",
                *(sum(calm(s, seed) for seed in range(40)) for s in shapes),
            ]
        ],
    )


def selectors() -> None:
    """Score each selector of the count, with the other settings on "auto"."""
    plain = partial(make_correlated, noise=1)

    def row(name: str) -> list[str]:
        real_mean = means(scores(partial(ours, n_clusters=name), 1))[-1]
        return [f'`"{name}"`', real_mean, *simulate(plain, 10, n_clusters=name)[2:]]

    table(
        ["`n_clusters`", "Real tensors: ARI", "Correlated, σ = 1: ARI", "Right count"],
        map(row, ["auto", "bic", "compact", "modularity", "silhouette", "gap"]),
    )


if __name__ == "__main__":
    warnings.simplefilter("ignore", tc.TensorClustWarning)
    parser = command_line(__doc__, real, methods, synthetic, selectors)
    store(parser.parse_args().parts)
