"""Schemas that are small as files, and past a limit as types. In each, the outermost type is named `Top`."""

import json
from collections.abc import Callable


def layers(count: int, width: int) -> list[list[int]]:
    """For each type, the types of its fields. The one after the last is a number."""
    return [[at + 1] * width for at in range(count)]


def name(at: int) -> str:
    return f"T{at}" if at else "Top"


def avro(types: list[list[int]], leaf: str = "int") -> str:
    """The types are declared side by side, so that the text itself is flat."""

    def declared(at: int) -> dict[str, object]:
        kinds = [name(inner) if inner < len(types) else leaf for inner in types[at]]
        fields = [{"name": f"f{index}", "type": kind} for index, kind in enumerate(kinds)]
        inner = [{"name": f"d{other}", "type": declared(other)} for other in range(len(types) - 1, 0, -1) if not at]
        return {"type": "record", "name": name(at), "fields": inner + fields}

    return json.dumps(declared(0))


def protobuf(types: list[list[int]], leaf: str = "int32") -> str:
    def fields(kinds: list[int]) -> str:
        return " ".join(f"{name(to) if to < len(types) else leaf} f{at} = {at + 1};" for at, to in enumerate(kinds))

    return 'syntax = "proto3";\n' + "\n".join(f"message {name(at)} {{ {fields(to)} }}" for at, to in enumerate(types))


def json_schema(types: list[list[int]], leaf: str = "integer") -> str:
    def declared(kinds: list[int]) -> dict[str, object]:
        fields = [{"$ref": f"#/definitions/{name(to)}"} if to < len(types) else {"type": leaf} for to in kinds]
        return {"type": "object", "properties": {f"f{at}": field for at, field in enumerate(fields)}}

    inner = {name(at): declared(kinds) for at, kinds in enumerate(types) if at}
    return json.dumps({"title": "Top", **declared(types[0]), "definitions": inner})


def xs(content: str) -> str:
    return f'<xs:schema xmlns:xs="http://www.w3.org/2001/XMLSchema">{content}</xs:schema>'


def xsd(types: list[list[int]]) -> str:
    def declared(at: int) -> str:
        kinds = [name(to) if to < len(types) else "xs:int" for to in types[at]]
        fields = "".join(f'<xs:element name="f{index}" type="{kind}"/>' for index, kind in enumerate(kinds))
        return f'<xs:complexType name="{name(at)}"><xs:sequence>{fields}</xs:sequence></xs:complexType>'

    return xs('<xs:element name="Top" type="Top"/>' + "".join(map(declared, range(len(types)))))


def nest(opening: str, middle: str, closing: str, levels: int) -> str:
    return opening * levels + middle + closing * levels


BY_EXTENSION: dict[str, Callable[[list[list[int]]], str]] = {
    "avsc": avro,
    "proto": protobuf,
    "json": json_schema,
    "xsd": xsd,
}
# Deep enough to overflow the stack of a parser that does not count.
NESTED = {
    "avsc": '{"type":"record","name":"Top","fields":[{"name":"a","type":'
    + nest('{"type":"array","items":', '"int"', "}", 20_000)
    + "}]}",
    "proto": 'syntax = "proto3"; message Top { ' + nest("message M{", "", "}", 40_000) + "}",
    "json": nest('{"type":"array","items":', "{}", "}", 20_000),
    "xsd": xs(
        nest('<xs:element name="Top"><xs:complexType><xs:all>', "", "</xs:all></xs:complexType></xs:element>", 5000)
    ),
}
SHAPES = {"chained": layers(2000, 1), "doubling": layers(60, 2), "wide": layers(1, 10_001)}


def schema(extension: str, kind: str) -> str:
    return NESTED[extension] if kind == "nested" else BY_EXTENSION[extension](SHAPES[kind])
