"""Our verdicts on encodings, images and TFDS features, against those of the real readers."""

import json
import random
import struct
from pathlib import Path

import pytest
from support.pictures import picture
from support.records import write_records
from support.tools import json_lines, run
from support.wire import entry, example, feature, field, varint

pytestmark = pytest.mark.peer

PACKED, UNPACKED, UNKNOWN = field(1, b"\1\2"), b"\x08\3", field(7, b"x")
KEY, VALUE = field(1, b"a"), field(2, feature([1]))


def with_feature(message):
    return field(1, entry("a", message))


ENCODINGS = {
    "packed": with_feature(field(3, PACKED)),
    "unpacked": with_feature(field(3, UNPACKED * 2)),
    "empty run": with_feature(field(3, field(1))),
    "padded length": with_feature(b"\x1a\x84\x00" + PACKED),
    "padded value": with_feature(field(3, field(1, b"\x81\x80\x00"))),
    "padded tag": with_feature(b"\x9a\x00" + varint(len(PACKED)) + PACKED),
    "value before key": field(1, field(1, VALUE, KEY)),
    "repeated key": field(1, entry("a", feature([1])), entry("a", feature([2]))),
    "concatenated": example({"a": [1]}) + example({"b": [1], "a": [2]}),
    "two runs": with_feature(field(3, PACKED * 2)),
    "two lists": with_feature(field(3, PACKED) * 2),
    "packed then unpacked": with_feature(field(3, PACKED, UNPACKED)),
    "unpacked then packed": with_feature(field(3, UNPACKED, PACKED)),
    "two kinds": with_feature(feature([1.0]) + feature([1])),
    "no key": field(1, field(1, VALUE)),
    "no value": field(1, field(1, KEY)),
    "two values": field(1, field(1, KEY, VALUE, VALUE)),
    "unknown in the Example": with_feature(feature([1])) + UNKNOWN,
    "unknown in Features": field(1, entry("a", feature([1])), UNKNOWN),
    "unknown in an entry": field(1, field(1, KEY, VALUE, UNKNOWN)),
    "unknown first in a Feature": with_feature(UNKNOWN + feature([1])),
    "unknown last in a Feature": with_feature(feature([1]) + UNKNOWN),
    "unknown first in a list": with_feature(field(3, UNKNOWN, PACKED)),
    "unknown last in a list": with_feature(field(3, PACKED, UNKNOWN)),
    "unknown after unpacked": with_feature(field(3, UNPACKED, UNKNOWN)),
    "key not UTF-8": field(1, entry(b"\xff", feature([1]))),
    "cut number": with_feature(field(3, field(1, b"\x80"))),
    "odd floats": field(1, entry("b", field(2, field(1, b"12345")))),
    "cut": with_feature(feature([1]))[:-1],
}


def errors_by_record(features, payloads):
    """One file a payload, so that no finding is summarised."""
    names = [write_records(f"d/{index}", [payload]) for index, payload in enumerate(payloads)]
    Path("schema.json").write_text(json.dumps({"features": features}))
    done = run("rec-verify", "--json", "--schema", "schema.json", *names, status=None)
    found = {
        line["file"]: line for line in json_lines(done, "finding") if line["severity"] == "error"
    }
    return [found.get(str(name)) for name in names]


def by_protobuf(tf, payload):
    from google.protobuf.message import DecodeError

    try:
        features = tf.train.Example.FromString(payload).features.feature
    except DecodeError:
        return None
    return list(features["a"].int64_list.value)


def by_tensorflow(tf, payload):
    try:
        parsed = tf.io.parse_example([payload], {"a": tf.io.VarLenFeature(tf.int64)})
    except (tf.errors.InvalidArgumentError, UnicodeDecodeError):
        return None
    return parsed["a"].values.numpy().tolist()


def test_flags_exactly_the_encodings_on_which_the_parsers_differ(tf):
    flagged = errors_by_record({}, ENCODINGS.values())
    ours, theirs = {}, {}
    for (name, payload), finding in zip(ENCODINGS.items(), flagged, strict=True):
        expected = by_protobuf(tf, payload)
        ours[name] = finding is not None
        theirs[name] = expected is None or by_tensorflow(tf, payload) != expected
    assert ours == theirs


def test_a_mutated_example_that_passes_is_read_alike_by_all(tf):
    chance = random.Random(0)
    payloads = []
    for _ in range(1500):
        payload = bytearray(chance.choice(list(ENCODINGS.values())))
        payload[chance.randrange(len(payload))] = chance.choice([*range(6), 8, 10, 18, 26, 128])
        payloads.append(bytes(payload))
    flagged = errors_by_record({"a": {"type": "int64", "optional": True}}, payloads)
    passed = [payload for payload, finding in zip(payloads, flagged, strict=True) if not finding]
    assert len(passed) > 100
    write_records("passed", passed)
    for payload, line in zip(passed, run("rec-cat", "passed").stdout.splitlines(), strict=True):
        printed = json.loads(line).get("a")
        values = printed if isinstance(printed, list) else []
        assert values == by_tensorflow(tf, payload), payload
        assert values == by_protobuf(tf, payload), payload


def test_floats_have_the_digits_that_numpy_gives(tf):
    import numpy as np

    values = np.frombuffer(random.Random(0).randbytes(80_000), "<f4")
    values = values[np.isfinite(values)]
    write_records("a", [example({"f": values.tolist()})])
    assert json.loads(run("rec-cat", "a").out)["f"] == [float(str(value)) for value in values]


