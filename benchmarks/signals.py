"""Signals as they are recorded: warped, padded, or diluted under a loud artefact.

Each maker takes a random generator and a count of groups, which may be 1, and returns
a tensor and the labels of mode 0.
"""

import warnings
from time import process_time

import numpy as np
from common import command_line, header, row, store, table
from sklearn.metrics import adjusted_rand_score

import tensorclust_nb as tc
from tensorclust_nb.representations.series import resampled


def bump(x, centre, width):
    """Return a Gaussian peak of height one."""
    return np.exp(-(((x - centre) / width) ** 2))


def warped_peaks(rng, count):
    """Three peaks whose signs mark the group, at a pace that is a power of time."""
    labels, signs = (
        np.arange(90) % count,
        np.array([(1, -1, 1), (1, 1, -1), (-1, 1, 1)]),
    )
    time = np.linspace(0, 1, 80) ** np.exp(0.5 * rng.normal(size=(90, 1, 1)))
    peaks = bump(time, np.c_[[0.25, 0.5, 0.75]], 0.06)
    channels = np.stack([signs, np.roll(signs, 1, 1)], 1)[labels]
    return channels @ peaks + 0.1 * rng.normal(size=(90, 2, 80)), labels


def _paces(rng, n, length, spread):
    """Return times from 0 to 1 that speed up and slow down."""
    waves = np.cos(np.pi * np.outer(np.arange(1, 5), np.linspace(0, 1, length)))
    time = np.exp(spread * rng.normal(size=(n, 4)) @ waves).cumsum(axis=1)
    return time / time[:, -1:]


def gestures(rng, count):
    """Smooth paths in three channels, of unequal pace, size and length, with gaps."""
    labels, X = np.arange(75) % count, np.full((75, 3, 150), np.nan)
    shapes = rng.normal(size=(count, 3, 10))
    for x, label, length in zip(X, labels, rng.integers(90, 151, 75), strict=True):
        basis = bump(_paces(rng, 1, length, 0.4), np.c_[np.linspace(0, 1, 10)], 0.08)
        x[:, :length] = rng.lognormal(0, 0.1) * shapes[label] @ basis
    X[rng.random(X.shape) < 0.05] = np.nan
    return X + 0.1 * rng.normal(size=X.shape), labels


def chromatograms(rng, count):
    """Five peaks, of which each group lacks one, at drifting retention times."""
    labels, time = np.arange(60) % count, _paces(rng, 60, 200, 0.2)[:, None]
    heights = (1 - np.eye(5))[labels + 1] * [1, 2, 1.5, 3, 1]
    peaks = bump(time, np.c_[np.linspace(0.15, 0.85, 5)], 0.025)
    X = (rng.uniform(0.2, 1, (4, 5)) * heights[:, None]) @ peaks
    return X.transpose(0, 2, 1) + 0.05 * rng.normal(size=(60, 200, 4)), labels


def _planted(rng, count, shape, size):
    labels = rng.permutation(np.arange(90) % count)
    patterns = size * rng.normal(size=(count, *shape))
    return patterns[labels] + rng.normal(size=(90, *shape)), labels


def padded_at_the_end(rng, count):
    """Return recordings of unequal length, at a level of 10."""
    X, labels = _planted(rng, count, (20, 12), 0.5)
    return (X + 10) * (np.arange(12) < rng.integers(6, 13, (90, 1, 1))), labels


def padded_at_both_ends(rng, count):
    """Return recordings that start and stop at any time."""
    X, labels = _planted(rng, count, (40, 5), 0.6)
    first, last = rng.integers(0, 12, (2, 90, 1, 1))
    time = np.c_[np.arange(40)]
    return (X + np.array([3, -8, 50, 0, 5])) * (
        (first <= time) & (time < 40 - last)
    ), labels


