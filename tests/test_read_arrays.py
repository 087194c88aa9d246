import sys

import h5py
import numpy as np
import pytest
import rdata
import xarray as xr
import zarr
from helpers import real_file
from scipy.io import savemat

import tensorclust_nb as tc
from tensorclust_nb.io import arrays

CUBE = np.arange(60.0).reshape(3, 1, 4, 5)
NAMED = xr.DataArray(CUBE, {"site": ["a", "b", "c"]}, ["site", "x", "y", "z"], "v")


def save_v73(path, **variables):
    with h5py.File(path, "w", userblock_size=512) as file:
        for name, array in variables.items():
            file[name] = array.T
    with open(path, "r+b") as file:
        file.write(b"MATLAB 7.3 MAT-file".ljust(124) + b"\x00\x02IM")


def save_hdf5(path):
    with h5py.File(path, "w") as file:
        file["run/cube"] = CUBE


def cells(matrices):
    array = np.empty(len(matrices), dtype=object)
    array[:] = list(matrices)
    return array


SUBS = np.argwhere(CUBE)
WRITERS = {
    "a.npy": lambda p: np.save(p, CUBE),
    "a.npz": lambda p: np.savez(p, cube=CUBE, other=np.eye(3), objects=[{}]),
    "v5.mat": lambda p: savemat(p, {"cube": CUBE}),
    "v73.mat": lambda p: save_v73(p, cube=CUBE),
    "struct.mat": lambda p: savemat(p, {"run": {"id": "x", "raw": {"cube": CUBE}}}),
    "cells.mat": lambda p: savemat(p, {"c": cells(np.moveaxis(CUBE, -1, 0))}),
    "unfolded.mat": lambda p: savemat(
        p, {"X": CUBE.reshape(3, -1, order="F"), "DimX": CUBE.shape}
    ),
    "sptensor.mat": lambda p: savemat(
        p, {"S": {"subs": SUBS + 1, "vals": CUBE[CUBE > 0], "size": CUBE.shape}}
    ),
    "classic.nc": lambda p: NAMED.to_netcdf(p, engine="scipy"),
    "a.nc": lambda p: NAMED.to_netcdf(p, engine="h5netcdf"),
    "a.h5": save_hdf5,
    "xarray.zarr": lambda p: NAMED.to_zarr(p, zarr_format=2),
    "array.zarr": lambda p: zarr.save(p, CUBE),
    "group.zarr": lambda p: zarr.save(p, cube=CUBE),
    "a.rds": lambda p: rdata.write_rds(p, CUBE),
}


@pytest.mark.parametrize("name", WRITERS)
def test_every_format_gives_the_same_cells(tmp_path, name):
    WRITERS[name](tmp_path / name)
    X = tc.read_tensor(tmp_path / name)
    assert isinstance(X.data, np.ndarray)
    assert np.array_equal(X, CUBE)
    if name in ("classic.nc", "a.nc", "xarray.zarr"):
        xr.testing.assert_equal(X, NAMED)


@pytest.mark.parametrize("name", ["a.npy", "a.nc", "a.h5", "xarray.zarr", "array.zarr"])
def test_large_arrays_stay_on_disk(tmp_path, monkeypatch, name):
    monkeypatch.setattr(arrays, "_LARGE", 100)
    WRITERS[name](tmp_path / name)
    X = tc.read_tensor(tmp_path / name)
    assert (
        X.chunks or isinstance(X.data, np.memmap) or isinstance(X.data.base, np.memmap)
    )
    assert np.array_equal(X, CUBE)


@pytest.mark.parametrize("name", ["a.npy", "a.npz", "v5.mat", "a.nc", "a.rds"])
def test_a_damaged_file_is_named(tmp_path, name):
    path = tmp_path / name
    WRITERS[name](path)
    path.write_bytes(path.read_bytes()[:150])
    with pytest.raises(ValueError, match=f"Cannot read {name}"):
        tc.read_tensor(path)


def test_several_arrays_are_listed(tmp_path):
    np.savez(path := tmp_path / "two.npz", before=CUBE, after=CUBE + 1)
    with pytest.raises(ValueError, match=r"variable=.*before \(3, 1, 4, 5\), after"):
        tc.read_tensor(path)
    X = tc.read_tensor(path, variable="after", modes=list("abcd"))
    assert (X.dims, X[0, 0, 0, 0]) == (tuple("abcd"), 1)


def test_pickles_are_not_loaded(tmp_path):
    np.save(path := tmp_path / "objects.npy", CUBE.astype(object))
    with pytest.raises(ValueError, match="Python objects"):
        tc.read_tensor(path)


def test_a_missing_reader_names_the_install_command(tmp_path, monkeypatch):
    WRITERS["a.rds"](path := tmp_path / "a.rds")
    monkeypatch.setitem(sys.modules, "rdata", None)
    with pytest.raises(ImportError, match=r'pip install "tensorclust_nb\[io\]"'):
        tc.read_tensor(path)


def test_real_array_files():
    v73 = tc.read_tensor(real_file("matlab_v73.mat"))
    assert np.array_equal(v73, np.arange(1, 25).reshape((3, 1, 4, 2), order="F"))
    amino = tc.read_tensor(real_file("aminoacids.mat"))
    assert (amino.shape, float(amino[0, 0, 1])) == ((5, 201, 61), pytest.approx(1.868))
    basins = tc.read_tensor(real_file("basin_mask.nc"))
    assert dict(basins.sizes) == {"Z": 33, "Y": 180, "X": 360}
    assert basins.isnull().any()


@pytest.mark.parametrize(
    ("original", "copy", "offset", "named"),
    [
        ("dnations.mat", "nations.npz", 0, (0, 1, 2)),
        ("fia.mat", "fia.npz", 0, (1, 2)),
        ("dti_brain.RData", "hcp.npz", 1, ()),
    ],
)
def test_the_papers_files(original, copy, offset, named):
    X, expected = tc.read_tensor(real_file(original)), tc.read_tensor(real_file(copy))
    np.testing.assert_allclose(X - offset, expected, atol=1e-6)
    for k in named:
        assert np.array_equal(X[X.dims[k]].astype(str), expected[expected.dims[k]])
