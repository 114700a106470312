"""The Confluent API route by route, on each store."""

import base64
import hashlib
import json
import uuid

import pytest
from google.protobuf import descriptor_pb2

from support.registry import optional, record, segment

V1 = record(("id", "long"))
V2 = record(("id", "long"), optional("note"))
V3 = record(("id", "long"), optional("note"), optional("city"))
BREAKING = record(("id", "long"), ("total", "double"))
MONEY = record(("cents", "long"), name="Money", namespace="shop")
PRICED = record(("price", "shop.Money"))
TO_MONEY = [{"name": "shop.Money", "subject": "money", "version": 1}]


@pytest.fixture
def registry(serve, store):
    return serve(*store())


def body(schema, **more):
    return {"schema": json.dumps(schema), **more}


def code(registry, *call, **headers):
    return registry.refusal(*call, **headers)[0]


def test_an_id_belongs_to_a_content_and_a_version_to_a_subject(registry):
    assert [registry.register("a", schema) for schema in (V1, V2, V1)] == [1, 2, 1]
    assert registry.register("b", json.dumps(V2, indent=4)) == 2
    assert registry.register("b", V2 | {"doc": "a doc counts"}) == 3
    assert registry.get("/subjects") == ["a", "b"]
    assert registry.get("/subjects/a/versions") == [1, 2]
    assert registry.get("/subjects?offset=1&limit=-1&unknown=x") == ["b"]
    for latest in ("latest", "LATEST", "-1", "2"):
        found = registry.get(f"/subjects/a/versions/{latest}")
        assert (found["subject"], found["version"], found["id"], json.loads(found["schema"])) == ("a", 2, 2, V2)
    assert registry.get("/subjects/a/versions/1/schema") == registry.get("/schemas/ids/1/schema") == V1
    assert registry.call("POST", "/subjects/b", body(V2, references=None, extra=1))["version"] == 1
    assert registry.get("/schemas/ids/2/subjects") == ["a", "b"]
    assert registry.get("/schemas/ids/2/versions") == [{"subject": "a", "version": 2}, {"subject": "b", "version": 1}]
    assert registry.get("/schemas/ids/1?fetchMaxId=True&subject=elsewhere")["maxId"] == 3
    assert [(one["subject"], one["id"]) for one in registry.get("/schemas?latestOnly=true")] == [("a", 2), ("b", 3)]
    assert [one["id"] for one in registry.get("/schemas?offset=1&limit=2")] == [2, 2]
    assert sorted(registry.get("/schemas/types")) == ["AVRO", "JSON", "PROTOBUF"]
    assert registry.get("/") == {} and registry.get("/associations/resources/-/orders") == []


def test_a_guid_is_confluents_digest_of_the_text_and_its_references(registry):
    registry.register("money", MONEY)
    answer = registry.call("POST", "/subjects/a/versions", body(PRICED, references=TO_MONEY))
    digest = hashlib.md5(answer["schema"].encode() + b"shop.Money" + b"money" + (1).to_bytes(4, "big"))
    assert answer["guid"] == str(uuid.UUID(bytes=digest.digest()))
    assert registry.get(f"/schemas/guids/{answer['guid'].upper()}")["references"] == TO_MONEY
    assert registry.get(f"/schemas/guids/{answer['guid']}/ids") == [{"context": ".", "id": 2}]


