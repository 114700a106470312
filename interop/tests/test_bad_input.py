"""A bad message is one dead letter; a bad setting is one sentence."""

import base64
import json
import resource
import shutil
import socket
import sqlite3
from contextlib import closing
from datetime import UTC, datetime

import pytest

from support.events import assert_exactly_once, event
from support.wire import RawProducer

ITEM = {"type": "record", "name": "I", "fields": [{"name": "sku", "type": "string"}]}
ORDER = {
    "type": "record",
    "name": "O",
    "fields": [{"name": "id", "type": "int"}, {"name": "items", "type": {"type": "array", "items": ITEM}}],
}
CASES = {
    "AVRO": (
        b"\x02\x02\x02a\x00",
        {
            b"\x02\x04\x02a": ("truncated", "items[1].sku"),
            b"\x02\x00extra": ("trailing_bytes", None),
            b"\x02\x02\x02\xff\x00": ("invalid_utf8", "items[0].sku"),
            b"\x02\x02\xfe\xff\xff\xff\x0fa\x00": ("truncated", "items[0].sku"),
        },
    ),
    "JSON": (
        b'{"id":1,"items":[{"sku":"a"}]}',
        {
            b'{"id":1,"items":[{"sku":"a': ("truncated", "items[0].sku"),
            b'{"id":1,"items":[]}{}': ("trailing_bytes", None),
            b'{"id":1,"items":[{"sku":"\xff"}]}': ("invalid_utf8", "items[0].sku"),
            b'{"id":1,"items":[{"sku":"a"},{"sku":7}]}': ("wrong_type", "items[1].sku"),
            b'{"id":1.5,"items":[]}': ("invalid_value", "id"),
            b"\x1b[2J": ("malformed", None),
        },
    ),
}


@pytest.mark.parametrize("format", CASES)
def test_each_bad_message_is_a_dead_letter_and_its_neighbours_land(java, java_reader, topic, frazil, lake, format):
    fine, bad = CASES[format]
    values = [fine] + [value for message in bad for value in (message, fine)]
    java.send(topic, format, ORDER, values, batch=100, compression="LZ4", key=base64.b64encode(b"\0key").decode())
    frazil.sync()
    assert lake.rows() == [{"id": 1, "items": [{"sku": "a"}]}] * (len(bad) + 1)

    letters = lake.dead_letters()
    assert {letter["value"]: (letter["error_kind"], letter["error_field"]) for letter in letters} == bad
    assert [letter["position"].split(":")[1:] for letter in letters] == [["0", str(2 * n + 1)] for n in range(len(bad))]
    expected = {
        "topic": f"persistent://{topic}",
        "partition": -1,
        "key": b"\0key",
        "properties": {"from": "java"},
        "headers": [{"key": b"from", "value": b"java"}],
        "event_time": datetime(1970, 1, 1, 0, 0, 1, tzinfo=UTC),
        "schema_version": 0,
        "is_whole": True,
    }
    assert all(letter.items() >= expected.items() for letter in letters)
    assert lake.duckdb_rows("t_dlt") == letters
    assert [row["value"] for row in java_reader.rows(lake.table("t_dlt"))] == [value.hex() for value in bad]

    listed = [json.loads(line) for line in frazil.call("dlt", "list", frazil.job(), "--json").stdout.splitlines()]
    assert sum(group["count"] for group in listed) == len(bad)
    assert ("invalid_utf8", "items[].sku") in [(group["error_kind"], group["error_field"]) for group in listed]
    assert "\x1b" not in frazil.call("dlt", "list", frazil.lake).stdout


def test_an_entry_that_lies_about_itself_is_a_dead_letter(broker, send, topic, frazil, lake):
    send([event(1)])
    producer = RawProducer(broker.port, topic, "liar")
    producer.send(b"not lz4", {8: 1, 9: 100})
    producer.send(b"a bomb", {8: 3, 9: 2**31})
    producer.send(b"\0\0\xff\xffshort", {11: 3})
    producer.send(event(2), {16: (99).to_bytes(8)})
    producer.close()
    send([event(3)])
    frazil.sync()
    assert lake.ids() == [1, 3]
    assert [(letter["error_kind"], letter["value"], letter["is_whole"]) for letter in lake.dead_letters()] == [
        ("corrupt", b"not lz4", False),
        ("limit", b"a bomb", False),
        ("corrupt", b"\0\0\xff\xffshort", False),
        ("schema", event(2), True),
    ]


def test_the_other_failure_policies(send, frazil, lake):
    send(range(10))
    stopped = frazil.sync("--failure-policy", "fail", status=3)
    assert ":5 in persistent://" in stopped["error"] and "at text" in stopped["error"]
    assert list(frazil.lake.rglob("*.parquet")) == []
    assert frazil.sync("--failure-policy", "skip")["skipped"] == 1
    assert (len(lake.ids()), lake.dead_letters()) == (9, [])


