"""What a Kafka source reads: its topics, its range, and what a message carries."""

import json
import time
from datetime import UTC, datetime

import pytest
from confluent_kafka import Consumer, TopicPartition

from support.broker import eventually
from support.events import assert_exactly_once, event, good, plain
from support.metrics import Endpoint


@pytest.fixture
def brand():
    return "kafka"


def ranges(frazil):
    return [[(part["from"], part["to"]) for part in item["ranges"]] for item in frazil.show()["positions"]]


@pytest.mark.parametrize("compression", ["none", "gzip", "snappy", "lz4", "zstd"])
def test_sync_copies_what_is_new_and_leaves_no_group(kafka, send, topic, frazil, lake, compression):
    kafka.create(topic, 3)
    groups = kafka.groups()
    send(range(3000), compression=compression, batch=700)
    assert frazil.sync()["read"] == 3000
    send(range(3000, 3030), compression=compression)
    assert [frazil.sync()["read"], frazil.sync()["read"]] == [30, 0]
    assert_exactly_once(lake, range(3030))
    assert ranges(frazil) == [[("0", "1010")]] * 3
    assert len(lake.table().snapshots()) == 2
    assert kafka.groups() <= groups


def test_a_topic_that_is_missing_is_not_made_and_an_empty_one_is_no_error(kafka, send, topic, frazil, lake):
    assert f"the topic {topic} does not exist" in frazil.sync(status=1)["error"]
    assert not kafka.partitions(topic) and not frazil.lake.exists()
    kafka.create(topic, 2)
    assert frazil.sync()["read"] == 0
    send(range(20))
    assert frazil.sync()["read"] == 20
    assert_exactly_once(lake, range(20))


def test_protobuf_is_read_by_the_text_in_the_job(kafka, topic, frazil, lake):
    kafka.create(topic, 1)
    kafka.send(topic, [b"\x08\x07\x12\x02ab", b"\x08"])
    text = 'syntax = "proto3"; message Other {} message Person { int32 id = 1; string name = 2; }'
    options = f'format = protobuf, protobuf_schema = """{text}"""'
    assert "protobuf_message_name" in frazil.call("run", frazil.job(options), status=2).stderr
    assert frazil.run(f"{options}, protobuf_message_name = Person")["dead_lettered"] == 1
    assert lake.rows() == [{"id": 7, "name": "ab"}]


def test_keys_headers_tombstones_and_metadata(kafka, topic, frazil, lake):
    kafka.create(topic, 2)
    headers = [("trace", b"a"), ("empty", b""), ("null", None), ("id", b"\xff\0"), ("trace", b"b")]
    kafka.send(topic, [event(1), None, b""], key=b"k", headers=headers, timestamp=1_700_000_000_123, partition=1)
    kafka.send(topic, [event(2)], partition=1)
    columns = "topic,partition,position,key,publish_time,properties"
    counts = frazil.sync("--type", "json", "--metadata-columns", columns)
    assert [counts[name] for name in ("read", "written", "dead_lettered", "skipped")] == [4, 2, 1, 1]
    first, second = sorted(lake.rows(), key=lambda row: row["__position"])
    assert (first["__topic"], first["__partition"], first["__key"], second["__key"]) == (topic, 1, b"k", None)
    assert (int(first["__position"]), int(second["__position"])) == (0, 3)
    assert first["__publish_time"] == datetime(2023, 11, 14, 22, 13, 20, 123000, UTC)
    assert first["__properties"] == {"trace": "b", "empty": "", "null": None, "id": "base64:/wA="}
    [letter] = lake.dead_letters()
    assert (letter["position"], letter["key"], letter["value"]) == ("2", b"k", b"")
    assert [(header["key"].decode(), header["value"]) for header in letter["headers"]] == headers


def test_with_a_key_type_a_tombstone_is_a_row(kafka, topic, frazil, lake):
    kafka.send(topic, [b"one", None], key=b"k")
    frazil.sync("--key-type", "string", "--type", "string")
    assert lake.rows() == [{"key": "k", "value": "one"}, {"key": "k", "value": None}]


@pytest.mark.parametrize(
    ("options", "value", "row"),
    [
        ("format = json", b'{"id": 7, "name": "x"}', {}),
        ('format = text, field_delimiter = "|"', b"7|x", {}),
        ("format = avro", b"\x02\x0e\x02\x02x", {}),
        ("format = canal_json", b'{"type": "INSERT", "data": [{"id": "7", "name": "x"}]}', {"__row_kind": "INSERT"}),
    ],
)
def test_formats_with_a_schema_block(kafka, topic, frazil, lake, options, value, row):
    kafka.send(topic, [value])
    frazil.run(f"{options}\nschema {{ fields {{ id = bigint, name = string }} }}")
    assert lake.rows() == [{"id": 7, "name": "x", **row}]


