"""Debezium's events, and Kafka Connect's types in each of its three encodings."""

import base64
import json
from datetime import UTC, date, datetime, time
from decimal import Decimal
from uuid import UUID

import pytest

from support.framing import Serializers, frame
from support.registry import record

CONNECT, DEBEZIUM = "org.apache.kafka.connect.data.", "io.debezium."
MOMENT, AN_ID = datetime(2024, 2, 29, 13, 45, 30, 123000), "123e4567-e89b-12d3-a456-426614174000"
MILLIS, CLOCK = 1709214330123, 49530123
SIZED = {"scale": "2", "connect.decimal.precision": "10"}
# The logical type, what carries it, its parameters, the value as sent, and the column with its value.
TYPES = [
    (CONNECT + "Date", "int32", {}, 19782, "date", date(2024, 2, 29)),
    (CONNECT + "Time", "int32", {}, CLOCK, "time", MOMENT.time()),
    (CONNECT + "Timestamp", "int64", {}, MILLIS, "timestamptz", MOMENT.replace(tzinfo=UTC)),
    (CONNECT + "Decimal", "bytes", SIZED, b"\xcf\xc7", "decimal(10, 2)", Decimal("-123.45")),
    # In base64 these bytes are digits.
    (CONNECT + "Decimal", "bytes", {"scale": "3"}, b"\xd7\x6d\xf8", "decimal(38, 3)", Decimal("-2658.824")),
    (DEBEZIUM + "time.Date", "int32", {}, -1, "date", date(1969, 12, 31)),
    (DEBEZIUM + "time.Time", "int32", {}, CLOCK, "time", MOMENT.time()),
    (DEBEZIUM + "time.MicroTime", "int64", {}, 1, "time", time(microsecond=1)),
    (DEBEZIUM + "time.NanoTime", "int64", {}, CLOCK * 10**6, "time", MOMENT.time()),
    (DEBEZIUM + "time.Timestamp", "int64", {}, MILLIS, "timestamp", MOMENT),
    (DEBEZIUM + "time.MicroTimestamp", "int64", {}, MILLIS * 1000, "timestamp", MOMENT),
    (DEBEZIUM + "time.NanoTimestamp", "int64", {}, MILLIS * 10**6, "timestamp", MOMENT),
    (
        DEBEZIUM + "time.ZonedTimestamp",
        "string",
        {},
        "2024-02-29T14:45:30.123+01:00",
        "timestamptz",
        MOMENT.replace(tzinfo=UTC),
    ),
    (DEBEZIUM + "data.Uuid", "string", {}, AN_ID, "uuid", UUID(AN_ID)),
    (DEBEZIUM + "data.VariableScaleDecimal", "struct", {}, {"scale": 4, "value": b"\x30\x39"}, "string", "1.2345"),
    (DEBEZIUM + "data.VariableScaleDecimal", "struct", {}, {"scale": -2, "value": b"\xfb"}, "string", "-500"),
    (CONNECT + "Decimal", "bytes", {"scale": "-2"}, b"\xfb", "string", "-500"),
    (DEBEZIUM + "time.Year", "int32", {}, 2024, None, 2024),
]
SENT = {f"f{index}": case[3] for index, case in enumerate(TYPES)}
ROW = {f"f{index}": case[5] for index, case in enumerate(TYPES)}


@pytest.fixture
def brand():
    return "kafka"


def as_json(value):
    return json.dumps(value, default=lambda data: base64.b64encode(data).decode()).encode()


def embedded(row_fields, **event):
    row = {"type": "struct", "optional": True, "fields": row_fields}
    fields = [row | {"field": "before"}, row | {"field": "after"}, {"type": "string", "field": "op"}]
    return as_json({"schema": {"type": "struct", "fields": fields}, "payload": event})


def embedded_fields():
    return [
        {"field": f"f{index}", "type": carrier, "name": name, "parameters": parameters}
        for index, (name, carrier, parameters, *_) in enumerate(TYPES)
    ]


def avro_type(index, name, carrier, parameters):
    own = {"connect.name": name, "connect.parameters": parameters}
    if carrier == "struct":
        return record(("scale", "int"), ("value", "bytes"), name=f"Scaled{index}") | own
    return {"type": {"int32": "int", "int64": "long"}.get(carrier, carrier)} | own


def json_type(name, carrier, parameters):
    kind = {"int32": "integer", "int64": "integer", "bytes": "number", "struct": "object"}.get(carrier, carrier)
    typed = {"type": kind, "title": name, "connect.type": carrier, "connect.parameters": parameters}
    return {"oneOf": [{"type": "null"}, typed]}


def json_schema():
    return {"type": "object", "properties": {f"f{index}": json_type(*case[:3]) for index, case in enumerate(TYPES)}}


def check_types(lake, **more):
    for field, case in zip(lake.table().schema().fields, TYPES, strict=False):
        assert case[4] in (str(field.field_type), None), case
    rows = lake.duckdb_rows()
    assert rows and all(row == ROW | more for row in rows)


