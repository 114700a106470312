"""What one process costs to fill one table. As a script: QUERY FILE... prints the query's row over Parquet files."""

import json
import os
import statistics
import subprocess
import sys
import time
from collections.abc import Iterable
from dataclasses import astuple, dataclass
from pathlib import Path

import jvm
import workload

MEMORY_TARGET = 1 / 3
SIZE_TARGET = 1.1


@dataclass
class Cost:
    wall_s: float
    cpu_s: float
    peak_mib: float
    table_mb: float


@dataclass
class Run:
    cost: Cost
    checksums: list[int]


def measure(command: list[str], work: Path, table: Path, checksums: str, last_row: int | None = None) -> Run:
    """The whole process, from launch to exit; or, if it never exits, to the commit that has its `last_row`."""
    log = work / "log"
    timer = [sys.executable, str(Path(__file__).with_name("usage.py")), str(log)]
    process = subprocess.Popen([*timer, *command], cwd=work, stdout=subprocess.PIPE)
    if last_row:
        deadline = time.monotonic() + 300 + last_row / 5000
        while process.poll() is None and int(last_summary(table).get("total-records", 0)) < last_row:
            if time.monotonic() > deadline:
                process.terminate()
                sys.exit(f"{command[0]} did not finish:\n{log.read_text()}")
            time.sleep(0.1)
        process.terminate()
    output, _ = process.communicate()
    if process.returncode:
        sys.exit(f"{command[0]} failed:\n{log.read_text()}")
    files = committed_files(table)
    wall, cpu, peak = json.loads(output)
    cost = Cost(wall, cpu, peak, sum(map(os.path.getsize, files)) / 1e6)
    return Run(cost, json.loads(jvm.call(sys.executable, __file__, checksums, *files)))


def last_summary(table: Path) -> dict[str, str]:
    """Nothing before the first commit. A Hadoop catalog writes a version under another name, and then renames it."""
    paths = list(table.glob("metadata/v*.metadata.json")) or table.glob("metadata/*.metadata.json")
    snapshots = [snapshot for path in paths for snapshot in json.loads(path.read_text()).get("snapshots", [])]
    return max(snapshots, key=lambda snapshot: snapshot["sequence-number"])["summary"] if snapshots else {}


def median(costs: Iterable[Cost]) -> Cost:
    return Cost(*map(statistics.median, zip(*map(astuple, costs), strict=True)))


def committed_files(table: Path) -> list[str]:
    """The table's data files, after checking that they are exactly what its last commit counts."""
    summary = last_summary(table)
    files = [str(path) for path in table.glob("data/*.parquet")]
    if [len(files), sum(map(os.path.getsize, files))] != [
        int(summary[f"total-{key}"]) for key in ("data-files", "files-size")
    ]:
        sys.exit(f"the files in {table} are not the ones that were committed")
    return files


def binary() -> str:
    return f"{os.environ['CARGO_TARGET_DIR']}/release/frazil"


def sync_command(topic: str, work: Path) -> list[str]:
    return [binary(), "sync", f"{workload.broker_url()}/{topic}", "--to", str(work)]


def cell(ours: float, theirs: float, target: float | None, digits: int) -> str:
    missed = f", **over {target:.2f}**" if target and ours / theirs > target else ""
    return f"{ours:.{digits}f} / {theirs:.{digits}f} = {ours / theirs:.2f}{missed}"


if __name__ == "__main__":
    import duckdb

    print(json.dumps(duckdb.execute(sys.argv[1], [sys.argv[2:]]).fetchone()))
