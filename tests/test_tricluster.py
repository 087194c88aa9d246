"""TriCluster against brute force, and against its authors' example."""

from itertools import combinations, permutations, product

import numpy as np
import pytest
from helpers import as_lists, real_file
from scipy.sparse import coo_array

import tensorclust_nb as tc
from tensorclust_nb.methods.tricluster import maximal_boxes

pytestmark = pytest.mark.filterwarnings("error")


def brute_force(X, epsilon, sizes, spreads=(np.inf,) * 3):
    """List every box with no bad 2 × 2 table, and keep those inside no other."""
    bits = 1 << np.arange(sum(X.shape))
    bits = np.split(bits, np.cumsum(X.shape)[:2])
    bad = [
        sum(b[i] for b, i in zip(bits, c, strict=True))
        for c in np.argwhere(~(abs(X) > 0))
    ]
    for fixed, (p, q) in [(0, (1, 2)), (1, (0, 2)), (2, (0, 1))]:
        pairs = [combinations(range(X.shape[k]), 2) for k in (p, q)]
        for i, (a, b), (c, d) in product(range(X.shape[fixed]), *pairs):
            table = X.take(i, fixed)
            first, second = table[a, c] * table[b, d], table[a, d] * table[b, c]
            low, high = sorted([abs(first), abs(second)])
            if first * second < 0 or high > (1 + epsilon) * low:
                bad.append(
                    bits[fixed][i] + bits[p][[a, b]].sum() + bits[q][[c, d]].sum()
                )
    for a, b in combinations(np.ndindex(X.shape), 2):
        [k, *more] = np.flatnonzero(np.subtract(a, b))
        if not more and abs(X[a] - X[b]) > spreads[k]:
            bad.append(sum(bits[m][a[m]] for m in range(3)) + bits[k][b[k]])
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
@pytest.mark.parametrize(
    "make", [powers_of_two, near_the_tolerance, signs_zeros_and_gaps]
)
def test_the_boxes_are_those_of_brute_force(make, sizes):
    n_boxes = 0
    for seed in range(8):
        X, epsilon = make(np.random.default_rng(seed))
        boxes, complete = maximal_boxes(X, epsilon, sizes, 10**5)
        assert complete
        assert sorted(as_lists(boxes)) == brute_force(X, epsilon + 1e-12, sizes)
        n_boxes += len(boxes)
    assert n_boxes > 8


@pytest.mark.parametrize(
    ("make", "spreads"),
    [
        (powers_of_two, (0, np.inf, np.inf)),
        (powers_of_two, (1, 2, 0)),
        (near_the_tolerance, (0.03, 0.04, np.inf)),
        (signs_zeros_and_gaps, (1, 1, 1)),
    ],
)
def test_spreads_hold_the_boxes_as_in_brute_force(make, spreads):
    for seed in range(4):
        X, epsilon = make(np.random.default_rng(seed))
        model = tc.TriCluster(epsilon, (1, 2, 2), max_spreads=spreads[::-1])
        found = model.set_params(max_clusters=999).fit(X.T).clusters_
        expected = brute_force(X, epsilon + 1e-12, (2, 2, 1), spreads)
        assert sorted(box[::-1] for box in as_lists(found)) == expected != []


@pytest.mark.parametrize("options", [{"epsilon": 0.05, "min_sizes": (5, 4, 3)}, {}])
def test_the_authors_three_boxes(options):
    lines = real_file("tricluster_datafile.tab").read_text().splitlines()
    rows = [line.split("\t")[2:12] for line in lines if line[:1].isdigit()]
    X = np.array(rows, float).reshape(8, 20, 10).transpose(1, 2, 0)
    model = tc.TriCluster(**options).fit(X)
    ends = [
        [(2, 8), (0, 4), (2, 6)],
        [(8, 14), (3, 7), (2, 5)],
        [(12, 16), (1, 6), (0, 3)],
    ]
    expected = [[list(range(a, b + 1)) for a, b in box] for box in ends]
    assert as_lists(model.clusters_) == expected
    assert (model.n_cells_, model.n_covered_) == (435, 403)
    assert model.overlap_ == pytest.approx(0.0794, abs=1e-4)


def one_box(noise=0.0):
    rng = np.random.default_rng(0)
    X = rng.normal(size=(40, 7, 6))
    X[:12, :4, :3] = np.einsum("i,j,k", *(rng.normal(size=n) for n in (12, 4, 3)))
    return X * np.exp(noise * rng.normal(size=X.shape))


