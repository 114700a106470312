"""A job that runs until it is told to end."""

import os
import re
import subprocess
import sys
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

import servers

PATIENCE_S = 180


@dataclass
class Job:
    process: subprocess.Popen[bytes]
    log: Path

    def wait_until(self, condition: Callable[[], object], pause_s: float = 0.1) -> None:
        deadline = time.monotonic() + PATIENCE_S
        while not condition():
            if self.process.poll() is not None or time.monotonic() > deadline:
                sys.exit(f"the job has ended, or stands still:\n{self.log.read_text()}")
            time.sleep(pause_s)

    def metrics_url(self) -> str:
        """If the job has `metrics.listen`."""
        self.wait_until(lambda: "/metrics" in self.log.read_text())
        return str(re.findall(r"http://127\.0\.0\.1:\d+/metrics", self.log.read_text())[0])

    def cpu_s(self) -> float:
        fields = Path(f"/proc/{self.process.pid}/stat").read_text().rpartition(")")[2].split()
        return (int(fields[11]) + int(fields[12])) / os.sysconf("SC_CLK_TCK")


def resident_mib(pid: int, part: str = "VmRSS") -> float:
    """The part `RssAnon` is without the pages of files, which processes share and the system can take back."""
    return int(re.findall(rf"{part}:\s+(\d+)", Path(f"/proc/{pid}/status").read_text())[0]) / 1024


def counter(metrics_url: str, name: str) -> int:
    with servers.DIRECT.open(metrics_url) as answer:
        found = re.search(rf"{name}_total{{.*}} (\d+)", answer.read().decode())
    return int(found[1]) if found else 0


@contextmanager
def running(command: list[str], work: Path) -> Iterator[Job]:
    log = work / "log"
    with log.open("w") as output, subprocess.Popen(command, cwd=work, stdout=output, stderr=output) as process:
        try:
            yield Job(process, log)
            if process.poll() is not None:
                sys.exit(f"the job has ended:\n{log.read_text()}")
        finally:
            process.terminate()
