"""The default fit is repeatable, and is not misled by copies, strays, size or gaps."""

import numpy as np
import pytest
from helpers import real_file, same_partitions
from models import BORDERLINE, clean
from plain_problems import plain_problem
from sklearn.datasets import load_digits
from sklearn.metrics import adjusted_rand_score

import tensorclust_nb as tc
from tensorclust_nb.partition import coordinates
from tensorclust_nb.representations import slices

pytestmark = pytest.mark.filterwarnings("ignore::tensorclust_nb.TensorClustWarning")


def labels(X, **options):
    return tc.cluster(X, modes=0, n_resamples=0, **options).labels_


def hard(kind, rng):
    """Over 256 items, many of them on the border between two groups."""
    if kind == "digits":
        return load_digits().images[rng.permutation(1797)[:400]]
    X = clean(rng, 0.2, n=300)[0]
    if kind == "gaps":
        return np.where(rng.random(X.shape) < 0.2, np.nan, np.exp(X))
    return X if kind == "faint" else 1.0 * (X > 0)


@pytest.mark.parametrize("seed", range(2))
@pytest.mark.parametrize("kind", ["digits", "faint", "gaps", "binary"])
def test_order_units_and_transposition_change_nothing(kind, seed):
    rng = np.random.default_rng(seed)
    X, count = hard(kind, rng), "auto" if kind == "digits" else 4
    first, order = labels(X, n_clusters=count), rng.permutation(len(X))
    assert first.max() > 2
    assert same_partitions([labels(X[order], n_clusters=count)], [first[order]])
    for other in (X * 10 ** rng.uniform(-6, 6), X.transpose(0, 2, 1)):
        assert adjusted_rand_score(labels(other, n_clusters=count), first) > 0.98


def test_plain_problems_are_solved():
    def is_solved(seed):
        X, truth, _ = plain_problem(seed)
        return adjusted_rand_score(labels(X)[truth >= 0], truth[truth >= 0]) > 0.95

    assert sum(map(is_solved, range(30))) >= 27


@pytest.mark.parametrize("count", [1, 3])
@pytest.mark.parametrize("copies", [2, 3, 5])
def test_replicates_are_not_groups(count, copies):
    rng = np.random.default_rng(copies)
    X, truth = clean(rng, n=30, count=count)
    X = X.repeat(copies, axis=0)
    model = tc.cluster(X + 0.1 * rng.normal(size=X.shape), modes=0)
    assert same_partitions([model.labels_], [truth.repeat(copies)])
    assert f"{30 * (copies - 1)} item(s) are copies" in str(model)


@pytest.mark.parametrize("count", [1, 3])
@pytest.mark.parametrize("kind", ["plain", "counts", "uneven, with gaps"])
@pytest.mark.parametrize("noise", [0.3, 0.8])
def test_noisy_replicates_are_not_groups(count, kind, noise):
    rng, truth = np.random.default_rng(count), np.arange(30) % count
    copies = rng.integers(2, 5, 30) if "uneven" in kind else 3
    X = rng.normal(0.8 * rng.normal(size=(count, 20, 12))[truth]).repeat(copies, 0)
    X = rng.normal(X, noise)
    X = rng.poisson(10 * np.exp(X / 2)) if kind == "counts" else X
    X = np.where(rng.random(X.shape) < 0.2 * ("gaps" in kind), np.nan, X)
    assert same_partitions([labels(X)], [truth.repeat(copies)])


def test_a_dozen_small_groups_are_not_replicates():
    rng, truth = np.random.default_rng(0), np.arange(60) % 12
    X = rng.normal(rng.normal(size=(12, 20, 12))[truth], 0.7)
    assert same_partitions([labels(X)], [truth])


def test_fourteen_nations_are_too_few_for_plain_groups_beside_many_factors():
    real_file("dnations.mat")
    X = tc.datasets.fetch_nations()
    model = tc.cluster(X, modes="actor", symmetric=["actor", "target"])
    assert adjusted_rand_score(X.bloc, model.labels_) > 0.7


def test_an_item_pasted_many_times_is_no_group():
    X = np.random.default_rng(0).normal(size=(60, 20, 12))
    X[:9] = X[0]
    assert not labels(X).any()


@pytest.mark.parametrize("seed", range(3))
def test_strays_are_named_and_leave_the_others_alone(seed):
    X, truth = clean(np.random.default_rng(seed))
    X[[4, 17]] *= 30
    truth[[4, 17]] = -1
    model = tc.cluster(X, modes=0)
    assert same_partitions([model.labels_], [truth])
    assert np.array_equal(model.labels_ < 0, truth < 0)
    assert "Items [4, 17] of 'mode_0' are unlike every group" in str(model)


