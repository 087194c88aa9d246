"""Small files of the kinds that are easily misread, each with its right value."""

import os
import stat
import zipfile

import h5netcdf
import h5py
import netCDF4
import numpy as np
import openpyxl
import pandas as pd
import pytest
import rdata
import xarray as xr
import zarr
from helpers import ROOT, real_file, same_partitions
from scipy.io import loadmat, savemat

import tensorclust_nb as tc
from tensorclust_nb import _files
from tensorclust_nb.io import arrays, text
from tensorclust_nb.tensor.input import convert

CASES = ROOT / "tests" / "data" / "read"
FORMATS = CASES / "formats"
pytestmark = pytest.mark.filterwarnings("error::tensorclust_nb.TensorClustWarning")
fits = pytest.mark.filterwarnings("ignore::tensorclust_nb.TensorClustWarning")


def finds_the_groups(X, case, mode):
    truth = pd.read_csv(CASES / case / "truth.csv")
    groups = truth.set_index(truth.columns[0]).iloc[:, -1]
    if hasattr(X, "coords") and X.dims[mode] in X.coords:
        groups = groups[X[X.dims[mode]].values]
    return same_partitions([tc.cluster(X, modes=mode).labels_], [groups])


def as_netcdf4_reads(path, name):
    with netCDF4.Dataset(path) as file:
        return np.ma.filled(file[name][...].astype(float), np.nan)


@fits
@pytest.mark.parametrize("name", ["default_fill.nc", "valid_range.nc"])
def test_unwritten_and_invalid_cells_are_missing(name, monkeypatch):
    expected = as_netcdf4_reads(path := CASES / "netcdf-unwritten-cells" / name, "temp")
    assert np.isnan(expected).sum() == 18
    np.testing.assert_array_equal(X := tc.read_tensor(path), expected)
    assert finds_the_groups(X, "netcdf-unwritten-cells", 0)
    monkeypatch.setattr(arrays, "_LARGE", 100)
    lazy = tc.read_tensor(path)
    assert lazy.chunks
    np.testing.assert_array_equal(lazy, expected)


@pytest.mark.parametrize("kind", ["NETCDF4", "NETCDF3_CLASSIC"])
@pytest.mark.parametrize(
    "attrs",
    [{}, {"valid_min": np.int16(2)}, {"valid_max": np.int16(5), "scale_factor": 0.5}],
)
def test_whole_numbers_follow_the_same_rules(tmp_path, kind, attrs):
    with netCDF4.Dataset(path := tmp_path / "a.nc", "w", format=kind) as file:
        cells = file.createVariable(
            "v", "i2", [file.createDimension(d, 2) for d in "xyz"]
        )
        cells[:, :, 0] = [[1, 3], [5, 7]]
        cells.setncatts(attrs)
    np.testing.assert_array_equal(tc.read_tensor(path), as_netcdf4_reads(path, "v"))


@pytest.mark.parametrize("name", ["months", "noleap", "cdf5", "group", "packed"])
def test_netcdf_dialects(name):
    X = tc.read_tensor(path := FORMATS / f"{name}.nc")
    assert dict(X.sizes) == {"time": 12, "lat": 10, "lon": 8}
    np.testing.assert_allclose(
        X, as_netcdf4_reads(path, "g/x" if name == "group" else "x")
    )
    for dim in X.dims:
        assert np.array_equal(X.coords[dim], as_netcdf4_reads(path, dim))
        assert dim in X.coords


@pytest.mark.parametrize("small", [10, 10**6])
def test_a_bare_packed_variable_is_unpacked(small, monkeypatch):
    monkeypatch.setattr(convert, "SMALL", small)
    expected = as_netcdf4_reads(FORMATS / "packed.nc", "x")
    with h5netcdf.File(FORMATS / "packed.nc") as file:
        tensor = convert.as_tensor(file["x"])
    assert tensor.n_observed == 800
    np.testing.assert_allclose(tensor.moments[0].sums, np.nansum(expected, (1, 2)))


def test_hdf5_with_one_named_axis():
    X = tc.read_tensor(FORMATS / "scales_one.h5")
    assert X.dims == ("mode_0", "ax1", "mode_2")
    with h5py.File(FORMATS / "scales_one.h5") as file:
        assert np.array_equal(X, file["x"])
        assert np.array_equal(X.ax1, file["ax1"])


def test_tensor_toolbox_exports():
    *indices, values = np.loadtxt(FORMATS / "ttb_sp.tns", skiprows=4).T
    expected = np.zeros((5, 6, 7))
    expected[tuple(np.array(indices, int) - 1)] = values
    for name in ("ttb_sp.tns", "ttb_dense.tns"):
        assert np.array_equal(tc.read_tensor(FORMATS / name), expected)


@pytest.mark.parametrize("name", ["rtensor.rds", "partial_named.rds", "withfun.RData"])
def test_r_arrays(name):
    X = tc.read_tensor(FORMATS / name)
    assert X.shape == (3, 4, 5)
    # R's rnorm after set.seed(1), with the first index changing fastest.
    assert X.values.ravel("F")[:4] == pytest.approx(
        [-0.6265, 0.1836, -0.8356, 1.5953], abs=1e-4
    )
    if name == "partial_named.rds":
        assert (X.dims, list(X.coords)) == (("s", "w", "t"), ["s"])


