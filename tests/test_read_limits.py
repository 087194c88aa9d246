"""Censored values, against the same table with the rule applied in NumPy."""

import numpy as np
import pandas as pd
import pytest
import xarray as xr

import tensorclust_nb as tc
from tensorclust_nb.cli import main
from tensorclust_nb.io import text

pytestmark = pytest.mark.filterwarnings("error::tensorclust_nb.TensorClustWarning")
RNG = np.random.default_rng(0)
ITEMS = {"well": list("abcdefgh"), "month": [1, 2, 3], "metal": ["cd", "pb", "zn"]}
TRUE = xr.DataArray(RNG.lognormal(size=(8, 3, 3)).round(2) + 0.125, ITEMS, name="level")
# Most of the cadmium is censored, and none of the zinc.
LIMIT = xr.DataArray([2.5, 0.75, 0.05], {"metal": ITEMS["metal"]})
IS_LOW = TRUE < LIMIT
HALVED = TRUE.where(~IS_LOW, LIMIT / 2)


def long(spelling="<{}", mark="."):
    rows = xr.Dataset({"level": TRUE, "limit": LIMIT}).to_dataframe().reset_index()
    cells = [
        spelling.format(str(limit).replace(".", mark))
        if level < limit
        else str(level).replace(".", mark)
        for level, limit in zip(rows.level, rows.pop("limit"), strict=True)
    ]
    return rows.assign(level=cells)


def wide(rows):
    columns = rows.pivot(index=["well", "month"], columns="metal", values="level")
    return columns.reset_index()


def counted(message=None):
    message = message or f"{int(IS_LOW.sum())} below a limit, read as half"
    return pytest.warns(tc.TensorClustWarning, match=message)


@pytest.fixture
def read(tmp_path):
    def read(rows, sep=",", header=True, **options):
        rows.to_csv(tmp_path / "lab.csv", sep=sep, header=header, index=False)
        return tc.read_tensor(tmp_path / "lab.csv", **options)

    return read


@pytest.mark.parametrize("layout", [pd.DataFrame, wide])
@pytest.mark.parametrize(
    "spelling", ["<{}", "< {}", "≤{}", "<={}", "＜{}", "ND (<{})", "<LOD ({})", "ND<{}"]
)
@pytest.mark.parametrize(("sep", "mark"), [",.", ";,", "\t,"])
def test_a_stated_limit_is_halved(read, layout, spelling, sep, mark):
    with counted():
        X = read(layout(long(spelling, mark)), sep)
    np.testing.assert_allclose(X, HALVED)
    assert f"{int(IS_LOW.sum())} censored values" in X.reading
    assert list(X.attrs) == ["reading"]


@pytest.mark.parametrize("layout", [pd.DataFrame, wide])
@pytest.mark.parametrize("kind", ["xlsx", "parquet", "frame", "factor"])
def test_workbooks_and_frames_are_read_alike(tmp_path, layout, kind):
    source = rows = long()
    if kind in ("xlsx", "frame"):
        rows["level"] = [v if "<" in v else float(v) for v in rows.level]
    if kind == "factor":
        source = (
            rows.astype({"level": "category"}) if layout is not wide else wide(rows)
        )
    elif kind == "frame":
        source = layout(rows)
    else:
        source = tmp_path / f"lab.{kind}"
        save = "to_excel" if kind == "xlsx" else "to_parquet"
        getattr(layout(rows), save)(source, index=False)
    with counted():
        np.testing.assert_allclose(tc.read_tensor(source), HALVED)


@pytest.mark.parametrize(
    ("cell", "number"),
    [(">1000", 1000), ("≥ 1,000.5", 1000.5), ("<-2", -2), ("<0", 0), ("<1e-3", 5e-4)],
)
@pytest.mark.parametrize("row", [0, 71])
@pytest.mark.parametrize("header", [True, False])
def test_one_censored_value_anywhere(read, monkeypatch, cell, number, row, header):
    monkeypatch.setattr(text, "_HEAD", 200)
    rows, expected = TRUE.to_series().astype(object).reset_index(), TRUE.values.copy()
    rows.loc[row, "level"], expected.flat[row] = cell, number
    with counted("1 censored"):
        np.testing.assert_allclose(read(rows, header=header), expected)


