"""CPKMeans, DynamicTensorClustering, TensorBlockModel and compare."""

from itertools import product

import numpy as np
import pytest
import sparse
import xarray as xr
from helpers import planted, same_partitions
from sklearn.metrics import adjusted_rand_score

import tensorclust_nb as tc
from tensorclust_nb.metrics import recovery_error

P, TRUTH = planted()
COUNTS = (3, 2, 2)
GAPS = np.random.default_rng(0).random(P.shape) < 0.3


def test_cp_kmeans_recovers_a_correlated_cp_model():
    data = tc.datasets.make_correlated(noise=0.01, random_state=0)
    model = tc.CPKMeans().fit(data.tensor)
    assert model.rank_ == 4
    assert same_partitions(model.mode_labels_, data.labels)
    assert recovery_error(data.signal, model.reconstruct()) < 0.002


def test_orth_als_recovers_an_orthogonal_model_and_refuses_gaps():
    data = tc.datasets.make_single_mode(noise=0.01, random_state=0)
    model = tc.CPKMeans(modes=2, algorithm="orth_als").fit(data.tensor)
    assert same_partitions([model.labels_], data.labels[2:])
    assert recovery_error(data.signal, model.reconstruct()) < 0.01
    with pytest.raises(ValueError, match="cannot handle missing cells; 'als' can"):
        model.fit(np.where(GAPS, np.nan, P))


def dynamic_samples(noise):
    """Networks with two communities, each switched on for a stretch of time."""
    rng = np.random.default_rng(0)
    nodes = np.kron(np.eye(5, 2), np.ones((4, 1))) * rng.uniform(1, 2, (20, 2))
    times = np.repeat([[1, 0], [1, -1], [0, 2]], 10, axis=0)
    labels = rng.permutation(np.arange(24) % 3)
    samples = np.array([[1, 1], [1, -1], [-1, 0.5]])[labels]
    signal = np.einsum("ir,jr,tr,sr->ijts", nodes, nodes, times, samples)
    return signal + noise * rng.normal(size=signal.shape), signal, labels


@pytest.mark.parametrize("symmetric", [False, True])
def test_dtc_finds_the_sparse_and_the_smooth_modes(symmetric):
    X, signal, labels = dynamic_samples(noise=0.5)
    model = tc.DynamicTensorClustering(modes=-1, symmetric=symmetric).fit(X)
    assert model.rank_ == 2
    assert same_partitions([model.labels_], [labels])
    assert np.count_nonzero(model.factors_[0], axis=0).tolist() == [4, 4]
    assert model.lam_[2] > 0 == model.lam_[3]
    assert symmetric == np.allclose(*map(np.abs, model.factors_[:2]))
    plain = tc.DynamicTensorClustering(2, 0, 1, 3, modes=-1).fit(X)
    errors = [recovery_error(signal, fit.reconstruct()) for fit in (model, plain)]
    assert errors[0] < 0.85 * errors[1]


@pytest.mark.parametrize("symmetric", [False, True])
def test_unconstrained_dtc_of_a_matrix_is_its_svd(symmetric):
    basis = np.linalg.qr(np.random.default_rng(0).normal(size=(9, 3)))[0]
    X = basis * [9, -3, 1] @ basis.T
    model = tc.DynamicTensorClustering(3, 0, 1, 2, symmetric=symmetric).fit(X)
    assert model.weights_ == pytest.approx([9, 3, 1], rel=1e-3)


def test_a_huge_lam_kills_components_and_says_so():
    X = np.einsum("i,j,k->ijk", [1, -1, 1, -1], [1, 2, 3], [1, 2.0])
    with pytest.warns(tc.TensorClustWarning, match="dead"):
        model = tc.DynamicTensorClustering(1, 1e9, 1, 1).fit(X)
    assert model.weights_.tolist() == [0]
    assert not model.reconstruct().any()


@pytest.mark.parametrize(
    ("shape", "counts"),
    [((30, 40), (3, 4)), ((30, 20, 25), (5, 2, 7)), ((9, 8, 10, 7), (3, 2, 1, 2))],
)
def test_the_block_model_recovers_itself(shape, counts):
    data = tc.datasets.make_block_model(shape, counts, noise=0.2, random_state=0)
    model = tc.TensorBlockModel().fit(data.tensor)
    assert same_partitions(model.mode_labels_, data.labels)
    first = data.tensor[np.ix_(*(z == 0 for z in model.mode_labels_))]
    assert model.core_.flat[0] == pytest.approx(first.mean())


def test_the_block_model_finds_a_checkerboard_with_flat_margins():
    signs = [np.random.default_rng(k).permutation([1, -1] * 10) for k in range(3)]
    noise = np.random.default_rng(3).normal(size=(20, 20, 20))
    model = tc.TensorBlockModel().fit(np.einsum("i,j,k->ijk", *signs) + 2 * noise)
    assert same_partitions(model.mode_labels_, signs)


