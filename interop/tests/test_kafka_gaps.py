"""What Kafka no longer has is never passed over in silence."""

import re

import pytest

from support.events import plain


@pytest.fixture
def brand():
    return "kafka"


def gaps_in(error):
    return re.findall(r"--accept-gap (\S+),", error)[0]


def test_retention_stops_the_job_until_that_gap_is_accepted(kafka, send, topic, frazil, lake):
    send(plain(range(10)))
    kafka.delete_before(topic, 2)
    assert frazil.sync()["read"] == 8
    send(plain(range(10, 30)))
    kafka.delete_before(topic, 10)
    frazil.run("splits = [{ start = 5, stop = 10 }]")
    kafka.delete_before(topic, 15)
    error = frazil.sync(status=3)["error"]
    assert f"offsets 10 to 14 of partition 0 of {topic} were deleted" in error and gaps_in(error) == f"{topic}-0@10"
    assert frazil.sync("--accept-gap", gaps_in(error))["read"] == 15
    send(plain(range(30, 40)))
    kafka.delete_before(topic, 40)
    assert "offsets 30 to 39" in frazil.sync("--accept-gap", gaps_in(error), status=3)["error"]
    assert frazil.sync("--on-data-loss", "continue")["read"] == 0
    assert frazil.sync()["read"] == 0
    assert lake.ids() == [*range(2, 10), *range(15, 30)]
    assert "offsets 0 to 1" in frazil.run("splits = [{ start = 0, stop = 5 }]", status=3)["error"]


def test_a_partition_that_was_added_is_wanted_from_its_first_offset(kafka, send, topic, frazil, lake):
    kafka.create(topic, 2)
    send(plain(range(6)))
    kafka.delete_before(topic, 1, partition=1)
    assert frazil.sync()["read"] == 5
    kafka.grow(topic, 3)
    send(plain(range(6, 10)), partition=2)
    kafka.delete_before(topic, 3, partition=2)
    error = frazil.sync(status=3)["error"]
    assert f"offsets 0 to 2 of partition 2 of {topic}" in error
    assert frazil.sync("--accept-gap", gaps_in(error))["read"] == 1
    assert lake.ids() == [0, 2, 3, 4, 5, 9]


def test_a_partition_that_was_empty_at_the_first_run_is_watched_too(kafka, send, topic, frazil):
    kafka.create(topic, 2)
    send(plain([0]), partition=0)
    frazil.sync()
    send(plain([1, 2]), partition=1)
    kafka.delete_before(topic, 1, partition=1)
    assert gaps_in(frazil.sync(status=3)["error"]) == f"{topic}-1@0"


@pytest.mark.parametrize(("partitions", "count"), [(2, 4), (2, 20), (2, 60), (1, 60), (3, 60)])
def test_a_topic_that_was_made_again(kafka, send, topic, frazil, lake, partitions, count):
    kafka.create(topic, 2)
    send(plain(range(20)))
    frazil.sync()
    kafka.delete(topic)
    kafka.create(topic, partitions)
    send(plain(range(100, 100 + count)))
    error = frazil.sync(status=3)["error"]
    assert "made again" in error and "from offset 10 on" in error
    assert gaps_in(error) == f"{topic}-0@10,{topic}-1@10"
    assert frazil.sync("--accept-gap", gaps_in(error), "--subscription", topic)["read"] == count
    assert frazil.sync()["read"] == 0
    assert lake.ids() == [*range(20), *range(100, 100 + count)]
    assert kafka.group_offsets(topic, topic) == kafka.ends(topic)


@pytest.mark.parametrize("what", ["deleted", "made again", "expired"])
def test_a_loss_under_a_running_job(kafka, send, topic, frazil, lake, what):
    send(plain(range(10)))
    running = frazil.follow()
    frazil.wait_for_rows(10)
    frazil.freeze(running)
    if what == "expired":
        # The first answers the fetch that was waiting.
        send(plain([10]))
        send(plain(range(11, 40)))
        kafka.delete_before(topic, 30)
    else:
        kafka.delete(topic)
    if what == "made again":
        send(plain(range(100, 140)))
    running.thaw()
    assert gaps_in(running.wait(status=3)["error"]) == f"{topic}-0@{len(lake.ids())}"
    assert lake.ids() in (list(range(10)), list(range(11)))


def test_a_truncated_log_is_told_even_after_it_has_grown_again(kafka, send, topic, frazil, lake):
    send(plain(range(10)))
    segment = kafka.data / f"{topic}-0" / f"{0:020}.log"
    size = segment.stat().st_size
    send(plain(range(10, 20)))
    frazil.sync()
    with kafka.stopped():
        with segment.open("r+b") as file:
            file.truncate(size)
        for index in segment.parent.glob("*index"):
            index.unlink()
    kafka.wait_for_leaders(topic, 1)
    assert "the table has it up to offset 20, and it now ends at 10" in frazil.sync(status=3)["error"]
    send(plain(range(110, 130)))
    error = frazil.sync(status=3)["error"]
    assert "truncated and has grown again" in error and lake.ids() == list(range(20))
    frazil.sync("--accept-gap", gaps_in(error))
    assert lake.ids() == [*range(20), *range(120, 130)]
