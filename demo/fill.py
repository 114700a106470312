"""fill.py FRAZIL REGISTRY BROKER ADMIN LAKE: gives a console something to show, unless it has been given it before."""

import json
import random
import subprocess
import sys
import tempfile
import time
import urllib.error
import urllib.request
from pathlib import Path

HERE = Path(__file__).resolve().parent


def payment_schema(version: int) -> str:
    """The file is version 2, and each earlier one has one field less."""
    lines = (HERE / "payment.avsc").read_text().splitlines()
    return "\n".join(lines[: version - 4]).rstrip(",") + "\n  ]\n}\n"


def payments(ids: range, version: int) -> list[dict[str, object]]:
    rows = []
    for id in ids:
        chance = random.Random(id)
        row = {
            "id": id,
            # Now and then a producer gives nanoseconds, which no timestamp column holds as milliseconds.
            "paid_at": time.time_ns() // (1 if id % 900 == 450 else 1_000_000),
            "cents": chance.randrange(199, 25_000),
            "method": chance.choice(["CARD", "WALLET"]),
            "payer": {"email": f"{chance.choice(['ada', 'lin', 'omar'])}{id}@example.org", "country": "NL"},
            "currency": chance.choice(["EUR", "USD"]),
            "coupon": chance.choice([None, "WINTER"]),
        }
        rows.append(dict(list(row.items())[: 5 + version]))
    return rows


def create_topic(admin: str, name: str) -> bool:
    """False if it is there already."""
    request = urllib.request.Request(f"{admin}/admin/v2/persistent/{name}", b"{}", method="PUT")
    request.add_header("Content-Type", "application/json")
    try:
        urllib.request.build_opener(urllib.request.ProxyHandler({})).open(request).close()
    except urllib.error.HTTPError as error:
        if error.code != 409:
            raise
        return False
    return True


def fill(binary: str, registry: str, broker: str, admin: str, lake: str, namespace: str = "public/default") -> None:
    def frazil(*arguments: object, rows: list[dict[str, object]] | None = None) -> None:
        lines = "".join(json.dumps(row) + "\n" for row in rows or [])
        done = subprocess.run([binary, *map(str, arguments)], input=lines, text=True, capture_output=True)
        if done.returncode:
            sys.exit(done.stderr)

    def push(subject: str, file: Path) -> None:
        frazil("schema", "push", subject, file, "--registry", registry)

    push("customers-value", HERE / "customer.json")
    if create_topic(admin, f"{namespace}/shipments"):
        push(f"persistent://{namespace}/shipments", HERE / "shipment.proto")
    create_topic(admin, f"{namespace}/refunds")
    topic, url, sent = f"{namespace}/payments", f"{broker}/{namespace}/payments", 0
    if not create_topic(admin, topic):
        return
    # From before the topic had a contract.
    frazil("produce", url, rows=[{"payment": id, "amount": "12,50"} for id in range(3)])
    for version, batches in enumerate([[400, 900], [700, 1500, 300], [1100, 60]]):
        with tempfile.TemporaryDirectory() as folder:
            (file := Path(folder) / "payment.avsc").write_text(payment_schema(version))
            push(f"persistent://{topic}", file)
        for count in batches:
            frazil("produce", url, rows=payments(range(sent, sent := sent + count), version))
            frazil("sync", url, "--to", lake)
    # A producer that is one version behind, and whose messages the table has yet to get.
    frazil("produce", url, rows=[row | {"__schema_version": 1} for row in payments(range(sent, sent + 35), 1)])


if __name__ == "__main__":
    if len(sys.argv) != 6:
        sys.exit(__doc__)
    fill(*sys.argv[1:])
