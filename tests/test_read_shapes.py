"""Visits, event logs, folders and lists, against what pandas makes of them."""

import numpy as np
import pandas as pd
import pytest
import xarray as xr
from helpers import planted, real_file, same_partitions

import tensorclust_nb as tc
from tensorclust_nb.io import text
from tensorclust_nb.tensor.input.labelled import split_names

pytestmark = pytest.mark.filterwarnings("error::tensorclust_nb.TensorClustWarning")
RNG = np.random.default_rng(0)
IDS = np.repeat(np.arange(1, 13), 6)
VISITS = pd.DataFrame(
    {
        "id": IDS,
        "died": IDS % 2,
        "sex": np.where(IDS < 5, "f", "m"),
        "day": RNG.choice(np.arange(-20, 1000), 72, replace=False),
        "bili": RNG.random(72).round(3),
        "pulse": RNG.integers(50, 120, 72),
    }
)
LOG = pd.DataFrame(
    {
        "time": pd.Timestamp("2024-01-30")
        + pd.to_timedelta(RNG.integers(0, 3e5, 400), "s"),
        "from": RNG.choice(list("abcd"), 400),
        "to": RNG.choice(list("bcde"), 400),
    }
)


@pytest.fixture
def read(tmp_path):
    def read(content, name="table.csv", **options):
        if isinstance(content, pd.DataFrame):
            content = content.to_csv(index=False)
        (tmp_path / name).write_text(content, "utf-8")
        return tc.read_tensor(tmp_path / name, **options)

    return read


def warns(message):
    return pytest.warns(tc.TensorClustWarning, match=message)


