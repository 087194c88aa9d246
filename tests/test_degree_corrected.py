"""The degree-corrected block model on its authors' example and data."""

import numpy as np
import pytest
import xarray as xr
from helpers import real_file, same_partitions
from sklearn.metrics import rand_score

import tensorclust_nb as tc

pytestmark = pytest.mark.filterwarnings("error")


def network(seed, length=50):
    """Three communities with Pareto degrees, as in the dTBM package's example."""
    rng = np.random.default_rng(seed)
    z, theta = rng.permutation(np.arange(length) % 3), 1 + rng.pareto(4, length)
    theta /= (np.bincount(z, theta) / np.bincount(z))[z]
    core = 0.05 + 0.95 * np.einsum("ij,jk->ijk", np.eye(3), np.eye(3))
    signal = core[np.ix_(z, z, z)] * np.einsum("i,j,k", theta, theta, theta)
    noise = rng.normal(0, 0.5, signal.shape)[*np.sort(np.indices(signal.shape), axis=0)]
    return signal + noise, z, theta


def fit(X, **options):
    return tc.cluster(X, "tbm", degree_corrected=True, **options)


@pytest.mark.parametrize("seed", range(3))
def test_the_counts_the_groups_and_the_degrees_are_found(seed):
    X, z, theta = network(seed)
    model = fit(X, max_clusters=5)
    assert same_partitions(model.mode_labels_, [z] * 3)
    assert np.abs(model.degrees_[0] - theta).max() < 0.15
    assert model.rss_ == pytest.approx(np.square(X - model.reconstruct()).sum())


def test_the_parties_of_peru():
    with np.load(real_file("peru.npz")) as file:
        X, parties = file["tensor"], file["truth_0"]
    assert 1 - rand_score(parties, fit(X, n_clusters=5).labels_) < 0.1165


def test_tied_modes_share_their_labels_and_degrees():
    X, z, theta = network(0)
    model = fit(X, symmetric=(0, 1, 2))
    assert same_partitions(model.mode_labels_, [z] * 3)
    assert np.array_equal(model.degrees_[0], model.degrees_[2])
    assert np.abs(model.degrees_[0] - theta).max() < 0.15
    assert model.rss_ == pytest.approx(np.square(X - model.reconstruct()).sum())
    links = xr.DataArray(X, dims=list("abc"), attrs={"nodes": ["a", "b"]})
    assert np.array_equal(*fit(links, n_clusters="silhouette").degrees_[:2])
    assert fit(links, modes="b").degrees_[0] is None
    X[0] = 0  # A node that only receives links is still placed by those.
    assert same_partitions([fit(X, n_clusters=3, symmetric=(0, 1)).labels_], [z])


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"symmetric": (0, 2)}, "same items"),
        ({"symmetric": (0, 1), "modes": 0}, "all of them clustered"),
        ({"symmetric": (0, 1), "n_clusters": (2, 3, 2)}, "same n_clusters"),
        ({"symmetric": (0, 1), "degree_corrected": False}, "needs degree_corrected"),
    ],
)
def test_modes_that_cannot_be_tied(options, message):
    with pytest.raises(ValueError, match=message):
        tc.cluster(np.ones((6, 6, 4)), "tbm", **{"degree_corrected": True} | options)


def test_gaps_and_items_of_degree_zero(tmp_path):
    X, z, _ = network(0, 30)
    X[np.random.default_rng(0).random(X.shape) < 0.2] = np.nan
    X[0], X[1] = 0, np.nan
    with pytest.warns(tc.TensorClustWarning) as caught:
        model = fit(X, modes=(0, 2))
    assert "degree 0, which are left unassigned: [0]" in str(caught[1].message)
    assert model.labels_[:2].tolist() == [-1, -1] and model.degrees_[1] is None
    assert same_partitions([model.labels_[2:]], [z[2:]])
    assert not model.reconstruct()[0].any()
    assert model.rss_ == pytest.approx(np.nansum(np.square(X - model.reconstruct())))
    model.save(tmp_path / "model")
    restored = tc.load(tmp_path / "model").reconstruct()
    assert np.array_equal(restored, model.reconstruct(), equal_nan=True)


def test_units_selectors_noise_and_constants():
    X, z, _ = network(0, 24)
    for scale in (1e-12, -1e12):
        assert same_partitions(fit(X * scale).mode_labels_, [z] * 3)
    assert same_partitions(fit(X, n_clusters="silhouette").mode_labels_, [z] * 3)
    for flat in (0 * X, 0 * X + 1, np.random.default_rng(0).normal(size=X.shape)):
        assert fit(flat).n_clusters_ == [1, 1, 1]
    with pytest.raises(ValueError, match="penalty is not available"):
        fit(X, penalty="l0")
