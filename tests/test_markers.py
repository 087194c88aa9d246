"""What a fit says about its groups, against planted truths."""

import html
import re
from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
import sparse
import xarray as xr
from helpers import ROOT
from markers import trial
from matplotlib.figure import Figure
from scipy import stats
from test_findings import Given, draw

import tensorclust_nb as tc
from tensorclust_nb.estimators.registry import METHODS, estimator_class
from tensorclust_nb.results.records import result_of

pytestmark = pytest.mark.filterwarnings("ignore::tensorclust_nb.TensorClustWarning")

HALVES = np.arange(40) % 2
DIMS = ["donor", "cell_type", "gene"]


def noise(*shape, seed=0):
    return np.random.default_rng(seed).normal(size=shape)


def first_cluster(X, labels=HALVES, **options):
    return Given(labels).fit(X).markers(X, **options).query("cluster == 0")


@pytest.fixture
def report(tmp_path, monkeypatch):
    """Return the text of each section of a report."""
    monkeypatch.setattr(Figure, "savefig", lambda *_, **__: None)

    def sections(model, X):
        tc.write_report(model, X, tmp_path / "page")
        parts = (tmp_path / "page").read_text("utf-8").split("<h2")[1:]
        return [html.unescape(re.sub(r"(\s|<[^>]*>)+", " ", part)) for part in parts]

    return sections


@pytest.mark.parametrize(
    "options",
    [
        {"method": m}
        for m in METHODS
        if "explained_variance_" in estimator_class(m).__doc__
    ]
    + [{"method": "tbm", "degree_corrected": True}],
    ids=str,
)
def test_the_variance_is_the_share_around_the_mean_slice(options):
    cells = 20 + noise(40, 8, 6) + 2 * HALVES[:, None, None] * noise(8, 1, seed=1)
    if "representation" in estimator_class(options["method"])().get_params():
        options = options | {"representation": "raw", "metric": "euclidean"}
    model = tc.cluster(cells, modes=0, n_clusters=2, **options)
    totals = np.square(cells - cells.mean(axis=0)).sum(axis=0)
    missed = np.square(cells - model.reconstruct()).sum(axis=0)
    share = 1 - np.minimum(missed, totals).sum() / totals.sum()
    assert model.explained_variance_ == pytest.approx(share)
    groups = [cells[model.labels_ == k] for k in (0, 1)]
    within = sum(len(group) * group.var(axis=0).sum() for group in groups)
    shares = model.group_explained_variance_
    assert shares == [pytest.approx(1 - within / totals.sum()), None, None]
    assert f"clusters explain {shares[0]:.1%}" in str(model)


@pytest.mark.parametrize("offset", [100, 100 * noise(8, 6)], ids=["one", "by cell"])
def test_an_offset_explains_nothing(offset):
    model = tc.cluster(offset + noise(60, 8, 6), modes=0)
    # Each component fits the noise in about one of a slice's 48 dimensions.
    assert model.explained_variance_ < 2 * model.rank_ / 48 < 0.45


@pytest.mark.parametrize("method", ["fused_orth_als", "tbm"])
def test_the_largest_unit_does_not_rule_the_variance(method):
    cells = noise(40, 5, 8)
    cells[:, 0] = 1e6 * (
        cells[:, 0] + 5 * HALVES[:, None]
    )  # 86% of one feature in five
    model = tc.cluster(cells, method, modes=0, n_clusters=2)
    assert model.group_explained_variance_[0] == pytest.approx(0.2, abs=0.05)
    assert 0.1 < model.explained_variance_ < 0.45


def test_the_groups_share_of_large_and_of_very_sparse_data():
    labels = np.arange(3000) % 100
    cells = noise(3000, 30, 20) + noise(100, 30, 20, seed=1)[labels] / 2
    assert Given(labels).fit(cells).group_explained_variance_[0] == pytest.approx(
        0.225, abs=0.015
    )
    cells = np.zeros((40, 500, 500))
    cells[HALVES == 0, 3, :2] = cells[np.arange(40), 9, np.arange(40)] = 1
    found = Given(HALVES).fit(sparse.COO.from_numpy(cells)).group_explained_variance_
    assert found[0] == pytest.approx(21 / 59)


