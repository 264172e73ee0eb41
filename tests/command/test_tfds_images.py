"""TFDS gives images back with the depth, the channels and the indexes that were put in."""

import io
import json
import struct
import zlib
from pathlib import Path

import pytest
from support.loading import DEST, features, load
from support.tools import run, tree
from support.writing import examples_in, jsonl, save, tar_of

pytestmark = pytest.mark.peer
np = pytest.importorskip("numpy")
Image = pytest.importorskip("PIL.Image")

COLOURS = bytes((37 * n * n + 11 * n) % 251 for n in range(768))
TYPES = {1: 0, 2: 4, 3: 2, 4: 6}


def noise(seed, channels, bits=8):
    values = np.random.default_rng(seed).integers(0, 2**bits, (5, 7, channels))
    return values.astype(np.uint16 if bits == 16 else np.uint8)


def chunk(name, data):
    return struct.pack(">I", len(data)) + name + data + struct.pack(">I", zlib.crc32(name + data))


def png(pixels, bits=None, palette=None, more=b""):
    """Pillow cannot write every kind."""
    height, width, channels = pixels.shape
    bits = bits or 8 * pixels.itemsize
    rows = pixels.astype(f">u{pixels.itemsize}").reshape(height, -1)
    if bits < 8:
        rows = np.packbits(np.unpackbits(rows[..., None], 2)[..., -bits:].reshape(height, -1), 1)
    kind = 3 if palette else TYPES[channels]
    return b"".join(
        [
            b"\x89PNG\r\n\x1a\n",
            chunk(b"IHDR", struct.pack(">IIBBBBB", width, height, bits, kind, 0, 0, 0)),
            chunk(b"gAMA", struct.pack(">I", 45455)),
            chunk(b"PLTE", palette[: 3 << bits]) if palette else b"",
            more,
            chunk(b"IDAT", zlib.compress(b"".join(b"\0" + row.tobytes() for row in rows))),
            chunk(b"IEND", b""),
        ]
    )


def encoded(pixels, form):
    out = io.BytesIO()
    Image.fromarray(pixels.squeeze()).save(out, form)
    return out.getvalue()


def mask(seed, bits=8, **options):
    return png(noise(seed, 1, bits), bits, COLOURS, **options)


def as_rgb(content):
    return np.asarray(Image.open(io.BytesIO(content)).convert("RGB")).tolist()


def rows_of(columns):
    """Saves a list of files for each key, and returns the arguments that convert them."""
    count = len(next(iter(columns.values())))
    rows = [{key: save(f"in/{key}{n}", columns[key][n]) for key in columns} for n in range(count)]
    save("rows.jsonl", jsonl(rows))
    return [f"--type={key}=image" for key in columns]


def run_plan(tool, *arguments):
    run(tool, "--plan", "plan", "--tasks", 2, *arguments)
    for phase in json.loads(Path("plan").read_text())["phases"]:
        for task in (1, 0):
            run("rec-job", "run", "plan", "--phase", phase, "--task", task)
    run("rec-job", "commit", "plan")


def stored(directory):
    return {name: data for name, data in tree(directory).items() if "_rec" not in name}


