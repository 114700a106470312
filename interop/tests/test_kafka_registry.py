"""Kafka topics that Confluent's serializers write through `frazil serve`, read into tables."""

import base64
import json
import ssl
import threading
from datetime import UTC, datetime

import pytest
from confluent_kafka.schema_registry import record_subject_name_strategy

from support.broker import eventually
from support.framing import Serializers, frame
from support.kafka import config_flags
from support.proxies import Answer, HttpProxy, Request
from support.registry import optional, record
from support.security import serving

ORDERS = [{"id": number, "price": {"cents": 100 * number}} for number in range(1, 4)]
V1 = record(("id", "long"), ("name", "string"))
SECRET = "Zq81-hunter2-s3cr3t"


@pytest.fixture
def brand():
    return "kafka"


@pytest.fixture
def flag(registry):
    return f"--schema-registry={registry.url}"


@pytest.fixture
def proxy(registry):
    proxy = HttpProxy(registry.port)
    yield proxy
    proxy.close()


def columns(lake, table="t"):
    return [field.name for field in lake.table(table).schema().fields]


def by_id(rows):
    return sorted(rows, key=lambda row: row["id"])


def named(*numbers):
    return [{"id": number, "name": f"n{number}"} for number in numbers]


@pytest.mark.parametrize("in_header", [False, True], ids=["payload", "header"])
@pytest.mark.parametrize("language", ["avro", "json", "protobuf"])
def test_each_language_with_a_reference(kafka, serializers, frazil, lake, flag, language, in_header):
    serializers.in_header = in_header
    serializers.send(kafka, serializers.orders(language), [*ORDERS, None])

    refusal = frazil.call(*frazil.sync_arguments(), status=2).stderr
    assert "schemaRegistryUrl" in refusal and "--schema-registry" in refusal
    assert not frazil.show()

    counts = frazil.sync(flag, "--metadata-columns=schema_version")
    assert (counts["written"], counts["dead_lettered"], counts["skipped"]) == (3, 0, 1)
    assert by_id(lake.rows()) == [order | {"__schema_version": 1} for order in ORDERS]
    assert frazil.consume(flag) == [*ORDERS, None]

    serializers.send(kafka, serializers.orders(language), ORDERS[:1])
    assert "schemaRegistryUrl" in frazil.call(*frazil.sync_arguments(), status=2).stderr
    assert columns(lake) == ["id", "price", "__schema_version"]


@pytest.mark.parametrize("in_header", [False, True], ids=["payload", "header"])
def test_keys_with_a_schema_make_a_table_of_pairs(kafka, registry, serializers, frazil, lake, flag, in_header):
    serializers.in_header = in_header
    keys = [None, {"words": "a"}, {"words": "gone"}]
    serializers.send(kafka, serializers.avro(V1), [*named(1, 2), None], (serializers.protobuf("Refund.Note"), keys))
    pairs = [{"key": key, "value": value} for key, value in zip(keys, [*named(1, 2), None], strict=True)]
    assert frazil.sync(flag)["written"] == 3
    assert lake.rows() == pairs == frazil.consume(flag)

    sync_flat = ["sync", frazil.url(), "--to", frazil.lake, "--table=flat", flag]
    frazil.call(*sync_flat, "--ignore-key-schema")
    serializers.send(kafka, serializers.avro(V1), [None], (serializers.protobuf("Refund.Note"), keys[1:]))
    kafka.send(frazil.topic, [frame(registry.register(f"{frazil.topic}-value", V1)) + b"\6\4n3"], key=b"plain")
    assert frazil.sync(flag)["written"] == 1, "a tombstone is a row even if it is all that a run sees"
    assert [(letter["error_kind"], letter["error_field"]) for letter in lake.dead_letters()] == [("unframed", "key")]
    assert "--ignore-key-schema" in lake.dead_letters()[0]["error_message"]
    assert "key and value" in frazil.call(*frazil.sync_arguments(flag, "--ignore-key-schema"), status=2).stderr
    frazil.call(*sync_flat)
    assert by_id(lake.rows("flat")) == named(1, 2, 3), "the table remembers that it has no keys"


