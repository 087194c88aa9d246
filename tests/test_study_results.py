"""Tables, plots, the report and the command, for blocks and known labels."""

import io

import matplotlib.pyplot as plt
import numpy as np
import pandas as pd
import pytest
import xarray as xr
from helpers import same_partitions

import tensorclust_nb as tc
from tensorclust_nb.cli import main

pytestmark = pytest.mark.filterwarnings("error")
TRUTH = np.arange(60) % 3
NAMES = np.array([f"p{k:02}" for k in range(60)])
CLASSES = np.array(["=sick", "<b>$well$", ""], object)
KNOWN = np.where(np.arange(60) < 15, CLASSES[TRUTH], "")


def study():
    """Group 0 has more of genes 0 to 5 in T cells, and group 1 more albumin."""
    rng = np.random.default_rng(0)
    means = np.full((60, 3, 40), 50.0) * rng.lognormal(0, 0.4, (60, 1, 1))
    means[TRUTH == 0, 2, :6] *= 4
    coords = {"patient": NAMES, "type": ["B", "NK", "T"], "dx": ("patient", KNOWN)}
    coords["gene"] = [f"g{k}" for k in range(40)]
    rna = xr.DataArray(rng.poisson(means), coords, ["patient", "type", "gene"])
    labs = rng.normal(size=(60, 4)) + 9 * np.outer(TRUTH == 1, [1, 0, 1, 0])
    columns = ["albumin", "platelets", "urea", "sodium"]
    labs = pd.DataFrame(
        (labs + 20) * [1, 1e4, 0.1, 7], pd.Index(NAMES, name="patient"), columns
    )
    return {"rna": rna, "labs": labs}


WHOLE = study()
X = WHOLE | {"labs": WHOLE["labs"].iloc[:50][::-1]}


@pytest.fixture(scope="module")
def model():
    return tc.cluster(X, modes="patient", known="dx")


@pytest.fixture(autouse=True)
def close_figures():
    yield
    plt.close("all")


def test_each_block_has_markers_on_its_own_scale(model):
    table = model.markers(X)
    rna = table.query("block == 'rna' and label == '=sick' and mode == 'gene'")
    assert set(rna["name"]) <= {f"g{k}" for k in range(6)} and len(rna) >= 4
    assert set(rna["finding"]) == {"higher in type T"}
    assert set(rna["scale"]) == {"log, size-normalised"}
    inside = model.labels_ == rna["cluster"].iloc[0]
    for row in rna.itertuples():
        assert row.median == np.median(X["rna"].isel(row.cells)[inside])
    [row] = table.query("name == 'albumin' and finding == 'higher'").itertuples()
    members = NAMES[model.labels_ == row.cluster]
    assert row.median == X["labs"]["albumin"].reindex(members).median()
    assert row.block == "labs"


def test_means_are_in_each_blocks_shape_and_units(model):
    labels = pd.Series(model.labels_, NAMES)
    expected = X["labs"].groupby(labels).mean()
    means = model.mean_slices(X)
    assert np.allclose(means["labs"], expected)
    assert means["rna"].dims == ("cluster", "type", "gene")
    table = model.block_means(X).query("block == 'rna'")
    assert np.allclose(table["mean"], means["rna"].mean(["type", "gene"]))
    row = model.describe(X).query("block == 'labs'").iloc[0]
    assert row["mean"] == pytest.approx(expected.loc[row["cluster"], row["name"]])
    misfit = model.residuals(X)
    assert misfit["block"][misfit["residual"].isna()].tolist() == ["labs"] * 10


def test_a_deeper_item_does_not_fit_worse(model):
    misfit = model.residuals({"rna": X["rna"]})["residual"]
    assert np.corrcoef(misfit, X["rna"].sum(["type", "gene"]))[0, 1] < 0


def test_blocks_may_come_in_any_order_or_in_part(model):
    whole = model.markers(X)
    pd.testing.assert_frame_equal(model.markers(dict(reversed(X.items()))), whole)
    part = whole.query("block == 'labs'").reset_index(drop=True)
    pd.testing.assert_frame_equal(model.markers({"labs": X["labs"]}), part)
    with pytest.raises(ValueError, match="'new', which was not fitted"):
        model.markers({"labs": X["labs"].rename({"p00": "new"})})
    with pytest.raises(ValueError, match="dict of blocks"):
        model.describe(X["rna"])
    with pytest.raises(ValueError, match="only the default method"):
        tc.compare(X)


def test_plain_arrays_may_share_a_later_mode():
    rng = np.random.default_rng(0)
    blocks = {k: rng.normal(size=(n, 60)) + 5 * TRUTH for k, n in [("a", 60), ("b", 4)]}
    fitted = tc.cluster(blocks, modes=1, n_clusters=3)
    expected = pd.DataFrame(blocks["a"].T).groupby(fitted.labels_).mean()
    assert np.allclose(fitted.mean_slices(blocks)["a"], expected)
    assert np.array_equal(fitted.predict(blocks), fitted.labels_)


def test_a_block_is_described_after_adjustment():
    batch = np.arange(60) // 30
    noise = np.random.default_rng(0).normal(size=(60, 4, 5))
    cells = noise + (6 * TRUTH + 20 * batch)[:, None, None]
    blocks = xr.Dataset(
        {"a": (("id", "x", "y"), cells), "b": (("id", "z"), noise[::-1, 0])},
        {"batch": ("id", batch)},
    )
    fitted = tc.cluster(blocks, modes="id", adjust="batch", n_clusters=3)
    misfit = fitted.residuals(blocks).query("block == 'a'")
    assert misfit["residual"].median() == pytest.approx(1, abs=0.15)


