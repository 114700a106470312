"""Confluent's serializers and deserializers, on one topic."""

import json
import struct
from collections.abc import Callable, Iterable
from typing import Any

from confluent_kafka import Consumer, TopicPartition
from confluent_kafka.schema_registry import (
    Schema,
    SchemaReference,
    SchemaRegistryClient,
    header_schema_id_serializer,
    prefix_schema_id_serializer,
)
from confluent_kafka.schema_registry.avro import AvroDeserializer, AvroSerializer
from confluent_kafka.schema_registry.json_schema import JSONDeserializer, JSONSerializer
from confluent_kafka.schema_registry.protobuf import ProtobufDeserializer, ProtobufSerializer
from confluent_kafka.serialization import MessageField, SerializationContext
from google.protobuf import descriptor_pb2, descriptor_pool, message_factory, text_format, timestamp_pb2

from support.kafka import Kafka

Codec = Callable[[Any, SerializationContext], Any]

MONEY_PROTO = """
    name: "shop/money.proto" package: "shop" syntax: "proto3"
    message_type { name: "Money" field { name: "cents" number: 1 type: TYPE_INT64 label: LABEL_OPTIONAL } }"""
ORDER_PROTO = """
    name: "shop/order.proto" package: "shop" syntax: "proto3"
    dependency: ["shop/money.proto", "google/protobuf/timestamp.proto"]
    message_type {
        name: "Refund" field { name: "reason" number: 1 type: TYPE_STRING label: LABEL_OPTIONAL }
        nested_type { name: "Note" field { name: "words" number: 1 type: TYPE_STRING label: LABEL_OPTIONAL } }
    }
    message_type {
        name: "Order"
        field { name: "id" number: 1 type: TYPE_INT64 label: LABEL_OPTIONAL }
        field { name: "price" number: 2 type: TYPE_MESSAGE type_name: ".shop.Money" label: LABEL_OPTIONAL }
    }
    message_type {
        name: "Visit"
        field { name: "at" number: 1 type: TYPE_MESSAGE type_name: ".google.protobuf.Timestamp" label: LABEL_OPTIONAL }
    }"""
POOL = descriptor_pool.DescriptorPool()
POOL.AddSerializedFile(timestamp_pb2.DESCRIPTOR.serialized_pb)
for proto in (MONEY_PROTO, ORDER_PROTO):
    POOL.AddSerializedFile(text_format.Parse(proto, descriptor_pb2.FileDescriptorProto()).SerializeToString())


def message_class(name: str) -> Any:
    return message_factory.GetMessageClass(POOL.FindMessageTypeByName(f"shop.{name}"))


def frame(schema_id: int) -> bytes:
    return struct.pack(">bI", 0, schema_id)


