"""Contracts for Pulsar topics, on a real broker and with its own clients."""

import base64
import io
import json
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing

import fastavro
import pulsar
import pytest

from support.broker import eventually
from support.proxies import Answer, HttpProxy, Request
from support.registry import optional, record, segment

V0 = record(("id", "long"), {"name": "extra", "type": {"type": "map", "values": "string", "logicalType": "variant"}})
V1 = V0 | {"fields": [*V0["fields"], optional("note")]}
PROTO = """syntax = "proto3"; package shop; import "money.proto";
// An order.
message Order { int64 id = 1; Money total = 2; %s}"""
MONEY = 'syntax = "proto3"; package shop; message Money { int64 cents = 1; }'
JSON = {
    "type": "object",
    "properties": {"id": {"type": "integer"}, "code": {"type": "string", "maxLength": 3}},
    "required": ["id"],
}


@pytest.fixture
def proxy(broker):
    with closing(HttpProxy(int(broker.admin_url.rsplit(":")[-1]))) as proxy:
        yield proxy


@pytest.fixture
def registry(serve, store, proxy, topic):
    return serve(*store(), "--pulsar-admin", proxy.url, "--pulsar-namespace", topic.rsplit("/", 1)[0])


@pytest.fixture
def topic(broker, topic):
    """Alone in its namespace."""
    namespace = f"public/{topic.rsplit('/')[-1]}"
    broker.admin("PUT", f"namespaces/{namespace}", {})
    broker.topic("PUT", f"{namespace}/orders")
    return f"{namespace}/orders"


@pytest.fixture
def subject(topic):
    return f"persistent://{topic}"


@pytest.fixture
def on_broker(broker, topic):
    return lambda: broker.admin("GET", f"schemas/{topic}/schemas")["getSchemaResponses"]


def history(registry, subject):
    return [(one["version"], one["author"], one["state"]) for one in registry.api("GET", subject)["versions"]]


def avro(schema, value):
    out = io.BytesIO()
    fastavro.schemaless_writer(out, schema, value)
    return out.getvalue()


def is_upload(request):
    return request.method == "POST" and request.path.endswith("/schema")


def test_eligible_topics_are_the_brokers_persistent_ones_each_once(serve, broker, topic, subject):
    broker.topic("PUT", f"{topic}-wide", "/partitions", 3)
    broker.topic("PUT", f"{topic}-%C3%A9%20odd")
    broker.topic("PUT", topic, "/schemaCompatibilityStrategy", "FORWARD")
    registry = serve("--pulsar-admin", broker.admin_url)
    listed = registry.get(f"/api/v1/topics?q={segment(topic.split('/')[1])}")
    assert [(one["subject"], one["latest"]) for one in listed["subjects"]] == [
        (f"{subject}{end}", None) for end in ("", "-wide", "-é odd")
    ]
    assert registry.get("/api/v1/topics?q=__")["subjects"] == []
    assert [registry.upload(f"{subject}{end}", V0)["mode"] for end in ("", "-wide", "-é odd")] == [
        "forward",
        "full",
        "full",
    ]
    for absent in (f"{subject}-absent", "persistent://public/de fault/orders", "persistent://none/none/orders"):
        assert "no such topic" in registry.upload(absent, V0, status=404)["message"]
    assert f"{subject}-wide" in registry.upload(f"{subject}-wide-partition-0", V0, status=422)["message"]
    assert subject in registry.upload(topic, V0)["notes"][0]
    assert registry.get("/subjects") == [topic]


