"""Text, gaps, types and names come back as the file's own library gives them."""

import codecs
from datetime import timedelta
from decimal import Decimal

import cftime
import h5py
import netCDF4
import numpy as np
import pandas as pd
import pytest
import xarray as xr
from helpers import ROOT
from scipy.io import savemat
from scipy.sparse import csc_array

import tensorclust_nb as tc
from tensorclust_nb.io import arrays

pytestmark = pytest.mark.filterwarnings("error::tensorclust_nb.TensorClustWarning")
CUBE = xr.DataArray(
    np.arange(1.5, 19).reshape(3, 2, 3),
    {"id": list("abc"), "gene": ["IL-1β", "TNF"], "day": [1, 7, 30]},
    name="level",
)
LONG = CUBE.to_series().reset_index()
CELLS = (np.arange(1, 41) * 7 % 41).reshape((8, 5), order="F")
SAMPLES = [f"s{k}" for k in range(1, 9)]


@pytest.fixture
def read(tmp_path):
    def read(content, **options):
        is_frame = isinstance(content, pd.DataFrame)
        path = tmp_path / ("t.parquet" if is_frame else "t.csv")
        content = content.to_parquet() if is_frame else content
        path.write_bytes(content.encode() if isinstance(content, str) else content)
        return tc.read_tensor(path, **options)

    return read


def by_id(entries, dtype=None):
    return pd.Series(entries, dtype=dtype).repeat(6).reset_index(drop=True)


def listed(coord):
    return [None if pd.isna(entry) else entry for entry in pd.Series(coord.values)]


def from_r(name, **options):
    """Read one of the objects that frames.R spells out."""
    path = ROOT / "tests" / "data" / "read" / "formats" / "frames.RData"
    return tc.read_tensor(path, variable=name, **options)


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16", "utf-32"])
@pytest.mark.parametrize("name", ["IL-1β", "≥65", "µ", "Ã©", "Ж", "東", "±×°", "🧬"])
def test_unicode_is_never_taken_for_another_encoding(read, name, encoding):
    X = read(f"id,a,b\n{name},−0.132,1.5\n0z,2.5,3.5\n".encode(encoding))
    assert X.sel(id=name).values.tolist() == [-0.132, 1.5]


@pytest.mark.parametrize("name", ["Zürich", "5 µg ± 1", "€", "Œuf – “x”", "é"])
def test_excel_on_windows(read, name):
    X = read(f"id;a;b\r\n{name};0,5;1,5\r\nz;2,5;3,5\r\n".encode("cp1252"))
    assert X.sel(id=name).values.tolist() == [0.5, 1.5]


@pytest.mark.parametrize(
    ("name", "encoding"), [("東京、大阪", "Shift-JIS"), ("Ќор", "windows-1251")]
)
def test_another_encoding_is_asked_for(read, name, encoding):
    content = f"id,a,b\n{name},0.5,1.5\nz,2.5,3.5\n".encode(encoding)
    for given in (None, "utf8"):
        with pytest.raises(ValueError, match=r"is not utf-8.*encoding="):
            read(content, encoding=given)
    assert read(content, encoding=encoding).sel(id=name)[0] == 0.5
    with pytest.raises(ValueError, match="no table"):
        read(codecs.BOM_UTF8 + b"\n")


@pytest.mark.parametrize(
    ("written", "expected"),
    [
        *(
            (["F", gap, "M"], ["F", None, "M"])
            for gap in ("NA", "n/a", "#N/A", "NaN", "NULL", "<NA>", "?", "-", ".")
        ),
        (["None", "NA", "Mild"], ["None", None, "Mild"]),
        (["Na", "NA", "K"], ["Na", None, "K"]),
        (["-", "NA", "+"], ["-", None, "+"]),
        (["007", "NA", "010"], ["007", None, "010"]),
        (["1.5", "none", "2"], [1.5, None, 2]),
        (["2024-01-31", "NA", ""], [pd.Timestamp("2024-01-31"), None, None]),
        (["NA", "NA", ""], [None] * 3),
    ],
)
def test_gaps_in_a_covariate_of_text(read, tmp_path, written, expected):
    text = LONG.assign(about=by_id(written)).to_csv(index=False)
    assert listed(read(text, covariates="about").about) == expected
    about = pd.DataFrame({"id": list("abc"), "about": written, "age": [5.5, 6, 7]})
    about.to_csv(path := tmp_path / "about.csv", index=False)
    assert listed(read(LONG, metadata=path).about) == expected


