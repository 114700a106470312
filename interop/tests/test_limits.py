"""Past each limit comes a refusal that names it, from a process whose memory and CPU time the kernel caps."""

import json
import os
import re
import select
import shlex
import socket
import subprocess
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing, suppress
from urllib.parse import urlsplit

import pytest

from support import bombs, hostile, wire
from support.bombs import MIB
from support.events import event
from support.framing import frame
from support.hostile import nest
from support.metrics import Endpoint
from support.proxies import Answer, HttpProxy
from support.registry import record
from support.wire import RawProducer, varint, zigzag

IS_UNOPTIMIZED = os.environ.get("FRAZIL", "").endswith("/debug/frazil")
MEMORY_CAP, CPU_SECONDS_CAP = 1024 * MIB, 180 if IS_UNOPTIMIZED else 60
# Only a hang takes so long.
HANG_SECONDS = 180

TOO_DEEP = "deeper than the limit of 128 levels"
TOO_WIDE = "limit of 10000 columns"
ROW_TOO_LARGE = "the decoded row is larger than the limit of 16777216 bytes"
FOUR_MIB = "larger than the limit of 4 MiB"

on_kafka = pytest.mark.parametrize("brand", ["kafka"])


@pytest.fixture(autouse=True)
def capped(monkeypatch, tmp_path):
    """Puts a script in the binary's place. Threads' stacks count as memory, so it sees two cores on any machine."""
    cores = ",".join(map(str, sorted(os.sched_getaffinity(0))[:2]))
    script = tmp_path / "capped-frazil"
    script.write_text(f"""#!/bin/sh
        exec prlimit --data={MEMORY_CAP} --cpu={CPU_SECONDS_CAP} --core=0 \\
            taskset -c {cores} {shlex.quote(os.path.abspath(os.environ["FRAZIL"]))} "$@"
    """)
    script.chmod(0o755)
    monkeypatch.setenv("FRAZIL", str(script))


def call(*arguments, status, **options):
    """Gives all that it printed."""
    command = [os.environ["FRAZIL"], *map(str, arguments)]
    done = subprocess.run(command, capture_output=True, text=True, timeout=HANG_SECONDS, **options)
    assert done.returncode in (status if isinstance(status, tuple) else [status]), done.stderr[:2000]
    return done.stdout + done.stderr


def assert_letters(lake, *expected):
    """Each is a kind and words of its message, in the order of the topic."""
    fields = ("position", "error_kind", "error_message")
    letters = lake.table("t_dlt").scan(selected_fields=fields).to_arrow().to_pylist()
    letters.sort(key=lambda letter: list(map(int, letter["position"].split(":"))))
    assert len(letters) == len(expected), letters
    for letter, (kind, words) in zip(letters, expected, strict=True):
        assert letter["error_kind"] == kind and words in letter["error_message"], letter


def between(good, bad):
    return [good, *(value for one in bad for value in (one, good))]


def test_the_caps_are_in_force(registry):
    with open(f"/proc/{registry.process.pid}/limits") as file:
        limits = file.read()
    assert re.search(rf"Max data size +{MEMORY_CAP} ", limits) and re.search(rf"cpu time +{CPU_SECONDS_CAP} ", limits)


# Schemas

NOTATIONS = {"avsc": "avro", "proto": "protobuf", "json": "jsonschema", "xsd": "xml"}
REGISTRY_TYPES = {"avsc": "AVRO", "proto": "PROTOBUF", "json": "JSON"}
# Why a schema makes no table.
REFUSALS = {"nested": TOO_DEEP, "chained": TOO_DEEP, "doubling": TOO_WIDE, "wide": TOO_WIDE}


@pytest.mark.parametrize("kind", REFUSALS)
@pytest.mark.parametrize("extension", NOTATIONS)
def test_a_schema_file_past_a_limit_makes_no_table(publish, frazil, extension, kind):
    publish([b""])
    (path := frazil.folder / f"Top.{extension}").write_text(hostile.schema(extension, kind))
    job = frazil.job(f'value.type = "{NOTATIONS[extension]}:Top"')
    for arguments in (frazil.sync_arguments("--schema", path), ["run", job]):
        # A file that cannot be read is a mistake in the job, and one that makes no table is a failure.
        assert REFUSALS[kind] in call(*arguments, status=(1, 2))
    assert not list(frazil.lake.rglob("*.metadata.json"))