def test_avro_is_uploaded_refused_and_restored_and_clients_use_each_version(
    registry, subject, topic, on_broker, java, python_client
):
    first = registry.schema("push", subject, registry.file("order.avsc", V0), "-p", "owner=shop")
    assert (first["version"], first["mode"]) == (0, "full")
    assert registry.upload(subject, V1, properties={"owner": "other"})["version"] == 1
    assert registry.upload(subject, V1)["status"] == "unchanged"
    refused = registry.upload(subject, record(("id", "string")), status=409)["problems"][0]
    assert (refused["field"], refused["against"]) == ("id", "version 1") and refused["example"]
    assert registry.upload(subject, V1 | {"doc": "Only the doc is new."})["version"] == 2
    assert registry.schema("restore", subject, 0)["version"] == 3
    assert registry.schema("restore", subject, 0)["status"] == "unchanged"

    stored = on_broker()
    assert [one["properties"]["owner"] for one in stored] == ["shop", "other", "other", "shop"]
    assert json.loads(stored[3]["data"]) == V0 | {"frazil.version": 3}
    assert json.loads(registry.schema("show", subject)["text"]) == V0
    assert registry.get(f"/schemas/ids/{first['id']}/schema") == V0
    assert registry.register(subject, V1) == registry.schema("show", subject, 1)["id"]
    assert registry.get(f"/subjects/{segment(subject)}/versions") == [0, 1, 2, 3]

    value = {"id": 7, "extra": {"a": "b"}}
    java.send(topic, "AVRO", V0, [avro(V0, value)])
    assert java.relay(topic, avro(V0, value), "id") == [(0, "7"), (3, "7")]
    schema = pulsar.schema.AvroSchema(None, schema_definition=V0)
    python_client.create_producer(subject, schema=schema).send(value)
    reader = python_client.create_reader(subject, pulsar.MessageId.earliest, schema=schema)
    assert [reader.read_next(30_000).value() for _ in range(3)] == [value] * 3
    assert len(on_broker()) == 4


def test_protobuf_goes_with_its_imports_and_keeps_its_authors_text(registry, subject, topic, on_broker, java, frazil):
    def push(more, status=0):
        return registry.schema("push", subject, registry.file("order.proto", PROTO % more), status=status)

    registry.file("money.proto", MONEY)
    assert [push(more)["version"] for more in ("", "Gift gift = 3; message Gift {}", "// Only a comment.\n")] == [
        0,
        1,
        2,
    ]
    assert push("} message Root { Order order = 1; ")["version"] == 3
    renamed = registry.upload(subject, 'syntax = "proto3"; package shop; message Sale {}', "order.proto", status=409)
    assert "root-changed" in [problem["kind"] for problem in renamed["problems"]]
    assert registry.schema("restore", subject, 0)["version"] == 4
    shown = registry.schema("show", subject)
    assert (shown["text"], shown["message"]) == (PROTO % "", "shop.Order")
    assert shown["imports"] == [{"name": "money.proto", "text": MONEY}]
    assert {one["type"] for one in on_broker()} == {"PROTOBUF_NATIVE"}
    assert java.relay(topic, base64.b16decode("080712020805"), "id") == [(4, "7")]
    assert frazil.consume() == [{"id": 7, "total": {"cents": 5}}]


def test_json_schema_is_judged_on_its_authors_text_and_pulsar_gets_a_description(
    registry, subject, topic, on_broker, java
):
    def edited(**properties):
        return JSON | {"properties": JSON["properties"] | properties}

    registry.upload(subject, JSON, "order.json")
    narrower = registry.upload(subject, edited(code={"type": "string", "maxLength": 2}), "order.json", status=409)
    assert len(narrower["problems"][0]["example"]["record"]["code"]) == 3
    added = registry.upload(subject, edited(note={"type": "string"}), "order.json")
    assert added["version"] == 1 and added["warnings"]
    assert registry.upload(subject, V0, status=409)["problems"][0]["kind"] == "format-changed"
    assert registry.schema("restore", subject, 0)["version"] == 2
    registry.schema("policy", subject, "--strict")
    registry.upload(subject, edited(note={"type": "string"}), "order.json", status=409)
    assert [(one["type"], json.loads(one["data"])["type"]) for one in on_broker()] == [("JSON", "record")] * 3
    assert java.relay(topic, b'{"id": 7, "code": "abc"}', "code") == [(2, "abc")]