class Serializers:
    def __init__(self, url: str, topic: str, settings: dict[str, str] | None = None) -> None:
        self.client = SchemaRegistryClient({"url": url} | (settings or {}))
        # One that has written keeps Protobuf schemas in a form that it cannot read by.
        self.reader = SchemaRegistryClient({"url": url} | (settings or {}))
        self.topic = topic
        self.in_header = False

    def settings(self) -> dict[str, Any]:
        return {"schema.id.serializer": header_schema_id_serializer if self.in_header else prefix_schema_id_serializer}

    def reference(self, name: str, schema: object, kind: str) -> SchemaReference:
        subject = f"{self.topic}.{name}"
        self.client.register_schema(subject, Schema(json.dumps(schema), kind))
        return SchemaReference(name, subject, self.client.get_latest_version(subject).version)

    def avro(self, schema: object, *references: SchemaReference, **settings: Any) -> Codec:
        serializer: Codec = AvroSerializer(
            self.client, Schema(json.dumps(schema), "AVRO", list(references)), conf=self.settings() | settings
        )
        return serializer

    def json(self, schema: object, *references: SchemaReference, **settings: Any) -> Codec:
        serializer: Codec = JSONSerializer(
            Schema(json.dumps(schema), "JSON", list(references)), self.client, conf=self.settings() | settings
        )
        return serializer

    def protobuf(self, name: str) -> Codec:
        """It takes a message's fields."""
        kind = message_class(name)
        serializer = ProtobufSerializer(kind, self.client, self.settings())
        return lambda fields, context: serializer(None if fields is None else kind(**fields), context)

    def orders(self, language: str) -> Codec:
        """For `{"id": 1, "price": {"cents": 2}}`, with the price's type in another subject."""
        if language == "protobuf":
            return self.protobuf("Order")
        if language == "avro":
            money = {"type": "record", "name": "shop.Money", "fields": [{"name": "cents", "type": "long"}]}
            fields = [{"name": "id", "type": "long"}, {"name": "price", "type": "shop.Money"}]
            order = {"type": "record", "name": "shop.Order", "fields": fields}
            return self.avro(order, self.reference("shop.Money", money, "AVRO"))
        cents = {"type": "object", "properties": {"cents": {"type": "integer"}}, "required": ["cents"]}
        properties = {"id": {"type": "integer"}, "price": {"$ref": "money.json"}}
        schema = {"title": "Order", "type": "object", "properties": properties, "required": ["id"]}
        return self.json(schema, self.reference("money.json", cents, "JSON"))

    def deserializer(self, language: str, message: str = "Order") -> Codec:
        if language == "protobuf":
            deserializer = ProtobufDeserializer(message_class(message), {}, self.reader)
            return lambda data, context: as_fields(deserializer(data, context))
        codec: Codec = AvroDeserializer(self.reader)
        return codec if language == "avro" else JSONDeserializer(None, schema_registry_client=self.reader)

    def encode(self, codec: Codec, value: object, headers: Any = None, field: MessageField = MessageField.VALUE) -> Any:
        return codec(value, SerializationContext(self.topic, field, headers))

    def send(
        self,
        kafka: Kafka,
        codec: Codec,
        values: Iterable[object],
        keys: tuple[Codec, Iterable[object]] | None = None,
        protocol: str = "PLAINTEXT",
    ) -> None:
        if not kafka.partitions(self.topic):
            kafka.create(self.topic)
        producer, each_key = kafka.producer(kafka.settings(protocol)), iter(keys[1] if keys else ())
        for value in values:
            headers: list[Any] = []
            key = self.encode(keys[0], next(each_key), headers, MessageField.KEY) if keys else None
            producer.produce(self.topic, self.encode(codec, value, headers), key, headers=headers)
        assert producer.flush(120) == 0

    def receive(self, kafka: Kafka, codec: Codec, keys: Codec | None = None) -> list[Any]:
        """Values, or with `keys` pairs."""

        def decode(codec: Codec, data: object, field: MessageField, headers: Any) -> Any:
            return codec(data, SerializationContext(self.topic, field, headers))

        received = []
        for record in read_records(kafka, self.topic):
            value = decode(codec, record.value(), MessageField.VALUE, record.headers())
            received.append((decode(keys, record.key(), MessageField.KEY, record.headers()), value) if keys else value)
        return received


def as_fields(message: Any) -> Any:
    if message is None:
        return None
    return {field.name: as_fields(value) if field.message_type else value for field, value in message.ListFields()}


def read_records(kafka: Kafka, topic: str) -> list[Any]:
    """All that a topic has, by partition and offset."""
    ends = kafka.ends(topic)
    consumer = Consumer(kafka.settings() | {"group.id": "unused", "enable.auto.commit": False})
    consumer.assign([TopicPartition(topic, index, 0) for index in range(len(ends))])
    records = consumer.consume(sum(ends), 60) if sum(ends) else []
    consumer.close()
    assert len(records) == sum(ends)
    return sorted(records, key=lambda record: (record.partition(), record.offset()))
