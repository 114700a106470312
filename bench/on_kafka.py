"""Copies the same Kafka topic into a table with Frazil, Spark, Flink and Kafka Connect."""

import sys
import tempfile
from pathlib import Path

import jvm
import workload
from measure import MEMORY_TARGET, SIZE_TARGET, Cost, Run, cell, measure, median

FORMATS = ["avro", "json"]
# Kafka Connect comes with no converter for Avro.
PEERS = {"avro": ["Spark", "Flink"], "json": ["Spark", "Flink", "Connect"]}
CPU_TARGET = 1 / 4

# The peers' columns, from JSON that has no schema of its own.
JSON_FIELDS = """
    id = bigint, order_uuid = string, created_at = timestamp_tz, updated_at = timestamp_tz, shipped_at = timestamp_tz
    customer_id = bigint, customer_email = string, status = string, channel = string, currency = string
    payment_method = string, total_cents = bigint, tax = "decimal(12, 2)", weight_kg = double, risk_score = double
    gift = boolean, coupon = string
    address { street = string, city = string, postal_code = string, country = string }
    items = "array<{sku = string, quantity = int, unit_cents = bigint}>"
    tags = "map<string, string>"
"""


def run_frazil(binary: str, topic: str, format: str, work: Path) -> Run:
    avro = f'value.type = "avro:orders", schema.directory = "{jvm.PEERS}"'
    (work / "job.conf").write_text(f"""
        source {{ Kafka {{
            bootstrap.servers = "{workload.kafka_address()}", topic = {topic}
            consumer.group = {work.name}, start_mode = earliest
            {avro if format == "avro" else f"schema {{ fields {{ {JSON_FIELDS} }} }}"}
        }} }}
        sink {{ Iceberg {{ warehouse = "{work}", namespace = shop, table = orders }} }}""")
    return measure([binary, "run", "job.conf"], work, work / "shop" / "orders", workload.CHECKSUMS)


def run_peer(peer: str, topic: str, format: str, records: int, work: Path) -> Run:
    table = work / "shop" / "orders"
    jvm.call(*jvm.java(512, "Tables", table, jvm.AVSC))
    is_endless = peer == "Connect"
    arguments = (
        connect(topic, work) if is_endless else [f"{peer}Peer", workload.kafka_address(), topic, format, work, jvm.AVSC]
    )
    command = jvm.java(jvm.PEER_HEAP_MIB, f"-Djava.io.tmpdir={work}", *arguments, module=peer.lower())
    return measure(command, work, table, workload.CHECKSUMS, records if is_endless else None)


def connect(topic: str, work: Path) -> list[object]:
    """Writes the settings of a standalone worker with Iceberg's sink, and gives its arguments."""
    worker = {
        "bootstrap.servers": workload.kafka_address(),
        "listeners": "http://127.0.0.1:0",
        "plugin.discovery": "service_load",
        "offset.storage.file.filename": work / "offsets",
        # An idle task answers the commit coordinator only this often.
        "offset.flush.interval.ms": 1000,
        "consumer.max.poll.records": 2000,
        "key.converter": "org.apache.kafka.connect.converters.ByteArrayConverter",
        "value.converter": "org.apache.kafka.connect.json.JsonConverter",
        "value.converter.schemas.enable": "false",
    }
    sink = {
        "name": work.name,
        "connector.class": "org.apache.iceberg.connect.IcebergSinkConnector",
        "tasks.max": 2,
        "topics": topic,
        "iceberg.tables": "shop.orders",
        "iceberg.catalog.type": "hadoop",
        "iceberg.catalog.warehouse": work,
        "iceberg.control.topic": f"control-{work.name}",
        "iceberg.control.commit.interval-ms": 10_000,
        "iceberg.kafka.auto.offset.reset": "earliest",
    }
    files = {"worker.properties": worker, "sink.properties": sink}
    for name, settings in files.items():
        (work / name).write_text("".join(f"{key}={value}\n" for key, value in settings.items()))
    return ["org.apache.kafka.connect.cli.ConnectStandalone", *files]


def medians(binary: str, format: str, records: int, rounds: int) -> dict[str, Cost]:
    """They take turns, so that a slow spell of the machine falls on all. Each table must have the same rows."""
    topic = f"orders_{format}_{records}"
    sent = workload.load_kafka(topic, format, records)
    runs: dict[str, list[Run]] = {name: [] for name in ["Frazil", *PEERS[format]]}
    for number in range(1, rounds + 1):
        for name, own in runs.items():
            with tempfile.TemporaryDirectory() as folder:
                work = Path(folder)
                run = (
                    run_frazil(binary, topic, format, work)
                    if name == "Frazil"
                    else run_peer(name, topic, format, records, work)
                )
            own.append(run)
            ours = runs["Frazil"][0].checksums
            if run.checksums != ours or ours[:3] != [sent["count"], sent["sum_id"], sent["sum_total_cents"]]:
                sys.exit(f"the rows differ: sent {sent}, Frazil has {ours}, {name} has {run.checksums}")
            print(
                f"{format}, round {number}: {name} {run.cost.cpu_s:.1f} CPU s, {run.cost.peak_mib:.0f} MiB",
                file=sys.stderr,
            )
    return {name: median(run.cost for run in own) for name, own in runs.items()}


def compare(binary: str, records: int, rounds: int, formats: list[str]) -> list[str]:
    columns = [
        ("cpu_s", CPU_TARGET, 1),
        ("peak_mib", MEMORY_TARGET, 0),
        ("table_mb", SIZE_TARGET, 0),
        ("wall_s", None, 1),
    ]
    lines = ["| On Kafka | CPU seconds | Peak memory, MiB | Table, MB | Wall seconds |", "|---|---|---|---|---|"]
    for format in formats:
        peers = medians(binary, format, records, rounds)
        ours = peers.pop("Frazil")
        for name, cost in peers.items():
            cells = [f"{getattr(cost, field):.{digits}f}" for field, _, digits in columns]
            lines.append(f"| {format}, {name} | {' | '.join(cells)} |")
        cells = [
            cell(getattr(ours, field), min(getattr(cost, field) for cost in peers.values()), target, digits)
            for field, target, digits in columns
        ]
        lines.append(f"| {format}, Frazil / the best of each | {' | '.join(cells)} |")
    return lines
