"""The default fit on data as it comes, and the representations behind that."""

from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from helpers import same_partitions
from models import DIRT, clean
from sklearn.metrics import adjusted_rand_score

import tensorclust_nb as tc
from tensorclust_nb.contracts import PluginError

CASES = Path(__file__).parent / "data" / "fit"
SPARSEST, MANY = "90% missing and an offset", "100 groups"
quietly = pytest.mark.filterwarnings("ignore::tensorclust_nb.TensorClustWarning")


def drawn(name, seed=0):
    return DIRT[name](np.random.default_rng(seed))


def scores(name, seeds=range(5), **options):
    return [
        adjusted_rand_score(truth, tc.cluster(X, modes=0, **options).labels_)
        for X, truth in (drawn(name, seed) for seed in seeds)
    ]


@quietly
@pytest.mark.parametrize("name", [n for n in DIRT if n not in (SPARSEST, MANY)])
def test_dirt_does_not_hide_the_groups(name):
    assert min(scores(name, n_resamples=0)) >= 0.9


@quietly
def test_an_offset_changes_nothing_when_most_cells_are_missing():
    found = scores(SPARSEST, range(10), n_resamples=0)
    assert np.mean(found) >= 0.67
    X, truth = drawn(SPARSEST)
    level = tc.cluster(X - 100, modes=0, n_resamples=0).labels_
    assert adjusted_rand_score(truth, level) == pytest.approx(found[0], abs=0.05)


def test_many_groups_are_counted():
    assert min(scores(MANY, range(2), n_resamples=0)) >= 0.9


@pytest.mark.parametrize("case", sorted(path.name for path in CASES.iterdir()))
@quietly
def test_small_studies(case):
    X = tc.read_tensor(CASES / case / "data.csv.gz")
    truth = pd.read_csv(CASES / case / "truth.csv", index_col="item").group
    assert same_partitions([tc.cluster(X).labels_], [truth[X[X.dims[0]].values]])


def test_a_sparse_network_with_uneven_degrees():
    rng, truth = np.random.default_rng(0), np.arange(60) % 4
    rates, degrees = np.full((4, 4, 4), 0.02), rng.lognormal(0, 0.6, 60)
    rates[np.diag_indices(4, 3)] = 0.12
    chances = rates[np.ix_(truth, truth, truth)] * np.einsum("i,j,k", *[degrees] * 3)
    found = tc.cluster(rng.random(chances.shape) < chances, modes=0, n_clusters=4)
    assert adjusted_rand_score(truth, found.labels_) >= 0.9


def test_the_worst_cells_are_named_and_kept_out_of_the_factors():
    X, _ = clean(np.random.default_rng(0))
    X[7, 3, 2], X[50, 1, 9] = -999, 300
    with pytest.warns(tc.TensorClustWarning, match=r"-999 at \(7, 3, 2\); 300 at \(50"):
        model = tc.cluster(X, modes=0)
    X[7, 3, 2] = X[50, 1, 9] = np.nan
    assert model.rss_ == pytest.approx(np.nansum(np.square(X - model.reconstruct())))
    assert "outliers clipped" in str(model)


def test_features_in_other_units_are_no_outliers_when_they_are_clustered_too():
    rng = np.random.default_rng(0)
    X = rng.lognormal(0, [0.1, 2, 1], (100, 1, 3)) * rng.lognormal(0, 0.1, (100, 12, 3))
    assert not any("outlying" in w for w in tc.cluster(X * [50, 1e7, 1e3]).warnings_)


def test_a_fibre_of_one_code_is_named_and_a_large_item_is_not():
    X, _ = clean(np.random.default_rng(0))
    coded = X.copy()
    coded[7, 3] = -999
    with pytest.warns(tc.TensorClustWarning, match="15 outlying"):
        tc.cluster(coded, modes=0)
    X[7] *= 50
    assert not any("outlying" in w for w in tc.cluster(X, modes=0).warnings_)


@quietly
@pytest.mark.parametrize(
    ("name", "expected"),
    [
        ("clean", "raw"),
        ("a feature times 30", "scaled"),
        ("exponentiated", "log"),
        ("uneven counts with dropouts", "log"),
        ("rhythms at any phase", "spectrum"),
    ],
)
def test_the_fitting_representation_leads_and_is_carried(name, expected, tmp_path):
    X, truth = drawn(name)
    model = tc.cluster(X[:80], modes=0, n_clusters=4)
    weights = model.representations_[0]
    assert max(weights, key=weights.get).startswith(expected)
    assert sum(weights.values()) == pytest.approx(1)
    model.save(tmp_path / "model.tclust")
    loaded = tc.load(tmp_path / "model.tclust")
    assert np.array_equal(loaded.predict(X), model.predict(X))
    assert adjusted_rand_score(truth, loaded.predict(X)) >= 0.85


@quietly
def test_raw_compares_cell_for_cell():
    X, truth = drawn("rhythms at any phase")
    raw = tc.cluster(X, modes=0, n_clusters=4, representation="raw")
    both = tc.cluster(X, modes=0, n_clusters=4, representation=["raw", "spectrum"])
    assert raw.representations_[0] == {"raw": 1}
    assert same_partitions([both.labels_], [truth])
    assert not same_partitions([raw.labels_], [truth])


def test_a_callable_represents_slices(tmp_path):
    X, truth = clean(np.random.default_rng(0), size=2)
    X *= np.random.default_rng(1).choice([-1, 1], X.shape)

    def magnitudes(slices):
        return np.abs(slices)

    model = tc.cluster(X, modes=0, representation=magnitudes)
    assert same_partitions([model.labels_, model.predict(-X)], [truth, truth])
    model.save(tmp_path / "model.tclust")
    loaded = tc.load(tmp_path / "model.tclust")
    with pytest.raises(ValueError, match="need the representation 'magnitudes'"):
        loaded.predict(X)
    loaded.set_params(representation=magnitudes)
    assert np.array_equal(loaded.predict(X), model.labels_)


@pytest.mark.parametrize(
    ("representation", "message"),
    [("logs", "must be .*'log'"), ([], "empty"), (lambda s: s[1:], "bad answer")],
)
def test_a_bad_representation_is_refused(representation, message):
    X, _ = clean(np.random.default_rng(0))
    with pytest.raises((ValueError, PluginError), match=message):
        tc.cluster(X, representation=representation)


def test_a_representation_that_supports_other_groups_is_pointed_out():
    rng, (X, _) = np.random.default_rng(1), drawn("rhythms at any phase")
    # Shifts of one signal have one spectrum, and differ cell for cell.
    signal = rng.normal(size=(4, 64))
    shifts = np.array([np.roll(signal, 8 * k, axis=1) for k in range(7)])
    model = tc.cluster(np.hstack([X, 2 * shifts[np.arange(100) % 7]]), modes=0)
    assert "clearly different grouping" in str(model)


@quietly
@pytest.mark.parametrize("name", ["noise from t(2)", "uneven counts with dropouts"])
def test_the_order_of_the_items_does_not_matter(name):
    X, order = drawn(name)[0], np.random.default_rng(1).permutation(100)
    first, second = (tc.cluster(data, modes=0).labels_ for data in (X, X[order]))
    assert adjusted_rand_score(first[order], second) > 0.95
