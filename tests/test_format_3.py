"""Models of format 3 give what they gave when they were saved.

Run as a script, this file wrote them; it never replaces one that exists.
"""

import numpy as np
import pytest
import signals
import xarray as xr
from release import DATA, quietly
from sklearn.datasets import load_digits

import tensorclust_nb as tc

RESULTS = DATA / "format_3_results.npz"
TRUTH = np.arange(36) % 3


def arrays():
    """The inputs, which are stored with the results."""
    rng = np.random.default_rng(0)
    groups = rng.normal(size=(36, 5, 4)) + 3 * rng.normal(size=(3, 5, 4))[TRUTH]
    images = load_digits().images[:100]
    images[rng.random(images.shape) < 0.05] = np.nan
    makers = signals.warped_peaks, signals.scatter, signals.padded_at_the_end
    inputs = {make.__name__: make(rng, 3)[0].astype("f2") for make in makers}
    white = tc.datasets.make_block_model((30, 12, 10), (3, 2, 2), 0.5, random_state=0)
    return inputs | {"groups": groups, "images": images, "white": white.tensor}


def cases(cells):
    groups, images = cells["groups"], cells["images"]
    lacking = np.where(np.arange(100)[:, None, None] < 9, np.nan, images[:, 4:])
    batched = xr.DataArray(groups, {"batch": ("dim_0", np.arange(36) // 9)})
    return {
        "white": (cells["white"], {}),
        "logs": (np.exp(groups / 3), {}),
        "neighbours": (images, {}),
        "warped": (cells["warped_peaks"].astype(float), {}),
        "masked": (cells["scatter"].astype(float), {}),
        "padded": (cells["padded_at_the_end"].astype(float), {}),
        "adjusted": (batched, {"adjust": "batch"}),
        "known": (groups, {"known": {0: "a", 1: "b", 3: "a"}}),
        "blocks": ({"top": images[:, :4], "bottom": lacking}, {}),
    }


def results(model, X):
    yield "labels", model.labels_
    yield "confidence", model.confidence_[0]
    yield "replicability", model.replicability_
    yield "names", np.array([str(model.group_names_), str(model.block_weights_)])
    yield "reconstruct", model.reconstruct()[0]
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
