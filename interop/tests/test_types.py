"""What other people's clients write, other people's readers read back."""

import enum
import io
import json
import math
from datetime import UTC, date, datetime, time
from decimal import Decimal
from uuid import UUID

import fastavro
import pulsar.schema as python_schema
import pytest
from google.protobuf import descriptor_pb2

import workload

ID = "123e4567-e89b-12d3-a456-426614174000"


def record(name, /, **fields):
    return {"type": "record", "name": name, "fields": [{"name": key, "type": type} for key, type in fields.items()]}


def avro(schema, value):
    fastavro.schemaless_writer(buffer := io.BytesIO(), fastavro.parse_schema(schema), value)
    return buffer.getvalue()


def by_id(rows):
    return sorted(rows, key=lambda row: row["id"])


def test_orders_are_the_same_rows_in_every_format_and_reader(frazil, lake, java_reader):
    tables = {}
    for format in workload.FORMATS:
        sent = workload.load(format, format, 3000)
        frazil.call("sync", f"{frazil.broker.url}/{format}", "--to", frazil.lake)
        rows = by_id(lake.rows(format))
        assert [len(rows), sum(row["total_cents"] for row in rows)] == [sent["count"], sent["sum_total_cents"]]
        assert by_id(lake.duckdb_rows(format)) == rows
        plain = ("id", "order_uuid", "status", "address", "items", "tags", "coupon", "gift")
        from_java = by_id(java_reader.rows(lake.table(format)))
        assert [[row[key] for key in plain] for row in from_java] == [[row[key] for key in plain] for row in rows]
        tables[format] = [{**row, "tax": Decimal(row["tax"])} for row in rows]
    assert tables["avro"] == tables["json"] == tables["protobuf"]


def test_every_avro_type(java, topic, frazil, lake, java_reader):
    def logical(type, name, **more):
        return {"type": type, "logicalType": name, **more}

    def array(items):
        return {"type": "array", "items": items}

    moment = datetime(1969, 12, 31, 23, 59, 59, 999000, UTC)
    big, wide = Decimal("-" + "9" * 28 + "." + "9" * 10), "1" + "0" * 44 + ".50"
    # The Avro type, the column's type, what is sent, what Python's readers give if that differs, and what Java's gives.
    cases = {
        "id": ("int", "int", -(2**31), ..., -(2**31)),
        "long": ("long", "long", 2**63 - 1, ..., 2**63 - 1),
        "flag": ("boolean", "boolean", True, ..., True),
        "float": ("float", "float", 0.5, ..., "0.5"),
        "double": ("double", "double", -math.inf, ..., "-Infinity"),
        "text": ("string", "string", "é🧊" * 40, ..., "é🧊" * 40),
        "bytes": ("bytes", "binary", b"\0\xff", ..., "00ff"),
        "fixed": ({"type": "fixed", "name": "F", "size": 2}, "fixed[2]", b"ab", ..., "6162"),
        "enum": ({"type": "enum", "name": "E", "symbols": ["A", "B"]}, "string", "B", ..., "B"),
        "uuid": (logical("string", "uuid"), "uuid", UUID(ID), ..., ID),
        "small": (logical("bytes", "decimal", precision=9, scale=2), "decimal(9, 2)", Decimal("-1.50"), ..., "-1.50"),
        "big": (logical("bytes", "decimal", precision=38, scale=10), "decimal(38, 10)", big, ..., str(big)),
        "wide": (logical("bytes", "decimal", precision=50, scale=2), "string", Decimal(wide), wide, wide),
        "date": (logical("int", "date"), "date", date(1, 1, 1), ..., "0001-01-01"),
        "time": (logical("long", "time-micros"), "time", time(23, 59, 59, 999999), ..., "23:59:59.999999"),
        "at": (logical("long", "timestamp-millis"), "timestamptz", moment, ..., "1969-12-31T23:59:59.999Z"),
        "local": (logical("long", "local-timestamp-micros"), "timestamp", 1, datetime(1970, 1, 1, 0, 0, 0, 1),
                  "1970-01-01T00:00:00.000001"),
        "lists": (array(array(["null", "int"])), "list<list<int>>", [[], [None, 1]], ..., [[], [None, 1]]),
        "map": ({"type": "map", "values": array("int")}, "map<string, list<int>>", {"k": [1]}, ..., {"k": [1]}),
        "either": (["int", "string"], None, "s", {"int": None, "string": "s"}, {"int": None, "string": "s"}),
        "empty": (record("Empty"), None, {}, {"_present": True}, {"_present": True}),
        "nothing": (["null", record("Inner", a="int")], None, None, ..., None),
        "tree": (record("Tree", kids=array("Tree")), None, {"kids": [{"kids": []}]},
                 {"kids": ['{"kids":[]}']}, {"kids": ['{"kids":[]}']}),
    }  # fmt: skip
    schema = record("All", **{name: case[0] for name, case in cases.items()})
    java.send(topic, "AVRO", schema, [avro(schema, {name: case[2] for name, case in cases.items()})] * 3)
    assert frazil.sync()["written"] == 3

    types = {field.name: str(field.field_type) for field in lake.table().schema().fields if cases[field.name][1]}
    assert types == {name: case[1] for name, case in cases.items() if case[1]}
    expected = {name: case[2] if case[3] is ... else case[3] for name, case in cases.items()}
    assert lake.rows() == lake.duckdb_rows() == [expected] * 3
    assert java_reader.rows(lake.table()) == [{name: case[4] for name, case in cases.items()}] * 3

    shown = json.loads(frazil.call("table", "head", frazil.lake, "-n", 1, "--json").stdout, parse_float=str)
    assert shown == {name: case[4] for name, case in cases.items()} | {"bytes": "AP8=", "fixed": "YWI="}