def test_the_subject_shapes_the_table_of_an_empty_topic(kafka, registry, topic, frazil, lake):
    kafka.create(topic)
    registry.register(f"{topic}-value", V1)
    registry.register(f"{topic}-value", record(("id", "long"), ("name", "string"), optional("note")))
    job = frazil.job(sink=f'schemaRegistryUrl = "{registry.url}", iceberg.table.partition-keys = note')
    assert "note" in frazil.call("check", job).stdout
    frazil.call("run", job)
    assert columns(lake) == ["id", "name", "note"] and lake.rows() == []


def test_an_older_version_undoes_nothing(kafka, registry, topic, serializers, frazil, lake, flag):
    renamed = record(("id", "long"), {"name": "title", "type": "string", "aliases": ["name"]}, optional("note"))
    # The ids are in the other order than the versions.
    registry.register("elsewhere", renamed)
    old, new = serializers.avro(V1), serializers.avro(renamed)
    serializers.encode(old, named(0)[0])
    serializers.send(kafka, new, [{"id": 1, "title": "n1", "note": "x"}])
    frazil.sync(flag)
    serializers.send(kafka, old, named(2))
    registry.call("DELETE", f"/subjects/{topic}-value/versions/1")
    frazil.sync(flag, "--exclude-columns=note")
    assert by_id(lake.rows()) == [{"id": 1, "title": "n1", "note": "x"}, {"id": 2, "title": "n2", "note": None}]
    assert "no schema of" in frazil.call(*frazil.sync_arguments(flag, "--columns=nome"), status=2).stderr


def test_keys_and_values_each_follow_their_own_subject(kafka, registry, topic, frazil, lake, flag):
    renamed = record(optional("b") | {"aliases": ["a"]})
    old_key, new_key = (frame(registry.register(f"{topic}-key", key)) for key in (record(optional("a")), renamed))
    values = record(("x", "long")), record(("x", "long"), optional("y"))
    old, new = (frame(registry.register(f"{topic}-value", value)) for value in values)
    for key, value in [(old_key + b"\2\2p", old + b"\2"), (new_key + b"\2\2q", old + b"\2")]:
        kafka.send(topic, [value], key=key)
    frazil.sync(flag)
    kafka.send(topic, [new + b"\2\0"], key=old_key + b"\2\2r")
    frazil.sync(flag)
    assert sorted(list(row["key"].items()) for row in lake.rows()) == [[("b", letter)] for letter in "pqr"]


@pytest.mark.parametrize("runs", ["o f o", "f o f", "fo f"])
@pytest.mark.parametrize("language", ["AVRO", "PROTOBUF"])
def test_another_subject_renames_nothing(kafka, registry, topic, frazil, lake, flag, language, runs):
    foreign, own, data = {
        "AVRO": (record(optional("name")), record(optional("title") | {"aliases": ["name"]}), b"\2\2x"),
        "PROTOBUF": (*(f'syntax = "proto3"; message Z {{ string {n} = 1; }}' for n in ("name", "title")), b"\0\n\1x"),
    }[language]
    ids = {"f": registry.register("other", foreign, language), "o": registry.register(f"{topic}-value", own, language)}
    for run in runs.split():
        kafka.send(topic, [frame(ids[which]) + data for which in run])
        frazil.sync(flag)
    assert lake.rows() == [{"title": "x"}] * 3


def test_a_subject_that_is_made_again_is_newer(kafka, registry, topic, frazil, lake, flag):
    def write(field, data):
        kafka.send(topic, [frame(registry.register(f"{topic}-value", record(field))) + b"\2\2" + data])
        frazil.sync(flag)

    write(optional("a"), b"1")
    write(optional("b") | {"aliases": ["a"]}, b"2")
    for query in ("", "?permanent=true"):
        registry.call("DELETE", f"/subjects/{topic}-value{query}")
    write(optional("c") | {"aliases": ["b"]}, b"3")
    write(optional("a") | {"doc": "another field"}, b"4")
    assert {(row["c"], row["a"]) for row in lake.rows()} == {("1", None), ("2", None), ("3", None), (None, "4")}


