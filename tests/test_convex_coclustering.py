"""Convex co-clustering against closed forms and cvxpy."""

from itertools import combinations, pairwise

import cvxpy as cp
import numpy as np
import pytest
from helpers import planted, same_partitions

import tensorclust_nb as tc
from tensorclust_nb.methods.convex_path import coarsened, convex_path, path_from
from tensorclust_nb.methods.convex_solver import ConvexProblem, solve

pytestmark = pytest.mark.filterwarnings("error")


def random_problem(shape, modes, seed=0):
    rng = np.random.default_rng(seed)
    pairs = {k: np.array(list(combinations(range(shape[k]), 2))) for k in modes}
    graphs = {k: (edges, rng.uniform(0.2, 1, len(edges))) for k, edges in pairs.items()}
    return rng.normal(size=shape), graphs


def expand(core, labels):
    for mode, z in labels.items():
        core = core.take(z, axis=mode)
    return core


def solution(X, graphs, gamma):
    point = next(convex_path(ConvexProblem.of(X, graphs), 1e-11, 10**5, gamma))
    assert point.converged
    return expand(point.core, point.labels)


def by_cvxpy(X, graphs, gamma):
    U, cells = cp.Variable(X.size), np.arange(X.size).reshape(X.shape)
    penalty = sum(
        w * cp.norm(U[cells.take(i, k).ravel()] - U[cells.take(j, k).ravel()])
        for k, (edges, weights) in graphs.items()
        for (i, j), w in zip(edges, weights, strict=True)
    )
    objective = cp.sum_squares(U - X.ravel()) / 2 + gamma * penalty
    problem = cp.Problem(cp.Minimize(objective))
    problem.solve("CLARABEL", tol_gap_abs=1e-9, tol_gap_rel=1e-9)
    return U.value.reshape(X.shape), problem.value


@pytest.mark.parametrize("gamma", [0, 0.2, 0.6, 0.7, 5])
def test_the_closed_form_on_two_items_a_mode(gamma):
    X = np.einsum("i,j,k", *[[1.0, -1.0]] * 3)
    graphs = dict.fromkeys(range(3), (np.array([[0, 1]]), np.ones(1)))
    assert np.allclose(solution(X, graphs, gamma), max(0, 1 - 1.5 * gamma) * X)


@pytest.mark.parametrize(
    ("shape", "modes", "gamma"),
    [
        *(((5, 4, 3), (0, 1, 2), gamma) for gamma in (0.1, 0.4, 0.55, 2)),
        ((6, 5), (0, 1), 0.4),
        ((4, 3, 2, 3), (3, 0), 0.9),
    ],
)
def test_the_solution_is_that_of_cvxpy(shape, modes, gamma):
    X, graphs = random_problem(shape, modes)
    expected, _ = by_cvxpy(X, graphs, gamma)
    assert np.abs(solution(X, graphs, gamma) - expected).max() < 1e-4


def test_the_gap_bounds_the_distance_from_the_minimum():
    X, graphs = random_problem((5, 4, 3), (0, 1, 2))
    _, least = by_cvxpy(X, graphs, 0.5)
    for max_iter in (1, 3, 10, 30):
        fit = solve(ConvexProblem.of(X, graphs), 0.5, 0, max_iter)
        assert fit.objective - fit.gap - 1e-7 <= least <= fit.objective + 1e-7


def test_a_large_gamma_gives_the_grand_mean():
    X, graphs = random_problem((5, 4, 3), (0, 1, 2))
    assert np.allclose(solution(X, graphs, 100), X.mean())


def test_the_solution_moves_no_more_than_the_data():
    X, graphs = random_problem((5, 4, 3), (0, 1, 2))
    for size in (0.01, 0.3, 3):
        change = size * np.random.default_rng(1).normal(size=X.shape)
        moved = solution(X + change, graphs, 0.4) - solution(X, graphs, 0.4)
        assert np.linalg.norm(moved) <= np.linalg.norm(change)


def test_merging_along_the_path_gives_the_whole_problems_solutions():
    X, _ = planted((6, 4, 4), (3, 2, 2), noise=0.3)
    _, graphs = random_problem(X.shape, (0, 1, 2))
    path = list(convex_path(ConvexProblem.of(X, graphs), 1e-11, 10**5))
    assert len({point.core.shape for point in path}) > 3
    for point in path[::2]:
        found = expand(point.core, point.labels)
        assert np.allclose(found, solution(X, graphs, point.gamma), atol=1e-3)
        assert point.rss == pytest.approx(np.square(X - found).sum())


@pytest.mark.parametrize("seed", range(3))
def test_two_equal_groups_a_mode_are_found(seed):
    s = np.repeat([1.0, -1.0], 10)
    X = np.einsum("i,j,k", s, s, s) + np.random.default_rng(seed).normal(size=(20,) * 3)
    model = tc.cluster(X, "coco")
    assert same_partitions(model.mode_labels_, [s > 0] * 3)
    assert model.lam_ == model.selections_["lam"].value
    assert model.rss_ == pytest.approx(np.square(X - model.reconstruct()).sum())