def test_versions_that_clients_register_show_up_and_count(registry, subject, topic, java, broker):
    described = record(("id", "long"), optional("code"), name="Pojo", namespace="app")
    java.send(topic, "JSON", described, [b'{"id": 1}'])
    assert history(registry, subject) == [(0, "pulsar", "live")]
    assert registry.schema("search", "code")[0]["subject"] == subject
    retyped = JSON | {"properties": {"id": {"type": "string"}}}
    assert registry.upload(subject, retyped, "order.json", status=409)["problems"][0]["field"] == "id"
    assert registry.upload(subject, JSON, "order.json")["version"] == 1
    assert registry.schema("restore", subject, 0)["version"] == 2
    narrower = JSON | {"properties": JSON["properties"] | {"code": {"type": "string", "maxLength": 2}}}
    assert registry.upload(subject, narrower, "order.json", status=409)["problems"][0]["against"] == "version 1"

    broker.admin("DELETE", f"schemas/{topic}/schema?force=true")
    java.send(topic, "STRING", None, [b"text"])
    assert history(registry, subject) == [(0, "pulsar", "live"), (1, "local", "deleted"), (2, "local", "deleted")]
    assert registry.schema("list")[0]["latest"]["pulsar_type"] == "STRING"
    assert "STRING to AVRO" in registry.upload(subject, V0, status=409)["problems"][0]["reason"]
    assert registry.refusal("DELETE", f"/subjects/{segment(subject)}")[0] == 42205


def test_the_mode_is_set_on_the_broker_and_is_not_transitive_once_versions_retire(
    registry, subject, topic, broker, java
):
    def strategy():
        return broker.topic("GET", topic, "/schemaCompatibilityStrategy")

    text, neither, number = record(optional("a")), record(), record(optional("a", "long"))
    registry.upload(subject, text)
    assert strategy() == "FULL"
    registry.schema("policy", "--defaults", "topics", "--mode", "backward")
    eventually(lambda: strategy() == "BACKWARD")
    registry.schema("policy", subject, "--mode", "full-transitive", "--max-versions", 2)
    registry.upload(subject, neither)
    assert strategy() == "FULL_TRANSITIVE"
    with pytest.raises(RuntimeError, match="Incompatible"):
        java.send(topic, "AVRO", number, [b"\0"])
    registry.upload(subject, record(optional("b")))
    assert strategy() == "FULL"
    assert registry.upload(subject, number)["version"] == 3
    assert [state for *_, state in history(registry, subject)] == ["retired", "retired", "live", "live"]
    assert json.loads(registry.schema("show", subject, 0)["text"]) == text


def test_a_broker_that_has_lost_the_mode_gets_it_back(registry, subject, topic, broker, java):
    def comes_back(strategy):
        def is_back():
            registry.api("GET", subject)
            return broker.topic("GET", topic, "/schemaCompatibilityStrategy") == strategy

        eventually(is_back)

    java.send(topic, "AVRO", V0, [])
    assert registry.upload(subject, V0)["status"] == "unchanged"
    comes_back("FULL")
    broker.topic("PUT", topic, "/schemaCompatibilityStrategy", "ALWAYS_COMPATIBLE")
    comes_back("FULL")
    registry.schema("policy", subject, "--mode", "always-incompatible")
    broker.topic("DELETE", topic, "?force=true")
    assert history(registry, subject) == [(0, "pulsar", "deleted")]
    time.sleep(3)
    broker.topic("PUT", topic)
    comes_back("ALWAYS_INCOMPATIBLE")


