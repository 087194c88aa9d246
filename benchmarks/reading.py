"""Reading a CSV file into a tensor, beside pandas; and summing an .h5ad file."""

import argparse
import subprocess
import sys
import time
from pathlib import Path
from tempfile import TemporaryDirectory

import h5py
import numpy as np
import pandas as pd
import pyarrow as pa
from anndata.io import write_elem
from common import header, store
from pyarrow import csv

import tensorclust_nb as tc

READERS = {"pandas": pd.read_csv, "read_tensor": tc.read_tensor}
GENES, GENES_PER_CELL = 20_000, 1_500  # A droplet experiment sees 1,000 to 2,000.
DONORS, CELL_TYPES = 200, 10


def rows(**sizes: int) -> pd.DataFrame:
    """List every combination of items; days are numbers, and the rest are names."""
    items = [
        range(n) if mode == "day" else [f"{mode}{k}" for k in range(n)]
        for mode, n in sizes.items()
    ]
    return pd.MultiIndex.from_product(items, names=list(sizes)).to_frame(index=False)


def tables(n_rows: int) -> dict[str, pd.DataFrame]:
    """Return a long table and two wide ones."""
    rng = np.random.default_rng(0)
    long = rows(patient=n_rows // 10_000, gene=500, day=20)
    found = {f"long, {len(long):,} rows": long.assign(level=rng.normal(size=len(long)))}
    for patients, genes in [(100, 200), (10, 2000)]:
        keys = rows(patient=patients, day=20)
        values = pd.DataFrame(rng.normal(5, 2, (len(keys), genes)).round(4))
        found[f"wide, {len(keys):,} × {genes:,}"] = keys.join(values.add_prefix("gene"))
    return found


def write_cells(path: Path, n_cells: int, layout: str) -> int:
    """Write sparse counts to an .h5ad file, a block at a time; return their total."""
    rng = np.random.default_rng(0)
    donors = rng.integers(DONORS, size=n_cells)
    obs = pd.DataFrame(
        {
            "donor": pd.Categorical(donors),
            "cell_type": pd.Categorical(rng.integers(CELL_TYPES, size=n_cells)),
            "age": 20 + donors % 60,
            "mitochondrial": rng.random(n_cells),
        },
        pd.Index([f"cell{k}" for k in range(n_cells)], dtype=object),
    )
    genes = pd.Index([f"gene{k}" for k in range(GENES)], dtype=object)
    major, minor = (n_cells, GENES) if layout == "csr" else (GENES, n_cells)
    each, total = minor * GENES_PER_CELL // GENES, 0
    stride, step = minor // each, 2**22 // each
    with h5py.File(path, "w") as file:
        write_elem(file, "obs", obs)
        write_elem(file, "var", pd.DataFrame(index=genes))
        X = file.create_group("X")
        X.attrs["encoding-type"] = f"{layout}_matrix"
        X.attrs.update({"encoding-version": "0.1.0", "shape": (n_cells, GENES)})
        X["indptr"] = each * np.arange(major + 1)
        data = X.create_dataset("data", (major * each,), np.float32)
        indices = X.create_dataset("indices", (major * each,), np.int32)
        for start in range(0, major, step):
            shape = min(step, major - start), each
            at = slice(start * each, (start + shape[0]) * each)
            places = stride * np.arange(each) + rng.integers(stride, size=shape)
            counts = rng.integers(1, 4, places.size)
            indices[at], data[at] = places.ravel(), counts.astype(np.float32)
            total += int(counts.sum())
    return total


def measure_cells(path: str) -> None:
    """Print one read's CPU time, the whole process's peak memory, and the total."""
    start = time.process_time()
    X = tc.read_tensor(path, modes=["donor", "cell_type"], min_cells=1)
    seconds, status = time.process_time() - start, Path("/proc/self/status").read_text()
    print(seconds, int(status.split("VmHWM:")[1].split()[0]) * 1024, float(X.sum()))


def single_cell_table(n_cells: int) -> None:
    """Print a table for one file stored by cell, and one stored by gene."""
    print("| Cells × genes | Stored | File | Time | Peak memory |")
    print("| --- | --- | --- | --- | --- |")
    for layout in ("csr", "csc"):
        with TemporaryDirectory() as folder:
            total = write_cells(path := Path(folder, "cells.h5ad"), n_cells, layout)
            command = [sys.executable, __file__, "--measure-cells", path]
            seconds, peak, found = map(float, subprocess.check_output(command).split())
            assert found == total
            print(
                f"| {n_cells:,} × {GENES:,} | {layout.upper()} "
                f"| {path.stat().st_size / 1e9:.1f} GB | {seconds:.0f} s "
                f"| {peak / 1e9:.2f} GB |"
            )


def measure(reader: str, path: str) -> None:
    """Print the least CPU and wall times of three reads, and the memory they add."""
    times = []
    status = Path("/proc/self/status")
    before = int(status.read_text().split("VmRSS:")[1].split()[0])
    for _ in range(3):
        cpu, wall = time.process_time(), time.perf_counter()
        READERS[reader](path)
        times.append((time.process_time() - cpu, time.perf_counter() - wall))
    peak = int(status.read_text().split("VmHWM:")[1].split()[0])
    print(*np.min(times, axis=0), (peak - before) * 1024)


def csv_tables(n_rows: int) -> None:
    """Time each kind of table beside pandas."""
    header(
        *("Table", "File", "`read_csv`", "`read_tensor`"),
        *("Ratio", "Ratio of wall times", "Memory / file"),
    )
    with TemporaryDirectory() as folder:
        for name, table in tables(n_rows).items():
            path, plain = (
                Path(folder, "table.csv"),
                csv.WriteOptions(quoting_style="none"),
            )
            csv.write_csv(pa.Table.from_pandas(table), path, plain)
            command = [sys.executable, __file__, "--measure"]
            (peer, peer_wall, _), (ours, wall, memory) = (
                map(float, subprocess.check_output([*command, reader, path]).split())
                for reader in READERS
            )
            size = path.stat().st_size
            print(
                f"| {name} | {size / 1e6:.1f} MB | {peer:.2f} s | {ours:.2f} s "
                f"| {ours / peer:.1f} | {wall / peer_wall:.1f} | {memory / size:.1f} |"
            )


def main() -> None:
    """Print a table, reading each file in a process of its own."""
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--rows", type=int, default=10**7)
    parser.add_argument("--measure", nargs=2, help=argparse.SUPPRESS)
    parser.add_argument("--measure-cells", help=argparse.SUPPRESS)
    parser.add_argument(
        "--cells", type=int, help="sum an .h5ad file instead; 500000 takes 6 GB of disk"
    )
    options = parser.parse_args()
    if options.measure_cells:
        return measure_cells(options.measure_cells)
    if options.cells:
        return store([single_cell_table], options.cells)
    if options.measure:
        return measure(*options.measure)
    return store([csv_tables], options.rows)


if __name__ == "__main__":
    main()
