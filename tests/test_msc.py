"""MSC and MSCDBSCAN: the published results, the tests, the rules and the recursion."""

import warnings

import numpy as np
import pytest
from helpers import as_lists, real_file
from kinds import hold, use_small_tiles

import tensorclust_nb as tc
from tensorclust_nb.datasets import make_planted_blocks
from tensorclust_nb.metrics import matched_jaccard
from tensorclust_nb.msc import rank_test
from tensorclust_nb.msc.scan import log_p_value, scan

pytestmark = pytest.mark.filterwarnings("error")


@pytest.fixture(scope="module")
def fia():
    real_file("fia.mat")
    return tc.datasets.fetch_fia()


@pytest.mark.parametrize("epsilon", [0.00013, 1e-6, "auto"])
def test_fia_gives_the_published_block(fia, epsilon):
    found = tc.cluster(fia, method="msc", epsilon=epsilon).clusters_
    assert as_lists(found) == [[[10, 11], [*range(39, 44)], [*range(45, 53)]]]


def test_fia_gives_the_published_figures(fia):
    model = tc.MSC(epsilon=0.00013).fit(fia)
    (block,) = model.clusters_
    distances = [tc.metrics.slice_distance(fia, block, k) for k in range(3)]
    correlations = [tc.metrics.fibre_correlation(fia, block, k) for k in range(3)]
    cells = fia.values[np.ix_(*block)]
    figures = [*distances, *correlations, np.linalg.norm(cells - cells.mean())]
    printed = [3.08616, 0.40307, 1.05795, 0.99915, 0.97164, 0.99059, 0.48360]
    assert figures == pytest.approx(printed, abs=1e-5)
    assert [d.max() for d in model.scores_] == pytest.approx(
        [6.26155, 25.68499, 35.92116], abs=1e-5
    )


def test_an_epsilon_over_the_bound_warns_and_does_not_refine(fia):
    with pytest.warns(tc.TensorClustWarning, match="bound .* mode [12]"):
        (block,) = tc.MSC(epsilon=0.0002).fit(fia).clusters_
    assert as_lists([block]) == [
        [[10, 11], [*range(8), *range(34, 47)], [*range(41, 57)]]
    ]


def test_similarities_scores_and_thresholds_follow_their_definitions():
    data = make_planted_blocks((14, 12, 10), 3, 40, random_state=0)
    model = tc.MSC().fit(data.tensor)
    for mode, members in enumerate(data.blocks[0]):
        slices = np.moveaxis(data.tensor, mode, 0)
        _, s, vt = np.linalg.svd(slices - slices.mean(axis=1, keepdims=True))
        x = vt[:, 0] * (s[:, :1] / s.max()) ** 2
        c = np.abs(x @ x.T)
        np.testing.assert_allclose(model.similarities_[mode], c, atol=1e-6)
        np.testing.assert_allclose(model.scores_[mode], c.sum(axis=1), atol=1e-5)
        above = model.scores_[mode] > model.thresholds_[mode]
        assert np.array_equal(np.flatnonzero(above), members)
        assert model.p_values_[mode][members].max() < 1e-9
    assert model.noise_variance_ == pytest.approx(1, abs=0.15)


def test_default_msc_recovers_the_papers_model():
    draws = [make_planted_blocks(strength=46, random_state=s) for s in range(10)]
    scores = [
        matched_jaccard(d.blocks, tc.MSC().fit(d.tensor).clusters_) for d in draws
    ]
    assert np.mean(scores) >= 0.97


def test_the_tracy_widom_test_holds_its_level_and_can_be_turned_off():
    noise = np.random.default_rng(0).normal(3, 7, size=(200, 20, 20, 20))
    assert 3 <= blocks_and_warnings(tc.MSC("auto"), noise)[0].sum() <= 20
    assert all(tc.MSC(alpha=None).fit(X).clusters_ for X in noise[:5])


def test_tracy_widom_keeps_the_weak_members_that_the_gap_loses():
    X = np.random.default_rng(0).normal(size=(30, 30, 30))
    X[:6, :6, :6] += np.array([3, 3, 3, 9, 9, 9])[:, None, None]
    assert tc.MSC().fit(X).clusters_[0][0].tolist() == [3, 4, 5]
    found = tc.MSC(selection="tracy_widom", alpha=0.01).fit(X).clusters_
    assert as_lists(found) == [[[*range(6)]] * 3]


