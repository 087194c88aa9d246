"""The product kernel's edges, threads, memory and start-up."""

import itertools
import os
import shutil
import subprocess
import sys
import threading
import tracemalloc
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
from helpers import ROOT
from threadpoolctl import threadpool_info, threadpool_limits

from tensorclust_nb.cp.core_sweep import core_sweep
from tensorclust_nb.tensor.algebra import cp_to_array, khatri_rao, project_array, unfold
from tensorclust_nb.tensor.input.convert import as_tensor
from tensorclust_nb.tensor.kernels.dense_products import WithGaps, contract
from tensorclust_nb.tensor.threads import n_threads, thread_limit, thread_map
from tensorclust_nb.tensor.tiling.cell_transforms import fill_from_model, gaps_as_zero


def random_factors(shape, rank):
    rng = np.random.default_rng(1)
    return [rng.normal(size=(length, rank)) for length in shape]


def by_einsum(cells, factors):
    n = cells.ndim
    used = [x for k, f in enumerate(factors) if f is not None for x in (f, [k, n])]
    kept = [k for k, f in enumerate(factors) if f is None]
    return np.einsum(cells.astype(float), range(n), *used, [*kept, n])


@pytest.mark.parametrize(("dtype", "error"), [("f8", 1e-13), ("f4", 1e-5)])
@pytest.mark.parametrize("shape", [(515, 35), (26, 33, 9), (3, 17, 1, 2, 5)])
def test_contract_in_every_layout(shape, dtype, error):
    rng = np.random.default_rng(0)
    n = len(shape)
    for kept in (c for s in range(1, n) for c in itertools.combinations(range(n), s)):
        for rank in (1, 4, 10, 16, 25, 50):
            order = rng.permutation(n)
            stored = rng.normal(size=np.array(shape)[order]).astype(dtype)
            cells = stored.transpose(np.argsort(order))
            factors = random_factors(shape, rank)
            factors = [None if k in kept else f for k, f in enumerate(factors)]
            found, expected = contract(cells, factors), by_einsum(cells, factors)
            assert found.dtype == dtype
            assert np.abs(found - expected).max() < error * np.abs(expected).max()


@pytest.mark.parametrize("dtype", ["f8", "f4"])
def test_every_block_width_skips_gaps(dtype):
    rng = np.random.default_rng(0)
    cells = rng.normal(size=(29, 70, 11)).astype(dtype)
    cells[rng.random(cells.shape) < 0.3] = np.nan
    for rank in range(2, 44, 4):
        factors = [None, *random_factors(cells.shape[1:], rank)]
        expected = by_einsum(np.nan_to_num(cells), factors)
        found = contract(cells.view(WithGaps), factors)
        np.testing.assert_allclose(found, expected, atol=1e4 * np.finfo(dtype).eps)


def test_sums_over_gaps_at_every_width():
    seen = np.random.default_rng(0).random((13, 70, 66)) < 0.7
    tensor = as_tensor(np.where(seen, 1.0, np.nan))
    for width, mode in itertools.product((1, 9, 21, 28, 36, 55, 78, 171), range(3)):
        factors = random_factors(seen.shape, width)
        others = [None if k == mode else f for k, f in enumerate(factors)]
        found = tensor.observed_product(factors, mode)
        np.testing.assert_allclose(found, by_einsum(seen, others), atol=1e-9)


@pytest.mark.parametrize("dtype", ["f8", "f4"])
@pytest.mark.parametrize("shape", [(60, 70, 75), (8200, 33), (9, 900, 3, 16)])
def test_a_large_tile_is_filled_in_any_layout(shape, dtype):
    rng, factors = np.random.default_rng(0), random_factors(shape, 3)
    stored = rng.normal(size=(*shape[:-1], 2 * shape[-1])).astype(dtype)
    stored[rng.random(stored.shape) < 0.3] = np.nan
    stored[0] = 1
    left, model = stored[..., : shape[-1]], cp_to_array(factors)
    for cells in (left, stored[..., ::2], np.asfortranarray(left)):
        found, gaps = fill_from_model(cells, factors), np.isnan(cells)
        assert found.dtype == dtype and np.array_equal(found[~gaps], cells[~gaps])
        assert np.abs(found - model)[gaps].max() < 200 * np.finfo(dtype).eps


