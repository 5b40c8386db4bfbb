"""An audit of 10⁸ rows of Parquet through DuckDB, beside DuckDB's own count by group.

Takes a folder in which to keep the simulated rows between runs, and then their number. If pyspark
is installed, a local Spark session also audits the first file, which must give the same tables.
Needs Linux.
"""

import importlib.util
import multiprocessing
import sys
import tempfile
import time
import warnings
from pathlib import Path

from _harness import best_time, target

# isort: split
import duckdb
import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq

from fairkit.auditing import audit

BLOCK, BLOCKS_PER_FILE = 1_000_000, 10
RACES = {"White": 0.55, "Hispanic": 0.18, "Black": 0.13, "Asian": 0.1, "Other": 0.04}
DECISIONS = {"sensitive": ["race", "sex"], "decision": "approved"}
SCORES = {"sensitive": "race", "score": "score", "top": 0.3, "target": "approved", "by": "month"}


def block(rng):
    def text(codes, names):
        return pa.DictionaryArray.from_arrays(codes.astype(np.int8), list(names))

    race = np.searchsorted(np.cumsum(list(RACES.values()))[:-1], rng.random(BLOCK))
    score = (rng.random(BLOCK) - 0.1 * (race == 2)).round(4)
    return pa.table(
        {
            "race": text(race, RACES),
            "sex": text(rng.integers(2, size=BLOCK), ["Female", "Male"]),
            "month": rng.integers(1, 13, BLOCK, dtype=np.int8),
            "score": score,
            "approved": (rng.random(BLOCK) < score).astype(np.int8),
        }
    )


def write(folder, n_rows):
    rng, n_blocks = np.random.default_rng(0), n_rows // BLOCK
    folder.mkdir(parents=True)
    for start in range(0, n_blocks, BLOCKS_PER_FILE):
        path = folder / f"part-{start:04}.parquet"
        with pq.ParquetWriter(path, block(rng).schema, store_schema=False) as file:
            for _ in range(min(BLOCKS_PER_FILE, n_blocks - start)):
                file.write_table(block(rng))


def peak_megabytes():
    return int(Path("/proc/self/status").read_text().split("VmHWM:")[1].split()[0]) / 1e3


def through_duckdb(folder, n_rows):
    connection = duckdb.connect(config={"threads": 1})
    connection.execute("set enable_progress_bar = false")
    rows, results = connection.read_parquet(f"{folder}/*.parquet"), []
    works = (
        lambda: results.append(audit(rows, **DECISIONS)),
        lambda: rows.aggregate("race, sex, approved, count(*)").fetchall(),
    )
    ours, own = np.min([[best_time(work, 1) for work in works] for _ in range(3)], axis=0)
    assert results[0].overall["count"] == n_rows
    target(f"audit ({ours:.2f} s) ÷ DuckDB's count by group ({own:.2f} s)", ours / own, at_most=1.5)
    target("Peak memory of the process, MB", peak_megabytes(), at_most=1000)
    seconds = best_time(lambda: results.append(audit(folder, **DECISIONS)), 1)
    pd.testing.assert_frame_equal(results[-1].groups, results[0].groups)
    print(f"       The folder itself, with no engine: {seconds:.1f} s")
    seconds = best_time(lambda: audit(rows, **SCORES), 1)
    print(f"       DuckDB with a score, its top 30%, outcomes and months: {seconds:.1f} s")
    target("Peak memory after all three, MB", peak_megabytes(), at_most=1000)


def through_spark(path):
    from pyspark.sql import SparkSession

    options = {"ui.enabled": False, "driver.host": "127.0.0.1", "driver.bindAddress": "127.0.0.1"}
    options |= {"sql.shuffle.partitions": 1, "ui.showConsoleProgress": False}
    builder = SparkSession.builder.master("local[1]")
    spark = builder.config(
        map={f"spark.{key}": value for key, value in options.items()}
    ).getOrCreate()
    try:
        rows = spark.read.parquet(str(path))
        rows = rows.withColumn("p", rows.month / 13).withColumn("q", 1 - rows.month / 13)
        same = duckdb.read_parquet(str(path)).project("*, month / 13 as p, 1 - month / 13 as q")
        cases = {
            "decisions": DECISIONS,
            "scores": SCORES,
            "amounts": {"sensitive": ["sex", "month"], "cuts": {"month": 7}, "decision": "score"},
            "probabilities": {"group_probabilities": ["p", "q"], "decision": "approved"},
        }
        for name, roles in cases.items():
            start = time.perf_counter()
            result = audit(rows, **roles)
            seconds = time.perf_counter() - start
            pd.testing.assert_frame_equal(result.groups, audit(same, **roles).groups)
            n_rows = result.overall["count"]
            print(
                f"       Spark, {name}, {n_rows:,} rows: as DuckDB, in {seconds:.0f} s by the clock"
            )
    finally:
        spark.stop()


def main(folder, n_rows=100_000_000):
    warnings.filterwarnings("ignore", "Scores are tied")
    folder = Path(folder) / f"rows-{n_rows}"
    if not folder.exists():  # in a process of its own, so that its memory is not counted
        writer = multiprocessing.get_context("fork").Process(
            target=write, args=(folder, int(n_rows))
        )
        writer.start()
        writer.join()
    through_duckdb(folder, int(n_rows))
    if importlib.util.find_spec("pyspark"):
        through_spark(min(folder.iterdir()))


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch:
        main(*sys.argv[1:] or [scratch])
