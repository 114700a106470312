"""The console without a broker: Confluent subjects, logins, and text that must stay text."""

import base64
import csv
import json
import re
from contextlib import closing
from urllib.parse import quote

import pytest
from playwright.sync_api import expect

from support.console import path_of
from support.proxies import Answer, HttpProxy
from support.registry import optional, record, segment
from support.security import Authority

ORDER = record(("id", "long"))
MARKUP = """</textarea></title><img src=x onerror="document.title=1">'&amp;{{x}}"""


@pytest.fixture
def console(visit, registry):
    return visit(registry)


def test_only_a_browser_is_led_to_the_console(registry):
    java = "text/html, image/gif, image/jpeg, *; q=.2, */*; q=.2"
    assert registry.get("/") == registry.call("GET", "/", Accept="*/*") == registry.call("GET", "/", Accept=java) == {}
    assert registry.request("GET", "/", Accept="text/html,*/*;q=0.8").headers["Location"] == "/ui"
    assert f"the console is at {registry.url}/ui" in registry.log.read_text()
    for path, status in [("/ui/", 200), ("/ui/nothing", 404), ("/ui/subjects/none", 404), ("/ui/audit?before=x", 400)]:
        reply = registry.request("GET", path)
        assert (reply.status, reply.headers.get_content_type()) == (status, "text/html")
        assert reply.headers["Content-Security-Policy"].startswith("default-src 'none'")
        assert "unsafe" not in reply.headers["Content-Security-Policy"]


def test_an_empty_registry_leads_to_its_first_subject_with_one_request_a_page(console, registry):
    console.go("/ui/topics")
    console.says("--pulsar-admin")
    console.follow("Tables")
    console.says("--warehouse")
    console.follow("Confluent subjects")
    console.says("No subjects yet")
    assets = {request.url.removeprefix(registry.url) for request in console.requests if "/assets/" in request.url}
    assert all("immutable" in registry.request("GET", path).headers["Cache-Control"] for path in assets)
    assert len([request for request in console.requests if "/assets/" not in request.url]) == 3
    console.field("Name of a new subject").fill("__GLOBAL")
    assert console.press("New subject") == 422
    console.says("that name is reserved")
    console.field("Name of a new subject").fill("orders-value")
    console.press("New subject")
    console.field("Schema").fill(json.dumps(ORDER))
    console.press("Register")
    assert json.loads(registry.get("/subjects/orders-value/versions/1")["schema"]) == ORDER


def test_lists_have_pages_and_search_finds_names_fields_and_ids(console, registry):
    for number in range(52):
        registry.register(f"s{number:02}", ORDER)
    first = registry.register("users", record(("email", "string")))
    registry.register("users", record(("email", "string"), optional("nickname")))
    console.go("/ui/subjects")
    console.follow("Next")
    console.says("51 to 53 of 53")
    expect(console.row("users")).to_contain_text(re.compile(r"Avro\s+2\s+Backward"))
    for query, found in [("S51", ["s51"]), ("NICK", ["users"]), ("zzz", [])]:
        console.field("Search by name, field or id").fill(query)
        with console.page.expect_navigation():
            console.page.keyboard.press("Enter")
        expect(console.main.locator("a.name")).to_have_text(found)
    console.go(f"/ui/search?q={first}")
    console.follow("users")
    assert console.page.url.endswith("/ui/subjects/users/versions/1")


def test_references_lead_both_ways_and_a_deleted_version_comes_back(console, registry):
    registry.register("money", record(("cents", "long"), name="Money"))
    reference = {"name": "Money", "subject": "money", "version": 1}
    registry.register("orders", record(("total", "Money")), references=[reference])
    console.open("orders", "/edit")
    console.field("Schema").fill(json.dumps(record(("total", "Money"), optional("note"))))
    console.press("Register")
    assert registry.get("/subjects/orders/versions/2")["references"] == [reference]
    console.follow("Version 2")
    console.follow("money, version 1", console.card("Refers to"))
    console.follow("orders, version 1", console.card("Referred to by"))
    console.open("money", "/versions/1/delete")
    assert console.press("Confirm delete") == 422
    console.says("references exist")

    console.open("orders")
    for number in 1, 2:
        console.follow("Delete", console.row(f"Version {number}"))
        console.press("Confirm delete")
    assert registry.get("/subjects") == ["money"]
    console.follow("Confluent subjects")
    console.follow("Deleted")
    console.follow("orders")
    console.follow("Recover", console.row("Version 2"))
    console.press("Confirm recovery")
    assert registry.get("/subjects/orders/versions") == [2]