def test_each_change_is_a_row_with_its_kind(kafka, topic, frazil, lake):
    one, two = {"id": 1, "name": "a"}, {"id": 1, "name": "b"}
    events = [
        {"op": "r", "before": None, "after": one},
        {"op": "u", "before": one, "after": two},
        {"schema": None, "payload": {"op": "u", "before": None, "after": one}},
        {"op": "d", "before": {"id": 1}, "after": None},
        {"op": "t"},
        {"op": "x", "after": one},
        {"op": "c", "after": None},
        {"ts_ms": 1},
    ]
    kafka.send(topic, [*map(as_json, events), None])
    counts = frazil.run("format = debezium_json, debezium_record_include_schema = false")
    assert (counts["written"], counts["dead_lettered"]) == (5, 3)
    changes = [("INSERT", "a"), ("UPDATE_BEFORE", "a"), ("UPDATE_AFTER", "b"), ("UPDATE_AFTER", "a"), ("DELETE", None)]
    assert lake.rows() == [{"id": 1, "name": name, "__row_kind": kind} for kind, name in changes]
    assert [letter["error_field"] for letter in lake.dead_letters()] == ["op", "after", "op"]


@pytest.mark.parametrize("brand", ["kafka", "pulsar"])
def test_the_schema_in_the_message_gives_the_types(request, brand, topic, frazil, lake):
    def send(*values):
        if brand == "kafka":
            return request.getfixturevalue("kafka").send(topic, values)
        return request.getfixturevalue("publish")(values)

    fields = embedded_fields()
    reordered = dict(reversed(json.loads(embedded(fields, op="c", after=SENT | {"f3": -123.45})).items()))
    send(embedded(fields, op="c", after=SENT), as_json(reordered))
    assert frazil.run("format = debezium_json")["written"] == 2
    check_types(lake, __row_kind="INSERT")

    wider = [*fields, {"field": "added", "type": "int16", "optional": False}]
    send(embedded(wider, op="d", before={"added": 7}), embedded([{"field": "f0", "type": "text"}], op="c", after={}))
    assert frazil.run("format = debezium_json")["written"] == 1
    assert dict.fromkeys(ROW) | {"__row_kind": "DELETE", "added": 7} in lake.duckdb_rows()
    assert 'has no type "text"' in lake.dead_letters()[0]["error_message"]

    frazil.run(
        f"format = debezium_json, {frazil.GROUP_OPTION} = other, schema {{ fields {{ f3 = string }} }}", table="listed"
    )
    assert lake.rows("listed")[0] == {"f3": Decimal("-123.45"), "__row_kind": "INSERT"}


def test_no_event_is_read_by_the_schema_in_another(kafka, topic, frazil, lake):
    fields = [{"field": "d", "type": "bytes", "name": CONNECT + "Decimal", "parameters": SIZED}]
    bare = as_json({"op": "c", "after": {"d": "1234"}})
    kafka.send(topic, [embedded(fields, op="c", after={"d": b"\1"}), bare, None])
    assert frazil.run("format = debezium_json")["dead_lettered"] == 1
    assert "unit or scale of d" in lake.dead_letters()[0]["error_message"]
    kafka.send(topic, [bare])
    frazil.run('format = debezium_json, schema { fields { d = "decimal(10, 2)" } }')
    assert sorted(row["d"] for row in lake.rows()) == [Decimal("0.01"), Decimal(1234)]


def test_events_with_and_without_a_schema_share_plain_columns(kafka, topic, frazil, lake):
    fields = [{"field": "id", "type": "int64"}]
    kafka.send(
        topic, [as_json({"op": "c", "after": {"id": 1, "more": "x"}}), embedded(fields, op="c", after={"id": 2})]
    )
    frazil.run("format = debezium_json")
    assert {row["id"]: row["more"] for row in lake.rows()} == {1: "x", 2: None}


@pytest.mark.parametrize("language", ["avro", "json"])
def test_a_registered_schema_gives_the_types(kafka, registry, topic, frazil, lake, language):
    if language == "avro":
        serializers = Serializers(registry.url, topic)
        fields = [(f"f{index}", avro_type(index, *case[:3])) for index, case in enumerate(TYPES)]
        serializers.send(kafka, serializers.avro(record(*fields)), [SENT])
    else:
        kafka.send(topic, [frame(registry.register(f"{topic}-value", json_schema(), "JSON")) + as_json(SENT)])
    flag = f"--schema-registry={registry.url}"
    frazil.produce(frazil.consume_text(flag), flag)
    assert frazil.sync(flag)["written"] == 2
    check_types(lake)


def test_events_behind_a_json_schemas_id(kafka, registry, topic, frazil, lake):
    row = {"oneOf": [{"type": "null"}, json_schema()]}
    event = {"type": "object", "properties": {"before": row, "after": row, "op": {"type": "string"}}}
    registry.register(f"{topic}-key", '"long"')
    kafka.send(topic, [frame(registry.register(f"{topic}-value", event, "JSON")) + as_json({"op": "c", "after": SENT})])
    frazil.run(f'format = debezium_json, schemaRegistryUrl = "{registry.url}"')
    check_types(lake, __row_kind="INSERT")