def test_each_mistake_has_its_code_and_the_words_that_clients_match(registry):
    registry.register("a", V1)
    for call, wanted, words in [
        (("GET", "/subjects/b/versions"), 40401, "Subject 'b' not found"),
        (("GET", "/subjects/b/versions/1"), 40401, "Subject 'b' not found"),
        (("POST", "/subjects/b", body(V1)), 40401, "Subject 'b' not found"),
        (("DELETE", "/subjects/b"), 40401, "Subject 'b' not found"),
        (("GET", "/subjects/a/versions/7"), 40402, "Version 7 not found"),
        (("POST", "/compatibility/subjects/b/versions/1", body(V1)), 40402, "Version 1 not found"),
        (("POST", "/subjects/a", body(V2)), 40403, "not found"),
        (("GET", "/schemas/ids/9"), 40403, "Schema 9 not found"),
        (("GET", "/schemas/ids/99999999999999999999"), 40403, "not found"),
        (("GET", "/schemas/guids/%00"), 40403, "not found"),
        (("DELETE", "/subjects/a?permanent=true"), 40405, "not deleted first"),
        (("DELETE", "/subjects/a/versions/1?permanent=true"), 40407, "not deleted first"),
        (("GET", "/config/a"), 40408, "subject-level compatibility"),
        (("GET", "/mode/a"), 40409, "subject-level mode"),
        (("POST", "/subjects/a/versions", body(BREAKING)), 409, "incompatible with an earlier schema"),
        (("POST", "/subjects/a/versions", {"schema": '{"type":\n  nope}'}), 42201, "Invalid schema: line 2, column"),
        (("POST", "/subjects/a/versions", {}), 42201, "Invalid schema"),
        (("POST", "/subjects/a/versions", body(V2, schemaType="XML")), 42201, "XML"),
        (("POST", "/subjects/a/versions", body(V2, version=5)), 42201, "is 2, not 5"),
        (("POST", "/subjects/p/versions", body(PRICED, references=TO_MONEY)), 42201, '"money"'),
        (("POST", "/subjects/p/versions", body(PRICED)), 42201, "shop.Money"),
        *[
            (("GET", f"/subjects/a/versions/{version}"), 42202, "is not a valid version id")
            for version in (0, -2, "x", 2**31)
        ],
        (("PUT", "/config", {"compatibility": "SIDEWAYS"}), 42203, "Invalid compatibility level"),
        (("PUT", "/mode", {"mode": "x"}), 42204, "Invalid mode"),
        (("POST", "/subjects/a/versions", body(V2, id=7)), 42205, "not in import mode"),
        (("POST", "/subjects/a/versions", body(V1, id=7)), 42207, "id 1"),
        (("POST", "/subjects/a%00b/versions", body(V1)), 42208, "control character"),
        (("POST", "/subjects/__GLOBAL/versions", body(V1)), 42208, "reserved"),
        (("POST", "/subjects/a/versions", body(V2 | {"doc": "x" * 530_000})), 42209, "512 KiB"),
        (("POST", "/subjects/a/versions", body(V2, ruleSet={"domainRules": [{}]})), 42210, "no name"),
        (("POST", "/subjects/a/versions", b"{"), 400, "not JSON"),
        (("POST", "/subjects/a/versions", {"schema": V2}), 422, "string"),
        (("POST", "/subjects/a/versions", b" " * (5 << 20)), 413, "4 MiB"),
        (("GET", "/subjects/%FF/versions"), 400, "UTF-8"),
        (("GET", "/nothing"), 404, "/nothing"),
        (("PATCH", "/subjects"), 405, "PATCH"),
    ]:
        reply = registry.request(*call)
        assert reply.json.keys() == {"error_code", "message"}, call[:2]
        assert (reply.json["error_code"], reply.status) == (wanted, int(str(wanted)[:3])), (call[:2], reply.body)
        assert words in reply.json["message"], call[:2]
    assert [(one["subject"], one["version"]) for one in registry.get("/schemas?deleted=true")] == [("a", 1)]
    assert registry.register("a", V2) == 2


def test_content_types_are_negotiated(registry):
    own = "application/vnd.schemaregistry.v1+json"
    for accept, given in [("*/*", own), ("application/json", "application/json"), (f"application/json, {own}", own)]:
        assert registry.request("GET", "/subjects/", accept=accept).headers["Content-Type"] == given
    assert code(registry, "GET", "/subjects", accept="text/xml") == 406
    for kind in (f"{own}; charset=utf-8", "application/octet-stream"):
        assert registry.call("POST", "/subjects/a/versions", body(V1), content_type=kind)["id"] == 1
    assert code(registry, "POST", "/subjects/a/versions", body(V1), content_type="text/plain") == 415


@pytest.mark.parametrize("subject", ["google/type/a b.proto", "a:b%c_d", "наряд+😀?#", "x' OR 1=1 --"])
def test_a_subject_may_have_any_printable_name(registry, subject):
    registry.register(subject, V1)
    registry.register("other", V1)
    assert registry.get(f"/subjects?subjectPrefix={segment(subject)}") == [subject]
    assert registry.get(f"/subjects/{segment(subject)}/versions/1")["subject"] == subject
    assert [one["subject"] for one in registry.get(f"/api/v1/search?q={segment(subject)}")["subjects"]] == [subject]


def test_a_refusal_shows_the_field_the_version_the_direction_a_record_and_a_fix(registry):
    registry.register("a", V1)
    _, message = registry.refusal("POST", "/subjects/a/versions", body(BREAKING))
    assert "total: backward, against version 1" in message and 'Record: {"id":' in message and "Fix:" in message
    test = registry.call("POST", "/compatibility/subjects/a/versions?verbose=True", body(BREAKING))
    assert not test["is_compatible"] and test["messages"][0] in message
    assert registry.audit("a") == [("upload", 1, "accepted"), ("upload", None, "refused")]