def test_an_analyte_that_is_never_detected_stays_a_value(read):
    rows = wide(long()).assign(cd=RNG.choice(["<1", "<2"], 24))
    with counted("censored"):
        X = read(rows)
    assert X.shape == TRUE.shape
    assert X[..., 0].values.ravel().tolist() == [int(v[1]) / 2 for v in rows.cd]


def test_a_mostly_censored_column_is_no_mode_of_a_sparse_table(read):
    rows = long().sample(14, random_state=1)
    rows.loc[rows.index[:10], "level"] = "<0.5"
    with counted("censored"):
        X = read(rows.assign(month=rows.month.map("m{}".format)))
    assert X.dims == TRUE.dims
    assert (X == 0.25).sum() == 10


@pytest.mark.parametrize(
    "names",
    [
        ["<65", "65-74", "≥75"],
        ["<1", "1", ">1"],
        ["<2", "<63", "<200"],
        ["<65", ">=65", "ND"],
        ["MN", "ND", "SD"],
        ["ND1", "ND2", "ND4"],
    ],
)
def test_names_stay_names(read, names):
    named = TRUE.assign_coords(month=names)
    rows = named.to_series().reset_index()
    across = named.to_series().unstack("month").reset_index()
    for table, mode in [(rows, "month"), (wide(rows), "month"), (across, "variable")]:
        X = read(table).sel({mode: names}).transpose("well", mode, ...)
        np.testing.assert_allclose(X, TRUE)


@pytest.mark.parametrize(
    "ages", [["<65", "≥65"], ["<65", "65+"], ["0", "1", "2-5", ">5"]]
)
def test_age_groups_stay_a_covariate(read, ages):
    about = pd.DataFrame({"well": ITEMS["well"], "age": np.resize(ages, 8)})
    rows = TRUE.to_series().reset_index()
    for X in (read(rows.merge(about)), read(rows, metadata=about)):
        assert list(X.age) == list(about.age)
        np.testing.assert_allclose(X, TRUE)


def test_a_measured_covariate_follows_the_rule(read, tmp_path):
    crp = ["<0,5", "1,5", "2", "7,25", ">90", "3", "NA", "<0,5"]
    about = pd.DataFrame({"well": ITEMS["well"], "crp": crp})
    about.to_csv(path := tmp_path / "about.csv", index=False)
    with counted("3 censored values in \\['crp'\\]: 2 below .* 1 above"):
        X = read(TRUE.to_series().reset_index(), metadata=path)
    np.testing.assert_array_equal(X.crp, [0.25, 1.5, 2, 7.25, 90, 3, np.nan, 0.25])


@pytest.mark.parametrize("layout", [pd.DataFrame, wide])
@pytest.mark.parametrize("word", ["ND", "n.d.", "BDL", "< LOD", "BLQ", "not detected"])
def test_a_word_needs_its_limit(read, layout, word):
    rows, is_ambiguous = layout(long(word)), word in ("ND", "n.d.")
    fault = "not detected or not done" if is_ambiguous else "limit is not stated"
    with pytest.raises(ValueError, match=rf'Row \d+.*{fault}.*limits={{"{word}": '):
        read(rows)
    with counted():
        X = read(rows, limits={word.upper(): LIMIT.to_series().to_dict()})
    np.testing.assert_allclose(X, HALVED)
    np.testing.assert_allclose(
        read(rows, limits={word: "missing"}), TRUE.where(~IS_LOW)
    )


