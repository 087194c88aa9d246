"""The slice-spectra kernel and the Tracy-Widom law, against independent values."""

import tracemalloc

import numpy as np
import pytest
from scipy import integrate, stats

from tensorclust_nb.msc.scores import summed_similarities
from tensorclust_nb.msc.tracy_widom import eigenvalue_p_values, tracy_widom_tail
from tensorclust_nb.tensor.kernels.spectra import slice_spectra
from tensorclust_nb.tensor.threads import thread_limit


def matrices(array, mode, columns):
    slices = np.moveaxis(array, mode, 0).astype(float)
    slices = slices.reshape(len(slices), -1, slices.shape[-1])
    if columns == "centred":
        return slices - slices.mean(axis=1, keepdims=True)
    if columns == "unit":
        return slices / np.linalg.norm(slices, axis=1, keepdims=True)
    return slices


@pytest.mark.parametrize("columns", ["centred", "unit", "raw"])
@pytest.mark.parametrize("n_pairs", [1, 2])
@pytest.mark.parametrize("shape", [(7, 90, 70), (300, 4, 60), (5, 4, 3, 6)])
def test_spectra_match_the_svd(shape, n_pairs, columns):
    array = np.random.default_rng(0).normal(0.1, size=shape)
    for mode in range(array.ndim):
        found = slice_spectra(array, mode, n_pairs, columns)
        slices = matrices(array, mode, columns)
        _, s, vt = np.linalg.svd(slices, full_matrices=False)
        np.testing.assert_allclose(found.values, s[:, :n_pairs] ** 2, rtol=1e-9)
        np.testing.assert_allclose(found.traces, (s**2).sum(axis=1))
        cosines = (found.vectors * vt[:, :n_pairs]).sum(axis=2)
        np.testing.assert_allclose(np.abs(cosines), 1, atol=1e-8)
        assert found.n_rows == slices.shape[1]


def test_layout_type_scale_and_threads_change_nothing():
    array = np.random.default_rng(1).normal(size=(60, 50, 80)).astype(np.float32)
    array.flags.writeable = False
    view = array[::-1, :, ::2]
    with thread_limit(1):
        expected = slice_spectra(view.astype(float), 2, 1, "centred").values
    for variant in (view, np.asfortranarray(view)):
        assert np.array_equal(slice_spectra(variant, 2, 1, "centred").values, expected)
    for scale in (1e-100, 1e100):
        found = slice_spectra(view.astype(float) * scale, 2, 1, "centred").values
        np.testing.assert_allclose(found / scale**2, expected, rtol=1e-10)


def test_degenerate_slices():
    ramp = np.arange(9.0)
    close = np.diag(1 - 1e-4 * ramp)
    array = np.stack(
        [np.zeros((9, 9)), np.eye(9), np.outer(ramp, ramp - 4), np.diag(ramp), close]
    )
    found = slice_spectra(array, 0, 1, "raw")
    np.testing.assert_allclose(found.values[:, 0], [0, 1, 204 * 60, 64, 1])
    np.testing.assert_allclose(np.linalg.norm(found.vectors[1:, 0], axis=1), 1)
    constant = slice_spectra(np.full((2, 7, 3), 0.1), 0, 1, "centred")
    assert not constant.values.any() and not constant.traces.any()
    single = slice_spectra(np.array([[[3.0, 4.0]]]), 0, 5, "raw")
    np.testing.assert_allclose(single.values, [[25, 0]])


def test_memory_stays_far_below_the_tensor_and_the_similarity_matrix():
    array = np.random.default_rng(2).normal(size=(4000, 20, 20))
    slice_spectra(array[:2], 0, 1, "centred")
    tracemalloc.start()
    with thread_limit(1):
        found = [slice_spectra(array, mode, 1, "centred") for mode in range(3)]
    directions = found[0].vectors[:, 0]
    scores = summed_similarities(directions)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < array.nbytes / 2
    expected = np.abs(directions[::97] @ directions.T).sum(axis=1)
    np.testing.assert_allclose(scores[::97], expected)


def test_tracy_widom_quantiles_and_moments():
    quantiles = {
        -3.895433: 0.99,
        -3.180380: 0.95,
        -1.268575: 0.5,
        0.0: 1 - 0.8319081,
        0.450143: 0.1,
        0.979316: 0.05,
        2.023449: 0.01,
        3.272196: 1e-3,
        4.359420: 1e-4,
        6.256354: 1e-6,
    }
    found = tracy_widom_tail(np.array(list(quantiles)))
    np.testing.assert_allclose(found, list(quantiles.values()), rtol=2e-6)
    x = np.linspace(-10, 20, 3001)
    tail = tracy_widom_tail(x)
    mean = integrate.simpson(tail, x=x) - 10
    variance = integrate.simpson(2 * (x + 10) * tail, x=x) - (mean + 10) ** 2
    assert (mean, variance) == pytest.approx((-1.2065336, 1.607781), abs=1e-5)
    below, above = tracy_widom_tail(np.array([16 - 1e-9, 16]))
    assert above / below == pytest.approx(1, abs=1e-3)


@pytest.mark.parametrize("size", [(10, 10), (12, 60), (1, 8)])
def test_p_values_of_noise_hold_their_level(size):
    noise = np.random.default_rng(3).normal(size=(5000, *size))
    p = eigenvalue_p_values(np.linalg.svdvals(noise)[:, 0] ** 2, *size)
    for level in (0.1, 0.05, 0.01):
        assert stats.binomtest(int((p < level).sum()), len(p), level).pvalue > 0.001


@pytest.mark.parametrize("shape", [(67, 73), (150, 21), (9, 13)])
@pytest.mark.parametrize("gap", [1, 1e-3, 1e-6, 0])
@pytest.mark.parametrize("decay", [0, 0.1, 0.99, 1])
def test_close_and_vanishing_singular_values(shape, gap, decay):
    rng, side = np.random.default_rng(4), min(shape)
    left, right = (np.linalg.qr(rng.normal(size=(n, side)))[0] for n in shape)
    matrix = left * np.r_[1 + gap, decay ** np.arange(side - 1.0)] @ right.T
    found = slice_spectra(matrix[None], 0, 1, "raw")
    value, vector = found.values[0, 0], found.vectors[0, 0]
    assert value == pytest.approx((1 + gap) ** 2, rel=1e-9)
    assert np.linalg.norm(matrix.T @ (matrix @ vector) - value * vector) < 2e-7 * value
