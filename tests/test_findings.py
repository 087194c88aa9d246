"""Covariates, adjustment, units, markers, residuals and the report's findings."""

import re
from dataclasses import replace

import dask.array as da
import numpy as np
import pandas as pd
import pytest
import sparse
import xarray as xr
from helpers import real_file
from matplotlib.figure import Figure
from scipy import stats
from sklearn.metrics import adjusted_rand_score

import tensorclust_nb as tc
from tensorclust_nb.cli import main
from tensorclust_nb.estimators.registry import METHODS, estimator_class
from tensorclust_nb.estimators.shared.base import PartitionEstimator
from tensorclust_nb.results import evidence, summary
from tensorclust_nb.results.records import result_of
from tensorclust_nb.results.statistics import features, markers
from tensorclust_nb.results.statistics.units import mixed_unit_mode
from tensorclust_nb.tensor.input.convert import as_tensor

pytestmark = pytest.mark.filterwarnings("ignore::tensorclust_nb.TensorClustWarning")

N = 90
GROUPS = np.arange(N) % 3
BATCH = np.arange(N) // 45
IDS = [f"p{k:02}" for k in range(N)]
LABS = ["ph", "count", "<i>$x$"]


class Given(PartitionEstimator):
    """Labels the first mode as told, so that a test does not depend on a method."""

    def __init__(self, labels=GROUPS, adjust=None):
        self.labels, self.adjust = labels, adjust

    def fit(self, X, y=None):
        self.seen = self._read(X)
        self.mode_labels_ = [self.labels, *[None] * (self.seen.ndim - 1)]
        return self


def cohort(**covariates):
    """Group 0 has a higher pH, and group 1 a count that falls through the same mean."""
    rng = np.random.default_rng(0)
    cells = rng.normal([[7], [5000], [-20]], [[0.01], [100], [1]], (N, 3, 7))
    cells[GROUPS == 0, 0] += 0.03
    cells[GROUPS == 1, 1] -= 80 * np.arange(-3, 4)
    coords = {"patient": IDS, "lab": LABS, "week": np.arange(0, 14, 2)}
    X = xr.DataArray(cells, coords, list(coords))
    return X.assign_coords({k: ("patient", v) for k, v in covariates.items()})


def known():
    rng = np.random.default_rng(1)
    columns = {
        "age": rng.normal(50 + 5 * GROUPS, 8),
        "site": rng.choice([*"abc"], N),
        "died": rng.random(N) < 0.2 + 0.2 * GROUPS,
        "stage": rng.integers(1, 4, N),
    }
    return pd.DataFrame(columns, IDS)


def test_associate_agrees_with_scipy():
    frame = known()
    table = Given().fit(cohort()).associate(frame)
    ages = [frame["age"][k == GROUPS] for k in range(3)]
    expected = {"age": stats.kruskal(*ages).pvalue}
    for name in ("site", "died", "stage"):
        counts = pd.crosstab(GROUPS, frame[name].values)
        expected[name] = stats.chi2_contingency(counts).pvalue
        v = np.sqrt(stats.chi2_contingency(counts)[0] / N / (min(counts.shape) - 1))
        assert table.loc[name, "effect_size"] == pytest.approx(v)
    assert table["p_value"].to_dict() == pytest.approx(expected)
    q_values = stats.false_discovery_control(list(expected.values()))
    np.testing.assert_allclose(table["q_value"], q_values)
    ranks = frame["age"].rank()
    between = ranks.groupby(GROUPS).transform("mean").var() / ranks.var()
    assert table.loc["age", "effect_size"] == pytest.approx(between)
    assert table.loc["age", "cluster 2"] == ages[2].median()
    share = frame["died"][GROUPS == 2].mean()
    assert table.loc["died", "cluster 2"]["True"] == pytest.approx(share, abs=1e-4)