def test_a_signalling_nan_is_a_gap():
    cells = np.full((3, 37), 0x7FF00000000007A2, np.uint64).view(float)  # R's NA
    assert (gaps_as_zero(cells) == 0).all()
    assert (fill_from_model(cells, [np.ones((n, 1)) for n in cells.shape]) == 1).all()


def test_projections_of_a_large_filled_tensor():
    rng = np.random.default_rng(0)
    cells = rng.normal(size=(130, 140, 125))
    gaps, factors = rng.random(cells.shape) < 0.3, random_factors(cells.shape, 4)
    tensor = as_tensor(np.where(gaps, np.nan, cells)).filled(factors)
    cells[gaps] = cp_to_array(factors)[gaps]
    for modes in ([0, 1], [0, 2], [1], [0, 1, 2]):
        for mode, found in zip(modes, tensor.projections(factors, modes), strict=True):
            bases = [None if k == mode else f for k, f in enumerate(factors)]
            expected = unfold(project_array(cells, bases), mode)
            np.testing.assert_allclose(found, expected, atol=1e-7)


@pytest.mark.parametrize("rank", [1, 4, 7])
@pytest.mark.parametrize("shape", [(9, 8), (9, 1, 8), (40, 3, 4), (3, 4, 2, 5, 3)])
def test_the_compiled_sweep_is_ridge_regression(shape, rank):
    cells, factors = (
        np.random.default_rng(0).normal(size=shape),
        random_factors(shape, rank),
    )
    stack, weights, fitted = core_sweep(cells)(np.vstack(factors), 0.01)
    factors = [f / np.linalg.norm(f, axis=0) for f in factors]
    for mode in range(len(shape)):
        design = khatri_rao(factors[:mode] + factors[mode + 1 :])
        product = unfold(cells, mode) @ design
        rows = np.linalg.solve(design.T @ design + 0.01 * np.eye(rank), product.T).T
        factors[mode] = rows / np.linalg.norm(rows, axis=0)
    np.testing.assert_allclose(stack, np.vstack(factors), atol=1e-9)
    np.testing.assert_allclose(weights, np.linalg.norm(rows, axis=0))
    assert fitted == pytest.approx(np.vdot(rows, product))


def test_a_broadcast_array_is_read_in_place():
    cells = np.broadcast_to(np.arange(12.0).reshape(3, 1, 4), (3, 20, 4))
    a, b, c = random_factors(cells.shape, 2)
    found = as_tensor(cells).unfolding_products([a, b, c])[1]
    np.testing.assert_allclose(found, by_einsum(cells, [a, None, c]))


@pytest.mark.parametrize("shape", [(4, 5, 6), (70, 70, 70)])
@pytest.mark.parametrize("extra", [-1, 1])
def test_factors_of_the_wrong_length_are_refused(shape, extra):
    factors = random_factors((*shape[:2], shape[2] + extra), 2)
    with pytest.raises(ValueError, match="do not fit"):
        as_tensor(np.ones(shape)).unfolding_products(factors)


def test_a_long_middle_mode_is_swept_first():
    cells = np.random.default_rng(0).normal(size=(6, 20_000, 5))
    factors, seen = random_factors(cells.shape, 4), []

    def update(mode, product):
        others = [None if k == mode else f for k, f in enumerate(factors)]
        np.testing.assert_allclose(product, by_einsum(cells, others), atol=1e-9)
        seen.append(mode)
        factors[mode] = factors[mode][::-1]
        return factors[mode]

    as_tensor(cells).sweep(list(factors), update)
    assert seen == [1, 0, 2]


def test_moments_of_float32_add_up_in_float64():
    cells = np.full((3, 700, 500), 1e20, np.float32)
    assert as_tensor(cells).squared_norm == pytest.approx(
        cells.size * float(cells[0, 0, 0]) ** 2, rel=1e-10
    )


