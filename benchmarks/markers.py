"""Whether the top markers are the planted ones, on random tensors.

Each tensor is donor × context × gene, with its modes shuffled and every trait drawn on
its own. A marker is right if its gene was planted, and the planted means of its cells
differ between the cluster and the other donors in the direction that it states.
"""

import sys
import warnings

import numpy as np
import pandas as pd
import xarray as xr
from common import store, table
from sklearn.metrics import adjusted_rand_score

import tensorclust_nb as tc

TRAITS = {
    "values": [
        "Gaussian",
        "mixed units",
        "log-normal",
        "counts",
        "counts, uneven depth",
    ],
    "pattern": ["level", "one context", "opposed contexts", "stretch", "trend"],
    "gaps": ["none", "cells", "drop-out"],
    "batches": ["none", "2 to 4"],
}
TOP = 5


def _pattern(rng, kind, length):
    """Return how one gene differs over the contexts, with a peak of 1."""
    shape, (a, b) = np.zeros(length), rng.choice(length, 2, replace=False)
    if kind == "level":
        return shape + 1
    if kind == "trend":
        return np.linspace(-1, 1, length)
    if kind == "stretch":
        shape[min(a, length - 2) :][:2] = 1
        return shape
    shape[a], shape[b] = 1, -1.0 * (kind == "opposed contexts")
    return shape


def _recorded(rng, cells, groups, kind):
    n_genes = cells.shape[2]
    if kind == "mixed units":
        return (cells + rng.uniform(0, 50, n_genes)) * 10 ** rng.uniform(-2, 3, n_genes)
    if kind == "Gaussian":
        return cells + rng.normal(0, 3, n_genes)
    means = np.exp(0.35 * cells + rng.normal(3, 1, n_genes))
    if kind == "log-normal":
        return means
    depths = rng.lognormal(0, 0.2, len(groups))
    depths[groups == 0] /= 3 if kind == "counts, uneven depth" else 1
    return rng.poisson(means * depths[:, None, None]).astype(float)


def planted_study(seed):
    """Return a labelled tensor, the groups, the planted means, and the traits."""
    rng = np.random.default_rng(seed)
    traits = {name: str(rng.choice(kinds)) for name, kinds in TRAITS.items()}
    count, length, n_genes = rng.integers([2, 4, 40], [4, 11, 161])
    groups = rng.permutation(np.arange(rng.integers(16 * count, 30 * count)) % count)
    means = np.zeros((count, length, n_genes))
    for group in range(count - 1):
        for gene in rng.choice(n_genes, rng.integers(6, 11), replace=False):
            size = rng.uniform(2.5, 4.5) * rng.choice([1, 1, -1])
            means[group, :, gene] = size * _pattern(rng, traits["pattern"], length)
    cells = means[groups] + rng.normal(size=(len(groups), length, n_genes))
    cells += 0.3 * rng.normal(size=(len(groups), 1, n_genes))  # a donor's own levels
    batch = rng.permutation(np.arange(len(groups)) % rng.integers(2, 5))
    if traits["batches"] != "none":
        cells += 2 * rng.normal(size=(batch.max() + 1, 1, n_genes))[batch]
    cells = _recorded(rng, cells, groups, traits["values"])
    if traits["gaps"] == "cells":
        cells[rng.random(cells.shape) < 0.2] = np.nan
    elif traits["gaps"] == "drop-out":
        cells[np.arange(length) > rng.integers(2, 2 * length, (len(groups), 1))] = (
            np.nan
        )
    dims = [
        "donor",
        "day" if traits["pattern"] in ("stretch", "trend") else "tissue",
        "gene",
    ]
    X = xr.DataArray(cells, {"batch": ("donor", batch)}, dims)
    planted = xr.DataArray(means[groups], dims=dims)
    return X.transpose(*rng.permutation(dims).tolist()), groups, planted, traits


def is_planted(marker, planted, labels):
    """Tell whether the planted means differ as a row of `markers` says."""
    if marker.mode != "gene":
        return False
    cells = planted.isel(marker.cells).mean("gene")
    if marker.kind == "trend":
        cells = cells * np.linspace(-1, 1, cells.shape[1])
    means = cells.values.mean(axis=1)
    gap = (
        means[labels == marker.cluster].mean() - means[labels != marker.cluster].mean()
    )
    return bool(gap * np.sign(marker.effect) > 1e-9)


def trial(seed):
    """Fit with the true count, and mark each cluster's top markers."""
    X, groups, planted, traits = planted_study(seed)
    adjust = None if traits["batches"] == "none" else "batch"
    with warnings.catch_warnings(action="ignore"):
        model = tc.cluster(X, modes="donor", n_clusters=groups.max() + 1, adjust=adjust)
        found = model.markers(X, top=TOP)
    return traits | {
        "right": sum(
            is_planted(row, planted, model.labels_) for row in found.itertuples()
        ),
        "listed": len(found),
        "places": TOP * (groups.max() + 1),
        "found": adjusted_rand_score(groups, model.labels_) > 0.9,
    }


def markers(n_tensors=200):
    """Print the share of the top five places that planted markers fill."""
    trials = pd.DataFrame(map(trial, range(n_tensors)))
    parts = [("all", trials)]
    parts += [
        (f"{name}: {kind}", rows)
        for name in TRAITS
        for kind, rows in trials.groupby(name)
    ]
    table(
        [
            "Tensors",
            "Number",
            "Groups found",
            "Planted, of those listed",
            "Planted, of five places",
        ],
        (
            [name, len(rows), f"{rows['found'].mean():.0%}"]
            + [
                f"{rows['right'].sum() / rows[k].sum():.1%}"
                for k in ("listed", "places")
            ]
            for name, rows in parts
        ),
    )


if __name__ == "__main__":
    store([markers], *map(int, sys.argv[1:]))