@pytest.mark.parametrize("name", ["1_fused_orth_als", "2_tbm"])
def test_an_old_files_variance_is_not_called_centred(name, tmp_path):
    old = tc.load(ROOT / f"tests/data/format_{name}.tclust")
    old.save(tmp_path / "again")
    for model in (old, tc.load(tmp_path / "again")):
        assert f"{old.explained_variance_:.1%} of the uncentred sum" in str(model)
        assert "variance" not in str(model)


def test_markers_name_the_gene_and_the_cell_type():
    cells = noise(40, 8, 200)
    cells[HALVES == 0, 2, :10] += 4
    cells[HALVES == 0, 5, :10] -= 4
    X = xr.DataArray(cells, {"cell_type": [*"abcdefgh"]}, DIMS)
    table = first_cluster(X, top=20)
    assert sorted(table["index"][:10]) == sorted(table["index"][10:]) == [*range(10)]
    assert set(table["finding"]) == {"higher in cell_type c", "lower in cell_type f"}
    for row in table.itertuples():
        assert row.median == pytest.approx(X.isel(row.cells)[HALVES == 0].median())


def test_markers_find_a_stretch_in_one_tissue_and_a_whole_tissue():
    cells = noise(40, 4, 30, 10)
    cells[HALVES == 0, 1, 7, 3:6] += 3
    X = xr.DataArray(cells, dims=["donor", "tissue", "gene", "day"])
    best = first_cluster(X).iloc[0]
    assert best["cells"] == {"gene": [7], "tissue": [1], "day": [3, 4, 5]}
    assert (
        draw(tc.plots.trajectories, Given(HALVES).fit(X), X)[0].lines[0].get_ydata()[4]
        > 2
    )
    cells[HALVES == 0, 2] += 1
    assert first_cluster(X).iloc[0]["cells"] == {"tissue": [2]}


@pytest.mark.parametrize("names", [None, [f"g{k}" for k in range(60)], range(100, 160)])
def test_genes_listed_by_pathway_are_no_axis(names):
    cells = noise(40, 3, 60) + noise(40, 1, 6, seed=1).repeat(10, axis=2)
    cells[HALVES == 0, :, :10] += 4
    X = xr.DataArray(cells, {} if names is None else {"gene": names}, DIMS)
    table = first_cluster(X, top=None)
    assert not table["kind"].isin(["trend", "stretch"]).any()
    assert set(table["index"][:10]) == set(range(10))
    ax = draw(tc.plots.profiles, Given(HALVES).fit(X), X)
    assert ax.lines[0].get_xdata().tolist() == (np.arange(60) + 0.5).tolist()


def test_an_unnamed_mode_with_a_gradual_change_is_an_axis():
    cells = noise(40, 30, 8)
    cells[HALVES == 0, :10] += np.arange(8) - 3.5
    assert set(first_cluster(cells)["finding"]) == {"rises along mode_2"}


@pytest.mark.parametrize(
    ("course", "shared", "finding"),
    [
        ([0, 5, 6, 5, 0, 0, 0, 0, 0, 0], 0, "higher from day 1 to 3"),
        ([5, 5, 5, 5, 5, 0, 0, 0, 0, 0], 0, "higher from day 0 to 4"),
        (4.5 - np.arange(10), 0, "falls over time"),
        (np.arange(10) - 4.5, -np.arange(10), "stays level over time"),
        (
            np.arange(10) - 4.5,
            20 * np.sin(np.arange(10)),
            "gains on the others over time",
        ),
    ],
)
def test_a_trend_is_stated_only_where_a_line_fits(course, shared, finding):
    cells = noise(40, 6, 10) + shared
    cells[HALVES == 0, 4] += course
    table = first_cluster(xr.DataArray(cells, dims=["donor", "taxon", "day"]))
    assert table["finding"][table["index"] == 4].tolist() == [finding]


def shallow_counts(level, batch=None):
    """Cluster 0 has a third of the depth, and its first ten genes are doubled."""
    rng = np.random.default_rng(0)
    means = np.tile(level * rng.lognormal(0, 0.7, 60), (40, 6, 1))
    means[HALVES == 0] /= 3
    means[HALVES == 0, :, :10] *= 2
    if batch is not None:
        means *= rng.lognormal(0, 1, (2, 1, 60))[batch]
    return xr.DataArray(rng.poisson(means), dims=DIMS)


