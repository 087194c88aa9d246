"""What a release promises, read from whichever package is on the path.

`test_release.py` compares these readings with the ones kept in tests/data. Run with
release 0.1.0 on the path, this file wrote those; it never replaces one that exists.
"""

import dataclasses
import inspect
import json
import warnings
from functools import cache
from pathlib import Path

import numpy as np
import pandas as pd
import typer
import xarray as xr
from helpers import planted

import tensorclust_nb as tc
from tensorclust_nb.cli import app

DATA = Path(__file__).parent / "data"
INTERFACE, RESULTS = DATA / "release_interface.json", DATA / "format_1_results.npz"
INTERFACE_0_2 = DATA / "release_interface_0_2.json"
PARTITIONERS = ("fused_orth_als", "cp_kmeans", "dtc", "tbm", "mcam")
FINDERS = ("msc", "msc_dbscan", "block_pursuit", "tensor_biclustering")
BLOCK = tc.datasets.make_planted_blocks((14, 12, 10), 4, 60, random_state=0)


def quietly(call, *arguments, **options):
    with warnings.catch_warnings(action="ignore", category=tc.TensorClustWarning):
        return call(*arguments, **options)


@cache
def fitted(method):
    return quietly(tc.cluster, BLOCK.tensor, method)


def parameters(symbol):
    """Each parameter's name, kind and default; None stands for no default."""
    return [
        [p.name, p.kind.name, None if p.default is p.empty else repr(p.default)]
        for p in inspect.signature(symbol).parameters.values()
    ]


def public_attributes(value):
    return [name for name in dir(value) if not name.startswith("_")]


def public_names():
    """Yield every public function, class and method, by its path under `tc`."""
    for name in dir(tc):
        symbol = getattr(tc, name)
        if inspect.ismodule(symbol):
            yield from ((f"{name}.{n}", getattr(symbol, n)) for n in symbol.__all__)
        elif callable(symbol):
            yield name, symbol
        if inspect.isclass(symbol):
            for key, method in inspect.getmembers(symbol, inspect.isfunction):
                ours = method.__module__.startswith("tensorclust_nb")
                if (ours and key[0] != "_") or key in ("fit_predict", "fit_transform"):
                    yield f"{name}.{key}", method


def returned_objects():
    """An instance of each class that users are handed, and never construct."""
    return {
        "compare": quietly(tc.compare, BLOCK.tensor, ["msc"]),
        "fused_lasso_path": tc.fused_lasso_path([0, 1], [[0, 1]], [1]),
        "make_planted_blocks": BLOCK,
        "make_block_model": tc.datasets.make_block_model((4, 4, 4), 2),
    }


def problems():
    """The problem that a selector is handed, for each of the four questions."""
    seen = {}

    def spy(question, answer):
        def select(problem):
            seen[question] = problem
            return answer

        return select

    choices = spy("rank", 1), spy("lam", 0.0), spy("count", 2)
    quietly(tc.FusedOrthALS(*choices, modes=0).fit, BLOCK.tensor)
    quietly(tc.MSC(selection=spy("slices", np.arange(4))).fit, BLOCK.tensor)
    return seen


def flags():
    """Each command's arguments in order, and its options with their defaults."""
    group = typer.main.get_command(app)
    return {
        name: {
            "arguments": [p.name for p in command.params if p.opts[0][0] != "-"],
            "options": {
                flag: str(p.default)
                for p in command.params
                for flag in p.opts
                if flag[0] == "-"
            },
        }
        for name, command in {"": group, **group.commands}.items()
    }


def interface():
    names, returned = dict(public_names()), returned_objects()
    return {
        "names": {
            name: parameters(symbol)
            if inspect.isfunction(symbol)
            or hasattr(symbol, "fit")
            or dataclasses.is_dataclass(symbol)
            else []
            for name, symbol in names.items()
        },
        "methods": {m: type(fitted(m)).__name__ for m in PARTITIONERS + FINDERS},
        "fitted": {
            m: [name for name in public_attributes(fitted(m)) if name[-1] == "_"]
            for m in PARTITIONERS + FINDERS
        },
        "returned": {key: public_attributes(v) for key, v in returned.items()},
        "problems": {key: public_attributes(v) for key, v in problems().items()},
        "plugins": {key: list(v) for key, v in tc.plugins.available().items()},
        "flags": flags(),
    }


