"""Loads a directory with TensorFlow Datasets itself."""

from support.tools import run

DEST = "data/ds/1.0.0"


def plain(value):
    """An example, or any part of one, as lists and Python's own values."""
    if isinstance(value, dict):
        return {key: plain(part) for key, part in value.items()}
    if isinstance(value, tuple):
        return tuple(map(plain, value))
    if hasattr(value, "to_list"):
        return value.to_list()
    value = value.numpy()
    return value.tolist() if hasattr(value, "tolist") else value


def dataset(tfds, directory=DEST, split="train", **options):
    in_order = tfds.ReadConfig(interleave_cycle_length=1)
    builder = tfds.builder_from_directory(directory)
    return builder.as_dataset(split=split, read_config=in_order, **options)


def load(tfds, directory=DEST, split="train", **options):
    """What TFDS gives of a directory, which must also pass rec-verify --strict."""
    run("rec-verify", "--strict", directory)
    return [plain(example) for example in dataset(tfds, directory, split, **options)]


def features(tfds, directory=DEST):
    return tfds.builder_from_directory(directory).info.features
