"""`produce` and `consume` on Kafka, with Confluent's clients on the other side."""

import json
import signal
import subprocess

import pytest

from support.framing import read_records
from support.kafka import config_flags
from support.registry import optional, record

# Confluent's Avro deserializer refuses fewer than six bytes, even where the id is in a header.
ORDERS = [{"id": number, "price": {"cents": 10**10 * number}} for number in range(1, 4)]
V1 = record(("id", "long"))
FILES = {
    "order.avsc": json.dumps(record(("id", "long"), ("price", record(("cents", "long"), name="Money")))),
    "order.json": json.dumps(
        {"title": "Order", "properties": {"id": {"type": "integer"}, "price": {"type": "object"}}}
    ),
    "order.proto": """syntax = "proto3"; package shop; import "shop/money.proto";
        message Order { int64 id = 1; Money price = 2; }""",
    "shop/money.proto": 'syntax = "proto3"; package shop; message Money { int64 cents = 1; }',
}


@pytest.fixture
def brand():
    return "kafka"


@pytest.fixture
def flag(registry):
    return f"--schema-registry={registry.url}"


def lines(values):
    return "".join(f"{json.dumps(value)}\n" for value in values)


def test_without_a_registry_a_topic_is_copied_byte_for_byte(kafka, topic, frazil):
    kafka.send(topic, [b'{"a": 1}', b"text", b"\2\xff", b"", None], key=b"k", headers=[("from", b"python")])
    kafka.send(topic, [b"null"], key=b"\0\xff", headers=[("twice", b"\xff"), ("twice", None)])
    assert frazil.consume()[:2] == [{"a": 1}, {"__text": "text"}]
    assert frazil.consume("--keys")[0] == {"__key": "k", "__value": {"a": 1}}
    shown = frazil.consume("--metadata")
    assert (shown[1]["__properties"], shown[1]["__position"], shown[1]["__topic"]) == ({"from": "python"}, "1", topic)

    kafka.create(f"{topic}-copy")
    frazil.produce(frazil.consume_text("--metadata"), topic=f"{topic}-copy")
    original, copy = (
        [(record.key(), record.value(), record.headers()) for record in read_records(kafka, name)]
        for name in (topic, f"{topic}-copy")
    )
    assert copy == original and kafka.groups().isdisjoint({topic, "SeaTunnel-Consumer-Group"})


def test_keys_go_where_java_sends_them(kafka, topic, frazil):
    for name in (topic, f"{topic}-java"):
        kafka.create(name, 5)
    frazil.produce(lines({"id": number, "__event_time": 1000} for number in range(30)), "--key=id")
    producer = kafka.producer({"partitioner": "murmur2"})
    for number in range(30):
        producer.produce(f"{topic}-java", b"", str(number))
    producer.flush()
    ours, theirs = (read_records(kafka, name) for name in (topic, f"{topic}-java"))
    assert [(record.partition(), record.key()) for record in ours] == [(it.partition(), it.key()) for it in theirs]
    assert {record.timestamp()[1] for record in ours} == {1000}


def test_types_from_the_type_language(kafka, topic, frazil):
    assert "does not exist; to make it" in frazil.produce("1", status=1).stderr
    assert "does not exist" in frazil.call("consume", frazil.url(), status=1).stderr
    pairs = [{"key": 7, "value": "é"}, {"key": None, "value": None}]
    frazil.produce(lines(pairs), "--key-type=long", "--type=string")
    assert [(it.key(), it.value()) for it in read_records(kafka, topic)] == [
        (bytes(7) + b"\7", "é".encode()),
        (None, None),
    ]
    assert frazil.consume("--key-type=long", "--type=string") == pairs
    assert "1 message could not be decoded" in frazil.call("consume", frazil.url(), "--type=long", status=1).stderr


def test_a_row_that_the_topic_would_refuse_is_named_first(kafka, topic, frazil):
    kafka.create(topic, settings={"max.message.bytes": "2000"})
    file = frazil.folder / "rows.jsonl"
    file.write_text(lines(["x" * 1700] * 50 + ["x" * 2000]))
    assert "line 51: the message has" in frazil.call("produce", frazil.url(), file, status=1).stderr
    frazil.call("produce", frazil.url(), file, "--skip-bad-rows")
    assert kafka.ends(topic) == [50]


def test_a_wrong_password_ends_it(kafka, topic, frazil):
    flags = config_flags(kafka.login() | {"sasl.password": "hunter2-wrong"})
    for command in ("produce", "consume"):
        refusal = frazil.call(command, f"kafka://{kafka.address('SASL_SSL')}/{topic}", *flags, input="1", status=1)
        assert "cannot log in" in refusal.stderr and "hunter2" not in refusal.stderr


