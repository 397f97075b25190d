"""CPU time and peak memory of reading an upload, by format, at one size and at ten times that.

python -m benchmarks.tables

A table's peer gives the same matrix: gaps filled with medians, and categories one-hot. It is told
which column is the label. An archive's peer opens each picture with Pillow.
"""

import io
import tarfile
import time
import tracemalloc
import zipfile
from functools import partial

import numpy as np
import pandas as pd
from PIL import Image
from sklearn.datasets import dump_svmlight_file, load_svmlight_file

from tensormachines.app.readers import Limits, ReadOptions, Upload, read_training


def _by_pandas(read, file):
    table = read(file)
    labels, table = table.pop("label"), pd.get_dummies(table, dtype=float)
    return table.fillna(table.median()).to_numpy(), labels


def _by_scikit_learn(file):
    matrix, labels = load_svmlight_file(file)
    return matrix.toarray(), labels


def tables(rows):
    """Twenty numbers, some of them missing, a category and a label. And rows of 784 levels."""
    random = np.random.default_rng(0)
    numbers = pd.DataFrame(random.normal(size=(rows, 20)).round(4)).add_prefix("f")
    table = numbers.assign(
        site=random.choice(list("nesw"), rows), label=random.integers(0, 3, rows)
    )
    table.loc[::50, "f3"] = np.nan
    table.to_excel(workbook := io.BytesIO(), index=False)
    dump_svmlight_file(numbers, table.label, sparse := io.BytesIO())
    records, lines = (partial(table.to_json, orient="records", lines=one) for one in (False, True))
    for suffix, content, read in (
        ("csv", table.to_csv(index=False).encode(), pd.read_csv),
        ("parquet", table.to_parquet(), pd.read_parquet),
        ("json", records().encode(), pd.read_json),
        ("jsonl", lines().encode(), partial(pd.read_json, lines=True)),
        ("xlsx", workbook.getvalue(), partial(pd.read_excel, engine="calamine")),
    ):
        yield f"{rows:,} rows", suffix, content, "pandas", partial(_by_pandas, read)
    yield f"{rows:,} rows", "libsvm", sparse.getvalue(), "scikit-learn", _by_scikit_learn
    levels = random.integers(256, size=(rows // 3, 784)) * (random.random(784) < 0.3)
    wide = pd.DataFrame(levels).add_prefix("pixel").assign(label=table.label).to_csv(index=False)
    peer = partial(np.loadtxt, delimiter=",", skiprows=1)
    yield f"{len(levels):,} rows of 784", "csv", wide.encode(), "numpy", peer


def _unzipped(file):
    with zipfile.ZipFile(file) as archive:
        return [np.asarray(Image.open(io.BytesIO(archive.read(one)))) for one in archive.namelist()]


def _untarred(file):
    with tarfile.open(fileobj=file) as archive:
        return [np.asarray(Image.open(archive.extractfile(one))) for one in archive]


def archives(count):
    random, zipped, tarred = np.random.default_rng(0), io.BytesIO(), io.BytesIO()
    with (
        zipfile.ZipFile(zipped, "w", zipfile.ZIP_DEFLATED) as as_zip,
        tarfile.open(fileobj=tarred, mode="w") as as_tar,
    ):
        for at in range(count):
            picture = Image.fromarray(random.integers(256, size=(7, 7), dtype=np.uint8))
            picture.resize((28, 28)).save(file := io.BytesIO(), "PNG")
            (info := tarfile.TarInfo(f"c{at % 10}/{at}.png")).size = file.tell()
            as_zip.writestr(info.name, file.getvalue())
            as_tar.addfile(info, io.BytesIO(file.getvalue()))
    yield f"{count:,} PNG files of 28x28", "zip", zipped.getvalue(), "Pillow", _unzipped
    yield f"{count:,} PNG files of 28x28", "tar", tarred.getvalue(), "Pillow", _untarred


def ours(suffix, file):
    return read_training([Upload(f"set.{suffix}", file.getvalue())], ReadOptions(), Limits())


def seconds(read, content):
    times = []
    for _ in range(3):
        started = time.process_time()
        read(io.BytesIO(content))
        times.append(time.process_time() - started)
    return min(times)


def main():
    print("| Format | Size | CPU | Peer | Theirs | Ratio | Our peak in Python |")
    print("| --- " * 7 + "|")
    for scale in (1, 10):
        for size, suffix, content, peer, read in (*tables(3000 * scale), *archives(1000 * scale)):
            own, theirs = seconds(partial(ours, suffix), content), seconds(read, content)
            tracemalloc.start()
            ours(suffix, io.BytesIO(content))
            peak = tracemalloc.get_traced_memory()[1]
            tracemalloc.stop()
            print(
                f"| {suffix} | {size} | {own * 1e3:,.0f} ms | {peer} | {theirs * 1e3:,.0f} ms "
                f"| {theirs / own:.2f}x | {peak / 1e6:.0f} MB |"
            )


if __name__ == "__main__":
    main()
