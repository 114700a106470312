"""The console on a topic's messages and its table, and every kind of page under an accessibility check."""

import json
import os
import re

import pulsar
import pytest
from playwright.sync_api import expect

from fill import fill, payment_schema
from support import events
from support.registry import optional, record

MARKUP = '</pre><img src=x onerror="document.title=1">'


@pytest.fixture
def registry(serve, broker, frazil):
    return serve("--pulsar-admin", broker.admin_url, "--warehouse", frazil.lake)


@pytest.fixture
def console(visit, registry):
    return visit(registry)


@pytest.fixture
def subject(topic):
    return f"persistent://{topic}"


def shown(console):
    return [json.loads(text) for text in console.page.locator(".message pre").all_text_contents()]


def try_out(console, subject, schema, extension, button="Test against recent messages"):
    console.open(subject, "/edit")
    console.choose(f"event.{extension}", schema)
    assert console.press(button) == 200


def test_the_latest_messages_are_found_across_ledgers_batches_and_chunks(console, broker, topic, subject, send):
    send(events.plain(range(300)), batch=7)
    broker.roll_over(topic)
    send([events.event(300, 9000)], chunk=1000)
    send([*events.plain(range(301, 310)), json.dumps({"id": 310, "text": MARKUP}).encode()])
    console.open(subject, "/messages")
    messages = shown(console)
    assert [message["id"] for message in messages] == list(range(310, 260, -1))
    assert (messages[0]["text"], len(messages[10]["text"])) == (MARKUP, 9000)
    expect(console.card("Versions in use").get_by_role("listitem")).to_have_text([re.compile(r"Version 0\s+200")])
    assert console.page.locator("img").count() == 0
    assert broker.topic("GET", topic, "/subscriptions") == []


def test_messages_of_any_size_and_kind_are_shown_within_bounds(console, subject, make_partitions, publish, topic):
    make_partitions(16)
    console.open(subject, "/messages")
    console.says("No messages")
    publish([b"x" * 600_000] * 20, to=f"{topic}-partition-3")
    publish([b"\x00\xff plain"], to=f"{topic}-partition-9")
    console.page.reload()
    console.says("00 ff 20 70", "in partition 9", "And 583,616 more bytes")
    assert 2 <= console.page.locator(".message").count() <= 5


@pytest.mark.fleeting
def test_a_topic_that_retention_has_emptied_has_no_messages(console, broker, topic, subject, publish):
    (position,) = publish([b"gone"])
    broker.trim_away(topic, int(position.split(":")[0]))
    console.open(subject, "/messages")
    console.says("No messages")


def test_a_candidate_is_run_over_real_messages(console, registry, broker, frazil, topic, subject):
    def schema(*symbols, **more):
        return record(("id", "long"), ("state", {"type": "enum", "name": "State", "symbols": symbols}), **more)

    broker.topic("PUT", topic)
    registry.upload(subject, schema("NEW", "PAID", "LOST"))
    frazil.produce("".join(json.dumps({"id": id, "state": "PAID" if id % 10 else "NEW"}) + "\n" for id in range(40)))
    try_out(console, subject, schema("PAID", "NEW"), "avsc")
    console.says("This would be refused", "Your schema reads 40 of 40 recent messages")
    try_out(console, subject, schema("PAID", "LOST"), "avsc")
    console.says("Your schema cannot read 4 of 40 recent messages")
    assert json.loads(console.card("Recent messages").locator("pre").first.text_content()) == {"id": 30, "state": "NEW"}
    assert len(registry.api("GET", subject)["versions"]) == 1

    console.follow("Decode")
    console.field("Bytes").fill("54 04")
    console.press("Decode")
    assert json.loads(console.card("Record").locator("pre").inner_text()) == {"id": 42, "state": "LOST"}


@pytest.mark.parametrize(
    ("extension", "old", "new", "verdict"),
    [
        (
            "json",
            {"type": "object", "properties": {"id": {"type": "integer"}}},
            {"type": "object", "properties": {"id": {"type": "integer", "maximum": 7}}},
            "cannot read 2 of 10",
        ),
        (
            "proto",
            'syntax = "proto3"; message E { int64 id = 1; }',
            'syntax = "proto3"; message E { int64 other = 2; }',
            "In 9 of them it passes over a field",
        ),
    ],
    ids=["json", "protobuf"],
)
def test_other_formats_are_run_too(console, registry, broker, frazil, topic, subject, extension, old, new, verdict):
    broker.topic("PUT", topic)
    registry.upload(subject, old, f"event.{extension}")
    frazil.produce("".join(json.dumps({"id": id}) + "\n" for id in range(10)))
    try_out(console, subject, new, extension)
    expect(console.card("Recent messages")).to_contain_text(verdict)


