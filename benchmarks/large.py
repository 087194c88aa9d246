"""Cluster tensors that cannot be held densely, and store the Markdown tables.

    python benchmarks/large.py                  # needs 6 GB of disk
    python benchmarks/large.py fits --scale 0.3 # shorter modes; stores nothing

Each row runs in a process of its own. "Memory" is the peak of that process's resident
memory, less the pages that merely cache a mapped file, and includes the interpreter.
"""

import logging
import multiprocessing
import os
import tempfile
import threading
import time
from collections.abc import Iterator
from concurrent.futures import ProcessPoolExecutor
from contextlib import contextmanager
from functools import partial
from pathlib import Path
from types import SimpleNamespace

import numpy as np
import psutil
import scipy.sparse
from common import command_line, header, row, store
from sklearn.metrics import adjusted_rand_score

import tensorclust_nb as tc
from tensorclust_nb.cp.als import als
from tensorclust_nb.cp.noise import NoiseScale
from tensorclust_nb.tensor.input.convert import as_tensor
from tensorclust_nb.tensor.tiling.map_reduce import MapReduce

COUNTS = (6, 5, 7)
Row = tuple[object, ...]


def allocated(process: psutil.Process) -> int:
    """Return a process's resident memory, without what is backed by a file."""
    try:
        info = process.memory_info()
    except psutil.Error:
        return 0
    return info.rss - getattr(info, "shared", 0)


@contextmanager
def watched(shape: tuple[int, ...]) -> Iterator[SimpleNamespace]:
    """Record the time, the passes over the data, and the peak memory in GB."""
    seen = SimpleNamespace(own=0.0, worker=0.0, passes=0)
    done, me, assemble = threading.Event(), psutil.Process(), MapReduce.assemble

    def sample() -> None:
        while not done.wait(0.1):
            seen.own = max(seen.own, allocated(me) / 1e9)
            seen.worker = max(
                seen.worker, 0, *(allocated(p) / 1e9 for p in me.children())
            )

    def counted(op: MapReduce, lengths: tuple[int, ...], pieces: object) -> object:
        seen.passes += lengths == shape
        return assemble(op, lengths, pieces)

    thread = threading.Thread(target=sample, daemon=True)
    thread.start()
    MapReduce.assemble, start = counted, time.perf_counter()
    try:
        yield seen
    finally:
        MapReduce.assemble, seen.seconds = assemble, time.perf_counter() - start
        done.set()
        thread.join()


def measure(name: str, X: object, truth: list | None) -> tuple[Row, list]:
    """Fit with everything chosen from the data, and return a row and the labels."""
    with watched(tuple(X.shape)) as seen:
        model = tc.cluster(X)
    found = model.mode_labels_
    cells = (
        name,
        "×".join(f"{n:,}" for n in X.shape),
        f"{seen.seconds:.0f}",
        seen.passes or "",
        f"{seen.own:.2f}" + (f" + {seen.worker:.2f} a worker" if seen.worker else ""),
        model.rank_,
        model.n_clusters_,
        f"{min(map(adjusted_rand_score, truth, found)):.3f}" if truth else "",
    )
    return cells, found


