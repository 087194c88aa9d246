import re
import shlex
import subprocess
import sys
from html.parser import HTMLParser
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
import xarray as xr
from helpers import planted, real_file, same_partitions

import tensorclust_nb as tc
from tensorclust_nb.cli import main

CELLS, LABELS = planted()
NAMES = ["<script>alert(1)</script>", "=1+1", "$\\bad{$", "-2.5", "Łódź", *"abcdefg"]
OUTPUTS = ["clusters.csv", "model.tclust", "report.html"]
QUICK = ["--method", "block-pursuit"]


@pytest.fixture(autouse=True)
def table(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    X = xr.DataArray(CELLS, {"<i>site": NAMES}, ["<i>site", "gene", "day"], "level")
    X.to_series().to_csv("in.csv")


@pytest.fixture
def no_pictures(monkeypatch):
    monkeypatch.setattr("tensorclust_nb.report.page.Figure.savefig", lambda *_, **__: 0)


def tags(html):
    found, parser = [], HTMLParser()
    parser.handle_starttag = lambda tag, attributes: found.append(
        (tag, dict(attributes))
    )
    parser.feed(html)
    return found


def test_fit_goes_from_a_file_to_three_results(tmp_path, capsys):
    assert main(["fit", "in.csv", "--out", "a/b", "--n-clusters", "3,2,2"]) == 0
    said = capsys.readouterr().out
    assert "as <i>site (12) × gene (10) × day (8)" in said
    assert "a long table with values in 'level'" in said
    assert re.search(r"rank \d", said)
    assert sorted(p.name for p in (tmp_path / "a/b").iterdir()) == OUTPUTS

    rows = pd.read_csv("a/b/clusters.csv", dtype={"name": str})
    assert list(rows)[:4] == ["mode", "index", "name", "cluster"]
    sites = rows[:12].set_index("name").loc[[NAMES[0], "'=1+1", *NAMES[2:]]]
    assert same_partitions([sites.cluster, rows[12:22].cluster], LABELS[:2])
    assert np.array_equal(tc.load("a/b/model.tclust").labels_, rows.cluster[:12])

    html = (tmp_path / "a/b/report.html").read_text("utf-8")
    assert "&lt;script&gt;" in html
    assert "Łódź" in html
    for tag, attributes in tags(html):
        assert tag not in ("script", "i", "link")
        assert attributes.get("src", "data:").startswith("data:")
        assert attributes.get("href", "#").startswith("#")


def test_predict_labels_a_new_file(capsys):
    X = tc.read_tensor("in.csv")
    (model := tc.cluster(X, rank=3, n_clusters=[3, 2, 2])).save("model")
    X.T.isel(gene=[7, 0, 4]).to_series().to_csv("new.csv", sep=";", decimal=",")
    assert (
        main(["predict", "model", "new.csv", "--mode", "gene", "--decimal", ","]) == 0
    )
    lines = [
        f"gene,{k},{g},{model.mode_labels_[1][g]}" for k, g in enumerate([0, 4, 7])
    ]
    assert capsys.readouterr().out.splitlines() == ["mode,index,name,cluster", *lines]
    tc.MSC(alpha=None).fit(X).save("model")
    assert main(["predict", "model", "new.csv"]) == 1
    assert "MSC cannot label new items" in capsys.readouterr().err


def test_the_advice_on_no_split_names_flags_that_work(capsys, no_pictures):
    noise = np.random.default_rng(0).lognormal(size=(30, 5, 4))
    xr.DataArray(noise, dims=["site", "gene", "day"], name="level").to_netcdf("in.nc")
    command = ["fit", "in.nc", "--representation", "log,scaled", "--alpha", "0.001"]
    assert main(command) == 0
    model = tc.load("results/model.tclust")
    assert (model.alpha, model.representation) == (0.001, ["log", "scaled"])
    assert set(model.representations_[0]) <= {"log", "scaled"}
    advice = "clusters: fit again with (--n-clusters (.*)) and (--modes 'site')."
    count_flag, count, mode_flag = re.search(advice, capsys.readouterr().out).groups()
    assert (
        main([*command, "--overwrite", *shlex.split(f"{count_flag} {mode_flag}")]) == 0
    )
    assert f"does not support the given count of {count}" in capsys.readouterr().out


def test_predict_adjusts_new_items_of_one_batch(capsys):
    batch = np.array(["a", "b"])[np.arange(12) // 6]
    X = tc.read_tensor("in.csv").rename({"<i>site": "site"})
    X = X.assign_coords(site=[*"ABCDEFGHIJKL"], batch=("site", batch))
    X = X + 50 * (X.batch == "b") * np.sin(X.gene)
    (model := tc.cluster(X, modes="site", n_clusters=3, adjust="batch")).save("model")
    X[6:].to_dataframe("level").to_csv("new.csv")
    assert main(["predict", "model", "new.csv"]) == 0
    found = [int(line[-1]) for line in capsys.readouterr().out.splitlines()[1:]]
    assert found == model.labels_[6:].tolist()


def test_earlier_results_are_kept_unless_asked(tmp_path, capsys, no_pictures):
    (tmp_path / "results").mkdir()
    (earlier := tmp_path / "results/report.html").write_text("earlier")
    assert main(["fit", "in.csv", *QUICK]) == 1
    assert "--overwrite" in capsys.readouterr().err
    assert earlier.read_text() == "earlier"
    assert main(["fit", "in.csv", *QUICK, "--overwrite"]) == 0
    assert earlier.read_text("utf-8").startswith("<!doctype html>")


@pytest.mark.parametrize(("fault", "status"), [(KeyboardInterrupt, 130), (OSError, 1)])
def test_a_failure_leaves_nothing(tmp_path, monkeypatch, no_pictures, fault, status):
    def fail(*_):
        raise fault

    monkeypatch.setattr(tc.BlockPursuit, "save", fail)
    assert main(["fit", "in.csv", *QUICK]) == status
    assert [path.name for path in tmp_path.iterdir()] == ["in.csv"]


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ("absent.csv", "no file absent.csv"),
        ("in.csv --method best", "method must be one of"),
        ("in.csv --method msc --rank 3", "msc has no rank"),
        ("in.csv --rank 0", "rank must be"),
        ("in.csv --modes colour", "'colour' is not a mode"),
        ("in.csv --set polish", "NAME=VALUE"),
        ("in.csv --columns gene,day --values level", "--aggregate"),
        ("in.csv --out in.csv/x", "not a writable folder"),
        ("in.csv --ranks 3", "No such option"),
    ],
)
def test_an_error_is_one_line(capsys, arguments, message):
    assert main(["fit", *arguments.split()]) in (1, 2)
    (line,) = capsys.readouterr().err.splitlines()
    assert line.startswith("error: ")
    assert message in line


