"""The Fuse solvers, against stored optima and against the optimality conditions."""

import json
from pathlib import Path

import numpy as np
import pytest
from scipy.optimize import linprog
from scipy.sparse import coo_array, eye_array, hstack

import tensorclust_nb as tc
from tensorclust_nb.fuse.auto import auto, fuse_columns
from tensorclust_nb.fuse.graph import clean_graph, fusing_lam
from tensorclust_nb.graphs.builders import chain, knn
from tensorclust_nb.selectors.lam import lam_grid

CASES = json.loads(Path(__file__).with_name("fused_lasso_cases.json").read_text())
GENERAL = ["auto", "dual_path", "min_cut"]
ALL = [*GENERAL, "chain"]


def violation(values, edges, weights, lam, fused):
    """How far any allowed flow is from turning `values` into `fused`.

    An edge between unequal values must be full, so a fused group that is only nearly
    level fails too.
    """
    n, m = len(values), len(edges)
    signs = np.sign(fused[edges[:, 0]] - fused[edges[:, 1]])
    limits = np.minimum(lam * weights, 1e6)
    ends = (edges.T.ravel(), np.tile(np.arange(m), 2))
    outflow = coo_array((np.repeat([1.0, -1.0], m), ends), shape=(n, m))
    low, high = np.where(signs > 0, 1, -1), np.where(signs < 0, -1, 1)
    result = linprog(
        np.r_[np.zeros(m), np.ones(2 * n)],
        A_eq=hstack([outflow, eye_array(n), -eye_array(n)]),
        b_eq=values - fused,
        bounds=[*zip(low * limits, high * limits, strict=True), *[(0, None)] * 2 * n],
    )
    return result.fun


def random_problem(seed):
    """A multigraph, often disconnected; in turn plain, tied, or wildly weighted."""
    rng = np.random.default_rng(seed)
    n = rng.integers(2, 30)
    edges = rng.integers(n, size=(rng.integers(1, 4 * n), 2))
    values, weights = rng.normal(size=n), rng.uniform(0.1, 2, len(edges))
    if seed % 4 in (1, 2):
        values = rng.integers(4, size=n) / 10
    if seed % 4 == 2:
        weights = rng.integers(3, size=len(edges)).astype(float)
    if seed % 4 == 3:
        weights = 10 ** rng.uniform(-30, 1, len(edges))
    return values, edges, weights


@pytest.mark.parametrize("case", CASES)
def test_every_solver_matches_the_stored_optima(case):
    problem = case["values"], case["edges"], case["weights"]
    path = tc.fused_lasso_path(*problem)
    for lam, expected in zip(case["lams"], case["solutions"], strict=True):
        assert path.at(lam) == pytest.approx(expected, abs=2e-6)
        for solver in GENERAL:
            found = tc.fused_lasso(*problem, lam, solver)
            assert found == pytest.approx(expected, abs=2e-6)


@pytest.mark.parametrize("seed", range(40))
def test_solutions_meet_the_optimality_conditions(seed):
    problem = random_problem(seed)
    for lam in [0.0125, 0.05, 0.5, 1e12]:
        for solver in ["dual_path", "min_cut"]:
            fused = tc.fused_lasso(*problem, lam, solver)
            assert violation(*problem, lam, fused) < 1e-6


@pytest.mark.parametrize("seed", range(40))
def test_the_path_is_straight_between_its_knots_and_bends_at_them(seed):
    problem = random_problem(seed)
    path = tc.fused_lasso_path(*problem)
    assert (np.diff(path.knots) < 0).all()
    assert path.knots[-1] == 0
    assert (path.solutions[-1] == problem[0]).all()
    between = (path.knots[1:] + path.knots[:-1]) / 2
    for lam in [*path.knots, *between, 2 * path.knots[0]]:
        assert path.at(lam) == pytest.approx(tc.fused_lasso(*problem, lam), abs=1e-9)
    lams = np.r_[2 * path.knots[0], path.knots]
    if seed % 4 < 3 and len(lams) > 2:
        steps = np.diff([path.solutions[0], *path.solutions], axis=0)
        slopes = steps / np.diff(lams)[:, None]
        assert (np.abs(np.diff(slopes, axis=0)).max(axis=1) > 1e-7).all()


