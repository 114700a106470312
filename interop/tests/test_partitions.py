"""Partitioned tables and table properties, as other people's readers find them."""

import io
import json
import random
import subprocess
import sys
from datetime import UTC, date, datetime, time, timedelta
from decimal import Decimal
from pathlib import Path
from uuid import UUID

import fastavro
import pyarrow.parquet as parquet
from pyiceberg.expressions import EqualTo, IsNull, LessThan
from pyiceberg.partitioning import PartitionField, PartitionSpec
from pyiceberg.schema import Schema
from pyiceberg.transforms import BucketTransform, IdentityTransform, TruncateTransform
from pyiceberg.types import LongType, NestedField, StringType

from support import events

EPOCH = datetime(1970, 1, 1, tzinfo=UTC)
MICROS = {"type": "long", "logicalType": "timestamp-micros"}
# Runs a command and prints its peak memory, which is counted from its parent's size and so needs a small parent.
WITH_FEW_DESCRIPTORS = """
import resource, subprocess, sys
resource.setrlimit(resource.RLIMIT_NOFILE, (64, 64))
subprocess.run(sys.argv[1:], check=True)
print(resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss)
"""


def record(name, /, **fields):
    fields = [
        {"name": key, "type": type, **({"default": None} if isinstance(type, list) else {})}
        for key, type in fields.items()
    ]
    return {"type": "record", "name": name, "fields": fields}


def decimal(precision):
    return {"type": "bytes", "logicalType": "decimal", "precision": precision, "scale": 2}


def send_avro(java, topic, schema, rows):
    parsed = fastavro.parse_schema(schema)

    def encoded(row):
        fastavro.schemaless_writer(buffer := io.BytesIO(), parsed, row)
        return buffer.getvalue()

    java.send(topic, "AVRO", schema, map(encoded, rows), batch=500)


def ids(rows):
    return sorted(row["id"] for row in rows)


def files(table, where="true"):
    return [task.file for task in table.scan(row_filter=where).plan_files()]


def spec_of(table):
    return [(table.schema().find_column_name(field.source_id), str(field.transform)) for field in table.spec().fields]


