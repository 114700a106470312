"""Uploads, restores, policy and search, through Frazil's own API and the commands, on each store."""

import json
from concurrent.futures import ThreadPoolExecutor

import jsonschema
import pytest

from support.registry import optional, record

V1 = record(("id", "long"))
V2 = record(("id", "long"), optional("note"))
BREAKING = record(("id", "long"), ("total", "double"))


@pytest.fixture
def registry(serve, store):
    return serve(*store())


def states(registry, subject):
    return {one["version"]: one["state"] for one in registry.api("GET", subject)["versions"]}


def test_a_contract_from_a_terminal(registry):
    def run(*arguments, status=0):
        return registry.command("schema", *arguments, status=status).stdout

    one, two, breaking = (registry.file(f"{name}.avsc", schema) for name, schema in enumerate([V1, V2, BREAKING]))
    assert "created version 1 of orders" in run("push", "orders", one, "-p", "owner=shop")
    assert "unchanged" in run("push", "orders", one)
    assert "would take it" in run("push", "orders", two, "--dry-run")
    assert "created version 2" in run("push", "orders", two)
    for flags in ([], ["--dry-run"]):
        refusal = run("push", "orders", breaking, *flags, status=1)
        assert all(part in refusal for part in ("total", "version 2", "backward", '"id"', "default"))
    assert "note" in run("diff", "orders")
    assert run("show", "orders", 1, "--text") == one.read_text()
    assert "owner=shop" in run("show", "orders")
    assert "created version 3" in run("restore", "orders", 1)
    assert "restored from 1" in run("list", "orders")
    assert run("list").splitlines()[1].split() == ["orders", "Avro", "3", "1", "backward"]
    assert "mode full-transitive" in run("policy", "orders", "--mode", "FULL_Transitive")
    assert registry.get("/config/orders") == {"compatibilityLevel": "FULL_TRANSITIVE"}
    entries = [(entry["action"], entry["outcome"], entry["actor"]) for entry in registry.schema("audit", "orders")]
    assert entries[::-1] == [
        *[("upload", outcome, "local") for outcome in ("accepted", "accepted", "refused")],
        *[(action, "accepted", "local") for action in ("restore", "policy")],
    ]
    assert len(registry.schema("audit", "-n", 2)) == 2


def test_a_wrong_file_or_value_is_refused_by_name_and_changes_nothing(registry):
    registry.upload("a", V1)
    registry.schema("policy", "a", "--max-size-kib", 1)
    for arguments, words in [
        (("push", "a", registry.file("big.avsc", V2 | {"doc": "x" * 1024})), ["big.avsc", "1 KiB"]),
        (("push", "a", registry.file("order.txt", V2)), ["order.txt", ".avsc"]),
        (("push", "a", registry.file("empty.avsc", "")), ["empty.avsc", "empty"]),
        (("push", "a", registry.file("cut.avsc", '{\n  "type": ')), ["cut.avsc", "line 2"]),
        (("push", "a", registry.file("p.proto", 'syntax = "proto3";\nimport "gone.proto";')), ["gone.proto", "line 2"]),
        (("push", "a", "absent.avsc"), ["absent.avsc", "no such file"]),
        (("push", "persistent://a/b", registry.file("fine.avsc", V2)), ["persistent://a/b"]),
        (("policy", "a", "--max-versions", 1001), ["1..=1000"]),
        (("policy", "a", "--mode", "sideways"), ["sideways", "full-transitive"]),
        (("restore", "a", "first"), ["first", "version"]),
    ]:
        error = registry.command("schema", *arguments, status=2).stderr
        assert all(word in error for word in words), error
    for change in ({"max_versions": 0}, {"max_size_kib": 513}, {"mode": "x"}, {"maxVersions": 3}):
        assert registry.refusal("PATCH", "/api/v1/subjects/a/policy", change)[0] == 422
    assert "--pulsar-admin" in registry.command("schema", "push", "persistent://a/b/c", "fine.avsc", status=1).stderr
    assert states(registry, "a") == {1: "live"} and registry.get("/subjects") == ["a"]
    invalid = registry.upload("a", '{\n  "type": "recod"}', status=422)["invalid"]
    assert (invalid["file"], invalid["line"]) == ("order.avsc", 2)