def padded_gestures(rng, count):
    """Warped too, and filled at the start with a code."""
    X, labels = gestures(rng, count)
    X = X[..., ::-1]
    is_over = np.isnan(X).all(axis=1, keepdims=True).cumprod(axis=2)
    return np.where(is_over, -1, X + 5), labels


def _amounts(rng, count, n, dilution):
    labels = np.arange(n) % count
    amounts = (np.eye(3)[labels] + 0.5) * rng.lognormal(0, 0.1, (n, 3))
    return amounts * rng.lognormal(0, dilution, (n, 1)), labels


EMISSION, EXCITATION = np.c_[np.linspace(0, 1, 50)], np.linspace(0, 1, 25)


def _fluorescence(rng, count, n):
    places = [(0.4, 0.2), (0.6, 0.35), (0.8, 0.5)]
    dyes = [bump(EMISSION, a, 0.12) * bump(EXCITATION, b, 0.15) for a, b in places]
    amounts, labels = _amounts(rng, count, n, 0.5)
    return np.tensordot(amounts, dyes, 1), labels


def scatter(rng, count):
    """Fluorescence of diluted mixtures, under a ridge 20 times as high."""
    X, labels = _fluorescence(rng, count, 45)
    X += 20 * rng.lognormal(0, 0.5, (45, 1, 1)) * bump(EMISSION, EXCITATION, 0.02)
    return X + 0.01 * rng.normal(size=X.shape), labels


def diluted_mixtures(rng, count):
    """Fluorescence of many diluted mixtures, in strong noise."""
    X, labels = _fluorescence(rng, count, 150)
    return X + 0.2 * rng.normal(size=X.shape), labels


def _spectra(rng, count):
    axis, (amounts, labels) = np.linspace(0, 1, 150), _amounts(rng, count, 60, 0.6)
    lines = bump(axis, rng.uniform(0.05, 0.95, (3, 5, 1)), 0.03)
    X = np.tensordot(amounts, rng.uniform(0, 1, (3, 6, 5)) @ lines, 1)
    return X + 0.02 * rng.normal(size=X.shape), labels, axis


def diluted_spectra(rng, count):
    """Spectra of three compounds, in samples of any strength."""
    return _spectra(rng, count)[:2]


def solvent_peak(rng, count):
    """Diluted spectra, with a peak 100 times as high whose place drifts."""
    X, labels, axis = _spectra(rng, count)
    peak = bump(axis, rng.normal(0.5, 0.003, (60, 1, 1)), 0.02)
    return X + 100 * rng.lognormal(0, 0.7, (60, 1, 1)) * peak, labels


def noisy_band(rng, count):
    """Diluted spectra, in a band of which the detector gives only loud noise."""
    X, labels, _ = _spectra(rng, count)
    X[..., 100:115] = 30 * rng.normal(size=(60, 6, 15))
    return X, labels


WARPED = [warped_peaks, gestures, chromatograms]
PADDED = [padded_at_the_end, padded_at_both_ends, padded_gestures]
LOUD = [scatter, solvent_peak, noisy_band]
DILUTED = [diluted_mixtures, diluted_spectra]
TRAITS = {
    "pace": ["even", "warped"],
    "length": ["equal", "padded"],
    "artefact": ["none", "peak", "noisy band"],
}


def signal_problem(seed):
    """Return curves, labels and independent traits. An even seed has no groups."""
    rng = np.random.default_rng(seed)
    traits = {name: str(rng.choice(kinds)) for name, kinds in TRAITS.items()}
    count = rng.integers(2, 6) if seed % 2 else 1
    n, channels, length = rng.integers([60, 2, 60], [120, 6, 140])
    labels, axis = rng.permutation(np.arange(n) % count), np.linspace(0, 1, length)
    time = _paces(rng, n, length, 0.3 * (traits["pace"] == "warped"))[:, None]
    peaks = bump(time, np.c_[np.linspace(0.2, 0.8, 6)], 0.06)
    X = 1 + rng.normal(size=(count, channels, 6))[labels] @ peaks
    X *= rng.lognormal(0, 0.4 * (traits["artefact"] != "none"), (n, 1, 1))
    X += 0.05 * rng.normal(size=X.shape)
    if traits["artefact"] == "peak":
        X += 100 * rng.lognormal(0, 0.5, (n, 1, 1)) * bump(axis, 0.1, 0.02)
    elif traits["artefact"] == "noisy band":
        X += 50 * rng.normal(size=X.shape) * (np.abs(axis - 0.1) < 0.03)
    if traits["length"] == "padded":
        X *= axis < rng.uniform(0.85, 1.05, (n, 1, 1))
    return X, labels, traits


