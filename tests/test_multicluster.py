"""MultiCluster's terms against worked examples, and its members against the truth."""

import numpy as np
import pytest
from scipy.stats import linregress, pearsonr, ttest_ind, zscore

import tensorclust_nb as tc
from tensorclust_nb.methods.semi_nonnegative import semi_nonnegative_terms
from tensorclust_nb.tensor.algebra import cp_to_array
from tensorclust_nb.tensor.input.convert import as_tensor

pytestmark = pytest.mark.filterwarnings("error")


def test_each_term_lowers_the_residual_by_its_squared_weight():
    X = np.random.default_rng(0).normal(size=(9, 8, 7))
    fit = semi_nonnegative_terms(as_tensor(X), 2, 4, 500)
    residuals = [
        np.square(
            X - cp_to_array([f[:, :r] for f in fit.factors], fit.weights[:r])
        ).sum()
        for r in range(5)
    ]
    assert np.allclose(-np.diff(residuals), fit.weights**2)
    assert fit.rss == pytest.approx(residuals[-1])
    assert fit.factors[2].min() >= 0 and fit.factors[1].sum(axis=0).min() >= 0


@pytest.mark.parametrize("mode", [0, 1, 2])
@pytest.mark.parametrize("rank", [2, "auto"])
def test_mixed_signs_take_two_terms(mode, rank):
    X = np.moveaxis(np.einsum("i,j,k", [1, 2, 2], [0.6, -0.8], [3, -4, 0]), 2, mode)
    X = np.pad(X, (0, 12))  # Room for the noise to be told from the terms.
    model = tc.MultiCluster(rank, 1, nonnegative_mode=mode).fit(X)
    assert np.allclose(model.weights_, [12, 9])
    assert np.allclose(model.factors_[mode][:3].T, [[0, 1, 0], [1, 0, 0]])
    assert np.allclose(model.reconstruct(), X)


@pytest.mark.parametrize("shape", [(9, 7), (9, 8, 7), (6, 5, 4, 5)])
def test_the_sign_of_the_data_changes_no_weight_or_nonnegative_factor(shape):
    X = np.random.default_rng(0).normal(size=shape)
    model, mirror = (tc.MultiCluster(3, 2).fit(sign * X) for sign in (1, -1))
    assert np.allclose(model.weights_, mirror.weights_)
    assert np.allclose(model.factors_[-1], mirror.factors_[-1])
    assert np.allclose(model.reconstruct(), -mirror.reconstruct())


@pytest.mark.parametrize("missing", [0, 0.3])
def test_members_are_at_both_ends_and_outsiders_are_rare(missing):
    rng = np.random.default_rng(0)
    genes = np.repeat([1, -1, 0], [30, 20, 1950])
    X = np.einsum("i,j,k", genes, np.ones(20), [1, 1, 1, 0, 0, 0]) * 1.2
    X += rng.normal(size=X.shape)
    X[rng.random(X.shape) < missing] = np.nan
    model = tc.MultiCluster(n_clusters=1, alpha=0.01).fit(X)
    assert model.rank_ == 1
    assert np.array_equal(model.members_[0][:50, 0], genes[:50])
    assert np.abs(model.members_[0][50:]).mean() == pytest.approx(0.01, abs=0.006)
    tissues = model.modules().query("mode == 'mode_2'")
    assert sorted(tissues["index"]) == [0, 1, 2]
    assert tissues["loading"].is_monotonic_decreasing


def test_covariates_are_tested_against_a_modules_loadings():
    rng = np.random.default_rng(0)
    X, age = rng.normal(size=(30, 40, 6)), rng.normal(size=40)
    X[:10, :, :3] += age[:, None]
    X[:, 0], age[1], sex = np.nan, np.nan, np.resize(["f", "m"], 40)
    with pytest.warns(tc.TensorClustWarning, match="unassigned"):
        model = tc.MultiCluster(1).fit(X)
    known = {"age": age, "sex": sex, "site": ["a"] * 40, "id": list(map(str, age))}
    table, y = model.associate(known, module=0), model.factors_[1][:, 0]
    line, halves = linregress(age[2:], y[2:]), ttest_ind(y[1::2], y[2::2])
    assert table["n"].tolist() == [38, 39, 39, 39]
    assert table["effect_size"]["age"] == pytest.approx(line.rvalue**2)
    assert np.allclose(table["p_value"][:2], [line.pvalue, halves.pvalue], atol=0)
    assert table["q_value"].isna().tolist() == [False, False, True, True]
    with pytest.raises(ValueError, match="below rank_=1"):
        model.associate(known, module=1)


def test_pooling_a_modules_tissues_gains_power():
    rng = np.random.default_rng(0)
    age, X = zscore(rng.normal(size=50)), rng.normal(size=(2000, 50, 10))
    X[:1000, :, :4] += 0.25 * age[:, None]
    tissues = tc.MultiCluster(1, 1).fit(X).factors_[2][:, 0]
    assert np.allclose(tissues, np.repeat([0.5, 0], [4, 6]), atol=0.05)
    pooled, single = (
        pearsonr(Y, age, axis=1).pvalue < 0.05 for Y in (X @ tissues, X[..., 0])
    )
    assert pooled[:1000].mean() == pytest.approx(0.93, abs=0.03)
    assert single[:1000].mean() == pytest.approx(0.41, abs=0.05)
    assert pooled[1000:].mean() == pytest.approx(0.05, abs=0.02)
