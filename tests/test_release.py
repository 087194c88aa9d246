"""Programs and files from every release keep working. Additions are allowed."""

import json
from functools import reduce

import networkx as nx
import numpy as np
import pandas as pd
import pytest
import release
import xarray as xr
from helpers import as_lists, planted, same_partitions
from release import BLOCK, FINDERS, PARTITIONERS
from sklearn.base import clone
from sklearn.cluster import KMeans

import tensorclust_nb as tc
from tensorclust_nb.cli import main

PINNED = json.loads(release.INTERFACE.read_text("utf-8"))
RELEASES = PINNED, json.loads(release.INTERFACE_0_2.read_text("utf-8"))
CELLS, TRUTH = planted()
X = xr.DataArray(
    CELLS, {"site": [f"s{i:02}" for i in range(12)]}, ["site", "gene", "day"]
)
GEOMETRIES = ("euclidean", "cosine", "diffusion", "symmetric", "published", "gaps")
# The recordings list every attribute. Only those that the user docs show are promised.
UNDOCUMENTED = {"modes_", "observed_items_"}
PROBLEMS = {
    "rank": ["max_rank", "rss", "held_out"],
    "lam": ["grid", "evaluate"],
    "count": ["rows", "max_count", "partition", "p_value"],
    "slices": ["scores", "p_values", "directions", "alpha"],
}


def pinned(section):
    return [pair for pins in RELEASES for pair in pins[section].items()]


@pytest.mark.parametrize(("name", "old"), pinned("names"))
def test_a_public_name_takes_the_same_calls(name, old):
    symbol = reduce(getattr, name.split("."), tc)
    if not old:
        assert callable(symbol)
        return
    new = release.parameters(symbol)
    if name == "FusedOrthALS":  # The count's ceiling was lifted; see CHANGELOG.md.
        old = [[*p[:2], "None"] if p[0] == "max_clusters" else p for p in old]
    if name == "TriCluster":  # Its tolerance is now calibrated; see CHANGELOG.md.
        old = [[*p[:2], "'auto'"] if p[0] == "epsilon" else p for p in old]
    positional = [p for p in old if p[1].startswith("POSITIONAL")]
    assert new[: len(positional)] == positional
    assert [p for p in new if p in old] == old
    added = [p for p in new if p not in old and not p[1].startswith("VAR")]
    assert [p for p in added if p[2] is None] == []


def test_errors_and_warnings_keep_their_base_classes():
    assert issubclass(tc.PluginError, RuntimeError)
    assert issubclass(tc.TensorClustWarning, UserWarning)


def test_tracy_widom_stays_importable():
    from tensorclust_nb.msc.tracy_widom import eigenvalue_p_values, tracy_widom_tail

    assert callable(eigenvalue_p_values)
    # The 95th and 99th percentiles, from Johnstone's table.
    tail = tracy_widom_tail(np.array([0.9793, 2.0234]))
    assert tail == pytest.approx([0.05, 0.01], rel=0.01)


@pytest.mark.parametrize("method", PINNED["methods"])
def test_a_fit_and_a_kept_file_have_the_attributes(method):
    for model in (release.fitted(method), release.load(method)):
        assert type(model).__name__ == PINNED["methods"][method]
        promised = set(PINNED["fitted"][method]) - UNDOCUMENTED
        assert [name for name in promised if not hasattr(model, name)] == []


@pytest.mark.parametrize(
    ("pins", "read"),
    [
        (pinned("returned"), release.returned_objects),
        (PROBLEMS.items(), release.problems),
    ],
)
def test_what_users_and_selectors_are_handed_keeps_its_fields(pins, read):
    objects = read()
    for key, names in pins:
        assert [name for name in names if not hasattr(objects[key], name)] == []


def test_the_built_in_plugins_keep_their_names():
    for kind, names in pinned("plugins"):
        assert set(names) <= set(tc.plugins.available()[kind])


@pytest.mark.parametrize(("command", "old"), pinned("flags"))
def test_a_command_keeps_its_flags(command, old):
    new = release.flags()[command]
    assert new["arguments"][: len(old["arguments"])] == old["arguments"]
    assert old["options"].items() <= new["options"].items()


@pytest.mark.parametrize("name", [*PARTITIONERS, *FINDERS, "every_record", *GEOMETRIES])
def test_a_file_of_format_1_gives_what_it_gave(name, tmp_path):
    with np.load(release.RESULTS) as file:
        data = file[name] if name in file else release.labelled(file["block"])
        prefix = f"{name}/"
        old = {k.removeprefix(prefix): file[k] for k in file if k.startswith(prefix)}
    assert "to_frame.cluster" in old
    release.load(name).save(tmp_path / "again")
    for model in (release.load(name), tc.load(tmp_path / "again")):
        new = dict(release.results(model, data))
        for key, expected in old.items():
            if expected.dtype.kind == "f":
                np.testing.assert_allclose(new[key], expected, 1e-6, 1e-8, err_msg=key)
            else:
                np.testing.assert_array_equal(new[key], expected, err_msg=key)


