"""The Rust library's own tests and examples, which need a broker and other clients around them."""

import os
import subprocess
from pathlib import Path

import pytest

from support.broker import INTEROP
from support.python_samples import CASES
from support.samples import SAMPLES
from support.wire import RawProducer


def test_the_library_between_java_and_python(broker, java, python_client, registry):
    # Here the broker holds each client's schemas against the other's.
    broker.admin("PUT", "namespaces/public/strict", {"schema_compatibility_strategy": "FULL"})
    topic = "public/strict/t"
    for name in SAMPLES:
        java.samples("write", name, f"{topic}-{name}-java")
    for name, case in CASES.items():
        case.write(python_client, f"{topic}-{name}-python")
    for scheme in ("JavaStringHash", "Murmur3_32Hash"):
        broker.topic("PUT", f"{topic}-{scheme}-java", "/partitions", 7)
        java.samples("route", scheme, f"{topic}-{scheme}-java")
    java.send(f"{topic}-chunks-java", "STRING", None, [b"0123456789" * 1000] * 20, chunk=1000)
    raw = RawProducer(broker.port, f"{topic}-interleaved-raw", "raw")
    raw.send_chunk(b"chunked!", 0, 2)
    raw.send(b"between", {}, 1)
    raw.send_chunk(b"chunked!", 1, 2)
    raw.close()

    settings = {"PULSAR_URL": broker.url, "PULSAR_ADMIN_URL": broker.admin_url, "TOPIC_PREFIX": topic}
    settings["SCHEMA_REGISTRY_URL"] = registry.url
    command = ["cargo", "test", "--locked", "--workspace", "--test", "broker", "--", "--ignored"]
    subprocess.run(command, env=os.environ | settings, cwd=INTEROP.parent, check=True)

    for name in SAMPLES:
        java.samples("check", name, f"{topic}-{name}-library")
    for name, case in CASES.items():
        case.check(python_client, f"{topic}-{name}-library")
    java.samples("check metadata", "", f"{topic}-metadata-library")


@pytest.mark.parametrize(
    ("example", "output"),
    [
        ("static_schema", 'User { name: "pulsar-user", age: 1 }'),
        ("generic_schema", "Some(Integer(32))"),
        ("schema_definition", 'User { name: "pulsar-user", age: 1 }'),
    ],
)
def test_an_example(broker, example, output):
    program = Path(os.environ["FRAZIL"]).parent / "examples" / example
    assert subprocess.check_output([program, broker.url], text=True, timeout=60).strip() == output
