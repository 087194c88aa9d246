"""Every method of the interface, on every kind of array, against plain NumPy."""

import numpy as np
import pytest
from kinds import HOLDERS, hold, use_small_tiles

from tensorclust_nb.tensor.input.convert import as_tensor
from tensorclust_nb.tensor.kinds import dense, sparse

CASES = [((9, 7), True), ((9, 6, 11), False), ((5, 1, 6, 4), True)]


@pytest.fixture(autouse=True)
def many_tiles(request, monkeypatch):
    if "small" not in request.node.callspec.id:
        use_small_tiles(monkeypatch, 100)


@pytest.fixture(params=HOLDERS)
def kind(request):
    return request.param


@pytest.fixture(params=CASES, ids=str)
def case(request, kind, tmp_path):
    """A tensor of one kind, and its cells. They are small whole numbers."""
    shape, gaps = request.param
    rng = np.random.default_rng(1)
    cells = rng.integers(0, 9, shape) * (rng.random(shape) < 0.6).astype(float)
    if gaps:
        cells[rng.random(shape) < 0.2] = np.nan
        cells[2] = np.nan
    return as_tensor(hold(kind, cells, tmp_path)), cells


def matrices(shape, widths):
    rng = np.random.default_rng(2)
    widths = np.broadcast_to(widths, len(shape))
    return [rng.normal(size=pair) for pair in zip(shape, widths, strict=True)]


def close(found, expected):
    assert isinstance(found, np.ndarray)
    assert found.shape == expected.shape
    scale = np.abs(expected[np.isfinite(expected)]).max(initial=1)
    np.testing.assert_allclose(found, expected, rtol=0, atol=3e-6 * scale)


def unfolded(cells, mode):
    return np.moveaxis(cells, mode, 0).reshape(cells.shape[mode], -1)


def product(cells, factors, mode):
    n = cells.ndim
    others = [x for k in range(n) if k != mode for x in (factors[k], [k, n])]
    return np.einsum(np.nan_to_num(cells), range(n), *others, [mode, n])


def projected(cells, bases):
    n = cells.ndim
    used = [x for k, u in enumerate(bases) if u is not None for x in (u, [k, n + k])]
    out = [k if u is None else n + k for k, u in enumerate(bases)]
    return np.einsum(np.nan_to_num(cells), range(n), *used, out)


def model(factors):
    n = len(factors)
    return np.einsum(*(x for k in range(n) for x in (factors[k], [k, n])), range(n))


def holds(tensor, cells, shifted=False):
    """Check a tensor's summaries and one product against the cells it should hold."""
    assert tensor.shape == cells.shape
    assert tensor.n_observed == np.count_nonzero(~np.isnan(cells))
    for mode, moments in enumerate(tensor.moments):
        rows = unfolded(cells, mode)
        close(moments.counts, (~np.isnan(rows)).sum(axis=1))
        close(moments.sums, np.nansum(rows, axis=1))
        close(moments.squares, np.nansum(rows**2, axis=1))
        low = np.fmin.reduce(rows, axis=1, initial=np.inf)
        high = np.fmax.reduce(rows, axis=1, initial=-np.inf)
        if shifted and isinstance(tensor, sparse.SparseTensor):
            assert np.all(moments.minima <= low + 1e-12)
            assert np.all(moments.maxima >= high - 1e-12)
        else:
            close(moments.minima, low)
            close(moments.maxima, high)
    factors = matrices(cells.shape, 3)
    for mode, found in enumerate(tensor.unfolding_products(factors)):
        assert found.dtype == np.float64
        close(found, product(cells, factors, mode))


def test_summaries_and_products(case):
    tensor, cells = case
    holds(tensor, cells)
    factors = matrices(cells.shape, 5)
    for modes in ([1], [cells.ndim - 1, 0]):
        found = tensor.unfolding_products(factors, modes)
        for mode, result in zip(modes, found, strict=True):
            close(result, product(cells, factors, mode))
    if np.isnan(cells).any():
        holds(tensor.observed, 1.0 - np.isnan(cells))
    else:
        assert tensor.observed is None


def test_sweep_uses_the_newest_factors(case):
    tensor, cells = case
    current, seen = matrices(cells.shape, 2), []

    def update(mode, found):
        close(found, product(cells, current, mode))
        seen.append(mode)
        current[mode] = np.cos(current[mode] + mode)
        return current[mode]

    result = tensor.sweep(list(current), update)
    assert seen == list(range(cells.ndim))
    assert all(a is b for a, b in zip(result, current, strict=True))