def test_hidden_cells_are_spread_evenly():
    tensor = as_tensor(np.ones((60, 60, 60)))
    a, b = (np.isnan(tensor.without(0.2, seed).to_numpy("test")) for seed in (0, 1))
    assert (a & b).mean() == pytest.approx(0.04, abs=0.003)
    for axis in range(3):
        assert a.sum(axis).var() == pytest.approx(60 * 0.2 * 0.8, rel=0.15)
    assert tensor.without(0.0, 0).n_observed == tensor.size


def everything(cells):
    tensor, factors = as_tensor(cells), random_factors(cells.shape, 4)
    return [
        *(moments.squares for moments in tensor.moments),
        *tensor.unfolding_products(factors),
        *tensor.projections(factors),
        *tensor.sweep(factors, lambda _, product: product / np.abs(product).max()),
        tensor.project(factors),
    ]


def test_results_are_the_same_on_any_number_of_threads():
    cells = np.random.default_rng(0).random((130, 90, 110), np.float32)

    def run(n_jobs):
        with thread_limit(n_jobs):
            return everything(cells)

    with ThreadPoolExecutor(3) as fits:
        first, *others = fits.map(run, [1, 2, 5])
    assert all(all(map(np.array_equal, first, other)) for other in others)


@pytest.mark.parametrize("form", ["plain", "fortran", "gaps", "int32"])
def test_a_large_array_is_not_copied(form):
    cells = np.random.default_rng(0).random((200, 200, 200))
    if form == "gaps":
        cells[::3, ::5] = np.nan
    if form == "int32":
        cells = (100 * cells).astype(np.int32)
    everything(cells[:4, :4, :4])  # Compiling allocates too.
    tracemalloc.start()
    with thread_limit(2):
        everything(cells.T if form == "fortran" else cells)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 0.25 * cells.nbytes


def blas_threads():
    return {i["num_threads"] for i in threadpool_info() if i["user_api"] == "blas"}


def test_blas_is_restored_after_two_fits_that_overlap():
    entered, leave = threading.Event(), threading.Event()

    def other_fit():
        with thread_limit(2):
            entered.set()
            leave.wait()

    import scipy.linalg  # noqa: F401

    with threadpool_limits(2, "blas"):
        thread = threading.Thread(target=other_fit)
        with thread_limit(1):
            thread.start()
            entered.wait()
            own_limit, during = n_threads(), blas_threads()
        leave.set()
        thread.join()
        assert (own_limit, during, blas_threads()) == (1, {1}, {2})


def test_maps_nest_and_pass_on_errors():
    with thread_limit(2):
        nested = thread_map(lambda n: sum(thread_map(abs, range(n))), range(6))
        assert nested == [0, 0, 1, 3, 6, 10]
        with pytest.raises(ZeroDivisionError):
            thread_map(lambda n: 1 / n, [3, 2, 1, 0, 1])
        with thread_limit(None):
            assert n_threads() == 2


@pytest.mark.parametrize("n_jobs", [0, 1.5, "all", True])
def test_bad_n_jobs(n_jobs):
    with pytest.raises(ValueError, match="n_jobs"), thread_limit(n_jobs):
        pass


def test_a_pause_is_explained_once_and_needs_no_writable_folder(tmp_path):
    package = tmp_path / "tensorclust_nb"
    package.mkdir()
    shutil.copy(ROOT / "tensorclust_nb" / "_jit.py", package)
    (package / "__init__.py").touch()
    (package / "sums.py").write_text(
        "from ._jit import kernel\n@kernel\ndef twice(x):\n    return 2 * x\n"
    )
    script = (
        "import gc, sys; from tensorclust_nb import _jit, sums;"
        "_jit._NOTICEABLE = float(sys.argv[1]);"
        "print(sums.twice(1), sums.twice(1.5), gc.isenabled())"
    )
    env = {k: v for k, v in os.environ.items() if not k.startswith("NUMBA")}
    # A file where each cache folder would go stops root too, as permissions do not.
    blocked = package / "__pycache__"
    blocked.touch()
    env |= dict.fromkeys(["HOME", "XDG_CACHE_HOME"], str(blocked))

    def notices(noticeable=0.0):
        command = [sys.executable, "-c", script, str(noticeable)]
        done = subprocess.run(
            command, cwd=tmp_path, env=env, capture_output=True, text=True
        )
        assert done.stdout == "2 3.0 True\n", done.stderr
        return [line for line in done.stderr.splitlines() if "compiling" in line]

    assert notices(noticeable=1e6) == []
    [unsaved] = notices(noticeable=1e-6)  # The first kernel's time counts.
    blocked.unlink()
    [saved] = notices()
    assert "cannot be saved" in unsaved and "later runs reuse" in saved
    assert notices() == []


