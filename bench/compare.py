"""Copies the same topic into a table with Frazil and with a hand-tuned Java pipeline, and compares what that cost."""

import argparse
import json
import os
import statistics
import subprocess
import sys
import tempfile
import time
from dataclasses import astuple, dataclass
from pathlib import Path

import duckdb

import clients
import jvm
import workload

TESTBED = Path(__file__).resolve().parent.parent / "interop" / "testbed" / "testbed"
JAVA_HEAP_MIB = 768
CPU_TARGETS = {"avro": 1 / 4, "protobuf": 1 / 4, "json": 1 / 3}
MEMORY_TARGET = 1 / 3
SIZE_TARGET = 1.1

# Protobuf has no decimals, so its `tax` is text until it is cast. A map's entries have no order.
CHECKSUMS = """
    SELECT count(*), sum(id), sum(total_cents), sum(hash(id, order_uuid, created_at, updated_at, shipped_at,
        customer_id, customer_email, status, channel, currency, payment_method, total_cents, tax::DECIMAL(12, 2),
        weight_kg, risk_score, gift, coupon, address, items, list_sort(map_entries(tags))))
    FROM read_parquet(?)
"""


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


def measure(command: list[str], work: Path, table: Path) -> Run:
    """The whole process, from launch to exit."""
    log = work / "log"
    with log.open("w") as output:
        start = time.monotonic()
        process = subprocess.Popen(command, cwd=work, stdin=subprocess.DEVNULL, stdout=output, stderr=output)
        _, status, usage = os.wait4(process.pid, 0)
        wall = time.monotonic() - start
    if status:
        sys.exit(f"{command[0]} failed:\n{log.read_text()}")
    files = committed_files(table)
    cost = Cost(wall, usage.ru_utime + usage.ru_stime, usage.ru_maxrss / 1024, sum(map(os.path.getsize, files)) / 1e6)
    # In a process of its own: a child's peak memory is counted from its parent's size at the fork.
    return Run(cost, json.loads(jvm.call(sys.executable, __file__, "--checksums", *files)))


def committed_files(table: Path) -> list[str]:
    """The table's data files, after checking that they are exactly what its last commit counts."""
    versions = (json.loads(path.read_text()) for path in table.glob("metadata/*.metadata.json"))
    snapshots = (snapshot for version in versions for snapshot in version.get("snapshots", []))
    summary = max(snapshots, key=lambda snapshot: snapshot["sequence-number"])["summary"]
    files = [str(path) for path in table.glob("data/*.parquet")]
    if [len(files), sum(map(os.path.getsize, files))] != [
        int(summary[f"total-{key}"]) for key in ("data-files", "files-size")
    ]:
        sys.exit(f"the files in {table} are not the ones that were committed")
    return files


def run_frazil(topic: str, work: Path) -> Run:
    command = [
        f"{os.environ['CARGO_TARGET_DIR']}/release/frazil",
        "sync",
        f"{workload.broker_url()}/{topic}",
        "--to",
        str(work),
    ]
    return measure(command, work, work / "default" / topic)


def run_java(topic: str, format: str, work: Path) -> Run:
    table = work / "shop" / "orders"
    jvm.call(*jvm.java(512, "Tables", table, jvm.AVSC))
    return measure(jvm.java(JAVA_HEAP_MIB, "JavaPeer", workload.broker_url(), topic, format, work), work, table)


def compare(format: str, records: int, rounds: int) -> tuple[Cost, Cost]:
    """The two take turns, so that a slow spell of the machine falls on both. Gives the medians."""
    topic = f"orders_{format}_{records}"
    sent = workload.load(topic, format, records)
    pairs = []
    for number in range(1, rounds + 1):
        with tempfile.TemporaryDirectory() as theirs, tempfile.TemporaryDirectory() as ours:
            java, frazil = run_java(topic, format, Path(theirs)), run_frazil(topic, Path(ours))
        if frazil.checksums != java.checksums or java.checksums[:3] != [
            sent["count"],
            sent["sum_id"],
            sent["sum_total_cents"],
        ]:
            sys.exit(f"the rows differ: sent {sent}, Frazil has {frazil.checksums}, Java has {java.checksums}")
        print(
            f"{format}, round {number}: Frazil {frazil.cost.cpu_s:.1f} CPU s, Java {java.cost.cpu_s:.1f}",
            file=sys.stderr,
        )
        pairs.append((frazil.cost, java.cost))
    ours_all, theirs_all = zip(*pairs, strict=True)
    return median(ours_all), median(theirs_all)


def median(costs: tuple[Cost, ...]) -> Cost:
    return Cost(*map(statistics.median, zip(*map(astuple, costs), strict=True)))


def cell(ours: float, theirs: float, target: float | None, digits: int) -> str:
    missed = f", **over {target:.2f}**" if target and ours / theirs > target else ""
    return f"{ours:.{digits}f} / {theirs:.{digits}f} = {ours / theirs:.2f}{missed}"


def main() -> None:
    parser = argparse.ArgumentParser(prog="bench/run", description=__doc__)
    parser.add_argument("--records", type=int, default=5_000_000)
    parser.add_argument("--format", choices=workload.FORMATS, action="append", help="may be repeated (default: all)")
    parser.add_argument("--rounds", type=int, default=3)
    parser.add_argument("--clients", action="store_true", help="compare the library to other clients instead")
    parser.add_argument("--checksums", nargs="+", help=argparse.SUPPRESS)
    arguments = parser.parse_args()
    if arguments.checksums:
        return print(json.dumps(duckdb.execute(CHECKSUMS, [arguments.checksums]).fetchone()))
    if arguments.records < workload.PARTITIONS or arguments.rounds < 1:
        parser.error("there must be a record for each of the 4 partitions, and a round")

    jvm.call(TESTBED, "up", "pulsar")
    if arguments.clients:
        return print("\n".join(clients.compare(arguments.records, arguments.rounds)))
    jvm.call("cargo", "build", "--locked", "--release")
    lines = ["| Frazil / Java | CPU seconds | Peak memory, MiB | Table, MB | Wall seconds |", "|---|---|---|---|---|"]
    for format in arguments.format or workload.FORMATS:
        ours, theirs = compare(format, arguments.records, arguments.rounds)
        cells = [
            cell(ours.cpu_s, theirs.cpu_s, CPU_TARGETS[format], 1),
            cell(ours.peak_mib, theirs.peak_mib, MEMORY_TARGET, 0),
            cell(ours.table_mb, theirs.table_mb, SIZE_TARGET, 0),
            cell(ours.wall_s, theirs.wall_s, None, 1),
        ]
        lines.append(f"| {format} | {' | '.join(cells)} |")
    print("\n".join(lines))


if __name__ == "__main__":
    main()