def test_a_large_block_of_noise_does_not_speak_for_the_variance():
    rng = np.random.default_rng(0)
    signal = rng.normal(size=(60, 6)) + 3 * (-1) ** np.arange(60)[:, None]
    fitted = tc.cluster(
        {"signal": signal, "noise": 1e3 * rng.normal(size=(60, 30, 20))}
    )
    # The groups hold 9/10 of one block's variance, and by chance 1/59 of the other's.
    expected = (9 / 10 + 1 / 59) / 2
    assert fitted.group_explained_variance_[0] == pytest.approx(expected, abs=0.02)
    centred, ours = signal - signal.mean(axis=0), fitted.reconstruct()[:, :6]
    share = max(1 - ((signal - ours) ** 2).sum() / (centred**2).sum(), 0)
    assert fitted.explained_variance_ == pytest.approx(share / 2, abs=0.05)


def test_gaps_that_the_clusters_share_evenly_are_no_confounder():
    cells = np.random.default_rng(0).normal(9 * (np.arange(40) % 2), size=(8, 40)).T
    gappy = cells[::-1].copy()
    gappy[:6, 5:] = np.nan
    assert not tc.cluster({"a": cells, "b": gappy}, n_clusters=2).warnings_


def test_a_cluster_that_lacks_a_block_is_warned_of_and_reported(tmp_path):
    blocks = X | {"labs": WHOLE["labs"][TRUTH > 0]}
    with pytest.warns(tc.TensorClustWarning, match="which items have block 'labs'"):
        fitted = tc.cluster(blocks, known="dx")
    assert len(fitted.warnings_) == 1
    absent = fitted.labels_[0]
    assert absent not in set(fitted.markers(blocks).query("block == 'labs'")["cluster"])
    tc.plots.trajectories(fitted, blocks, block="labs")
    tc.write_report(fitted, blocks, tmp_path / "report.html")
    assert "missing for 20 items" in (tmp_path / "report.html").read_text("utf-8")


@pytest.mark.parametrize("name", ["heatmap", "profiles", "trajectories", "mean_slices"])
def test_a_plot_of_the_data_names_its_block(model, name):
    plot = getattr(tc.plots, name)
    assert np.ravel(plot(model, X, block="rna"))[0].get_title().startswith("rna")
    default = np.ravel(plot(model, X))[0].get_title()
    heaviest = max(model.block_weights_, key=model.block_weights_.get)
    assert default.startswith("rna" if name == "mean_slices" else heaviest)
    with pytest.raises(ValueError, match="Choose from"):
        plot(model, X, block="other")


def test_a_named_feature_or_mode_chooses_the_block(model):
    [panel] = tc.plots.trajectories(model, X, features="g3")
    assert panel.get_title() == "rna: g3"
    assert tc.plots.heatmap(model, X, columns="type").get_title().startswith("rna")


@pytest.mark.parametrize("name", ["embedding", "hierarchy", "fusion_path"])
def test_legends_show_the_known_labels(model, name):
    texts = [t.get_text() for t in getattr(tc.plots, name)(model).get_legend().texts]
    assert f"{model.labels_[0]}: =sick" in texts and str(model.labels_[2]) in texts


def test_tables_and_summary_show_blocks_and_labels(model):
    assert same_partitions([model.labels_[:50]], [TRUTH[:50]])
    labels = model.to_frame()["label"].fillna("")
    assert np.array_equal(labels[:50], CLASSES[TRUTH[:50]])
    text = str(model)
    assert "patient (60) in 2 blocks [rna: type (3) × gene (40); labs:" in text
    assert "=sick" in text and "<b>$well$" not in model._repr_html_()
    assert not model.warnings_
    assert np.isnan(model.associate().loc["dx", "p_value"])
    assert "label" not in tc.cluster(X["labs"], modes=0).to_frame()


def test_replicability_is_shown_where_components_are():
    data = tc.datasets.make_block_model((30, 12, 10), 2, 0.5, random_state=0)
    fitted = tc.cluster(data.tensor, modes=0, rank=6)
    shares, table = fitted.replicability_, fitted.top_items(0, top=1)
    assert np.array_equal(table["replicability"], shares) and shares.min() < 0.85
    ticks = tc.plots.factors(fitted).get_xticklabels()
    assert [tick.get_color() == "C3" for tick in ticks] == list(shares < 0.85)
    assert "low replicability" in str(fitted)


def test_the_command_fits_blocks_and_predicts_from_one(tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    X["rna"].drop_vars("dx").rename("counts").to_netcdf("rna.nc")
    X["labs"].assign(dx=pd.Series(KNOWN, NAMES)).to_csv("labs.csv")
    fit = ["fit", "labs.csv", "rna.nc", "--blocks", "--modes", "patient"]
    assert main([*fit, "--known", "dx", "--columns", "labs:patient"]) == 0
    table = pd.read_csv("results/clusters.csv").set_index("name").loc[NAMES]
    assert same_partitions([table["cluster"].to_numpy()[:50]], [TRUTH[:50]])
    assert table["label"].iloc[0] == "'=sick"
    page = (tmp_path / "results/report.html").read_text("utf-8")
    assert "&lt;b&gt;$well$" in page and "what sets it apart in rna" in page
    capsys.readouterr()
    assert main(["predict", "results/model.tclust", "rna.nc"]) == 0
    found = pd.read_csv(io.StringIO(capsys.readouterr().out))
    assert found["name"].tolist() == NAMES.tolist()
    assert np.array_equal(found["label"] == "'=sick", TRUTH == 0)
    assert main([*fit[:3], "rna.nc", "--blocks", "--out", "other"]) == 1
    assert "Two files would be the block 'rna'" in capsys.readouterr().err
