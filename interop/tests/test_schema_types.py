"""Each of Pulsar's schema types, from other clients into tables and lines, and from those lines back to them."""

import json

import pytest

from support.python_samples import CASES
from support.samples import FULL_FIELD, SAMPLES


def copy(frazil, to):
    """Through `consume` and `produce`, with the schema as the REST API gives it."""
    flags = []
    if frazil.broker.admin("GET", f"schemas/{frazil.topic}/schemas")["getSchemaResponses"]:
        (path := frazil.folder / "info.json").write_text(
            json.dumps(frazil.broker.admin("GET", f"schemas/{frazil.topic}/schema"))
        )
        flags = ["--schema", path]
    else:
        frazil.broker.topic("PUT", to)
    frazil.produce(frazil.consume_text(), *flags, topic=to)


@pytest.mark.parametrize("name", SAMPLES)
def test_both_ways_with_java(java, topic, frazil, lake, name):
    sample = SAMPLES[name]
    java.samples("write", name, topic)
    assert frazil.consume() == sample.lines
    assert frazil.sync()["written"] == len(sample.rows)
    assert lake.rows() == lake.duckdb_rows() == sample.rows
    if sample.column:
        assert [str(field.field_type) for field in lake.table().schema().fields] == [sample.column]
    copy(frazil, f"{topic}-copy")
    java.samples("check", name, f"{topic}-copy")
    # JSON has many spellings for one value. Every other encoding has one.
    if name not in ("json", "record_key"):
        as_bytes = ["--type", "bytes", "--keys"]
        assert frazil.consume(*as_bytes) == frazil.consume(*as_bytes, topic=f"{topic}-copy")


@pytest.mark.parametrize("name", CASES)
def test_both_ways_with_python(python_client, topic, frazil, name):
    CASES[name].write(python_client, topic)
    assert frazil.consume() == [CASES[name].line]
    assert frazil.sync()["written"] == 1
    copy(frazil, f"{topic}-copy")
    CASES[name].check(python_client, f"{topic}-copy")


def test_a_payload_of_the_wrong_length_is_a_dead_letter(java, topic, frazil, lake):
    java.send(topic, "INT32", None, [b"\0\0\0\7", b"\0\7", b"\0" * 8, b"", None])
    counts = frazil.sync()
    assert [counts[key] for key in ("written", "dead_lettered", "tombstones")] == [1, 3, 1]
    assert [(row["error_kind"], row["value"]) for row in lake.dead_letters()] == [
        ("truncated", b"\0\7"),
        ("trailing_bytes", b"\0" * 8),
        ("truncated", b""),
    ]
    done = frazil.call("consume", frazil.url(), status=1)
    assert done.stdout == "7\nnull\n"
    assert "expected 4 bytes for this type, found 2" in done.stderr


def test_little_endian_integers_as_go_writes_them(java, topic, frazil, lake):
    java.send(topic, "INT64", None, [(-2).to_bytes(8, "little", signed=True)])
    frazil.produce("7", "--little-endian")
    assert frazil.consume() == [-(2**56) - 1, 7 << 56]
    frazil.run("little-endian = true")
    assert lake.rows() == [{"value": -2}, {"value": 7}]


def test_the_older_protobuf_type_is_read_whole_with_its_proto_file(java, topic, frazil, lake):
    java.samples("write", "protobuf", topic)
    (frazil.folder / "Field.proto").write_text('import "google/protobuf/type.proto";')
    frazil.produce(json.dumps(FULL_FIELD), "--type", "protobuf:Field", "--schema-directory", frazil.folder)
    frazil.run('value.type = "protobuf:Field"')
    assert lake.rows() == [FULL_FIELD] * 2
    assert frazil.broker.admin("GET", f"schemas/{topic}/schema")["type"] == "PROTOBUF"


def test_a_protobuf_schema_without_field_numbers_asks_for_the_proto_file(java, topic, frazil):
    java.send(topic, "PROTOBUF", {"type": "record", "name": "M", "fields": []}, [b""])
    assert "name the .proto file" in frazil.call(*frazil.sync_arguments(), status=1).stderr
