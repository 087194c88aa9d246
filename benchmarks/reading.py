"""Reading a CSV file into a tensor, beside pandas' parse of the same file."""

import argparse
import subprocess
import sys
import time
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
import pandas as pd
import pyarrow as pa
from pyarrow import csv

import tensorclust_nb as tc

READERS = {"pandas": pd.read_csv, "read_tensor": tc.read_tensor}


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


def measure(reader: str, path: str) -> None:
    """Print the least CPU time of two reads, and the memory that they add."""
    times = []
    status = Path("/proc/self/status")
    before = int(status.read_text().split("VmRSS:")[1].split()[0])
    for _ in range(2):
        start = time.process_time()
        READERS[reader](path)
        times.append(time.process_time() - start)
    peak = int(status.read_text().split("VmHWM:")[1].split()[0])
    print(min(times), (peak - before) * 1024)


def main() -> None:
    """Print a table, reading each file in a process of its own."""
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--rows", type=int, default=10**7)
    parser.add_argument("--measure", nargs=2, help=argparse.SUPPRESS)
    options = parser.parse_args()
    if options.measure:
        return measure(*options.measure)
    print("| Table | File | `read_csv` | `read_tensor` | Ratio | Memory / file |")
    print("| --- | --- | --- | --- | --- | --- |")
    with TemporaryDirectory() as folder:
        for name, table in tables(options.rows).items():
            path, plain = (
                Path(folder, "table.csv"),
                csv.WriteOptions(quoting_style="none"),
            )
            csv.write_csv(pa.Table.from_pandas(table), path, plain)
            command = [sys.executable, __file__, "--measure"]
            (peer, _), (ours, memory) = (
                map(float, subprocess.check_output([*command, reader, path]).split())
                for reader in READERS
            )
            size = path.stat().st_size
            print(
                f"| {name} | {size / 1e6:.1f} MB | {peer:.2f} s | {ours:.2f} s "
                f"| {ours / peer:.1f} | {memory / size:.1f} |"
            )


if __name__ == "__main__":
    main()
