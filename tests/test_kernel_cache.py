"""A cache that fails costs time only."""

import errno
import sys
from types import ModuleType

import pytest
from numba.core.caching import IndexDataCacheFile

SOURCE = "from tensorclust_nb._jit import kernel\n@kernel\ndef add(x): return x + {}\n"


@pytest.mark.parametrize("step", ["_load_index", "_save_index", "_save_data"])
def test_a_full_disk(tmp_path, monkeypatch, step):
    def load():
        module = ModuleType("some_kernels")
        monkeypatch.setitem(sys.modules, module.__name__, module)
        exec(compile(path.read_text(), str(path), "exec"), vars(module))
        return module.add

    def full(*_):
        raise OSError(errno.ENOSPC, "No space left on device")

    (path := tmp_path / "kernels.py").write_text(SOURCE.format(1))
    assert load()(1) == 2
    path.write_text(SOURCE.format(10))  # an upgrade, beside the old version's cache
    with monkeypatch.context() as patch:
        patch.setattr(IndexDataCacheFile, step, full)
        assert load()(1) == 11
    assert load()(1) == 11
    add = load()
    assert (add(1), add.stats.cache_hits.total()) == (11, 1)
