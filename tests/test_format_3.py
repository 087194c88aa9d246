"""Models of format 3 give what they gave when they were saved.

Run as a script, this file wrote them; it never replaces one that exists.
"""

import numpy as np
import pytest
import xarray as xr
from release import DATA, quietly

import tensorclust_nb as tc

RESULTS = DATA / "format_3_results.npz"
TRUTH = np.arange(36) % 3


def arrays():
    """The inputs, which are stored with the results."""
    rng = np.random.default_rng(0)
    groups = rng.normal(size=(36, 5, 4)) + 3 * rng.normal(size=(3, 5, 4))[TRUTH]
    place = rng.uniform(0, 3, (36, 1, 1))
    waves = np.sin(place * rng.normal(size=(3, 16)) + rng.normal(size=(3, 16)))
    curve = np.exp(0.5 * waves + 0.2 * rng.normal(size=waves.shape))
    time = np.linspace(0, 1, 40) ** np.exp(0.5 * rng.normal(size=(36, 1, 1)))
    peaks = np.exp(-(((time - np.c_[[0.25, 0.5, 0.75]]) / 0.06) ** 2))
    warped = (1 - 2 * np.eye(3))[TRUTH, None] @ peaks
    gappy = np.where(rng.random(curve.shape) < 0.1, np.nan, curve)
    signal = warped + 0.05 * rng.normal(size=warped.shape)
    return {"groups": groups, "curve": gappy, "signal": signal}


def cases(cells):
    groups, curve = cells["groups"], cells["curve"]
    lacking = np.where(np.arange(36)[:, None, None] < 5, np.nan, curve)
    batched = xr.DataArray(groups, {"batch": ("dim_0", np.arange(36) // 9)})
    return {
        "white": (groups, {}),
        "logs": (np.exp(groups / 3), {}),
        "neighbours": (curve, {"n_clusters": 3}),
        "warped": (cells["signal"], {}),
        "padded": ((groups + 30) * (np.arange(4) <= TRUTH[::-1, None, None] + 1), {}),
        "adjusted": (batched, {"adjust": "batch"}),
        "known": (groups, {"known": {0: "a", 1: "b", 3: "a"}}),
        "blocks": ({"groups": groups, "curve": lacking}, {}),
    }


def results(model, X):
    yield "labels", model.labels_
    yield "confidence", model.confidence_[0]
    yield "replicability", model.replicability_
    yield "names", np.array([str(model.group_names_), str(model.block_weights_)])
    yield "reconstruct", model.reconstruct()
    yield "predict", model.predict(X)
    yield "transform", model.transform(X)
    yield "cut", model.cut(2)


@pytest.mark.filterwarnings("ignore::tensorclust_nb.TensorClustWarning")
@pytest.mark.parametrize("name", cases(arrays()))
def test_a_file_of_format_3_gives_what_it_gave(name):
    with np.load(RESULTS) as file:
        X = cases(file)[name][0]
        for key, found in results(tc.load(DATA / f"format_3_{name}.tclust"), X):
            if found.dtype.kind == "f":
                np.testing.assert_allclose(found, file[f"{name}/{key}"], 1e-3, 1e-3)
            else:
                np.testing.assert_array_equal(found, file[f"{name}/{key}"])


def record():
    stored = arrays()
    for name, (X, options) in cases(arrays()).items():
        if not (path := DATA / f"format_3_{name}.tclust").exists():
            tc.cluster(X, modes=0, **options).save(path)
        stored |= {f"{name}/{k}": v for k, v in results(tc.load(path), X)}
    if not RESULTS.exists():
        np.savez_compressed(RESULTS, **stored)


if __name__ == "__main__":
    quietly(record)
