"""A random labelled tensor, written by a format's own library, reads back the same."""

from functools import partial

import numpy as np
import pandas as pd
import pytest
import rdata
import xarray as xr
from scipy.io import savemat

import tensorclust_nb as tc

pytestmark = pytest.mark.filterwarnings("error::tensorclust_nb.TensorClustWarning")
WESTERN = ["éüñøßç", "µ±×°€", "abcdef"]
SCRIPTS = [
    *WESTERN,
    "αβγδλΩ",
    "≥≤−√∞",
    "жщыяюф",
    "東京大阪府",
    "אבגדה",
    "مرحبا",
    "कखगघ",
    "🧬🦠🌾",
]
START, HOUR = np.datetime64("2024-01-01", "ns"), np.timedelta64(3600 * 10**9, "ns")


def draw(rng, kind, n, scripts):
    """Return different entries of one of NumPy's kinds, or text."""
    steps = rng.choice(np.arange(1, 900), n, replace=False)
    if kind == "O":
        words = ("".join(rng.choice(list(rng.choice(scripts)), 3)) for _ in steps)
        return np.array([f"{w}{k}" for w, k in zip(words, steps, strict=True)], object)
    times = {"M": START + steps * HOUR, "m": steps * HOUR}
    return {"i": steps, "f": steps + 0.25, **times}[kind]


def tensor(rng, names, covariates, scripts):
    shape = rng.permutation([4, 5, 6])
    dims = draw(rng, "O", 3, scripts).tolist()
    cells = rng.normal(0, 10.0 ** rng.integers(-2, 4), shape).round(7)
    X = xr.DataArray(np.where(rng.random(shape) < 0.1, np.nan, cells), dims=dims)
    for dim in dims:
        X[dim] = draw(rng, rng.choice(list(names)), X.sizes[dim], scripts)
    for k, kind in enumerate(covariates):
        dim = dims[rng.integers(3)]
        entries = pd.Series(draw(rng, kind, X.sizes[dim], scripts))
        if kind != "i":
            entries[rng.integers(len(entries))] = None
        X[f"about{k}"] = dim, entries.to_numpy()
    return X.rename("level")


def rows(X):
    return X.to_dataframe().reset_index().sample(frac=1, random_state=0)


def csv(X, path, **how):
    rows(X).to_csv(path, index=False, **how)


def partitioned(X, path):
    rows(X).to_parquet(path, partition_cols=[X.dims[0]])


def r_frame(X, path):
    frame = rows(X).reset_index(drop=True)
    text = frame.select_dtypes(exclude="number")
    frame = frame.astype(dict.fromkeys(text, pd.StringDtype("python")))
    rdata.write_rds(path, frame.set_axis(frame.columns.astype(object), axis=1))


def vectors(X):
    names = {f"names_{k}": X[d].values for k, d in enumerate(X.dims)}
    names |= {k: v.astype(str) for k, v in names.items() if v.dtype == object}
    return {"level": X.values, "mode_names": np.array(X.dims), **names}


# The writer, and the kinds of name and of covariate that the format can hold.
FORMATS = {
    "a.csv": (csv, "OifMm", "OifMm"),
    "r.csv": (partial(csv, na_rep="NA", quoting=2), "OifM", "OifM"),
    "a.tsv": (partial(csv, sep="\t", encoding="utf-16"), "OifMm", "OifMm"),
    "windows.csv": (
        partial(csv, sep=";", decimal=",", encoding="cp1252"),
        "OifM",
        "OifM",
    ),
    "a.xlsx": (lambda X, path: rows(X).to_excel(path, index=False), "OifM", "OifM"),
    "a.parquet": (lambda X, path: rows(X).to_parquet(path), "OifMm", "OifMm"),
    "nullable.parquet": (
        lambda X, path: rows(X).convert_dtypes().to_parquet(path),
        "OifMm",
        "OifMm",
    ),
    "hive.parquet": (partitioned, "Oi", "OifMm"),
    "a.rds": (r_frame, "Oif", "Oif"),
    "netcdf4.nc": (partial(xr.DataArray.to_netcdf, engine="netcdf4"), "OifMm", "OifMm"),
    "h5netcdf.nc": (
        partial(xr.DataArray.to_netcdf, engine="h5netcdf"),
        "OifMm",
        "OifMm",
    ),
    "a.zarr": (partial(xr.DataArray.to_zarr, zarr_format=2), "OifMm", "ifMm"),
    "a.npz": (lambda X, path: np.savez(path, **vectors(X)), "OifMm", ""),
    "a.mat": (lambda X, path: savemat(path, vectors(X)), "Oif", ""),
}


@pytest.mark.parametrize("seed", range(6))
@pytest.mark.parametrize("name", FORMATS)
def test_a_tensor_reads_back(tmp_path, name, seed):
    write, names, covariates = FORMATS[name]
    rng = np.random.default_rng([seed, *name.encode()])
    X = tensor(rng, names, covariates, WESTERN if "windows" in name else SCRIPTS)
    write(X, tmp_path / name)
    found = tc.read_tensor(tmp_path / name)
    assert (found.sizes, set(found.coords)) == (X.sizes, set(X.coords))
    found = found.sel({dim: X[dim].values for dim in X.dims}).transpose(*X.dims)
    np.testing.assert_array_equal(found, X)
    for key, coord in X.coords.items():
        ours, theirs = (
            pd.Series(c.values).replace("", np.nan) for c in (found[key], coord)
        )
        assert (found[key].dims, ours.dtype.kind) == (coord.dims, theirs.dtype.kind)
        assert ours.dropna().to_dict() == theirs.dropna().to_dict()