def test_a_covariate_with_a_gap_does_not_displace_its_mode(read):
    for gap in ("", "NA"):
        rows = LONG.assign(visit=["first", gap, "last"] * 6)
        X = read(rows.to_csv(index=False))
        assert (X.dims, listed(X.visit)) == (CUBE.dims, ["first", None, "last"])


def test_namibia_is_an_item_with_no_known_sex(read):
    rows = LONG.assign(id=by_id(["DE", "NA", "US"]), sex=by_id(["F", "NA", "M"]))
    X = read(rows.to_csv(index=False))
    assert (listed(X.id), listed(X.sex)) == (["DE", "NA", "US"], ["F", None, "M"])


def test_a_gap_in_a_covariate_of_files(tmp_path):
    for (name, rows), sex in zip(LONG.groupby("id"), ["F", "NA", "M"], strict=True):
        rows = rows.drop(columns="id").assign(sex=sex)
        rows.to_csv(tmp_path / f"{name}.csv", index=False)
    assert listed(tc.read_tensor(tmp_path, covariates="sex").sex) == ["F", None, "M"]


@pytest.mark.parametrize(
    ("entries", "dtype", "kind"),
    [
        *(([61, None, 47], t, "f") for t in ("Int8", "Float64", "int64[pyarrow]")),
        *(([True, None, False], t, "f") for t in ("boolean", "bool[pyarrow]", object)),
        *((["NA", None, "1"], t, "O") for t in ("string", "string[pyarrow]", object)),
        (["1", None, "8"], "category", "O"),
        (["1", "2", "8"], "string", "O"),
        ([True, True, False], "boolean", "b"),
        ([1, 2, 2**60 + 1], "Int64", "i"),
        ([1.0, 2.0, 3.0], float, "f"),
        ([Decimal("1.250"), None, Decimal("2.000")], object, "f"),
        ([pd.Timestamp("2024-01-31"), None, pd.Timestamp("2023-05-01")], None, "M"),
        ([pd.Timedelta("36h"), None, pd.Timedelta("-2h")], None, "m"),
    ],
)
def test_a_covariate_keeps_its_type(read, entries, dtype, kind):
    about = pd.DataFrame({"about": pd.Series(entries, list("abc"), dtype)})
    rows = LONG.assign(about=by_id(entries, dtype))
    for X in (read(rows), read(rows, covariates="about"), read(LONG, metadata=about)):
        xr.testing.assert_equal(X.reset_coords(drop=True), CUBE)
        assert (listed(X.about), X.about.values.dtype.kind) == (entries, kind)


@pytest.mark.parametrize("backend", ["numpy_nullable", "pyarrow"])
def test_nullable_values_and_names(read, backend):
    rows = LONG.assign(level=(2 * LONG.level).where(LONG.index != 1))
    rows = rows.convert_dtypes(dtype_backend=backend)
    xr.testing.assert_equal(read(rows), 2 * CUBE.where(CUBE != 2.5))
    for mode in ("id", "day"):
        with pytest.raises(ValueError, match=f"Row 4 has no name in column '{mode}'"):
            read(rows.assign(**{mode: rows[mode].where(rows.index != 3)}))


def test_gaps_of_every_type_in_r():
    expected = {
        "age": [61, None, 47],
        "smokes": [True, None, False],
        "region": ["NA", None, "EU"],
        "stage": ["2", None, "1"],
        "ward": ["10", "11", None],
        "reads": [3e9, None, -1],
        "seen": [pd.Timestamp("2024-01-31"), None, pd.Timestamp("2023-05-01")],
        "drawn": [
            pd.Timestamp("2024-01-31 9:30"),
            None,
            pd.Timestamp("2023-05-01 10:00"),
        ],
    }
    for X in (from_r("gaps"), from_r("gaps", covariates=list(expected))):
        np.testing.assert_array_equal(X, CUBE.where(CUBE != 2.5) - 0.5)
        assert {name: listed(X[name]) for name in expected} == expected
    np.testing.assert_array_equal(from_r("holed"), np.where(CELLS == 7, np.nan, CELLS))