def test_readers_agree_on_every_transform(java, topic, frazil, lake, java_reader):
    moments = [
        EPOCH - timedelta(microseconds=1),
        datetime(1900, 3, 1, tzinfo=UTC),
        datetime(2024, 2, 29, 23, tzinfo=UTC),
    ]
    amounts = [Decimal("-0.01"), Decimal("-1.28"), Decimal("1.28")]
    uuids = [UUID(int=1), UUID("f79c3e09-677c-4bbd-a479-3f349cb785e7"), UUID(int=2**128 - 1)]  # in three buckets
    # The Avro type, three values, and the transforms.
    cases = {
        "int": ("int", [-1, -(2**31) + 8, 2**31 - 1], ["identity", "bucket", "truncate"]),
        "long": ("long", [-11, 0, 2**63 - 1], ["identity", "bucket", "truncate"]),
        "text": ("string", ["../../é🧊" * 3, "", "🧊" * 12], ["identity", "bucket", "truncate"]),
        "bytes": ("bytes", [b"\0\xff" * 9, b"a", b"\xff"], ["identity", "bucket", "truncate"]),
        "fixed": ({"type": "fixed", "name": "F", "size": 2}, [b"\0\0", b"ab", b"\xff\0"], ["bucket"]),
        "small": (decimal(9), amounts, ["identity", "bucket", "truncate"]),
        "big": (decimal(38), [Decimal("-" + "9" * 24 + ".99"), *amounts[1:]], ["identity", "bucket", "truncate"]),
        "uuid": ({"type": "string", "logicalType": "uuid"}, uuids, ["bucket"]),
        "flag": ("boolean", [True, False, True], ["identity", "void"]),
        "double": ("double", [-0.5, 0.25, 2.0**100], ["identity"]),
        "date": (
            {"type": "int", "logicalType": "date"},
            [at.date() for at in moments],
            ["identity", "bucket", "month"],
        ),
        "day": ({"type": "int", "logicalType": "date"}, [date(1969, 1, 1), date(1, 1, 1), date(1970, 1, 1)], ["year"]),
        "time": ({"type": "long", "logicalType": "time-micros"}, [time(0), time(1), time(23)], ["identity", "bucket"]),
        "at": (MICROS, moments, ["identity", "bucket", "hours"]),
        "at_day": (MICROS, moments, ["days"]),
        "at_month": (MICROS, moments, ["months"]),
        "at_year": (MICROS, moments, ["years"]),
    }
    place = ["null", record("Place", city=["null", "string"])]
    schema = record("Row", id="int", place=place, **{name: ["null", case[0]] for name, case in cases.items()})
    rows = [
        {"id": id, "place": {"city": city}, **{name: case[1][id] for name, case in cases.items()}}
        for id, city in enumerate(["Zürich", "a/b", "a=b"])
    ]
    send_avro(java, topic, schema, [*rows, {"id": 3}])
    keys = [
        f"{transform}({name}, 10)" if transform in ("bucket", "truncate") else f"{transform}({name})"
        for name, case in cases.items()
        for transform in case[2]
    ]
    keys += ["place.city", "day(__publish_time)"]
    assert frazil.sync("--partition-by", ",".join(keys), "--metadata-columns", "publish_time")["written"] == 4

    table = lake.table()
    assert len(table.spec().fields) == len(keys)
    assert ids(java_reader.rows(table)) == ids(lake.duckdb_rows()) == [0, 1, 2, 3]
    assert {Path(file.file_path).parent.name for file in files(table)} == {"data"}
    assert len(frazil.call("table", "head", frazil.lake, "t", "--json").stdout.splitlines()) == 4
    for name, (_, values, _) in {**cases, "place.city": (None, ["Zürich", "a/b", "a=b"], None)}.items():
        for value in values:
            expected = [id for id, other in enumerate(values) if other == value]
            found = files(table, EqualTo(name, value))
            found_ids = [parquet.read_table(file.file_path, columns=["id"])["id"][0].as_py() for file in found]
            assert sorted(found_ids) == expected, (name, value)
        assert len(files(table, IsNull(name))) == 1, name
    for where, expected in {
        "int = -1 AND long = -11 AND small < 0 AND \"at\" < '1970-01-01 00:00:00+00'": [0],
        f"text = '{'🧊' * 12}' AND big = 1.28 AND place.city = 'a=b'": [2],
        "at_day < '1970-01-01 00:00:00+00' AND at_month < '1970-01-01 00:00:00+00' AND date < '1970-01-01'": [0, 1],
        "at_year = '1900-03-01 00:00:00+00' AND day = '0001-01-01' AND text = ''": [1],
        "int IS NULL AND uuid IS NULL AND at_day IS NULL": [3],
    }.items():
        assert ids(lake.duckdb_rows(where=where)) == expected, where

    # What DuckDB cannot filter by in the first table: see "Known faults of readers" in docs/querying.md.
    frazil.run(table="second", sink='iceberg.table.partition-keys = "uuid, small, bucket(small, 10)"')
    assert ids(java_reader.rows(lake.table("second"))) == [0, 1, 2, 3]
    assert {file.partition[0] for file in files(lake.table("second"))} == {*uuids, None}
    assert len(frazil.call("table", "head", frazil.lake, "second", "--json").stdout.splitlines()) == 4
    for id, (uuid, amount) in enumerate(zip(uuids, amounts, strict=True)):
        assert ids(lake.duckdb_rows("second", f"uuid = '{uuid}' AND small = {amount}")) == [id]


def test_overflow_is_a_dead_letter_and_promotion_keeps_partitions(java, topic, frazil, lake, java_reader):
    keys = "truncate(id, 10), bucket(id, 4), price, hour(at)"
    narrow = record("Row", id="int", price=decimal(4), at=MICROS)
    wide = record("Row", id="long", price=decimal(20), at=MICROS)
    price = Decimal("-1.50")
    send_avro(java, topic, narrow, [{"id": id, "price": price, "at": 0} for id in (-1, 5, -(2**31))])
    assert frazil.sync("--partition-by", keys)["dead_lettered"] == 1
    send_avro(java, topic, narrow, [{"id": -2, "price": price, "at": 0}])
    send_avro(java, topic, wide, [{"id": 2**40, "price": price, "at": at} for at in (-1, 2**63 - 1)])
    counts = frazil.sync()
    assert [counts["read"], counts["written"], counts["dead_lettered"]] == [3, 2, 1]

    letters = sorted((letter["error_kind"], letter["error_field"]) for letter in lake.dead_letters())
    assert letters == [("partition", "at"), ("partition", "id")]
    assert ids(java_reader.rows(lake.table())) == lake.ids() == [-2, -1, 5, 2**40]
    assert ids(lake.rows(where=LessThan("id", 0))) == ids(lake.duckdb_rows(where="id < 0")) == [-2, -1]
    assert ids(lake.rows(where="id = 5")) == ids(lake.duckdb_rows(where="id = 5 AND price = -1.5")) == [5]