@pytest.mark.parametrize("extension", REGISTRY_TYPES)
def test_a_nested_schema_is_refused_by_the_check_and_by_both_apis(registry, extension):
    text = hostile.schema(extension, "nested")
    path = registry.file(f"top.{extension}", text)
    assert TOO_DEEP in call("schema", "check", path, path, status=2)
    assert TOO_DEEP in registry.command("schema", "push", "a", path, status=2).stderr
    body = {"schema": text, "schemaType": REGISTRY_TYPES[extension]}
    code, message = registry.refusal("POST", "/subjects/a/versions", body)
    assert code == 42201 and TOO_DEEP in message
    assert registry.get("/subjects") == []


@pytest.mark.parametrize("kind", hostile.SHAPES)
@pytest.mark.parametrize("extension", REGISTRY_TYPES)
def test_the_registry_compares_and_shows_a_schema_without_unfolding_it(registry, extension, kind):
    """These are past a table's limits, and not the registry's."""
    types = hostile.layers(100, 1) if kind == "chained" else hostile.SHAPES[kind]
    old, new = hostile.BY_EXTENSION[extension](types), hostile.BY_EXTENSION[extension](types, "string")
    paths = [registry.file(f"{name}.{extension}", text) for name, text in [("old", old), ("new", new)]]
    assert "f0" in call("schema", "check", *paths, status=1)
    registry.upload("a", old, paths[0].name)
    assert registry.upload("a", new, paths[1].name, status=409)["problems"]
    registry.schema("policy", "a", "--mode", "none")
    registry.upload("a", new, paths[1].name)
    assert "f0" in registry.command("schema", "diff", "a").stdout
    assert "f0" in registry.command("schema", "show", "a").stdout


@pytest.mark.parametrize("kind", ["chained", "doubling", "wide"])
def test_a_topics_own_schema_past_a_limit_makes_dead_letters(java, topic, frazil, lake, kind):
    fine = record(("id", "int"), name="Top")
    java.send(topic, "AVRO", fine, [b"\2"])
    frazil.sync()
    # The broker has to read them too.
    shapes = hostile.SHAPES | {"chained": hostile.layers(200, 1), "doubling": hostile.layers(14, 2)}
    java.send(topic, "AVRO", json.loads(hostile.avro(shapes[kind])), [b"\2"])
    java.send(topic, "AVRO", fine, [b"\4"])
    frazil.sync()
    assert lake.ids() == [1, 2]
    assert_letters(lake, ("incompatible_schema", REFUSALS[kind]))


@pytest.mark.parametrize(("opening", "closing"), [("[", "]"), ("map(", ")"), ("(int,", ")"), ("union(null,", ")")])
def test_a_nested_type(frazil, opening, closing):
    deep = nest(opening, "int", closing, 10_000)
    assert TOO_DEEP in call(*frazil.sync_arguments("--type", deep), status=2)
    assert TOO_DEEP in call("run", frazil.job(f'key.type = "{deep}"'), status=2)


def test_the_size_of_a_schema(registry):
    def of_size(size):
        text = json.dumps(record(doc=""))
        return json.dumps(record(doc="x" * (size - len(text))))

    largest, larger = of_size(512 << 10), of_size((512 << 10) + 1)
    registry.register("a", largest)
    code, message = registry.refusal("POST", "/subjects/a/versions", {"schema": larger})
    assert code == 42209 and "maximum schema size is 512 KiB" in message
    (endless := registry.folder / "endless.avsc").symlink_to("/dev/zero")
    for path in (registry.file("larger.avsc", larger), endless):
        assert f"{path}: it is larger than the limit of 512 KiB" in call("schema", "check", path, status=2)
        assert "limit of 512 KiB" in registry.command("schema", "push", "a", path, status=2).stderr

    registry.schema("policy", "a", "--max-size-kib", 1)
    registry.upload("a", of_size(1024))
    assert "maximum schema size is 1 KiB" in registry.upload("a", of_size(1025), status=422)["message"]
    for size in (0, 513):
        assert "1 to 512" in registry.refusal("PATCH", "/api/v1/subjects/a/policy", {"max_size_kib": size})[1]