def labelled(cells):
    """Name the block tensor as it was named for the first files of format 1."""
    sites = ["<b>x</b>", "twin", "twin", "$\\bad$", "\x1b[2J", *"abcdefghi"]
    days = pd.date_range("2024-01-01", periods=10)
    return xr.DataArray(cells, {"site": sites, "day": days}, ["site", "gene", "day"])


def results(model, X):
    """Yield everything that a fitted model gives, as named arrays."""
    tables = {"to_frame": model.to_frame(), "describe": model.describe(X)}
    tables["block_means"] = model.block_means(X).reset_index()
    for name, table in tables.items():
        for key, column in table.items():
            yield f"{name}.{key}", np.array(column.tolist())
    yield "mean_slices", model.mean_slices(X).values
    if hasattr(model, "reconstruct"):
        yield "reconstruct", model.reconstruct()
    if not isinstance(model, tc.FusedOrthALS):
        return
    rng = np.random.default_rng(0)
    new = X * (1 + 0.05 * rng.uniform(-1, 1, X.shape))
    gappy = new * np.where(rng.random(X.shape) < 0.15, np.nan, 1)
    for mode in model.modes_:
        for name, slices in [("same", X), ("new", new), ("gappy", gappy)]:
            yield f"predict.{name}.{mode}", model.predict(slices, mode)
            yield f"transform.{name}.{mode}", model.transform(slices, mode)
        counts = range(1, min(model.hierarchies_[mode].n_leaves, 6) + 1)
        yield f"cut.{mode}", np.array([model.cut(k, mode) for k in counts])
        knots, values = model.fusion_path(mode)
        yield f"fusion_path.knots.{mode}", knots
        yield f"fusion_path.values.{mode}", values


def geometries():
    """Data and arguments that lead FusedOrthALS to each way of placing new items."""
    rng, (cells, labels) = np.random.default_rng(0), planted((12, 6, 5))
    gaps = np.where(rng.random(cells.shape) < 0.2, np.nan, np.abs(cells))
    gaps[3] = np.nan
    links = np.array([[5.0, 1, 0], [1, 3, 2], [0, 2, 7]])[np.ix_(labels[0], labels[0])]
    square = links[..., None] * [1, 2, 1, 3] + 0.1 * rng.normal(size=(12, 12, 4))
    sizes = rng.uniform(1, 8, (12, 1, 1))
    cloud = rng.random((40, 3, 4)).cumsum(2) ** 3
    return {
        "euclidean": (cells, {"metric": "euclidean"}),
        "cosine": (cells * sizes, {"metric": "cosine", "modes": 0}),
        "diffusion": (
            cloud,
            {"metric": "euclidean", "modes": 0, "n_clusters": 3, "rank": 4},
        ),
        "symmetric": (square, {"symmetric": (0, 1), "modes": 0}),
        "published": (cells, {"algorithm": "published", "rank": 2, "modes": [1, 0]}),
        "gaps": (gaps, {"log1p": True, "center": 1, "scale": 2, "modes": [0, 1]}),
    }


def load(name):
    return tc.load(DATA / f"format_1_{name}.tclust")


def record():
    inputs = dict.fromkeys(PARTITIONERS + FINDERS, BLOCK.tensor)
    inputs["every_record"] = np.random.default_rng(0).random((60, 3, 4)).cumsum(2) ** 3
    for name, (X, options) in geometries().items():
        inputs[name] = X
        if not (path := DATA / f"format_1_{name}.tclust").exists():
            quietly(tc.cluster, X, **options).save(path)
    arrays = {}
    for name, X in inputs.items():
        if X is BLOCK.tensor:
            arrays["block"], X = X, labelled(X)
        else:
            arrays[name] = X
        arrays |= {f"{name}/{key}": value for key, value in results(load(name), X)}
    if not RESULTS.exists():
        np.savez_compressed(RESULTS, **arrays)
    record_interface(INTERFACE)


def record_interface(path):
    if not path.exists():
        sections = (
            f' "{title}": {{\n'
            + ",\n".join(f'  "{k}": {json.dumps(v)}' for k, v in entries.items())
            + "\n }"
            for title, entries in interface().items()
        )
        path.write_text("{\n" + ",\n".join(sections) + "\n}\n", "utf-8")


if __name__ == "__main__":
    record()