def test_each_kind_loads_as_it_was_stored_by_every_route(tfds):
    wanted = {
        f"c{channels}b{bits}": [noise(n, channels, bits) for n in range(4)]
        for channels in TYPES
        for bits in (8, 16)
    }
    columns = {key: [png(pixels) for pixels in images] for key, images in wanted.items()}
    wanted["mask"] = [noise(n, 1, bits) for n, bits in enumerate((1, 2, 4, 8))]
    clear = chunk(b"tRNS", b"\0")
    columns["mask"] = [mask(n, bits, more=clear) for n, bits in enumerate((1, 2, 4, 8))]
    wanted["bmp"] = [noise(n, 1) for n in range(4)]
    columns["bmp"] = [encoded(pixels, "BMP") for pixels in wanted["bmp"]]
    types = rows_of(columns)
    run("rec-write", "--tfds", "-o", DEST, *types, "rows.jsonl")
    assert load(tfds) == [{key: wanted[key][n].tolist() for key in wanted} for n in range(4)]
    assert features(tfds)["c1b16"].np_dtype == np.uint16
    assert features(tfds)["mask"].use_colormap

    run("rec-write", "-o", "plain/set@2", *types, "rows.jsonl")
    assert [row["mask"][0] for row in examples_in("plain/set-*")] == columns["mask"]
    records = b"".join(path.read_bytes() for path in sorted(Path("plain").glob("set-*")))
    to = {route: ["--tfds", "-o", f"{route}/ds/1.0.0"] for route in "abcdef"}
    run("rec-write", *to["a"], *types, stdin=Path("rows.jsonl").read_bytes())
    run("rec-write", *to["b"], *types, "--resume", "-j", 3, "rows.jsonl")
    run_plan("rec-write", *to["c"], *types, "rows.jsonl")
    Path("plan").unlink(missing_ok=True)
    run("rec-shard", *to["d"], "plain/set@2")
    run("rec-shard", *to["e"], "-", stdin=records)
    run_plan("rec-shard", *to["f"], "plain/set@2")
    for route in to:
        got, first = stored(route), stored("data")
        name = "ds/1.0.0/features.json"
        assert json.loads(got.pop(name)) == json.loads(first.pop(name)), route
        assert got == first, route


def test_pictures_of_several_kinds_load_as_colours(tfds):
    opaque = noise(3, 4)
    opaque[..., 3] = 255
    columns = {
        "photos": [mask(0), png(noise(1, 1)), png(noise(2, 3)), png(opaque)],
        "image": [png(noise(n, 1), palette=COLOURS[n:] + bytes(n)) for n in range(4)],
        "cutouts": [png(noise(0, 3)), png(noise(1, 4)), png(noise(2, 2)), mask(3)],
    }
    run("rec-write", "--tfds", "-o", DEST, *rows_of(columns), "rows.jsonl")
    for n, row in enumerate(load(tfds)):
        assert row["photos"] == as_rgb(columns["photos"][n])
        assert row["image"] == as_rgb(columns["image"][n])
        cutout = Image.open(io.BytesIO(columns["cutouts"][n])).convert("RGBA")
        assert row["cutouts"] == np.asarray(cutout).tolist()


def test_a_folder_of_grey_and_colour_photos_loads_as_rgb(tfds, tf):
    files = {"a/1.png": mask(0), "a/2.jpg": encoded(noise(1, 1), "JPEG")}
    opaque = noise(3, 4)
    opaque[..., 3] = 255
    files |= {"b/3.jpg": encoded(noise(2, 3), "JPEG"), "b/4.png": png(opaque)}
    for name, content in files.items():
        save(f"in/{name}", content)
    run("rec-write", "--tfds", "-o", DEST, "in")
    got = {row["path"].decode(): row["image"] for row in load(tfds)}
    assert got == {k: tf.io.decode_image(v, 3).numpy().tolist() for k, v in files.items()}
    run("rec-write", "--tfds", "-o", "t/ds/1.0.0", "--from", "files", stdin=tar_of(files.items()))
    assert stored("t") == stored("data")


def test_a_late_photo_makes_pictures_of_the_palettes_before_it():
    images = [mask(n) for n in range(99)] + [png(noise(0, 3))]
    arguments = ["--tfds", "-o", DEST, *rows_of({"x": images})]
    refused = run("rec-write", *arguments, stdin=Path("rows.jsonl").read_bytes(), status=1)
    assert "line 100" in refused.err and "--type x=image:rgb" in refused.err
    run("rec-write", *arguments, "rows.jsonl")
    assert [row["x"][0] for row in examples_in(f"{DEST}/*.tfrecord-*")] == images

    records = next(Path(DEST).glob("*.tfrecord-*")).read_bytes()
    refused = run("rec-shard", "--tfds", "-o", "b/ds/1.0.0", "-", stdin=records, status=1)
    assert "masks or pictures" in refused.err
    run("rec-shard", "--tfds", "-o", "b/ds/1.0.0", save("one/file", records))
    assert [row["x"][0] for row in examples_in("b/ds/1.0.0/*.tfrecord-*")] == images