def test_limits_come_from_a_number_a_column_or_the_data(read):
    rows, lowest = long("ND"), TRUE.where(~IS_LOW).min(["well", "month"])
    stated = rows.assign(lod=LIMIT.sel(metal=rows.metal.to_numpy()) * (1 + rows.month))
    for table, limit, limits in [
        (rows, 3, 3),
        (stated, "lod", LIMIT * (1 + TRUE.month)),
        (rows, "lowest per metal", lowest),
        (wide(rows), "lowest per variable", lowest),
    ]:
        with counted():
            X = read(table, limits={"ND": limit})
        np.testing.assert_allclose(X, TRUE.where(~IS_LOW, limits / 2))


def test_each_word_has_its_own_meaning(read):
    rows = TRUE.to_series().astype(object).reset_index()
    rows.loc[:3, "level"] = ["<LOQ", ">ULOQ", "trace", "QNS"]
    limits = {"<LOQ": 3, ">ULOQ": 50, "trace": 0.2, "QNS": "missing", "ND": 1}
    with counted("3 censored .* 2 below .* 1 above"):
        X = read(rows, limits=limits)
    np.testing.assert_array_equal(X.values.flat[:4], [1.5, 50, 0.1, np.nan])


def test_a_column_that_is_mostly_a_given_word_holds_values(read):
    with counted():
        X = read(wide(long("trace")), limits={"trace": LIMIT.to_series().to_dict()})
    np.testing.assert_allclose(X, HALVED)


def test_no_limit_is_taken_from_an_analyte_that_was_never_measured(read):
    with counted("censored"), counted("24 such cells are missing"):
        rows = wide(long("BDL")).assign(cd="BDL")
        X = read(rows, limits={"BDL": "lowest per variable"})
    assert X.isnull().sum(["well", "month"]).values.tolist() == [24, 0, 0]


@pytest.mark.parametrize(
    ("limits", "message"),
    [
        (0.5, "Give each word its limit"),
        ({"ND": np.nan}, "needs a finite number"),
        ({"ND": {"cd": "low"}}, "needs a finite number"),
        ({"-999": 1}, "is a number or a gap"),
        ({"ND": "lod"}, "'lod' is not a number, a column"),
        ({"ND": "lowest per site"}, "'well', 'month', 'metal'"),
        ({"ND": {"cd": 1}}, r"Row \d+.*gives no limit"),
    ],
)
def test_unusable_limits_are_refused(read, limits, message):
    with pytest.raises(ValueError, match=message):
        read(long("ND"), limits=limits)


def test_a_limit_may_have_another_mark_than_the_numbers(read):
    rows = long()
    rows["level"] = [v if "<" in v else v.replace(".", ",") for v in rows.level]
    for table in (rows, wide(rows)):
        with counted():
            np.testing.assert_allclose(read(table, ";"), HALVED)


def test_an_ambiguous_mark_in_a_limit_is_asked_about(read):
    rows = long().assign(level=[">1,000", *range(71)])
    with pytest.raises(ValueError, match="decimal="):
        read(rows)


def test_the_files_of_a_folder_are_counted_together(tmp_path):
    for well, rows in wide(long()).groupby("well"):
        rows.drop(columns="well").to_csv(tmp_path / f"{well}.csv", index=False)
    with counted() as caught:
        np.testing.assert_allclose(tc.read_tensor(tmp_path), HALVED)
    assert len(caught) == 1


def test_the_command_takes_limits(tmp_path, monkeypatch, capsys):
    fitted = []
    monkeypatch.setattr(
        "tensorclust_nb.cli.commands._write", lambda _, X, *__: fitted.append(X)
    )
    wide(long("<LOD")).to_csv(tmp_path / "lab.csv", index=False)
    fit = ["fit", str(tmp_path / "lab.csv"), "-o", str(tmp_path), "--method", "msc"]
    assert main(fit) == 1
    assert '--limits "<LOD=lowest per variable"' in capsys.readouterr().err
    assert main([*fit, "--limits", "<LOD=cd:2.5,pb:0.75,ND=missing"]) == 0
    assert f"{int(IS_LOW.sum())} censored values" in capsys.readouterr().err
    np.testing.assert_allclose(fitted[0], HALVED)