def test_each_level_checks_its_directions_and_its_versions(registry):
    text, number, neither = record(optional("a")), record(optional("a", "long")), record()
    candidates = {"adds": record(("b", "int")), "retypes": number}
    for level, taken in [
        ("NONE", {"adds", "retypes"}),
        ("BACKWARD", {"retypes"}),
        ("FORWARD", {"adds", "retypes"}),
        ("FULL", {"retypes"}),
        ("BACKWARD_TRANSITIVE", set()),
        ("FORWARD_TRANSITIVE", {"adds"}),
        ("FULL_TRANSITIVE", set()),
    ]:
        assert registry.call("PUT", f"/config/{level}", {"compatibility": level.lower()}) == {"compatibility": level}
        registry.register(level, text)
        registry.register(level, neither)
        route = f"/compatibility/subjects/{level}/versions"
        passing = {name for name, one in candidates.items() if registry.call("POST", route, body(one))["is_compatible"]}
        assert passing == taken, level
        assert registry.call("POST", f"{route}/2", body(number)) == {"is_compatible": True}
    assert registry.register("NONE", {"type": "object"}, "JSON") > 0
    assert code(registry, "POST", "/subjects/FULL/versions", body({"type": "object"}, schemaType="JSON")) == 409
    assert registry.call("POST", "/compatibility/subjects/new/versions/latest", body(V1))["is_compatible"]
    broken = registry.call("POST", "/compatibility/subjects/new/versions?verbose=true", {"schema": "{"})
    assert not broken["is_compatible"] and "line 1" in broken["messages"][0]


def test_config_is_inherited_and_changed_in_part(registry):
    assert registry.get("/config") == {"compatibilityLevel": "BACKWARD"}
    registry.call("PUT", "/config/:.__GLOBAL:", {"compatibility": "FORWARD"})
    registry.call("PUT", "/config", {"compatibility": "FULL"})
    assert registry.get("/config/a?defaultToGlobal=true") == {"compatibilityLevel": "FULL"}
    assert registry.get("/config/:.prod:a?defaultToGlobal=true") == {"compatibilityLevel": "FORWARD"}
    registry.call("PUT", "/config/a", {"compatibility": "NONE"})
    registry.call("PUT", "/config/a", {"normalize": True, "compatibility": None})
    assert registry.call("DELETE", "/config/a") == {"compatibilityLevel": "NONE", "normalize": True}
    assert code(registry, "DELETE", "/config/a") == 40401
    assert registry.call("DELETE", "/config") == {"compatibilityLevel": "FULL"}
    assert registry.get("/config") == {"compatibilityLevel": "FORWARD"}

    registry.register("real", V1)
    registry.call("PUT", "/config/other", {"alias": "real"})
    registry.register("other", V2)
    assert registry.schema("policy", "other", "--mode", "full") == registry.schema("policy", "real")
    assert registry.get("/subjects/other/versions") == registry.get("/subjects/real/versions") == [1, 2]


def test_json_follows_the_compatibility_policy(registry):
    old = {"type": "object", "properties": {"id": {"type": "integer"}}}
    new = {"type": "object", "properties": {"id": {"type": "integer"}, "note": {"type": "string"}}}
    registry.register("a", old, "JSON")
    assert code(registry, "POST", "/subjects/a/versions", body(new, schemaType="JSON")) == 409
    registry.call("PUT", "/config/a", {"compatibilityPolicy": "LENIENT"})
    assert registry.register("a", new, "JSON") == 2


def test_normalizing_makes_spellings_one(registry):
    spellings = {
        "AVRO": [record(name="shop.Order", a=1, b=2), record(namespace="shop", b=2, a=1)],
        "JSON": [{"type": "object", "title": "t"}, {"title": "t", "type": "object"}],
        "PROTOBUF": [
            f'syntax = "proto3"; message M {{ {one} }}' for one in ("bool a=1; bool b=2;", "bool b=2; bool a=1;")
        ],
    }
    for kind, both in spellings.items():
        assert len({registry.register(kind, one, kind, "?normalize=true") for one in both}) == 1, kind
        assert len({registry.register(f"{kind}-plain", one, kind) for one in both}) == 2, kind