@pytest.mark.parametrize(
    ("images", "why", "way_out"),
    [
        ([png(noise(0, 1)), png(noise(1, 1, 16))], "16 bits", "image:rgb"),
        ([png(noise(0, 1)), mask(1)], "palette", "image:indexes"),
        ([mask(0), png(noise(1, 1), palette=COLOURS[::-1])], "that differ", "image:indexes"),
        ([encoded(noise(0, 3), "JPEG"), png(noise(1, 4))], "transparent pixels", "image:rgb"),
    ],
    ids=["depths", "masks", "palettes", "alpha"],
)
def test_a_mix_that_would_change_values_is_refused(images, why, way_out):
    types = rows_of({"x": images})
    refused = run("rec-write", "--tfds", "-o", DEST, *types, "rows.jsonl", status=1)
    assert "line 2" in refused.err or why == "that differ"
    assert "line 1" in refused.err
    assert why in refused.err and f"--type x={way_out}" in refused.err
    run("rec-write", "-o", "plain/set@1", *types, "rows.jsonl")
    assert why in run("rec-shard", "--tfds", "-o", DEST, "plain/set@1", status=1).err
    assert not Path(DEST).exists()
    run("rec-write", "-o", "said/set@1", f"--type=x={way_out}", "rows.jsonl")
    run("rec-shard", "--tfds", "-o", DEST, "said/set@1")
    run("rec-verify", "--strict", DEST)


def test_a_bmp_whose_colours_tensorflow_would_lose_is_refused():
    out = io.BytesIO()
    Image.open(io.BytesIO(mask(0))).save(out, "BMP")
    rows_of({"x": [png(noise(0, 3)), out.getvalue()]})
    for kind in ("image", "image:rgb"):
        done = run("rec-write", "--tfds", "-o", DEST, f"--type=x={kind}", "rows.jsonl", status=1)
        assert "line 2" in done.err and "a BMP with a palette" in done.err