def sample_images():
    yield from (picture("JPEG", mode) for mode in ("RGB", "L", "CMYK"))
    yield picture("JPEG", progressive=True)
    yield from (picture("PNG", mode) for mode in ("RGB", "RGBA", "L", "LA", "1", "I;16"))
    yield picture("PNG", "L", transparency=0)
    yield picture("PNG", "RGB", transparency=(0, 0, 0))
    yield picture("PNG", "P")
    yield picture("GIF", "P")
    yield picture("GIF", "P", frames=3)
    yield from (picture("BMP", mode, (5, 3)) for mode in ("RGB", "RGBA", "L", "1"))
    yield picture("TIFF")


def decoded_shape(tf, image):
    try:
        return tf.io.decode_image(image).shape[-3:]
    except (tf.errors.InvalidArgumentError, UnicodeDecodeError):
        return None


def test_sizes_and_channels_are_those_that_tensorflow_gives(tf):
    images = {str(index): image for index, image in enumerate(sample_images())}
    shapes = {key: decoded_shape(tf, image) for key, image in images.items()}
    features = {
        key: {
            "type": "image",
            **dict(zip(("height", "width", "channels"), shape or (), strict=False)),
        }
        for key, shape in shapes.items()
    }
    write_records("a", [example({key: [image] for key, image in images.items()})])
    Path("schema.json").write_text(json.dumps({"features": features}))
    found = json_lines(
        run("rec-verify", "--json", "--schema=schema.json", "a", status=1), "finding"
    )
    assert {line["key"] for line in found} == {key for key in shapes if not shapes[key]}, found


def test_a_damaged_image_passes_only_if_tensorflow_decodes_it(tf):
    chance = random.Random(0)
    images = []
    for image in sample_images():
        images += [image[:-cut] for cut in (1, 2, 13, len(image) // 2)] + [image + b"\0\0"]
        for _ in range(25):
            at = chance.randrange(chance.choice([30, len(image)]))
            images.append(
                image[:at]
                + struct.pack("B", image[at] ^ 1 << chance.randrange(8))
                + image[at + 1 :]
            )
    flagged = errors_by_record({"i": "image"}, [example({"i": [image]}) for image in images])
    for image, finding in zip(images, flagged, strict=True):
        # TensorFlow salvages the first frames of a damaged GIF, which we refuse.
        if finding and (image.startswith(b"GIF") or "past the limit" in finding["message"]):
            continue
        assert (finding is None) == (decoded_shape(tf, image) is not None), (finding, image[:40])


def test_accepts_every_kind_of_feature_that_tfds_writes(tfds):
    import numpy as np

    kinds = tfds.features
    pixels = np.zeros((4, 6, 3), np.uint8)
    box = kinds.BBox(0.0, 0.1, 0.5, 1.0)
    grid = kinds.Tensor(shape=(None, None), dtype=np.float32, encoding="zlib")
    samples = {
        "byte": (np.uint8, 255),
        "huge": (np.uint64, np.uint64(2**64 - 1)),
        "half": (np.float16, 0.5),
        "packed": (kinds.Tensor(shape=(2,), dtype=np.int32, encoding="bytes"), [1, 2]),
        "maybe": (kinds.Tensor(shape=(), dtype=np.int32, optional=True), None),
        "grids": (kinds.Sequence(grid), [np.ones((1, 2), np.float32)] * 2),
        "image": (kinds.Image(shape=(4, 6, 3), encoding_format="jpeg"), pixels),
        "depth": (kinds.Image(shape=(4, 6, 1), dtype=np.float32), np.ones((4, 6, 1), np.float32)),
        "video": (kinds.Video(shape=(None, 4, 6, 3)), [pixels] * 2),
        "sound": (kinds.Audio(), np.arange(5)),
        "pair": (kinds.Translation(["de", "en"]), {"de": "ja", "en": "yes"}),
        "many": (kinds.TranslationVariableLanguages(["de", "en"]), {"de": ["ja", "doch"]}),
        "fixed": (kinds.Sequence(np.int64, length=2), [1, 2]),
        "square": (kinds.Sequence(kinds.Sequence(np.int64, length=2), length=2), [[1, 2], [3, 4]]),
        "deep": (kinds.Sequence(kinds.Sequence(kinds.Sequence(np.int64))), [[[1], []], [[2, 3]]]),
        "objects": (
            kinds.Sequence({"box": kinds.BBoxFeature(), "tags": kinds.Sequence(kinds.Text())}),
            [{"box": box, "tags": ["a", "b", "c"]}, {"box": box, "tags": []}],
        ),
    }
    features = kinds.FeaturesDict({key: kind for key, (kind, _) in samples.items()})
    payload = features.serialize_example({key: value for key, (_, value) in samples.items()})
    shard = Path("d/1.0.0/d-train.tfrecord-00000-of-00001")
    write_records(shard, [payload])
    features.save_config(str(shard.parent))
    info = {"name": "d", "version": "1.0.0", "splits": [{"name": "train", "shardLengths": [1]}]}
    shard.with_name("dataset_info.json").write_text(json.dumps(info))
    assert run("rec-verify", "--strict", "d").err == ""

    write_records(shard, [payload + example({"byte": [256], "video": [picture("PNG")]})])
    found = json_lines(run("rec-verify", "--json", "d", status=1), "finding")
    assert [(line["id"], line["key"]) for line in found] == [
        ("bad-value", "byte"),
        ("bad-image", "video"),
    ]
