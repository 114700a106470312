"""What a job serves on `/metrics` and `/health`."""

import re
import urllib.error
import urllib.request

from prometheus_client.openmetrics.parser import text_string_to_metric_families

from support.frazil import Running


class Endpoint:
    def __init__(self, running: Running) -> None:
        running.wait_for_log("serving")
        self.url = re.findall(r"http://127.0.0.1:\d+(?=/metrics)", running.log.read_text())[0]

    def get(self, path: str) -> tuple[int, str]:
        try:
            answer = urllib.request.build_opener(urllib.request.ProxyHandler({})).open(self.url + path, timeout=30)
        except urllib.error.HTTPError as error:
            answer = error
        with answer:
            return answer.status, answer.read().decode()

    def samples(self, name: str, label: str = "table") -> dict[str, float]:
        families = text_string_to_metric_families(self.get("/metrics")[1])  # type: ignore[no-untyped-call]
        return {
            sample.labels.get(label): sample.value
            for family in families
            for sample in family.samples
            if sample.name == name
        }

    def lags(self) -> dict[str, float]:
        """In seconds, for each partition that the job reads."""
        return self.samples("frazil_partition_lag_seconds", "partition")
