"""workload.py TOPIC FORMAT RECORDS: fills a topic on the testbed's Pulsar with orders, once, and prints checksums."""

import json
import os
import sys
import tempfile
import urllib.error
import urllib.request
from pathlib import Path

import jvm

FORMATS = ["avro", "protobuf", "json"]
SCHEMALESS = "schemaless"
PARTITIONS = 4

# Protobuf has no decimals, so its `tax` is text until it is cast. A map's entries have no order.
CHECKSUMS = """
    SELECT count(*), sum(id), sum(total_cents), sum(hash(id, order_uuid, created_at, updated_at, shipped_at,
        customer_id, customer_email, status, channel, currency, payment_method, total_cents, tax::DECIMAL(12, 2),
        weight_kg, risk_score, gift, coupon, address, items, list_sort(map_entries(tags))))
    FROM read_parquet(?)
"""


def offset() -> int:
    return int(os.environ.get("TESTBED_OFFSET") or 0)


def admin_url() -> str:
    return f"http://127.0.0.1:{8080 + offset()}"


def broker_url() -> str:
    return f"pulsar://127.0.0.1:{6650 + offset()}"


def kafka_address() -> str:
    return f"127.0.0.1:{9092 + offset()}"


def receipt_of(broker: str, topic: str) -> Path:
    """It lies beside the broker's data, so `testbed reset` erases both."""
    state = Path(os.environ.get("TESTBED_DIR") or Path(tempfile.gettempdir()) / f"frazil-testbed-{offset()}")
    return state / broker / f"{topic}.json"


def load_kafka(topic: str, format: str, records: int) -> dict[str, int]:
    receipt = receipt_of("kafka", topic)
    if not receipt.exists():
        receipt.write_text(jvm.call(*jvm.java(512, "Load", f"kafka://{kafka_address()}", topic, format, records)))
    checksums: dict[str, int] = json.loads(receipt.read_text())
    return checksums


def load(topic: str, format: str, records: int, partitions: int = PARTITIONS) -> dict[str, int]:
    receipt = receipt_of("pulsar", topic)
    if not receipt.exists():
        url = f"{admin_url()}/admin/v2/persistent/public/default/{topic}/partitions"
        request = urllib.request.Request(url, b"%d" % partitions, {"Content-Type": "application/json"}, method="PUT")
        try:
            urllib.request.build_opener(urllib.request.ProxyHandler({})).open(request).close()
        except urllib.error.HTTPError as error:
            advice = "after a broken load, run interop/testbed/testbed reset pulsar"
            sys.exit(f"Pulsar did not create the topic {topic} ({error.reason}); {advice}")
        receipt.write_text(jvm.call(*jvm.java(512, "Load", broker_url(), topic, format, records, jvm.AVSC)))
    checksums: dict[str, int] = json.loads(receipt.read_text())
    return checksums


if __name__ == "__main__":
    if len(sys.argv) != 4 or sys.argv[2] not in FORMATS or not sys.argv[3].isdigit():
        sys.exit(__doc__)
    print(json.dumps(load(sys.argv[1], sys.argv[2], int(sys.argv[3]))))