def test_a_program_that_fits_explains_and_saves(tmp_path):
    model = tc.cluster(X)
    assert same_partitions(model.mode_labels_, TRUTH)
    assert model.n_clusters_ == [3, 2, 2]
    assert tc.metrics.clustering_error(TRUTH[0], model.labels_) == 0
    assert tc.metrics.variance_explained(CELLS, model.reconstruct()) > 0.95
    assert model.to_frame("site")["name"].tolist() == X.site.values.tolist()
    assert model.mean_slices(X, "site").shape == (3, 10, 8)
    assert len(model.block_means(X)) == 12
    assert set(model.describe(X)["cluster"]) == {0, 1, 2}
    assert len(set(model.cut(2))) == 2
    assert len(model.transform(X[:5])) == 5
    assert tc.plots.heatmap(model, X).get_ylabel().startswith("site")
    model.save(tmp_path / "model")
    assert np.array_equal(tc.load(tmp_path / "model").predict(X), model.labels_)


@pytest.mark.parametrize("algorithm", ["refined", "published"])
def test_a_program_that_gives_its_arguments_by_position(algorithm):
    model = tc.FusedOrthALS(2, 0.0, [3, 2], modes=["site", -1], algorithm=algorithm)
    model = release.quietly(clone(model).fit, X)
    assert (model.rank_, model.lam_, model.n_clusters_) == (2, 0, [3, None, 2])
    assert [factor.shape for factor in model.factors_] == [(12, 2), (10, 2), (8, 2)]
    assert same_partitions(model.mode_labels_[::2], TRUTH[::2])


def test_a_program_that_compares_methods():
    found = tc.compare(X, ["cp_kmeans", tc.TensorBlockModel()], n_clusters=[3, 2, 2])
    assert found.table["clusters: site"].tolist() == [3, 3]
    assert (found.agreement == 1).all(axis=None)


def test_a_program_that_finds_blocks(tmp_path):
    for model in (tc.MSC(None, 0.05, "gap", 1), tc.BlockPursuit(0.01, 3)):
        assert as_lists(model.fit(BLOCK.tensor).clusters_) == as_lists(BLOCK.blocks)
    tc.write_report(model, BLOCK.tensor, tmp_path / "page", "Title", ["Take care."])
    assert "Take care." in (tmp_path / "page").read_text("utf-8")


def test_a_program_that_fuses():
    problem = [0, 1, 4], [[0, 1], [1, 2]], [1, 0.5]
    assert tc.fused_lasso(*problem, 1, "dual_path") == pytest.approx([0.75, 0.75, 3.5])
    assert tc.fused_lasso_path(*problem).at(1) == pytest.approx([0.75, 0.75, 3.5])


def test_a_script_that_runs_the_command(tmp_path, capsys):
    table, out = tmp_path / "cells.csv", tmp_path / "out"
    X.to_series().rename("level").to_csv(table)
    reading = ["--columns", "site,gene,day", "--values", "level"]
    assert main(["fit", str(table), "-o", str(out), "--modes", "site", *reading]) == 0
    clusters = pd.read_csv(out / "clusters.csv")
    assert list(clusters)[:4] == ["mode", "index", "name", "cluster"]
    assert same_partitions([clusters["cluster"]], TRUTH[:1])
    assert (out / "report.html").exists()
    assert main(["predict", str(out / "model.tclust"), str(table), *reading]) == 0
    assert f"site,11,s11,{clusters['cluster'][11]}" in capsys.readouterr().out


class Plugin:
    """One offer through each hook, as a third party would have written it."""

    def __init__(self):
        self.called = set()

    @tc.plugins.hookimpl
    def tensorclust_fuse_solvers(self):
        def solve(values, edges, weights, lam):
            self.called.add("fuse_solver")
            return tc.fused_lasso(values, edges, weights, lam)

        return {"mine": solve}

    @tc.plugins.hookimpl
    def tensorclust_weight_graphs(self):
        def link(rows):
            self.called.add("weight_graph")
            return nx.path_graph(np.argsort(rows[:, 0]).tolist())

        return {"mine": link}

    @tc.plugins.hookimpl
    def tensorclust_clusterers(self):
        def group(rows, n_clusters, seed):
            self.called.add("clusterer")
            return KMeans(n_clusters, n_init=3, random_state=seed).fit_predict(rows)

        return {"mine": group}

    @tc.plugins.hookimpl
    def tensorclust_selectors(self):
        def rank(problem):
            self.called.add("rank")
            assert problem.rss(2) < problem.rss(1) < problem.rss(0)
            assert problem.held_out(2) > 0
            return min(2, problem.max_rank)

        def lam(problem):
            self.called.add("lam")
            rss, n_values = problem.evaluate(problem.grid[0])
            assert min(rss, n_values) > 0
            return problem.grid[0]

        def count(problem):
            self.called.add("n_clusters")
            assert len(problem.partition(3)) == len(problem.rows) >= problem.max_count
            return tc.Selection(3, np.array([2, 3]), np.array([1.0, 0.0]), "mine")

        def slices(problem):
            return np.sort(np.argsort(problem.scores)[-4:])

        offers = {"rank": rank, "lam": lam, "count": count, "slices": slices}
        return {f"{target}.mine": select for target, select in offers.items()}


@pytest.mark.parametrize(
    "argument",
    ["fuse_solver", "weight_graph", "clusterer", "rank", "lam", "n_clusters"],
)
def test_a_plugin_is_used(argument):
    plugin, options = Plugin(), {"lam": 0.01, "n_clusters": 3, argument: "mine"}
    with tc.plugins.registered(plugin):
        model = release.quietly(tc.cluster, X, modes=0, **options)
    assert plugin.called == {argument}
    assert same_partitions([model.labels_], TRUTH[:1])


def test_a_plugin_selects_slices():
    with tc.plugins.registered(Plugin()):
        model = tc.MSC(selection="mine").fit(BLOCK.tensor)
    assert as_lists(model.clusters_) == as_lists(BLOCK.blocks)
