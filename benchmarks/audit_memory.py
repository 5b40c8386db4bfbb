"""The memory and time of `fairkit audit` as its table grows. Needs no peers, but Linux."""

import json
import subprocess
import sys
import tempfile
from pathlib import Path

from _harness import target

# isort: split
import numpy as np
import pyarrow as pa
import pyarrow.csv
import pyarrow.parquet

BLOCK = 250_000
SIZES = {"csv": (500_000, 5_000_000), "parquet": (2_000_000, 20_000_000)}
OPTIONS = (
    "--target y --score score --threshold 0.5 --sensitive sex,region --weight weight "
    "--fp-cost Female=2,Male=1 --fn-cost loss --json --quiet"
)
# A child's ru_maxrss starts from its parent's, so the child reads its own high-water mark.
MEASURED = """
import atexit, pathlib, sys, time
from fairkit.cli import main

@atexit.register
def report():
    status = pathlib.Path("/proc/self/status").read_text()
    print(status.split("VmHWM:")[1].split()[0], time.process_time(), file=sys.stderr)

main()
"""


def block(rng):
    score = rng.random(BLOCK)
    return pa.table(
        {
            "y": (rng.random(BLOCK) < score).astype(int),
            "score": score.round(6),
            "sex": rng.choice(["Female", "Male"], BLOCK),
            "region": rng.integers(4, size=BLOCK),
            "weight": rng.gamma(2, size=BLOCK).round(4),
            "loss": rng.gamma(2, 50, BLOCK).round(2),
        }
    )


def write(path, n_rows):
    rng = np.random.default_rng(0)
    writer = pyarrow.csv.CSVWriter if path.suffix == ".csv" else pyarrow.parquet.ParquetWriter
    with writer(path, block(rng).schema) as file:
        for _ in range(n_rows // BLOCK):
            file.write_table(block(rng))


def peak_of_audit(path, n_rows):
    command = [sys.executable, "-c", MEASURED, "audit", path, *OPTIONS.split()]
    done = subprocess.run(command, cwd=path.parent, capture_output=True, text=True, check=True)
    assert json.loads(done.stdout)["rows"] == n_rows
    kilobytes, seconds = map(float, done.stderr.split()[-2:])
    print(
        f"       {path.suffix[1:]}, {n_rows:,} rows, {path.stat().st_size / 1e6:.0f} MB: "
        f"peak {kilobytes / 1e3:.0f} MB, {seconds:.1f} s"
    )
    return kilobytes


def main():
    for suffix, sizes in SIZES.items():
        peaks = []
        for n_rows in sizes:
            with tempfile.TemporaryDirectory() as folder:
                path = Path(folder) / f"decisions.{suffix}"
                write(path, n_rows)
                peaks.append(peak_of_audit(path, n_rows))
        target(f"Memory for 10 times the rows, {suffix}, ratio", peaks[1] / peaks[0], at_most=1.1)


if __name__ == "__main__":
    main()