@pytest.mark.parametrize("format", ["AVRO", "JSON"])
def test_a_java_object_as_the_java_client_encodes_it(java, topic, frazil, lake, format):
    java.request(topic=topic, pojo=format)
    assert frazil.sync()["dead_lettered"] == 0
    full, blank = lake.rows()
    assert full == {
        "id": 2**63 - 1,
        "letter": "c" if format == "JSON" else ord("c"),
        "ratio": -math.inf,
        "text": "ice 🧊",
        "colour": "GREEN",
        "bytes": b"\0\xff",
        "uuid": UUID(ID),
        "amount": "12.3400",
        "instant": datetime(1969, 12, 31, 23, 59, 59, 500000, UTC),
        "day": date(2024, 2, 29),
        "time": time(13, 45),
        "local": datetime(2024, 2, 29, 13, 45, 30, 123000),
        # In Avro the client writes no bytes for a java.util.Date.
        "date": datetime(1970, 1, 1, 0, 0, 5, tzinfo=UTC) if format == "JSON" else {"_present": True},
        "numbers": [1, 2],
        "byName": {"a": 1},
        "byNumber": [{"key": 7, "value": "seven"}],
    }
    # PyIceberg shows a null list of structs as an empty one.
    blank["byNumber"] = lake.duckdb_rows()[1]["byNumber"]
    assert {name for name, value in blank.items() if value is not None} == {"id", "letter", "ratio"}


@pytest.mark.parametrize("schema", [python_schema.AvroSchema, python_schema.JsonSchema])
def test_a_python_record_as_the_python_client_encodes_it(python_client, topic, frazil, lake, schema):
    class Colour(enum.Enum):
        red = 1
        green = 2

    class Place(python_schema.Record):
        city = python_schema.String()

    class Reading(python_schema.Record):
        id = python_schema.Long(required=True)
        value = python_schema.Double()
        raw = python_schema.Bytes()
        colour = python_schema.CustomEnum(Colour)
        place = Place()
        tags = python_schema.Map(python_schema.Integer())

    reading = Reading(id=1, value=0.1, raw=b"abcd", colour=Colour.red, place=Place(city="Tromsø"), tags={"a": 1})
    python_client.create_producer(topic, schema=schema(Reading)).send(reading)
    frazil.sync()
    colour = "red" if schema is python_schema.AvroSchema else "1"
    assert lake.rows() == [
        {"id": 1, "value": 0.1, "raw": b"abcd", "colour": colour, "place": {"city": "Tromsø"}, "tags": {"a": 1}}
    ]