def test_integer64():
    xr.testing.assert_equal(from_r("big"), CUBE.where(CUBE != 2.5) - 1.5 + 3e9)
    assert from_r("stamped").id.values.tolist() == [2**53 + k for k in (1, 2, 3)]
    assert np.array_equal(from_r("wide64"), 3e9 + CELLS)


@pytest.mark.parametrize(
    ("name", "rows"),
    [("counts", SAMPLES), ("years", range(2001, 2009)), ("plots", "12345678")],
)
def test_r_tables_keep_their_rows_and_columns(name, rows):
    X = from_r(name)
    assert np.array_equal(X, CELLS)
    assert listed(X[X.dims[0]]) == list(rows)


def test_row_names_that_r_made_up_are_no_mode():
    xr.testing.assert_equal(from_r("joined"), CUBE)
    xr.testing.assert_equal(from_r("subset"), CUBE.where(~CUBE.isin([1.5, 5.5])))


@pytest.mark.parametrize("cells", [CELLS, CELLS % 3, CELLS / 7])
@pytest.mark.parametrize(
    "index",
    [
        SAMPLES,
        list("12345678"),
        range(1, 9),
        range(2001, 2009),
        [3, 17, 25, 40, 41, 52, 77, 90],
        np.arange(8) / 4,
        pd.date_range("2024-01-01", periods=8),
    ],
)
def test_an_unnamed_index_names_the_rows(read, index, cells):
    frame = pd.DataFrame(cells, index, list("abcde"))
    for X in (read(frame), read(frame, modes="row"), read(frame, values=list("abcde"))):
        assert np.array_equal(X, cells)
        assert listed(X.row) == list(index)
    X = read(frame.assign(arm=list("xy") * 4), covariates="arm")
    assert (X.shape, listed(X.arm)) == ((8, 5), list("xy") * 4)


def test_a_growing_first_column_does_not_displace_years(read):
    frame = pd.DataFrame(CELLS.cumsum(axis=0), range(2001, 2009), list("abcde"))
    assert np.array_equal(read(frame), frame)
    assert read(frame.assign(a=range(11, 19))).dims == ("a", "variable")


def test_names_stored_as_bytes(read):
    xr.testing.assert_equal(read(LONG.assign(gene=LONG.gene.str.encode("utf-8"))), CUBE)


def test_a_bare_matrix_keeps_its_first_column(read):
    assert np.array_equal(read(pd.DataFrame(CELLS).rename(columns=str)), CELLS)


def test_unnamed_levels_are_modes(read):
    assert np.array_equal(read(CUBE.to_dataframe().rename_axis([None] * 3)), CUBE)
    X = read(LONG.set_index("id").rename_axis(None))
    xr.testing.assert_equal(X.rename(row="id"), CUBE)


