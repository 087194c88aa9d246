"""Tables, summaries, descriptions and model files, for every method."""

import copy
import datetime
import json
import shutil
import threading
import warnings
import zipfile
from concurrent.futures import ThreadPoolExecutor
from dataclasses import is_dataclass
from functools import cache

import numpy as np
import pandas as pd
import pytest
import xarray as xr
from helpers import ROOT, planted
from release import FINDERS, PARTITIONERS
from sklearn import config_context
from sklearn.exceptions import NotFittedError

import tensorclust_nb as tc
from tensorclust_nb.contracts import caution
from tensorclust_nb.estimators.registry import METHODS, estimator_class
from tensorclust_nb.estimators.shared.base import BlockEstimator, PartitionEstimator
from tensorclust_nb.results import tables
from tensorclust_nb.results.records import result_of
from tensorclust_nb.results.saving import format_1
from tensorclust_nb.results.statistics import descriptions

NAMES = ["<b>x</b>", "twin", "twin", "$\\bad$", "\x1b[2J", *"abcdefghi"]
X = xr.DataArray(
    tc.datasets.make_planted_blocks((14, 12, 10), 4, 60, random_state=0).tensor,
    {"site": NAMES, "day": pd.date_range("2024-01-01", periods=10)},
    ["site", "gene", "day"],
)


@cache
def fitted(method):
    with warnings.catch_warnings():
        warnings.simplefilter("ignore", tc.TensorClustWarning)
        if method != "every_record":
            return tc.cluster(X, method=method)
        cloud = np.random.default_rng(0).random((60, 3, 4))  # no groups, so diffusion
        return tc.cluster(cloud.cumsum(2) ** 3, modes=0, rank=4, center=1)


def assert_same(a, b):
    assert type(a) is type(b)
    if is_dataclass(a) or hasattr(a, "get_params"):
        assert_same(vars(a), vars(b))
    elif isinstance(a, dict):
        assert a.keys() == b.keys()
        assert_same([a[k] for k in a], [b[k] for k in a])
    elif isinstance(a, list | tuple):
        for pair in zip(a, b, strict=True):
            assert_same(*pair)
    else:
        np.testing.assert_array_equal(a, b, strict=True)


@pytest.mark.parametrize("method", METHODS)
def test_the_table_lists_every_item(method):
    model = fitted(method)
    table = model.to_frame()
    assert list(table)[:4] == ["mode", "index", "name", "cluster"]
    for mode, rows in table.groupby("mode"):
        k = X.dims.index(mode)
        assert set(rows["index"]) == set(range(X.shape[k]))
        if hasattr(model, "mode_labels_"):
            assert np.array_equal(rows["cluster"], model.mode_labels_[k])
        else:
            for b, block in enumerate(model.clusters_):
                assert np.array_equal(rows["index"][rows["cluster"] == b], block[k])
        if mode == "site":
            assert rows["name"].tolist() == [NAMES[i] for i in rows["index"]]
        if mode == "day":
            assert rows["name"].iloc[0] == "2024-01-01"


@pytest.mark.parametrize("method", METHODS)
def test_summaries_show_names_as_text(method):
    text, html = str(fitted(method)), fitted(method)._repr_html_()
    assert "site (14) × gene (12) × day (10)" in text
    assert "\x1b" not in text
    assert "<b>x" not in html


@pytest.mark.parametrize("method", METHODS)
def test_save_then_load_is_the_identity(method, tmp_path):
    fitted(method).save(tmp_path / "model")
    assert_same(tc.load(tmp_path / "model"), fitted(method))
    assert [path.name for path in tmp_path.iterdir()] == ["model"]


@pytest.mark.parametrize("method", METHODS)
def test_an_unfitted_model_says_so(method, tmp_path):
    model = estimator_class(method)()
    assert str(model) == repr(model)
    assert METHODS[method].estimator in model._repr_html_()
    for call in (model.to_frame, lambda: model.save(tmp_path / "model")):
        with pytest.raises(NotFittedError):
            call()


