"""What unusual workloads cost, each beside plain Avro orders from the same broker."""

import functools
from dataclasses import asdict, dataclass, replace

import on_pulsar
import servers
import slow_store
import syncing
from measure import Cost, median
from plan import FRACTION, Plan
from report import Report, progress, table
from workload import PARTITIONS, Topic

PLAIN = {servers.PULSAR: "plain", servers.KAFKA: "kafka-plain"}
ROWS = "read_parquet(?, union_by_name = true)"
# As in peers/java/Shapes.java.
TIERS = 10
INNERMOST = functools.reduce(
    lambda rows, _: f"(SELECT unnest(node.branch.nodes) AS node FROM {rows})", range(TIERS), ROWS
)
PROBES = {
    "wide": f"SELECT sum(c497) FROM {ROWS}",
    "deep": f"SELECT sum(node) FROM {INNERMOST}",
    "text": f"SELECT sum(strlen(text)) FROM {ROWS}",
    "versions": f"SELECT coalesce(sum(points), 0) FROM {ROWS}",
}


@dataclass(frozen=True)
class Workload:
    title: str
    # Large messages, and those that are slow to send, are fewer than the plain ones by this factor.
    fewer: int = 1
    shape: str = "orders"
    broker: str = servers.PULSAR
    partitions: int = PARTITIONS
    is_batched: bool = True
    flags: tuple[str, ...] = ()
    s3_latency_ms: int | None = None
    # Runs in Frazil's place, to show how much of a cost comes with the broker.
    peer: str | None = None

    def topic(self, records: int) -> Topic:
        count = max(records // FRACTION // self.fewer, 2 * PARTITIONS)
        return Topic("avro", count, self.broker, self.partitions, self.shape, self.is_batched)


WORKLOADS = {
    "plain": Workload("Plain orders"),
    "unbatched": Workload("Unbatched", fewer=4, is_batched=False),
    "unbatched-java": Workload("Unbatched, by the Java pipeline", fewer=4, is_batched=False, peer="Java"),
    "wide": Workload("500 columns", fewer=10, shape="wide"),
    "deep": Workload("30 levels of nesting", fewer=2, shape="deep"),
    "strings": Workload("100 KB strings", fewer=400, shape="text"),
    "1-partition": Workload("1 partition", partitions=1),
    "1000-partitions": Workload("1,000 partitions", partitions=1000),
    "day-bucket": Workload(
        "By day and 16 buckets", shape="slow", flags=("--partition-by", "day(created_at), bucket(id, 16)")
    ),
    "bad": Workload("10% bad records", shape="spoiled"),
    # A batch has one schema version, so only unbatched messages can alternate one by one.
    "versions": Workload("Two versions, batch by batch", shape="versions"),
    "versions-unbatched": Workload("Two versions, message by message", fewer=4, shape="versions", is_batched=False),
    "s3": Workload("S3", s3_latency_ms=0),
    "s3-slow": Workload(f"S3 with {slow_store.LATENCY_MS} ms of latency", s3_latency_ms=slow_store.LATENCY_MS),
}
WORKLOADS |= {
    f"kafka-{name}": replace(WORKLOADS[name], title=f"Kafka: {WORKLOADS[name].title.lower()}", broker=servers.KAFKA)
    for name in ("plain", "unbatched", "1-partition", "1000-partitions")
}


def run(plan: Plan, name: str) -> Cost:
    workload = WORKLOADS[name]
    topic = workload.topic(plan.records)
    with plan.folder(name) as work:
        if workload.peer:
            done = on_pulsar.run_peer(workload.peer, topic, work)
            topic.check(done.checksums)
            cost = done.cost
        elif workload.s3_latency_ms is None:
            case = syncing.Case(topic, workload.flags, probe=PROBES.get(topic.shape))
            cost = syncing.run(plan.binary, case, work).cost
        else:
            cost = slow_store.run(plan.binary, topic, workload.s3_latency_ms, work)
    syncing.announce(name, cost)
    return cost


def compare(plan: Plan) -> Report:
    chosen = set(plan.cases or WORKLOADS)
    chosen |= {PLAIN[WORKLOADS[name].broker] for name in chosen}
    topics = {name: workload.topic(plan.records) for name, workload in WORKLOADS.items() if name in chosen}
    servers.testbed("up", *{topic.broker for topic in topics.values()})
    payload_mb = {}
    for name, topic in topics.items():
        progress(f"{name} reads {topic.url}")
        payload_mb[name] = topic.sent()["payload_bytes"] / 1e6
    turns = [{name: run(plan, name) for name in topics} for _ in range(plan.rounds)]
    costs = {name: median(turn[name] for turn in turns) for name in topics}

    rows, figures = [], {}
    for name, topic in topics.items():
        cost, plain = costs[name], PLAIN[topic.broker]
        ratio = cost.cpu_s / costs[plain].cpu_s
        rows.append(
            [
                WORKLOADS[name].title,
                f"{topic.records:,}",
                f"{payload_mb[name]:.0f}",
                f"{cost.cpu_s:.2f}",
                f"{cost.wall_s:.2f}",
                f"{cost.cpu_s / cost.wall_s:.2f}",
                f"{cost.peak_mib:.0f}",
                f"{ratio * topics[plain].records / topic.records:.2f}",
                f"{ratio * payload_mb[plain] / payload_mb[name]:.2f}",
            ]
        )
        figures[name] = {"records": topic.records, "rounds": plan.rounds, "payload_mb": payload_mb[name]} | asdict(cost)
    heads = ["Workload", "Messages", "Payload, MB", "CPU seconds", "Wall seconds", "CPU / wall", "Peak, MiB"]
    return Report(table([*heads, "CPU per message / plain", "CPU per MB / plain"], rows), figures)
