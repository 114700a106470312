"""`frazil produce` and `frazil consume`, with files as people save them."""

import json
import signal
import subprocess

import pytest

from support.broker import eventually
from support.wire import Relay

PLACE = {"type": "record", "name": "Place", "fields": [{"name": "city", "type": "string"}]}
ORDER = {
    "type": "record",
    "name": "Order",
    "fields": [
        {"name": "order_id", "type": "long"},
        {"name": "name", "type": "string"},
        {"name": "total", "type": {"type": "bytes", "logicalType": "decimal", "precision": 9, "scale": 2}},
        {"name": "day", "type": {"type": "int", "logicalType": "date"}},
        {"name": "at", "type": ["null", {"type": "long", "logicalType": "timestamp-millis"}], "default": None},
        {"name": "place", "type": ["null", PLACE]},
    ],
}  # fmt: skip
LINES = """\
{"order_id":1,"name":"Zoë","total":1234.50,"day":"2025-03-04","at":"2025-03-04T15:30:00Z","place":{"city":"Köln"}}
{"order_id":2,"name":"a, \\"b\\"\\nc","total":0.99,"day":"2025-12-31","at":null,"place":null}
"""
CLEAN = """\
order_id,name,total,day,at,place.city
1,Zoë,1234.50,2025-03-04,2025-03-04T15:30:00Z,Köln
2,"a, ""b""
c",0.99,2025-12-31,,
"""
GERMAN = """\
Bestellungen 2025;;;;;

Order ID;NAME;Total;Day;At;Place City
1;Zoë;1.234,5;04.03.2025;04.03.2025 16:30 +01:00;Köln
;;;;;
2;"a, ""b""
c";0,99;31.12.2025;;
"""
AMERICAN = """\
order_id,name,total,day,at,place.city
1,Zoë,"1,234.5",3/4/2025,"Mar 4, 2025 3:30 PM UTC",Köln
2,"a, ""b""
c",.99,12/31/2025,,
"""
SAVED = {
    "clean.csv": CLEAN.encode(),
    "windows.csv": CLEAN.replace("\n", "\r\n").encode("utf-8-sig"),
    "unicode.txt": CLEAN.replace(",", "\t").replace("a\t", "a,").encode("utf-16"),
    "german.csv": GERMAN.encode(),
    "american.csv": AMERICAN.encode(),
    "windows.jsonl": ("\n" + LINES).replace("}\n", "}\r\n\r\n").encode("utf-8-sig"),
    "indented.json": json.dumps([json.loads(line) for line in LINES.splitlines()], indent=2).encode(),
}  # fmt: skip


@pytest.fixture
def send_file(frazil):
    (schema := frazil.folder / "Order.avsc").write_text(json.dumps(ORDER))

    def send_file(name, content, *flags, status=0):
        (frazil.folder / name).write_bytes(content)
        return frazil.call("produce", frazil.url(), name, "--schema", schema, *flags, status=status, cwd=frazil.folder)

    return send_file


@pytest.mark.parametrize("name", SAVED)
def test_a_file_gives_the_same_messages_however_it_was_saved(frazil, send_file, name):
    send_file(name, SAVED[name])
    assert frazil.consume_text() == LINES


@pytest.mark.parametrize(
    ("old", "new", "complaint", "flags"),
    [
        ("2025-03-04,", "04/03/2025,", 'line 2, field day: "04/03/2025" is ambiguous', ["--date-order", "dmy"]),
        ("15:30:00Z", "17:30", '"2025-03-04T17:30" is ambiguous: it has no time zone', ["--time-zone", "+2"]),
        ("2025-03-04,", "04-03-25,", "is ambiguous: write its year with four digits", None),
        ("2025-03-04,", "45720,", "is ambiguous: a number may count days", None),
        ("0.99", "0.999", "line 3, field total: 0.999 has more than 2 decimal places", None),
        ("total,", "totl,", 'line 1: the schema has no field for the column "totl"; the nearest is total', None),
        ("day,at", "day,Day", 'the column "Day" is ambiguous: another column fills day too', None),
        ("Köln", "Köln,more", 'line 2: cell 7 holds "more", and its column has no name', None),
        ('c",', "c,", "line 3: a quote is not closed", None),
        ("Zoë", '"Zoë', "line 2: a quote is not closed, or one inside a quoted cell is not doubled", None),
        ("1,Zoë", "1.23457E+15,Zoë", "is ambiguous: a spreadsheet writes a long number so", None),
        ("order_id", "a,b,c,d,e,f\n1,2,3,4,5,6\norder_id", "it is ambiguous where the table begins", None),
    ],
)  # fmt: skip
def test_what_is_ambiguous_or_wrong_is_named_and_nothing_is_sent(frazil, send_file, old, new, complaint, flags):
    content = CLEAN.replace(old, new, 1).encode()
    assert complaint in send_file("a.csv", content, status=1).stderr
    assert f"persistent://{frazil.topic}" not in frazil.broker.admin("GET", "namespaces/public/default/topics")
    if flags:
        send_file("a.csv", content, *flags)
        assert frazil.consume_text() == LINES