def test_a_message_past_the_limit_is_a_dead_letter(kafka, topic, frazil, lake):
    kafka.create(topic, settings={"max.message.bytes": "20000000"})
    producer = kafka.producer({"message.max.bytes": 20_000_000})
    for id, size in enumerate([0, 3_000_000, 12_000_000, 0]):
        producer.produce(topic, event(id, size))
    assert producer.flush(60) == 0
    frazil.run("max-message-size = 4MiB")
    assert lake.ids() == [0, 1, 3]
    assert [(letter["position"], letter["error_kind"]) for letter in lake.dead_letters()] == [("2", "limit")]


@pytest.mark.parametrize("compression", ["none", "zstd"])
def test_no_message_is_lost_while_fetches_find_their_size(kafka, topic, frazil, lake, compression):
    kafka.create(topic, 3)
    kafka.send(topic, [event(id, 2000) for id in range(20_000)], batch=100, compression=compression)
    frazil.sync("--memory-limit", "64MiB")
    assert lake.ids() == list(range(20_000))


def test_dead_letters_are_replayed_after_a_fix(kafka, topic, frazil, lake):
    kafka.send(topic, [b'{"id": 1}', b'{"id": 3000000000}'], key=b"k")
    assert frazil.run("schema { fields { id = int } }", sink="metadata-columns = key")["dead_lettered"] == 1
    fixed = frazil.job("schema { fields { id = bigint } }", sink="metadata-columns = key")
    assert json.loads(frazil.call("dlt", "replay", fixed, "--json").stdout)["written"] == 1
    assert sorted((row["id"], row["__key"]) for row in lake.rows()) == [(1, b"k"), (3000000000, b"k")]
    assert lake.dead_letters() == []


@pytest.mark.parametrize(
    ("options", "ids"),
    [
        ("start_mode.end_timestamp = 2000", [0, 1, 2]),
        ("splits = [{ start = 0, stop = 3 }]", [0, 1, 2]),
        ("start_mode = timestamp, start_mode.timestamp = 2000", [3]),
        ("start_mode = specific_offsets, start_mode.offsets { TOPIC-0 = 3 }", [3]),
    ],
)
def test_an_open_transaction_does_not_move_a_bound_that_the_job_names(kafka, topic, frazil, lake, options, ids):
    kafka.send(topic, plain([0]), timestamp=1000)
    producer = kafka.producer({"transactional.id": topic})
    producer.init_transactions(60)
    producer.begin_transaction()
    producer.produce(topic, event(1), timestamp=1000)
    producer.flush(60)
    kafka.send(topic, plain([2]), timestamp=1000)
    kafka.send(topic, plain([3]), timestamp=3000)
    running = frazil.start("run", frazil.job(options.replace("TOPIC", topic)))
    running.wait_for_log("waiting for an open transaction")
    producer.commit_transaction(60)
    running.wait()
    assert lake.ids() == ids


def test_a_new_table_in_a_used_group_is_told_what_it_lacks(send, frazil):
    send(plain(range(5)))
    frazil.run()
    long_session = "kafka.config { session.timeout.ms = 400000 }"
    assert frazil.run(f"start_mode = group_offsets, {long_session}", table="second")["read"] == 0
    assert "will lack 5 older offsets" in frazil.last_log


def test_a_misplaced_setting_is_shown_its_place_without_its_secret(frazil):
    for option, advice in [
        ("group.id = g", "consumer.group"),
        ("security.protocol = SSL", "kafka.config"),
        ("format = maxwell_json", "not supported"),
        ("strip_schema_registry_header = true", "schemaRegistryUrl"),
    ]:
        assert advice in frazil.call("run", frazil.job(option), status=2).stderr
    error = frazil.call(*frazil.sync_arguments("--kafka-config", "sasl.password:c2VjcmV0=="), status=2).stderr
    assert "sasl.password" in error and "c2VjcmV0" not in error