def test_a_schema_cannot_make_the_server_read_a_file_or_fetch_a_url(registry):
    registry.file("secret.proto", 'syntax = "proto3"; message Secret {}')
    secret = registry.file("secret.json", {"type": "string"})
    for name, text in [
        ("a.proto", 'syntax = "proto3"; import "secret.proto";'),
        ("a.json", {"$ref": secret.as_uri()}),
        ("a.json", {"$ref": "secret.json"}),
        ("a.json", {"$ref": f"{registry.url}/health/live"}),
    ]:
        assert registry.upload("a", text, name, status=422)["invalid"]["missing"], text
    assert 'area="operations"' not in registry.request("GET", "/metrics").body.decode()


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16"])
def test_a_file_from_windows_is_the_same_schema(registry, encoding):
    text = json.dumps(V1 | {"doc": "é"}, indent=2, ensure_ascii=False)
    registry.schema("push", "a", registry.file("a.avsc", text.replace("\n", "\r\n").encode(encoding)))
    assert registry.upload("a", "\ufeff" + text.replace("\n", "\r\n"))["status"] == "unchanged"
    assert registry.api("GET", "a", "/versions/latest")["text"] == text


def test_imports_become_subjects_and_all_are_taken_or_none(registry):
    def push(cents, status=0):
        registry.file("lib/money.proto", f'syntax = "proto3"; message Money {{ {cents} cents = 1; }}')
        registry.file("lib/line.proto", 'syntax = "proto3"; import "money.proto"; message Line { Money price = 1; }')
        order = registry.file("order.proto", 'syntax = "proto3"; import "line.proto"; message Order { Line line = 1; }')
        return registry.schema("push", "orders", order, "-I", "lib", status=status)

    assert push("int32")["version"] == 1
    assert push("int32")["status"] == "unchanged"
    assert push("string", status=1)["problems"][0]["example"]
    assert push("int64")["version"] == 2
    assert {one["subject"]: one["versions"] for one in registry.schema("list")} == dict.fromkeys(
        ["line.proto", "money.proto", "orders"], 2
    )
    line = registry.schema("show", "line.proto")
    assert line["references"] == [{"name": "money.proto", "subject": "money.proto", "version": 2}]
    assert line["referenced_by"] == [{"subject": "orders", "version": 2}]


def test_each_import_can_be_used_as_a_subject_of_its_own(registry):
    unit = {"type": "enum", "name": "Unit", "symbols": ["EUR"]}
    registry.file("avro/types.avsc", record(("unit", unit), name="Money"))
    registry.file("avro/line.avsc", record(("price", "Money"), ("unit", "Unit"), name="Line"))
    registry.file("json/parts/money.json", {"properties": {"unit": {"type": "string"}}})
    registry.file("json/parts/line.json", {"properties": {"price": {"$ref": "money.json"}}})
    registry.schema("push", "a", registry.file("avro/order.avsc", record(("line", "Line"))))
    registry.schema(
        "push", "b", registry.file("json/order.json", {"properties": {"line": {"$ref": "parts/line.json"}}})
    )
    for subject in ("a", "Line", "b", "parts/line.json"):
        assert "price.unit" in json.dumps(registry.schema("show", subject)["fields"])
    many = [{"name": "Line", "subject": "Line", "version": 1}] * 501
    assert "500" in registry.upload("c", record(("line", "Line")), status=422, references=many)["message"]


def test_old_versions_retire_from_the_history_and_the_checks_but_still_resolve(registry):
    text, neither, number = record(optional("a")), record(), record(optional("a", "long"))
    registry.schema("policy", "a", "--mode", "full-transitive")
    ids = [registry.upload("a", schema)["id"] for schema in (text, neither)]
    assert registry.upload("a", number, status=409)["problems"][0]["against"] == "version 1"
    registry.schema("policy", "a", "--max-versions", 1)
    assert registry.upload("a", number)["version"] == 3
    assert states(registry, "a") == {1: "retired", 2: "retired", 3: "live"}
    assert registry.get("/subjects/a/versions") == [3]
    assert registry.get("/subjects/a/versions/1")["id"] == registry.register("a", text) == ids[0]
    assert registry.get(f"/schemas/ids/{ids[1]}/schema") == neither
    registry.schema("delete", "a", 3)
    assert states(registry, "a") == {1: "retired", 2: "live", 3: "deleted"}


def test_a_restore_is_checked_like_an_upload_and_brings_back_the_properties(registry):
    registry.upload("a", record(("id", "int")), properties={"owner": "one"})
    registry.upload("a", V1, properties={"owner": "two"})
    assert registry.schema("restore", "a", 1, status=1)["problems"][0]["field"] == "id"
    registry.schema("policy", "a", "--mode", "always-incompatible")
    assert registry.upload("a", V2, status=409)["problems"][0]["kind"] == "always-incompatible"
    assert registry.refusal("POST", "/subjects/a/versions", {"schema": json.dumps(V2)})[0] == 409
    registry.schema("policy", "a", "--mode", "always-compatible")
    registry.schema("delete", "a", 1)
    assert registry.schema("restore", "a", 1)["version"] == 3
    assert registry.schema("show", "a")["properties"] == {"owner": "one"}
    assert states(registry, "a") == {1: "deleted", 2: "live", 3: "live"}


