"""Inputs that break tensor libraries, for every method that partitions by group means.

The block finders and MCAM meet the same inputs in test_block_inputs.py, and the
methods that cluster only some modes in test_partial_inputs.py.
"""

from concurrent.futures import ThreadPoolExecutor
from itertools import permutations

import numpy as np
import pytest
import scipy.sparse
import xarray as xr
from helpers import planted, same_partitions
from hypothesis import given, settings
from hypothesis import strategies as st

import tensorclust_nb as tc

P, TRUTH = planted()
COUNTS = (3, 2, 2)
DRAWS = np.random.default_rng(0).random(P.shape)
quick = settings(max_examples=5, deadline=None, derandomize=True, database=None)
quietly = pytest.mark.filterwarnings("ignore::tensorclust_nb.TensorClustWarning")
WITH_RANK = ["fused_orth_als", "cp_kmeans", "dtc", "multicluster"]
pytestmark = [
    pytest.mark.parametrize("method", [*WITH_RANK, "tbm", "coco"]),
    pytest.mark.filterwarnings("error::RuntimeWarning"),
]


def labels_of(X, method, **options):
    return tc.cluster(X, method, **options).mode_labels_


@pytest.mark.parametrize("hidden", [np.nan, 0, 1e6, np.inf])
def test_what_lies_under_a_mask_changes_nothing(method, hidden):
    X = np.where(DRAWS < 0.1, hidden, P)
    X = X if np.isnan(hidden) else np.ma.masked_array(X, DRAWS < 0.1)
    assert same_partitions(labels_of(X, method, n_clusters=COUNTS), TRUTH)


def test_the_fit_is_a_sum_over_the_observed_cells(method):
    X = np.where(DRAWS < 0.3, np.nan, P)
    model = tc.cluster(X, method, n_clusters=COUNTS)
    assert same_partitions(model.mode_labels_, TRUTH)
    direct = np.nansum(np.square(X - model.reconstruct()))
    assert model.rss_ == pytest.approx(direct, rel=1e-4)


@pytest.mark.parametrize("value", [np.nan, 0])
def test_an_empty_slice_leaves_the_others_alone(method, value, recwarn):
    X = P.copy()
    X[3] = value
    model = tc.cluster(X, method, n_clusters=COUNTS)
    assert same_partitions([np.delete(model.labels_, 3)], [np.delete(TRUTH[0], 3)])
    assert same_partitions(model.mode_labels_[1:], TRUTH[1:])
    named = any("3" in str(warning.message) for warning in recwarn)
    assert (model.labels_[3] == -1) == np.isnan(value) == named
    assert (np.isnan(model.reconstruct()) == np.isnan(X)).all()
    assert model.rss_ == pytest.approx(np.nansum((X - model.reconstruct()) ** 2))


@pytest.mark.parametrize("dtype", ["int64", "uint8", "bool", "float16", "float32"])
def test_any_real_type_is_its_float64_copy(method, dtype):
    X = (P > 5.5 if dtype == "bool" else (20 * P + 10)).astype(dtype)
    found = labels_of(X, method)
    assert same_partitions(found, labels_of(X.astype(float), method))
    assert dtype == "bool" or same_partitions(found, TRUTH)


@pytest.mark.parametrize("scale", [1e-12, 1e12])
def test_units_do_not_matter(method, scale):
    assert same_partitions(labels_of(P * scale, method), TRUTH)


@pytest.mark.parametrize(
    ("X", "message"),
    [
        (P + 0j, "real numbers"),
        (P.astype(str), "real numbers"),
        (np.where(DRAWS < 0.01, np.inf, P), "infinite"),
        (P[:, :0], "empty"),
        (P[:, 0, 0], "at least 2 modes"),
        (P * np.nan, "no observed cell"),
        (P * 1e-200, "Rescale"),
    ],
)
def test_bad_data_is_refused(method, X, message):
    with pytest.raises(ValueError, match=message):
        tc.cluster(X, method)


def test_too_many_clusters_are_refused(method):
    with pytest.raises(ValueError, match=r"n_clusters is 7 for mode 2.* only 4"):
        tc.cluster(P[..., :4], method, n_clusters=(3, 2, 7))