def test_small_counts_get_exact_tests():
    rare = np.arange(N) % 30 == 0
    halves = Given(1 * (GROUPS > 0)).fit(cohort()).associate({"rare": rare})
    exact = stats.fisher_exact(pd.crosstab(GROUPS > 0, rare)).pvalue
    assert halves["p_value"].item() == pytest.approx(exact)
    thirds = Given().fit(cohort()).associate({"rare": rare})
    all_in_one = 3 * stats.hypergeom.pmf(3, N, 30, 3)
    assert thirds["p_value"].item() == pytest.approx(all_in_one, abs=0.01)


def test_shuffled_covariates_are_rarely_related():
    rng, model, frame = np.random.default_rng(0), Given().fit(cohort()), known()
    frame["rare"] = np.where(np.arange(N) < 8, "yes", "no")
    tables = [
        model.associate({k: rng.permutation(v) for k, v in frame.items()})
        for _ in range(80)
    ]
    assert 0.02 < np.mean([t["p_value"] < 0.05 for t in tables]) < 0.075
    assert np.mean([t["q_value"].min() < 0.05 for t in tables]) < 0.1


@pytest.mark.parametrize(
    "rearrange",
    [
        lambda f: f.iloc[::-1],
        lambda f: f.reset_index(drop=True),
        lambda f: f.iloc[::-1].rename_axis("patient").reset_index(),
        lambda f: f.iloc[::-1].rename_axis("Subject ID").reset_index(),
        lambda f: pd.concat([f.iloc[::-1], f, f.iloc[:1].set_axis(["stranger"])]),
        lambda f: f.convert_dtypes().astype({"site": "category"}),
    ],
)
def test_a_frame_is_matched_to_the_items(rearrange):
    stored = Given().fit(cohort(**{k: v.to_numpy() for k, v in known().items()}))
    table = stored.associate(rearrange(known()))
    pd.testing.assert_series_equal(table["p_value"], stored.associate()["p_value"])


def test_covariates_that_cannot_be_matched_or_tested():
    model, frame = Given().fit(cohort()), known()
    for bad, message in [
        (None, "No covariates came with"),
        ("age", "'age' is not a covariate"),
        (frame.reset_index(drop=True)[:5], "5 rows, and 'patient' has 90"),
        (frame.rename(index=str.upper), "rows such as"),
    ]:
        with pytest.raises(ValueError, match=message):
            model.associate(bad)
    with pytest.warns(tc.TensorClustWarning, match=r"no row for \['p00'\]"):
        assert (model.associate(frame[1:])["n"] == N - 1).all()
    with pytest.warns(tc.TensorClustWarning, match=r"\['age'\] are left out"):
        model.associate(pd.concat([frame, frame.assign(age=1.5)]))
    notes = [f"note {k}" for k in range(N)]
    days = pd.Timestamp("2024") + pd.to_timedelta(np.arange(N) + 200 * GROUPS, "D")
    table = model.associate({"id": notes, "same": 1, "blank": np.nan, "on": days})
    assert table["q_value"].dropna().index.tolist() == ["on"]
    assert table.loc["on", "cluster 0"] == pd.Series(days[GROUPS == 0]).median()


def test_covariates_are_saved_and_listed_on_request(tmp_path):
    site = np.array([None, *known()["site"][1:]], dtype=object)
    X = cohort(site=site, name=known()["age"].values)
    model = tc.CPKMeans(1, 3, modes=0).fit(X)
    model.save(tmp_path / "model")
    again = tc.load(tmp_path / "model")
    pd.testing.assert_frame_equal(again.associate(), model.associate())
    assert "site" not in again.to_frame()
    assert again.to_frame(covariates="site")["site"][1:].tolist() == site[1:].tolist()
    assert again.to_frame(covariates=True)["name"].tolist() == IDS