@pytest.mark.parametrize(
    ("name", "content"),
    [
        ("a.csv", CLEAN.replace("city\n", "city,Remarks\n").replace("Köln", "Köln,late").replace(",,", ",,,")),
        ("a.jsonl", LINES.replace('"order_id":1', '"remarks":"late","order_id":"1"')),
    ],
)
def test_unknown_fields_are_left_out_on_request(frazil, send_file, name, content):
    assert "emarks" in send_file(name, content.encode(), status=1).stderr
    send_file(name, content.encode(), "--skip-unknown-fields")
    assert frazil.consume_text() == LINES


@pytest.mark.parametrize(
    ("content", "complaint"),
    [
        ('order_id,name,total,day\n1,a,1.250,2025-01-01\n2,b,"1,5",2025-01-01', '"1.250" is ambiguous'),
        ("order_id;name;total;day\n1,000;a;1;2025-01-01\n12,34;b;1;2025-01-01", '"1,000" is ambiguous'),
        ("order_id,name,total,day\n1,a,1,03/04/2025\n2,b,1,31/02/2025\n3,c,1,31.12.2025", '"03/04/2025" is ambiguous'),
        ('{"orderId":1,"name":"a","total":1,"day":20251231}', "field day: 20251231 is ambiguous"),
        ('{"order_id":1,"name":"a","total":1,"day":1,"at":1735689600}', "field at: 1735689600 is ambiguous"),
    ],
)
def test_an_odd_cell_settles_nothing_for_the_others(send_file, content, complaint):
    assert complaint in send_file("a.txt", content.encode(), status=1).stderr


def test_a_type_that_the_topics_readers_would_misread_is_refused(frazil):
    frazil.produce("5", "--type", "long")
    assert "would misread the given type" in frazil.produce("12345678", "--type", "json:long", status=1).stderr


def test_jsons_null_and_an_empty_text_in_quotes_are_not_lost(frazil):
    frazil.produce('{"__text":"null"}\nnull', "--type", "json")
    assert frazil.consume_text("--type", "json") == '{"__text":"null"}\nnull\n'
    frazil.produce('value\nx\n\n""\n', "--type", "string", topic=f"{frazil.topic}-text")
    assert frazil.consume(topic=f"{frazil.topic}-text") == ["x", ""]


def test_a_mark_that_may_be_for_thousands_and_another_character_set(frazil, send_file):
    content = "order_id;name;total;day\n1,000;é;1;2025-01-01\n".encode("cp1252")
    assert "line 2 is not UTF-8" in send_file("a.csv", content, status=1).stderr
    assert '"1,000" is ambiguous' in send_file("a.csv", content, "--encoding", "cp1252", status=1).stderr
    send_file("a.csv", content, "--encoding", "cp1252", "--decimal-mark", "point")
    assert [(line["order_id"], line["name"]) for line in frazil.consume()] == [(1000, "é")]


def test_bad_rows_are_skipped_on_request_and_a_pipe_stops_at_the_first(frazil, send_file):
    lines = LINES + '{"order_id":3,"nmae":"x"}\n{oops\n' + LINES
    done = send_file("a.jsonl", lines.encode(), "--skip-bad-rows", "--key", "order_id", "--json")
    assert [json.loads(done.stdout)[key] for key in ("sent", "skipped")] == [4, 2]
    assert "a.jsonl, line 3, field nmae: the schema has no such field; the nearest is name" in done.stderr
    assert "a.jsonl, line 4: not JSON" in done.stderr
    assert "sent before the error: 2 messages" in frazil.produce(lines, status=1).stderr
    assert [line["__key"] for line in frazil.consume("--keys")] == ["1", "2", "1", "2", None, None]