def test_a_recursive_protobuf_message_from_the_python_client(python_client, topic, frazil, lake):
    message = descriptor_pb2.DescriptorProto(name="Outer", field=[{"name": "a", "label": "LABEL_REPEATED"}])
    message.nested_type.add(name="Inner").reserved_range.add(start=0)
    producer = python_client.create_producer(topic, schema=python_schema.ProtobufNativeSchema(type(message)))
    producer.send(message)
    frazil.sync()
    [row] = lake.rows()
    assert (row["name"], row["options"], row["enum_type"]) == ("Outer", None, [])
    assert [(field["name"], field["label"], field["number"]) for field in row["field"]] == [
        ("a", "LABEL_REPEATED", None)
    ]
    [inner] = map(json.loads, row["nested_type"])
    assert (inner["name"], inner["reserved_range"]) == ("Inner", [{"start": 0, "end": None}])


def test_filters_skip_no_file_that_has_a_match(java, topic, frazil, lake, java_reader):
    schema = record("R", id="int", s=["null", "string"], x="double")
    for rows in ([(1, "m", 1.0), (2, "z" * 100, math.nan)], [(3, None, -0.0)], [(4, "a" * 100, -5.0)]):
        java.send(topic, "AVRO", schema, [avro(schema, dict(zip(("id", "s", "x"), row, strict=True))) for row in rows])
        frazil.sync()
    filters = {"s > 'n'": [2], f"s = '{'z' * 100}'": [2], "s is null": [3], "s < 'b'": [4], "x < 0": [4], "id = 3": [3]}
    for where, ids in filters.items():
        assert (
            [row["id"] for row in lake.rows(where=where)] == [row["id"] for row in lake.duckdb_rows(where=where)] == ids
        )
    assert [row["id"] for row in lake.rows(where="x is nan")] == [2]
    assert len(list(lake.table().scan(row_filter="id = 3").plan_files())) == 1
    assert len(java_reader.rows(lake.table())) == 4


def test_each_message_is_decoded_by_its_own_version(java, topic, frazil, lake, java_reader):
    old = record("R", id="int", name="string", place=record("P", city="string"))
    new = record(
        "R", note=["null", "string"], id="long", title="string", place=record("P", city="string", zip=["null", "int"])
    )
    new["fields"][2]["aliases"] = ["name"]
    broken = record("R", id="string")

    def send_old(id):
        java.send(topic, "AVRO", old, [avro(old, {"id": id, "name": "old", "place": {"city": "A"}})])

    send_old(1)
    frazil.sync()
    java.send(
        topic, "AVRO", new, [avro(new, {"note": "n", "id": 2**40, "title": "new", "place": {"city": "B", "zip": 7}})]
    )
    planned = [line.split() for line in frazil.call("check", frazil.job()).stdout.splitlines() if "<-" in line]
    assert [" ".join(line) for line in planned] == [
        "id long required <- was int",
        "title string required <- was named name",
        "place.zip int optional <- new",
        "note string optional <- new",
    ]
    send_old(3)
    java.send(topic, "AVRO", broken, [avro(broken, {"id": "x"})])
    assert "field id is string in this version" in frazil.call("check", frazil.job(), status=1).stderr
    assert frazil.sync()["commits"] == 1
    send_old(4)
    frazil.sync()

    expected = [{"id": id, "title": "old", "place": {"city": "A", "zip": None}, "note": None} for id in (1, 3, 4)]
    expected.append({"id": 2**40, "title": "new", "place": {"city": "B", "zip": 7}, "note": "n"})
    shown = map(json.loads, frazil.call("table", "head", frazil.lake, "--json").stdout.splitlines())
    for rows in (lake.rows(), lake.duckdb_rows(), java_reader.rows(lake.table()), shown):
        assert by_id(rows) == expected
    [letter] = lake.dead_letters()
    assert (letter["error_kind"], letter["error_field"], letter["schema_version"]) == ("incompatible_schema", "id", 2)


def test_a_schema_nested_as_deep_as_readers_go(java, topic, frazil, lake):
    schema, value = "int", 7
    for level in range(50):
        schema, value = record(f"L{level}", id=schema), {"id": value}
    for _ in range(2):
        java.send(topic, "AVRO", schema, [avro(schema, value)])
        frazil.sync()
    assert lake.rows() == [value] * 2
    assert len(frazil.show()["columns"]) == 50
