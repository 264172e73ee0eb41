"""What users of TensorFlow and of other Python readers write for each job. See peer.py."""

import json
from collections.abc import Iterable

from bench.peer import Work


def count(records: Iterable[object]) -> int:
    return sum(1 for _ in records)


def tf_iterator(path: str) -> Work:
    import tensorflow as tf

    return lambda: count(tf.compat.v1.io.tf_record_iterator(path))


def tf_data(path: str, batch: str) -> Work:
    import tensorflow as tf

    batches = tf.data.TFRecordDataset(path).batch(int(batch))
    return lambda: int(batches.reduce(0, lambda total, records: total + tf.size(records)))


def tf_write_gzip(source: str, destination: str) -> Work:
    import tensorflow as tf

    payloads = list(tf.compat.v1.io.tf_record_iterator(source))

    def work() -> int:
        with tf.io.TFRecordWriter(destination, "GZIP") as writer:
            for payload in payloads:
                writer.write(payload)
        return len(payloads)

    return work


def tf_write_rows(source: str, destination: str) -> Work:
    import tensorflow as tf

    def encode(line: str) -> object:
        row = json.loads(line)
        example = tf.train.Example()
        feature = example.features.feature
        feature["id"].int64_list.value.append(row["id"])
        feature["label"].int64_list.value.append(row["label"])
        feature["score"].float_list.value.append(row["score"])
        feature["text"].bytes_list.value.append(row["text"].encode())
        feature["tokens"].int64_list.value.extend(row["tokens"])
        return example.SerializeToString()

    def work() -> int:
        with open(source, encoding="utf-8") as lines, tf.io.TFRecordWriter(destination) as writer:
            return count(writer.write(encode(line)) for line in lines)

    return work


def tf_print_rows(source: str) -> Work:
    import tensorflow as tf

    def decode(payload: bytes) -> str:
        row = {}
        for key, feature in tf.train.Example.FromString(payload).features.feature.items():
            kind = feature.WhichOneof("kind")
            values = getattr(feature, kind).value
            row[key] = [value.decode() for value in values] if kind == "bytes_list" else [*values]
        return json.dumps(row)

    def work() -> int:
        with open("/dev/null", "w", encoding="utf-8") as out:
            payloads = tf.compat.v1.io.tf_record_iterator(source)
            return count(out.write(decode(payload) + "\n") for payload in payloads)

    return work


def tfrecord(path: str) -> Work:
    from tfrecord.reader import tfrecord_iterator

    return lambda: count(tfrecord_iterator(path))


def tfr_reader(path: str) -> Work:
    from tfr_reader.cython.indexer import TFRecordFileReader

    def work() -> int:
        reader = TFRecordFileReader(path, save_index=False)
        return count(map(reader.get_example, range(len(reader))))

    return work


def rustfrecord(path: str) -> Work:
    from rustfrecord import Reader

    # It always parses Examples; asking for one feature is the least work it can be given.
    return lambda: count(Reader(path, compressed=False, features=["id"]))