def test_the_number_of_versions(registry):
    for count in (0, 1001):
        assert "1 to 1000" in registry.refusal("PATCH", "/api/v1/subjects/a/policy", {"max_versions": count})[1]
    for version in range(1001):
        registry.register("a", record(doc=str(version)))
    assert registry.get("/subjects/a/versions") == list(range(2, 1002))


# Job files


@pytest.mark.parametrize(
    ("text", "words"),
    [
        pytest.param("env " + nest("{a", "{}", "}", 1_000_000), TOO_DEEP, id="blocks"),
        pytest.param("env = " + nest("[", "", "]", 1_000_000), TOO_DEEP, id="lists"),
        pytest.param(nest('{"a":', "1", "}", 500_000), TOO_DEEP, id="json"),
        pytest.param("#" * (4 * MIB + 1), FOUR_MIB, id="large"),
        pytest.param("env.job.name = " + "${long}" * 500_000, FOUR_MIB, id="variables"),
    ],
)
def test_a_job_file_past_a_limit(tmp_path, text, words):
    (job := tmp_path / "job.conf").write_text(text)
    assert words in call("run", job, "-i", "long=" + "x" * 100_000, status=2)


def test_the_largest_job_file_runs_and_an_endless_one_is_refused(send, frazil, lake):
    send([event(1)])
    job = frazil.job()
    job.write_text(job.read_text().ljust(4 * MIB, "\n"))
    frazil.call("run", job)
    assert lake.ids() == [1]
    assert FOUR_MIB in call("run", "/dev/zero", status=2)


def test_a_schema_block_past_a_limit(publish, frazil):
    publish([{}])
    for deep in (nest("array<", "int", ">", 100_000), nest("{a = ", "int", "}", 100_000)):
        assert TOO_DEEP in call("run", frazil.job(f'schema {{ fields {{ a = "{deep}" }} }}'), status=2)
    fields = ", ".join(f"f{at} = int" for at in range(10_001))
    assert TOO_WIDE in call("run", frazil.job(f"schema {{ fields {{ {fields} }} }}"), status=1)


# Values

DEEP = 200_000
HUGE = 2**62
NODE = record(("id", "int"), ("next", ["null", "Top"]), name="Top")
NOTHING = {"type": "fixed", "name": "Nothing", "size": 0}
DOUBLING_NULLS = json.loads(hostile.avro(hostile.SHAPES["doubling"], "null")) | {"name": "Doubling"}
PROTO = 'syntax = "proto3"; message Top { int32 id = 1; Top next = 2; string text = 3; repeated fixed64 list = 4; }'
TREE = {"type": "object", "properties": {"id": {"type": "integer"}, "next": {"$ref": "#"}}}
XSD = hostile.xs("""
    <xs:element name="Top" type="Top"/>
    <xs:complexType name="Top"><xs:sequence>
        <xs:element name="id" type="xs:int"/><xs:element name="next" type="Top" minOccurs="0"/>
    </xs:sequence></xs:complexType>""")
LAUGHS = "".join(f'<!ENTITY e{at} "&e{at + 1};&e{at + 1};">' for at in range(60)) + '<!ENTITY e60 "1">'


def holding(kind):
    return record(("id", "int"), ("it", kind), name="Top")


def array(items):
    return {"type": "array", "items": items}


def nested_protobuf(levels):
    heads, size = [], 0
    for _ in range(levels):
        heads.append(b"\x12" + varint(size))
        size += len(heads[-1])
    return b"".join(reversed(heads))


