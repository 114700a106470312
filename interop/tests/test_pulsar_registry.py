"""Pulsar topics whose schemas are in a registry: those of type EXTERNAL, and JSON with its author's schema."""

import base64
import json
from contextlib import closing
from datetime import UTC, datetime

import pytest
from confluent_kafka.serialization import MessageField

from support.framing import Serializers, frame
from support.proxies import Answer, HttpProxy, Request
from support.registry import optional, record

ORDERS = [{"id": number, "price": {"cents": 100 * number}} for number in range(1, 4)]
V1 = record(("id", "long"))


@pytest.fixture
def serializers(registry, topic):
    """They give the id apart from the data, in a header."""
    serializers = Serializers(registry.url, topic.rsplit("/", 1)[1])
    serializers.in_header = True
    return serializers


@pytest.fixture
def flag(registry):
    return f"--schema-registry={registry.url}"


def encoded(serializers, codec, value, field=MessageField.VALUE):
    if value is None:
        return None
    headers: list[tuple[str, bytes]] = []
    data = serializers.encode(codec, value, headers, field)
    return [headers[0][1], data]


def send(java, topic, messages, layout="SINGLE", **options):
    texts = [[half and [base64.b64encode(part).decode() for part in half] for half in halves] for halves in messages]
    java.request(external=layout, topic=topic, messages=texts, **options)


def receive(java, frazil, count, layout="SINGLE"):
    file = frazil.folder / "received.json"
    java.request(external=layout, topic=frazil.topic, count=count, into=str(file))
    return [[half and [*map(base64.b64decode, half)] for half in halves] for halves in json.loads(file.read_text())]


def lines(values):
    return "".join(f"{json.dumps(value)}\n" for value in values)


@pytest.mark.parametrize("language", ["avro", "json", "protobuf"])
def test_from_java_and_back(java, topic, serializers, frazil, lake, flag, language):
    codec = serializers.orders(language)
    first, second = (encoded(serializers, codec, order) for order in ORDERS[:2])
    send(java, topic, [[first], [[second[0], second[0] + second[1]]], [None]])
    for arguments in (frazil.sync_arguments(), ["consume", frazil.url()], ["produce", frazil.url()]):
        assert "--schema-registry" in frazil.call(*arguments, input="{}", status=2).stderr

    frazil.produce(lines(ORDERS[2:]), flag, "--protobuf-message=Order")
    assert frazil.sync(flag)["skipped"] == 1
    assert lake.rows() == ORDERS, "whether or not the payload repeats the id"
    assert frazil.consume(flag) == [*ORDERS[:2], None, ORDERS[2]]
    [[schema_id, data]] = receive(java, frazil, 4)[-1]
    assert serializers.encode(serializers.deserializer(language), schema_id + data) == ORDERS[2]


@pytest.mark.parametrize("layout", ["INLINE", "SEPARATED"])
def test_pairs(java, topic, serializers, frazil, lake, flag, layout):
    keys, values = serializers.avro(record(("region", "string"), name="Key")), serializers.orders("avro")
    pairs = [{"key": {"region": "eu"}, "value": order} for order in ORDERS[:2]]
    key = encoded(serializers, keys, pairs[0]["key"], MessageField.KEY)
    send(java, topic, [[key, encoded(serializers, values, ORDERS[0])]], layout)
    frazil.produce(lines(pairs[1:]), flag)
    frazil.sync(flag)
    assert lake.rows() == pairs == frazil.consume(flag)
    assert receive(java, frazil, 2, layout)[1] == [[frame(2), key[1]], [frame(3), b"\4\x90\3"]]


def test_versions_in_batches_and_an_id_that_comes_late(java, registry, topic, serializers, frazil, lake, flag):
    first = serializers.avro(V1)
    send(java, topic, [[encoded(serializers, first, {"id": number})] for number in range(3)], batch=True)
    send(java, topic, [[[frame(2), b"\6\2\2x"]], [[b"opaque", b"\x08"]]])
    assert frazil.sync(flag)["dead_lettered"] == 2
    assert [letter["error_kind"] for letter in lake.dead_letters()] == ["schema", "unframed"]
    assert "2 messages could not be decoded" in frazil.call("consume", frazil.url(), flag, status=1).stderr
    assert registry.register(f"{serializers.topic}-value", record(("id", "long"), optional("note"))) == 2
    assert frazil.sync(flag, "--replay")["written"] == 1
    assert {row["id"]: row["note"] for row in lake.rows()} == {0: None, 1: None, 2: None, 3: "x"}


def test_produce_makes_an_external_topic(broker, java, registry, topic, frazil, lake, flag):
    frazil.produce('{"id": 1}', flag, "--schema", registry.file("order.avsc", V1))
    assert broker.admin("GET", f"schemas/{topic}/schema")["type"] == "EXTERNAL"
    assert receive(java, frazil, 1) == [[[frame(1), b"\2"]]]


def test_an_outage_holds_up_the_engine_and_the_library(java, registry, topic, serializers, frazil, lake):
    send(java, topic, [[encoded(serializers, serializers.avro(V1), {"id": 1})]])
    with closing(HttpProxy(registry.port)) as proxy:
        answers = [Answer(503)] * 3

        def recover(request):
            return answers.pop() if answers else request.forward()

        proxy.handle = recover
        assert frazil.sync(f"--schema-registry={proxy.url}")["written"] == 1 and lake.dead_letters() == []
        answers += [Answer(503)] * 3
        assert frazil.consume(f"--schema-registry={proxy.url}") == [{"id": 1}] and not answers
        proxy.handle = lambda _: Answer(401)
        refusal = frazil.call("consume", frazil.url(), f"--schema-registry={proxy.url}", status=1).stderr
        assert "requires authentication" in refusal


def test_json_is_read_by_its_authors_schema(broker, serve, topic, frazil, lake):
    registry = serve("--pulsar-admin", broker.admin_url)
    broker.topic("PUT", topic)
    properties = {"id": {"type": "integer", "minimum": 1}, "at": {"$ref": "time.json"}}
    imports = [{"name": "time.json", "text": json.dumps({"type": "string", "format": "date-time"})}]
    registry.upload(
        f"persistent://{topic}", {"type": "object", "properties": properties}, "order.json", imports=imports
    )
    frazil.produce(lines([{"id": 1, "at": "1970-01-02T00:00:00Z"}, {"id": 0}]))
    assert frazil.sync(f"--schema-registry={registry.url}")["dead_lettered"] == 1
    assert lake.rows() == [{"id": 1, "at": datetime(1970, 1, 2, tzinfo=UTC)}]
    assert "minimum" in lake.dead_letters()[0]["error_message"]

    with closing(HttpProxy(registry.port)) as other:
        other.handle = lambda request: Answer(404) if request.path.startswith("/api/") else Request.forward(request)
        options = f'schemaRegistryUrl = "{other.url}"'
        assert frazil.run(options, table="brokers")["written"] == 2, "another registry leaves it to the broker's schema"