def rewritten(path, **changes):
    with zipfile.ZipFile(path) as archive:
        members = {name: archive.read(name) for name in archive.namelist()}
    members["model.json"] = json.dumps(json.loads(members["model.json"]) | changes)
    with zipfile.ZipFile(path, "w") as archive:
        for name, content in members.items():
            archive.writestr(name, content)
    return path


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"format": 4, "written_by": "9.0"}, "format 4.*Upgrade tensorclust_nb to 9.0"),
        ({"method": "read_tensor"}, "method must be one of"),
        ({"state": {"x_": {"DenseTensor": {}}}}, "'DenseTensor' is not a kind of"),
        ({"state": {"to_frame": 1}}, "'to_frame' is not a fitted attribute"),
        ({"state": {"_repr_html_": 1}}, "not a fitted attribute"),
        ({"added": {"fit": 1}}, "'fit' is not a fitted attribute"),
        ({"state": {}}, "damaged.*shape_ is missing"),
    ],
)
def test_foreign_and_newer_files_are_refused(tmp_path, changes, message):
    fitted("msc").save(tmp_path / "model")
    with pytest.raises(ValueError, match=message):
        tc.load(rewritten(tmp_path / "model", **changes))


def manifest_of(path):
    with zipfile.ZipFile(path) as archive:
        return json.loads(archive.read("model.json"))


@pytest.mark.parametrize("method", METHODS)
def test_every_fitted_attribute_is_declared(method, tmp_path):
    fitted(method).save(tmp_path / "model")
    manifest = manifest_of(tmp_path / "model")
    assert (manifest["format"], manifest["added"]) == (3, {})


@pytest.mark.parametrize(
    ("method", "name"),
    [
        ("cp_kmeans", "factors_"),
        ("cp_kmeans", "mode_labels_"),
        ("mcam", "affinities_"),
        ("msc", "scores_"),
        ("msc", "item_names_"),
        ("block_pursuit", "loadings_"),
        ("fused_orth_als", "confidence_"),
        ("fused_orth_als", "hierarchies_"),
    ],
)
def test_entries_in_the_wrong_modes_are_refused_on_loading(method, name, tmp_path):
    fitted(method).save(path := tmp_path / "model")
    state = manifest_of(path)["state"]
    with pytest.raises(ValueError, match=f"{name} does not fit.* 10 where 14"):
        tc.load(rewritten(path, state=state | {name: state[name][::-1]}))


@pytest.mark.parametrize(
    ("method", "name", "value", "message"),
    [
        ("cp_kmeans", "weights_", np.ones(9), "9 where 1"),
        ("cp_kmeans", "modes_", [3], "mode is out of range"),
        ("cp_kmeans", "rss_", "small", "a str is no float"),
        ("tbm", "core_", np.ones((2, 2)), "2 axes, not 3"),
        ("tbm", "mode_labels_", [np.full(14, -2), None, None], "label is out of"),
        ("msc", "clusters_", [[np.array([-1])] * 3], "index is out of range"),
        ("block_pursuit", "z_scores_", np.ones(2), "2 where 1"),
    ],
)
def test_a_file_that_would_not_load_is_not_written(
    method, name, value, message, tmp_path
):
    model = copy.copy(fitted(method))
    setattr(model, name, value)
    with pytest.raises(ValueError, match=f"{name} does not fit.*{message}"):
        model.save(tmp_path / "model")
    assert not list(tmp_path.iterdir())


