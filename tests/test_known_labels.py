"""Labels that are known for some of the items."""

import numpy as np
import pandas as pd
import pytest
import xarray as xr
from helpers import same_partitions
from sklearn.datasets import load_digits
from sklearn.metrics import adjusted_rand_score
from sklearn.preprocessing import scale
from sklearn.semi_supervised import LabelSpreading

import tensorclust_nb as tc

TRUTH, SITE = np.arange(120) % 3, np.arange(120) // 3 % 4
WORDS = np.array(["mild", "severe", "rare"])
NAMES = [f"p{k:03}" for k in range(120)]
KNOWN = {NAMES[k]: WORDS[TRUTH[k]] for k in range(15)}


def cohort(seed=0):
    rng = np.random.default_rng(seed)
    X = rng.normal(size=(120, 12, 10)) + 3 * rng.normal(size=(4, 12, 10))[SITE]
    X += 0.8 * rng.normal(size=(3, 12, 10))[TRUTH]
    return xr.DataArray(X, {"patient": NAMES}, ["patient", "u", "v"])


def words(model):
    return [model.group_names_[0][k] for k in model.labels_]


@pytest.mark.parametrize("seed", range(3))
def test_labels_steer_past_a_stronger_grouping(seed):
    assert words(tc.cluster(cohort(seed), modes=0, known=KNOWN)) == [*WORDS[TRUTH]]


def test_every_way_to_give_labels_agrees():
    listed = [KNOWN.get(name) for name in NAMES]
    X = cohort().assign_coords(grade=("patient", listed))
    for known in ("grade", listed, pd.Series(KNOWN)[::-1]):
        assert words(tc.cluster(X, modes=0, known=known)) == [*WORDS[TRUTH]]


def test_a_group_that_no_label_covers_is_found(tmp_path):
    known = {name: word for name, word in KNOWN.items() if word != "rare"}
    tc.cluster(cohort(), modes=0, known=known).save(tmp_path / "model")
    model = tc.load(tmp_path / "model")
    assert same_partitions([model.labels_], [TRUTH])
    assert model.group_names_[0] == ["mild", "severe", None]
    assert np.array_equal(model.predict(cohort()), model.labels_)


def test_a_wrong_label_is_kept_and_listed():
    model = tc.cluster(cohort(), modes=0, known=KNOWN | {"p099": "severe"})
    assert "contradicts the known label of ['p099']" in str(model)
    assert words(model) == [*WORDS[TRUTH[:99]], "severe", *WORDS[TRUTH[100:]]]


def test_labels_help_where_neighbours_decide():
    digits = load_digits()
    X, truth = digits.images[:600], digits.target[:600]
    known = np.where(np.arange(600) < 50, truth, -1)
    model = tc.cluster(X, modes=0, known=known, n_clusters=10)
    peer = LabelSpreading("knn").fit(scale(digits.data[:600]), known).transduction_
    ours, theirs = (adjusted_rand_score(truth, z) for z in (model.labels_, peer))
    assert ours > theirs
    assert np.mean(np.array(words(model), int) == truth) > np.mean(peer == truth)


def test_y_is_ignored():
    fitted = tc.FusedOrthALS(modes=0).fit(cohort(), TRUTH)
    assert np.array_equal(fitted.labels_, tc.cluster(cohort(), modes=0).labels_)


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        ({"known": {"p999": "mild"}}, "'p999' is not an item of 'patient'"),
        ({"known": "grade"}, "not a covariate"),
        ({"known": ["mild"]}, "all 120 items"),
        ({"known": {"p001": None}}, "no item"),
        ({"known": KNOWN, "n_clusters": 2}, "3 labels, too many for 2"),
        ({"known": KNOWN, "algorithm": "published"}, "neither known labels"),
    ],
)
def test_bad_labels_are_refused(options, cause):
    with pytest.raises(ValueError, match=cause):
        tc.cluster(cohort(), modes=0, **options)
