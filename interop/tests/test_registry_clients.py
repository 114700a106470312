"""Confluent's Python client, with its three serializers, against `frazil serve`."""

import json

import pytest
from confluent_kafka.schema_registry import (
    Schema,
    SchemaReference,
    SchemaRegistryClient,
    header_schema_id_serializer,
    prefix_schema_id_serializer,
)
from confluent_kafka.schema_registry.avro import AvroDeserializer, AvroSerializer
from confluent_kafka.schema_registry.error import SchemaRegistryError
from confluent_kafka.schema_registry.json_schema import JSONDeserializer, JSONSerializer
from confluent_kafka.schema_registry.protobuf import ProtobufDeserializer, ProtobufSerializer
from confluent_kafka.serialization import MessageField, SerializationContext
from google.protobuf import descriptor_pb2, descriptor_pool, message_factory, text_format, timestamp_pb2

from support.registry import optional, record

MONEY = {
    "avro": record(("cents", "long"), name="Money", namespace="shop"),
    "json": {"type": "object", "properties": {"cents": {"type": "integer"}}, "required": ["cents"]},
    "protobuf": 'syntax = "proto3"; package shop; message Money { int64 cents = 1; }',
}
ORDER = {
    "avro": record(("id", "long"), ("total", "shop.Money"), optional("note")),
    "json": {
        "type": "object",
        "title": "Order",
        "properties": {"id": {"type": "integer"}, "total": {"$ref": "money.json"}},
    },
    "protobuf": """syntax = "proto3";
        package shop;
        import "shop/money.proto";
        import "google/protobuf/timestamp.proto";
        message Other {}
        // As its author wrote it.
        message Order {
          int64 id = 1;
          Money total = 2;
          optional string note = 3;
          google.protobuf.Timestamp at = 4;
        }""",
}
FILES = {
    "avro": ("order.avsc", "money.avsc", "shop.Money"),
    "json": ("order.json", "money.json", "money.json"),
    "protobuf": ("order.proto", "shop/money.proto", "shop/money.proto"),
}
VALUE = {"id": 7, "total": {"cents": 1250}, "note": "é"}

DESCRIPTORS = [
    """name: "shop/money.proto" package: "shop" syntax: "proto3"
    message_type { name: "Money" field { name: "cents" number: 1 label: LABEL_OPTIONAL type: TYPE_INT64 } }""",
    """name: "order.proto" package: "shop" syntax: "proto3"
    dependency: ["shop/money.proto", "google/protobuf/timestamp.proto"]
    message_type { name: "Other" }
    message_type {
      name: "Order"
      field { name: "id" number: 1 label: LABEL_OPTIONAL type: TYPE_INT64 }
      field { name: "total" number: 2 label: LABEL_OPTIONAL type: TYPE_MESSAGE type_name: ".shop.Money" }
      field { name: "note" number: 3 label: LABEL_OPTIONAL type: TYPE_STRING oneof_index: 0 proto3_optional: true }
      field { name: "at" number: 4 label: LABEL_OPTIONAL type: TYPE_MESSAGE type_name: ".google.protobuf.Timestamp" }
      oneof_decl { name: "_note" }
    }""",
]


def order_class():
    pool = descriptor_pool.DescriptorPool()
    pool.AddSerializedFile(timestamp_pb2.DESCRIPTOR.serialized_pb)
    for text in DESCRIPTORS:
        pool.AddSerializedFile(text_format.Parse(text, descriptor_pb2.FileDescriptorProto()).SerializeToString())
    return message_factory.GetMessageClass(pool.FindMessageTypeByName("shop.Order"))


@pytest.fixture
def client(registry):
    """A new one each time, so that nothing comes from a cache."""
    return lambda: SchemaRegistryClient({"url": registry.url})


def serde(kind, client, **conf):
    """A serializer, a deserializer and a value."""
    if kind == "protobuf":
        order = order_class()
        return ProtobufSerializer(order, client(), conf), ProtobufDeserializer(order, {}, client()), order(**VALUE)
    name = FILES[kind][2]
    client().register_schema(name, Schema(json.dumps(MONEY[kind]), kind.upper()))
    schema = Schema(json.dumps(ORDER[kind]), kind.upper(), [SchemaReference(name, name, 1)])
    if kind == "avro":
        return AvroSerializer(client(), schema, conf=conf), AvroDeserializer(client()), VALUE
    return JSONSerializer(schema, client(), conf=conf), JSONDeserializer(None, schema_registry_client=client()), VALUE


def round_trip(serializer, deserializer, value):
    context = SerializationContext("orders", MessageField.VALUE, [])
    assert deserializer(serializer(value, context), context) == value


@pytest.mark.parametrize("kind", FILES)
@pytest.mark.parametrize(
    "framing", [prefix_schema_id_serializer, header_schema_id_serializer], ids=["prefix", "header"]
)
def test_a_serializer_registers_its_schema_once_and_a_deserializer_finds_it(registry, client, kind, framing):
    for _ in range(2):
        round_trip(*serde(kind, client, **{"schema.id.serializer": framing}))
    assert registry.get("/subjects/orders-value/versions") == [1]
    assert registry.get("/subjects/orders-value/versions/1")["references"][0]["subject"] == FILES[kind][2]


@pytest.mark.parametrize("kind", FILES)
@pytest.mark.parametrize("latest", [False, True], ids=["own", "latest"])
def test_without_automatic_registration_it_uses_what_was_pushed(registry, client, kind, latest):
    conf = {"auto.register.schemas": False, "use.latest.version": latest}
    with pytest.raises(SchemaRegistryError) as missing:
        round_trip(*serde(kind, client, **conf))
    assert missing.value.error_code == 40401
    registry.file(FILES[kind][1], MONEY[kind])
    assert registry.schema("push", "orders-value", registry.file(FILES[kind][0], ORDER[kind]))["version"] == 1
    round_trip(*serde(kind, client, **conf))
    assert registry.get("/subjects") == sorted(["orders-value", FILES[kind][2]])


def test_the_clients_own_calls_and_errors(client):
    one, two = (Schema(json.dumps(record(("id", kind))), "AVRO") for kind in ("int", "long"))
    assert client().register_schema("a/b c", one) == 1
    assert client().set_compatibility("a/b c", "full")["compatibility"] == "FULL"
    assert client().get_compatibility("a/b c") == "FULL"
    assert not client().test_compatibility("a/b c", two)
    with pytest.raises(SchemaRegistryError, match="incompatible with an earlier schema") as refused:
        client().register_schema("a/b c", two)
    assert (refused.value.http_status_code, refused.value.error_code) == (409, 409)
    latest = client().get_latest_version("a/b c")
    assert (latest.version, client().lookup_schema("a/b c", one).guid) == (1, latest.guid)
    assert client().get_schema_by_guid(latest.guid).schema_str == client().get_schema(1).schema_str
    assert (client().get_subjects(), client().get_versions("a/b c")) == (["a/b c"], [1])
    assert client().delete_subject("a/b c") == [1]
    assert client().get_subjects() == []