def test_what_a_user_added_to_a_model_is_kept(tmp_path):
    class Noted(tc.MSC):
        def fit(self, X, y=None):
            caution("Before.")
            self.note_ = super().fit(X).shape_
            return self

    with pytest.warns(tc.TensorClustWarning):
        Noted().fit(X).save(path := tmp_path / "model")
    assert (tc.load(path).note_, tc.load(path).warnings_) == (X.shape, ["Before."])
    shutil.copy(ROOT / "tests/data/format_1_msc.tclust", path)
    state = manifest_of(path)["state"] | {"note_": "mine"}
    assert tc.load(rewritten(path, state=state)).note_ == "mine"


@pytest.mark.filterwarnings("ignore::tensorclust_nb.TensorClustWarning")
@pytest.mark.parametrize("method", METHODS)
def test_a_fit_keeps_its_warnings_until_the_next(method, tmp_path):
    with pytest.warns(tc.TensorClustWarning) as raised:
        model = tc.cluster(X.where(X.site != "<b>x</b>"), method)
    ours = (w for w in raised if w.category is tc.TensorClustWarning)
    assert model.warnings_ == list(dict.fromkeys(str(w.message) for w in ours))
    [absent] = [text for text in model.warnings_ if "no observed cell" in text]
    model.save(tmp_path / "model")
    assert absent in str(tc.load(tmp_path / "model"))
    assert "no observed cell" in model._repr_html_()
    assert "<b>x" not in model._repr_html_()
    assert absent not in model.fit(X).warnings_


@pytest.mark.parametrize("action", ["ignore", "once"])
def test_a_plugins_warning_is_kept_whatever_the_filter(action):
    def halves(rows, n_clusters, seed):
        warnings.warn("Halved.", tc.TensorClustWarning, stacklevel=1)
        return np.arange(len(rows)) % 2

    with warnings.catch_warnings(record=True, action=action):
        models = [tc.MCAM(2, clusterer=halves).fit(X) for _ in range(2)]
    assert [model.warnings_ for model in models] == [["Halved."]] * 2


class BySign(PartitionEstimator):
    def __init__(self, meanwhile=None):
        self.meanwhile = meanwhile

    def fit(self, X, y=None):
        sums = self._read(X).moments[0].sums
        if self.meanwhile:
            self.meanwhile()
        self.mode_labels_ = [(sums > sums.mean()).astype(int), None, None]
        return self


class Brightest(BlockEstimator):
    def fit(self, X, y=None):
        self.clusters_ = [
            tuple(np.sort(np.argsort(m.sums)[-4:]) for m in self._read(X).moments)
        ]
        caution("Only a <guess>.")
        return self


@pytest.mark.filterwarnings("ignore::tensorclust_nb.TensorClustWarning")
def test_fits_in_two_threads_keep_their_own_warnings():
    barrier = threading.Barrier(2, timeout=30)

    def fit(text):
        return BySign(lambda: (barrier.wait(), caution(text), barrier.wait())).fit(X)

    with ThreadPoolExecutor(2) as pool:
        assert [model.warnings_ for model in pool.map(fit, "ab")] == [["a"], ["b"]]


@pytest.mark.filterwarnings("ignore::tensorclust_nb.TensorClustWarning")
@pytest.mark.parametrize("cls", [BySign, Brightest])
def test_a_users_subclass_gets_tables_plots_and_the_report(cls, tmp_path):
    model, block = cls().fit(X), fitted("msc").clusters_[0]
    sites = model.to_frame("site")
    assert np.array_equal(sites["index"][sites["cluster"] == (cls is BySign)], block[0])
    assert model.block_means(X)["mean"].max() > 0.5
    assert cls.__name__ in str(model)
    tc.write_report(model, X, tmp_path / "page", cautions=["Only a <guess>."] * 2)
    assert (tmp_path / "page").read_text("utf-8").count("Only a &lt;guess&gt;.") == 1
    tc.write_report(model, X, tmp_path / "page")
    page = (tmp_path / "page").read_text("utf-8")
    assert page.count("<img") >= 2
    assert ("Only a &lt;guess&gt;." in page) == (cls is Brightest)