def test_only_committed_transactions_are_read_and_a_read_ends_on_their_markers(kafka, topic, frazil, lake):
    kafka.create(topic)
    producer = kafka.producer({"transactional.id": topic})
    producer.init_transactions(60)

    def begin(ids):
        producer.begin_transaction()
        for value in plain(ids):
            producer.produce(topic, value)
        producer.flush(60)

    def finish(how, end):
        how(60)
        eventually(lambda: kafka.ends(topic) == [end])

    begin([100, 101])
    finish(producer.abort_transaction, 3)
    assert frazil.run()["read"] == 0
    begin([1, 2])
    finish(producer.commit_transaction, 6)
    begin([102])
    finish(producer.abort_transaction, 8)
    begin([3])
    kafka.send(topic, plain([4]))
    assert frazil.run()["read"] == 2
    assert (ranges(frazil), kafka.group_offsets(topic, topic)) == ([[("0", "8")]], [8])

    running = frazil.start_job()
    finish(producer.commit_transaction, 11)
    eventually(lambda: kafka.group_offsets(topic, topic) == [11])
    running.stop()
    kafka.delete_before(topic, 11)
    assert frazil.run()["read"] == 0
    assert lake.ids() == [1, 2, 3, 4]


def test_the_holes_of_compaction_are_no_gaps(kafka, topic, frazil, lake):
    settings = {"cleanup.policy": "compact", "min.cleanable.dirty.ratio": "0", "segment.ms": "100"}
    kafka.create(topic, settings=settings)
    kafka.send(topic, plain(range(10)), key=b"a")
    frazil.sync()
    kafka.send(topic, plain(range(10, 20)), key=b"a")
    time.sleep(0.3)
    kafka.send(topic, plain([20]), key=b"b")

    def is_compacted():
        return len(frazil.call("run", frazil.job(table="")).stdout.splitlines()) == 2

    eventually(is_compacted)
    assert frazil.sync()["read"] == 2
    assert lake.ids() == [*range(10), 19, 20]
    frazil.run("splits = [{ start = 2, stop = 15 }]", table="hole")
    assert frazil.show("hole")["rows"] == 0
    assert "is compacted" in frazil.call("check", frazil.job()).stderr


