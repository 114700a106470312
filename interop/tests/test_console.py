"""The console in a browser, on a real broker's topics: the steps of the manual, and what can go wrong on the way."""

import json
from contextlib import closing

import pytest
from playwright.sync_api import expect

from support.proxies import HttpProxy
from support.registry import optional, record

FIRST = record(("id", "long"), ("total", "int"))
SECOND = record(("id", "long"), ("total", "int"), optional("note"))
PROTO = 'syntax = "proto3";\nmessage Order {\n  int64 id = 1;\n  %s\n}\n'


def json_schema(**properties):
    return {"type": "object", "properties": {"id": {"type": "integer"}} | properties, "required": ["id"]}


@pytest.fixture
def registry(serve, broker):
    return serve("--pulsar-admin", broker.admin_url)


@pytest.fixture
def subject(broker, topic):
    broker.topic("PUT", topic)
    return f"persistent://{topic}"


@pytest.fixture
def console(visit, registry):
    return visit(registry)


def numbers(registry, subject):
    return [version["version"] for version in registry.api("GET", subject)["versions"]]


@pytest.mark.parametrize(
    ("name", "first", "second", "kind", "has_script"),
    [
        ("order.avsc", FIRST, SECOND, "AVRO", True),
        ("order.proto", PROTO % "", PROTO % "string note = 2;", "PROTOBUF_NATIVE", True),
        ("order.json", json_schema(), json_schema(note={"type": "string"}), "JSON", True),
        ("order.avsc", FIRST, SECOND, "AVRO", False),
    ],
    ids=["avro", "protobuf", "json", "without-script"],
)
def test_the_steps_of_the_manual(visit, registry, broker, topic, subject, name, first, second, kind, has_script):
    console = visit(registry, java_script_enabled=has_script)
    console.go("/")
    expect(console.page.get_by_role("heading", name="Eligible topics")).to_be_visible()
    console.field("Filter by name").fill(topic)
    console.press("Filter")
    console.follow(topic)
    console.field("Compatibility mode").select_option(label="Full transitive")
    console.field("Maximum versions").fill("10")
    console.field("Maximum schema size (KiB)").fill("64")
    console.choose(name, first)
    console.press("Upload to Pulsar")
    console.says("Version 0 is now the active version")
    policy = registry.api("GET", subject, "/policy")
    assert (policy["mode"], policy["max_versions"], policy["max_size_kib"]) == ("full-transitive", 10, 64)
    assert broker.topic("GET", topic, "/schemaCompatibilityStrategy") == "FULL_TRANSITIVE"

    console.choose(name, second)
    console.press("Upload to Pulsar")
    expect(console.card("Field by field")).to_contain_text("note")
    expect(console.card("Recorded version history").get_by_role("row")).to_have_count(3)
    console.press("Restore as new version", console.row("Version 0"))
    console.says("Restore version 0?")
    assert numbers(registry, subject) == [0, 1]
    console.press("Confirm restore")
    console.says("Version 2 is now the active version, restored from version 0")
    expect(console.row("Version 2")).to_contain_text("Active")
    latest = broker.admin("GET", f"schemas/{topic}/schema")
    assert (latest["version"], latest["type"], numbers(registry, subject)) == (2, kind, [0, 1, 2])

    console.follow("Audit Logs")
    entries = console.page.get_by_role("row").filter(has_text=topic)
    expect(entries).to_contain_text(["Restore", "Upload", "Upload", "Policy"])


def test_a_refusal_shows_the_record_that_breaks_and_the_fix(console, registry, subject):
    registry.upload(subject, FIRST)
    text = json.dumps(record(("id", "long"), ("total", "string"), optional("note")), indent=2)
    problem = registry.api("POST", subject, "/dry-run", {"format": "avro", "text": text})["problems"][0]
    console.open(subject)
    console.choose("order.avsc", text)
    assert console.press("Upload to Pulsar") == 409
    expect(console.page.get_by_role("alert")).to_contain_text("Refused under the mode Full")
    case = console.page.get_by_role("article").first
    assert json.loads(case.locator("pre").inner_text()) == problem["example"]["record"]
    expect(case.locator(".marked")).to_contain_text('"total"')
    for part in ["total", "version 0", problem["example"]["outcome"], problem["fix"]]:
        expect(case).to_contain_text(part, ignore_case=True)
    changes = console.card("Field by field").get_by_role("listitem")
    expect(changes).to_contain_text(["total", "note"])
    expect(changes).to_contain_text(["Breaking", "Safe"])
    assert registry.audit(subject)[-1] == ("upload", None, "refused")

    # The file is in the editor now. A check tries another mode without saving it.
    expect(console.field("Schema")).to_have_value(text)
    console.field("Compatibility mode").select_option(label="Always compatible")
    console.press("Check")
    console.says("This passes under the mode Always compatible", "Risky")
    assert (registry.api("GET", subject, "/policy")["mode"], numbers(registry, subject)) == ("full", [0])
    console.field("Compatibility mode").select_option(label="Full")
    console.field("Schema").fill(json.dumps(SECOND))
    console.press("Upload to Pulsar")
    console.says("Version 1 is now the active version")