def test_a_callable_argument_is_reported_and_the_result_kept(tmp_path):
    model = tc.MSC().fit(X).set_params(selection=print)
    with pytest.warns(tc.TensorClustWarning, match="selection .* was not saved"):
        model.save(tmp_path / "model")
    assert tc.load(tmp_path / "model").to_frame().equals(model.to_frame())


def test_a_failed_save_keeps_the_earlier_file(tmp_path, monkeypatch):
    def fail(*_, **__):
        raise KeyboardInterrupt

    (path := tmp_path / "model").write_text("earlier")
    monkeypatch.setattr(np.lib.format, "write_array", fail)
    with pytest.raises(KeyboardInterrupt):
        fitted("msc").save(path)
    assert [p.read_text() for p in tmp_path.iterdir()] == ["earlier"]


@pytest.mark.parametrize("share_missing", [0, 0.2])
def test_means_match_a_group_by(share_missing):
    cells, _ = planted()
    cells[np.random.default_rng(0).random(cells.shape) < share_missing] = np.nan
    model = tc.FusedOrthALS(rank=3, n_clusters=[2, 3], modes=[2, 0]).fit(cells)
    i, _, k = np.indices(cells.shape).reshape(3, -1)
    rows, _, days = model.mode_labels_
    expected = (
        pd.Series(cells.ravel()).groupby([rows[i], days[k]]).agg(["mean", "count"])
    )
    np.testing.assert_allclose(model.block_means(cells), expected)
    slices = [np.ma.masked_invalid(cells[..., days == c]).mean(2) for c in range(2)]
    np.testing.assert_allclose(
        model.mean_slices(cells), np.ma.stack(slices).filled(np.nan)
    )


def test_a_blocks_mean():
    model = fitted("block_pursuit")
    block = X.values[np.ix_(*model.clusters_[0])]
    assert model.block_means(X).iloc[0].tolist() == pytest.approx([block.mean(), 64])


@pytest.mark.parametrize("most_cells", [2**24, 10])
def test_describe_names_the_difference_in_any_units(monkeypatch, most_cells):
    monkeypatch.setattr(descriptions, "_MOST_CELLS", most_cells)
    cells = np.random.default_rng(0).normal(size=(30, 6, 8))
    cells[:10, 4] += 6
    model = tc.FusedOrthALS(rank=1, n_clusters=2, modes=0).fit(cells)
    cells[:, 1] *= 1000
    best = model.describe(cells).iloc[0]
    assert best[["cluster", "mode", "index"]].tolist() == [0, "mode_1", 4]
    assert best["mean"] == pytest.approx(cells[:10, 4].mean())
    assert best["elsewhere"] == pytest.approx(cells[10:, 4].mean())
    assert best["contrast"] == pytest.approx(6 / cells[:, 4].std(), rel=0.1)


def test_fractional_names_are_short_on_screen_and_exact_in_tables():
    doses = 84 / 3.0001 ** np.arange(12)
    model = tc.MSC().fit(X.assign_coords(gene=doses))
    table = model.to_frame()
    assert table["name"][table["mode"] == "gene"].astype(float).tolist() == list(doses)
    shown = tables.item_names(result_of(model), 1, np.arange(12))
    assert shown[:3] == ["84", "28", "9.33"]
    assert list(map(float, shown)) == pytest.approx(doses, rel=0.01)


def test_other_data_than_the_fits_is_refused():
    for other in (X[:5], X[::-1]):
        with pytest.raises(ValueError, match=r"fitted to|same order"):
            fitted("msc").describe(other)


def test_arguments_in_the_wrong_place_are_explained():
    with pytest.raises(TypeError, match="The model comes first"):
        tc.plots.heatmap(X, fitted("msc"))
    with pytest.raises(ValueError, match=r"tc\.read_tensor"):
        tc.cluster("sales.csv")