def test_groups_that_split_can_meet_again():
    # The strong edge drags node 1 up past node 2, so the weak edge changes sign.
    path = tc.fused_lasso_path([10, 0, 1], [[0, 1], [1, 2]], [1, 0.01])
    gaps = path.solutions[:, 1] - path.solutions[:, 2]
    assert np.sign(gaps).tolist() == [0, 1, 0, 0, -1]


def test_the_knots_of_a_weighted_chain():
    path = tc.fused_lasso_path([0, 1, 4], [[0, 1], [1, 2]], [1, 0.5])
    assert path.knots == pytest.approx([14 / 3, 2 / 3, 0])


@pytest.mark.parametrize("seed", range(12))
def test_the_chain_solver_is_optimal_with_gaps_and_ties(seed):
    rng = np.random.default_rng(seed)
    values = rng.normal(size=60).round(seed % 3)
    edges = rng.permutation(chain(values)[0])
    weights = rng.choice([0, 1e-20, 0.5, 1, 1, 3], 59)
    for lam in [0.01, 0.5, 4, 1e14]:
        fused = tc.fused_lasso(values, edges, weights, lam, "chain")
        assert violation(values, edges, weights, lam, fused) < 1e-6


def test_large_graphs_are_solved_exactly():
    rng = np.random.default_rng(0)
    rows = rng.normal(size=(4, 3))[rng.integers(4, size=600)]
    rows += 0.5 * rng.normal(size=rows.shape)
    problem = rows[:, 0], *knn(rows)
    for lam in [0.1, 3]:
        fused = tc.fused_lasso(*problem, lam)
        assert violation(*problem, lam, fused) < 1e-6
        assert tc.fused_lasso(*problem, lam, "dual_path") == pytest.approx(fused)


def test_renumbering_a_large_graph_changes_nothing():
    rng = np.random.default_rng(0)
    rows = rng.normal(size=(100, 2))
    edges, weights = knn(rows)
    expected = tc.fused_lasso(rows[:, 0], edges, weights, 0.3, "dual_path")
    # Ninety shuffled copies of that graph, and a hundred nodes without edges.
    nodes, values = rng.permutation(9100).reshape(91, 100), np.empty(9100)
    values[nodes] = rows[:, 0]
    links = nodes[1:, edges].reshape(-1, 2)
    fused = tc.fused_lasso(values, links, np.tile(weights, 90), 0.3)
    np.testing.assert_allclose(fused[nodes[1:]] - expected, 0, atol=1e-12)
    assert np.array_equal(fused[nodes[0]], rows[:, 0])


