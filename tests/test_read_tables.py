import gzip

import numpy as np
import pandas as pd
import pytest
import xarray as xr
from helpers import ROOT, real_file

import tensorclust_nb as tc
from tensorclust_nb.tensor.input.labelled import split_names

CUBE = xr.DataArray(
    np.random.default_rng(0).normal(0, 2000, (4, 3, 3)).round(2),
    {"site": ["NA", "s2", "s10", "Zürich"], "gene": list("abc"), "day": [1, 7, 30]},
    name="level",
)
LONG = CUBE.to_series().reset_index()
TEXT = LONG.to_csv(index=False)
COUNTS = LONG.assign(level=np.random.default_rng(0).integers(0, 4, len(LONG)))


@pytest.fixture
def read(tmp_path):
    def read(content, name="table.csv", **options):
        if isinstance(content, pd.DataFrame):
            content = content.to_csv(index=False)
        data = content.encode() if isinstance(content, str) else content
        (tmp_path / name).write_bytes(data)
        return tc.read_tensor(tmp_path / name, **options)

    return read


def assert_is_cube(X):
    xr.testing.assert_equal(X.reset_coords(drop=True).transpose(*CUBE.dims), CUBE)


SAVED_AS = {
    "clean": TEXT,
    "shuffled": LONG.sample(frac=1, random_state=0),
    "values first": LONG[["level", "day", "site", "gene"]],
    "row numbers": LONG.sample(frac=1, random_state=0).to_csv(),
    "row numbers, as R writes": LONG.to_csv(sep=" ", index_label=False),
    "decimal commas": LONG.to_csv(index=False, sep=";", decimal=","),
    "quoted decimal commas": LONG.to_csv(index=False, decimal=","),
    "thousands": LONG.to_csv(index=False, float_format="{:,.2f}".format),
    "tabs": TEXT.replace(",", "\t"),
    "stray spaces": TEXT.replace(",", " , "),
    "byte-order mark": TEXT.encode("utf-8-sig"),
    "UTF-16": TEXT.encode("utf-16"),
    "Windows": TEXT.replace("\n", "\r\n").encode("cp1252"),
    "title and notes": f"Levels, 2024\n,,,\n# units: ng\n{TEXT}\nSource: our lab\n",
    "blank rows": TEXT.replace("\n", "\n\n"),
    "empty columns": TEXT.replace("\n", ",,\n"),
    "two files joined": TEXT.replace("\ns10,a,1,", "\nsite,gene,day,level\ns10,a,1,"),
    "remarks": LONG.assign(note=["checked"] + [""] * 35),
    "describing columns": LONG.assign(unit="ng", age=LONG.site.str.len() * 1.5),
}


@pytest.mark.parametrize("form", SAVED_AS)
def test_a_long_table_as_people_save_it(read, form):
    assert_is_cube(read(SAVED_AS[form]))


def test_compressed_parquet_and_wide_tables(read):
    assert_is_cube(read(gzip.compress(TEXT.encode()), "table.csv.gz"))
    assert_is_cube(read(CUBE.to_dataframe().to_parquet(), "table.parquet"))
    for mode in ("gene", "day"):
        wide = CUBE.to_series().unstack(mode).to_csv()
        assert_is_cube(read(wide).rename(variable=mode))
    assert_is_cube(read(wide, modes=["site", 1]).rename(variable="day"))


def test_whole_numbers_are_told_from_numbered_items(read):
    expected = COUNTS.level.to_numpy().reshape(4, 3, 3)
    for table in (COUNTS, COUNTS[["level", "site", "gene", "day"]]):
        assert np.array_equal(read(table), expected)
    assert np.array_equal(read(COUNTS.to_csv(index=False, header=False)), expected)
    wide = COUNTS.pivot(index=["site", "day"], columns="gene", values="level")
    assert np.array_equal(read(wide.to_csv()), expected.transpose(0, 2, 1))


def test_a_describing_column_becomes_a_coordinate(read):
    X = read(LONG.assign(north=np.where(LONG.site == "s2", "y", "n")))
    assert X.north.values.tolist() == ["n", "y", "n", "n"]


@pytest.mark.parametrize("gap", ["", "NA", "n/a", "NaN", "#N/A", "-", "null"])
def test_spellings_of_missing(read, gap):
    X = read(LONG.assign(level=[gap, *LONG.level[1:]]))
    assert np.isnan(X[0, 0, 0])
    assert np.isnan(X).sum() == 1