def test_a_scheduler_does_the_work(no_pictures):
    distributed = pytest.importorskip("distributed")
    local = {"processes": False, "n_workers": 1, "dashboard_address": None}
    with distributed.LocalCluster(protocol="tcp", host="127.0.0.1", **local) as cluster:
        options = ["--method", "msc", "--set", "alpha=none"]
        assert (
            main(["fit", "in.csv", *options, "--scheduler", cluster.scheduler_address])
            == 0
        )
        assert cluster.scheduler.n_tasks > 0
    expected = tc.MSC(alpha=None).fit(tc.read_tensor("in.csv"))
    assert tc.load("results/model.tclust").to_frame().equals(expected.to_frame())


def test_nations_in_one_command(tmp_path, no_pictures):
    assert main(["fit", str(real_file("dnations.mat")), "--modes", "0"]) == 0
    assert "Netherlands" in (tmp_path / "results/report.html").read_text("utf-8")


def test_the_demo_reports_its_agreement(tmp_path, capsys, no_pictures):
    assert main(["demo", "--out", "digits"]) == 0
    assert (
        float(re.search(r"Rand index\): (\d\.\d+)", capsys.readouterr().out)[1]) > 0.5
    )
    assert sorted(path.name for path in (tmp_path / "digits").iterdir()) == OUTPUTS


def test_plugins_and_version(capsys):
    assert main(["plugins"]) == main(["--version"]) == 0
    said = capsys.readouterr().out
    assert "dual_path" in said
    assert re.search("^representations: .*log_ratio", said, re.M)
    assert said.endswith(f"tensorclust {tc.__version__}\n")


def test_help_imports_nothing_heavy():
    code = (
        "import sys; from tensorclust_nb.cli import main; main(['fit', '--help']); "
        "sys.exit(bool({'sklearn', 'numba', 'numpy'} & set(sys.modules)))"
    )
    result = subprocess.run([sys.executable, "-c", code], capture_output=True)
    assert (result.returncode, result.stderr) == (0, b"")
    assert b"scheduler" in result.stdout


def test_the_outputs_are_replaced_together(tmp_path, monkeypatch, no_pictures):
    (out := tmp_path / "results").mkdir()
    for name in OUTPUTS[1:]:
        (out / name).write_text("earlier")
    move = Path.replace

    def locked(source, target):
        if source == Path("results/model.tclust"):
            raise PermissionError("in use")
        return move(source, target)

    monkeypatch.setattr(Path, "replace", locked)
    assert main(["fit", "in.csv", *QUICK, "--overwrite"]) == 1
    assert {p.name: p.read_text() for p in out.iterdir()} == dict.fromkeys(
        OUTPUTS[1:], "earlier"
    )


