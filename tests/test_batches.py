"""Taking small batches out of the data makes no groups, and loses none."""

import numpy as np
import pytest
import xarray as xr
from helpers import same_partitions

import tensorclust_nb as tc


def batched(seed, size, count=1, unevenness=0.0, n_lone=0):
    rng, batch = np.random.default_rng(seed), np.arange(80) // size
    batch[:n_lone] = 50 + np.arange(n_lone)
    truth, shape = rng.permutation(80) % count, (12, 10)
    X = rng.normal(size=(80, *shape)) * rng.lognormal(0, unevenness, (60, 1, 1))[batch]
    X += 1.5 * rng.normal(size=(60, *shape))[batch]
    X += rng.normal(size=(count, *shape))[truth]
    names = [f"plate {k}" for k in batch]
    return xr.DataArray(X, {"batch": ("sample", names)}, ["sample", "u", "v"]), truth


def fit(X):
    return tc.cluster(X, modes=0, adjust="batch")


@pytest.mark.filterwarnings("ignore::tensorclust_nb.TensorClustWarning")
@pytest.mark.parametrize("size", [2, 4, 20])
@pytest.mark.parametrize("unevenness", [0, 0.5])
def test_batches_make_no_groups(size, unevenness):
    counts = [fit(batched(s, size, 1, unevenness)[0]).n_clusters_[0] for s in range(6)]
    assert counts.count(1) >= 5


@pytest.mark.parametrize("size", [2, 4, 20])
def test_a_batch_s_mix_of_groups_is_not_taken_for_its_effect(size):
    X, truth = batched(0, size, 3)
    assert same_partitions([fit(X).labels_], [truth])


def test_an_item_alone_in_its_batch_is_unassigned():
    X, truth = batched(0, 20, 3, n_lone=6)
    with pytest.warns(tc.TensorClustWarning) as caught:
        model = fit(X)
    assert any("only one item has batch" in str(w.message) for w in caught)
    assert (model.labels_[:6] == -1).all()
    assert not model.confidence_[0][:6].any()
    assert same_partitions([model.labels_[6:]], [truth[6:]])
