"""The binary under test, with one lake and one topic."""

import json
import os
import signal
import sqlite3
import subprocess
import time
from contextlib import closing
from pathlib import Path
from typing import Any, Protocol

from support.broker import Broker, eventually

Finished = subprocess.CompletedProcess[str]


class Running:
    def __init__(self, command: list[str], log: Path, **options: Any) -> None:
        self.log = log
        with log.open("w") as output:
            self.process = subprocess.Popen(command, stdout=subprocess.PIPE, stderr=output, text=True, **options)

    def wait_for_log(self, text: str) -> None:
        eventually(lambda: text in self.log.read_text() or self.process.poll() is not None)
        assert text in self.log.read_text(), self.log.read_text()

    def wait(self, status: int = 0) -> Any:
        """Gives the closing line of JSON."""
        output, _ = self.process.communicate(timeout=180)
        assert self.process.returncode == status, self.log.read_text()
        return json.loads(output.splitlines()[-1])

    def stop(self, how: signal.Signals = signal.SIGTERM) -> Any:
        self.process.send_signal(how)
        return self.wait()

    def thaw(self) -> None:
        self.process.send_signal(signal.SIGCONT)

    def kill(self) -> None:
        self.process.kill()
        self.process.wait()


class Served(Protocol):
    url: str


class Frazil:
    # What makes a job endless, in its `env` and in its source.
    ENDLESS = ("", "cursor.stop.mode = NEVER")
    GROUP_OPTION = "subscription.name"

    def __init__(self, broker: Served, topic: str, folder: Path) -> None:
        self.binary = os.environ["FRAZIL"]
        self.broker = broker
        self.topic = topic
        self.folder = folder
        self.lake = folder / "lake"
        self.started: list[Running] = []
        self.jobs = 0
        self.last_log = ""

    def call(self, *arguments: object, status: int = 0, **options: Any) -> Finished:
        command = [self.binary, *map(str, arguments)]
        done = subprocess.run(command, capture_output=True, text=True, timeout=180, **options)
        assert done.returncode == status, done.stderr
        return done

    def url(self, topic: str | None = None) -> str:
        return f"{self.broker.url}/{topic or self.topic}"

    def produce(self, lines: str, *flags: object, topic: str | None = None, status: int = 0) -> Finished:
        return self.call("produce", self.url(topic), *flags, input=lines, status=status)

    def consume_text(self, *flags: object, topic: str | None = None) -> str:
        return self.call("consume", self.url(topic), *flags).stdout

    def consume(self, *flags: object, topic: str | None = None) -> list[Any]:
        return [json.loads(line) for line in self.consume_text(*flags, topic=topic).splitlines()]

    def sync_arguments(self, *flags: object) -> list[object]:
        return ["sync", self.url(), "--to", self.lake, "--table", "t", *flags]

    def sync(self, *flags: object, status: int = 0, **options: Any) -> Any:
        """Gives the closing line of JSON."""
        return json.loads(self.call(*self.sync_arguments("--json", *flags), status=status, **options).stdout)

    def start(self, *arguments: object, **options: Any) -> Running:
        log = self.folder / f"{len(self.started)}.log"
        self.started.append(Running([self.binary, *map(str, arguments), "--json"], log, **options))
        return self.started[-1]

    def follow(self, *flags: object, interval: str = "200ms") -> Running:
        running = self.start(*self.sync_arguments("--follow", "--checkpoint-interval", interval, *flags))
        running.wait_for_log("reading")
        return running

    def source(self, topics: str, options: str) -> str:
        assert isinstance(self.broker, Broker)
        return f"""Pulsar {{
            {topics}
            subscription.name = lake
            client.service-url = "{self.broker.url}", admin.service-url = "{self.broker.admin_url}"
            cursor.startup.mode = EARLIEST, cursor.stop.mode = LATEST
            {options}
        }}"""

    def job(self, source: str = "", env: str = "", table: str = "t", sink: str = "", topics: str | None = None) -> Path:
        """A bounded job from the earliest message. Later options override earlier ones. No `table` is no sink."""
        self.jobs += 1
        path = self.folder / f"{self.jobs}.conf"
        topics = f'topic = "{self.topic}"' if topics is None else topics
        iceberg = f'sink {{ Iceberg {{ warehouse = "{self.lake}", table = {table}, {sink} }} }}'
        path.write_text(f"""
            env {{ checkpoint.interval = 200ms, {env.strip()} }}
            source {{ {self.source(topics, source)} }}
            {iceberg if table else ""}""")
        return path

    def endless_job(self, source: str = "", env: str = "", **parts: str) -> Path:
        return self.job(f"{self.ENDLESS[1]}\n{source}", f"{self.ENDLESS[0]}\n{env}", **parts)

    def run(self, source: str = "", status: int = 0, **parts: str) -> Any:
        done = self.call("run", self.job(source, **parts), "--json", status=status)
        self.last_log = done.stderr
        return json.loads(done.stdout.splitlines()[-1])

    def start_job(self, source: str = "", **parts: str) -> Running:
        """An endless job, once it has begun to read."""
        running = self.start("run", self.endless_job(source, **parts))
        running.wait_for_log("reading")
        return running

    def freeze(self, running: Running) -> None:
        """But not while it holds SQLite's lock, which would hold up every other process until it wakes."""
        running.process.send_signal(signal.SIGSTOP)
        os.waitid(os.P_PID, running.process.pid, os.WSTOPPED)
        with closing(sqlite3.connect(self.lake / "catalog.db", timeout=0)) as catalog:
            try:
                catalog.execute("BEGIN EXCLUSIVE")
                return
            except sqlite3.OperationalError:
                running.thaw()
        time.sleep(0.05)
        self.freeze(running)

    def show(self, table: str = "t") -> Any:
        """Nothing if there is no table yet."""
        command = [self.binary, "table", "show", str(self.lake), table, "--json"]
        done = subprocess.run(command, capture_output=True, text=True)
        return json.loads(done.stdout or "{}")

    def wait_for_rows(self, rows: int, table: str = "t") -> None:
        eventually(lambda: self.show(table).get("rows", 0) >= rows)
