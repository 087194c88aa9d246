"""Arrays on a device. The CUDA cases run only where there is one."""

from contextlib import contextmanager
from functools import cache
from types import SimpleNamespace

import numpy as np
import pytest
from helpers import planted

import tensorclust_nb as tc
from tensorclust_nb.tensor.input.convert import as_tensor
from tensorclust_nb.tensor.kinds import device
from tensorclust_nb.tensor.tiling import cell_transforms

CELLS, _ = planted((30, 24, 20), noise=0.01)
FACTORS = [np.random.default_rng(n).normal(size=(n, 16)) for n in CELLS.shape]


def strict(cells, where="device1"):
    xp = pytest.importorskip("array_api_strict")
    return xp.asarray(cells, device=xp.Device(where))


def on_gpu(library):
    module = pytest.importorskip(library)
    if not module.cuda.is_available():
        pytest.skip("no CUDA device")
    return module


HOLDERS = {
    "strict": strict,
    "no-float64": lambda cells: strict(cells, "no_float64"),
    "torch": lambda cells: pytest.importorskip("torch").tensor(cells),
    "torch-cuda": lambda cells: on_gpu("torch").tensor(cells, device="cuda"),
    "cupy": lambda cells: on_gpu("cupy").asarray(cells),
}


@pytest.fixture(params=HOLDERS)
def hold(request):
    return lambda cells: HOLDERS[request.param](np.array(cells, np.float32))


@cache
def fitted():
    return tc.cluster(CELLS, rank=6, n_clusters=3)


def assert_exact_products(array):
    tensor = device.DeviceTensor(array)
    swept = {}
    tensor.sweep(FACTORS, lambda k, p: (swept.update({k: p}), FACTORS[k])[1])
    for k, product in enumerate(tensor.unfolding_products(FACTORS)):
        others = [x for j in range(3) if j != k for x in (FACTORS[j], [j, 3])]
        expected = np.einsum(CELLS, range(3), *others, [k, 3])
        for found in (product, swept[k]):
            assert np.linalg.norm(found - expected) < 2e-6 * np.linalg.norm(expected)


def test_products_in_any_layout(hold):
    assert_exact_products(hold(CELLS))
    turned = hold(CELLS.T.copy())
    assert_exact_products(
        cell_transforms.namespace(turned).permute_dims(turned, (2, 1, 0))
    )


@pytest.mark.parametrize("mode", range(3))
def test_predict_takes_one_slice_of_any_mode(hold, mode):
    found = fitted().predict(hold(CELLS.take(5, mode)), mode)
    assert found.tolist() == [fitted().mode_labels_[mode][5]]


def test_spectra_need_no_mt(hold, monkeypatch):
    """CuPy has `.mT` only from version 14."""
    array = hold(CELLS)
    if hasattr(array, "_array"):
        monkeypatch.delattr(type(array), "mT")
    found = device.DeviceTensor(array).slice_spectra(0, 1, "raw").values[:, 0]
    np.testing.assert_allclose(found, np.linalg.norm(CELLS, 2, (1, 2)) ** 2, rtol=1e-6)


@pytest.mark.parametrize("name", ["torch", "torch-cuda"])
def test_reduced_precision_does_not_reach_the_products(name):
    array, torch = HOLDERS[name](CELLS.astype("f4")), pytest.importorskip("torch")
    with torch.autocast(array.device.type, torch.bfloat16):
        assert_exact_products(array)
        assert torch.is_autocast_enabled(array.device.type)
    torch.set_float32_matmul_precision("medium")
    try:
        assert_exact_products(array)
        assert torch.get_float32_matmul_precision() == "medium"
    finally:
        torch.set_float32_matmul_precision("highest")


def test_a_device_that_rounds_gets_float64(monkeypatch):
    array = strict(CELLS.astype("f4"))
    exact = type(array).__matmul__

    def as_tf32(a, b):
        if a._array.dtype == np.float32:
            a = strict((a._array.view("i4") & -(2**13)).view("f4"))
        return exact(a, b)

    monkeypatch.setattr(type(array), "__matmul__", as_tf32)
    assert_exact_products(array)


def test_cupy_works_on_the_device_of_the_array(monkeypatch):
    """A strict array stands in for CuPy's, and refuses to work from another device."""
    array, current = strict(CELLS), [0]

    @contextmanager
    def selected(number):
        current.append(number)
        yield
        current.pop()

    def checked(operation):
        def run(a, b):
            assert current[-1] == 1
            return operation(a, b)

        return run

    for name in ("__matmul__", "__mul__"):
        monkeypatch.setattr(type(array), name, checked(getattr(type(array), name)))
    cupy = SimpleNamespace(cuda=SimpleNamespace(Device=selected))
    monkeypatch.setattr(device, "import_module", lambda _: cupy)
    monkeypatch.setattr(device, "library_of", lambda _: "cupy")
    monkeypatch.setattr(device, "_is_contiguous", lambda _: True)
    monkeypatch.setattr(type(array.device), "id", 1, raising=False)
    assert_exact_products(array)
    assert current == [0]


@pytest.mark.filterwarnings("ignore:Sparse .* tensor support is in beta")
@pytest.mark.parametrize("layout", ["coo", "csr", "csc"])
def test_sparse_pytorch_tensors(layout):
    torch = pytest.importorskip("torch")
    cells = np.where(abs(CELLS) > 0.5, CELLS, 0)[:, 5]
    array = getattr(torch.tensor(cells), f"to_sparse_{layout}")()
    assert np.array_equal(as_tensor(array).cells([None, None]), cells)
    assert fitted().predict(array, 1) == fitted().predict(cells, 1)
    with pytest.raises(ValueError, match="sparse in only some modes"):
        as_tensor(torch.tensor(CELLS).to_sparse(1))


def test_device_moves_a_host_array(monkeypatch):
    """A stand-in for PyTorch hands back an array on a strict device."""
    asked = []

    def tensor(cells, device):
        asked.append(device)
        return strict(cells)

    cuda = SimpleNamespace(is_available=lambda: True, device_count=lambda: 2)
    monkeypatch.setattr(device, "find_spec", lambda name: name == "torch")
    monkeypatch.setattr(
        device, "import_module", lambda _: SimpleNamespace(tensor=tensor, cuda=cuda)
    )
    moved = as_tensor(np.ma.masked_equal([[1, 2], [0, 3]], 0), device="cuda:1")
    assert isinstance(moved, device.DeviceTensor)
    assert (asked, moved.n_observed, moved.squared_norm) == (["cuda:1"], 3, 14)
    with pytest.raises(ValueError, match="the last device is 'cuda:1'"):
        as_tensor(CELLS, device="cuda:2")
