"""Check the test for groups and the confidence, and print Markdown tables.

python benchmarks/evidence.py        # every table
python benchmarks/evidence.py nulls  # or other_methods, calibration, dirt
"""

import warnings

import numpy as np
import xarray as xr
from common import command_line, store, table
from joblib import Parallel, delayed
from models import BORDERLINE, DIRT, NULLS, is_right
from sklearn.metrics import adjusted_rand_score, roc_auc_score

import tensorclust_nb as tc

LENGTHS = (20, 100, 500)
BANDS = (0.6, 0.8, 0.95)


def over_seeds(work, n_seeds: int) -> list:
    """Return `work(seed, rng)` for each seed, without warnings, on all the cores."""

    def quietly(seed: int):
        with warnings.catch_warnings(action="ignore"):
            return work(seed, np.random.default_rng(seed))

    return Parallel(-1)(delayed(quietly)(seed) for seed in range(n_seeds))


def nulls() -> None:
    """Count the fits, of 100, that report groups where there are none."""

    def count(make, n: int) -> int:
        def has_groups(seed, rng):
            model = tc.cluster(make(rng, n), modes=0, n_resamples=0, random_state=seed)
            return model.labels_.max() > 0

        return sum(over_seeds(has_groups, 100))

    table(
        ["No groups", *(f"{n} items" for n in LENGTHS)],
        ([name, *(count(make, n) for n in LENGTHS)] for name, make in NULLS.items()),
    )


def batches() -> None:
    """Count the fits, of 200, that report groups in 80 items after `adjust`."""

    def count(size: int) -> int:
        def has_groups(seed, rng):
            batch = np.arange(80) // size
            spreads = rng.lognormal(0, 0.5 * (seed % 2), (80, 1, 1))[batch]
            X = rng.normal(size=(80, *rng.integers(5, 25, 2))) * spreads
            X += 1.5 * rng.normal(size=X.shape)[batch]
            X = xr.DataArray(X, {"batch": ("dim_0", batch.astype(str))})
            return (
                tc.cluster(X, modes=0, adjust="batch", n_resamples=0).labels_.max() > 0
            )

        return sum(over_seeds(has_groups, 200))

    sizes = 2, 4, 20
    table([f"Batches of {size}" for size in sizes], [map(count, sizes)])


def other_methods() -> None:
    """Count the fits, of 20, that report groups in 40 items without a warning."""
    methods = ["cp_kmeans", "dtc", "tbm", "tlbm", "heterogeneous_tucker", "coco"]
    methods += ["multicluster", "mcam"]

    def count(make, method: str) -> int | str:
        def is_fooled(seed, rng):
            model = tc.cluster(make(rng, 40), method, modes=0, random_state=seed)
            is_warned = any("no split was detected" in w for w in model.warnings_)
            return model.labels_.max() > 0 and not is_warned

        has_gaps = np.isnan(make(np.random.default_rng(0), 40)).any()
        return "" if has_gaps and method == "mcam" else sum(over_seeds(is_fooled, 20))

    table(
        ["No groups", *(f"`{method}`" for method in methods)],
        ([name, *(count(make, m) for m in methods)] for name, make in NULLS.items()),
    )


def calibration() -> None:
    """Compare the confidence with the share of items that are right, over 60 fits."""

    def row(name: str) -> list[str]:
        def scored(seed, rng):
            X, truth = BORDERLINE[name](rng)
            rank = 2 if "paper" in name else "auto"  # The paper gives it.
            model = tc.cluster(X, rank=rank, n_clusters=4, modes=0, random_state=seed)
            return is_right(truth, model.labels_), model.confidence_[0]

        right, confidence = np.hstack(over_seeds(scored, 60))
        bands = [np.digitize(confidence, BANDS) == b for b in range(len(BANDS) + 1)]
        cells = [
            f"{confidence[b].mean():.2f}, {right[b].mean():.2f} ({b.sum()})"
            for b in bands
        ]
        return [name, *cells, f"{roc_auc_score(right, confidence):.2f}"]

    names = ["under 0.6", "0.6 to 0.8", "0.8 to 0.95", "0.95 or more"]
    table(["Confidence, share right (items)", *names, "AUC"], map(row, BORDERLINE))


def dirt() -> None:
    """Score the groups of dirty tensors over ten seeds, with nothing given."""

    def row(name: str) -> list[str]:
        def score(seed, rng):
            X, truth = DIRT[name](rng)
            model = tc.cluster(X, modes=0, n_resamples=0)
            return adjusted_rand_score(truth, model.labels_)

        scores = over_seeds(score, 10)
        return [name, f"{np.mean(scores):.2f}", f"{min(scores):.2f}"]

    table(["Data", "Mean ARI", "Lowest"], map(row, DIRT))


if __name__ == "__main__":
    parser = command_line(__doc__, nulls, batches, other_methods, calibration, dirt)
    store(parser.parse_args().parts)
