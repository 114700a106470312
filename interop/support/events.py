"""The simplest stream that tests can count: numbered JSON events, some of them bad."""

import json
import re
import threading
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager

from support.readers import Lake

SCHEMA = {
    "type": "record",
    "name": "Event",
    "fields": [{"name": "id", "type": "long"}, {"name": "text", "type": "string"}],
}


def event(id: int, size: int = 0) -> bytes:
    return json.dumps({"id": id, "text": f"event {id}".ljust(size, ".")}).encode()


def is_bad(id: int) -> bool:
    return id % 17 == 5


def good(ids: Iterable[int]) -> list[int]:
    return [id for id in ids if not is_bad(id)]


def mixed(ids: Iterable[int]) -> list[bytes]:
    return [event(id)[:-2] if is_bad(id) else event(id) for id in ids]


def plain(ids: Iterable[int]) -> list[bytes]:
    return [event(id) for id in ids]


@contextmanager
def under_load(send: Callable[..., None], step: int, pause: float, **options: object) -> Iterator[list[int]]:
    """Sends `step` events, and then as many after each pause. Gives a list with the number that have been sent."""
    send(range(step), **options)
    sent, done = [step], threading.Event()

    def load() -> None:
        while not done.wait(pause):
            send(range(sent[0], sent[0] + step), **options)
            sent[0] += step

    (loader := threading.Thread(target=load)).start()
    try:
        yield sent
    finally:
        done.set()
        loader.join()


def dead_ids(lake: Lake) -> list[int]:
    return sorted(int(re.findall(rb"\d+", letter["value"])[0]) for letter in lake.dead_letters())


def assert_exactly_once(lake: Lake, ids: Iterable[int]) -> None:
    """For `mixed`: each good event is one row with its own text, and each bad one is one dead letter."""
    ids = sorted(ids)
    assert sorted((row["id"], row["text"]) for row in lake.rows()) == [(id, f"event {id}") for id in good(ids)]
    assert dead_ids(lake) == [id for id in ids if is_bad(id)]
