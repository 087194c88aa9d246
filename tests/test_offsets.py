"""An offset or a mode of one item changes no group."""

import numpy as np
import pytest
from helpers import same_partitions

import tensorclust_nb as tc
from tensorclust_nb.datasets import make_block_model

pytestmark = pytest.mark.filterwarnings("error")
DATA = make_block_model((24, 16, 12), (3, 2, 2), noise=0.5, random_state=0)


@pytest.mark.parametrize("offset", [10, 1e4, 1e6, -1e7, 1e8])
@pytest.mark.parametrize("method", ["cp_kmeans", "dtc", "mcam"])
def test_an_offset_changes_no_group(method, offset):
    model = tc.cluster(DATA.tensor + offset, method)
    assert same_partitions(model.mode_labels_, DATA.labels)


@pytest.mark.parametrize(
    "model",
    [tc.CPKMeans(3), tc.CPKMeans(3, nonnegative=True), tc.DynamicTensorClustering(3)],
)
def test_a_large_offset_is_one_more_component(model, tmp_path):
    X = DATA.tensor + 1e8
    X[0, 0, 0] = np.nan
    model.fit(X).save(tmp_path / "model")
    assert same_partitions(model.mode_labels_, DATA.labels)
    assert model.rank_ == len(model.weights_) == 4
    residuals = X - tc.load(tmp_path / "model").reconstruct()
    assert np.nansum(residuals**2) == pytest.approx(model.rss_, rel=0.01)
    assert np.nanstd(residuals) < 0.55
    if getattr(model, "nonnegative", False):
        assert min(factor.min() for factor in model.factors_) >= 0


@pytest.mark.parametrize(
    ("method", "shape", "noise"),
    [("dtc", (40, 30), 1.0), ("mcam", (40, 30), 0.3), ("mcam", (20, 16, 12), 0.5)],
)
def test_a_last_mode_of_one_item_changes_no_group(method, shape, noise):
    data = make_block_model(shape, 3, noise=noise, random_state=3)
    model = tc.cluster(data.tensor[..., None], method, n_clusters=3, modes=0)
    assert same_partitions([model.labels_], data.labels[:1])


def test_dtc_finds_no_component_in_a_matrix_of_noise():
    for noise in np.random.default_rng(0).normal(size=(10, 40, 30, 1)):
        assert tc.cluster(noise, "dtc", n_clusters=1).rank_ == 0


@pytest.mark.filterwarnings("ignore::tensorclust_nb.TensorClustWarning")
@pytest.mark.parametrize("offset", [1e4, 3e5, 1e6, 1e7, 1e9])
def test_the_default_sees_past_any_offset(offset):
    data = tc.datasets.make_block_model((24, 16, 12), (3, 2, 2), 0.5, random_state=0)
    assert tc.cluster(data.tensor + offset).n_clusters_ == [3, 2, 2]