def test_the_grid_shows_a_window_and_each_cell_leads_to_its_reason(console, registry):
    registry.call("PUT", "/config/s", {"compatibility": "NONE"})
    for number in range(1, 13):
        notes = [optional(f"f{index}") for index in range(4, number + 1)]
        registry.register("s", record(("id", "int" if number < 12 else "long"), *notes, doc=f"Number {number}"))
    console.open("s", "/grid")
    expect(console.page.get_by_role("rowheader")).to_have_text([f"Read with v{number}" for number in range(3, 13)])
    expect(console.page.get_by_title("cannot read")).to_have_count(9)
    expect(console.page.get_by_title("Version 12 reads version 3")).to_be_visible()
    console.follow("Older")
    expect(console.page.get_by_role("rowheader").first).to_have_text("Read with v1")
    console.follow("Newer")
    console.follow("Version 3 cannot read all of version 12")
    console.says("Versions 3 and 12 do not fully read each other", "A record written with version 12")
    expect(console.page.locator(".line.removed")).to_contain_text(['"int"'])
    expect(console.page.locator(".line.added")).to_contain_text(['"long"', '"f4"', '"f12"'])


def test_pasted_bytes_are_read_by_their_frame_or_by_a_version(console, registry):
    def decode(subject, text, spelling="Hexadecimal", version=""):
        console.open(subject, "/decode")
        console.field("Bytes").fill(text)
        console.field("Written as").select_option(spelling)
        console.field("Read with").select_option(version)
        status = console.press("Decode")
        expect(console.field("Bytes")).to_have_value(text)
        return json.loads(console.card("Record").locator("pre").inner_text()) if status == 200 else None

    def frame(id):
        return b"\0" + id.to_bytes(4)

    avro = registry.register("a", ORDER)
    registry.register("a", record(("id", "long"), optional("note")))
    text = 'syntax = "proto3"; message A { int32 a = 1; } message B { string b = 1; }'
    proto = registry.register("p", text, "PROTOBUF")
    schema = registry.register("j", {"type": "object", "properties": {"n": {"type": "integer", "minimum": 1}}}, "JSON")
    assert decode("a", (frame(avro) + b"\x54").hex(" ")) == {"id": 42}
    assert decode("a", "54 02 02 78", version="2") == {"id": 42, "note": "x"}
    assert decode("p", base64.b64encode(frame(proto) + b"\x02\x02\x0a\x02hi").decode(), "Base64") == {"b": "hi"}
    assert decode("j", (frame(schema) + b'{"n": 3}').hex()) == {"n": 3}
    for arguments, error in [
        (("j", '{"n": 0}', "Text", "1"), "do not fit version 1"),
        (("a", "54"), "do not begin with a Confluent frame"),
        (("a", frame(99).hex()), "99 not found"),
        (("a", "5z"), "no hexadecimal digit"),
    ]:
        assert decode(*arguments) is None
        expect(console.page.locator("#bytes-error")).to_contain_text(error)


def test_logins_and_roles_are_those_of_the_api(visit, serve):
    registry = serve("--admin-password", "the admin's own", "--admin-token", "a-token-for-the-test")
    registry.headers["Authorization"] = "Bearer a-token-for-the-test"
    for user, role in [("rita", "read"), ("walt", "write")]:
        registry.call("PUT", f"/api/v1/accounts/{user}", {"role": role, "password": f"{user}'s password"})
    registry.register("orders", ORDER)

    writer = visit(registry)
    writer.open("orders", "/edit")
    assert writer.log_in("walt", "wrong") == 403
    expect(writer.field("User")).to_have_value("walt")
    writer.log_in("walt", "walt's password")
    (cookie,) = writer.context.cookies()
    assert (cookie["httpOnly"], cookie["sameSite"], cookie["secure"]) == (True, "Lax", False)
    writer.field("Schema").fill(json.dumps(record(("id", "long"), optional("note"))))
    writer.press("Register")
    expect(writer.row("Version 2")).to_contain_text("walt")
    writer.follow("Defaults")
    expect(writer.field("Maximum versions").first).to_be_disabled()
    assert writer.page.request.post("/ui/defaults?of=topics", form={"mode": "forward"}).status == 403

    reader = visit(registry)
    reader.open("orders")
    reader.log_in("rita", "rita's password")
    expect(reader.main.get_by_role("button", name=re.compile("Register|Restore|Save|Check"))).to_have_text(["Check"])
    reader.choose("order.avsc", ORDER)
    assert reader.press("Check") == 200
    send = reader.page.request.post
    for intent in "upload", "policy", "test":
        assert send("/ui/subjects/orders/edit", multipart={"intent": intent, "text": '"int"'}).status == 403
    for action in "restore", "delete", "recover":
        assert send(f"/ui/subjects/orders/versions/1/{action}", form={"revision": "0"}).status == 403
    reader.go("/ui/topics/public/default/orders/messages", 403)
    assert [entry[2] for entry in registry.audit("orders")] == ["accepted"] * 2 + ["refused"] * 5

    admin = visit(registry)
    admin.go("/ui/defaults")
    admin.log_in("admin", "the admin's own")
    admin.card("Confluent subjects").get_by_label("Compatibility mode").select_option(label="Forward")
    admin.press("Save defaults", admin.card("Confluent subjects"))
    assert registry.get("/config")["compatibilityLevel"] == "FORWARD"

    writer.press("Log out")
    registry.headers = {"Cookie": f"{cookie['name']}={cookie['value']}"}
    for path in "/ui/subjects/orders", "/ui/audit.csv":
        assert registry.request("GET", path).headers["Location"].startswith("/ui/login")