def test_predict_rejects_noise_and_accepts_new_members(tmp_path):
    rng = np.random.default_rng(0)
    X, truth = clean(rng, n=200)
    tc.cluster(X[:100], modes=0).save(tmp_path / "model")
    model = tc.load(tmp_path / "model")
    assert same_partitions([model.predict(X)], [truth])
    assert np.mean(model.predict(rng.normal(size=X.shape)) < 0) > 0.9


def test_a_rare_group_is_found_among_many_items():
    rng = np.random.default_rng(0)
    truth = np.r_[[3] * 12, np.arange(20_000) % 3]
    X = rng.normal(size=(4, 8, 8))[truth] + rng.normal(size=(len(truth), 8, 8))
    found = labels(X)
    assert found.max() == 3 and np.array_equal(found == found[0], truth == 3)


def test_wide_slices_lose_nothing_by_being_screened(monkeypatch):
    for module in (coordinates, slices):
        monkeypatch.setattr(module, "CELLS", 2**19)
    rng, truth = np.random.default_rng(0), np.arange(45) % 3
    X = rng.normal(size=(45, 4, 10_000))
    X[..., :400] += 0.8 * rng.normal(size=(3, 4, 400))[truth]
    model = tc.cluster(X, modes=0, max_rank=1)
    assert same_partitions([model.labels_, model.predict(X)], [truth, truth])


NO_GROUPS = {
    "rare events": lambda rng: rng.poisson(0.002, (50, 100, 30)),
    "wide counts": lambda rng: rng.poisson(
        rng.lognormal(1, 0.5, (30, 1, 1)) * rng.lognormal(0, 0.4, (30, 4, 5000))
    ),
    "drop-out": lambda rng: np.where(
        np.arange(15) < rng.geometric(0.2, (300, 1, 1)),
        rng.normal(size=(300, 7, 15)),
        np.nan,
    ),
}


@pytest.mark.parametrize("name", NO_GROUPS)
def test_sparsity_totals_and_gaps_make_no_groups(name):
    draws = (NO_GROUPS[name](np.random.default_rng(seed)) for seed in range(5))
    assert sum(labels(X).max() > 0 for X in draws) <= 1


def test_a_p_value_claims_no_more_than_can_be_checked():
    X, _ = clean(np.random.default_rng(0), size=5)
    assert 1e-4 < tc.cluster(X, modes=0).group_p_values_[0] < 1e-3


def test_the_resamples_that_are_reported_do_not_change_the_labels():
    X, _ = BORDERLINE["groups that vary in eight ways"](np.random.default_rng(0))
    assert np.array_equal(labels(X), tc.cluster(X, modes=0).labels_)


def test_nations_gives_its_three_blocs_in_any_order():
    nations = np.load(real_file("nations.npz"))
    for seed in range(3):
        order = np.random.default_rng(seed).permutation(14)
        found = labels(nations["tensor"][order].astype(float))
        assert found.max() == 2
        assert adjusted_rand_score(found, nations["truth_0"][order]) > 0.7


@pytest.mark.filterwarnings("ignore::tensorclust_nb.TensorClustWarning")
@pytest.mark.parametrize("seed", [2, 6, 7])
def test_the_wider_noise_of_high_counts_makes_no_groups(seed):
    rng = np.random.default_rng(seed)
    truth = [rng.permutation(np.arange(n) % k) for n, k in [(60, 4), (40, 3), (20, 2)]]
    X = rng.poisson(np.exp(1.2 * rng.normal(size=(4, 3, 2)))[np.ix_(*truth)])
    assert tc.cluster(X, n_resamples=0).n_clusters_ == [4, 3, 2]


@pytest.mark.filterwarnings("ignore::tensorclust_nb.TensorClustWarning")
@pytest.mark.parametrize("seed", [10138, 10176, 10266])
def test_an_item_with_an_axis_to_itself_makes_no_groups(seed):
    X, truth, _ = plain_problem(seed)
    assert np.array_equal(tc.cluster(X, modes=0, n_resamples=0).labels_, truth)


@pytest.mark.parametrize("length", [4, 5])
@pytest.mark.parametrize("seed", range(4))
def test_a_few_items_that_all_differ_alike_are_not_split(length, seed):
    rng = np.random.default_rng(seed)
    X = rng.normal(rng.normal(size=(7, 40, length))[np.arange(200) % 7])
    assert tc.cluster(X, modes=2).n_clusters_[2] == 1


@pytest.mark.parametrize("count", [1, 2])
def test_mixed_units_neither_make_nor_hide_groups_in_a_short_mode(count):
    rng, truth = np.random.default_rng(0), np.arange(8) % count
    for _ in range(6):
        X = rng.normal(0.4 * rng.normal(size=(count, 1, 40))[truth], 1, (8, 100, 40))
        assert same_partitions([labels(X * rng.lognormal(0, 1, 40))], [truth])
