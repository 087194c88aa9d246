"""Models of format 2 that place slices through several representations.

Run as a script with release 0.2.0 on the path, this file wrote them; it never replaces
one that exists.
"""

import numpy as np
import pytest
import release
from release import DATA, quietly

import tensorclust_nb as tc

RESULTS = DATA / "format_2_placing_results.npz"
BOTH = ["raw", "scaled"]
VARIANTS = {
    "weighted": {"representation": ["raw", "scaled", "log", "log_ratio"]},
    "weighted_gaps": {"representation": ["scaled", "log", "smooth"]},
    "weighted_series": {"representation": ["spectrum", "scaled"]},
    "weighted_symmetric": {"representation": BOTH, "symmetric": (0, 1)},
    "weighted_cosine": {"representation": BOTH, "metric": "cosine"},
    "weighted_plugin": {"representation": ["roots", "scaled"]},
}


class Roots:
    @tc.plugins.hookimpl
    def tensorclust_representations(self):
        return {"roots": lambda slices: np.sqrt(np.abs(slices))}


@pytest.mark.filterwarnings("ignore::tensorclust_nb.TensorClustWarning")
@pytest.mark.parametrize("name", VARIANTS)
def test_a_model_of_several_representations_gives_what_it_gave(name, tmp_path):
    with np.load(RESULTS) as file:
        X, prefix = file[name], f"{name}/"
        old = {k.removeprefix(prefix): file[k] for k in file if k.startswith(prefix)}
    kept = tc.load(DATA / f"format_2_{name}.tclust")
    assert len(kept.representations_[0]) > 1
    kept.save(tmp_path / "again")
    for model in (kept, tc.load(tmp_path / "again")):
        with tc.plugins.registered(Roots()):
            new = dict(release.results(model, X))
        for key, expected in old.items():
            if expected.dtype.kind == "f":
                # Representations are held in float32.
                np.testing.assert_allclose(new[key], expected, 1e-3, 1e-3, err_msg=key)
            else:
                np.testing.assert_array_equal(new[key], expected, err_msg=key)


def curved(name, rng):
    """Positive slices along a curve, which no one representation shows best."""
    shape = (30, 30, 2) if "symmetric" in name else (40, 3, 16)
    place = rng.uniform(0, 3, (shape[0], 1, 1))
    waves = np.sin(place * rng.normal(size=shape[1:]) + rng.normal(size=shape[1:]))
    X = np.exp(0.5 * waves + 0.2 * rng.normal(size=shape)).round(2)
    return np.where(rng.random(shape) < 0.1 * ("gaps" in name), np.nan, X)


def record():
    arrays = {}
    for name, options in VARIANTS.items():
        for seed in range(100):
            X = arrays[name] = curved(name, np.random.default_rng(seed))
            model = tc.cluster(X, modes=0, n_clusters=3, **options)
            if model.representations_[0].keys() == {*options["representation"]}:
                break
        if not (path := DATA / f"format_2_{name}.tclust").exists():
            model.save(path)
        arrays |= {f"{name}/{k}": v for k, v in release.results(tc.load(path), X)}
    if not RESULTS.exists():
        np.savez_compressed(RESULTS, **arrays)


if __name__ == "__main__":
    with tc.plugins.registered(Roots()):
        quietly(record)
