"""The default estimator: its arguments, its manners and what it promises."""

import pickle
import warnings

import networkx as nx
import numpy as np
import pytest
import xarray as xr
from helpers import planted, real_file, same_partitions
from scipy.cluster.hierarchy import is_monotonic, is_valid_linkage
from sklearn.base import clone
from sklearn.cluster import KMeans
from sklearn.exceptions import NotFittedError
from sklearn.metrics import adjusted_rand_score, roc_auc_score
from sklearn.pipeline import make_pipeline

import tensorclust_nb as tc

P, TRUTH = planted()
quietly = pytest.mark.filterwarnings("ignore::tensorclust_nb.TensorClustWarning")


@pytest.fixture(scope="module")
def model():
    with warnings.catch_warnings(action="error"):
        return tc.cluster(P)


def labelled(array):
    coords = {
        name: [f"{name}{i}" for i in range(n)]
        for name, n in zip("abc", array.shape, strict=True)
    }
    return xr.DataArray(array, coords, dims=list("abc"))


def test_one_call_finds_every_mode(model):
    assert same_partitions(model.mode_labels_, TRUTH)
    assert model.n_clusters_ == [3, 2, 2]
    assert model.converged_
    assert [f.shape for f in model.factors_] == [(n, model.rank_) for n in P.shape]
    assert np.allclose(np.linalg.norm(model.factors_[1], axis=0), 1)
    assert model.rss_ == pytest.approx(((P - model.reconstruct()) ** 2).sum())


def test_groups_are_numbered_by_their_first_items(model):
    for labels in model.mode_labels_:
        assert list(dict.fromkeys(labels)) == list(range(labels.max() + 1))


def test_every_choice_keeps_its_curve():
    model = tc.cluster(P, lam="discrepancy")
    assert set(model.selections_) == {"rank", "lam", "count_0", "count_1", "count_2"}
    for selection in model.selections_.values():
        assert len(selection.candidates) == len(selection.scores) > 1


@pytest.mark.parametrize("rank", ["noise_edge", "elbow", "held_out"])
def test_rank_selectors_find_the_true_rank(rank):
    data = tc.datasets.make_multi_mode(noise=1.0, random_state=1)
    assert tc.cluster(data.tensor, rank=rank, n_resamples=0).rank_ == 2


@pytest.mark.parametrize("rule", ["bic", "compact", "gap", "modularity", "silhouette"])
def test_count_selectors_find_the_true_count(rule):
    data = tc.datasets.make_single_mode(noise=0.3, random_state=0)
    found = tc.cluster(data.tensor, n_clusters=rule, modes=2)
    assert same_partitions([found.labels_], [data.labels[2]])


def test_fusion_alone_denoises_and_makes_groups():
    data = tc.datasets.make_single_mode(8, 20, mu=0.7, noise=0.001, random_state=0)
    options = dict(rank=2, n_clusters=4, modes=2, polish=False)
    plain, fused = (
        tc.cluster(data.tensor, lam=lam, **options) for lam in ("auto", "discrepancy")
    )
    errors = [
        tc.metrics.recovery_error(data.signal, m.reconstruct()) for m in (plain, fused)
    ]
    assert fused.lam_ > 0 and errors[1] < errors[0]
    joined = tc.cluster(data.tensor, lam=1.0, clusterer="fused_components", **options)
    assert same_partitions([joined.labels_], [data.labels[2]])


def test_a_users_graph_decides_which_items_fuse():
    graph = nx.Graph([("a0", "a1")])
    found = tc.cluster(labelled(P), lam=1e9, weight_graph={"a": graph}, modes="a")
    rows = found.factors_[0]
    assert np.allclose(rows[0], rows[1]) and not np.allclose(rows[0], rows[2])


def test_a_back_ends_labels_are_not_overruled():
    found = tc.cluster(
        P,
        n_clusters=2,
        n_resamples=0,
        clusterer=lambda rows, k, seed: np.arange(len(rows)) % k,
    )
    assert found.labels_.tolist() == [0, 1] * 6
    assert found.predict(P).tolist() == [0, 1] * 6