def test_what_only_looks_like_a_frame_changes_no_column(kafka, registry, topic, serializers, frazil, lake, flag):
    stray = frame(registry.register("other", record(optional("zzz")))) + b"\x80\x80\x80"
    kafka.send(topic, [stray])
    serializers.send(kafka, serializers.avro(V1), named(1))
    kafka.send(topic, [stray])
    assert frazil.sync(flag)["dead_lettered"] == 2
    assert [(field.name, field.required) for field in lake.table().schema().fields] == [("id", True), ("name", True)]


def test_a_broken_record_does_not_choose_the_protobuf_type(kafka, registry, topic, frazil, lake, flag):
    file = 'syntax = "proto3"; message A { string name = 1; } message B { int64 size = 1; }'
    start = frame(registry.register(f"{topic}-value", file, "PROTOBUF"))
    kafka.send(topic, [start + b"\2\2\xff"])
    assert frazil.sync(flag)["dead_lettered"] == 1
    frazil.sync(flag, "--protobuf-message=A")
    kafka.send(topic, [start + b"\2\2\xff", start + b"\0\n\1a"])
    frazil.sync(flag)
    assert lake.rows() == [{"name": "a"}]


def test_a_header_has_nothing_but_the_id(kafka, registry, topic, frazil, lake, flag):
    start = frame(registry.register(f"{topic}-value", V1))
    for header in (start + b"junk", start):
        kafka.send(topic, [b"\2\4n1"], headers=[("__value_schema_id", header)])
    frazil.sync(flag)
    assert lake.rows() == named(1) and "other bytes behind it" in lake.dead_letters()[0]["error_message"]


def test_an_unknown_id_is_asked_for_about_once(kafka, registry, topic, frazil, proxy):
    registry.register(f"{topic}-value", V1)
    kafka.send(topic, [frame(1000 + number) for number in range(300)])
    connections = set()

    def handle(request):
        connections.add(threading.current_thread())
        return request.forward()

    proxy.handle = handle
    assert frazil.sync(f"--schema-registry={proxy.url}")["dead_lettered"] == 300
    assert 300 <= len(proxy.seen) < 400 and len(connections) < 100


def test_keys_under_another_subject_get_a_warning(kafka, registry, topic, frazil, lake, flag):
    key, value = frame(registry.register("other", '"long"')), frame(registry.register(f"{topic}-value", V1))
    kafka.send(topic, [value + b"\2\4n1"], key=key + b"\2")
    assert f"register it under {topic}-key" in frazil.call(*frazil.sync_arguments(flag)).stderr
    kafka.send(topic, [value + b"\4\4n2"], key=key + b"\4")
    assert "the keys of" not in frazil.call(*frazil.sync_arguments(flag, "--ignore-key-schema")).stderr
    assert by_id(lake.rows()) == named(1, 2)


def test_a_new_table_begins_with_its_oldest_messages(kafka, registry, topic, serializers, frazil, lake, flag):
    registry.call("PUT", f"/config/{topic}-value", {"compatibility": "NONE"})
    serializers.send(kafka, serializers.avro(V1), named(1))
    serializers.send(kafka, serializers.avro(record(("id", "long"), ("size", "int"))), [{"id": 2, "size": 3}])
    assert frazil.sync(flag)["dead_lettered"] == 1
    assert "schema version 2 (id 2) does not fit" in lake.dead_letters()[0]["error_message"]
    assert frazil.sync(flag, "--replay", "--make-new-fields-optional")["written"] == 1
    assert by_id(lake.rows()) == [{"id": 1, "name": "n1", "size": None}, {"id": 2, "name": None, "size": 3}]


