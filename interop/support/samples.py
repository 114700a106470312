"""The values in `java/Samples.java`: as `frazil consume` prints them, and as a table holds them."""

import math
from dataclasses import dataclass
from datetime import UTC, date, datetime, time
from typing import Any

Json = Any


@dataclass
class Sample:
    lines: list[Json]
    rows: list[Json]
    # The type of the column `value`, where that is the only one.
    column: str | None = None


def primitive(column: str, lines: list[Json], cells: list[Json] | None = None) -> Sample:
    return Sample(lines, [{"value": cell} for cell in cells or lines], column)


def pairs(*halves: tuple[Json, Json]) -> list[Json]:
    return [{"key": key, "value": value} for key, value in halves]


EARLY, DAY = datetime(1969, 12, 31, 23, 59, 59, 500000, UTC), date(2024, 2, 29)
LATER = datetime(2023, 11, 14, 22, 13, 20, 123000, UTC)
MOMENTS = primitive("timestamptz", ["2023-11-14T22:13:20.123Z", "1969-12-31T23:59:59.500Z"], [LATER, EARLY])

COMMON = {"name": "é", "level": "HIGH", "counts": [1, 2], "ratio": 0.5}
LINE = COMMON | {"at": "1969-12-31T23:59:59.500Z", "day": "2024-02-29", "raw": "AP8="}
ROW = COMMON | {"at": EARLY, "day": DAY, "raw": b"\0\xff"}
UNSET = {"at": None, "day": None}
READINGS = Sample([LINE, LINE | UNSET], [ROW, ROW | UNSET])
NULL_VALUES = pairs((2, None), (None, None))
PAIRS = Sample(pairs((1, LINE), (None, LINE)) + NULL_VALUES, pairs((1, ROW), (None, ROW)) + NULL_VALUES)

FIELD = {"number": -1, "name": "f", "type_url": "", "oneof_index": 0, "packed": False}
FIELD |= {"json_name": "", "default_value": ""}
FULL_FIELD = FIELD | {"kind": "TYPE_STRING", "cardinality": "CARDINALITY_UNKNOWN"}
FULL_FIELD |= {"options": [{"name": "o", "value": None}]}
NUMBERED_FIELD = FIELD | {"kind": 9, "cardinality": 0}

SAMPLES = {
    "boolean": primitive("boolean", [True, False]),
    "int8": primitive("int", [-(2**7), 7]),
    "int16": primitive("int", [-(2**15), 7]),
    "int32": primitive("int", [-(2**31), 7]),
    "int64": primitive("long", [-(2**63), 7]),
    "float": primitive("float", [1.5, "-Infinity"], [1.5, -math.inf]),
    "double": primitive("double", [0.1, "Infinity"], [0.1, math.inf]),
    "bytes": primitive("binary", [{"__base64": "AP8="}, {"__text": ""}], [b"\0\xff", b""]),
    "string": primitive("string", ["é🧊", ""]),
    "utf16": primitive("string", ["é🧊", ""]),
    "latin1": primitive("string", ["é"]),
    "date": MOMENTS,
    "time": MOMENTS,
    "timestamp": MOMENTS,
    "instant": primitive(
        "timestamptz", ["2023-11-14T22:13:20.123456789Z", MOMENTS.lines[1]], [LATER.replace(microsecond=123456), EARLY]
    ),
    "local_date": primitive("date", ["2024-02-29"], [DAY]),
    "local_time": primitive("time", ["13:45:30.123456789"], [time(13, 45, 30, 123456)]),
    "local_date_time": primitive(
        "timestamp", ["2024-02-29T13:45:30.123456789"], [datetime(2024, 2, 29, 13, 45, 30, 123456)]
    ),
    "avro": READINGS,
    "json": READINGS,
    "protobuf": Sample([NUMBERED_FIELD | {"options": ["CgFv"]}], [NUMBERED_FIELD | {"options": [b"\n\x01o"]}]),
    "protobuf_native": Sample([FULL_FIELD], [FULL_FIELD]),
    "inline": PAIRS,
    "separated": PAIRS,
    "record_key": Sample(pairs((LINE, "é")), pairs((ROW, "é"))),
}