def batched(seed=0, gaps=0.0):
    """Three groups, and two batches that lie twice as far apart."""
    rng = np.random.default_rng(seed)

    def patterns(count):
        return np.einsum(
            "ri,rj->rij",
            *(np.linalg.qr(rng.normal(size=(n, count)))[0].T for n in (8, 6)),
        )

    shapes = 8 * patterns(5)
    offsets = 2 * (shapes[3] - shapes[4]) * (BATCH - 0.5)[:, None, None]
    cells = shapes[GROUPS] + offsets + rng.normal(size=(N, 8, 6))
    cells[rng.random(cells.shape) < gaps] = np.nan
    coords = {"sample": IDS, "batch": ("sample", np.array(["a", "b"])[BATCH])}
    return xr.DataArray(cells, coords, ["sample", "gene", "day"])


ADJUSTING = [m for m in METHODS if "adjust" in estimator_class(m)().get_params()]


@pytest.mark.parametrize("method", ADJUSTING)
def test_adjust_recovers_groups_under_a_batch_twice_their_size(method):
    plain, adjusted = (
        tc.cluster(batched(), method, modes=0, n_clusters=3, adjust=adjust)
        for adjust in (None, "batch")
    )
    assert adjusted_rand_score(GROUPS, plain.labels_) < 0.5
    if method != "mcam":  # blind to sign, so the batches confuse it without parting
        assert any("adjust='batch'" in message for message in plain.warnings_)
    assert adjusted_rand_score(GROUPS, adjusted.labels_) > 0.9
    assert not any("batch" in message for message in adjusted.warnings_)
    assert "effect of batch was taken out" in str(adjusted)


def test_new_slices_are_adjusted_as_the_fitted_ones_were(tmp_path):
    X = batched()
    tc.cluster(X[::2], modes=[0, 1], n_clusters=3, adjust="batch").save(tmp_path / "m")
    model = tc.load(tmp_path / "m")
    for mode in (0, 1):
        placed = model.transform(X[::2], mode)
        np.testing.assert_allclose(placed, model.embeddings_[mode], atol=1e-4)
    new = X[1::2].transpose("day", "sample", "gene")
    found = model.predict(new)
    assert adjusted_rand_score(GROUPS[1::2], found) > 0.9
    whole = model.transform(new)
    np.testing.assert_allclose(model.transform(X[-1]), whole[-1:], atol=1e-4)
    with pytest.raises(ValueError, match="adjusted for 'batch', so new items need"):
        model.predict(X.values)
    with pytest.raises(ValueError, match="effect of batch = 'c' is not known"):
        model.predict(X.assign_coords(batch=("sample", ["c"] * N)))


@pytest.mark.parametrize("kind", [np.asarray, lambda v: da.from_array(v, (40, 3, 4))])
def test_adjusting_is_least_squares_in_each_cell(kind):
    age, run = known()["age"].values, np.arange(N) // 15
    X = batched(gaps=0.15).assign_coords(age=("sample", age), run=("sample", run))
    model = Given(adjust=["run", "age"]).fit(X.copy(data=kind(X.values)))
    design = np.column_stack([pd.get_dummies(run).values[:, 1:], age])
    design = np.column_stack([np.ones(N), design - design.mean(axis=0)])
    cell = X.values[:, 5, 4]
    seen = np.isfinite(cell)
    beside = np.column_stack([design, pd.get_dummies(GROUPS).values[:, 1:]])
    slopes = np.linalg.lstsq(beside[seen], cell[seen])[0][1 : design.shape[1]]
    found = model.seen.cells([None] * 3)[:, 5, 4]
    np.testing.assert_allclose(found, cell - design[:, 1:] @ slopes, atol=1e-4)


def test_a_batch_that_multiplies_counts_is_divided_out():
    counts = np.random.default_rng(0).poisson(np.exp(2 + batched().values / 3))
    model = Given(adjust="batch").fit(batched().copy(data=counts))
    adjusted = model.seen.cells([None] * 3)
    assert adjusted.min() >= 0
    before, after = (
        np.abs(np.diff(np.log1p(v).reshape(2, 45, -1).mean(axis=1), axis=0)).mean()
        for v in (counts, adjusted)
    )
    assert after < before / 20