def test_projections(case):
    tensor, cells = case
    bases = matrices(cells.shape, [3, 2, 5, 1][: cells.ndim])
    for kept in ([], [1], [0, cells.ndim - 1]):
        some = [None if k in kept else u for k, u in enumerate(bases)]
        close(tensor.project(some), projected(cells, some))
    for modes in (None, [1], [1, 0]):
        found = tensor.projections(bases, modes)
        for mode, result in zip(modes or range(cells.ndim), found, strict=True):
            others = [None if k == mode else u for k, u in enumerate(bases)]
            close(result, unfolded(projected(cells, others), mode))


def test_gram_products(case):
    tensor, cells = case
    for mode, vectors in enumerate(matrices(cells.shape, 2)):
        rows = np.nan_to_num(unfolded(cells, mode))
        close(tensor.gram_product(mode), rows @ rows.T)
        close(tensor.gram_product(mode, vectors), rows @ rows.T @ vectors)


@pytest.mark.parametrize("gaps", [False, True])
def test_slice_spectra(kind, gaps, tmp_path):
    rng = np.random.default_rng(3)
    cells = rng.integers(0, 9, (7, 6, 8)) * (rng.random((7, 6, 8)) < 0.7) * 1.0
    if gaps:
        cells[rng.random(cells.shape) < 0.1] = np.nan
    tensor = as_tensor(hold(kind, cells, tmp_path))
    for mode, columns in enumerate(["centred", "unit", "raw"]):
        slices = np.moveaxis(np.nan_to_num(cells), mode, 0)
        if columns == "centred":
            slices = slices - slices.mean(axis=1, keepdims=True)
        if columns == "unit":
            slices = slices / np.linalg.norm(slices, axis=1, keepdims=True).clip(1e-9)
        _, singular, right = np.linalg.svd(slices)
        spectra = tensor.slice_spectra(mode, 2, columns)
        assert spectra.n_rows == slices.shape[1]
        close(spectra.values, singular[:, :2] ** 2)
        close(spectra.traces, (singular**2).sum(axis=1))
        cosines = np.abs((spectra.vectors * right[:, :2]).sum(axis=2))
        np.testing.assert_allclose(cosines, 1, atol=1e-4)


def test_steps_compose(case):
    tensor, cells = case
    offsets, scales = (
        np.linspace(-1, 1, 9)[: len(cells)],
        np.arange(1.0, len(cells) + 1),
    )
    along = (-1,) + (1,) * (cells.ndim - 1)
    tensor = tensor.log1p().standardised(0, offsets, scales)
    cells = (np.log1p(cells) - offsets.reshape(along)) / scales.reshape(along)
    holds(tensor, cells, shifted=True)

    indices = [np.array([0, 2, 3]), *[None] * (cells.ndim - 2), np.array([1, 1, 3])]
    holds(tensor.take(indices), cells[[0, 2, 3]][..., [1, 1, 3]], shifted=True)
    again = tensor.take(indices).take([np.array([0, 2]), *[None] * (cells.ndim - 1)])
    holds(again, cells[[0, 3]][..., [1, 1, 3]], shifted=True)

    factors = matrices(cells.shape, 2)
    holds(
        tensor.filled(factors),
        np.where(np.isnan(cells), model(factors), cells),
        shifted=True,
    )


def test_every_kind_gives_the_cells_of_chosen_items(case):
    tensor, cells = case
    indices = [np.array([0, 2, 3]), *[None] * (cells.ndim - 2), np.array([1, 1, 3])]
    np.testing.assert_array_equal(tensor.cells([None] * cells.ndim), cells)
    chosen = cells[[0, 2, 3]][..., [1, 1, 3]]
    np.testing.assert_array_equal(tensor.cells(indices), chosen)
    changed = tensor.log1p().standardised(0, np.ones(len(cells)), 2.0).cells(indices)
    np.testing.assert_allclose(changed, (np.log1p(chosen) - 1) / 2, atol=1e-6)


def test_every_kind_hides_the_same_cells(case):
    tensor, cells = case
    expected = as_tensor(cells).without(0.3, seed=5).to_numpy("test")
    assert np.isnan(expected).sum() > np.isnan(cells).sum()
    holds(tensor.without(0.3, seed=5), expected)


def test_only_arrays_in_memory_give_their_cells(case):
    tensor, cells = case
    if isinstance(tensor, dense.DenseTensor):
        np.testing.assert_array_equal(tensor.to_numpy("Plotting"), cells)
    else:
        with pytest.raises(ValueError, match="Plotting needs the whole tensor"):
            tensor.to_numpy("Plotting")


@pytest.mark.parametrize("value", [np.inf, -np.inf])
def test_infinity_is_refused(kind, value, tmp_path):
    if "int" in kind:
        pytest.skip("whole numbers are finite")
    cells = np.ones((4, 5, 6))
    cells[3, 4, 5] = value
    with pytest.raises(ValueError, match="infinite"):
        as_tensor(hold(kind, cells, tmp_path))