def test_hierarchy_passes_through_the_partition_and_nests():
    rng = np.random.default_rng(0)
    fine = np.arange(40) % 4
    means = 5 * rng.normal(size=(2, 6, 5))[[0, 0, 1, 1]] + rng.normal(size=(4, 6, 5))
    found = tc.cluster(means[fine] + 0.1 * rng.normal(size=(40, 6, 5)), modes=0)
    tree = found.hierarchies_[0]
    assert is_valid_linkage(tree.linkage) and is_monotonic(tree.linkage)
    assert np.array_equal(found.cut(4), found.labels_)
    assert same_partitions([found.labels_, found.cut(2)], [fine, fine // 2])
    assert 2 in found.alternative_counts_[0]
    assert found.cut(7).max() == 6
    with pytest.raises(ValueError, match="leaves"):
        found.cut(41)
    with pytest.raises(ValueError, match="not clustered"):
        found.cut(2, mode=1)


def test_the_metric_follows_the_data():
    rng = np.random.default_rng(0)
    groups, noise = np.arange(45) % 3, 0.2 * rng.normal(size=(45, 6, 5))
    scaled = rng.normal(size=(3, 6, 5))[groups] * rng.uniform(0.5, 5, (45, 1, 1))
    sized = rng.random((6, 5)) * np.array([1.0, 2, 4])[groups, None, None]
    for signal, metric in [(scaled, "cosine"), (sized, "euclidean")]:
        found = tc.cluster(signal + noise, modes=0)
        assert found.metric_[0] == metric
        assert same_partitions([found.labels_], [groups])


def test_tied_modes_share_what_each_alone_cannot_see():
    groups = np.arange(40) % 4
    senders, receivers = groups // 2, groups % 2
    rng = np.random.default_rng(0)
    X = 3 * rng.normal(size=(2, 2, 6))[senders][:, receivers] + rng.normal(
        size=(40, 40, 6)
    )
    assert tc.cluster(X, modes=[0, 1]).n_clusters_ == [2, 2, None]
    tied = tc.cluster(X, modes=0, symmetric=(0, 1))
    assert np.array_equal(tied.mode_labels_[0], tied.mode_labels_[1])
    assert same_partitions([tied.labels_], [groups])


@pytest.mark.parametrize(
    ("shape", "counts"),
    [((30, 20), (3, 2)), ((9, 8, 6, 6), (3, 2, 2, 2)), ((6,) * 5, (2,) * 5)],
)
def test_any_order(shape, counts):
    X, truth = planted(shape, counts)
    assert same_partitions(tc.cluster(X, n_resamples=0).mode_labels_, truth)


def test_a_compressed_fit_finds_the_groups_of_a_long_mode():
    data = tc.datasets.make_correlated(
        (4000, 12, 10), 3, (4, 3, 2), noise=0.1, random_state=0
    )
    found = tc.cluster(data.tensor, n_resamples=3)
    assert same_partitions(found.mode_labels_, data.labels)
    assert found.confidence_[0].min() == pytest.approx(1)


@pytest.mark.parametrize("options", [{}, {"log1p": True, "center": 2, "scale": [1, 2]}])
def test_predict_assigns_new_slices(options):
    X, truth = planted((30, 10, 8), noise=0.05)
    X += 1
    found = tc.cluster(X[:20], modes=0, n_clusters=3, **options)
    X[25, :3] = X[26] = np.nan
    labels = found.predict(X)
    assert np.array_equal(labels[:20], found.labels_)
    assert labels[26] == -1
    assert adjusted_rand_score(np.delete(truth[0], 26), np.delete(labels, 26)) == 1
    assert found.predict(X[21]).tolist() == [labels[21]]
    assert np.abs(found.reconstruct() - X[:20]).max() < 0.5


def test_new_slices_are_aligned_by_name_or_refused():
    X = labelled(P)
    found = tc.cluster(X)
    turned = X.isel(b=slice(None, None, -1)).transpose("c", "a", "b")
    assert np.allclose(found.transform(turned), found.embeddings_[0])
    assert np.array_equal(found.predict(X, mode="c"), found.mode_labels_[2])
    with pytest.raises(ValueError, match="items of 'b'"):
        found.predict(X.assign_coords(b=list("qrstuvwxyz")))
    with pytest.raises(ValueError, match="only mode 0 may differ"):
        found.predict(P.transpose(0, 2, 1))


def test_a_large_tensor_with_gaps_is_recovered():
    data = tc.datasets.make_correlated(
        (300, 150, 100), 2, (3, 2, 2), noise=0.3, random_state=0
    )
    data.tensor[np.random.default_rng(0).random(data.tensor.shape) < 0.2] = np.nan
    found = tc.cluster(data.tensor, max_rank=3, n_resamples=0)
    assert same_partitions(found.mode_labels_, data.labels)
    assert tc.metrics.recovery_error(data.signal, found.reconstruct()) < 0.01


def test_a_weak_checkerboard_in_a_large_tensor_is_not_missed():
    rng = np.random.default_rng(0)
    signs = [rng.permutation([1, -1] * 100) for _ in range(3)]
    X = 0.06 * np.einsum("i,j,k->ijk", *signs) + rng.normal(size=(200, 200, 200))
    assert same_partitions(tc.cluster(X, n_resamples=0).mode_labels_, signs)


def test_whole_missing_slabs_are_left_out():
    X, truth = planted((12, 6, 8, 6), (3, 2, 2, 2))
    X[3, 1] = X[7, 4] = X[:, :, 2, 5] = np.nan
    found = tc.cluster(X, n_resamples=0)
    assert same_partitions(found.mode_labels_, truth)
    assert found.rss_ == pytest.approx(np.nansum((X - found.reconstruct()) ** 2))


@quietly
def test_low_confidence_marks_the_wrong_items():
    wrong, doubt = [], []
    for seed in range(6):
        data = tc.datasets.make_single_mode(n_items=80, noise=1.4, random_state=seed)
        found = tc.cluster(data.tensor, rank=2, n_clusters=4, modes=2)
        truth = data.labels[2]
        majority = [np.bincount(truth[found.labels_ == g]).argmax() for g in range(4)]
        wrong += list(np.array(majority)[found.labels_] != truth)
        doubt += list(1 - found.confidence_[2])
    assert sum(wrong) > 20 and roc_auc_score(wrong, doubt) > 0.8


def test_groups_forced_on_noise_are_called_unstable():
    X = np.random.default_rng(0).normal(size=(60, 10, 10))
    with pytest.warns(tc.TensorClustWarning, match="unstable"):
        tc.cluster(X, rank=3, n_clusters=5, modes=0)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"max_rank": 1}, "reached max_rank=1"),
        ({"max_clusters": 2}, "reached max_clusters=2"),
        ({"algorithm": "published", "rank": 3, "max_iter": 1}, "not converged"),
    ],
)
def test_limits_give_warnings(options, message):
    with pytest.warns(tc.TensorClustWarning) as caught:
        tc.cluster(P, **options)
    assert any(message in str(warning.message) for warning in caught)
    assert {warning.filename for warning in caught} == {__file__}


