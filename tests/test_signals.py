"""Warped time, padding and loud artefacts, which the default fit corrects by itself."""

import numpy as np
import pytest
import signals
from helpers import same_partitions
from matplotlib.figure import Figure
from signals import LOUD, PADDED, WARPED, bump, is_right
from sklearn.metrics import adjusted_rand_score

import tensorclust_nb as tc
from tensorclust_nb.partition.corrections import corrected
from tensorclust_nb.representations.series import resampled
from tensorclust_nb.representations.warping import warp

pytestmark = pytest.mark.filterwarnings("ignore::tensorclust_nb.TensorClustWarning")
SAYS = {
    signals.warped_peaks: "aligned by time warping",
    signals.padded_at_the_end: "taken for padding",
    signals.scatter: "far louder than the rest",
}
TIME = np.linspace(0, 1, 80)


@pytest.mark.parametrize("count", [1, 3])
@pytest.mark.parametrize("make", WARPED + PADDED + LOUD)
def test_signals_need_no_preparation(make, count):
    assert is_right(*make(np.random.default_rng(1), count))


@pytest.mark.parametrize("make", SAYS)
def test_a_correction_is_told_saved_and_applied_to_new_items(make, tmp_path):
    X, truth = make(np.random.default_rng(0), 3)
    model = tc.cluster(X[9:], modes=0)
    model.save(tmp_path / "model")
    loaded = tc.load(tmp_path / "model")
    assert SAYS[make] in " ".join(str(loaded).split())
    assert np.array_equal(loaded.predict(X), model.predict(X))
    assert np.array_equal(loaded.predict(X[:1]), model.predict(X)[:1])
    assert same_partitions([loaded.predict(X)], [truth])


@pytest.mark.parametrize("make", SAYS)
def test_order_units_and_transposition_change_nothing(make):
    rng = np.random.default_rng(2)
    X, _ = make(rng, 3)
    order = rng.permutation(len(X))
    first = tc.cluster(X, modes=0, n_clusters=4).labels_
    other = tc.cluster(1e-6 * X[order].transpose(2, 1, 0), modes=2, n_clusters=4)
    assert same_partitions([other.labels_], [first[order]])


@pytest.mark.parametrize("make", SAYS)
def test_a_named_representation_gets_the_cells_as_they_are(make):
    X, _ = make(np.random.default_rng(0), 3)
    model = tc.cluster(X, modes=0, representation="scaled")
    assert SAYS[make] not in " ".join(model.notes_[0])


def test_warping_costs_what_tslearn_says():
    dtw = pytest.importorskip("tslearn.metrics").dtw
    rng = np.random.default_rng(0)
    series, template = rng.normal(size=(5, 17, 3)), rng.normal(size=(23, 3))
    costs, matches = warp(series, template, 0.0)
    assert np.allclose(costs, [dtw(one, template) ** 2 for one in series])
    assert (np.diff(matches) >= 0).all()


def test_resampling_averages_the_observed_span():
    X = np.random.default_rng(0).normal(size=(4, 2, 30))
    X[..., :2] = X[..., 26:] = X[0, 1] = np.nan
    means = X[..., 2:26].reshape(4, 2, 8, 3).mean(axis=3)
    assert np.allclose(resampled(X, 2, 8), means.transpose(0, 2, 1), equal_nan=True)


def _is_recorded(rng):
    return np.arange(20) < rng.integers(8, 21, (60, 1, 1))


REAL_ZEROS = {
    "counts": lambda rng: rng.poisson(2, (60, 4, 20)) * _is_recorded(rng),
    "binary": lambda rng: np.ones((60, 4, 20)) * _is_recorded(rng),
    "blocks": lambda rng: (
        rng.normal(5, 1, (60, 4, 20))
        * (np.arange(20) < rng.choice([8, 14, 20], (60, 1, 1)))
    ),
    "fading": lambda rng: (
        (rng.uniform(8, 19, (60, 1, 1)) - np.arange(20)).clip(0)
        * rng.lognormal(0, 0.1, (60, 4, 20))
    ),
}


@pytest.mark.parametrize("name", REAL_ZEROS)
def test_real_zeros_are_not_padding(name):
    X = REAL_ZEROS[name](np.random.default_rng(0))
    assert tc.cluster(X, modes=0).preprocessing_.padding is None


def _peaks(rng, places, heights=1):
    peaks = heights * bump(TIME, places, 0.05)
    return peaks[:, None] + 0.02 * rng.normal(size=(len(peaks), 1, 80))


def _loud_groups(rng):
    X = signals.noisy_band(rng, 1)[0]
    X[..., 100:115] = rng.normal(rng.choice([100, 300], (60, 1, 1)), 30, (60, 6, 15))
    return X


