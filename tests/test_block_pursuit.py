"""BlockPursuit: power, false alarms, overlap, offsets, gaps and robustness."""

from functools import reduce

import numpy as np
import pytest
from helpers import as_lists, planted

import tensorclust_nb as tc
from tensorclust_nb.datasets import make_planted_blocks
from tensorclust_nb.metrics import matched_jaccard

pytestmark = pytest.mark.filterwarnings("error")
CUBE = (30, 30, 30)


def with_blocks(corners, heights, noise=1.0, shape=CUBE):
    """Noise plus flat blocks of 6 items a side."""
    X = noise * np.random.default_rng(0).normal(size=shape)
    blocks = [tuple(np.arange(i, i + 6) for i in corner) for corner in corners]
    for block, height in zip(blocks, heights, strict=True):
        X[np.ix_(*block)] += height
    return X, blocks


def finds(X, blocks, **options):
    found = tc.BlockPursuit(**options).fit(X).clusters_
    return sorted(as_lists(found)) == sorted(as_lists(blocks))


@pytest.mark.parametrize("strengths", [[21], [30, 30, 30]])
def test_weak_blocks_are_found_and_counted(strengths):
    draws = [make_planted_blocks(strength=strengths, random_state=s) for s in range(8)]
    found = [tc.cluster(d.tensor, method="block_pursuit").clusters_ for d in draws]
    assert {len(blocks) for blocks in found} == {len(strengths)}
    assert np.mean([*map(matched_jaccard, (d.blocks for d in draws), found)]) >= 0.97


NOISES = {
    "gaussian": (False, lambda rng: rng.normal(3, 7, CUBE)),
    "rare events": (False, lambda rng: rng.random(CUBE) < 0.02),
    "empty slices": (False, lambda rng: rng.random(CUBE) < 0.002),
    "low counts": (False, lambda rng: rng.poisson(0.3, CUBE)),
    "offsets": (False, lambda rng: rng.normal(size=CUBE) + rng.normal(size=(30, 1))),
    "t3": (True, lambda rng: rng.standard_t(3, CUBE)),
    "skewed": (True, lambda rng: rng.exponential(1, CUBE)),
    "unequal": (True, lambda rng: rng.normal(0, rng.uniform(0.5, 2, (30, 1)), CUBE)),
}


@pytest.mark.parametrize("name", NOISES)
def test_noise_holds_no_block(name):
    robust, draw = NOISES[name]
    for seed in range(8):
        assert finds(draw(np.random.default_rng(seed)), [], robust=robust)


@pytest.mark.parametrize("name", ["t3", "unequal"])
def test_bad_noise_is_warned_of_and_the_robust_option_sees_through_it(name):
    signal, blocks = with_blocks([(2, 4, 6)], [3], noise=0)
    X = signal + NOISES[name][1](np.random.default_rng(0))
    with pytest.warns(tc.TensorClustWarning) as caught:
        tc.BlockPursuit().fit(X)
    assert any("robust=True" in str(warning.message) for warning in caught)
    assert finds(X, blocks, robust=True)
    X[::2, 1::3, ::2] = np.nan
    assert finds(X, blocks, robust=True)


@pytest.mark.parametrize("noise", [1, 0.01, 0])
@pytest.mark.parametrize(
    ("corner", "height"),
    [((3, 3, 3), 4), ((0, 6, 6), 7), ((0, 3, 6), 4), ((0, 0, 6), 4), ((0, 0, 6), -7)],
    ids=["overlap", "one set", "one set and overlap", "two sets", "two sets, opposite"],
)
def test_blocks_that_share_slices_are_parted(corner, height, noise):
    assert finds(*with_blocks([(0, 0, 0), corner], [7, height], noise))


def test_uneven_and_mixed_loadings_stay_one_block():
    X, blocks = with_blocks([(0, 0, 0)], [0])
    loadings = np.array([1, -1.2, 0.6, 1.5, -0.8, 2])
    X[:6, :6, :6] += 2 * np.einsum("i,j,k", *[loadings] * 3)
    assert finds(X, blocks)


