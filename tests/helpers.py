"""Data and comparisons that the test modules share."""

import os
from pathlib import Path

import numpy as np
import pytest
from sklearn.metrics import adjusted_rand_score

ROOT = Path(__file__).parents[1]


def real_file(name):
    """Find a file of third-party data under TENSORCLUST_DATA, or skip the test."""
    folder = os.environ.get("TENSORCLUST_DATA")
    found = sorted(Path(folder).rglob(name)) if folder else []
    if not found:
        pytest.skip(f"{name} is not in the folder that TENSORCLUST_DATA names")
    return found[0]


def planted(shape=(12, 10, 8), counts=(3, 2, 2), noise=0.1, seed=0):
    """A block tensor with shuffled, well separated groups, and its labels."""
    rng = np.random.default_rng(seed)
    labels = [
        rng.permutation(np.arange(n) % k) for n, k in zip(shape, counts, strict=True)
    ]
    means = rng.permutation(np.prod(counts)).reshape(counts).astype(float)
    return means[np.ix_(*labels)] + noise * rng.normal(size=shape), labels


def as_lists(blocks):
    return [[items.tolist() for items in block] for block in blocks]


def same_partitions(found, expected):
    return all(
        adjusted_rand_score(a, b) == 1 for a, b in zip(found, expected, strict=True)
    )