def test_adjusting_a_network_keeps_it_symmetric():
    links = np.random.default_rng(0).normal(size=(N, N, 2)) + 3 * BATCH[:, None, None]
    links += links.transpose(1, 0, 2).copy()
    X = xr.DataArray(links, {"batch": ("a", BATCH)}, ["a", "b", "t"])
    model = Given(adjust="batch")
    model.symmetric = ("a", "b")
    cells = model.fit(X).seen.cells([None] * 3)
    np.testing.assert_allclose(cells, cells.transpose(1, 0, 2), atol=1e-5)


@pytest.mark.parametrize(
    ("adjust", "values", "message"),
    [
        ("bach", BATCH, r"'bach' is not a covariate. Choose from \['batch'\]"),
        ("batch", np.where(BATCH, np.nan, 1), "missing for 45 item"),
        ("batch", IDS, "tell all 90 items apart"),
    ],
)
def test_adjust_refuses_what_it_cannot_do(adjust, values, message):
    with pytest.raises(ValueError, match=message):
        Given(adjust=adjust).fit(cohort(batch=values))


def test_adjust_refuses_a_sparse_array():
    X = batched().copy(data=sparse.COO.from_numpy(batched().values))
    with pytest.raises(ValueError, match="adjust= would change its zeros"):
        Given(adjust="batch").fit(X)


def test_only_groups_that_repeat_something_are_warned_of():
    X = cohort(**{k: v.to_numpy() for k, v in known().items()}, id=IDS)
    scattered = X.where(np.random.default_rng(0).random(X.shape) > 0.3)
    assert Given().fit(scattered).warnings_ == []
    [dose] = Given().fit(cohort(dose=GROUPS + np.linspace(0, 0.9, N))).warnings_
    assert "repeat the covariate 'dose'" in dose
    scattered.values[GROUPS == 0, :, :3] = scattered.values[GROUPS == 1, 0] = np.nan
    [gaps] = Given().fit(scattered).warnings_
    assert "repeat the pattern of gaps" in gaps


def test_markers_give_hedges_g_and_own_units():
    X = cohort()
    table = Given().fit(X).markers(X, top=None).set_index(["cluster", "name", "kind"])
    level, means = table.loc[0, "ph", "level"], X.values[:, 0].mean(axis=1)
    t = stats.ttest_ind(means[GROUPS == 0], means[GROUPS > 0]).statistic
    g = t * np.sqrt(1 / 30 + 1 / 60) * (1 - 3 / (4 * 88 - 1))
    assert (level["effect"], level["finding"]) == (pytest.approx(g), "higher")
    assert level["low"] < g < level["high"]
    assert level["median"] == pytest.approx(np.median(X.values[GROUPS == 0, 0]))
    trend = table.loc[1, "count", "trend"]
    slopes = np.polyfit(X.week, X.values[GROUPS == 1, 1].T, 1)[0]
    assert trend["median"] == pytest.approx(np.median(slopes))
    assert (trend["finding"], trend["unit"]) == ("falls over time", "per week")
    assert table.loc[1, "count", "level"]["finding"] == "no clear difference"


def test_the_intervals_cover_the_true_effect():
    rng = np.random.default_rng(0)
    table = markers.two_samples(
        rng.normal(1, 1, (12, 4000)), rng.normal(size=(40, 4000))
    )
    covered = (table["low"] < 1) & (table["high"] > 1)
    assert covered.mean() == pytest.approx(0.95, abs=0.015)


def test_leaving_early_is_no_marker():
    cells = np.random.default_rng(0).normal(size=(N, 2, 8)) + 3 * np.arange(8)
    cells[GROUPS == 0, :, 4:] = np.nan
    table = Given().fit(cells).markers(cells, top=None)
    assert table["q_value"].min() > 0.05


def test_a_sample_of_a_large_tensor_keeps_the_markers(monkeypatch):
    monkeypatch.setattr(features, "_MOST_CELLS", 3000)
    cells = np.random.default_rng(0).normal(size=(N, 200, 3))
    cells[GROUPS == 2, 77] += 3
    best = Given().fit(cells).markers(cells).query("cluster == 2").iloc[0]
    assert (best["mode"], best["index"], best["finding"]) == ("mode_1", 77, "higher")


