"""TFRecord framing written apart from the library, so that the two cannot share a mistake."""

import struct
from pathlib import Path


def _table_entry(value):
    for _ in range(8):
        value = value >> 1 ^ (0x82F63B78 if value & 1 else 0)
    return value


_TABLE = [_table_entry(byte) for byte in range(256)]


def crc32c(data):
    crc = 0xFFFFFFFF
    for byte in data:
        crc = _TABLE[(crc ^ byte) & 0xFF] ^ crc >> 8
    return crc ^ 0xFFFFFFFF


def masked_crc(data):
    crc = crc32c(data)
    return struct.pack("<I", ((crc >> 15 | crc << 17) + 0xA282EAD8) & 0xFFFFFFFF)


def frame(payload):
    length = struct.pack("<Q", len(payload))
    return length + masked_crc(length) + payload + masked_crc(payload)


def write_records(path, payloads):
    path = Path(path)
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_bytes(b"".join(map(frame, payloads)))
    return path


def unframe(data, check=True):
    payloads, at = [], 0
    while at < len(data):
        (length,) = struct.unpack_from("<Q", data, at)
        payload = data[at + 12 : at + 12 + length]
        assert at + length + 16 <= len(data), f"cut record at {at}"
        assert not check or data[at : at + length + 16] == frame(payload), f"bad record at {at}"
        payloads.append(payload)
        at += length + 16
    return payloads


def read_records(*paths, check=True):
    return [payload for path in paths for payload in unframe(Path(path).read_bytes(), check)]