def test_strays_are_dead_letters_and_change_no_column(kafka, registry, topic, serializers, frazil, lake, flag):
    strays = [b'{"id": 9}', b"", b"\0\0", frame(2) + b"\4\4n2\2\2x", frame(2**31 - 1), frame(1) + b"\xff"]
    kafka.send(topic, strays)
    kafka.send(topic, [b"\6\4n3"], headers=[("__value_schema_id", b"\1" + bytes(16))])
    kafka.send(topic, [b"\6\4n3"], headers=[("__value_schema_id", b"junk")])
    serializers.send(kafka, serializers.avro(V1), named(1))
    assert frazil.sync(flag)["dead_lettered"] == 8
    assert columns(lake) == ["id", "name"] and lake.rows() == named(1)
    letters = sorted(lake.dead_letters(), key=lambda letter: letter["position"])
    assert [letter["value"] for letter in letters[:6]] == strays
    kinds = ["unframed"] * 3 + ["schema"] * 2 + ["truncated", "schema", "unframed"]
    assert [letter["error_kind"] for letter in letters] == kinds
    assert "has no schema with id 2" in letters[3]["error_message"]
    assert (letters[5]["schema_id"], letters[5]["schema_version"]) == (frame(1), 1)

    assert registry.register(f"{topic}-value", record(("id", "long"), ("name", "string"), optional("note"))) == 2
    assert frazil.sync(flag, "--replay")["written"] == 1
    assert by_id(lake.rows()) == [{"id": 1, "name": "n1", "note": None}, {"id": 2, "name": "n2", "note": "x"}]
    assert len(lake.dead_letters()) == 7


def test_a_topic_gets_its_first_schema_while_it_is_followed(kafka, topic, serializers, frazil, lake, flag):
    kafka.create(topic)
    running = frazil.follow(flag)
    kafka.send(topic, [frame(1) + b"\2\4n1"])
    eventually(lake.dead_letters)
    serializers.send(kafka, serializers.avro(V1), named(2))
    frazil.wait_for_rows(1)
    running.stop()
    assert lake.rows() == named(2), "an id that was unknown is asked for again"


def test_a_topic_without_frames_is_read_as_ever(kafka, topic, frazil, lake, flag):
    kafka.send(topic, [b'{"id": 1}', frame(1) + b"stray", b'{"id": 2}'])
    assert frazil.sync(flag)["dead_lettered"] == 1 and lake.ids() == [1, 2]
    kafka.send(topic, [frame(1) + b"stray"])
    assert frazil.sync()["dead_lettered"] == 1, "one stray does not call for a registry"


def test_subjects_that_are_named_after_records(kafka, serializers, frazil, lake, flag):
    strategy = {"subject.name.strategy": record_subject_name_strategy}
    serializers.send(kafka, serializers.avro(V1, **strategy), named(1))
    serializers.send(kafka, serializers.avro(record(("id", "long"), name="Ping"), **strategy), [{"id": 2}])
    frazil.sync(flag)
    assert by_id(lake.rows()) == [*named(1), {"id": 2, "name": None}]


def test_a_jobs_own_type_comes_first(kafka, registry, serializers, frazil, lake, flag):
    serializers.send(kafka, serializers.avro(V1), named(1))
    frazil.sync("--type=bytes", flag)
    assert lake.rows() == [{"value": frame(1) + b"\2\4n1"}]
    listed = "format = avro, schema { fields { name = string } }"
    frazil.run(f'schemaRegistryUrl = "{registry.url}", {listed}', table="listed")
    assert lake.rows("listed") == [{"name": "n1"}]


def test_a_topic_has_one_protobuf_message_type(kafka, registry, topic, serializers, frazil, lake, flag):
    serializers.send(kafka, serializers.protobuf("Order"), ORDERS[:1])
    frazil.sync(flag)
    serializers.send(kafka, serializers.protobuf("Refund"), [{"reason": "late"}])
    kafka.delete_before(topic, 1)
    kafka.send(topic, [frame(2) + b"\2\x10", frame(2) + b"\3"])
    serializers.send(kafka, serializers.protobuf("Order"), ORDERS[1:])
    assert frazil.sync(flag)["dead_lettered"] == 3
    assert by_id(lake.rows()) == ORDERS
    other, nowhere, malformed = (letter["error_message"] for letter in lake.dead_letters())
    assert "is a Protobuf shop.Refund, and the topic's message type is shop.Order" in other
    assert "no message at the indexes [8]" in nowhere and "malformed" in malformed

    options = f'schemaRegistryUrl = "{registry.url}", protobuf_message_name = Refund'
    frazil.run(f"{options}, consumer.group = refunds", table="refunds")
    assert lake.rows("refunds") == [{"reason": "late"}]
    assert "the table holds shop.Order" in frazil.call("run", frazil.job(options), status=2).stderr