def nested_json(opening, closing):
    return f'{{"id":1,"next":{nest(opening, "null", closing, DEEP)}}}'.encode()


def zero_width(items):
    """A count that is not even a lie, as one block and as many."""
    blocks = [zigzag(HUGE), zigzag(-HUGE) + zigzag(0), zigzag(1 << 20) * 100_000]
    return "avsc", holding(array(items)), b"\2\0", {b"\2" + one + b"\0": ("limit", ROW_TOO_LARGE) for one in blocks}


CUT_SHORT = ("truncated", "the message ends where a number should be")
NEEDS_MORE = ("truncated", f"the value needs {HUGE} bytes, but only 1 are left")
# A schema, a good message whose id is 1, and bad ones with their dead letters.
VALUES = {
    "avro-nested": ("avsc", NODE, b"\2\0", {b"\2\2" * DEEP + b"\2\0": ("limit", TOO_DEEP)}),
    "avro-length": (
        "avsc",
        holding("string"),
        b"\2\0",
        {b"\2" + zigzag(HUGE) + b"a": NEEDS_MORE, b"\2" + zigzag(-HUGE): ("malformed", "is negative")},
    ),
    "avro-list": (
        "avsc",
        holding(array("long")),
        b"\2\0",
        {
            b"\2" + zigzag(HUGE) + b"\2": CUT_SHORT,
            b"\2" + zigzag(-(2**63)) + zigzag(HUGE) + b"\2": CUT_SHORT,
            b"\2" + zigzag(-1) + zigzag(HUGE) + b"\2\0": ("malformed", f"claims to have {HUGE}"),
        },
    ),
    "avro-map": ("avsc", holding({"type": "map", "values": "null"}), b"\2\0", {b"\2" + zigzag(HUGE): CUT_SHORT}),
    "avro-nulls": zero_width("null"),
    "avro-empty-records": zero_width(record(name="Empty")),
    "avro-empty-fixed": zero_width(NOTHING),
    "protobuf": (
        "proto",
        PROTO,
        b"\x08\1",
        {
            nested_protobuf(DEEP): ("limit", TOO_DEEP),
            # Groups, in a field that the schema lacks.
            b"\x4b" * DEEP + b"\x4c" * DEEP: ("limit", TOO_DEEP),
            **{tag + varint(HUGE) + b"a": NEEDS_MORE for tag in (b"\x12", b"\x1a", b"\x22", b"\x4a")},
        },
    ),
    "json-schema": (
        "json",
        TREE,
        b'{"id":1}',
        {
            nested_json('{"next":', "}"): ("limit", TOO_DEEP),
            nested_json("[", "]").replace(b"next", b"unknown"): ("limit", TOO_DEEP),
        },
    ),
    "xml": (
        "xsd",
        XSD,
        b"<Top><id>1</id></Top>",
        {
            nest("<next><id>1</id>", "", "</next>", DEEP).encode(): ("limit", TOO_DEEP),
            f"<!DOCTYPE Top [{LAUGHS}]><Top><id>&e0;</id></Top>".encode(): ("malformed", '"&e0;" is not defined'),
        },
    ),
}


@pytest.mark.parametrize("case", VALUES)
def test_a_value_that_nests_or_lies_is_a_dead_letter(publish, frazil, lake, case):
    extension, schema, good, bad = VALUES[case]
    (path := frazil.folder / f"Top.{extension}").write_text(schema if isinstance(schema, str) else json.dumps(schema))
    publish(between(good, bad))
    frazil.run(f'max-message-size = 8MiB, value.type = "{NOTATIONS[extension]}:Top"')
    assert lake.ids() == [1] * (len(bad) + 1)
    assert_letters(lake, *bad.values())

    printed = frazil.call("consume", frazil.url(), "--schema", path, status=1)
    assert printed.stderr.count("than the limit of") == [kind for kind, _ in bad.values()].count("limit")
    assert [json.loads(line)["id"] for line in printed.stdout.splitlines()] == lake.ids()


