"""Time the default fit on tall and wide tensors, and print Markdown tables.

python benchmarks/speed_shapes.py       # every table; needs 4 GB of memory
python benchmarks/speed_shapes.py tall  # or growth
"""

import warnings
from functools import partial

import numpy as np
from common import command_line, header, in_turns, row, seconds, store
from sklearn.cluster import KMeans
from sklearn.decomposition import PCA
from sklearn.metrics import adjusted_rand_score
from speed import correlated, peak_bytes

import tensorclust_nb as tc

N_GROUPS = 7


def grouped(shape: tuple[int, ...], size: float = 1) -> tuple[np.ndarray, np.ndarray]:
    """Draw seven random mean slices in unit noise, and the first mode's labels."""
    rng = np.random.default_rng(0)
    labels, X = rng.permutation(np.arange(shape[0]) % N_GROUPS), rng.normal(size=shape)
    for group in range(N_GROUPS):
        X[labels == group] += size * rng.normal(size=shape[1:])
    return X, labels


def messy(X: np.ndarray) -> np.ndarray:
    """Give the second mode's items their own units, and hide a fifth of the cells."""
    rng = np.random.default_rng(0)
    X = X * rng.lognormal(0, 2, (X.shape[1], 1))
    return np.where(rng.random(X.shape) < 0.2, np.nan, X)


def pca_recipe(X: np.ndarray) -> np.ndarray:
    """Run PCA to 10 dimensions, with 0 for a gap, and k-means from 10 starts."""
    rows = X.reshape(len(X), -1)
    rows = np.nan_to_num(rows) if np.isnan(rows[:100]).any() else rows
    scores = PCA(10, random_state=0).fit_transform(rows)
    return KMeans(N_GROUPS, n_init=10, random_state=0).fit_predict(scores)


def tall() -> None:
    """Time 150,000 × 9 × 14 beside PCA and k-means, which is told the count."""
    X, truth = grouped((150_000, 9, 14))
    header(
        *("150,000 × 9 × 14", "Ours, s", "ARI", "PCA and k-means, s", "ARI"),
        *("Ours ÷ theirs", "Extra memory ÷ tensor"),
    )
    for name, cells, modes in [
        ("Every mode", X, None),
        ("The first mode", X, 0),
        ("The first mode, with mixed units and gaps", messy(X), 0),
    ]:
        runs = [partial(tc.cluster, cells, modes=modes), partial(pca_recipe, cells)]
        scores = [adjusted_rand_score(truth, z) for z in (runs[0]().labels_, runs[1]())]
        ours, peer = in_turns([partial(seconds, run, 1, False) for run in runs], 5)
        memory = peak_bytes(runs[0]) / X.nbytes
        figures = ours, scores[0], peer, scores[1], ours / peer, memory
        row(name, *(f"{value:.2f}" for value in figures))


def growth() -> None:
    """Time the fit, and measure its memory, on ten times the data."""
    header("Tensors", "Seconds", "Growth", "Extra memory, MB", "Growth", "÷ tensor")
    for name, make, lengths, modes in [
        ("139³ → 300³", lambda n: correlated((n, n, n))[0], (139, 300), None),
        (
            "150,000 → 1.5 million items of 9 × 14",
            lambda n: grouped((n, 9, 14))[0],
            (150_000, 1_500_000),
            None,
        ),
        (
            "10⁴ → 10⁵ items of 20 × 20, with mixed units and gaps",
            lambda n: messy(grouped((n, 20, 20))[0]),
            (10**4, 10**5),
            0,
        ),
        (
            "70 slices of 200,000 → 2 million cells",
            lambda n: grouped((70, n, 1000), 0.1)[0],
            (200, 2000),
            0,
        ),
    ]:
        times, sizes = [], []
        for length in lengths:
            fit = partial(tc.cluster, X := make(length), modes=modes)
            sizes.append(peak_bytes(fit) / 1e6)
            times.append(seconds(fit, 3 if X.size < 10**8 else 1, False))
        row(
            name,
            *(f"{times[0]:.2f} → {times[1]:.2f}", f"{times[1] / times[0]:.1f}×"),
            *(f"{sizes[0]:.0f} → {sizes[1]:.0f}", f"{sizes[1] / sizes[0]:.1f}×"),
            f"{1e6 * sizes[1] / X.nbytes:.2f}",
        )


if __name__ == "__main__":
    warnings.simplefilter("ignore", tc.TensorClustWarning)
    store(command_line(__doc__, tall, growth).parse_args().parts)