@quietly
def test_short_modes(method):
    assert tc.cluster(P[:, :1], method).n_clusters_ == [3, 1, 2]
    if method in WITH_RANK:
        X, _ = planted((20, 15, 2), (3, 3, 2))
        model = tc.cluster(X, method, rank=3)
        assert [f.shape for f in model.factors_] == [(20, 3), (15, 3), (2, 3)]


@quietly
@pytest.mark.parametrize("rank", ["auto", 2])
@pytest.mark.parametrize("level", [0, 1])
def test_a_constant_is_one_group(method, level, rank):
    options = {"rank": rank} if method in WITH_RANK else {}
    model = tc.cluster(0 * P + level, method, **options)
    assert model.n_clusters_ == [1, 1, 1]
    assert np.allclose(model.reconstruct(), level, atol=1e-4)


def test_noise_is_one_group(method):
    model = tc.cluster(np.random.default_rng(0).normal(size=P.shape), method)
    assert model.n_clusters_ == [1, 1, 1]
    assert np.isfinite(model.reconstruct()).all()


@quietly
def test_duplicate_slices_and_no_noise(method):
    assert same_partitions(labels_of(planted(noise=0)[0], method), TRUTH)
    twice = np.r_[:12, 0, 0, 5]
    found = labels_of(P[twice], method, n_clusters=COUNTS)
    assert same_partitions(found, [TRUTH[0][twice], *TRUTH[1:]])


def test_a_limit_that_binds_is_reported(method):
    with pytest.warns(tc.TensorClustWarning, match="max_clusters=2"):
        tc.cluster(P, method, max_clusters=2)


@quietly
def test_one_seed_gives_one_answer_with_any_threads(method):
    X = tc.datasets.make_multi_mode((12, 12, 16), noise=3, random_state=0).tensor
    before = np.random.get_state()[1].copy()  # noqa: NPY002

    def fit(n_jobs):
        return tc.cluster(X, method, n_clusters=4, n_jobs=n_jobs, random_state=7)

    alone = fit(1)
    with ThreadPoolExecutor(2) as pool:
        for twin in pool.map(fit, [1, 2]):
            assert all(map(np.array_equal, twin.mode_labels_, alone.mode_labels_))
            assert np.allclose(twin.reconstruct(), alone.reconstruct())
    assert np.array_equal(np.random.get_state()[1], before)  # noqa: NPY002


def test_labels_follow_their_axes(method):
    for axes in permutations(range(3)):
        found = labels_of(
            P.transpose(axes), method, n_clusters=[COUNTS[k] for k in axes]
        )
        assert same_partitions(found, [TRUTH[k] for k in axes])
    X = xr.DataArray(P, dims=list("abc"))
    model = tc.cluster(X, method, modes=["c", 0], n_clusters=(2, 3))
    assert model.mode_labels_[1] is None
    assert same_partitions([model.labels_, model.mode_labels_[0]], TRUTH[::-2])
    assert tc.cluster(P, method, modes=-1).n_clusters_ == [None, None, 2]


def test_the_layout_does_not_matter_and_the_input_is_kept(method):
    frozen = P.copy()
    frozen.flags.writeable = False
    for X in [np.asfortranarray(P), P.repeat(2, axis=1)[:, ::2], frozen]:
        assert same_partitions(labels_of(X, method, n_clusters=COUNTS), TRUTH)
        assert np.array_equal(X, P)
    sparse = scipy.sparse.coo_array(P)
    assert same_partitions(labels_of(sparse, method, n_clusters=COUNTS), TRUTH)


def test_repeated_names_merge_no_rows(method):
    X = xr.DataArray(P, {"a": ["same"] * 12}, dims=list("abc"))
    assert len(tc.cluster(X, method, n_clusters=COUNTS).to_frame()) == sum(P.shape)


def test_a_selector_may_choose_the_count(method):
    found = labels_of(P, method, n_clusters=[lambda problem: 3, "silhouette", 2])
    assert same_partitions(found, TRUTH)


@quietly
@quick
@given(st.integers(0, 99), st.permutations(range(12)), st.floats(-9, 9), st.booleans())
def test_permuting_and_scaling_only_permute_the_labels(
    method, seed, order, power, flip
):
    X, _ = planted(seed=seed)
    before = labels_of(X, method)
    after = labels_of(X[order] * 10**power * (-1) ** flip, method)
    assert same_partitions(after, [before[0][order], *before[1:]])