@pytest.mark.parametrize("fault", ["unequal", "heavy"])
def test_with_epsilon_noise_that_breaks_the_assumption_is_warned_of(fault):
    rng = np.random.default_rng(0)
    X = rng.normal(size=(40, 40, 40))
    if fault == "unequal":
        X[3] *= 1.5
    else:
        X = rng.standard_t(3, size=X.shape)
    with pytest.warns(tc.TensorClustWarning, match="Gaussian noise of equal var"):
        found = tc.MSC(epsilon=1e-6).fit(X).clusters_
    assert as_lists(found) == as_lists(tc.MSC(1e-6, alpha=None).fit(X).clusters_)
    assert tc.MSC().fit(X).clusters_ == []


def test_a_block_in_correlated_noise_is_warned_of():
    data = make_planted_blocks((40, 40, 40), 8, 80, random_state=0)
    with pytest.warns(tc.TensorClustWarning, match="assume independent noise"):
        tc.MSC().fit(data.tensor + 0.4 * np.roll(data.tensor - data.signal, 1, axis=2))


NOISES = {
    "t1": lambda rng, shape: rng.standard_t(1, shape),
    "t3": lambda rng, shape: rng.standard_t(3, shape),
    "t8": lambda rng, shape: rng.standard_t(8, shape),
    "laplace": lambda rng, shape: rng.laplace(size=shape),
    "rare events": lambda rng, shape: rng.poisson(0.1, shape),
}


def blocks_and_warnings(finder, tensors):
    """Return whether each fit reported a block, and whether it warned."""
    outcomes = []
    for X in tensors:
        with warnings.catch_warnings(record=True, action="always") as caught:
            outcomes.append((bool(finder.fit(X).clusters_), bool(caught)))
    return np.transpose(outcomes)


@pytest.mark.parametrize("shape", [(20, 20, 20), (8, 8, 8, 8)])
@pytest.mark.parametrize("noise", NOISES)
def test_with_epsilon_heavy_tails_give_no_block_in_silence(noise, shape):
    tensors = NOISES[noise](np.random.default_rng(0), (25, *shape))
    blocks, warned = blocks_and_warnings(tc.MSC("auto"), tensors)
    assert blocks.sum() >= 5 and not (blocks & ~warned).any()


def scales(rng, shape, modes):
    return rng.lognormal(size=[n if k in modes else 1 for k, n in enumerate(shape)])


NULLS = NOISES | {
    "gaussian": lambda rng, s: 100 + rng.normal(size=s),
    "rates": lambda rng, s: rng.poisson(2 * scales(rng, s, [1]), s),
    "units": lambda rng, s: (5 + rng.normal(size=s)) * scales(rng, s, [0]),
    "slice scales": lambda rng, s: 1e6 + rng.normal(size=s) * scales(rng, s, [2]),
    "fibre scales": lambda rng, s: rng.normal(size=s) * scales(rng, s, [1, 2]),
    "two modes' scales": lambda rng, s: (
        rng.normal(size=s) * scales(rng, s, [0]) * scales(rng, s, [1])
    ),
}


@pytest.mark.parametrize("finder", [tc.MSC, tc.MSCDBSCAN, tc.TensorBiclustering])
@pytest.mark.parametrize("noise", NULLS)
def test_independent_noise_of_any_kind_has_no_block(noise, finder):
    rng = np.random.default_rng(0)
    for shape in [(16, 16, 16), (40, 10, 5), (8, 8, 8)]:
        assert finder().fit(NULLS[noise](rng, shape)).clusters_ == []


@pytest.mark.parametrize("finder", [tc.MSC, tc.MSCDBSCAN, tc.TensorBiclustering])
@pytest.mark.parametrize(
    "noise", ["t1", "t3", "rare events", "gaussian", "noisy slices"]
)
def test_a_block_is_found_in_such_noise(noise, finder):
    rng, shape = np.random.default_rng(0), (30, 30, 30)
    data = make_planted_blocks(shape, 7, 150, noise=0, random_state=0)
    if noise == "noisy slices":
        X = rng.normal(size=shape)
        X[np.setdiff1d(np.arange(30), data.blocks[0][0])[:3]] *= 30
    else:
        X = NULLS[noise](rng, shape)
    [block] = as_lists(finder().fit(X + data.signal).clusters_)
    assert block[:2] == as_lists(data.blocks)[0][:2]


