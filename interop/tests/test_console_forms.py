"""The console's forms lose nothing: not their user's work, not someone else's, and no version unasked."""

import json

import pytest
from playwright.sync_api import expect

from support.registry import optional, record


def order(*notes):
    return record(("id", "long"), *map(optional, notes))


@pytest.fixture
def console(visit, registry):
    registry.register("orders", order())
    return visit(registry)


def live(registry):
    return registry.get("/subjects/orders/versions")


def policy(registry):
    return registry.api("GET", "orders", "/policy")


@pytest.mark.parametrize("has_script", [True, False])
def test_back_does_not_overwrite_what_came_meanwhile(visit, registry, has_script):
    registry.register("orders", order())
    console, mine = visit(registry, java_script_enabled=has_script), json.dumps(order("mine"))
    console.open("orders", "/edit")
    console.field("Schema").fill(mine)
    console.follow("Audit Logs")
    registry.register("orders", order("theirs"))
    registry.api("PATCH", "orders", "/policy", {"mode": "full", "max_versions": 9})
    console.page.go_back()
    expect(console.field("Schema")).to_have_value(mine)
    assert (console.press("Register"), live(registry)) == (409, [1, 2])
    console.press("Register")
    assert (live(registry), policy(registry)["mode"], policy(registry)["max_versions"]) == ([1, 2, 3], "full", 9)


def test_a_check_tells_of_another_upload_and_leaves_the_guard_up(console, registry):
    console.open("orders", "/edit")
    console.field("Schema").fill(json.dumps(order("mine")))
    registry.register("orders", order("theirs"))
    author = registry.api("GET", "orders")["versions"][-1]["author"]
    for button, status in [("Check", 200), ("Check", 200), ("Register", 409)]:
        assert console.press(button) == status
        console.says(f"Upload by {author}")
        link = console.page.get_by_role("status").get_by_role("link", name="Version 2")
        expect(link).to_have_attribute("href", "/ui/subjects/orders/versions/2")
    assert (live(registry), console.barriers()) == ([1, 2], [])
    console.press("Register")
    assert live(registry) == [1, 2, 3]


def test_a_failed_upload_saves_no_policy(console, registry):
    registry.register("orders", order("a"))
    before = policy(registry)
    for mode, text, status in [("Always compatible", "{,", 422), ("Full", json.dumps(record(("id", "string"))), 409)]:
        console.open("orders", "/edit")
        console.field("Compatibility mode").select_option(label=mode)
        console.field("Maximum versions").fill("1")
        console.field("Schema").fill(text)
        assert console.press("Register") == status
        assert (policy(registry), live(registry)) == (before, [1, 2])
    assert registry.audit("orders")[2:] == [("upload", None, "refused")] * 2


@pytest.mark.parametrize(("button", "count", "left"), [("Save policy", 2, [3]), ("Register", 3, [4])])
def test_versions_retire_only_as_confirmed(console, registry, button, count, left):
    for note in "ab":
        registry.register("orders", order(note))
    console.open("orders")
    console.choose("order.avsc", order("c"))
    console.field("Maximum versions").fill("2")
    assert console.press(button) == 409
    console.field("Retire them").check()
    console.field("Maximum versions").fill("1")
    assert console.press(button) == 409
    console.says(f"This retires {count} versions, permanently")
    assert (live(registry), console.barriers()) == ([1, 2, 3], [])
    console.field("Retire them").check()
    assert (console.press(button), live(registry)) == (200, left)


def test_defaults_keep_their_guard_and_ask_before_a_lower_maximum(console, registry):
    registry.register("orders", order("a"))
    console.go("/ui/defaults")
    card = console.card("Confluent subjects")
    registry.call("PUT", "/config", {"compatibility": "FULL"})
    for most, status, text in [("0", 422, "Policy by"), ("1", 409, "Someone has changed"), ("1", 409, "permanently")]:
        card.get_by_label("Maximum versions").fill(most)
        assert (console.press("Save defaults", card), live(registry)) == (status, [1, 2])
        console.says(text)
    console.field("Retire them").check()
    console.press("Save defaults", card)
    assert live(registry) == [2]


@pytest.mark.parametrize("is_typed", [True, False])
def test_a_form_outlives_its_session(visit, serve, is_typed):
    registry = serve("--admin-password", "the admin's own")
    console = visit(registry)
    console.open("orders", "/edit")
    console.log_in("admin", "the admin's own")
    if is_typed:
        console.field("Schema").fill(json.dumps(order("mine")))
    else:
        # A browser reads a chosen file from the disk again.
        console.field("Or choose a schema file").set_input_files(registry.file("order.avsc", order("mine")))
    console.context.clear_cookies()
    assert console.press("Register") == 403
    console.says("Nothing was saved")
    first = console.page
    with console.context.expect_page() as other:
        first.get_by_role("link", name="Log in in another tab").click()
    console.page = other.value
    console.log_in("admin", "the admin's own")
    console.page = first
    first.reload()
    console.follow("Version 1")
    console.says("mine")


def test_enter_in_a_policy_field_keeps_the_chosen_file(console, registry):
    console.open("orders")
    console.choose("order.avsc", order("mine"))
    console.field("Maximum versions").fill("9")
    with console.page.expect_navigation():
        console.page.keyboard.press("Enter")
    console.says("The policy is saved", "not uploaded yet")
    assert json.loads(console.field("Schema").input_value()) == order("mine")
    assert (policy(registry)["max_versions"], live(registry)) == (9, [1])
    console.press("Register")
    assert live(registry) == [1, 2]


def test_imports_past_the_limit_are_not_read(console):
    console.open("orders", "/edit")
    files = [{"name": f"{number}.avsc", "mimeType": "text/plain", "buffer": b'"int"'} for number in range(501)]
    console.field("Files that the schema imports").set_input_files(files)
    assert console.press("Check") == 422
    expect(console.page.locator("#imports-error")).to_contain_text("limit of 500")
    assert json.loads(console.field("Schema").input_value()) == order()


def test_json_that_is_no_schema_is_refused_except_by_the_confluent_api(console, registry):
    package = {"name": "x", "version": "1.0.0", "description": "A package", "dependencies": {}}
    console.open("new", "/edit")
    console.choose("package.json", package)
    assert console.press("Register") == 422
    console.says("package.json: it is JSON, but no JSON Schema")
    registry.upload("new", package, "package.json", 422)
    registry.register("by-a-client", package, "JSON")
    for number, schema in enumerate([{}, {"description": "Anything"}, package | {"type": "object"}]):
        assert registry.upload(f"s{number}", schema, "s.json")["status"] == "created"


def test_a_narrow_screen_shows_every_section(visit, registry):
    console = visit(registry, viewport={"width": 375, "height": 700})
    console.go("/ui")
    for link in console.page.get_by_role("navigation", name="Sections").get_by_role("link").all():
        expect(link).to_be_in_viewport(ratio=1)
