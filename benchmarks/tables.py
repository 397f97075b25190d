"""CPU time and peak memory of reading a table, by format, at one size and at ten times that.

python -m benchmarks.tables
"""

import io
import time
import tracemalloc

import numpy as np
import pandas as pd
from sklearn.datasets import dump_svmlight_file

from tensormachines.app.readers import Limits, ReadOptions, Upload, read_training


def files(rows):
    """Twenty numbers, some of them missing, a category and a label."""
    random = np.random.default_rng(0)
    numbers = pd.DataFrame(random.normal(size=(rows, 20)).round(4)).add_prefix("f")
    table = numbers.assign(
        site=random.choice(list("nesw"), rows), label=random.integers(0, 3, rows)
    )
    table.loc[::50, "f3"] = np.nan
    table.to_excel(workbook := io.BytesIO(), index=False)
    dump_svmlight_file(numbers, table.label, sparse := io.BytesIO())
    return {
        "csv": table.to_csv(index=False).encode(),
        "parquet": table.to_parquet(),
        "jsonl": table.to_json(orient="records", lines=True).encode(),
        "xlsx": workbook.getvalue(),
        "libsvm": sparse.getvalue(),
    }


def read(suffix, content):
    started = time.process_time()
    read_training([Upload(f"table.{suffix}", content)], ReadOptions(), Limits())
    return time.process_time() - started


def main():
    print("| Format | Rows | CPU s | Peak MB in Python |\n| --- | --- | --- | --- |")
    for rows in (3_000, 30_000):
        for suffix, content in files(rows).items():
            seconds = min(read(suffix, content) for _ in range(3))
            tracemalloc.start()
            read(suffix, content)
            peak = tracemalloc.get_traced_memory()[1]
            tracemalloc.stop()
            print(f"| {suffix} | {rows:,} | {seconds:.3f} | {peak / 1e6:.0f} |")


if __name__ == "__main__":
    main()
