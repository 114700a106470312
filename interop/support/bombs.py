"""Little that decompresses to a great many zeros, put together without ever holding them."""

import socket
import struct
import time
import zlib
from contextlib import closing

from support.wire import read_frame, sized, varint, zigzag

MIB = 1 << 20


def lz4(size: int) -> bytes:
    """One zero, one long match, and the twelve zeros that a block has to end with."""
    runs, rest = divmod(size - 1 - 19 - 12, 255)
    return b"\x1f\0\1\0" + b"\xff" * runs + bytes([rest]) + b"\xc0" + bytes(12)


def deflate(size: int) -> bytes:
    """Without a final block, as Pulsar's Java client writes it."""
    stream = zlib.compressobj(9)
    first, other = (stream.compress(bytes(MIB)) + stream.flush(zlib.Z_FULL_FLUSH) for _ in range(2))
    return first + other * (size // MIB - 1)


def zstd(size: int, before: bytes = b"", after: bytes = b"") -> bytes:
    """A frame that does not say how large it is."""

    def block(kind: int, size: int, content: bytes, is_last: bool = False) -> bytes:
        return (size << 3 | kind << 1 | is_last).to_bytes(3, "little") + content

    zeros = block(1, 128 << 10, b"\0") * (size >> 17)
    return b"\x28\xb5\x2f\xfd\0\x38" + block(0, len(before), before) + zeros + block(0, len(after), after, True)


def snappy(size: int) -> bytes:
    return varint(size) + b"\xec" + bytes(60) + b"\x0c" + bytes(4) + b"\xfe\1\0" * (size // 64 - 1)


# Pulsar's number for each codec, and the size of a bomb that fits the broker's 5 MiB.
FOR_PULSAR = {
    "LZ4": (1, 1200 * MIB, lz4),
    "ZLIB": (2, 2000 * MIB, deflate),
    "ZSTD": (3, 2000 * MIB, zstd),
    "Snappy": (4, 100 * MIB, snappy),
}


def crc32c(data: bytes) -> int:
    crc = 0xFFFFFFFF
    for byte in data:
        crc ^= byte
        for _ in range(8):
            crc = crc >> 1 ^ 0x82F63B78 * (crc & 1)
    return crc ^ 0xFFFFFFFF


def send_to_kafka(address: str, topic: str, size: int) -> None:
    """A zstd batch of one record, whose value is so many zeros, to the first partition."""
    head, no_headers, now = b"\0\0\0" + zigzag(-1) + zigzag(size), b"\0", int(time.time() * 1000)
    records = zstd(size, zigzag(len(head) + size + len(no_headers)) + head, no_headers)
    checked = struct.pack(">hiqqqhii", 4, 0, now, now, -1, -1, -1, 1) + records
    batch = bytes(8) + sized(struct.pack(">ibI", -1, 2, crc32c(checked)) + checked)
    name = struct.pack(">h", len(topic)) + topic.encode()
    # Version 7 of Produce, with neither a client's id nor a transaction's.
    request = struct.pack(">hhihhhii", 0, 7, 1, -1, -1, 1, 60_000, 1) + name + struct.pack(">ii", 1, 0) + sized(batch)
    host, port = address.split(":")
    with closing(socket.create_connection((host, int(port)))) as connection:
        connection.sendall(sized(request))
        [error] = struct.unpack_from(">h", read_frame(connection), 20 + len(name))
    assert error == 0, f"Kafka answered with error {error}"