def test_one_proto_file_serves_many_topics(kafka, registry, topic, serializers, frazil, lake, flag):
    visits = Serializers(registry.url, f"{topic}.visits")
    kafka.create(visits.topic)
    visits.encode(visits.protobuf("Visit"), {})
    sync_visits = ["sync", frazil.url(visits.topic), "--to", frazil.lake, flag]
    assert "has several messages" in frazil.call(*sync_visits, "--table=visits").stderr
    frazil.call(*sync_visits, "--table=named", "--protobuf-message=Visit")
    assert (columns(lake, "visits"), columns(lake, "named")) == ([], ["at"])
    assert (
        "the nearest is shop.Visit"
        in frazil.call(*sync_visits, "--table=typo", "--protobuf-message=Visti", status=2).stderr
    )

    serializers.send(kafka, serializers.protobuf("Order"), ORDERS)
    visits.send(kafka, visits.protobuf("Visit"), [{"at": {"seconds": 86400}}])
    frazil.sync(flag)
    frazil.call(*sync_visits, "--table=visits")
    assert by_id(lake.rows()) == ORDERS and lake.rows("visits") == [{"at": datetime(1970, 1, 2, tzinfo=UTC)}]


def test_a_variant_is_marked_in_the_registered_schema(kafka, registry, topic, serializers, frazil, java_reader, lake):
    marked = {"type": "map", "values": "string", "logicalType": "variant", "variant-metadata-fields": '["region"]'}
    described = {"type": "object", "description": "logicalType: variant", "additionalProperties": {"type": "string"}}
    for language, schema in [
        ("avro", record(("attributes", marked))),
        ("json", {"title": "Order", "type": "object", "properties": {"attributes": described}}),
    ]:
        own = Serializers(registry.url, f"{topic}-{language}")
        own.send(kafka, getattr(own, language)(schema), [{"attributes": {"region": "eu"}}])
        sink = f'schemaRegistryUrl = "{registry.url}", variantTypeEnabled = true'
        frazil.run(f"consumer.group = {own.topic}", table=language, sink=sink, topics=f"topic = {own.topic}")
        assert "variant" in frazil.call("table", "show", frazil.lake, language).stdout
        assert json.loads(frazil.call("table", "head", frazil.lake, language, "--json").stdout) == {
            "attributes": {"region": "eu"}
        }


@pytest.mark.parametrize(
    "fault", [None, Answer(503), Answer(429), Answer(200, b"<html>")], ids=["hang-up", "503", "429", "page"]
)
def test_an_outage_pauses_the_job(kafka, serializers, frazil, lake, proxy, fault):
    serializers.send(kafka, serializers.avro(V1), named(1))
    running = frazil.follow(f"--schema-registry={proxy.url}")
    frazil.wait_for_rows(1)
    proxy.handle, asked = lambda _: fault, len(proxy.seen)
    serializers.send(kafka, serializers.avro(V1), named(2))
    frazil.wait_for_rows(2)
    assert len(proxy.seen) == asked, "a known schema needs no registry"

    serializers.send(kafka, serializers.avro(record(("id", "long"))), [{"id": 3}])
    serializers.send(kafka, serializers.avro(V1), named(4))
    running.wait_for_log("trying again in 200ms")
    assert "schema registry" in running.log.read_text() and lake.ids() == [1, 2]
    proxy.handle = Request.forward
    frazil.wait_for_rows(4)
    assert running.stop()["dead_lettered"] == 0 and lake.ids() == [1, 2, 3, 4]