def test_offsets_are_reported_apart_from_the_blocks():
    X, blocks = with_blocks([(2, 4, 6)], [2])
    baselines = np.random.default_rng(1).normal(size=(2, 30))
    model = tc.BlockPursuit().fit(X + baselines[0, :, None, None] + baselines[1])
    assert as_lists(model.clusters_) == as_lists(blocks)
    expected = baselines - baselines.mean(axis=1, keepdims=True)
    np.testing.assert_allclose(model.offsets_[::2], expected, atol=0.15)
    assert not model.offsets_[1].any()


def test_whole_raised_slices_are_a_block_if_offsets_are_off():
    X, _ = with_blocks([], [])
    X[:4] += 2
    assert finds(X, [])
    assert finds(X, [(np.arange(4), np.arange(30), np.arange(30))], slice_offsets=False)


def test_strengths_and_noise_match_least_squares_on_the_observed_cells():
    X, blocks = with_blocks([(0, 0, 0), (3, 3, 3)], [6, -4])
    seen = np.random.default_rng(1).random(CUBE) > 0.3
    model = tc.BlockPursuit().fit(np.ma.masked_array(np.where(seen, X + 5, 1e6), ~seen))
    assert as_lists(model.clusters_) == as_lists(blocks)
    terms = [
        reduce(np.multiply.outer, [f[:, r] for f in model.loadings_])[seen]
        for r in range(2)
    ]
    design = np.column_stack([*terms, np.ones(seen.sum())])
    weights, (rss,), *_ = np.linalg.lstsq(design, X[seen])
    assert model.strengths_ == pytest.approx(weights[:2])
    assert model.strengths_ == pytest.approx(np.array([6, -4]) * 6**1.5, rel=0.05)
    assert model.noise_variance_ == pytest.approx(rss / (seen.sum() - 1))
    assert model.z_scores_[0] > model.z_scores_[1] > 30
    assert model.p_values_.max() < 1e-100


@pytest.mark.parametrize("shape", [(60, 40), (10, 9, 12, 11), (700, 12, 12)])
def test_any_order_and_a_long_mode(shape):
    data = make_planted_blocks(shape, 4, [70, -50], random_state=0)
    assert finds(data.tensor, data.blocks)


@pytest.mark.parametrize("rate", [0.2, 0.9])
def test_dense_blocks_among_rare_events(rate):
    data = make_planted_blocks(strength=[1, 1], noise=0, random_state=0)
    chance = np.where(data.signal > 0, rate, 0.002)
    events = np.random.default_rng(0).random(chance.shape) < chance
    # The blocks' own cells vary far more than the background's.
    with pytest.warns(tc.TensorClustWarning, match="equal variance"):
        assert finds(events, data.blocks)


def test_a_huge_sparse_tensor_stays_sparse_or_is_refused():
    sparse = pytest.importorskip("sparse")
    shape = (15000, 15000, 10000)
    scattered = np.random.default_rng(0).integers(0, shape, (40_000, 3)).T
    cells = np.hstack([scattered, 7 * np.indices((9, 9, 9)).reshape(3, -1)])
    X = sparse.COO(cells, np.ones(cells.shape[1]), shape=shape)
    assert finds(X, [(7 * np.arange(9),) * 3])
    with pytest.raises(ValueError, match=r"too large.*BlockPursuit"):
        tc.MSC().fit(X)


def test_structure_throughout_points_to_a_partition():
    with pytest.warns(tc.TensorClustWarning, match="nearly all of X.*FusedOrthALS"):
        tc.BlockPursuit().fit(planted()[0])


def test_the_limit_warns_only_when_it_binds():
    data = make_planted_blocks(CUBE, 5, [90, 60, 40], random_state=0)
    with pytest.warns(tc.TensorClustWarning, match="max_clusters=2"):
        assert finds(data.tensor, data.blocks[:2], max_clusters=2, robust=True)
    assert finds(data.tensor, data.blocks, max_clusters=3)
    assert finds(data.tensor, data.blocks, max_clusters=30)