def test_references_resolve_transitively_and_hold_their_targets(registry):
    registry.register("money", MONEY)
    registry.register("priced", PRICED, references=[TO_MONEY[0] | {"version": -1}])
    union = registry.register(
        "events", ["null", "Order"], references=[{"name": "Order", "subject": "priced", "version": 1}]
    )
    assert registry.get("/schemas/ids/2")["references"] == TO_MONEY
    assert "cents" in registry.get(f"/schemas/ids/{union}?format=resolved")["schema"]
    assert registry.call("POST", "/subjects/priced", body(record(("price", MONEY))))["id"] == 2
    assert registry.get("/subjects/money/versions/1/referencedby") == [2]
    assert (
        code(registry, "DELETE", "/subjects/money") == code(registry, "DELETE", "/subjects/money/versions/1") == 42206
    )
    for subject in ("events", "priced", "money"):
        registry.call("DELETE", f"/subjects/{subject}")
    assert code(registry, "DELETE", "/subjects/money?permanent=true") == 42206
    assert code(registry, "POST", "/subjects/new/versions", body(PRICED, references=TO_MONEY)) == 42201
    assert "cents" in registry.get(f"/schemas/ids/{union}?format=resolved")["schema"]


def test_protobuf_is_one_schema_as_text_and_as_a_descriptor(registry):
    text = 'syntax = "proto3"; package shop;\n// An order.\nmessage Order { map<string, int32> counts = 1; }'
    assert registry.register("a", text, "PROTOBUF") == 1
    served = registry.get("/schemas/ids/1?format=serialized")
    file = descriptor_pb2.FileDescriptorProto.FromString(base64.b64decode(served["schema"]))
    assert file.message_type[0].nested_type[0].options.map_entry
    assert (
        registry.register("a", served["schema"], "PROTOBUF")
        == registry.register("b", served["schema"], "PROTOBUF")
        == 1
    )
    assert served["guid"] == registry.get("/schemas/ids/1?format=unknown")["guid"]
    assert registry.api("GET", "a", "/versions/1")["text"] == text
    assert "map<string, int32> counts = 1;" in registry.api("GET", "b", "/versions/1")["text"]


def test_a_soft_delete_hides_and_a_hard_one_erases_but_no_id_is_used_twice(registry):
    for schema in (V1, V2, V3):
        registry.register("a", schema)
    registry.call("PUT", "/config/a", {"compatibility": "FULL"})
    assert registry.call("DELETE", "/subjects/a/versions/latest") == 3
    assert code(registry, "DELETE", "/subjects/a/versions/3") == 40406
    assert code(registry, "GET", "/subjects/a/versions/3") == 40402
    assert registry.get("/subjects/a/versions/3?deleted=True")["deleted"]
    assert registry.call("POST", "/subjects/a?deleted=true", body(V3))["version"] == 3
    listed = [registry.get(f"/subjects/a/versions?{flag}=true") for flag in ("x", "deletedOnly", "deletedAsNegative")]
    assert listed == [[1, 2], [3], [1, 2, -3]]
    assert json.loads(registry.get("/schemas/ids/3")["schema"]) == V3
    assert registry.register("a", V3) == 3
    assert registry.get("/subjects/a/versions?deleted=true") == [1, 2, 4]

    assert registry.call("DELETE", "/subjects/a") == [1, 2, 4]
    assert code(registry, "DELETE", "/subjects/a") == 40404
    assert (registry.get("/subjects"), registry.get("/subjects?deleted=true")) == ([], ["a"])
    assert registry.get("/config/a") == {"compatibilityLevel": "FULL"}
    assert registry.call("DELETE", "/subjects/a?permanent=true") == [1, 2, 4]
    assert (code(registry, "GET", "/schemas/ids/3"), code(registry, "GET", "/config/a")) == (40403, 40408)
    again = registry.call("POST", "/subjects/a/versions", body(V1))
    assert (again["version"], again["id"]) == (1, 4)


def test_metadata_and_rules_are_inherited_merged_and_part_of_the_content(registry):
    rules = {"domainRules": [{"name": "positive", "kind": "CONDITION", "expr": "message.id > 0"}]}
    registry.call("PUT", "/config/a", {"overrideMetadata": {"properties": {"env": "test"}}})
    registry.register("a", V1, metadata={"properties": {"major": "1"}, "tags": None}, ruleSet=rules)
    second = registry.register("a", V2)
    found = registry.call("POST", "/subjects/a", body(V2))
    assert (found["id"], found["ruleSet"]) == (second, rules)
    assert found["metadata"] == {"properties": {"env": "test", "major": "1"}}
    assert registry.register("a", "", metadata={"properties": {"major": "2"}}) == second + 1
    assert registry.get("/subjects/a/metadata?key=major&value=1")["version"] == 2

    registry.call("PUT", "/config/a", {"compatibilityGroup": "major"})
    assert code(registry, "POST", "/subjects/a/versions", body(BREAKING)) == 409
    assert registry.register("a", BREAKING, metadata={"properties": {"major": "3"}}) > second