def test_r_names_and_dates():
    X = tc.read_tensor(FORMATS / "dupnames.rds")
    assert dict(X.sizes) == {"region": 3, "region_1": 3, "t": 5}
    assert np.array_equal(X.region, X.region_1)
    X = tc.read_tensor(FORMATS / "df_date.rds")
    assert np.array_equal(X.t, pd.date_range("2024-01-02", periods=5))
    assert X.sel(s="b", w="medium", t="2024-01-02") == pytest.approx(1.682176)


@pytest.mark.parametrize("name", ["spcell.mat", "mixedcell.mat"])
def test_cells_of_matrices(name):
    cells = loadmat(FORMATS / name)["A"].ravel()
    slices = [cell.toarray() if name == "spcell.mat" else cell for cell in cells]
    assert np.array_equal(tc.read_tensor(FORMATS / name), np.dstack(slices))


def test_a_cell_of_numbers_is_no_rival():
    path = FORMATS / "numcell.mat"
    assert np.array_equal(tc.read_tensor(path), loadmat(path)["X"])


def test_a_dataset_object_has_labels_and_a_selection(tmp_path):
    def by_mode(*entries):
        cells = np.empty((3, 2), dtype=object)
        for k, entry in enumerate(entries):
            cells[k, 0], cells[k, 1] = entry, ""
        return cells

    cube = np.arange(24.0).reshape(3, 4, 2)
    fields = {
        "data": cube,
        "title": by_mode("Sample", "Emission", ""),
        "label": by_mode(np.array(["a", "b", "c"]), "", ""),
        "axisscale": by_mode([], [300, 310, 320, 330], []),
        "include": by_mode([1, 3], [2, 3, 4], [1, 2]),
    }
    savemat(path := tmp_path / "set.mat", {"EEM": fields})
    with pytest.warns(tc.TensorClustWarning, match='2 × 3 × 2 of.*"EEM.data"'):
        X = tc.read_tensor(path)
    assert np.array_equal(X, cube[[0, 2], 1:])
    assert (list(X.Sample), list(X.Emission)) == (["a", "c"], [310, 320, 330])
    assert np.array_equal(tc.read_tensor(path, variable="EEM.data"), cube)


def test_real_exports():
    with pytest.warns(tc.TensorClustWarning, match="23 × 432 × 18 of the 27 × 551"):
        X = tc.read_tensor(real_file("dorrit.mat"))
    assert dict(X.sizes) == {"Sample": 23, "Emission": 432, "Excitation": 18}
    assert (X.Sample[0], X.Emission[0], X.Excitation[0]) == ("PAM", 250, 230)
    with pytest.raises(ValueError, match="may hold values"):
        tc.read_tensor(real_file("shimadzu.TXT"))


@pytest.mark.parametrize("name", ["cat.parquet", "list.parquet"])
def test_parquet_columns(name):
    X, rows = tc.read_tensor(FORMATS / name), pd.read_parquet(FORMATS / name)
    assert np.array_equal(
        X.sel({k: xr.DataArray(list(rows[k])) for k in "ABC"}), rows.value
    )
    if name == "cat.parquet":
        assert list(X.B) == ["low", "medium", "high"]


def test_formulas_without_values_are_reported():
    with pytest.warns(tc.TensorClustWarning, match="10 formulas .* no stored value"):
        assert tc.read_tensor(FORMATS / "formula.xlsx").isnull().sum() == 10


def test_a_stray_cell_makes_no_others(monkeypatch):
    made, make = [], openpyxl.cell.Cell.__init__
    counted = lambda *args, **named: made.append(make(*args, **named))  # noqa: E731
    monkeypatch.setattr(openpyxl.cell.Cell, "__init__", counted)
    X = tc.read_tensor(FORMATS / "stray_cell.xlsx")
    assert np.array_equal(X, 1.5 + np.arange(12).reshape(3, 2, 2))
    assert len(made) < 100


@fits
def test_codes_beside_years_are_not_years():
    X = tc.read_tensor(path := CASES / "code-column-as-value" / "outlook.tsv")
    rows = pd.read_csv(path, sep="\t").sort_values(["Land", "Subject"])
    assert list(X["variable"]) == list(range(2001, 2009))
    assert np.array_equal(X, rows.loc[:, "2001":"2008"].to_numpy().reshape(12, 3, 8))
    assert finds_the_groups(X, "code-column-as-value", 0)


@pytest.mark.parametrize("name", ["clean.tsv", "flags.tsv"])
def test_packed_keys_and_flags(name):
    X = tc.read_tensor(path := CASES / "packed-key-tsv" / name)
    assert dict(X.sizes) == {"item": 3, "place": 12, "period": 8}
    for line in path.read_text().splitlines()[1:]:
        key, *cells = line.split("\t")
        expected = [float(cell.split()[0].replace(":", "nan")) for cell in cells]
        np.testing.assert_array_equal(X.loc[tuple(key.split(",")[1:])], expected)


