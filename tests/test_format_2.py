"""Files of format 2 keep giving what they gave when they were saved.

Run as a script with release 0.2.0 on the path, this file wrote them; it never replaces
one that exists.
"""

import numpy as np
import pytest
import release
from release import BLOCK, DATA, labelled, quietly

import tensorclust_nb as tc

RESULTS = DATA / "format_2_results.npz"
METHODS = [*release.PARTITIONERS, *release.FINDERS, "coco", "tlbm"]
METHODS += ["heterogeneous_tucker", "multicluster", "tricluster"]
REPRESENTATIONS = ["scaled", "log", "log_ratio", "spectrum", "smooth"]
VARIANTS = {
    **{name: {"representation": name, "modes": 0} for name in REPRESENTATIONS},
    "several": {"representation": ["raw", "log"], "modes": 0, "n_clusters": 5},
    "adjusted": {"adjust": "batch", "nonnegative": True, "modes": 0},
    "published": {"algorithm": "published", "rank": 2},
    "degree_corrected": {"method": "tbm", "degree_corrected": True},
}


def named(name, cells):
    X = labelled(cells)
    return X.assign_coords(batch=("site", ["a", "b"] * 7)) if name == "adjusted" else X


@pytest.mark.filterwarnings("ignore::tensorclust_nb.TensorClustWarning")
@pytest.mark.parametrize("name", [*METHODS, *VARIANTS])
def test_a_file_of_format_2_gives_what_it_gave(name):
    with np.load(RESULTS) as file:
        X, prefix = named(name, file[name]), f"{name}/"
        old = {k.removeprefix(prefix): file[k] for k in file if k.startswith(prefix)}
    assert "to_frame.cluster" in old
    new = dict(release.results(tc.load(DATA / f"format_2_{name}.tclust"), X))
    for key, expected in old.items():
        if expected.dtype.kind == "f":
            # Representations are held in float32.
            np.testing.assert_allclose(new[key], expected, 1e-3, 1e-3, err_msg=key)
        else:
            np.testing.assert_array_equal(new[key], expected, err_msg=key)


def record():
    arrays, positive = {}, np.abs(BLOCK.tensor).round(1) + 1
    gappy = np.where(np.random.default_rng(0).random(positive.shape) < 0.1, np.nan, 1)
    for name, options in ({m: {"method": m} for m in METHODS} | VARIANTS).items():
        cells = BLOCK.tensor if name in METHODS[:-1] else positive
        arrays[name] = cells * gappy if name in REPRESENTATIONS else cells
        X, path = named(name, arrays[name]), DATA / f"format_2_{name}.tclust"
        if not path.exists():
            quietly(tc.cluster, X, **options).save(path)
        found = quietly(lambda X=X, path=path: dict(release.results(tc.load(path), X)))
        arrays |= {f"{name}/{key}": value for key, value in found.items()}
    if not RESULTS.exists():
        np.savez_compressed(RESULTS, **arrays)


if __name__ == "__main__":
    record()
    release.record_interface(release.INTERFACE_0_2)
