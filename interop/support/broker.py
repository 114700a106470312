"""The testbed's Pulsar, its admin API, and its Java client."""

import base64
import json
import os
import subprocess
import time
import urllib.request
from collections.abc import Callable, Iterable
from pathlib import Path
from typing import Any

INTEROP = Path(__file__).resolve().parent.parent
# Small, so that ledgers roll over under connected readers.
LEDGER_ENTRIES = 500


def testbed(*arguments: str) -> str:
    command = [str(INTEROP / "testbed" / "testbed"), *arguments]
    return subprocess.run(command, check=True, stdout=subprocess.PIPE, text=True).stdout.strip()


def compile_java(service: str, sources: Iterable[Path], folder: Path) -> str:
    """Gives the class path for running them."""
    jars = testbed("classpath", service)
    subprocess.run(["javac", "-proc:none", "-encoding", "UTF-8", "-cp", jars, "-d", folder, *sources], check=True)
    return f"{folder}:{jars}"


def eventually(condition: Callable[[], object], seconds: float = 90) -> None:
    deadline = time.monotonic() + seconds
    while not condition():
        if time.monotonic() > deadline:
            raise TimeoutError(f"not so after {seconds} s")
        time.sleep(0.1)


class Broker:
    def __init__(self) -> None:
        offset = int(os.environ["TESTBED_OFFSET"])
        self.port = 6650 + offset
        self.url = f"pulsar://127.0.0.1:{self.port}"
        self.admin_url = f"http://127.0.0.1:{8080 + offset}"

    def admin(self, method: str, route: str, body: object = None) -> Any:
        data = None if body is None else json.dumps(body).encode()
        headers = {"Content-Type": "application/json", "Accept": "application/json"}
        request = urllib.request.Request(f"{self.admin_url}/admin/v2/{route}", data, headers, method=method)
        with urllib.request.build_opener(urllib.request.ProxyHandler({})).open(request, timeout=120) as answer:
            return json.loads(answer.read() or "null")

    def topic(self, method: str, topic: str, route: str = "", body: object = None) -> Any:
        """`topic` is `tenant/namespace/name`."""
        return self.admin(method, f"persistent/{topic}{route}", body)

    def mark(self, topic: str, subscription: str) -> str:
        return str(self.topic("GET", topic, "/internalStats")["cursors"][subscription]["markDeletePosition"])

    def ledgers(self, topic: str) -> list[int]:
        return [ledger["ledgerId"] for ledger in self.topic("GET", topic, "/internalStats")["ledgers"]]

    def roll_over(self, topic: str) -> None:
        """Closes the current ledger, and deletes those that retention lets go."""
        self.topic("PUT", topic, "/unload")
        self.topic("POST", topic, "/trim")

    def trim_away(self, topic: str, ledger: int) -> None:
        def is_gone() -> bool:
            self.roll_over(topic)
            return ledger not in self.ledgers(topic)

        eventually(is_gone)

    def wait_until_read(self, topic: str, entries: int) -> None:
        """A reader acknowledges its own subscription up to the entry before the last that it has taken."""

        def is_read() -> bool:
            cursors = self.topic("GET", topic, "/internalStats")["cursors"].values()
            return any(cursor["markDeletePosition"].endswith(f":{entries - 2}") for cursor in cursors)

        eventually(is_read)


class JavaClient:
    """One JVM for all tests, since it takes seconds to start."""

    def __init__(self, broker: Broker, folder: Path) -> None:
        classpath = compile_java("pulsar", (INTEROP / "java").glob("*.java"), folder)
        opens = [f"--add-opens=java.base/{name}=ALL-UNNAMED" for name in ("java.util", "java.time", "sun.net")]
        command = ["java", "-Xmx1g", "-XX:TieredStopAtLevel=1", *opens, "-cp", classpath, "Produce", broker.url]
        self.process = subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True)

    def request(self, **request: object) -> list[str]:
        """Gives the lines that it printed."""
        assert self.process.stdin and self.process.stdout
        print(json.dumps(request), file=self.process.stdin, flush=True)
        lines = []
        while (line := self.process.stdout.readline()) != "ok\n":
            if not line or line.startswith("failed: "):
                raise RuntimeError(f"the Java client: {line or 'it has ended'}")
            lines.append(line)
        return lines

    def relay(self, topic: str, value: bytes, field: str) -> list[tuple[int, str]]:
        """Sends under the topic's latest schema. Gives the version and field of each message, read generically."""
        lines = self.request(topic=topic, relay=base64.b64encode(value).decode(), field=field)
        return [(int(line.split()[1]), line.split()[2]) for line in lines if line.startswith("read ")]

    def samples(self, action: str, name: str, topic: str) -> None:
        """See `Samples.java`."""
        self.request(action=action, name=name, topic=topic)

    def send(self, topic: str, type: str, schema: object, values: Iterable[bytes | None], **options: object) -> None:
        """Options: `batch` and `chunk` (sizes), `compression`, `key`, and `transaction` (commit, abort or open)."""
        encoded = [None if value is None else base64.b64encode(value).decode() for value in values]
        self.request(topic=topic, type=type, schema=json.dumps(schema) if schema else "", values=encoded, **options)

    def close(self) -> None:
        self.process.kill()
        self.process.communicate()
