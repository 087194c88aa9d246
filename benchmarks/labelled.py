"""The real tensors with known groups, and the recipes that people use on them.

The tensors are .npz files under the folder that TENSORCLUST_DATA names. Each has
`tensor` and `truth_<mode>`, in which -1 is unknown. Those of the wider set also have
`labelled_mode`. Files that are absent are left out.
"""

import os
import warnings
from dataclasses import dataclass
from functools import cache
from pathlib import Path

import numpy as np
import pyttb
from sklearn.cluster import KMeans
from sklearn.datasets import load_digits
from sklearn.decomposition import PCA
from sklearn.metrics import adjusted_rand_score
from sklearn.preprocessing import normalize, scale
from tensorly.decomposition import parafac, tucker

FIRST = ["nations", "hcp", "umls", "peru", "basic_motions", "primary_school", "digits"]


@dataclass(frozen=True)
class Labelled:
    """A tensor, and the known groups of one of its modes."""

    name: str
    X: np.ndarray
    mode: int
    truth: np.ndarray

    @property
    def count(self) -> int:
        """The number of known groups."""
        return len(set(self.truth[self.truth >= 0]))

    def score(self, labels: np.ndarray) -> float:
        """Return the adjusted Rand index over the items whose group is known."""
        return adjusted_rand_score(self.truth[self.truth >= 0], labels[self.truth >= 0])


@cache
def labelled() -> list[Labelled]:
    """Return every labelled tensor that is at hand, the first seven last."""
    folder, digits = os.environ.get("TENSORCLUST_DATA"), load_digits()
    found = [Labelled("digits", digits.images, 0, digits.target)]
    for path in Path(folder).rglob("*.npz") if folder else []:
        with np.load(path) as file:
            if "labelled_mode" in file or path.stem in FIRST:
                mode = int(file.get("labelled_mode", 0))
                X, truth = file["tensor"].astype(float), file[f"truth_{mode}"]
                found.append(Labelled(path.stem, X, mode, truth))
    return sorted(found, key=lambda data: (data.name in FIRST, data.name))


def _k_means(rows: np.ndarray, data: Labelled, seed: int) -> np.ndarray:
    return KMeans(data.count, n_init=10, random_state=seed).fit_predict(rows)


def _unfolding(data: Labelled) -> np.ndarray:
    return np.moveaxis(data.X, data.mode, 0).reshape(len(data.truth), -1)


def umap_recipe(data: Labelled, seed: int, n_epochs: int | None = None) -> np.ndarray:
    """Standardise the unfolding, then PCA to 50, UMAP to 10 and k-means."""
    from umap import UMAP  # Its import alone takes seconds.

    with warnings.catch_warnings(action="ignore"):
        rows = np.nan_to_num(scale(_unfolding(data)))
        rows = PCA(min(50, *rows.shape), random_state=seed).fit_transform(rows)
        embed = UMAP(n_components=10, n_epochs=n_epochs, random_state=seed)
        return _k_means(embed.fit_transform(rows), data, seed)


def unfolding_recipe(data: Labelled, seed: int) -> np.ndarray:
    """Run k-means on the unfolding, with 0 for a missing cell."""
    return _k_means(np.nan_to_num(_unfolding(data)), data, seed)


def cp_recipe(data: Labelled, seed: int) -> np.ndarray:
    """Run k-means on a factor of TensorLy's CP model at rank 10."""
    model = parafac(
        np.nan_to_num(data.X), 10, 50, init="random", l2_reg=1e-9, random_state=seed
    )
    return _k_means(model.factors[data.mode], data, seed)


def tucker_recipe(data: Labelled, seed: int) -> np.ndarray:
    """Run k-means on the unit rows of a factor of TensorLy's Tucker model."""
    X = np.nan_to_num(data.X)
    ranks = [
        min(n, data.count if k == data.mode else 10) for k, n in enumerate(X.shape)
    ]
    model = tucker(X, ranks, n_iter_max=20, svd="randomized_svd", random_state=seed)
    return _k_means(normalize(model.factors[data.mode]), data, seed)


def pyttb_recipe(data: Labelled, seed: int) -> np.ndarray:
    """Run k-means on a weighted factor of pyttb's `cp_als` at rank 10."""
    np.random.seed(seed)  # noqa: NPY002  (pyttb draws its start from the global state)
    model = pyttb.cp_als(pyttb.tensor(np.nan_to_num(data.X)), 10, printitn=0)[0]
    return _k_means(model.factor_matrices[data.mode] * model.weights, data, seed)
