"""Reading and preparing fixes, beside `pandas.read_csv` with date parsing on the same file."""

import resource
import tempfile
from collections.abc import Callable
from concurrent.futures import ProcessPoolExecutor
from functools import partial
from multiprocessing import get_context
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa
from pyarrow import csv

import arhmm_jax as ah
from benchmarks.timing import SEED, main, once, show

ROWS = 10_000_000


def fixes(n_rows: int, n_tracks: int = 1, *, lonlat: bool = False) -> pd.DataFrame:
    """Random walks at 30 s."""
    random, length = np.random.default_rng(SEED), n_rows // n_tracks
    x, y = random.normal(0, 30, (2, n_tracks, length)).cumsum(axis=-1).reshape(2, -1)
    seconds = np.tile(1_500_000_000 + 30 * np.arange(length), n_tracks)
    ids = pd.Index([f"bird-{i}" for i in range(n_tracks)]).repeat(length)
    table = {"id": ids, "time": seconds.astype("datetime64[s]")}
    if lonlat:
        return pd.DataFrame(table | {"lon": 8 + x / 75e3, "lat": 47 + y / 111e3}).round(
            {"lon": 7, "lat": 7}
        )
    return pd.DataFrame(table | {"x": (5e5 + x).round(2), "y": (5e6 + y).round(2)})


def untidy(table: pd.DataFrame) -> pd.DataFrame:
    """With jitter, a twentieth of the fixes lost, some repeated, and all animals in time order."""
    random = np.random.default_rng(SEED)
    table = table.assign(time=table["time"] + random.integers(4, size=len(table)).astype("m8[s]"))
    copies = random.choice(3, len(table), p=[0.05, 0.949, 0.001])
    return table.take(np.arange(len(table)).repeat(copies)).sort_values("time", kind="stable")


def save(table: pd.DataFrame, file: Path) -> None:
    columns = pa.Table.from_pandas(table, preserve_index=False)
    csv.write_csv(columns, file, csv.WriteOptions(quoting_style="none"))


def medians(*works: Callable[[], object]) -> list[float]:
    """Taken in turns, so that all meet the same machine."""
    return np.median([[once(work) for work in works] for _ in range(5)], axis=0).tolist()


def beside_pandas(work: str, table: pd.DataFrame, target: str = "", **options: Any) -> float:
    with tempfile.TemporaryDirectory() as folder:
        save(table, file := Path(folder, "fixes.csv"))
        theirs, ours = medians(
            partial(pd.read_csv, file, parse_dates=["time"]),
            partial(ah.read_tracks, file, quiet=True, **options),
        )
    show(work, f"{ours:.2f} s against {theirs:.2f} s: {ours / theirs:.2f} times", target)
    return ours


def files() -> None:
    long = beside_pandas("10 million planar fixes", fixes(ROWS), "at most 3 times")
    short = beside_pandas("The same in 10,000 tracks", fixes(ROWS, 10_000))
    show("10,000 tracks against one", f"{short / long:.2f} times", "at most 2 times")
    beside_pandas("Untidy, in 100 tracks", untidy(fixes(ROWS, 100)))
    beside_pandas(
        "The rows of 100 tracks shuffled", fixes(ROWS, 100).sample(frac=1, random_state=0)
    )
    beside_pandas("Longitude and latitude", fixes(ROWS, lonlat=True))


def options() -> None:
    table = fixes(ROWS, 100)
    for chosen in [
        {},
        {"interval": "5min"},
        {"interval": "5min", "resample": "nearest"},
        {"interval": "45s", "resample": "linear"},
        {"max_speed": 4},
        {"tz": "Asia/Tokyo"},
    ]:
        (seconds,) = medians(partial(ah.prepare, table, quiet=True, **chosen))
        show(f"`prepare` of 10 million fixes with {chosen}", f"{seconds:.2f} s")


def formats() -> None:
    table = fixes(1_000_000, 1000)
    german = {"sep": ";", "decimal": ",", "date_format": "%d.%m.%Y %H:%M:%S"}
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        table.to_csv(folder / "german.csv", index=False, **german)
        table.to_csv(
            folder / "fixes.csv.gz", index=False, compression={"method": "gzip", "compresslevel": 1}
        )
        table.to_parquet(folder / "fixes.parquet")
        table[:50_000].to_excel(folder / "fixes.xlsx", index=False)
        for bird, own in table.groupby("id"):
            save(own.drop(columns="id"), folder / f"{bird}.csv")
        for work, path in {
            "A million fixes with semicolons, decimal commas and the day first": "german.csv",
            "The same gzipped": "fixes.csv.gz",
            "The same in Parquet": "fixes.parquet",
            "The same in 1,000 files": "bird-*.csv",
            "50,000 fixes in a workbook": "fixes.xlsx",
        }.items():
            (seconds,) = medians(partial(ah.read_tracks, folder / path, quiet=True))
            show(work, f"{seconds:.2f} s")


def _peak(file: Path) -> float:
    ah.read_tracks(file, quiet=True)
    return resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 2**20


def _write(n_rows: int, file: Path) -> None:
    save(fixes(n_rows), file)


def memory() -> None:
    with (
        tempfile.TemporaryDirectory() as folder,
        ProcessPoolExecutor(1, get_context("forkserver"), max_tasks_per_child=1) as pool,
    ):
        for n_rows in (1000, ROWS // 4, ROWS // 2, ROWS, 2 * ROWS):
            pool.submit(_write, n_rows, file := Path(folder, "fixes.csv")).result()
            peak = pool.submit(_peak, file).result()
            show(
                f"Peak memory of a process that reads {n_rows:,} fixes", f"{peak:.2f} GB", "linear"
            )


if __name__ == "__main__":
    main(memory, files, options, formats)