def test_distant_limits_change_nothing(model):
    far = tc.cluster(P, max_rank=25, max_clusters=7)
    assert far.rank_ == model.rank_
    assert same_partitions(far.mode_labels_, model.mode_labels_)


@pytest.mark.parametrize("algorithm", ["refined", "published"])
def test_a_component_that_fusion_kills_is_reported(algorithm):
    X = np.einsum("i,j,k->ijk", [1.0, -1, 1, -1], [1.0, 2, 3], [2.0, 1])
    with pytest.warns(tc.TensorClustWarning, match="dead"):
        found = tc.cluster(
            X,
            rank=1,
            lam=1e9,
            n_clusters=1,
            modes=0,
            weight_graph="complete",
            algorithm=algorithm,
        )
    assert found.weights_.tolist() == [0]
    assert all(np.isfinite(factor).all() for factor in found.factors_)


def test_degenerate_components_are_reported():
    a, b = np.linalg.qr(np.random.default_rng(0).normal(size=(9, 2)))[0].T
    X = sum(np.einsum("i,j,k->ijk", *v) for v in [(a, a, b), (a, b, a), (b, a, a)])
    with pytest.warns(tc.TensorClustWarning) as caught:
        tc.cluster(X, rank=2, lam=0, n_clusters=1)
    assert any("degenerate" in str(warning.message) for warning in caught)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"rank": 0}, "rank must be a whole number"),
        ({"rank": 2.5}, "rank must be a whole number"),
        ({"rank": 10**6}, "rank is 1000000"),
        ({"rank": "knee"}, "rank must be .*'elbow'"),
        ({"lam": -1}, "lam must be a finite number"),
        ({"n_clusters": (2, 2)}, "one for each of the 3"),
        ({"metric": "manhattan"}, "metric must be one of"),
        ({"algorithm": "new"}, "algorithm must be one of"),
        ({"fuse_solver": "admn"}, "fuse_solver must be .*'dual_path'"),
        ({"symmetric": (0, 1)}, "equal length"),
        ({"modes": 3}, "modes: 3 is not a mode"),
        ({"center": "time"}, "center: 'time' is not a mode"),
        ({"n_resamples": -1}, "n_resamples"),
    ],
)
def test_bad_arguments_are_named(options, message):
    with pytest.raises(ValueError, match=message):
        tc.cluster(P, **options)


