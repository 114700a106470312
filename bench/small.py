"""Small and quiet jobs: a short topic, a job with nothing to do, and the delay from a message to its row."""

import os
import shutil
import statistics
import sys
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack
from pathlib import Path

from pyiceberg.catalog import Catalog

import events
import following
import headline
import on_pulsar
import servers
import syncing
import tables
from plan import Plan
from report import Report, cell, progress, table
from workload import PARTITIONS, SUMS, Topic

BROKERS = [servers.PULSAR, servers.KAFKA]
MESSAGES = 1000
WALL_TARGET = 1 / 20
IDLE_PERCENT_TARGET, IDLE_MIB_TARGET = 1, 40
SETTLING_S, IDLE_S = 5, 20
INTERVAL_S, DELAY_TARGET_S = 1, 2
PUBLISHING_S, PER_SECOND = 30, 100
POLLING_S = 0.02


def follow_as(subscription: str) -> list[str]:
    """With a subscription, as a job in production has."""
    return ["--follow", "--subscription", subscription]


def short_topic(plan: Plan) -> dict[str, float]:
    with ExitStack() as folders:
        runs = headline.medians(plan, on_pulsar.CONTEST, Topic("avro", MESSAGES), folders)
    return {name: run.cost.wall_s for name, run in runs.items()}


def wait_for_rows(job: following.Job, lake: Path, name: str, count: int) -> None:
    """The catalog is the job's to make, and is there before the table's folder."""
    job.wait_until((lake / "default" / name).exists)
    catalog, identifier = tables.catalog(lake), f"default.{name}"
    job.wait_until(lambda: catalog.table_exists(identifier))
    job.wait_until(lambda: catalog.load_table(identifier).scan().count() >= count, pause_s=0.5)


def installed(binary: Path, folder: Path, is_cached: bool) -> Path:
    """Linux may cache a file that has just been written in large pieces, and then maps more of it to a process."""
    copy = Path(shutil.copy(binary, folder))
    if not is_cached:
        with copy.open("rb") as file:
            os.fsync(file)
            os.posix_fadvise(file.fileno(), 0, 0, os.POSIX_FADV_DONTNEED)
    return copy


def idle(plan: Plan, broker: str, is_cached: bool) -> dict[str, float]:
    """With the default interval, so the rows take 30 seconds to be committed."""
    topic = Topic("avro", MESSAGES, broker)
    name = f"idle-{broker}{'-cached' if is_cached else ''}"
    with plan.folder(name) as work:
        rows = syncing.table_of(topic, work)
        command = syncing.command(installed(plan.binary, work, is_cached), topic, work / "lake")
        with following.running([*command, *follow_as(name)], work) as job:
            wait_for_rows(job, work / "lake", topic.name, MESSAGES)
            time.sleep(SETTLING_S)
            topic.check(tables.query(SUMS, tables.committed_files(rows)))
            started, used = time.monotonic(), job.cpu_s()
            time.sleep(IDLE_S)
            percent = 100 * (job.cpu_s() - used) / (time.monotonic() - started)
            resident, own = following.resident_mib(job.process.pid), following.resident_mib(job.process.pid, "RssAnon")
            return {"percent_of_core": percent, "resident_mib": resident, "anonymous_mib": own}


class Reader:
    """PyIceberg, which notes when it has first read each id."""

    def __init__(self, catalog: Catalog, name: str) -> None:
        self.catalog, self.name = catalog, name
        self.read_at: dict[int, float] = {}
        self.location, self.first_unread = "", 0

    def has_read(self, count: int) -> bool:
        table = self.catalog.load_table(self.name)
        if table.metadata_location != self.location and table.current_snapshot():
            self.location = table.metadata_location
            ids = table.scan(f"id >= {self.first_unread}", ("id",)).to_arrow()["id"].to_pylist()
            self.read_at = dict.fromkeys(ids, time.monotonic()) | self.read_at
            while self.first_unread in self.read_at:
                self.first_unread += 1
        return self.first_unread >= count


def publish(stream: events.Stream, count: int) -> dict[int, float]:
    """Gives the time at which each id was handed to the client."""
    started, sent_at = time.monotonic(), {}
    for number in range(count):
        time.sleep(max(0, started + number / PER_SECOND - time.monotonic()))
        sent_at[stream.sent] = time.monotonic()
        stream.send()
    return sent_at


def delay(plan: Plan, broker: str) -> dict[str, float]:
    """The first message makes the table, and is not timed."""
    count = PUBLISHING_S * PER_SECOND
    with plan.folder(f"delay-{broker}") as work, events.STREAMS[broker](PARTITIONS) as stream:
        stream.send()
        command = [str(plan.binary), "sync", f"{servers.url(broker)}/{stream.topic}", "--to", str(work), "--table", "t"]
        interval = ["--checkpoint-interval", f"{INTERVAL_S}s"]
        with following.running([*command, *follow_as("bench"), *interval], work) as job:
            wait_for_rows(job, work, "t", 1)
            reader = Reader(tables.catalog(work), "default.t")
            reader.has_read(1)
            with ThreadPoolExecutor(1) as pool:
                publishing = pool.submit(publish, stream, count)
                job.wait_until(lambda: reader.has_read(1 + count), POLLING_S)
        if (rows := tables.count(work / "default" / "t")) != stream.sent:
            sys.exit(f"{stream.sent} messages were sent, and the table has {rows} rows")
    delays = [reader.read_at[id] - sent_at for id, sent_at in publishing.result().items()]
    return {"median_s": statistics.median(delays), "p99_s": statistics.quantiles(delays, n=100)[-1]}


def under(value: float, target: float, digits: int) -> str:
    return f"{value:.{digits}f}{'' if value < target else f', **not under {target}**'}"


def compare(plan: Plan) -> Report:
    servers.testbed("up", *BROKERS)
    for broker in BROKERS:
        Topic("avro", MESSAGES, broker).sent()
    wall = short_topic(plan)
    progress("idle jobs")
    with ThreadPoolExecutor() as pool:
        jobs = {broker: [pool.submit(idle, plan, broker, cached) for cached in (False, True)] for broker in BROKERS}
    quiet = {
        broker: from_disk.result() | {"just_copied_mib": cached.result()["resident_mib"]}
        for broker, (from_disk, cached) in jobs.items()
    }
    progress("from publishing to reading")
    delays = {broker: delay(plan, broker) for broker in BROKERS}

    short = [f"{MESSAGES:,} messages", cell(wall[headline.FRAZIL], wall["Java"], WALL_TARGET, 3)]
    rows = [
        [
            broker.title(),
            under(quiet[broker]["percent_of_core"], IDLE_PERCENT_TARGET, 2),
            under(quiet[broker]["resident_mib"], IDLE_MIB_TARGET, 1),
            under(quiet[broker]["just_copied_mib"], IDLE_MIB_TARGET, 1),
            f"{quiet[broker]['anonymous_mib']:.1f}",
            f"{delays[broker]['median_s']:.2f}",
            under(delays[broker]["p99_s"], DELAY_TARGET_S, 2),
        ]
        for broker in BROKERS
    ]
    heads = ["", "Idle, % of a core", "Idle, MiB", "If just copied", "Not mapped from files"]
    heads += ["From message to row, median seconds", "99th percentile"]
    lines = [*table(["", "Wall seconds, Frazil / Java"], [short]), *table(heads, rows)]
    return Report(lines, {"short_topic_wall_s": wall, "idle": quiet, "delay": delays})
