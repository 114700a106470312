"""The Pulsar client against everything that a real broker and real producers do."""

import contextlib
import json
import os
import random
import signal
import time

import pulsar
import pytest

from support import broker as servers
from support import events
from support.broker import eventually
from support.events import assert_exactly_once, event, good
from support.wire import Relay


@pytest.mark.parametrize("compression", ["NONE", "LZ4", "ZLIB", "ZSTD", "SNAPPY"])
def test_each_compression_in_batches_alone_and_in_chunks(send, python_client, topic, frazil, lake, compression):
    noise = random.Random(1).randbytes(20_000).hex()
    sent = {id: event(id, 5000) for id in range(44)} | {44: json.dumps({"id": 44, "text": noise}).encode()}
    send([sent[id] for id in range(21)], compression=compression, batch=10)
    send([sent[21], sent[22]], compression=compression)
    send([sent[44]], compression=compression, chunk=3000)
    codec = {name.upper(): codec for name, codec in pulsar.CompressionType.__members__.items()}[compression]
    producer = python_client.create_producer(topic, compression_type=codec, batching_enabled=True)
    for id in range(23, 44):
        producer.send_async(sent[id], None)
    producer.flush()
    assert frazil.sync()["read"] == len(sent)
    assert sorted(lake.rows(), key=lambda row: row["id"]) == [json.loads(sent[id]) for id in sorted(sent)]


def test_a_bounded_read_ends_on_empty_partitions_and_leaves_nothing_behind(broker, send, topic, frazil, lake):
    broker.topic("PUT", topic, "/partitions", 3)
    broker.admin(
        "POST", f"schemas/{topic}/schema", {"type": "JSON", "schema": json.dumps(events.SCHEMA), "properties": {}}
    )
    assert frazil.sync()["commits"] == 0
    assert (lake.table().schema().column_names, lake.rows()) == (["id", "text"], [])

    send(range(10), to=f"{topic}-partition-1")
    frazil.sync()
    send(range(10, 20), to=f"{topic}-partition-2")
    frazil.call("check", frazil.job())
    assert [frazil.sync()["read"], frazil.sync()["commits"]] == [10, 0]
    assert_exactly_once(lake, range(20))
    eventually(lambda: broker.topic("GET", topic, "/subscriptions") == [])


def test_only_committed_transactions_are_read_and_the_read_always_ends(send, frazil, lake):
    send(range(100, 110), transaction="abort")
    assert frazil.sync()["read"] == 0
    send(range(10), transaction="commit", batch=4)
    assert frazil.sync()["read"] == 10
    send(range(110, 120), transaction="abort", batch=4)
    send(range(10, 20))
    send(range(120, 130), transaction="abort")
    assert [frazil.sync()["read"], frazil.sync()["read"]] == [10, 0]
    send(range(130, 140), transaction="open")
    send(range(140, 150))
    assert frazil.sync()["read"] == 0
    assert_exactly_once(lake, range(20))


@pytest.mark.parametrize("batch", [0, 10])
def test_a_tombstone_is_counted_and_an_empty_payload_is_not_one(send, frazil, lake, batch):
    send([event(1), None, b"", event(2)], batch=batch)
    counts = frazil.sync()
    assert [counts[key] for key in ("read", "written", "skipped", "dead_lettered")] == [4, 2, 1, 1]
    assert [letter["value"] for letter in lake.dead_letters()] == [b""]


def test_messages_that_jump_in_size_all_land_in_the_least_memory(broker, send, topic, frazil, lake):
    broker.topic("PUT", topic, "/partitions", 8)
    for partition in range(8):
        ids = range(partition * 1000, (partition + 1) * 1000)
        send([event(id, 1_000_000 if id % 1000 >= 994 else 0) for id in ids], to=f"{topic}-partition-{partition}")
    frazil.sync("--memory-limit", "64MiB")
    assert lake.ids() == list(range(8000))


