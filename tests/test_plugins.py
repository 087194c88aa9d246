"""Registering, finding and guarding plugins."""

import os
import shutil
import subprocess
import sys
import zipfile
from dataclasses import dataclass

import numpy as np
import pytest
from helpers import ROOT, planted

import tensorclust_nb as tc
from tensorclust_nb.fuse.min_cut import min_cut
from tensorclust_nb.plugins import hookimpl, registry

PROBLEM = (np.array([0.0, 1, 4]), np.array([[0, 1], [1, 2]]), np.array([1, 0.5]), 1.0)
ROWS = np.arange(6.0).reshape(3, 2)


def offering(answer, hook="tensorclust_fuse_solvers"):
    """A new class of a fixed name each time, as rerunning a notebook cell gives."""
    return type("Mine", (), {hook: hookimpl(lambda self: answer)})()


def constant(level):
    return {"mine": lambda values, *_: np.full(len(values), level)}


def solvers():
    return tc.plugins.available()["fuse_solvers"]


@dataclass(frozen=True)
class Question:
    rows: np.ndarray

    def check(self, value):
        if value not in (1, 2, 3):
            raise ValueError("the count must be from 1 to 3.")


def test_registering_again_replaces_and_unregistering_removes():
    tc.plugins.register(offering(constant(1) | {"old": min_cut}))
    name = tc.plugins.register(offering(constant(2)))
    assert tc.fused_lasso(*PROBLEM, "mine")[0] == 2
    assert "old" not in solvers()
    tc.plugins.unregister(name)
    assert "mine" not in solvers()
    with pytest.raises(ValueError, match="No plugin is registered"):
        tc.plugins.unregister(name)


def test_the_context_manager_restores_what_it_replaced():
    with tc.plugins.registered(offering(constant(1))):
        with pytest.raises(KeyError), tc.plugins.registered(offering(constant(2))):
            raise KeyError
        assert tc.fused_lasso(*PROBLEM, "mine")[0] == 1
    assert "mine" not in solvers()


def test_a_class_or_a_bare_hook_is_a_plugin_too():
    @hookimpl
    def tensorclust_fuse_solvers():
        return constant(3)

    for plugin in [tensorclust_fuse_solvers, type(offering(constant(3)))]:
        with tc.plugins.registered(plugin):
            assert tc.fused_lasso(*PROBLEM, "mine")[0] == 3


@pytest.mark.parametrize(
    ("plugin", "message"),
    [
        (offering(constant(1), "tensorclust_fuse_solver"), "unknown hook"),
        (offering([min_cut]), "must return a mapping"),
        (offering({"mine": 3}), "must return a mapping"),
        (object(), "offers nothing"),
    ],
)
def test_a_malformed_plugin_is_refused_at_once(plugin, message):
    before = tc.plugins.available()
    with pytest.raises(tc.PluginError, match=f"(?s)'faulty'.*{message}"):
        tc.plugins.register(plugin, "faulty")
    assert tc.plugins.available() == before


CALLS = {
    "solver": lambda spec: registry.fuse_solver(spec)(*PROBLEM),
    "graph": lambda spec: registry.weight_graph(spec)(ROWS),
    "clusterer": lambda spec: registry.clusterer(spec)(ROWS, 2, 0),
    "selector": lambda spec: registry.selector("count", spec, "n")(Question(ROWS)),
}


@pytest.mark.parametrize(
    ("kind", "answer"),
    [
        ("solver", [0, 1]),
        ("solver", [0, np.nan, 1]),
        ("solver", None),
        ("graph", ([[0, 3]], [1])),
        ("graph", ([[0, 1]], [np.nan])),
        ("graph", np.eye(3)),
        ("clusterer", [0, 1]),
        ("clusterer", [0, 0.5, 1]),
        ("clusterer", ["a", "b", "a"]),
        ("selector", 7),
        ("selector", tc.Selection(0)),
    ],
)
def test_a_bad_answer_names_the_plugin(kind, answer):
    def culprit(*_):
        return answer

    with pytest.raises(tc.PluginError, match="'culprit' gave a bad answer"):
        CALLS[kind](culprit)


@pytest.mark.parametrize("kind", CALLS)
def test_a_plugin_cannot_corrupt_its_inputs_and_its_error_is_named(kind):
    def vandal(*arguments):
        for argument in arguments:
            if isinstance(array := getattr(argument, "rows", argument), np.ndarray):
                array[...] = -7
        raise ZeroDivisionError

    with pytest.raises(tc.PluginError, match="'vandal' raised ZeroDivisionError"):
        CALLS[kind](vandal)
    assert all((array >= 0).all() for array in [*PROBLEM[:3], ROWS])