def test_an_overflow_amid_a_full_batch_takes_no_other_row_with_it(java, topic, frazil, lake):
    overflowing = {0, 7, 8, 254, 255, 499, 700}
    rows = [{"id": id, "n": -(2**31) if id in overflowing else id, "tags": ["x"] * (id % 3)} for id in range(1000)]
    send_avro(java, topic, record("Row", id="long", n="int", tags={"type": "array", "items": "string"}), rows)
    counts = frazil.sync("--partition-by", "truncate(n, 1000)", "--metadata-columns", "position")
    assert [counts["read"], counts["written"], counts["dead_lettered"]] == [1000, 993, 7]

    stored = sorted(lake.rows(), key=lambda row: row["id"])
    positions = [row.pop("__position") for row in stored]
    assert stored == [row for row in rows if row["id"] not in overflowing]
    assert len({*positions, *(letter["position"] for letter in lake.dead_letters())}) == 1000


def test_a_changed_setting_evolves_the_spec(send, frazil, lake, java_reader):
    send(range(20))
    frazil.run()
    send(range(20, 40))
    ursa = 'partitionKey = """[{"sourceColumn": "id", "transform": "bucket[4]", "targetName": "shard"}]"""'
    assert "Partitioning: bucket(id, 4)  <- was none" in frazil.call("check", frazil.job(sink=ursa)).stdout
    assert spec_of(lake.table()) == []
    frazil.run(sink=ursa)
    assert frazil.show()["partitioning"] == [{"column": "id", "transform": "bucket[4]", "name": "shard"}]
    send(range(40, 60))
    frazil.run(sink=ursa.replace("[4]", "[2]"))
    assert spec_of(lake.table()) == [("id", "bucket[2]")]
    send(range(60, 80))
    frazil.run(sink='metadata-columns = [topic], iceberg.table.partition-keys = "__topic, truncate(id, 10)"')
    assert "__topic, truncate(id, 10)" in frazil.call("table", "show", frazil.lake, "t").stdout
    send(range(80, 100))
    frazil.run(sink="partitionKey = none")

    table = lake.table()
    assert spec_of(table) == []
    assert {file.spec_id for file in files(table)} == set(table.specs()) == {0, 1, 2, 3}
    events.assert_exactly_once(lake, range(100))
    assert ids(java_reader.rows(table)) == ids(lake.duckdb_rows()) == events.good(range(100))


def test_another_engines_spec_is_followed(send, frazil, lake, java_reader):
    frazil.lake.mkdir()
    catalog = lake.catalog()
    catalog.create_namespace("default")
    schema = Schema(NestedField(1, "id", LongType()), NestedField(2, "text", StringType()))
    spec = PartitionSpec(PartitionField(1, 1000, TruncateTransform(10), "id.tens"))
    catalog.create_table("default.t", schema, f"file://{frazil.lake}/t", spec)
    send(range(20))
    running = frazil.follow()
    frazil.wait_for_rows(len(events.good(range(20))))
    assert {file.partition[0] for file in files(lake.table())} == {0, 10}

    with lake.table().update_spec() as change:
        change.remove_field("id.tens").add_field("id", BucketTransform(2), "half")
    send(range(20, 40))
    frazil.wait_for_rows(len(events.good(range(40))))
    running.stop()
    table = lake.table()
    assert {file.spec_id for file in files(table, "id >= 20")} == {table.spec().spec_id} == {1}
    assert ids(java_reader.rows(table)) == ids(lake.duckdb_rows()) == events.good(range(40))


def test_a_partition_column_comes_with_the_first_rows(broker, publish, topic, frazil, lake, java_reader):
    broker.topic("PUT", topic)
    running = frazil.follow("--partition-by", "größe, bucket(id, 1)")
    publish([{"id": 0, "größe": "L"}, {"id": 1}, {"id": 2, "größe": "S", "more": 1}])
    frazil.wait_for_rows(3)
    publish([{"id": 3, "größe": "L", "id_bucket": 7}])
    frazil.wait_for_rows(4)
    running.stop()
    table = lake.table()
    assert table.spec().fields[0].transform == IdentityTransform()
    assert {file.partition[0] for file in files(table)} == {"L", "S", None}
    assert ids(lake.duckdb_rows(where="größe = 'L'")) == [0, 3]
    rests = {row["id"]: row["__rest"] for row in java_reader.rows(table)}
    assert json.loads(rests[3]) == {"id_bucket": 7}


def test_a_column_of_a_later_schema_version_can_partition(java, topic, frazil, lake):
    send_avro(java, topic, record("Row", id="int"), [{"id": 0}])
    send_avro(java, topic, record("Row", id="int", region=["null", "string"]), [{"id": 1, "region": "eu"}])
    frazil.sync("--partition-by", "region")
    assert sorted((file.partition[0] or "", file.record_count) for file in files(lake.table())) == [("", 1), ("eu", 1)]