@pytest.mark.parametrize("place", [None, 0, 34])
def test_one_transparent_pixel_is_found_in_an_interlaced_image(place):
    pixels = noise(0, 4)
    pixels[..., 3] = 255
    if place is not None:
        pixels[place // 7, place % 7, 3] = 254
    passes = [(0, 0, 8, 8), (0, 4, 8, 8), (4, 0, 8, 4), (0, 2, 4, 4), (2, 0, 4, 2), (0, 1, 2, 2)]
    rows = [row for y, x, dy, dx in [*passes, (1, 0, 2, 1)] for row in pixels[y::dy, x::dx]]
    interlaced = b"".join(
        [
            b"\x89PNG\r\n\x1a\n",
            chunk(b"IHDR", struct.pack(">IIBBBBB", 7, 5, 8, 6, 0, 0, 1)),
            chunk(b"IDAT", zlib.compress(b"".join(b"\0" + row.tobytes() for row in rows))),
            chunk(b"IEND", b""),
        ]
    )
    types = rows_of({"x": [png(noise(0, 3)), interlaced]})
    run("rec-write", "--tfds", "-o", DEST, *types, "rows.jsonl")
    described = json.loads(Path(DEST, "features.json").read_text())["featuresDict"]["features"]
    assert described["x"]["image"]["shape"]["dimensions"][2] == (3 if place is None else 4)


def test_a_type_says_what_palettes_and_narrow_greys_are(tfds):
    indexes = [png(noise(0, 1, 1), 1), png(noise(1, 1)), mask(2, 4)]
    columns = {"indexes": indexes, "rgb": [mask(n) for n in range(3)], "scan": [indexes[0]] * 3}
    types = [*rows_of(columns), "--type=indexes=image:indexes", "--type=rgb=image:rgb"]
    run("rec-write", "--tfds", "-o", DEST, *types, "rows.jsonl")
    rows = load(tfds)
    wanted = [noise(0, 1, 1), noise(1, 1), noise(2, 1, 4)]
    assert [row["indexes"] for row in rows] == [pixels.tolist() for pixels in wanted]
    assert [row["rgb"] for row in rows] == [as_rgb(content) for content in columns["rgb"]]
    assert rows[0]["scan"] == (wanted[0] * 255).tolist()


def test_a_mask_keeps_its_pixels_and_its_palette():
    run("rec-write", "--tfds", "-o", DEST, *rows_of({"x": [mask(0)]}), "rows.jsonl")
    ((written,),) = [row["x"] for row in examples_in(f"{DEST}/*.tfrecord-*")]
    assert chunk(b"plTE", COLOURS) in written
    assert written.endswith(mask(0)[mask(0).index(b"IDAT") :])
    assert np.asarray(Image.open(io.BytesIO(written))).tolist() == noise(0, 1)[..., 0].tolist()


def test_a_later_run_is_held_to_the_images_of_the_first(tfds):
    types = rows_of({"depth": [png(noise(0, 1, 16))], "mask": [mask(0)], "rgb": [png(noise(0, 3))]})
    run("rec-write", "--tfds", "-o", "first/ds/1.0.0", *types, "rows.jsonl")
    later = {"depth": [png(noise(1, 1, 16))], "mask": [mask(1, 2)], "rgb": [mask(2)]}
    for model in (["--like", "first/ds/1.0.0"], ["--features", "first/ds/1.0.0/features.json"]):
        arguments = ["--tfds", "-o", DEST, "--overwrite", *model, "rows.jsonl"]
        for key, image, why in [
            ("depth", png(noise(0, 1)), "has 8 bits"),
            ("rgb", png(noise(0, 3, 16)), "has 16 bits"),
            ("mask", png(noise(0, 3)), "is in colour"),
        ]:
            rows_of({**later, key: [image]})
            assert why in run("rec-write", *arguments, status=1).err
        rows_of(later)
        run("rec-write", *arguments)
        depth, indexes = noise(1, 1, 16).tolist(), noise(1, 1, 2).tolist()
        assert load(tfds) == [{"depth": depth, "mask": indexes, "rgb": as_rgb(mask(2))}]


def test_a_palette_does_not_pass_for_the_greys_of_a_model(tfds):
    types = rows_of({"x": [png(noise(0, 1))]})
    run("rec-write", "--tfds", "-o", DEST, *types, "train=rows.jsonl")
    rows_of({"x": [mask(1)]})
    arguments = ["--tfds", "-o", DEST, "test=rows.jsonl"]
    assert "--type x=image:indexes" in run("rec-write", *arguments, status=1).err
    run("rec-write", *arguments, "--type=x=image:indexes")
    assert load(tfds, split="test") == [{"x": noise(1, 1).tolist()}]


def test_verify_finds_a_jpeg_that_tensorflow_cannot_give_alpha():
    types = rows_of({"x": [encoded(noise(0, 3), "JPEG")]})
    run("rec-write", "--tfds", "--no-manifest", "-o", DEST, *types, "rows.jsonl")
    described = json.loads(Path(DEST, "features.json").read_text())
    described["featuresDict"]["features"]["x"]["image"]["shape"]["dimensions"][2] = 4
    save(f"{DEST}/features.json", json.dumps(described))
    done = run("rec-verify", DEST, status=1)
    assert "cannot add the alpha" in done.out + done.err