def is_right(X, truth):
    """Tell whether the default finds the groups, and assigns 19 items in 20."""
    with warnings.catch_warnings(action="ignore"):
        labels = tc.cluster(X, modes=0).labels_
    kept = labels >= 0
    agrees = adjusted_rand_score(truth[kept], labels[kept]) > 0.9
    return agrees and labels.max() == truth.max() and kept.mean() >= 0.95


def kinds(seeds=range(100, 110)):
    """Print the share of seeds in which each kind of signal is right."""

    def share(make, count):
        return np.mean(
            [is_right(*make(np.random.default_rng(s), count)) for s in seeds]
        )

    rows = (
        [f.__name__.replace("_", " "), share(f, 3), share(f, 1)]
        for f in WARPED + PADDED + LOUD + DILUTED
    )
    table(["Signal", "Three groups", "No groups"], rows)


def mixed(seeds=range(5000, 5120)):
    """Print how many of the random problems with each trait are right."""
    drawn = map(signal_problem, seeds)
    found = [(traits, truth.any(), is_right(X, truth)) for X, truth, traits in drawn]

    def tally(name, kind, has_groups):
        right = [r for t, g, r in found if t[name] == kind and g == has_groups]
        return f"{sum(right)} of {len(right)}"

    rows = (
        [f"{name}: {kind}", tally(name, kind, True), tally(name, kind, False)]
        for name in TRAITS
        for kind in TRAITS[name]
    )
    table(["Trait", "With groups", "Without"], rows)


def peers(steps=100):
    """Print ARI given the count, and CPU seconds, beside tslearn on the recordings.

    tslearn gets standardised channels of at most `steps` steps,
    one start and five rounds.
    """
    from labelled import labelled
    from tslearn.clustering import KShape, TimeSeriesKMeans

    def timed(data, fit, X):
        start = process_time()
        return data.score(fit(X)), process_time() - start

    def measured(data):
        series = resampled(data.X, 2, min(data.X.shape[2], steps))
        series = (series - series.mean(axis=(0, 1))) / series.std(axis=(0, 1))
        same = {"n_clusters": data.count, "max_iter": 5, "random_state": 0}
        ours = tc.FusedOrthALS(n_clusters=data.count, modes=0, n_jobs=1)
        dtw = TimeSeriesKMeans(metric="dtw", max_iter_barycenter=2, **same)
        others = TimeSeriesKMeans(**same), KShape(**same), dtw
        return [
            timed(data, ours.fit_predict, data.X),
            *(timed(data, other.fit_predict, series) for other in others),
        ]

    def show(name, pairs):
        row(name, *(f"{ari:.2f} ({seconds:.1f} s)" for ari, seconds in pairs))

    warnings.simplefilter("ignore")
    sets = [d for d in labelled() if d.name.startswith(("uea_", "basic_", "watch_"))]
    measured(min(sets, key=lambda data: len(data.X)))  # compiles the kernels
    header("Recording", "Default", "k-means", "k-Shape", "DTW k-means")
    found = []
    for data in sets:
        found.append(measured(data))
        show(data.name, found[-1])
    show("mean", np.mean(found, axis=0))


if __name__ == "__main__":
    store(command_line(__doc__, kinds, mixed, peers).parse_args().parts)