def test_dates_match_in_any_type_and_after_loading(tmp_path):
    dates = [datetime.date(2024, 1, day) for day in range(1, 11)]
    dated = X.assign_coords(day=np.array(dates))
    model = tc.cluster(dated, modes="site", rank=1, n_clusters=2)
    with config_context(enable_metadata_routing=True):
        model.set_predict_request(mode=True).save(tmp_path / "model")
    model = tc.load(tmp_path / "model")
    for same in (dated, X, X.assign_coords(day=list(map(str, dates)))):
        assert model.block_means(same).equals(model.block_means(X.values))
        assert np.allclose(model.transform(same[..., ::-1]), model.embeddings_[0])


def test_new_slices_may_lack_items_but_not_add_them():
    model, gappy = fitted("fused_orth_als"), X.where(X.day > X.day[1])
    with pytest.warns(tc.TensorClustWarning, match="lacks 2 .* '2024-01-01'"):
        assert np.allclose(model.transform(X[..., 2:]), model.transform(gappy))
    with pytest.raises(ValueError, match=r"not fitted, such as '2025-01-01'"):
        model.predict(X.assign_coords(day=pd.date_range("2025", periods=10)))
    with pytest.raises(ValueError, match="share a name"):
        model.predict(X[::-1], "gene")


def test_a_frames_columns_are_matched_though_its_axes_have_no_names():
    frame = pd.DataFrame(X.values.mean(2), columns=list("abcdefghijkl"))
    model = tc.cluster(frame, modes=0, rank=1, n_clusters=2)
    assert np.allclose(model.transform(frame.iloc[:, ::-1]), model.embeddings_[0])
    assert model.predict(frame.iloc[3, ::-1]).tolist() == [model.labels_[3]]


def test_a_model_that_found_nothing_still_has_tables():
    noise = np.random.default_rng(0).normal(size=(9, 9, 9))
    model = tc.BlockPursuit().fit(noise)
    assert "no block stands out" in str(model)
    assert (model.to_frame()["cluster"] == -1).all()
    assert model.describe(noise).empty
    assert model.block_means(noise).empty
    assert model.mean_slices(noise).shape == (0, 9, 9)


def kept(name):
    """Load a file that was saved from `fitted(name)`. Never write it again."""
    return tc.load(ROOT / "tests" / "data" / f"format_1_{name}.tclust")


@pytest.mark.parametrize("method", [*PARTITIONERS, *FINDERS])
def test_format_1_is_converted_to_the_attributes_of_today(method):
    assert set(vars(kept(method))) == set(vars(fitted(method)))
    assert kept(method).warnings_ == []
    assert METHODS[method].estimator in str(kept(method))


def test_a_kept_file_holds_every_record_of_format_1():
    with zipfile.ZipFile(ROOT / "tests/data/format_1_every_record.tclust") as archive:
        manifest = archive.read("model.json").decode()
    assert [tag for tag in format_1.RECORDS if f'{{"{tag}": {{' not in manifest] == []
    model = kept("every_record")
    assert np.mean(model.predict(model.reconstruct()) == model.labels_) > 0.9


@pytest.mark.parametrize("method", ["fused_orth_als", "msc", "block_pursuit"])
def test_files_of_format_1_keep_their_results(method):
    model = kept(method)
    block = np.flatnonzero(X.mean(["gene", "day"]) > 0.5)
    sites = model.to_frame("site")
    assert sites["name"].tolist() == NAMES
    together = sites["cluster"] == sites["cluster"].iloc[block[0]]
    assert np.array_equal(sites["index"][together], block)
    assert not model.describe(X).empty
    if method == "fused_orth_als":
        assert tc.metrics.variance_explained(X, model.reconstruct()) > 0.6
        assert np.array_equal(model.predict(X), model.labels_)
        assert np.array_equal(model.cut(2), model.labels_)
        assert model.fusion_path()[1].shape[1] == 14
    if method == "msc":
        assert model.similarities_[0].shape == (14, 14)
