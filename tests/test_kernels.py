"""The public kernels, against NumPy and published tables."""

import numpy as np
import pytest

import tensorclust_nb as tc
from tensorclust_nb.kernels import mttkrp, slice_spectra, tracy_widom_tail

LAYOUTS = {
    "C": lambda X: X,
    "F": np.asfortranarray,
    "reversed": lambda X: X[::-1, ..., ::-1],
    "float32": lambda X: X.astype(np.float32),
    "whole": lambda X: (3 * X).astype(np.int16),
}
ONES = np.ones((4, 3, 2))


def by_einsum(X, factors, mode):
    operands = [(f, [k, X.ndim]) for k, f in enumerate(factors) if k != mode]
    flat = [part for pair in operands for part in pair]
    return np.einsum(X, range(X.ndim), *flat, [mode, X.ndim], optimize=True)


def test_the_module_offers_four_names():
    names = ["fused_lasso_path", "mttkrp", "slice_spectra", "tracy_widom_tail"]
    assert sorted(tc.kernels.__all__) == names
    assert tc.kernels.fused_lasso_path is tc.fused_lasso_path


@pytest.mark.parametrize("layout", LAYOUTS)
@pytest.mark.parametrize("shape", [(7, 5), (6, 1, 4), (3, 4, 5, 2), (150, 130, 120)])
def test_mttkrp_is_the_einsum(shape, layout):
    rng = np.random.default_rng(0)
    X = LAYOUTS[layout](rng.normal(size=shape))
    factors = [rng.normal(size=(length, 3)) for length in shape]
    for mode in range(X.ndim):
        given = [None if k == mode else f for k, f in enumerate(factors)]
        found, expected = mttkrp(X, given, mode - X.ndim), by_einsum(X, factors, mode)
        tolerance = 1e-5 if layout == "float32" else 1e-12
        assert found.shape == expected.shape
        assert np.abs(found - expected).max() < tolerance * np.abs(expected).max()


@pytest.mark.parametrize("side", [5, 70])
@pytest.mark.parametrize("mode", range(3))
def test_a_nan_reaches_its_own_row_of_mttkrp(side, mode):
    X = np.ones((side, side, side))
    X[1, 2, 3] = np.nan
    found = mttkrp(X, [np.ones((side, 2))] * 3, mode)
    assert np.flatnonzero(np.isnan(found).any(axis=1)).tolist() == [mode + 1]


@pytest.mark.parametrize("columns", ["raw", "centred", "unit"])
@pytest.mark.parametrize("mode", range(4))
def test_slice_spectra_are_those_of_the_svd(mode, columns):
    X = np.random.default_rng(0).normal(1, 1, size=(6, 5, 4, 7))
    slices = np.moveaxis(X, mode, 0)
    slices = slices.reshape(len(slices), -1, slices.shape[-1])
    if columns == "centred":
        slices = slices - slices.mean(axis=1, keepdims=True)
    if columns == "unit":
        slices = slices / np.linalg.norm(slices, axis=1, keepdims=True)
    _, singular, vectors = np.linalg.svd(slices)
    found = slice_spectra(X, mode, 2, columns)
    assert np.allclose(found.values, singular[:, :2] ** 2)
    assert np.allclose(np.abs((found.vectors * vectors[:, :2]).sum(axis=2)), 1)
    assert np.allclose(found.traces, (singular**2).sum(axis=1))


def test_the_tail_has_the_shape_of_its_points():
    percentiles = np.array([[-3.8954, -1.2686], [0.9793, 2.0234]])
    expected = np.array([[0.99, 0.5], [0.05, 0.01]])
    assert tracy_widom_tail(percentiles) == pytest.approx(expected, rel=1e-3)
    assert isinstance(tracy_widom_tail(0), float)
    assert tracy_widom_tail([-np.inf, np.inf]).tolist() == [1, 0]
    assert np.isnan(tracy_widom_tail(np.nan))


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: mttkrp(ONES, [np.ones((3, 2))] * 2, 0), "each of X's 3 modes"),
        (lambda: mttkrp(ONES, [np.ones((3, 2))] * 3, 0), r"factors\[2\].*length 2"),
        (lambda: mttkrp(ONES, [None, ONES[0], ONES[0, :2, :1]], 0), "one rank"),
        (lambda: mttkrp(ONES, [None, None, np.ones((2, 2))], 0), r"factors\[1\]"),
        (lambda: mttkrp(ONES, [None] * 3, 3), "3 is not a mode"),
        (lambda: mttkrp(ONES * 1j, [None] * 3, 0), "real numbers"),
        (lambda: mttkrp(np.ma.masked_equal(ONES, 1), [None] * 3, 0), "masked"),
        (lambda: slice_spectra(ONES[0]), "at least 3 modes"),
        (lambda: slice_spectra(ONES * [1, np.nan]), "12 of its cells are NaN"),
        (lambda: slice_spectra(ONES, n_pairs=0), "n_pairs"),
        (lambda: slice_spectra(ONES, columns="centered"), "columns must be one of"),
    ],
)
def test_bad_arguments_are_named(call, message):
    with pytest.raises(ValueError, match=message):
        call()
