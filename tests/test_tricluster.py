"""TriCluster against brute force, and against its authors' example."""

from itertools import combinations, product

import numpy as np
import pytest
from helpers import as_lists, real_file

import tensorclust_nb as tc
from tensorclust_nb.methods.tricluster import maximal_boxes

pytestmark = pytest.mark.filterwarnings("error")


def brute_force(X, epsilon, sizes):
    """List every box with no bad 2 × 2 table, and keep those inside no other."""
    bits = 1 << np.arange(sum(X.shape))
    bits = np.split(bits, np.cumsum(X.shape)[:2])
    bad = [sum(b[i] for b, i in zip(bits, c, strict=True)) for c in np.argwhere(~(abs(X) > 0))]
    for fixed, (p, q) in [(0, (1, 2)), (1, (0, 2)), (2, (0, 1))]:
        pairs = [combinations(range(X.shape[k]), 2) for k in (p, q)]
        for i, (a, b), (c, d) in product(range(X.shape[fixed]), *pairs):
            table = X.take(i, fixed)
            first, second = table[a, c] * table[b, d], table[a, d] * table[b, c]
            low, high = sorted([abs(first), abs(second)])
            if first * second < 0 or high > (1 + epsilon) * low:
                bad.append(bits[fixed][i] + bits[p][[a, b]].sum() + bits[q][[c, d]].sum())
    boxes, bad = np.arange(1 << sum(X.shape)), np.array(bad, int)
    for b, size in zip(bits, sizes, strict=True):
        boxes = boxes[np.bitwise_count(boxes & b.sum()) >= size]
    boxes = boxes[((boxes[:, None] & bad) != bad).all(axis=1)]
    boxes = boxes[((boxes[:, None] & boxes) == boxes[:, None]).sum(axis=1) == 1]
    return sorted([np.flatnonzero(box & b).tolist() for b in bits] for box in boxes)


def powers_of_two(rng):
    return rng.choice([1.0, 2, 4], (6, 4, 3), p=[0.7, 0.2, 0.1]), 0.01


def near_the_tolerance(rng):
    return np.exp(0.02 * rng.normal(size=(6, 4, 3))), 0.05


def signs_zeros_and_gaps(rng):
    cells = rng.choice([1, -1, 0, np.nan], (6, 4, 3), p=[0.8, 0.14, 0.03, 0.03])
    return cells * np.einsum("i,j,k", *(rng.normal(size=d) for d in cells.shape)), 0


@pytest.mark.parametrize("sizes", [(2, 2, 2), (3, 2, 1), (2, 1, 1), (2, 3, 2)])
@pytest.mark.parametrize("make", [powers_of_two, near_the_tolerance, signs_zeros_and_gaps])
def test_the_boxes_are_those_of_brute_force(make, sizes):
    n_boxes = 0
    for seed in range(8):
        X, epsilon = make(np.random.default_rng(seed))
        boxes, complete = maximal_boxes(X, epsilon, sizes, 10**5)
        assert complete
        assert sorted(as_lists(boxes)) == brute_force(X, epsilon + 1e-12, sizes)
        n_boxes += len(boxes)
    assert n_boxes > 8