@pytest.mark.parametrize("table", [LONG, COUNTS])
def test_absent_is_missing_and_repeats_need_an_aggregator(read, table):
    table = pd.concat([table[1:], table[1:2].assign(level=table.level[1] + 2)])
    with pytest.raises(ValueError, match=r"Rows 2 and 37 .* day 7.*aggregate"):
        read(table)
    X = read(table, aggregate="mean")
    assert np.isnan(X[0, 0, 0])
    assert X[0, 0, 1] == pytest.approx(table.level.iloc[0] + 1)
    assert read(table, aggregate="sum", absent=0)[0, 0, 0] == 0


def test_a_thinly_filled_long_table_keeps_its_numbered_modes(read):
    rng = np.random.default_rng(0)
    cells = np.unravel_index(
        rng.choice(30 * 30 * 200, 290, replace=False), (30, 30, 200)
    )
    table = pd.DataFrame(dict(zip("ijk", cells, strict=True)) | {"x": rng.random(290)})
    assert read(table).dims == ("i", "j", "k")
    with pytest.raises(ValueError, match="'x' may hold values"):
        read(table.assign(x=rng.integers(1, 6, 290)))


def test_events_are_counted(read):
    events = COUNTS.loc[COUNTS.index.repeat(COUNTS.level), ["site", "day", "gene"]]
    expected = COUNTS.level.to_numpy().reshape(4, 3, 3)
    assert np.array_equal(read(events).transpose(*CUBE.dims), expected)
    events = events[["site", "gene", "day"]]
    with pytest.raises(ValueError, match="'day' may hold values"):
        read(events)
    assert np.array_equal(read(events, layout="events"), expected)
    assert np.array_equal(read(events, modes=list(events)), expected)


def test_names_that_look_like_numbers_stay_apart(read):
    table = LONG.assign(
        gene=["007", "07", "7"] * 12,
        day=np.repeat(["1.1", "1.10", "2"], 3).tolist() * 4,
    )
    X = read(table)
    assert X.gene.values.tolist() == ["007", "07", "7"]
    assert X.shape == (4, 3, 3)


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (LONG.assign(level="1,234"), r"Row 2, column 'level'.*decimal="),
        (LONG.assign(level=["<LOD", *LONG.level[1:]]), r"Row 2, .*'<LOD'"),
        (LONG.assign(level=LONG.level.astype(str) + " ng"), r"Row 2, .* ng'"),
        (LONG.assign(level=[np.inf, *LONG.level[1:]]), "not a finite number"),
        (TEXT + "All,,,12.5\n", "Row 38 has no name"),
        (TEXT + "s2,a,9,1,5\n", "Row 38 has 5 cells"),
        (TEXT.replace("\ns10,a,1,", '\n"s10,a,1,'), "quote opens in row 20"),
        (TEXT.replace("\ns10,a,1,", "\ns10,a,,"), "Row 20 has no name in column 'day'"),
        (LONG.assign(gene=""), "Column 'gene' is empty in 36 of 36 rows"),
        (LONG.assign(site=LONG.site.mask(LONG.site.duplicated())), "'site' is empty"),
        ("", "no table"),
        ("site,gene,level\n", "no table"),
    ],
    ids=range(12),
)
def test_doubtful_tables_are_refused_with_the_place(read, content, message):
    with pytest.raises(ValueError, match=message):
        read(content)


@pytest.mark.parametrize(
    "dates",
    [
        ["5/1/24", "3/2/24", "21/3/24"],
        ["5 Jan 2024", "3 Feb 2024", "1 Mar 2024"],
        ["Jan", "Feb", "Mar"],
    ],
)
def test_dates_are_in_the_order_of_time(read, dates):
    X = read(LONG.assign(day=dates * 12))
    assert X.day.values.tolist() == dates
    assert np.array_equal(X, CUBE)
    with pytest.warns(tc.TensorClustWarning, match="day or the month first"):
        read(LONG.assign(day=["5/1/24", "3/2/24", "1/3/24"] * 12))


def test_iso_dates_become_dates(read):
    days = pd.to_datetime(["2024-01-08 00:00", "2024-01-15 09:30", "2024-02-05 00:00"])
    table = LONG.assign(day=list(days) * 12)
    for X in (read(table), read(table.to_parquet(), "table.parquet")):
        assert np.array_equal(X.day, days)
        assert np.array_equal(X, CUBE)
    wrong = ["2024-02-28", "2024-02-29", "2024-02-30"]
    assert read(LONG.assign(day=wrong * 12)).day.values.tolist() == wrong


def test_a_separator_inside_every_name(read):
    taxa = [f"Bacteria;Firmicutes;{genus}" for genus in "abc"]
    X = read(LONG.assign(gene=np.repeat(taxa, 3).tolist() * 4))
    assert X.gene.values.tolist() == taxa


