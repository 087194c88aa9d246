"""The heterogeneous Tucker model against its closed form and finite differences."""

import numpy as np
import pytest
from helpers import planted, same_partitions

import tensorclust_nb as tc
from tensorclust_nb.methods.heterogeneous_tucker import best_span, heterogeneous_tucker
from tensorclust_nb.methods.multinomial import Point, trust_region
from tensorclust_nb.tensor.algebra import project_array
from tensorclust_nb.tensor.input.convert import as_tensor

pytestmark = pytest.mark.filterwarnings("error")


def objective(B, V):
    return -np.trace(B @ B.T @ V @ np.linalg.inv(V.T @ V) @ V.T) / 2


@pytest.mark.parametrize(("n", "count"), [(12, 2), (30, 3), (60, 6)])
def test_both_solvers_reach_the_least_value(n, count):
    rng = np.random.default_rng(n)
    B = rng.normal(size=(n, 8)) + 1
    mean = B.mean(axis=0)
    top = np.linalg.svdvals(B - mean)[: count - 1]
    least = -(n * mean @ mean + top @ top) / 2
    V = trust_region(B, rng.dirichlet(np.ones(count), n))
    assert V.min() > 0 and np.allclose(V.sum(axis=1), 1)
    assert objective(B, V) == pytest.approx(least)
    assert objective(B, best_span(B, count)) == pytest.approx(least)


def test_the_derivatives_match_finite_differences():
    rng, h = np.random.default_rng(0), 1e-6
    B, V = rng.normal(size=(9, 5)), rng.dirichlet(np.full(3, 5), 9)
    point = Point(B, V)
    nudges = h * np.eye(V.size).reshape(-1, *V.shape)
    slopes = [(objective(B, V + d) - objective(B, V - d)) / (2 * h) for d in nudges]
    assert np.allclose(point.plain_gradient.ravel(), slopes, atol=1e-6)
    xi = rng.normal(size=V.shape)
    xi -= xi.mean(axis=1, keepdims=True)
    change = (Point(B, V + h * xi).gradient - Point(B, V - h * xi).gradient) / (2 * h)
    change -= xi * point.gradient / V / 2
    expected = change - change.sum(axis=1, keepdims=True) * V
    assert np.allclose(point.hessian(xi), expected, atol=1e-5)


@pytest.mark.parametrize("by_trust_region", [False, True])
def test_the_error_never_rises(by_trust_region):
    rng = np.random.default_rng(0)
    X = rng.normal(size=(7, 15, 6))
    start = [np.linalg.qr(rng.normal(size=(d, 3)))[0] for d in X.shape]
    V = rng.dirichlet(np.ones(3), 15) if by_trust_region else None
    fits = [heterogeneous_tucker(as_tensor(X), 1, 3, start, n, V) for n in range(1, 6)]
    assert np.diff([fit.rss for fit in fits]).max() < 0
    fitted = project_array(fits[-1].core, [u.T for u in fits[-1].factors])
    assert fits[-1].rss == pytest.approx(np.square(X - fitted).sum())


@pytest.mark.parametrize("algorithm", ["svd", "trust_region"])
@pytest.mark.parametrize("mode", [0, 1, 2])
def test_copies_of_low_rank_slices_are_fitted_exactly(algorithm, mode):
    rng, truth = np.random.default_rng(0), np.arange(20) % 4
    slices = rng.normal(size=(4, 9, 2)) @ rng.normal(size=(4, 2, 10))
    X = np.moveaxis(slices[truth], 0, mode)
    model = tc.HeterogeneousTucker(4, modes=mode, rank=8, algorithm=algorithm).fit(X)
    assert same_partitions([model.labels_], [truth])
    assert np.allclose(model.reconstruct(), X, atol=1e-4)
    assert model.explained_variance_ == pytest.approx(1)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"modes": (0, 1)}, "at most 1"),
        ({"rank": (2, 2, 2)}, "each of the 2 modes"),
        ({"rank": 0}, "rank"),
        ({"rank": "elbow"}, "rank.*auto"),
        ({"algorithm": "newton"}, "algorithm.*svd"),
    ],
)
def test_bad_arguments_are_named(options, message):
    with pytest.raises(ValueError, match=message):
        tc.HeterogeneousTucker(**options).fit(planted()[0])
