"""Single-cell data, against pandas' sums of the same counts."""

import tracemalloc

import anndata as ad
import dask.array as da
import h5py
import numpy as np
import pandas as pd
import pytest
import xarray as xr
from helpers import same_partitions
from scipy import sparse

import tensorclust_nb as tc
from tensorclust_nb.cli import main
from tensorclust_nb.io import single_cell

pytestmark = pytest.mark.filterwarnings("error::tensorclust_nb.TensorClustWarning")
RNG = np.random.default_rng(0)
MODES = ["donor", "cell_type"]
SIZES = np.array([[30, 12, 0], [10, 9, 25], [14, 40, 11]])
DONOR, TYPE = np.divmod(RNG.permutation(np.repeat(np.arange(9), SIZES.ravel())), 3)
COUNTS = RNG.poisson(0.7, (len(DONOR), 7)) * 40
GENES = [f"g{k}" for k in (3, 1, 2, 7, 5, 6, 4)]
OBS = pd.DataFrame(
    {
        "donor": pd.Categorical.from_codes(DONOR, ["d1", "d2", "d10", "unused"]),
        "cell_type": pd.Categorical.from_codes(TYPE, ["B", "NK", "T"]),
        "sex": pd.Categorical.from_codes(np.array([0, -1, 1])[DONOR], ["f", "m"]),
        "age": np.array([61, 48, 35])[DONOR],
        "is_innate": TYPE == 1,
        "depth": COUNTS.sum(axis=1),
    },
    index=[f"cell{k}" for k in range(len(DONOR))],
)
FORMATS = [np.asarray, sparse.csr_matrix, sparse.csc_array]


def expected(counts=COUNTS, obs=OBS, fewest=10):
    groups = pd.DataFrame(counts).groupby([obs[m].to_numpy(object) for m in MODES])
    sums = groups.sum()[groups.size() >= fewest]
    grid = pd.MultiIndex.from_product([["d1", "d2", "d10"], ["B", "NK", "T"]])
    return sums.reindex(grid).to_numpy(float).reshape(3, 3, -1)


def cells(X=COUNTS, obs=OBS, genes=GENES, raw=None, **layers):
    made = ad.AnnData(X, obs.copy(), pd.DataFrame(index=genes), layers=layers)
    if raw is not None:
        names = pd.DataFrame(index=[f"all{k}" for k in range(raw.shape[1])])
        made.raw = ad.AnnData(raw, obs[[]], names)
    return made


def write(made, path, **options):
    """Write with plain strings: anndata before 0.13 refuses those of pandas 3."""
    for frame in (made.obs, made.var, *([made.raw.var] if made.raw else [])):
        frame.index = frame.index.astype(object)
        for name in frame.select_dtypes("category"):
            plain = frame[name].cat.categories.astype(object)
            frame[name] = pd.Categorical.from_codes(frame[name].cat.codes, plain)
    made.write_h5ad(path, **options)
    return path


@pytest.fixture(params=["memory", "file", "backed"])
def read(request, tmp_path, monkeypatch):
    monkeypatch.setattr(single_cell, "_CHUNK", 53)

    def read(source, modes=MODES, **options):
        if request.param != "memory":
            source = write(source, tmp_path / "cells.h5ad")
        if request.param != "backed":
            return tc.read_tensor(source, modes=modes, **options)
        source = ad.read_h5ad(source, backed="r")
        try:
            return tc.read_tensor(source, modes=modes, **options)
        finally:
            source.file.close()

    return read


@pytest.mark.parametrize("dtype", [np.uint8, np.float32])
@pytest.mark.parametrize("stored", FORMATS)
def test_counts_are_summed_and_small_combinations_are_missing(read, stored, dtype):
    X = read(cells(stored(COUNTS.astype(dtype))))
    assert X.dims == (*MODES, "gene")
    assert (list(X.donor), list(X.gene)) == (["d1", "d2", "d10"], GENES)
    np.testing.assert_array_equal(X, expected())
    assert np.array_equal(X.isnull().all("gene"), SIZES < 10)
    assert "2 of 9 combinations have fewer than 10 cells" in X.reading


def test_the_fewest_cells_and_the_modes_can_be_chosen(read):
    np.testing.assert_array_equal(read(cells(), min_cells=1), expected(fewest=1))
    by_donor = np.nansum(expected(fewest=1), axis=1)
    np.testing.assert_array_equal(read(cells(), "donor"), by_donor)


def test_columns_that_describe_a_mode_become_covariates(read):
    X = read(cells())
    assert set(X.coords) - set(X.dims) == {"sex", "age", "is_innate"}
    assert X.age.to_series().to_dict() == {"d1": 61, "d2": 48, "d10": 35}
    assert X.sex.to_series().dropna().to_dict() == {"d1": "f", "d10": "m"}
    assert X.is_innate.to_series().to_dict() == {"B": False, "NK": True, "T": False}


def test_cells_without_a_name_are_left_out(read):
    obs = OBS.assign(cell_type=OBS.cell_type.mask(np.arange(len(OBS)) < 8))
    with pytest.warns(tc.TensorClustWarning, match="8 cells have no donor or no cell"):
        X = read(cells(obs=obs))
    np.testing.assert_array_equal(X, expected(COUNTS[8:], OBS[8:]))


@pytest.mark.filterwarnings("ignore:Variable names are not unique")
def test_repeated_genes_stay_apart(read):
    with pytest.warns(tc.TensorClustWarning, match=r"\['a'\] are repeated"):
        X = read(cells(genes=list("abacdea")))
    assert list(X.gene) == ["a", "b", "a-1", "c", "d", "e", "a-2"]
    np.testing.assert_array_equal(X, expected())


