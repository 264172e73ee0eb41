"""Examples in protobuf's wire format, written apart from the library.

A feature is a list of int, float, str or bytes; a kind's name for an empty list of that kind; or
None for a feature with no kind.
"""

import struct

from support.records import write_records

KINDS = {"bytes": 1, "float": 2, "int64": 3}


def varint(value):
    value &= 2**64 - 1
    out = bytearray()
    while value >= 0x80:
        out.append(value & 0x7F | 0x80)
        value >>= 7
    return bytes(out) + bytes([value])


def field(number, *parts):
    body = b"".join(parts)
    return varint(number << 3 | 2) + varint(len(body)) + body


def as_bytes(value):
    return value.encode() if isinstance(value, str) else value


def feature(values):
    if values is None:
        return b""
    if isinstance(values, str):
        return field(KINDS[values])
    if isinstance(values[0], int):
        return field(3, field(1, *map(varint, values)))
    if isinstance(values[0], float):
        return field(2, field(1, struct.pack(f"<{len(values)}f", *values)))
    return field(1, *(field(1, as_bytes(value)) for value in values))


def entry(key, value):
    return field(1, field(1, as_bytes(key)), field(2, value))


def example(features, lists=None):
    """Keys are stored in the order given. With `lists` it is a SequenceExample."""
    payload = field(1, *(entry(key, feature(values)) for key, values in features.items()))
    if lists is None:
        return payload
    steps = {key: b"".join(field(1, feature(step)) for step in lists[key]) for key in lists}
    return payload + field(2, *(entry(key, value) for key, value in steps.items()))


def write_examples(path, rows):
    """Returns the offset of each record. A row is a payload, or the features of an Example."""
    payloads = [row if isinstance(row, bytes) else example(row) for row in rows]
    write_records(path, payloads)
    offsets = [0]
    for payload in payloads:
        offsets.append(offsets[-1] + len(payload) + 16)
    return offsets[:-1]
