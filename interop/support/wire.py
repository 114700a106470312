"""Pulsar's protocol by hand, for faults that no client makes on request: odd entries, and a bad network."""

import contextlib
import socket
import struct
import threading
import time
from collections.abc import Callable, Iterable
from functools import cache

CONNECT, PRODUCER, SEND, SEND_RECEIPT, MESSAGE, PRODUCER_SUCCESS, LOOKUP, LOOKUP_ANSWER = 2, 5, 6, 7, 9, 17, 23, 24
PING, PONG, PARTITION_COUNT_ANSWER = 18, 19, 22
SERVICE_NOT_READY = 6
# Fields of an entry's metadata.
COMPRESSION, UNCOMPRESSED_SIZE, BATCH_SIZE, SCHEMA_VERSION = 8, 9, 11, 16
CHUNK_UUID, CHUNK_COUNT, CHUNKED_SIZE, CHUNK_INDEX = 26, 27, 28, 29

Fields = dict[int, int | bytes]


def varint(value: int) -> bytes:
    return bytes([value]) if value < 0x80 else bytes([value & 0x7F | 0x80]) + varint(value >> 7)


def zigzag(value: int) -> bytes:
    return varint(value << 1 ^ value >> 63)


def encode(fields: Fields) -> bytes:
    return b"".join(
        varint(number << 3) + varint(value)
        if isinstance(value, int)
        else varint(number << 3 | 2) + varint(len(value)) + value
        for number, value in fields.items()
    )


def decode(message: bytes) -> Fields:
    """Only varints and bytes."""
    stream = iter(message)

    def read_varint(first: int) -> int:
        return first if first < 0x80 else first & 0x7F | read_varint(next(stream)) << 7

    fields: Fields = {}
    for first in stream:
        tag, value = read_varint(first), read_varint(next(stream))
        fields[tag >> 3] = bytes(next(stream) for _ in range(value)) if tag & 7 else value
    return fields


def sized(content: bytes) -> bytes:
    return struct.pack(">I", len(content)) + content


@cache
def batch_header(payload_size: int) -> bytes:
    return sized(encode({3: payload_size}))


def batch(messages: Iterable[bytes]) -> bytes:
    return b"".join(batch_header(len(message)) + message for message in messages)


def frame(kind: int, fields: Fields, rest: bytes = b"") -> bytes:
    return sized(sized(encode({1: kind, kind: encode(fields)})) + rest)


def read_frame(connection: socket.socket) -> bytes:
    def read(size: int) -> bytes:
        content = connection.recv(size, socket.MSG_WAITALL)
        if len(content) < size:
            raise ConnectionError
        return content

    return sized(read(struct.unpack(">I", read(4))[0]))


def command_of(whole: bytes) -> tuple[int, bytes]:
    envelope = decode(whole[8 : 8 + struct.unpack(">I", whole[4:8])[0]])
    kind = envelope[1]
    assert isinstance(kind, int)
    body = envelope.get(kind, b"")
    assert isinstance(body, bytes)
    return kind, body