@pytest.fixture
def timed(kafka, topic):
    """Two partitions of five messages, a second apart. An id is ten times the partition, plus the offset."""
    kafka.create(topic, 2, {"retention.ms": "-1"})
    producer = kafka.producer()
    for id in [*range(5), *range(10, 15)]:
        producer.produce(topic, event(id), partition=id // 10, timestamp=1_700_000_000_000 + id % 10 * 1000)
    assert producer.flush(60) == 0


@pytest.mark.parametrize(
    ("options", "ids"),
    [
        ("start_mode = latest", []),
        ("start_mode = timestamp, start_mode.timestamp = 1700000003000", [3, 4, 13, 14]),
        ("start_mode = timestamp, start_mode.timestamp = 1700000009000", []),
        ("start_mode = specific_offsets, start_mode.offsets { TOPIC-1 = 4 }", [0, 1, 2, 3, 4, 14]),
        ("start_mode = group_offsets", [3, 4, 10, 11, 12, 13, 14]),
        ("start_mode = group_offsets, kafka.config { auto.offset.reset = latest }", [3, 4]),
    ],
)
def test_a_start_mode_counts_only_for_the_first_run(kafka, timed, topic, frazil, lake, options, ids):
    consumer = Consumer(kafka.settings() | {"group.id": topic})
    consumer.commit(offsets=[TopicPartition(topic, 0, 3)], asynchronous=False)
    consumer.close()
    assert frazil.run(options.replace("TOPIC", topic))["read"] == len(ids)
    kafka.send(topic, plain([20, 21]))
    frazil.run(options.replace("TOPIC", topic))
    assert lake.ids() == [*ids, 20, 21]


def test_an_offset_that_is_not_in_the_log_is_refused(timed, topic, frazil):
    for offsets, why in [(f"{topic}-0 = 6", "it ends at 5"), (f"{topic}-2 = 0", "no such partition")]:
        options = f"start_mode = specific_offsets, start_mode.offsets {{ {offsets} }}"
        assert why in frazil.run(options, status=1)["error"]


def test_an_end_timestamp_is_exclusive(timed, frazil, lake):
    frazil.run("start_mode.end_timestamp = 1700000002000")
    assert lake.ids() == [0, 1, 10, 11]
    assert frazil.run()["read"] == 6


def test_splits_read_what_the_table_lacks_of_them(kafka, timed, topic, frazil, lake):
    frazil.run('splits = [{ partition = 0, start = 1, stop = 2 }, { start = "2023-11-14T22:13:23Z", stop = 4 }]')
    assert lake.ids() == [1, 3, 13]
    assert ranges(frazil) == [[("1", "2"), ("3", "4")], [("3", "4")]]
    assert frazil.run("splits = [{ stop = 100 }]")["read"] == 7
    assert lake.ids() == [*range(5), *range(10, 15)]
    assert topic not in kafka.groups()


def test_a_list_and_a_pattern_give_each_topic_its_table(kafka, send, topic, frazil, lake):
    for number, name in enumerate(["a", "b", "b.x"]):
        send(plain([number]), to=f"{topic}.{name}")
    frazil.run(topics=f'topic = "{topic}.a, {topic}.b"', table='"${table_name}"')
    assert [lake.ids(f"{topic}_a"), lake.ids(f"{topic}_b")] == [[0], [1]]
    assert [kafka.group_offsets(topic, f"{topic}.{name}") for name in "ab"] == [[1], [1]]
    frazil.run(topics=f'topic = "{topic}.[a-z]", pattern = true')
    assert lake.ids() == [0, 1]
    items = f'{{ topic = "{topic}.a" }}, {{ topic = "{topic}.b.*", pattern = true, table_path = rest }}'
    frazil.run(topics=f"table_list = [{items}]", table='"x${table_name}"')
    assert [lake.ids(f"x{topic}_a"), lake.ids("xrest")] == [[0], [1, 2]]


def test_new_topics_and_partitions_are_read_from_their_beginning(kafka, send, topic, frazil, lake):
    send(plain([0]), to=f"{topic}.a")
    options = "start_mode = latest, partition-discovery.interval-millis = 200"
    running = frazil.start_job(options, topics=f'topic = "{topic}.*", pattern = true')
    eventually(lambda: frazil.show().get("positions"))
    kafka.grow(f"{topic}.a", 3)
    send(plain([1, 2, 3]), to=f"{topic}.a")
    send(plain([4]), to=f"{topic}.b")
    frazil.wait_for_rows(4)
    running.stop()
    assert lake.ids() == [1, 2, 3, 4]


def test_a_look_at_a_topic_touches_nothing(kafka, send, topic, frazil):
    send(plain(range(3)))
    printed = frazil.call("run", frazil.job("start_mode = group_offsets", table="")).stdout
    assert [json.loads(line)["id"] for line in printed.splitlines()] == [0, 1, 2]
    checked = frazil.call("check", frazil.job())
    assert "would be made" in checked.stdout and "a retention of 168 h" in checked.stderr
    assert "id = bigint" in frazil.call("schema", "infer", frazil.url()).stdout
    assert topic not in kafka.groups() and not frazil.lake.exists()


def test_a_group_serves_one_table_and_its_offsets_follow_the_commits(kafka, send, topic, frazil, lake):
    kafka.create(topic, 2)
    send(range(40))
    frazil.run("commit_on_checkpoint = false")
    assert kafka.group_offsets(topic, topic) == []
    running = frazil.follow("--subscription", topic, interval="1h")
    eventually(lambda: kafka.group_offsets(topic, topic) == [20, 20])
    send(range(40, 60))
    assert "give each table its own" in frazil.run(table="other", status=1)["error"]
    assert (kafka.group_offsets(topic, topic), frazil.show()["rows"]) == ([20, 20], len(good(range(40))))
    running.stop()
    frazil.run()
    assert kafka.group_offsets(topic, topic) == [30, 30]
    assert_exactly_once(lake, range(60))


def test_no_partition_is_left_to_a_consumer_that_writes_no_table(kafka, send, topic, frazil, lake):
    kafka.create(topic, 2)
    send(range(10))
    running = frazil.start_job()
    eventually(lambda: kafka.group_offsets(topic, topic) == [5, 5])
    stranger = Consumer(kafka.settings() | {"group.id": topic, "enable.auto.commit": False})
    stranger.subscribe([topic])
    eventually(lambda: stranger.poll(0.1) or stranger.assignment())
    running.wait_for_log("does not write this table")
    send(range(10, 40))
    frazil.wait_for_rows(len(good(range(40))))
    stranger.close()
    eventually(lambda: kafka.group_offsets(topic, topic) == [20, 20])
    running.stop()
    assert_exactly_once(lake, range(40))


def test_an_outage_pauses_the_job_and_shows_as_lag(kafka, send, topic, frazil, lake):
    kafka.create(topic, 2)
    send(range(40))
    running = frazil.start_job(env="metrics.listen = 0")
    lags = Endpoint(running).lags
    eventually(lambda: frazil.show().get("rows") and lags() == {"0": 0, "1": 0})
    with kafka.stopped():
        running.wait_for_log("trying again")
        eventually(lambda: min(lags().values()) > 1)
        assert "cannot reach" in frazil.sync(status=1)["error"]
    kafka.wait_for_leaders(topic, 2)
    send(range(40, 80))
    eventually(lambda: frazil.show()["rows"] == len(good(range(80))) and lags() == {"0": 0, "1": 0})
    eventually(lambda: kafka.group_offsets(topic, topic) == [40, 40])
    running.stop()
    assert_exactly_once(lake, range(80))
