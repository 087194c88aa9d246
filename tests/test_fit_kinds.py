"""The same call gives the same groups, whatever holds the data."""

import logging
import os
from functools import cache

import dask.array as da
import numpy as np
import psutil
import pytest
import scipy.sparse
import xarray as xr
from distributed import Client, LocalCluster
from helpers import planted, same_partitions
from kinds import hold, use_small_tiles

import tensorclust_nb as tc
from tensorclust_nb.tensor.input.convert import as_tensor
from tensorclust_nb.tensor.tiling.map_reduce import MapReduce

KINDS = ["mapped", "zarr", "netcdf", "sparse", "sparse-fill-nan", "dask", "device"]


@cache
def groups(gaps):
    """A tensor with groups; without gaps it is large enough to be compressed."""
    cells, labels = planted((12, 10, 8) if gaps else (48, 44, 40), noise=0.5)
    if gaps:
        cells[np.random.default_rng(1).random(cells.shape) < 0.1] = np.nan
    return cells, labels


@cache
def block(gaps):
    data = tc.datasets.make_planted_blocks((24, 22, 20), 6, 60.0, random_state=0)
    if gaps:
        data.tensor[np.random.default_rng(1).random((24, 22, 20)) < 0.05] = np.nan
    return data.tensor, data.blocks


def as_lists(clusters):
    return [[members.tolist() for members in cluster] for cluster in clusters]


@cache
def in_memory(gaps, rank):
    return tc.cluster(groups(gaps)[0], rank=rank)


def assert_same_fit(model, gaps):
    expected = in_memory(gaps, model.rank)
    assert same_partitions(expected.mode_labels_, groups(gaps)[1])
    assert all(map(np.array_equal, model.mode_labels_, expected.mode_labels_))
    assert model.rss_ == pytest.approx(expected.rss_, rel=1e-2)


@pytest.mark.parametrize("gaps", [False, True])
@pytest.mark.parametrize("kind", KINDS)
def test_partitions_agree(kind, gaps, tmp_path, monkeypatch):
    cells = groups(gaps)[0]
    # With gaps the rank search makes hundreds of passes, which is slow on these kinds.
    rank = 3 if gaps and kind in ("zarr", "netcdf", "dask") else "auto"
    use_small_tiles(monkeypatch, cells.size // 2, in_memory=False)
    assert_same_fit(tc.cluster(hold(kind, cells, tmp_path), rank=rank), gaps)


@pytest.mark.parametrize("kind", ["sparse", "dask", "device"])
def test_preprocessing_agrees(kind, tmp_path):
    cells = np.random.default_rng(0).poisson(planted((15, 14, 12), noise=0)[0]) * 1.0
    settings = {"rank": 3, "n_clusters": (3, 2, 2), "log1p": True, "center": 1}
    expected = tc.cluster(cells, scale=2, **settings)
    model = tc.cluster(hold(kind, cells, tmp_path), scale=2, **settings)
    assert model.rss_ == pytest.approx(expected.rss_, rel=1e-6)
    assert all(map(np.array_equal, model.mode_labels_, expected.mode_labels_))


@pytest.mark.parametrize(
    ("estimator", "gaps"),
    [("MSC", False), ("BlockPursuit", False), ("BlockPursuit", True)],
)
@pytest.mark.parametrize("kind", KINDS)
def test_blocks_agree(estimator, kind, gaps, tmp_path, monkeypatch):
    cells, truth = block(gaps)
    model = getattr(tc, estimator)()
    assert as_lists(model.fit(cells).clusters_) == as_lists(truth)
    use_small_tiles(monkeypatch, cells.size // 2, in_memory=False)
    assert as_lists(model.fit(hold(kind, cells, tmp_path)).clusters_) == as_lists(truth)


@pytest.fixture(scope="module")
def client():
    with (
        LocalCluster(
            n_workers=2,
            threads_per_worker=1,
            host="127.0.0.1",
            dashboard_address="127.0.0.1:0",
            silence_logs=logging.CRITICAL,
        ) as cluster,
        Client(cluster) as client,
    ):
        yield client


def test_a_cluster_sends_back_only_small_results(client, monkeypatch):
    cells, received, assemble = groups(False)[0], [], MapReduce.assemble

    def measured(op, shape, pieces):
        pieces = list(pieces)
        received.append(sum(piece.size for _, piece in pieces))
        return assemble(op, shape, pieces)

    def only_on_a_worker(chunk, client_pid=os.getpid()):  # noqa: B008
        assert os.getpid() != client_pid
        return chunk

    chunks = da.from_array(cells, chunks=(24, 22, 40))
    X = xr.DataArray(
        chunks.map_blocks(only_on_a_worker, meta=np.empty((0, 0, 0))),
        dims=["gene", "cell", "time"],
    )
    model = tc.cluster(X)
    assert_same_fit(model, False)
    assert model.mode_names_ == ["gene", "cell", "time"]

    monkeypatch.setattr(MapReduce, "assemble", measured)
    factors = [np.ones((length, 3)) for length in cells.shape]
    as_tensor(X).sweep(factors, lambda mode, _: factors[mode])
    assert received == [5 * sum(cells.shape), *(3 * n for n in cells.shape)]


def test_blocks_on_a_cluster(client):
    cells, truth = block(False)
    found = tc.MSC().fit(da.from_array(cells, chunks=(12, 11, 20))).clusters_
    assert as_lists(found) == as_lists(truth)


def test_losing_a_worker_changes_nothing(client, tmp_path):
    cells, flag = groups(False)[0], tmp_path / "killed"

    def die_once(chunk):
        """Let the first pass finish, then end this worker's own process."""
        with open(tmp_path / "reads", "a+") as reads:
            reads.write(".")
            if reads.tell() > 6 and not flag.exists():
                flag.touch()
                psutil.Process().kill()
        return chunk

    chunks = da.from_array(cells, chunks=(24, 22, 40))
    model = tc.cluster(chunks.map_blocks(die_once, meta=np.empty((0, 0, 0))))
    assert flag.exists()
    assert_same_fit(model, False)


def test_communities_in_sparse_counts_are_not_cut_into_slices():
    rng, shape, count = np.random.default_rng(0), (900, 900, 99), 120_000
    community, strays = rng.integers(3, size=count), rng.random(count) < 0.3
    coords = [
        np.where(strays, rng.integers(3, size=count), community)
        + 3 * rng.integers(length // 3, size=count)
        for length in shape
    ]
    model = tc.cluster(scipy.sparse.coo_array((np.ones(count), coords), shape=shape))
    assert same_partitions(model.mode_labels_, [np.arange(n) % 3 for n in shape])