class RawProducer:
    """Sends entries with any metadata, under the topic's first schema version. The topic must be loaded."""

    def __init__(self, port: int, topic: str, name: str) -> None:
        self.name = name.encode()
        self.connection = socket.create_connection(("127.0.0.1", port))
        self.connection.sendall(frame(CONNECT, {1: b"test", 4: 21}))
        read_frame(self.connection)
        self.ask(frame(PRODUCER, {1: f"persistent://{topic}".encode(), 2: 1, 3: 1, 4: self.name}), PRODUCER_SUCCESS)

    def ask(self, request: bytes, expected: int) -> None:
        self.connection.sendall(request)
        while (answer := command_of(read_frame(self.connection)))[0] == PING:
            self.connection.sendall(frame(PONG, {}))
        assert answer[0] == expected, answer

    def send(self, payload: bytes, metadata: Fields, sequence: int = 0) -> None:
        header = encode({1: self.name, 2: sequence, 3: int(time.time() * 1000), 16: bytes(8), **metadata})
        self.ask(frame(SEND, {1: 1, 2: sequence}, sized(header) + payload), SEND_RECEIPT)

    def send_chunk(self, message: bytes, index: int, count: int, sequence: int = 0) -> None:
        size = -(-len(message) // count)
        self.send_piece(message[index * size : (index + 1) * size], index, count, len(message), sequence)

    def send_piece(self, piece: bytes, index: int, count: int, size: int, sequence: int) -> None:
        """A chunk that says what it likes about its message."""
        metadata: Fields = {CHUNK_COUNT: count, CHUNKED_SIZE: size, CHUNK_INDEX: index}
        self.send(piece, {CHUNK_UUID: b"%s-%d" % (self.name, sequence), **metadata}, sequence)

    def close(self) -> None:
        self.connection.close()


class Relay:
    """Stands in front of the broker, and answers lookups itself: with a redirect first, then with its own address.

    `tamper` is given each entry on its way to the client, and returns what to pass on.
    """

    def __init__(self, broker_port: int, tamper: Callable[[bytes], bytes] = lambda entry: entry) -> None:
        self.broker_port = broker_port
        self.tamper = tamper
        self.redirects = 0
        self.is_refusing = False
        # How many more times a topic's partitions are not told, as by a broker that is starting.
        self.unready_answers = 0
        self.swallowed_sends = 0
        self.clients: list[socket.socket] = []
        self.is_silent = threading.Event()
        self.listener = socket.create_server(("127.0.0.1", 0))
        self.url = f"pulsar://127.0.0.1:{self.listener.getsockname()[1]}"
        threading.Thread(target=self.accept, daemon=True).start()

    def silence_open_connections(self) -> None:
        """They stay open and pass nothing on, as when a host vanishes. New ones work."""
        silenced, self.is_silent = self.is_silent, threading.Event()
        silenced.set()

    def cut_open_connections(self) -> None:
        for client in self.clients:
            with contextlib.suppress(OSError):
                client.shutdown(socket.SHUT_RDWR)

    def accept(self) -> None:
        with contextlib.suppress(OSError):
            while True:
                client, _ = self.listener.accept()
                if self.is_refusing:
                    client.close()
                    continue
                self.clients.append(client)
                broker, lock = socket.create_connection(("127.0.0.1", self.broker_port)), threading.Lock()
                for source in (client, broker):
                    arguments = (source, client, broker, lock, self.is_silent)
                    threading.Thread(target=self.pump, args=arguments, daemon=True).start()

    def pump(
        self,
        source: socket.socket,
        client: socket.socket,
        broker: socket.socket,
        lock: threading.Lock,
        silent: threading.Event,
    ) -> None:
        with contextlib.suppress(OSError):
            while whole := read_frame(source):
                kind, body = command_of(whole)
                if silent.is_set():
                    self.swallowed_sends += kind == SEND
                    continue
                if kind == PARTITION_COUNT_ANSWER and self.unready_answers:
                    self.unready_answers -= 1
                    whole = frame(kind, {2: decode(body)[2], 3: 1, 4: SERVICE_NOT_READY, 5: b"it is not ready"})
                if source is client and kind != LOOKUP:
                    broker.sendall(whole)
                    continue
                answer = (
                    self.look_up(decode(body)) if kind == LOOKUP else self.tamper(whole) if kind == MESSAGE else whole
                )
                with lock:
                    client.sendall(answer)
        for end in (client, broker):
            with contextlib.suppress(OSError):
                end.shutdown(socket.SHUT_RDWR)

    def look_up(self, request: Fields) -> bytes:
        is_final = request.get(3) == 1
        self.redirects += not is_final
        return frame(LOOKUP_ANSWER, {1: self.url.encode(), 3: int(is_final), 4: request[2], 5: 1})

    def close(self) -> None:
        self.listener.close()
