"""Awkward input, over every estimator that finds blocks."""

from itertools import permutations

import numpy as np
import pytest
from helpers import as_lists
from sklearn.base import clone

import tensorclust_nb as tc
from tensorclust_nb.datasets import make_planted_blocks

pytestmark = pytest.mark.filterwarnings("error")
DATA = make_planted_blocks((16, 14, 12), (5, 4, 3), 70, random_state=0)
X, TRUTH = DATA.tensor, as_lists(DATA.blocks)
FINDERS = {
    "msc": tc.MSC(),
    "tracy_widom": tc.MSC(selection="tracy_widom", alpha=0.001, max_clusters=2),
    "dbscan": tc.MSCDBSCAN(),
    "pursuit": tc.BlockPursuit(),
    "robust": tc.BlockPursuit(robust=True),
    "biclustering": tc.TensorBiclustering(),
}


@pytest.fixture(params=FINDERS)
def finder(request):
    return clone(FINDERS[request.param])


def agrees(finder, data, truth=TRUTH):
    """Fit, and compare the blocks in the modes that the finder clusters."""
    modes = 2 if isinstance(finder, tc.TensorBiclustering) else None
    found = as_lists(finder.fit(data).clusters_)
    for name, value in vars(finder).items():
        if name in ("scores_", "p_values_", "strengths_", "z_scores_", "loadings_"):
            assert all(np.isfinite(v).all() for v in value if v is not None), name
    return [block[:modes] for block in found] == [block[:modes] for block in truth]


def test_types_scales_and_layouts(finder):
    frozen = np.repeat(X, 2, axis=1)[:, ::2]
    frozen.flags.writeable = False
    state = np.random.get_state()[1].copy()  # noqa: NPY002
    for variant in (
        frozen,
        np.asfortranarray(X),
        X.astype(np.float16),
        X.astype(np.float32),
        np.round(X * 8).astype(np.int64),
        X * 1e-12,
        X * -1e12,
    ):
        before = variant.copy()
        assert agrees(finder, variant)
        assert np.array_equal(variant, before)
    assert np.array_equal(np.random.get_state()[1], state)  # noqa: NPY002


@pytest.mark.parametrize("name", ["msc", "dbscan", "pursuit", "robust", "biclustering"])
def test_transposes_and_high_levels(name):
    for axes in permutations(range(3)):
        assert agrees(FINDERS[name], X.transpose(axes), [[TRUTH[0][k] for k in axes]])
    for variant in (X + 1e9, (X + 1e4).astype(np.float32), (X * 8 + 99).astype("u1")):
        assert agrees(FINDERS[name], variant)


@pytest.mark.parametrize("level", [0, 1, 0.1])
def test_a_constant_tensor_has_no_block(finder, level):
    assert agrees(finder, np.full((6, 5, 4), level), [])


@pytest.mark.parametrize("size", [(5, 4, 3), (1, 4, 3), 1, (5, 14, 3)])
def test_a_block_without_noise(finder, size):
    data = make_planted_blocks((16, 14, 12), size, 7, noise=0, random_state=0)
    for variant in (data.tensor, data.tensor > 0, data.tensor.astype(np.float32)):
        assert agrees(finder, variant, as_lists(data.blocks))


def test_a_noisy_block_on_a_flat_background(finder):
    assert agrees(finder, np.where(DATA.signal > 0, X, 0))


def test_a_block_one_slice_thick(finder):
    data = make_planted_blocks((16, 14, 12), (1, 6, 6), 40, random_state=0)
    assert agrees(finder, data.tensor, as_lists(data.blocks))


def test_dead_and_missing_slices_are_left_out(finder):
    outside = np.setdiff1d(np.arange(16), TRUTH[0][0])
    damaged = X.copy()
    damaged[outside[:5]] = 0
    assert agrees(finder, damaged)
    damaged[outside[5]] = np.nan
    with pytest.warns(tc.TensorClustWarning, match=rf"unassigned: \[{outside[5]}\]"):
        assert agrees(finder, damaged)


@pytest.mark.parametrize("hidden", [0, 1e6, np.inf])
def test_gaps_are_handled_or_refused(finder, hidden):
    gaps = np.random.default_rng(0).random(X.shape) < 0.1
    masked = np.ma.masked_array(np.where(gaps, hidden, X), gaps)
    if isinstance(finder, tc.BlockPursuit):
        assert agrees(finder, masked)
    else:
        with pytest.raises(ValueError, match=r"missing cells.*BlockPursuit can"):
            finder.fit(masked)


@pytest.mark.parametrize(
    "shape", [(10, 1, 8), (20, 15, 2), (1, 9, 9), (2, 2, 2), (7, 1, 1), (1, 1, 1)]
)
def test_noise_with_tiny_modes(finder, shape):
    draws = np.random.default_rng(0).normal(size=(8, *shape))
    assert sum(not agrees(finder, noise, []) for noise in draws) <= 1


@pytest.mark.parametrize("name", ["msc", "pursuit", "biclustering"])
def test_a_mode_of_one_item_is_whole(name):
    data = make_planted_blocks((20, 1, 16), (5, 1, 4), 50, random_state=0)
    assert agrees(FINDERS[name], data.tensor, as_lists(data.blocks))


@pytest.mark.parametrize(
    "bad", [X + 0j, X * np.inf, X.astype(str), X[:0], X[0, 0], X * np.nan]
)
def test_bad_data_is_refused(finder, bad):
    with pytest.raises((ValueError, TypeError), match="X"):
        finder.fit(bad)


@pytest.mark.parametrize(
    ("estimator", "message"),
    [
        (tc.MSC(epsilon=-1), "epsilon"),
        (tc.MSC(epsilon="best"), "epsilon.*'auto'"),
        (tc.MSC(alpha=2), "alpha"),
        (tc.MSC(max_clusters=0), "max_clusters"),
        (tc.MSC(selection="elbow"), "selection.*'gap', 'tracy_widom'"),
        (tc.MSCDBSCAN(epsilon="auto"), "epsilon"),
        (tc.BlockPursuit(alpha=0), "alpha"),
        (tc.BlockPursuit(robust="no"), "robust"),
        (tc.BlockPursuit(max_clusters=1.5), "max_clusters"),
        (tc.TensorBiclustering((3, 15)), "sizes.*mode 1.*only 14"),
        (tc.TensorBiclustering((1, 2, 3)), "sizes"),
        (tc.TensorBiclustering(algorithm="svd"), "algorithm.*folding"),
        (tc.TensorBiclustering(trajectory_mode=3), "trajectory_mode"),
        (tc.MCAM(13), "n_clusters.*mode 2.*only 12"),
        (tc.MCAM("many"), "n_clusters"),
        (tc.MCAM(n_pairs=0), "n_pairs"),
        (tc.MCAM(columns="scaled"), "columns.*unit"),
        (tc.MCAM(clusterer="best"), "clusterer.*kmeans"),
    ],
)
def test_bad_arguments_are_named(estimator, message):
    with pytest.raises(ValueError, match=message):
        estimator.fit(X)
