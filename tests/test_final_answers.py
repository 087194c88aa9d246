"""Nothing overrules a stage of the default fit, however its setting was given."""

import numpy as np
import pytest
from helpers import planted
from models import BORDERLINE
from sklearn.metrics import adjusted_rand_score

import tensorclust_nb as tc
from tensorclust_nb.plugins.manager import offered

pytestmark = pytest.mark.filterwarnings("ignore::tensorclust_nb.TensorClustWarning")


@pytest.fixture(params=["faint patterns", "groups that vary in eight ways"])
def fit(request):
    """Fit groups that are round, or are not, and whose labels are easily moved."""
    X, _ = BORDERLINE[request.param](np.random.default_rng(0))
    return lambda **options: tc.cluster(X, modes=0, n_resamples=0, **options)


def test_the_back_end_gets_the_fused_rows_once_and_has_the_last_word(fit):
    fused, calls = [], []

    def solver(values, edges, weights, lam):
        fused.append(tc.fused_lasso(values, edges, weights, lam))
        return fused[-1]

    def clusterer(rows, count, seed):
        calls.append((rows, len(fused)))
        return np.arange(len(rows)) % count

    model = fit(n_clusters=3, lam=50.0, fuse_solver=solver, clusterer=clusterer)
    [(rows, n_solved)] = calls
    assert np.array_equal(model.labels_, np.arange(len(rows)) % 3)
    last = fused[n_solved - 1].reshape(len(rows), -1)[:, -1]
    assert np.corrcoef(rows[:, -1], last)[0, 1] == pytest.approx(1)
    assert not np.allclose(rows, model.embeddings_[0])


def test_a_solver_that_scrambles_its_input_changes_the_labels(fit):
    rng = np.random.default_rng(0)
    scrambled = fit(
        n_clusters=4, fuse_solver=lambda values, *_: rng.permutation(values)
    )
    assert adjusted_rand_score(fit(n_clusters=4).labels_, scrambled.labels_) < 0.2


@pytest.mark.parametrize(
    ("argument", "kind", "name"),
    [
        ("clusterer", "clusterers", "kmeans"),
        ("fuse_solver", "fuse_solvers", "auto"),
        ("weight_graph", "weight_graphs", "knn"),
        ("representation", "representations", "scaled"),
    ],
)
def test_a_name_is_its_callable(fit, argument, kind, name):
    ways = name, offered(kind)[name]
    named, direct = (fit(lam="discrepancy", **{argument: way}) for way in ways)
    assert np.array_equal(named.labels_, direct.labels_)


@pytest.mark.parametrize(
    ("argument", "value"), [("rank", 3), ("lam", 20.0), ("lam", 1e9), ("n_clusters", 5)]
)
def test_a_constant_selector_is_its_value(fit, argument, value):
    given, chosen = (fit(**{argument: way}) for way in (value, lambda _: value))
    assert np.array_equal(given.labels_, chosen.labels_)
    assert np.array_equal(given.weights_, chosen.weights_)


def test_the_selections_are_what_was_fitted(fit):
    assert fit().lam_ == 0
    model = fit(lam="discrepancy")
    assert model.selections_["rank"].value == model.rank_
    assert model.selections_["lam"].value == model.lam_ > 0
    assert model.selections_["count_0"].value == model.n_clusters_[0]


@pytest.mark.parametrize(
    "X", [planted()[0], np.random.default_rng(0).normal(size=(12, 10, 8))]
)
def test_a_count_selector_is_always_asked(X):
    assert tc.cluster(X, n_clusters=lambda _: 4).n_clusters_ == [4, 4, 4]


def test_total_fusion_leaves_one_group_by_value_or_by_selector():
    for lam in (1e9, lambda _: 1e9):
        model = tc.cluster(planted()[0], lam=lam, weight_graph="complete")
        assert model.n_clusters_ == [1, 1, 1]


def test_tied_rows_raise_a_chosen_rank_and_never_a_given_one():
    X = tc.datasets.make_correlated(noise=3, random_state=0).tensor
    free, tied = (tc.cluster(X, polish=on, n_resamples=0) for on in (False, True))
    assert free.rank_ < tied.rank_ == tied.selections_["rank"].value == 4
    assert tc.cluster(X, rank=free.rank_, n_resamples=0).rank_ == free.rank_


def test_the_published_algorithm_says_what_it_does_above_a_modes_length():
    with pytest.warns(tc.TensorClustWarning, match="left as it is"):
        tc.cluster(planted((12, 10, 2))[0], rank=3, lam=0, algorithm="published")
