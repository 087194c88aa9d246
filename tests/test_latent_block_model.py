"""The tensor latent block model against sums over every labelling."""

import warnings
from itertools import product

import numpy as np
import pytest
from helpers import same_partitions
from scipy import stats
from scipy.special import gammaln, logsumexp, rel_entr

import tensorclust_nb as tc
from tensorclust_nb.methods import latent_families as families
from tensorclust_nb.methods.latent_blocks import evaluate, variational_em
from tensorclust_nb.tensor.input.convert import as_tensor

pytestmark = pytest.mark.filterwarnings("error")
# Among counts of uneven totals, the model sees groups that the general test can miss.
UNDETECTED = ".*no split was detected"
FAMILIES = {
    "gaussian": families.Gaussian,
    "full": families.FullGaussian,
    "bernoulli": families.Bernoulli,
    "poisson": families.Poisson,
}


def draw(kind, shape=(40, 30, 4), counts=(3, 2), seed=0):
    rng = np.random.default_rng(seed)
    labels = [rng.permutation(np.arange(shape[k]) % counts[k]) for k in (0, 1)]
    effects = rng.normal(size=(*counts, *shape[2:]))[np.ix_(*labels)]
    if kind == "bernoulli":
        return 1.0 * (effects + rng.normal(size=shape) / 2 > 0), labels
    if kind == "poisson":
        sizes = np.outer(*(rng.uniform(1, 3, d) for d in shape[:2]))
        return 1.0 * rng.poisson(np.exp(effects) * sizes[..., None]), labels
    return effects + rng.normal(size=shape) - 10, labels


def soft_start(shape, counts, seed):
    rng = np.random.default_rng(seed)
    return [rng.dirichlet(np.ones(counts[k]), shape[k]) for k in (0, 1)]


def log_densities(kind, X, z, w):
    """Return SciPy's (I, J, K, L) log densities, at the weighted estimates."""
    table, residuals = np.empty((*X.shape[:2], z.shape[1], w.shape[1])), {}
    for k, m in np.ndindex(table.shape[2:]):
        q = np.outer(z[:, k], w[:, m])
        mean = np.tensordot(q, X) / q.sum()
        residuals[k, m] = q, X - mean
        if kind == "bernoulli":
            table[..., k, m] = (
                stats.bernoulli(mean.clip(1e-10, 1 - 1e-10)).logpmf(X).sum(2)
            )
        elif kind == "poisson":
            margins = X.sum(1, keepdims=True) * X.sum(0)
            rate = margins * np.tensordot(q, X) / np.tensordot(q, margins)
            table[..., k, m] = (stats.poisson(rate).logpmf(X) + gammaln(X + 1)).sum(2)
        elif kind == "full":
            spread = np.einsum("ij,ija,ijb", q, X - mean, X - mean) / q.sum()
            table[..., k, m] = stats.multivariate_normal(mean, spread).logpdf(X)
    if kind == "gaussian":
        variance = (
            sum(np.tensordot(q, r**2).sum() for q, r in residuals.values()) / X.size
        )
        for (k, m), (_, r) in residuals.items():
            table[..., k, m] = stats.norm(0, variance**0.5).logpdf(r).sum(2)
    return table


@pytest.mark.parametrize("kind", FAMILIES)
def test_the_bound_is_its_formula_and_below_the_likelihood(kind):
    X, _ = draw(kind, (4, 3, 2), (2, 2))
    family = FAMILIES[kind](as_tensor(X), (0, 1))
    start = soft_start(X.shape, (2, 2), 0)
    for fit in [
        evaluate(family, family.totals(0, start[1]), start, 0),
        *([variational_em(family, start, True, 50)] if kind != "full" else []),
    ]:
        z, w = fit.memberships
        table = log_densities(kind, X, z, w)
        mixing = -sum(rel_entr(m, m.mean(0)).sum() for m in (z, w))
        assert fit.bound == pytest.approx(np.einsum("ik,jl,ijkl", z, w, table) + mixing)
        terms = [
            np.log(z.mean(0)[[*rows]]).sum()
            + np.log(w.mean(0)[[*columns]]).sum()
            + sum(table[i, j, rows[i], columns[j]] for i, j in np.ndindex(4, 3))
            for rows in product((0, 1), repeat=4)
            for columns in product((0, 1), repeat=3)
        ]
        assert len(terms) == 128
        assert fit.bound <= logsumexp(terms) + 1e-9


@pytest.mark.parametrize("soft", [True, False])
@pytest.mark.parametrize(
    ("kind", "missing"),
    [("full", 0), *product(["gaussian", "bernoulli", "poisson"], [0, 0.2])],
)
def test_the_bound_never_falls(kind, missing, soft):
    X, _ = draw(kind, (20, 15, 2))
    X[np.random.default_rng(0).random(X.shape) < missing] = np.nan
    family = FAMILIES[kind](as_tensor(X), (0, 1))
    for seed in range(3):
        start = soft_start(X.shape, (5, 4), seed)
        bounds = [variational_em(family, start, soft, n).bound for n in range(1, 6)]
        assert np.diff(bounds).min() > -1e-7