def test_version_minus_one_makes_an_old_schema_the_latest(registry):
    registry.register("a", V1)
    registry.register("a", V2, version=2)
    for _ in range(2):
        assert registry.call("POST", "/subjects/a/versions", body(V1, version=-1))["version"] == 3
    assert registry.call("POST", "/subjects/a", body(V1))["version"] == 3


def test_read_only_mode_takes_only_what_is_there(registry):
    registry.register("a", V1)
    assert registry.call("PUT", "/mode", {"mode": "readonly"}) == {"mode": "READONLY"}
    assert registry.register("a", V1) == 1
    for call in [
        ("POST", "/subjects/a/versions", body(V2)),
        ("DELETE", "/subjects/a"),
        ("PUT", "/config/a", {"compatibility": "NONE"}),
        ("POST", "/api/v1/subjects/a/versions", {"format": "avro", "text": json.dumps(V2)}),
    ]:
        assert code(registry, *call) == 42205
    registry.call("PUT", "/mode/a", {"mode": "READWRITE"})
    assert registry.register("a", V2) == 2
    assert registry.call("DELETE", "/mode/a") == {"mode": "READWRITE"}
    assert registry.get("/mode/a?defaultToGlobal=true") == {"mode": "READONLY"}


def test_import_mode_keeps_ids_and_versions_and_the_counter_goes_on_above_them(registry):
    registry.register("old", V3)
    assert code(registry, "PUT", "/mode", {"mode": "IMPORT"}) == 42205
    registry.call("DELETE", "/subjects/old")
    registry.call("PUT", "/mode", {"mode": "IMPORT"})
    assert registry.get("/subjects?deleted=true") == []
    assert code(registry, "POST", "/subjects/a/versions", body(V1)) == 42205
    assert [registry.register("a", BREAKING, id=500, version=7) for _ in range(2)] == [500, 500]
    assert registry.register("a", V1, id=40, version=3) == 40
    assert registry.register("b", V1, id=41) == 41
    assert code(registry, "POST", "/subjects/c/versions", body(V2, id=40)) == 42205
    assert code(registry, "POST", "/subjects/a/versions", body(V2, id=42, version=3)) == 42205
    assert code(registry, "POST", "/subjects/a/versions", body(V2, id=2**40)) == 42205
    registry.call("PUT", "/mode", {"mode": "READWRITE"})
    assert registry.get("/subjects/a/versions") == [3, 7]
    assert registry.register("b", V2) == 501


def test_a_context_has_its_own_subjects_and_ids(registry):
    registry.register("a", V1)
    assert registry.call("POST", "/contexts/.prod/subjects/money/versions", body(MONEY))["id"] == 1
    assert registry.register(":.prod:b", PRICED, references=TO_MONEY) == 2
    assert registry.get("/contexts") == [".", ".prod"] and registry.get("/contexts/.prod/") == {}
    assert registry.get("/subjects") == [":.prod:b", ":.prod:money", "a"]
    assert registry.get("/contexts/.prod/subjects") == registry.get("/subjects?subjectPrefix=:.prod:")
    assert registry.get("/subjects?subjectPrefix=") == ["a"]
    for route, schema in [
        ("/schemas/ids/1", V1),
        ("/schemas/ids/1?subject=unknown", V1),
        ("/schemas/ids/1?subject=money", MONEY),
        ("/schemas/ids/1?subject=:.prod:", MONEY),
        ("/contexts/.prod/schemas/ids/1", MONEY),
        ("/subjects/money/versions/1", MONEY),
    ]:
        assert json.loads(registry.get(route)["schema"]) == schema, route
    assert code(registry, "GET", "/schemas/ids/2") == 40403
    assert (
        registry.get("/subjects/b/versions/1?referenceFormat=qualified")["references"][0]["subject"] == ":.prod:money"
    )
    assert code(registry, "DELETE", "/contexts/.prod") == 42211
    assert registry.request("DELETE", "/contexts/.empty").status == 204
