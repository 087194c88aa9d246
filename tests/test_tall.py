"""Tensors with one long mode, which a sample of the items decides."""

import numpy as np
import pytest
import xarray as xr
from helpers import same_partitions
from scipy.optimize import nnls
from sklearn.metrics import adjusted_rand_score

import tensorclust_nb as tc
from tensorclust_nb.cp.extend import extended
from tensorclust_nb.cp.inverse import ridge_inverses
from tensorclust_nb.cp.rank_path import RankPath
from tensorclust_nb.tensor.algebra import cp_to_array, khatri_rao
from tensorclust_nb.tensor.input.convert import as_tensor

pytestmark = pytest.mark.filterwarnings("ignore::tensorclust_nb.TensorClustWarning")
N = 9000


def planted(seed=0, count=3, size=1.5):
    rng = np.random.default_rng(seed)
    truth = rng.integers(count, size=N)
    X = rng.normal(size=(N, 6, 8)) + size * rng.normal(size=(count, 6, 8))[truth]
    return X, truth


@pytest.mark.parametrize("gaps", [0, 0.2])
def test_the_order_of_the_items_does_not_matter(gaps):
    rng, X = np.random.default_rng(1), planted(size=0.5)[0]
    X[rng.random(X.shape) < gaps] = np.nan
    order = rng.permutation(N)
    first, second = (tc.cluster(cells, modes=0) for cells in (X, X[order]))
    assert first.n_clusters_[0] == 3
    assert same_partitions([first.labels_[order]], [second.labels_])


def test_items_outside_the_sample_are_placed_as_well_as_the_true_means_would():
    X, truth = planted(size=0.45)
    rows = X.reshape(N, -1)
    means = np.array([rows[truth == k].mean(axis=0) for k in range(3)])
    ideal = np.square(rows[:, None] - means).sum(axis=2).argmin(axis=1)
    model = tc.cluster(X, modes=0)
    best, ours = (adjusted_rand_score(truth, z) for z in (ideal, model.labels_))
    assert best - 0.01 < ours < 0.99
    matches = np.array(
        [np.bincount(truth[model.labels_ == k]).argmax() for k in range(3)]
    )
    is_right, confidence = matches[model.labels_] == truth, model.confidence_[0]
    assert confidence[~is_right].mean() < confidence[is_right].mean() - 0.2


@pytest.mark.parametrize("seed", range(3))
def test_a_skewed_factor_is_one_group_however_many_items(seed):
    rng = np.random.default_rng(seed)
    X = rng.lognormal(0, 0.5, (N, 1, 1)) * rng.normal(size=(6, 8))
    assert tc.cluster(rng.normal(X), modes=0).n_clusters_[0] == 1


def test_every_mode_is_predicted_after_saving(tmp_path):
    data = tc.datasets.make_block_model((N, 12, 9), (3, 3, 2), 0.5, random_state=0)
    tc.cluster(data.tensor).save(tmp_path / "model")
    model = tc.load(tmp_path / "model")
    assert same_partitions(model.mode_labels_, data.labels)
    for mode, labels in enumerate(model.mode_labels_):
        assert np.array_equal(model.predict(data.tensor, mode), labels)
    left = data.tensor - model.reconstruct()
    assert np.isclose(model.rss_, np.square(left).sum())


@pytest.mark.parametrize("modes", [2, (0, 2), None])
def test_a_long_mode_may_stand_anywhere(modes):
    X, truth = planted()
    model = tc.cluster(X := np.moveaxis(X, 0, 2), modes=modes)
    assert same_partitions([model.mode_labels_[2]], [truth])
    assert "items decided" in " ".join(model.notes_[2])
    for mode in set(model.modes_) - {2}:
        assert "items of mode 2" in " ".join(model.notes_[mode])
        assert np.array_equal(model.predict(X, mode), model.mode_labels_[mode])


def test_wild_cells_and_items_are_named_by_their_places_in_the_whole():
    X, truth = planted()
    X[8123, 4, 5], X[7000], X[6000] = -9999, 9 * X[7000, ::-1], np.nan
    model = tc.cluster(X, modes=0)
    assert "-9999 at (8123, 4, 5)" in model.warnings_[0]
    assert np.flatnonzero(model.labels_ < 0).tolist() == [6000, 7000]
    kept = model.labels_ >= 0
    assert same_partitions([model.labels_[kept]], [truth[kept]])


def test_a_feature_that_few_items_have_keeps_its_label():
    X = planted()[0]
    X[1:, 0] = np.nan
    assert tc.cluster(X).mode_labels_[1].min() == 0


def test_known_labels_and_batches_reach_the_sample():
    (X, truth), batch = planted(), np.arange(N) % 2
    X += 3 * planted(seed=1, count=1)[0][:2][batch]
    data = xr.DataArray(X, {"batch": ("dim_0", batch.astype(str))})
    known = {i: "ABC"[truth[i]] for i in range(N - 30, N)}
    for options in ({"known": known}, {"adjust": "batch"}):
        model = tc.cluster(data, modes=0, **options)
        assert same_partitions([model.labels_], [truth])


@pytest.mark.parametrize("nonnegative", [(), (0,)])
def test_extended_rows_are_each_items_least_squares(nonnegative):
    rng = np.random.default_rng(0)
    X = rng.normal(cp_to_array([rng.random((n, 2)) for n in (4100, 7, 6)]), 0.01)
    X[rng.random(X.shape) < 0.2] = np.nan
    part = as_tensor(X[:400])
    fit = extended(as_tensor(X), part, RankPath(part, 0).fit(2), nonnegative)
    rows, *others = fit.scaled()
    solve = nnls if nonnegative else np.linalg.lstsq
    for item in (0, 2049, 4099):
        seen = np.isfinite(cells := X[item].ravel())
        expected = solve(khatri_rao(others)[seen], cells[seen])[0]
        assert np.allclose(rows[item], expected, atol=0.02)


def test_singular_gram_matrices_have_finite_inverses():
    designs = np.random.default_rng(0).normal(size=(20, 2, 9))
    grams, ridges = designs.mT @ designs, np.full(9, 1e-4)
    product = ridge_inverses(grams, ridges) @ (grams + np.diag(ridges))
    assert np.allclose(product, np.eye(9), atol=1e-6)


def test_a_faint_pattern_of_high_rank_is_found_in_a_large_tensor():
    rng, truth = np.random.default_rng(0), np.arange(120) % 2
    X = rng.normal(size=(120, 150, 140)) + 0.1 * rng.normal(size=(2, 150, 140))[truth]
    assert same_partitions([tc.cluster(X, modes=0).labels_], [truth])


def test_a_rare_group_is_kept_apart_from_a_vast_one():
    rng, truth = np.random.default_rng(0), 1 * (np.arange(100_000) < 15)
    X = (
        rng.normal(size=(100_000, 4, 5))
        + 2.5 * rng.choice([-1, 1], (4, 5)) * truth[:, None, None]
    )
    assert same_partitions([tc.cluster(X, modes=0).labels_], [truth])