@pytest.mark.parametrize("aggregate", [None, "max"])
@pytest.mark.parametrize(
    "named", [{}, {"modes": ["id", "day"]}, {"values": ["bili", "pulse"]}]
)
def test_visits_are_binned(read, aggregate, named):
    X = read(
        VISITS,
        bins={"day": 365},
        covariates=["died", "sex"],
        aggregate=aggregate,
        **named,
    )
    groups = VISITS.assign(day=VISITS.day // 365 * 365).groupby(["id", "day"])
    expected = (
        groups[["bili", "pulse"]].agg(aggregate or "mean").to_xarray().to_dataarray()
    )
    xr.testing.assert_allclose(X.reset_coords(drop=True), expected.transpose(*X.dims))
    assert X.died.to_series().to_dict() == {k: k % 2 for k in range(1, 13)}
    assert list(X.sex) == ["f"] * 4 + ["m"] * 8


def test_the_warnings_name_the_options(read):
    with warns(r"\['died'\] are constant for each id.*covariates="):
        assert read(VISITS, bins={"day": 365}).sizes["variable"] == 3
    with warns("'day' has 72 different values.*bins="):
        read(VISITS, modes=["id", "day"], values="bili")


def test_a_log_by_the_second_is_told_of_bins(read):
    with warns("empty, and 'time' has .*bins="):
        read(LOG, nodes=("from", "to"))


@pytest.mark.parametrize(
    "log", [LOG.reset_index(), LOG.assign(key=[f"m{k}" for k in LOG.index])]
)
def test_a_serial_number_is_no_mode(read, log):
    options = {"bins": {"time": "1D"}, "nodes": ("from", "to")}
    xr.testing.assert_equal(read(log, **options), read(LOG, **options))


def test_a_mode_that_the_rows_do_not_need_is_pointed_out(read):
    visits = VISITS.drop(columns=["died", "sex"])
    with warns("'note' was read as a mode.*modes="):
        X = read(visits.assign(note=["ok", "late"] * 36), bins={"day": 365})
    assert list(X["variable"]) == ["bili", "pulse"]


@pytest.mark.parametrize(
    ("word", "code"), [("week", "1W"), ("2 months", "2M"), ("1y", "Y"), ("1d", "24h")]
)
def test_widths_in_words(read, word, code):
    xr.testing.assert_equal(*(read(LOG, bins={"time": w}) for w in (word, code)))


def test_a_last_cell_with_a_number_keeps_the_commas(read):
    X = read("who,room\n" + "ann,Room 1\nbo,Room 2\nann,Room 2\n" * 9)
    assert X.values.tolist() == [[9, 9], [0, 9]]


def test_codes_that_describe_items_keep_their_zeros(read):
    coded = VISITS.assign(ward=VISITS.died.map({0: "007", 1: "010"}))
    X = read(coded, bins={"day": 365}, covariates=["ward", "died"])
    assert list(X.ward[:2]) == ["010", "007"]


def test_metadata_may_number_its_items_in_any_column(read):
    rows = pd.DataFrame({"id": range(900, 930), "a": RNG.random(30), "b": 0.5})
    about = pd.DataFrame({"arm": ["x", "y", None] * 10, "subject": rows.id})[::-1]
    X = read(rows, modes="id", metadata=about)
    assert list(X.arm[:2]) == ["x", "y"]


def test_edges_and_fractional_widths(read):
    rows = pd.DataFrame(
        {"a": ["x", "y"] * 3, "t": [0.1, 0.2, 0.3, 0.7, 1, 1.2], "value": range(6)}
    )
    assert list(read(rows, bins={"t": 0.1}).t) == [0.1, 0.2, 0.3, 0.7, 1, 1.2]
    with warns("2 rows are left out"):
        X = read(rows, bins={"t": [0.2, 0.7, 1]})
    assert (list(X.t), X.values.tolist()) == ([0.2, 0.7], [[2, 4], [1, 3]])


@pytest.mark.parametrize(
    "form", ["%Y-%m-%d %H:%M:%S", "%Y-%m-%dT%H:%M:%S.250Z", "%d/%m/%Y %H:%M"]
)
@pytest.mark.parametrize("width", ["1h", "D", "1M", pd.Timedelta("6h")])
def test_events_are_counted_by_time(read, form, width):
    X = read(LOG.assign(time=LOG.time.dt.strftime(form)), bins={"time": width})
    times = LOG.time.dt
    starts = times.to_period("M").dt.start_time if width == "1M" else times.floor(width)
    starts = starts.dt.as_unit("s")
    expected = LOG.assign(time=starts).value_counts().to_xarray().fillna(0)
    xr.testing.assert_equal(X, expected.sortby(list(LOG)))


def test_times_with_a_zone_are_utc(read):
    times = ["2024-03-01T23:30:00Z", "2024-03-02T01:00:00+02:00"]
    X = read(pd.DataFrame({"a": list("xxyy"), "t": times * 2, "value": [1, 2, 3, 4]}))
    assert np.array_equal(X.t, pd.to_datetime(["2024-03-01 23:00", "2024-03-01 23:30"]))
    assert X.values.tolist() == [[2, 1], [4, 3]]


@pytest.mark.parametrize("sparse", [None, True])
def test_an_edge_list_has_one_list_of_nodes(read, sparse):
    expected = np.zeros((4, 5, 5))
    day = (LOG.time - pd.Timestamp("2024-01-30")).dt.days
    np.add.at(expected, (day, *(LOG[k].map("abcde".index) for k in ("from", "to"))), 1)
    teams = {
        f"team_{k}": LOG[k].map(dict(zip("abcde", "ppqqr", strict=True)))
        for k in ("from", "to")
    }
    options = {"bins": {"time": "1D"}, "nodes": ("from", "to"), "sparse": sparse}
    X = read(LOG.assign(**teams), **options)
    assert np.array_equal(X.as_numpy(), expected)
    assert list(X["from"]) == list(X.to) == list("abcde")
    assert list(X.team_from) == list(X.team_to) == list("ppqqr")
    mirrored = expected + expected.mT * (1 - np.eye(5))
    assert np.array_equal(read(LOG, undirected=True, **options).as_numpy(), mirrored)


def test_weighted_edges_may_be_listed_both_ways(read):
    edges, options = (
        "a,b,weight\n1,2,5\n2,1,5\n2,3,1\n",
        {"nodes": (0, 1), "undirected": True},
    )
    assert read(edges, **options).values.tolist() == [[0, 5, 0], [5, 0, 1], [0, 1, 0]]
    with pytest.raises(ValueError, match=r"Rows 4 and 5 .*aggregate="):
        read(edges + "3,2,4\n", **options)
    assert read(edges + "3,2,4\n", aggregate="sum", **options)[1, 2] == 5


@pytest.mark.filterwarnings("ignore::tensorclust_nb.TensorClustWarning")
def test_a_fit_ties_the_nodes_unless_told_otherwise(tmp_path):
    cells, labels = planted((12, 12, 4), (2, 3, 2))
    X = xr.DataArray(cells, dims=["a", "b", "day"], attrs={"nodes": ("a", "b")})
    tied = tc.cluster(X, modes="a", rank=3, n_clusters=3)
    assert np.array_equal(*tied.mode_labels_[:2])
    tied.save(tmp_path / "model")
    assert np.array_equal(tc.load(tmp_path / "model").mode_labels_[1], tied.labels_)
    for off in (False, ()):
        assert tc.cluster(X, modes="a", rank=3, n_clusters=2, symmetric=off).modes_ == [
            0
        ]
    apart = tc.cluster(X, modes=["a", "b"], rank=4, n_clusters=[2, 3])
    assert same_partitions(apart.mode_labels_[:2], labels[:2])
    assert tc.cluster(X, modes="day", rank=3, n_clusters=2).modes_ == [2]


@pytest.mark.parametrize(
    ("table", "options", "message"),
    [
        (VISITS, {"bins": 7}, "bins must be a dict"),
        (VISITS, {"bins": {"week": 7}}, "'week' must name one column"),
        (VISITS, {"bins": {"day": 0}}, "a number above 0"),
        (VISITS, {"bins": {"day": "1h"}}, "3600 for an hour"),
        (VISITS, {"bins": {"day": [5, 1]}}, "and rise"),
        (VISITS, {"bins": {"day": [2000, 3000]}}, "no entry of 'day'"),
        (VISITS, {"bins": {"sex": 1, "day": 9}}, "Row 2, column 'sex', holds 'f'"),
        (
            VISITS,
            {"bins": {"day": 365}, "covariates": "pulse"},
            "'pulse' must have one",
        ),
        (
            VISITS,
            {"modes": ["id", "day"], "covariates": "id"},
            "cannot be in the tensor",
        ),
        (LOG, {"bins": {"time": 3600}}, "needs a unit"),
        (LOG, {"bins": {"time": "1m"}}, "for minutes or .M. for months"),
        (LOG.assign(time="01/02/2024"), {"bins": {"time": "1D"}}, "day or the month"),
        (LOG, {"nodes": "from"}, "two columns"),
        (LOG, {"undirected": True}, "needs nodes="),
        (LOG, {"encoding": "klingon"}, "unknown encoding"),
    ],
    ids=range(15),
)
def test_bad_options_are_refused(read, table, options, message):
    with pytest.raises(ValueError, match=message):
        read(table, **options)


def test_a_covariate_may_be_written_once(read):
    once = VISITS.assign(
        sex=VISITS.sex.where(~VISITS.id.duplicated() & (VISITS.id > 1))
    )
    X = read(once, bins={"day": 365}, covariates=["sex", "died"])
    assert pd.isna(X.sex.values[0])
    assert list(X.sex[1:]) == ["f"] * 3 + ["m"] * 8


@pytest.mark.parametrize(
    ("entries", "message"),
    [
        (["61", ">89", "47"], "column 'about', holds '>89', so that covariate"),
        (["Male", "male", "female"], "nearly the same, such as 'Male' and 'male'"),
    ],
)
def test_a_slip_in_a_covariate_is_pointed_out(read, entries, message):
    about = pd.DataFrame({"id": [*"abc"], "about": entries})
    rows = pd.DataFrame({"id": [*"abc"] * 2, "t": [*"xxxyyy"], "value": RNG.random(6)})
    with warns(message):
        assert list(read(rows, metadata=about).about) == entries
    with warns(message):
        assert list(read(rows.merge(about), covariates="about").about) == entries


def test_a_covariate_follows_its_tables_decimal_mark(read, tmp_path):
    def table(value, heavy="1,250"):
        doses = {"a": heavy, "b": "2"}
        cells = enumerate((k, t) for k in doses for t in "xyz")
        rows = (f"{k};{t};{doses[k]};{n}{value}" for n, (k, t) in cells)
        return "\n".join(["id;t;dose;value", *rows])

    for content, options, dose in [
        (table(",5"), {}, 1.25),
        (table(".5"), {}, 1250),
        (table(",5", "1.250"), {}, 1250),
        (table("7"), {"decimal": ","}, 1.25),
    ]:
        assert list(read(content, covariates="dose", **options).dose) == [dose, 2]
    (about := tmp_path / "about.csv").write_text("id;mass;height\na;1,250;1,5\nb;2;2")
    assert list(read(table(",5"), covariates="dose", metadata=about).mass) == [1.25, 2]
    about.write_text("id;mass\na;1.250\nb;2")
    with warns("holds '1.250', which is read with a point for decimals"):
        assert read(table(",5"), covariates="dose", metadata=about).mass[0] == 1.25


def test_metadata_is_joined_by_name(read, tmp_path):
    about = pd.DataFrame(
        {"patient": range(13, 1, -1), "age": np.arange(13, 1, -1) + 0.5}
    )
    about.to_csv(path := tmp_path / "about.csv", index=False, sep=";", decimal=",")
    for metadata in (path, about.set_index("patient")):
        with (
            warns(r"no row for id \['1'\]"),
            warns(r"lists \[.?13.?\], not found in id"),
        ):
            X = read(VISITS, bins={"day": 365}, values="bili", metadata=metadata)
        np.testing.assert_array_equal(X.age, [np.nan, *np.arange(2.5, 13)])
        assert X.age.dims == ("id",)
    with pytest.raises(ValueError, match="No column of metadata="):
        read(VISITS, bins={"day": 365}, values="bili", metadata=about + 100)


def test_files_are_matched_by_rows_and_columns(tmp_path):
    (tmp_path / "s10.csv").write_text("s10,b,a\nx,2.5,1.5\ny,4.5,3.5\n")
    (tmp_path / "s2.csv").write_text("s2,a,b\ny,7.5,8.5\nx,5.5,6.5\nz,0.5,0.5\n")
    (about := tmp_path / "about.csv").write_text(
        "sample,site\ns2.csv,up\ns10.csv,down\n"
    )
    (tmp_path / "notes.md").write_text("Measured in May")
    with warns(r"lack the items \['z'\]"):
        X = tc.read_tensor(tmp_path, metadata=about)
    assert (list(X.file), list(X.site)) == (["s2", "s10"], ["up", "down"])
    np.testing.assert_array_equal(X[1], [[1.5, 2.5], [3.5, 4.5], [np.nan, np.nan]])
    assert X[0].values.tolist() == [[5.5, 6.5], [7.5, 8.5], [0.5, 0.5]]
    about.write_text("nothing")
    with pytest.raises(ValueError, match=r"Cannot read about\.csv"):
        tc.read_tensor(tmp_path)


@pytest.mark.parametrize("sparse", [None, True])
def test_a_folder_of_edge_lists(tmp_path, sparse):
    (tmp_path / "mon.csv").write_text("from,to\nb,c\nb,c\nc,b\n")
    (tmp_path / "tue.csv").write_text("from,to\na,b\na,b\n")
    X = tc.read_tensor(tmp_path, nodes=("from", "to"), sparse=sparse).as_numpy()
    assert list(X["from"]) == list(X.to)
    counts = X.to_series()
    assert counts[counts != 0].to_dict() == {
        ("mon", "b", "c"): 2,
        ("mon", "c", "b"): 1,
        ("tue", "a", "b"): 2,
    }
    assert X.attrs["nodes"] == ("from", "to")


def test_lists_are_matched_or_padded():
    X = xr.DataArray(np.arange(6.0).reshape(2, 3), {"t": [1, 2], "gene": list("abc")})
    cube, modes, items = split_names([X, X.T[::-1], X[1:]])
    np.testing.assert_array_equal(cube, [X, X, X.where(X.t == 2)])
    assert (modes, list(items[2])) == (["mode_0", "t", "gene"], list("abc"))
    cube = split_names([np.ones((1, 2)), np.ma.masked_equal([[2, 0], [3, 4]], 0)])[0]
    np.testing.assert_array_equal(cube, [[[1, 1], [np.nan] * 2], [[2, np.nan], [3, 4]]])
    with warns("matched by position"):
        assert np.array_equal(split_names([X, X.assign_coords(t=[7, 8])])[0], [X, X])
    with pytest.raises(ValueError, match=r"X\[1\] has 1 modes"):
        split_names([np.ones((2, 2)), np.ones(2)])


CUBE = xr.DataArray(
    RNG.integers(1, 900, (40, 3, 2)).astype(float),
    {"id": [f"{k}" for k in range(101, 141)], "gene": list("abc"), "day": [1, 7]},
    name="value",
)
LINES = CUBE.astype(int).to_series().to_csv(sep=";").splitlines()
LATE = {
    "a long name": (
        lambda line: line.replace("140", "140" + "x" * 30),
        "140" + "x" * 30,
        None,
    ),
    "a leading zero": (lambda line: line.replace("140", "0140"), "0140", None),
    "a comment": (lambda line: f"# a;b\n\n{line}", "140", None),
    "the header again": (lambda line: f"{LINES[0]}\n{line}", "140", None),
    "empty cells": (lambda line: line + ";;;;", "140", None),
    "a gap": (lambda line: line.rpartition(";")[0] + ";n/a", "140", np.nan),
    "a decimal comma": (lambda line: line.rpartition(";")[0] + ";2,5", "140", 2.5),
}


@pytest.mark.parametrize("change", LATE)
def test_what_the_first_lines_do_not_show(read, monkeypatch, change):
    monkeypatch.setattr(text, "_HEAD", 200)
    edit, name, value = LATE[change]
    X = read("\n".join([*LINES[:-6], *map(edit, LINES[-6:]), "", "Source: our lab"]))
    assert X.shape == CUBE.shape
    X["id"] = X.id.astype(str)
    np.testing.assert_array_equal(X.sel(id=name), CUBE[-1] if value is None else value)
    assert np.array_equal(X.sel(id=CUBE.id.values[:-1]), CUBE[:-1])


@pytest.mark.parametrize(
    ("line", "message"),
    [
        ("141;a;1;1.000", "Row 242, .*decimal="),
        ("141;a;1;~5", "Row 242, .*'~5'"),
        ("141;a;b;1;5", "Row 242 has 5 cells"),
        ('141;"a;1;5\n141;b;1;5', "quote opens in row 242"),
        ('141;"a;1;5\n141;b";1;5', "quote opens in row 242"),
    ],
)
def test_a_late_fault_is_found(read, monkeypatch, line, message):
    monkeypatch.setattr(text, "_HEAD", 200)
    with pytest.raises(ValueError, match=message):
        read("\n".join([*LINES, line]))


def test_numbered_names_keep_their_spelling(read):
    X = read("item,a,b\n1.1,0.5,1.5\n1.10,2.5,3.5\n1.2,4.5,5.5\n", modes="item")
    assert X.coords["item"].to_series().tolist() == ["1.1", "1.2", "1.10"]


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-8", "mac_roman", "utf-16-le"])
def test_a_given_encoding_is_used(tmp_path, encoding):
    (path := tmp_path / "t.csv").write_bytes(
        "é,a,b\nZürich,0.5,1.5\nBern,2.5,3.5".encode(encoding)
    )
    assert list(tc.read_tensor(path, encoding=encoding)["é"]) == ["Bern", "Zürich"]


def test_real_studies():
    X = tc.read_tensor(real_file("gapminder.csv"))
    assert (X.shape, X.continent.sel(country="Peru")) == ((142, 12, 3), "Americas")
    about = ["futime", "status", "trt", "age", "sex"]
    X = tc.read_tensor(real_file("pbcseq.csv"), bins={"day": 365}, covariates=about)
    assert (X.shape, (X.status == 2).sum()) == ((312, 15, 12), 140)
    assert X.sel(id=1, day=0, variable="bili") == pytest.approx((14.5 + 21.3) / 2)
    path = real_file("primaryschool.csv.gz")
    X = tc.read_tensor(path, bins={0: 3600}, nodes=(1, 2), undirected=True)
    assert (X.shape, X.sum()) == ((20, 242, 242), 2 * 125_773)
    assert X.column_3.to_series().value_counts()["Teachers"] == 10
    assert tc.read_tensor(real_file("eem_folder")).shape == (5, 104, 46)


SAMPLES = pd.MultiIndex.from_product(
    [list("abcde"), range(4), ["x", "y"]], names=["who", "day", "gene"]
).to_frame(index=False)
SAMPLES["level"] = np.arange(40) + 0.5


@pytest.mark.parametrize("day", ["day", "study_day"])
def test_metadata_describes_each_mode_that_it_lists(read, day):
    about = SAMPLES[["who", "day"]].drop_duplicates().sample(frac=1, random_state=0)
    about = about.assign(
        serial=range(20),
        score=np.resize([0, 1, 2, 3, 3], 20),
        diet=about.who.isin(["a", "b"]),
        drug=np.where(about.day < 2, "before", "after"),
    )[["who", "serial", "score", "day", "diet", "drug"]]
    with warns(r"\['serial', 'score'\] of metadata= are not used"):
        X = read(SAMPLES, metadata=about.rename(columns={"day": day}))
    assert X.diet.to_series().to_dict() == {k: k in "ab" for k in "abcde"}
    assert X.drug.dims == ("day",)
    assert list(X.drug) == ["before", "before", "after", "after"]


def test_small_numbers_that_match_by_chance_are_no_key(read):
    about = pd.DataFrame({"who": np.repeat(list("abcde"), 4), "serial": range(20)})
    about["score"] = np.resize([0, 1, 2, 3, 3], 20)
    with warns("are not used"):
        X = read(SAMPLES, metadata=about.assign(is_high=about.score > 1))
    assert set(X.coords) == set(X.dims)


def test_farmm_has_its_antibiotics_by_day():
    about = real_file("farmm_df_samples.RData")
    with warns("are not used"):
        X = tc.read_tensor(real_file("farmm_X_array.RData"), metadata=about)
    assert X.current_antibiotics.dims == (X.dims[2],)
    phases = [phase.split()[0] for phase in X.current_antibiotics.values]
    assert phases == ["Pre"] * 6 + ["Antibiotics"] * 3 + ["Post"] * 7
    assert X.study_group.dims == (X.dims[1],)


def test_columns_can_be_named(read, tmp_path):
    names, expected = list(SAMPLES), read(SAMPLES)
    bare = SAMPLES.to_csv(index=False, header=False)
    xr.testing.assert_equal(read(bare, names=names, values="level"), expected)
    other = SAMPLES.rename(columns=str.upper)
    xr.testing.assert_equal(read(other, names=names, header=1), expected)
    gapped = SAMPLES.assign(note="")[["who", "note", *names[1:]]]
    gapped.to_excel(tmp_path / "bare.xlsx", index=False, header=False)
    for given in (names, list(gapped)):
        X = tc.read_tensor(tmp_path / "bare.xlsx", names=given)
        xr.testing.assert_equal(X, expected)
    for content, options, message in [
        (other, {"names": names}, "Row 1 looks like a header.*header=1"),
        (bare, {"names": names[1:]}, "4 columns, but names= has 3"),
        (bare, {"names": ["a", "a", "b", "c"]}, "different names"),
        (bare, {"names": "abcd"}, "different names"),
        (bare, {"modes": names[:3]}, "pass names="),
    ]:
        with pytest.raises(ValueError, match=message):
            read(content, **options)