@pytest.mark.parametrize("numbered", [False, True])
@pytest.mark.parametrize(
    "change",
    [
        lambda rows: rows.sample(frac=1, random_state=0),
        lambda rows: rows.drop([0, 4]),
        lambda rows: rows[6:],
        lambda rows: rows.set_axis(rows.index + 5000),
        lambda rows: rows.set_axis(rows.index % 6),
        lambda rows: rows.rename_axis("__null_dask_index__"),
    ],
)
def test_left_over_row_numbers_are_no_mode(read, change, numbered):
    rows = LONG.assign(id=LONG.index // 6, gene=LONG.index // 3 % 2)
    rows = change(rows if numbered else LONG)
    expected = rows.set_index(list(CUBE.dims)).level.sort_index().to_xarray()
    xr.testing.assert_equal(read(rows), expected)


def test_metadata_is_matched_by_its_column_before_its_row_numbers(read):
    about = pd.DataFrame({"who": [2, 0, 1], "arm": list("zxy")}).sort_values("arm")
    X = read(LONG.assign(id=LONG.index // 6), metadata=about)
    assert (listed(X.arm), set(X.coords)) == (list("xyz"), {*CUBE.dims, "arm"})


def test_durations_are_in_order(read):
    spans = [timedelta(hours=h) for h in (2, 12, 36)]
    rows = LONG.assign(day=spans * 6).sample(frac=1, random_state=0)
    for X in (read(rows), read(rows.to_csv(index=False))):
        assert (listed(X.day), X.values.tolist()) == (spans, CUBE.values.tolist())
    for bins in ("1D", ["0h", "24h", "48h"]):
        X = read(rows, bins={"day": bins}).transpose(*CUBE.dims)
        assert listed(X.day) == [timedelta(0), timedelta(1)]
        assert np.array_equal(X[..., 0], CUBE[..., :2].mean("day"))
    assert listed(from_r("hours").day) == [2, 12, 36]
    for names in (["30 min", "2 h", "1 day"], ["0.25h", "0.5h", "1d"]):
        assert listed(read(LONG.assign(day=names * 6)).day) == names


def parts(names):
    def write(rows, folder):
        folder.mkdir()
        (folder / "_SUCCESS").touch()
        for k, name in enumerate(names):
            rows[k * 6 : k * 6 + 6].to_parquet(folder / f"{name}.parquet")

    return write


def partitions(*columns):
    return lambda rows, folder: rows.to_parquet(folder, partition_cols=list(columns))


@pytest.mark.parametrize("folder", ["data", "data.parquet"])
@pytest.mark.parametrize(
    "write",
    [
        parts([f"part-0000{k}-c000.snappy" for k in range(3)]),
        parts(["part.0", "part.1", "part.2"]),
        parts(["early", "late", "middle"]),
        partitions("id"),
        partitions("day", "gene"),
    ],
)
def test_a_parquet_dataset_is_one_table(tmp_path, write, folder):
    write(LONG, path := tmp_path / folder)
    for given in (path, path / "**" / "*.parquet"):
        xr.testing.assert_equal(tc.read_tensor(given).transpose(*CUBE.dims), CUBE)


def test_a_partition_may_be_null(tmp_path):
    partitions("arm")(LONG.assign(arm=by_id(["x", None, "x"])), tmp_path / "data")
    assert listed(tc.read_tensor(tmp_path / "data").arm) == ["x", None, "x"]


def test_parts_count_their_events_together_and_must_agree(tmp_path):
    parts(["part-0", "part-1"])(LONG[["id", "gene"]], path := tmp_path / "log")
    assert tc.read_tensor(path).values.tolist() == [[3, 3], [3, 3]]
    LONG.to_parquet(path / "part-2.parquet")
    with pytest.raises(ValueError, match=r"part-2\.parquet and .* different columns"):
        tc.read_tensor(path)


def test_parquet_files_of_samples_are_stacked(tmp_path):
    parts("abc")(LONG.drop(columns="id"), tmp_path / "runs")
    xr.testing.assert_equal(tc.read_tensor(tmp_path / "runs").rename(file="id"), CUBE)


def write_netcdf(path, kind="NETCDF4", about=None, **coords):
    """Write stored numbers: each coordinate is its type, its entries and attributes."""
    with netCDF4.Dataset(path, "w", format=kind) as file:
        dims = [file.createDimension(d, 4) for d in ("time", "y", "x")]
        cells = file.createVariable("v", "i2", dims)
        cells[:] = np.arange(1000, 1064).reshape(4, 4, 4)
        cells.setncatts({"coordinates": " ".join(coords), **(about or {})})
        for name, (dtype, entries, attrs) in coords.items():
            attrs = dict(attrs)
            fill = attrs.pop("_FillValue", None)
            coord = file.createVariable(name, dtype, "time", fill_value=fill)
            coord[: len(entries)] = entries
            coord.setncatts(attrs)
    return path


@pytest.mark.parametrize("kind", ["NETCDF4", "NETCDF3_CLASSIC"])
def test_coordinates_are_unpacked_before_they_are_times(tmp_path, kind):
    days = {"units": "days since 2024-08-22"}
    path = write_netcdf(
        tmp_path / "a.nc",
        kind,
        time=("i2", [0, 1, 2, 3], {**days, "scale_factor": 0.25, "add_offset": 1.0}),
        filled=("i4", [5, -9999, 7, 8], {**days, "_FillValue": -9999}),
        unwritten=("f8", [5, 6], days),
        depth=("f4", [5, 6], {}),
        wait=("i2", [5, 6, 99, 8], {"units": "days", "valid_max": np.int16(50)}),
    )
    X = tc.read_tensor(path)
    with netCDF4.Dataset(path) as file:
        for name in ("time", "filled", "unwritten", "depth", "wait"):
            expected = file[name][:]
            if name not in ("depth", "wait"):
                expected = netCDF4.num2date(
                    expected, days["units"], only_use_cftime_datetimes=False
                )
            assert listed(X[name]) == expected.tolist()


@pytest.mark.parametrize("large", [100, 2**28])
@pytest.mark.parametrize(
    "limits",
    [{"valid_range": np.int16([1002, 1060])}, {"valid_min": np.int16(1002)}],
)
def test_what_was_read_can_be_saved(tmp_path, monkeypatch, limits, large):
    monkeypatch.setattr(arrays, "_LARGE", large)
    packing = {"scale_factor": 0.01, **limits}
    time = "i2", [1002, 1003, 1004, 1005], packing
    path = write_netcdf(tmp_path / "a.nc", about=packing, time=time)
    (X := tc.read_tensor(path)).to_netcdf(copy := tmp_path / "b.nc")
    xr.testing.assert_equal(tc.read_tensor(copy), X)
    with netCDF4.Dataset(path) as file:
        np.testing.assert_array_equal(X, file["v"][:].filled(np.nan))


@pytest.mark.parametrize("units", ["days", "hours", "seconds"])
def test_a_variable_may_measure_time(tmp_path, units):
    X = tc.read_tensor(write_netcdf(tmp_path / "a.nc", about={"units": units}))
    assert np.array_equal(X.values.ravel(), np.arange(1000, 1064))


@pytest.mark.filterwarnings("ignore:Some slices lack")
@pytest.mark.parametrize("calendar", ["noleap", "360_day"])
def test_stacked_times_are_counted_from_one_origin(tmp_path, calendar):
    def write(name, units, calendar=calendar):
        time = "i4", [0, 24, 48, 72], {"units": units, "calendar": calendar}
        write_netcdf(tmp_path / name, time=time)
        return list(cftime.num2date(time[1], units, calendar))

    dates = write("a.nc", "days since 2000-01-01")
    dates += write("b.nc", "hours since 2001-01-01 06:00")
    X = tc.read_tensor(tmp_path)
    assert list(cftime.num2date(X.time, X.time.units, X.time.calendar)) == dates
    assert X[:, :, 0, 0].notnull().values.tolist() == np.eye(2).repeat(4, 1).tolist()
    for other in ("all_leap", "standard"):
        write("b.nc", "days since 2000-01-01", other)
        with pytest.raises(ValueError, match=r"'time' is in .* in one file"):
            tc.read_tensor(tmp_path)


def save_sparse_v73(path, variables):
    with h5py.File(path, "w", userblock_size=512) as file:
        for name, a in variables.items():
            if isinstance(a, np.ndarray):
                file[name] = a.T
            else:
                file.create_group(name).attrs["MATLAB_sparse"] = a.shape[0]
                file[name].update(data=a.data, ir=a.indices, jc=a.indptr)
    with open(path, "r+b") as file:
        file.write(b"MATLAB 7.3 MAT-file".ljust(124) + b"\x00\x02IM")


@pytest.mark.parametrize("save", [savemat, save_sparse_v73])
def test_a_sparse_matrix_is_an_array_like_any_other(tmp_path, save):
    cells = CELLS * (CELLS > 30) * 1.0
    save(path := tmp_path / "a.mat", {"A": csc_array(cells), "xy": np.ones((8, 2))})
    with pytest.raises(ValueError, match=r"several arrays.*A \(8, 5\), xy"):
        tc.read_tensor(path)
    assert np.array_equal(tc.read_tensor(path, variable="A"), cells)
    unfolded = {"X": csc_array(cells), "DimX": np.array([[8, 1, 5]])}
    save(path, unfolded)
    assert np.array_equal(tc.read_tensor(path), cells[:, None])
    save(path, {"A": csc_array(([2.5], ([7], [9])), (10**5, 10**5))})
    held = tc.read_tensor(path).data
    assert (held.coords.tolist(), held.data.tolist()) == ([[7], [9]], [2.5])


def test_sparse_matrices_from_r():
    cells = CELLS * (CELLS > 30)
    assert np.array_equal(X := from_r("links"), cells)
    assert listed(X.dim_0) == SAMPLES
    assert np.array_equal(from_r("mutual"), cells.T @ cells)