def test_a_table_is_found_by_its_positions_and_never_changed(console, broker, frazil, topic, subject, send):
    send(range(40))
    frazil.sync()
    send(range(40, 60))
    frazil.sync()
    send(events.plain(range(60, 63)))
    files = {path: path.read_bytes() for path in frazil.lake.glob("default/**/*") if path.is_file()}
    assert files

    console.open(subject)
    console.follow("Table")
    expect(console.page.get_by_role("heading", level=1)).to_have_text("default.t")
    expect(console.page.locator(".figures dd").nth(0)).to_have_text("56")
    expect(console.page.locator(".figures dd").nth(1)).to_have_text("4")
    expect(console.page.get_by_role("img", name="56 rows after 2 commits")).to_be_visible()
    expect(console.card("Columns").locator("tbody tr")).to_contain_text(["id", "text"])
    expect(console.card("Positions")).to_contain_text("3 entries")
    with console.page.expect_download() as download:
        console.card("Dead letters by cause").get_by_role("link", name="Original bytes").click()
    assert download.value.path().read_bytes() == events.mixed([5])[0]

    fields = events.SCHEMA["fields"]
    try_out(console, subject, record(*fields, optional("note"), name="Event"), "avsc", "Check")
    expect(console.card("Effect on the table").locator("tbody tr")).to_have_text([re.compile(r"note.*new", re.S)])
    try_out(console, subject, record(("id", "boolean"), name="Event"), "avsc", "Check")
    expect(console.card("Effect on the table")).to_contain_text("would become dead letters")
    assert files == {path: path.read_bytes() for path in frazil.lake.glob("default/**/*") if path.is_file()}
    assert broker.topic("GET", topic, "/subscriptions") == []

    frazil.sync()
    console.go("/ui/tables")
    expect(console.main.locator("a.name")).to_have_text(["default.t"])
    console.follow("default.t")
    expect(console.card("Positions")).to_contain_text("Up to date")


def test_a_type_without_fields_has_every_page(console, python_client, subject):
    python_client.create_producer(subject, schema=pulsar.schema.StringSchema()).send("größe")
    for path in "", "/versions/0", "/versions/0/restore", "/edit", "/compare", "/grid", "/tables", "/messages":
        console.open(subject, path)
        console.says("STRING")
    assert shown(console) == ["größe"]
    console.follow("Decode")
    console.field("Bytes").fill("6869")
    console.press("Decode")
    expect(console.card("Record")).to_contain_text('"hi"')


def test_the_brokers_address_can_be_given(visit, serve, broker, subject, publish):
    publish([{"id": 1}])
    console = visit(serve("--pulsar-admin", broker.admin_url, "--pulsar-url", broker.url))
    console.open(subject, "/messages")
    assert shown(console) == [{"id": 1}]


def test_every_kind_of_page_of_the_demo_is_accessible(visit, serve, broker, frazil, topic):
    namespace, found = f"public/{topic.rsplit('/', 1)[1]}", []
    broker.admin("PUT", f"namespaces/{namespace}", {})
    registry = serve("--pulsar-admin", broker.admin_url, "--pulsar-namespace", namespace, "--warehouse", frazil.lake)
    console = visit(registry)
    for path in "/ui/topics", "/ui/tables":
        console.go(path)
        found += console.barriers()
    fill(os.environ["FRAZIL"], registry.url, broker.url, broker.admin_url, str(frazil.lake), namespace)
    registry.call("PUT", "/api/v1/accounts/ada", {"role": "admin", "password": "long enough"})
    console.go("/ui")
    console.log_in("ada", "wrong")
    found += console.barriers()
    console.log_in("ada", "long enough")

    payments = f"/ui/topics/{namespace}/payments"
    own = ["", "/versions/2", "/versions/0/restore", "/compare", "/grid", "/messages", "/decode", "/tables", "/edit"]
    general = ["topics", "subjects", "subjects/customers-value", "search?q=email", "tables", "audit", "defaults"]
    for path in [f"/ui/{path}" for path in general] + [payments + path for path in own]:
        console.go(path)
        found += console.barriers()
    breaking = payment_schema(2).replace('"int"', '"string"').replace("coupon", "voucher")
    for text, status in [(breaking, 200), (payment_schema(2).replace("coupon", "voucher"), 200), ("{,", 422)]:
        console.field("Schema").fill(text)
        assert console.press("Test against recent messages") == status
        found += console.barriers()
    console.go("/ui/nothing", 404)
    assert found + console.barriers() == []