def test_a_wrong_key_fails_at_the_start(send, frazil, lake):
    send(range(3))
    for key, complaint in {
        "txet": 'there is no column "txet"',
        "day(text)": "day does not apply to the type string",
        "weeks(id)": 'there is no transform "weeks"',
        "day(__publish_time)": "add publish_time to metadata-columns",
    }.items():
        job = frazil.job(sink=f'iceberg.table.partition-keys = "{key}"')
        assert complaint in frazil.call("check", job, status=2).stderr
        assert complaint in frazil.call(*frazil.sync_arguments("--partition-by", key), status=2).stderr
    assert not lake.catalog().table_exists("default.t")


def test_properties_pass_through_and_steer_the_writer(send, frazil, lake, java_reader):
    def codecs():
        return {
            parquet.read_metadata(file.file_path).row_group(0).column(1).compression for file in files(lake.table())
        }

    send([events.event(id, 200) for id in range(10)])
    frazil.run(sink="iceberg.table.auto-create-props { owner = a, write.parquet.compression-codec = snappy }")
    assert codecs() == {"SNAPPY"}
    send([events.event(id, 200) for id in range(10, 20)])
    frazil.run(
        sink="""iceberg.table.auto-create-props { owner = b }, iceberg.table-props.comment = hello
        iceberg.table.write-props { write.parquet.compression-codec = gzip, write.metadata.metrics.default = none }"""
    )
    assert "only stored, for other engines' writers: write.metadata.metrics.default" in frazil.last_log
    assert [lake.table().properties[key] for key in ("owner", "comment")] == ["a", "hello"]
    assert codecs() == {"SNAPPY", "GZIP"}

    send([events.event(id, 200) for id in range(20, 20_000)], batch=100)
    small = """iceberg.write-props { write.parquet.compression-codec = uncompressed }
        iceberg.write-props.write.target-file-size-bytes = 500000"""
    for table, more in {"t": "", "parts": 'iceberg.table.partition-keys = "void(id)"'}.items():
        frazil.run(table=table, sink=f"{small}\n{more}", env="checkpoint.interval = 1m")
        sizes = [file.file_size_in_bytes for file in files(lake.table(table))]
        assert sum(sizes) > 4_000_000 and max(sizes) < 2_000_000
    assert ids(java_reader.rows(lake.table())) == ids(lake.duckdb_rows()) == lake.ids("parts") == list(range(20_000))


def test_a_backfill_in_random_order_makes_one_file_for_each_partition(send, frazil, lake):
    partitions, rows_each, limit_mib = 10_000, 10, 128
    order = random.Random(6).sample(range(partitions * rows_each), partitions * rows_each)
    send([events.event(id, 400) for id in order], batch=500, compression="LZ4")

    flags = ["--partition-by", f"truncate(id, {rows_each})", "--checkpoint-interval", "5m"]
    command = [frazil.binary, *frazil.sync_arguments(*flags, "--memory-limit", f"{limit_mib}MiB")]
    peak_kib = subprocess.check_output([sys.executable, "-c", WITH_FEW_DESCRIPTORS, *map(str, command)], text=True)
    print(f"peak: {int(peak_kib.split()[-1]) // 1024} MiB")
    assert int(peak_kib.split()[-1]) < limit_mib * 1024
    found = sorted((file.partition[0], file.record_count) for file in files(lake.table()))
    assert found == [(first, rows_each) for first in range(0, len(order), rows_each)]
    assert ids(lake.rows(where="id >= 770 and id < 790")) == list(range(770, 790))


def test_compaction_stays_within_each_spec_and_partition(java, topic, frazil, lake, java_reader):
    schema = record("R", id="long", place=record("P", region=["null", "string"]), price=decimal(9))
    for part, keys in enumerate(["none"] * 2 + ["place.region"] * 2 + ["truncate(price, 100)"] * 2):
        rows = [
            {"id": part * 6 + row, "place": {"region": [None, "a", "b"][row % 3]}, "price": Decimal(row % 2)}
            for row in range(6)
        ]
        send_avro(java, topic, schema, rows)
        frazil.sync("--partition-by", keys)
    for _ in range(2):
        frazil.call("table", "maintain", frazil.lake, "--snapshots-older-than", 0, "--orphans-older-than", 0)

    assert sorted(file.record_count for file in files(lake.table())) == [4, 4, 4, 6, 6, 12]
    assert len(list(frazil.lake.rglob("*.parquet"))) == 6
    assert ids(java_reader.rows(lake.table())) == ids(lake.duckdb_rows()) == list(range(36))
    assert ids(lake.duckdb_rows(where="place.region = 'a'")) == list(range(1, 36, 3))
    assert ids(lake.rows(where="price >= 1.00")) == list(range(1, 36, 2))
