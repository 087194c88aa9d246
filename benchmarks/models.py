"""Tensors whose answer is known: dirty ones with groups, and ones with none.

The tests use these too. Each maker takes a random generator, and the groups, if there
are any, are those of mode 0.
"""

import numpy as np
from scipy.optimize import linear_sum_assignment

from tensorclust_nb.datasets import make_single_mode

SLICE = (20, 15)


def groups(rng, n=100, count=4):
    """Return shuffled labels for groups of equal size."""
    return rng.permutation(np.arange(n) % count)


def patterns(rng, count, size, shape=SLICE):
    """Return random slices of rank 2, with this root mean square."""
    left, right = (rng.normal(size=(count, length, 2)) for length in shape)
    slices = left @ right.transpose(0, 2, 1)
    return size * slices / np.sqrt(np.square(slices).mean(axis=(1, 2), keepdims=True))


def clean(rng, size=0.5, n=100, count=4, noise=None):
    """Return a pattern for each group plus unit noise, and the labels."""
    truth, draw = groups(rng, n, count), noise or rng.standard_normal
    return patterns(rng, count, size)[truth] + draw(size=(n, *SLICE)), truth


def changed(change, size=0.5):
    """Return the maker of a clean tensor after `change(X, rng)`."""

    def make(rng):
        X, truth = clean(rng, size)
        return change(X, rng), truth

    return make


def wild_cells(count, value):
    """Return the maker of a tensor in which some cells have a wild value."""

    def change(X, rng):
        X.flat[rng.choice(X.size, count, replace=False)] = value
        return X

    return changed(change)


def wide_feature(factor):
    """Return the maker of a tensor in which one feature has another unit."""
    return changed(lambda X, _: X * np.where(np.arange(20) == 3, factor, 1)[:, None])


def _two_panels(X, rng):
    X, first = X + rng.normal(5, 5, SLICE), groups(rng, count=2) == 0
    X[first, :8] = X[~first, 12:] = np.nan
    return X


def _mostly_missing(X, rng):
    return np.where(rng.random(X.shape) < 0.9, np.nan, X + 100)


def uneven_counts(rng):
    """Return counts with widely different totals, of which a fifth drop to zero."""
    truth = groups(rng)
    rates = np.exp(1 + patterns(rng, 4, 0.5)[truth] + rng.normal(size=(100, 1, 1)))
    return rng.poisson(rates) * (rng.random(rates.shape) > 0.2), truth


def rhythms(rng):
    """Return series whose groups differ in frequency, each item at its own phase."""
    truth, phases = groups(rng), rng.uniform(0, 2 * np.pi, (100, 1, 1))
    angles = 2 * np.pi * np.array([3, 5, 8, 12])[truth, None, None] * np.arange(64) / 64
    return np.sin(angles + phases) + 0.5 * rng.normal(size=(100, 4, 64)), truth


def gap_beside_factor(rng):
    """Return two groups with a clear gap, and a wider smooth factor beside it."""
    truth = groups(rng, count=2)
    scores = np.array([truth - 0.5, 2 * rng.normal(size=100)])
    signal = np.einsum("ri,rjk->ijk", scores, patterns(rng, 2, 1))
    return signal + rng.normal(size=signal.shape), truth


DIRT = {
    "clean": clean,
    "3 cells of -999": wild_cells(3, -999),
    "5 cells of 50": wild_cells(5, 50),
    "1 cell of 99999999": wild_cells(1, 99999999),
    "a feature times 10": wide_feature(10),
    "a feature times 30": wide_feature(30),
    "an offset of 1e6": changed(lambda X, _: X + 1e6),
    "noise from t(2)": lambda rng: clean(
        rng, noise=lambda size: rng.standard_t(2, size)
    ),
    "baselines and two panels": changed(_two_panels, size=1),
    "90% missing and an offset": changed(_mostly_missing, size=1),
    "signs only": changed(lambda X, _: X > 0),
    "exponentiated": changed(lambda X, _: np.exp(2 * X)),
    "uneven counts with dropouts": uneven_counts,
    "rhythms at any phase": rhythms,
    "100 groups": lambda rng: clean(rng, 1, 600, 100),
    "a gap beside a wide factor": gap_beside_factor,
}


def smooth_factors(rng, n):
    """Return one Gaussian cloud of rank 3, plus noise."""
    factors = [rng.normal(size=(length, 3)) for length in (n, *SLICE)]
    signal = np.einsum("ir,jr,kr->ijk", *factors)
    return signal + 0.5 * rng.normal(size=signal.shape)


def dropping_out(rng, n):
    """Return a smooth cloud whose items each stop at some visit, and skip others."""
    last = np.minimum(rng.geometric(0.18, (n, 1, 1)), SLICE[1])
    skipped = (rng.random((n, 1, SLICE[1])) < 0.1) & (np.arange(SLICE[1]) > 0)
    gone = (np.arange(SLICE[1]) >= last) | skipped
    return np.where(gone, np.nan, smooth_factors(rng, n))


def autoregressive(rng, n):
    """Return noise with a correlation of 0.8 along the last mode."""
    X = rng.normal(size=(n, *SLICE))
    for step in range(1, SLICE[1]):
        X[..., step] = 0.8 * X[..., step - 1] + 0.6 * X[..., step]
    return X


NULLS = {
    "Gaussian noise": lambda rng, n: rng.normal(size=(n, *SLICE)),
    "smooth factors": smooth_factors,
    "rare events": lambda rng, n: rng.random((n, *SLICE)) < 0.02,
    "counts with uneven totals": lambda rng, n: rng.poisson(
        rng.lognormal(size=(n, 1, 1)) * rng.gamma(2, 1, SLICE)
    ),
    "a cloud with drop-out": dropping_out,
    "t(3) noise": lambda rng, n: rng.standard_t(3, (n, *SLICE)),
    "AR(0.8) noise": autoregressive,
    "mixed scales": lambda rng, n: (
        rng.normal(size=(n, *SLICE)) * rng.lognormal(0, 1.5, (SLICE[0], 1))
    ),
}


def _borderline_paper(rng):
    data = make_single_mode(n_items=80, noise=1.4, random_state=rng)
    return np.moveaxis(data.tensor, 2, 0), data.labels[2]


def _borderline_counts(rng):
    truth = groups(rng, 120)
    rates = np.exp(patterns(rng, 4, 0.24)[truth] + 0.5 * rng.normal(size=(120, 1, 1)))
    return rng.poisson(rates), truth


def _borderline_spread(rng):
    truth, basis = groups(rng, 150), patterns(rng, 8, 0.4)
    scores = 1.1 * rng.normal(size=(4, 8))[truth] + rng.normal(size=(150, 8))
    return np.tensordot(scores, basis, 1) + rng.normal(size=(150, *SLICE)), truth


# Four groups each, of which about a tenth of the items are wrongly assigned.
BORDERLINE = {
    "the paper's Table 1": _borderline_paper,
    "faint patterns": lambda rng: clean(rng, 0.235),
    "counts with uneven totals": _borderline_counts,
    "groups that vary in eight ways": _borderline_spread,
}


def is_right(truth, labels):
    """Tell which items are right, under the best matching of groups."""
    shared = np.zeros((labels.max() + 1, truth.max() + 1))
    np.add.at(shared, (labels, truth), 1)
    matched = np.full(len(shared), -1)
    ours, theirs = linear_sum_assignment(shared, maximize=True)
    matched[ours] = theirs
    return matched[labels] == truth