def test_an_unknown_name_lists_the_choices():
    with pytest.raises(ValueError, match=r"clusterer must be .*'kmeans'.*got 'magic'"):
        registry.clusterer("magic")


def test_a_selector_serves_its_own_target_or_all_of_them():
    offers = {"count.pick": lambda _: 1, "pick": lambda _: 2, "rank.only": lambda _: 3}
    with tc.plugins.registered(offering(offers, "tensorclust_selectors")):
        assert CALLS["selector"]("pick").value == 1
        assert registry.selector("rank", "pick", "rank")(Question(ROWS)).value == 2
        with pytest.raises(ValueError, match="'pick'"):
            CALLS["selector"]("only")


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("solver", ["auto", "dual_path", "min_cut"])
def test_the_built_in_solvers_pass_the_check(solver):
    tc.plugins.check_fuse_solver(solver, tolerance=1e-12)


def test_the_check_catches_wrong_and_uneven_solvers():
    with pytest.raises(tc.PluginError, match="misses the optimum"):
        tc.plugins.check_fuse_solver(lambda y, e, w, lam: min_cut(y, e, w, lam / 2))
    with pytest.raises(tc.PluginError, match="On no edges"):
        tc.plugins.check_fuse_solver(lambda y, e, w, x: min_cut(y, e, w, x + 0 * w[0]))
    with pytest.warns(tc.TensorClustWarning, match="close but not equal"):
        tc.plugins.check_fuse_solver(lambda y, *rest: min_cut(y, *rest) + 1e-9 * y)


USE_INSTALLED = """
import warnings

import tensorclust_admm  # first, as the plugin's own tests would
import tensorclust_nb as tc

with warnings.catch_warnings(record=True) as caught:
    warnings.simplefilter("always")
    tc.plugins.check_fuse_solver("admm")
    assert "centred" in tc.plugins.available()["representations"]
    print(tc.fused_lasso([0, 4], [[0, 1]], [1], 1))
for warning in caught:
    print(warning.message)
"""
SQUATTER = """
from tensorclust_nb.plugins import hookimpl

@hookimpl
def tensorclust_fuse_solvers():
    return {"auto": lambda values, *rest: values}
"""


def test_installed_plugins_are_found_and_bad_ones_only_warn(tmp_path):
    source, site = tmp_path / "source", tmp_path / "site"
    shutil.copytree(ROOT / "examples" / "tensorclust_admm", source)
    build = "from setuptools.build_meta import build_wheel; build_wheel('dist')"
    subprocess.run([sys.executable, "-c", build], cwd=source, check=True)
    [wheel] = (source / "dist").glob("*.whl")
    with zipfile.ZipFile(wheel) as archive:
        archive.extractall(site)
    (site / "squatter.py").write_text(SQUATTER)
    info = site / "bad-1.dist-info"
    info.mkdir()
    (info / "METADATA").write_text("Name: bad\nVersion: 1\n")
    (info / "entry_points.txt").write_text(
        "[tensorclust]\nabsent = no_such_module\nsquatter = squatter\n"
    )
    result = subprocess.run(
        [sys.executable, "-c", USE_INSTALLED],
        env={**os.environ, "PYTHONPATH": os.pathsep.join([str(site), str(ROOT)])},
        capture_output=True,
        text=True,
    )
    assert result.returncode == 0, result.stderr
    fused, absent, squatter = result.stdout.splitlines()
    assert fused == "[1. 3.]"
    assert "'absent' (no_such_module) is skipped" in absent
    assert "'squatter' offers 'auto'" in squatter


@pytest.mark.parametrize("algorithm", ["refined", "published"])
def test_a_fit_calls_the_registered_solver(algorithm):
    calls = []

    def solver(*problem):
        calls.append(problem[3])
        return min_cut(*problem)

    X, _ = planted()
    options = {"rank": 2, "lam": 0.5, "algorithm": algorithm, "n_jobs": 2}
    with tc.plugins.registered(offering({"mine": solver})):
        model = tc.cluster(X, fuse_solver="mine", **options)
    assert set(calls) == {0.5}
    assert model.reconstruct() == pytest.approx(tc.cluster(X, **options).reconstruct())
