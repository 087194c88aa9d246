"""The same cells, held in every kind of array that the library accepts."""

import array_api_strict
import dask.array as da
import h5py
import numpy as np
import scipy.sparse
import sparse
import xarray as xr
import zarr

from tensorclust_nb.tensor.input import convert
from tensorclust_nb.tensor.kinds import dense, device, streamed
from tensorclust_nb.tensor.tiling import cell_transforms, tile_products, tiles


def use_small_tiles(monkeypatch, cells, in_memory=True):
    """Make small arrays take the path of large ones."""
    monkeypatch.setattr(convert, "SMALL", 0)
    if in_memory:
        monkeypatch.setattr(dense, "SMALL", 0)
        for module in (dense, tile_products, cell_transforms):
            monkeypatch.setattr(module, "ONE_TILE", 0)
    for module in (streamed, device):
        monkeypatch.setattr(
            module,
            "cut",
            lambda shape, _, *rest: tiles.cut(shape, cells, *rest),
        )


def _halves(cells):
    return tuple(min(-(-length // 2), 25) for length in cells.shape)


def _mapped(cells, folder):
    np.save(folder / "cells.npy", cells.astype(np.float32))
    return np.load(folder / "cells.npy", mmap_mode="r")


def _hdf5(cells, folder):
    with h5py.File(folder / "cells.h5", "w") as file:
        file.create_dataset("cells", data=cells, chunks=_halves(cells))
    return h5py.File(folder / "cells.h5")["cells"]


def _netcdf(cells, folder):
    encoding = {"cells": {"chunksizes": _halves(cells), "_FillValue": -999.0}}
    path = folder / "cells.nc"
    xr.DataArray(cells, name="cells").to_netcdf(
        path, engine="h5netcdf", encoding=encoding
    )
    return xr.open_dataarray(path, engine="h5netcdf")


def _scipy_with_repeats(cells, folder):
    coords = np.tile(cells.nonzero(), 2)
    values = np.tile(cells[cells.nonzero()] / 2, 2)
    return scipy.sparse.coo_array((values, coords), shape=cells.shape)


def _on_device(cells, folder):
    """An array that raises if anything turns it into a NumPy array."""
    return array_api_strict.asarray(cells, device=array_api_strict.Device("device1"))


def _without_float64(cells, folder):
    where = array_api_strict.Device("no_float64")
    return array_api_strict.asarray(cells.astype(np.float32), device=where)


def _strided(cells, folder):
    wide = np.full([2 * n for n in cells.shape], np.inf)
    view = wide[(slice(None, None, 2),) * cells.ndim]
    view[...] = cells
    view.flags.writeable = False
    return view


def _masked_int(cells, folder):
    return np.ma.array(np.nan_to_num(cells, nan=99).astype("u1"), mask=np.isnan(cells))


HOLDERS = {
    "small": lambda cells, _: cells,
    "small-masked-int": _masked_int,
    "c-order": lambda cells, _: cells,
    "fortran-float32": lambda cells, _: np.asfortranarray(cells, np.float32),
    "transposed": lambda cells, _: cells.swapaxes(0, 1).copy().swapaxes(0, 1),
    "reversed": lambda cells, _: cells[::-1].copy()[::-1],
    "strided": _strided,
    "float16": lambda cells, _: cells.astype(np.float16),
    "big-endian": lambda cells, _: cells.astype(">f8"),
    "masked-int": _masked_int,
    "mapped": _mapped,
    "zarr": lambda cells, _: zarr.array(cells, chunks=_halves(cells)),
    "hdf5": _hdf5,
    "netcdf": _netcdf,
    "sparse": lambda cells, _: sparse.COO.from_numpy(cells),
    "sparse-fill-nan": lambda cells, _: sparse.COO.from_numpy(cells, np.nan),
    "sparse-fill-three": lambda cells, _: sparse.COO.from_numpy(cells, 3.0),
    "sparse-scipy": _scipy_with_repeats,
    "dask": lambda cells, _: da.from_array(
        cells, chunks=(*_halves(cells)[:2], *cells.shape[2:])
    ),
    "device": _on_device,
    "device-without-float64": _without_float64,
}


def hold(kind, cells, folder):
    return HOLDERS[kind](cells, folder)
