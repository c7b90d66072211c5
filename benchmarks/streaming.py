"""Time and peak memory of `fastfp fit` and `fastfp apply`, beside only reading the same file.

    python -m benchmarks.streaming [--rows 1000000 10000000] [--dtype float32] [--shuffled]

Each figure is of a whole process, from start to exit. The exit status is 1 if, at the most rows,
`fit` takes 1 GB or over three times as long as reading. Needs Linux or macOS, and room in the
temporary folder for rows x members numbers.
"""

import argparse
import multiprocessing
import os
import subprocess
import sys
import tempfile
import time
from pathlib import Path

ROW_GROUP = 1_000_000
# The baseline decodes every value, on pyarrow's threads, and keeps none.
READ = """
import sys, pyarrow.parquet as pq
for name in sys.argv[1:]:
    for batch in pq.ParquetFile(name, pre_buffer=False, buffer_size=1 << 12).iter_batches(1 << 16):
        pass
"""


def write_files(folder: Path, rows: int, members: int, dtype: str, shuffled: bool) -> None:
    """Write binary labels and noisy probabilities: as one table, or as files to be aligned."""
    import numpy as np
    import pyarrow as pa
    import pyarrow.parquet as pq

    rng = np.random.default_rng(0)

    def block(start: int, stop: int) -> pa.Table:
        label = rng.integers(0, 2, stop - start)
        shared = (0.2 * label + 0.4 * rng.random(len(label))).astype(dtype)
        columns = {f"m{n}": shared + 0.4 * rng.random(len(label), dtype) for n in range(members)}
        return pa.table({"id": np.arange(start, stop), "label": label, **columns})

    if shuffled:
        table = block(0, rows)
        pq.write_table(table.select(["id", "label"]), folder / "labels.parquet")
        for order in ("ordered", "shuffled"):
            (folder / order).mkdir()
            for n in range(members):
                part = table.select(["id", f"m{n}"])
                part = part.take(rng.permutation(rows)) if order == "shuffled" else part
                pq.write_table(part, folder / order / f"m{n}.parquet", use_dictionary=False)
        return
    with pq.ParquetWriter(folder / "oof.parquet", block(0, 1).schema, use_dictionary=False) as file:
        for start in range(0, rows, ROW_GROUP):
            file.write_table(block(start, min(start + ROW_GROUP, rows)))


def measure(arguments: list[str], folder: Path) -> tuple[float, float]:
    """Return the seconds and the peak resident megabytes of one Python process."""
    start = time.perf_counter()
    with subprocess.Popen(
        [sys.executable, *arguments], cwd=folder, stdout=subprocess.DEVNULL, stderr=subprocess.PIPE
    ) as process:
        said = process.stderr.read()
        _, status, usage = os.wait4(process.pid, 0)
    if status:
        raise SystemExit(said.decode())
    return time.perf_counter() - start, usage.ru_maxrss / (
        1e6 if sys.platform == "darwin" else 976.5625
    )


def commands(shuffled: bool) -> dict[str, list[str]]:
    """Return what is measured, by name."""
    fit = ["-m", "fastfp", "fit", "--target", "label", "--max-members", "10", "-o", "blend.json"]
    if shuffled:
        orders = ("ordered", "shuffled")
        return {order: [*fit, f"{order}/*", "--labels", "labels.parquet"] for order in orders}
    return {
        "read": ["-c", READ, "oof.parquet"],
        "load": ["-c", "import pyarrow.parquet as pq; pq.ParquetFile('oof.parquet').read()"],
        "fit": [*fit, "oof.parquet"],
        "apply": ["-m", "fastfp", "apply", "blend.json", "oof.parquet", "-o", "out.parquet"],
    }


def main() -> int:
    """Print a line for each size and command."""
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--rows", type=int, nargs="+", default=[10**6, 10**7])
    parser.add_argument("--members", type=int, default=50)
    parser.add_argument("--dtype", choices=["float32", "float64"], default="float64")
    parser.add_argument("--shuffled", action="store_true", help="a file a member, in two orders")
    parser.add_argument("--repeat", type=int, default=3, help="report the quickest of this many")
    args = parser.parse_args()

    print(f"{'rows':>12} {'command':>10} {'seconds':>9} {'peak MB':>9}")
    for rows in sorted(args.rows):
        with tempfile.TemporaryDirectory() as name:
            # A child's peak starts at its parent's, so the parent must never hold the data.
            folder = Path(name)
            writer = multiprocessing.get_context("spawn").Process(
                target=write_files, args=(folder, rows, args.members, args.dtype, args.shuffled)
            )
            writer.start()
            writer.join()
            todo = commands(args.shuffled)
            runs = [{key: measure(todo[key], folder) for key in todo} for _ in range(args.repeat)]
        seconds = {key: min(run[key][0] for run in runs) for key in todo}
        peak = {key: max(run[key][1] for run in runs) for key in todo}
        for key in todo:
            print(f"{rows:>12,} {key:>10} {seconds[key]:>9.2f} {peak[key]:>9.0f}", flush=True)
    if args.shuffled:
        return 0
    ratio = seconds["fit"] / seconds["read"]
    print(f"fit takes {ratio:.2f} times as long as reading")
    return int(ratio > 3 or peak["fit"] >= 1000)


if __name__ == "__main__":
    sys.exit(main())
