"""CP ranks, gaps and constraints, against TensorLy, SciPy and brute force."""

import numpy as np
import pytest
from kinds import use_small_tiles
from scipy.optimize import nnls
from tensorly.cp_tensor import cp_to_tensor
from tensorly.decomposition import non_negative_parafac, non_negative_parafac_hals
from tensorly.metrics import congruence_coefficient

import tensorclust_nb as tc
from tensorclust_nb.contracts import Selection
from tensorclust_nb.cp.als import als
from tensorclust_nb.cp.noise import NoiseScale
from tensorclust_nb.cp.polish import tied_fit
from tensorclust_nb.cp.rank import noise_edge
from tensorclust_nb.cp.rows import nonnegative_rows
from tensorclust_nb.cp.search import best_fit
from tensorclust_nb.tensor.algebra import cp_to_array, khatri_rao, unfold, unit_columns
from tensorclust_nb.tensor.input.convert import as_tensor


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
@pytest.mark.parametrize("method", ["cp_kmeans", "fused_orth_als"])
def test_the_nonnegative_fit_is_tensorlys(shape, signed, method):
    X = additive(shape, signed=signed)[1]
    modes = [k for k in range(X.ndim) if k not in signed]
    model = tc.cluster(X, method, rank=4, n_clusters=2, nonnegative=modes)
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


@pytest.mark.filterwarnings("ignore:Components", "ignore:.* has 1 groups")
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


def planted(shape, rank, strength=5):
    """Components of `strength` to three times that many noise edges, and unit noise."""
    rng = np.random.default_rng(rank)
    factors = [unit_columns(rng.normal(0.4, 1, (n, rank)))[0] for n in shape]
    weights = np.sqrt(shape).sum() * strength * np.linspace(1, 3, rank)
    return cp_to_array(factors, weights) + rng.normal(size=shape)


def with_gaps(X, kind):
    X, rng = X.copy(), np.random.default_rng(0)
    if kind == "one":
        X[3, 4, 5] = np.nan
    elif kind == "ends":
        ends = rng.integers(X.shape[2] // 3, X.shape[2], (len(X), 1, 1))
        X = np.where(np.arange(X.shape[2]) > ends, np.nan, X)
    elif kind != "none":
        X = hiding(X, 0.3, (*X.shape[:2], 1) if kind == "fibres" else None)
    return X


@pytest.mark.parametrize("gaps", ["none", "one", "random", "fibres", "ends"])
@pytest.mark.parametrize("rank", [0, 3, 15])
def test_a_planted_rank_is_found(rank, gaps):
    X = with_gaps(planted((60, 50, 40), rank), gaps)
    chosen, fit = fitted(X)
    assert chosen.value == rank
    assert fit.rss == pytest.approx(squares_left(X, cp_to_array(fit.scaled())))
    assert fit.rss < 1.02 * np.isfinite(X).sum()


@pytest.mark.parametrize("shape", [(30, 30, 30), (400, 300)])
def test_a_high_rank_is_found_in_short_modes_and_in_a_matrix(shape):
    assert fitted(planted(shape, 20, 20))[0].value == 20


@pytest.mark.parametrize("gaps", ["none", "random", "ends"])
def test_the_rank_is_modest_without_a_noise_floor(gaps):
    walks = np.random.default_rng(0).normal(size=(80, 30, 60)).cumsum(1).cumsum(2)
    assert 8 <= fitted(with_gaps(walks, gaps))[0].value <= 12


@pytest.mark.parametrize("seed", range(3))
def test_the_rank_is_modest_under_the_uneven_noise_of_counts(seed):
    rng = np.random.default_rng(seed)
    labels = [rng.permutation(np.arange(n) % k) for n, k in [(60, 4), (40, 3), (20, 2)]]
    X = rng.poisson(np.exp(1.2 * rng.normal(size=(4, 3, 2)))[np.ix_(*labels)])
    assert fitted(X)[0].value <= 12


def test_items_that_an_excerpt_cannot_place_are_fitted_all_the_same():
    X = planted((150, 140, 120), 4, strength=50)
    X[:40, 3:] = np.nan  # These are seen with three items of the next mode.
    chosen, fit = fitted(X)
    assert chosen.value == 4
    assert np.nanstd((X - cp_to_array(fit.scaled()))[:40]) < 1.02


def test_weak_components_are_seldom_lost_to_a_local_optimum():
    """Least squares from the true factors is the oracle, on the paper's Figure 3."""
    lost = 0
    for seed in range(40):
        data = tc.datasets.make_multi_mode(noise=5, random_state=seed)
        tensor, truth = as_tensor(data.tensor), fitted(data.signal, 2)[1]
        best = als(tensor, truth.factors, NoiseScale.of(tensor))
        lost += fitted(data.tensor, 2)[1].rss > best.rss + 10 * 5**2
    assert lost <= 1


@pytest.mark.parametrize("tiles", [False, True])
@pytest.mark.parametrize("width", [1, 28, 30])
@pytest.mark.parametrize(
    ("shape", "varying"),
    [
        ((70, 130), (70, 130)),
        ((9, 65, 7), (9, 65, 7)),
        ((9, 65, 7), (9, 1, 7)),
        ((9, 65, 7), (1, 65, 1)),
        ((5, 1, 6, 64), (5, 1, 6, 64)),
    ],
)
def test_sums_over_the_observed_cells(shape, varying, width, tiles, monkeypatch):
    if tiles:
        use_small_tiles(monkeypatch, 500)
    X, rng = hiding(np.ones(shape), 0.3, varying), np.random.default_rng(0)
    tensor, factors = as_tensor(X), [rng.normal(size=(n, width)) for n in shape]
    for mode in range(X.ndim):
        others = khatri_rao(factors[:mode] + factors[mode + 1 :])
        expected = unfold(np.isfinite(X), mode) @ others
        found = tensor.observed_product(factors, mode)
        np.testing.assert_allclose(found, expected, atol=1e-10)