@pytest.mark.parametrize("modes", [[0, 1, 2], [1]])
def test_the_estimator_solves_the_problem_of_a_users_graph(modes):
    X = np.random.default_rng(0).normal(size=(5, 4, 3)) + 7
    options = {"modes": modes, "weight_graph": "chain", "tol": 1e-11}
    model = tc.ConvexCoClustering(lam=3, **options).fit(X)
    graphs = {
        k: (np.c_[: d - 1, 1:d], np.full(d - 1, (d / X.size) ** 0.5 / (d - 1)))
        for k, d in enumerate(X.shape)
        if k in modes
    }
    assert np.abs(model.reconstruct() - by_cvxpy(X, graphs, 3)[0]).max() < 1e-4


@pytest.mark.parametrize("shape", [(14, 12), (8, 6, 6, 4)])
def test_any_order(shape):
    X, truth = planted(shape, (2,) * len(shape))
    assert same_partitions(tc.cluster(X, "coco").mode_labels_, truth)


def test_the_path_is_nested_and_any_count_can_be_had():
    X, _ = planted(noise=1)
    steps = tc.cluster(X, "coco").path_labels_[0]
    assert steps[0].max() == 11 and steps[-1].max() == 0
    for before, after in pairwise(steps):
        assert len(set(zip(before, after, strict=True))) == before.max() + 1
    for count in (1, 2, 7, 12):
        model = tc.cluster(X, "coco", n_clusters=(count, 2, 2))
        assert model.n_clusters_ == [count, 2, 2]
        assert model.rss_ == pytest.approx(np.square(X - model.reconstruct()).sum())


@pytest.mark.parametrize("seed", range(3))
def test_the_criterion_neither_splits_clear_groups_nor_cuts_narrow_noise(seed):
    X, truth = planted((20, 15, 2), (3, 3, 2), seed=seed)
    with pytest.warns(tc.TensorClustWarning, match="2 groups of 'mode_2'"):
        model = tc.cluster(X, "coco")  # No test can tell two items from one cloud.
    assert same_partitions(model.mode_labels_, truth)
    noise = np.random.default_rng(seed).normal(size=(100, 3))
    assert tc.cluster(noise, "coco").n_clusters_ == [1, 1]


def test_a_given_count_is_not_spent_on_outliers():
    rng, truth = np.random.default_rng(0), np.arange(120) % 3
    X = rng.normal(size=(3, 6, 5))[truth] + 0.3 * rng.normal(size=(120, 6, 5))
    X[:2] += 2 * rng.normal(size=(2, 6, 5))
    labels = tc.cluster(X, "coco", n_clusters=3, modes=0).labels_
    assert same_partitions([labels[2:]], [truth[2:]])


def test_arguments_that_conflict_or_bind():
    X, _ = planted()
    with pytest.raises(ValueError, match="either lam or n_clusters"):
        tc.cluster(X, "coco", lam=1, n_clusters=2)
    with pytest.warns(tc.TensorClustWarning, match="max_iter=2"):
        tc.cluster(X, "coco", max_iter=2)
    assert np.allclose(tc.cluster(X, "coco", lam=0, max_clusters=12).reconstruct(), X)


def test_a_path_from_merged_items_meets_the_exact_solutions():
    X, truth = planted((12, 4, 4), (3, 2, 2), noise=0.1)
    _, graphs = random_problem(X.shape, (0, 1, 2))
    problem = ConvexProblem.of(X, graphs)
    start = {0: 2 * truth[0] + np.arange(12) % 2, 1: np.arange(4), 2: np.arange(4)}
    start[0] = np.unique(start[0], return_inverse=True)[1]
    path = list(path_from(start, problem, 1e-11, 10**5))
    for point in path:
        found = expand(point.core, point.labels)
        assert point.rss == pytest.approx(np.square(X - found).sum())
        assert point.within == pytest.approx(point.residual(X, point.means))
    last = [point for point in path if point.core.shape[0] == 3][-1]
    exact = solution(X, graphs, last.gamma)
    assert np.allclose(expand(last.core, last.labels), exact, atol=1e-3)


def test_items_are_merged_only_along_the_graph():
    points = np.random.default_rng(0).normal(size=(200, 2))
    chain = np.c_[:199, 1:200], np.ones(199)
    graph = ConvexProblem.of(points, {0: chain}).graphs[0]
    labels = coarsened(graph, points, 20)
    assert len(set(labels)) == np.count_nonzero(np.diff(labels)) + 1 == 20


@pytest.mark.parametrize("n", [1500, 4500])
def test_a_long_mode_keeps_a_rare_group_in_any_order(n):
    rng, truth = np.random.default_rng(0), np.r_[[3] * 8, np.arange(n - 8) % 3]
    X = 2 * rng.normal(size=(4, 6, 5))[truth] + 0.3 * rng.normal(size=(n, 6, 5))
    for order in (np.arange(n), rng.permutation(n)):
        model = tc.cluster(X[order], "coco", modes=0)
        assert same_partitions([model.labels_], [truth[order]])
    assert model.rss_ == pytest.approx(np.square(X[order] - model.reconstruct()).sum())
