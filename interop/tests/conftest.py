import itertools
import json
import os
import uuid
from contextlib import ExitStack, closing

import pulsar
import pytest

from support import events
from support.broker import LEDGER_ENTRIES, Broker, JavaClient, testbed
from support.console import Console, chromium
from support.framing import Serializers
from support.frazil import Frazil
from support.kafka import Kafka, KafkaFrazil
from support.postgres import Postgres
from support.readers import JavaReader, Lake
from support.registry import Registry


@pytest.fixture(scope="session")
def broker(tmp_path_factory):
    """A broker of the tests' own, beside any that the quickstart or the benchmark has left running."""
    os.environ["TESTBED_OFFSET"] = os.environ.get("FRAZIL_TEST_OFFSET", "200")
    os.environ["TESTBED_DIR"] = str(tmp_path_factory.mktemp("testbed"))
    settings = [f"managedLedgerMaxEntriesPerLedger={LEDGER_ENTRIES}", "managedLedgerMinLedgerRolloverTimeMinutes=0"]
    os.environ["PULSAR_EXTRA_CONF"] = "\n".join(settings)
    try:
        testbed("up", "pulsar")
        broker = Broker()
        broker.admin("PUT", "namespaces/public/fleeting", {})
        no_retention = {"retentionTimeInMinutes": 0, "retentionSizeInMB": 0}
        broker.admin("POST", "namespaces/public/fleeting/retention", no_retention)
        broker.admin("PUT", "namespaces/public/default/schemaCompatibilityStrategy", "ALWAYS_COMPATIBLE")
        yield broker
    finally:
        testbed("reset", "pulsar")


@pytest.fixture(scope="session")
def kafka(tmp_path_factory):
    kafka = Kafka(tmp_path_factory.mktemp("kafka"))
    try:
        kafka.testbed("up")
        yield kafka
    finally:
        kafka.testbed("reset")


@pytest.fixture
def serve(tmp_path):
    """Starts `frazil serve` with these flags, in a folder of its own."""
    with ExitStack() as started:
        numbers = itertools.count()

        def serve(*flags, **options):
            registry = Registry(tmp_path / f"registry-{next(numbers)}", *flags, **options)
            return started.enter_context(closing(registry))

        yield serve


@pytest.fixture
def registry(serve):
    """On SQLite, without a broker."""
    return serve()


@pytest.fixture(scope="session")
def postgres():
    with closing(Postgres()) as server:
        yield server


@pytest.fixture(params=["sqlite", "postgres"])
def store(request):
    """Gives the flags for a new store of each kind."""
    if request.param == "sqlite":
        return lambda: []
    return lambda: ["--database", request.getfixturevalue("postgres").new_database()]


@pytest.fixture(scope="module")
def browser():
    with chromium() as browser:
        yield browser


@pytest.fixture
def visit(browser):
    """Opens a window on a registry's console, with Playwright's options for a context."""
    with ExitStack() as opened:
        yield lambda registry, **options: opened.enter_context(closing(Console(browser, registry, **options)))


@pytest.fixture
def brand():
    """The broker that `topic`, `frazil` and `send` are for. A module or a parameter can override it."""
    return "pulsar"


@pytest.fixture(scope="session")
def java(broker, tmp_path_factory):
    client = JavaClient(broker, tmp_path_factory.mktemp("producer"))
    yield client
    client.close()


@pytest.fixture(scope="session")
def java_reader(tmp_path_factory):
    return JavaReader(tmp_path_factory.mktemp("reader"))


@pytest.fixture
def python_client(broker):
    client = pulsar.Client(broker.url, logger=pulsar.ConsoleLogger(pulsar.LoggerLevel.Error))
    yield client
    client.close()


@pytest.fixture
def topic(request, brand):
    """A name that is not in use. A test marked `fleeting` gets one with no retention."""
    namespace = "fleeting" if request.node.get_closest_marker("fleeting") else "default"
    name = f"t{uuid.uuid4().hex[:12]}"
    return name if brand == "kafka" else f"public/{namespace}/{name}"


@pytest.fixture
def frazil(request, brand, topic, tmp_path):
    kind, broker = (KafkaFrazil, "kafka") if brand == "kafka" else (Frazil, "broker")
    frazil = kind(request.getfixturevalue(broker), topic, tmp_path)
    yield frazil
    for running in frazil.started:
        running.kill()
        print(f"--- {running.log.name}\n{running.log.read_text()}")


@pytest.fixture
def make_partitions(brand, topic, frazil):
    if brand == "kafka":
        return lambda count: frazil.broker.create(topic, count)
    return lambda count: frazil.broker.topic("PUT", topic, "/partitions", count)


@pytest.fixture
def lake(frazil):
    return Lake(frazil.lake)


@pytest.fixture
def send(request, brand, topic):
    """Sends events: numbers as `events.mixed` makes them, or else bytes. On Pulsar it is the Java client."""
    client = request.getfixturevalue("kafka" if brand == "kafka" else "java")
    schema = () if brand == "kafka" else ("JSON", events.SCHEMA)

    def send(values, to=topic, **options):
        client.send(to, *schema, events.mixed(values) if isinstance(values, range) else values, **options)

    return send


@pytest.fixture
def publish(python_client, topic):
    """Sends without a schema, with Python's client: bytes as they are, and anything else as JSON. Gives the ids."""

    def publish(values, to=topic, **options):
        producer = python_client.create_producer(f"persistent://{to}")
        ids = [
            producer.send(value if isinstance(value, bytes) else json.dumps(value).encode(), **options)
            for value in values
        ]
        producer.close()
        return [f"{id.ledger_id()}:{id.entry_id()}" for id in ids]

    return publish


@pytest.fixture
def serializers(registry, topic):
    return Serializers(registry.url, topic)
