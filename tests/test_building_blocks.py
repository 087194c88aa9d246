"""Compression and the clustering kernels, against SciPy and brute force."""

import numpy as np
import pytest
from scipy.spatial import KDTree

from tensorclust_nb.clustering.distances import nearest_landmarks
from tensorclust_nb.clustering.kmeans import kmeans
from tensorclust_nb.clustering.labels import group_means, renumber
from tensorclust_nb.cp.compress import compress
from tensorclust_nb.representations.whiten import likelier_logs
from tensorclust_nb.tensor.algebra import cp_to_array, project_array
from tensorclust_nb.tensor.input.convert import as_tensor


def weak_signal(shape, seed):
    """Six components of 1.5 to 3 times the noise edge, and their noisy sum."""
    rng = np.random.default_rng(seed)
    factors = [np.linalg.qr(rng.normal(size=(length, 6)))[0] for length in shape]
    signal = cp_to_array(factors, np.sqrt(shape).sum() * np.linspace(1.5, 3, 6))
    return signal, signal + rng.normal(size=shape)


@pytest.mark.parametrize("seed", range(3))
def test_compression_waits_for_weak_components(seed):
    signal, X = weak_signal((3000, 1000), seed)
    core = compress(as_tensor(X), 16, np.random.default_rng(seed))
    right = np.linalg.eigh(X.T @ X)[1][:, -16:]
    best = project_array(signal, [np.linalg.qr(X @ right)[0], right])
    held = project_array(signal, core.bases)
    assert np.square(held).sum() > 0.97 * np.square(best).sum()


@pytest.mark.parametrize("order", "CF")
@pytest.mark.parametrize("shape", [(90, 80, 70), (9000, 8, 7), (30, 6, 40, 50)])
def test_the_core_is_the_projection_on_its_bases(shape, order):
    X = np.asarray(weak_signal(shape, 0)[1], order=order)
    core = compress(as_tensor(X), 16, np.random.default_rng(0))
    assert core.tensor.shape == tuple(min(length, 16) for length in shape)
    expected = project_array(X, core.bases)
    np.testing.assert_allclose(core.tensor.to_numpy("test"), expected, atol=1e-9)
    for basis in core.bases:
        np.testing.assert_allclose(basis.T @ basis, np.eye(basis.shape[1]), atol=1e-9)


@pytest.mark.parametrize(
    ("n", "n_dims", "count"), [(7, 1, 2), (65, 3, 9), (40, 17, 17)]
)
def test_no_single_move_improves_kmeans(n, n_dims, count):
    rows = np.random.default_rng(0).normal(size=(n, n_dims))

    def squares(labels):
        return sum(
            rows[labels == g].var(0).sum() * (labels == g).sum() for g in set(labels)
        )

    labels = kmeans(rows, count, seed=0)
    assert len(set(labels)) == count
    moves = (np.where(np.arange(n) == i, g, labels) for i, g in np.ndindex(n, count))
    assert min(map(squares, moves)) == pytest.approx(squares(labels), rel=1e-12)


@pytest.mark.parametrize("count", [1, 5, 30])
def test_nearest_landmarks(count):
    rng = np.random.default_rng(0)
    rows, landmarks = (1e4 + rng.normal(size=(n, 4)) for n in (150, 30))
    distances, expected = KDTree(landmarks).query(rows, np.arange(count) + 1)
    found, squares = nearest_landmarks(rows, landmarks, count)
    np.testing.assert_array_equal(found, expected)
    np.testing.assert_allclose(squares, distances**2, atol=1e-9)


def test_group_means_leave_out_the_unassigned():
    rows = np.array([[1, 2], [100, 100], [3, 6], [5, 5]])
    found = group_means(rows, np.array([0, -1, 0, 2]))
    np.testing.assert_array_equal(found, [[2, 4], [0, 0], [5, 5]])


@pytest.mark.parametrize("dtype", ["i1", "i8", "f8"])
@pytest.mark.parametrize("step", [1, 40])
def test_groups_are_numbered_by_first_appearance(dtype, step):
    labels = (np.array([3, -2, 0, 3, 1, -1, 0]) * step).astype(dtype)
    assert renumber(labels).tolist() == [0, -1, 1, 0, 2, -1, 1]


def test_logs_are_weighed_in_float32_beside_a_constant_cell():
    slices = np.random.default_rng(0).lognormal(size=(200, 8, 9))
    slices[:, 0, 0] = 1
    assert likelier_logs(slices.astype(np.float32)) is not None