def sentence(done):
    [line] = done.stderr.splitlines()
    assert done.stdout == ""
    return line.removeprefix("error: ")


def test_a_missing_topic_is_named_and_not_made(broker, topic, frazil):
    for arguments in (frazil.sync_arguments(), ["run", frazil.job()], ["check", frazil.job()]):
        assert (
            sentence(frazil.call(*arguments, status=1))
            == f"the topic persistent://{topic} does not exist on {broker.url}"
        )
    assert f"persistent://{topic}" not in broker.admin("GET", "namespaces/public/default/topics")
    assert not frazil.lake.exists()


def test_a_topic_without_a_schema_makes_a_table_of_bytes_only_once_it_has_messages(python_client, topic, frazil, lake):
    producer = python_client.create_producer(topic)
    assert "the first messages will decide its columns" in frazil.call(*frazil.sync_arguments()).stdout
    producer.send(b"raw")
    assert "give their type with --type" in frazil.call(*frazil.sync_arguments()).stderr
    assert lake.rows() == [{"value": b"raw"}]


def test_a_broker_that_is_not_there(broker, frazil):
    with socket.socket() as closed:
        closed.bind(("127.0.0.1", 0))
        address = f"127.0.0.1:{closed.getsockname()[1]}"
        done = frazil.call("sync", f"pulsar://{address}/orders", "--to", frazil.lake, status=1)
    assert sentence(done) == f"cannot reach the broker at {address}: connection refused"
    done = frazil.call("sync", broker.admin_url.replace("http", "pulsar") + "/orders", "--to", frazil.lake, status=1)
    assert sentence(done).startswith("cannot reach the broker")


def test_a_folder_that_cannot_be_written(send, frazil):
    send(range(3))
    frazil.lake.write_text("a file")
    assert (
        sentence(frazil.call(*frazil.sync_arguments(), status=1))
        == f"cannot write to the folder {frazil.lake}: not a directory"
    )


def test_a_wrong_job_file_exits_with_2_and_its_line(frazil):
    job = frazil.job("on-data-los = fail")
    assert (
        sentence(frazil.call("run", job, status=2))
        == f'{job}, line 8: Pulsar has no option "on-data-los"; the nearest is on-data-loss'
    )


def test_a_full_disk_loses_nothing(send, frazil, lake):
    send(range(10))
    frazil.sync()
    send(range(10, 30_000), batch=1000)

    def room_for(size):
        return lambda: resource.setrlimit(resource.RLIMIT_FSIZE, (size, resource.RLIM_INFINITY))

    assert "nothing is lost" in frazil.sync(status=1, preexec_fn=room_for(40_000))["error"]
    assert_exactly_once(lake, range(10))
    assert len(list(frazil.lake.rglob("*.parquet"))) == 2

    waiting = frazil.start(
        *frazil.sync_arguments("--follow", "--checkpoint-interval", "3s"), preexec_fn=room_for(40_000)
    )
    waiting.wait_for_log("trying again")
    resource.prlimit(waiting.process.pid, resource.RLIMIT_FSIZE, (resource.RLIM_INFINITY,) * 2)
    frazil.wait_for_rows(28_235)
    waiting.stop()
    assert_exactly_once(lake, range(30_000))


def test_a_locked_catalog_is_waited_for(send, frazil, lake):
    send(range(10))
    frazil.sync()
    send(range(10, 20))
    with closing(sqlite3.connect(frazil.lake / "catalog.db")) as catalog:
        catalog.execute("BEGIN EXCLUSIVE")
        waiting = frazil.start(*frazil.sync_arguments())
        waiting.wait_for_log("database is locked; trying again")
    assert waiting.wait()["read"] == 10
    assert_exactly_once(lake, range(20))


def test_a_catalog_that_was_left_blank_has_no_tables_and_is_set_up_by_the_next_job(send, frazil, lake):
    send(range(10))
    frazil.lake.mkdir()
    (frazil.lake / "catalog.db").touch()
    assert f"no tables in {frazil.lake} yet" in frazil.call("table", "show", frazil.lake, status=1).stderr
    assert "would be made" in frazil.call("check", frazil.job()).stdout
    frazil.sync()
    assert_exactly_once(lake, range(10))


def test_a_copied_lake_can_be_read_but_not_written(send, frazil):
    send(range(3))
    frazil.sync()
    original, frazil.lake = frazil.lake, shutil.copytree(frazil.lake, frazil.folder / "copy")
    assert frazil.show()["rows"] == 3
    assert f"was made in {original}" in frazil.sync(status=3)["error"]


def test_the_dead_letters_of_a_dropped_table_are_not_mixed_with_a_new_ones(send, frazil, lake):
    send(range(10))
    running = frazil.follow()
    frazil.wait_for_rows(9)
    running.stop()
    lake.catalog().drop_table("default.t")
    assert "drop or rename it" in frazil.sync(status=3)["error"]
    lake.catalog().drop_table("default.t_dlt")
    frazil.sync()
    assert_exactly_once(lake, range(10))
