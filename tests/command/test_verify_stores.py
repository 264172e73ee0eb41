"""rec-verify on MinIO. The proxy spoils replies, which the real server will not do."""

import gzip
from dataclasses import replace

import pytest
from support.damage import flipped
from support.proxy import nth
from support.verifying import fields, records, verify

pytestmark = pytest.mark.peer


def test_stored_damage_is_confirmed_by_a_fresh_request(s3, s3_proxy):
    s3.put("a.tfrecord", flipped(records(5000), 600_100, 2))
    report = verify(f"{s3.url}/a.tfrecord", env=s3_proxy.env, status=1)
    assert fields(report.only, "verdict", "byte", "bit") == ("stored", 600_100, 2)
    assert report.summary["records"] == 4999
    assert any(r.headers.get("range", "").startswith("bytes=600000-") for r in s3_proxy.requests)


@pytest.mark.parametrize(
    ("name", "pack"), [("a.tfrecord", bytes), ("a.tfrecord.gz", gzip.compress)]
)
def test_a_reply_spoilt_on_its_way_blames_the_machine(s3, s3_proxy, name, pack):
    def spoil(_request, forward):
        reply = forward()
        return replace(reply, body=flipped(reply.body, 700, 2))

    s3.put(name, pack(records(50)))
    s3_proxy.fault = nth(
        1, spoil, lambda request: request.step == "get" and name == request.path[-len(name) :]
    )
    report = verify(f"{s3.url}/{name}", env=s3_proxy.env, status=4)
    assert fields(report.only, "id", "cause", "byte") == ("unstable-read", "varying-reads", 700)
    assert report.summary["records"] == 50