def test_a_topic_is_found_by_its_short_name_and_offers_no_delete(console, registry, topic, subject):
    short = topic.rsplit("/", 1)[1]
    console.go(f"/ui/search?q={short}")
    expect(console.main.locator("a.name")).to_have_text([topic])
    console.says("1 topic without a schema")
    registry.upload(subject, FIRST)
    console.page.reload()
    expect(console.main.locator("a.name")).to_have_text([topic])

    registry.register(short, FIRST)
    for text, found in [(subject, [topic]), (topic, [topic]), (short, [short, topic])]:
        console.go(f"/ui/audit?subject={text}&outcome=accepted")
        assert list(dict.fromkeys(console.main.locator("a.name").all_inner_texts())) == found
        lines = console.page.request.get(f"/ui/audit.csv?subject={text}").text().splitlines()
        assert len(lines) - 1 == console.main.locator("a.name").count()
    console.go("/ui/audit?subject=nothing")
    console.says("Nothing matches this filter")
    for action in "delete", "recover":
        console.go(f"/ui/topics/{topic}/versions/0/{action}", 404)


def test_a_restore_is_checked_like_an_upload(console, registry, subject):
    registry.api("PATCH", subject, "/policy", {"mode": "backward"})
    registry.upload(subject, FIRST)
    registry.upload(subject, record(("id", "long")))
    console.open(subject, "/versions/0/restore")
    expect(console.card("Field by field")).to_contain_text("Breaking")
    assert console.press("Confirm restore") == 409
    console.says("Refused under the mode Backward", "Read with version 0")
    assert numbers(registry, subject) == [0, 1]


def test_an_error_stands_beside_its_field_and_keeps_what_was_typed(console, registry, subject):
    def refused(label, error):
        assert console.press("Upload to Pulsar") == 422
        field = console.page.get_by_label(label, exact=label == "Schema")
        expect(field).to_have_attribute("aria-invalid", "true")
        expect(field).to_be_focused()
        expect(console.page.locator(f"#{field.get_attribute('aria-describedby')}")).to_contain_text(error)

    console.open(subject)
    console.field("Maximum versions").fill("7")
    refused("Choose a schema file", "Choose a .avsc, .proto or .json file")
    for name, content, error in [
        ("a.txt", FIRST, "ends in .avsc"),
        ("a.avsc", b"", "is empty"),
        ("a.avsc", b'"caf\xe9"', "line 1 is not UTF-8"),
    ]:
        console.choose(name, content)
        refused("Choose a schema file", error)
    console.field("Maximum schema size (KiB)").fill("513")
    console.choose("a.avsc", broken := '\n{\n  "type": "record",,\n}')
    refused("Maximum schema size (KiB)", "from 1 to 512")
    expect(console.field("Maximum schema size (KiB)")).to_have_value("513")
    expect(console.field("Maximum versions")).to_have_value("7")
    assert registry.audit(subject) == []

    console.field("Maximum schema size (KiB)").fill("1")
    refused("Schema", "a.avsc, line 3, column")
    assert registry.api("GET", subject, "/policy")["max_size_kib"] != 1
    expect(console.field("Schema")).to_have_value(broken)
    console.field("Schema").fill(json.dumps(FIRST | {"doc": "x" * 1024}))
    refused("Schema", "the maximum schema size is 1 KiB")
    console.field("Schema").fill(json.dumps(FIRST))
    console.press("Upload to Pulsar")
    console.says("Version 0 is now the active version")


def test_a_file_reads_alike_however_it_was_saved(console, registry, subject):
    text = json.dumps(FIRST | {"doc": "Größe"}, indent=2, ensure_ascii=False)
    registry.upload(subject, text)
    console.open(subject)
    for encoding, line_end in [("utf-8-sig", "\r\n"), ("utf-16", "\r\n"), ("utf-8", "\r")]:
        console.choose("ORDER.AVSC", text.replace("\n", line_end).encode(encoding))
        console.press("Upload to Pulsar")
        console.says("Version 0 is the active version, and has this schema already")