@pytest.mark.parametrize("level", [3, 300])
def test_markers_of_counts_ignore_depth(level, report):
    X = shallow_counts(level)
    table = first_cluster(X, top=None)
    genes = table.query("mode == 'gene'")
    assert set(genes["index"][:5]) <= set(range(10))
    assert set(genes["finding"][:5]) == {"higher"}
    ratios = genes["mean"] / genes["mean_elsewhere"]
    assert ratios[genes["index"] < 10].median() == pytest.approx(2, rel=0.15)
    assert ratios[genes["index"] >= 10].median() == pytest.approx(1, rel=0.05)
    assert table["finding"][table["kind"] == "total"].item() == "lower"
    model = Given(HALVES).fit(X)
    assert model.describe(X).query("mode == 'gene'")["index"].max() < 10
    findings = report(model, X)[0]
    assert "lower overall" in findings and "optimistic" in findings


def test_markers_are_adjusted_and_medians_are_as_recorded():
    batch = np.arange(40) // 20
    X = shallow_counts(50, batch).assign_coords(batch=("donor", batch))
    table = (
        Given(HALVES, adjust="batch").fit(X).markers(X, top=10).query("cluster == 0")
    )
    assert set(table["index"]) == set(range(10))
    assert set(table["scale"]) == {"log, size-normalised, adjusted for batch"}
    for row in table.itertuples():
        assert row.median == X.isel(row.cells)[HALVES == 0].median()


def test_a_wild_cell_hides_no_marker():
    cells = noise(40, 20, 5)
    cells[HALVES == 0, 3] += 2
    cells[0, 3, 1] = -999
    best = first_cluster(cells).iloc[0]
    assert (best["index"], best["finding"]) == (3, "higher")
    assert best["mean"] == pytest.approx(2, abs=0.3)


def test_the_q_values_of_a_matrix_are_those_of_t_tests():
    cells = noise(40, 30) + HALVES[:, None] * np.linspace(0, 1, 30) * (-1) ** np.arange(
        30
    )
    model = Given(HALVES).fit(cells)
    table = model.markers(cells, top=None).query("cluster == 0").sort_values("index")
    p_values = stats.ttest_ind(cells[HALVES == 0], cells[HALVES == 1]).pvalue
    np.testing.assert_allclose(
        table["q_value"], stats.false_discovery_control(p_values)
    )


@pytest.mark.parametrize("last", ["tissue", "day"])
def test_groups_fixed_beforehand_rarely_have_markers_in_noise(last):
    found = [
        len(
            first_cluster(
                xr.DataArray(noise(40, 30, 8, seed=seed), dims=["donor", "gene", last])
            )
        )
        for seed in range(40)
    ]
    assert np.count_nonzero(found) <= 4


def test_the_top_markers_of_random_studies_are_planted():
    trials = pd.DataFrame(map(trial, range(8)))
    assert trials["right"].sum() >= 0.9 * trials["listed"].sum()
    assert trials["listed"].sum() >= 0.75 * trials["places"].sum()


def test_trajectories_count_the_observed_and_follow_their_own_changes():
    """Everyone rises by 1 a year, and leaves on passing 10."""
    cells = np.linspace(0, 10, 40)[:, None, None] + np.arange(8.0) + np.zeros((2, 1))
    X = xr.DataArray(
        np.where(cells > 10, np.nan, cells - 20), dims=["id", "lab", "year"]
    )
    panel = draw(tc.plots.trajectories, Given(0 * HALVES).fit(X), X)[0]
    solid, dashed = (np.diff(line.get_ydata()) for line in panel.lines)
    assert solid.max() < 0.6
    np.testing.assert_allclose(dashed, 1, atol=1e-3)
    counts = [text.get_text() for text in panel.texts][:-1]
    assert counts == [str(n) for n in X[:, 0].count("id").values]


def test_the_counts_of_a_feature_that_nobody_has_stay_on_the_axis():
    X = xr.DataArray(noise(40, 2, 5), {"t": pd.date_range("2024", periods=5)}, [*"abt"])
    X[:, 1] = np.nan
    seen, unseen = draw(tc.plots.trajectories, Given(HALVES).fit(X), X)
    assert unseen.get_xlim() == pytest.approx(seen.get_xlim())


