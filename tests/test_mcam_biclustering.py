"""MCAM's partitions, and the four tensor biclustering algorithms."""

import numpy as np
import pytest
from helpers import planted, same_partitions
from sklearn.metrics import adjusted_rand_score

import tensorclust_nb as tc
from tensorclust_nb.datasets import make_bicluster, make_block_model
from tensorclust_nb.msc.biclustering import ALGORITHMS

pytestmark = pytest.mark.filterwarnings("error")
P, GROUPS = planted()


@pytest.mark.parametrize("affinity", ["all", "matched"])
def test_the_affinity_follows_its_formula(affinity):
    X = np.random.default_rng(0).normal(size=(70, 9, 7))
    model = tc.MCAM(2, modes=0, n_pairs=3, affinity=affinity, columns="unit").fit(X)
    _, s, vt = np.linalg.svd(X / np.linalg.norm(X, axis=1, keepdims=True))
    x, peaks = vt[:, :3] * s[:, :3, None] ** 2, (s[:, :3] ** 2).max(axis=0)
    products = np.abs(np.einsum("iap,jbp->ijab", x, x))
    expected = products.sum(axis=(2, 3)) / peaks.sum() ** 2
    if affinity == "matched":
        expected = np.einsum("ijaa", products) / (peaks @ peaks)
    np.testing.assert_allclose(model.affinities_[0], expected)
    assert model.n_pairs_ == [3, None, None]


@pytest.mark.parametrize("n_clusters", ["auto", (3, 2, 2)])
@pytest.mark.parametrize(
    "X",
    [
        P,
        planted(noise=0)[0],
        P * 1e-12,
        P * 1e12,
        P.astype(np.float16),
        (P * 20 + 10).astype(np.uint8),
        np.asfortranarray(P, np.float32),
    ],
)
def test_mcam_recovers_a_planted_partition(X, n_clusters):
    model = tc.cluster(X, method="mcam", n_clusters=n_clusters)
    assert same_partitions(model.mode_labels_, GROUPS)


def test_spectral_clustering_recovers_groups_that_point_apart():
    labels = np.arange(24) % 3
    core = 3 * np.einsum("ai,aj,ak", *[np.eye(3)] * 3)
    X = core[np.ix_(*[labels] * 3)] + np.random.default_rng(0).normal(size=(24,) * 3)
    found = tc.MCAM(3, clusterer="spectral").fit(X).mode_labels_
    assert same_partitions(found, [labels] * 3)


@pytest.mark.parametrize("counts", [(4, 1, 3), (2, 3, 2, 2), (1, 1, 1)])
def test_mcam_counts_groups_and_leaves_a_uniform_mode_whole(counts):
    data = make_block_model((20,) * len(counts), counts, 0.3, random_state=0)
    assert same_partitions(tc.MCAM().fit(data.tensor).mode_labels_, data.labels)


@pytest.mark.parametrize("n_clusters", ["auto", 2])
@pytest.mark.parametrize("level", [0, 1])
def test_mcam_on_a_constant_tensor(level, n_clusters):
    assert tc.MCAM(n_clusters).fit(np.full((5, 4, 3), level)).n_clusters_ == [1] * 3


@pytest.mark.parametrize("n_clusters", ["auto", (3, 2, 2)])
def test_mcam_leaves_out_missing_and_dead_slices(n_clusters):
    X = P.copy()
    X[3], X[2] = np.nan, 0
    with pytest.warns(tc.TensorClustWarning, match=r"unassigned: \[3\]"):
        found = tc.MCAM(n_clusters).fit(X).mode_labels_
    expected = np.where(np.isin(np.arange(12), [2, 3]), -1, GROUPS[0])
    assert same_partitions(found, [expected, *GROUPS[1:]])
    assert found[0][2] == found[0][3] == -1


def test_mcam_places_a_long_mode_and_keeps_a_rare_group():
    rng, truth = np.random.default_rng(0), np.r_[[3] * 6, np.arange(1994) % 3]
    X = 2 * rng.normal(size=(4, 8, 6))[truth] + 0.3 * rng.normal(size=(2000, 8, 6))
    labels = tc.MCAM(modes=0).fit(X).labels_
    assert adjusted_rand_score(truth, labels) > 0.99
    assert np.bincount(labels)[labels[:6]].max() < 12  # They join no common group.