NO_NUISANCE = {
    "groups that keep time": lambda rng: _peaks(
        rng, np.c_[0.2 + 0.1 * (np.arange(90) % 7)]
    ),
    "random walks": lambda rng: rng.normal(size=(90, 1, 80)).cumsum(axis=2),
    "rhythms": lambda rng: np.sin(30 * TIME + rng.uniform(0, 7, (90, 1, 1))),
    "a lone peak": lambda rng: 1 + _peaks(rng, 0.5, rng.lognormal(3, 0.3, (90, 1))),
    "groups in the loud band": _loud_groups,
}


@pytest.mark.parametrize("name", NO_NUISANCE)
def test_signal_is_not_corrected_away(name):
    assert corrected(NO_NUISANCE[name](np.random.default_rng(0)))[0] == ()


@pytest.mark.parametrize("jitter", [0.02, 0.03, 0.05])
def test_groups_that_differ_in_timing_survive(jitter):
    rng, truth = np.random.default_rng(0), np.arange(90) % 2
    X = _peaks(rng, np.c_[rng.normal(0.3 + 0.4 * truth, jitter)])
    assert (
        adjusted_rand_score(truth, tc.cluster(X, modes=0, n_clusters=2).labels_) > 0.9
    )


@pytest.mark.parametrize("representation", ["auto", "warped"])
def test_plots_show_the_aligned_average(representation):
    X, truth = signals.warped_peaks(np.random.default_rng(0), 3)
    model = tc.cluster(X[:, :1], modes=0, n_clusters=3, representation=representation)
    assert same_partitions([model.labels_], [truth])
    assert np.abs(X[truth == 0, 0].mean(axis=0)).max() < 0.5
    for ax in (
        tc.plots.profiles(model, X[:, :1], ax=Figure().subplots()),
        tc.plots.trajectories(model, X[:, :1], ax=Figure().subplots())[0],
    ):
        assert "aligned" in ax.get_ylabel()
        assert np.abs(ax.lines[0].get_ydata()).max() == pytest.approx(1, abs=0.15)


def test_plots_leave_out_padding():
    X, _ = signals.padded_at_the_end(np.random.default_rng(0), 3)
    ax = tc.plots.profiles(tc.cluster(X, modes=0), X, along=2, ax=Figure().subplots())
    assert np.allclose(ax.lines[0].get_ydata(), 10, atol=1)


@pytest.mark.parametrize("shape", [(2, 3, 4), (5, 1), (7, 2, 2, 30)])
@pytest.mark.parametrize("spread", [0, 1])
def test_any_slices_can_be_warped(shape, spread):
    X = np.random.default_rng(0).normal(1, spread, shape)
    assert len(tc.cluster(X, modes=0, representation="warped").labels_) == len(X)


def test_samples_of_nearly_one_strength_are_not_rescaled():
    rng = np.random.default_rng(0)
    X = rng.lognormal(0, 0.08, (60, 1, 1)) * (1 + bump(TIME, 0.3, 0.2))
    X += 100 * rng.lognormal(0, 0.5, (60, 1, 1)) * bump(TIME, 0.7, 0.02)
    [mask], _ = corrected(X + 0.01 * rng.normal(size=X.shape))
    assert mask.cells[0, 55] and mask.reference is None


@pytest.mark.parametrize("count", [1, 3])
@pytest.mark.parametrize("make", signals.DILUTED)
@pytest.mark.parametrize("seed", range(3))
def test_dilution_alone_makes_no_groups_and_cuts_none(make, count, seed):
    assert is_right(*make(np.random.default_rng(seed), count))


@pytest.mark.parametrize("seed", [110, 124, 127])
def test_traces_of_warping_beside_an_artefact_are_no_groups(seed):
    X, truth, traits = signals.signal_problem(seed)
    assert traits["pace"] == "warped" and traits["artefact"] != "none"
    assert is_right(X, truth)


@pytest.mark.parametrize("seed", [100, 115, 133, 140, 166, 194, 205, 218, 1058, 1238])
def test_what_padding_or_a_mask_hides_of_a_warped_signal_makes_no_group(seed):
    X, truth, traits = signals.signal_problem(seed)
    assert traits["pace"] == "warped"
    assert is_right(X, truth)


@pytest.mark.parametrize("seed", range(3))
def test_recordings_that_end_at_rest_without_their_last_peak_are_a_group(seed):
    rng, truth = np.random.default_rng(seed), np.arange(60) % 2
    time = TIME ** rng.lognormal(0, 0.25, (60, 1))
    last = truth[:, None] * bump(time, 0.8, 0.05)
    X = np.stack([bump(time, 0.3, 0.05), last], axis=1)
    X += 0.02 * rng.normal(size=X.shape)
    X += np.where(np.arange(80) < rng.integers(75, 81, (60, 1, 1)), 0, np.nan)
    assert corrected(X)[0] and is_right(X, truth)
