"""CP ranks, gaps and constraints, against TensorLy, SciPy and brute force."""

import numpy as np
import pytest
from scipy.optimize import nnls
from tensorly.cp_tensor import cp_to_tensor
from tensorly.decomposition import non_negative_parafac, non_negative_parafac_hals
from tensorly.metrics import congruence_coefficient

import tensorclust_nb as tc
from tensorclust_nb.contracts import Selection
from tensorclust_nb.cp.polish import tied_fit
from tensorclust_nb.cp.rank import noise_edge
from tensorclust_nb.cp.rows import nonnegative_rows
from tensorclust_nb.cp.search import best_fit
from tensorclust_nb.tensor.algebra import cp_to_array
from tensorclust_nb.tensor.convert import as_tensor


def fitted(X, rank=None, **options):
    select = noise_edge if rank is None else lambda problem: Selection(rank)
    return best_fit(as_tensor(X), select, 50, 200, 1e-4, 0, **options)


def squares_left(X, model):
    return np.nansum((X - model) ** 2)


def hiding(X, share, shape=None):
    return np.where(
        np.random.default_rng(1).random(shape or X.shape) < share, np.nan, X
    )


def additive(shape, rank=4, signed=()):
    """Factors with many zeros, and their noisy sum."""
    rng = np.random.default_rng(0)
    factors = [rng.normal(0.3, 1, (length, rank)) for length in shape]
    factors = [f if k in signed else f.clip(0) for k, f in enumerate(factors)]
    return factors, cp_to_array(factors) + rng.normal(0, 0.3, shape)


@pytest.mark.parametrize("correlation", [0, 0.99])
@pytest.mark.parametrize("rank", [1, 5, 14])
def test_nonnegative_rows_are_those_of_nnls(rank, correlation):
    rng = np.random.default_rng(0)
    designs = (1 - correlation) * rng.normal(size=(60, 20, rank))
    designs += correlation * rng.normal(size=(60, 20, 1))
    targets = rng.normal(size=(60, 20))
    product = np.einsum("icr,ic->ir", designs, targets)
    guess = rng.random(product.shape) < 0.5
    found = nonnegative_rows(designs.mT @ designs, product, 1e-13, guess)
    expected = [nnls(*pair)[0] for pair in zip(designs, targets, strict=True)]
    np.testing.assert_allclose(found, expected, atol=1e-7)


@pytest.mark.parametrize(
    ("shape", "signed"),
    [
        ((20, 15, 12), ()),
        ((50, 40, 30), ()),
        ((50, 40, 30), (1,)),
        ((9, 8, 9, 7), (0,)),
    ],
)
def test_the_nonnegative_fit_is_tensorlys(shape, signed):
    X = additive(shape, signed=signed)[1]
    modes = [k for k in range(X.ndim) if k not in signed]
    model = tc.CPKMeans(4, 2, nonnegative=modes).fit(X)
    peers = [
        non_negative_parafac_hals(X, 4, 60, "random", nn_modes=modes, random_state=seed)
        for seed in range(2)
    ]
    peer = min(peers, key=lambda cp: squares_left(X, cp_to_tensor(cp)))
    assert all(model.factors_[k].min() == 0 for k in modes)
    assert all(model.factors_[k].min() < 0 for k in signed)
    assert model.rss_ == pytest.approx(squares_left(X, model.reconstruct()))
    assert model.rss_ <= 1.001 * squares_left(X, cp_to_tensor(peer))
    for ours, theirs in zip(model.factors_, peer.factors, strict=True):
        assert congruence_coefficient(ours, theirs)[0] > 0.999


@pytest.mark.parametrize("shape", [(20, 15, 12), (50, 40, 30)])
def test_the_nonnegative_fit_leaves_gaps_out(shape):
    truth, X = additive(shape)
    X = hiding(X.clip(0), 0.3)  # TensorLy's masked method multiplies by the cells.
    rank, fit = fitted(X, 4, nonnegative=range(3))
    peer = non_negative_parafac(
        np.nan_to_num(X), 4, 200, mask=~np.isnan(X) * 1.0, random_state=0
    )
    assert rank.value == 4 and np.vstack(fit.factors).min() >= 0
    assert fit.rss == pytest.approx(squares_left(X, cp_to_array(fit.scaled())))
    assert fit.rss <= 1.001 * squares_left(X, cp_to_tensor(peer))
    for ours, planted in zip(fit.factors, truth, strict=True):
        assert congruence_coefficient(ours, planted)[0] > 0.98


@pytest.mark.parametrize("share", [0, 0.2])
@pytest.mark.parametrize("modes", [(0,), (1,), (0, 1, 2)])
def test_a_tied_fit_stays_nonnegative(modes, share):
    factors, noisy = additive((30, 20, 15))
    labels = np.arange(30) % 6
    signal = cp_to_array([factors[0][labels], *factors[1:]])
    X = hiding(signal + noisy - cp_to_array(factors), share)
    fit = fitted(X, 4, nonnegative=modes)[1]
    tied = tied_fit(as_tensor(X), fit, {0: labels}, nonnegative=modes)
    before, after = (cp_to_array(f.scaled()) for f in (fit, tied))
    assert all(tied.factors[k].min() >= 0 for k in modes)
    np.testing.assert_array_equal(tied.factors[0], tied.factors[0][labels])
    assert tied.rss == pytest.approx(squares_left(X, after))
    assert squares_left(signal, after) < squares_left(signal, before)


@pytest.mark.filterwarnings("ignore:Components", "ignore:.mode_. has 1 groups")
@pytest.mark.parametrize("spoil", [lambda X: X - X.mean(axis=0), lambda X: -abs(X)])
def test_a_constraint_that_does_not_suit_the_data_warns(spoil):
    X = spoil(additive((20, 15, 12))[1])
    with pytest.warns(tc.TensorClustWarning, match="non-negative fit explains"):
        model = tc.CPKMeans(4, 2, nonnegative=True).fit(X)
    assert model.rss_ == pytest.approx(squares_left(X, model.reconstruct()))


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"nonnegative": [3]}, "nonnegative: 3 is not a mode"),
        ({"nonnegative": "yes"}, "nonnegative: 'yes' is not a mode"),
        ({"nonnegative": [True, False]}, "not one flag for each"),
        ({"nonnegative": True, "algorithm": "orth_als"}, "cannot keep factors"),
    ],
)
def test_bad_constraints_are_refused(options, message):
    with pytest.raises(ValueError, match=message):
        tc.CPKMeans(2, 2, **options).fit(additive((8, 7, 6))[1])