def test_the_scan_statistics_bound_holds_for_normal_scores():
    everything, bounds = (np.arange(6),) * 3, []
    for Z in np.random.default_rng(0).normal(size=(100, 6, 6, 6)):
        bounds.append(log_p_value(Z, scan(Z, everything, Z.shape), Z.shape))
    assert np.mean(np.exp(bounds) <= 0.05) <= 0.05


@pytest.mark.parametrize("kind", ["mapped", "sparse", "dask"])
def test_the_rank_test_reads_a_window_of_any_kind_of_array(kind, tmp_path, monkeypatch):
    monkeypatch.setattr(rank_test, "_WINDOWS", (1000, 4000))
    data = make_planted_blocks((24, 22, 20), 6, 100, noise=0, random_state=0)
    noise = np.random.default_rng(0).poisson(0.2, data.signal.shape) * 1.0
    use_small_tiles(monkeypatch, noise.size // 2, in_memory=False)
    for X, blocks in [(noise, []), (noise + data.signal, data.blocks)]:
        (folder := tmp_path / str(len(blocks))).mkdir()
        assert as_lists(tc.MSC().fit(hold(kind, X, folder)).clusters_) == as_lists(
            blocks
        )


def test_a_vast_outlier_is_not_taken_for_a_block_without_noise():
    X = np.random.default_rng(0).normal(size=(12, 10, 8))
    X[3, 4, 5] = 1e5
    with pytest.warns(tc.TensorClustWarning, match="few cells"):
        tc.BlockPursuit().fit(X)


def test_one_wild_cell_among_many_slices_is_no_block():
    X = np.random.default_rng(0).normal(size=(12, 12, 2000))
    X[3, 4, 5] = 14
    with pytest.warns(tc.TensorClustWarning, match="extreme cells"):
        tc.MSC("auto").fit(X)
    assert tc.MSC().fit(X).clusters_ == []


@pytest.mark.parametrize(("size", "strength"), [(2, 60), (5, 25), (5, 500), (15, 300)])
def test_real_blocks_and_baselines_do_not_pass_for_heavy_tails(size, strength):
    baselines = 50 * np.random.default_rng(0).standard_t(1, 20)
    draws = (
        make_planted_blocks((20, 20, 20), size, strength, random_state=seed)
        for seed in range(20)
    )
    tensors = (data.tensor + baselines for data in draws)
    blocks, warned = blocks_and_warnings(tc.MSC(), tensors)
    assert blocks.all() and not warned.any()


def test_a_rule_can_be_a_callable_and_is_checked():
    X = make_planted_blocks((12, 12, 12), 3, 60, random_state=0).tensor
    model = tc.MSC(selection=lambda problem: [problem.scores.argmax()]).fit(X)
    assert as_lists(model.clusters_) == [[[d.argmax()] for d in model.scores_]]
    for bad in ([12], [-1], [1, 1], [0.5], 3):
        with pytest.raises(tc.PluginError, match="from 0 to 11"):
            tc.MSC(selection=lambda problem, bad=bad: bad).fit(X)


@pytest.mark.parametrize("shape", [(30, 30, 30), (14, 14, 14, 14)])
def test_recursion_finds_blocks_in_order_of_strength_and_then_stops(shape):
    data = make_planted_blocks(shape, 4, [140, 70], random_state=1)
    found = tc.MSC(max_clusters=5, alpha=0.001).fit(data.tensor).clusters_
    assert as_lists(found) == as_lists(data.blocks)


def test_dbscan_parts_the_equal_blocks_that_msc_merges():
    data = make_planted_blocks(strength=[80, -80], random_state=0)
    assert [len(s) for s in tc.MSC().fit(data.tensor).clusters_[0]] == [20] * 3
    model = tc.cluster(data.tensor, method="msc_dbscan")
    assert sorted(as_lists(model.clusters_)) == sorted(as_lists(data.blocks))
    assert [np.bincount(z + 1).tolist() for z in model.slice_labels_] == [
        [30, 10, 10]
    ] * 3
