"""A value of each type that Pulsar's Python client has, with that client's own codecs."""

import enum
from dataclasses import dataclass
from typing import Any

import pulsar
from google.protobuf.duration_pb2 import Duration
from pulsar import schema


class Level(enum.Enum):
    LOW = 10
    HIGH = 20


class Sample(schema.Record):  # type: ignore[misc]
    name = schema.String()
    level = schema.CustomEnum(Level)
    counts = schema.Array(schema.Long())


@dataclass
class Case:
    codec: Any
    value: Any
    # As `frazil consume` prints it.
    line: Any

    def write(self, client: Any, topic: str) -> None:
        client.create_producer(topic, schema=self.codec).send(self.value)

    def check(self, client: Any, topic: str) -> None:
        reader = client.create_reader(topic, pulsar.MessageId.earliest, schema=self.codec)
        assert reader.read_next(30_000).value() == self.value


RECORD, LINE = Sample(name="é", level=Level.HIGH, counts=[1, 2]), {"name": "é", "level": "HIGH", "counts": [1, 2]}

CASES = {
    "py_bytes": Case(schema.BytesSchema(), b"\0\xff", {"__base64": "AP8="}),
    "py_string": Case(schema.StringSchema(), "é🧊", "é🧊"),
    "py_avro": Case(schema.AvroSchema(Sample), RECORD, LINE),
    "py_json": Case(schema.JsonSchema(Sample), RECORD, LINE | {"level": 20}),
    "py_protobuf": Case(
        schema.ProtobufNativeSchema(Duration), Duration(seconds=5, nanos=7), {"seconds": 5, "nanos": 7}
    ),
}
