"""Several processes on one job, and what a running job shows of itself."""

import json
import re
import time

import pytest

from support.broker import eventually
from support.events import assert_exactly_once, event, good, under_load
from support.kafka import on_both_brokers
from support.metrics import Endpoint
from support.wire import Relay

PARTITIONS = 6


@on_both_brokers
def test_three_processes_share_the_partitions_while_they_join_die_and_freeze(make_partitions, send, frazil, lake):
    make_partitions(PARTITIONS)

    def join():
        running = frazil.start_job(env="metrics.listen = 0, checkpoint.interval = 500ms")
        return running, Endpoint(running)

    def wait_for_shares(*writers):
        def is_shared():
            shares = [set(endpoint.lags()) for _, endpoint in writers]
            return len(set().union(*shares)) == PARTITIONS and {len(share) for share in shares} == {
                PARTITIONS // len(writers)
            }

        eventually(is_shared, seconds=150)

    def wait_for_commits(*writers, more=3):
        for _, endpoint in writers:
            before = endpoint.samples("frazil_commits_total")["default.t"]
            eventually(lambda: endpoint.samples("frazil_commits_total")["default.t"] >= before + more)  # noqa: B023

    with under_load(send, 600, 0.1, batch=10) as sent:
        first, second, third = join(), join(), join()
        wait_for_shares(first, second, third)
        wait_for_commits(first, second, third)
        refusals = [running.log.read_text().count("refused") for running, _ in (first, second, third)]
        wait_for_commits(first, second, third)
        assert [running.log.read_text().count("refused") for running, _ in (first, second, third)] == refusals

        first[0].kill()
        wait_for_shares(second, third)
        fourth = join()
        wait_for_shares(second, third, fourth)
        frazil.freeze(second[0])
        wait_for_shares(third, fourth)
        wait_for_commits(third, fourth)
        second[0].thaw()
        wait_for_shares(second, third, fourth)
        wait_for_commits(second)
        third[0].stop()
        wait_for_shares(second, fourth)
        wait_for_commits(second, fourth)
    frazil.wait_for_rows(len(good(range(sent[0]))))
    for running, _ in (second, fourth):
        running.stop()
    assert_exactly_once(lake, range(sent[0]))


@on_both_brokers
def test_bounded_jobs_that_share_the_work_end_only_when_the_table_has_it_all(
    request, brand, make_partitions, topic, frazil, lake
):
    make_partitions(PARTITIONS)
    count = 60_000
    values = [json.dumps({"id": id, f"k{id // 9000}": id}).encode() for id in range(count)]
    if brand == "kafka":
        frazil.broker.send(topic, values, batch=20)
    else:
        request.getfixturevalue("java").send(topic, "BYTES", None, values, batch=20)
    writers = [frazil.start("run", frazil.job()) for _ in range(3)]
    eventually(lambda: any(running.process.poll() is not None for running in writers))
    assert frazil.show()["rows"] == count
    assert sum(running.wait()["written"] for running in writers) == count
    assert lake.ids() == list(range(count))
    assert all(row[f"k{row['id'] // 9000}"] == row["id"] for row in lake.rows())


def test_metrics_and_health_through_an_outage_with_logs_in_json(broker, send, topic, frazil, lake):
    send(range(20))
    relay = Relay(broker.port)
    job = frazil.job(f'cursor.stop.mode = NEVER, client.service-url = "{relay.url}"', env="metrics.listen = 0")
    running = frazil.start("run", job, "--log-format", "json")
    endpoint = Endpoint(running)
    eventually(lambda: endpoint.samples("frazil_messages_read_total") == {"default.t": 20})
    assert endpoint.samples("frazil_rows_written_total") == {"default.t": 19}
    assert endpoint.samples("frazil_dead_letters_total", "cause") == {"truncated": 1}
    assert endpoint.samples("frazil_partition_lag_seconds", "topic") == {f"persistent://{topic}": 0}
    assert (
        10 << 20
        < endpoint.samples("frazil_memory_resident_bytes")[None]
        < endpoint.samples("frazil_memory_limit_bytes")[None]
    )
    assert endpoint.get("/health")[0] == 200

    relay.is_refusing = True
    relay.cut_open_connections()
    send(range(20, 22))
    eventually(lambda: endpoint.get("/health")[0] == 503)
    assert "cannot reach the broker" in json.loads(endpoint.get("/health")[1])["tables"][0]["problem"]
    assert endpoint.samples("frazil_partition_lag_seconds")["default.t"] >= 10
    assert endpoint.samples("frazil_last_commit_age_seconds")["default.t"] >= 10
    relay.is_refusing = False
    frazil.wait_for_rows(21)
    assert endpoint.get("/health")[0] == 200
    running.stop()
    relay.close()
    assert_exactly_once(lake, range(22))

    lines = [json.loads(line) for line in running.log.read_text().splitlines()]
    assert {line["level"] for line in lines} == {"info", "warning"}
    assert any(
        line.get("table") == "default.t" and line["message"].startswith("reading") and line["time"] for line in lines
    )