def test_the_keyboard_alone_makes_a_version(console, registry):
    def tab_to(target):
        for _ in range(30):
            console.page.keyboard.press("Tab")
            if target.evaluate("element => element === document.activeElement"):
                return
        pytest.fail(f"Tab does not reach {target}")

    console.open("orders", "/edit")
    tab_to(console.field("Schema"))
    console.page.keyboard.type('"long"')
    tab_to(console.page.get_by_role("button", name="Register"))
    console.page.keyboard.press("Enter")
    expect(console.page.get_by_role("status")).to_contain_text("Version 1 is now the active version")


def test_a_file_beyond_any_limit_is_stopped_with_or_without_script(visit, console, registry):
    plain = visit(registry, java_script_enabled=False)
    for each in console, plain:
        each.open("orders", "/edit")
        each.choose("large.avsc", b" " * (5 << 20))
    assert plain.press("Register") == 413
    plain.says("larger than the limit of 4 MiB")
    console.page.get_by_role("button", name="Register").click()
    assert "4 MiB" in console.field("Or choose a schema file").evaluate("input => input.validationMessage")
    console.choose("order.avsc", ORDER)
    console.press("Register")
    console.says("Version 1 is now the active version")


def test_the_cookie_is_secure_under_tls(visit, serve, tmp_path):
    certificate, key = Authority(tmp_path, "own").server
    registry = serve("--tls-cert", certificate, "--tls-key", key, "--admin-password", "the admin's own")
    console = visit(registry, ignore_https_errors=True)
    console.go("/")
    console.log_in("admin", "the admin's own")
    assert [cookie["secure"] for cookie in console.context.cookies()] == [True]


def test_a_form_of_another_site_changes_nothing(console, registry):
    registry.register("orders", ORDER)
    form = (
        f'<form method="post" action="{registry.url}/ui/subjects/orders/versions/1/delete"><button>Go</button></form>'
    )
    with closing(HttpProxy(registry.port)) as site:
        site.handle = lambda _: Answer(200, form.encode(), {"Content-Type": "text/html"})
        console.go(site.url)
        assert console.press("Go") == 403
    console.says("A page of another site cannot make a change here")
    assert registry.get("/subjects/orders/versions") == [1]


def test_names_and_docs_stay_text(console, registry):
    name = MARKUP + "?#%2F/.."
    for kind in "string", "integer":
        registry.call("PUT", f"/config/{segment(name)}", {"compatibility": "NONE"})
        schema = {"type": "object", "properties": {MARKUP: {"type": kind, "description": MARKUP}}}
        registry.upload(name, schema, f"{MARKUP}.json", properties={MARKUP: MARKUP})
    console.go("/ui/subjects")
    console.follow(name)
    own = ["", "/versions/1", "/edit", "/compare", "/grid", "/versions/1/restore", "/versions/1/delete"]
    others = [f"/ui/search?q={quote(MARKUP)}", f"/ui/audit?subject={quote(name)}", f"/ui/subjects?q={quote(MARKUP)}"]
    for path in [path_of(name) + path for path in own] + others:
        console.go(path)
        console.says(name)
        assert (console.page.locator("img").count(), console.page.title()[-6:]) == (0, "Frazil")
    console.go(path_of(MARKUP), 404)
    console.says(MARKUP)
    console.open(name, "/edit")
    assert json.loads(console.field("Schema").input_value()) == schema
    console.open(name, "/versions/2")
    expect(console.page.locator(".doc")).to_have_text(MARKUP)
    with console.page.expect_download() as download:
        console.page.get_by_role("link", name="Download").click()
    assert json.loads(download.value.path().read_text()) == schema


def test_an_exported_audit_log_has_every_entry_and_no_formula(console, registry):
    names = ["=1+1", "+1", "-1", "@SUM(A1)", 'a,"b";=2', "größe"]
    for name in names:
        registry.upload(name, ORDER, "=cmd.avsc")
    for number in range(1000):
        registry.api("PATCH", "busy", "/policy", {"max_versions": 1 + number % 2})
    console.go("/ui/audit")
    with console.page.expect_download() as download:
        console.page.get_by_role("link", name="Export CSV").click()
    with download.value.path().open(encoding="utf-8-sig", newline="") as file:
        rows = list(csv.DictReader(file))
    assert [int(row["id"]) for row in rows] == list(range(1006, 0, -1))
    expected = ["'=1+1", "'+1", "'-1", "'@SUM(A1)", 'a,"b";\'=2', "größe"]
    assert [(row["subject"], row["detail"]) for row in rows[:-7:-1]] == [(name, "'=cmd.avsc") for name in expected]
