"""The test for groups, the support for a count, the confidence and the warnings."""

import warnings

import numpy as np
import pytest
from helpers import real_file
from models import BORDERLINE, NULLS, clean, is_right
from sklearn.metrics import roc_auc_score

import tensorclust_nb as tc

quietly = pytest.mark.filterwarnings("ignore::tensorclust_nb.TensorClustWarning")


@quietly
@pytest.mark.parametrize("name", NULLS)
def test_groups_are_seldom_found_where_there_are_none(name):
    def count(seed, n):
        X = NULLS[name](np.random.default_rng(seed), n)
        return tc.cluster(X, modes=0, n_resamples=0, random_state=seed).n_clusters_[0]

    # At a level of 0.05, three or more in twelve has a chance of 2%.
    assert sum(count(seed, n) > 1 for seed in range(6) for n in (20, 100)) <= 2


def test_one_group_comes_with_measured_evidence_and_the_best_split():
    X = NULLS["smooth factors"](np.random.default_rng(0), 100)
    model = tc.cluster(X, modes=0)
    assert model.n_clusters_ == [1, None, None] and model.group_p_values_[0] > 0.05
    assert model.group_p_values_[1:] == [None, None]
    assert 0 < model.confidence_[0].min() < model.confidence_[0].max() < 1
    assert 0 < model.stability_[0][0] < 1
    offered = model.alternative_counts_[0][0]
    assert "no split detected" in str(model).lower()
    assert model.cut(offered).max() == offered - 1 > 0


@quietly
def test_the_level_decides_between_one_group_and_more():
    X, _ = BORDERLINE["groups that vary in eight ways"](np.random.default_rng(0))
    model = tc.cluster(X, modes=0, n_resamples=0)
    strict = tc.cluster(X, modes=0, n_resamples=0, alpha=model.group_p_values_[0] / 2)
    assert strict.n_clusters_[0] == 1 < model.n_clusters_[0]


def test_the_table_of_counts_tells_real_splits_from_cuts():
    rng, fine = np.random.default_rng(0), np.arange(80) % 4
    means = 5 * rng.normal(size=(2, 6, 5))[[0, 0, 1, 1]] + rng.normal(size=(4, 6, 5))
    model = tc.cluster(means[fine] + 0.3 * rng.normal(size=(80, 6, 5)), modes=0)
    stands = model.count_support()["split_stands"]
    assert stands[2] and stands[4] and not stands[5]
    assert 2 in model.alternative_counts_[0] and max(model.alternative_counts_[0]) < 4


@quietly
@pytest.mark.parametrize("name", ["faint patterns", "groups that vary in eight ways"])
def test_confidence_is_the_chance_of_being_right(name):
    def scored(seed):
        X, truth = BORDERLINE[name](np.random.default_rng(seed))
        model = tc.cluster(X, modes=0, n_clusters=4, random_state=seed)
        return is_right(truth, model.labels_), model.confidence_[0]

    right, confidence = np.hstack([scored(seed) for seed in range(10)])
    assert roc_auc_score(right, confidence) > 0.82
    for band in (confidence < 0.8, confidence >= 0.8):
        assert right[band].mean() == pytest.approx(confidence[band].mean(), abs=0.1)


@pytest.mark.parametrize("name", ["faint patterns", "counts with uneven totals"])
def test_predict_warns_only_of_slices_that_are_unlike_the_fitted(name):
    X, _ = BORDERLINE[name](np.random.default_rng(0))
    model = tc.cluster(X[:80], modes=0, n_clusters=4, n_resamples=0)
    with warnings.catch_warnings(action="error"):
        model.predict(X[80:])
    new = X[80:83] * 1.0
    new[1, :10] += 500
    with pytest.warns(tc.TensorClustWarning, match=r"slices at \[?1\]? are unlike"):
        model.predict(new)


def test_a_good_answer_has_no_warning():
    for seed in range(5):
        assert (
            tc.cluster(clean(np.random.default_rng(seed))[0], modes=0).warnings_ == []
        )


@quietly
def test_the_liver_cohorts_count_holds_or_is_called_unsettled():
    labs = ["bili", "chol", "albumin", "alk.phos", "ast", "platelet", "protime"]
    X = tc.read_tensor(
        real_file("pbcseq.csv"),
        values=labs,
        covariates=["status", "futime", "trt", "age", "sex"],
        bins={"day": 365},
    )
    fits = [tc.cluster(X, modes=0, random_state=seed) for seed in range(10)]
    counts = [model.n_clusters_[0] for model in fits]
    is_steady = np.bincount(counts).max() >= 8
    assert is_steady or all("not settled" in str(model) for model in fits)


def test_two_groups_of_binary_slices_are_not_taken_for_one_factor():
    rng, truth = np.random.default_rng(0), np.arange(60) % 2
    X = rng.normal(size=(2, 12, 10))[truth] + rng.normal(size=(60, 12, 10)) / 2 > 0
    assert tc.cluster(X, modes=0, n_resamples=0).group_p_values_[0] < 0.01