def test_nested_json_without_a_schema(publish, frazil, lake):
    bad = [nested_json("[", "]"), nested_json('{"a":', "}")]
    publish(between({"id": 1}, bad))
    frazil.sync()
    assert lake.ids() == [1] * 3
    assert_letters(lake, ("limit", TOO_DEEP), ("limit", TOO_DEEP))
    for line in bad:
        assert TOO_DEEP in frazil.produce(line.decode(), "--type", "any", status=1).stderr


@pytest.mark.parametrize("command", ["consume", "run"])
def test_a_value_that_doubles_is_not_printed(publish, frazil, command):
    """Without a table no columns are counted. The value has no bytes at all, and 2^60 nulls."""
    (path := frazil.folder / "Top.avsc").write_text(json.dumps(holding(["null", DOUBLING_NULLS])))
    publish(between(b"\2\0", [b"\2\2"]))
    if command == "consume":
        printed = frazil.call("consume", frazil.url(), "--schema", path, status=1)
    else:
        printed = frazil.call("run", frazil.job('value.type = "avro:Top"', table=""))
    assert [json.loads(line)["id"] for line in printed.stdout.splitlines()] == [1, 1]
    assert "than the limit of" in printed.stderr


# Entries and batches


@pytest.fixture
def raw(broker, send, topic):
    """On a topic that has the event 0."""
    send([event(0)])
    with closing(RawProducer(broker.port, topic, "liar")) as producer:
        yield producer


@pytest.mark.parametrize("codec", bombs.FOR_PULSAR)
def test_a_bomb_is_a_dead_letter_whatever_size_it_declares(raw, frazil, lake, codec):
    number, size, make = bombs.FOR_PULSAR[codec]
    for id, (payload, declared) in enumerate([(make(size), size), (make(size), 100), (make(MIB), 2 * MIB)], 1):
        raw.send(payload, {wire.COMPRESSION: number, wire.UNCOMPRESSED_SIZE: declared})
        raw.send(event(id), {})
    frazil.run("max-message-size = 64MiB")
    assert lake.ids() == [0, 1, 2, 3]
    assert_letters(
        lake,
        ("limit", f"the message has {size} bytes, more than the limit of {64 * MIB}"),
        ("corrupt", f"the {codec} payload cannot be decompressed"),
        ("corrupt", f"the {codec} payload has {MIB} bytes, not the {2 * MIB} that it declares"),
    )


def test_sizes_that_lie_around_the_default_limit(raw, frazil, lake):
    limit = 128 * MIB
    # A small one after each, so that no buffer can be kept.
    for declared in [limit + 1, 2**31 - 1, *[limit, 1] * 50]:
        raw.send(bombs.zstd(0), {wire.COMPRESSION: 3, wire.UNCOMPRESSED_SIZE: declared})
    raw.send(event(1), {})
    frazil.sync()
    assert lake.ids() == [0, 1]
    assert_letters(lake, *[("limit", f"more than the limit of {limit}")] * 2, *[("corrupt", "that it declares")] * 100)


def test_a_batch_whose_count_or_lengths_lie(raw, frazil, lake):
    raw.send(wire.batch([event(1)]), {wire.BATCH_SIZE: 2**31 - 1})
    raw.send(wire.batch([event(2), event(99)]), {wire.BATCH_SIZE: 1})
    raw.send(b"\xff\xff\xff\xffshort", {wire.BATCH_SIZE: 3})
    raw.send(wire.batch_header(2**31 - 1) + b"short", {wire.BATCH_SIZE: 4})
    raw.send(event(3), {})
    frazil.sync()
    assert lake.ids() == [0, 1, 2, 3]
    assert_letters(
        lake,
        ("corrupt", f"the batch's {2**31 - 1} messages are cut short at message 1"),
        ("corrupt", "the batch's 1 messages are followed by more bytes"),
        ("corrupt", "the batch's 3 messages are cut short at message 0"),
        ("corrupt", "the batch's 4 messages are cut short at message 0"),
    )