def test_a_passing_404_does_not_hide_a_version(kafka, serializers, frazil, lake, proxy):
    def handle(request):
        is_doubtful = request.method == "POST" or request.path.startswith("/schemas/ids/1/versions")
        is_first = proxy.seen.count((request.method, request.path)) == 1
        return Answer(404, b"404 page not found") if is_doubtful and is_first else request.forward()

    serializers.send(kafka, serializers.avro(V1), named(1))
    proxy.handle = handle
    frazil.sync(f"--schema-registry={proxy.url}", "--metadata-columns=schema_version")
    assert lake.rows()[0]["__schema_version"] == 1


def test_a_registry_without_guids_has_none(kafka, registry, topic, frazil, lake, proxy):
    registry.register(f"{topic}-value", V1)
    kafka.send(topic, [b"\2\4n1"], headers=[("__value_schema_id", b"\1" + bytes(16))])
    proxy.handle = lambda request: Answer(404) if "/guids/" in request.path else request.forward()
    frazil.sync(f"--schema-registry={proxy.url}")
    assert "has no schema with GUID" in lake.dead_letters()[0]["error_message"]


@pytest.mark.parametrize("in_header", [False, True], ids=["payload", "header"])
def test_a_404_that_is_not_the_registrys_makes_no_dead_letter(kafka, serializers, frazil, lake, proxy, in_header):
    serializers.in_header = in_header
    serializers.send(kafka, serializers.avro(V1), named(1))
    flag = f"--schema-registry={proxy.url}"
    frazil.sync(flag)
    serializers.send(kafka, serializers.avro(V1), named(2))
    proxy.handle = lambda _: Answer(404, b"no such host")
    assert "check its URL" in frazil.call(*frazil.sync_arguments(flag), status=1).stderr
    assert lake.dead_letters() == []


def test_the_next_url_answers_for_one_that_is_down(kafka, registry, serializers, frazil, proxy):
    serializers.send(kafka, serializers.avro(V1), named(1))
    proxy.handle = lambda _: Answer(502)
    assert frazil.sync(f"--schema-registry={proxy.url},{registry.url}")["written"] == 1
    assert len(proxy.seen) == 1


def admit(proxy, header, expected):
    """Its refusal quotes the request."""

    def handle(request):
        if request.headers.get(header) == expected:
            del request.headers["Authorization"]
            return request.forward()
        return Answer.of({"error_code": 401, "message": str(request.headers)}, 401)

    proxy.handle = handle


@pytest.mark.parametrize(
    ("option", "header", "expected"),
    [
        ('schemaRegistryConfigbasic.auth.user.info = "ana:@"', "Authorization", "Basic"),
        ('schemaRegistryConfig { basic.auth { credentials.source = USER_INFO, user.info = "ana:@" } }', "", "Basic"),
        ('schemaRegistryConfigBearerAuthToken = "@"', "Authorization", f"Bearer {SECRET}"),
        ('schemaRegistryHttpHeaderAuthorization = "Token @"', "Authorization", f"Token {SECRET}"),
        ('schemaRegistryHttpHeaderX-Api-Key = "@"', "x-api-key", SECRET),
    ],
)
def test_credentials(kafka, serializers, frazil, lake, proxy, option, header, expected):
    serializers.send(kafka, serializers.avro(V1), named(1))
    basic = "Basic " + base64.b64encode(f"ana:{SECRET}".encode()).decode()
    admit(proxy, header or "Authorization", basic if expected == "Basic" else expected)
    source = f'schemaRegistryUrl = "{proxy.url}"\n{option}'
    refusal = frazil.call("run", frazil.job(source.replace("@", f"{SECRET}!")), status=1).stderr
    assert f"the schema registry at {proxy.url} re" in refusal and "hunter2" not in refusal
    assert frazil.run(source.replace("@", SECRET))["written"] == 1 and lake.dead_letters() == []


def test_the_authorization_file_is_read_again(kafka, serializers, frazil, lake, proxy):
    serializers.send(kafka, serializers.avro(V1), named(1))
    file = frazil.folder / "authorization"
    file.write_text("Bearer first\n")
    admit(proxy, "Authorization", "Bearer first")
    running = frazil.start_job(
        sink=f'schemaRegistryUrl = "{proxy.url}", schemaRegistryHttpHeaderAuthorizationFile = authorization'
    )
    frazil.wait_for_rows(1)
    admit(proxy, "Authorization", "Bearer second")
    file.write_text("")
    serializers.send(kafka, serializers.avro(record(("id", "long"))), [{"id": 2}])
    running.wait_for_log("is empty; trying again")
    file.write_text("Bearer second\r\n")
    frazil.wait_for_rows(2)
    assert running.stop()["dead_lettered"] == 0