def test_poisson_rates_are_relative_to_the_margins():
    groups = np.eye(2).repeat(2, axis=0)
    family = families.Poisson(as_tensor((1 + 3 * groups @ groups.T)[..., None]), (0, 1))
    rates = family.totals(1, groups).pooled(groups).means
    assert np.allclose(rates[..., 0], [[0.04, 0.01], [0.01, 0.04]])


@pytest.mark.parametrize("soft", [True, False])
@pytest.mark.parametrize("missing", [0, 0.2])
@pytest.mark.parametrize("kind", ["gaussian", "bernoulli", "poisson"])
def test_the_family_the_counts_and_the_groups_are_found(kind, missing, soft):
    if kind != "gaussian":  # The test for groups has little power on 30 such items.
        warnings.filterwarnings("ignore", UNDETECTED)
    X, truth = draw(kind)
    X[np.random.default_rng(0).random(X.shape) < missing] = np.nan
    model = tc.cluster(X, "tlbm", soft=soft)
    assert model.family_ == kind and model.mode_labels_[2] is None
    assert same_partitions(model.mode_labels_[:2], truth)
    assert model.means_.shape == (3, 2, 4)
    assert model.selections_["count_0"].scores.argmax() == 2


def test_one_group_on_a_side_does_not_trap_the_search():
    warnings.filterwarnings("ignore", UNDETECTED)
    rng = np.random.default_rng(7)
    z, w = rng.permutation(np.arange(100) % 4), rng.permutation(np.arange(60) % 3)
    totals = np.outer(rng.lognormal(0, 0.8, 100), rng.lognormal(0, 0.8, 60))
    X = rng.poisson(rng.lognormal(-1, 0.4, (4, 3, 5))[np.ix_(z, w)] * totals[..., None])
    told = tc.cluster(X, "tlbm", n_clusters=(4, 3))
    assert tc.cluster(X, "tlbm").icl_ > told.icl_ - 1


def test_memberships_are_soft_where_the_data_is_unclear():
    X, truth = draw("gaussian", (200, 6, 1), (2, 1), seed=1)
    X = np.random.default_rng(0).normal(size=X.shape) + truth[0][:, None, None]
    model = tc.cluster(X, "tlbm", n_clusters=(2, 1))
    z = model.memberships_[0]
    assert np.allclose(z.sum(axis=1), 1)
    assert np.array_equal(z.argmax(axis=1), model.labels_)
    right = np.mean(model.labels_ == truth[0])
    assert z.max(axis=1).mean() == pytest.approx(max(right, 1 - right), abs=0.05)
    assert np.allclose(model.means_[:, 0, 0], z.T @ X.mean((1, 2)) / z.sum(0))


def test_a_full_covariance_parts_groups_that_have_one_mean():
    rng = np.random.default_rng(0)
    X, sign = rng.normal(size=(30, 40, 2)), rng.permutation(np.repeat([1, -1], 15))
    X[..., 1] = sign[:, None] * X[..., 0] + 0.5 * X[..., 1]
    with pytest.warns(match="no split was detected"):  # That test sees means.
        model = tc.cluster(X, "tlbm", covariance="full")
    assert model.n_clusters_ == [2, 1, None]
    assert same_partitions([model.labels_], [sign])
    members = X[model.labels_ == 0].reshape(-1, 2)
    assert np.allclose(model.covariances_[0, 0], np.cov(members.T, bias=True))


def test_any_two_modes_of_any_order():
    X, (rows, columns) = draw("gaussian", (20, 16, 3, 2))
    model = tc.cluster(X.transpose(2, 1, 3, 0), "tlbm", modes=(3, 1))
    assert same_partitions([model.labels_, model.mode_labels_[1]], [rows, columns])
    block = X[model.labels_ == 1][:, model.mode_labels_[1] == 0]
    assert np.allclose(model.means_[1, 0], block.mean(axis=(0, 1)).ravel())
    assert same_partitions(
        tc.cluster(X[..., 0], "tlbm", modes=1).mode_labels_[1:2], [columns]
    )


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"family": "poisson"}, "whole numbers"),
        ({"family": "bernoulli"}, "zeros and ones"),
        ({"family": "normal"}, "family.*gaussian"),
        ({"covariance": "full"}, "missing cells; 'spherical' can"),
        ({"covariance": "full", "family": "poisson"}, "not for family"),
        ({"modes": (0, 1, 2)}, "at most 2"),
        ({"soft": "yes"}, "soft"),
    ],
)
def test_bad_arguments_are_named(options, message):
    X, _ = draw("gaussian")
    X[0, 0, 0] = np.nan
    with pytest.raises(ValueError, match=message):
        tc.cluster(X, "tlbm", **options)
