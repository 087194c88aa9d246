"""The same cells, held in every kind of array that the library accepts."""

import numpy as np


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
}


def hold(kind, cells, folder):
    return HOLDERS[kind](cells, folder)