BOX = [list(range(n)) for n in (12, 4, 3)]


def test_layouts_types_and_units():
    X = one_box()
    for axes in permutations(range(3)):
        found = tc.cluster(X.transpose(axes), "tricluster").clusters_
        assert as_lists(found) == [[BOX[k] for k in axes]]
    frozen = X.repeat(2, axis=1)[:, ::2]
    frozen.flags.writeable = False
    for variant in (frozen, X.astype("f2"), X * 1e-12, X * -1e12, coo_array(X)):
        assert as_lists(tc.cluster(variant, "tricluster").clusters_) == [BOX]


@pytest.mark.parametrize("hidden", [0, 1e6, np.inf])
def test_a_box_holds_no_missing_cell(hidden):
    X = np.ma.masked_array(one_box())
    X[0, 0, 0], X[20] = hidden, hidden
    X[0, 0, 0] = X[20] = np.ma.masked
    with pytest.warns(tc.TensorClustWarning, match=r"unassigned: \[20\]"):
        found = as_lists(tc.cluster(X, "tricluster").clusters_)
    assert found == [[BOX[0][1:], *BOX[1:]], [BOX[0], BOX[1][1:], BOX[2]]]


@pytest.mark.parametrize("shape", [(30, 12, 10), (10, 1, 8), (2, 2, 2)])
def test_a_constant_is_one_box_and_zeros_and_noise_are_none(shape):
    assert tc.cluster(np.full(shape, 3), "tricluster").n_covered_ == np.prod(shape)
    for X in (np.zeros(shape), np.random.default_rng(0).normal(size=shape)):
        assert tc.cluster(X, "tricluster").clusters_ == []


@pytest.mark.parametrize("level", [100, 1e4, 1e8])
def test_a_baseline_makes_no_box_and_hides_none(level):
    rng = np.random.default_rng(0)
    X = level + rng.normal(size=(40, 7, 6))
    assert tc.TriCluster().fit(X).clusters_ == []
    factors = (1 + rng.normal(size=n) / level for n in (12, 4, 3))
    X[:12, :4, :3] = level * np.einsum("i,j,k", *factors)
    X[:12, :4, :3] += 0.02 * rng.normal(size=(12, 4, 3))
    model = tc.TriCluster().fit(X)
    assert as_lists(model.clusters_) == [BOX]
    assert model.epsilon_ < 2 / level


def test_near_copies_are_merged_dropped_or_reported():
    X = one_box(noise=0.005)
    assert len(tc.TriCluster().fit(X).clusters_) > 5
    assert as_lists(tc.TriCluster(min_fill=0.7).fit(X).clusters_) == [BOX]
    assert len(tc.TriCluster(max_covered=0.2).fit(X).clusters_) == 1
    with pytest.warns(tc.TensorClustWarning, match="max_clusters=2"):
        assert len(tc.TriCluster(max_clusters=2).fit(X).clusters_) == 2


def test_the_cap_is_reported_and_its_boxes_are_coherent():
    X = np.exp(0.01 * np.random.default_rng(0).normal(size=(60, 8, 6)))
    with pytest.warns(tc.TensorClustWarning, match="max_steps=2000"):
        model = tc.TriCluster(0.03, max_steps=2000, max_clusters=5000).fit(X)
    assert model.clusters_ and not model.converged_
    for box in model.clusters_:
        logs = np.log(X[np.ix_(*box)])
        for table in (logs, logs.transpose(1, 2, 0), logs.transpose(2, 0, 1)):
            assert np.ptp(table[:, None] - table, axis=2).max() <= np.log(1.03)


@pytest.mark.parametrize(
    ("X", "options", "message"),
    [
        (np.ones((4, 4, 4, 4)), {}, "exactly 3 modes"),
        (np.ones((4, 4)), {}, "3 modes"),
        (one_box(), {"epsilon": -1}, "epsilon"),
        (one_box(), {"min_sizes": (5, 8, 2)}, "mode 1.*only 7"),
        (one_box(), {"min_sizes": (5, 2)}, "min_sizes"),
        (one_box(), {"min_sizes": 1}, "at least 2 in the longest"),
        (one_box(), {"max_spreads": (1, 1)}, "max_spreads.*one number or 3"),
        (one_box(), {"max_spreads": (1, None, -1)}, "max_spreads"),
        (one_box() * np.inf, {}, "infinite"),
    ],
)
def test_bad_input_is_named(X, options, message):
    with pytest.raises(ValueError, match=message):
        tc.TriCluster(**options).fit(X)
