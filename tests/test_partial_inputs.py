"""The inputs of test_hard_inputs.py, for the methods that it cannot take as they are.

They cluster only one mode or two, or give no group to a slice of zeros.
"""

from itertools import permutations

import numpy as np
import pytest
import scipy.sparse
import xarray as xr
from helpers import planted, same_partitions

import tensorclust_nb as tc

P, TRUTH = planted()
DRAWS = np.random.default_rng(0).random(P.shape)
COUNTS = {"tlbm": (3, 2), "heterogeneous_tucker": (3,), "degrees": (3, 2, 2)}
pytestmark = [
    pytest.mark.parametrize("method", COUNTS),
    pytest.mark.filterwarnings("error"),
]


def cluster(X, method, **options):
    if method == "degrees":
        return tc.cluster(X, "tbm", degree_corrected=True, **options)
    return tc.cluster(X, method, **options)


def agrees(model, truth=TRUTH):
    found = [model.mode_labels_[k] for k in model.modes_]
    return same_partitions(found, truth[: len(found)])


@pytest.mark.parametrize("hidden", [0, 1e6, np.inf])
def test_gaps(method, hidden):
    X = np.ma.masked_array(np.where(DRAWS < 0.3, hidden, P), DRAWS < 0.3)
    model = cluster(X, method, n_clusters=COUNTS[method])
    assert agrees(model)
    assert model.rss_ == pytest.approx(np.square(X - model.reconstruct()).sum())


def test_empty_slices_leave_the_others_alone(method, tmp_path):
    X = P.copy()
    X[2], X[3], X[..., 1] = 0, np.nan, np.nan
    with pytest.warns(tc.TensorClustWarning, match="unassigned"):
        model = cluster(X, method, n_clusters=COUNTS[method])
    assert (model.labels_[2] < 0) == (method == "degrees") and model.labels_[3] == -1
    assert same_partitions(*([np.delete(z, [2, 3])] for z in (model.labels_, TRUTH[0])))
    assert (np.isnan(model.reconstruct()) == np.isnan(X)).all()
    model.save(tmp_path / "model")
    assert np.array_equal(tc.load(tmp_path / "model").labels_, model.labels_)


def test_types_units_and_layouts(method):
    frozen = P.repeat(2, axis=1)[:, ::2]
    frozen.flags.writeable = False
    whole = [(20 * P + 10).astype(dtype) for dtype in ("i8", "u1", "f2", "f4")]
    scaled = [P * 1e-12, P * -1e12, P + 1e6]
    for X in [frozen, np.asfortranarray(P), scipy.sparse.coo_array(P), *whole, *scaled]:
        assert agrees(cluster(X, method))
    assert agrees(
        cluster(P > 5.5, method), cluster(1.0 * (P > 5.5), method).mode_labels_
    )


@pytest.mark.parametrize("X", [0 * P, 0 * P + 1, 0 * P + 0.1, DRAWS, DRAWS < 0.3])
def test_constants_and_noise_are_one_group(method, X):
    model = cluster(X, method)
    assert set(model.n_clusters_) <= {1, None}
    assert np.isfinite(model.reconstruct()).all()


def test_short_modes_duplicates_and_no_noise(method):
    assert cluster(P[:, :1], method).n_clusters_[0] == 3
    assert cluster(P[:1], method).n_clusters_[0] == 1
    assert agrees(cluster(planted(noise=0)[0], method))
    twice = np.r_[:12, 0, 0, 5]
    assert agrees(cluster(P[twice], method), [TRUTH[0][twice], *TRUTH[1:]])


def test_labels_follow_their_axes(method):
    names = list("abc"[: len(COUNTS[method])])
    for axes in permutations("abc"):
        X = xr.DataArray(P, dims=list("abc")).transpose(*axes)
        assert agrees(cluster(X, method, modes=names))


def test_limits_and_selectors(method):
    with pytest.warns(tc.TensorClustWarning, match="max_clusters=2"):
        cluster(P, method, max_clusters=2)
    with pytest.raises(ValueError, match=r"n_clusters is 13 for mode 0.* only 12"):
        cluster(P, method, n_clusters=13)
    assert cluster(P, method, n_clusters=lambda problem: 4).n_clusters_[0] == 4


def test_one_seed_gives_one_answer_with_any_threads(method):
    X, before = planted(noise=5)[0], np.random.get_state()[1].copy()  # noqa: NPY002
    one, two = (cluster(X, method, n_clusters=3, n_jobs=n) for n in (1, 2))
    assert np.array_equal(one.labels_, two.labels_)
    assert np.array_equal(np.random.get_state()[1], before)  # noqa: NPY002


def test_a_vast_sparse_tensor_is_refused_before_it_is_loaded(method):
    cells = (
        np.ones(15000),
        (np.arange(15000), np.arange(15000), np.arange(15000) % 10000),
    )
    X = scipy.sparse.coo_array(cells, (15000, 15000, 10000))
    if method != "degrees":  # That one needs only sums, and keeps the tensor sparse.
        for name in (method, "coco", "multicluster", "tricluster"):
            with pytest.raises(ValueError, match="sparse"):
                cluster(X, name)


def test_bad_data_is_refused(method):
    for X, message in [
        (P + 0j, "real numbers"),
        (P.astype(str), "real numbers"),
        (np.where(DRAWS < 0.01, np.inf, P), "infinite"),
        (P[:, :0], "empty"),
        (P[:, 0, 0], "at least 2 modes"),
        (P * np.nan, "no observed cell"),
    ]:
        with pytest.raises(ValueError, match=message):
            cluster(X, method)


def test_repeated_names_merge_no_rows(method):
    X = xr.DataArray(P, {"a": ["same"] * 12}, dims=list("abc"))
    assert len(cluster(X, method).to_frame("a")) == 12
