"""Seeded damaged files of every kind that rec-verify names, each with the truth about it."""

import gzip
import io
import random
import tarfile
import zipfile
from dataclasses import dataclass
from itertools import accumulate

from support.records import frame

CONSTANT_CRC = b"\x78\x56\x34\x12"


@dataclass
class Case:
    kind: str
    frames: list  # of the original file
    data: bytes  # the damaged file, as stored
    start: int  # the first and last damaged place in `data`, or where bytes are missing
    last: int
    flip: tuple = None  # (byte, bit), if that is all the damage
    compressed: bool = False

    @property
    def original(self):
        return b"".join(self.frames)

    @property
    def payloads(self):
        return [framed[12:-4] for framed in self.frames]

    def untouched(self):
        """How many records lie whole in a plain damaged file."""
        return sum(framed in self.data for framed in self.frames)


def flipped(data, byte, bit=0):
    return data[:byte] + bytes([data[byte] ^ 1 << bit]) + data[byte + 1 :]


def _starts(frames):
    return [0, *accumulate(map(len, frames))]


def _overwritten(kind, frames, at, new):
    old = b"".join(frames)
    data = old[:at] + new[: len(old) - at] + old[at + len(new) :]
    changed = [i for i in range(at, min(at + len(new), len(old))) if data[i] != old[i]]
    return Case(kind, frames, data, changed[0], changed[-1]) if changed else None


def _bit_flip(chance, frames, data):
    byte, bit = chance.randrange(len(data)), chance.randrange(8)
    return Case("bit-flip", frames, flipped(data, byte, bit), byte, byte, (byte, bit))


def _header(chance, frames, _data):
    at = chance.choice(_starts(frames)[:-1])
    return _overwritten("header-only", frames, at, chance.randbytes(12))


def _noise(chance, frames, data):
    new = chance.randbytes(chance.choice([4, 40, 400, 1500]))
    return _overwritten("overwritten", frames, chance.randrange(len(data) - 4), new)


def _zeros(chance, frames, data):
    size = chance.choice([512, 1024, 4096])
    return _overwritten("zeros", frames, chance.randrange(0, len(data) - 64, size), bytes(size))


def _cut(chance, frames, data):
    size = chance.randrange(1, len(data))
    # A cut between two records leaves a valid file: only a manifest can tell.
    return None if size in _starts(frames) else Case("cut", frames, data[:size], size, size)


def _inserted(chance, frames, data):
    at, new = chance.randrange(1, len(data)), chance.randbytes(chance.choice([1, 7, 100, 2000]))
    return Case("inserted", frames, data[:at] + new + data[at:], at + len(new), at + len(new))


def _dropped(chance, frames, data):
    count = chance.choice([1, 3, 10, 15])
    at = chance.randrange(len(data) - count)
    return Case("dropped", frames, data[:at] + data[at + count :], at, at)