def test_a_failed_refit_leaves_the_model_whole(model):
    twin = pickle.loads(pickle.dumps(model))
    with pytest.raises(ValueError, match="log1p"):
        twin.set_params(log1p=True).fit(-P[:5] - 2)
    assert twin.shape_ == P.shape
    assert np.array_equal(twin.predict(P), model.labels_)


def test_scikit_learn_manners(model):
    assert np.array_equal(clone(model).fit_predict(P), model.labels_)
    pipeline = make_pipeline(
        tc.FusedOrthALS(modes=0), KMeans(3, n_init=3, random_state=0)
    )
    assert adjusted_rand_score(pipeline.fit_predict(P), TRUTH[0]) == 1
    with pytest.raises(NotFittedError):
        tc.FusedOrthALS().predict(P)


def test_progress_is_shown_on_request(capsys):
    tc.cluster(P, verbose=True)
    assert "step" in capsys.readouterr().err
    tc.cluster(P)
    assert capsys.readouterr().err == ""


@quietly
def test_published_gives_the_papers_table_3():
    nations = np.load(real_file("nations.npz"))
    X = np.nan_to_num(nations["tensor"].astype(float))
    for seed in range(5):
        found = tc.FusedOrthALS(
            4, 0, 3, modes=0, algorithm="published", random_state=seed
        )
        assert same_partitions([found.fit(X).labels_], [nations["paper_0"]])


def test_published_gives_the_papers_table_1():
    errors = {0.0: [], "ebic": []}
    for seed in range(20):
        data = tc.datasets.make_single_mode(8, 20, 0.7, 0.001, random_state=seed)
        for lam, found in errors.items():
            fit = tc.FusedOrthALS(
                2, lam, 4, modes=2, algorithm="published", n_resamples=0
            ).fit(data.tensor)
            assert same_partitions([fit.labels_], [data.labels[2]])
            found.append(tc.metrics.recovery_error(data.signal, fit.reconstruct()))
    assert np.mean(errors["ebic"]) == pytest.approx(0.0011, abs=1e-4)
    assert np.mean(errors[0.0]) == pytest.approx(0.0015, abs=1e-4)


def test_published_refuses_gaps_and_names_the_way_out():
    with pytest.raises(ValueError, match="refined"):
        tc.cluster(np.where(P > 10, np.nan, P), algorithm="published")


def smooth_mode(n_items, rank, seed):
    """A tensor whose first mode is one Gaussian cloud."""
    rng = np.random.default_rng(seed)
    factors = [rng.normal(size=(length, rank)) for length in (n_items, 15, 12)]
    signal = np.einsum("ir,jr,kr->ijk", *factors)
    return signal + 0.5 * rng.normal(size=signal.shape)


@pytest.mark.parametrize("rank", [2, 3])
def test_a_smooth_mode_is_one_group(rank):
    fits = (tc.cluster(smooth_mode(100, rank, seed), modes=0) for seed in range(8))
    assert [model.n_clusters_[0] for model in fits] == [1] * 8


def test_a_short_smooth_mode_is_seldom_split():
    fits = (tc.cluster(smooth_mode(20, 3, seed), modes=0) for seed in range(10))
    assert sum(model.n_clusters_[0] > 1 for model in fits) <= 1


def test_counts_are_grouped_with_log1p_or_without():
    rng = np.random.default_rng(4)
    truth = [rng.permutation(np.arange(n) % k) for n, k in [(60, 4), (40, 3), (20, 2)]]
    X = rng.poisson(np.exp(1.2 * rng.normal(size=(4, 3, 2)))[np.ix_(*truth)])
    assert same_partitions(tc.cluster(X).mode_labels_, truth)
    assert same_partitions(tc.cluster(X, log1p=True).mode_labels_, truth)


def test_a_selector_can_voice_a_doubt():
    X = smooth_mode(12, 2, seed=0)
    with pytest.warns(tc.TensorClustWarning, match="rank of 2 is doubtful: a guess"):
        tc.cluster(X, rank=lambda _: tc.Selection(2, doubt="a guess"), n_clusters=1)


def test_more_groups_than_the_limit_are_pointed_out():
    data = tc.datasets.make_block_model((200, 20, 20), (25, 4, 4), 0.5, 0)
    with pytest.warns(tc.TensorClustWarning, match="about 25 groups.*max_clusters"):
        tc.cluster(data.tensor, modes=0, max_clusters=20)
    found = tc.cluster(data.tensor, modes=0).labels_
    assert same_partitions([found], data.labels[:1])
