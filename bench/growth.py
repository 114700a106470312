"""How CPU time and memory grow when one dimension of a Pulsar topic is ten times as large."""

import json
import random
import sys
import urllib.request
import uuid
from collections.abc import Iterator
from contextlib import closing, contextmanager
from dataclasses import dataclass, replace
from urllib.parse import urlsplit

import pulsar

import servers
import syncing
from measure import Cost, measure, median
from plan import Plan
from report import Report, cell, progress, table
from support.wire import BATCH_SIZE, SCHEMA_VERSION, RawProducer, batch, zigzag

FACTOR = 10
BATCH_MESSAGES, BATCH_BYTES = 1000, 512 << 10
SUMS = "SELECT count(*), sum(id), sum(strlen(text)) FROM read_parquet(?, union_by_name = true)"
# Any byte below 128 is a whole Avro number.
TO_NUMBERS = bytes(range(128)) * 2


@dataclass(frozen=True)
class Shape:
    """Avro records of an id, random text, and small random numbers. Each later version adds an optional number."""

    messages: int
    text_bytes: int = 100
    columns: int = 20
    versions: int = 1
    partitions: int = 4

    def schema(self, version: int) -> str:
        fields: list[object] = [{"name": "id", "type": "long"}, {"name": "text", "type": "string"}]
        fields += [{"name": f"c{at}", "type": "long"} for at in range(2, self.columns)]
        fields += [{"name": f"v{at}", "type": ["null", "long"], "default": None} for at in range(version)]
        return json.dumps({"type": "record", "name": "Row", "fields": fields})

    def rows(self, ids: range, version: int) -> list[bytes]:
        noise, length, added = random.Random(ids.start).randbytes, zigzag(self.text_bytes), b"\2\2" * version
        return [
            zigzag(id)
            + length
            + noise(self.text_bytes // 2).hex().encode()
            + noise(self.columns - 2).translate(TO_NUMBERS)
            + added
            for id in ids
        ]

    def batches(self) -> list[range]:
        """Enough for every version and partition to have one, if there are so many messages."""
        fitting = BATCH_BYTES // (self.text_bytes + self.columns)
        size = max(1, min(BATCH_MESSAGES, fitting, self.messages // max(self.versions, self.partitions)))
        return [range(self.messages)[start : start + size] for start in range(0, self.messages, size)]


def dimensions(records: int) -> list[tuple[str, str, Shape]]:
    """The title, the field that grows, and the usual shape, in which that field is much of the work."""
    usual = Shape(max(1, records // FACTOR))
    return [
        ("Messages", "messages", usual),
        ("Message size, bytes", "text_bytes", Shape(max(1, records // 500), text_bytes=10_000)),
        ("Columns", "columns", Shape(max(1, records // 25), text_bytes=0, columns=100)),
        ("Schema versions", "versions", replace(usual, versions=10)),
        ("Partitions", "partitions", replace(usual, partitions=10)),
    ]


def add_schema(topic: str, schema: str) -> None:
    body = json.dumps({"type": "AVRO", "schema": schema, "properties": {}}).encode()
    address = f"{servers.admin_url()}/admin/v2/schemas/public/default/{topic}/schema"
    servers.DIRECT.open(urllib.request.Request(address, body, {"Content-Type": "application/json"})).close()


def fill(topic: str, shape: Shape) -> None:
    """In batches that are put together here, since Python's client would take minutes."""
    with closing(pulsar.Client(servers.url(), logger=pulsar.ConsoleLogger(pulsar.LoggerLevel.Error))) as client:
        # It makes the broker load the partitions.
        client.create_producer(topic)
    for version in range(shape.versions):
        add_schema(topic, shape.schema(version))
    port, batches = urlsplit(servers.url()).port or 0, shape.batches()
    for partition in range(shape.partitions):
        with closing(RawProducer(port, f"public/default/{topic}-partition-{partition}", "growth")) as producer:
            for ids in batches[partition :: shape.partitions]:
                version = ids.start * shape.versions // shape.messages
                metadata: dict[int, int | bytes] = {BATCH_SIZE: len(ids), SCHEMA_VERSION: version.to_bytes(8)}
                producer.send(batch(shape.rows(ids, version)), metadata, ids.start)


@contextmanager
def filled(shape: Shape) -> Iterator[str]:
    topic = f"growth_{uuid.uuid4().hex[:8]}"
    progress(f"loading {shape}")
    servers.ask_pulsar("PUT", f"{topic}/partitions", b"%d" % shape.partitions)
    try:
        fill(topic, shape)
        yield topic
    finally:
        servers.ask_pulsar("DELETE", f"{topic}/partitions?force=true")


def run(plan: Plan, name: str, topic: str, shape: Shape) -> Cost:
    with plan.folder(name) as work:
        command = [str(plan.binary), "sync", f"{servers.url()}/{topic}", "--to", str(work / "lake")]
        done = measure(command, work, work / "lake" / "default" / topic, SUMS)
    sent = [shape.messages, sum(range(shape.messages)), shape.messages * shape.text_bytes]
    if done.checksums != sent:
        sys.exit(f"the rows of {shape} differ: sent {sent}, and the table has {done.checksums}")
    syncing.announce(name, done.cost)
    return done.cost


def costs(plan: Plan, name: str, usual: Shape, larger: Shape) -> tuple[Cost, Cost]:
    """They take turns, so that a slow spell of the machine falls on both."""
    with filled(usual) as first, filled(larger) as second:
        turns = [
            (run(plan, name, first, usual), run(plan, f"{name}-{FACTOR}x", second, larger)) for _ in range(plan.rounds)
        ]
    return median(turn[0] for turn in turns), median(turn[1] for turn in turns)


def compare(plan: Plan) -> Report:
    servers.testbed("up", servers.PULSAR)
    rows = []
    for title, field, usual in dimensions(plan.records):
        size = getattr(usual, field)
        before, after = costs(plan, field, usual, replace(usual, **{field: FACTOR * size}))
        cpu, memory = cell(after.cpu_s, before.cpu_s, FACTOR, 2), cell(after.peak_mib, before.peak_mib, FACTOR, 0)
        rows.append([title, f"{FACTOR * size:,} / {size:,}", cpu, memory])
    with filled(least := Shape(1)) as topic:
        start = median(run(plan, "start", topic, least) for _ in range(plan.rounds))
    heads = ["Dimension", "Ten-fold / usual", "CPU seconds", "Peak memory, MiB"]
    note = f"Each includes the start: one message takes {start.cpu_s:.2f} CPU seconds and {start.peak_mib:.0f} MiB."
    return Report([*table(heads, rows), note])
