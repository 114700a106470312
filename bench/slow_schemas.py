"""Schemas within the limits that are made to keep a check busy. Each is given a type to hold, which then changes."""

import json
from collections.abc import Callable
from functools import reduce


def avro_record(name: str, fields: dict[str, object]) -> dict[str, object]:
    return {"type": "record", "name": name, "fields": [{"name": key, "type": kind} for key, kind in fields.items()]}


def avro_doubling(kind: str) -> object:
    first: object = avro_record("R0", {"a": kind})
    return reduce(lambda inner, at: avro_record(f"R{at}", {"a": inner, "b": f"R{at - 1}"}), range(1, 100), first)


def json_chain(count: int, link: Callable[[dict[str, str]], object], kind: str) -> object:
    links = {str(at): link({"$ref": f"#/definitions/{at + 1}"}) for at in range(count)}
    return {"$ref": "#/definitions/0", "definitions": links | {str(count): {"type": kind}}}


def json_events(kind: str) -> object:
    events = [
        {"properties": {f"p{at}": {"const": at}, "n": {"type": kind}}, "required": [f"p{at}"]} for at in range(3000)
    ]
    return {"oneOf": events}


def proto(messages: list[str]) -> str:
    return 'syntax = "proto3";\n' + "\n".join(messages)


AVRO: dict[str, Callable[[str], object]] = {
    "13,000 fields": lambda kind: avro_record("R", {f"f{at}": kind for at in range(13_000)}),
    "5,000 branches": lambda kind: avro_record("R", {"a": [avro_record(f"R{at}", {"a": kind}) for at in range(5000)]}),
    "doubling 100 times": avro_doubling,
}
PROTOBUF: dict[str, Callable[[str], object]] = {
    "18,000 fields": lambda kind: proto(["message M {", *(f"{kind} f{at} = {at};" for at in range(1, 18_000)), "}"]),
    "a ring of 9,000 messages": lambda kind: proto(
        [f"message M{at} {{ M{(at + 1) % 9000} a = 1; {kind} b = 2; }}" for at in range(9000)]
    ),
}
JSON: dict[str, Callable[[str], object]] = {
    "15,000 properties": lambda kind: {"properties": {f"p{at}": {"type": kind} for at in range(15_000)}},
    "3,000 alternatives": json_events,
    "doubling 40 times": lambda kind: json_chain(40, lambda on: {"anyOf": [on, {"allOf": [on], "minimum": 1}]}, kind),
    "a chain of 6,000": lambda kind: json_chain(6000, lambda on: {"properties": {"a": on}}, kind),
}


def pairs() -> list[tuple[str, str, list[str]]]:
    """Each one's format, its name, and its old and new text."""
    found = []
    for format, cases, kinds in [
        ("avro", AVRO, ["int", "string"]),
        ("protobuf", PROTOBUF, ["int32", "string"]),
        ("json", JSON, ["integer", "string"]),
    ]:
        for name, make in cases.items():
            both = [make(kind) for kind in kinds]
            found.append((format, name, [one if isinstance(one, str) else json.dumps(one) for one in both]))
    return found