def draw(plot, *arguments, **options):
    drawn = plot(*arguments, ax=Figure().subplots(), **options)
    np.ravel(drawn)[0].figure.draw_without_rendering()
    return drawn


@pytest.mark.parametrize("labelled", [True, False])
def test_nothing_shown_depends_on_a_features_unit(labelled):
    X, Y = cohort(), cohort() * np.array([[1e6], [1e-3], [1]])
    X, Y = (X, Y) if labelled else (X.values, Y.values)
    model = Given().fit(X)
    for plot in (tc.plots.heatmap, tc.plots.mean_slices):
        a, b = (draw(plot, model, data).images[0] for data in (X, Y))
        np.testing.assert_allclose(a.get_array(), b.get_array(), atol=1e-6)
        assert "standardised" in a.colorbar.ax.get_ylabel()
    assert draw(tc.plots.profiles, model, X).get_ylabel() == "standardised mean"
    assert draw(tc.plots.heatmap, model, X, scale=None).images[0].get_array().max() > 99
    a, b = model.describe(X), model.describe(Y)
    weeks = a["mode"] == model.mode_names_[2]
    pd.testing.assert_frame_equal(a[weeks], b[weeks], atol=1e-6)
    assert a["mean"][0] == pytest.approx(7.03, abs=0.005)
    for table, column in [("block_means", "standardised"), ("residuals", "residual")]:
        a, b = (getattr(model, table)(data)[column] for data in (X, Y))
        np.testing.assert_allclose(a, b, atol=1e-6)


def test_a_strong_block_or_an_outlier_is_not_taken_for_units():
    cells = np.random.default_rng(0).normal(size=(N, 6, 7))
    cells[GROUPS == 0, :2, :3] += 100
    cells[5, 4, 4] = -9999
    assert "standardised" not in Given().fit(cells).block_means(cells)


def test_items_that_were_compared_as_given_keep_their_sizes():
    X = np.random.default_rng(0).normal(size=(6, 8, 9))
    X[::2] *= 100
    result = result_of(Given(np.arange(6) % 2).fit(X))
    as_given = replace(result, parameters={"representation": "raw"})
    found = [mixed_unit_mode(r, as_tensor(X), 0) for r in (result, as_given)]
    assert found == [0, None]


def test_trajectories_hold_means_and_intervals_in_own_units():
    X = cohort().transpose("patient", "week", "lab")[:, ::-1]
    panels = draw(tc.plots.trajectories, Given().fit(X), X)
    assert [p.get_title().replace("\\", "") for p in panels] == LABS
    counts = cohort().values[GROUPS == 1, 1]
    np.testing.assert_allclose(
        panels[1].lines[1].get_xydata().T, [X.week[::-1], counts.mean(0)]
    )
    band = panels[1].collections[1].get_paths()[0].vertices
    ends = stats.ttest_1samp(counts[:, 0], 0).confidence_interval()
    np.testing.assert_allclose(np.unique(band[band[:, 0] == 0, 1]), ends)


def test_trajectories_show_the_features_that_differ_or_those_named():
    cells = np.random.default_rng(0).normal(size=(N, 40, 6)).cumsum(axis=2)
    cells[GROUPS == 2, 31] += 2 * np.arange(6)
    genes = [f"gene {k}" for k in range(40)]
    X = xr.DataArray(cells, {"gene": genes}, ["mouse", "gene", "day"])
    model = Given().fit(X)
    titles = [p.get_title() for p in draw(tc.plots.trajectories, model, X)]
    assert titles == ["gene 31"]
    named = draw(tc.plots.trajectories, model, X, features=["gene 9", "gene 2"])
    np.testing.assert_allclose(named[0].lines[0].get_ydata(), cells[::3, 9].mean(0))
    with pytest.raises(ValueError, match="'p53' is not an item of 'gene'"):
        tc.plots.trajectories(model, X, features="p53")