def test_the_oldest_of_too_many_unfinished_messages_is_given_up(raw, frazil, lake):
    """Each says that it is nearly as large as a message may be."""
    for message in range(128 + 2):
        raw.send_piece(b"{", 0, 2**31 - 1, 127 * MIB, message)
    raw.send(event(1), {})
    frazil.sync()
    assert lake.ids() == [0, 1]
    assert_letters(lake, *[("unfinished", f"only 1 of the message's {2**31 - 1} chunks")] * 2)


def test_chunks_are_held_only_up_to_the_size_of_a_message(raw, frazil, lake):
    piece = bytes(600 << 10)
    for index in range(3):
        raw.send_piece(piece, index, 3, 10, 0)
    # Three of these fit in twice the limit.
    for message in range(1, 6):
        raw.send_piece(piece, 0, 2, MIB, message)
    raw.send(event(1), {})
    frazil.run("max-message-size = 1MiB")
    assert lake.ids() == [0, 1]
    too_large = ("limit", f"the message has {3 * len(piece)} bytes, more than the limit of {MIB}")
    assert_letters(lake, too_large, *[("unfinished", "only 1 of the message's 2 chunks")] * 2)


@on_kafka
def test_a_kafka_batch_that_expands_past_a_messages_limit_is_a_dead_letter(kafka, send, topic, frazil, lake):
    send([event(0)])
    bombs.send_to_kafka(kafka.address(), topic, 12 * MIB)
    send([event(1)])
    frazil.run("max-message-size = 4MiB")
    assert lake.ids() == [0, 1]
    assert_letters(lake, ("limit", f"max-message-size is {4 * MIB}"))


@on_kafka
def test_a_kafka_batch_that_expands_past_the_memory_stops_the_job(kafka, send, topic, frazil, lake):
    """librdkafka gives none of its bytes, so a dead letter would lose it."""
    send([event(0)])
    frazil.sync()
    bombs.send_to_kafka(kafka.address(), topic, 1536 * MIB)
    send([event(1)])
    assert "batch at offset 1 is damaged, or expands past the limit of 384 MiB" in frazil.sync(status=1)["error"]
    assert (lake.ids(), lake.dead_letters()) == ([0], [])


# A job's schema registry


@pytest.fixture
def mock_registry():
    """It has `schemas` under their ids, and no subjects."""
    with closing(HttpProxy(0)) as mock:
        mock.schemas = {1: {"schema": json.dumps(record(("id", "int"), name="Top"))}}

        def handle(request):
            if not (id := re.fullmatch(r"/schemas/ids/(\d+)(\?.*)?", request.path)):
                return Answer.of({"error_code": 40401, "message": "not found"}, 404)
            answer = mock.schemas[int(id[1])]
            return answer if isinstance(answer, Answer) else Answer.of(answer)

        mock.handle = handle
        yield mock


@on_kafka
@pytest.mark.parametrize("extension", REGISTRY_TYPES)
def test_a_fetched_schema_past_a_limit_makes_dead_letters(send, frazil, lake, mock_registry, extension):
    send([frame(1) + b"\2"])
    frazil.sync("--schema-registry", mock_registry.url)
    for id, kind in enumerate(REFUSALS, 2):
        text = hostile.schema(extension, kind)
        if extension == "avsc":
            # So that the message itself can be short and right, as in the other languages.
            text = json.dumps(record(("it", ["null", "?"]))).replace('"?"', text)
        mock_registry.schemas[id] = {"schema": text, "schemaType": REGISTRY_TYPES[extension]}
        send([frame(id) + (b"{}" if extension == "json" else b"\0"), frame(1) + zigzag(id)])
    frazil.sync("--schema-registry", mock_registry.url)
    assert lake.ids() == [1, 2, 3, 4, 5]
    letters = sorted(lake.dead_letters(), key=lambda letter: int(letter["position"]))
    for words, letter in zip(REFUSALS.values(), letters, strict=True):
        assert words in letter["error_message"], letter["error_message"]