@pytest.mark.filterwarnings("ignore::tensorclust_nb.TensorClustWarning")
def test_mcam_on_a_long_noisy_mode_ignores_the_order():
    X = make_block_model((900, 12, 8), (4, 3, 2), 2, random_state=0).tensor
    order = np.random.default_rng(0).permutation(900)
    first, second = (tc.MCAM(modes=0).fit(Y).labels_ for Y in (X, X[order]))
    assert first.max() > 0 and same_partitions([first[order]], [second])


def test_mcam_refuses_a_mode_over_its_limit():
    with pytest.raises(ValueError, match="30000, over the limit of 10000"):
        tc.MCAM().fit(np.random.default_rng(0).normal(size=(30_000, 2, 2)))


def test_mcam_labels_follow_their_axes():
    model = tc.MCAM([3, 2], modes=[2, 0]).fit(P.transpose(1, 2, 0))
    assert model.mode_labels_[1] is None
    assert same_partitions([model.labels_, model.mode_labels_[0]], GROUPS[:2])


@pytest.mark.parametrize("shape", [(10, 1, 8), (20, 15, 2), (1, 1, 1), (2, 2, 2)])
def test_mcam_on_tiny_modes(shape, recwarn):
    model = tc.MCAM().fit(np.random.default_rng(0).normal(size=shape))
    assert [len(labels) for labels in model.mode_labels_] == list(shape)
    assert all(np.isfinite(affinity).all() for affinity in model.affinities_)
    assert max(model.n_clusters_) <= 2
    doubted = [w for w in recwarn if "no split was detected" in str(w.message)]
    assert len(doubted) == model.n_clusters_.count(2)


@pytest.mark.parametrize("algorithm", ALGORITHMS)
@pytest.mark.parametrize("noise_model", [1, 2])
def test_biclustering_under_both_noise_models(algorithm, noise_model):
    data = make_bicluster((100, 100, 50), 20, 100, noise_model, random_state=0)
    model = tc.cluster(
        data.tensor, "tensor_biclustering", sizes=20, algorithm=algorithm
    )
    (block,) = model.clusters_
    recovery = tc.metrics.recovery_rate(data.blocks[0][:2], block[:2])
    if noise_model == 2 and algorithm.endswith("lengths"):
        assert recovery < 0.4  # Chance is 0.2.
    else:
        assert recovery > 0.9
    assert block[2].tolist() == [*range(50)]


def test_biclustering_scores_follow_their_definitions_on_a_long_mode():
    data = make_bicluster((600, 8, 5), (30, 3), 60, random_state=0)
    X = data.tensor
    model = tc.TensorBiclustering().fit(X)
    top = np.linalg.svd(X.reshape(600, -1), full_matrices=False)[0][:, 0]
    np.testing.assert_allclose(model.scores_[0], np.abs(top), atol=1e-6)
    assert tc.metrics.jaccard(data.blocks[0], model.clusters_[0]) == 1
    model = tc.TensorBiclustering(algorithm="summed_lengths").fit(X)
    np.testing.assert_allclose(model.scores_[1], (X**2).sum(axis=(0, 2)))


@pytest.mark.parametrize("algorithm", ALGORITHMS)
def test_trajectories_may_run_along_any_mode(algorithm):
    data = make_bicluster((20, 15, 10), (5, 4), 40, random_state=0)
    model = tc.TensorBiclustering((5, 4), algorithm, trajectory_mode=0)
    (block,) = model.fit(np.moveaxis(data.tensor, 2, 0)).clusters_
    assert tc.metrics.jaccard(data.blocks[0], (*block[1:], block[0])) == 1


def test_biclustering_rarely_finds_anything_in_noise():
    noise = np.random.default_rng(0).normal(size=(200, 15, 12, 10))
    assert sum(bool(tc.TensorBiclustering(3).fit(X).clusters_) for X in noise) <= 18
    assert tc.TensorBiclustering(3, alpha=None).fit(noise[0]).clusters_