def _two_writers(chance, frames, _data):
    """Each appends whole blocks: here the second writer's records follow the first one's blocks."""
    first, second = b"".join(frames[: len(frames) // 2]), b"".join(frames[len(frames) // 2 :])
    at = chance.randrange(512, max(len(first), 513), 512)
    if at >= len(first) or at in _starts(frames):
        return None
    return Case("two-writers", frames, first[:at] + second, at, at)


def _crlf(_chance, frames, data):
    at = data.index(b"\n")
    return Case("crlf", frames, data.replace(b"\n", b"\r\n"), at, at)


def _utf8(_chance, frames, data):
    new = data.decode(errors="replace").encode()
    at = next(i for i in range(len(data)) if data[i] != new[i])
    return Case("utf8-replacement", frames, new, at, at)


def _constant_crc(_chance, frames, data):
    new = b"".join(framed[:-4] + CONSTANT_CRC for framed in frames)
    return Case("constant-crc", frames, new, len(frames[0]) - 4, len(data) - 1)


def _foreign(chance, frames, _data):
    data = chance.choice(list(FOREIGN.values()))
    return Case("foreign", frames, data, 0, 0, compressed=data.startswith(b"\x1f\x8b"))


def _nested(chance, frames, _data):
    """A record that holds frames of its own loses its header, a byte of its payload, or both."""
    inner = [frame(chance.randbytes(20)) for _ in range(chance.randint(1, 6))]
    payload = chance.randbytes(3) + b"".join(inner) + chance.randbytes(chance.choice([0, 9]))
    index = chance.randrange(len(frames))
    frames = [*frames[:index], frame(payload), *frames[index:]]
    skip, size = chance.choice([(0, 12), (12, 3), (0, 15)])
    return _overwritten("nested", frames, _starts(frames)[index] + skip, chance.randbytes(size))


def _gzip(chance, frames, data):
    stored = gzip.compress(data, 1, mtime=0)
    # Time and system in the header, and the bits after the last block, are checked by nothing.
    at = chance.randrange(10, len(stored) - 9)
    stored = stored[:at] if chance.random() < 0.5 else flipped(stored, at, chance.randrange(8))
    try:
        gzip.decompress(stored)
    except Exception:
        return Case("gzip", frames, stored, at, at, compressed=True)
    return None


def _archive(kind):
    content, stored = frame(b"a record of another file"), io.BytesIO()
    if kind == "zip":
        with zipfile.ZipFile(stored, "w") as archive:
            archive.writestr(zipfile.ZipInfo("a.tfrecord"), content)
    else:
        member = tarfile.TarInfo("a.tfrecord")
        member.size = len(content)
        with tarfile.open(fileobj=stored, mode="w") as archive:
            archive.addfile(member, io.BytesIO(content))
    return stored.getvalue()


# By the word that the message must have.
FOREIGN = {
    "Git LFS": b"version https://git-lfs.github.com/spec/v1\noid sha256:%s\nsize 9\n" % (b"a" * 64),
    "HTML": b"<!DOCTYPE html>\n<html><body>404 Not Found</body></html>\n",
    "XML": b'<?xml version="1.0"?>\n<Error><Code>AccessDenied</Code></Error>',
    "zip": _archive("zip"),
    "tar": _archive("tar"),
    "Parquet": b"PAR1\x15\x04\x15\x10" + bytes(range(200)) + b"PAR1",
    "NumPy": b"\x93NUMPY\x01\x00v\x00{'descr': '<i8', 'fortran_order': False}" + bytes(90),
    "CSV": b"\xef\xbb\xbfid,label,text\r\n1,0,hello\r\n2,1,world\r\n",
    "JSON": b'{"id": 1, "text": "hello"}\n{"id": 2, "text": "world"}\n',
    "Snappy": b"\x00\x00\x00\x1a\x18\x5c" + frame(b"12345678"),
    "protobuf": bytes.fromhex("0a160a140a0161120f1a0d0a0b01ffffffffffffffffff01"),
    "twice": gzip.compress(gzip.compress(frame(b"abc"), mtime=0), mtime=0),
}

MAKERS = [
    *[_bit_flip] * 4,
    *[_header, _noise, _noise, _zeros, _zeros, _cut, _cut, _inserted, _dropped, _two_writers],
    *[_crlf, _utf8, _constant_crc, _foreign, _nested, _gzip],
]


def _example(value):
    """A tf.train.Example with one bytes feature."""

    def field(tag, content):
        size = len(content)
        length = bytes([size]) if size < 128 else bytes([size & 127 | 128, size >> 7])
        return bytes([tag]) + length + content

    return field(10, field(10, field(10, b"x") + field(18, field(10, field(10, value)))))


def campaign(count, seed=0):
    """Yields `count` cases: files of 12 to 30 distinct Examples of up to 700 bytes."""
    chance = random.Random(seed)
    pool = [frame(_example(chance.randbytes(chance.randint(8, 680)))) for _ in range(400)]
    for index in range(count):
        case = None
        while case is None:
            frames = chance.sample(pool, chance.randint(12, 30))
            case = MAKERS[index % len(MAKERS)](chance, frames, b"".join(frames))
        yield case