def test_keys_metadata_and_schema_versions_come_back_unchanged(java, python_client, topic, frazil):
    def record(**fields):
        return {
            "type": "record",
            "name": "R",
            "fields": [{"name": name, "type": type} for name, type in fields.items()],
        }

    java.send(topic, "AVRO", record(old="string"), [b"\x02a", None], key="AP8=", batch=2)
    java.send(topic, "AVRO", record(__key=["int", "long"]), [b"\x02\x02"], chunk=1000)
    frazil.produce(frazil.consume_text("--metadata"))
    kept = ("__key", "__key_base64", "__value", "__properties", "__event_time", "__schema_version")
    lines = [{name: line[name] for name in kept if name in line} for line in frazil.consume("--metadata")]
    from_java = {"__key_base64": "AP8=", "__properties": {"from": "java"}, "__event_time": "1970-01-01T00:00:01.000Z"}
    assert lines[:2] == [from_java | {"__value": value, "__schema_version": 0} for value in ({"old": "a"}, None)]
    assert lines[:3] == lines[3:]
    assert frazil.consume()[2] == {"__value": {"__key": {"long": 1}}}
    assert frazil.broker.topic("GET", topic, "/subscriptions") == []


def test_payloads_without_a_schema_come_back_byte_for_byte(python_client, topic, frazil):
    payloads = [b'{"a": 1.0}', b"null", b"text", b"\xff", b"", b'{\n"a": 1}', b'{"__value": 1}', b'"\xc2\x9b"', b"[1]"]
    producer = python_client.create_producer(topic)
    for payload in payloads:
        producer.send(payload, partition_key="k")
    printed = frazil.consume_text()
    assert printed.startswith('{"a": 1.0}\n') and "\x9b" not in printed
    frazil.produce(frazil.consume_text("--keys") + printed)
    assert frazil.consume("--type", "bytes") == frazil.consume("--type", "bytes")[: len(payloads)] * 3


def test_a_mistyped_topic_is_not_made(frazil):
    assert "does not exist; to make it, give --schema" in frazil.produce("1", status=1).stderr
    assert "does not exist" in frazil.call("consume", frazil.url(), status=1).stderr
    assert f"persistent://{frazil.topic}" not in frazil.broker.admin("GET", "namespaces/public/default/topics")


def test_following_outlives_an_unload_and_ends_on_a_signal(broker, topic, frazil):
    broker.topic("PUT", topic, "/partitions", 3)
    assert frazil.consume() == []
    with subprocess.Popen([frazil.binary, "consume", frazil.url(), "--follow"], stdout=subprocess.PIPE) as following:
        try:
            for numbers in (range(30), range(30, 60)):
                frazil.produce("".join(f'{{"__key":"{n}","__value":{n}}}\n' for n in numbers), "--type", "int")
                assert sorted(int(following.stdout.readline()) for _ in numbers) == list(numbers)
                broker.topic("PUT", topic, "/unload")
        finally:
            following.send_signal(signal.SIGINT)
        assert (following.wait(60), following.stdout.read()) == (0, b"")
    eventually(lambda: broker.topic("GET", topic, "/subscriptions") == [])


def test_messages_that_a_broken_connection_swallowed_are_sent_again(broker, topic, frazil):
    frazil.produce("0", "--type", "int")
    relay = Relay(broker.port)
    command = [frazil.binary, "produce", f"{relay.url}/{topic}"]
    with subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True) as producing:
        try:
            print("1", file=producing.stdin, flush=True)
            eventually(lambda: frazil.consume() == [0, 1])
            relay.silence_open_connections()
            print("2\n3", file=producing.stdin, flush=True)
            eventually(lambda: relay.swallowed_sends)
            relay.cut_open_connections()
            assert producing.communicate("4\n", timeout=60)[0].startswith("Sent 4 messages")
        finally:
            producing.kill()
            relay.close()
    assert frazil.consume() == [0, 1, 2, 3, 4]