def test_a_backlogs_lag_is_the_age_of_its_oldest_message_and_a_taken_port_fails_at_once(send, frazil):
    send([event(0)])
    time.sleep(2)
    endpoint = Endpoint(frazil.start_job(env="metrics.listen = 0, checkpoint.interval = 1h"))
    eventually(lambda: endpoint.samples("frazil_messages_decoded_total")[None] == 1)
    assert endpoint.samples("frazil_partition_lag_seconds")["default.t"] >= 2
    taken = endpoint.url.removeprefix("http://")
    assert "address in use" in frazil.run(env=f'metrics.listen = "{taken}"', status=1)["error"]


@pytest.mark.fleeting
def test_named_gaps_are_accepted_and_a_later_one_is_not(broker, send, topic, frazil, lake):
    broker.topic("PUT", topic, "/partitions", 2)
    partitions = [f"{topic}-partition-{index}" for index in range(2)]

    def send_to_each(id):
        for index, partition in enumerate(partitions):
            send([event(id + index)], to=partition)

    def lose_some():
        send_to_each(100)
        for partition in partitions:
            ledger = broker.ledgers(partition)[-1]
            broker.topic("POST", partition, "/subscription/lake/skip_all")
            broker.trim_away(partition, ledger)

    frazil.run()
    send_to_each(0)
    frazil.run()
    lose_some()
    send_to_each(2)
    names = re.search(r"--accept-gap (\S+),", frazil.run(status=3)["error"])[1]
    assert [name.split("@")[0] for name in names.split(",")] == partitions
    frazil.call("run", frazil.job(), "--accept-gap", names)
    assert lake.ids() == [0, 1, 2, 3]
    lose_some()
    send_to_each(4)
    assert "possibly lost" in frazil.run(f'accept-gaps = "{names}"', status=3)["error"]


def test_check_warns_of_each_setting_that_can_lose_data(broker, send, topic, frazil):
    send([event(0)])
    assert frazil.call("check", frazil.job()).stderr == ""

    namespace = f"public/{topic.split('/')[-1]}"
    broker.admin("PUT", f"namespaces/{namespace}", {})
    send([event(0)], to=f"{namespace}/t")
    settings = {
        "retention": {"retentionTimeInMinutes": 5, "retentionSizeInMB": -1},
        "messageTTL": 3600,
        "subscriptionExpirationTime": 30,
        "backlogQuota": {"limitSize": 10**6, "policy": "consumer_backlog_eviction"},
        "inactiveTopicPolicies": {
            "inactiveTopicDeleteMode": "delete_when_subscriptions_caught_up",
            "maxInactiveDurationSeconds": 9999,
            "deleteWhileInactive": True,
        },
    }
    for name, value in settings.items():
        broker.admin("POST", f"namespaces/{namespace}/{name}", value)
    warnings = frazil.call("check", frazil.job(topics=f'topic = "{namespace}/t"')).stderr
    for part in [
        "retention of 5 min",
        "TTL of 3600 s",
        "expire after 30 min",
        "1000000 bytes that evicts",
        "deleted when it is idle",
    ]:
        assert part in warnings
    assert not frazil.lake.exists()
    assert broker.topic("GET", f"{namespace}/t", "/subscriptions") == []