def test_residuals_and_leverage_match_their_definitions():
    X = batched().values
    X[7] += np.random.default_rng(1).normal(0, 4, (8, 6))
    model = tc.CPKMeans(4, 6, modes=0).fit(X)
    table, A = model.residuals(X), model.factors_[0]
    np.testing.assert_allclose(table["leverage"], np.diag(A @ np.linalg.pinv(A)))
    own = X[model.labels_ == model.labels_[0]]
    squares = np.mean((X[0] - own.mean(0)) ** 2) * len(own) / (len(own) - 1)
    assert table["residual"][0] == pytest.approx(np.sqrt(squares))
    assert table["residual"].idxmax() == 7
    assert table["high_residual"][7]


def test_top_items_are_the_largest_loadings():
    model = tc.CPKMeans(2, 2).fit(batched())
    table = model.top_items("sample", top=4).query("component == 1")
    best = np.argsort(-np.abs(model.factors_[0][:, 1]))[:4]
    assert table["name"].tolist() == [IDS[k] for k in best]
    assert table["loading"].tolist() == model.factors_[0][best, 1].tolist()
    with pytest.raises(ValueError, match="has no components"):
        Given().fit(batched()).top_items()


def with_evidence(asked, count, p):
    support = {
        "count": np.array([2, 3, 4]),
        "stability": np.array([0.9, 0.5, 0.4]),
        "split_stability": np.array([0.9, 0.3, 0.2]),
        "split_stands": np.array([True, False, False]),
    }
    return replace(
        result_of(Given(np.arange(N) % count).fit(cohort())),
        parameters={"n_clusters": asked, "alpha": 0.05},
        group_p_values={0: p},
        count_support={0: support},
        alternative_counts={0: [2]},
        notes={0: ["Compared by <logs>."]},
    )


@pytest.mark.parametrize(
    ("asked", "count", "p", "said", "unsaid"),
    [
        ("auto", 1, 0.4, "no split detected.*p = 0.4.*n_clusters=2", "support"),
        (3, 3, 0.4, "does not support the given count of 3: no split", "on offer"),
        (3, 3, 0.01, "does not support the given count of 3: the split", "on offer"),
        (1, 1, 0.01, "does not support the given count of 1", "no split"),
        (2, 2, 0.01, "2 clusters, as given.*Compared by", "does not support"),
    ],
)
def test_the_summary_weighs_the_count(asked, count, p, said, unsaid):
    result = with_evidence(asked, count, p)
    for text in (summary.text_summary(result), summary.html_summary(result)):
        assert re.search(said, text, re.S)
        assert unsaid not in text
    assert "<logs>" not in summary.html_summary(result)


def test_only_counts_whose_split_stands_are_offered_first_or_called_supported():
    others = {0: [3, 2]}
    single = replace(with_evidence("auto", 1, 0.4), alternative_counts=others)
    assert "on offer has 2 clusters" in summary.text_summary(single)
    assert (
        "on offer: 2"
        in draw(tc.plots.count_support, single).get_legend_handles_labels()[1]
    )
    fallen = replace(single, alternative_counts={0: [4, 3]})
    assert "on offer has 4 clusters" in summary.text_summary(fallen)
    several = replace(with_evidence("auto", 4, 0.01), alternative_counts=others)
    assert "(also supported: 2)" in summary.text_summary(several)
    assert "also supported" not in summary.text_summary(with_evidence(3, 3, 0.4))


def test_tied_modes_are_told_once(tmp_path, monkeypatch):
    monkeypatch.setattr(Figure, "savefig", lambda *_, **__: None)
    side = np.arange(30) % 2
    links = np.random.default_rng(0).normal(3 * (side[:, None] == side), 1, (3, 30, 30))
    coords = {"a_side": ("a", side), "b_side": ("b", side)}
    X = xr.DataArray(links + links.mT, coords, ["t", "a", "b"])
    model = tc.cluster(X, modes=["a", "b"], symmetric=["a", "b"])
    assert str(model).endswith("b: tied to a")
    assert sum("repeat the covariate" in text for text in model.warnings_) == 1
    tc.write_report(model, X, tmp_path / "page")
    page = (tmp_path / "page").read_text("utf-8")
    assert page.count("fall into 2 clusters") == 1
    assert "clusters of b were tied to those of a" in page


