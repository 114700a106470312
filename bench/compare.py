"""Copies the same topic into a table with Frazil and with a hand-tuned Java pipeline, and compares what that cost."""

import argparse
import shutil
import sys
import tempfile
from pathlib import Path

import clients
import commits
import jvm
import on_kafka
import partitions
import registry
import source
import variants
import workload
from measure import MEMORY_TARGET, SIZE_TARGET, Cost, Run, binary, cell, measure, median, sync_command

TESTBED = Path(__file__).resolve().parent.parent / "interop" / "testbed" / "testbed"
CPU_TARGETS = {"avro": 1 / 4, "protobuf": 1 / 4, "json": 1 / 3}


def run_frazil(topic: str, work: Path) -> Run:
    return measure(sync_command(topic, work), work, work / "default" / topic, workload.CHECKSUMS)


def run_java(topic: str, format: str, work: Path) -> Run:
    table = work / "shop" / "orders"
    jvm.call(*jvm.java(512, "Tables", table, jvm.AVSC))
    return measure(
        jvm.java(jvm.PEER_HEAP_MIB, "JavaPeer", workload.broker_url(), topic, format, work),
        work,
        table,
        workload.CHECKSUMS,
    )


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


def main() -> None:
    parser = argparse.ArgumentParser(prog="bench/run", description=__doc__)
    parser.add_argument("--records", type=int, default=5_000_000)
    parser.add_argument("--format", choices=workload.FORMATS, action="append", help="may be repeated (default: all)")
    parser.add_argument("--rounds", type=int, default=3)
    parser.add_argument("--clients", action="store_true", help="compare the library to other clients instead")
    parser.add_argument(
        "--source", action="store_true", help="measure projection, inference and many partitions instead"
    )
    parser.add_argument("--commits", type=int, help="measure a table's upkeep over this many small commits instead")
    parser.add_argument("--partitions", action="store_true", help="measure partitioned tables instead")
    parser.add_argument("--variants", action="store_true", help="measure variant columns instead")
    parser.add_argument(
        "--kafka", action="store_true", help="compare to Spark, Flink and Kafka Connect on Kafka instead"
    )
    parser.add_argument("--registry", action="store_true", help="measure a large registry instead, with wrk")
    parser.add_argument(
        "--binary", type=Path, help="with --kafka or --registry: run this in place of a new release build"
    )
    arguments = parser.parse_args()
    if arguments.commits is not None and arguments.commits < 2 * commits.EARLY:
        parser.error(f"there must be {2 * commits.EARLY} commits or more")
    if arguments.records < workload.PARTITIONS or arguments.rounds < 1:
        parser.error("there must be a record for each of the 4 partitions, and a round")

    if arguments.binary and not (arguments.kafka or arguments.registry):
        parser.error("--binary needs --kafka or --registry")
    if arguments.registry and not shutil.which("wrk"):
        parser.error("please install wrk, which sends the requests")

    def built() -> str:
        if arguments.binary:
            return str(arguments.binary.resolve())
        jvm.call("cargo", "build", "--locked", "--release")
        return binary()

    if arguments.registry:
        return print("\n".join(registry.compare(Path(built()), arguments.rounds)))
    if arguments.kafka:
        formats = arguments.format or on_kafka.FORMATS
        if not set(formats) <= set(on_kafka.FORMATS):
            parser.error(f"on Kafka the formats are {' and '.join(on_kafka.FORMATS)}")
        frazil = built()
        jvm.call(TESTBED, "up", "kafka")
        return print("\n".join(on_kafka.compare(frazil, arguments.records, arguments.rounds, formats)))
    jvm.call(TESTBED, "up", "pulsar")
    if arguments.clients:
        return print("\n".join(clients.compare(arguments.records, arguments.rounds)))
    built()
    if arguments.commits:
        return print("\n".join(commits.compare(arguments.commits)))
    if arguments.partitions:
        return print("\n".join(partitions.compare(arguments.records)))
    if arguments.variants:
        return print("\n".join(variants.compare(arguments.records, arguments.rounds)))
    if arguments.source:
        return print(
            "\n".join(source.compare(arguments.records, arguments.rounds, arguments.format or workload.FORMATS))
        )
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