@pytest.mark.parametrize(
    ("name", "first", "second", "file", "imported", "known_as"),
    [
        (
            "order.proto",
            (PROTO % "Money total = 2;").replace("message", 'import "shop/money.proto";\nmessage'),
            (PROTO % "Money total = 2; string note = 3;").replace("message", 'import "shop/money.proto";\nmessage'),
            "money.proto",
            'syntax = "proto3";\nmessage Money { int64 cents = 1; }',
            "shop/money.proto",
        ),
        (
            "order.avsc",
            record(("total", "shop.Money")),
            record(("total", "shop.Money"), optional("note")),
            "money.avsc",
            record(("cents", "long"), name="Money", namespace="shop"),
            "shop.Money",
        ),
    ],
    ids=["protobuf", "avro"],
)
def test_imports_are_asked_for_and_offered_again(console, subject, name, first, second, file, imported, known_as):
    console.open(subject)
    console.choose(name, first)
    assert console.press("Upload to Pulsar") == 422
    expect(console.page.locator("#imports-error")).to_contain_text(known_as)
    console.choose(file, imported, "Files that the schema imports")
    console.press("Upload to Pulsar")
    console.choose(name, second)
    console.press("Upload to Pulsar")
    console.follow("Version 1")
    console.says(f"Import {known_as}")
    expect(console.card("Fields")).to_contain_text("cents")


def test_two_editors_do_not_overwrite_each_other(visit, console, registry, subject):
    registry.upload(subject, FIRST)
    other, mine = visit(registry), json.dumps(record(("id", "long"), ("total", "int"), optional("mine")))
    console.open(subject, "/edit")
    other.open(subject)
    other.field("Compatibility mode").select_option(label="Backward")
    other.choose("order.avsc", SECOND)
    other.press("Upload to Pulsar")

    console.field("Schema").fill(mine)
    assert console.press("Upload to Pulsar") == 409
    console.says("since you opened it")
    expect(console.field("Schema")).to_have_value(mine)
    expect(console.field("Compatibility mode")).to_have_value("backward")
    assert numbers(registry, subject) == [0, 1]
    console.press("Upload to Pulsar")
    assert (registry.api("GET", subject, "/policy")["mode"], numbers(registry, subject)) == ("backward", [0, 1, 2])

    other.field("Maximum versions").fill("1")
    assert other.press("Save policy") == 409
    expect(other.field("Maximum versions")).to_have_value("1")
    assert registry.api("GET", subject, "/policy")["max_versions"] == 1000


@pytest.mark.parametrize("has_script", [True, False])
def test_a_double_click_acts_once(visit, registry, subject, has_script):
    registry.upload(subject, FIRST)
    console = visit(registry, java_script_enabled=has_script)

    def click_twice(name):
        box = console.page.get_by_role("button", name=name).bounding_box()
        console.page.mouse.dblclick(box["x"] + 9, box["y"] + 9, delay=10)

    console.open(subject)
    console.field("Maximum versions").fill("9")
    console.choose("order.avsc", SECOND)
    click_twice("Upload to Pulsar")
    expect(console.page.get_by_role("status")).to_contain_text("Version 1 is")
    console.open(subject, "/versions/0/restore")
    click_twice("Confirm restore")
    expect(console.page.get_by_role("status")).to_contain_text("Version 2 is")
    assert [entry[0] for entry in registry.audit(subject)] == ["upload", "policy", "upload", "restore"]
    assert not has_script or sum(request.method == "POST" for request in console.requests) == 2


def test_a_broker_that_is_down_is_said_so_and_the_rest_works(visit, serve, broker, topic, subject):
    with closing(HttpProxy(int(broker.admin_url.rsplit(":", 1)[1]))) as proxy:
        registry = serve("--pulsar-admin", proxy.url, "--pulsar-namespace", "public/default")
        registry.upload(subject, FIRST)
        working, proxy.handle = proxy.handle, lambda _: None
        console = visit(registry)
        console.go(f"/ui/topics?q={topic}")
        console.says("The broker cannot be asked")
        console.follow(topic)
        console.says("this is the recorded history", "Version 0")
        console.follow("Messages")
        console.says("The messages cannot be read")
        console.follow("Editor")
        console.field("Schema").fill(json.dumps(SECOND))
        console.press("Test against recent messages")
        console.says("This passes under the mode Full", "They cannot be read")
        assert console.press("Upload to Pulsar") == 503
        expect(console.page.get_by_role("alert")).to_contain_text("cannot be reached")

        other = visit(registry)
        other.open("orders-value", "/edit")
        other.choose("order.avsc", FIRST)
        other.press("Register")
        other.says("Version 1 is now the active version")

        proxy.handle = working
        console.press("Upload to Pulsar")
        console.says("Version 1 is now the active version")
