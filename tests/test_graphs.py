"""Weight graphs, against dense distance matrices and NetworkX."""

import networkx as nx
import numpy as np
import pytest
from scipy.spatial import KDTree
from scipy.spatial.distance import cdist

from tensorclust_nb.graphs import builders
from tensorclust_nb.graphs.neighbours import nearest
from tensorclust_nb.plugins.registry import weight_graph

NAMES = ["chain", "complete", "connected_knn", "knn"]
ROWS = np.random.default_rng(0).normal(size=(40, 3)) + 6 * (np.arange(40) < 11)[:, None]


def dense_knn(rows, k):
    order = np.argsort(cdist(rows, rows), axis=1)[:, 1 : k + 1]
    return sorted({(min(i, j), max(i, j)) for i, js in enumerate(order) for j in js})


def lengths(edges):
    return np.linalg.norm(ROWS[edges[:, 0]] - ROWS[edges[:, 1]], axis=1)


@pytest.mark.parametrize("scale", [1, 1e-200, 1e200])
def test_knn_is_exact_and_free_of_scale(scale):
    edges, weights = builders.knn(ROWS * scale)
    assert list(map(tuple, edges)) == dense_knn(ROWS, 5)
    squares = lengths(edges) ** 2
    assert weights == pytest.approx(np.exp(-squares / np.median(squares)))


def test_the_papers_graph_takes_the_smallest_connecting_k():
    k = next(k for k in range(1, 40) if nx.is_connected(nx.Graph(dense_knn(ROWS, k))))
    assert k > 8
    edges, weights = builders.connected_knn(ROWS)
    assert list(map(tuple, edges)) == dense_knn(ROWS, k)
    d = lengths(edges)
    assert weights == pytest.approx(np.exp(-np.median(d) * d**2))


def test_the_complete_graph_has_every_pair_or_is_refused():
    edges, weights = builders.complete(ROWS)
    squares = lengths(edges) ** 2
    assert len(edges) == 40 * 39 // 2
    assert weights == pytest.approx(np.exp(-squares / np.median(squares)))
    with pytest.raises(ValueError, match="too large"):
        builders.complete(np.zeros((100_000, 1)))


@pytest.mark.parametrize("name", NAMES)
@pytest.mark.parametrize("n", [1, 2, 3, 30])
def test_equal_rows_give_a_connected_graph_of_equal_weights(name, n):
    edges, weights = weight_graph(name)(np.zeros((n, 2)))
    graph = nx.empty_graph(n)
    graph.add_edges_from(edges)
    assert nx.is_connected(graph)
    assert (weights == 1).all()


def test_the_forest_finds_most_true_neighbours():
    rows = np.random.default_rng(0).normal(size=(5003, 3))
    found, squares = nearest(rows, 5)
    truth = KDTree(rows).query(rows, 6)[1][:, 1:]
    assert (found[:, :, None] == truth[:, None]).any(axis=2).mean() > 0.95
    assert squares == pytest.approx(((rows[:, None] - rows[found]) ** 2).sum(axis=2))


@pytest.mark.parametrize("noise", [0, 0.3])
def test_many_wide_rows_are_linked_within_their_groups(noise):
    rng = np.random.default_rng(0)
    group = rng.integers(7, size=20_000)
    rows = rng.normal(size=(7, 30))[group] + noise * rng.normal(size=(20_000, 30))
    edges, _ = builders.knn(rows)
    assert (group[edges[:, 0]] == group[edges[:, 1]]).all()
    assert np.bincount(edges.ravel()).min() >= 5


def test_a_networkx_graph_may_use_names_or_positions():
    rows, names = np.zeros((3, 1)), np.array(["a", "b", "c"])
    by_name = nx.MultiDiGraph([("c", "a", {"weight": 2}), ("a", "c"), ("b", "b")])
    for spec in [by_name, nx.Graph([(2, 0, {"weight": 3})]), lambda rows: by_name]:
        edges, weights = weight_graph(spec, names=names)(rows)
        assert (edges.tolist(), weights.tolist()) == ([[0, 2]], [3])
    edges, _ = weight_graph(nx.Graph([(1, 2)]), names=[2, 7, 1])(rows)
    assert edges.tolist() == [[0, 2]]


@pytest.mark.parametrize(
    ("links", "message"),
    [
        ([("b", "z")], "'z'"),
        ([(0, 3)], "from 0 to 2; got 3"),
        ([("a", "b")], "'a' names several"),
        ([(0, 1, {"weight": -1})], "negative"),
    ],
)
def test_a_graph_that_does_not_fit_is_refused(links, message):
    build = weight_graph(nx.Graph(links), names=["a", "b", "a"])
    with pytest.raises(ValueError, match=f"weight_graph.*{message}"):
        build(np.zeros((3, 1)))