@pytest.mark.parametrize("how", [signal.SIGINT, signal.SIGTERM])
def test_a_signal_commits_what_has_been_read(broker, send, topic, frazil, lake, how):
    send(range(30))
    running = frazil.follow(interval="1h")
    broker.wait_until_read(topic, 30)
    assert frazil.show()["rows"] == 0
    assert running.stop(how)["read"] == 30
    assert_exactly_once(lake, range(30))


def test_following_outlives_an_unload_and_a_broker_restart(broker, send, topic, frazil, lake):
    send(range(50))
    running = frazil.follow("--subscription", "lake")
    frazil.wait_for_rows(len(good(range(50))))
    broker.topic("PUT", topic, "/unload")
    send(range(50, 100))
    frazil.wait_for_rows(len(good(range(100))))
    servers.testbed("down", "pulsar")
    running.wait_for_log("cannot reach the broker")
    servers.testbed("up", "pulsar")
    send(range(100, 150))
    frazil.wait_for_rows(len(good(range(150))))
    snapshots = frazil.show()["snapshots"]
    time.sleep(2)
    assert running.stop()["read"] == 150
    assert frazil.show()["snapshots"] == snapshots, "an idle job commits nothing"
    assert_exactly_once(lake, range(150))


def test_a_redirect_is_followed_and_a_bit_flipped_on_the_way_is_fetched_again(broker, send, frazil, lake):
    send(range(100), batch=10)
    flips = [False] * 5 + [True]
    relay = Relay(broker.port, lambda entry: entry[:-1] + bytes([entry[-1] ^ bool(flips and flips.pop(0))]))
    frazil.run(f'client.service-url = "{relay.url}"')
    relay.close()
    assert relay.redirects and not flips
    assert_exactly_once(lake, range(100))


def test_a_broker_that_is_not_ready_at_the_start_is_waited_for(broker, send, frazil, lake):
    send(range(5))
    relay = Relay(broker.port)
    relay.unready_answers = 3
    frazil.run(f'client.service-url = "{relay.url}"')
    relay.close()
    assert not relay.unready_answers
    assert_exactly_once(lake, range(5))


def test_an_entry_whose_checksum_never_matches_is_a_dead_letter(broker, send, frazil, lake):
    send([event(1), event(2), event(3)])
    relay = Relay(broker.port, lambda entry: entry.replace(b"event 2", b"event 9"))
    frazil.run(f'client.service-url = "{relay.url}"')
    relay.close()
    assert lake.ids() == [1, 3]
    assert [(letter["error_kind"], letter["is_whole"]) for letter in lake.dead_letters()] == [("corrupt", False)]


def test_a_connection_that_falls_silent_is_given_up(broker, send, frazil, lake):
    send(range(5))
    relay = Relay(broker.port)
    running = frazil.start("run", frazil.job(f'client.service-url = "{relay.url}", cursor.stop.mode = NEVER'))
    frazil.wait_for_rows(5)
    relay.silence_open_connections()
    send(range(5, 10))
    frazil.wait_for_rows(9)
    running.stop()
    relay.close()
    assert_exactly_once(lake, range(10))


def test_a_terminal_gets_a_progress_bar_and_a_way_to_query_the_table(broker, send, topic, frazil):
    send(range(200), batch=10)
    relay = Relay(broker.port, lambda entry: time.sleep(0.1) or entry)
    screen, terminal = os.openpty()
    arguments = ["sync", f"{relay.url}/{topic}", "--to", frazil.lake]
    process = frazil.start(*arguments, preexec_fn=lambda: os.dup2(terminal, 2), env={"TERM": "xterm"})
    # One read may end inside a character, and a terminal that nobody reads fills up.
    os.close(terminal)
    drawn = bytearray()
    with contextlib.suppress(OSError):
        while more := os.read(screen, 1 << 16):
            drawn += more
    os.close(screen)
    process.wait()
    shown = drawn.decode()
    assert "%" in shown and "/s, " in shown and " left" in shown
    closing = frazil.call(*arguments).stdout
    relay.close()
    assert f"{frazil.lake}/default/" in closing and "frazil table head" in closing and "iceberg_scan(" in closing