def test_the_wrong_broker_costs_no_authors_text(registry, proxy, subject, broker, topic):
    def from_another_cluster(version):
        def handle(request):
            if "/schemas/" not in request.path:
                return request.forward()
            if request.path.endswith("/schemas"):
                return Answer.of({"getSchemaResponses": [version] if version else []})
            return Answer.of(version) if version else Answer(404)

        return handle

    registry.upload(subject, JSON, "order.json")
    before = registry.schema("show", subject)
    proxy.handle = lambda _: Answer(404)
    assert "is the URL right" in registry.api("GET", subject)["broker_problem"]
    assert history(registry, subject) == [(0, "local", "live")]
    proxy.handle = from_another_cluster(None)
    assert history(registry, subject) == [(0, "local", "deleted")]
    proxy.handle = Request.forward
    assert registry.schema("show", subject) == before
    proxy.handle = from_another_cluster({"version": 0, "type": "STRING", "data": ""})
    assert history(registry, subject) == [(0, "pulsar", "live")]
    proxy.handle = Request.forward
    after = registry.schema("show", subject)
    assert (after["text"], after["author"]) == (before["text"], "local")


@pytest.mark.parametrize("fault", ["answer lost", "killed before", "killed after"])
def test_after_a_fault_in_an_upload_the_history_agrees_with_the_broker(registry, proxy, subject, on_broker, fault):
    registry.upload(subject, JSON, "order.json")
    new, has_restarted = JSON | {"description": "Pulsar is never told this."}, threading.Event()

    def handle(request):
        if not is_upload(request) or b"frazil.version" not in request.body:
            return request.forward()
        if fault == "killed before":
            # The request is still on its way when the registry is back and has looked at the topic.
            registry.kill()
            has_restarted.wait(60)
        request.forward()
        if fault == "killed after":
            registry.kill()
        return None

    proxy.handle = handle
    error = registry.command("schema", "push", subject, registry.file("order.json", new), status=1).stderr
    assert ("history will show it" if fault == "answer lost" else "cannot reach") in error
    if fault != "answer lost":
        registry.restart()
    if fault == "killed before":
        assert len(history(registry, subject)) == 1
        has_restarted.set()
    eventually(lambda: ("upload", 1, "accepted") in registry.audit(subject))
    assert len(on_broker()) == 2
    assert history(registry, subject) == [(0, "local", "live"), (1, "local", "live")]
    assert json.loads(registry.schema("show", subject)["text"]) == new
    assert registry.upload(subject, new, "order.json")["status"] == "unchanged"


def test_while_the_broker_is_down_topics_can_be_read_and_subjects_changed(registry, proxy, subject, on_broker):
    registry.upload(subject, V0)
    proxy.handle = lambda _: None
    assert "Pulsar" in registry.upload(subject, V1, status=503)["message"]
    registry.api("PATCH", subject, "/policy", {"mode": "forward"}, status=503)
    overview = registry.api("GET", subject)
    assert overview["broker_problem"] and (overview["policy"]["mode"], len(overview["versions"])) == ("full", 1)
    assert "recorded" in registry.command("schema", "list").stderr
    assert registry.api("POST", subject, "/dry-run", {"format": "avro", "text": json.dumps(V1)})["notes"]
    assert registry.register("orders-value", V0) == 1
    assert registry.get("/health")["status"] == "ready"

    proxy.handle = lambda request: None if is_upload(request) else request.forward()
    registry.upload(subject, V1, status=503)
    proxy.handle = Request.forward
    assert len(on_broker()) == len(history(registry, subject)) == 1
    assert registry.upload(subject, V1)["version"] == 1
    assert [outcome for *_, outcome in registry.audit(subject)] == [
        "accepted",
        "failed",
        "failed",
        "failed",
        "accepted",
    ]


def test_replicas_that_upload_at_once_each_get_the_brokers_number(serve, postgres, broker, subject, on_broker):
    url = postgres.new_database()
    replicas = [serve("--database", url, "--pulsar-admin", broker.admin_url) for _ in range(2)]
    schemas = [record(optional(f"f{number}")) for number in range(8)]
    with ThreadPoolExecutor(8) as pool:
        numbers = list(pool.map(lambda index: replicas[index % 2].upload(subject, schemas[index])["version"], range(8)))
    assert {one["version"]: json.loads(one["data"]) for one in on_broker()} == dict(zip(numbers, schemas, strict=True))
    assert history(replicas[0], subject) == [(number, "local", "live") for number in range(8)]