def test_the_plot_of_support_marks_the_splits_that_stand():
    ax = draw(tc.plots.count_support, with_evidence(3, 3, 0.01))
    assert [bar.get_height() for bar in ax.containers[0]] == [0.9]
    assert ax.lines[0].get_ydata().tolist() == [0.9, 0.5, 0.4]
    assert "given: 3" in ax.get_legend_handles_labels()[1]


@pytest.mark.parametrize("color", ["site", "age", known()["age"][::-1], BATCH])
def test_the_embedding_is_coloured_by_a_covariate(color):
    X = cohort(site=known()["site"].values, age=known()["age"].values)
    result = replace(result_of(Given().fit(X)), embeddings={0: X.values[:, 2]})
    points = draw(tc.plots.embedding, result, color=color).collections
    assert sum(len(p.get_offsets()) for p in points) == N
    if len(points) == 1:
        np.testing.assert_allclose(points[0].get_array(), known()["age"])


def test_the_report_leads_with_findings_and_ends_with_methods(tmp_path):
    X = cohort(**{"<u>arm": np.where(GROUPS == 0, "<b>drug", "none")})
    model = Given().fit(X)
    result = replace(result_of(model), parameters={"n_clusters": 3, "random_state": 7})
    tc.write_report(result, X, tmp_path / "page")
    page = re.sub(r'src="data:[^"]*"', "", (tmp_path / "page").read_text("utf-8"))
    assert not re.search("<[uib]>|<script|src=|chosen", page)
    lead, *_, methods = page.split("<h2")[1:]
    order = ["as asked", "repeat the covariate", "count falls over time", "relate to"]
    assert sorted(order, key=lead.index) == order
    for fact in (tc.__version__, "seed was 7", "patient, 3, was given"):
        assert fact in methods


def test_the_command_adjusts_and_shows_each_warning_once(tmp_path, capsys, monkeypatch):
    monkeypatch.setattr(Figure, "savefig", lambda *_, **__: None)
    X = batched().assign_coords(gene=[*"abcdefgh"], day=range(6))
    X.to_dataframe("value").to_csv(tmp_path / "assay.csv")
    command = ["fit", str(tmp_path / "assay.csv"), "-o", str(tmp_path), "--overwrite"]
    command += ["--method", "tbm", "--modes", "sample", "--n-clusters", "3"]
    assert main(command) == 0
    assert "".join(capsys.readouterr()).count("repeat the covariate 'batch'") == 1
    assert main([*command, "--adjust", "batch"]) == 0
    found = pd.read_csv(tmp_path / "clusters.csv")["cluster"]
    assert adjusted_rand_score(GROUPS, found) > 0.9


@pytest.mark.parametrize(
    ("name", "metadata", "mode", "covariate"),
    [
        ("gapminder.csv", None, 0, "continent"),
        ("farmm_X_array.RData", "farmm_df_samples.RData", 1, "study_group"),
    ],
)
def test_real_groups_or_the_split_on_offer_relate(name, metadata, mode, covariate):
    X = tc.read_tensor(real_file(name), metadata=metadata and real_file(metadata))
    model = tc.cluster(X, modes=mode)
    count = evidence.offered_count(result_of(model), mode)
    assert model.associate(n_clusters=count).loc[covariate, "q_value"] < 0.01


def test_a_schools_classes_are_found_in_its_contacts():
    path = real_file("primaryschool.csv.gz")
    X = tc.read_tensor(path, bins={0: 3600}, nodes=(1, 2), undirected=True)
    assert adjusted_rand_score(X.column_3, tc.cluster(X, modes=1).labels_) >= 0.85