def test_a_deleted_version_is_recovered_only_where_it_still_fits(registry):
    registry.upload("a", V1)
    registry.upload("a", V2)
    registry.schema("delete", "a")
    assert [one["subject"] for one in registry.schema("list", "--deleted")] == ["a"]
    registry.upload("a", record(("id", "long"), optional("note", "int")))
    assert "note" in registry.command("schema", "recover", "a", 2, status=1).stderr
    registry.schema("recover", "a", 1)
    assert states(registry, "a") == {1: "live", 2: "deleted", 3: "live"}


def test_of_two_editors_the_second_is_told_and_a_repeat_is_no_conflict(registry):
    registry.upload("a", V1)
    seen = registry.api("GET", "a")["revision"]
    with ThreadPoolExecutor() as pool:
        twice = pool.map(lambda _: registry.upload("a", V2, revision=seen)["status"], range(2))
    assert sorted(twice) == ["created", "unchanged"]
    assert (
        registry.upload("a", record(("id", "long"), optional("city")), status=409, revision=seen)["error_code"] == 40990
    )
    registry.api("PATCH", "a", "/policy", {"mode": "forward", "revision": seen}, status=409)


def test_defaults_apply_to_those_without_their_own(registry):
    for subject in "ab":
        registry.upload(subject, V1)
        registry.upload(subject, V2)
    registry.schema("policy", "b", "--max-versions", 5, "--mode", "forward")
    registry.schema("policy", "--defaults", "subjects", "--max-versions", 1, "--mode", "full")
    assert [(one["mode"], one["versions"]) for one in registry.schema("list")] == [("full", 1), ("forward", 2)]
    assert registry.schema("policy", "b", "--reset") == registry.schema("policy", "a")
    assert registry.schema("policy", "--defaults", "topics")["max_versions"] == 1000


def test_search_finds_names_ids_and_fields(registry):
    def found(text):
        return [
            (one["subject"], one["latest"]["version"], one["matching_fields"])
            for one in registry.schema("search", text)
        ]

    registry.upload("Orders", V1)
    registry.upload("Orders", record(("id", "long"), optional("buyer", record(("post_Code", "string"), name="Buyer"))))
    registry.upload("people", {"properties": {"postXcode": {}, "Größe": {}}}, "people.json")
    assert found("ORDER") == [("Orders", 2, [])]
    assert found("post_code") == [("Orders", 2, ["buyer.post_Code"])]
    assert found("GRÖßE") == [("people", 1, ["Größe"])]
    assert found("1") == found(registry.get("/schemas/ids/1")["guid"]) == [("Orders", 1, [])]
    assert found("%") == []


def test_the_openapi_document_describes_every_answer(registry):
    document, called = registry.get("/api/v1/openapi.json"), set()
    jsonschema.Draft202012Validator.check_schema({"$defs": document["components"]["schemas"]})

    def check(method, route, body=None, **names):
        path = f"/api/v1{route}"
        reply = registry.request(method, path.format(**{"subject": "a", "version": 1} | names), body)
        answers = document["paths"][path][method.lower()]["responses"]
        for kind, described in answers.get(str(reply.status), answers["default"]).get("content", {}).items():
            assert reply.headers["Content-Type"] == kind
            if kind == "application/json":
                jsonschema.validate(reply.json, described["schema"] | {"components": document["components"]})
        called.add((path, method.lower()))
        return reply.status

    uploads = [{"format": "avro", "text": json.dumps(schema)} for schema in (V1, V2, BREAKING, "nope")]
    assert [check("POST", "/subjects/{subject}/versions", upload) for upload in uploads] == [200, 200, 409, 422]
    assert check("POST", "/subjects/{subject}/dry-run", uploads[2]) == 200
    assert check("POST", "/subjects/{subject}/versions/{version}/restore") == 200
    assert check("POST", "/subjects/{subject}/versions/{version}/recover") == 204
    for route in ("/subjects/{subject}/policy", "/defaults/{kind}"):
        assert check("PATCH", route, {"mode": "full"}, kind="topics") == 200
    for path, item in document["paths"].items():
        assert "get" not in item or check("GET", path.removeprefix("/api/v1"), kind="topics") == 200, path
    assert check("DELETE", "/accounts/{name}", name="x") == 404
    assert check("PUT", "/accounts/{name}", {"role": "admin"}, name="x") == 200
    assert called == {(path, method) for path, item in document["paths"].items() for method in item}