@on_kafka
def test_a_value_that_doubles_by_a_fetched_schema_is_a_dead_letter(send, frazil, lake, mock_registry):
    mock_registry.schemas[2] = {"schema": json.dumps(DOUBLING_NULLS)}
    send(between(frame(1) + b"\2", [frame(2)]))
    frazil.sync("--schema-registry", mock_registry.url)
    assert lake.ids() == [1, 1]
    assert ["the limit of" in letter["error_message"] for letter in lake.dead_letters()] == [True]


@on_kafka
def test_an_endless_answer_from_its_registry_stops_a_job_and_loses_nothing(send, frazil, lake, mock_registry):
    mock_registry.schemas[2] = Answer(200, endless=b" " * MIB)
    send(between(frame(1) + b"\2", [frame(2) + b"\4"]))
    assert (
        "sent more than the limit of 32 MiB" in frazil.sync("--schema-registry", mock_registry.url, status=1)["error"]
    )
    mock_registry.schemas[2] = mock_registry.schemas[1]
    frazil.sync("--schema-registry", mock_registry.url)
    assert (lake.ids(), lake.dead_letters()) == ([1, 1, 2], [])


# Requests

POST = b"POST /subjects/a/versions HTTP/1.1\r\nHost: localhost\r\nContent-Type: application/json\r\n"


def keep_sending(port, start, piece, pause=0):
    """Until the server answers or hangs up. Gives what it said."""
    deadline, answer = time.monotonic() + HANG_SECONDS, b""
    with socket.create_connection(("127.0.0.1", port), HANG_SECONDS) as connection:
        with suppress(ConnectionError):
            connection.sendall(start)
            while not select.select([connection], [], [], pause)[0]:
                assert time.monotonic() < deadline, f"the server still listens to {start}"
                connection.sendall(piece)
        with suppress(ConnectionError):
            while more := connection.recv(65536):
                answer += more
    return answer.decode()


def test_an_endless_or_nested_request(registry):
    chunk = b"10000\r\n" + b" " * 0x10000 + b"\r\n"
    for start, piece in [(b"Transfer-Encoding: chunked", chunk), (b"Content-Length: %d" % HUGE, b" " * 0x10000)]:
        answer = keep_sending(registry.port, POST + start + b"\r\n\r\n", piece)
        assert answer.startswith("HTTP/1.1 413") and FOUR_MIB in answer
    assert keep_sending(registry.port, POST + b"Endless: ", b"x" * 0x10000).startswith("HTTP/1.1 431")

    body = json.dumps({"schema": '"int"'}).encode()
    registry.call("POST", "/subjects/a/versions", body.ljust(4 * MIB))
    for route in ("/subjects/a/versions", "/api/v1/subjects/a/versions"):
        assert FOUR_MIB in registry.call("POST", route, body.ljust(4 * MIB + 1), status=413)["message"]
        reply = registry.request("POST", route, nested_json("[", "]").replace(b'"id":1,"next"', b'"references"'))
        assert reply.status in (400, 422), reply.body
    assert registry.get("/subjects/a/versions") == [1]


def test_slow_requests_are_ended_and_hold_up_nobody(registry, send, frazil):
    """All at once, since each takes as long as its limit."""
    send([event(1)])
    metrics = Endpoint(frazil.follow("--metrics-listen", 0))
    slow_body = POST + b"Content-Length: %d\r\n\r\n" % (4 * MIB)
    with ThreadPoolExecutor(200) as pool:
        bodies = [pool.submit(keep_sending, registry.port, slow_body, b" ", 1) for _ in range(50)]
        headers = [
            pool.submit(keep_sending, port, start, piece, 1)
            for port in (registry.port, urlsplit(metrics.url).port)
            for start, piece in [(POST + b"Slow: ", b"x"), (b"", b"")] * 25
        ]
        assert registry.register("a", '"int"') == 1 and metrics.get("/health")[0] == 200
        for answer in (body.result() for body in bodies):
            assert answer.startswith("HTTP/1.1 408") and "took longer than the limit of 30 s" in answer
        assert {header.result() for header in headers} == {""}
    assert registry.get("/subjects") == ["a"] and metrics.get("/health")[0] == 200