@pytest.mark.parametrize("seed", range(3))
def test_the_block_model_reaches_the_optimum_of_an_exhaustive_search(seed):
    X = tc.datasets.make_block_model((6, 5), 2, noise=0.7, random_state=seed).tensor
    X[0, 0] = X[3, 2] = np.nan

    def rss(rows, columns):
        blocks = 2 * np.array(rows)[:, None] + columns
        cells = [X[(blocks == b) & ~np.isnan(X)] for b in range(4)]
        return sum(c.var() * len(c) for c in cells if len(c))

    splits = [product([0], *[[0, 1]] * (n - 1)) for n in X.shape]
    best = min(rss(*labels) for labels in product(*splits))
    assert tc.TensorBlockModel(2).fit(X).rss_ == pytest.approx(best)


@pytest.mark.parametrize("penalty", ["l0", "l1"])
def test_a_sparse_core_is_thresholded(penalty):
    rng = np.random.default_rng(0)
    core = 2 * np.eye(3)[:, :, None] * np.eye(3)
    X = core[np.ix_(*[np.arange(18) % 3] * 3)] + 0.5 * rng.normal(size=(18, 18, 18))
    chosen = tc.TensorBlockModel(penalty=penalty).fit(X)
    assert (chosen.core_[core != 0] > 1.8).all()
    assert np.count_nonzero(chosen.core_) <= (3 if penalty == "l0" else 9)
    means = X.reshape(6, 3, 6, 3, 6, 3).mean(axis=(0, 2, 4))
    expected = (means - (penalty == "l1") * 108 / (2 * 216)) * (core != 0)
    model = tc.TensorBlockModel(3, penalty=penalty, lam=108).fit(X)
    assert model.core_ == pytest.approx(expected)


@pytest.mark.parametrize(
    ("method", "argument", "value"),
    [
        ("cp_kmeans", "rank", 0),
        ("cp_kmeans", "rank", 10**9),
        ("cp_kmeans", "algorithm", "svd"),
        ("cp_kmeans", "clusterer", "magic"),
        ("dtc", "rank", "elbow"),
        ("dtc", "keep", 2),
        ("dtc", "lam", -1),
        ("dtc", "symmetric", True),
        ("dtc", "structured_modes", 5),
        ("tbm", "n_clusters", 13),
        ("tbm", "n_clusters", "magic"),
        ("tbm", "penalty", "l2"),
        ("tbm", "lam", 1),
        ("tbm", "n_init", 0),
    ],
)
def test_a_bad_argument_is_named(method, argument, value):
    with pytest.raises(ValueError, match=argument):
        tc.cluster(P, method, **{argument: value})


def test_compare_reports_fits_counts_and_agreement():
    methods = {"true": tc.TensorBlockModel(COUNTS), "coarse": tc.CPKMeans(3, 2)}
    result = tc.compare(xr.DataArray(P, dims=list("abc")), methods, random_state=1)
    assert not hasattr(methods["true"], "mode_labels_")
    assert result.table["clusters: a"].to_dict() == {"true": 3, "coarse": 2}
    coarse = result.models["coarse"]
    assert coarse.random_state == 1
    expected = adjusted_rand_score(TRUTH[0], coarse.labels_)
    assert result.agreement.loc[("a", "true"), "coarse"] == pytest.approx(expected)
    assert result.table["agreement: a"].tolist() == pytest.approx([expected] * 2)
    assert result.table.loc["coarse", "explained_variance"] == pytest.approx(
        tc.metrics.variance_explained(P - P.mean(0), coarse.reconstruct() - P.mean(0))
    )
    assert "seconds" in repr(result)


def test_compare_takes_block_finders_and_leaves_out_a_method_that_refuses():
    X = tc.datasets.make_planted_blocks((20, 20, 20), 5, 40, random_state=0).tensor
    X[0, 0, 0] = np.nan
    with pytest.warns(tc.TensorClustWarning, match="msc is left out"):
        result = tc.compare(X, ["tbm", "msc", "block_pursuit"], modes=[0, 1])
    assert result.table["agreement: mode_0"].tolist() == [1, 1]
    assert result.table["agreement: mode_2"].isna().all()
    with pytest.raises(ValueError, match="missing"):
        tc.compare(X, "msc")
    with pytest.raises(TypeError, match="n_cluster'"):
        tc.compare(X, n_cluster=2)


def test_dtc_finds_sparsity_that_fusion_could_stand_in_for():
    X = tc.datasets.make_single_mode(noise=0.5, random_state=0).tensor
    assert tc.DynamicTensorClustering(modes=2).fit(X).keep_ == [0.2, 0.2, 1]


@pytest.mark.parametrize("modes", [None, [0, 2]])
def test_the_block_model_of_sparse_data_is_that_of_its_dense_copy(modes):
    X = np.where(GAPS, P, 0)
    dense = tc.TensorBlockModel(2, modes=modes).fit(X)
    model = tc.TensorBlockModel(2, modes=modes).fit(sparse.COO(X))
    assert np.array_equal(model.labels_, dense.labels_)
    assert model.core_ == pytest.approx(dense.core_)


@pytest.mark.parametrize("method", ["cp_kmeans", "dtc"])
def test_a_short_mode_is_not_split_by_chance(method):
    draws = (planted(noise=0.5, seed=seed)[0] for seed in range(10))
    assert {tuple(tc.cluster(X, method).n_clusters_) for X in draws} == {COUNTS}