def test_short_names_are_accepted_and_the_offset_is_shown():
    taxa = [f"k__Bacteria|p__{'Firmicutes' * 4}|s__{name}" for name in ("a", "b" * 60)]
    cells = np.exp(2 * noise(40, 2, 6)) * (noise(40, 2, 6, seed=1) > -1)
    X = xr.DataArray(cells, {"taxon": taxa}, ["donor", "taxon", "day"])
    model = Given(HALVES).fit(X)
    titles = [panel.get_title() for panel in draw(tc.plots.trajectories, model, X)]
    panels = draw(tc.plots.trajectories, model, X, features=titles[::-1])
    assert [panel.get_title() for panel in panels] == titles[::-1]
    offset = float(panels[1].get_ylabel().removeprefix("geometric mean, offset "))
    means = stats.gmean(cells[HALVES == 0, 0] + offset) - offset
    np.testing.assert_allclose(panels[1].lines[0].get_ydata(), means, rtol=0.01)


def test_mean_slices_have_ticks():
    X = xr.DataArray(
        noise(40, 90, 5), {"b": np.arange(90) + 100, "c": [*"vwxyz"]}, [*"abc"]
    )
    ax = draw(tc.plots.mean_slices, Given(HALVES).fit(X), X)
    assert [label.get_text() for label in ax.get_xticklabels()] == [*"vwxyz"] * 2
    rows = np.array([int(label.get_text()) for label in ax.get_yticklabels()])
    assert len(rows) > 5 and np.ptp(rows - ax.get_yticks()) == 0


def test_without_a_split_all_tell_one_story(report):
    X = xr.DataArray(noise(60, 8, 6), {"age": ("donor", noise(60))}, DIMS)
    model = tc.cluster(X, modes=0)
    assert set(model.to_frame()["cluster"]) == {0}
    with pytest.warns(tc.TensorClustWarning, match="one cluster, so it has no markers"):
        assert model.markers(X).empty
    page = " ".join(report(model, X))
    assert "No split detected" in page
    assert not re.search("cluster 1|sets it apart|Markers|Covariates", page)


def test_the_findings_cover_every_mode_with_groups(report):
    cells = noise(30, 40, 6)
    cells[:, HALVES == 0, 2] += 5
    X = xr.DataArray(cells, {"sign": [*"abcdef"]}, ["site", "year", "sign"])
    result = replace(result_of(Given(np.zeros(30, int)).fit(X)), modes=[0, 1])
    findings = report(
        replace(result, mode_labels={**result.mode_labels, 1: HALVES}), X
    )[0]
    assert "40 items of year fall into 2 clusters" in findings
    assert f"c higher (median {np.median(cells[:, HALVES == 0, 2]):.2f}" in findings


def test_the_covariate_table_has_every_category(report):
    classes = np.array([f"room{k % 11:02}" for k in range(88)])
    X = xr.DataArray(noise(88, 4, 3), {"room": ("donor", classes)}, DIMS)
    section = report(Given(np.arange(88) % 2).fit(X), X)[1].split("Every item")[0]
    assert set(re.findall(r"room\d+", section)) == set(classes)


def test_the_methods_give_the_gaps_and_the_bins(report, tmp_path):
    visits = [(k, day) for k in range(20) for day in range(0, 400 - 200 * (k < 10), 50)]
    table = pd.DataFrame(visits, columns=["id", "day"])
    table.assign(a=noise(120), b=noise(120, seed=1)).to_csv(
        tmp_path / "v.csv", index=False
    )
    X = tc.read_tensor(tmp_path / "v.csv", values=["a", "b"], bins={"day": 100})
    methods = report(tc.cluster(X, modes=0), X)[-1]
    for fact in (
        "'day' is in bins of width 100",
        "25% were missing",
        "were filled from",
    ):
        assert fact in methods


def test_the_embedding_says_when_it_draws_items_together():
    cells = noise(40, 8, 6) + 3 * HALVES[:, None, None]
    for algorithm in ("refined", "published"):
        model = tc.cluster(cells, modes=0, rank=2, n_clusters=2, algorithm=algorithm)
        title = draw(tc.plots.embedding, model).get_title()
        assert ("look tighter" in title) == (algorithm == "refined")