def test_the_decimal_option_settles_it(read):
    table = LONG.assign(level=[f"1,{k:03}" for k in range(36)])
    assert read(table, decimal=",")[0, 0, 1] == 1.001
    assert read(table, decimal=".")[0, 0, 1] == 1001


def test_a_huge_table_is_refused_or_stays_sparse(read):
    names = [f"x{k}" for k in range(3000)]
    table = pd.DataFrame({"a": names, "b": names, "c": names, "value": 1.5})
    with pytest.raises(
        ValueError, match=r"3,000 × 3,000 × 3,000 would take 201\.2 GiB"
    ):
        read(table)
    X = read(table, absent=0)
    assert np.array_equal(X.data.coords, [np.arange(3000)] * 3)
    assert (set(X.data.data), X.data.fill_value) == ({1.5}, 0)


def test_workbooks(tmp_path):
    path = tmp_path / "book.xlsx"
    with pd.ExcelWriter(path) as book:
        pd.DataFrame({"About": ["Levels by site"]}).to_excel(book, sheet_name="notes")
        CUBE.to_dataframe().to_excel(book, sheet_name="data", startrow=2, startcol=1)
    assert_is_cube(tc.read_tensor(path))
    with pd.ExcelWriter(path) as book:
        for gene in "abc":
            CUBE.sel(gene=gene).to_pandas().to_excel(book, sheet_name=gene)
    with pytest.raises(ValueError, match=r"sheet= with one of \['a', 'b', 'c'\]"):
        tc.read_tensor(path)
    assert tc.read_tensor(path, sheet="b").shape == (4, 3)
    X = tc.read_tensor(path, sheet="all")
    assert_is_cube(X.rename(sheet="gene", variable="day"))


@pytest.mark.parametrize("suffix", ["xls", "ods"])
def test_other_workbooks(suffix, read):
    """Both files hold CUBE; in the .xls one, repeated names are merged cells."""
    path = ROOT / "tests" / "data" / f"levels.{suffix}"
    assert_is_cube(tc.read_tensor(path))
    with pytest.raises(ValueError, match="damaged"):
        read(path.read_bytes()[:900], path.name)


def test_stacked_sheets_of_values_keep_their_gaps(tmp_path):
    with pd.ExcelWriter(path := tmp_path / "book.xlsx") as book:
        table = LONG.rename(columns={"level": "events"})
        table.to_excel(book, sheet_name="a", index=False)
        table[9:].to_excel(book, sheet_name="b", index=False)
    assert np.isnan(tc.read_tensor(path, sheet="all")).sum() == 9


@pytest.mark.parametrize("slip", ["Zürich.", "Ｚürich", "zürich", "Zurich", "Zü rich"])
def test_a_mistyped_name_is_pointed_out(read, slip):
    with pytest.warns(tc.TensorClustWarning, match=f"nearly the same.*'{slip}'"):
        assert read(LONG.assign(site=[*LONG.site[:-1], slip])).shape == (5, 3, 3)


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("genes", ["CD4 CD4+ CD4-", "1-12 11-2 x1.12", "a1.1 a11 ば"])
def test_names_that_mean_different_things_pass(read, genes):
    assert read(LONG.assign(gene=np.repeat(genes.split(), 3).tolist() * 4)).size == 36


def test_a_wide_tables_totals_and_constant_columns(read):
    wide = CUBE.to_series().unstack("gene")
    assert_is_cube(read(wide.assign(by="Ann").to_csv()).rename(variable="gene"))
    for text in (
        wide.to_csv() + "Total,9,1.5,2.5,3.5",
        wide.assign(Total=wide.sum(axis=1)).to_csv(),
    ):
        with pytest.warns(tc.TensorClustWarning, match="'Total' was read as an item"):
            read(text)


def test_an_option_that_would_be_ignored_is_refused(read):
    with pytest.raises(ValueError, match=r"variable= does not apply to a \.csv"):
        read(TEXT, variable="level")
    with pytest.raises(ValueError, match=r"absent= does not apply to a \.npy"):
        read("", "t.npy", absent=0)


def test_tns_dialects(read):
    expected = [[[2.5], [0], [0]], [[0], [0], [-1]]]
    for text in ("# c\n1 1 1 2.5\n\n2 3 1 -1\n", "0\t0\t0\t2.5\r\n1\t2\t0\t-1"):
        assert read(text, "t.tns").values.tolist() == expected
    assert read("3 1\n4 5 6\n1 1 1 2\n", "t.tns").shape == (4, 5, 6)
    with pytest.raises(ValueError, match="Entries 1 and 2 name the same cell"):
        read("1 1 1 2.5\n1 1 1 3\n", "t.tns")
    with pytest.raises(ValueError, match=r"Entry 2 has the index 1\.5"):
        read("1 1 1 2\n1 1.5 1 3\n", "t.tns")