@pytest.mark.parametrize("name", ["blank.csv", "fractional.csv", "zero.csv"])
def test_a_matrix_is_named_by_its_margins(name):
    X = tc.read_tensor(path := CASES / "matrix-corner-cell" / name)
    expected = pd.read_csv(path, index_col=0)
    np.testing.assert_allclose(X, expected)
    assert np.allclose(X[X.dims[0]], expected.index)
    assert list(X[X.dims[1]]) == list(range(250, 290, 5))


def test_rising_rows_without_a_header_stay_data(tmp_path):
    rows = np.c_[range(6), np.random.default_rng(0).random((6, 5)).cumsum(axis=1)]
    np.savetxt(path := tmp_path / "growth.csv", rows, "%.4f", ",")
    np.testing.assert_allclose(tc.read_tensor(path), rows[:, 1:], atol=1e-4)


@fits
def test_a_folder_a_pattern_a_list_and_an_archive(tmp_path):
    files = sorted((folder := CASES / "folder-of-matrices" / "samples").iterdir())
    with zipfile.ZipFile(tmp_path / "samples.zip", "w") as archive:
        for file in files:
            archive.write(file, f"samples/{file.name}")
            archive.writestr(f"__MACOSX/._{file.name}", "\0")
    expected = [pd.read_csv(file, index_col=0) for file in files]
    for path in (folder, folder / "creek*.csv", files, tmp_path / "samples.zip"):
        np.testing.assert_allclose(X := tc.read_tensor(path), expected)
        assert list(X.file) == [file.stem for file in files]
    assert finds_the_groups(X, "folder-of-matrices", 0)


@fits
def test_a_list_of_frames_is_matched_by_name():
    files = sorted((CASES / "list-of-frames-order").glob("plot*.csv"))
    frames = [pd.read_csv(file, index_col=0) for file in files]
    assert finds_the_groups(frames, "list-of-frames-order", 0)


@pytest.mark.parametrize("labelled", [False, True])
def test_a_lazy_store_is_read_from_any_folder(tmp_path, monkeypatch, labelled):
    monkeypatch.setattr(arrays, "_LARGE", 100)
    monkeypatch.chdir(tmp_path)
    cube = np.arange(1.0, 61).reshape(3, 4, 5)
    if labelled:
        xr.DataArray(cube, name="v").to_zarr("a.zarr", zarr_format=2)
    else:
        zarr.save("a.zarr", cube)
    X = tc.read_tensor("a.zarr")
    monkeypatch.chdir(tmp_path.parent)  # as a worker that was started elsewhere
    assert X.chunks
    assert np.array_equal(X, cube)


@pytest.mark.parametrize(
    ("name", "content", "message"),
    [
        ("a.xlsx", (FORMATS / "formula.xlsx").read_bytes()[:900], "It is damaged"),
        ("a.nc", (FORMATS / "group.nc").read_bytes()[:900], "It is damaged"),
        ("a.xls", b"<html><table></table></html>", "not a .xls file"),
        ("a.h5", b"version https://git-lfs.github.com/spec/v1", "not a .h5"),
        ("a.csv.gz", b"a,b\n1,2\n", "not a .gz file"),
    ],
    ids=range(5),
)
def test_only_a_damaged_file_is_called_so(tmp_path, name, content, message):
    (tmp_path / name).write_bytes(content)
    with pytest.raises(ValueError, match=message) as raised:
        tc.read_tensor(tmp_path / name)
    assert ("damaged" in str(raised.value)) == ("damaged" in message)


def test_an_r_workspace_without_data_is_not_damaged(tmp_path):
    rdata.write_rda(path := tmp_path / "a.rda", {"title": "none"})
    with pytest.raises(ValueError, match="no numeric array"):
        tc.read_tensor(path)


@pytest.mark.parametrize("suffix", [".csv", ".csv.gz", ".csv.zip"])
def test_text_over_the_limit_is_refused(tmp_path, monkeypatch, suffix):
    monkeypatch.setattr(text, "MOST_BYTES", 5000)
    pd.DataFrame(np.zeros((2000, 3))).to_csv(
        path := tmp_path / f"a{suffix}", index=False
    )
    with pytest.raises(ValueError, match="the limit for text"):
        tc.read_tensor(path)


@pytest.mark.skipif(os.name == "nt", reason="Windows has no such permissions")
def test_a_replaced_file_keeps_its_permissions(tmp_path):
    (path := tmp_path / "model").touch(0o600)
    with _files.replacing(path) as file:
        assert stat.S_IMODE(os.fstat(file.fileno()).st_mode) == 0o600
    (draft := tmp_path / "draft").write_text("new")
    _files.replace_all({path: draft})
    assert (path.read_text(), stat.S_IMODE(path.stat().st_mode)) == ("new", 0o600)
    assert list(tmp_path.iterdir()) == [path]