FIRST_FITS = """
import sys
import numpy as np
from numba.core.dispatcher import Dispatcher
import tensorclust_nb as tc

def versions():
    modules = [m for k, m in sys.modules.items() if k.startswith("tensorclust_nb")]
    found = {k for m in modules for k in vars(m).values() if isinstance(k, Dispatcher)}
    return {(k.__name__, str(signature)) for k in found for signature in k.signatures}

X = tc.datasets.make_multi_mode(random_state=0).tensor
tc.cluster(X)
print(*{"xarray", "pooch", "sklearn.impute", "sklearn.metrics"} & set(sys.modules))
first = versions()
assert len(dict(first)) == len(first) > 0, first
X.flags.writeable = False
for other in (X, X.astype("f4"), np.asfortranarray(X), X.round().astype(int)[::-1]):
    tc.cluster(other)
print(*versions() - first)
"""


def test_a_first_fit_loads_little_and_serves_other_types_and_layouts():
    done = subprocess.run(
        [sys.executable, "-c", FIRST_FITS], capture_output=True, text=True
    )
    assert done.stdout == "\n\n", done.stderr


@pytest.mark.parametrize(
    "shape", [(130, 120, 110), (3, 700, 800), (2500, 700), (2, 3, 300_000), (37,) * 4]
)
def test_slabs_on_threads(shape):
    rng, n = np.random.default_rng(0), len(shape)
    stored = rng.normal(size=(*shape[:-1], shape[-1] + 1))
    for cells in (stored[..., 1:], np.asfortranarray(stored[..., 1:])):
        for kept in [(k,) for k in range(n)] + [(0, n - 1), (1, 2)] * (n > 2):
            factors = random_factors(shape, 5)
            factors = [None if k in kept else f for k, f in enumerate(factors)]
            with thread_limit(3):
                found = contract(cells, factors)
            np.testing.assert_allclose(found, by_einsum(cells, factors), atol=1e-8)


@pytest.mark.parametrize("shape", [(70, 66, 62), (24, 23, 25, 22)])
def test_a_partial_array_is_reused_only_while_it_is_right(shape, monkeypatch):
    cells = np.random.default_rng(0).normal(size=shape)
    tensor, factors, passes = as_tensor(cells), random_factors(shape, 3), []
    make = type(tensor)._partial
    monkeypatch.setattr(
        tensor, "_partial", lambda j: passes.append(j) or make(tensor, j)
    )

    def check(mode, product):
        others = [None if k == mode else f for k, f in enumerate(factors)]
        np.testing.assert_allclose(product, by_einsum(cells, others), atol=1e-9)

    def update(mode, product):
        check(mode, product)
        product /= np.linalg.norm(product, axis=0)
        factors[mode] = product
        return product

    for _ in range(4):
        tensor.sweep(list(factors), update)
        factors[:] = [f[:, [2, 0, 1]] * [2, -1, 0.5] for f in factors]
    assert len(passes) == (6 if len(shape) == 3 else 8)

    def nudge(factor):
        factor[0, 0] += 1e-6

    def repeat_a_column(factor):
        factor[:, 1] = factor[:, 0]

    for change in (nudge, repeat_a_column, lambda factor: factor[:, 0].fill(0)):
        for changed in range(len(shape)):
            factors[:] = random_factors(shape, 3)
            tensor.sweep(list(factors), update)
            change(factors[changed])  # In place: the tensor must have kept a copy.
            for mode, product in enumerate(tensor.unfolding_products(factors)):
                check(mode, product)