def test_with_sasl_and_tls_on(kafka, registry, topic, frazil, lake):
    tls = serving(kafka.authority.server)
    tls.verify_mode = ssl.CERT_REQUIRED
    tls.load_verify_locations(kafka.authority.certificate)
    proxy = HttpProxy(registry.port, tls)
    admit(proxy, "Authorization", "Basic " + base64.b64encode(f"ana:{SECRET}".encode()).decode())
    settings = {name: value for name, value in kafka.login("SSL").items() if name.startswith("ssl.")}
    settings["basic.auth.user.info"] = f"ana:{SECRET}"
    serializers = Serializers(proxy.url, topic, settings)
    serializers.send(kafka, serializers.orders("avro"), ORDERS[:2], protocol="SASL_SSL")

    url = f"kafka://{kafka.address('SASL_SSL')}/{topic}"
    flags = [*config_flags(kafka.login()), f"--schema-registry={proxy.url}"]
    assert "not from a trusted authority" in frazil.call("consume", url, *flags, status=1).stderr
    flags += [f"--schema-registry-config={name}={value}" for name, value in settings.items()]
    frazil.call("produce", url, *flags, input=json.dumps(ORDERS[2]))
    frazil.call("sync", url, "--to", frazil.lake, "--table=t", *flags)
    assert by_id(lake.rows()) == ORDERS == serializers.receive(kafka, serializers.deserializer("avro"))
    assert [json.loads(line) for line in frazil.call("consume", url, *flags).stdout.splitlines()] == ORDERS
    proxy.close()


@pytest.mark.parametrize("context", ["", ":.prod:"])
def test_a_reference_is_looked_for_in_the_context_of_what_refers(kafka, registry, topic, frazil, lake, flag, context):
    def to(name, subject):
        return [{"name": name, "subject": subject, "version": 1}]

    # Each subject has a namesake whose bytes mean something else.
    registry.register("money", record(("euros", "long"), name="Money"))
    registry.register("note", record(("other", "long"), name="Note"))
    registry.register(":.prod:note", record(("words", "long"), name="Note"))
    registry.register(":.shared:money", record(("cents", "long"), name="Money"))
    registry.register(":.shared:price", record(("net", "Money"), name="Price"), references=to("Money", "money"))
    order, references = record(("price", "Price"), ("note", "Note")), to("Price", ":.shared:price") + to("Note", "note")
    kafka.send(topic, [frame(registry.register(f"{context}{topic}-value", order, references=references)) + b"\2\4"])
    frazil.sync(flag)
    assert lake.rows() == [{"price": {"net": {"cents": 1}}, "note": {"words" if context else "other": 2}}]


@pytest.mark.parametrize(
    ("next_subject", "outcome"),
    [
        (lambda _: "ring", None),
        (lambda _: "gone", 'refers to version 1 of "gone"'),
        (lambda path: f"chain{hash(path)}", "beyond the limit of 1000 schemas"),
    ],
    ids=["ring", "missing", "endless"],
)
def test_references_that_lead_nowhere(kafka, topic, frazil, lake, proxy, next_subject, outcome):
    def handle(request):
        if request.path.startswith(("/subjects/gone", f"/subjects/{topic}", "/schemas/ids/1/")):
            return Answer.of({"error_code": 40401, "message": "not found"}, 404)
        references = [{"name": "other", "subject": next_subject(request.path), "version": 1}]
        return Answer.of({"schema": '"long"', "references": references})

    proxy.handle = handle
    kafka.send(topic, [frame(1) + b"\2"])
    frazil.sync(f"--schema-registry={proxy.url}")
    if outcome:
        assert outcome in lake.dead_letters()[0]["error_message"]
    else:
        assert lake.rows() == [{"value": 1}]