def events(scale: float) -> tuple[scipy.sparse.coo_array, list]:
    """Draw counts: half fall anywhere, and half in twelve of the groups' blocks."""
    shape = tuple(round(n * scale) for n in (20_000, 20_000, 1_000))
    rng, count = np.random.default_rng(0), round(10_010_000 * scale**1.5)
    rates = np.full(COUNTS, 0.5 / np.prod(COUNTS))
    rates[tuple(np.arange(12) % k for k in COUNTS)] += 0.5 / 12
    blocks = rng.choice(rates.size, count, p=rates.ravel()).astype(np.int32)
    coords, labels = [], []
    for length, k, groups in zip(
        shape, COUNTS, np.unravel_index(blocks, COUNTS), strict=True
    ):
        names = rng.permutation(length).astype(np.int32)
        coords.append(names[groups + k * rng.integers((length - groups - 1) // k + 1)])
        labels.append(np.argsort(names) % k)
    X = scipy.sparse.coo_array((np.ones(count), tuple(coords)), shape=shape)
    X.sum_duplicates()
    return X, labels


def sparse(scale: float, folder: Path) -> list[Row]:
    """Recover planted groups from ten million non-zeros."""
    X, truth = events(scale)
    return [measure(f"Sparse, {X.nnz:,} non-zeros", X, truth)[0]]


def jf17k(scale: float, folder: Path) -> list[Row]:
    """Fit the JF17K knowledge graph, if it is under TENSORCLUST_DATA."""
    data = os.environ.get("TENSORCLUST_DATA")
    paths = Path(data).rglob("KG_JF17K_3_ids_1based.tns") if data else []
    tensors = (tc.read_tensor(path, layout="events") for path in paths)
    return [measure("JF17K, sparse", X, None)[0] for X in tensors]


def write_cube(scale: float, folder: Path) -> tuple[Path, list]:
    """Write the correlated model (rank 10, σ = 5) as float32, a slice at a time."""
    n, rng, path = round(1150 * scale), np.random.default_rng(0), folder / "cube.npy"
    labels = [rng.permutation(np.arange(n) % k) for k in COUNTS]
    a, b, c = (
        (0.7**0.5 + 0.3**0.5 * rng.normal(size=(k, 10)))[z].astype(np.float32)
        for k, z in zip(COUNTS, labels, strict=True)
    )
    if not path.exists():
        cube = np.lib.format.open_memmap(path, "w+", np.float32, (n, n, n))
        for i in range(n):
            cube[i] = (a[i] * b) @ c.T + 5 * rng.standard_normal((n, n), np.float32)
        cube.flush()
    return path, labels


def mapped(scale: float, folder: Path) -> list[Row]:
    """Cluster a 6 GB file through a memory map."""
    path, truth = write_cube(scale, folder)
    return [measure("Memory map, float32", np.load(path, mmap_mode="r"), truth)[0]]


def read_chunk(path: Path, block_info: dict) -> np.ndarray:
    """Read one chunk of the file, on a worker."""
    window = tuple(slice(*ends) for ends in block_info[None]["array-location"])
    return np.array(np.load(path, mmap_mode="r")[window])


def dask(scale: float, folder: Path) -> list[Row]:
    """Cluster the same file on two workers, then again while one of them is killed."""
    import dask.array as da
    from distributed import Client, LocalCluster

    path, truth = write_cube(scale, folder)
    chunks = da.core.normalize_chunks((10, -1, -1), np.load(path, mmap_mode="r").shape)
    X = da.map_blocks(
        partial(read_chunk, path), chunks=chunks, meta=np.empty((0,) * 3, "f4")
    )
    options = {
        "host": "127.0.0.1",
        "dashboard_address": "127.0.0.1:0",
        "memory_limit": "800MB",
    }
    options |= {"threads_per_worker": 1, "silence_logs": logging.CRITICAL}
    with LocalCluster(n_workers=2, **options) as cluster, Client(cluster) as client:
        start = time.perf_counter()
        first, calm = measure("Dask, two workers of 800 MB", X, truth)
        victim = psutil.Process(min(client.run(os.getpid).values()))
        timer = threading.Timer((time.perf_counter() - start) / 4, victim.kill)
        timer.start()
        second, shaken = measure("The same, with a worker killed", X, truth)
        timer.cancel()
        if victim.is_running():
            raise RuntimeError("The fit ended before the worker was killed.")
        if not all(map(np.array_equal, calm, shaken)):
            raise RuntimeError("Killing a worker changed the labels.")
    return [first, second]


def fits(scale: float, folder: Path) -> None:
    """Fit each kind of array in a fresh process, so that the peak memory is its own."""
    header(
        *("Data", "Shape", "Seconds", "Passes", "Memory, GB"),
        *("Rank", "Groups", "Worst ARI"),
    )
    for kind in (mapped, dask, sparse, jf17k):
        with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as process:
            for cells in process.submit(kind, scale, folder).result():
                row(*cells)


def sparse_sweep(scale: float, folder: Path) -> None:
    """Time a least-squares sweep at rank 10 beside pyttb's sparse `cp_als`."""
    import pyttb

    X, rng = events(scale)[0], np.random.default_rng(0)
    start = [rng.random((length, 10)) for length in X.shape]
    tensor = as_tensor(X)
    native = pyttb.sptensor(np.column_stack(X.coords), X.data[:, None], X.shape)

    sweep = partial(als, tensor, start, NoiseScale.of(tensor), max_iter=1)
    sweep()
    # pyttb is charged only for the three products, which is less than its sweep.
    marks = [time.process_time()]
    for work in (sweep, lambda: [native.mttkrp(start, mode) for mode in range(3)]):
        work()
        marks.append(time.process_time())
    ours, theirs = np.diff(marks)
    print(
        f"One sweep of the sparse tensor at rank 10 takes {ours:.2f} CPU seconds, "
        f"where the three products of pyttb's sparse `cp_als` take {theirs:.1f}."
    )


def main() -> None:
    """Run the parts named on the command line, or all of them."""
    parser = command_line(__doc__, fits, sparse_sweep)
    parser.add_argument(
        "--scale", type=float, default=1.0, help="of each mode's length"
    )
    parser.add_argument("--folder", help="where the temporary file goes")
    options = parser.parse_args()
    with tempfile.TemporaryDirectory(dir=options.folder) as folder:
        if options.scale == 1:
            store(options.parts, options.scale, Path(folder))
        else:
            for part in options.parts:
                part(options.scale, Path(folder))


if __name__ == "__main__":
    main()
