"""Runs rec-write, and decodes what it wrote without the library or TensorFlow."""

import io
import json
import random
import struct
import tarfile
from pathlib import Path

from support.records import read_records, unframe
from support.tools import missing_peer, run


def _varint(data, at):
    value = shift = 0
    while True:
        value |= (data[at] & 0x7F) << shift
        at, shift = at + 1, shift + 7
        if data[at - 1] < 0x80:
            return value, at


def _fields(message):
    """Every field that rec-write makes is length-delimited."""
    at = 0
    while at < len(message):
        size, start = _varint(message, at + 1)
        assert message[at] & 7 == 2
        yield message[at] >> 3, message[start : start + size]
        at = start + size


def _feature(message):
    """A list of bytes, floats or ints; for an empty one, the name of its kind."""
    if not message:
        return "none"
    ((kind, body),) = _fields(message)
    parts = [part for _, part in _fields(body)]
    if not parts:
        return {1: "bytes", 2: "float", 3: "int64"}[kind]
    if kind == 1:
        return parts
    if kind == 2:
        return [value for (value,) in struct.iter_unpack("<f", parts[0])]
    values, at = [], 0
    while at < len(parts[0]):
        value, at = _varint(parts[0], at)
        values.append(value - (value >> 63 << 64))
    return values


def decode(payload):
    """Feature lists come under "feature_lists"."""
    result = {}
    for number, entries in _fields(payload):
        pairs = [[part for _, part in _fields(entry)] for _, entry in _fields(entries)]
        assert [key for key, _ in pairs] == sorted(key for key, _ in pairs)
        if number == 1:
            result.update({key.decode(): _feature(value) for key, value in pairs})
        else:
            result["feature_lists"] = {
                key.decode(): [_feature(step) for _, step in _fields(value)] for key, value in pairs
            }
    return result


def examples_in(pattern):
    return [decode(payload) for payload in read_records(*sorted(Path().glob(pattern)), check=False)]


def assert_same(got, expected):
    """Unlike ==, this tells 1 from 1.0, and finds NaN equal to itself."""
    assert [repr(sorted(row.items())) for row in got] == [
        repr(sorted(row.items())) for row in expected
    ]


def float32(value):
    return struct.unpack("<f", struct.pack("<f", value))[0]


def jsonl(rows):
    return "".join(json.dumps(row) + "\n" for row in rows)


def save(name, content):
    path = Path(name)
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_bytes(content.encode() if isinstance(content, str) else content)
    return name


def picture(seed, form="PNG", mode="RGB"):
    try:
        from PIL import Image
    except ImportError:
        return missing_peer("pillow")
    buffer = io.BytesIO()
    noise = Image.frombytes("RGB", (16, 12), random.Random(seed).randbytes(16 * 12 * 3))
    noise.convert(mode).save(buffer, form)
    return buffer.getvalue()


def write(*args, **options):
    """Writes one file. Adds .payloads and .examples, or checks that a failure left nothing."""
    out = Path("out.tfrecord")
    out.unlink(missing_ok=True)
    done = run("rec-write", "-o", out, *args, **options)
    if done.returncode == 0:
        done.payloads = unframe(out.read_bytes(), check=out.stat().st_size < 20_000)
        if "lines" not in args and "raw" not in args:
            done.examples = [decode(payload) for payload in done.payloads]
    else:
        assert not out.exists()
    return done


def tar_of(members):
    buffer = io.BytesIO()
    with tarfile.open(fileobj=buffer, mode="w", format=tarfile.GNU_FORMAT) as archive:
        for name, content in members:
            info = tarfile.TarInfo(name)
            if content is None:
                info.type, info.linkname = tarfile.LNKTYPE, "elsewhere"
            info.size = len(content or b"")
            archive.addfile(info, io.BytesIO(content))
    return buffer.getvalue()