def test_following_and_a_reader_that_leaves(kafka, topic, frazil):
    kafka.send(topic, [b"1"])
    with subprocess.Popen([frazil.binary, "consume", frazil.url(), "--follow"], stdout=subprocess.PIPE) as following:
        assert following.stdout and following.stdout.readline() == b"1\n"
        kafka.send(topic, [b"2"])
        assert following.stdout.readline() == b"2\n"
        following.send_signal(signal.SIGINT)
        assert following.wait(30) == 0
    kafka.send(topic, [b'"' + b"x" * 1000 + b'"'] * 2000)
    with subprocess.Popen([frazil.binary, "consume", frazil.url()], stdout=subprocess.PIPE) as reading:
        assert reading.stdout and reading.stdout.readline() == b"1\n"
        reading.stdout.close()
        assert reading.wait(30) == 0


@pytest.mark.parametrize("in_header", [False, True], ids=["payload", "header"])
@pytest.mark.parametrize("language", ["avro", "json", "protobuf"])
def test_by_the_subjects_latest_schema(kafka, topic, serializers, frazil, flag, language, in_header):
    serializers.send(kafka, serializers.orders(language), ORDERS[:1])
    flags = [flag, *(["--schema-id-in-header"] if in_header else [])]
    if language == "protobuf":
        assert "--protobuf-message names one" in frazil.produce("{}", *flags, status=1).stderr
        flags.append("--protobuf-message=Order")
    assert "field id" in frazil.produce('{"id": "one"}', *flags, status=1).stderr
    frazil.produce(lines([*ORDERS[1:], None]), *flags)
    assert serializers.receive(kafka, serializers.deserializer(language)) == [*ORDERS, None]
    assert bool(read_records(kafka, topic)[1].headers()) == in_header
    assert [line["__properties"] for line in frazil.consume(flag, "--metadata")] == [{}] * 4


@pytest.mark.parametrize(("language", "file"), [("avro", "avsc"), ("json", "json"), ("protobuf", "proto")])
def test_a_schema_file_is_registered(kafka, registry, topic, serializers, frazil, flag, language, file):
    for name, text in FILES.items():
        registry.file(name, text)
    flags = [flag, "--schema", registry.folder / f"order.{file}"]
    rows = registry.file("rows.jsonl", lines([*ORDERS, {"id": "one"}]))
    frazil.call("produce", frazil.url(), rows, *flags, status=1)
    assert registry.get("/subjects") == [] and not kafka.partitions(topic)
    for order in ORDERS:
        frazil.produce(lines([order]), *flags)
    assert registry.get(f"/subjects/{topic}-value/versions") == [1]
    assert serializers.receive(kafka, serializers.deserializer(language)) == ORDERS == frazil.consume(flag)


def test_what_the_subject_does_not_take_is_not_sent(kafka, registry, topic, frazil, flag):
    kafka.create(topic)
    registry.register(f"{topic}-value", V1)
    other = registry.file("other.avsc", record(("id", "string")))
    assert "incompatible" in frazil.produce('{"id": "a"}', flag, "--schema", other, status=1).stderr
    assert "would misread" in frazil.produce('"a"', flag, "--type=string", status=1).stderr
    assert kafka.ends(topic) == [0]


def test_a_registry_without_the_subject_is_refused(kafka, topic, frazil, flag):
    kafka.create(topic)
    assert f"has no subject {topic}-value" in frazil.produce('{"id": 1}', flag, status=1).stderr
    assert kafka.ends(topic) == [0]


def test_keys_by_their_subject(kafka, registry, topic, serializers, frazil, flag):
    registry.register(f"{topic}-key", record(("region", "string"), name="Key"))
    registry.register(f"{topic}-value", V1)
    pairs = [{"key": {"region": "europe"}, "value": value} for value in ({"id": 2**40}, None)]
    assert "keys have a schema" in frazil.produce('{"id": 1}', flag, "--key=id", status=2).stderr
    frazil.produce(lines(pairs), flag)
    frazil.produce(lines(pairs), flag, "--schema-id-in-header")
    avro = serializers.deserializer("avro")
    assert serializers.receive(kafka, avro, avro) == [(pair["key"], pair["value"]) for pair in pairs] * 2
    assert frazil.consume(flag) == pairs * 2


def test_a_line_is_sent_again_by_its_own_version(kafka, topic, serializers, frazil, flag):
    serializers.send(kafka, serializers.avro(V1), [{"id": 1}])
    serializers.send(kafka, serializers.avro(record(("id", "long"), optional("note"))), [{"id": 2, "note": "x"}])
    frazil.produce(frazil.consume_text(flag, "--metadata"), flag)
    values = [record.value() for record in read_records(kafka, topic)]
    assert values[2:] == values[:2]
    assert "--schema-registry" in frazil.call("consume", frazil.url(), status=2).stderr