def test_an_edge_list_goes_through_fit_and_predict(capsys, no_pictures):
    rng = np.random.default_rng(0)
    a, b = rng.integers(0, 6, (2, 900)) + 6 * rng.integers(0, 2, 900)
    log = pd.DataFrame({"t": rng.integers(0, 400, 900), "a": a, "b": b, "room": a // 6})
    log.to_csv("log.csv", index=False)
    pd.DataFrame({"who": range(12), "age": range(30, 42)}).to_csv(
        "who.csv", index=False
    )
    reading = (
        "--bins t=100 --nodes a,b --undirected --covariates room --metadata who.csv"
    )
    fit = f"fit log.csv {reading} --modes a --rank 2 --n-clusters 2 --overwrite"
    assert main(fit.split()) == 0
    assert "as t (4) × a (12) × b (12)" in capsys.readouterr().out
    found = tc.load("results/model.tclust").mode_labels_[1:]
    assert same_partitions(found, [np.arange(12) // 6] * 2)
    assert main(f"predict results/model.tclust log.csv {reading}".split()) == 0
    assert [int(row[-1]) for row in capsys.readouterr().out.split()[1:]] == list(
        found[0]
    )
    assert main([*fit.split(), "--symmetric", "false"]) == 0
    assert tc.load("results/model.tclust").modes_ == [1]


def test_files_go_through_fit_and_predict(tmp_path, capsys, no_pictures):
    (tmp_path / "runs").mkdir()
    for k, cells in enumerate(CELLS):
        pd.DataFrame(cells).rename_axis("gene").to_csv(f"runs/s{k}.csv")
    assert (
        main(["fit", "runs", "--modes", "file", "--rank", "3", "--n-clusters", "3"])
        == 0
    )
    labels = tc.load("results/model.tclust").labels_
    assert same_partitions([labels], LABELS[:1])
    for chosen in ([4], [7, 2]):
        capsys.readouterr()
        assert (
            main(
                ["predict", "results/model.tclust", *(f"runs/s{k}.csv" for k in chosen)]
            )
            == 0
        )
        rows = [f"file,{i},s{k},{labels[k]}" for i, k in enumerate(chosen)]
        assert capsys.readouterr().out.split()[1:] == rows


@pytest.mark.parametrize(
    "arguments",
    [
        "own/clusters.csv -o own",
        "own/clusters.csv -o new/../own",
        "own/clusters.csv in.csv -o own",
        "own -o own",
        "own/*.csv -o own",
        "link.csv -o own",
        "own/clusters.csv -o linked",
        "in.csv --metadata own/clusters.csv -o own",
    ],
)
def test_no_flag_replaces_an_input(capsys, arguments):
    content = Path("in.csv").read_bytes()
    (own := Path("own")).mkdir()
    (own / "clusters.csv").write_bytes(content)
    Path("link.csv").symlink_to(own / "clusters.csv")
    Path("linked").symlink_to(own)
    for flags in ([], ["--overwrite"]):
        assert main(["fit", *arguments.split(), *QUICK, *flags]) == 1
        assert "is an input" in capsys.readouterr().err
        assert {p.name: p.read_bytes() for p in own.iterdir()} == {
            "clusters.csv": content
        }


@pytest.mark.parametrize("pattern", [None, "*.csv", "*"])
def test_a_rerun_does_not_read_its_own_results(capsys, no_pictures, pattern):
    (runs := Path("runs")).mkdir()
    for k, cells in enumerate(CELLS):
        pd.DataFrame(cells).rename_axis("gène").to_csv(runs / f"s{k}.csv")
    tables = []
    for _ in range(2):
        files = sorted(runs.glob(pattern)) if pattern else [runs]
        assert main(["fit", *map(str, files), "-o", "runs", "--overwrite", *QUICK]) == 0
        assert "as file (12) × gène (10)" in capsys.readouterr().out
        tables.append((runs / "clusters.csv").read_bytes())
    assert tables[0] == tables[1]
    assert tc.read_tensor(runs).shape == CELLS.shape
    assert main(["fit", "runs/clusters.csv", "-o", "runs", "--overwrite"]) == 1
    assert "is an input" in capsys.readouterr().err


def test_the_columns_of_a_file_with_no_header_are_named(capsys, no_pictures):
    pd.read_csv("in.csv").to_csv("bare.csv", header=False, index=False)
    assert main(["fit", "bare.csv", "--names", "site,gene,day,level", *QUICK]) == 0
    assert "as site (12) × gene (10) × day (8)" in capsys.readouterr().out
    assert main(["fit", "bare.csv", "--names", "site,gene", "--overwrite"]) == 1
    assert "4 columns, but --names has 2" in capsys.readouterr().err
