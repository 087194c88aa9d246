"""Random tensors whose answer is plain, with every trait drawn on its own.

An even seed has one group on mode 0. An odd seed has two to eight, whose mean slices
lie at least fourteen deviations of the noise apart before anything is done to them.
"""

import numpy as np
from scipy.spatial.distance import pdist

TRAITS = {
    "sizes": ["equal", "uneven", "a group of five"],
    "factor": ["none", "Gaussian", "skewed", "uniform"],
    "noise": ["white", "by cell", "by item", "serial", "t(4)"],
    "values": ["as drawn", "mixed units", "log-normal", "counts", "with wild cells"],
    "gaps": ["none", "none", "cells", "drop-out"],
    "items": ["distinct", "distinct", "in triplicate", "with a wild item"],
}
APART = 14


def _labels(rng, n, kind):
    count = int(rng.integers(2, min(8, n // 8) + 1))
    shares = rng.uniform(0.2, 1, count) if kind == "uneven" else np.ones(count)
    shares[0] *= kind != "a group of five"
    sizes = 5 + rng.multinomial(n - 5 * count, shares / shares.sum())
    return rng.permutation(np.arange(count).repeat(sizes))


def _background(rng, shape, traits):
    kind, n = traits["noise"], shape[0]
    noise = rng.standard_t(4, shape) if kind == "t(4)" else rng.normal(size=shape)
    if kind in ("by cell", "by item"):
        noise *= rng.lognormal(0, 0.3, shape[1:] if kind == "by cell" else (n, 1, 1))
    for t in range(1, shape[2] if kind == "serial" else 0):
        noise[..., t] = 0.7 * noise[..., t - 1] + 0.7 * noise[..., t]
    scores = {
        "none": np.zeros(n),
        "Gaussian": rng.normal(size=n),
        "skewed": rng.exponential(size=n) - 1,
        "uniform": rng.uniform(-1.7, 1.7, n),
    }[traits["factor"]]
    return noise + np.multiply.outer(scores, 0.5 * rng.normal(size=shape[1:]))


def _recorded(rng, X, traits):
    if traits["values"] == "mixed units":
        X = (X + 50) * 10 ** rng.uniform(-2, 2, (X.shape[1], 1))
    elif traits["values"] == "log-normal":
        X = np.exp(0.6 * X)
    elif traits["values"] == "counts":
        X = rng.poisson(np.exp(3 + 0.4 * X.clip(-15, 15))).astype(float)
    elif traits["values"] == "with wild cells":
        X.flat[rng.choice(X.size, 3)] = -999
    if traits["gaps"] == "cells":
        X[rng.random(X.shape) < 0.2] = np.nan
    elif traits["gaps"] == "drop-out":
        last = rng.integers(X.shape[2] // 2, 2 * X.shape[2], (len(X), 1, 1))
        X = np.where(np.arange(X.shape[2]) <= last, X, np.nan)
    return X


def plain_problem(seed):
    """Return a tensor, the labels of mode 0 (-1 for a wild item), and the traits."""
    rng = np.random.default_rng(seed)
    traits = {name: str(rng.choice(kinds)) for name, kinds in TRAITS.items()}
    shape = int(20 * 20 ** rng.random()), *rng.integers(6, 25, 2)
    X, truth = _background(rng, shape, traits), np.zeros(shape[0], int)
    if seed % 2:
        truth = _labels(rng, shape[0], traits["sizes"])
        means = rng.normal(size=(truth.max() + 1, *shape[1:]))
        X += means[truth] * APART / pdist(means.reshape(len(means), -1)).min()
    if traits["items"] == "in triplicate":
        X, truth = X.repeat(3, axis=0), truth.repeat(3)
        X += 0.1 * rng.normal(size=X.shape)
    elif traits["items"] == "with a wild item":
        X[0], truth[0] = 8 * rng.normal(size=shape[1:]), -1
    return _recorded(rng, X, traits), truth, traits