@pytest.mark.parametrize(
    ("name", "shape", "total"),
    [
        ("Click_through.csv", (100, 50, 24, 8), 43_416),
        ("primaryschool.csv.gz", (3100, 239, 241), 125_773),
        ("KG_JF17K_3_ids_1based.tns", (104, 11540, 11541, 11539), 34_544),
    ],
)
def test_real_event_lists(name, shape, total):
    with pytest.warns(tc.TensorClustWarning, match='layout="events"'):
        X = tc.read_tensor(real_file(name))
    assert X.shape == shape
    assert (X.data if isinstance(X.data, np.ndarray) else X.data.data).sum() == total


def test_pandas_levels_are_modes():
    series = CUBE.to_series()
    for X in (
        series.sample(frac=1, random_state=0),
        series.unstack("day"),
        series.to_frame(),
    ):
        data, modes, items = split_names(X)
        assert_is_cube(xr.DataArray(data, items, modes).sel(site=CUBE.site))
    assert np.isnan(split_names(series[1:])[0]).sum() == 1
    with pytest.raises(ValueError, match="more than one value"):
        split_names(pd.concat([series, series[:1]]))
    with pytest.raises(ValueError, match=r"column 'site'.*set_index"):
        split_names(LONG)


@pytest.mark.parametrize("space", [" ", "\u00a0", "\u202f"])
def test_semicolons_are_found_beside_spaced_thousands(tmp_path, space):
    rows = [
        f"{a};{b};1{space}00{k},5" for k, (a, b) in enumerate(["ax", "ay", "bx", "by"])
    ]
    (path := tmp_path / "t.csv").write_text("\n".join(["p;q;value", *rows]), "utf-8")
    assert tc.read_tensor(path).values.tolist() == [[1000.5, 1001.5], [1002.5, 1003.5]]


@pytest.fixture
def small_pieces(monkeypatch):
    monkeypatch.setattr("tensorclust_nb.io.text._PIECE", 20)
    monkeypatch.setattr("tensorclust_nb.io.text._ROWS", 3)


@pytest.mark.parametrize("name", SAVED_AS)
def test_a_table_is_the_same_in_pieces(read, small_pieces, name):
    assert_is_cube(read(SAVED_AS[name]))


@pytest.mark.parametrize("end", ["\n", "\r\n", "\r"])
def test_a_piece_may_end_inside_quotes(read, small_pieces, end):
    noted = LONG.assign(note="one\nper\nline\nof\nthis\nnote").to_csv(index=False)
    assert_is_cube(read(noted.replace("\n", end)))


@pytest.mark.parametrize(
    ("line", "message"),
    [
        ("s2,a,2,1.5,9", "Row 38 has 5 cells"),
        ('"s2,a,2,1.5', "quote opens in row 38"),
        ("s2,a,2,high", "Row 38, column 'level', holds 'high'"),
    ],
)
def test_rows_keep_their_numbers_in_pieces(
    read, small_pieces, monkeypatch, line, message
):
    monkeypatch.setattr("tensorclust_nb.io.text._HEAD", 200)
    with pytest.raises(ValueError, match=message):
        read(f"{TEXT}{line}\ns2,b,2,2.5\n")


@pytest.mark.parametrize("n", [127, 128, 129, 256])
def test_counts_of_names_at_the_edge_of_a_small_type(read, n):
    names = [f"n{k}" for k in range(n)]
    edges = pd.DataFrame({"a": names[::-1], "b": names, "weight": np.arange(n) + 0.5})
    X = read(edges, nodes=["a", "b"])
    assert np.array_equal(X, np.diag(edges.weight)[::-1])
    assert np.array_equal(read(edges, absent=0, modes=["a", "b"]), X)


@pytest.mark.parametrize("encoding", ["utf-16-le", "utf-16-be"])
def test_utf16_without_a_mark_is_named(read, encoding):
    with pytest.raises(ValueError, match=r"NUL.*UTF-16.*encoding="):
        read(TEXT.encode(encoding))
    assert_is_cube(read(TEXT.encode(encoding), encoding=encoding))


def test_stray_nuls_are_dropped(read):
    assert_is_cube(read(TEXT.replace("s2,b", "s2\0,b") + "\0" * 9))
