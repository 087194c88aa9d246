"""What is particular to sparse, streamed, Dask and device data."""

import tracemalloc

import dask.array as da
import numpy as np
import pytest
import scipy.sparse
import sparse
from kinds import hold, use_small_tiles

from tensorclust_nb.tensor.input.convert import as_tensor
from tensorclust_nb.tensor.input.labelled import split_names
from tensorclust_nb.tensor.kinds import device
from tensorclust_nb.tensor.threads import thread_limit


def huge(shape, count=300):
    rng = np.random.default_rng(0)
    coords = tuple(rng.integers(0, length, count) for length in shape)
    return scipy.sparse.coo_array((rng.normal(size=count), coords), shape=shape)


@pytest.mark.parametrize("shape", [(15_000, 15_000, 10_000), (10_000,) * 5])
def test_a_huge_sparse_tensor_stays_sparse(shape):
    array = huge(shape)
    tensor, ones = as_tensor(array), [np.ones((length, 1)) for length in shape]
    assert tensor.observed is None
    assert tensor.squared_norm == pytest.approx((array.data**2).sum())
    sums = np.bincount(array.coords[1], array.data, shape[1])
    np.testing.assert_allclose(tensor.unfolding_products(ones)[1][:, 0], sums)
    np.testing.assert_allclose(tensor.projections(ones)[1][:, 0], sums)
    squares = np.bincount(array.coords[1], array.data**2, shape[1])
    np.testing.assert_allclose(tensor.gram_product(1, ones[1])[:, 0], squares)


def test_dense_answers_are_refused_before_they_are_allocated():
    tensor = as_tensor(huge((30_000, 30_000, 20_000)))
    for request in (
        lambda: tensor.project([None, None, np.ones((20_000, 1))]),
        lambda: tensor.project([None] * 3),
        lambda: tensor.gram_product(0),
        lambda: tensor.slice_spectra(0),
        lambda: tensor.without(0.1, 0),
    ):
        with pytest.raises(ValueError, match="X is sparse"):
            request()


@pytest.mark.parametrize("columns", ["centred", "unit", "raw"])
def test_wide_sparse_slices_of_order_four(columns):
    rng = np.random.default_rng(0)
    cells = rng.normal(size=(4, 9, 8, 300)) * (rng.random((4, 9, 8, 300)) < 0.03)
    cells[1] = 0
    found = as_tensor(sparse.GCXS(cells)).slice_spectra(0, 1, columns)
    expected = as_tensor(cells).slice_spectra(0, 1, columns)
    np.testing.assert_allclose(found.values, expected.values, rtol=1e-7)
    np.testing.assert_allclose(found.traces, expected.traces)
    cosines = np.abs((found.vectors * expected.vectors).sum(axis=2))
    np.testing.assert_allclose(cosines[:, 0], [1, 0, 1, 1], atol=1e-6)


def test_sparse_products_on_threads():
    rng = np.random.default_rng(0)
    cells = rng.normal(size=(50, 80, 90)) * (rng.random((50, 80, 90)) < 0.6)
    cells[[0, 20, 49]] = 0
    bases = [rng.normal(size=(length, 3)) for length in cells.shape]
    listed, plain = as_tensor(scipy.sparse.coo_array(cells)), as_tensor(cells)
    for method in ("unfolding_products", "projections"):
        results = (getattr(tensor, method)(bases) for tensor in (listed, plain))
        for found, expected in zip(*results, strict=True):
            np.testing.assert_allclose(found, expected, atol=1e-10)


def test_a_sparse_array_with_no_entries_or_repeated_ones():
    empty = as_tensor(scipy.sparse.coo_array((3, 4, 5)))
    factors = [np.ones((length, 2)) for length in empty.shape]
    assert empty.squared_norm == 0
    assert not empty.unfolding_products(factors)[0].any()
    assert not empty.slice_spectra(0).values.any()
    twice = scipy.sparse.coo_array(([2, 1, 3], ([1, 0, 1], [1, 0, 1])))
    assert as_tensor(twice).squared_norm == 26
    assert twice.data.tolist() == [2, 1, 3]


@pytest.mark.parametrize("kind", ["mapped", "hdf5", "netcdf"])
def test_a_file_is_never_loaded(kind, tmp_path, monkeypatch):
    use_small_tiles(monkeypatch, 2**14)
    cells = np.random.default_rng(0).random((100, 100, 100))
    factors = [np.ones((100, 2))] * 3
    stored = hold(kind, cells, tmp_path)
    warm_up = cells[:2].astype(stored.dtype)
    as_tensor(warm_up).unfolding_products([factors[0][:2], *factors[1:]])
    tracemalloc.start()
    with thread_limit(2):
        as_tensor(split_names(stored)[0]).unfolding_products(factors)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 0.25 * stored.nbytes


def test_dask_arrays_that_cannot_be_used():
    array = da.ones((6, 5, 4), chunks=2)
    with pytest.raises(ValueError, match="compute_chunk_sizes"):
        as_tensor(array[array[:, 0, 0] > 0])
    with pytest.raises(ValueError, match="NumPy chunks"):
        as_tensor(array.map_blocks(sparse.COO))


def test_dask_chunks_may_be_empty_or_masked():
    cells = np.ma.masked_equal(np.arange(24).reshape(4, 3, 2), 5)
    tensor = as_tensor(da.from_array(cells, chunks=((1, 0, 3), 2, 2), asarray=False))
    assert (tensor.n_observed, tensor.squared_norm) == (23, (cells**2).sum())


@pytest.mark.parametrize("kind", ["small", "zarr", "sparse", "dask", "device"])
def test_complex_and_one_dimensional_arrays_are_refused(kind, tmp_path):
    with pytest.raises(ValueError, match="real numbers"):
        as_tensor(hold(kind, np.ones((3, 4), complex), tmp_path))
    with pytest.raises(ValueError, match="at least 2 modes"):
        as_tensor(hold(kind, np.ones(4), tmp_path))


def test_devices_that_cannot_be_had(monkeypatch, tmp_path):
    cells = np.ones((3, 3))
    monkeypatch.setattr(device, "find_spec", lambda name: None)
    with pytest.raises(ImportError, match="CuPy or PyTorch"):
        as_tensor(cells, device="cuda")
    with pytest.raises(ValueError, match="device must be"):
        as_tensor(cells, device="gpu")
    for kind, name in [("sparse", "cuda"), ("dask", "cuda"), ("device", "cpu")]:
        with pytest.raises(ValueError, match="cannot move"):
            as_tensor(hold(kind, cells, tmp_path), device=name)