def test_a_grid_full_of_ties():
    index = np.arange(144).reshape(12, 12)
    edges = np.r_[
        np.c_[index[:, :-1].ravel(), index[:, 1:].ravel()],
        np.c_[index[:-1].ravel(), index[1:].ravel()],
    ]
    values = (index // 12 // 2 + index % 12 // 3).ravel() % 3.0
    problem = values, edges, np.ones(len(edges))
    path = tc.fused_lasso_path(*problem)
    for lam, fused in zip(path.knots, path.solutions, strict=True):
        assert violation(*problem, lam, fused) < 1e-6
        assert violation(*problem, lam, tc.fused_lasso(*problem, lam)) < 1e-6


@pytest.mark.parametrize("solver", ALL)
class TestOddGraphs:
    def test_unconnected_nodes_keep_their_values(self, solver):
        values = [0.1, 0.7, 0.3]
        assert tc.fused_lasso(values, [], [], 1, solver).tolist() == values
        assert tc.fused_lasso(values, [[0, 1]], [1], 0, solver).tolist() == values
        fused = tc.fused_lasso(values, [[0, 1]], [1], 9, solver)
        assert fused[0] == fused[1] == pytest.approx(0.4)
        assert fused[2] == 0.3
        assert tc.fused_lasso([], [], [], 1, solver).shape == (0,)

    def test_parallel_edges_add_and_loops_do_nothing(self, solver):
        fused = tc.fused_lasso([0, 10], [[0, 1], [1, 0], [1, 1]], [1, 2, 5], 1, solver)
        assert fused == pytest.approx([3, 7])

    @pytest.mark.parametrize("scale", [1e-150, 1e-12, 1e12, 1e150])
    def test_units_do_not_matter(self, solver, scale):
        values = np.array([0, 1, 4]) * scale
        fused = tc.fused_lasso(values, [[0, 1], [1, 2]], [1, 0.5], scale, solver)
        assert fused / scale == pytest.approx([0.75, 0.75, 3.5])

    def test_an_enormous_lam_gives_the_mean(self, solver):
        fused = tc.fused_lasso([0, 0.1, 0.5], [[0, 1], [1, 2]], [9, 9], 1e308, solver)
        assert fused == pytest.approx([0.2] * 3)

    def test_read_only_and_narrow_inputs_are_left_alone(self, solver):
        inputs = np.uint8([255, 9, 0])[::2], np.uint8([[1, 0]]), np.float16([1])
        for array in inputs:
            array.flags.writeable = False
        assert tc.fused_lasso(*inputs, 5, solver) == pytest.approx([250, 5])


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"values": [0, np.nan, 1]}, "values must be finite"),
        ({"values": np.ma.masked_equal([0, 1, 2], 1)}, "values must be finite"),
        ({"values": [0, 1j, 1]}, "values must be real"),
        ({"values": [[0, 1, 2]]}, "values must have one dimension"),
        ({"edges": [[0, 3]]}, "edges must hold indices from 0 to 2"),
        ({"edges": [[-1, 1]]}, "edges must hold indices from 0 to 2"),
        ({"edges": [[0, 0.5]]}, "edges must be whole"),
        ({"edges": [0, 1]}, "edges must have shape"),
        ({"weights": [-1]}, "weights must not be negative"),
        ({"weights": [np.inf]}, "weights must be finite"),
        ({"weights": [1, 1]}, "weights must have one entry"),
        ({"lam": -1}, "lam must be"),
        ({"solver": "magic"}, "solver must be .*'dual_path'"),
        ({"solver": "chain"}, "join each item to the next"),
    ],
)
def test_bad_input_is_refused_by_name(change, message):
    good = {"values": [0, 1, 2], "edges": [[0, 2]], "weights": [1], "lam": 1}
    with pytest.raises(ValueError, match=message):
        tc.fused_lasso(**good | change)


@pytest.mark.parametrize("seed", range(12))
def test_the_fusing_lam_is_at_least_the_first_knot(seed):
    values, *graph = random_problem(seed)
    graph = clean_graph(*graph, len(values))
    columns = np.column_stack([values, values[::-1]])
    first = max(tc.fused_lasso_path(column, *graph).knots[0] for column in columns.T)
    assert fusing_lam(columns, *graph) >= first * (1 - 1e-9)
    exact = tc.fused_lasso_path(values, *chain(values)).knots[0]
    assert fusing_lam(values, *chain(values)) == pytest.approx(exact)


def test_a_vanishing_weight_leaves_the_grid_of_lam_finite():
    graph = np.array([[0, 1], [1, 2]]), np.array([1, 1e-320])
    grid = lam_grid({0: np.array([[0.0], [1], [9]])}, {0: graph}, variance=1.0)
    assert len(grid) > 1
    assert np.isfinite(grid).all()


@pytest.mark.parametrize("n", [40, 400, 8100])
def test_columns_fused_together_are_as_fused_alone(n):
    rows = np.random.default_rng(0).normal(size=(n, 5)) * [1, 1e-9, 1, 1e6, 1]
    edges, weights = knn(rows[:, ::2])
    found = fuse_columns(auto, rows, edges, weights, 0.3)
    for column, fused in zip(rows.T, found.T, strict=True):
        solver = "dual_path" if n < 100 else "min_cut"
        alone = tc.fused_lasso(column, edges, weights, 0.3, solver=solver)
        np.testing.assert_allclose(fused, alone, atol=1e-10 * np.abs(column).max())