LOGGED = np.log1p(COUNTS)
LATE = np.vstack([COUNTS[:-1], LOGGED[-1:] + 0.5])


@pytest.mark.parametrize(
    ("parts", "variable"),
    [
        ({"X": LOGGED, "counts": COUNTS, "unspliced": 2 * COUNTS}, None),
        ({"X": LATE, "umi": sparse.csr_array(COUNTS), "raw": LOGGED}, None),
        ({"X": sparse.csr_array(0 * COUNTS), "umi": COUNTS}, None),
        ({"X": COUNTS - 1, "raw": sparse.csr_array(COUNTS)}, None),
        ({"X": COUNTS, "unspliced": 2 * COUNTS}, None),
        ({"X": 2 * COUNTS, "spliced": COUNTS}, "spliced"),
        ({"X": 2 * COUNTS, "raw": COUNTS}, "raw"),
    ],
)
def test_the_counts_are_found(read, parts, variable):
    np.testing.assert_array_equal(read(cells(**parts), variable=variable), expected())


def test_a_file_needs_no_x(tmp_path):
    path = write(cells(None, umi=COUNTS), tmp_path / "cells.h5ad")
    np.testing.assert_array_equal(tc.read_tensor(path, modes=MODES), expected())


def test_raw_has_its_own_genes(read):
    X = read(cells(LOGGED[:, :2], genes=GENES[:2], raw=COUNTS))
    assert list(X.gene) == [f"all{k}" for k in range(7)]
    np.testing.assert_array_equal(X, expected())


def test_other_values_are_summed_only_when_asked(read):
    with pytest.warns(tc.TensorClustWarning, match="'X' does not hold counts"):
        np.testing.assert_allclose(read(cells(LOGGED), variable="X"), expected(LOGGED))


@pytest.mark.parametrize(
    ("parts", "options", "message"),
    [
        ({"X": LOGGED, "raw": LOGGED}, {}, "logged or scaled.*variable="),
        ({"X": LOGGED, "a": COUNTS, "b": COUNTS}, {}, r"variable= .*\['a', 'b'\]"),
        ({}, {"variable": "umi"}, r"no 'umi'.*\['X'\]"),
        ({}, {"modes": None}, "Pass modes=.*'donor', 'cell_type'"),
        ({}, {"modes": ["donor", "type"]}, "'type' must name one column"),
        ({}, {"min_cells": 41}, "the most is 40"),
        ({}, {"min_cells": 0}, "min_cells must be"),
        ({}, {"aggregate": "mean"}, "aggregate= does not apply"),
    ],
)
def test_what_cannot_be_summed_is_refused(read, parts, options, message):
    with pytest.raises(ValueError, match=message):
        read(cells(**parts), **options)


def test_other_files_are_refused(tmp_path):
    (path := tmp_path / "cells.h5ad").write_text("donor,gene\n")
    with pytest.raises(ValueError, match=r"not a \.h5ad file"):
        tc.read_tensor(path, modes=MODES)
    h5py.File(path, "w").close()
    with pytest.raises(ValueError, match="not an AnnData"):
        tc.read_tensor(path, modes=MODES)


@pytest.mark.parametrize("stored", FORMATS[:2])
def test_views_and_dask_arrays_are_summed(stored):
    X = tc.read_tensor(cells(stored(COUNTS))[20:, 1:], modes=MODES)
    np.testing.assert_array_equal(X, expected(COUNTS[20:, 1:], OBS[20:]))
    lazy = da.from_array(COUNTS, (40, -1)).map_blocks(stored)
    np.testing.assert_array_equal(tc.read_tensor(cells(lazy), modes=MODES), expected())


@pytest.mark.parametrize("stored", FORMATS)
def test_no_matrix_of_a_file_is_loaded_whole(tmp_path, monkeypatch, stored):
    counts = RNG.integers(1, 5, (len(OBS), 4000)).astype(float)
    genes = [f"g{k}" for k in range(4000)]
    made = cells(stored(np.log1p(counts)), genes=genes, counts=stored(counts))
    path = write(made, tmp_path / "cells.h5ad")
    monkeypatch.setattr(single_cell, "_CHUNK", 8000)
    tc.read_tensor(path, modes=MODES)  # Imports take memory too.
    tracemalloc.start()
    X = tc.read_tensor(path, modes=MODES)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < counts.nbytes / 2
    np.testing.assert_array_equal(X, expected(counts))


def test_the_command_finds_the_donors_groups(tmp_path, capsys):
    rng = np.random.default_rng(1)
    groups = np.arange(24) % 2
    donor, kind = np.divmod(np.repeat(np.arange(72), rng.integers(3, 120, 72)), 3)
    rates = np.tile(rng.lognormal(size=(3, 60)), (2, 1, 1))
    rates[1, :2, :15] *= 3
    obs = pd.DataFrame({"donor": donor, "cell_type": kind, "ill": groups[donor] == 1})
    counts = sparse.csr_array(rng.poisson(rates[groups[donor], kind]))
    made = cells(counts, obs.rename(index=str), [f"g{k}" for k in range(60)])
    path = write(made, tmp_path / "cells.h5ad", compression="gzip")
    fit = ["fit", str(path), "-o", str(tmp_path), "--modes", "donor"]
    assert main(fit) == 1
    assert "Pass --columns with" in capsys.readouterr().err
    assert main([*fit, "--columns", "donor,cell_type", "--min-cells", "5"]) == 0
    assert "fewer than 5 cells" in capsys.readouterr().out
    assert same_partitions([tc.load(tmp_path / "model.tclust").labels_], [groups])
    X = tc.read_tensor(path, modes=MODES)
    X.to_netcdf(tmp_path / "sums.nc")
    xr.testing.assert_equal(tc.read_tensor(tmp_path / "sums.nc"), X)
